"""Evidence for a neighbouring problem, as a solver with a misprint would give it, proves no false
bound. The judge is a linear program over explicit points, which is exact under the 1-norm."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import Bounds, linprog

import dro_join as dj
from dro_join import proof
from tests.core.marks import slow

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FAR = 1e6  # stands for a limit that a column does not have
LOSSES = ("hinge", dj.Quantile(0.15), "logistic", "absolute", dj.Huber(0.4))


def made(seed):
    rng, y = np.random.default_rng(seed), np.array([1.0, -1, 1, -1])
    loss = LOSSES[seed % len(LOSSES)]
    x_a, x_p, a = (y + 0.5 * rng.normal(size=4) for _ in range(3))
    label = y if loss in ("hinge", "logistic") else 2 * y + 1 + 0.3 * rng.normal(size=4)
    limits = np.where(rng.random((2, 2)) < 0.5, 3.5, math.inf)
    return dj.JoinProblem(
        dj.Auxiliary(x_a, a, kappa=rng.choice([0.3, 2, math.inf]), weights=[1, 1, 2, 2]),
        dj.Labeled(x_p, label, kappa=rng.choice([0.5, 3, math.inf])),
        loss=loss,
        support=dj.Support(lower=-limits[0], upper=limits[1]),
        fit_intercept=bool(seed % 3),
        l1=rng.choice([0, 0.05]),
        l2=rng.choice([0, 0.1]),
        constraints=Bounds(-0.3, 0.6) if seed % 2 else None,
    ).with_slack(0.2)


def neighbours(problem):
    left, right, support = problem.auxiliary, problem.labeled, problem.support
    yield problem.with_radii(*np.multiply(problem.radii, 1.3))
    yield replace(problem, auxiliary=replace(left, kappa=0.1 if left.kappa > 1 else math.inf))
    yield replace(problem, labeled=replace(right, kappa=0.2 if right.kappa > 1 else math.inf))
    yield replace(problem, fit_intercept=not problem.fit_intercept)
    yield replace(problem, l1=4 * problem.l1 + 0.02, l2=4 * problem.l2)
    yield replace(problem, constraints=None if problem.constraints else Bounds(-0.1, 0.1))
    yield replace(problem, support=replace(support, lower=support.lower - 2, upper=None))


def loss_of(loss, y, score):
    t = y - score if loss.real_label else -y * score
    if loss.name == "quantile":
        return max(loss.level * t, (loss.level - 1) * t)
    if loss.name == "huber":
        return min(abs(t), loss.threshold) * (abs(t) - min(abs(t), loss.threshold) / 2)
    return {"logistic": np.logaddexp(0, t), "hinge": max(0, 1 + t), "absolute": abs(t)}[loss.name]


def worst_case(problem, model):
    """The model's objective, to about 1/FAR."""
    left, right, columns, losses = problem.auxiliary, problem.labeled, [], []
    ends = np.clip([problem.support.lower, problem.support.upper], -FAR, FAR).T
    for i, j in itertools.product(range(4), repeat=2):
        x_i, a_i, x_j, y_j = left.x[i, 0], left.a[i, 0], right.x[j, 0], right.y[j]
        other_a = ends[1] if left.kappa < math.inf else []
        other_y = [-FAR, FAR] if problem.loss.real_label else [-y_j]
        other_y = other_y if right.kappa < math.inf else []
        for x, a, y in itertools.product([x_i, x_j, *ends[0]], [a_i, *other_a], [y_j, *other_y]):
            change = abs(y - y_j) if problem.loss.real_label else y != y_j
            spent_a = abs(x - x_i) + (a != a_i and left.kappa * abs(a - a_i))
            spent_p = abs(x - x_j) + (y != y_j and right.kappa * change)
            columns.append([spent_a, spent_p, *np.eye(4)[i], *np.eye(4)[j]])
            losses.append(loss_of(problem.loss, y, model.theta @ [x, a] + model.intercept))
    matrix, unit = np.transpose(columns), np.max(columns, axis=1)
    spending, rows = np.split(matrix / unit, [2])
    found = linprog(-(losses / unit), spending, problem.radii, rows, [*left.mass, *right.mass])
    theta = model.theta
    return -found.fun + problem.l1 * abs(theta).sum() + problem.l2 * theta @ theta / 2


@pytest.mark.parametrize("seed", [0, 1, *slow(*range(2, 20))])
def test_evidence_for_another_problem_proves_no_false_bound(seed):
    problem, lowers = made(seed), []
    honest = dj.solve(problem, "exact", solver="fast", tol=1e-4)
    optimum_at_most = worst_case(problem, honest.model) + 2e-5
    assert honest.lower <= optimum_at_most <= honest.upper + 1e-4
    for other in neighbours(problem):
        theirs = dj.solve(other, "exact", solver="fast", tol=1e-3)
        objective = worst_case(problem, theirs.model) - 1e-6
        their_hints = theirs.document() | {"problem": honest.document()["problem"]}
        for found in (dj.verify(replace(theirs, problem=problem)), proof.check(their_hints)):
            assert found.lower <= optimum_at_most
            assert found.upper >= objective
            lowers.append(found.lower)
    assert max(lowers) > honest.lower / 2  # so the transplants did prove something
