"""A cheap upper bound on every pair's cost under the 2-norm, to spare most a search (Lemma 9).

Between two slopes H lies below a line, and a line plus the convex φ is largest at an end. So it is
enough to bound φ at a few slopes. At each, two choices of q₁ serve all pairs, and make the bound a
linear function of a few numbers for each pair: one matrix product gives them all.
"""

from functools import lru_cache

import numpy as np

from .arithmetic import TINY, Array, gamma, sum_above
from .geometry import Euclidean, Spans
from .losses import LossBounds

# Slopes are closer together near the ends of their range, where H bends most.
SPACING = np.sin(np.linspace(0, np.pi / 2, 9)) ** 2
PART = 2**10  # pairs in one product, whose result then needs no new memory


@lru_cache(maxsize=1)
def slopes_and_heights(loss: LossBounds) -> tuple[Array, Array]:
    """Slopes that span the range, and at each a height. The broken line through them is above H."""
    lo, hi = loss.outer
    b = np.concatenate([[lo], lo + (hi - lo) * SPACING[1:-1], [hi]])
    s = np.broadcast_to(loss.tangent_point((b[:-1] + b[1:]) / 2), len(b) - 1)
    f = loss.f_above(s)  # H(b) ≤ f(s) − b·s, for any s
    at_left, at_right = sum_above(f, -b[:-1] * s), sum_above(f, -b[1:] * s)
    return b, np.maximum(np.append(at_left, -np.inf), np.append(-np.inf, at_right))


@lru_cache(maxsize=1)
def slopes_and_conjugates(loss: LossBounds) -> tuple[Array, Array]:
    """A hint: the same slopes, and H at each."""
    b = np.clip(slopes_and_heights(loss)[0], *loss.inner)
    s = np.broadcast_to(loss.tangent_point(b), b.shape)
    return b, loss.f_above(s) - b * s


class Screen:
    """Bounds max over b of H(b) + b·t + G(sign·b), at the prices a and p."""

    def __init__(self, geometry: Euclidean, loss: LossBounds, sign: float, a: float, p: float):
        b, height = slopes_and_heights(loss)
        least, largest = geometry.ends(b, a, p)
        corner = geometry.split(np.clip(geometry.corner(b, a, p), least, largest), b, a, p)
        centre = geometry.split((least + largest) / 2, b, a, p)
        direction, zero = np.where(sign * b < 0, -1.0, 1.0), np.zeros(len(b))
        line = height, np.minimum(b, 0.0), np.maximum(b, 0.0)
        # A row for each choice and slope, and a column for each of the numbers in ``bound``.
        self.matrix = np.vstack(
            [
                np.column_stack([*line, direction * q.t, abs(q.t), q.stray, -across, -radial])
                for q, across, radial in (
                    (corner, corner.across, zero),
                    (centre, zero, centre.any_direction),
                )
            ]
        )
        # A term has at most 6 roundings in its factors, and 8 in a product of length 8.
        self.rounding = gamma(6 + 8) * abs(self.matrix).max(axis=0) + TINY

    def bound(self, t_lo: Array, t_hi: Array, spans: Spans, d: Array) -> Array:
        """The bound for each pair, whose t at xⱼ is in [t_lo, t_hi]."""
        numbers = np.empty((8, *d.shape))
        for row, values in zip(numbers, (1.0, t_lo, t_hi, *spans, d), strict=True):
            row[...] = values
        numbers, largest = numbers.reshape(8, -1), np.empty(d.size)
        for part in (slice(start, start + PART) for start in range(0, d.size, PART)):
            at_corner, at_centre = (self.matrix @ numbers[:, part]).reshape(2, len(SPACING), -1)
            largest[part] = np.minimum(at_corner, at_centre, out=at_corner).max(axis=0)
        return np.reshape(largest + self.rounding @ np.abs(numbers, out=numbers), d.shape)
