"""Work that is cheap stays cheap, and long passes watch the clock. Work is counted, not timed."""

import numpy as np
import pytest

import dro_join as dj
from dro_join.monitor import Monitor, OutOfTime
from dro_join.proof import upper
from dro_join.solvers import transport_stage
from dro_join.solvers.game import costs, oracles
from dro_join.solvers.rounding.rounder import Rounder
from tests.core.test_stages import record_of
from tests.problems import small_fair, small_join

MODEL = dj.Model([0.5, 0.4, 0.3, 0.2], 0.1)


@pytest.mark.parametrize("every_pair", [0, 10**6])
@pytest.mark.parametrize("formulation", ["exact", "relaxed", "matched"])
def test_a_given_alpha_needs_one_transport_solve(formulation, every_pair, monkeypatch):
    problem = small_join(0, n_a=40, n_p=20)
    monkeypatch.setattr(transport_stage, "EVERY_PAIR", every_pair)
    found = dj.evaluate(problem, MODEL, formulation, alpha=(1, 1.3))
    assert [stage.name for stage in found.solution.stages] == ["transport"]
    monkeypatch.setattr(transport_stage, "applies", lambda game: False)
    by_masters = dj.evaluate(problem, MODEL, formulation, alpha=(1, 1.3))
    assert [found.lower, found.upper] == pytest.approx([by_masters.upper] * 2, abs=1e-8)


def test_a_given_alpha_keeps_the_transport_plans_own_masses(monkeypatch):
    monkeypatch.delattr(Rounder, "refitted")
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


@pytest.mark.parametrize("compiled", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_pass_over_the_pairs_watches_the_clock(compiled, monkeypatch):
    if compiled:
        pytest.importorskip("numba")
        monkeypatch.setattr(oracles, "COMPILED_PAIRS", 0)
    game = record_of(small_join(0), "exact").game
    oracle = oracles.oracle_for(game)
    assert (oracle is not costs.ExactCosts) == compiled
    with pytest.raises(OutOfTime):
        oracle(game, 0, game.origin).sweep(np.zeros(game.rows.n_p), 1e-6, 3, Monitor(0))
