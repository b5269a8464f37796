"""Convex losses, each as f(t) = max over b in a range of b·t + H(b), with f ≥ 0 and H(0) = 0.

With the score s, t is −y·s for a class label and y − s for a real one.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from .arithmetic import TINY, Array, Interval, Real, rational, sum_above
from .elementary import log, softplus_above
from .reading import insist


class LossBounds(ABC):
    """Bounds on f and H. The range of slopes holds ``inner``, and lies within ``outer``."""

    real_label = False
    inner = outer = (0.0, 1.0)

    @abstractmethod
    def f_above(self, t: Real) -> Real:
        """An upper bound on f(t)."""

    @abstractmethod
    def h_below(self, b: Interval) -> Real:
        """A lower bound on H(b), for b in the range."""

    @abstractmethod
    def slope_at(self, t: Array) -> Real:
        """A hint: f′(t)."""

    @abstractmethod
    def tangent_point(self, b: Real) -> Real:
        """A hint: a t at which f has the slope b."""

    def above(self, t: Interval) -> Real:
        """An upper bound on f over an interval: a convex function is largest at an end."""
        if self.outer[0] == 0:
            return self.f_above(t.hi)
        return np.maximum(self.f_above(t.lo), self.f_above(t.hi))

    def below(self, t: Interval) -> Real:
        """A lower bound on f over an interval: any of its tangents."""
        b = np.clip(self.slope_at(t.lo), *self.inner)
        return np.maximum((t * b + self.h_below(Interval.of(b))).lo, 0.0)


class LogisticBounds(LossBounds):
    """f(t) = log(1 + eᵗ), and H(b) = −b·log b − (1 − b)·log(1 − b)."""

    def f_above(self, t: Real) -> Real:
        return softplus_above(t)

    def h_below(self, b: Interval) -> Real:
        def above(p: Interval) -> Real:
            """p·log p is at most the least p times the largest logarithm, which is not positive."""
            return np.maximum(p.lo, 0.0) * np.minimum(log(np.maximum(p.hi, TINY)).hi, 0.0)

        return -sum_above(above(b), above(-b + 1.0))

    def slope_at(self, t: Array) -> Real:
        return 1 / (1 + np.exp(-t))

    def tangent_point(self, b: Real) -> Real:
        return np.clip(np.log(b) - np.log1p(-b), -40.0, 40.0)  # beyond, f is linear to within u


class TwoLines(LossBounds):
    """f(t) = max(lo·(t − kink), hi·(t − kink)) with lo = hi − width, and H(b) = −kink·b."""

    def __init__(self, hi: float, width: int, kink: int, real_label: bool) -> None:
        insist(0 < hi <= width, "the loss's level is not between 0 and 1")
        lo = Interval.of(rational(hi) - width)
        self.kink, self.real_label = kink, real_label
        self.inner, self.outer = (lo.hi, hi), (lo.lo, hi)

    def f_above(self, t: Real) -> Real:
        lines = [b * (t - self.kink) for b in self.outer]  # a difference and a product
        return sum_above(np.maximum(*lines), roundings=2)

    def h_below(self, b: Interval) -> Real:
        return (b * -self.kink).lo

    def slope_at(self, t: Array) -> Real:
        return np.where(t > self.kink, self.outer[1], self.outer[0])

    def tangent_point(self, b: Real) -> Real:
        return float(self.kink)


class HuberBounds(LossBounds):
    """f(t) = t²/2 up to |t| = δ and δ|t| − δ²/2 beyond, and H(b) = −b²/2."""

    real_label = True

    def __init__(self, threshold: float) -> None:
        insist(threshold > 0, "the loss's threshold is not positive")
        self.inner = self.outer = (-threshold, threshold)

    def f_above(self, t: Real) -> Real:
        b = self.slope_at(t)
        return sum_above(b * t, -b * b / 2)

    def h_below(self, b: Interval) -> Real:
        return -sum_above(b.magnitude * b.magnitude / 2)

    def slope_at(self, t: Array) -> Real:
        return np.clip(t, *self.outer)

    def tangent_point(self, b: Real) -> Real:
        return b


# By name, each made from the loss's own parameters.
LOSS_BOUNDS: dict[str, Callable[..., LossBounds]] = {
    "logistic": LogisticBounds,
    "hinge": lambda: TwoLines(1.0, width=1, kink=-1, real_label=False),
    "absolute": lambda: TwoLines(1.0, width=2, kink=0, real_label=True),
    "quantile": lambda level: TwoLines(level, width=1, kink=0, real_label=True),
    "huber": HuberBounds,
}
