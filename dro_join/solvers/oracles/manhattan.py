"""The oracle for "exact" in the 1-norm, with or without a support.

At a slope b of the loss the best x is found one *factor* at a time: each categorical block, and
each other column. In each it is at one of three points: the labeled row's, the auxiliary row's, or
the *corner*, which is the limit or the level at which u is largest. Within a support a moves in the
same way, as a pair of one row with itself at the prices (κ_A·α_A, 0).
"""

import math

import numpy as np

from dro_join.arrays import Array
from dro_join.solvers.compiled import inner, kernel
from dro_join.solvers.oracles.pairs import SweepingOracle
from dro_join.solvers.oracles.shapes import COARSE, enter, lines_above, value
from dro_join.solvers.presolve.cuts import Cuts
from dro_join.solvers.presolve.game import Game, Point


@inner
def _lines(
    lines: Array, of_i: Array, of_j: Array, factors: Array, a: float, p: float, direction: float
) -> None:
    """What leaving the labeled row adds to u, and costs, in each factor.

    ``lines`` gets (rise, cost) for the auxiliary row's point, then for the corner. A row has a
    height, its part of the score, and a position in each factor; those of a come last, and only in
    ``of_i``. ``factors`` has the corner's height and position, the widest distance, and κ.
    """
    for f in range(len(factors)):
        shared = f < len(of_j)
        height_i, at_i = of_i[f, 0], of_i[f, 1]
        height_j, at_j = (of_j[f, 0], of_j[f, 1]) if shared else (height_i, at_i)
        height, at, widest, kappa = factors[f, 0], factors[f, 1], factors[f, 2], factors[f, 3]
        apart = min(abs(at_i - at_j), widest)
        lines[f, 0], lines[f, 1] = direction * (height_i - height_j), (p - a) * apart
        lines[f, 2], lines[f, 3] = 0.0, math.inf
        if abs(at) < math.inf:
            lines[f, 2] = direction * (height - height_j)
            lines[f, 3] = kappa * a * (min(abs(at_i - at), widest) - apart)
            lines[f, 3] += p * min(abs(at_j - at), widest) if shared else 0.0


@inner
def _choose(lines: Array, b: float, choice: Array) -> tuple[float, float, float]:
    """Each factor's best point at slope b, numbered as above from 0.

    Returns their rise and cost, and the next slope at which a choice changes.
    """
    total_rise, total_cost, change = 0.0, 0.0, math.inf
    for f in range(len(lines)):
        rise, cost, choice[f] = 0.0, 0.0, 0
        for k in range(2):
            if b * lines[f, 2 * k] - lines[f, 2 * k + 1] > b * rise - cost:
                rise, cost, choice[f] = lines[f, 2 * k], lines[f, 2 * k + 1], k + 1
        for k in range(3):
            other, price = (lines[f, 2 * k], lines[f, 2 * k + 1]) if k < 2 else (0.0, 0.0)
            if other > rise and (price - cost) / (other - rise) > b:
                change = min(change, (price - cost) / (other - rise))
        total_rise, total_cost = total_rise + rise, total_cost + cost
    return total_rise, total_cost, change


@kernel
def _sweep(
    by_row: Array, by_column: Array, rows: Array, distance: Array, option: int, piece: Array,
    terms_a: Array, terms_p: Array, of_a: Array, of_p: Array, factors: Array, knots: Array,
) -> None:  # fmt: skip
    """Offer the lists one option of the pairs of these rows. The hint is the maximiser's slope.

    ``piece`` is (shape, steepest, a, p, direction, weight), and the ``terms`` of a table are each
    row's base and what it pays. Lines (b, height) above the piece screen each pair. Between the
    knots that pass, every point that is best at some slope is tried.
    """
    shape, steepest, a, p, direction = int(piece[0]), piece[1], piece[2], piece[3], piece[4]
    weight, count, lines = piece[5], knots.shape[1], np.empty((len(factors), 4))
    bound, choice = np.empty(count), np.empty(len(factors), np.int64)
    for r in range(len(rows)):
        i = rows[r]
        for j in range(distance.shape[1]):
            paid = terms_a[1, i] + terms_p[1, j] + weight * a * distance[r, j]
            floor = (min(by_row[i, -1, 0], by_column[j, -1, 0]) + paid) / weight
            if floor == math.inf:
                continue
            u_j = terms_a[0, i] + terms_p[0, j]
            _lines(lines, of_a[i], of_p[j], factors, a, p, direction)
            for k in range(count):
                bound[k] = knots[1, k] + knots[0, k] * u_j
            for f in range(len(lines)):
                rise, cost, far_rise, far_cost = lines[f, 0], lines[f, 1], lines[f, 2], lines[f, 3]
                for k in range(count):
                    b = knots[0, k]
                    bound[k] += max(0.0, b * rise - cost, b * far_rise - far_cost)
            b, last = math.inf, -1.0
            for k in range(count):
                if bound[k] > floor:
                    b, last = min(b, knots[0, max(k - 1, 0)]), knots[0, min(k + 1, count - 1)]
            best, hint = -math.inf, 0.0
            while b <= last:
                rise, cost, change = _choose(lines, b, choice)
                net = value(shape, steepest, u_j + rise) - cost
                if net > best:
                    best, hint = net, b
                b = change * (1 + 1e-12)
            enter(by_row, i, weight * best - paid, j, option, hint)
            enter(by_column, j, weight * best - paid, i, option, hint)


@kernel
def _choices(
    rows: Array, slope: Array, piece: Array, of_a: Array, of_p: Array, factors: Array
) -> Array:
    """Each factor's best point, for a list of pairs."""
    lines, choice = np.empty((len(factors), 4)), np.empty((len(rows), len(factors)), np.int64)
    for k in range(len(rows)):
        _lines(lines, of_a[rows[k, 0]], of_p[rows[k, 1]], factors, piece[2], piece[3], piece[4])
        _choose(lines, slope[k], choice[k])
    return choice


class ManhattanOracle(SweepingOracle):
    """Two rows are their positions' difference apart in a factor; but in a categorical block,
    whose levels are 2 apart, at most 2."""

    def __init__(self, game: Game, side: int, point: Point) -> None:
        super().__init__(game, side, point)
        support, self.m1, self.theta = game.support, len(self.theta_1), point.theta[: game.moving]
        own = [block.points[0] for block in game.blocks if block.columns[-1] < game.moving]
        self.x_a, self.x_p = np.hstack(own), self.shared.points[1]
        self.limits = np.outer([-np.inf, np.inf], np.ones(game.moving))
        self.categories: list[list[int]] = []
        if support is not None:
            self.limits = np.array([support.lower, support.upper])[:, : game.moving]
            self.categories = [list(one) for one in support.categorical if one[0] < game.moving]
        first, self.code = np.arange(game.moving), np.ones(game.moving)
        for block in self.categories:
            first[block], self.code[block] = block[0], 2.0 * np.arange(len(block))
        heads, self.factor, sizes = np.unique(first, return_inverse=True, return_counts=True)
        self.widest = np.where(sizes > 1, 2.0, np.inf)
        self.kappa = np.where(heads < self.m1, 1.0, game.blocks[-1].kappa[0])
        self.of_a, self.of_p = self._described(self.x_a), self._described(self.x_p)

    def _described(self, table: Array) -> Array:
        """(height, position) of each row in each factor. Heights are taken from one row."""
        width = table.shape[1]
        terms = [(table - self.x_a[0, :width]) * self.theta[:width], table * self.code[:width]]
        order = np.argsort(self.factor[:width], kind="stable")
        starts = np.flatnonzero(np.diff(self.factor[order], prepend=-1))
        sums = np.add.reduceat(np.stack(terms, axis=2)[:, order], starts, axis=1)
        return np.ascontiguousarray(sums)

    def _corner(self, direction: float) -> Array:
        """Where u is largest; infinite in a column that has no limit that way."""
        corner = np.where(direction * self.theta > 0, self.limits[1], self.limits[0])
        for block in self.categories:
            corner[block] = np.eye(len(block))[np.argmax(direction * self.theta[block])]
        return np.asarray(corner)

    def _arguments(self, o: int) -> tuple[Array, Array]:
        """The kernels' ``piece`` and ``factors`` for an option."""
        pieces, corner = self.pieces, self._corner(self.direction[o])
        far = self._described(np.where(np.isinf(corner), 0.0, corner)[None])[0]
        far[self.factor[np.isinf(corner)], 1] = np.inf
        prices = self.alpha / pieces.weight[o]
        piece = [pieces.shape[o], pieces.steepest[o], *prices, self.direction[o], pieces.weight[o]]
        return np.array(piece), np.column_stack([far, self.widest, self.kappa])

    def sweep(
        self, by_row: Array, by_column: Array, rows: Array, d: Array, paid: tuple[Array, Array]
    ) -> None:
        for o, shape in enumerate(self.pieces.shape.tolist()):
            piece, factors = self._arguments(o)
            _sweep(
                by_row, by_column, rows, d, o, piece, np.array([self.base_a[o], paid[0][o]]),
                np.array([self.base_p[o], paid[1][o]]), self.of_a, self.of_p, factors,
                lines_above(shape, self.pieces.steepest[o], COARSE).T.copy(),
            )  # fmt: skip

    def maximisers(self, rows: Array, option: Array, hint: Array) -> Cuts:
        at_i = self.x_a[rows[:, 0]]
        at_j = np.hstack([self.x_p[rows[:, 1]], at_i[:, self.m1 :]])
        move = np.empty_like(at_i)
        for o in range(len(self.direction)):
            k, (piece, factors) = np.flatnonzero(option == o), self._arguments(o)
            choice = _choices(rows[k], hint[k], piece, self.of_a, self.of_p, factors)
            points = at_j[k], at_i[k], self._corner(self.direction[o])
            move[k] = np.choose(choice[:, self.factor], points) - at_j[k]
        return self.atoms(rows, option, move)
