"""The geometry of a pair in the 2-norm, for the exact pair cost.

    S(w, c) = sup over x of  f(w·x + c) − α_A‖x − xᵢ‖ − α_P‖x − xⱼ‖
            = max over slopes b of  H(b) + b·tⱼ + G(b‖w‖),

where tⱼ = w·xⱼ + c. A pair enters only through xᵢ − xⱼ, split into its parts ``along`` w and
``across`` it.
"""

from dataclasses import dataclass, replace

import numpy as np

from dro_join.arrays import Array, norm
from dro_join.evidence.witness import Atoms
from dro_join.solvers.game.curvature import curvature
from dro_join.solvers.game.definition import Game, Point
from dro_join.solvers.game.geometry import Geometry, PairGains


@dataclass(frozen=True, eq=False)
class EuclideanPairs(PairGains):
    """Pairs that share ‖w‖ = ``w_norm`` and α. ``score`` is tⱼ and ``d`` = ‖(along, across)‖."""

    score: Array
    along: Array
    across: Array
    d: Array
    w_norm: float
    alpha_a: float
    alpha_p: float

    @classmethod
    def of(
        cls, score: Array, along: Array, d: Array, w_norm: float, alpha: Array, error: float
    ) -> "EuclideanPairs":
        """``along`` and ``d`` may be off by ``error``. The square root for ``across`` would
        magnify that error, so a pair that is parallel to w within it counts as exactly so."""
        along = np.clip(along, -d, d)
        size = np.abs(along) + error
        square = np.maximum((d - size) * (d + size), 0.0)
        d = np.sqrt(square + along * along)
        return cls(score, along, np.sqrt(square), d, w_norm, float(alpha[0]), float(alpha[1]))

    def __getitem__(self, index: Array) -> "EuclideanPairs":
        arrays = (self.score[index], self.along[index], self.across[index], self.d[index])
        return EuclideanPairs(*arrays, self.w_norm, self.alpha_a, self.alpha_p)

    @property
    def rise(self) -> Array:
        return self.w_norm * self.along

    def gain_at(self, b: Array) -> Array:
        return self.gain(b * self.w_norm)

    def maximum_at(self, b: Array) -> tuple[Array, Array, Array]:
        """The place is (share, shift)."""
        place = self.maximiser(b * self.w_norm)
        return self.score_at(*place), self.transport_cost(*place), np.array(place)

    def _cases(self, n: Array) -> tuple[Array, Array, Array, Array]:
        """Where the maximiser is xⱼ, where it is xᵢ, and otherwise q₁ = (t, −h)."""
        total, excess = self.alpha_a + self.alpha_p, self.alpha_a - self.alpha_p
        squares, cross = total * excess, 2 * n * self.along
        at_j = (n * n + squares) * self.d + self.alpha_a * cross <= 0
        at_i = (n * n - squares) * self.d - self.alpha_p * cross <= 0
        twice = np.where(n > 1e-100 * total, 2 * n, np.inf)
        # Heron's formula keeps h accurate where the two spheres barely meet.
        area = (total + n) * (total - n) * ((n + excess) / twice) * ((n - excess) / twice)
        return at_j, at_i, n / 2 + squares / twice, np.sqrt(np.maximum(area, 0.0))

    def gain(self, n: Array) -> Array:
        """G = sup over x of n·ŵ·(x − xⱼ) − α_A‖x − xᵢ‖ − α_P‖x − xⱼ‖, for 0 ≤ n ≤ α_A + α_P."""
        at_j, at_i, t, h = self._cases(n)
        end_j, end_i = -self.alpha_a * self.d, n * self.along - self.alpha_p * self.d
        inner = np.where(at_j | at_i, -np.inf, t * self.along - h * self.across)
        return np.asarray(np.maximum(np.maximum(end_j, end_i), inner))

    def maximiser(self, n: Array) -> tuple[Array, Array]:
        """(share, shift): G is attained at x = xⱼ + share·(xᵢ − xⱼ) + shift·ŵ."""
        at_j, at_i, t, h = self._cases(n)
        inner = ~(at_j | at_i) & (h > 0) & (self.across > 0)
        nearer_i = n * self.along - self.alpha_p * self.d > -self.alpha_a * self.d
        across, h, n = (np.where(inner, value, 1.0) for value in (self.across, h, n))
        share = np.clip((self.along * h / across + t) / n, 0.0, 1.0)
        shift = share * ((n - t) * across / h - self.along)
        return np.where(inner, share, nearer_i), np.where(inner, shift, 0.0)

    def score_at(self, share: Array, shift: Array) -> Array:
        return np.asarray(self.score + self.w_norm * (share * self.along + shift))

    def transport_cost(self, share: Array, shift: Array) -> Array:
        """α_A‖x − xᵢ‖ + α_P‖x − xⱼ‖."""
        to_i = np.hypot((share - 1) * self.along + shift, (share - 1) * self.across)
        to_j = np.hypot(share * self.along + shift, share * self.across)
        return np.asarray(self.alpha_a * to_i + self.alpha_p * to_j)


class EuclideanGeometry(Geometry):
    """The 2-norm, with no support."""

    def __init__(self, game: Game, theta: Array) -> None:
        super().__init__(game, theta)
        rows, (x_a, x_p, _) = game.rows, game.centred
        self.w_norm = float(norm(theta[: rows.m1], 2))
        self.direction = theta[: rows.m1] / (self.w_norm or 1.0)
        self.height_a, self.height_p = x_a @ self.direction, x_p @ self.direction
        extent = float(game.extent[: rows.m1] @ np.abs(self.direction))
        self.error = game.rounding * (2 * extent + rows.diameter)

    def pairs(
        self, sign: float, offset: Array, i: Array, j: Array, d: Array, alpha: Array
    ) -> EuclideanPairs:
        score = sign * (self.w_norm * self.height_p[j] + offset)
        along = sign * (self.height_a[i] - self.height_p[j])
        return EuclideanPairs.of(score, along, d, self.w_norm, alpha, self.error)

    def moved(self, atoms: Atoms, sign: float, alpha: Array, place: Array) -> Atoms:
        share, shift = place
        sideways = np.outer(sign * shift, self.direction)
        return replace(
            atoms, move=share[:, None] * self.game.rows.span(atoms.i, atoms.j) + sideways
        )

    def curvature(self, side: int, point: Point, atoms: Atoms, mass: Array) -> Array:
        return curvature(self.game, side, point, atoms, mass)
