"""The exchange method. Each round has three steps:

1. Price every pair at the current point. That gives an upper bound, and atoms for the working set.
2. Solve the master, the game restricted to the working set. That gives the next point.
3. Round the master's multipliers to a witness. That gives a lower bound.

``rules`` has the few departures from the textbook method, each with the case that needs it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from dro_join.arrays import Array
from dro_join.solvers.exchange import rules
from dro_join.solvers.exchange.master import Master, MasterSolver, Proposal
from dro_join.solvers.exchange.record import GameRecord, Incumbent, Start
from dro_join.solvers.exchange.working_set import (
    AnyPlanSet,
    FixedPlanSet,
    MixedPlanSet,
    Pricing,
    WorkingSet,
)
from dro_join.solvers.game.plans import OnePlan
from dro_join.solvers.status import Status

ROUNDS = 300


def exchange(
    record: GameRecord, tol: float, solvers: Sequence[MasterSolver], mixing_rounds: int = 0,
    rounds: int = ROUNDS,
) -> Status:  # fmt: skip
    """Improve the record until its gap is within ``tol``; the status says why it stopped.

    ``solvers`` take over from each other as each fails or stalls. For the first ``mixing_rounds``
    a master only mixes whole plans. At least one master is solved, even if the gap is closed, and
    at most ``rounds``.
    """
    loop, waiting = _Exchange(record, tol, mixing_rounds > 0), list(solvers)
    for turn in range(rounds):
        record.monitor.check()
        if turn == mixing_rounds:
            loop.stop_mixing()
        loop.price()
        if turn and record.closed(tol):
            return Status.OPTIMAL
        if loop.stall.rounds >= rules.patience(record.game, loop.settled):
            del waiting[0]
            loop.stall.rounds = 0

        master = loop.master()
        while waiting:
            proposal = waiting[0](master, record.monitor)
            if proposal and (len(waiting) == 1 or not rules.gave_up(proposal.value, loop.centre)):
                break
            del waiting[0]
            loop.stall.rounds = 0
        if not waiting or proposal is None:
            record.start = loop.resumption()
            return Status.INACCURATE

        loop.accept(master, proposal)
        if turn and record.closed(tol):
            record.log(record.upper)
            record.report()
            return Status.OPTIMAL
    record.start = loop.resumption()
    return Status.ITERATION_LIMIT if rounds == ROUNDS else Status.INACCURATE


@dataclass(frozen=True, eq=False)
class _Centre:
    """A priced point, with each side's curvature there if the game has any."""

    at: Incumbent
    curvature: list[Array]


class _Exchange:
    """The state between rounds."""

    def __init__(self, record: GameRecord, tol: float, mixing: bool) -> None:
        self.record, self.game, self.tol = record, record.game, tol
        self.start = record.start_or_cold()
        self.sets = self.start.working_sets or self._new_sets(mixing)
        self.point = self.game.into_cone(self.start.point)
        self.potentials = self.start.potentials or self._distance_potentials()
        self.latest = self.best = _Centre(Incumbent(math.inf, self.point, self.potentials), [])
        self.centre = self.best.at  # of the last master
        self.masters = 0  # solved so far
        self.value = -math.inf  # the last master's optimum
        self.decrease = math.inf  # how far below its centre's objective that was
        self.overshot = False  # whether the last point priced was worse than the best
        self.settled = 0  # rounds since the model was found, after which a witness is sought
        self.shrunk_alpha = 0.0  # α_A + α_P of the last master whose radii were shrunk too far
        self.curved = True  # whether the last master had all the curvature that is known
        self.stall, self.proximal = rules.StallCounter(), rules.ProximalTerm(self.game)

    def _new_sets(self, mixing: bool) -> list[WorkingSet]:
        game, safe = self.game, self.record.rounder.safe.witnesses
        kind: type[WorkingSet] = MixedPlanSet if mixing else AnyPlanSet
        kind = FixedPlanSet if isinstance(game.plans, OnePlan) else kind
        sets = [kind(game, side, safe[side]) for side in game.sides]
        for working_set, witness in zip(sets, self.start.witnesses or (), strict=False):
            working_set.adopt(witness)
        return sets

    def _distance_potentials(self) -> list[Array]:
        """With θ = 0 the worst plan is the optimal plan for d, and these are its β′."""
        potential = self.game.plans.distance_potential(self.game.rows)
        return [prices[:2].min() * potential for prices in self.point.prices]

    def stop_mixing(self) -> None:
        self.sets = [one.unmixed() if isinstance(one, MixedPlanSet) else one for one in self.sets]

    def resumption(self) -> Start:
        """A start from which another stage can go on."""
        self.stop_mixing()
        best, distance = (
            self.best.at,
            min(max(self.upper - self.record.lower, self.goal), self.game.loss_unit),
        )
        distance = min(distance, self.start.distance)
        return Start(best.point, best.potentials, None, distance, self.sets, counts=False)

    @property
    def upper(self) -> float:
        """The least objective seen, even at a start that the record may not keep."""
        return min(self.record.upper, self.best.at.upper)

    @property
    def scale(self) -> float:
        return max(1.0, abs(self.upper)) if self.upper < math.inf else 1.0

    @property
    def goal(self) -> float:
        """The absolute gap that meets the tolerance."""
        return self.tol * self.scale

    def price(self) -> None:
        """Step 1."""
        record, goal = self.record, self.goal
        error = max(self.upper - self.value, goal) if self.masters else self.start.distance
        error = max(min(error, self.upper - record.lower, self.scale), 0.0)
        if self.masters and self.game.semi_infinite:
            self._stabilise(error)
        accuracy = rules.pricing_accuracy(error, goal)
        ceiling, closed, priced = self.upper + 2 * accuracy, record.closed(self.tol), []
        for side, working_set in enumerate(self.sets):
            costs = record.oracle(self.game, side, self.point)
            request = Pricing(
                costs, self.potentials[side], accuracy, ceiling, record.monitor, closed
            )
            priced.append(working_set.price(request))
        found = Incumbent(max(p.upper for p in priced), self.point, [p.potential for p in priced])

        self.overshot = found.upper > self.upper + goal
        self.latest = _Centre(found, [p.curvature for p in priced if p.curvature is not None])
        if self.masters and self.game.semi_infinite:
            lost, promised = found.upper - self.upper, max(abs(self.decrease), goal)
            if self.proximal.rejects(self.point, self.centre.point, lost, promised):
                self.latest, self.overshot = self.best, False
        if found.upper <= self.best.at.upper:
            self.best = self.latest
        if self.masters or self.start.counts:
            record.offer_point(found)
        record.log(found.upper)
        record.report()

        if not self.masters:
            self.value = found.upper - self.start.distance
        if self.settled or rules.is_settled(found.upper - self.value, self.decrease, goal):
            self.settled += 1
        self.stall.observe(record.gap, record.upper, goal)

    def _stabilise(self, error: float) -> None:
        """Move the master's point to where the atoms that it gives are informative."""
        share = 0.5 if self.overshot else 1.0
        if not self.curved:
            promised = max(abs(self.decrease), self.goal)
            share = min(share, self.proximal.shortening(self.point, self.centre.point, promised))
        if share < 1 and self.record.upper < math.inf:
            self.point, self.potentials = rules.shortened(
                self.point, self.potentials, self.record.best, share
            )
        self.point = rules.inside_cone(self.game, self.point, self.record.rounder.slack, error)

    def master(self) -> Master:
        """The problem for step 2."""
        centre, goal = self.latest, self.goal
        if self.settled:
            at_best, self.curved = rules.FINAL_CYCLE[(self.settled - 1) % len(rules.FINAL_CYCLE)]
            centre = self.best if at_best else self.latest
        curvature = self.proximal.added_to(centre.curvature, centre.at.point) if self.curved else []
        if self.proximal.largest and not self.curved:
            for working_set, prices in zip(self.sets, centre.at.point.prices, strict=True):
                working_set.surround(goal / (prices[:2].mean() or math.inf))
        distance = min(centre.at.upper - self.record.lower, abs(centre.at.upper - self.value))
        distance = min(max(distance, goal), max(self.game.loss_unit, self.scale))
        tolerance = rules.master_tolerance(distance, goal, self.settled, self.stall.rounds)
        self.centre, curvature = centre.at, [rules.curvature_share(distance) * q for q in curvature]
        plans = [one.plans for one in self.sets if one.plans is not None]
        alpha = max(centre.at.point.alpha_sum, self.shrunk_alpha)
        budget = rules.master_budget(
            self.record.rounder, alpha, tolerance, goal, self.settled, self.stall.rounds
        )
        return Master(
            self.game, [one.atoms for one in self.sets], plans or None, budget,
            centre.at.point, centre.at.potentials, curvature, distance, tolerance,
        )  # fmt: skip

    def accept(self, master: Master, proposal: Proposal) -> None:
        """Step 3, and the move to the master's point."""
        record = self.record
        record.offer_witness(record.rounder(proposal.witnesses))
        if rules.lost_in_rounding(master, proposal.value, record.lower, self.upper, self.goal):
            record.offer_witness(record.rounder.refitted(proposal.witnesses))
        record.answers += 1
        self.masters += 1
        for side, working_set in enumerate(self.sets):
            used = proposal.witnesses[side], proposal.plan_weights[side]
            working_set.update(*used, keep=rules.keeps_atoms(self.settled, self.stall.rounds))
        self.point, self.potentials = self.game.into_cone(proposal.point), proposal.potentials
        # The master's value as it would be with the true radii.
        shift = (self.game.budget - master.budget) @ proposal.point.prices.T
        self.value = proposal.value + float(shift.max())
        if rules.shrunk_too_far(proposal.value, self.value, self.upper, self.goal):
            self.shrunk_alpha = proposal.point.alpha_sum
        self.decrease = self.centre.upper - self.value
