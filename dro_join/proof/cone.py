"""The set of prices α = (α_A, α_P) at which the objective is finite (Lemma 5).

A *placement* says where a pair's x goes: "exact" anywhere, "A" to xⱼ, "P" to xᵢ.
"""

import itertools
import math
import operator
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from .arithmetic import Array, Interval, rational
from .elementary import dual_exponent, exact_norm
from .statement import Join

Alpha = tuple[Fraction, ...]
ZERO = Fraction(0)
# Each is (u, v, least), for u·α_A + v·α_P ≥ least.
ORDERINGS = {"exact": [], "A": [(-1, 1, ZERO)], "P": [(1, -1, ZERO)]}
CONE_ROUNDING = 1 + Fraction(1, 10**12)  # part of the statement: see ``AlphaSet.claimed``


class AlphaSet(NamedTuple):
    """α_A + α_P ≥ ``total``, α_A ≥ ``least_a`` ≥ 0, α_P ≥ ``least_p`` ≥ 0, and the ordering."""

    placement: str
    total: Fraction
    least_a: Fraction = ZERO
    least_p: Fraction = ZERO

    def raised(self, alpha: Sequence[float]) -> Alpha:
        """α itself if it is in the set, and otherwise a point of the set above it."""
        a = max(rational(alpha[0]), self.least_a)
        p = max(rational(alpha[1]), self.least_p)
        if self.placement == "A":
            p = max(a, p)
        if self.placement == "P":
            a = max(a, p)
        short = max(self.total - a - p, ZERO)
        return a + short / 2, p + short / 2

    def claimed(self, given: Sequence[float], own: Sequence[float]) -> Alpha:
        """The α that a claim about a given α is about: that one, raised.

        An "exact" cost has a square-root singularity on the cone's boundary, where the last digits
        of α matter. So if α must be raised, the evidence's ``own`` takes its place, provided that
        no entry is higher than a cone wider by ``CONE_ROUNDING`` would make it.
        """
        raised = self.raised(given)
        if self.placement != "exact" or all(map(operator.eq, raised, given)):
            return raised
        wider = AlphaSet("exact", *(CONE_ROUNDING * limit for limit in self[1:]))
        highest = map(max, raised, wider.raised(given))
        offered = self.raised(own)
        entries = zip(given, offered, highest, strict=True)
        return offered if all(low <= alpha <= high for low, alpha, high in entries) else raised

    def corners(self) -> Iterator[Alpha]:
        """Every point of the set at which two of its inequalities are tight."""
        rows = [(1, 1, self.total), (1, 0, self.least_a), (0, 1, self.least_p)]
        rows += ORDERINGS[self.placement]
        for (a, b, e), (c, d, f) in itertools.combinations(rows, 2):
            determinant = a * d - b * c
            alpha = (e * d - b * f) / determinant, (a * f - e * c) / determinant
            if all(u * alpha[0] + v * alpha[1] >= least for u, v, least in rows):
                yield alpha


# The extreme rays of each placement's α, scaled so that α_A + α_P = 1.
RAYS = {name: sorted(set(AlphaSet(name, Fraction(1)).corners())) for name in ORDERINGS}


def growth(join: Join, slopes: tuple[float, float]) -> tuple[Array, Array]:
    """How fast the loss can grow along each column, over |θₖ|: for θₖ > 0, and for θₖ < 0.

    With no limits both are the Lipschitz constant L. They are 0 where a column cannot run away.
    """
    moves = np.zeros(len(join.free), dtype=bool)
    moves[join.shared], moves[join.extra] = True, join.a_moves
    up = moves & np.append(False, np.isinf(join.domain.upper))
    down = moves & np.append(False, np.isinf(join.domain.lower))
    # The loss's slope far out, as the score rises and as it falls. Classes take both signs.
    rising = -slopes[0] if join.real_label else slopes[1]
    falling = slopes[1]
    return np.maximum(up * rising, down * falling), np.maximum(up * falling, down * rising)


def alpha_set(join: Join, theta: Array, side: int, placement: str, *, inside: bool) -> AlphaSet:
    """c̄·L‖θ₁‖* ≤ α_A + α_P, L‖θ₂‖′* ≤ κ_A·α_A and, for a real label, L ≤ κ_P·α_P.

    An irrational limit is rounded so that the result is ``inside`` the true set, or else holds it.
    """
    if join.loss is None:
        return AlphaSet(placement, ZERO)
    slopes = join.loss.outer if inside else join.loss.inner
    rate = np.where(theta > 0, *growth(join, slopes))

    def size(part: slice, p: float) -> Fraction:
        """The dual norm of rate·θ over these columns."""
        lipschitz = rate[part].max(initial=0.0)
        if ((rate[part] == 0) | (rate[part] == lipschitz)).all():
            below, above = exact_norm(theta[part] * (rate[part] > 0), dual_exponent(p))
            return rational(lipschitz) * (above if inside else below)
        scaled = Interval.of(abs(theta[part])) * rate[part]  # a domain, so the dual norm is ∞
        return max(rational((scaled.hi if inside else scaled.lo).max()), ZERO)

    total = max(join.weights[side]) * size(join.shared, join.norms[0])
    least_a = least_p = ZERO
    if join.a_moves:
        least_a = size(join.extra, join.norms[1]) / rational(join.kappas[0])
    if join.real_label and join.kappas[1] < math.inf:
        least_p = rational(max(-slopes[0], slopes[1])) / rational(join.kappas[1])
    return AlphaSet(placement, total, least_a, least_p)
