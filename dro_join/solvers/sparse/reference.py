"""The sparse problem as one DCP program on standardised columns, solved through CVXPY."""

import math
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from dro_join.arrays import LARGEST, Array, dual_exponent
from dro_join.problem.sparse import SparseProblem
from dro_join.solvers.conic.solvers import Attempt, run
from dro_join.solvers.sparse.estimate import primal
from dro_join.solvers.sparse.losses import smoothed
from dro_join.solvers.sparse.record import OneBallRecord
from dro_join.solvers.sparse.table import DesignMatrix
from dro_join.solvers.status import Status


@dataclass(frozen=True, eq=False)
class SparseProgram:
    """A CVXPY problem whose value is the optimum divided by ``scale``.

    ``coefficients`` is the expression for (θ, b) on the centred table.
    """

    cvxpy: Any
    coefficients: Any
    constraints: dict[str, Any]
    scale: float


def _program(problem: SparseProblem, table: DesignMatrix, scale: float) -> SparseProgram:
    (n, p), v, y = table.shape, table.v, table.y
    epsilon, kappa, delta = problem.radius, problem.kappa, problem.threshold
    score_unit = smoothed(problem, table).score_unit

    # The solver sees standardised data: θ = score_unit·w/unit, and a score is score_unit·s.
    w, s = cp.Variable(p, name="w"), cp.Variable(n, name="s")
    b = cp.Variable(name="b") if table.intercept else cp.Constant(0.0)
    inverse = table.live[:-1] / table.unit[:-1]
    scores = (table.x @ sparse.diags_array(inverse)) @ w
    constraints = {}
    if table.shift.any():  # a variable of its own keeps sparse rows sparse
        offset = cp.Variable(name="offset")
        constraints["offset"] = offset == (table.shift * inverse) @ w
        scores = scores - offset
    # Named, because the multipliers of "scores" and "flips" are the witness.
    constraints["scores"] = s == scores + b

    alpha = cp.Variable(name="alpha", nonneg=True) if epsilon else cp.Constant(0.0)
    if epsilon:
        size = cp.norm(cp.multiply(epsilon * inverse, w), dual_exponent(problem.norm))
        constraints["cone"] = size <= alpha  # this variable is εα/score_unit
    if problem.loss == "logistic":
        m = cp.multiply(y, s)
        risk = alpha + v @ cp.logistic(-m)
        if epsilon and kappa < math.inf:
            gain = cp.Variable(n, name="gain", nonneg=True)
            constraints["flips"] = m - (kappa / epsilon) * alpha <= gain
            risk += v @ gain
    elif problem.loss == "huber":
        risk = (
            score_unit**2 / 2 * (v @ cp.huber(y / score_unit - s, delta / score_unit))
            + delta * score_unit * alpha
        )
        if epsilon and kappa < math.inf:
            constraints["moves"] = epsilon / (kappa * score_unit) <= alpha
    else:
        r = cp.multiply(np.sqrt(v), y / score_unit - s)
        risk = score_unit**2 * (cp.square(cp.norm(r) + alpha) if epsilon else cp.sum_squares(r))
    if problem.l1:
        risk += (problem.l1 * score_unit * inverse) @ cp.abs(w)

    whole = cp.Problem(cp.Minimize(risk / scale), list(constraints.values()))
    coefficients = score_unit * cp.hstack([cp.multiply(inverse, w), b])
    return SparseProgram(whole, coefficients, constraints, scale)


def conic(record: OneBallRecord, tol: float, attempts: list[Attempt]) -> Status:
    """Try one backend's settings in turn until the gap is within ``tol``."""
    tries = list(attempts)
    record.monitor.check()
    units = smoothed(record.problem, record.table)
    scale = max(units.score_unit * units.slope_unit, 1 / LARGEST**2)  # the product can underflow
    built = _program(record.problem, record.table, scale)
    smallest = 1e-6 * built.scale
    while tries:
        if run(built.cvxpy, tries[0], record.monitor):
            _offer(record, built, units.score_unit, tol)
            record.step()
        if record.closed(tol):
            return Status.OPTIMAL
        # The solvers stall on an optimum far below 1, as on nearly separable classes.
        if (scale := max(record.upper, smallest)) < built.scale / 20:
            built = _program(record.problem, record.table, scale)
        else:
            del tries[0]
    record.monitor.check()
    return Status.INACCURATE


def _offer(record: OneBallRecord, built: SparseProgram, score_unit: float, tol: float) -> None:
    table, constraints = record.table, built.constraints
    slopes = constraints["scores"].dual_value * (built.scale / score_unit) / table.v
    flips = np.zeros_like(slopes)
    if "flips" in constraints:
        flips = constraints["flips"].dual_value * built.scale / table.v
    if record.problem.loss == "logistic":
        slopes = table.y * slopes + flips
    record.offer_multipliers(slopes, flips)
    _offer_sparsest(record, built.coefficients.value, tol)
    record.offer_multipliers(slopes, flips, polish_to=tol)


def _offer_sparsest(record: OneBallRecord, coefficients: Array, tol: float) -> None:
    """An interior point has no exact zeros: cut off the small entries that the gap cannot tell."""
    problem, table = record.problem, record.table
    if not record.is_finite(coefficients):
        return
    size = np.append(np.abs(coefficients * table.unit)[:-1], math.inf)
    cuts = size[:-1].max() * np.append(10.0 ** -np.arange(2, 11), 0.0)
    candidates = [table.model(np.where(size > cut, coefficients, 0.0)) for cut in [1e300, *cuts]]
    values = np.array([primal(problem, table, model).value for model in candidates])
    least = values.min()
    as_good = values <= least + min(
        tol / 10 * least, max(1e-9 * least, 10 * (least - record.lower))
    )
    record.offer_model(candidates[as_good.argmax()])
