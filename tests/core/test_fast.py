"""The routes that only large problems take, made to run on small ones; stopping; warm starts."""

import gc
import weakref

import numpy as np
import pytest

import dro_join as dj
from dro_join.api import driver
from tests.core.marks import first_is_quick
from tests.problems import small_fair, small_join

PROBLEMS = {
    "join": small_join(0, n_a=90, n_p=70, m1=3),
    "fair": small_fair(0, n_a=70, n_p=64, two_sided=True, use_group=True).with_rates(),
}


def overlap(one, other):
    assert one.status == other.status == "optimal"
    assert dj.verify(one).valid
    assert max(one.lower, other.lower) <= min(one.upper, other.upper)


def test_ctrl_c_in_the_proof_ends_a_path(monkeypatch):
    certified, presses = driver.certified, [KeyboardInterrupt]

    def pressed(draft):
        if presses:
            raise presses.pop()
        return certified(draft)

    monkeypatch.setattr(driver, "certified", pressed)
    with pytest.warns(dj.ConvergenceWarning, match="interrupted"):
        (solution,) = dj.solve_path(small_join(0), "exact", [0.1, 0.2])
    assert solution.status == "optimal"


def test_a_solved_problem_is_freed_without_the_cycle_collector():
    dj.solve(small_join(0), "exact")  # compiling makes cycles of its own
    problem = small_join(1)
    alive = weakref.ref(problem)
    gc.disable()
    try:
        dj.solve(problem, "exact")
        del problem
        assert alive() is None
    finally:
        gc.enable()


def test_same_input_same_answer():
    one, two = (dj.solve(small_join(1, n_a=60), "exact", solver="fast") for _ in range(2))
    assert (one.lower, one.upper, *one.model.theta) == (two.lower, two.upper, *two.model.theta)


@first_is_quick("solver", ["conic", "fast", "pgd"])
def test_time_limit_returns_true_bounds(solver):
    problem = small_join(0)
    with pytest.warns(dj.ConvergenceWarning, match="time_limit"):
        solution = dj.solve(problem, "relaxed", solver=solver, time_limit=0)
    assert solution.status == "time_limit"
    assert dj.verify(solution).valid
    assert -1e-9 <= solution.lower <= dj.solve(problem, "relaxed").value <= solution.upper <= 0.7


@pytest.mark.parametrize(
    ("solver", "formulation"), [("conic", "exact"), ("fast", "exact"), ("pgd", "matched")]
)
def test_ctrl_c_returns_the_best_so_far_and_start_resumes(solver, formulation):
    problem, seen = small_join(0), []

    def interrupt(progress):
        seen.append(progress.gap)
        if len(seen) == 4:
            raise KeyboardInterrupt

    with pytest.warns(dj.ConvergenceWarning, match="interrupted"):
        solution = dj.solve(problem, formulation, solver=solver, progress=interrupt)
    assert solution.status == "interrupted"
    assert seen[-1] < seen[0]
    assert dj.verify(solution).valid
    resumed = dj.solve(problem, formulation, solver="fast", start=solution)
    assert resumed.status == "optimal"
    assert solution.lower <= resumed.value <= solution.upper < np.log(2)


@first_is_quick("formulation", ["matched", "relaxed", "exact"])
def test_path_matches_cold_solves(formulation):
    problem, slacks = small_join(2, n_a=30, n_p=20), [0.01, 0.05, 1.0, 0.02]
    for slack, warm in zip(slacks, dj.solve_path(problem, formulation, slacks), strict=True):
        cold = dj.solve(
            problem.with_slack(slack, formulation=formulation), formulation, solver="fast"
        )
        overlap(warm, cold)


def test_path_over_pairs_of_radii():
    problem = small_join(2)
    radii = np.add(problem.radii, [(0, 0), (0.1, -0.05), (0, 0.1)])
    path = dj.solve_path(problem, "exact", radii=map(tuple, radii))
    for pair, warm in zip(radii, path, strict=True):
        overlap(warm, dj.solve(problem.with_radii(*pair), "exact", solver="fast"))
    with pytest.raises(dj.InfeasibleError):
        dj.solve_path(problem, "exact", radii=[problem.radii, (0, 0)], progress=pytest.fail)
    for arguments in ({}, {"slacks": [0.1], "radii": radii}, {"radii": (1, 2)}):
        with pytest.raises(dj.InputError, match="radii"):
            dj.solve_path(problem, "exact", **arguments)


@pytest.mark.slow
def test_any_earlier_answer_is_a_start():
    problem = small_join(2)
    reference = dj.solve(problem, "exact", solver="fast")
    others = [
        dj.solve(p, f, solver="fast")
        for p in (problem, small_join(3))
        for f in ("matched", "relaxed")
    ]
    for start in [*others, reference.model, reference]:
        overlap(dj.solve(problem, "exact", solver="fast", start=start), reference)


@pytest.mark.parametrize(
    ("backend", "info"), [("ecos", {"exitFlag": -4}), ("scs", {"status_val": -5})]
)
def test_ctrl_c_caught_inside_a_conic_solver(monkeypatch, backend, info):
    monkeypatch.setattr(pytest.importorskip(backend), "solve", lambda *_, **__: {"info": info})
    with pytest.warns(dj.ConvergenceWarning):
        assert dj.solve(small_join(0), "matched", solver=backend).status == "interrupted"
