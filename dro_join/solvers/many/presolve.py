"""From a ``MultiJoinProblem`` to its game, and from the game's solution back to evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dro_join.arrays import EPS, Array, frozen
from dro_join.evidence.points import Meeting, Points, PointWitness
from dro_join.evidence.witness import Side, Task, Witness
from dro_join.problem.many.problem import MultiJoinProblem
from dro_join.problem.model import Model
from dro_join.solvers.potentials import gather
from dro_join.solvers.presolve.cuts import Cuts
from dro_join.solvers.presolve.frame import Frame, Table
from dro_join.solvers.presolve.game import Game, GameSide, Point
from dro_join.solvers.presolve.penalty import Penalty
from dro_join.solvers.repair.dual import Dual, Multipliers
from dro_join.solvers.repair.slater import SlaterPoint


@dataclass(frozen=True, eq=False)
class PresolvedTables:
    """As ``Presolved``. Every column moves, and there is one side."""

    problem: MultiJoinProblem
    game: Game

    @classmethod
    def of(
        cls, problem: MultiJoinProblem, model: Model | None = None, task: Task | None = None
    ) -> "PresolvedTables":
        """With a ``model``, the game answers the ``task`` about it."""
        rows, radii = problem.rows, problem.radii
        y, y_costs = {k: y[:, 0] for k, y in rows.label.points.items()}, rows.label.kappa
        tables = [
            Table(own.mass, radii[k], y.get(k), y_costs[k]) for k, own in enumerate(rows.merged)
        ]
        free = np.append(np.ones(problem.columns, dtype=bool), problem.fit_intercept)
        penalty = Penalty(free, problem.l1, problem.l2, problem.constraints)
        c, homes = np.ones(1 if problem.loss.real_label else 2), [b.home for b in rows.blocks]
        may_centre = problem.fit_intercept or model is not None
        game = Game(
            frame=Frame(tuple(tables), tuple(rows.blocks), problem.loss, len(free), may_centre),
            sides=(GameSide(c, tuple(homes), np.eye(len(radii)), int(np.argmax(radii))),),
            penalty=penalty if model is None else Penalty(np.zeros_like(free)),
            moving=problem.columns,
            model=model,
            alpha=None if task is None or task.alpha is None else np.array(task.alpha),
            pairs=False,
            grain=rows.grain,
        )
        return cls(problem, game)

    def slater_point(self, found: Meeting) -> SlaterPoint:
        """From a plan within the radii. Atoms of no mass link each row to all the others."""
        game, links = self.game, self.staircase()
        plan, floor, flattest = self.dual_of([found.plan]).sides[0], np.zeros(len(game.mass)), None
        if found.prices is not None and found.prices.beta is not None:
            flattest = np.array(found.prices.alpha) * found.binding(self.problem.proportions)
            floor[game.offsets[1] :] = -found.prices.beta
            floor[plan.cuts.rows[:, 0]] = plan.cuts.spend @ flattest - gather(
                plan.cuts.member, floor
            )
        dual = Dual.of(game, [Multipliers.joined([plan, replace(links, mass=0 * links.mass)])])
        return SlaterPoint(game, dual, floor, flattest)

    def staircase(self) -> Multipliers:
        """The north-west corner plan, a basis of the marginals. Nothing leaves its home row."""
        game, label = self.game, self.problem.rows.label
        ends = np.concatenate([np.cumsum(mass)[:-1] for mass in game.masses])
        steps = np.repeat(np.eye(len(game.tables), dtype=np.int64), np.diff(game.offsets) - 1, 0)
        rows = np.pad(steps[ends.argsort(kind="stable")].cumsum(axis=0), ((1, 0), (0, 0)))
        mass = np.diff(np.sort(ends), prepend=0.0, append=1.0)
        mass[mass < len(mass) * EPS] = 0.0  # where two tables' steps differ only by rounding
        y = label.points[label.home][rows[:, label.home], 0]
        cuts = Cuts.of(game, 0, rows, game.option(y), y, np.zeros((len(y), game.moving)))
        return Multipliers(cuts, mass, 0 * mass)

    def dual_of(self, witnesses: Sequence[Any]) -> Dual:
        """Evidence for a lower bound, as a point of the game's dual."""
        game, (witness,) = self.game, witnesses
        atoms, move = witness.atoms, np.array(witness.atoms.z)
        for block in game.blocks:
            move[:, block.columns] -= block.points[block.home][atoms.rows[:, block.home]]
        cuts = Cuts.of(game, 0, atoms.rows, game.option(atoms.y), atoms.y, move)
        side = Multipliers(cuts, 1.0 * witness.mass, 1.0 * witness.slope)
        return replace(Dual.of(game, [side]), **witness.shared)

    def point_of(self, model: Model, sides: Sequence[Side]) -> Point:
        """Evidence for an upper bound, as a point in the game's cone."""
        prices = np.array([sides[0].alpha], dtype=float)
        return self.game.into_cone(Point(self.game.frame.theta_of(model), prices))

    def witnesses(self, dual: Dual) -> tuple[Witness, ...]:
        """The evidence for the lower bound."""
        side = dual.sides[0][np.flatnonzero(dual.sides[0].mass > 0)]
        atoms = points_of(self.game, side.cuts)
        return (PointWitness.of(atoms, side.mass, side.slope, dual.ridge, dual.mu),)

    def sides(self, point: Point, potentials: Sequence[Array]) -> tuple[Side, ...]:
        """The evidence for the upper bound."""
        beta = frozen(potentials[0][self.game.offsets[1] :])
        return (Side(tuple(point.prices[0].tolist()), beta=beta),)


def points_of(game: Game, cuts: Cuts) -> Points:
    """The atoms. A move that is the way to another row, as rounded, ends exactly there."""
    z = np.pad(cuts.move, ((0, 0), (0, len(game.frame.centre) - game.moving)))
    for block, home in zip(game.blocks, game.sides[0].home, strict=True):
        start, move = block.points[home][cuts.rows[:, home]], z[:, block.columns]
        end = start + move
        for k, x in block.points.items():
            row = x[cuts.rows[:, k]]
            end = np.where(move == row - start, row, end)
        z[:, block.columns] = end
    return Points(cuts.rows, z, cuts.y)
