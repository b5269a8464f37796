"""The lower bound: weak duality at an adversary (Theorems 2 and 3)."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from .adversary import Adversary, adversary, features
from .arithmetic import Array, Interval, rational, require
from .cone import RAYS, ZERO, Alpha, alpha_set, growth
from .correction import Pulls, balanced
from .elementary import norm
from .evidence import read_atoms
from .features import Block, Features, middle
from .leeway import Leeway
from .many.statement import ManyTables
from .reading import Body, array, entry, number, optional, subset
from .statement import Join
from .upper import penalty

Growth = Sequence[Fraction]  # of each radius
OVERSPENT = "its atoms, with the mass that they miss, spend more than the radii"


class Lower(NamedTuple):
    """A bound, and the ``cause`` of any shortfall that the checker can name."""

    value: float = -math.inf
    cause: str = ""


def lower_bound(join: Join, placements: Sequence[str], answer: Body, leeway: Leeway) -> Lower:
    """A bound on the least objective of any model."""
    require(min(map(min, join.weights)) >= 0, "a weight c is negative")
    sides = [_adversary(join, answer, s, placements[s], leeway) for s in range(len(placements))]
    more = leeway.growth(join)
    require([min(side.along_rays(more)) >= 0 for side in sides], OVERSPENT)
    return dual_bound(partial(PairWitness, join, sides, answer), answer, more)


def dual_bound(witness: Callable[[], "Witness"], answer: Body, more: Growth) -> Lower:
    """What the hints prove of a witness whose atoms are within the radii."""
    try:
        hints = entry(answer, "hints")
        dual, scale = Dual(witness(), hints), number(hints, "scale")
        cause = f"its slopes are scaled by {scale:.4g}, for the spare radii to pay for g"
        return Lower(max(dual.bound(scale, more), 0.0), cause if scale < 0.9999 else "")
    except ArithmeticError as error:
        return Lower(0.0, str(error))  # the set is not empty, and no loss is negative


def given_lower_bound(
    join: Join,
    placements: Sequence[str],
    answer: Body,
    leeway: Leeway,
    theta: Array,
    alphas: Sequence[Alpha] | None,
) -> Lower:
    """The best side's bound on a given model's objective, at its α or else at the best α."""
    found, more = [], leeway.growth(join)
    for s, placement in enumerate(placements):
        try:
            side = _adversary(join, answer, s, placement, leeway)
            alpha = alphas[s] if alphas else None
            found.append(Lower(given_side_bound(join, s, side, more, theta, alpha)))
        except ArithmeticError as error:
            found.append(Lower(cause=str(error)))
    return max(found)


def given_side_bound(
    join: Join, s: int, side: Adversary, more: Growth, theta: Array, alpha: Alpha | None
) -> float:
    """The side's mean loss plus α·(s_A, s_P), at this α or else at the cheapest."""
    if alpha is None:
        require(min(side.along_rays(more)) >= 0, OVERSPENT)
        choices = list(alpha_set(join, theta, s, side.placement, inside=False).corners())
    else:
        choices = [alpha]
    s_a, s_p = side.spare[0] + more[0], side.spare[1] + more[1]
    unspent = min(a * s_a + p * s_p for a, p in choices)
    return float(Interval.of(unspent + _mean_loss(join, s, side, theta) + penalty(join, theta)).lo)


def excess(g: Interval, scale: float, l1: float) -> Interval:
    """What is left of scale·g once the ℓ₁ penalty has taken up to λ₁ of each entry, at worst."""
    scaled = g * scale
    return Interval(np.minimum((scaled + l1).lo, 0.0), np.maximum((scaled - l1).hi, 0.0))


class Witness(ABC):
    """Atoms with the features z, the labels y and the weights λ·c·w, as they enter V and g.

    The multipliers of the penalty and of the constraints are read from ``body``.
    """

    def __init__(
        self,
        join: Join | ManyTables,
        weight: Interval,
        z: Features,
        y: Array,
        slope: Array,
        body: Body,
    ) -> None:
        assert join.loss is not None
        self.problem, self.loss, self.weight = join, join.loss, weight
        if join.real_label:  # with an intercept Σ pull = 0, which lets y be centred too
            self.target = Interval.of(y) - (middle(y) if join.intercept else 0.0)
        self.ridge = np.zeros(len(join.free))
        if join.l2 > 0 and optional(body, "ridge") is not None:
            self.ridge[1:] = array(body, "ridge", len(join.free) - 1)
        self.ridge[~join.free] = 0.0
        rows = np.column_stack([np.zeros(len(join.limits.matrix)), join.limits.matrix])
        mu = np.zeros(len(rows)) if optional(body, "mu") is None else array(body, "mu", len(rows))
        signed = weight if join.real_label else weight * y
        self.pulls = Pulls(z, signed, slope, self.loss.inner, rows, mu)

    @abstractmethod
    def room(self, g: Interval, more: Growth) -> list[Fraction]:
        """What paying for g leaves of the radii, as numbers that must not be negative.

        Raises ``Unproved`` if an entry that no cone bounds is not 0.
        """

    @abstractmethod
    def label_moves(self, room: list[Fraction]) -> Fraction:
        """How far that room lets a real label move, on average."""

    def gain(self, slope: Interval) -> Interval:
        """Each atom's part of V, over its weight."""
        conjugate = Interval.of(self.loss.h_below(slope))
        return conjugate + slope * self.target if self.problem.real_label else conjugate


class PairWitness(Witness):
    """The atoms of all sides, one side after another."""

    def __init__(self, join: Join, sides: Sequence[Adversary], answer: Body) -> None:
        shares = [rational(side.atoms.weight) for side in sides]
        require(min(shares) >= 0, "a side's weight is negative")
        self.join, self.sides, self.shares = join, sides, [share / sum(shares) for share in shares]
        parts = [_weighted(join, s, side, self.shares[s]) for s, side in enumerate(sides)]
        z = features(join, sides, centred=join.intercept)
        y = np.concatenate([side.atoms.y for side in sides])
        slope = np.concatenate([side.atoms.slope for side in sides])
        super().__init__(join, Interval.joined(parts), z, y, slope, answer["witness"][0])
        self.rates = growth(join, self.loss.inner)

    def room(self, g: Interval, more: Growth) -> list[Fraction]:
        """Theorem 2's inequalities, as numbers that must not be negative.

        For each choice of one ray a side: Σ λ·c̄·ray·(s_A − κ_A‖g₂‖′/L, s_P) − ‖g₁‖/L.
        """
        join, (up, down) = self.join, self.rates
        has_cone = (up > 0) & (down > 0)
        require(has_cone | ~g.nonzero, "an entry of g that no cone bounds is not 0")
        rising = Interval.of(g.hi) / np.where(has_cone, up, 1.0)
        falling = Interval.of(-g.lo) / np.where(has_cone, down, 1.0)
        size = np.maximum(rising.hi, falling.hi)
        g_1 = rational(norm(size[join.shared], join.norms[0]).hi)
        g_2 = rational(norm(size[join.extra], join.norms[1]).hi)
        paid = g_2 * rational(join.kappas[0]) if join.a_moves else ZERO
        spare = [
            [share * max(c) * t for t in side.along_rays(more, paid)]
            for side, share, c in zip(self.sides, self.shares, join.weights, strict=True)
        ]
        return [sum(choice) - g_1 for choice in itertools.product(*spare)]

    def label_moves(self, room: list[Fraction]) -> Fraction:
        if self.join.kappas[1] == math.inf:
            return ZERO
        rays = RAYS[self.sides[0].placement]
        left = min(t / p for t, (_, p) in zip(room, rays, strict=True) if p)
        return left / rational(self.join.kappas[1])


class Dual:
    """A witness for a free model, with g made 0 in the entries that the hints name.

    Scaling its slopes and multipliers by τ scales g, and keeps at least τ of its value.
    """

    def __init__(self, witness: Witness, hints: Body) -> None:
        join, width = witness.problem, len(witness.problem.free)
        self.join, self.witness = join, witness
        zero, pulls = subset(hints, "zero", width), witness.pulls.repaired(hints)
        require(zero[0] or not join.intercept, "the intercept's entry of g is not made 0")
        self.slope, self.mu = balanced(pulls, zero, subset(hints, "suspects", width))
        self.g = pulls.g(self.slope, self.mu) * np.where(join.free & ~zero, 1.0, 0.0)
        # λ₂ pays for h: the witness's ``ridge``, or all that λ₁ leaves of an absorbed entry.
        self.h = witness.ridge
        if join.l2 > 0:
            absorbed = subset(hints, "absorbed", width)
            self.h = np.where(absorbed, excess(self.g, 1.0, join.l1).magnitude, witness.ridge)
            self.g = (self.g - witness.ridge) * np.where(absorbed, 0.0, 1.0)

    def bound(self, scale: float, more: Growth) -> float:
        """Theorem 2's bound at τ = ``scale``. Raises ``Unproved`` if its conditions fail."""
        room = self.witness.room(self.unpaid(scale), more)
        require(0 <= scale <= 1)
        require(min(room) >= 0, "the spare radii do not pay for g")
        total = rational((self.value * scale).lo)
        if self.join.real_label:  # moving y gains L for each unit
            total += self.witness.label_moves(room) * rational(
                max(map(abs, self.witness.loss.inner))
            )
        return float(Interval.of(total).lo)

    @cached_property
    def value(self) -> Interval:
        """V, less what the constraints and λ₂ take. Only its lower end is a bound."""
        join = self.join
        value = (self.witness.weight * self.witness.gain(self.slope)).sum()
        if len(self.mu.lo):  # μ·Aθ ≤ max(μ·lower, μ·upper), which is convex in μ
            mu = np.array([self.mu.lo, self.mu.hi])
            limit = np.select([mu > 0, mu < 0], [join.limits.upper, join.limits.lower])
            value -= Interval.of((Interval.of(mu) * limit).hi.max(axis=0)).sum()
        if join.l2 > 0:  # h·θ ≤ (λ₂/2)‖θ‖² + ‖h‖²/(2λ₂)
            value -= (Interval.of(self.h) * self.h).sum() / join.l2 / 2.0
        return value

    def unpaid(self, scale: float) -> Interval:
        """What the penalties and constraints leave of τ·g, for the spare radii to pay."""
        return excess(self.g, scale, self.join.l1)


def _adversary(join: Join, answer: Body, side: int, placement: str, leeway: Leeway) -> Adversary:
    atoms = read_atoms(join, answer, side, placement)
    found = adversary(join, atoms, placement, exact_rates=leeway.rate_error == 0)
    require(found.missed <= leeway.misses(join), "its atoms miss the rates")
    return found


def _weighted(join: Join, s: int, side: Adversary, share: Fraction) -> Interval:
    """λ·c·w of each atom."""
    if join.fairness is None:
        return Interval.of(side.mass)
    return Interval.joined([share * c for c in join.weights[s]])[side.atoms.cell] * side.mass


def _mean_loss(join: Join, s: int, side: Adversary, theta: Array) -> Fraction:
    """A lower bound on the mean of c·loss over the atoms and the remainder."""
    atoms, loss, z = side.atoms, join.loss, features(join, [side], centred=True)
    if loss is None:
        score = z.scores(theta)
        if not theta[join.shared].any():  # the sign of a rounded sum of two doubles is exact
            score = Interval.of(theta[0] + theta[-1] * atoms.group)
        values = Interval(np.where(score.hi <= 0, 1.0, 0.0), np.where(score.lo > 0, 0.0, 1.0))
    else:
        t = z.argument(theta, atoms.y, join.real_label)
        values = Interval(loss.below(t), loss.above(t))
    total = rational((_weighted(join, s, side, Fraction(1)) * values).sum().lo)
    least = min(join.weights[s])
    if least < 0:  # an audit, whose remainder may lose as much as any row in either group
        total += least * rational(side.remainder) * rational(_largest_loss(join, theta))
    return total


def _largest_loss(join: Join, theta: Array) -> float:
    """A bound on a positive label's loss at any row's x, in either group."""
    if join.loss is None:
        return 1.0
    x, groups = np.vstack([join.auxiliary.x, join.labeled.x]), np.array([[0.0], [1.0]])
    index = np.array([[0], [1]])  # a column, so that the scores are (groups, rows)
    both = Block(x, None, 1, middle(x)), Block(groups, index, len(theta) - 1, groups[0])
    return float(join.loss.above(-Features(both).scores(theta)).max())
