"""A large fixed plan, of which the run holds only the pairs near a tie."""

from dataclasses import replace

import pytest

import dro_join as dj
from dro_join.solvers.interior import condensed
from tests.core.marks import first_is_quick
from tests.problems import small_fair, small_join, tables


def join(slack=0.1, **changes):
    problem = replace(small_join(0, n_a=1600, n_p=500, m1=3), **changes)
    return problem.with_slack(slack, formulation="matched")


def regression():
    x_a, a, x_p, y = tables(0, 1600, 500, 3, 2)
    both = dj.Auxiliary(x_a, a, kappa=3), dj.Labeled(x_p, x_p.sum(axis=1) + y, kappa=2)
    return dj.JoinProblem(*both, loss=dj.Huber(0.3)).with_slack(0.1, formulation="matched")


def fair():
    return small_fair(0, n_a=1600, n_p=500, m1=3).with_slack(0.1, formulation="matched")


def whole_and_condensed(monkeypatch, problem):
    whole = dj.solve(problem, "matched", solver="fast")
    assert {stage.name for stage in whole.stages} == {"fast"}
    monkeypatch.setattr(condensed, "HELD", 200)
    found = dj.solve(problem, "matched", solver="fast")
    assert (found.status, dj.verify(found).valid) == ("optimal", True)
    assert found.upper == pytest.approx(whole.upper, abs=2e-6)
    return {stage.name for stage in found.stages}


@first_is_quick("make", [join, lambda: join(l1=0.01, l2=0.01), regression, fair])
def test_condensing_alone_gives_the_same_answer(monkeypatch, make):
    assert whole_and_condensed(monkeypatch, make()) == {"condensed"}


@pytest.mark.slow
def test_a_loss_with_no_curvature_gives_the_same_answer(monkeypatch):
    assert "condensed" in whole_and_condensed(monkeypatch, join(loss="hinge"))


@pytest.mark.filterwarnings("ignore::dro_join.errors.ConstantModelWarning")
def test_where_every_pair_ties_the_whole_run_follows(monkeypatch):
    assert whole_and_condensed(monkeypatch, join(slack=3.0)) == {"condensed", "fast"}
