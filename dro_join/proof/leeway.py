"""How far the proved problem may be from the stated one, where doubles cannot meet an equality.

Both bounds are then proved for the wider problem, and the claim says so. These limits decide no
bound's truth: they keep the claim about the problem that was asked.
"""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from .arithmetic import Array, Interval, rational, sum_above
from .geometry import distances, pair_blocks
from .reading import Body, array, insist, number, optional
from .statement import RATE_ROUNDING, Join

GROWTH = Fraction(1, 10**12)  # the most that a radius grows, as a share of itself
NO_ROOM = Fraction(1, 10**10)  # and it grows only if the slack is proved below this share of both
RATE_SHARE = 1e-5  # a rate is also met to within this share of itself


class Leeway(NamedTuple):
    """Each radius grows by up to ``enlargement``, and each rate may be missed by ``rate_error``."""

    enlargement: float = 0.0
    rate_error: float = 0.0

    def growth(self, join: Join) -> list[Fraction]:
        """By how much each table's radius grows. A radius of 0 stays 0."""
        return [min(rational(self.enlargement), GROWTH * rational(r)) for r in join.radii]


def read_leeway(join: Join, hints: Body) -> Leeway:
    """The leeway that the hints ask for. Raises ``Malformed`` if it is not allowed."""
    enlargement, rate_error = (
        0.0 if optional(hints, key) is None else number(hints, key) for key in Leeway._fields
    )
    insist(0 <= enlargement <= GROWTH * rational(max(join.radii)), "its enlargement is too large")
    insist(0 <= rate_error <= largest_rate_error(join), "it misses the rates by too much")
    if enlargement:
        potential = None if join.plan else array(hints, "potential", len(join.y))
        insist(has_no_room(join, potential), "it enlarges radii that are not shown to be tight")
    return Leeway(enlargement, rate_error)


def largest_rate_error(join: Join) -> float:
    return min(RATE_ROUNDING, RATE_SHARE * min(join.fairness.rates)) if join.fairness else 0.0


@np.errstate(all="ignore")
def has_no_room(join: Join, potential: Array | None) -> bool:
    """Whether every allowed plan's mean distance is at least r_A + r_P, less ``NO_ROOM`` of it.

    By Kantorovich's duality, −W ≤ v·β′ + Σ uᵢ·maxⱼ (−dᵢⱼ − β′ⱼ) for any potential β′.
    """
    beta = 0.0 if potential is None else potential
    maxima = [sum_above(-distances(join, i, j).lo, -beta).max(axis=1) for i, j in pair_blocks(join)]
    mass = join.pairs[2] if join.plan else join.auxiliary.mass
    negated = (mass * np.concatenate(maxima)).sum() + (join.labeled.mass * beta).sum()
    radii = Interval.of((1 - NO_ROOM) * sum(map(rational, join.radii), Fraction(0)))
    return bool(-negated.hi >= radii.hi)
