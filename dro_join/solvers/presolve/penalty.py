"""What a problem asks of θ besides a low loss: its penalty and its constraints."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dro_join.arrays import Array
from dro_join.problem.constraints import Constraints


@dataclass(frozen=True, eq=False)
class Penalty:
    """λ₁‖θ‖₁ + (λ₂/2)‖θ‖² within the ``constraints``, and +∞ outside them.

    Every θ and g here ends with the intercept's entry, which is left alone. Entries that are not
    ``free`` are 0. A witness pays for the part ridge + Aᵀμ of g, and gets up to λ₁ an entry free.
    """

    free: Array
    l1: float = 0.0
    l2: float = 0.0
    constraints: Constraints | None = None

    def __call__(self, theta: Array) -> float:
        own = theta[:-1]
        return float(self.l1 * np.abs(own).sum() + self.l2 / 2 * own @ own)

    @cached_property
    def interior(self) -> Array:
        """A θ with room in every constraint, except those that fix one coefficient."""
        assert self.constraints is not None
        free = self.free[:-1]
        point, (low, high) = self.constraints.interior(free), self.constraints.box(free)
        margin = np.minimum((high - low) / 2, 1.0)
        inward = self.constraints.admit(np.clip(point, low + margin, high - margin), free, point)
        return np.append(self.constraints.admit((point + inward) / 2, free, point), 0.0)

    def admit(self, theta: Array) -> Array:
        """θ, or a point near it, that meets the constraints exactly."""
        if self.constraints is None:
            return theta
        own = self.constraints.admit(theta[:-1], self.free[:-1], self.interior[:-1])
        return np.append(own, theta[-1])

    @property
    def allows_zero(self) -> Array:
        """Which coefficients' own bounds hold 0."""
        if self.constraints is None:
            return np.ones(len(self.free) - 1, dtype=bool)
        low, high = self.constraints.box(self.free[:-1])
        return np.asarray((low <= 0) & (high >= 0))

    @cached_property
    def rows(self) -> Array:
        """A, with a column of zeros for the intercept."""
        if self.constraints is None:
            return np.zeros((0, len(self.free)))
        return np.pad(self.constraints.A, ((0, 0), (0, 1)))

    @cached_property
    def inequalities(self) -> tuple[Array, Array]:
        """(S, h) such that the constraints are S·A·θ ≤ h. Multipliers y on these give μ = y·S."""
        if self.constraints is None:
            return np.zeros((0, 0)), np.zeros(0)
        signs = np.vstack([np.eye(len(self.rows)), -np.eye(len(self.rows))])
        limits = np.append(self.constraints.ub, -self.constraints.lb)
        kept = np.isfinite(limits) & (signs @ (self.rows * self.free)).any(axis=1)
        return signs[kept], limits[kept]

    def beyond_l1(self, g: Array) -> Array:
        """g, soft-thresholded at λ₁."""
        if not self.l1:
            return g
        return np.asarray(g - np.append(np.clip(g[:-1], -self.l1, self.l1), 0.0))

    def price(self, ridge: Array, mu: Array) -> float:
        """What a witness's multipliers take off its bound: ‖ridge‖²/(2λ₂) + μ⁺·ub − μ⁻·lb."""
        total = ridge @ ridge / (2 * self.l2) if self.l2 else 0.0
        if self.constraints is not None:
            total += mu @ np.select([mu > 0, mu < 0], [self.constraints.ub, self.constraints.lb])
        return float(total)
