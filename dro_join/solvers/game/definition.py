"""The one min-max problem that joins and fair problems, in every formulation, compile to.

A game minimises, over a model θ and each side's prices ω = (α_A, α_P, γ₀, γ₁) in a cone,

    penalty(θ) + max over sides of   ω·(r_A, r_P, p₀, p₁) + max over π of Σ πᵢⱼ·Cᵢⱼ,
    Cᵢⱼ = max over the pair's atoms of  c·loss − ω·spend.

There is one side, or one for each sign of η in a two-sided fair problem. What varies from game to
game is six objects: the loss, the penalty, each side's placement of x, the options, the plans, and
the role of the model.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from dro_join.arrays import EPS, Array
from dro_join.evidence.witness import Atoms, Side, Task, Witness
from dro_join.problem.losses import Loss
from dro_join.problem.model import Model
from dro_join.problem.problems import Problem
from dro_join.problem.rows import DistinctRows
from dro_join.solvers.game.cone import ConeConstraint
from dro_join.solvers.game.options import OptionSet, options_for
from dro_join.solvers.game.penalty import Penalty
from dro_join.solvers.game.placements import Anywhere, Placement
from dro_join.solvers.game.plans import Family, PlanSet

BADLY_SCALED = 1e3  # from this ratio of sizes on, Clarabel often stalls on ``real_tables``


@dataclass(frozen=True, eq=False)
class Point:
    """``theta`` = (θ₁, θ₂, θ₀) for centred columns, and ``prices`` of shape (sides, 4)."""

    theta: Array
    prices: Array

    @property
    def vector(self) -> Array:
        """θ, then each side's prices."""
        return np.append(self.theta, self.prices)

    @property
    def alpha_sum(self) -> float:
        """α_A + α_P, of the side where it is largest."""
        return float(self.prices[:, :2].sum(axis=1).max())

    def at(self, vector: Array) -> "Point":
        """The point of the same shape with this ``vector``."""
        return Point(vector[: len(self.theta)], vector[len(self.theta) :].reshape(-1, 4))


@dataclass(frozen=True, eq=False)
class LossTerms:
    """Each atom's c·loss as weight·f(matrix·θ + target) + constant, over the free entries of θ."""

    matrix: Array
    target: Array
    weight: Array
    constant: Array


class Role(ABC):
    """Whether the model is a variable or is given. ``alpha``, if not None, is given too."""

    model: Model | None = None
    task: Task | None = None
    alpha: Array | None = None

    @abstractmethod
    def free_theta(self, game: "Game") -> Array:
        """Which entries of θ are variables."""

    @abstractmethod
    def penalty(self, game: "Game") -> Penalty:
        """The penalty and constraints on those variables."""

    @abstractmethod
    def cone(self, game: "Game", side: int) -> list[ConeConstraint]:
        """The side's cone, in the free entries of θ."""

    @abstractmethod
    def loss_terms(self, game: "Game", side: int, atoms: Atoms) -> LossTerms:
        """The atoms' weighted losses, in the free entries of θ."""

    @abstractmethod
    def dual_value(self, game: "Game", witnesses: tuple[Witness, ...], spare: list[Array]) -> float:
        """The lower bound from valid witnesses that leave each side's radii ``spare``."""


@dataclass(frozen=True, eq=False)
class Game:
    """One convex problem. Side s weighs the loss of each option by ``c[s, cell]``."""

    problem: Problem
    loss: Loss
    c: Array
    placements: tuple[Placement, ...]
    plans: PlanSet
    role: Role

    @cached_property
    def options(self) -> OptionSet:
        return options_for(self.problem)

    @cached_property
    def penalty(self) -> Penalty:
        return self.role.penalty(self)

    @property
    def rows(self) -> DistinctRows:
        return self.problem.rows

    @property
    def sides(self) -> range:
        return range(len(self.placements))

    @property
    def semi_infinite(self) -> bool:
        """Whether a pair has an atom for every x."""
        return isinstance(self.placements[0], Anywhere)

    @property
    def atoms_move_a(self) -> bool:
        """Whether atoms have an ``a_move``. Without a support the cone makes every move a loss."""
        return self.problem.support is not None and self.options.a_moves

    @property
    def rounding(self) -> float:
        """About the relative error of a score, a distance or a pair cost."""
        return float(self.rows.m1 + self.rows.m2 + 16) * EPS

    @cached_property
    def mean_reach(self) -> float:
        return self.plans.mean_reach(self.rows)

    # The variables and their cone.

    @cached_property
    def budget(self) -> Array:
        """(r_A, r_P, p₀, p₁)."""
        return np.array([*self.problem.radii, *self.options.rates])

    @cached_property
    def free_theta(self) -> Array:
        """Which entries of θ are variables."""
        return self.role.free_theta(self)

    @property
    def free_alpha(self) -> bool:
        return self.role.alpha is None

    @cached_property
    def free_prices(self) -> Array:
        """Which of a side's four prices are variables."""
        return np.array([self.free_alpha, self.free_alpha, *self.options.free_gamma])

    @cached_property
    def free(self) -> Array:
        """Which entries of ``Point.vector`` are variables."""
        return np.append(self.free_theta, np.tile(self.free_prices, len(self.sides)))

    def lipschitz(self, side: int) -> float:
        """c̄·L: the fastest that a weighted loss grows with the score."""
        return self.loss.lipschitz * float(self.c[side].max())

    @cached_property
    def norm_bounds(self) -> list[list[ConeConstraint]]:
        """For each side, c̄L‖θ₁‖* ≤ α_A + α_P and, if a moves, c̄L‖θ₂‖′* ≤ κ_A·α_A."""
        rows = self.rows
        blocks = [([1.0, 1.0], np.arange(rows.m1), rows.p, 1.0)]
        if self.options.a_moves:
            blocks += [([1.0, 0.0], rows.m1 + np.arange(rows.m2), rows.p_a, self.options.kappa_a)]
        return [
            [
                ConeConstraint(np.array(a), k, p, self.lipschitz(s) / cost).within(
                    self.problem.support, self.loss
                )
                for a, k, p, cost in blocks
            ]
            for s in self.sides
        ]

    @property
    def label_price(self) -> float:
        """The least α_P: L/κ_P, at which moving a real label stops paying; 0 for classes."""
        return self.loss.lipschitz / self.options.kappa_p if self.loss.real_label else 0.0

    def cone(self, side: int) -> list[ConeConstraint]:
        """Every constraint of the side's cone, in the free entries of θ."""
        label = ConeConstraint.of_constant(np.array([0.0, 1.0]), self.label_price)
        return self.role.cone(self, side) + [label] * (self.label_price > 0)

    def least_alpha(self, side: int, theta: Array) -> tuple[float, Array]:
        """The least α_A + α_P, and the least (α_A, α_P), that the cone allows."""
        total, *least = (bound.left_side(theta) for bound in self.norm_bounds[side])
        return total, np.array([max(least, default=0.0), self.label_price])

    def into_cone(self, point: Point, margin: float = 0.0) -> Point:
        """The point with α raised into the cone, clear of its boundary by a relative ``margin``.

        θ is first made to meet its constraints.
        """
        theta, prices = self.penalty.admit(point.theta), point.prices.copy()
        if self.role.alpha is not None:
            prices[:, :2] = self.role.alpha
        if not any(self.options.free_gamma):
            prices[:, 2:] = 0.0
        for side, placement in enumerate(self.placements):
            total, least = self.least_alpha(side, theta)
            alpha = np.maximum(prices[side, :2], least * (1 + self.rounding))
            alpha = placement.ordered(alpha)
            missing = total * (1 + self.rounding + margin) - alpha.sum()
            prices[side, :2] = alpha + max(missing, 0.0) / 2
        return Point(theta, prices)

    @cached_property
    def origin(self) -> Point:
        """The zero model, or the given one, at the least prices."""
        model = self.role.model
        theta = np.zeros(len(self.free_theta)) if model is None else self.theta_of(model)
        return self.into_cone(Point(theta, np.zeros((len(self.sides), 4))))

    def objective(self, side: int, point: Point, pair_costs: float) -> float:
        """penalty + ω·budget + Σ πᵢⱼCᵢⱼ.

        The last two nearly cancel if α is huge, so their rounding error is added.
        """
        prices = point.prices[side]
        total = prices @ self.budget + pair_costs + self.rounding * abs(prices) @ self.budget
        return float(total) + self.penalty(point.theta)

    # Centred columns.

    @property
    def _may_centre(self) -> bool:
        """Whether the intercept can make up for a change of origin."""
        return bool(self.free_theta[-1] or not self.free_theta.any())

    @cached_property
    def y_centre(self) -> float:
        """The origin of a real label: the best constant model among the labels' quantiles."""
        if not (self.loss.real_label and self._may_centre):
            return 0.0
        y, v = self.rows.y, self.rows.v
        return float(
            min(np.quantile(y, np.linspace(0, 1, 21)), key=lambda c: v @ self.loss.value(y - c))
        )

    def target(self, y: Array) -> Array:
        """t at a centred score of 0."""
        return self.loss.argument(y - self.y_centre, np.zeros(len(y)))

    @cached_property
    def loss_unit(self) -> float:
        """The size of the objective: the mean loss at a centred score of 0, but at least 1."""
        return max(1.0, float(self.rows.v @ self.loss.value(self.target(self.rows.y))))

    @cached_property
    def centre(self) -> Array:
        """The origin of (x, a)."""
        rows = self.rows
        if not self._may_centre:
            return np.zeros(rows.m1 + rows.m2)
        x, a = rows.x_a[0], rows.a[0]  # measured from one row, a constant column's mean is exact
        x = x + (rows.u @ (rows.x_a - x) + rows.v @ (rows.x_p - x)) / 2
        return np.append(x, a + rows.u @ (rows.a - a))

    @cached_property
    def centred(self) -> tuple[Array, Array, Array]:
        """x of each table, and a, about the centre."""
        rows, x, a = self.rows, self.centre[: self.rows.m1], self.centre[self.rows.m1 :]
        return rows.x_a - x, rows.x_p - x, rows.a - a

    @cached_property
    def a_table(self) -> Array:
        """The centred values that an atom's a can take."""
        return self.options.a_table(self.centred[2], self.centre[self.rows.m1 :])

    @cached_property
    def extent(self) -> Array:
        """The largest size of each centred column."""
        x_a, x_p, a = (np.maximum(m.max(axis=0), -m.min(axis=0)) for m in self.centred)
        return np.concatenate([np.maximum(x_a, x_p), a, [1.0]])

    @property
    def badly_scaled(self) -> bool:
        """Whether the columns, the intercept's among them, differ widely in size."""
        return bool(self.extent.max() > BADLY_SCALED * self.extent[self.extent > 0].min())

    def score_error(self, theta: Array) -> float:
        """About the rounding error of a row's score."""
        return self.rounding * float(self.extent @ np.abs(theta))

    def theta_of(self, model: Model) -> Array:
        shift = _exact_dot([model.intercept, -self.y_centre], model.theta, self.centre)
        return np.append(model.theta, shift)

    def model_of(self, theta: Array) -> Model:
        intercept = _exact_dot([theta[-1], self.y_centre], -theta[:-1], self.centre)
        return self.role.model or Model(theta[:-1], intercept)

    def point_of(self, model: Model, sides: tuple[Side, ...]) -> Point:
        prices = np.array([[*side.alpha, *side.gamma] for side in sides], dtype=float)
        return self.into_cone(Point(self.theta_of(model), prices))

    # Atoms.

    def features(self, side: int, atoms: Atoms) -> Array:
        """Each atom's centred (x, a, 1)."""
        out = np.zeros((len(atoms), len(self.centre) + 1))
        for table, index, part in self._sources(side, atoms):
            out[:, part] += table if index is None else table.take(index, axis=0)
        out[:, -1] = 1.0
        return out

    def margins(self, side: int, atoms: Atoms, theta: Array) -> Array:
        """Each atom's t, the argument of the loss, without forming the features."""
        score = np.full(len(atoms), theta[-1])
        for table, index, part in self._sources(side, atoms):
            by_row = table @ theta[part]
            score += by_row if index is None else by_row[index]
        return self.loss.argument(atoms.y - self.y_centre, score)

    def total(self, side: int, atoms: Atoms, weight: Array, absolute: bool = False) -> Array:
        """weight·features, without forming them; or a bound on weight·|features|."""
        out = np.append(np.zeros(len(self.centre)), weight.sum())
        for table, index, part in self._sources(side, atoms):
            by_row = weight if index is None else np.bincount(index, weight, len(table))
            out[part] += by_row @ (np.abs(table) if absolute else table)
        return out

    def _sources(self, side: int, atoms: Atoms) -> list[tuple[Array, Array | None, slice]]:
        """The tables whose rows add up to the features: (table, each atom's row, columns)."""
        m1, (x_a, x_p, _) = self.rows.m1, self.centred
        x = (*self.placements[side].origin(x_a, x_p, atoms), slice(m1))
        a = self.a_table, self.options.a_row(atoms.i, atoms.group), slice(m1, -1)
        moves = [(atoms.move, slice(m1)), (atoms.a_move, slice(m1, -1))]
        return [x, a, *((move, None, part) for move, part in moves if move is not None)]

    def losses(self, side: int, atoms: Atoms, theta: Array) -> Array:
        """c·loss of each atom. Where the loss jumps, rounding counts against the adversary."""
        t, c = self.margins(side, atoms, theta), self.c[side, atoms.cell]
        if not self.loss.convex and atoms.move is not None:
            moved = self.rounding * np.abs(atoms.move) @ np.abs(theta[: self.rows.m1])
            t = t - np.sign(c) * (self.score_error(theta) + moved)
        return np.asarray(c * self.loss.value(t))

    def spend(self, side: int, atoms: Atoms) -> Array:
        """What each atom uses of the budget, of shape (atoms, 4)."""
        out = self.options.spend(atoms)
        out[:, :2] += self.placements[side].distances(self.rows, atoms)
        return out

    def equalities(self, atoms: Atoms) -> list[Family]:
        """What the masses must meet: the plans' marginals, then any rates."""
        return self.plans.marginals(self.rows, atoms) + self.options.equalities(atoms)


def _exact_dot(start: list[float], left: Array, right: Array) -> float:
    """Σ start + left·right, rounded once: a large offset in the data cancels here."""
    terms = (Fraction(a) * Fraction(b) for a, b in zip(left.tolist(), right.tolist(), strict=True))
    return float(sum(terms, sum(Fraction(float(one)) for one in start)))
