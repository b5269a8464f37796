"""The run's variables z, and the conic constraints G·z + h ∈ K that they are kept within."""

import math

import numpy as np

from dro_join.arrays import Array, dual_exponent, norm, norm_gradient
from dro_join.solvers.interior.cones import Cones
from dro_join.solvers.presolve.cone import NormBound
from dro_join.solvers.presolve.game import Game, Point

# Every constraint on θ is loosened by this share of its limit, or of a coefficient's usual size, so
# that equal bounds too have an interior. A point is clipped to the true ones before it counts.
LOOSENING = 1e-11


class Variables:
    """z is the free part of ``Point.vector``, then a bound on |θₖ| for each term of a 1-norm, in
    the cone or in the penalty. The penalty is ``linear``·z + z·``quadratic``·z/2.

    ``first`` is z at the start, and ``own[s]`` the entries that side s depends on. A norm other
    than 1, 2 and ∞ is stood in for by the ellipsoid that osculates it at the current θ.
    """

    def __init__(self, game: Game, start: Point, mu: float) -> None:
        self.game, self.start, penalty = game, start, game.penalty
        size, count, free = len(start.theta), len(game.tables), game.free
        bounds = game.bounds if game.model is None else []
        summed = [bound.columns for bound in bounds if bound.p == math.inf]
        penalised = np.flatnonzero(game.free_theta[:-1] & (penalty.l1 > 0))
        lifted = np.unique(np.concatenate([penalised, *summed]))
        axes = np.eye(len(free) + len(lifted) + 1)  # the last coordinate is the constant 1
        above, one = dict(zip(lifted.tolist(), axes[len(free) : -1], strict=True)), axes[-1]
        blocks = [[above[k] + sign * axes[k]] for k in above for sign in (1, -1)]
        margin = np.full(len(lifted), mu / (4 * penalty.l1 * len(lifted)) if penalty.l1 else np.inf)

        self.unit = game.frame.score_unit / np.where(game.frame.extent > 0, game.frame.extent, 1.0)
        signs, limits = penalty.inequalities
        rows = signs @ penalty.rows
        limits = limits + LOOSENING * np.maximum(
            np.abs(limits), np.abs(rows) @ self.unit.clip(0, 1)
        )
        self.on_theta = slice(len(blocks), len(blocks) + len(limits))
        blocks += [[row] for row in np.outer(limits, one) - rows @ axes[:size]]

        self._ellipsoids: list[tuple[int, NormBound]] = []
        for s, side in enumerate(game.sides if game.alpha is None else ()):
            alpha = axes[size + s * len(game.budget) :][:count]
            blocks += [[face] for face in side.faces @ alpha]
            normals, least = game.cone(s, start.theta)
            blocks += [[row] for row in (normals @ alpha - np.outer(least, one))[len(bounds) :]]
            for b, bound in enumerate(bounds):
                head, columns = bound.kappa @ alpha / side.c.max(), bound.columns
                if bound.p == 1:
                    for k, (rising, falling) in zip(columns, bound.growth.T, strict=True):
                        blocks += [[head + falling * axes[k]], [head - rising * axes[k]]]
                elif bound.p == math.inf:
                    blocks.append([head - game.loss.lipschitz * sum(above[k] for k in columns)])
                    room = (normals[b] @ start.prices[s, :count] - least[b]) / side.c.max()
                    k = np.searchsorted(lifted, columns)
                    margin[k] = margin[k].clip(max=room / (4 * game.loss.lipschitz * len(k)))
                else:
                    if bound.p != 2:
                        self._ellipsoids.append((sum(map(len, blocks)), bound))
                    blocks.append([head, *game.loss.lipschitz * axes[columns]])

        matrix = np.reshape([row for block in blocks for row in block], (-1, len(axes)))
        self.cones = Cones([len(block) for block in blocks])
        self.G = matrix[:, :-1][:, np.append(free, np.ones(len(lifted), dtype=bool))]
        self.h = matrix[:, : len(free)] @ (start.vector * ~free) + matrix[:, -1]
        self.first = np.append(start.vector[free], np.abs(start.theta[lifted]) + margin)
        self.width, prices = int(game.free_theta.sum()), int(game.free_prices.sum())
        self.own = [
            np.append(np.arange(self.width), self.width + s * prices + np.arange(prices))
            for s in range(len(game.sides))
        ]
        rates = prices - count * (game.alpha is None)
        self.gammas = np.concatenate([own[len(own) - rates :] for own in self.own])
        self.linear, ridge = np.zeros((2, len(self.first)))
        self.linear[free.sum() :] = penalty.l1 * np.isin(lifted, penalised)
        ridge[: game.free_theta[:-1].sum()] = penalty.l2
        self.quadratic = np.diag(ridge)
        self.osculate(self.first)

    def point(self, z: Array) -> Point:
        vector = self.start.vector
        vector[self.game.free] = z[: self.game.free.sum()]
        return self.start.at(vector)

    def inside(self, z: Array, dz: Array) -> bool:
        """Whether a step keeps a tenth of the room that the ellipsoids promise it."""
        after = self.G @ (z + dz) + self.h
        for head, bound in self._ellipsoids:
            promised = after[head] - np.linalg.norm(after[head + 1 :][: len(bound.columns)])
            if after[head] - bound.size(self.point(z + dz).theta) < 0.1 * promised:
                return False
        return True

    def osculate(self, z: Array) -> None:
        """Make each ellipsoid ‖R·θ‖₂ share the true norm's value and two derivatives at z.

        R is turned so that R·θ keeps its direction, to which the cone's multiplier is matched.
        """
        for head, bound in self._ellipsoids:
            theta, q = z[bound.columns], dual_exponent(bound.p)
            if not theta.any():
                continue
            # Far from the boundary steps are long, and the curvature is that of their whole range.
            room = 1 - bound.size(self.point(z).theta) / (self.G[head] @ z + self.h[head])
            gradient, unit = norm_gradient(theta, q), theta / norm(theta, q)
            diagonal = np.minimum(unit**2 + max(room, 1e-12), 1.0) ** (q / 2 - 1)
            pull = diagonal * unit
            bend = (q - 1) * (np.diag(diagonal) - np.outer(pull, pull) / (pull @ unit))
            values, vectors = np.linalg.eigh(np.outer(gradient, gradient) + bend)
            root = self.game.loss.lipschitz * (vectors * np.sqrt(values.clip(0))) @ vectors.T
            entries = np.ix_(head + 1 + np.arange(len(theta)), bound.columns)
            old, new = (v / np.linalg.norm(v) for v in (self.G[entries] @ theta, root @ theta))
            both = old + new
            turned = root - np.outer(both, both @ root) / (1 + old @ new)
            self.G[entries] = turned + 2 * np.outer(old, new @ root)
