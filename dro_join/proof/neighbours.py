"""Checking that the pairs which a document lists for "matched" are the nearest neighbours.

A row's *reach* is its k-th smallest distance to the other table, plus a margin for ties. A pair is
matched if it is within the reach of either row. Where only rounding decides that, the list does.
"""

import itertools
import math

import numpy as np
from scipy.spatial import KDTree

from .arithmetic import Array, Interval, gamma
from .elementary import norm
from .reading import insist
from .statement import Join, Table

TIE = 1e-9  # distances within this share of the data's scale are tied
FAR = 1e3  # times the usual distance; rows further out do not set the scale
QUERIES = 2**14  # rows whose surroundings are listed at once


def check_neighbours(join: Join) -> None:
    """Raise ``Malformed`` unless every listed pair is matched, and every matched pair is listed."""
    assert join.plan is not None
    (left, right), (i, j, _, k), p = join.tables, join.plan, join.norms[0]
    assert k is not None
    d = norm(left.x.take(i, axis=0) - right.x.take(j, axis=0), p, roundings=1)
    both = np.vstack([left.x, right.x])
    spread = float(norm(np.ptp(both, axis=0), p).hi)
    tie = TIE * min(spread, FAR * _usual_distance(left, p), FAR * _usual_distance(right, p))
    # Were a nearer pair missing from the list, it would lie within this reach, and be found below.
    rounding = Interval.around(1.0, gamma(4 * both.shape[1] + 64))  # more than a k-d tree's
    reach_i = (_kth(d, i, j, left, right, k) + tie) * rounding
    reach_j = (_kth(d, j, i, right, left, k) + tie) * rounding
    listed_within = (d.lo <= reach_i.hi[i]) | (d.lo <= reach_j.hi[j])
    insist(listed_within, "a matched pair is not among the nearest")

    # A k-d tree compares p-th powers, which must neither overflow nor underflow. Where they could,
    # it takes the ∞-norm, whose balls hold the p-norm's.
    unit = 2.0 ** math.frexp(spread)[1]
    tree_p = p if p < math.inf and (tie / unit) ** p > 1e-250 else math.inf
    directions = (left, right, i, j, reach_i), (right, left, j, i, reach_j)
    for table, other, own, far, reach in directions:
        listed = np.append(np.sort(own * len(other.x) + far), np.iinfo(np.int64).max)
        tree = KDTree(other.x / unit, leafsize=64, balanced_tree=False)
        for start in range(0, len(table.x), QUERIES):
            part = slice(start, start + QUERIES)
            row, point = _within(tree, table.x[part] / unit, reach.hi[part] / unit, tree_p)
            keys = (start + row) * len(other.x) + point
            unlisted = listed[np.searchsorted(listed, keys)] != keys
            row, point = start + row[unlisted], point[unlisted]
            apart = norm(table.x[row] - other.x[point], p, roundings=1)
            insist(apart.hi > reach.lo[row], "a pair among the nearest is not matched")


def _usual_distance(table: Table, p: float) -> float:
    """The first quartile of the distinct x's non-zero distances from their median."""
    x = table.x[np.append(True, (table.x[1:] != table.x[:-1]).any(axis=1))]
    centre = np.sort(x, axis=0)[(len(x) - 1) // 2]
    d = np.sort(norm(x[(x != centre).any(axis=1)] - centre, p).hi)
    return float(d[(len(d) - 1) // 4]) if len(d) else math.inf


def _kth(d: Interval, own: Array, far: Array, table: Table, other: Table, k: int) -> Interval:
    """Each row's k-th smallest distance among its listed pairs. Repeated rows count each time."""
    repeats = np.bincount(other.index[other.index >= 0])
    k = min(k, int(repeats.sum()))
    totals = np.bincount(own, repeats[far], len(table.x)).astype(np.int64)
    insist(totals >= k, "a row has too few matched pairs")
    by_distance = np.argsort(d.hi)
    order = by_distance[np.argsort(own[by_distance], kind="stable")]
    counted = np.cumsum(repeats[far[order]])
    return d[order[np.searchsorted(counted, np.cumsum(totals) - totals + k)]]


def _within(tree: KDTree, queries: Array, radius: Array, p: float) -> tuple[Array, Array]:
    """(query, point) for each point of the tree within a query's radius."""
    workers = -1 if len(queries) * tree.n > 10**8 else 1
    found = tree.query_ball_point(queries, radius, p, workers=workers, return_sorted=False)
    row = np.repeat(np.arange(len(queries)), list(map(len, found)))
    return row, np.fromiter(itertools.chain.from_iterable(found), np.int64, len(row))
