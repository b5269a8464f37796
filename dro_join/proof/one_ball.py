"""Bounds for one labeled table, one ball of radius ε and the penalty λ‖θ‖₁ (Theorem 4)."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from .arithmetic import Array, Interval, rational, require
from .correction import ENTRIES, Pulls, balanced
from .elementary import dual_exponent, norm
from .features import Block, Features, middle
from .losses import LossBounds
from .lower import excess
from .reading import Body, array, number, optional, subset


@dataclass(frozen=True, eq=False)
class OneBall:
    """Rows of positive weight; ``x`` is dense or sparse. ``loss`` is None for the squared loss."""

    x: Any
    y: Array
    weights: Array
    radius: float
    kappa: float
    norm: float
    loss: LossBounds | None
    l1: float
    intercept: bool

    @cached_property
    def v(self) -> Interval:
        return Interval.of(self.weights).shares()

    @property
    def classifies(self) -> bool:
        return self.loss is not None and not self.loss.real_label

    @property
    def labels_flip(self) -> bool:
        return self.classifies and self.kappa < math.inf

    @property
    def labels_move(self) -> bool:
        return self.loss is not None and self.loss.real_label and self.kappa < math.inf

    @property
    def slopes(self) -> tuple[float, float]:
        return (-math.inf, math.inf) if self.loss is None else self.loss.inner

    @cached_property
    def features(self) -> Features:
        centre = middle(self.x) if self.intercept else np.zeros(self.x.shape[1])
        return Features([Block(self.x, None, 1, centre)])

    def mean(self, values: Interval | Array) -> Interval:
        return (self.v * values).sum()

    def pulls(self, witness: Body, hints: Body) -> tuple[Pulls, Array]:
        """(g, φ). With a ``target``, it is g less that vector, whose entries are multipliers."""
        slope, flips = (array(witness, key, len(self.y)) for key in ("slopes", "flips"))
        flips = np.clip(number(hints, "shrink") * flips, 0.0, 1.0 if self.labels_flip else 0.0)
        width = self.x.shape[1] + 1
        rows, mu = np.zeros((0, width)), np.zeros(0)
        if optional(hints, "target") is not None:
            require(width**2 <= ENTRIES)
            rows, mu = np.eye(width)[1:], array(hints, "target", width - 1)
        weight = self.v * self.y if self.classifies else self.v
        pulls = Pulls(self.features, weight, slope, self.slopes, rows, mu, weight * -flips)
        return pulls.repaired(hints), flips


@np.errstate(all="ignore")
def objective(ball: OneBall, theta: Array, alpha: float | None, both: bool) -> tuple[float, float]:
    """Bounds at α, raised into its cone, or at the best α. The lower needs ``both`` to be set."""
    try:
        t = ball.features.argument(theta, ball.y, real_label=not ball.classifies)
        size = norm(theta[1:], dual_exponent(ball.norm))
        if ball.loss is None:
            root = ball.mean(t * t).sqrt() + size * ball.radius
            value = root * root
        else:
            least = size * ball.loss.outer[1]
            if ball.labels_move:
                least = least.at_least(Interval.of(ball.loss.outer[1]) / ball.kappa)
            price = least.at_least(alpha or 0.0)
            above = ball.loss.above(t)
            losses = Interval(
                ball.loss.below(t) if both else above, above
            )  # or only its top counts
            value = ball.mean(losses) + _price_of_moves(ball, -t, price, best=alpha is None)
        value += norm(theta[1:], 1) * ball.l1
        require(np.isfinite(value.hi))
        return float(value.lo) if both and value.lo <= value.hi else -math.inf, float(value.hi)
    except ArithmeticError:
        return -math.inf, math.inf


def _price_of_moves(ball: OneBall, margin: Interval, alpha: Interval, best: bool) -> Interval:
    """ε·α + Σ v·max(margin − κ·α, 0), or with ``best`` its least value over this α and larger."""

    def at(alpha: Interval) -> Interval:
        return alpha * ball.radius + ball.mean((margin - alpha * ball.kappa).at_least(0.0))

    if not ball.labels_flip:
        return alpha * ball.radius
    if not best:
        return at(alpha)
    # Hints: the adversary flips the rows of largest margin, as far as ε/κ goes and it gains.
    order, phi = np.argsort(-margin.lo), np.zeros(len(ball.y))
    v = ball.v.hi[order]
    phi[order] = np.clip((ball.radius / ball.kappa - np.cumsum(v)) / v + 1, 0.0, 1.0)
    last = margin.lo[phi < 1].max(initial=-math.inf)
    phi *= margin.lo > ball.kappa * alpha.lo
    # max(x, 0) ≥ τφ·x, and with κ·Σ v·τφ ≤ ε the least α is the cheapest.
    flips = ball.mean(phi) * ball.kappa
    fits = flips.hi <= ball.radius
    scale = 1.0 if fits else max((Interval.of(ball.radius) / flips.hi).lo, 0.0)
    lower = alpha * ball.radius + (ball.mean(margin * phi) - alpha * flips) * scale
    return Interval(lower.lo, at(alpha.at_least(last / ball.kappa)).hi)


class BallDual:
    """The Fenchel dual at the slopes u and shares φ of flipped labels, both scaled by τ.

    With N the norm of g less λ in each entry, it is Σ v·H(u) if N + κ·Σ v·φ ≤ ε (logistic);
    Σ v·(u·y − u²/2) + (εδ − N)/κ if N ≤ εδ (Huber); or Σ v·u·y − max(Σ v·u², N²/ε²)/4 (squared).
    """

    def __init__(self, ball: OneBall, witness: Body, hints: Body) -> None:
        self.ball = ball
        pulls, flips = ball.pulls(witness, hints)
        zero = np.full(ball.x.shape[1] + 1, len(pulls.mu) > 0)
        zero[0] = ball.intercept
        self.u, self.mu = balanced(pulls, zero, subset(hints, "suspects", len(zero)))
        self.g = self.mu if len(pulls.mu) else pulls.g(self.u, self.mu)[1:]
        self.spent = Fraction(0)
        if ball.labels_flip:
            self.spent = rational((ball.mean(flips) * ball.kappa).hi)

    def size(self, scale: float) -> Fraction:
        """An upper bound on N."""
        return rational(norm(excess(self.g, scale, self.ball.l1).magnitude, self.ball.norm).hi)

    def room(self, scale: float) -> Fraction:
        """What is left of the budget, for the logistic loss or Huber's."""
        budget = rational(self.ball.radius) * rational(self.ball.slopes[1])
        return budget - self.size(scale) - rational(scale) * self.spent

    @cached_property
    def linear(self) -> Fraction:
        """A lower bound on Σ v·u·y, for a real y. With an intercept Σ v·u = 0 lets y be centred."""
        ball = self.ball
        if ball.classifies:
            return Fraction(0)
        centre = middle(ball.y) if ball.intercept else 0.0
        return rational(ball.mean(self.u * (Interval.of(ball.y) - centre)).lo)

    @cached_property
    def squares(self) -> Fraction:
        """An upper bound on Σ v·u²."""
        return rational(self.ball.mean(self.u * self.u).hi)

    @cached_property
    def value(self) -> Fraction:
        """The witness's value before it is scaled, and before g is paid for."""
        if self.ball.loss is None:
            return self.linear - self.squares / 4
        return self.linear + rational(self.ball.mean(self.ball.loss.h_below(self.u)).lo)

    def bound(self, scale: float) -> float:
        """The bound at τ = ``scale``. Raises ``Unproved`` if its conditions fail."""
        ball, tau = self.ball, rational(scale)
        require(0 <= scale <= 1)
        if ball.loss is None:
            squares, size = tau**2 * self.squares, self.size(scale)
            if size:
                require(ball.radius > 0, "with no radius, the penalty must take all of g")
                squares = max(squares, (size / rational(ball.radius)) ** 2)
            return float(Interval.of(tau * self.linear - squares / 4).lo)
        room = self.room(scale)
        require(room >= 0, "the radius does not pay for g")
        moving_y = room / rational(ball.kappa) if ball.labels_move else 0
        return float(Interval.of(tau * self.value + moving_y).lo)
