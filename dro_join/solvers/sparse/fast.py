"""The method of multipliers on a working set of columns."""

import math

import numpy as np
from scipy import sparse

from dro_join.arrays import SHARE_BYTES, Array
from dro_join.solvers.sparse.lagrangian import Lagrangian
from dro_join.solvers.sparse.record import OneBallRecord
from dro_join.solvers.status import Status

ROUNDS = 300
PATIENCE = 25  # rounds without a tenth off the gap before giving up
COPIED_SHARE = 0.35  # of a large table's columns; past that the table itself is used
FEWEST = 100  # columns in a working set
PRUNING_ROUNDS = 15  # later the set only grows, so that it cannot cycle


def fast(record: OneBallRecord, tol: float) -> Status:
    """Improve ``record`` until its gap is within ``tol``. Each witness prices every column."""
    problem, table = record.problem, record.table
    coefficients = record.at.coefficients
    lagrangian = Lagrangian(problem, table, problem.l1, coefficients, record.monitor)
    multiplier, columns = np.zeros(problem.columns), np.arange(0)
    if record.warm is None:
        start = lagrangian.loss.slope(record.at.scores, lagrangian.alpha, lagrangian.sigma)
        g = record.offer_multipliers(start.slopes, start.flips)
    else:
        g, of_penalty, of_cone = lagrangian.resume(record.warm, record.at.alpha)
        multiplier = of_penalty + of_cone
    least_gap, waited, steps = math.inf, 0, 0
    for done in range(ROUNDS):
        if record.closed(tol):
            return Status.OPTIMAL
        wanted = _working_set(record, columns, coefficients, g, prune=done < PRUNING_ROUNDS)
        added = len(np.setdiff1d(wanted, columns, assume_unique=True))
        if done and added <= len(columns) / 10:
            lagrangian.update_sigma(steps)
        if added:
            columns, lagrangian.table = wanted, table  # frees the old columns first
            lagrangian.use(
                table.take(columns), coefficients[np.append(columns, -1)], multiplier[columns]
            )
        steps = lagrangian.round()
        coefficients = np.zeros(problem.columns + 1)
        coefficients[np.append(columns, -1)] = lagrangian.coefficients
        record.offer_coefficients(coefficients)
        last = lagrangian.loss.last
        settled = max(lagrangian.residual, lagrangian.stationarity) ** 2 < tol / 100
        g = record.offer_multipliers(
            last.slopes, last.flips, tol if settled and waited else math.inf
        )
        multiplier = g.clip(-problem.l1, problem.l1)
        multiplier[columns] = lagrangian.multiplier
        record.step(columns=len(columns), newton_steps=steps)
        waited += 1
        if record.relative_gap < 0.9 * least_gap:
            least_gap, waited = record.relative_gap, 0
        if waited > PATIENCE:
            return Status.INACCURATE
    return Status.ITERATION_LIMIT


def _working_set(
    record: OneBallRecord, columns: Array, coefficients: Array, g: Array, *, prune: bool
) -> Array:
    """The columns in use and those nearest to entering; ``columns`` itself if none would enter."""
    problem, x, size = record.problem, record.table.x, np.abs(g)
    everything = np.arange(problem.columns)
    if problem.columns <= 2 * FEWEST or not (problem.l1 or problem.norm == math.inf):
        return everything
    threshold = problem.l1
    if problem.norm == math.inf and problem.radius:  # the ball is a second ℓ₁ penalty
        threshold = size[columns].max(initial=threshold)
    if len(columns) and not np.delete(size > threshold, columns).any():
        return columns
    kept = np.flatnonzero(coefficients[:-1])
    count = max(FEWEST, 2 * len(kept))
    if not prune:
        kept, count = columns, len(columns) + max(FEWEST, len(kept) // 2)
    size[kept] = math.inf
    count = min(count, int((size > threshold).sum()) + max(FEWEST, len(kept) // 4))
    large = not sparse.issparse(x) and x.nbytes > SHARE_BYTES
    most = int(problem.columns * (COPIED_SHARE if large else 0.7))
    if len(kept) > 0.9 * most:
        return everything
    count = min(count, most)
    return np.sort(np.argpartition(-size, count)[:count])
