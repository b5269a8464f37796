"""The cone: the multipliers α at which sending a row infinitely far does not pay."""

from dataclasses import dataclass

import numpy as np

from dro_join.arrays import Array, dual_exponent, norm, norm_gradient
from dro_join.problem.losses import Loss
from dro_join.problem.support import Support


@dataclass(frozen=True, eq=False)
class NormBound:
    """c̄·‖growth·θ[columns]‖* ≤ kappa·α, with ‖·‖* dual to the p-norm.

    ``growth``, of shape (2, columns), is how fast the loss can grow along each column: the first
    row if its coefficient is positive, and the second if negative. With no support it is L.
    """

    kappa: Array
    columns: Array
    p: float
    growth: Array

    @classmethod
    def of(
        cls, kappa: Array, columns: Array, p: float, loss: Loss, support: Support | None
    ) -> "NormBound":
        """The bound on a block, for only those directions in which the support has no limit."""
        if support is None:
            return cls(kappa, columns, p, np.full((2, len(columns)), loss.lipschitz))
        # The loss's slope far out, as the score rises and as it falls. A class takes both signs.
        rising, falling = np.abs(loss.slopes) if loss.real_label else [loss.lipschitz] * 2
        up, down = np.isinf(support.upper[columns]), np.isinf(support.lower[columns])
        growth = np.maximum(np.outer([rising, falling], up), np.outer([falling, rising], down))
        return cls(kappa, columns[up | down], 1.0, growth[:, up | down])

    def _growth(self, vector: Array) -> Array:
        return np.asarray(np.where(vector[self.columns] > 0, *self.growth))

    def size(self, theta: Array) -> float:
        """‖growth·θ[columns]‖*."""
        return float(norm(theta[self.columns] * self._growth(theta), dual_exponent(self.p)))

    def charge(self, g: Array) -> float:
        """The largest g·θ over these columns at ``size`` 1, which the spare radii must pay."""
        return float(norm(g[self.columns] / self._growth(g), self.p))

    def charge_gradient(self, g: Array) -> Array:
        """A subgradient of ``charge`` in g."""
        gradient, growth = np.zeros(len(g)), self._growth(g)
        gradient[self.columns] = norm_gradient(g[self.columns] / growth, self.p) / growth
        return gradient
