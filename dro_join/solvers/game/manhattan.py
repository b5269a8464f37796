"""The geometry of a pair in the 1-norm, with or without a support.

G is then a sum over *factors*: each categorical block, and each other column. In each the maximiser
takes one of three points: the labeled row's, the auxiliary row's, or the *corner*, which is the
limit or the level at which w·x is largest. Within a support a moves in the same way, as a pair of
one row with itself at the prices (κ_A·α_A, 0).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dro_join.arrays import Array
from dro_join.evidence.witness import Atoms
from dro_join.problem.support import Support
from dro_join.solvers.game.definition import Game
from dro_join.solvers.game.geometry import Geometry, PairGains

STAY, TO_AUXILIARY, TO_CORNER = 0, 1, 2


class _Lines(NamedTuple):
    """What leaving the labeled row adds to G in each factor, as b·rise − cost.

    The last axis is the factors': all for going to the auxiliary row, and ``far`` for the corner.
    """

    rise: Array
    cost: Array
    far: Array
    far_rise: Array
    far_cost: Array

    def gain(self, b: Array) -> Array:
        best = np.maximum(b[..., None] * self.rise - self.cost, 0.0)
        if len(self.far):
            at_corner = b[..., None] * self.far_rise - self.far_cost
            best[..., self.far] = np.maximum(best[..., self.far], at_corner)
        return np.asarray(best @ np.ones(best.shape[-1]))

    def best(self, b: Array) -> tuple[Array, Array, Array]:
        """Each factor's best point for a list of pairs, with its rise and its cost."""
        rise, cost = np.zeros((2, 3, *self.rise.shape))
        rise[TO_AUXILIARY], cost[TO_AUXILIARY] = self.rise, self.cost
        rise[TO_CORNER][:, self.far], cost[TO_CORNER][:, self.far] = self.far_rise, self.far_cost
        point = (b[:, None] * rise - cost).argmax(axis=0)
        return point, np.choose(point, rise), np.choose(point, cost)


class _Factors:
    """Some columns of (x, a), at which a pair has a row of ``left`` and a row of ``right``.

    In each factor a row has a *height*, its part of the score, and a *position*. Two rows are
    their positions' difference apart, but in a block, whose levels are 2 apart, at most 2.
    """

    def __init__(
        self, left: Array, right: Array, theta: Array, columns: slice, support: Support | None
    ) -> None:
        self.left, self.right, self.theta = left, right, theta[columns]
        limits = np.outer([-np.inf, np.inf], np.ones(len(theta)))
        self.lower, self.upper = (
            one[columns] for one in (limits if support is None else (support.lower, support.upper))
        )
        blocks = [np.array(one) - columns.start for one in support.categorical] if support else []
        self.blocks = [block for block in blocks if 0 <= block[0] < len(self.theta)]
        first, self.code = np.arange(len(self.theta)), np.ones(len(self.theta))
        steepness = np.abs(self.theta)  # the most that a unit of distance adds to the score
        for block in self.blocks:
            first[block], self.code[block] = block[0], 2.0 * np.arange(len(block))
            steepness[block] = np.ptp(self.theta[block]) / 2
        heads, self.factor, sizes = np.unique(first, return_inverse=True, return_counts=True)
        self.order, self.starts = np.argsort(self.factor), np.cumsum(sizes) - sizes
        self.steepness, self.widest = steepness[heads], np.where(sizes > 1, 2.0, np.inf)
        self.at_left, self.at_right = self._described(left), self._described(right)

    def _described(self, table: Array) -> tuple[Array, Array]:
        """Heights, which are measured from one row so that offsets cancel, and positions."""
        terms = (table - self.right[0]) * self.theta, table * self.code
        height, position = (np.add.reduceat(t[:, self.order], self.starts, axis=1) for t in terms)
        return height, position

    def _corner(self, sign: float) -> Array:
        """Where sign·θ·x is largest; infinite in a column that has no limit that way."""
        corner = np.where(sign * self.theta > 0, self.upper, self.lower)
        for block in self.blocks:
            corner[block] = block == block[np.argmax(sign * self.theta[block])]
        return corner

    def lines(self, sign: float, i: Array, j: Array, alpha: Array, steepest: float) -> _Lines:
        """For slopes up to ``steepest``, which reach a corner only where it outruns its price.

        Past the two rows a column leaves both behind, at α_A + α_P for a unit of distance. A third
        level is no farther from one row than the other row's level is, so it adds only max(α).
        """
        (height_i, at_i), (height_j, at_j) = self.at_left, self.at_right
        apart = np.minimum(np.abs(at_i[i] - at_j[j]), self.widest)
        corner = self._corner(sign)
        limited = np.bincount(self.factor, np.isinf(corner)) == 0
        price = np.where(np.isinf(self.widest), alpha.sum(), alpha.max())
        far = np.flatnonzero(limited & (steepest * self.steepness > price))
        height, at = (
            v[0, far] for v in self._described(np.nan_to_num(corner, posinf=0, neginf=0)[None])
        )
        to_i, to_j = (np.minimum(np.abs(v[:, far] - at), self.widest[far]) for v in (at_i, at_j))
        return _Lines(
            sign * (height_i[i] - height_j[j]), (alpha[1] - alpha[0]) * apart,
            far, sign * (height - height_j[:, far])[j],
            alpha[0] * (to_i[i] - apart[..., far]) + alpha[1] * to_j[j],
        )  # fmt: skip

    def moves(self, sign: float, i: Array, j: Array, point: Array) -> Array:
        """From the rows of ``right`` to each factor's point."""
        choices = self.right[j], self.left[i], self._corner(sign)
        return np.asarray(np.choose(point[:, self.factor], choices) - self.right[j])


@dataclass(frozen=True, eq=False)
class ManhattanPairs(PairGains):
    """The pairs (i, j), which broadcast. A place is the slope that has the maximiser."""

    geometry: "ManhattanGeometry"
    sign: float
    score: Array
    i: Array
    j: Array
    d: Array
    alpha_a: float
    alpha_p: float

    def __getitem__(self, index: Array) -> "ManhattanPairs":
        i, j = (np.broadcast_to(v, self.d.shape)[index] for v in (self.i, self.j))
        return replace(self, score=self.score[index], i=i, j=j, d=self.d[index])

    @cached_property
    def _lines(self) -> list[_Lines]:
        return self.geometry.lines(
            self.sign, self.i, self.j, np.array([self.alpha_a, self.alpha_p])
        )

    @property
    def rise(self) -> Array:
        return np.asarray(self.sign * (self.geometry.by_i[self.i] - self.geometry.by_j[self.j]))

    def gain_at(self, b: Array) -> Array:
        return np.asarray(sum((lines.gain(b) for lines in self._lines), -self.alpha_a * self.d))

    def maximum_at(self, b: Array) -> tuple[Array, Array, Array]:
        t, cost = self.score, self.alpha_a * self.d
        for lines in self._lines:
            _, rises, costs = lines.best(b)
            t, cost = t + rises.sum(axis=1), cost + costs.sum(axis=1)
        return t, cost, b[None]


class ManhattanGeometry(Geometry):
    """The 1-norm. ``own`` holds a's factors, if a can move within a support."""

    def __init__(self, game: Game, theta: Array) -> None:
        super().__init__(game, theta)
        rows, support = game.rows, game.problem.support
        self.by_i, self.by_j = (x @ theta[: rows.m1] for x in game.centred[:2])
        self.shared = _Factors(rows.x_a, rows.x_p, theta, slice(0, rows.m1), support)
        self.width, self.own = len(self.shared.starts), None
        if game.atoms_move_a:
            self.own = _Factors(rows.a, rows.a, theta, slice(rows.m1, rows.m1 + rows.m2), support)

    def lines(self, sign: float, i: Array, j: Array, alpha: Array) -> list[_Lines]:
        """The lines of x, then any of a."""
        steepest = self.game.loss.lipschitz
        found = [self.shared.lines(sign, i, j, alpha, steepest)]
        if self.own is not None:
            price = np.array([self.game.options.kappa_a * alpha[0], 0.0])
            found.append(self.own.lines(sign, i, i, price, steepest))
        return found

    def pairs(
        self, sign: float, offset: Array, i: Array, j: Array, d: Array, alpha: Array
    ) -> ManhattanPairs:
        return ManhattanPairs(self, sign, sign * (self.by_j[j] + offset), i, j, d, *alpha.tolist())

    def moved(self, atoms: Atoms, sign: float, alpha: Array, place: Array) -> Atoms:
        i, j = atoms.i, atoms.j
        points = [lines.best(place[0])[0] for lines in self.lines(sign, i, j, alpha)]
        a_move = None if self.own is None else self.own.moves(sign, i, i, points[1])
        return replace(atoms, move=self.shared.moves(sign, i, j, points[0]), a_move=a_move)
