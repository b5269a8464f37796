"""The run's first iterate: strictly inside the cones, and on the central path for some μ."""

import math

import numpy as np

from dro_join.monitor import Monitor
from dro_join.solvers.interior.iterate import Iterate, Primal, WorkingSet
from dro_join.solvers.interior.variables import Variables
from dro_join.solvers.oracles import oracle_at
from dro_join.solvers.presolve.cuts import Cuts
from dro_join.solvers.presolve.game import Point
from dro_join.solvers.record import GameRecord, Start
from dro_join.solvers.repair.slater import SlaterPoint
from dro_join.solvers.separation import covering, worst_plan

COLD = 0.1  # μ with no start, as a share of the objective's size
FIRST_SLACK = 3.0  # of the nearest atoms, in μ


def first_iterate(record: GameRecord) -> Iterate:
    """From the record's start, or else from θ = 0 and the Slater point's plan."""
    game, slater = record.game, record.slater
    start = record.start or Start(_cold_point(slater))
    mu = COLD * _size(slater, game.into_cone(start.point))
    if start.distance is not None:
        return centred(slater, start, min(mu, max(start.distance, 1e-3 * mu)), record.monitor)
    iterate = centred(slater, start, mu, record.monitor)
    # A given model can start far above its optimum, and μ must be of the size of that distance.
    far = COLD * (iterate.lagrangian.value - record.lower)
    if 100 * mu < far < np.inf:
        iterate = centred(slater, start, math.sqrt(mu * far), record.monitor)
    return iterate


def centred(slater: SlaterPoint, start: Start, mu: float, monitor: Monitor) -> Iterate:
    """An iterate near the start, on the central path for this μ."""
    game = slater.game
    point = _inside(slater, start, mu)
    variables = Variables(game, point, mu)

    psi, held, found = [], [], []
    for s, prices in enumerate(point.prices):
        oracle, cuts = oracle_at(game, s, point), slater.dual.sides[s].cuts
        potentials = slater.first_potentials(prices)
        if start.potentials is not None:
            potentials = start.potentials[s]
        entering = cuts[np.arange(0)]
        if game.plan is not None:  # every option of every pair is held from the start
            potentials, _, _, cuts = worst_plan(oracle, cuts, potentials, mu, 1, monitor)
        elif start.distance is not None and game.pairs:
            potentials, entering, _, _ = worst_plan(oracle, cuts, potentials, mu, 1, monitor)
        else:
            potentials = covering(oracle, potentials, monitor)[0]
        if game.plan is None or game.loss.smooth:
            cuts = Cuts.joined([cuts, cuts.other_lines(game)])
        potentials[: game.offsets[1]] += FIRST_SLACK * mu
        psi.append(potentials + slater.moved_out(prices))
        held.append(cuts)
        found.append(entering)
    primal = Primal(slater, variables, variables.first, psi)
    if len(psi) > 1:  # raise the lower side's objective to the other's
        objectives = primal.objectives(slater.budget)
        for own, objective in zip(psi, objectives, strict=True):
            own[: game.offsets[1]] += objectives.max() - objective

    sets, values = [], []
    for s, cuts in enumerate(held):
        values.append(primal.values(s, cuts))
        share, slack = game.mass[cuts.member].min(axis=1), np.maximum(-values[s].excess, mu)
        follows, carrying = np.zeros(len(cuts), bool), np.full(len(cuts), game.plan is None)
        sets.append(WorkingSet(cuts, share, mu * share / slack, slack, follows, carrying))
    iterate = Iterate(primal, sets, values, np.full(len(psi), 1 / len(psi)), variables.h)
    y = mu * iterate.cone_share * variables.cones.inverse(iterate.cone_slack)
    iterate = Iterate(primal, sets, values, iterate.weights, y)
    return iterate.with_cuts(found, mu, follow=True)


def _cold_point(slater: SlaterPoint) -> Point:
    """The origin, or that with equal α if it is cheaper: in a branch they cost only the slack."""
    game, count = slater.game, len(slater.game.tables)
    prices = game.origin.prices.copy()
    prices[:, :count] = prices[:, :count].max(axis=1, keepdims=True)
    level = game.into_cone(Point(game.origin.theta, prices))
    return min(game.origin, level, key=lambda point: _size(slater, point))


def _size(slater: SlaterPoint, point: Point) -> float:
    """About the size of the objective: that of the loss, or its value on the Slater point."""
    game, own = slater.game, slater.dual.sides[0]
    value = point.prices[0] @ game.budget + own.mass @ own.cuts.net(game, 0, point)
    return max(game.loss_unit, abs(float(value)))


def _inside(slater: SlaterPoint, start: Start, mu: float) -> Point:
    """The start, pushed off its constraints at a cost of about μ.

    Along each ray α grows by about μ/room. With less, μ falls before α has found its size.
    """
    game, count = slater.game, len(slater.game.tables)
    point, share = game.into_cone(start.point), min(mu / game.loss_unit, COLD)
    if game.penalty.constraints is not None:
        pull = share if start.distance is not None or point.theta.any() else 0.5
        inward = np.append((game.penalty.interior - point.theta)[:-1], 0.0)
        point = game.into_cone(Point(point.theta + pull * inward, point.prices))
    if game.alpha is not None:
        return game.into_cone(point, margin=1e-14)
    rooms = np.maximum(slater.room, 0.0) + slater.widening(5 * mu)
    prices = point.prices.copy()
    prices[:, :count] *= 1 + share
    if slater.flattest is not None:  # only that way is α as cheap as the room; else it costs radii
        prices[0] += 0.75 * mu * slater.flattest / (slater.flattest @ rooms[0])
        rooms = np.maximum(rooms, game.radii)
    prices[:, :count] += np.einsum("sr,srk->sk", 0.75 * mu / rooms, slater.rays)
    if game.moving and slater.flattest is None and start.distance is None:
        # Tables that share their room have atoms at each one's rows, which only equal α make tie.
        for alpha, room in zip(prices[:, :count], rooms, strict=True):
            sharing = room < 1.5 * room.min()
            alpha[sharing] = alpha[sharing].max()
    return Point(point.theta, prices)
