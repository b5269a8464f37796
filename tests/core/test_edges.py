from dataclasses import replace

import numpy as np
import pytest

import dro_join as dj
from dro_join.errors import ConstantModelWarning
from tests.core.marks import first_is_quick, slow
from tests.problems import random_join, small_join, tables


def edges():
    base = small_join(0, n_a=16, n_p=12)
    distance = dj.feasibility(base).distance
    shared = replace(base, auxiliary=dj.Auxiliary(base.labeled.x, base.auxiliary.a[:12]))
    flat = dj.JoinProblem(
        dj.Auxiliary(np.ones(16), base.auxiliary.a), dj.Labeled(np.ones(12), base.labeled.y)
    )
    return {
        "zero distances": shared.with_radii(0.05, 0.05),
        "all distances zero": flat.with_radii(0.05, 0.05),
        "one shared column": small_join(0, m1=1),
        "one auxiliary row": small_join(0, n_a=1, n_p=4),
        "zero auxiliary radius": base.with_radii(0, distance + 0.1),
        "zero labeled radius": base.with_radii(distance + 0.1, 0),
        "zero slack": base.with_slack(0),
        "zero slack and radius": base.with_radii(0, distance),
        "tiny slack": base.with_slack(1e-7),
        "fixed a": replace(base, auxiliary=replace(base.auxiliary, kappa=np.inf)),
        "fixed labels": replace(base, labeled=replace(base.labeled, kappa=np.inf)),
    }


EDGES = edges()


@pytest.mark.filterwarnings("ignore::dro_join.errors.ConstantModelWarning")
@first_is_quick("formulation", ["relaxed", "exact"])
@first_is_quick("name", EDGES)
def test_edges_are_certified(name, formulation):
    problem = EDGES[name]
    one, other = (dj.solve(problem, formulation, solver=solver) for solver in ("conic", "fast"))
    assert one.status == other.status == "optimal"
    assert dj.verify(one).valid
    assert max(one.lower, other.lower) <= min(one.upper, other.upper)


@first_is_quick("seed", range(10))
def test_a_tiny_slack_leaves_room_for_a_witness(seed):
    problem = small_join(seed, n_a=16, n_p=12).with_slack(1e-7)
    assert dj.solve(problem, "exact", solver="fast").status == "optimal"


@pytest.mark.filterwarnings("ignore::dro_join.errors.ConstantModelWarning")
@first_is_quick("seed", [19, 14, 170])
def test_a_model_that_is_only_just_constant(seed):
    solution = dj.solve(random_join(seed, "exact"), "exact", solver="fast")
    assert solution.status == "optimal"
    assert solution.value == pytest.approx(np.log(2), abs=1e-6)


@pytest.mark.parametrize("formulation", ["relaxed", "matched", "exact"])
@first_is_quick("radius", [20.0, 1e6])
def test_huge_radii_give_the_constant_model(formulation, radius):
    with pytest.warns(ConstantModelWarning, match="smaller radii"):
        solution = dj.solve(small_join(1).with_radii(radius, radius), formulation)
    assert solution.status == "optimal"
    assert solution.lower <= np.log(2) <= solution.upper
    assert np.abs(solution.model.theta).max() < 1e-4


@pytest.mark.filterwarnings("error")
def test_only_the_users_own_solve_warns_of_a_constant_model():
    problem = small_join(1)
    assert dj.solve(problem, "matched", solver="fast").model.theta.any()
    (solution,) = dj.solve_path(problem, "matched", [50.0])
    assert np.abs(solution.model.theta).max() < 1e-4


@pytest.mark.filterwarnings("ignore::dro_join.errors.ConvergenceWarning")
@pytest.mark.parametrize("excess", [2.0**-46, 2.0**-43])
@pytest.mark.slow
def test_zero_slack_buys_no_longer_plan(excess):
    """On a 1 by (1 + excess) rectangle, only the plan along the short sides is within the radii."""
    top, fixed = 1 + excess, {"kappa": np.inf, "radius": 0.5}
    left = dj.Auxiliary([[0, 0], [1, top]], [1, -1], **fixed)
    right = dj.Labeled([[1, 0], [0, top]], [1, -1], **fixed)
    worst = dj.worst_case(dj.JoinProblem(left, right), dj.Model([0, 0, 3.0]))
    assert worst.lower == pytest.approx(np.log1p(np.exp(-3)), abs=1e-6)


def test_model_that_ignores_x():
    """With θ₁ = 0 and labels fixed, the worst case is the best plan plus what moving a buys."""
    x, a, _, _ = tables(2, n_a=6)
    y, model = np.resize([1.0, -1.0], 6), dj.Model([0, 0, 0.6, -0.8], 0.2)
    both = dj.Auxiliary(x, a, radius=1e-4, kappa=2), dj.Labeled(x, y, radius=0, kappa=np.inf)
    plain = np.logaddexp(0, -y * model.decision_function(x, a)).mean()
    result = dj.worst_case(dj.JoinProblem(*both), model)
    assert result.status == "optimal"
    assert plain + 1e-4 / 2 - 1e-9 <= result.upper <= plain + 1e-3


def test_separable_data_is_reported():
    x = np.array([-2.0, -1.0, 1.0, 2.0])
    problem = dj.JoinProblem(dj.Auxiliary(x, None, radius=0), dj.Labeled(x, x > 0, radius=0))
    with pytest.warns(dj.SeparationWarning, match="separable"):
        solution = dj.solve(problem, "relaxed")
    assert solution.lower <= 0 <= solution.upper <= 1e-6


@pytest.mark.slow
@pytest.mark.parametrize("norm", [1, 1.5, np.inf, *slow(1.01, 7, 100)])
def test_any_norm(norm):
    base = small_join(3, m1=3)
    problem = replace(base, auxiliary=replace(base.auxiliary, norm=norm))
    assert dj.solve(problem, "exact").status == "optimal"
    problem = replace(problem, norm=norm).with_slack(0.1)
    for formulation in ("relaxed", "matched"):
        assert dj.solve(problem, formulation).status == "optimal"


def test_a_program_that_fails_to_compile_is_a_failed_attempt(monkeypatch):
    import cvxpy

    def refuse(*_, **__):
        raise ValueError("Division by zero encountered in divisor")

    monkeypatch.setattr(cvxpy.Problem, "get_problem_data", refuse)
    problem = dj.JoinProblem(dj.Auxiliary([-1, 1], [-1, 1]), dj.Labeled([-2, 2], [-1, 1]))
    with pytest.warns(dj.ConvergenceWarning):
        solution = dj.solve(problem.with_slack(0.1), "relaxed", solver="clarabel")
    assert solution.status == "inaccurate"
    assert dj.verify(solution).valid
