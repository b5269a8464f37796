"""The one convex problem that every formulation of every join is presolved to.

Over a model θ, and each side's prices ω = (α, γ) and potentials ψ, a game minimises

    penalty(θ) + max over sides of  ω·budget + ψ·mass
    such that  c·f(t) − ω·spend ≤ Σ ψ[member]  for every atom,  and (θ, α) is in the cone.

α prices the tables' radii, and γ a fair problem's rates. There is one side, or one for each sign of
η in a two-sided fair problem. Tables and blocks of columns are lists, and columns are centred.
"""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dro_join.arrays import Array, norm
from dro_join.evidence.points import farthest
from dro_join.problem.losses import LOGISTIC, Loss
from dro_join.problem.model import Model
from dro_join.problem.rows import Block
from dro_join.problem.support import Support
from dro_join.problem.transport.plans import TransportPlan
from dro_join.solvers.presolve.cone import NormBound
from dro_join.solvers.presolve.frame import Frame, Table
from dro_join.solvers.presolve.penalty import Penalty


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

    frame: Frame
    sides: tuple[GameSide, ...]
    penalty: Penalty
    moving: int
    support: Support | None = None
    fairness: Fairness | None = None
    plan: TransportPlan | None = None
    model: Model | None = None
    alpha: Array | None = None
    pairs: bool = True  # whether it has the paper's two tables, the auxiliary one first
    grain: float = 0.0  # what rounding may add to an atom's spending, if its place is stored whole

    @property
    def tables(self) -> tuple[Table, ...]:
        return self.frame.tables

    @property
    def blocks(self) -> tuple[Block, ...]:
        return self.frame.blocks

    @property
    def loss(self) -> Loss:
        return self.frame.loss

    @property
    def loss_unit(self) -> float:
        return self.frame.loss_unit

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
                short = least[k] * (1 + self.frame.rounding + margin) - normals[k] @ alpha
                alpha += (normals[k] > 0) * max(short, 0.0) / normals[k].sum()
                if (side.faces @ alpha < 0).any():
                    alpha[:] = alpha.max()
            if (side.faces @ alpha < 0).any():
                alpha[:] = alpha.max()
        return Point(theta, prices)

    @cached_property
    def origin(self) -> Point:
        """The zero model, or the given one, at the least prices."""
        theta = (
            np.zeros(len(self.free_theta))
            if self.model is None
            else self.frame.theta_of(self.model)
        )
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
        """penalty + ω·budget + ψ·mass, with its rounding error."""
        prices = point.prices[side]
        total = prices @ self.budget + self.mass @ potentials + self.rounding_error(prices)
        return float(total) + self.penalty(point.theta)

    def rounding_error(self, prices: Array) -> Array:
        """Of ω·budget + ψ·mass, whose terms may cancel."""
        return np.asarray(self.frame.rounding * abs(prices) @ self.budget)

    # Atoms.

    @property
    def pieces(self) -> int:
        """2 if the loss is two lines or has slopes of both signs, and otherwise 1."""
        return 1 if self.loss == LOGISTIC or not self.loss.convex else 2

    def option(self, y: Array, group: Array | int = 0, piece: Array | int = 0) -> Array:
        """``Cuts.option``."""
        cell = 2 * group + (y > 0) * (not self.loss.real_label)
        return np.asarray(cell * self.pieces + piece)

    def members(self, rows: Array) -> Array:
        """``Cuts.member``."""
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
            reach[k] += _dearest(np.array([t.y_cost for t in self.tables])) * abs(
                y - self.frame.y_centre
            )
        return np.concatenate(reach)


def _dearest(kappa: Array) -> float:
    return float(kappa[kappa < math.inf].max())
