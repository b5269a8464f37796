"""Upper bounds on what moving a pair's point can gain against a linear score (Lemma 6):

    G(b) = sup over x of  b·θ₁·(x − xⱼ) − α_A‖x − xᵢ‖ − α_P‖x − xⱼ‖.

G is convex. Each bound holds for every b at which the cone makes G finite.
"""

import math
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from .arithmetic import TINY, Array, Interval, Real, gamma, require, sum_above
from .elementary import dual_exponent, norm
from .features import Block, middle
from .statement import Join

Gain = Callable[[Real, Any, float, float], Array]  # (b, which pairs, α_A, α_P) ↦ a bound on G(b)
BLOCK = 2**14  # pairs handled at once, to stay in the processor's cache
METRICS: dict[float, Any] = {1: "cityblock", 2: "euclidean", math.inf: "chebyshev"}


def pair_blocks(join: Join, size: int = BLOCK) -> list[tuple[Array, Array]]:
    """Every pair that a plan may use, as columns of i, with a column of j or the row of every j."""
    if join.plan is not None:
        i, j, _ = join.pairs
        return [(i[k : k + size, None], j[k : k + size, None]) for k in range(0, len(i), size)]
    i, j = np.arange(len(join.auxiliary.x)), np.arange(len(join.y))
    height = size // len(j) + 1
    return [(i[k : k + height, None], j) for k in range(0, len(i), height)]


def distances(join: Join, i: Array, j: Array) -> Interval:
    """dᵢⱼ for a column of i, and either a column of j or the row of every j."""
    x_a, x_p, p = join.auxiliary.x.take(i[:, 0], axis=0), join.labeled.x, join.norms[0]
    if j.ndim == 2 or p not in METRICS:
        return norm(x_a[:, None] - x_p.take(j, axis=0), p, roundings=1)
    d = cdist(x_a, x_p, METRICS[p])
    # At most: a difference, which counts twice when squared; m in the sum of squares; and a root.
    radius = gamma(x_p.shape[1] + 3) * d + math.sqrt(TINY)
    return Interval(np.maximum(d - radius, 0.0), d + radius)


class Spans(NamedTuple):
    """xᵢ − xⱼ against the direction of θ₁.

    Its part along θ₁ is within ``error`` of ``along``, and so at most ``reach`` in size. Its part
    across is at least ``across``, but for 3 roundings: 4 under a root count as 2, and the root's.
    """

    along: Array
    error: Array
    reach: Array
    across: Array


class Split(NamedTuple):
    """A q₁ with the part ``t`` along b·θ₁, and the room that this leaves in both balls.

    q₁ may also go ``across`` θ₁ so far, but for 3 roundings as in ``Spans``, or instead go in
    ``any_direction``, but for one. If it has no room, a feasible t is at most ``stray`` away.
    """

    t: Real
    across: Real
    any_direction: Real
    stray: Real


class Euclidean:
    """G(b) = min q₁·(xᵢ − xⱼ) over ‖q₁‖ ≤ α_A and ‖b·θ₁ − q₁‖ ≤ α_P, so any such q₁ is a bound."""

    def __init__(self, x_a: Array, x_p: Array, theta: Array) -> None:
        self.length, self.length_error = norm(theta, 2).centred()
        # The height of x is θ₁·x/‖θ₁‖. Scaling θ up by a power of 2 is exact, and changes none.
        theta = np.ldexp(theta, max(0, -math.frexp(abs(theta).max())[1]))
        unit = norm(theta, 2) if theta.any() else 1.0
        centre = middle(x_p)
        heights = [Block(x, None, 0, centre).scores(theta) / unit for x in (x_a, x_p)]
        # An error also covers the rounding of a difference of heights, and of a sum of errors.
        self.heights = [
            (height, sum_above(radius, gamma(1) * (abs(height) + radius)))
            for height, radius in (one.centred() for one in heights)
        ]

    def spans(self, i: Array, j: Array, d: Array) -> Spans:
        """For these pairs, whose distances are at least ``d``."""
        (height_a, error_a), (height_p, error_p) = self.heights
        along, error = height_a[i] - height_p[j], error_a[i] + error_p[j]
        reach = (abs(along) + error) * (1 + gamma(1))
        across = np.sqrt(np.maximum((d - reach) * (d + reach) - TINY, 0.0))
        return Spans(along, error, reach, across)

    def corner(self, b: Real, a: float, p: float) -> Real:
        """A hint: the t at which the two balls' surfaces meet."""
        n = abs(b) * self.length
        return n / 2 + (a - p) * (a + p) / (2 * n + TINY)

    def ends(self, b: Real, a: float, p: float) -> tuple[Real, Real]:
        """A hint: the least and the largest t within both balls."""
        n = abs(b) * self.length
        return np.maximum(-a, n - p), np.minimum(a, n + p)

    def split(self, t: Real, b: Real, a: float, p: float) -> Split:
        to_a = abs(t)
        n_error = abs(b) * (self.length_error + gamma(1) * self.length)
        to_p = sum_above(abs(abs(b) * self.length - t), n_error)
        room_a, room_p = a - to_a, p - to_p
        square = np.minimum(room_a * (a + to_a), room_p * (p + to_p))
        room = np.minimum(room_a, room_p)
        across = np.sqrt(np.maximum(square - TINY, 0.0))
        return Split(t, across, np.maximum(room, 0.0), np.maximum(-room, 0.0))

    def gain(self, i: Array, j: Array, d: Array) -> Gain:
        along, error, reach, across = self.spans(i, j, d)
        cosine = np.clip(along / (d + TINY), -1.0, 1.0)

        def bound(b: Real, k: Any, a: float, p: float) -> Array:
            sign = np.where(b < 0, -1.0, 1.0)
            # A hint: the best t is that of one ball's own best point, or else the corner's.
            cos, corner = sign * cosine[k], self.corner(b, a, p)
            at_a, at_p = -a * cos, abs(b) * self.length - p * cos
            t = np.where(at_a >= corner, at_a, np.minimum(at_p, corner))
            least, largest = self.ends(b, a, p)
            q = self.split(np.minimum(np.maximum(t, least), largest), b, a, p)
            terms = sign * q.t * along[k], abs(q.t) * error[k], q.stray * reach[k]
            # The last term has the most roundings: 3 in each factor, and the product's.
            return np.asarray(sum_above(*terms, -q.across * across[k], roundings=7))

        return bound


class Manhattan:
    """Under the 1-norm G is a sum over the columns, and each is largest at one of four points.

    With a domain, a moves in the same way, at κ_A·α_A; its gain is added to G.
    """

    def __init__(self, join: Join, theta: Array) -> None:
        self.join, self.theta, self.domain = join, theta[1:], join.domain

    def gain(self, i: Array, j: Array, d: Array) -> Gain:
        join, m1 = self.join, self.join.labeled.x.shape[1]
        ends = zip(join.tables, (i, j), strict=True)  # taken so that each column is contiguous
        shared = list(self._choices(0, *(t.x.T.take(k, axis=1).T for t, k in ends)))
        extra, row = [], i - i.min()
        if join.domain.limited and join.a_moves:
            a = join.auxiliary.own[i.min() : i.max() + 1]
            extra = list(self._choices(m1, a, a))

        def best(choices: list[tuple[Array, ...]], b: Real, k: Any, a: float, p: float) -> Real:
            # b·rise has the most roundings: a difference and two products.
            values = [
                sum_above(b * rise[k], abs(b) * TINY, -a * to_i[k], -p * to_j[k], roundings=3)
                for rise, to_i, to_j in choices
            ]
            return reduce(np.maximum, values)

        def bound(b: Real, k: Any, a: float, p: float) -> Array:
            terms = [best(choices, b, k, a, p) for choices in shared]
            price = (Interval.of(a) * join.kappas[0]).lo
            terms += [best(choices, b, row[k], price, 0.0) for choices in extra]
            return np.asarray(sum_above(*terms))

        return bound

    def _choices(self, start: int, x_i: Array, x_j: Array) -> Iterator[list[tuple[Array, ...]]]:
        """For each block and each other column, its points: (rise in score, distances to the ends).

        A level other than the pair's own is 2 from both, and only the extreme ones can be best.
        """
        plain, zero = set(range(start, start + x_i.shape[1])), np.zeros(len(x_i))
        for block in (block for block in self.domain.blocks if block[0] in plain):
            plain -= set(block.tolist())
            level_i, level_j = (x[:, block - start].argmax(axis=1) for x in (x_i, x_j))
            theta, apart = self.theta[block], 2.0 * (level_i != level_j)
            own = [(zero, apart, zero), (theta[level_i] - theta[level_j], zero, apart)]
            others = [(end(theta) - theta[level_j], zero + 2, zero + 2) for end in (min, max)]
            yield [*own, *others]
        for k in sorted(plain):
            at_i, at_j = x_i[:, k - start], x_j[:, k - start]
            limits = self.domain.lower[k], self.domain.upper[k]
            span = at_i - at_j
            own = [(zero, abs(span), zero), (self.theta[k] * span, zero, abs(span))]
            ends = filter(math.isfinite, limits)
            yield [
                *own,
                *((self.theta[k] * (x - at_j), abs(x - at_i), abs(x - at_j)) for x in ends),
            ]


class AnyNorm:
    """As ``Euclidean``, with each q₁ given as a hint: ``splits[i, j, 1[b > 0]]``.

    One q₁ serves one b, which suits a loss of two lines. It must be strictly inside both balls.
    """

    def __init__(self, join: Join, theta: Array, splits: Array | None) -> None:
        require(splits is not None, "this norm needs 'splits'")
        require(min(map(min, join.weights)) > 0, "an audit needs a q₁ for every slope")
        self.join, self.theta, self.splits = join, theta[join.shared], np.asarray(splits)

    def gain(self, i: Array, j: Array, d: Array) -> Gain:
        join, dual = self.join, dual_exponent(self.join.norms[0])
        span = Interval.of(join.auxiliary.x[i]) - join.labeled.x[j]

        def bound(b: Real, k: Any, a: float, p: float) -> Real:
            b = np.broadcast_to(b, d[k].shape)
            q = Interval.of(b[:, None]) * self.theta
            q_1 = self.splits[i[k], j[k], np.where(b > 0, 1, 0)]
            feasible = (norm(q_1, dual).hi <= a) & (norm((q - q_1).magnitude, dual).hi <= p)
            given = ((span[k] * q_1) @ np.ones(len(self.theta))).hi
            # Within the cone, q₁ = share·q is feasible for the share α_A/(α_A + α_P) ≤ 1.
            spare = np.maximum(((span[k] * q) @ np.ones(len(self.theta))).hi, 0.0)
            at_zero = sum_above(-min(a, p) * d[k])
            return np.where(b == 0, at_zero, np.where(feasible, np.minimum(given, spare), spare))

        return bound


def geometry(join: Join, theta: Array, splits: Array | None) -> Euclidean | Manhattan | AnyNorm:
    if join.domain.limited or join.norms[0] == 1:
        return Manhattan(join, theta)
    if join.norms[0] == 2:
        return Euclidean(join.auxiliary.x, join.labeled.x, theta[join.shared])
    return AnyNorm(join, theta, splits)
