"""``solution.gradient()`` is the slope of the value. tests/benchmarks/gradient.py tries more."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

import dro_join as dj
from tests.benchmarks.gradient import AGREED, error, problems
from tests.core.marks import first_is_quick
from tests.problems import small_fair, small_join, tables

pytestmark = pytest.mark.filterwarnings(
    "ignore::dro_join.ConvergenceWarning", "ignore::dro_join.ConstantModelWarning"
)
FORMULATIONS = ["exact", "relaxed", "matched"]


def solver(formulation):
    return lambda problem, tol: dj.solve(problem, formulation, solver="fast", tol=tol)


@pytest.mark.parametrize("formulation", FORMULATIONS)
@first_is_quick("kind", ["join", "two-sided"])
def test_it_matches_central_differences(kind, formulation):
    problem = small_join(0) if kind == "join" else small_fair(0, eta=0.03, two_sided=True)
    problem = problem.with_slack(0.1, formulation=formulation)
    problem = problem if kind == "join" else problem.with_rates(formulation)
    assert error(solver(formulation), problem) < AGREED


@pytest.mark.slow
@pytest.mark.parametrize("formulation", FORMULATIONS)
def test_other_losses_norms_and_supports(formulation):
    def solve(problem, tol):
        return dj.solve(problem, formulation, tol=tol)

    some = itertools.islice(problems("general", formulation), 12 if formulation == "exact" else 4)
    errors = [found for problem in some if (found := error(solve, problem)) is not None]
    assert len(errors) >= 3
    assert max(errors) < AGREED


@first_is_quick("formulation", ["exact", "matched"])
def test_the_radii_can_follow_the_tables(formulation):
    def solve(problem, tol):
        return solver(formulation)(problem.with_slack(0.1, formulation=formulation), tol)

    problem = small_join(0).with_radii(1, 2)
    assert error(solve, problem, hold="slack") < AGREED < error(solve, problem)


def test_a_given_models_worst_case_has_one():
    model = dj.Model([1.0, -0.5, 0.3, 0.8], 0.1)
    assert error(lambda one, tol: dj.worst_case(one, model, tol=tol), small_join(1)) < AGREED


@pytest.mark.parametrize("formulation", ["exact", "relaxed"])
def test_rows_are_the_users_with_repeats_and_zero_weights(formulation):
    x_a, a, x_p, y = tables(2, 6, 5)
    i, j = [5, 2, 0, 2, 1, 3, 4, 0], [4, 0, 3, 1, 2]
    weights = np.array([1, 0.25, 1, 0.75, 1, 1, 1, 0])
    plain = dj.JoinProblem(dj.Auxiliary(x_a, a, kappa=3), dj.Labeled(x_p, y, kappa=2))
    mixed = dj.JoinProblem(
        dj.Auxiliary(x_a[i], a[i], kappa=3, weights=weights), dj.Labeled(x_p[j], y[j], kappa=2)
    )
    first, second = (
        solver(formulation)(p.with_slack(0.1), 1e-8).gradient() for p in (plain, mixed)
    )
    assert min(np.abs(part).max() for part in vars(first).values()) > 1e-4
    assert second.auxiliary_x == pytest.approx(first.auxiliary_x[i] * weights[:, None], abs=1e-5)
    assert second.auxiliary_a == pytest.approx(first.auxiliary_a[i] * weights[:, None], abs=1e-5)
    assert second.labeled_x == pytest.approx(first.labeled_x[j], abs=1e-5)


def test_a_stored_solution_has_the_same_one(tmp_path):
    solution = solver("relaxed")(small_join(0), 1e-6)
    dj.save(solution, tmp_path / "solution.json")
    loaded = dj.load(tmp_path / "solution.json").gradient()
    assert loaded.labeled_x == pytest.approx(solution.gradient().labeled_x, abs=1e-12)


def test_an_open_gap_warns_and_what_has_none_is_refused():
    poor = dj.solve(small_join(0), "relaxed", solver=dj.PGD(steps=3, step_size=0.07))
    with pytest.warns(dj.ConvergenceWarning, match="gradient may be far off"):
        poor.gradient()
    with pytest.raises(dj.InputError, match="no witness"):
        replace(poor, branches={}).gradient()
    with pytest.raises(dj.InputError, match="Only the value"):
        dj.reference_set(names="sparse-logistic-teaching")[0].load().gradient()
