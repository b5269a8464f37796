"""A point of a game's dual, and an estimate in doubles of the lower bound that it proves.

It is feasible if its masses meet the marginals and the rates, and g = −Σ λ·w·c·b·∂t/∂θ is paid for.
The penalty and the constraints take a part of g. The rest must vanish wherever no cone bounds θ,
and elsewhere the radii that the atoms leave spare pay for it. The checker decides this exactly.
"""

from dataclasses import dataclass, replace

import numpy as np

from dro_join.arrays import EPS, Array
from dro_join.solvers.potentials import totals
from dro_join.solvers.presolve.cuts import Columns, Cuts
from dro_join.solvers.presolve.game import Game

SPEND_ERROR = 16 * EPS  # about what the checker adds to a witness's spending, as a share
SHRINK = 2.0**-39  # the checker shrinks the slopes by about this, but not the ridge or μ
RATE_ERROR = 1e-14  # by this much the checker lets the rates be missed
OTHER_TABLES = (
    0.1  # one table is charged for mass left over; the others allow this share, as a margin
)


@dataclass(frozen=True, eq=False)
class Multipliers(Columns):
    """One side's atoms, with their masses w and their slopes b."""

    cuts: Cuts
    mass: Array
    slope: Array

    def missing(self, game: Game) -> Array:
        """The shortfall of mass in each class."""
        return np.asarray(game.mass - totals(self.cuts.member, self.mass, len(game.mass)))


@dataclass(frozen=True, eq=False)
class Dual:
    """Each side's multipliers and its weight λ; the part of g that λ₂ pays for; and each μ."""

    sides: tuple[Multipliers, ...]
    weights: Array
    ridge: Array
    mu: Array

    @classmethod
    def of(cls, game: Game, sides: list[Multipliers]) -> "Dual":
        """With equal weights, and nothing paid by the penalty."""
        nothing = np.zeros(len(game.free_theta) - 1), np.zeros(len(game.penalty.rows))
        return cls(tuple(sides), np.full(len(sides), 1 / len(sides)), *nothing)

    def scaled(self, share: float) -> "Dual":
        """With g scaled, through the slopes and the shared multipliers."""
        sides = tuple(replace(side, slope=share * side.slope) for side in self.sides)
        return Dual(sides, self.weights, share * self.ridge, share * self.mu)

    def mixed(self, other: "Dual", shares: Array) -> "Dual":
        """With these shares of each side's mass from a point whose g is 0."""
        sides = tuple(
            Multipliers.joined([
                replace(own, mass=(1 - share) * own.mass), replace(new, mass=share * new.mass)
            ]) if share else own
            for own, new, share in zip(self.sides, other.sides, shares, strict=True)
        )  # fmt: skip
        kept = 1 - float(self.weights @ shares)
        return Dual(sides, self.weights, kept * self.ridge, kept * self.mu)


class Sums:
    """What the conditions and the bound need of a dual point.

    ``missing`` is each side's shortfall in each class, and ``spent``, of shape (sides, prices), is
    known to within ``error``, of shape (sides, tables). ``g`` is what the ridge and μ leave, and
    ``size`` the sum of the sizes of its terms.
    """

    def __init__(self, game: Game, dual: Dual) -> None:
        self.game, self.dual, count = game, dual, len(game.tables)
        self.missing = [side.missing(game) for side in dual.sides]
        self.spent = np.array([
            [np.sum(side.mass * column) for column in side.cuts.spend.T] for side in dual.sides
        ])  # fmt: skip
        self.error = SPEND_ERROR * self.spent[:, :count] + game.grain
        self.mass_error = np.abs(game.budget - self.spent)[:, count:].sum(axis=1)
        mean_reach = float(game.mass @ game.reach)
        for s, side in enumerate(game.sides):
            self.mass_error[s] += np.abs(self.missing[s]).sum()
            stray = SPEND_ERROR * mean_reach
            stray += np.abs(self.missing[s]) @ game.reach + self.mass_error[s] * mean_reach
            pays = (np.arange(count) == side.payer) | (not game.pairs)
            self.error[s] += stray * np.where(pays, 1.0, OTHER_TABLES)
            if game.fairness:  # the mass left over may have to flip both its group and its label
                flips = np.nan_to_num([game.fairness.cost, game.tables[1].y_cost], posinf=0.0)
                self.error[s] += max(self.mass_error[s] - RATE_ERROR, 0.0) * flips

        rows, ridge = game.penalty.rows, np.append(dual.ridge, 0.0)
        self.g, self.size = -ridge - dual.mu @ rows, np.abs(ridge) + np.abs(dual.mu) @ np.abs(rows)
        for bound in game.bounds if self.size.any() else ():
            self.error += SHRINK * bound.charge(self.size) * bound.kappa * (game.radii > 0)
        for weight, own in zip(dual.weights, dual.sides, strict=True):
            pull = weight * own.mass * own.cuts.c * own.slope
            self.g[game.free_theta] -= pull @ own.cuts.gradient
            self.size[game.free_theta] += np.abs(pull) @ np.abs(own.cuts.gradient)
        self.g *= game.free_theta

    @property
    def value(self) -> float:
        """The bound, if the point is feasible.

        For a given model it is the best side's mean loss, plus the least α·spare. Otherwise it is
        Σ λ·w·c·(H(b) + b·target), less the price of the shared multipliers.
        """
        game, dual, values = self.game, self.dual, []
        for s, side in enumerate(dual.sides):
            weight, target = side.mass * side.cuts.c, side.cuts.target
            if game.model is None:
                values.append(weight @ (game.loss.conjugate(side.slope) + side.slope * target))
            else:
                spare = game.radii - self.spent[s, : len(game.tables)]
                values.append(weight @ game.loss.value(target) + game.cheapest(s, spare))
        if game.model is not None:
            return float(max(values))
        return float(dual.weights @ values) - game.penalty.price(dual.ridge, dual.mu)
