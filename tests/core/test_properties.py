import re
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import dro_join as dj
from tests.core.marks import first_is_quick
from tests.problems import random_join, small_join, tables

each = pytest.mark.parametrize("formulation", ["relaxed", "matched", "exact"])
seeds = first_is_quick("seed", range(3))


def value(problem, formulation, solver="conic"):
    solution = dj.solve(problem, formulation, solver=solver)
    assert solution.status == "optimal"
    return solution.value


def same(number):
    return pytest.approx(number, abs=2e-6)


def changed(problem, auxiliary=None, labeled=None):
    return replace(
        problem,
        auxiliary=replace(problem.auxiliary, **(auxiliary or {})),
        labeled=replace(problem.labeled, **(labeled or {})),
    )


@first_is_quick("formulation", ["matched", "relaxed", "exact"])
@seeds
def test_invariances(seed, formulation):
    problem, rng = small_join(seed), np.random.default_rng(seed)
    left, right, expected = problem.auxiliary, problem.labeled, value(problem, formulation)
    i, j = rng.permutation(len(left.x)), rng.permutation(len(right.x))
    variants = [
        changed(problem, {"x": left.x[i], "a": left.a[i]}, {"x": right.x[j], "y": right.y[j]}),
        changed(problem, {"x": left.x + 1e6, "a": left.a - 1e5}, {"x": right.x + 1e6}),
        changed(problem, labeled={"y": -right.y}),
        changed(problem, labeled={"y": right.y > 0}),
    ]
    for scale in (1e-4, 1e4):
        scaled = [
            {name: scale * getattr(table, name) for name in ("x", "radius", "kappa")}
            for table in (left, right)
        ]
        variants.append(changed(problem, *scaled))
    for variant in variants:
        assert value(variant, formulation) == same(expected)


@each
@seeds
def test_weights_are_repeated_rows(seed, formulation):
    problem, rng = small_join(seed, slack=0.8), np.random.default_rng(seed)
    left, right = problem.auxiliary, problem.labeled
    u, v = rng.integers(0, 4, len(left.x)), rng.integers(1, 4, len(right.x))
    weighted = changed(problem, {"weights": u}, {"weights": v}).with_slack(0.1)
    repeated = changed(
        problem,
        {"x": left.x.repeat(u, 0), "a": left.a.repeat(u, 0)},
        {"x": right.x.repeat(v, 0), "y": right.y.repeat(v)},
    ).with_slack(0.1)
    assert value(weighted, formulation) == same(value(repeated, formulation))


@pytest.mark.slow
@each
@seeds
def test_value_grows_with_each_radius(seed, formulation):
    problem = small_join(seed, slack=0.02)
    for step in np.eye(2):
        radii = [np.add(problem.radii, size * step) for size in (0, 0.02, 0.2, 2)]
        values = [value(problem.with_radii(*r), formulation, "fast") for r in radii]
        assert np.diff(values).min() >= -1e-6
        assert values[-1] > values[0]


@each
@seeds
def test_zero_radii_give_logistic_regression(seed, formulation):
    x, a, _, _ = tables(seed, n_a=40)
    y, joined = np.resize([1, -1], 40), np.hstack([x, a])
    problem = dj.JoinProblem(dj.Auxiliary(x, a, radius=0), dj.Labeled(x[::-1], y[::-1], radius=0))
    plain = LogisticRegression(C=1e12, tol=1e-12).fit(joined, y)
    solution = dj.solve(problem, formulation)
    assert solution.status == "optimal"
    assert solution.value == same(log_loss(y, plain.predict_proba(joined)))
    assert solution.model.theta == pytest.approx(plain.coef_[0], abs=1e-2)


@seeds
def test_relaxation_brackets_the_exact_problem(seed):
    problem = small_join(seed)
    relaxed, exact = dj.solve(problem, "relaxed"), dj.solve(problem, "exact")
    other = dj.Model(np.random.default_rng(seed).standard_normal(4), 0.2)
    worst = dj.worst_case(problem, relaxed.model)
    assert relaxed.lower <= exact.upper
    assert exact.lower <= worst.upper <= relaxed.loss_bound
    assert exact.lower <= dj.worst_case(problem, other).upper
    assert dj.worst_case(problem, exact.model).value == same(exact.value)
    assert (exact.loss_bound, dj.solve(problem, "matched").loss_bound) == (exact.upper, np.inf)
    assert "relaxation" in str(relaxed)
    low, high, bound = re.search(r"\[(\S+), (\S+)\].*by (\S+)\.\n", str(relaxed), re.S).groups()
    assert float(low) <= relaxed.lower <= relaxed.upper <= float(high)
    assert relaxed.loss_bound <= float(bound) <= relaxed.loss_bound * 1.0001


@seeds
def test_one_ball(seed):
    _, _, x, y = tables(seed, n_p=20)
    theta, intercept, alpha = cp.Variable(2), cp.Variable(), cp.Variable()
    margin = cp.multiply(y, x @ theta + intercept)
    risk = 0.1 * alpha + cp.mean(cp.logistic(-margin) + cp.pos(margin - 1.5 * alpha))
    expected = cp.Problem(cp.Minimize(risk), [cp.norm(theta) <= alpha]).solve("CLARABEL")
    both = dj.Auxiliary(x, None, radius=100), dj.Labeled(x, y, radius=0.1, kappa=1.5)
    assert value(dj.JoinProblem(*both), "exact") == same(expected)


@each
@seeds
def test_evaluate_agrees_with_solve(seed, formulation):
    problem = small_join(seed)
    solution = dj.solve(problem, formulation, solver="fast")
    alpha = np.array(solution.sides[0].alpha)
    assert dj.evaluate(problem, solution.model, formulation) == same(solution.value)
    assert dj.evaluate(problem, solution.model, formulation, alpha=alpha) == same(solution.value)
    outside = dj.evaluate(problem, solution.model, formulation, alpha=0 * alpha)
    assert outside.violation >= np.linalg.norm(solution.model.theta[:2]) - 1e-12
    assert outside >= solution.lower


def test_evaluate_takes_the_better_branch_at_equal_alpha():
    problem, model = small_join(0), dj.Model([0.4, 0.3, 0.1, 0.2])
    for sign in (1, -1):
        model = dj.Model(sign * model.theta)
        near = [(1, 1 + 1e-9), (1 + 1e-9, 1), (1, 1)]
        a, p, tie = (dj.evaluate(problem, model, "matched", alpha=alpha) for alpha in near)
        assert abs(a - p) > 1e-3
        assert tie == same(min(a, p))


@each
@pytest.mark.filterwarnings("ignore::dro_join.errors.ConstantModelWarning")
@first_is_quick("seed", range(1000, 1008))
def test_solvers_overlap_on_random_problems(seed, formulation):
    problem = random_join(seed, formulation)
    one, other = (dj.solve(problem, formulation, solver=name) for name in ("clarabel", "fast"))
    assert {stage.name for stage in one.stages if stage.gave_upper} == {"clarabel"}
    assert one.status == other.status == "optimal"
    assert max(one.lower, other.lower) <= min(one.upper, other.upper)
