"""Exact transport plans from POT. Every plan here maximises Σ πᵢⱼ·Cᵢⱼ; a distance is C = −d."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dro_join.arrays import Array, unique
from dro_join.monitor import Monitor
from dro_join.problem.transport.blocks import distances, map_blocks, pair_distances

DENSE_PAIRS = 4e6  # up to here one dense matrix is the quickest way to W
NO_LIMIT = 2**62  # POT's default cap on pivots stops early, with only a warning
FAR_COST = 1e5  # times a plan's mean cost
ROUNDED_MASS = 1e-14  # a plan's entry this small may be only the rounding of its marginals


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


@dataclass(frozen=True, eq=False)
class Sweep:
    """One pass over all pairs: βᵢ ≥ maxⱼ (Cᵢⱼ − β′ⱼ), and the keys of the nearly tight pairs."""

    beta: Array
    keys: Array


@dataclass(frozen=True, eq=False)
class Search:
    """The plans found, best last; the best ``upper`` bound with its β′; pairs worth keeping."""

    plans: list[TransportPlan]
    value: float
    upper: float
    potential: Array
    keys: Array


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


def column_quota(rows: int, columns: int, k: int) -> int:
    """How many pairs a column keeps when a row keeps k: a column of a tall problem serves many."""
    return min(rows, k * max(1, round(math.sqrt(rows / columns))))


def sweep_blocks(
    block: Callable[[slice], tuple[Array, Array]],
    rows: int,
    columns: int,
    k: int,
    monitor: Monitor | None = None,
) -> Sweep:
    """Collect β, and the k tightest pairs of each row and column.

    ``block`` gives β for some rows, and estimates of their Cᵢⱼ − β′ⱼ.
    """
    per_column = column_quota(rows, columns, k)

    def work(part: slice) -> tuple[Array, Array, Array, Array]:
        if monitor is not None:
            monitor.check()
        beta, estimate = block(part)
        slack = beta[:, None] - estimate
        in_row = _smallest(slack, k) + columns * np.arange(part.start, part.stop)[:, None]
        in_column = _smallest(slack.T, per_column)
        return beta, in_row, in_column + part.start, np.take_along_axis(slack.T, in_column, 1)

    betas, keys = [], []
    best_row: Array = np.empty((columns, 0), dtype=np.int64)
    best_slack: Array = np.empty((columns, 0))
    size = max(2**17, 16 * per_column * columns)
    for beta, in_row, row, slack in map_blocks(work, rows, columns, size):
        betas.append(beta)
        keys.append(in_row.ravel())
        best_row, best_slack = np.hstack([best_row, row]), np.hstack([best_slack, slack])
        keep = _smallest(best_slack, per_column)
        best_row, best_slack = (np.take_along_axis(m, keep, 1) for m in (best_row, best_slack))
    keys.append((best_row * columns + np.arange(columns)[:, None]).ravel())
    return Sweep(np.concatenate(betas), unique(*keys))


def _smallest(matrix: Array, k: int) -> Array:
    if k >= matrix.shape[1]:
        return np.broadcast_to(np.arange(matrix.shape[1]), matrix.shape)
    return np.argpartition(matrix, k - 1, axis=1)[:, :k].copy()


def search_plan(
    u: Array,
    v: Array,
    sweep: Callable[[Array], Sweep],
    values: Callable[[Array, Array], Array],
    keys: Array,
    potential: Array,
    *,
    tolerance: float,
    passes: int,
    monitor: Monitor,
    known: float = -math.inf,
    enough: float | None = None,
) -> Search:
    """Column generation: price all pairs against β′, add the tightest, and solve on those.

    ``keys`` must be able to carry a plan, and some plan is ``known`` to reach that value. With
    ``enough``, the keys are solved before any pricing, and a plan worth more than that ends the
    search; its value then stands in for ``upper``.
    """
    n = len(v)
    plans: list[TransportPlan] = []
    value, upper, best = known, math.inf, potential
    pool, cost, tight = np.empty(0, dtype=np.int64), np.empty(0), keys
    for turn in range(passes):
        monitor.check()
        if turn == 0 and enough is not None:
            found = Sweep(np.zeros(len(u)), keys)
        else:
            found = sweep(potential)
            bound = float(u @ found.beta + v @ potential)
            if bound < upper:
                upper, best, tight = bound, potential, found.keys
        new = unique(keys, found.keys)
        new = new[~np.isin(new, pool, assume_unique=True)]
        if upper - value <= tolerance or not len(new):
            break
        pool, cost = np.append(pool, new), np.append(cost, values(new // n, new % n))
        order = np.argsort(pool, kind="stable")
        pool, cost = pool[order], cost[order]
        i, j = pool // n, pool % n
        monitor.check()
        plan, step = sparse_plan(u, v, i, j, cost - found.beta[i] - potential[j])
        plans.append(plan)
        value = float(plan.mass @ cost[np.searchsorted(pool, plan.keys(n))])
        potential = potential + step - np.median(potential + step)
        if enough is not None and value > enough:
            return Search(plans, value, value, potential, tight)
        if upper - value <= tolerance:
            break
    return Search(plans, value, upper, best, tight)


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

    def block(rows: slice) -> Array:
        value = -distances(left[rows], right, p)
        return value if bonus is None else value + np.outer(bonus[0][rows], bonus[1])

    def values(i: Array, j: Array) -> Array:
        value = -pair_distances(left, right, i, j, p)
        return value if bonus is None else value + bonus[0][i] * bonus[1][j]

    def sweep(potential: Array) -> Sweep:
        def priced(rows: slice) -> tuple[Array, Array]:
            value = block(rows) - potential
            return value.max(axis=1), value

        return sweep_blocks(priced, len(u), len(v), 12, monitor)

    if len(u) * len(v) <= DENSE_PAIRS:
        return dense_plan(u, v, np.vstack(list(map_blocks(block, len(u), len(v)))))

    # Potentials from a sample of the rows put the first pass near the answer.
    rng = np.random.default_rng(0)
    (rows, u_few), (columns, v_few) = (sample(m, rng.random(len(m) // 3 + 1)) for m in (u, v))
    few = None if bonus is None else (bonus[0][rows], bonus[1][columns])
    coarse, guess = closest_plan(left[rows], right[columns], u_few, v_few, p, monitor, few)
    beta = np.empty(len(rows))
    beta[coarse.i] = values(rows[coarse.i], columns[coarse.j]) - guess[coarse.j]

    def extend(part: slice) -> Array:
        monitor.check()
        value = -distances(left[rows[part]], right, p) - beta[part, None]
        extra = 0.0 if bonus is None else np.outer(bonus[0][rows[part]], bonus[1])
        return np.asarray((value + extra).max(axis=0))

    start = np.full(len(v), -np.inf)
    for part in map_blocks(extend, len(rows), len(v)):
        start = np.maximum(start, part)
    (i, j), _ = corner(u, v)
    every = np.concatenate([np.arange(len(u)) * len(v), np.arange(len(v))])
    found = search_plan(
        u, v, sweep, values, unique(i * len(v) + j, every), start,
        tolerance=0.0, passes=NO_LIMIT, monitor=monitor,
    )  # fmt: skip
    return found.plans[-1], found.potential


def sample(mass: Array, offsets: Array) -> tuple[Array, Array]:
    """A stratified sample: distinct indices, in order, and their masses.

    There is one stratum of equal mass for each offset, which says where in it to draw, from 0 to 1.
    """
    size = len(offsets)
    chosen = np.searchsorted(np.cumsum(mass), (np.arange(size) + offsets) / size)
    index, counts = np.unique(np.minimum(chosen, len(mass) - 1), return_counts=True)
    return index, counts / size
