"""Turn a solver's multipliers, which miss the dual conditions slightly, into a witness."""

import math

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, lsmr

from dro_join.arrays import EPS, Array, norm
from dro_join.evidence.witness import SparseWitness
from dro_join.problem.sparse import SparseProblem
from dro_join.solvers.sparse.estimate import budget, dual, g_error
from dro_join.solvers.sparse.table import DesignMatrix


def balance(
    problem: SparseProblem, table: DesignMatrix, slopes: Array, flips: Array
) -> SparseWitness:
    """Clip into range, then scale down the heavier sign of u until g₀ = 0."""
    if problem.loss == "logistic":
        movable = problem.radius > 0 and problem.kappa < math.inf
        parts = np.stack([np.clip(slopes, 0, 1), np.clip(flips, 0, float(movable))])
        u = parts * table.y * [[1.0], [-1.0]]
    else:
        largest = problem.threshold if problem.loss == "huber" else math.inf
        u = parts = np.stack([np.clip(slopes, -largest, largest), np.zeros_like(slopes)])
    if table.intercept:
        up = (np.maximum(u, 0) @ table.v).sum()
        down = (np.maximum(-u, 0) @ table.v).sum()
        if up != down:
            heavier = u > 0 if up > down else u < 0
            parts = np.where(heavier, parts * (min(up, down) / max(up, down)), parts)
    return SparseWitness(*parts)


def shrink(
    problem: SparseProblem, table: DesignMatrix, witness: SparseWitness, g: Array
) -> tuple[float, SparseWitness]:
    """The witness scaled towards zero, which is always valid, until it fits; and its bound."""
    size = np.abs(g[:-1]) - g_error(table, witness)[:-1] / 2
    size = size[size > problem.l1]
    spent, limit = budget(problem, table, witness)
    t = 1.0
    if not limit:
        t = problem.l1 / size.max() * (1 - 4 * EPS) if len(size) else 1.0
    else:
        # The cost is convex in t, so Newton's steps approach the largest feasible t from above.
        for _ in range(50):
            beyond = np.maximum(t * size - problem.l1, 0.0)
            n = float(norm(beyond, problem.norm))
            if n + t * spent <= limit:
                break
            rate = spent + (_norm_rate(beyond, size, n, problem.norm) if n else 0.0)
            t = max(t - (n + t * spent - limit) / rate - 4 * EPS * t, 0.0)
    scaled = witness if t == 1 else SparseWitness(t * witness.slopes, t * witness.flips)
    best = dual(problem, table, scaled, t * g), scaled
    if problem.loss == "squared" and t < 1:  # it may pay for N instead
        return max(best, (dual(problem, table, witness, g), witness), key=lambda pair: pair[0])
    return best


def _norm_rate(beyond: Array, size: Array, n: float, p: float) -> float:
    """The derivative in t of n = ‖beyond‖ₚ, where beyond = max(t·size − λ, 0)."""
    if p == 2:
        return float((beyond / n) @ size)
    return float(size[beyond > 0].sum() if p == 1 else size.max())


def correct(
    problem: SparseProblem, table: DesignMatrix, witness: SparseWitness, g: Array
) -> SparseWitness:
    """Move the slopes, by least squares, so that g meets its condition.

    Scaling costs the violation over ε or λ, which is everything when both are 0. This costs the
    violation times θ.
    """
    slopes = witness.slopes
    spent, limit = budget(problem, table, witness)
    beyond = np.sign(g[:-1]) * np.maximum(np.abs(g[:-1]) - problem.l1, 0.0)
    n, room = float(norm(beyond, problem.norm)), max(limit - spent, 0.0)
    if n <= room:
        return witness
    kept = np.clip(beyond, -room, room) if problem.norm == math.inf else beyond * (room / n)
    bound = problem.l1 + (room if problem.norm == math.inf else 0.0)
    columns = np.flatnonzero(np.abs(g[:-1]) >= 0.999 * bound)  # those near it must not cross
    change = np.append((kept - beyond)[columns], -g[-1])
    if problem.loss == "logistic":
        freedom, sign = slopes * (1 - slopes), table.y
    else:
        sign = np.ones_like(slopes)
        freedom = 1 - (slopes / problem.threshold) ** 2 if problem.loss == "huber" else sign
    part, weights = table.take(columns), table.v * freedom
    step = least_squares(part, weights, change / part.unit, transposed=True)
    return balance(problem, table, slopes + sign * step * np.sqrt(weights) / table.v, witness.flips)


def least_squares(table: DesignMatrix, weights: Array, target: Array, *, transposed: bool) -> Array:
    """The shortest z that minimises ‖B·z − target‖, or with Bᵀ; B = table.standardised(weights)."""
    if table.factorable:
        matrix = table.standardised(weights)
        matrix = matrix.T if transposed else matrix
        return np.asarray(linalg.lstsq(matrix, target, cond=table.rounding, check_finite=False)[0])
    root = np.sqrt(weights)
    operator = LinearOperator(
        (len(root), len(table.unit)),
        matvec=lambda z: root * table.scores(z / table.unit),
        rmatvec=lambda z: table.correlate(root * z) / table.unit,
        dtype=float,
    )
    operator = operator.T if transposed else operator
    return np.asarray(lsmr(operator, target, atol=1e-12, btol=1e-12, maxiter=300)[0])
