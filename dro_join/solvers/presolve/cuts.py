"""Atoms as the solvers hold them: one constraint each, in a struct of arrays."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dro_join.arrays import Array, norm
from dro_join.solvers.presolve.game import Game, Point


class Columns:
    """A dataclass whose fields are all indexed alike, so that it can be sliced and joined."""

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, index: Array) -> Self:
        """The entries at these positions."""
        return type(self)(*(column.take(index, axis=0) for column in vars(self).values()))

    def take(self, index: Array, axis: int = 0) -> Self:
        """The same, under NumPy's name, so that one such struct can be a field of another."""
        return self[index]

    def replaced(self, index: Array, others: Self) -> Self:
        """With other entries in these places."""
        columns = [column.copy() for column in vars(self).values()]
        for column, new in zip(columns, vars(others).values(), strict=True):
            column[index] = new
        return type(self)(*columns)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """One after another."""
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(
            same[0].joined(same) if isinstance(same[0], Columns) else np.concatenate(same)
            for same in columns
        ))  # fmt: skip


@dataclass(frozen=True, eq=False)
class Cuts(Columns):
    """Atom k is the constraint  cₖ·f(tₖ) − spendₖ·ω ≤ Σ ψ[memberₖ],  tₖ = gradientₖ·θ + targetₖ.

    Attributes
    ----------
    rows : (atoms, tables)
        The row of each table that the atom comes from.
    option : (atoms,)
        cell·pieces + piece. The *cell* is 2·group + 1[y = +1], or 0 if y is real. The *piece* is
        the end of the loss's range of slopes that the atom was found for, if there are two.
    y, move : (atoms,) and (atoms, ``Game.moving``)
        Its label, and its leading columns less those of their blocks' home rows.
    member : (atoms, marginals)
        Its class in each marginal, as an index into ``Game.mass`` and the potentials ψ.
    line : (atoms,)
        The slope b if the atom stands for the line b·t + H(b) in place of f, and otherwise NaN.
    c, target, gradient : (atoms,), (atoms,) and (atoms, free entries of θ)
    spend : (atoms, prices)
        What a unit of its mass uses of each radius, and of each rate.
    """

    rows: Array
    option: Array
    y: Array
    move: Array
    member: Array
    line: Array
    c: Array
    target: Array
    gradient: Array
    spend: Array

    @classmethod
    def of(cls, game: Game, side: int, rows: Array, option: Array, y: Array, move: Array) -> Self:
        """These atoms' constraints."""
        own, cell = game.sides[side], option // game.pieces
        z, spend = np.ones((len(y), len(game.free_theta))), np.zeros((len(y), len(game.budget)))
        for block, points, home in zip(game.blocks, game.frame.centred, own.home, strict=True):
            moves = block.columns[-1] < game.moving
            shift = move[:, block.index] if moves else 0.0
            z[:, block.index] = points[home].take(rows[:, home], axis=0) + shift
            if moves or len(points) > 1:
                start = block.points[home].take(rows[:, home], axis=0)
                for k, x in block.points.items():
                    span = 0.0 if k == home else x.take(rows[:, k], axis=0) - start
                    if moves or k != home:
                        spend[:, k] += _priced(
                            block.kappa[k], norm(np.asarray(shift - span), block.p)
                        )
        for k, table in enumerate(game.tables):
            if table.y is not None:
                change = np.abs(y - table.y[rows[:, k]]) / (1 if game.loss.real_label else 2)
                spend[:, k] += _priced(table.y_cost, change)
        if game.fairness:
            z[:, -2] = cell // 2
            spend[:, 0] += _priced(game.fairness.cost, cell // 2 != game.fairness.group[rows[:, 0]])
            spend[:, -2], spend[:, -1] = cell == 1, cell == 3

        z *= game.loss.sign(y)[:, None]
        c, target = own.c[cell], game.loss.argument(y - game.frame.y_centre, np.zeros(len(y)))
        if game.model is not None:
            theta = game.origin.theta
            target += z @ theta
            if not game.loss.convex:  # where the loss jumps, rounding counts against the adversary
                moved = game.frame.rounding * np.abs(move) @ np.abs(theta[: game.moving])
                target -= np.sign(c) * (game.frame.score_error(theta) + moved)
        gradient = z if game.free_theta.all() else z.compress(game.free_theta, axis=1)
        line = np.full(len(y), np.nan)
        if not game.loss.smooth and game.model is None:
            line = np.take(game.loss.slopes, option % 2)
        return cls(rows, option, y, move, game.members(rows), line, c, target, gradient, spend)

    def arguments(self, theta: Array) -> Array:
        """t, for the free entries of θ."""
        return np.asarray(self.gradient @ theta + self.target)

    def losses(self, game: Game, t: Array) -> tuple[Array, Array]:
        """f(t) and f′(t), of each atom's line if it stands for one."""
        if game.pieces == 1:
            return game.loss.value(t), game.loss.derivative(t)
        b = np.where(np.isnan(self.line), game.loss.derivative(t), self.line)
        return b * t + game.loss.conjugate(b), b

    def bends(self, game: Game, slope: Array) -> Array:
        """c·f″ of each atom."""
        return np.asarray(self.c * game.loss.curvature(slope) * np.isnan(self.line))

    def other_lines(self, game: Game) -> "Cuts":
        """The same atoms, for those of the loss's two steepest lines that they do not stand for.

        Where the loss is straight, these tell a Newton step how far it is to the corner.
        """
        if game.pieces == 1 or game.model is not None:
            return self[np.arange(0)]
        both = Cuts.joined([
            replace(self, option=self.option // 2 * 2 + k, line=np.full(len(self), b))
            for k, b in enumerate(game.loss.slopes)
        ])  # fmt: skip
        return both[np.flatnonzero(both.line != np.tile(self.line, 2))]

    def within_zero_radii(self, game: Game, side: int) -> Array:
        """Which atoms spend nothing along the rays whose radius is exactly 0."""
        rays = game.sides[side].rays
        empty = rays[rays @ game.radii == 0]
        return np.asarray(~(self.spend[:, : len(game.tables)] @ empty.T).any(axis=1))

    def net(self, game: Game, side: int, point: Point) -> Array:
        """Each atom's c·f(t) − ω·spend."""
        t = self.arguments(point.theta[game.free_theta])
        return np.asarray(self.c * self.losses(game, t)[0] - self.spend @ point.prices[side])


def _priced(kappa: float, amount: Array) -> Array:
    """κ·amount, where ∞·0 is 0."""
    return np.asarray(kappa * amount) if kappa < math.inf else np.where(amount, math.inf, 0.0)
