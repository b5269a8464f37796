"""The Slater point, and the dual's inequalities as measured from it."""

import itertools
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np

from dro_join.arrays import EPS, Array
from dro_join.problem.transport.plans import TransportPlan
from dro_join.solvers.potentials import gather
from dro_join.solvers.presolve.cuts import Cuts
from dro_join.solvers.presolve.game import Game
from dro_join.solvers.repair.dual import Dual, Sums

TIGHT = 10.0  # room below this many times its rounding error is none
NEGLIGIBLE = 1e-13  # a sum within this share of its terms is zero to rounding
G_ERROR = 32 * EPS  # of its terms, about the width of the checker's enclosure of an entry of g
LARGEST_PRICE = 1e7  # about the most that α·r needs to be, in units of the loss
OVERSPEND = 8 * EPS  # with no room, the share by which a witness may outspend the Slater point


class SlaterPoint:
    """A distribution within every radius, with all slopes 0. It is always dual feasible.

    ``room[side, ray]`` is what it leaves of the radii along each ray of α. A ray with none is
    ``tight``: the dual then has no interior.

    Σ ``floor``[member] is a part of each atom's spending whose mean is the same under every plan.
    For two tables it is the distance's optimal potentials, whose mean is W. For many, spending is
    priced at ``flattest``: the direction of α along which the objective grows least.
    """

    def __init__(self, game: Game, dual: Dual, floor: Array, flattest: Array | None = None) -> None:
        self.game, self.dual, self.floor, self.flattest = game, dual, floor, flattest
        self.rays = np.array([side.rays for side in game.sides])
        self.sums = Sums(game, dual)
        self.room = self.along_rays(game.radii - self.sums.spent[:, : len(game.tables)])
        self.tight = (self.room <= TIGHT * self.along_rays(self.sums.error)) & (game.alpha is None)

    def along_rays(self, by_table: Array) -> Array:
        """From the shape (sides, tables) to (sides, rays)."""
        return np.asarray((self.rays @ by_table[:, :, None])[:, :, 0])

    # In raw units W can be 10⁸ times the slack. Then α·r and the potentials are huge, and cancel.
    # Taking the floor out of both the spending and the radii leaves the game unchanged, but with
    # terms of the size of a loss.

    @cached_property
    def shares(self) -> Array:
        """The share of the floor that each table bears: that of its radius, or of its spending."""
        if self.flattest is not None:
            return np.asarray(self.sums.spent[0] / (self.flattest @ self.sums.spent[0]))
        radii = self.game.radii
        return radii / radii.sum() if radii.any() else np.full(len(radii), 1 / len(radii))

    def reduced(self, cuts: Cuts) -> Array:
        """What each atom spends beyond the floor."""
        spend = cuts.spend.copy()
        spend[:, : len(self.shares)] -= gather(cuts.member, self.floor)[:, None] * self.shares
        return spend

    @cached_property
    def budget(self) -> Array:
        """The game's budget, less the floor."""
        budget = self.game.budget.copy()
        budget[: len(self.shares)] -= np.sum(self.game.mass * self.floor) * self.shares
        return budget

    def on_pairs(self, pairs: Array, mass: Array, spent: Array) -> "SlaterPoint":
        """The same room and reduction, for a game on these pairs of the plan, at this mass. The
        other pairs have ``spent`` some of the reduced budget."""
        part, plan = copy(self), self.game.plan
        assert plan is not None
        part.game = replace(self.game, plan=TransportPlan(plan.i[pairs], plan.j[pairs], mass))
        part.floor, part.budget = self.floor[pairs], self.budget - spent
        return part

    def moved_out(self, prices: Array) -> Array:
        """What the reduction adds to a side's potentials."""
        return np.asarray(prices[: len(self.shares)] @ self.shares * self.floor)

    def first_potentials(self, prices: Array) -> Array:
        """Potentials that cover what each tuple must spend at these prices."""
        alpha = prices[: len(self.game.tables)]
        if self.flattest is not None:
            alpha = alpha[self.flattest > 0] / self.flattest[self.flattest > 0]
        return np.asarray(-alpha.min() * self.floor)

    # Along a ray with no room α is free, and a barrier would drive it to infinity. So a solver
    # that is to leave a gap widens the radii, just enough to stop α where its rounding errors are
    # still far below any tolerance. Real room stops α itself, and the optimum may need it large.

    def widening(self, gap: float) -> float:
        """What to add to every radius."""
        game = self.game
        if not self.tight.any():
            return 0.0
        length = game.radii.sum() or float(game.mass @ game.reach) or 1.0
        wanted = gap / game.loss_unit * length / LARGEST_PRICE
        return max(wanted - max(self.room.min(), 0.0), 0.0)

    def widened(self, gap: float) -> Array:
        """The reduced budget, with the radii so widened."""
        radii = np.arange(len(self.budget)) < len(self.shares)
        return np.asarray(self.budget + self.widening(gap) * radii)

    # The inequalities.

    @cached_property
    def unpaid(self) -> Array:
        """The free entries of g that no spare radius can pay for."""
        unpaid = self.game.free_theta.copy()
        for bound in self.game.bounds:
            if not (self.tight & (self.rays @ bound.kappa > 0)).any(axis=1).all():
                unpaid[bound.columns] = False
        return unpaid

    def inequalities(self, weights: Array) -> tuple[Array, Array]:
        """(A, B) such that the inequalities are A·spare ≥ B·charges.

        ``spare`` lists each side's rays, and ``charges`` each bound's ``NormBound.charge`` of g.
        First, no spare is negative. Then, for each choice of one ray ρ a side,
        Σ λ·c̄·spare ≥ Σ over the bounds of (ρ·κ)·charge.
        """
        game, (sides, rays) = self.game, self.room.shape
        on_spare = list(np.eye(sides * rays)) if game.alpha is None else []
        on_charges = [np.zeros(len(game.bounds))] * len(on_spare)
        scale = weights * [side.c.max() for side in game.sides]
        for choice in itertools.product(range(rays), repeat=sides) if game.model is None else ():
            on_spare.append(np.ravel(scale[:, None] * np.eye(rays)[list(choice)]))
            on_charges.append(np.array([self.rays[0, choice[0]] @ b.kappa for b in game.bounds]))
        shape = len(on_spare), len(game.bounds)
        return np.reshape(on_spare, (-1, sides * rays)), np.reshape(on_charges, shape)

    def spare(self, sums: Sums) -> Array:
        """The unspent radii along each side's rays, less their error.

        A tight ray has no room for that error. It only has to cost no more than this point does,
        to the last few bits; any more could buy a plan that is not within the radii.
        """
        spent = sums.spent[:, : len(self.game.tables)]
        forgiven = np.maximum(-self.room, 0.0) + OVERSPEND * self.along_rays(spent)
        forgiven -= self.along_rays((sums.error - TIGHT * self.sums.error).clip(0) * (spent > 0))
        margin = np.where(self.tight, forgiven, -self.along_rays(sums.error))
        return np.ravel(self.along_rays(self.game.radii - spent) + margin)

    def rest_of_g(self, sums: Sums) -> Array:
        """What λ₁ leaves of g, with 0 for each unpaid entry, and each block, that is negligible."""
        g = self.game.penalty.beyond_l1(sums.g)
        zero = np.abs(g) <= NEGLIGIBLE * sums.size
        for bound in self.game.bounds:
            if not self.unpaid[bound.columns[0]]:
                zero[bound.columns] = zero[bound.columns].all()
        return np.where(zero, 0.0, g)

    def slacks(self, sums: Sums, g: Array) -> Array:
        """The inequalities, as numbers that must not be negative."""
        on_spare, on_charges = self.inequalities(sums.dual.weights)
        widest = g + np.sign(g) * G_ERROR * sums.size
        charges = [bound.charge(widest) for bound in self.game.bounds]
        return np.asarray(on_spare @ self.spare(sums) - on_charges @ charges)

    def label_gain(self, slacks: Array) -> float:
        """What moving a real label adds to a free model's bound: L/κ a unit of radius left."""
        game = self.game
        if game.y_costs is None or game.model is not None:
            return 0.0
        price = self.rays[0] @ game.y_costs
        left = slacks[-len(price) :]
        return game.loss.lipschitz * float((left[price > 0] / price[price > 0]).min())
