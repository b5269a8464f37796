"""The oracle for "exact" in a norm other than 1 or 2, where the loss is two lines."""

import math

import numpy as np

from dro_join.arrays import Array, dual_exponent, norm, norm_gradient, norm_hessian
from dro_join.solvers.oracles.interface import Response
from dro_join.solvers.oracles.pairs import SweepingOracle
from dro_join.solvers.oracles.shapes import enter_all
from dro_join.solvers.oracles.splits import Splitter
from dro_join.solvers.presolve.cuts import Cuts

# The checker takes a split only if it is strictly inside both balls. So splits are found for an α
# that is smaller by this share of α_A + α_P, some thousand times the rounding error of a norm.
SPLIT_MARGIN = 5e-13


class AnyNormOracle(SweepingOracle):
    """A line's supremum over x is its value at xⱼ plus G. Every option has the weight 1."""

    @property
    def _slopes(self) -> Array:
        """Each option's derivative in the score."""
        return np.asarray(self.direction * self.pieces.steepest)

    def _splitter(self, slope: float, alpha: Array) -> Splitter:
        return Splitter(slope * self.theta_1, alpha[0], alpha[1], self.shared.p)

    def sweep(
        self, by_row: Array, by_column: Array, rows: Array, d: Array, paid: tuple[Array, Array]
    ) -> None:
        x_a, x_p = self.shared.points.values()
        span = (x_a[rows, None] - x_p).reshape(d.size, -1)
        for o, slope in enumerate(self._slopes):
            line = self.pieces.steepest[o] * (self.base_a[o][rows, None] + self.base_p[o])
            line -= paid[0][o][rows, None] + paid[1][o]
            splitter = self._splitter(slope, self.alpha)
            end, split = splitter.at_ends(span)
            excess = line + splitter.value(span, end).reshape(d.shape)
            # Only pairs that might enter their row's list are solved in full.
            known = np.sort(np.hstack([by_row[rows, :, 0], excess]), axis=1)
            floor = known[:, -by_row.shape[1], None]
            k = np.flatnonzero(line + (split * span).sum(axis=1).reshape(d.shape) > floor)
            excess.flat[k] = line.flat[k] + splitter.value(span[k], splitter.solve(span[k])[0])
            enter_all(by_row, by_column, rows, o, excess)

    def maximisers(self, rows: Array, option: Array, hint: Array) -> Cuts:
        move = self.span(rows)
        for o, slope in enumerate(self._slopes):
            move[option == o] = self._splitter(slope, self.alpha).solve(move[option == o])[0]
        return self.atoms(rows, option, move)

    def splits(self) -> Array:
        """``Side.splits``: every pair's q₁ for the line that falls with the score, and the
        other."""
        x_a, x_p = self.shared.points.values()
        span, found = x_a[:, None] - x_p, []
        for slope in (self._slopes.min(), self._slopes.max()):
            size = abs(slope) * float(norm(self.theta_1, dual_exponent(self.shared.p)))
            less = min(SPLIT_MARGIN * self.alpha.sum(), max(self.alpha.sum() - size, 0.0) / 2)
            splitter = self._splitter(slope, np.maximum(self.alpha - less, 0.0))
            found.append(splitter.solve(span.reshape(-1, span.shape[2]))[1].reshape(span.shape))
        return np.stack(found, axis=2)

    @property
    def smooth(self) -> bool:
        return self.shared.p < math.inf

    def response(self, cuts: Cuts, slope: Array, index: Array) -> Response:
        """M is the inverse of α_A·∇²‖x − xᵢ‖ + α_P·∇²‖x − xⱼ‖. An atom at either row stays
        there."""
        p, width = self.shared.p, self.game.moving
        from_i, from_j = cuts.move - self.span(cuts.rows), cuts.move
        to_i, to_j = norm(from_i, p), norm(from_j, p)
        k = index[(np.minimum(to_i, to_j) > 1e-9 * (to_i + to_j))[index]]
        bend = self.alpha[0] * norm_hessian(from_i[k], p) + self.alpha[1] * norm_hessian(
            from_j[k], p
        )
        values, vectors = np.linalg.eigh(bend)
        # A flat maximum has unbounded curvature over a vanishing range, which cuts describe better.
        values = np.maximum(
            values, 1e-7 * (self.alpha[0] / to_i[k] + self.alpha[1] / to_j[k])[:, None]
        )
        m = width if self.game.model is None else 0
        in_theta = self._slopes[cuts.option[k], None, None] * np.eye(width)[:, :m]
        in_alpha = [-norm_gradient(offset[k], p)[:, :, None] for offset in (from_i, from_j)]
        rows = np.einsum("kxt,kxz->tkz", vectors, np.concatenate([in_theta, *in_alpha], axis=2))
        nothing = np.zeros(len(k))  # a line has no curvature of its own for t to act on
        return Response(
            k, 1 / values.T, rows, np.zeros((len(k), m + 2)), nothing, nothing, np.zeros((m, m))
        )
