"""Exact numbers, arrays of intervals, and bounds on rounding errors (Lemmas 1 and 2).

All that is assumed is IEEE 754 double arithmetic, rounded to nearest: +, −, ×, ÷ and √ have a
relative error of at most u = 2⁻⁵³, and × and ÷ may also underflow by at most 2⁻¹⁰⁷⁵. An end that
overflows outward is still true, and one that overflows inward becomes NaN. "Higham" is Accuracy and
Stability of Numerical Algorithms, 2nd edition, SIAM, 2002.
"""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

U = 2.0**-53
TINY = 2.0**-1000  # more than any computation here can lose to underflow
SHORT_SUM = 500  # terms, which Python adds sooner than NumPy does
EXACT_ENTRIES = 2 * 10**6  # a rank this large takes seconds. Past it less is proved.
Array = NDArray[Any]
Real = Any  # a double or an array of them


class Unproved(ArithmeticError):
    """The evidence proves nothing. Like an overflow, it ends in the trivial bound."""


def all_true(condition: Any) -> bool:
    entries = np.asarray(condition)
    return bool(np.count_nonzero(entries) == entries.size)


def require(condition: Any, otherwise: str = "a number is out of range") -> None:
    """Raise ``Unproved`` unless every entry is true. A comparison with NaN is not."""
    if not all_true(condition):
        raise Unproved(otherwise)


def rational(value: Any) -> Fraction:
    require(math.isfinite(value))
    return Fraction(float(value))


def integers(values: Array) -> tuple[Array, Fraction]:
    """(n, unit) with values = n·unit exactly, where n is an array of Python integers."""
    require(np.isfinite(values))
    mantissa, exponent = np.frexp(values)
    least = int(exponent.min(initial=0))
    whole = np.ldexp(mantissa, 53).astype(np.int64).astype(object)
    return whole << (exponent - least).astype(object), Fraction(2) ** (least - 53)


def exact_dot(left: Array, right: Array) -> Fraction:
    (a, unit_a), (b, unit_b) = integers(left), integers(right)
    return int(np.sum(a * b)) * unit_a * unit_b


def exact_sums(values: Array, groups: Array, count: int) -> Array:
    """The sum of the Python integers in each of ``count`` groups."""
    sums = np.zeros(count, dtype=object)
    np.add.at(sums, groups, values)
    return sums


def independent(base: Array, move: Array) -> Array:
    """Which columns of the exact base + move are not combinations of those before them."""
    from flint import fmpz_mat

    both = np.unique(np.hstack([base, move]), axis=0)
    require(both.size <= EXACT_ENTRIES)
    whole_base, whole_move = np.hsplit(integers(both)[0], 2)
    echelon, _, rank = fmpz_mat((whole_base + whole_move).tolist()).rref()
    columns = range(base.shape[1])
    pivots = [next(k for k in columns if echelon[row, k]) for row in range(rank)]
    return np.isin(columns, pivots)


def gamma(n: int) -> float:
    """The relative error of n < 10¹³ roundings, with room for computing and adding that error.

    The error itself is below 1.01·n·u (Higham, Lemma 3.1). Adding it to a value rounds once more,
    and the second spare u covers the roundings within the error term, which are of order u².
    """
    return 1.01 * (n + 2) * U


def sum_above(*terms: Real, roundings: int = 1) -> Real:
    """An upper bound on a sum whose terms were each computed with at most so many roundings.

    Each of k terms then passes through at most k − 1 additions.
    """
    total, error = terms[0], abs(terms[0])
    for term in terms[1:]:
        total, error = total + term, error + abs(term)
    error *= gamma(roundings + len(terms) - 1)
    error += TINY
    error += total
    return error


@dataclass(frozen=True, eq=False, slots=True)
class Interval:
    """Real numbers between ``lo`` and ``hi``. Sums and products keep an exact 0 exact."""

    lo: Real
    hi: Real
    __array_ufunc__ = None  # so that NumPy leaves ``array * interval`` to this class

    @staticmethod
    def of(value: Any) -> "Interval":
        """An interval as it is, a fraction enclosed, or doubles taken as exact."""
        if isinstance(value, Interval):
            return value
        if type(value) is Fraction:
            near = float(value)
            exact = near.as_integer_ratio() == value.as_integer_ratio()
            return Interval(near, near) if exact else Interval.outward(near, near, TINY)
        return Interval(value, value)

    @staticmethod
    def outward(lo: Real, hi: Real, underflow: Real = None) -> "Interval":
        """Undo one rounding of each end: 2u·|x| is at least the spacing of doubles at x."""
        below, above = 2 * U * abs(lo), 2 * U * abs(hi)
        if underflow is not None:
            below, above = below + underflow, above + underflow
        return Interval(lo - below, hi + above)

    @staticmethod
    def around(mid: Real, radius: Real) -> "Interval":
        return Interval.outward(mid - radius, mid + radius)

    @staticmethod
    def joined(parts: Sequence[Any]) -> "Interval":
        ends = [Interval.of(part) for part in parts]
        lo, hi = zip(*((end.lo, end.hi) for end in ends), strict=True)
        return Interval(np.concatenate(lo, axis=None), np.concatenate(hi, axis=None))

    def centred(self) -> tuple[Real, Real]:
        """A midpoint, and a radius that holds the interval: 4u covers its two roundings."""
        mid = (self.lo + self.hi) / 2
        return mid, np.maximum(self.hi - mid, mid - self.lo) * (1 + 4 * U)

    @property
    def ends(self) -> tuple[Real, ...]:
        return (self.lo,) if self.lo is self.hi else (self.lo, self.hi)

    @property
    def magnitude(self) -> Real:
        return np.maximum(-self.lo, self.hi)

    @property
    def nonzero(self) -> Real:
        return self.lo != 0 if self.lo is self.hi else (self.lo != 0) | (self.hi != 0)

    def __getitem__(self, index: Any) -> "Interval":
        return Interval(self.lo[index], self.hi[index])

    def __setitem__(self, index: Any, value: "Interval") -> None:
        self.lo[index], self.hi[index] = value.lo, value.hi

    def __neg__(self) -> "Interval":
        return Interval(-self.hi, -self.lo)

    def __add__(self, other: Any) -> "Interval":
        right = Interval.of(other)
        return Interval.outward(self.lo + right.lo, self.hi + right.hi)

    def __sub__(self, other: Any) -> "Interval":
        right = Interval.of(other)
        return Interval.outward(self.lo - right.hi, self.hi - right.lo)

    def __mul__(self, other: Any) -> "Interval":
        right = Interval.of(other)
        return _hull(np.multiply, self, right, self.nonzero & right.nonzero)

    def __truediv__(self, other: Any) -> "Interval":
        right = Interval.of(other)
        require((right.lo > 0) | (right.hi < 0))
        return _hull(np.divide, self, right, self.nonzero)

    def __matmul__(self, other: Any) -> "Interval":
        """|fl(AB) − AB| ≤ γₙ|A||B| in any order of summation (Higham, section 3.5).

        The radius has no negative term. It takes n roundings in a product, and 4 around it.
        """
        (a, radius_a), (b, radius_b) = self.centred(), Interval.of(other).centred()
        n, size_b = a.shape[-1], abs(b)
        radius = abs(a) @ (gamma(n) * size_b + radius_b + TINY) + radius_a @ (size_b + radius_b)
        return Interval.around(a @ b, radius * (1 + gamma(n + 4)) + TINY)

    def at_least(self, other: Any) -> "Interval":
        right = Interval.of(other)
        return Interval(np.maximum(self.lo, right.lo), np.maximum(self.hi, right.hi))

    def sqrt(self) -> "Interval":
        """The root of a number known not to be negative."""
        return Interval.outward(np.sqrt(np.maximum(self.lo, 0.0)), np.sqrt(self.hi))

    def sum(self, groups: Array | None = None, count: int = 0) -> "Interval":
        """The sum along the first axis, or of each of ``count`` groups, to a few u at any length.

        Adding and subtracting σ, a power of 2 above 4·Σ|x|, splits off a multiple of u·σ. Those
        parts add without error, and the rest is u times smaller (Rump, Ogita and Oishi, Accurate
        floating-point summation part I, SIAM J. Sci. Comput. 31, 2008: ExtractVector).
        """
        if groups is None and self.lo.ndim == 1 and len(self.lo) <= SHORT_SUM:
            with contextlib.suppress(OverflowError, ValueError):  # ``fsum`` rounds once
                return Interval.outward(math.fsum(self.lo.tolist()), math.fsum(self.hi.tolist()))

        def add(values: Array) -> Real:
            return values.sum(axis=0) if groups is None else np.bincount(groups, values, count)

        x, radius = (self.lo, None) if self.lo is self.hi else self.centred()
        size = add(abs(x))
        sigma = np.ldexp(4.0, np.frexp(size)[1]) + 0 * size  # NaN if the size overflowed
        sigma = sigma if groups is None else sigma[groups]
        high = (sigma + x) - sigma
        low = x - high
        error = gamma(len(x) + 1)  # n − 1 additions, and two more in ``rest``
        small, wide = add(abs(low)), 0.0 if radius is None else add(radius)
        rest = (error * small + TINY * (small != 0) + wide) * (1 + error)
        exact, near = add(high), Interval.around(add(low), rest)
        return Interval.outward(near.lo + exact, near.hi + exact)

    def shares(self) -> "Interval":
        return self / self.sum()


def _hull(operation: Any, left: Interval, right: Interval, nonzero: Real) -> Interval:
    """A product or a quotient is extreme at a pair of ends. Only a ``nonzero`` one underflows."""
    found = [operation(a, b) for a in left.ends for b in right.ends]
    return Interval.outward(reduce(np.minimum, found), reduce(np.maximum, found), TINY * nonzero)
