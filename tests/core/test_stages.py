"""Each master and each stage on its own, where no other can make up for it; and who gets credit."""

from functools import partial

import numpy as np
import pytest

import dro_join as dj
from dro_join.errors import FallbackWarning
from dro_join.monitor import Monitor
from dro_join.problem.balls import feasible_flow
from dro_join.problem.formulations import as_formulation
from dro_join.problem.losses import LOGISTIC
from dro_join.solvers import schedules
from dro_join.solvers.conic import loop as conic
from dro_join.solvers.conic.solvers import attempts
from dro_join.solvers.interior.run import run
from dro_join.solvers.presolve.two_tables import presolve
from dro_join.solvers.record import GameRecord
from tests.core.marks import first_is_quick
from tests.problems import load_case, small_join

METHODS = {"run": run, "clarabel": partial(conic.cutting_planes, tries=attempts("clarabel"))}


def record_of(problem, name, branch=""):
    formulation = as_formulation(name)
    flow = partial(feasible_flow, problem, formulation, Monitor())
    record = GameRecord(
        presolve(problem, formulation)[branch], flow, name, branch or None, Monitor()
    )
    record.prepare()
    return record


def givers(solution):
    return {stage.name for stage in solution.stages if stage.gave_lower or stage.gave_upper}


def test_the_loss_is_the_maximum_over_its_slopes():
    t, b = np.linspace(-5, 5, 11), np.linspace(*LOGISTIC.slopes, 10_001)[:, None]
    lines = b * t + LOGISTIC.conjugate(b)
    assert LOGISTIC.value(t) == pytest.approx(lines.max(axis=0), abs=1e-6)
    assert LOGISTIC.derivative(t) == pytest.approx(b[lines.argmax(axis=0), 0], abs=1e-4)
    change = (LOGISTIC.derivative(t + 1e-6) - LOGISTIC.derivative(t)) / 1e-6
    assert LOGISTIC.curvature(LOGISTIC.derivative(t)) == pytest.approx(change, abs=1e-6)


@pytest.mark.parametrize("branch", ["A", "P", ""])
@pytest.mark.parametrize("name", METHODS)
def test_each_method_solves_a_known_problem_from_cold(name, branch):
    problem, expected = load_case("tight_labeled")
    record = record_of(problem, "relaxed" if branch else "exact", branch)
    value = expected["relaxed"][branch] if branch else expected["exact"]
    assert METHODS[name](record, 1e-6) == "optimal"
    assert [record.lower, record.upper] == pytest.approx([value] * 2, abs=5e-6)


def test_the_default_is_cvxpy_for_the_papers_small_programs(monkeypatch):
    problem = small_join(0)
    found = {name: dj.solve(problem, name) for name in ("relaxed", "matched", "exact")}
    assert [one.solver for one in found.values()] == ["conic", "conic", "fast"]
    assert [givers(one) for one in found.values()] == [{"clarabel"}, {"clarabel"}, {"fast"}]
    monkeypatch.setattr(schedules, "PAIRS", 100)
    assert dj.solve(problem, "relaxed").solver == "fast"


def test_stages_name_each_branchs_solvers():
    solution = dj.solve(small_join(0), "relaxed")
    assert [(one.name, one.branch) for one in solution.stages] == [
        ("clarabel", "A"),
        ("clarabel", "P"),
    ]
    assert all(one.gave_lower and one.gave_upper and one.seconds > 0 for one in solution.stages)
    assert solution.branches["P"].stages == solution.stages[1:]


@pytest.mark.parametrize("solver", ["clarabel", "conic"])
def test_cvxpy_is_only_started_by_the_fast_solver(solver):
    solution = dj.solve(small_join(0), "exact", solver=solver)
    assert (solution.status, solution.solver) == ("optimal", solver)
    assert [(one.name, one.gave_lower, one.gave_upper) for one in solution.stages] == [
        ("fast", False, False),
        ("clarabel", True, True),
    ]


def test_a_named_backend_that_fails_has_only_the_trivial_bounds(monkeypatch):
    problem = small_join(0)
    answer = dj.solve(problem, "exact", solver="fast")
    monkeypatch.setattr(conic, "solve_master", lambda *_, **__: None)
    for start in (None, answer):
        with pytest.warns(dj.ConvergenceWarning):
            solution = dj.solve(problem, "exact", solver="clarabel", start=start)
        assert (solution.lower, solution.upper) == pytest.approx((0, np.log(2)), abs=1e-8)
        assert not givers(solution)


def test_conic_owns_up_when_every_backend_fails(monkeypatch):
    monkeypatch.setattr(conic, "solve_master", lambda *_, **__: None)
    with pytest.warns(FallbackWarning, match="fast solver"):
        solution = dj.solve(small_join(0), "exact", solver="conic")
    assert (solution.solver, givers(solution)) == ("fast", {"fast"})
    assert solution.stages[-1].name == "scs"


def test_the_next_backend_takes_over(monkeypatch):
    def broken_clarabel(master, monitor, attempt, working=conic.solve_master):
        return None if attempt.solver == "CLARABEL" else working(master, monitor, attempt)

    monkeypatch.setattr(conic, "solve_master", broken_clarabel)
    solution = dj.solve(small_join(0, n_a=5, n_p=4), "matched", solver="conic")
    assert solution.status == "optimal"
    assert givers(solution) <= {"ecos", "scs"}


@first_is_quick("formulation", ["matched", "relaxed", "exact"])
def test_highs_solves_a_linear_program(formulation):
    pytest.importorskip("highspy")
    problem = small_join(0, n_a=6, n_p=6, m2=1)
    problem = dj.JoinProblem(problem.auxiliary, problem.labeled, loss="hinge", norm=1)
    problem = problem.with_slack(0.02, formulation=formulation)
    solution = dj.solve(problem, formulation, solver=dj.Conic(backend="highs"))
    assert (solution.status, givers(solution)) == ("optimal", {"highs"})


@pytest.mark.slow
def test_a_backends_options_reach_it():
    problem = small_join(0, n_a=5, n_p=4)
    loose = dj.Conic(backend="CLARABEL", options={"max_iter": 300})
    assert dj.solve(problem, "matched", solver=loose).status == "optimal"
    with pytest.warns(dj.ConvergenceWarning):
        dj.solve(problem, "matched", solver=dj.Conic(backend="clarabel", options={"max_iter": 1}))
    with pytest.raises(dj.InputError, match="no_such_option"):
        dj.solve(
            problem, "matched", solver=dj.Conic(backend="clarabel", options={"no_such_option": 1})
        )


def test_any_backend_that_cvxpy_has():
    x = np.random.default_rng(0).standard_normal((20, 3))
    lasso = dj.SparseProblem(dj.Labeled(x, x[:, 0], radius=0), l1=0.1, loss="squared")
    osqp = dj.Conic(backend="osqp", options={"eps_abs": 1e-10, "eps_rel": 1e-10})
    solution = dj.solve(lasso, "exact", solver=osqp)
    assert (solution.status, givers(solution)) == ("optimal", {"osqp"})
    with pytest.raises(dj.InputError, match="cones"):
        dj.solve(small_join(0), "matched", solver=osqp)
    for arguments in ({"backend": "slove"}, {"options": {"max_iter": 5}}, {"options": 5}):
        with pytest.raises(dj.InputError, match="Conic"):
            dj.Conic(**arguments)


@pytest.mark.filterwarnings("ignore::dro_join.errors.ConvergenceWarning")
def test_a_stage_that_is_cut_short_is_listed():
    def interrupt(progress):
        if progress.step == 2:
            raise KeyboardInterrupt

    stage, end = dj.solve(small_join(0), "exact", progress=interrupt).stages
    assert (stage.name, stage.gave_upper, end.name) == ("fast", True, "interrupted")


def test_the_default_has_the_fast_solver_find_cvxpy_its_pairs():
    solution = dj.solve(small_join(0, n_a=60, n_p=40), "relaxed")
    assert (solution.status, solution.solver) == ("optimal", "conic")
    assert [stage.name for stage in solution.branches["A"].stages] == ["fast", "clarabel"]


def test_a_backend_that_stalls_hands_over_to_the_fast_solver(monkeypatch):
    solve_master, first = conic.solve_master, {}

    def stuck(problem, monitor, attempt):
        """One answer, and then failures."""
        fresh = first.setdefault(problem.slater, problem) is problem
        return solve_master(problem, monitor, attempt) if fresh else None

    monkeypatch.setattr(conic, "solve_master", stuck)
    solution = dj.solve(small_join(0, n_a=50, n_p=40), "relaxed")
    assert solution.status == "optimal"
    assert [stage.name for stage in solution.branches["A"].stages] == ["clarabel", "fast"]
