"""Pairs of a recipient row and a donor row that are close in the shared columns."""

import numpy as np
from scipy import sparse

from dro_join.arrays import Array
from dro_join.errors import InputError
from dro_join.learn.fit.pairing import shares
from dro_join.monitor import Monitor
from dro_join.problem.transport.neighbours import distinct
from dro_join.problem.transport.plans import TransportPlan, closest_plan, corner

MAX_TRANSPORT_PAIRS = 100_000_000  # of distinct rows; the optimal plan prices every one
ROUNDING = 1e-7  # a pair with less than this share of its lighter row's mass is a rounding error


def pair_rows(
    x: tuple[Array, Array],
    weights: tuple[Array, Array],
    rng: np.random.Generator,
    *,
    nearest: bool = False,
    large: bool = False,
) -> TransportPlan:
    """Share each recipient's weight among donors.

    Parameters
    ----------
    x, weights : pairs of arrays
        The encoded shared columns and the positive weights of the recipients, then of the donors.
    rng : Generator
        Orders the rows that are equal in x. Left in the files' order, two sorted files would gain
        an association that neither holds.
    nearest : bool
        Take the nearest donors, however often. Otherwise take the optimal transport plan, which
        uses every donor in proportion to its weight.
    large : bool
        Lift the limit on the size of that plan.

    Returns
    -------
    TransportPlan
        Recipients ``i``, donors ``j``, and masses that sum to each recipient's weight.
    """
    u, v = (w / w.sum() for w in weights)
    # Rows that are equal in x form a class. Classes are paired first, and then their rows.
    (first_i, class_i), (first_j, class_j) = map(distinct, x)
    left, right = x[0][first_i], x[1][first_j]
    total_u, total_v = np.bincount(class_i, u), np.bincount(class_j, v)
    if nearest:
        near = sparse.coo_array(shares(left, right, total_v, 1))
        classes = TransportPlan.summed(near.row, near.col, total_u[near.row] * near.data)
        v = v * (np.bincount(classes.j, classes.mass, len(right)) / total_v)[class_j]
    elif len(left) * len(right) > MAX_TRANSPORT_PAIRS and not large:
        raise InputError(
            f"{len(left):,} by {len(right):,} distinct rows are past the limit of "
            f"{MAX_TRANSPORT_PAIRS:,} pairs for an optimal plan. Use --pairing nearest, or pass "
            "--large and expect a long wait."
        )
    else:
        classes, _ = closest_plan(left, right, total_u, total_v, 2.0, Monitor())
    i, pair, mass = _deal(class_i, u, classes.i, classes.mass, rng)
    j, piece, mass = _deal(class_j, v, classes.j[pair], mass, rng)
    i = i[piece]
    real = mass > ROUNDING * np.minimum(u[i], v[j])
    i, j, mass = i[real], j[real], mass[real]
    return TransportPlan.summed(i, j, weights[0][i] * (mass / np.bincount(i, mass)[i]))


def _deal(
    row_class: Array, row_mass: Array, part_class: Array, part_mass: Array, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Fill the parts of each class from its rows, both in random order: (row, part, mass)."""

    def members(classes: Array) -> list[Array]:
        order = np.lexsort([rng.random(len(classes)), classes])
        return np.split(order, np.cumsum(np.bincount(classes, minlength=row_class.max() + 1))[:-1])

    dealt = []
    for rows, parts in zip(members(row_class), members(part_class), strict=True):
        if len(rows) == 1:
            dealt.append((rows.repeat(len(parts)), parts, part_mass[parts]))
        elif len(parts):
            (row, part), mass = corner(row_mass[rows], part_mass[parts])
            dealt.append((rows[row], parts[part], mass))
    rows, parts, masses = map(np.concatenate, zip(*dealt, strict=True))
    return rows, parts, masses


def draw_donors(plan: TransportPlan, rng: np.random.Generator) -> TransportPlan:
    """One pair for each recipient, drawn in proportion to mass, and given all of its mass."""
    # Of exponential clocks whose rates are the masses, each rings first with that probability.
    order = np.lexsort([rng.exponential(size=len(plan.mass)) / plan.mass, plan.i])
    recipients, first = np.unique(plan.i[order], return_index=True)
    return TransportPlan(
        recipients, plan.j[order[first]], np.bincount(plan.i, plan.mass)[recipients]
    )
