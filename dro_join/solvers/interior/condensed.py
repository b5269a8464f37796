"""The run for a large fixed plan, where few pairs are near a tie between their options.

A pair whose best option leads clearly is a smooth term. Each round condenses all those into one
quadratic, and follows the central path on the others alone. While steps are long many pairs may
change their option, and a sample of that *band* stands in for it. The first band is the whole plan.
"""

from dataclasses import replace

import numpy as np

from dro_join.arrays import Array, gram
from dro_join.solvers.interior.iterate import Iterate
from dro_join.solvers.interior.newton import Limits, Step
from dro_join.solvers.interior.start import COLD, centred
from dro_join.solvers.oracles.pairs import FixedPlanOracle
from dro_join.solvers.presolve.game import Game, Point
from dro_join.solvers.record import GameRecord, Incumbent, Start
from dro_join.solvers.repair.dual import Dual, Multipliers
from dro_join.solvers.status import Status

HELD = 2000  # pairs that the path is followed on, at first
NARROWING = 4  # of the band, in each round
ROUNDS, STEPS = 10, 40


def applies(game: Game) -> bool:
    """Whether the game has one side, and a fixed plan with many more pairs than would be held."""
    return game.plan is not None and len(game.sides) == 1 and game.tuples > 4 * HELD


def condense(record: GameRecord, tol: float) -> Status:
    """Improve the record for as long as most pairs can be condensed."""
    with np.errstate(over="raise", divide="raise", invalid="raise", under="ignore"):
        try:
            return _rounds(record, tol)
        except (ArithmeticError, np.linalg.LinAlgError):
            return Status.INACCURATE


def _rounds(record: GameRecord, tol: float) -> Status:
    game, atoms, count = record.game, record.slater.dual.sides[0], HELD
    point = game.into_cone(record.start.point) if record.start else game.origin
    band, distance, gap = np.arange(game.tuples), COLD * game.loss_unit, np.inf
    for _ in range(ROUNDS):
        sampled = len(band) > 2 * count
        pairs, mass = _sample(game, band, count) if sampled else (band, game.mass[band])
        rest = _Rest(game, atoms, point, band, pairs, mass)
        goal = 1e-3 * distance if sampled else 0.03 * record.absolute_tolerance(tol)
        iterate = rest.optimum(record, distance, goal)
        point = game.into_cone(iterate.primal.point)

        oracle = FixedPlanOracle(game, 0, point)
        costs = oracle.costs()
        best, option = costs.max(axis=0), costs.argmax(axis=0)
        upper = game.objective(0, point, best)
        record.offer_point(Incumbent(upper, point, [best]))
        if not sampled:
            record.offer_multipliers(rest.completed(iterate), tol)
            count *= 1 if record.gap < 0.3 * gap else NARROWING
            gap = record.gap
        record.log(upper)
        record.report()
        if record.closed(tol):
            return Status.OPTIMAL
        if count > game.tuples / 2:
            break

        cuts = oracle.maximisers(oracle.rows(np.arange(game.tuples)), option, best)
        atoms = Multipliers(cuts, game.mass, 0 * best)
        costs[option, np.arange(game.tuples)] = -np.inf
        size = max(len(band) // NARROWING, count)
        band = np.sort(np.argpartition(best - costs.max(axis=0), size)[:size])
        distance = min(record.gap, COLD * game.loss_unit * size / game.tuples)
    return Status.INACCURATE


def _sample(game: Game, band: Array, count: int) -> tuple[Array, Array]:
    """Pairs at equal steps of the band's mass, and the mass that each stands for."""
    ends = np.cumsum(game.mass[band])
    step = ends[-1] / count
    drawn, times = np.unique(ends.searchsorted(step * (np.arange(count) + 0.5)), return_counts=True)
    return band[drawn], step * times


class _Rest:
    """The whole plan less the held ``pairs`` at their ``mass``, to second order about a point.

    Each pair keeps its ``atoms``. The band's curvature is left to the held pairs.
    """

    def __init__(
        self, game: Game, atoms: Multipliers, point: Point, band: Array, pairs: Array, mass: Array
    ) -> None:
        self.game, self.cuts, self.point = game, atoms.cuts, point
        self.pairs, self.held = pairs, mass
        left, outside = np.ones((2, game.tuples))
        left[pairs], outside[band] = 1 - mass / game.mass[pairs], 0.0
        pair, self.theta = self.cuts.member[:, 0], point.theta[game.free_theta]
        self.mass = atoms.mass * left[pair]
        self.slope = self.cuts.losses(game, self.cuts.arguments(self.theta))[1]
        self.bend = self.cuts.bends(game, self.slope) * outside[pair]

    def optimum(self, record: GameRecord, distance: float, goal: float) -> Iterate:
        """Of the held pairs and this quadratic, to within the ``goal``."""
        cuts, width = self.cuts, len(self.theta)
        spent = self.mass @ record.slater.reduced(cuts)
        slater = record.slater.on_pairs(self.pairs, self.held, spent)
        iterate = centred(slater, Start(self.point, distance), distance, record.monitor)
        variables, hessian = iterate.primal.variables, gram(cuts.gradient, self.mass * self.bend)
        variables.quadratic[:width, :width] += hessian
        variables.linear[:width] += (self.mass * cuts.c * self.slope) @ cuts.gradient
        variables.linear[:width] -= hessian @ self.theta
        for _ in range(STEPS):
            record.monitor.check()
            if iterate.gap + iterate.lagrangian.doubt <= goal:
                break
            limits = Limits(0.3 * goal / iterate.degree, distance, self.game.loss_unit)
            iterate = Step(iterate, slater.budget[None], limits, 0.0).taken()
        return iterate

    def completed(self, iterate: Iterate) -> Dual:
        """The iterate's multipliers, and the rest's with their slopes linearised."""
        dual, cuts = iterate.dual(), self.cuts
        dt = cuts.gradient @ (iterate.primal.z[: len(self.theta)] - self.theta)
        rest = Multipliers(cuts, self.mass, self.slope + self.bend / cuts.c * dt)
        held = dual.sides[0]
        held = replace(held, cuts=replace(held.cuts, member=self.pairs[held.cuts.member]))
        return replace(dual, sides=(Multipliers.joined([rest, held]),))
