"""The record of one game: its best point, its best witness, and where the next stage starts."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dro_join.arrays import EPS, Array, frozen
from dro_join.evidence.witness import Side, Witness
from dro_join.monitor import Monitor
from dro_join.problem.model import Model
from dro_join.problem.rates import Flow
from dro_join.solvers.exchange.working_set import WorkingSet
from dro_join.solvers.game.any_norm import SPLIT_MARGIN, AnyNormGeometry
from dro_join.solvers.game.costs import Costs, ExactCosts, geometry_for
from dro_join.solvers.game.definition import Game, Point
from dro_join.solvers.game.oracles import oracle_for
from dro_join.solvers.game.plans import AllPlans
from dro_join.solvers.interface import Evidence, Record
from dro_join.solvers.rounding.masses import active
from dro_join.solvers.rounding.rounder import Rounded, Rounder
from dro_join.solvers.rounding.totals import Witnesses
from dro_join.solvers.status import closed

FAINT = 1e-4  # of their rows' mass; a finished witness does without lighter atoms if it can
# A cold start has α·slack equal to this, a part of a typical loss. From α = 0, "exact" takes twice
# as many rounds on seeds 109 and 175 of ``tests.problems.random_join``.
COLD_PRICE = 0.1
ZEROING_COST = 0.05  # of the tolerance, the most that setting tiny coefficients to 0 may cost


@dataclass(frozen=True, eq=False)
class Incumbent:
    """A point, each side's β′, and the estimate of the upper bound that they give."""

    upper: float
    point: Point
    potentials: list[Array]


@dataclass(frozen=True, eq=False)
class Start:
    """A point to begin at, and whatever else is known for the same rows.

    ``distance`` is a guess at how far from optimal the point is, in value. If ``counts``, its
    objective may stand as the solve's upper bound. If ``cold``, its α is yet to be chosen.
    """

    point: Point
    potentials: list[Array] | None = None
    witnesses: Sequence[Witness] | None = None
    distance: float = math.inf
    working_sets: list[WorkingSet] | None = None
    counts: bool = True
    cold: bool = False


class GameRecord(Record):
    """``flow`` finds masses within both radii; it is called once there is time to."""

    def __init__(
        self, game: Game, flow: Callable[[], Flow], label: str, branch: str | None, monitor: Monitor
    ) -> None:
        super().__init__(label, branch, monitor)
        self.game, self._flow = game, flow
        self.start: Start | None = None
        self.witnesses: Witnesses | None = None
        self._clear()

    def _clear(self) -> None:
        potentials = [np.zeros(self.game.rows.n_p) for _ in self.game.sides]
        self.best = Incumbent(math.inf, self.game.origin, potentials)
        self.lower, self.upper = -math.inf, math.inf

    @cached_property
    def rounder(self) -> Rounder:
        return Rounder(self.game, self._flow())

    @cached_property
    def oracle(self) -> type[Costs]:
        """The class that computes the pair costs."""
        return oracle_for(self.game)

    def prepare(self) -> None:
        self.lower, self.witnesses = self.rounder.safe

    def offer_point(self, candidate: Incumbent, *, forced: bool = False) -> None:
        """Keep the point if it is the best so far, or if it is ``forced`` to be the answer."""
        if forced or candidate.upper < self.upper:
            self.best, self.upper = candidate, candidate.upper
            self.credit("upper")

    def offer_witness(self, candidate: Rounded) -> None:
        """Keep the witness if it is the best so far."""
        if candidate.lower > self.lower:
            self.lower, self.witnesses = candidate
            self.credit("lower")

    def start_or_cold(self) -> Start:
        """Where to begin: as left by the caller or the last stage, or else at θ = 0."""
        game = self.game
        start = self.start or Start(game.origin, cold=True)
        if not start.cold:
            return start
        slack = max(self.rounder.slack, min(5e-5 * game.budget[:2].sum(), 0.1))
        alpha = COLD_PRICE * game.loss_unit / (slack or game.rows.diameter / 2 or 0.5)
        prices = start.point.prices.copy()
        prices[:, :2] = np.maximum(prices[:, :2], alpha)
        return replace(start, point=game.into_cone(Point(start.point.theta, prices)), cold=False)

    def hand_over(self, keep_bounds: bool) -> None:
        super().hand_over(keep_bounds)
        if self.upper < math.inf:
            best, distance = self.best, min(self.gap, self.game.loss_unit)
            self.start = Start(best.point, best.potentials, self.witnesses, distance, counts=False)
        if not keep_bounds:
            self.start = replace(self.start_or_cold(), counts=False)
            self._clear()
            self.prepare()

    def finish(self, tol: float) -> None:
        """Keep a sparser model, and a smaller witness, if they are nearly as good."""
        witnesses = self.witnesses
        if self.game.penalty.l1:
            self.best = replace(self.best, point=self._zeroed(self.best.point, tol))
        if witnesses is None or not self.closed(tol) or not isinstance(self.game.plans, AllPlans):
            return
        if all(active(self.game, part, FAINT).all() for part in witnesses):
            return
        lower, smaller = self.rounder.refitted(witnesses, FAINT)
        if lower >= self.lower - 0.1 * self.gap and closed(lower, self.upper, tol):
            self.lower, self.witnesses = lower, smaller

    def add_margin(self, share: float) -> bool:
        """Mix in the safe witness: it has radii to spare, and slopes that are free to move.

        Atoms whose mass is only rounding go, as they can make dependent columns look independent.
        """
        if self.witnesses is None:
            return False
        mixed = self.rounder.mixture(self.witnesses, self.rounder.safe.witnesses, share)
        self.witnesses = tuple(part[np.flatnonzero(active(self.game, part, EPS))] for part in mixed)
        return True

    def _zeroed(self, point: Point, tol: float) -> Point:
        """Interior-point methods leave tiny coefficients where λ₁ means them to be 0."""
        game, theta = self.game, point.theta.copy()
        reach = game.extent[:-1] + game.budget[:2].sum()
        effect = max(map(game.lipschitz, game.sides)) * reach * np.abs(theta[:-1])
        order = np.argsort(effect)
        tiny = order[np.cumsum(effect[order]) <= ZEROING_COST * tol * max(1.0, abs(self.upper))]
        theta[tiny[game.penalty.allows_zero[tiny]]] = 0.0
        allowed = np.array_equal(game.penalty.admit(theta), theta)
        return Point(theta, point.prices) if allowed else point

    def answer(self) -> tuple[Model, Array]:
        return self.game.model_of(self.best.point.theta), self.best.point.prices[:, :2]

    def evidence(self) -> Evidence:
        game, best = self.game, self.best
        potentials = [
            beta if isinstance(game.plans, AllPlans) else None for beta in best.potentials
        ]
        sides = sides_at(game, best.point, potentials)
        return Evidence(game.model_of(best.point.theta), sides, self.witnesses)


def sides_at(game: Game, point: Point, potentials: Sequence[Array | None]) -> tuple[Side, ...]:
    """The upper bound's evidence at a point, with splits where the checker needs them."""
    prices, splits = point.prices.copy(), None
    if game.semi_infinite and geometry_for(game) is AnyNormGeometry:
        prices[:, :2] += 2 * SPLIT_MARGIN * prices[:, :2].sum() * game.free_alpha
        splits = frozen(ExactCosts(game, 0, Point(point.theta, prices)).splits())
    return tuple(
        Side((alpha_a, alpha_p), (gamma_0, gamma_1), None if beta is None else frozen(beta), splits)
        for (alpha_a, alpha_p, gamma_0, gamma_1), beta in zip(
            prices.tolist(), potentials, strict=True
        )
    )
