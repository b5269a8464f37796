"""Which plans the adversary may use: any with the tables' marginals, or one that is fixed."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from dro_join.arrays import Array
from dro_join.evidence.witness import Atoms
from dro_join.problem.rows import DistinctRows
from dro_join.problem.transport.plans import TransportPlan

# A family of equalities on masses: the class of each atom, and the total that each class needs.
Family = tuple[Array, Array]


class PlanSet(ABC):
    """A set of plans, stated as equalities on the masses of atoms."""

    @abstractmethod
    def pairs(self, rows: DistinctRows) -> int:
        """How many pairs of rows can carry mass."""

    @abstractmethod
    def marginals(self, rows: DistinctRows, atoms: Atoms) -> list[Family]:
        """The equalities. Each class of the last family has one label."""

    @abstractmethod
    def labels(self, rows: DistinctRows) -> Array:
        """The label of each class of the last family."""

    @abstractmethod
    def pair_of(self, classes: list[Array]) -> tuple[Array, Array]:
        """The rows (i, j) that belong to these classes, one array for each family."""

    @abstractmethod
    def distance_potential(self, rows: DistinctRows) -> Array:
        """β′ for the pair cost −d."""

    @abstractmethod
    def unavoidable(self, rows: DistinctRows, i: Array, j: Array) -> Array:
        """The part of each dᵢⱼ whose mean is the same under every plan."""

    @abstractmethod
    def mean_reach(self, rows: DistinctRows) -> float:
        """A bound on the mean distance of any plan."""


class AllPlans(PlanSet):
    """The worst plan is found by optimal transport, and bounded by potentials β and β′."""

    def pairs(self, rows: DistinctRows) -> int:
        return rows.n_a * rows.n_p

    def marginals(self, rows: DistinctRows, atoms: Atoms) -> list[Family]:
        return [(atoms.i, rows.u), (atoms.j, rows.v)]

    def labels(self, rows: DistinctRows) -> Array:
        return rows.y

    def pair_of(self, classes: list[Array]) -> tuple[Array, Array]:
        return classes[0], classes[1]

    def distance_potential(self, rows: DistinctRows) -> Array:
        return rows.closest()[1]

    def unavoidable(self, rows: DistinctRows, i: Array, j: Array) -> Array:
        """−βᵢ − β′ⱼ for the cost −d. It is dᵢⱼ on the closest plan, so its mean is W."""
        (plan, potential), own = rows.closest(), np.zeros(rows.n_a)
        own[plan.i] = rows.distance(plan.i, plan.j) + potential[plan.j]
        return np.asarray(own[i] - potential[j])

    def mean_reach(self, rows: DistinctRows) -> float:
        return rows.mean_spread


@dataclass(frozen=True, eq=False)
class OnePlan(PlanSet):
    """The π of problem (9). It needs no potentials."""

    plan: TransportPlan

    def pairs(self, rows: DistinctRows) -> int:
        return len(self.plan.mass)

    def marginals(self, rows: DistinctRows, atoms: Atoms) -> list[Family]:
        return [(np.searchsorted(self.plan.keys(rows.n_p), atoms.pairs(rows.n_p)), self.plan.mass)]

    def labels(self, rows: DistinctRows) -> Array:
        return np.asarray(rows.y[self.plan.j])

    def pair_of(self, classes: list[Array]) -> tuple[Array, Array]:
        return self.plan.i[classes[0]], self.plan.j[classes[0]]

    def distance_potential(self, rows: DistinctRows) -> Array:
        return np.zeros(rows.n_p)

    def unavoidable(self, rows: DistinctRows, i: Array, j: Array) -> Array:
        return rows.distance(i, j)

    def mean_reach(self, rows: DistinctRows) -> float:
        return rows.mean_distance(self.plan)
