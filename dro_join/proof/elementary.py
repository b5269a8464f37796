"""Exponentials, logarithms and norms from +, −, ×, ÷ and √ alone (Lemma 3).

NumPy promises no accuracy for its ``exp`` and ``log``, so only hints use those.
"""

import decimal
import math
from fractions import Fraction

import numpy as np

from .arithmetic import TINY, Array, Interval, Real, U, exact_dot, gamma, rational

# The decimal module rounds exp and ln correctly, so these doubles are within 2u of the truth.
_DIGITS = decimal.Context(prec=25)
_LOG_2 = float(_DIGITS.ln(2))
_STEPS, _CUTOFF = 8, 48  # exp(−a) is tabulated 8 times a unit, as far as e⁻⁴⁸ < 2⁻⁶⁹
_TABLE = np.array([float(_DIGITS.exp(_DIGITS.divide(-n, _STEPS))) for n in range(385)])
# Both series are cut where their tails fall below u/2 of their sums.
_EXP = [1 / math.factorial(k) for k in range(11)]
_ATANH = [1 / (2 * k + 1) for k in range(16)]
SERIES_ERROR = 16 * U  # the relative error of either; Lemma 3 counts fewer than 8 roundings


def _horner(coefficients: list[Real], x: Real) -> Real:
    value = coefficients[-1] * x
    for coefficient in coefficients[-2:0:-1]:
        value += coefficient
        value *= x
    return value + coefficients[0]


def _exp(x: Real) -> Real:
    """e^max(x, −48) for x ≤ 0, as e^(−n/8)·eʳ with r in [0, 1/8]."""
    x = np.maximum(x, -_CUTOFF)
    n = np.ceil(-_STEPS * x)
    return _TABLE.take(n.astype(np.int64), mode="clip") * _horner(_EXP, n / _STEPS + x)


def _log1p(x: Real) -> Real:
    """log(1 + x) for x in [0, 1], as 2·atanh(z) with z = x/(2 + x) ≤ 1/3."""
    z = x / (2 + x)
    return 2 * z * _horner(_ATANH, z * z)


# Taylor coefficients of log(1 + eᵗ) at t = −n/256, as far as the cutoff.
_E = _exp(-np.arange(256 * _CUTOFF + 1) / 256)
_S = _E / (1 + _E)
_TAYLOR = [_log1p(np.minimum(_E, 1.0)), _S, _S * (1 - _S) / 2, _S * (1 - _S) * (1 - 2 * _S) / 6]
# Lagrange's remainder, as the fourth derivative is at most 1/8 and a step at most 1/512. The first
# coefficient errs by under one SERIES_ERROR; the others and Horner's rule together by less.
_TAYLOR_ERROR = (1 / 8) / 24 / 512**4 + 4 * SERIES_ERROR


def softplus_above(t: Real) -> Real:
    """An upper bound on log(1 + eᵗ) = max(t, 0) + log(1 + e^−|t|), within 2·10⁻¹³ + 8u·t."""
    size = np.minimum(abs(t), _CUTOFF)
    n = np.rint(256 * size)
    index = n.astype(np.int64)
    rest = _horner([column.take(index, mode="clip") for column in _TAYLOR], n / 256 - size)
    return np.maximum(t, 0.0) * (1 + 4 * U) + (rest + _TAYLOR_ERROR)  # 4u: this line's roundings


def log(x: Real) -> Interval:
    """log x for x > 0, as k·log 2 + log m with x = m·2ᵏ and m in [1, 2).

    The first term has log 2's two roundings, a product and a sum. The second is below 1.
    """
    half, exponent = np.frexp(x)
    whole = (exponent - 1) * _LOG_2
    return Interval.around(whole + _log1p(2 * half - 1), gamma(4) * abs(whole) + SERIES_ERROR)


def exp(x: Interval) -> Interval:
    """eˣ of a number known not to be positive."""
    lo, hi = _exp(np.minimum(x.lo, 0.0)), _exp(np.minimum(x.hi, 0.0))
    return Interval(lo * (1 - 2 * SERIES_ERROR) * (x.lo > -_CUTOFF), hi * (1 + 2 * SERIES_ERROR))


def norm(vectors: Array, p: float | Fraction, roundings: int = 0) -> Interval:
    """The p-norm along the last axis, of entries that were each computed with so many roundings."""
    m = vectors.shape[-1]
    if p == 2:
        # A square passes through m roundings. The root halves their error, and rounds once itself.
        value = np.sqrt(np.einsum("...k,...k->...", vectors, vectors))
        radius = gamma(m // 2 + 2 + roundings) * value
        if np.any(value < TINY**0.25):  # only then is underflow more than γ's margin
            radius = radius + math.sqrt(TINY) * vectors.any(axis=-1)
        return Interval(np.maximum(value - radius, 0.0), value + radius)
    size = abs(vectors)
    if p == 1:
        total = size.sum(axis=-1)
        return Interval.around(total, gamma(m + roundings) * total)
    top = size.max(axis=-1, initial=0.0)
    largest = Interval.around(top, gamma(roundings) * top)
    if p == math.inf or not m:
        return largest
    # ‖v‖ = max|v|·(Σ ratioᵖ)^(1/p). The ratios round once, and raising them to TINY adds less than
    # another u to a norm of at least 1: hence γ₂.
    ratio = np.maximum(size / np.where(top > 0, top, 1.0)[..., None], TINY)
    powers = exp(log(ratio) * Fraction(p)) @ np.ones(m)
    logarithm = Interval(log(np.maximum(powers.lo, 1.0)).lo, log(np.maximum(powers.hi, 1.0)).hi)
    return largest / exp(-logarithm / Fraction(p)) * Interval.around(1.0, gamma(2))


def dual_exponent(p: float) -> float | Fraction:
    """The q with 1/p + 1/q = 1."""
    if p == 1:
        return math.inf
    return 1 if p == math.inf else Fraction(p) / (Fraction(p) - 1)


def exact_norm(vector: Array, p: float | Fraction) -> tuple[Fraction, Fraction]:
    """Bounds on a vector's norm. For p = 1, 2 or ∞ they are equal if it is rational."""
    if p == 2:  # √(n/d) = √(n·d)/d, to 100 bits
        n, d = exact_dot(vector, vector).as_integer_ratio()
        square = n * d << 200
        below = math.isqrt(square)
        above = below if below * below == square else below + 1
        return Fraction(below, d << 100), Fraction(above, d << 100)
    if p == 1:
        return (exact_dot(vector, np.sign(vector)),) * 2
    if p == math.inf:
        return (rational(abs(vector).max(initial=0.0)),) * 2
    bounds = norm(vector, p)
    return rational(bounds.lo), rational(bounds.hi)
