"""The sparse problem as one DCP program, solved through CVXPY."""

import math
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from dro_join.arrays import Array, dual_exponent
from dro_join.certificate.solution import Status
from dro_join.conic.solvers import attempts, run
from dro_join.sparse.certificate import primal
from dro_join.sparse.incumbent import Incumbent
from dro_join.sparse.losses import smoothed
from dro_join.sparse.problem import SparseProblem
from dro_join.sparse.table import Table


@dataclass(frozen=True, eq=False)
class SparseProgram:
    """A CVXPY problem whose value is the optimum divided by ``scale``.

    ``variables`` holds expressions for theta, intercept and alpha in the caller's units.
    """

    cvxpy: Any
    variables: dict[str, Any]
    constraints: dict[str, Any]
    scale: float = 1.0


def program(problem: SparseProblem, table: Table | None = None) -> SparseProgram:
    """The program. Given its ``table``, the objective is scaled to be of order 1."""
    scaled, table = table is not None, table or Table.of(problem)
    (n, p), v, y = table.shape, table.v, table.y
    epsilon, kappa, delta = problem.radius, problem.kappa, problem.threshold
    units = smoothed(problem, table)
    reach, scale = units.score_unit, units.score_unit * units.slope_unit if scaled else 1.0

    # The solver sees standardised columns and responses: θ = reach·w/unit, score = reach·s.
    w, s = cp.Variable(p, name="w"), cp.Variable(n, name="s")
    b = cp.Variable(name="b") if table.intercept else cp.Constant(0.0)
    inverse = table.live[:-1] / table.unit[:-1]
    theta = cp.multiply(reach * inverse, w)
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
        constraints["cone"] = size <= alpha  # this variable is εα/reach
    if problem.loss == "logistic":
        m = cp.multiply(y, s)
        risk = alpha + v @ cp.logistic(-m)
        if epsilon and kappa < math.inf:
            gain = cp.Variable(n, name="gain", nonneg=True)
            constraints["flips"] = m - (kappa / epsilon) * alpha <= gain
            risk += v @ gain
    elif problem.loss == "huber":
        risk = reach**2 / 2 * (v @ cp.huber(y / reach - s, delta / reach)) + delta * reach * alpha
        if epsilon and kappa < math.inf:
            constraints["moves"] = epsilon / (kappa * reach) <= alpha
    else:
        r = cp.multiply(np.sqrt(v), y / reach - s)
        risk = reach**2 * (cp.square(cp.norm(r) + alpha) if epsilon else cp.sum_squares(r))
    if problem.l1:
        risk += cp.norm1(problem.l1 * theta)

    variables = {"theta": theta, "intercept": reach * b + table.y_centre - table.centre @ theta}
    if epsilon and problem.loss != "squared":
        variables["alpha"] = alpha * (reach / epsilon) * (delta if problem.loss == "huber" else 1)
    variables["centred_intercept"] = reach * b
    whole = cp.Problem(cp.Minimize(risk / scale), list(constraints.values()))
    return SparseProgram(whole, variables, constraints, scale)


def conic(best: Incumbent, solver: str) -> Status:
    """Try the solver's settings in turn until ``best`` is done."""
    problem, table = best.problem, best.table
    tries = attempts(solver)
    best.monitor.check()
    built = program(problem, table)
    reach = smoothed(problem, table).score_unit
    for attempt in tries:
        if not run(built.cvxpy, attempt, best.monitor):
            continue
        theta = built.variables["theta"].value
        theta = np.zeros(problem.columns) if theta is None else theta
        _offer_sparsest(best, np.append(theta, built.variables["centred_intercept"].value))
        slopes = built.constraints["scores"].dual_value * (built.scale / reach) / table.v
        flips = np.zeros_like(slopes)
        if "flips" in built.constraints:
            flips = built.constraints["flips"].dual_value / table.v
        if problem.loss == "logistic":
            slopes = table.y * slopes + flips
        best.offer_multipliers(slopes, flips, polish=True)
        best.record(attempt.solver.lower())
        if best.done():
            return Status.OPTIMAL
    best.monitor.check()
    return Status.INACCURATE


def _offer_sparsest(best: Incumbent, coefficients: Array) -> None:
    """An interior point has no exact zeros: cut off as many small entries as cost nothing."""
    problem, table = best.problem, best.table
    if not best.admits(coefficients):
        return
    size = np.append(np.abs(coefficients * table.unit)[:-1], math.inf)
    cuts = size[:-1].max() * np.append(10.0 ** -np.arange(2, 11), 0.0)
    candidates = [table.model(np.where(size > cut, coefficients, 0.0)) for cut in [1e300, *cuts]]
    values = np.array([primal(problem, table, model).value for model in candidates])
    free = values <= values.min() * (1 + min(best.tol / 100, 1e-9))
    best.offer_model(candidates[free.argmax()])
