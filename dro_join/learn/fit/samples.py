"""Both tables as encoded arrays, with weights that count as repeated rows."""

from dataclasses import dataclass, field, replace

import numpy as np

from dro_join.arrays import Array
from dro_join.learn.fit.targets import ClassTarget, Target
from dro_join.problem.inputs import Auxiliary, Labeled
from dro_join.problem.problems import JoinProblem
from dro_join.problem.support import Support
from dro_join.problem.transport.neighbours import distinct


@dataclass(frozen=True, eq=False)
class Sample:
    """Auxiliary rows (x_a, a) of weight u, and labeled rows (x_p, y) of weight v > 0."""

    x_a: Array
    a: Array
    u: Array
    x_p: Array
    y: Array
    v: Array
    group: Array | None = None  # 0/1 for each auxiliary row
    target: Target = field(default_factory=ClassTarget)  # what y holds; by default, ±1

    def parts(self) -> list["Sample"]:
        """The sample of each problem to solve: itself, or one for each of many classes."""
        if len(labels := self.target.parts(self.y)) == 1:
            return [self]
        return [
            replace(self, y=y, target=ClassTarget(loss=self.target.loss)).sorted() for y in labels
        ]

    def labeled(self, rows: Array) -> "Sample":
        return replace(self, x_p=self.x_p[rows], y=self.y[rows], v=self.v[rows])

    def auxiliary(self, rows: Array) -> "Sample":
        group = None if self.group is None else self.group[rows]
        return replace(self, x_a=self.x_a[rows], a=self.a[rows], u=self.u[rows], group=group)

    def _keys(self) -> tuple[Array, Array]:
        extra = [] if self.group is None else [self.group]
        return np.column_stack([self.x_a, self.a, *extra]), np.column_stack([self.x_p, self.y])

    def merged(self) -> "Sample":
        """Distinct rows in sorted order, so that neither order nor repetition can matter.

        Weights that average less than 1 are scaled up to it.
        """
        (left, to_left), (right, to_right) = map(distinct, self._keys())
        u, v = np.bincount(to_left, self.u), np.bincount(to_right, self.v)
        sample = self.auxiliary(left).labeled(right)
        return replace(sample, u=u / min(1.0, u.mean()), v=v / min(1.0, v.mean()))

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
        """The join without radii, in the 2-norm; or in the 1-norm, which a support needs."""
        norm = 2 if support is None else 1
        return JoinProblem(
            Auxiliary(self.x_a, self.a, kappa=kappa_a, weights=self.u, norm=norm),
            Labeled(self.x_p, self.target.scaled(self.y), kappa=kappa_p, weights=self.v),
            norm=norm,
            loss=self.target.loss,
            support=support,
        )
