"""The one convex problem that every formulation of every join is presolved to.

Over a model θ, and each side's prices ω = (α, γ) and potentials ψ, a game minimises

    penalty(θ) + max over sides of  ω·budget + ψ·mass
    such that  c·f(t) − ω·spend ≤ Σ ψ[member]  for every atom,  and (θ, α) is in the cone.

α prices the tables' radii, and γ a fair problem's rates. There is one side, or one for each sign of
η in a two-sided fair problem. Tables and blocks of columns are lists, and columns are centred.
"""

import itertools
import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from dro_join.arrays import EPS, Array, norm
from dro_join.evidence.points import farthest
from dro_join.problem.losses import LOGISTIC, Loss
from dro_join.problem.model import Model
from dro_join.problem.rows import Block
from dro_join.problem.support import Support
from dro_join.problem.transport.blocks import distances
from dro_join.problem.transport.plans import TransportPlan
from dro_join.solvers.presolve.cone import NormBound
from dro_join.solvers.presolve.cuts import Cuts
from dro_join.solvers.presolve.penalty import Penalty

HELD_PAIRS = 2**24  # distances that are kept between passes: 128 MiB
BADLY_SCALED = 1e3  # from this ratio of the columns' sizes on, general conic solvers often stall


@dataclass(frozen=True, eq=False)
class Table:
    """Distinct rows of positive mass. ``y_cost`` is κ, for a flip or for a unit of a real label."""

    mass: Array
    radius: float
    y: Array | None = None
    y_cost: float = 0.0


@dataclass(frozen=True, eq=False)
class Fairness:
    """The last column is a group: that of each row of table 0, which flips at ``cost``."""

    group: Array
    cost: float
    rates: Array


@dataclass(frozen=True, eq=False)
class GameSide:
    """The loss's weight ``c`` in each cell, and where atoms may lie.

    Block b is measured from the row of table ``home[b]``. α is a non-negative mix of the ``rays``,
    which are the axes or, in a branch, the edges of its ordering. The checker charges the table
    ``payer`` for mass that rounding leaves over.
    """

    c: Array
    home: tuple[int, ...]
    rays: Array
    payer: int

    @cached_property
    def faces(self) -> Array:
        """faces·α gives the rays' coefficients."""
        return np.linalg.inv(self.rays.T)


@dataclass(frozen=True, eq=False)
class Point:
    """``theta``, for centred columns and with the intercept last; and each side's prices."""

    theta: Array
    prices: Array

    @property
    def vector(self) -> Array:
        return np.append(self.theta, self.prices)

    def at(self, vector: Array) -> "Point":
        """The point of the same shape with this ``vector``."""
        size = len(self.theta)
        return Point(vector[:size], vector[size:].reshape(self.prices.shape))


@dataclass(frozen=True, eq=False, kw_only=True)
class Game:
    """The problem above.

    Atoms can move in the first ``moving`` columns, which in a branch is none. With a ``plan``, the
    one marginal is that of its pairs. ``model`` and ``alpha``, of shape (sides, tables), are
    constants if they are given; ``penalty.free`` says which entries of θ are variables.
    """

    tables: tuple[Table, ...]
    blocks: tuple[Block, ...]
    sides: tuple[GameSide, ...]
    loss: Loss
    penalty: Penalty
    moving: int
    support: Support | None = None
    fairness: Fairness | None = None
    plan: TransportPlan | None = None
    model: Model | None = None
    alpha: Array | None = None
    pairs: bool = True  # whether it has the paper's two tables, the auxiliary one first
    grain: float = 0.0  # what rounding may add to an atom's spending, if its place is stored whole

    # Sizes and marginals.

    @cached_property
    def masses(self) -> list[Array]:
        """What each class of each marginal must hold."""
        return [table.mass for table in self.tables] if self.plan is None else [self.plan.mass]

    @cached_property
    def mass(self) -> Array:
        return np.concatenate(self.masses)

    @cached_property
    def offsets(self) -> Array:
        """Where each marginal begins in ``mass``, and where the last ends."""
        return np.cumsum([0, *map(len, self.masses)])

    @property
    def tuples(self) -> int:
        """How many pairs, or tuples, of rows can carry mass."""
        return math.prod(map(len, self.masses))

    @cached_property
    def radii(self) -> Array:
        return np.array([table.radius for table in self.tables])

    @cached_property
    def budget(self) -> Array:
        """The radii, then any rates."""
        return np.append(self.radii, self.fairness.rates if self.fairness else [])

    @property
    def rounding(self) -> float:
        """About the relative error of a score, a distance or a pair's cost."""
        return float(len(self.free_theta) + 15) * EPS

    # The variables.

    @property
    def free_theta(self) -> Array:
        return self.penalty.free

    @cached_property
    def free_prices(self) -> Array:
        """Which of a side's prices are variables. With labels fixed, p₁ implies p₀."""
        flips = self.tables[-1].y_cost < math.inf
        gamma = [flips, True] if self.fairness else []
        return np.array([self.alpha is None] * len(self.tables) + gamma)

    @cached_property
    def free(self) -> Array:
        """Which entries of ``Point.vector`` are variables."""
        return np.append(self.free_theta, np.tile(self.free_prices, len(self.sides)))

    # The cone.

    @cached_property
    def bounds(self) -> list[NormBound]:
        """One for each block that some direction lets go infinitely far."""
        every = (
            NormBound.of(block.kappa, block.columns, block.p, self.loss, self.support)
            for block in self.blocks
            if np.isfinite(block.kappa).all()
        )
        return [bound for bound in every if bound.growth.any()]

    @cached_property
    def y_costs(self) -> Array | None:
        """κ of each table, if a real label can move. Then the cone has L ≤ κ·α as well."""
        kappa = np.array([table.y_cost for table in self.tables])
        return kappa if self.loss.real_label and np.isfinite(kappa).all() else None

    def cone(self, side: int, theta: Array) -> tuple[Array, Array]:
        """(N, h) such that, at this θ, the side's cone is N·α ≥ h and α along its rays."""
        rows = [
            (bound.kappa, self.sides[side].c.max() * bound.size(theta)) for bound in self.bounds
        ]
        if self.y_costs is not None:
            rows.append((self.y_costs, self.loss.lipschitz))
        normals = np.reshape([kappa for kappa, _ in rows], (-1, len(self.tables)))
        return normals, np.array([least for _, least in rows])

    def into_cone(self, point: Point, margin: float = 0.0) -> Point:
        """θ within its constraints, and α raised to clear the cone by a relative ``margin``."""
        theta = self.penalty.admit(point.theta)
        prices = point.prices.copy()
        if self.alpha is not None:
            prices[:, : len(self.tables)] = self.alpha
        for s, side in enumerate(self.sides):
            alpha = prices[s, : len(self.tables)]
            np.maximum(alpha, 0.0, out=alpha)
            normals, least = self.cone(s, theta)
            # A bound on one α comes first, as meeting it may meet the bounds on several.
            for k in np.argsort((normals > 0).sum(axis=1), kind="stable"):
                short = least[k] * (1 + self.rounding + margin) - normals[k] @ alpha
                alpha += (normals[k] > 0) * max(short, 0.0) / normals[k].sum()
                if (side.faces @ alpha < 0).any():
                    alpha[:] = alpha.max()
            if (side.faces @ alpha < 0).any():
                alpha[:] = alpha.max()
        return Point(theta, prices)

    @cached_property
    def origin(self) -> Point:
        """The zero model, or the given one, at the least prices."""
        theta = np.zeros(len(self.free_theta)) if self.model is None else self.theta_of(self.model)
        return self.into_cone(Point(theta, np.zeros((len(self.sides), len(self.budget)))))

    def cheapest(self, side: int, spare: Array) -> float:
        """The least α·spare over the α that a given model allows."""
        if self.pairs or self.alpha is not None:
            return float((self.corners[side] @ spare).min())
        kappa, gain = self.cone(side, self.origin.theta)
        return float(gain @ farthest(kappa, gain, spare))

    @cached_property
    def corners(self) -> list[Array]:
        """For each side, the vertices of the α that a given model allows, or else the given α."""
        return [self._corners(side) for side in range(len(self.sides))]

    def _corners(self, side: int) -> Array:
        count = len(self.tables)
        if self.alpha is not None:
            return self.origin.prices[side, None, :count]
        normals, least = self.cone(side, self.origin.theta)
        normals = np.vstack([normals, self.sides[side].faces])
        least, found = np.append(least, np.zeros(count)), []
        for active in map(list, itertools.combinations(range(len(least)), count)):
            if np.linalg.det(normals[active]):
                alpha = np.linalg.solve(normals[active], least[active])
                if (normals @ alpha >= least - 1e-12 * (abs(normals) @ abs(alpha))).all():
                    found.append(alpha)
        return np.array(found)

    def objective(self, side: int, point: Point, potentials: Array) -> float:
        """penalty + ω·budget + ψ·mass, with the rounding error of the last two, which may
        cancel."""
        prices = point.prices[side]
        total = (
            prices @ self.budget
            + self.mass @ potentials
            + self.rounding * abs(prices) @ self.budget
        )
        return float(total) + self.penalty(point.theta)

    # Centred columns, and the way back.

    @property
    def _may_centre(self) -> bool:
        """Whether the intercept can make up for a change of origin."""
        return bool(self.free_theta[-1]) or self.model is not None

    @cached_property
    def _labeled(self) -> tuple[Array, Array]:
        """Labels and their masses, of the last table that has any."""
        return next((table.y, table.mass) for table in self.tables[::-1] if table.y is not None)

    @cached_property
    def y_centre(self) -> float:
        """The origin of a real label: the best constant model among the labels' quantiles."""
        if not (self.loss.real_label and self._may_centre):
            return 0.0
        y, mass = self._labeled
        levels = np.quantile(y, np.linspace(0, 1, 21))
        return float(min(levels, key=lambda level: mass @ self.loss.value(y - level)))

    @cached_property
    def loss_unit(self) -> float:
        """The size of the objective: the mean loss at a centred score of 0, but at least 1."""
        y, mass = self._labeled
        return max(1.0, float(mass @ self.loss.value(self.loss.argument(y - self.y_centre, 0 * y))))

    @cached_property
    def score_unit(self) -> float:
        """The size of a score."""
        y, mass = self._labeled
        return float(mass @ np.abs(y - self.y_centre)) or 1.0

    @cached_property
    def centre(self) -> Array:
        """The origin of each column. Measured from one row, a constant column's mean is exact."""
        centre = np.zeros(len(self.free_theta) - 1)
        for block in self.blocks if self._may_centre else ():
            first = next(iter(block.points.values()))[0]
            means = [self.tables[k].mass @ (x - first) for k, x in block.points.items()]
            centre[block.columns] = first + np.mean(means, axis=0)
        return centre

    @cached_property
    def centred(self) -> list[dict[int, Array]]:
        """Each block's points, about the centre."""
        return [
            {k: x - self.centre[block.columns] for k, x in block.points.items()}
            for block in self.blocks
        ]

    @cached_property
    def extent(self) -> Array:
        """The largest size of each centred column, with 1 for the group and the intercept."""
        extent = np.ones(len(self.free_theta))
        for block, points in zip(self.blocks, self.centred, strict=True):
            extent[block.columns] = np.max([abs(x).max(axis=0) for x in points.values()], axis=0)
        return extent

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
        return self.model or Model(theta[:-1], intercept)

    # Atoms.

    @property
    def pieces(self) -> int:
        """2 if the loss is two lines or has slopes of both signs, and otherwise 1."""
        return 1 if self.loss == LOGISTIC or not self.loss.convex else 2

    def option(self, y: Array, group: Array | int = 0, piece: Array | int = 0) -> Array:
        """``Cuts.option``."""
        cell = 2 * group + (y > 0) * (not self.loss.real_label)
        return np.asarray(cell * self.pieces + piece)

    def cuts(self, side: int, rows: Array, option: Array, y: Array, move: Array) -> Cuts:
        """These atoms' constraints."""
        own, cell = self.sides[side], option // self.pieces
        z, spend = np.ones((len(y), len(self.free_theta))), np.zeros((len(y), len(self.budget)))
        for block, points, home in zip(self.blocks, self.centred, own.home, strict=True):
            moves = block.columns[-1] < self.moving
            shift = move.take(block.columns, axis=1) if moves else 0.0
            z[:, block.columns] = points[home].take(rows[:, home], axis=0) + shift
            if moves or len(points) > 1:
                start = block.points[home].take(rows[:, home], axis=0)
                for k, x in block.points.items():
                    span = 0.0 if k == home else x.take(rows[:, k], axis=0) - start
                    if moves or k != home:
                        spend[:, k] += _priced(
                            block.kappa[k], norm(np.asarray(shift - span), block.p)
                        )
        for k, table in enumerate(self.tables):
            if table.y is not None:
                change = np.abs(y - table.y[rows[:, k]]) / (1 if self.loss.real_label else 2)
                spend[:, k] += _priced(table.y_cost, change)
        if self.fairness:
            z[:, -2] = cell // 2
            spend[:, 0] += _priced(self.fairness.cost, cell // 2 != self.fairness.group[rows[:, 0]])
            spend[:, -2], spend[:, -1] = cell == 1, cell == 3

        z *= self.loss.sign(y)[:, None]
        c, target = own.c[cell], self.loss.argument(y - self.y_centre, np.zeros(len(y)))
        if self.model is not None:
            theta = self.origin.theta
            target += z @ theta
            if not self.loss.convex:  # where the loss jumps, rounding counts against the adversary
                moved = self.rounding * np.abs(move) @ np.abs(theta[: self.moving])
                target -= np.sign(c) * (self.score_error(theta) + moved)
        gradient = z if self.free_theta.all() else z.compress(self.free_theta, axis=1)
        line = np.full(len(y), np.nan)
        if not self.loss.smooth and self.model is None:
            line = np.take(self.loss.slopes, option % 2)
        return Cuts(rows, option, y, move, self._members(rows), line, c, target, gradient, spend)

    def _members(self, rows: Array) -> Array:
        if self.plan is None:
            return np.asarray(rows + self.offsets[:-1])
        columns = len(self.tables[1].mass)
        return np.asarray(np.searchsorted(self._plan_keys, rows[:, :1] * columns + rows[:, 1:]))

    @cached_property
    def _plan_keys(self) -> Array:
        assert self.plan is not None
        return self.plan.keys(len(self.tables[1].mass))

    @cached_property
    def plan_distances(self) -> Array:
        """d of each pair of the fixed plan."""
        assert self.plan is not None
        x_a, x_p = self.blocks[0].points.values()
        return norm(x_a[self.plan.i] - x_p[self.plan.j], self.blocks[0].p)

    @cached_property
    def distances(self) -> Array | None:
        """d of every pair of two tables, unless there are too many to hold."""
        x_a, x_p = self.blocks[0].points.values()
        return distances(x_a, x_p, self.blocks[0].p) if self.tuples <= HELD_PAIRS else None

    @cached_property
    def reach(self) -> Array:
        """For each class, its share of a bound on what it costs to bring any tuple to one point."""
        if self.plan is not None:
            return self.plan_distances
        reach = [np.zeros(len(table.mass)) for table in self.tables]
        for block in (block for block in self.blocks if len(block.points) > 1):
            centre = np.median([*block.points.values()][-1], axis=0)
            for k, x in block.points.items():
                reach[k] += _dearest(block.kappa) * norm(x - centre, block.p)
        labels = {k: table.y for k, table in enumerate(self.tables) if table.y is not None}
        for k, y in labels.items() if len(labels) > 1 else ():
            reach[k] += _dearest(np.array([t.y_cost for t in self.tables])) * abs(y - self.y_centre)
        return np.concatenate(reach)

    def losses(self, cuts: Cuts, t: Array) -> tuple[Array, Array]:
        """f(t) and f′(t), of each atom's line if it stands for one."""
        if self.pieces == 1:
            return self.loss.value(t), self.loss.derivative(t)
        b = np.where(np.isnan(cuts.line), self.loss.derivative(t), cuts.line)
        return b * t + self.loss.conjugate(b), b

    def bends(self, cuts: Cuts, slope: Array) -> Array:
        """c·f″ of each atom."""
        return np.asarray(cuts.c * self.loss.curvature(slope) * np.isnan(cuts.line))

    def other_lines(self, cuts: Cuts) -> Cuts:
        """The same atoms, for those of the loss's two steepest lines that they do not stand for.

        Where the loss is straight, these tell a Newton step how far it is to the corner.
        """
        if self.pieces == 1 or self.model is not None:
            return cuts[np.arange(0)]
        both = Cuts.joined([
            replace(cuts, option=cuts.option // 2 * 2 + k, line=np.full(len(cuts), b))
            for k, b in enumerate(self.loss.slopes)
        ])  # fmt: skip
        return both[np.flatnonzero(both.line != np.tile(cuts.line, 2))]

    def within_zero_radii(self, side: int, cuts: Cuts) -> Array:
        """Which atoms spend nothing along the rays whose radius is exactly 0."""
        rays = self.sides[side].rays
        empty = rays[rays @ self.radii == 0]
        return np.asarray(~(cuts.spend[:, : len(self.tables)] @ empty.T).any(axis=1))

    def net(self, side: int, cuts: Cuts, point: Point) -> Array:
        """Each atom's c·f(t) − ω·spend."""
        t = cuts.gradient @ point.theta[self.free_theta] + cuts.target
        return np.asarray(cuts.c * self.losses(cuts, t)[0] - cuts.spend @ point.prices[side])


def _dearest(kappa: Array) -> float:
    return float(kappa[kappa < math.inf].max())


def _priced(kappa: float, amount: Array) -> Array:
    """κ·amount, where ∞·0 is 0."""
    return np.asarray(kappa * amount) if kappa < math.inf else np.where(amount, math.inf, 0.0)


def _exact_dot(start: list[float], left: Array, right: Array) -> float:
    """Σ start + left·right, rounded once: a large offset in the data cancels here."""
    terms = (Fraction(a) * Fraction(b) for a, b in zip(left.tolist(), right.tolist(), strict=True))
    return float(sum(terms, sum(Fraction(float(one)) for one in start)))
