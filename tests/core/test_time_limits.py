"""Work that is cheap stays cheap, and long passes watch the clock. Work is counted, not timed."""

import numpy as np
import pytest

import dro_join as dj
from dro_join.monitor import Monitor, OutOfTime
from dro_join.proof import upper
from dro_join.solvers import transport_stage
from dro_join.solvers.oracles import oracle_at
from tests.core.test_stages import record_of
from tests.problems import small_fair, small_join

MODEL = dj.Model([0.5, 0.4, 0.3, 0.2], 0.1)


@pytest.mark.parametrize("formulation", ["exact", "relaxed", "matched"])
def test_a_given_alpha_needs_one_transport_solve(formulation, monkeypatch):
    problem = small_join(0, n_a=40, n_p=20)
    found = dj.evaluate(problem, MODEL, formulation, alpha=(1, 1.3))
    assert [stage.name for stage in found.solution.stages] == ["transport"]
    monkeypatch.setattr(transport_stage, "applies", lambda game: False)
    by_the_run = dj.evaluate(problem, MODEL, formulation, alpha=(1, 1.3))
    assert [found.lower, found.upper] == pytest.approx([by_the_run.upper] * 2, abs=1e-8)


def test_a_given_alpha_keeps_the_transport_plans_own_masses():
    found = dj.evaluate(small_join(0, n_a=40, n_p=20), MODEL, "exact", alpha=(1, 1.3))
    assert found.solution.witness[0].mass == pytest.approx(np.full(40, 1 / 40), abs=1e-15)


@pytest.mark.parametrize("make", [small_join, small_fair])
@pytest.mark.parametrize("formulation", ["exact", "relaxed"])
def test_a_solve_with_no_time_proves_its_bound_from_one_row(make, formulation, monkeypatch):
    problem, rows, row_maxima = make(0), [], upper._Side._row_maxima
    problem = problem.with_rates() if make is small_fair else problem
    monkeypatch.setattr(
        upper._Side, "_row_maxima", lambda *at: rows.append(len(at[1][0])) or row_maxima(*at)
    )
    with pytest.warns(dj.ConvergenceWarning, match="time_limit"):
        solution = dj.solve(problem, formulation, solver="fast", time_limit=0)
    assert set(rows) == {1}
    heaviest = 1 + problem.eta / problem.rates[0] if make is small_fair else 1
    assert solution.upper == pytest.approx(heaviest * np.log(2), abs=1e-8)


def test_a_pass_over_the_pairs_watches_the_clock():
    game = record_of(small_join(0), "exact").game
    with pytest.raises(OutOfTime):
        oracle_at(game, 0, game.origin).separate(np.zeros(len(game.mass)), 1.0, Monitor(0))
