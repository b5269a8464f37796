"""An iterate of the run. Atom k is  cₖ(z) + sₖ = Σ ψ[memberₖ],  with slack s and multiplier w.

The central path is  wₖ·sₖ = μ·shareₖ,  where an atom's share is the least mass of its rows.
Spending and potentials are reduced, as ``SlaterPoint.reduced`` says.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dro_join.arrays import Array
from dro_join.solvers.interior.variables import Variables
from dro_join.solvers.oracles import oracle_at
from dro_join.solvers.oracles.interface import Oracle
from dro_join.solvers.potentials import gather, totals
from dro_join.solvers.presolve.cuts import Columns, Cuts
from dro_join.solvers.presolve.game import Point
from dro_join.solvers.repair.dual import Dual, Multipliers
from dro_join.solvers.repair.slater import SlaterPoint

CONES_SHARE = 4.0  # of the central path, the most that all the cones together have
NEAREST = 5  # atoms that a row of the largest table keeps when the working set is pruned
FEW_ATOMS = 5000  # too few to be worth pruning
# Under a fixed plan an atom is pruned at this many times the slack of its pair's best atom, once at
# least this share of the atoms can go.
FAR, WORTH_PRUNING = 40.0, 0.3


@dataclass(frozen=True, eq=False)
class WorkingSet(Columns):
    """One side's atoms. One that ``follows`` its maximiser stands for the local supremum over x.
    One that ``stays`` is never pruned."""

    cuts: Cuts
    share: Array
    w: Array
    s: Array
    follows: Array
    stays: Array


@dataclass(frozen=True, eq=False)
class Values(Columns):
    """Atoms at a point: t, f(t), f′(t), their reduced spending, and cₖ(z) − Σ ψ."""

    t: Array
    loss: Array
    slope: Array
    spend: Array
    excess: Array


@dataclass(frozen=True, eq=False)
class Primal:
    """The variables z, and each side's potentials ψ."""

    slater: SlaterPoint
    variables: Variables
    z: Array
    psi: list[Array]

    @cached_property
    def point(self) -> Point:
        return self.variables.point(self.z)

    @cached_property
    def oracles(self) -> list[Oracle]:
        return [oracle_at(self.slater.game, s, self.point) for s in range(len(self.psi))]

    @cached_property
    def potentials(self) -> list[Array]:
        """Each side's, in the game's own terms."""
        both = zip(self.psi, self.point.prices, strict=True)
        return [psi - self.slater.moved_out(prices) for psi, prices in both]

    def values(self, side: int, cuts: Cuts) -> Values:
        t = cuts.arguments(self.z[: self.variables.width])
        (loss, slope), spend = cuts.losses(self.slater.game, t), self.slater.reduced(cuts)
        net = cuts.c * loss - spend @ self.point.prices[side]
        return Values(t, loss, slope, spend, net - gather(cuts.member, self.psi[side]))

    def objectives(self, budget: Array) -> Array:
        """Each side's ω·budget + ψ·mass."""
        return np.asarray(
            (self.point.prices * budget).sum(axis=1) + np.array(self.psi) @ self.slater.game.mass
        )


def _nearest(own: WorkingSet, sizes: list[int]) -> Array:
    """Which atoms are among the least slack of one of their classes. A small table keeps more."""
    keep, by_slack = np.zeros(len(own), bool), np.argsort(own.s)
    for member, size in zip(own.cuts.member.T, sizes, strict=True):
        order = by_slack[np.argsort(member[by_slack], kind="stable")]
        rank = np.arange(len(own)) - np.searchsorted(member[order], member[order])
        keep[order[rank < NEAREST * max(sizes) / size]] = True
    return keep


class Lagrangian(NamedTuple):
    """Its ``value`` is a lower bound where its ``gradient`` in z is 0, and so is that in each
    side's ψ: the ``missing`` mass. ``doubt`` is about how far these residuals may lower it."""

    value: float
    doubt: float
    gradient: Array
    missing: list[Array]


@dataclass(frozen=True, eq=False)
class Iterate:
    """With each side's atoms, their values and its weight λ; and the cones' multipliers y."""

    primal: Primal
    sets: list[WorkingSet]
    values: list[Values]
    weights: Array
    y: Array

    @property
    def cone_share(self) -> float:
        return min(1.0, CONES_SHARE / max(self.primal.variables.cones.count, 1))

    @cached_property
    def cone_slack(self) -> Array:
        variables = self.primal.variables
        return np.asarray(variables.G @ self.primal.z + variables.h)

    @cached_property
    def gap(self) -> float:
        """The sum of all products of a slack and its multiplier."""
        return float(sum(own.w @ own.s for own in self.sets) + self.cone_slack @ self.y)

    @cached_property
    def degree(self) -> float:
        """The gap on the central path, over μ."""
        cones = self.cone_share * self.primal.variables.cones.count
        return float(sum(own.share.sum() for own in self.sets) + cones)

    @property
    def mu(self) -> float:
        return self.gap / self.degree

    def with_cuts(
        self, new: list[Cuts], mu: float, *, follow: bool, stay: bool = False
    ) -> "Iterate":
        """Each side's new atoms enter on the central path. A violation becomes a residual."""
        sets, values, game = list(self.sets), list(self.values), self.primal.slater.game
        for side, cuts in enumerate(new):
            if len(cuts):
                at = self.primal.values(side, cuts)
                share, s = game.mass[cuts.member].min(axis=1), np.maximum(np.abs(at.excess), 2 * mu)
                follows = np.full(len(s), follow and self.primal.oracles[side].smooth)
                # A fixed plan starts with all its atoms, so one that enters was pruned in error.
                stays = np.full(len(s), stay or game.plan is not None)
                entering = WorkingSet(cuts, share, mu * share / s, s, follows, stays)
                sets[side] = WorkingSet.joined([sets[side], entering])
                values[side] = Values.joined([values[side], at])
        return replace(self, sets=sets, values=values)

    def pruned(self, margin: float) -> "Iterate":
        """Without the atoms that cost more to hold than to find again, if many can go.

        A violated atom is kept, since separation counted on it; and so is one within the
        ``margin``, which would enter again.
        """
        sizes = [len(mass) for mass in self.primal.slater.game.masses]
        sets, values = list(self.sets), list(self.values)
        for side, (own, at) in enumerate(zip(self.sets, self.values, strict=True)):
            if len(own) < FEW_ATOMS:
                continue
            if len(sizes) == 1:  # under a fixed plan a pair's best atom alone holds its potential
                least = np.full(sizes[0], np.inf)
                np.minimum.at(least, own.cuts.member[:, 0], own.s)
                keep = own.s < FAR * least[own.cuts.member[:, 0]].clip(self.mu)
            elif (~own.stays).sum() > NEAREST * len(sizes) * max(sizes):
                keep = _nearest(own, sizes)
            else:
                continue
            kept = np.flatnonzero(keep | own.stays | (at.excess > 0) | (own.s < margin))
            too_few = WORTH_PRUNING * len(own) if len(sizes) == 1 else 0
            if len(own) - len(kept) > too_few:
                sets[side], values[side] = own[kept], at[kept]
        return replace(self, sets=sets, values=values)

    @cached_property
    def lagrangian(self) -> Lagrangian:
        primal, variables, game = self.primal, self.primal.variables, self.primal.slater.game
        z, budget = primal.z, primal.slater.budget
        value = self.weights @ primal.objectives(budget) - self.cone_slack @ self.y
        value += (variables.linear + variables.quadratic @ z / 2) @ z
        gradient, missing = variables.linear + variables.quadratic @ z - self.y @ variables.G, []
        for s, (own, at) in enumerate(zip(self.sets, self.values, strict=True)):
            value += own.w @ at.excess
            in_theta = (own.w * own.cuts.c * at.slope) @ own.cuts.gradient
            in_prices = (self.weights[s] * budget - own.w @ at.spend)[game.free_prices]
            gradient[variables.own[s]] += np.append(in_theta, in_prices)
            carried = totals(own.cuts.member, own.w, len(game.mass))
            missing.append(self.weights[s] * game.mass - carried)
        doubt = np.abs(missing).sum() * game.loss_unit + abs(gradient @ z)
        return Lagrangian(float(value), float(doubt), gradient, missing)

    def dual(self, faint: float = 0.0) -> Dual:
        """The multipliers, less those of atoms that hold under ``faint`` of their share."""
        game, sides = self.primal.slater.game, []
        for s, (own, at) in enumerate(zip(self.sets, self.values, strict=True)):
            side = Multipliers(own.cuts, own.w / self.weights[s], at.slope)
            # Little mass, sent far, can matter.
            paid = np.abs(at.spend @ self.primal.point.prices[s]) / game.loss_unit
            sides.append(side[np.flatnonzero(side.mass * (1 + paid) >= faint * own.share)])
        mu = self.y[self.primal.variables.on_theta] @ game.penalty.inequalities[0]
        return Dual(tuple(sides), self.weights, game.penalty.l2 * self.primal.point.theta[:-1], mu)
