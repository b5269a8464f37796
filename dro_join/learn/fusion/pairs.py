"""Pairs of a recipient row and a donor row that are close in the shared columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from dro_join.arrays import Array
from dro_join.errors import InputError
from dro_join.monitor import Monitor
from dro_join.problem.transport.blocks import pair_distances
from dro_join.problem.transport.neighbours import TIE, nearest
from dro_join.problem.transport.plans import TransportPlan, closest_plan, corner

MAX_TRANSPORT_PAIRS = 100_000_000  # of distinct rows; the optimal plan prices every one
ROUNDING = 1e-7  # a pair with less than this share of its lighter row's mass is a rounding error
BLOCK_CELLS = 4_000_000


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows of positive ``weight``. The encoded shared columns of row k are ``x[site[k]]``."""

    x: Array
    site: Array
    weight: Array


def blocks(rows: int, columns: int) -> list[slice]:
    size = max(1, BLOCK_CELLS // max(columns, 1))
    return [slice(start, start + size) for start in range(0, rows, size)]


def pair_rows(
    recipients: Rows,
    donors: Rows,
    rng: np.random.Generator,
    *,
    transport: bool,
    large: bool = False,
) -> TransportPlan:
    """Recipients ``i``, donors ``j``, and masses that sum to each recipient's weight.

    The optimal ``transport`` plan uses every donor in proportion to its weight, and ``large`` lifts
    the limit on its size. Otherwise the nearest donors are taken, however often. Sites are paired
    first, and then their rows in random order: in the files' order, two sorted files would gain an
    association that neither holds.
    """
    u, v = (rows.weight / rows.weight.sum() for rows in (recipients, donors))
    left, right = recipients.x, donors.x
    total_u, total_v = np.bincount(recipients.site, u), np.bincount(donors.site, v)
    if not transport:
        i, j = _nearest(left, right)
        mass = total_u[i] * total_v[j] / np.bincount(i, total_v[j])[i]
        sites = TransportPlan.summed(i, j, mass)
        v = v * (np.bincount(j, mass, len(right)) / total_v)[donors.site]
    elif len(left) * len(right) > MAX_TRANSPORT_PAIRS and not large:
        raise InputError(
            f"{len(left):,} by {len(right):,} distinct rows are past the limit of "
            f"{MAX_TRANSPORT_PAIRS:,} pairs for an optimal plan. Use --pairing nearest or "
            "--within, or pass --large and expect a long wait."
        )
    else:
        sites, _ = closest_plan(left, right, total_u, total_v, 2.0, Monitor())
    i, pair, mass = _deal(recipients.site, u, sites.i, sites.mass, rng)
    j, piece, mass = _deal(donors.site, v, sites.j[pair], mass, rng)
    i = i[piece]
    real = mass > ROUNDING * np.minimum(u[i], v[j])
    i, j, mass = i[real], j[real], mass[real]
    return TransportPlan.summed(i, j, recipients.weight[i] * (mass / np.bincount(i, mass)[i]))


def _nearest(left: Array, right: Array) -> tuple[Array, Array]:
    """(i, j) for each row of ``left`` and its nearest of ``right``, with every tie."""
    found = []
    for rows, columns in product(blocks(*left.shape), blocks(*right.shape)):
        i, j = nearest(left[rows], right[columns])
        found.append((i + rows.start, j + columns.start))
    i, j = map(np.concatenate, zip(*found, strict=True))
    distance, least = pair_distances(left, right, i, j, 2.0), np.full(len(left), np.inf)
    np.minimum.at(least, i, distance)
    best = distance <= least[i] + TIE
    return i[best], j[best]


def _deal(
    row_site: Array, row_mass: Array, part_site: Array, part_mass: Array, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Fill the parts of each site from its rows, both in random order: (row, part, mass)."""
    sizes = np.bincount(row_site)
    alone, some_row = sizes[part_site] == 1, np.empty(len(sizes), dtype=int)
    some_row[row_site] = np.arange(len(row_site))
    dealt = [(some_row[part_site[alone]], np.flatnonzero(alone), part_mass[alone])]
    crowded = np.unique(part_site[~alone])

    def members(site: Array) -> Iterator[Array]:
        order = np.lexsort([rng.random(len(site)), site])
        ends = np.searchsorted(site[order], [crowded, crowded + 1])
        return (order[start:end] for start, end in ends.T)

    for rows, parts in zip(members(row_site), members(part_site), strict=True):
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
