"""Exact transport plans from POT. Every plan here maximises Σ πᵢⱼ·Cᵢⱼ; a distance is C = −d."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from dro_join.arrays import Array, unique
from dro_join.monitor import Monitor
from dro_join.problem.transport.blocks import BLOCK, distances, map_blocks, pair_distances

DENSE_PAIRS = 4e6  # up to here one dense matrix is the quickest way to W
TIGHTEST = 12  # pairs of each row that a pass of column generation adds
NO_LIMIT = 2**62  # POT's default cap on pivots stops early, with only a warning
FAR_COST = 1e5  # times a plan's mean cost
ROUNDED_MASS = 1e-14  # a plan's entry this small may be only the rounding of its marginals
RIDGE = 1e-10  # spreads over all rows the rounding by which two marginals' totals differ


class TransportError(RuntimeError):
    """POT did not finish, or was given costs that are not finite."""


@dataclass(frozen=True, eq=False)
class TransportPlan:
    """Masses on distinct pairs (i, j)."""

    i: Array
    j: Array
    mass: Array

    @classmethod
    def summed(cls, i: Array, j: Array, mass: Array) -> "TransportPlan":
        """The plan sorted by (i, j), with repeated pairs added and empty ones dropped."""
        width = int(j.max()) + 1
        keys, inverse = np.unique(i.astype(np.int64) * width + j, return_inverse=True)
        total = np.bincount(inverse, mass)
        return cls(keys[total > 0] // width, keys[total > 0] % width, total[total > 0])

    def keys(self, columns: int) -> Array:
        """Each pair as the number i·columns + j."""
        return np.asarray(self.i * columns + self.j)

    def refined(self, u: Array, v: Array) -> Array:
        """The masses, changed so that each row misses only a rounding of its own weight.

        The network simplex may leave a heavy row's rounding on a light one. This is the least
        change, relative to each mass, that meets the marginals.
        """
        wanted, rows = np.append(u, v), np.append(self.i, len(u) + self.j)
        missing = wanted - np.bincount(rows, np.tile(self.mass, 2), len(wanted))
        if (abs(missing) <= ROUNDED_MASS * wanted).all():
            return self.mass
        from scipy import sparse
        from scipy.sparse.linalg import spsolve

        pairs = np.tile(np.arange(len(self.i)), 2)
        member = sparse.csr_matrix((np.ones(len(rows)), (rows, pairs)), (len(wanted), len(self.i)))
        normal = member.multiply(self.mass) @ member.T + sparse.diags(RIDGE * wanted)
        return np.asarray(self.mass * (1 + member.T @ spsolve(normal.tocsc(), missing)).clip(0))


def corner(*marginals: Array) -> tuple[list[Array], Array]:
    """The north-west corner coupling of marginals with equal totals: indices and masses."""
    ends = [np.cumsum(marginal) for marginal in marginals]
    cuts = np.unique(np.minimum(np.concatenate([[0.0], *ends]), min(end[-1] for end in ends)))
    return [np.searchsorted(end, cuts[:-1], side="right") for end in ends], np.diff(cuts)


def _emd(u: Array, v: Array, value: Array, pairs: Any = None) -> tuple[TransportPlan, Array]:
    """The best plan and its β′, for a matrix of values or for those of the given pairs.

    POT's errors are a share of the largest cost, so one that no plan uses, such as a fill value's,
    would spoil the rest. Such costs are capped: a plan that then avoids them is still the best.
    """
    if not np.isfinite(value).all():
        raise TransportError("a pair's cost is not finite")
    cost = value.max() - value  # POT needs costs that are not negative
    cap = float(cost.max())
    i, j, mass, potential = _network_simplex(u, v, cost, cap, pairs)
    at = (lambda i, j: cost[i, j]) if pairs is None else _lookup(cost, pairs, len(v))
    while 0 < (mean := float(mass @ np.minimum(at(i, j), cap))) < cap / (10 * FAR_COST):
        cap = FAR_COST * mean
        found = _network_simplex(u, v, np.minimum(cost, cap), cap, pairs)
        capped = at(*found[:2]) > cap
        if found[2][capped].max(initial=0.0) > ROUNDED_MASS:
            break
        i, j, mass, potential = *(column[~capped] for column in found[:3]), found[3]
    return TransportPlan.summed(i, j, mass), potential


def _lookup(cost: Array, pairs: Any, columns: int) -> Callable[[Array, Array], Array]:
    keys = pairs[0] * columns + pairs[1]
    order = np.argsort(keys, kind="stable")
    return lambda i, j: cost[order[np.searchsorted(keys, i * columns + j, sorter=order)]]


def _network_simplex(
    u: Array, v: Array, cost: Array, largest: float, pairs: Any
) -> tuple[Array, Array, Array, Array]:
    """(i, j, mass, β′) of the cheapest plan."""
    import ot
    from scipy import sparse

    # POT needs costs of moderate size, and reads a sparse zero as a missing pair.
    scale = largest or 1.0
    matrix = cost / scale
    if pairs is not None:
        matrix = sparse.coo_matrix((matrix + 1e-300, pairs), shape=(len(u), len(v)))
    plan, log = ot.emd(u, v, matrix, numItermax=NO_LIMIT, log=True, check_marginals=False)
    if log["result_code"] != 1:
        raise TransportError(f"POT stopped with: {log['warning']}")
    plan = sparse.coo_matrix(plan)
    return plan.row.astype(np.int64), plan.col.astype(np.int64), plan.data, -scale * log["v"]


def dense_plan(u: Array, v: Array, value: Array) -> tuple[TransportPlan, Array]:
    """The best plan for an (n_A, n_P) matrix, and its β′."""
    return _emd(u, v, value)


def sparse_plan(
    u: Array, v: Array, i: Array, j: Array, value: Array
) -> tuple[TransportPlan, Array]:
    """The best plan on the given pairs, which must be able to carry one, and its β′."""
    return _emd(u, v, value, (i, j))


def closest_plan(
    left: Array,
    right: Array,
    u: Array,
    v: Array,
    p: float,
    monitor: Monitor,
    bonus: tuple[Array, Array] | None = None,
) -> tuple[TransportPlan, Array]:
    """The plan of least mean distance, and β′ with βᵢ + β′ⱼ ≥ −dᵢⱼ.

    ``bonus`` = (f, g) takes fᵢ·gⱼ off each distance. Large tables never form a dense matrix.
    """

    def block(rows: slice | Array) -> Array:
        value = -distances(left[rows], right, p)
        return value if bonus is None else value + np.outer(bonus[0][rows], bonus[1])

    def values(i: Array, j: Array) -> Array:
        value = -pair_distances(left, right, i, j, p)
        return value if bonus is None else value + bonus[0][i] * bonus[1][j]

    if len(u) * len(v) <= DENSE_PAIRS:
        return dense_plan(u, v, np.vstack(list(map_blocks(block, len(u), len(v)))))

    # Potentials from a third of the rows put the first pass near the answer.
    rng = np.random.default_rng(0)
    (rows, u_few), (columns, v_few) = (_sample(mass, rng) for mass in (u, v))
    few = None if bonus is None else (bonus[0][rows], bonus[1][columns])
    coarse, guess = closest_plan(left[rows], right[columns], u_few, v_few, p, monitor, few)
    beta = np.empty(len(rows))
    beta[coarse.i] = values(rows[coarse.i], columns[coarse.j]) - guess[coarse.j]

    def covering(part: slice) -> Array:
        monitor.check()
        return np.asarray((block(rows[part]) - beta[part, None]).max(axis=0))

    start = reduce(np.maximum, map_blocks(covering, len(rows), len(v)))
    return _generated_plan(u, v, block, values, start, monitor)


def _sample(mass: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """A stratified sample of up to a third of the rows: their indices, in order, and masses."""
    size = len(mass) // 3 + 1
    chosen = np.searchsorted(np.cumsum(mass), (np.arange(size) + rng.random(size)) / size)
    index, counts = np.unique(np.minimum(chosen, len(mass) - 1), return_counts=True)
    return index, counts / size


def _generated_plan(
    u: Array,
    v: Array,
    block: Callable[[slice], Array],
    values: Callable[[Array, Array], Array],
    potential: Array,
    monitor: Monitor,
) -> tuple[TransportPlan, Array]:
    """Column generation: price all pairs against β′, add the tightest, and solve on those.

    ``block`` gives C for some rows, and ``values`` for some pairs.
    """
    n = len(v)
    (i, j), _ = corner(u, v)
    pool = unique(i * n + j, np.arange(len(u)) * n, np.arange(n))  # these can carry a plan
    beta, tight = _tightest(block, len(u), potential, monitor)
    upper, best = u @ beta + v @ potential, potential
    while True:
        pool = unique(pool, tight)
        i, j = np.divmod(pool, n)
        monitor.check()
        plan, step = sparse_plan(u, v, i, j, values(i, j) - beta[i] - potential[j])
        potential = potential + step - np.median(potential + step)
        beta, tight = _tightest(block, len(u), potential, monitor)
        if (bound := u @ beta + v @ potential) < upper:
            upper, best = bound, potential
        nothing_new = np.isin(tight, pool, assume_unique=True).all()
        if nothing_new or plan.mass @ values(plan.i, plan.j) >= upper:
            return plan, best


def _tightest(
    block: Callable[[slice], Array], rows: int, potential: Array, monitor: Monitor
) -> tuple[Array, Array]:
    """βᵢ = maxⱼ (Cᵢⱼ − β′ⱼ), and the keys of the tightest pairs of each row and each column."""
    columns = len(potential)
    # A column of a tall problem serves many rows, so it keeps more.
    per_column = min(rows, TIGHTEST * max(1, round(math.sqrt(rows / columns))))

    def work(part: slice) -> tuple[Array, Array, Array, Array]:
        monitor.check()
        value = block(part) - potential
        beta = value.max(axis=1)
        slack = beta[:, None] - value
        in_row = _smallest(slack, TIGHTEST) + columns * np.arange(part.start, part.stop)[:, None]
        in_column = _smallest(slack.T, per_column)
        return beta, in_row, in_column + part.start, np.take_along_axis(slack.T, in_column, 1)

    betas, keys = [], []
    best_row: Array = np.empty((columns, 0), dtype=np.int64)
    best_slack: Array = np.empty((columns, 0))
    size = max(BLOCK, 16 * per_column * columns)
    for beta, in_row, row, slack in map_blocks(work, rows, columns, size):
        betas.append(beta)
        keys.append(in_row.ravel())
        best_row, best_slack = np.hstack([best_row, row]), np.hstack([best_slack, slack])
        keep = _smallest(best_slack, per_column)
        best_row, best_slack = (np.take_along_axis(m, keep, 1) for m in (best_row, best_slack))
    keys.append((best_row * columns + np.arange(columns)[:, None]).ravel())
    return np.concatenate(betas), unique(*keys)


def _smallest(matrix: Array, k: int) -> Array:
    if k >= matrix.shape[1]:
        return np.broadcast_to(np.arange(matrix.shape[1]), matrix.shape)
    return np.argpartition(matrix, k - 1, axis=1)[:, :k].copy()
