"""The tables as encoded arrays, with weights that count as repeated rows."""

from dataclasses import dataclass, field, replace

import numpy as np

from dro_join.arrays import Array, assign
from dro_join.learn.fit.folds import folds
from dro_join.learn.fit.regression import LinearImputer
from dro_join.learn.fit.targets import Target
from dro_join.problem.inputs import Auxiliary, Labeled
from dro_join.problem.problems import JoinProblem
from dro_join.problem.support import Support
from dro_join.problem.transport.neighbours import distinct

_UNSET = np.empty(0)


@dataclass(frozen=True, eq=False)
class Sample:
    """Auxiliary rows (x_a, a) of weight u > 0, and labeled rows (x_p, b, y) of weight v > 0.

    Only the labeled table has the columns b. A model reads whole rows (x, b, a).
    """

    x_a: Array
    a: Array
    u: Array
    x_p: Array
    y: Array
    v: Array
    group: Array | None = None  # 0/1 for each auxiliary row
    target: Target = field(default_factory=Target)  # what y holds; by default, ±1
    b: Array = field(default_factory=lambda: _UNSET)  # by default, no column
    person: Array = field(default_factory=lambda: _UNSET)  # by default, one for each labeled row
    imputer: LinearImputer | None = None  # of (b, a); see ``with_imputer``

    def __post_init__(self) -> None:
        if self.b is _UNSET:
            assign(self, b=self.x_p[:, :0])
        if self.person is _UNSET:
            assign(self, person=np.arange(len(self.y)))

    @property
    def own(self) -> Array:
        """The labeled rows (x, b)."""
        return np.hstack([self.x_p, self.b])

    def with_imputer(self) -> "Sample":
        """With the regressions of b and a on x. They see no label, so folds may share them."""
        rows = self.merged()
        b, a = (
            LinearImputer.of(rows.x_p, rows.b, rows.v),
            LinearImputer.of(rows.x_a, rows.a, rows.u),
        )
        both = LinearImputer(np.hstack([b.slopes, a.slopes]), np.append(b.offsets, a.offsets))
        return replace(self, imputer=both)

    def labeled_rows(self) -> Array:
        """The labeled rows, made whole by regression."""
        assert self.imputer is not None
        return np.hstack([self.own, self.imputer.lend(self.x_p)[:, self.b.shape[1] :]])

    def auxiliary_rows(self) -> Array:
        """The auxiliary rows, made whole by regression."""
        assert self.imputer is not None
        return np.hstack([self.x_a, self.imputer.lend(self.x_a)[:, : self.b.shape[1]], self.a])

    def parts(self) -> list["Sample"]:
        """The sample of each problem to solve: itself, or one for each of many classes."""
        if len(labels := self.target.parts(self.y)) == 1:
            return [self]
        return [replace(self, y=y, target=Target(loss=self.target.loss)).sorted() for y in labels]

    def folds(self, many: int, seed: int) -> Array:
        return folds(self.target.strata(self.y), self.person, many, seed)

    def labeled(self, rows: Array) -> "Sample":
        names = "x_p", "b", "y", "v", "person"
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def auxiliary(self, rows: Array) -> "Sample":
        group = None if self.group is None else self.group[rows]
        return replace(self, x_a=self.x_a[rows], a=self.a[rows], u=self.u[rows], group=group)

    def _keys(self) -> tuple[Array, Array]:
        extra = [] if self.group is None else [self.group]
        return np.column_stack([self.x_a, self.a, *extra]), np.column_stack([self.own, self.y])

    def merged(self) -> "Sample":
        """Distinct rows in sorted order, so that neither order nor repetition can matter."""
        (left, to_left), (right, to_right) = map(distinct, self._keys())
        u, v = np.bincount(to_left, self.u), np.bincount(to_right, self.v)
        return replace(self.auxiliary(left).labeled(right), u=u, v=v)

    def sorted(self) -> "Sample":
        left, right = (np.argsort(distinct(keys)[1], kind="stable") for keys in self._keys())
        return self.auxiliary(left).labeled(right)

    def at_most(self, auxiliary: int, labeled: int, seed: int = 0) -> "Sample":
        """A random sample that keeps the mix of groups and of labels."""
        rng = np.random.default_rng(seed)

        def choose(strata: Array, size: int) -> Array:
            if len(strata) <= size:
                return np.arange(len(strata))
            order = np.lexsort([rng.random(len(strata)), strata])
            return np.sort(order[np.linspace(0, len(strata) - 1, size).astype(int)])

        groups = np.zeros(len(self.u)) if self.group is None else self.group
        return self.auxiliary(choose(groups, auxiliary)).labeled(choose(self.y, labeled))

    def problem(
        self, kappa_a: float = 2.0, kappa_p: float = np.inf, support: Support | None = None
    ) -> JoinProblem:
        """The join on x and a, without radii, in the 2-norm; with a support, in the 1-norm."""
        norm = 2 if support is None else 1
        return JoinProblem(
            Auxiliary(self.x_a, self.a, kappa=kappa_a, weights=self.u, norm=norm),
            Labeled(self.x_p, self.target.scaled(self.y), kappa=kappa_p, weights=self.v),
            norm=norm,
            loss=self.target.loss,
            support=support,
        )


@dataclass(frozen=True, eq=False)
class CompleteRows:
    """Whole ``rows`` (x, b, a), with labels, weights and people as in a ``Sample``."""

    rows: Array
    y: Array
    weights: Array
    person: Array
    observed: Array  # whether the row has some auxiliary value, or the model reads none

    def subset(self, kept: Array) -> "CompleteRows":
        return CompleteRows(**{name: values[kept] for name, values in vars(self).items()})

    def parts(self, target: Target) -> list["CompleteRows"]:
        """The rows as each of a sample's ``parts`` labels them."""
        return [replace(self, y=y) for y in target.parts(self.y)]

    def order(self) -> Array:
        """An order of the rows that does not depend on the one given."""
        return np.lexsort([self.weights, *self.rows.T, self.y])
