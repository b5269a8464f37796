"""The gradient of a solution's value in the rows of its tables.

By the envelope theorem it is that of Σ w·C over the witness's atoms, with the masses w, the model
and the prices held fixed. An atom's loss has the gradient q = c·b·(∂t/∂s)·θ₁ in its x, and the two
rows share it as q = q_A + q_P.

- In a branch, x is one of the rows. That row gets q, and both get the gradient of −α̂·dᵢⱼ.
- In "exact", x maximises the loss less α_A·‖x − xᵢ‖ + α_P·‖x − xⱼ‖. So q_A is α_A times a gradient
  of the norm at x − xᵢ, and q_P likewise. x often sits on one row, where the norm has no single
  gradient, so the farther row's is used.
"""

import math
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dro_join.api.adversary.points import Points
from dro_join.arrays import Array, frozen, norm, norm_gradient
from dro_join.errors import ConvergenceWarning, InputError
from dro_join.evidence.witness import Side
from dro_join.problem.problems import Problem
from dro_join.problem.rows import DistinctRows, Merged


@dataclass(frozen=True, eq=False)
class Gradient:
    """The derivative of a solution's value in each cell of its tables, in the rows' given order.

    Attributes
    ----------
    auxiliary_x, auxiliary_a, labeled_x : ndarray
        Each has the shape of that array of the problem. A group or a category cannot vary, and has
        zeros, as has a row of weight 0. Identical rows share their gradient by weight.
    """

    auxiliary_x: Array
    auxiliary_a: Array
    labeled_x: Array


def gradient(solution: Any, hold: str = "radii") -> Gradient:
    """See ``Solution.gradient``."""
    problem, task = solution.problem, solution.task
    if hold not in ("radii", "slack"):
        raise InputError(f"hold must be 'radii' or 'slack', not {hold!r}.")
    if not isinstance(problem, Problem) or (task is not None and task.metric != "loss"):
        raise InputError("Only the value of a JoinProblem or a FairProblem has a gradient.")
    best = min(solution.branches.values(), key=lambda part: part.upper, default=solution)
    if best.witness is None or not math.isfinite(best.gap):
        raise InputError("The solution has no witness to take a gradient from. Solve again.")
    if best.status != "optimal":
        message = f"The solution's gap is {best.gap:.1e}, so its gradient may be far off."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    rows = problem.rows
    left, right = _at_fixed_radii(best)
    if hold == "slack":  # the radii follow the plan's mean distance, in their present ratio
        plan = problem.own_plan(best.formulation)
        price = np.average(best.prices, weights=problem.radii if any(problem.radii) else None)
        apart = price * plan.mass[:, None] * _apart(rows, plan.i, plan.j)
        np.add.at(left[:, : rows.m1], plan.i, apart)
        np.add.at(right, plan.j, -apart)
    fixed = [k for block in getattr(problem.support, "categorical", ()) for k in block]
    fixed += [rows.m1] * (problem.kind == "fair")
    left[:, fixed], right[:, [k for k in fixed if k < rows.m1]] = 0.0, 0.0
    x_a, a = np.hsplit(_as_given(left, rows.auxiliary, problem.auxiliary.mass), [rows.m1])
    x_p = _as_given(right, rows.labeled, problem.labeled.mass)
    return Gradient(frozen(x_a), frozen(a), frozen(x_p))


def _at_fixed_radii(solution: Any) -> tuple[Array, Array]:
    """The gradient in the distinct rows of each table, from one branch's evidence."""
    problem, model, rows = solution.problem, solution.model, solution.problem.rows
    left, right = np.zeros((rows.n_a, problem.columns)), np.zeros((rows.n_p, rows.m1))
    total = sum(witness.weight for witness in solution.witness)
    for k, (witness, side) in enumerate(zip(solution.witness, solution.sides, strict=True)):
        order = solution.branch[k] if solution.branch else "exact"
        points = Points.of(problem, witness, k, order)
        if solution.task is not None:  # the bounds on a given model need no slopes
            points = replace(points, b=problem.loss.derivative(points.argument(model)))
        q, q_2 = np.hsplit(np.outer(points.score_slopes(), model.theta), [rows.m1])
        if problem.support is not None:  # a steeper column is at its limit
            kappa = problem.auxiliary.kappa
            most = kappa * side.alpha[0] if kappa < math.inf else kappa
            q, q_2 = q.clip(-sum(side.alpha), sum(side.alpha)), q_2.clip(-most, most)
        if order == "exact":
            q_a = _exact(points, q, side)
        else:
            q_a = q * (order == "P") - min(side.alpha) * _apart(rows, points.i, points.j)
        w = (witness.weight / total * points.mass)[:, None]
        np.add.at(left, points.i, w * np.hstack([q_a, q_2]))
        np.add.at(right, points.j, w * (q - q_a))
    return left, right


def _apart(rows: DistinctRows, i: Array, j: Array) -> Array:
    """The gradient of dᵢⱼ in xᵢ."""
    return norm_gradient(rows.span(i, j), rows.p)


def _exact(points: Points, q: Array, side: Side) -> Array:
    """q_A in "exact"."""
    rows, (alpha_a, alpha_p) = points.problem.rows, side.alpha
    if side.splits is not None:
        return _from_splits(points, side.splits, min(side.alpha))
    moves = points.x - rows.x_a[points.i], points.x - rows.x_p[points.j]
    if rows.p == 1:  # each column is a problem of its own
        (far_a, far_p), (e_a, e_p) = np.abs(moves), np.sign(moves)
    else:
        far_a, far_p = (norm(move, 2)[:, None] for move in moves)
        e_a, e_p = (norm_gradient(move, 2) for move in moves)
    q_a = np.where(far_a > far_p, alpha_a * e_a, q - alpha_p * e_p)
    # Where the two rows coincide the value has a kink, and they share q by their prices.
    apart = rows.span(points.i, points.j) != 0
    apart = apart if rows.p == 1 else apart.any(axis=1, keepdims=True)
    return np.where(apart, q_a, q * alpha_a / (alpha_a + alpha_p or 1.0))


def _from_splits(points: Points, splits: Array, least: float) -> Array:
    """q_A in any other norm, where the loss is two lines and the evidence has q_A for each."""
    rows, loss = points.problem.rows, points.problem.loss
    falling, rising = splits[points.i, points.j].transpose(1, 0, 2)
    at_lo, at_hi = rising, falling
    if not loss.real_label:  # the hinge's other line is flat
        at_lo = -least * _apart(rows, points.i, points.j)
        at_hi = np.where(points.y[:, None] > 0, falling, rising)
    lo, hi = loss.slopes
    return np.asarray(at_lo + ((points.b - lo) / (hi - lo))[:, None] * (at_hi - at_lo))


def _as_given(values: Array, table: Merged, mass: Array) -> Array:
    """From the distinct rows to the given ones."""
    return np.asarray(values[table.index] * (mass / table.mass[table.index])[:, None])
