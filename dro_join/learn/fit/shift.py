"""Whether the two tables come from one population, and weights for when they do not."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment, linprog

from dro_join.arrays import Array
from dro_join.learn.fit.pairing import shares
from dro_join.learn.fit.samples import Sample
from dro_join.problem.transport.blocks import distances
from dro_join.problem.transport.plans import dense_plan

ROWS = 200
FEW_PAIRS = 50_000  # a linear program of this size ends sooner than the import of POT
PERMUTATIONS = 99
ENOUGH = 10  # of them, as far apart as the tables, settle that there is no shift


@dataclass(frozen=True)
class Shift:
    """W between samples of the tables, against W once rows are dealt between them at random."""

    distance: float
    expected: float  # the median over the permutations
    p_value: float
    permutations: int

    @property
    def detected(self) -> bool:
        return self.p_value <= 0.01

    def __str__(self) -> str:
        verdict = "Shift detected" if self.detected else "No shift detected"
        return (
            f"{verdict}: samples of the tables are {self.distance:.3g} apart, where chance gives "
            f"{self.expected:.3g} (p = {self.p_value:.2f}, {self.permutations} permutations)."
        )


def transport_distance(sample: Sample) -> float:
    """W between the tables' shared columns."""
    cost = distances(sample.x_a, sample.x_p, 2.0)
    u, v = sample.u / sample.u.sum(), sample.v / sample.v.sum()
    if cost.size > FEW_PAIRS:
        plan, _ = dense_plan(u, v, -cost)
        return float(plan.mass @ cost[plan.i, plan.j])
    i, j = np.indices(cost.shape).reshape(2, -1)
    sums = sparse.vstack([sparse.coo_array((np.ones(len(k)), (k, range(len(k))))) for k in (i, j)])
    found = linprog(cost.ravel(), A_eq=sums, b_eq=np.append(u, v), options={"presolve": False})
    return float(found.fun)


def detect_shift(sample: Sample, seed: int = 0) -> Shift:
    """A permutation test on W, with at most ``ROWS`` rows of each table.

    Each side's mass is cut into ``ROWS`` equal parts, which makes W an assignment problem. The test
    stops early as in Besag and Clifford, "Sequential Monte Carlo p-values" (1991).
    """
    _, first, person = np.unique(sample.person, return_index=True, return_inverse=True)
    each = replace(sample, v=np.bincount(person, sample.v)[person])  # one row stands for a person
    few = each.labeled(np.sort(first)).at_most(ROWS, ROWS, seed)
    rows = np.vstack([few.x_a, few.x_p])
    weights = np.concatenate([few.u / few.u.mean(), few.v / few.v.mean()])
    cost = distances(rows, rows, 2.0)

    def parts(side: Array) -> Array:
        ends = np.cumsum(weights[side])
        return np.asarray(side[np.searchsorted(ends, (np.arange(ROWS) + 0.5) * ends[-1] / ROWS)])

    def distance(order: Array) -> float:
        between = cost[np.ix_(*map(parts, np.split(order, [len(few.u)])))]
        return float(between[linear_sum_assignment(between)].mean())

    rng = np.random.default_rng(seed)
    seen = distance(np.arange(len(rows)))
    chance: list[float] = []
    beaten = 0
    while len(chance) < PERMUTATIONS and beaten < ENOUGH:
        chance.append(distance(rng.permutation(len(rows))))
        beaten += chance[-1] >= seen * (1 - 1e-9)
    p_value = beaten / len(chance) if beaten == ENOUGH else (1 + beaten) / (1 + PERMUTATIONS)
    return Shift(seen, float(np.median(chance)), p_value, len(chance))


def shifted_weights(sample: Sample) -> Array:
    """Weights for the labeled rows: the share of auxiliary rows nearest to each, times Σv.

    A hundredth of the old weight stays, so that neither class can vanish.
    """
    share = sample.u / sample.u.sum() @ shares(sample.x_a, sample.x_p, sample.v, 1)
    return np.asarray(0.99 * sample.v.sum() * share + 0.01 * sample.v)
