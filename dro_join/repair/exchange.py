"""The exchange loop: price, let a solver propose, repair, and repeat until the bounds meet."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dro_join.certificate.solution import Status
from dro_join.game.atoms import Witness
from dro_join.game.curvature import curvature
from dro_join.game.rules import Game, Point
from dro_join.repair.master import Master, Solver
from dro_join.repair.pool import Pool, Sweeper, sweep
from dro_join.repair.record import Incumbent, Record
from dro_join.repair.witness import Repair

ROUNDS = 300


@dataclass(frozen=True)
class Method:
    """``solvers`` are tried in turn as each fails or stalls. ``mix_plans``: see ``Master``."""

    solvers: Sequence[Solver]
    mix_plans: bool = False
    sweeper: Sweeper = sweep


@dataclass(frozen=True, eq=False)
class Start:
    """A point to begin at, with its β′ and witness if they belong to the same rows."""

    point: Point
    potentials: list[np.ndarray] | None = None
    witnesses: Sequence[Witness] | None = None


def cold_start(record: Record) -> Start:
    """Equal α of the data's scale. With θ = 0 the worst plan is then the optimal plan for d."""
    game, point = record.game, record.best.point
    prices = point.prices.copy()
    prices[:, :2] = np.maximum(
        prices[:, :2], 1 / (game.budget[:2].sum() + game.rows.diameter / 8 or 1)
    )
    return Start(game.admit(Point(point.theta, prices)))


def exchange(record: Record, repair: Repair, method: Method, start: Start, tol: float) -> Status:
    """Improve the record until its gap is within ``tol``; the status says why it stopped."""
    game, monitor = record.game, record.monitor
    pools = [Pool(game, side, repair.safe[side], method.mix_plans) for side in game.sides]
    for pool, witness in zip(pools, start.witnesses or (), strict=False):
        pool.adopt(witness)
    record.offer_witness(repair.floor, repair.safe)
    point, potentials = start.point, start.potentials or _distance_potentials(game, start.point)
    solvers = list(method.solvers)
    value, best_gap, idle, shrink = -math.inf, math.inf, 0, 0.0

    for turn in range(ROUNDS):
        monitor.check()
        scale = max(1.0, abs(record.best.upper)) if record.best.upper < math.inf else 1.0
        goal, gap = tol * scale, min(record.gap, scale)
        point = _inside(game, point, max(gap, goal))
        accuracy = max(0.05 * min(gap, abs(record.best.upper - value)), 0.1 * goal)
        priced = [
            pool.price(point, potential, accuracy, method.sweeper, monitor)
            for pool, potential in zip(pools, potentials, strict=True)
        ]
        upper, potentials = max(p.upper for p in priced), [p.potential for p in priced]
        record.offer_point(Incumbent(upper, point, potentials))
        record.log(len(record.steps), upper)
        record.report()
        if turn and record.closed(tol):
            return Status.OPTIMAL

        idle = 0 if record.gap < 0.9 * best_gap else idle + 1
        best_gap = record.gap if idle == 0 else best_gap
        settled = upper - value <= max(goal, 0.1 * record.gap)  # so it is the witness that lags
        if idle >= (4 if settled else 20):
            solvers, idle = solvers[1:], 0
        if settled and idle:
            shrink = 0.2 * goal / max(float(point.prices[:, :2].sum(axis=1).max()), 1e-300)
        budget = game.budget.copy()
        budget[:2] -= np.minimum(min(shrink, 0.25 * max(repair.room.min(), 0.0)), budget[:2] / 4)
        bend = None
        if game.exact and game.model is None and not (settled and idle % 2):
            bend = sum(
                curvature(game, s, point, part.atoms, pools[s].last.weight * part.mass)
                for s, part in enumerate(priced)
            )
        distance = min(max(upper - max(value, record.lower), goal), max(1.0, abs(upper)))
        master = Master(
            game,
            [pool.atoms for pool in pools],
            None if pools[0].plans is None else [pool.plans or [] for pool in pools],
            budget,
            point,
            potentials,
            bend,
            distance,
            max(min(1e-2 * distance, distance**2), 1e-2 * goal * 0.1**idle, 1e-12),
        )
        while solvers and (proposal := solvers[0](master, monitor)) is None:
            solvers, idle = solvers[1:], 0
        if not solvers or proposal is None:
            return Status.INACCURATE
        record.offer_witness(*repair(proposal.witnesses))
        for side, pool in enumerate(pools):
            pool.update(proposal.witnesses[side], proposal.plan_weights[side], prune=idle < 3)
        point, potentials, value = proposal.point, proposal.potentials, proposal.value
    return Status.ITERATION_LIMIT


def _distance_potentials(game: Game, point: Point) -> list[np.ndarray]:
    potential = np.zeros(game.rows.n_p) if game.plan else game.rows.closest()[1]
    return [prices[:2].min() * potential for prices in game.admit(point).prices]


def _inside(game: Game, point: Point, gap: float) -> Point:
    """On the cone's boundary an exact maximiser is infinitely far: step in, at a share of the gap."""
    if not game.exact:
        return game.admit(point)
    cost = float((game.admit(point).prices[:, :2] @ game.budget[:2]).max())
    return game.admit(point, margin=min(0.05, 0.02 * gap / max(cost, 1e-300)))
