"""The geometry of a pair in a norm other than 1 or 2, for the lines of a piecewise linear loss."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from dro_join.arrays import Array, dual_exponent, norm
from dro_join.evidence.witness import Atoms
from dro_join.solvers.game.definition import Game, Point
from dro_join.solvers.game.geometry import Geometry, PairGains
from dro_join.solvers.game.splits import Splitter, gradient, hessian

# The checker takes a split only if it is strictly inside both balls. So splits are found for an α
# that is smaller by this share of α_A + α_P, some thousand times the rounding error of a norm.
SPLIT_MARGIN = 5e-13


@dataclass(frozen=True, eq=False)
class AnyNormPairs(PairGains):
    """Pairs with their ``span`` xᵢ − xⱼ, for use at one slope. A place is the move itself."""

    score: Array
    span: Array
    d: Array
    w: Array
    p: float
    alpha_a: float
    alpha_p: float
    _solved: dict[float, tuple[Array, Array]] = field(default_factory=dict, init=False)

    def __getitem__(self, index: Array) -> "AnyNormPairs":
        return replace(self, score=self.score[index], span=self.span[index], d=self.d[index])

    @property
    def rise(self) -> Array:
        return np.asarray(self.span @ self.w)

    def _splitter(self, b: Array) -> Splitter:
        return Splitter(np.max(b, initial=0.0) * self.w, self.alpha_a, self.alpha_p, self.p)

    def _solve(self, b: Array) -> tuple[Array, Array]:
        slope = float(np.max(b, initial=0.0))
        if slope not in self._solved:
            self._solved[slope] = self._splitter(b).solve(self.span)
        return self._solved[slope]

    def gain_at(self, b: Array) -> Array:
        return np.asarray((self._solve(b)[1] * self.span).sum(axis=1))

    def gain_below(self, b: Array) -> Array:
        return np.asarray(np.maximum(-self.alpha_a * self.d, b * self.rise - self.alpha_p * self.d))

    def gain_above(self, b: Array) -> Array:
        if not b:
            return self.gain_below(b)
        span = self.span.reshape(-1, len(self.w))
        return np.asarray(
            (self._splitter(b).at_ends(span)[1] * span).sum(axis=1).reshape(self.d.shape)
        )

    def maximum_at(self, b: Array) -> tuple[Array, Array, Array]:
        u = self._solve(b)[0]
        cost = self.alpha_a * norm(u - self.span, self.p) + self.alpha_p * norm(u, self.p)
        return self.score + u @ self.w, cost, u.T


class AnyNormGeometry(Geometry):
    """Any norm, with no support."""

    def __init__(self, game: Game, theta: Array) -> None:
        super().__init__(game, theta)
        self.rows, self.width = game.rows, game.rows.m1
        self.theta_1 = theta[: self.width]
        self.by_j = game.centred[1] @ self.theta_1

    def pairs(
        self, sign: float, offset: Array, i: Array, j: Array, d: Array, alpha: Array
    ) -> AnyNormPairs:
        score, span = sign * (self.by_j[j] + offset), self.rows.span(i, j)
        return AnyNormPairs(score, span, d, sign * self.theta_1, self.rows.p, *alpha.tolist())

    def moved(self, atoms: Atoms, sign: float, alpha: Array, place: Array) -> Atoms:
        return replace(atoms, move=place.T)

    def splits(self, slope: float, alpha: Array) -> Array:
        """Every pair's q₁ for q = slope·θ₁, of shape (n_A, n_P, m₁)."""
        rows, q = self.rows, slope * self.theta_1
        room = max(alpha.sum() - float(norm(q, dual_exponent(rows.p))), 0.0)
        alpha_a, alpha_p = np.maximum(alpha - min(SPLIT_MARGIN * alpha.sum(), room / 2), 0.0)
        span = rows.x_a[:, None] - rows.x_p
        splitter = Splitter(q, alpha_a, alpha_p, rows.p)
        return splitter.solve(span.reshape(-1, rows.m1))[1].reshape(span.shape)

    def curvature(self, side: int, point: Point, atoms: Atoms, mass: Array) -> Array | None:
        """Σ mass·φ_zx(−φ_xx)⁻¹φ_xz for φ = b·t − α_A‖x − xᵢ‖ − α_P‖x − xⱼ‖, off the pair's ends."""
        game, m1, p = self.game, self.width, self.rows.p
        if p == math.inf or atoms.move is None:
            return None
        span = self.rows.span(atoms.i, atoms.j)
        nearest = np.minimum(norm(atoms.move - span, p), norm(atoms.move, p))
        inner = np.flatnonzero(nearest > 1e-9 * norm(span, p))
        from_i, from_j, atoms = (atoms.move - span)[inner], atoms.move[inner], atoms[inner]
        slope = game.loss.sign(atoms.y) * game.loss.derivative(
            game.margins(side, atoms, self.theta)
        )
        pulls = (-gradient(v, p)[..., None] for v in (from_i, from_j))
        mixed = np.concatenate([slope[:, None, None] * np.eye(m1), *pulls], axis=2)
        alpha_a, alpha_p = point.prices[side, :2]
        # A flat maximum has unbounded curvature over a vanishing range; cuts describe it better.
        floor = 1e-7 * (alpha_a / norm(from_i, p) + alpha_p / norm(from_j, p))
        bend = alpha_a * hessian(from_i, p) + alpha_p * hessian(from_j, p)
        response = np.linalg.solve(bend + floor[:, None, None] * np.eye(m1), mixed)
        block = np.tensordot(mass[inner, None, None] * mixed, response, ((0, 1), (0, 1)))
        index = np.append(np.arange(m1), len(point.theta) + 4 * side + np.arange(2))
        total = np.zeros((len(point.vector),) * 2)
        total[np.ix_(index, index)] = (block + block.T) / 2
        return total
