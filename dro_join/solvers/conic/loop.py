"""The cutting-plane method: separate at a point, solve the master on the atoms so far, and
repeat."""

import math
from collections.abc import Sequence

import numpy as np

from dro_join.arrays import Array
from dro_join.solvers.conic.master import Master, solve_master
from dro_join.solvers.conic.solvers import Attempt
from dro_join.solvers.oracles import oracle_at
from dro_join.solvers.oracles.curvature import Curvature
from dro_join.solvers.oracles.interface import Candidates
from dro_join.solvers.presolve.cuts import Cuts
from dro_join.solvers.presolve.game import Game, Point
from dro_join.solvers.record import GameRecord, Incumbent, Start
from dro_join.solvers.repair.dual import Dual
from dro_join.solvers.separation import best_of, beyond, covering, keys, worst_plan
from dro_join.solvers.status import Status

ROUNDS = 200
PATIENCE = 4  # rounds without progress after which the next attempt takes over
PASSES = 2  # of the search for the worst plan, in each round


def cutting_planes(record: GameRecord, tol: float, *, tries: Sequence[Attempt]) -> Status:
    """Improve the record until its gap is within ``tol``; the status says why it stopped."""
    game, slater, waiting = record.game, record.slater, list(tries)
    start = record.start or Start(game.origin)
    point = start.point if start.distance is not None else _cold(record, start.point)
    potentials = start.potentials or [slater.first_potentials(p) for p in point.prices]
    held = [_with_lines(game, side.cuts) for side in slater.dual.sides]
    for s, side in enumerate(start.dual.sides if start.dual else ()):
        held[s] = Cuts.joined([held[s], _with_lines(game, side.cuts)])
    centre, stalled, reached = _separate(record, point, potentials, held), 0, math.inf
    dual = start.dual or slater.dual
    for turn in range(ROUNDS):
        # Where x follows the model, cuts alone approach the optimum slowly. So every other master
        # has that curvature, and gives the point; those without it give the witness.
        hessians = _hessians(game, centre.point, dual) if turn % 2 == 0 else []
        master = Master(
            slater, held, slater.widened(record.absolute_tolerance(tol)), centre.point, hessians
        )
        while waiting and (answer := solve_master(master, record.monitor, waiting[0])) is None:
            del waiting[0]
        if not waiting or answer is None:
            break
        found = _separate(record, game.into_cone(answer.point), answer.potentials, held)
        if found.upper < centre.upper:
            centre, dual = found, answer.dual
        record.offer_point(found)
        record.offer_multipliers(answer.dual, tol)
        record.log(found.upper)
        record.report()
        if record.closed(tol):
            return Status.OPTIMAL
        stalled, reached = (0, record.gap) if record.gap < 0.9 * reached else (stalled + 1, reached)
        if stalled >= PATIENCE * (2 if game.moving else 1):
            stalled, waiting = 0, waiting[1:]
    else:
        return Status.ITERATION_LIMIT
    return Status.INACCURATE


def _with_lines(game: Game, cuts: Cuts) -> Cuts:
    return cuts if game.loss.smooth else Cuts.joined([cuts, cuts.other_lines(game)])


def _cold(record: GameRecord, point: Point) -> Point:
    """α large enough that the first atoms are those of near rows."""
    game, prices = record.game, point.prices.copy()
    length = max(float(record.slater.room.sum(axis=1).min()), 1e-4 * game.radii.sum())
    prices[:, : len(game.tables)] += 0.1 * game.loss_unit / (length or 1.0)
    return game.into_cone(Point(point.theta, prices))


def _separate(
    record: GameRecord, point: Point, potentials: list[Array], held: list[Cuts]
) -> Incumbent:
    """The objective at a point. Its worst plan's atoms, and those near it, join the ``held``."""
    game, objectives, covers = record.game, [], []
    for s, cuts in enumerate(held):
        oracle = oracle_at(game, s, point)
        if game.pairs:
            psi, _, _, near = worst_plan(oracle, cuts, potentials[s], 0.0, PASSES, record.monitor)
        else:  # no transport solver takes more tables, so the master's own potentials serve
            psi, best = covering(oracle, potentials[s], record.monitor)
            near = oracle.maximisers(best.rows, best.option, best.hint)
        net = near.net(game, s, point)
        found = Candidates(near.rows, near.option, net, np.arange(len(near)))
        found = found[best_of(keys(game, near.rows, near.option), net)]
        new = beyond(game, found, cuts, cuts.net(game, s, point), 1e-12 * game.loss_unit, 0.0)
        held[s] = Cuts.joined([cuts, near[new.hint]])
        objectives.append(game.objective(s, point, psi))
        covers.append(psi)
    return Incumbent(max(objectives), point, covers)


def _hessians(game: Game, point: Point, dual: Dual) -> list[Array]:
    """Each side's curvature at the atoms of the multipliers that came with the point."""
    found = []
    for s, side in enumerate(dual.sides):
        oracle, basis = oracle_at(game, s, point), np.eye(len(game.budget))[: len(game.tables)]
        if not oracle.smooth:
            return []
        slope = side.cuts.losses(game, side.cuts.arguments(point.theta[game.free_theta]))[1]
        curvature = Curvature(oracle, side.cuts, slope, np.arange(len(side)), basis)
        found.append(curvature.hessian(dual.weights[s] * side.mass))
    return found
