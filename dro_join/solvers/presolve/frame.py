"""The data about its centre, and the way back. All the games of one problem share it."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from dro_join.arrays import EPS, Array
from dro_join.problem.losses import Loss
from dro_join.problem.model import Model
from dro_join.problem.rows import Block
from dro_join.problem.transport.blocks import distances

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
class Frame:
    """θ has ``width`` entries, the intercept last. Unless that is free or given, and so can make up
    for a change of origin, ``may_centre`` is false."""

    tables: tuple[Table, ...]
    blocks: tuple[Block, ...]
    loss: Loss
    width: int
    may_centre: bool

    @property
    def rounding(self) -> float:
        """About the relative error of a score, a distance or a pair's cost."""
        return (self.width + 15) * EPS

    @cached_property
    def _labeled(self) -> tuple[Array, Array]:
        """Labels and their masses, of the last table that has any."""
        return next((table.y, table.mass) for table in self.tables[::-1] if table.y is not None)

    @cached_property
    def y_centre(self) -> float:
        """The origin of a real label: the best constant model among the labels' quantiles."""
        if not (self.loss.real_label and self.may_centre):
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
        centre = np.zeros(self.width - 1)
        for block in self.blocks if self.may_centre else ():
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
        extent = np.ones(self.width)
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
        return Model(theta[:-1], intercept)

    @cached_property
    def distances(self) -> Array | None:
        """d of every pair of two tables, unless there are too many to hold."""
        x_a, x_p = self.blocks[0].points.values()
        return distances(x_a, x_p, self.blocks[0].p) if len(x_a) * len(x_p) <= HELD_PAIRS else None


def _exact_dot(start: list[float], left: Array, right: Array) -> float:
    """Σ start + left·right, rounded once: a large offset in the data cancels here."""
    terms = (Fraction(a) * Fraction(b) for a, b in zip(left.tolist(), right.tolist(), strict=True))
    return float(sum(terms, sum(Fraction(float(one)) for one in start)))
