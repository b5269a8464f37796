"""The record of one game: its best point, its best witness, and where the next stage starts."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dro_join.arrays import Array
from dro_join.monitor import Monitor
from dro_join.problem.model import Model
from dro_join.solvers.interface import Evidence, Record
from dro_join.solvers.many.presolve import PresolvedTables
from dro_join.solvers.presolve.game import Point
from dro_join.solvers.presolve.two_tables import Presolved
from dro_join.solvers.repair.dual import Dual
from dro_join.solvers.repair.slater import SlaterPoint
from dro_join.solvers.repair.witness import repair, trivial_bound

ZEROING_COST = 0.05  # of the tolerance, the most that setting tiny coefficients to 0 may cost
REPAIR_COST = 0.1  # of the tolerance, a loss of value that ends the repair


@dataclass(frozen=True, eq=False)
class Incumbent:
    """A point, each side's potentials, and the estimate of the upper bound that they give."""

    upper: float
    point: Point
    potentials: list[Array]


@dataclass(frozen=True, eq=False)
class Start:
    """A point to begin at, about ``distance`` from optimal in value, and what else is known.

    With no ``distance`` only the model counts. Of the ``potentials``, the first marginal's are
    ignored.
    """

    point: Point
    distance: float | None = None
    potentials: list[Array] | None = None
    dual: Dual | None = None


class GameRecord(Record):
    """``flow`` finds masses within the radii; it is called once there is time to."""

    def __init__(
        self,
        presolved: Presolved | PresolvedTables,
        flow: Callable[[], Any],
        label: str,
        branch: str | None,
        monitor: Monitor,
    ) -> None:
        super().__init__(label, branch, monitor)
        self.presolved, self.game, self._flow = presolved, presolved.game, flow
        self.start: Start | None = None
        self.dual: Dual | None = None
        self._clear()

    def _clear(self) -> None:
        potentials = [np.zeros(len(self.game.mass)) for _ in self.game.sides]
        self.best = Incumbent(math.inf, self.game.origin, potentials)
        self.lower, self.upper = -math.inf, math.inf

    @cached_property
    def slater(self) -> SlaterPoint:
        return self.presolved.slater_point(self._flow())

    def prepare(self) -> None:
        self.lower, self.dual = trivial_bound(self.slater)

    @property
    def size(self) -> float:
        """About the objective's: that of a loss, or of the best upper bound if it is more."""
        return max(self.game.loss_unit, abs(self.upper) if self.upper < math.inf else 0.0)

    def absolute_tolerance(self, tol: float) -> float:
        """The absolute gap that meets the tolerance."""
        return tol * (max(1.0, abs(self.upper)) if self.upper < math.inf else 1.0)

    def offer_point(self, candidate: Incumbent, *, forced: bool = False) -> None:
        """Keep the point if it is the best so far, or if it is ``forced`` to be the answer."""
        if forced or candidate.upper < self.upper:
            self.best, self.upper = candidate, candidate.upper
            self.credit("upper")

    def offer_multipliers(self, dual: Dual, tol: float) -> None:
        """Repair them, and keep the witness if it is the best so far."""
        found = repair(self.slater, dual, REPAIR_COST * self.absolute_tolerance(tol), self.size)
        if found.lower > self.lower:
            self.lower, self.dual = found
            self.credit("lower")

    def hand_over(self, keep_bounds: bool) -> None:
        if self.upper < math.inf:
            self.start = Start(self.best.point, self.gap, self.best.potentials, self.dual)
        if not keep_bounds:
            self._aside = self.best, self.lower, self.dual, self._credit
            self._clear()
            self.prepare()
        super().hand_over(keep_bounds)

    def recall(self) -> None:
        best, lower, dual, credit = self._aside
        if best.upper < self.upper:
            self.best, self.upper, self._credit["upper"] = best, best.upper, credit["upper"]
        if lower > self.lower:
            self.lower, self.dual, self._credit["lower"] = lower, dual, credit["lower"]

    def finish(self, tol: float) -> None:
        """Interior-point methods leave tiny coefficients where λ₁ means them to be 0."""
        game, point = self.game, self.best.point
        if not game.penalty.l1:
            return
        theta, reach = point.theta.copy(), game.frame.extent[:-1] + game.radii.sum()
        steepest = game.loss.lipschitz * max(side.c.max() for side in game.sides)
        effect = steepest * reach * np.abs(theta[:-1])
        order = np.argsort(effect)
        tiny = order[np.cumsum(effect[order]) <= ZEROING_COST * self.absolute_tolerance(tol)]
        theta[tiny[game.penalty.allows_zero[tiny]]] = 0.0
        if np.array_equal(game.penalty.admit(theta), theta):
            self.best = replace(self.best, point=Point(theta, point.prices))

    def answer(self) -> tuple[Model, Array]:
        game, point = self.game, self.best.point
        return game.model or game.frame.model_of(point.theta), point.prices[:, : len(game.tables)]

    def evidence(self) -> Evidence:
        best, back = self.best, self.presolved
        witness = None if self.dual is None else back.witnesses(self.dual)
        return Evidence(self.answer()[0], back.sides(best.point, best.potentials), witness)
