"""Each loss as a smooth function of the scores and α, by an augmented Lagrangian on its kinks.

Here α bounds ‖θ‖* for every loss. A loss is a maximum over its multipliers; subtracting
|multiplier − its last value|²/2σ inside that maximum smooths it. Only derivatives are needed.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from dro_join.arrays import Array
from dro_join.problem.losses import LOGISTIC
from dro_join.problem.sparse import SparseProblem
from dro_join.solvers.sparse.table import DesignMatrix, median


@dataclass(frozen=True, eq=False)
class LossGradient:
    """First derivatives: ∂/∂sⱼ = −vⱼ·uⱼ and ∂/∂α = price; and the witness that they propose."""

    u: Array
    price: float
    slopes: Array
    flips: Array


@dataclass(frozen=True, eq=False)
class Hessian:
    """Second derivatives in (z, α): [[diag(diagonal) + rank_one·wwᵀ, cross], [crossᵀ, corner]]."""

    diagonal: Array
    cross: Array | None = None
    corner: float = 0.0
    rank_one: float = 0.0
    w: Array | None = None


class SmoothedLoss(ABC):
    """Holds the last multipliers. ``sigma`` is free of units; these convert it."""

    score_unit = 1.0
    slope_unit = 1.0

    def __init__(self, problem: SparseProblem, table: DesignMatrix) -> None:
        self.table, self.y, self.v = table, table.y, table.v
        self.epsilon, self.delta = problem.radius, problem.threshold
        self.kappa = problem.kappa if problem.radius else math.inf
        self.zeros = np.zeros_like(self.v)
        self.last = LossGradient(self.zeros, 0.0, self.zeros, self.zeros)
        live = table.scale[table.scale > 0]
        typical = min(float(np.median(live)) if len(live) else 1.0, self.kappa)
        # α is weighed like a column of this scale.
        self.alpha_unit = math.sqrt(self.epsilon) * math.sqrt(max(self.epsilon, typical)) or 1.0

    @property
    def curvature_unit(self) -> float:
        """The curvature in a score that counts as 1."""
        return self.slope_unit / self.score_unit

    @abstractmethod
    def slope(self, scores: Array, alpha: float, sigma: float) -> LossGradient: ...

    @abstractmethod
    def curvature(self, at: LossGradient, scores: Array, alpha: float, sigma: float) -> Hessian: ...

    def movement(self, at: LossGradient, sigma: float) -> float:
        """How far the smoothing is from exact: the multipliers' change over σ, free of units."""
        return self.table.rms(at.u - self.last.u) / (sigma * self.slope_unit)


class SmoothedLogistic(SmoothedLoss):
    """εα + Σ v·[f(−m) + max over φ in [0, 1] of φ·(m − κα)]."""

    def slope(self, scores: Array, alpha: float, sigma: float) -> LossGradient:
        m = self.y * scores
        b = LOGISTIC.derivative(-m)
        if self.kappa == math.inf:
            return LossGradient(self.y * b, self.epsilon, b, self.zeros)
        phi = (self.last.flips + sigma * (m - self.kappa * alpha)).clip(0.0, 1.0)
        return LossGradient(self.y * (b - phi), self.epsilon - self.kappa * (self.v @ phi), b, phi)

    def curvature(self, at: LossGradient, scores: Array, alpha: float, sigma: float) -> Hessian:
        smooth = self.v * LOGISTIC.curvature(at.slopes)
        if self.kappa == math.inf:
            return Hessian(smooth)
        kink = sigma * self.v * ((at.flips > 0) & (at.flips < 1))
        return Hessian(smooth + kink, -self.kappa * kink * self.y, self.kappa**2 * kink.sum())

    def movement(self, at: LossGradient, sigma: float) -> float:
        return self.table.rms(at.flips - self.last.flips) / sigma


class SmoothedHuber(SmoothedLoss):
    """Σ v·max over |u| ≤ δ of (u·r − u²/2), plus max over price in [0, εδ] of price·(α − 1/κ)."""

    def __init__(self, problem: SparseProblem, table: DesignMatrix) -> None:
        super().__init__(problem, table)
        self.score_unit = median(np.abs(self.y), self.v) or table.rms(self.y) or 1.0
        self.slope_unit = min(self.score_unit, self.delta)

    def slope(self, scores: Array, alpha: float, sigma: float) -> LossGradient:
        sigma *= self.curvature_unit
        u = ((self.last.u + sigma * (self.y - scores)) / (1 + sigma)).clip(-self.delta, self.delta)
        price = self.epsilon * self.delta
        if self.kappa < math.inf:
            free = self.last.price + sigma * self.alpha_unit**2 * (alpha - 1 / self.kappa)
            price = min(max(free, 0.0), price)
        return LossGradient(u, price, u, self.zeros)

    def curvature(self, at: LossGradient, scores: Array, alpha: float, sigma: float) -> Hessian:
        sigma *= self.curvature_unit
        diagonal = sigma / (1 + sigma) * self.v * (np.abs(at.u) < self.delta)
        at_kink = 0 < at.price < self.epsilon * self.delta
        return Hessian(diagonal, corner=sigma * self.alpha_unit**2 * at_kink)

    def movement(self, at: LossGradient, sigma: float) -> float:
        price = (at.price - self.last.price) / (sigma * self.slope_unit * self.alpha_unit)
        return math.hypot(super().movement(at, sigma), price)


class SmoothedSquared(SmoothedLoss):
    """(‖r‖ + εα)² = max over ‖u‖ ≤ t of Σ v·u·r + t·εα − t²/4, with ‖·‖ weighted by v."""

    def __init__(self, problem: SparseProblem, table: DesignMatrix) -> None:
        super().__init__(problem, table)
        self.score_unit = self.slope_unit = table.rms(self.y) or 1.0

    def _maximiser(self, scores: Array, alpha: float, sigma: float) -> tuple[Array, float, float]:
        """(a, ‖a‖, t), where u is a shortened to at most t."""
        a = self.last.u + sigma * (self.y - scores)
        length, worst_move = self.table.rms(a), self.epsilon * alpha
        return a, length, max((length + sigma * worst_move) / (1 + sigma / 2), 2 * worst_move, 0.0)

    def slope(self, scores: Array, alpha: float, sigma: float) -> LossGradient:
        a, length, t = self._maximiser(scores, alpha, sigma)
        u = a * (t / length) if t < length else a
        return LossGradient(u, t * self.epsilon, u, self.zeros)

    def curvature(self, at: LossGradient, scores: Array, alpha: float, sigma: float) -> Hessian:
        a, length, t = self._maximiser(scores, alpha, sigma)
        if t >= length:  # the fit is exact
            return Hessian(sigma * self.v, corner=2 * self.epsilon**2)
        along, across, w = (
            sigma / (1 + sigma / 2) * (t > 0),
            sigma * t / length,
            self.v * a / length,
        )
        cross, corner = -along * self.epsilon * w, along * self.epsilon**2
        return Hessian(across * self.v, cross, corner, along - across, w)


def smoothed(problem: SparseProblem, table: DesignMatrix) -> SmoothedLoss:
    if problem.loss == "logistic":
        return SmoothedLogistic(problem, table)
    return (SmoothedHuber if problem.loss == "huber" else SmoothedSquared)(problem, table)
