"""The master problem, which the exchange loop asks a solver for, and the answer."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dro_join.arrays import Array
from dro_join.evidence.witness import Atoms, Witness
from dro_join.monitor import Monitor
from dro_join.problem.transport.plans import TransportPlan
from dro_join.solvers.game.definition import Game, Point


@dataclass(frozen=True, eq=False)
class SmoothTerm:
    """A term gradient·Δ + ½Δᵀ·hessian·Δ, for pairs that the fast solver keeps out of a master."""

    gradient: Array
    hessian: Array


@dataclass(frozen=True, eq=False)
class Master:
    """The game restricted to finitely many atoms, one list for each side.

    Each atom is a constraint c·loss − ω·spend ≤ βᵢ + β′ⱼ. With ``plans`` the right-hand side is
    one variable a pair, and the adversary mixes only those plans. ``centre`` and ``potentials``
    are within about ``distance`` of optimal in value, and an error of ``tolerance`` is enough.

    Each side's ``curvature`` Q, if any, adds ½ΔᵀQΔ/σ to the objective, where Δ = z − centre and σ
    is the side's α_A + α_P over its value at the centre. Moving x gains about ‖θ₁‖²/α, for which
    this perspective is exact where a plain quadratic would let α grow only by half each round.
    """

    game: Game
    atoms: list[Atoms]
    plans: list[list[TransportPlan]] | None
    budget: Array
    centre: Point
    potentials: list[Array]
    curvature: list[Array]
    distance: float
    tolerance: float
    smooth: SmoothTerm | None = None

    def reduced(self, side: int) -> tuple[Array, Array]:
        """The atoms' spend and the budget, less the distance that every plan must cover.

        In raw units W can be 10⁸ times the slack. Then α·r and the potentials are huge, and cancel.
        Taking half of that distance off each radius moves it out of the potentials, so the master
        is unchanged, but all its terms are of the size of a loss.
        """
        game, atoms, rows = self.game, self.atoms[side], self.game.rows
        plan = self.plans[side][0] if self.plans else rows.closest()[0]
        spend, budget = game.spend(side, atoms), self.budget.copy()
        spend[:, :2] -= game.plans.unavoidable(rows, atoms.i, atoms.j)[:, None] / 2
        budget[:2] -= plan.mass @ game.plans.unavoidable(rows, plan.i, plan.j) / 2
        return spend, budget

    def moved_out(self, prices: Array) -> Array:
        """What ``reduced`` takes off a side's β′ at these prices."""
        return np.asarray(prices[:2].mean() * self.game.plans.distance_potential(self.game.rows))


@dataclass(frozen=True, eq=False)
class Proposal:
    """A solver's answer, trusted for nothing: primal values, multipliers, and its own value."""

    point: Point
    potentials: list[Array]
    witnesses: list[Witness]
    plan_weights: list[Array]
    value: float


MasterSolver = Callable[[Master, Monitor], Proposal | None]
