"""The oracle for "exact" in the 2-norm, and for a branch in any norm.

A branch is the case in which leaving the home row is too dear for any gain.
"""

import math

import numpy as np

from dro_join.arrays import Array, norm
from dro_join.solvers.oracles import plane
from dro_join.solvers.oracles.interface import Response
from dro_join.solvers.oracles.pairs import SweepingOracle
from dro_join.solvers.oracles.shapes import (
    COARSE,
    CONCAVE,
    LINE,
    ROUGH,
    SOFTPLUS,
    STEP,
    grid,
    lines_above,
)
from dro_join.solvers.presolve.cuts import Cuts
from dro_join.solvers.presolve.game import Game, Point

PROHIBITIVE = 1e150
CLEARANCE = 8.0  # an atom passes the decision boundary by this many rounding errors of a score


class EuclideanOracle(SweepingOracle):
    """``axis`` is θ₁/n with n = ‖θ₁‖₂, and ``prices`` each option's α/weight."""

    def __init__(self, game: Game, side: int, point: Point) -> None:
        super().__init__(game, side, point)
        self.n = math.hypot(*self.theta_1)
        self.axis = self.theta_1 / self.n if self.n else np.zeros_like(self.theta_1)
        given = self.alpha if game.alpha is None else game.alpha[side]
        if game.moving and given is not self.alpha and np.allclose(given, self.alpha, 1e-13, 0):
            # Not the α that clears the cone by a rounding: at its boundary, costs move by the root.
            self.alpha = given
        self.prices = self.alpha / self.pieces.weight[:, None]
        if not game.moving:
            self.prices[:, game.sides[side].home[0]] = PROHIBITIVE
        self.clearance = 0.0
        if not game.loss.convex:  # the step is at t ≥ 0, so on its mirror image u must be above 0
            self.clearance = CLEARANCE * game.frame.score_error(point.theta)
            self.base_a -= 1e-300 * (self.pieces.orientation < 0)[:, None]

    def sweep(
        self, by_row: Array, by_column: Array, rows: Array, d: Array, paid: tuple[Array, Array]
    ) -> None:
        pieces, wide = self.pieces, self.game.moving > 1
        for o, shape in enumerate(pieces.shape.tolist()):
            steepest, (a, p), unit = pieces.steepest[o], self.prices[o], self.n or 1.0
            piece = [shape, steepest, self.n, a, p, pieces.weight[o], wide, self.clearance]
            terms_a = self.base_a[o], self.score_a * (self.direction[o] / unit), paid[0][o]
            terms_p = self.base_p[o], self.score_p * (self.direction[o] / unit), paid[1][o]
            rough, fine = (self._lines(shape, steepest, a + p, k) for k in (ROUGH, COARSE))
            slopes, heights, lifts = grid(shape, steepest) if shape < CONCAVE else grid(LINE, 0.0)
            plane.sweep(
                by_row, by_column, rows, d, o, np.array(piece), np.array(terms_a),
                np.array(terms_p), rough, fine, np.column_stack([slopes, heights]), lifts,
            )  # fmt: skip

    def _lines(self, shape: int, steepest: float, price: float, stride: int) -> Array:
        """Lines (b, height) whose largest is above a convex piece, or each of which is above a
        piece of an audit. G is finite only up to b·n = ``price``."""
        if shape < CONCAVE:
            return lines_above(shape, steepest, stride)
        slopes, heights, _ = grid(SOFTPLUS, 1.0)
        lines = np.column_stack([slopes[::stride], -heights[::stride]])
        if shape == STEP:
            lines[:, 0] *= price / self.n if self.n else 0.0
            lines[:, 1] = 1.0
        return np.asarray(lines[lines[:, 0] * self.n <= price])

    def _plane(self, rows: Array) -> tuple[Array, Array, Array]:
        """Each pair's span xᵢ − xⱼ, its part along θ₁, and the vector across."""
        span = self.span(rows)
        along = span @ self.axis
        return span, along, span - along[:, None] * self.axis

    def maximisers(self, rows: Array, option: Array, hint: Array) -> Cuts:
        if not self.game.moving:
            return super().maximisers(rows, option, hint)
        pieces, direction = self.pieces, self.direction[option]
        span, along, across = self._plane(rows)
        along, across = direction * along, norm(across, 2) * (self.game.moving > 1)
        pairs = np.array([
            pieces.shape[option], pieces.steepest[option],
            self.base_a[option, rows[:, 0]] + self.base_p[option, rows[:, 1]],
            along, across, norm(span, 2), np.full(len(rows), self.n), *self.prices[option].T,
        ])  # fmt: skip
        share, x = plane.locate(pairs, np.array(hint), self.clearance)
        shift = direction * (x - share * along)
        return self.atoms(rows, option, share[:, None] * span + shift[:, None] * self.axis)

    @property
    def smooth(self) -> bool:
        return self.game.moving > 1 and self.pieces.shape.max() < CONCAVE

    def hints(self, option: Array, t: Array) -> Array:
        return np.asarray(self.pieces.orientation[option] * t)

    def response(self, cuts: Cuts, slope: Array, index: Array) -> Response:
        """With unit vectors e_A and e_P from the rows to x, at an angle γ, and λ = distance/α,

            v·M·v = (λ_A·(v·e_P)² + λ_P·(v·e_A)²)/sin²γ + ‖v⊥‖²·λ_A·λ_P/(λ_A + λ_P),

        where v⊥ is the part of v off the pair's plane. An atom at either row stays there.
        """
        (a, p), m = self.alpha, self.game.moving if self.game.model is None else 0
        q = np.abs(cuts.c * slope) * self.n
        k = index[(q[index] > abs(a - p)) & (q[index] < a + p)]
        q, option = q[k], cuts.option[k]
        _, along, normal = self._plane(cuts.rows[k])
        across, direction = norm(normal, 2), self.direction[option]
        t = (a - p) * (a + p) / (2 * q) + q / 2
        h = np.sqrt((a + p - q) * (a + p + q) * (q - a + p) * (q + a - p)) / (2 * q)
        lambda_p = (direction * along + across / h * t) / q
        lambda_a = across / h - lambda_p
        inner = np.flatnonzero((lambda_a > 0) & (lambda_p > 0))
        q, t, h, lambda_a, lambda_p = (v[inner] for v in (q, t, h, lambda_a, lambda_p))
        normal = normal[inner, :m] / across[inner, None]

        # J = b·δθ₁ − e_A·δα_A − e_P·δα_P, with b = c·f′·∂t/∂s. Its rows are along e_A, e_P, normal.
        b = q / (self.n or 1.0)
        sideways = (b * h * direction[inner])[:, None] * normal
        cos = (t * (q - t) - h * h) / (a * p)
        rows = np.zeros((3, len(q), m + 2))
        rows[0, :, :m] = (np.outer(b * t, self.axis[:m]) - sideways) / a
        rows[1, :, :m] = (np.outer(b * (q - t), self.axis[:m]) + sideways) / p
        rows[2, :, :m] = normal
        rows[0, :, m], rows[0, :, m + 1], rows[1, :, m], rows[1, :, m + 1] = -1, -cos, -cos, -1
        off_plane = b * b * lambda_a * lambda_p / (lambda_a + lambda_p) * (m > 2)
        sin2 = (h * q / (a * p)) ** 2
        weights = np.array([lambda_p / sin2, lambda_a / sin2, -off_plane])
        w = self.n * self.pieces.orientation[option[inner]] * np.array([t / a, (q - t) / p])
        return Response(
            k[inner], weights, rows, np.einsum("tk,tkz->kz", weights[:2] * w, rows[:2]),
            (weights[:2] * w * w).sum(axis=0), off_plane,
            np.eye(m) - np.outer(self.axis[:m], self.axis[:m]),
        )  # fmt: skip
