"""The curvature that an atom gains when its x follows the maximiser."""

import numpy as np

from dro_join.arrays import Array
from dro_join.solvers.oracles.interface import Oracle
from dro_join.solvers.presolve.cuts import Cuts


class Curvature:
    """The Hessians of the local suprema at the atoms ``followers``, in z = (free θ, prices).

    With the terms of ``Response`` and κ = c·f″, the second differential of a supremum is

        J·M·J + (δt + w·M·J)²·κ/(1 − κ·w·M·w),

    where with x fixed it would be κ·δt². The prices are in coordinates: δα = ``basis``·δz.
    ``index`` has those of the atoms that do move.
    """

    def __init__(
        self, oracle: Oracle, cuts: Cuts, slope: Array, followers: Array, basis: Array
    ) -> None:
        self.response = response = oracle.response(cuts, slope, followers)
        self.index, self.moving, self.count = response.index, len(response.shared), len(basis)
        self.gradient, width = cuts.gradient[self.index], cuts.gradient.shape[1]
        self.lift = np.zeros((self.moving + self.count, width + basis.shape[1]))
        self.lift[: self.moving, : self.moving] = np.eye(self.moving)
        self.lift[self.moving :, width:] = basis
        self.dt = response.pull @ self.lift
        self.dt[:, :width] += self.gradient
        self.fixed = cuts.bends(oracle.game, slope)[self.index]
        # A maximum that is nearly flat has a huge curvature over a vanishing range.
        self.bend = self.fixed / np.maximum(1 - self.fixed * response.give, 0.02)

    def hessian(self, mass: Array) -> Array:
        """Σ mass·(the Hessian, less the one with x fixed)."""
        response, mass, width = self.response, mass[self.index], self.gradient.shape[1]
        rows = np.concatenate([*(response.rows @ self.lift), self.dt])
        hessian = (rows.T * np.ravel(np.vstack([response.weights, self.bend]) * mass)) @ rows
        hessian[: self.moving, : self.moving] += (mass @ response.scale) * response.shared
        hessian[:width, :width] -= (self.gradient.T * (mass * self.fixed)) @ self.gradient
        return np.asarray(hessian)

    def along(self, dz: Array) -> tuple[Array, Array, Array]:
        """Each moving atom's rise above its tangent, and its change in t and in what it spends."""
        response, step, count = self.response, self.lift @ dz, self.count
        terms, dt, in_theta = response.rows @ step, self.dt @ dz, step[:-count]
        rise = (response.weights * terms**2).sum(axis=0) + self.bend * dt**2
        rise += response.scale * (in_theta @ response.shared @ in_theta)
        spends = np.einsum("tk,tkz->kz", response.weights * terms, response.rows[..., -count:])
        return rise / 2, dt, -spends - (self.bend * dt)[:, None] * response.pull[:, -count:]
