"""A problem's numbers, with one entry for each pair of rows."""

from dataclasses import dataclass

import numpy as np

from dro_join.arrays import Array, norm
from dro_join.problem.formulations import Formulation, Matched
from dro_join.problem.problems import Problem


@dataclass(frozen=True, eq=False)
class Pairs:
    """Pair k joins auxiliary row ``i[k]`` to labeled row ``j[k]``, at the distance ``d[k]``.

    ``x_a``, ``a``, ``x_p`` and ``y`` are those rows' values; a class label is ±1. Under the worst
    plan ``pi`` is None, and i and j count the rows as given. Under a fixed plan ``pi`` is each
    pair's mass, and i and j count the distinct rows of ``problem.rows``.
    """

    i: Array
    j: Array
    pi: Array | None
    x_a: Array
    a: Array
    x_p: Array
    y: Array
    d: Array

    @classmethod
    def of(cls, problem: Problem, formulation: Formulation) -> "Pairs":
        """The pairs of the plan for "matched", and every pair otherwise."""
        if isinstance(formulation, Matched):
            rows, plan = problem.rows, problem.rows.matched(formulation)
            x_a, a, x_p, y = rows.x_a, rows.a, rows.x_p, rows.y
            i, j, pi = plan.i, plan.j, plan.mass
        else:
            auxiliary, labeled = problem.auxiliary, problem.labeled
            x_a, a, x_p, y = auxiliary.x, auxiliary.a, labeled.x, problem.y
            (i, j), pi = np.divmod(np.arange(len(x_a) * len(x_p)), len(x_p)), None
        return cls(i, j, pi, x_a[i], a[i], x_p[j], y[j], norm(x_a[i] - x_p[j], problem.rows.p))

    def groups(self, problem: Problem) -> Array:
        """The groups that the adversary may give each pair, of shape (choices, pairs).

        They are 0 and 1 in a fair problem, or only its own if κ_A = ∞. A join has the one group 0.
        """
        if problem.kind != "fair":
            return np.zeros((1, len(self.d)), dtype=int)
        if problem.auxiliary.kappa == np.inf:
            return self.a.T.astype(int)
        return np.repeat([[0], [1]], len(self.d), axis=1)
