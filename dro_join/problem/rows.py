"""The two tables as every algorithm sees them: distinct, sorted rows of positive weight."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dro_join.arrays import Array, norm
from dro_join.errors import InputError
from dro_join.monitor import Monitor
from dro_join.problem.formulations import Matched
from dro_join.problem.inputs import Auxiliary, Labeled
from dro_join.problem.transport.neighbours import distinct, nearest, scale, spread
from dro_join.problem.transport.plans import TransportPlan, closest_plan


@dataclass(frozen=True, eq=False)
class Merged:
    """One table. ``own`` is a (n, m₂) or y (n, 1); ``index`` maps given rows here, or to −1."""

    x: Array
    own: Array
    mass: Array
    counts: Array
    index: Array

    @classmethod
    def of(cls, x: Array, own: Array, weights: Array | None) -> "Merged":
        weights = np.ones(len(x)) if weights is None else weights
        kept = np.flatnonzero(weights / weights.sum() > 0)
        first, inverse = distinct(np.hstack([x, own])[kept])
        index = np.full(len(x), -1)
        index[kept] = inverse
        mass = np.bincount(inverse, weights[kept])
        return cls(x[kept[first]], own[kept[first]], mass / mass.sum(), np.bincount(inverse), index)

    @cached_property
    def starts(self) -> Array:
        """The first row of each site, a run of rows with equal x."""
        return np.flatnonzero(np.append(True, (self.x[1:] != self.x[:-1]).any(axis=1)))

    @cached_property
    def sizes(self) -> Array:
        return np.diff(self.starts, append=len(self.x))

    @cached_property
    def first(self) -> Array:
        """For each row here, the first given row that it stands for."""
        own, first = np.unique(self.index, return_index=True)
        return np.asarray(first[own >= 0])

    def by_site(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts)


@dataclass(frozen=True, eq=False)
class Block:
    """Columns that the same tables see. Table k has ``points[k]``, and pays kappa[k]·‖move‖ₚ."""

    columns: Array
    p: float
    points: dict[int, Array]
    kappa: Array

    @cached_property
    def index(self) -> Array | slice:
        """The columns, as a slice if they are adjacent, which NumPy copies far faster."""
        adjacent = (np.diff(self.columns) == 1).all()
        return slice(self.columns[0], self.columns[-1] + 1) if adjacent else self.columns

    @property
    def home(self) -> int:
        """The table that moves are measured from: the dearest, which is any that fixes them."""
        return int(self.kappa.argmax())

    @property
    def stacked(self) -> Array:
        """The points of every table."""
        return np.vstack([*self.points.values()])


class DistinctRows:
    """Both tables, with the plans that depend on the data alone, computed once."""

    def __init__(self, auxiliary: Auxiliary, labeled: Labeled, y: Array, p: float) -> None:
        self.auxiliary = Merged.of(auxiliary.x, auxiliary.a, auxiliary.weights)
        self.labeled = Merged.of(labeled.x, y[:, None], labeled.weights)
        self.x_a, self.a, self.u = self.auxiliary.x, self.auxiliary.own, self.auxiliary.mass
        self.x_p, self.y, self.v = self.labeled.x, self.labeled.own[:, 0], self.labeled.mass
        self.n_a, self.n_p = len(self.u), len(self.v)
        self.m1, self.m2 = self.x_a.shape[1], self.a.shape[1]
        # In one column all norms agree.
        self.p = p if self.m1 > 1 else 2.0
        self.p_a = auxiliary.norm if self.m2 > 1 else 2.0
        self.diameter = spread(self.x_a, self.x_p, self.p)
        self.merged = [self.auxiliary, self.labeled]
        self.blocks = [Block(np.arange(self.m1), self.p, {0: self.x_a, 1: self.x_p}, np.ones(2))]
        if self.m2:
            own, kappa = self.m1 + np.arange(self.m2), np.array([auxiliary.kappa, 0.0])
            self.blocks.append(Block(own, self.p_a, {0: self.a}, kappa))
        last, kappa = np.array([self.m1 + self.m2]), np.array([0.0, labeled.kappa])
        self.label = Block(last, 1.0, {1: self.labeled.own}, kappa)
        self._closest: tuple[TransportPlan, Array] | None = None
        self._matched: dict[int, TransportPlan] = {}

    @cached_property
    def scale(self) -> float:
        """The diameter, less what far outliers add to it."""
        return scale(self.x_a[self.auxiliary.starts], self.x_p[self.labeled.starts], self.p)

    def distance(self, i: Array, j: Array) -> Array:
        return norm(self.span(i, j), self.p)

    def span(self, i: Array, j: Array) -> Array:
        """xᵢ − xⱼ."""
        return np.asarray(self.x_a.take(i, axis=0) - self.x_p.take(j, axis=0))

    def mean_distance(self, plan: TransportPlan) -> float:
        return float(np.sum(plan.mass * self.distance(plan.i, plan.j)))

    def closest(self, monitor: Monitor | None = None) -> tuple[TransportPlan, Array]:
        """The optimal plan for d and its β′. Within a pair of sites, rows pair independently;
        unless a site has more than two labels, when that plan could hold most pairs."""
        left, right, monitor = self.auxiliary, self.labeled, monitor or Monitor()
        if self._closest is None and right.sizes.max() > 2:
            plan, potential = closest_plan(self.x_a, self.x_p, self.u, self.v, self.p, monitor)
            self._closest = TransportPlan(plan.i, plan.j, plan.refined(self.u, self.v)), potential
        elif self._closest is None:
            u, v = left.by_site(self.u), right.by_site(self.v)
            x_a, x_p = self.x_a[left.starts], self.x_p[right.starts]
            plan, potential = closest_plan(x_a, x_p, u, v, self.p, monitor)
            share = plan.refined(u, v) / u[plan.i] / v[plan.j]
            self._closest = self._spread(plan.i, plan.j, share), np.repeat(potential, right.sizes)
        return self._closest

    def matched(self, settings: Matched) -> TransportPlan:
        """The fixed plan π of problem (9)."""
        if settings.plan is not None:
            return self._given(settings)
        if settings.k not in self._matched:
            left, right, k = self.auxiliary, self.labeled, settings.k
            x_a, x_p = self.x_a[left.starts], self.x_p[right.starts]
            i, j = nearest(x_a, x_p, k=k, p=self.p, counts=right.by_site(right.counts))
            back_j, back_i = nearest(x_p, x_a, k=k, p=self.p, counts=left.by_site(left.counts))
            i, j = np.append(i, back_i), np.append(j, back_j)
            sites = TransportPlan.summed(i, j, np.ones(len(i)))
            plan = self._spread(sites.i, sites.j, np.ones(len(sites.i)))
            self._matched[k] = TransportPlan(plan.i, plan.j, plan.mass / plan.mass.sum())
        return self._matched[settings.k]

    def _spread(self, left: Array, right: Array, share: Array) -> TransportPlan:
        """share·uᵢ·vⱼ on every pair of rows of each pair of sites."""
        widths = self.labeled.sizes[right]
        sizes = self.auxiliary.sizes[left] * widths
        pair = np.repeat(np.arange(len(left)), sizes)
        place = np.arange(len(pair)) - (np.cumsum(sizes) - sizes)[pair]
        i = self.auxiliary.starts[left[pair]] + place // widths[pair]
        j = self.labeled.starts[right[pair]] + place % widths[pair]
        return TransportPlan.summed(i, j, share[pair] * self.u[i] * self.v[j])

    def _given(self, settings: Matched) -> TransportPlan:
        given, shape = settings.plan, (len(self.auxiliary.index), len(self.labeled.index))
        if given.shape != shape:
            raise InputError(
                f"Matched plan has shape {given.shape}, but the tables need {shape}: "
                "auxiliary rows by labeled rows."
            )
        used = given.data > 0
        i, j = self.auxiliary.index[given.row[used]], self.labeled.index[given.col[used]]
        if min(i.min(), j.min()) < 0:
            raise InputError(
                "Matched plan puts mass on a row of weight zero. Give that row a weight, or take "
                "it out of the plan."
            )
        return TransportPlan.summed(i, j, given.data[used] / given.data.sum())
