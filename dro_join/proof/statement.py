"""What is to be proved: a problem on two tables, as plain arrays.

Here a model is θ = (θ₀, θ₁, θ₂), the intercept first, and a row's features are z = (1, x, a).
Whatever has an entry for each table, as the radii and α do, has the auxiliary table's first.
A *cell* is a group and a label, numbered 2·group + 1[y = +1]; outside fair problems the group is 0.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .arithmetic import Array, Interval, exact_sums, integers, rational
from .losses import LossBounds

RATE_ROUNDING = 1e-12  # part of the statement, not of the proof: see ``Join.rates``


def distinct(rows: Array) -> tuple[Array, Array]:
    """(first, index): rows[first] is sorted and has no repeats, and rows = rows[first][index]."""
    order, new = np.argsort(rows[:, 0]), np.ones(len(rows), dtype=bool)
    if not np.diff(rows[order, 0]).all():  # the first column alone does not settle the order
        order = np.lexsort(rows.T[::-1])
        new[1:] = (rows[order[1:]] != rows[order[:-1]]).any(axis=1)
    index = np.empty(len(rows), dtype=np.int64)
    index[order] = np.cumsum(new) - 1
    return order[new], index


@dataclass(frozen=True, eq=False)
class Table:
    """The distinct rows (x, ``own``) of positive weight, sorted, where ``own`` is a or y.

    ``weights`` are those of the rows as given, and ``index`` is each one's row here, or −1.
    """

    x: Array
    own: Array
    weights: Array
    index: Array

    @staticmethod
    def merged(x: Array, own: Array, weights: Array) -> "Table":
        kept = np.flatnonzero(weights > 0)
        index = np.full(len(x), -1)
        first, index[kept] = distinct(np.hstack([x, own]).take(kept, axis=0))
        return Table(x.take(kept[first], axis=0), own.take(kept[first], axis=0), weights, index)

    @cached_property
    def mass(self) -> Interval:
        """u or v: each row's share of the weight."""
        kept = self.index >= 0
        return Interval.of(self.weights[kept]).sum(self.index[kept], len(self.x)).shares()

    @cached_property
    def counts(self) -> Array:
        """Python integers in exact proportion to ``mass``."""
        kept = self.index >= 0
        return exact_sums(integers(self.weights[kept])[0], self.index[kept], len(self.x))


class FixedPlan(NamedTuple):
    """Pairs (i, j). π ∝ the sum of each pair's ``values``.

    Without values, they are distinct and sorted, and π ∝ uᵢ·vⱼ. They should be the ``k`` nearest.
    """

    i: Array
    j: Array
    values: Array | None = None
    k: int | None = None


class Groups(NamedTuple):
    """The rates, and for each side the weight c(a, y) = base + factor·1[y = +1]·contrast(a).

    The contrast is 1/p₀ in group 0 and −1/p₁ in group 1. The fair problem has base 1 and the
    factors ±η, and an audit base 0 and the factor ±1.
    """

    rates: tuple[float, float]
    base: int
    factors: tuple[float, ...]
    use_group: bool


class Limits(NamedTuple):
    """lower ≤ matrix·(θ₁, θ₂) ≤ upper, with ±∞ where there is no limit."""

    matrix: Array
    lower: Array
    upper: Array


class Domain(NamedTuple):
    """Limits on each column of (x, a), ±∞ for none, and blocks that hold one 1 among 0s."""

    lower: Array
    upper: Array
    blocks: tuple[Array, ...]
    limited: bool


@dataclass(frozen=True, eq=False)
class Join:
    """A problem on two tables. ``plan`` is None for the worst plan, and ``loss`` for 1[s ≤ 0].

    ``problems.read_problem`` makes it, and checks all that the proof assumes of it.
    """

    auxiliary: Table
    labeled: Table
    radii: tuple[float, float]
    kappas: tuple[float, float]
    norms: tuple[float, float]
    loss: LossBounds | None
    intercept: bool
    domain: Domain
    limits: Limits
    plan: FixedPlan | None
    fairness: Groups | None
    l1: float
    l2: float

    @property
    def tables(self) -> tuple[Table, Table]:
        return self.auxiliary, self.labeled

    @property
    def shared(self) -> slice:
        """Where θ₁ stands in θ."""
        return slice(1, 1 + self.auxiliary.x.shape[1])

    @property
    def extra(self) -> slice:
        """Where θ₂ stands in θ."""
        return slice(self.shared.stop, 1 + len(self.domain.lower))

    @property
    def y(self) -> Array:
        return self.labeled.own[:, 0]

    @property
    def real_label(self) -> bool:
        return self.loss is not None and self.loss.real_label

    @property
    def labels_flip(self) -> bool:
        return not self.real_label and self.kappas[1] < math.inf

    @property
    def groups_flip(self) -> bool:
        return self.fairness is not None and self.kappas[0] < math.inf

    @property
    def a_moves(self) -> bool:
        """Whether a moves as a vector of numbers does, at κ_A a unit."""
        return self.fairness is None and self.kappas[0] < math.inf

    @property
    def free(self) -> Array:
        """Which entries of θ may differ from 0."""
        free = np.ones(self.extra.stop, dtype=bool)
        free[0] = self.intercept
        free[self.extra] = self.fairness is None or self.fairness.use_group
        return free

    @cached_property
    def pairs(self) -> tuple[Array, Array, Interval]:
        """(i, j, π) of a fixed plan, sorted by i and then j."""
        assert self.plan is not None
        i, j, values, _ = self.plan
        if values is None:
            return i, j, (self.auxiliary.mass[i] * self.labeled.mass[j]).shares()
        keys, pair = np.unique(i * len(self.y) + j, return_inverse=True)
        i, j = np.divmod(keys, len(self.y))
        return i, j, Interval.of(values).sum(pair, len(keys)).shares()

    def share_above_zero(self, table: int) -> Fraction:
        """The share of group 1 (table 0) or of y = +1 (table 1), under any allowed plan."""
        weight, own = self.tables[table].counts, self.tables[table].own[:, 0]
        if self.plan is not None:
            i, j, values, _ = self.plan
            own = own[(i, j)[table]]
            if values is None:
                weight = self.auxiliary.counts[i] * self.labeled.counts[j]
            else:
                weight = integers(values)[0]
        return Fraction(int(weight[own > 0].sum()), int(weight.sum()))

    @cached_property
    def positives(self) -> Fraction:
        return self.share_above_zero(1)

    @cached_property
    def rates(self) -> tuple[Fraction, Fraction]:
        """(p₀, p₁). With labels fixed their sum must be the positives' share, which doubles miss.

        So a p₁ within ``RATE_ROUNDING`` of what the sum requires is read as exactly that.
        """
        assert self.fairness is not None
        p0, p1 = map(rational, self.fairness.rates)
        total = min(p0 + p1, Fraction(1)) if self.labels_flip else self.positives
        needed = total - p0
        return p0, needed if needed > 0 and abs(needed - p1) <= RATE_ROUNDING else p1

    @cached_property
    def weights(self) -> list[list[Fraction]]:
        """c for each side and cell."""
        if self.fairness is None:
            return [[Fraction(1)] * 2]
        contrast = [Fraction(0), 1 / self.rates[0], Fraction(0), -1 / self.rates[1]]
        base, factors = self.fairness.base, self.fairness.factors
        return [[base + rational(factor) * entry for entry in contrast] for factor in factors]
