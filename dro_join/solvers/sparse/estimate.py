"""Floating-point estimates of a one-ball problem's two bounds, which tell a solver when to stop.

The upper bound is the objective at the model. The lower bound is the Fenchel dual at a witness.
A witness gives each row a multiplier uⱼ for its score. Let (g, g₀) = Σ vⱼ·uⱼ·(xⱼ, 1) and
N = ‖soft-threshold(g, λ)‖. Every loss needs g₀ = 0 if there is an intercept, and

=========  =============  =========================  =====================================
loss       uⱼ             condition                  lower bound
=========  =============  =========================  =====================================
logistic   yⱼ·(bⱼ − φⱼ)   N + κ·Σ vⱼφⱼ ≤ ε           Σ vⱼ·H(bⱼ), for b, φ in [0, 1]
huber      the slope      N ≤ εδ, and each |uⱼ| ≤ δ  Σ vⱼ·(uⱼyⱼ − uⱼ²/2) + (εδ − N)/κ
squared    the slope      N = 0 if ε = 0             Σ vⱼuⱼyⱼ − max(√Σ vⱼuⱼ², N/ε)²/4
=========  =============  =========================  =====================================
"""

import math
from dataclasses import dataclass

import numpy as np

from dro_join.arrays import Array, dual_exponent, norm
from dro_join.evidence.witness import SparseWitness
from dro_join.problem.losses import LOGISTIC, Huber
from dro_join.problem.model import Model
from dro_join.problem.sparse import SparseProblem
from dro_join.solvers.sparse.table import DesignMatrix


@dataclass(frozen=True, eq=False)
class Primal:
    """The objective at a model."""

    model: Model
    value: float
    alpha: float | None
    coefficients: Array  # (θ, b) on the centred table
    scores: Array


@np.errstate(over="ignore", invalid="ignore")
def primal(problem: SparseProblem, table: DesignMatrix, model: Model) -> Primal:
    """The objective at ``model`` and its best α."""
    epsilon, kappa, v = problem.radius, problem.kappa, table.v
    coefficients = table.coefficients(model)
    scores = table.scores(coefficients) + (0.0 if table.intercept else model.intercept)
    size = float(norm(model.theta, dual_exponent(problem.norm)))
    alpha: float | None
    if problem.loss == "logistic":
        m = table.y * scores
        alpha = max(size, _flip_price(m, v, epsilon, kappa, size))
        value = epsilon * alpha + v @ LOGISTIC.value(-m)
        if kappa < math.inf:
            value += v @ np.maximum(m - kappa * alpha, 0.0)
    else:
        r, delta = np.abs(table.y - scores), problem.threshold
        if problem.loss == "huber":
            alpha = max(delta * size, delta / kappa)
            value = v @ Huber(delta).value(r) + (epsilon * alpha if epsilon else 0.0)
        else:
            alpha = None
            value = np.square(table.rms(r) + epsilon * size)
    value += problem.l1 * np.abs(model.theta).sum()
    value = float(value) if value < math.inf else math.inf
    return Primal(model, value, alpha, coefficients, scores)


def _flip_price(m: Array, v: Array, epsilon: float, kappa: float, size: float) -> float:
    """The least α ≥ size at which the rows worth flipping weigh at most ε/κ."""
    if kappa == math.inf:
        return size
    rows = np.flatnonzero(m > kappa * size)
    rows = rows[np.argsort(-m[rows])]
    affordable = np.searchsorted(np.cumsum(v[rows]), epsilon / kappa, side="right")
    return float(m[rows[affordable]] / kappa) if affordable < len(rows) else size


def score_multipliers(problem: SparseProblem, table: DesignMatrix, witness: SparseWitness) -> Array:
    """u, of shape (n,)."""
    if problem.loss == "logistic":
        return np.asarray(table.y * (witness.slopes - witness.flips))
    return witness.slopes


def g_error(table: DesignMatrix, witness: SparseWitness) -> Array:
    """About the rounding error of each entry of (g, g₀). The checker mends as much."""
    return np.asarray(table.rounding * table.rms(witness.slopes + witness.flips) * table.size)


def budget(
    problem: SparseProblem, table: DesignMatrix, witness: SparseWitness
) -> tuple[float, float]:
    """(what the flips cost, what they and N may cost together); squared loss: free of charge."""
    if problem.loss == "logistic":
        flipped = float(table.v @ witness.flips)
        return problem.kappa * flipped if flipped else 0.0, problem.radius
    factor = problem.threshold if problem.loss == "huber" else table.rms(witness.slopes)
    return 0.0, problem.radius * factor


@np.errstate(over="ignore", invalid="ignore")
def dual(problem: SparseProblem, table: DesignMatrix, witness: SparseWitness, g: Array) -> float:
    """The lower bound, given the witness's (g, g₀); −inf if it fails a condition."""
    u, v = score_multipliers(problem, table, witness), table.v
    excess = np.maximum(np.abs(g) - g_error(table, witness), 0.0)
    beyond = np.maximum(excess[:-1] - problem.l1, 0.0)
    n = float(norm(beyond, problem.norm))
    spent, limit = budget(problem, table, witness)
    if excess[-1] != 0:
        return -math.inf
    if problem.loss == "squared" and problem.radius > 0:
        return float(v @ (u * table.y) - np.square(max(table.rms(u), n / problem.radius)) / 4)
    if not n + spent <= limit * (1 + table.rounding):
        return -math.inf
    if problem.loss == "logistic":
        return float(v @ LOGISTIC.conjugate(witness.slopes))
    if problem.loss == "huber":
        gain = u * table.y + Huber(problem.threshold).conjugate(u)
        return float(v @ gain + (limit - n) / problem.kappa)
    return float(v @ (u * (table.y - u / 4)))
