"""Algorithm 1 of the paper: projected subgradient descent on one branch."""

from dataclasses import dataclass, replace

import numpy as np

from dro_join.arrays import Array, sigmoid
from dro_join.certificate.solution import Status
from dro_join.game.atoms import Atoms, Witness
from dro_join.game.costs import Costs
from dro_join.game.rules import Game, Point
from dro_join.iterative.projection import Projection
from dro_join.repair.exchange import Start
from dro_join.repair.masses import merged
from dro_join.repair.record import Incumbent, Record
from dro_join.repair.witness import Repair
from dro_join.transport.plans import dense_plan

EPOCH = 50  # steps between the first certificates; epochs grow as the step shrinks


@dataclass(frozen=True, eq=False)
class _Look:
    """F at a point, a subgradient, and the atoms of the largest side, which give it."""

    incumbent: Incumbent
    gradient: Array
    side: int
    witness: Witness


def _look(game: Game, point: Point) -> _Look:
    rows, found = game.rows, []
    for side in game.sides:
        costs, plan, potential = Costs(game, side, point), game.plan, np.zeros(rows.n_p)
        if plan is None:
            plan, potential = dense_plan(
                rows.u, rows.v, costs.block(slice(0, rows.n_a), potential)[1]
            )
        options = costs.options(plan.i, plan.j)[0]
        value = float(point.prices[side] @ game.budget + plan.mass @ options.max(axis=0))
        found.append((value, side, plan, options.argmax(axis=0), potential))
    value, side, plan, cell, _ = max(found, key=lambda one: one[0])
    atoms = Atoms(plan.i, plan.j, cell // 2, 2.0 * (cell % 2) - 1)
    features = game.features(side, atoms)
    slope = sigmoid(-atoms.y * (features @ point.theta))
    prices = np.zeros(point.prices.shape)
    prices[side] = (game.budget - plan.mass @ game.spend(side, atoms)) * game.free_prices
    theta = -(plan.mass * game.c[side, cell] * slope * atoms.y) @ features * game.free_theta
    incumbent = Incumbent(value, point, [one[-1] for one in found])
    return _Look(incumbent, np.append(theta, prices), side, Witness(atoms, plan.mass, slope))


class _Descent:
    """Steps in coordinates z with ``Point.vector`` = basis·z. Their mean atoms are the witness."""

    def __init__(self, record: Record, repair: Repair, start: Start | None, basis: Array) -> None:
        self.record, self.repair, self.basis, self.game = record, repair, basis, record.game
        self.origin = record.best.point
        self.project = Projection(self.game, basis.diagonal())
        self.z = self.project(np.linalg.solve(basis, (start or record.best).point.vector))
        self.count = 0
        record.offer_witness(repair.floor, repair.safe)

    def look(self, z: Array) -> _Look:
        return _look(self.game, self.game.admit(self.origin.at(self.basis @ z)))

    def epoch(self, steps: int, size: float) -> tuple[Array, float]:
        """Take the steps and certify them; return the mean iterate and the path's length."""
        record, game = self.record, self.game
        seen: list[list[Witness]] = [[] for _ in game.sides]
        turns, total, length = np.zeros(len(seen)), 0 * self.z, 0.0
        for _ in range(steps):
            record.monitor.check()
            look = self.look(self.z)
            record.offer_point(look.incumbent)
            record.log(self.count, look.incumbent.upper)
            seen[look.side].append(look.witness)
            turns[look.side] += 1
            if len(seen[look.side]) > 25:
                seen[look.side] = [merged(game, Witness.joined(seen[look.side]))]
            before, self.z = self.z, self.project(self.z - size * (look.gradient @ self.basis))
            total, length = total + self.z, length + float(np.linalg.norm(self.z - before))
            self.count += 1
        proposal = []
        for side, parts in enumerate(seen):
            mean = merged(game, Witness.joined(parts)) if parts else self.repair.safe[side]
            proposal.append(replace(mean, mass=mean.mass / mean.mass.sum(), weight=turns[side]))
        record.offer_witness(*self.repair(proposal))
        record.report()
        return total / steps, length


def descend(record: Record, repair: Repair, start: Start | None, tol: float, steps: int) -> Status:
    """Scaled data and a self-tuning step: it shrinks when an epoch only circles, else grows."""
    game, m1 = record.game, record.game.rows.m1
    x_a, x_p, a = game.centred
    shared = float(np.sqrt((game.rows.u @ x_a**2 + game.rows.v @ x_p**2).max() / 2)) or 1.0
    extra = float(np.sqrt((game.rows.u @ a**2).max(initial=0.0))) or 1.0
    unit = np.concatenate([np.full(m1, 1 / shared), np.full(game.rows.m2, 1 / extra), [1.0]])
    prices = np.tile([0.7 / shared, 0.7 / shared, 1.0, 1.0], len(game.sides))
    descent = _Descent(record, repair, start, np.diag(np.append(unit, prices)))
    size, epoch = 0.5, float(EPOCH)
    while descent.count < steps:
        first = descent.z
        mean, length = descent.epoch(min(int(epoch), steps - descent.count), size)
        record.offer_point(descent.look(mean).incumbent)
        if record.closed(tol):
            return Status.OPTIMAL
        headway = float(np.linalg.norm(descent.z - first)) / (length or 1.0)
        if headway > 0.5:
            size = min(1.5 * size, 1e3)
        elif headway < 0.02 + 1 / epoch:
            size, epoch = size / 2, 1.3 * epoch
    return Status.ITERATION_LIMIT


def descend_plainly(
    record: Record, repair: Repair, start: Start | None, steps: int, size: float, average: bool
) -> Status:
    """A constant step on the data as given. The answer is the last or mean iterate, good or not."""
    game = record.game
    basis, intercept = np.eye(len(record.best.point.vector)), len(game.centre)
    basis[intercept, :intercept] = game.centre * game.free_theta[:-1]
    descent = _Descent(record, repair, start, basis)
    total = 0 * descent.z
    while descent.count < steps:
        epoch = min(5 * EPOCH, steps - descent.count)
        total += epoch * descent.epoch(epoch, size)[0]
    record.best = descent.look(total / steps if average else descent.z).incumbent
    return Status.ITERATION_LIMIT
