"""How far the proved problem may be from the stated one, where doubles cannot meet an equality.

Both bounds are then proved for the wider problem, and the claim says so. These limits decide no
bound's truth: they keep the claim about the problem that was asked.
"""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from .arithmetic import Array, gamma, rational, sum_above
from .elementary import norm
from .geometry import distances, pair_blocks
from .reading import Body, array, insist, number, optional
from .statement import RATE_ROUNDING, Join

GROWTH = Fraction(1, 10**12)  # no radius grows by more than this share of itself
NO_ROOM = 1e-10  # nor at all, at a slack above this share of both
RATE_SHARE = 1e-5  # a rate is also met to within this share of itself


class Leeway(NamedTuple):
    """Each radius grows by up to ``enlargement``, and each rate is off by up to ``rate_error``."""

    enlargement: float = 0.0
    rate_error: float = 0.0

    def growth(self, join: Join) -> list[Fraction]:
        """By how much each table's radius grows. A radius of 0 stays 0."""
        return [min(rational(self.enlargement), GROWTH * rational(r)) for r in join.radii]

    def misses(self, join: Join) -> Array:
        """By how much each rate may be missed."""
        rates = join.fairness.rates if join.fairness else (0.0, 0.0)
        return np.asarray(np.minimum(self.rate_error, RATE_SHARE * np.array(rates)))


def read_leeway(join: Join, hints: Body) -> Leeway:
    """The leeway that the hints ask for. Raises ``Malformed`` if it is not allowed."""
    enlargement, rate_error = (
        0.0 if optional(hints, key) is None else number(hints, key) for key in Leeway._fields
    )
    most = RATE_ROUNDING if join.fairness else 0.0
    insist(0 <= rate_error <= most, "it misses the rates by too much")
    if enlargement:
        insist(0 < enlargement <= rounding_error(join), "its enlargement is more than rounding")
        potential = None if join.plan else array(hints, "potential", len(join.y))
        insist(has_no_room(join, potential), "it enlarges radii that are not shown to be tight")
    return Leeway(enlargement, rate_error)


def rounding_error(join: Join) -> float:
    """By how much rounding can put Lemma 10's charge for the best plan above radii that sum to W.

    Under a fixed plan it is a share of W. Otherwise the missing mass goes by way of a centre, so it
    is a share of the tables' mean distances from that. Rounding a weight moves W as much.
    """
    size = sum(join.radii)
    if not join.plan:
        mean = join.labeled.mass.hi @ join.labeled.x
        size = sum(t.mass.hi @ norm(t.x - mean, join.norms[0]).hi for t in join.tables)
    return float(min(_share(join) * size, float(GROWTH) * sum(join.radii)))


def largest_slack(join: Join) -> float:
    """The slack that is no room: one rounding error for each radius, and those of its proof.

    That has a potential, which is a sum of distances along a path that may pass through every row.
    """
    size = 2 * sum(join.radii)
    if not join.plan:
        rows = np.vstack([table.x for table in join.tables])
        size = (2 + len(rows)) * norm(np.ptp(rows, axis=0), join.norms[0]).hi
    return float(min(_share(join) * size, NO_ROOM * sum(join.radii)))


def _share(join: Join) -> float:
    """The relative error of a mean distance, in which an interval operation counts 3 roundings.

    A row's missing mass takes 17 operations: 5 for each end of its weight, 4 in ``scaled_to_fit``
    and 3 after. A pair's weight takes 25 for each end. A distance in m columns and its mean take
    m + 13 roundings, and 128 more where the norm needs exp and log.
    """
    distance = join.labeled.x.shape[1] + 13 + (0 if join.norms[0] in (1, 2, math.inf) else 128)
    return gamma(3 * (57 if join.plan else 17) + distance)


def has_no_room(join: Join, potential: Array | None) -> bool:
    """Whether r_A + r_P exceeds every allowed plan's mean distance by at most ``largest_slack``.

    By Kantorovich's duality, −W ≤ v·β′ + Σ uᵢ·maxⱼ (−dᵢⱼ − β′ⱼ) for any potential β′.
    """
    beta = 0.0 if potential is None else potential
    maxima = [sum_above(-distances(join, i, j).lo, -beta).max(axis=1) for i, j in pair_blocks(join)]
    mass = join.pairs[2] if join.plan else join.auxiliary.mass
    negated = (mass * np.concatenate(maxima)).sum() + (join.labeled.mass * beta).sum()
    return bool((negated + join.radii[0] + join.radii[1]).hi <= largest_slack(join))
