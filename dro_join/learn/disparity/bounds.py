"""Fréchet bounds on a gap in rates, and their sampling error (after Kallus, Mao and Zhou).

Let the event E be visible in the auxiliary table and F in the labeled one. For any functions s(x)
and t(x) with values in {0, 1},

    E[t·(1_E + 1_F − 1)]  ≤  Pr[E and F]  ≤  E[s·1_E + (1 − s)·1_F].

The best are s = 1[Pr(E | x) < Pr(F | x)] and t = 1[Pr(E | x) + Pr(F | x) > 1], so poor estimates of
those probabilities widen the bounds and leave them valid. With m for the estimate of Pr(F | x), a
mean of φ(x)·1_F is that of φ·m over the auxiliary rows, plus that of φ·(1_F − m) over the labeled
rows once they are weighted to the auxiliary population. That is right if either m or the weights
are. Where there are no labeled rows to weight, s = 1 and t = 0 make no use of F.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import gen_batches

from dro_join.arrays import Array

FOLDS = 5
TRAINING_ROWS = 10_000  # choose s, t and the strata; every row enters the means
SPLIT_DEVIANCE = 12.0  # that a split into strata must explain, so that chance seldom makes one
FEWEST_LABELED = 10  # rows, to speak for a stratum that has far more of the auxiliary table
DRAWS, BATCHES = 10_000, 512  # of the bootstrap


@dataclass(frozen=True, eq=False)
class Event:
    """An event of one table: whether each row has it, and its estimated probability at each x."""

    seen: Array
    chance: Array


# From some groups, hit or miss, and upper or lower bound, to the arguments of ``Pooled.share``.
Events = Callable[[Array, bool, bool], tuple[Event, Event | None, Array]]


class Pooled:
    """The rows of both tables, with what is estimated from their shared columns.

    Parameters
    ----------
    x : (n, m) array
        The encoded shared columns.
    labeled : (n,) bool array
        Which rows are the labeled table's.
    cell : (n,) int array
        What each row shows besides x, counted from 0 in each table.
    weight : (n,) array
        Positive, in any unit within each table.
    person : (n,) int array
        Rows with one number are not independent, and stay together in folds and in the bootstrap.

    Attributes
    ----------
    covered : (n,) bool array
        Whether the labeled table has rows like this one.
    u, v : (n,) arrays
        The mass of each auxiliary and of each labeled row in the auxiliary table's population,
        and 0 in the other table's rows.
    """

    def __init__(self, x: Array, labeled: Array, cell: Array, weight: Array, person: Array) -> None:
        rng = np.random.default_rng(0)
        self.labeled, self.cell = labeled, cell
        self.u, v = (weight * rows / weight[rows].sum() for rows in (~labeled, labeled))
        # Each person's place in a random order, which does not depend on the files' own.
        key = np.column_stack([x, labeled, cell, self.u + v]) @ rng.random(x.shape[1] + 3)
        _, person = np.unique(person, return_inverse=True)
        queue = np.argsort(np.bincount(person, key))[rng.permutation(person.max() + 1)]
        self.place = np.argsort(queue)[person]
        self.order = np.argsort(self.place)

        # Linear terms and a Gaussian kernel, for the regressions that follow.
        x = np.clip(x, -6, 6)
        kernel = Nystroem(gamma=0.5 / (x.var(axis=0).sum() or 1), random_state=0)
        landmarks = x[self.order[:40]]
        kernel.set_params(n_components=len(landmarks)).fit(landmarks)
        self.basis = np.empty((len(x), x.shape[1] + len(landmarks)), dtype=np.float32)
        for rows in gen_batches(len(x), 2000):
            self.basis[rows] = np.hstack([x[rows], 3 * kernel.transform(x[rows])])
        self.chances = [self._cross_fit(cell, mass) for mass in (self.u, v)]
        self.covered, ratio = self._overlap(x, v)
        self.v = v * ratio

        self.factors = rng.standard_exponential((DRAWS, min(len(queue), BATCHES)), dtype=np.float32)
        self.half_rows = rng.gamma(0.5, size=(2, DRAWS, 2))

    def _cross_fit(self, classes: Array, mass: Array) -> Array:
        """(n, classes): Pr(class | x) at each row, from the other folds' rows of positive mass."""
        chance = np.zeros((len(mass), classes[mass > 0].max() + 1))
        known = self.order[mass[self.order] > 0]
        fold = self.place % (2 if len(known) > 2 * TRAINING_ROWS else FOLDS)
        for k in range(fold.max() + 1):
            train = known[fold[known] != k][:TRAINING_ROWS]
            test, present = np.flatnonzero(fold == k), np.unique(classes[train])
            if len(present) > 1:
                model = LogisticRegression(tol=1e-3, max_iter=1000)
                model.fit(self.basis[train], classes[train], mass[train] / mass[train].mean())
                chance[np.ix_(test, present)] = model.predict_proba(self.basis[test])
            else:
                chance[np.ix_(test, present)] = 1
        return chance

    def _overlap(self, x: Array, v: Array) -> tuple[Array, Array]:
        """Whether each row's stratum has enough labeled rows, and the factor for their weights.

        The strata are the leaves of a tree that tells the tables apart. Without shift it has one.
        """
        table = self.labeled.astype(int)
        # Each table's sum is its effective number of people.
        rows = self.u / self._squares(self.u).sum() + v / self._squares(v).sum()
        columns = np.column_stack([x, self._cross_fit(table, rows)[:, 1]])
        train = np.concatenate([self.order[table[self.order] == k][:TRAINING_ROWS] for k in (0, 1)])
        gain = SPLIT_DEVIANCE / (2 * np.log(2) * rows[train].sum())
        tree = DecisionTreeClassifier(
            criterion="entropy", min_impurity_decrease=gain, random_state=0
        )
        leaf = tree.fit(columns[train], table[train], rows[train]).apply(columns)
        wanted, held, squares = (
            np.bincount(leaf, mass)[leaf] for mass in (self.u, v, self._squares(v))
        )
        covered = (held**2 > FEWEST_LABELED * squares) | (wanted < 2 * held)
        return covered, np.divide(wanted, held, out=np.zeros(len(v)), where=covered)

    def _squares(self, mass: Array) -> Array:
        """Each row's part in the square of its person's mass."""
        return np.asarray(mass * np.bincount(self.place, mass)[self.place])

    def event(self, labeled: bool, cells: Any) -> Event:
        """The event that a row of that table is in one of ``cells``."""
        chance, chosen = self.chances[labeled], np.isin(np.arange(self.cell.max() + 1), cells)
        return Event(chosen[self.cell], chance @ chosen[: chance.shape[1]].astype(float))

    def share(self, e: Event, f: Event | None, on: Array, half_rows: Array | None) -> Array:
        """A bound on Pr[E and F and x in ``on``]: its estimate, then its bootstrap draws.

        It is the upper bound if ``half_rows`` is given, and the lower one otherwise. An ``f`` of
        None is certain.
        """
        reads_f = np.zeros_like(on)  # 1 − s
        if f is None:
            terms = self.u * (on & e.seen)
        elif half_rows is None:
            t = on & self.covered & (e.chance + f.chance > 1)
            terms = t * (self.u * (e.seen + f.chance - 1) + self.v * (f.seen - f.chance))
        else:
            reads_f = on & self.covered & (e.chance >= f.chance)
            of_f = self.u * f.chance + self.v * (f.seen - f.chance)
            terms = np.where(reads_f, of_f, self.u * (on & e.seen))
        # The Bayesian bootstrap weights each batch of people by an exponential variable.
        draws = self.factors @ np.bincount(self.place % BATCHES, terms).astype(np.float32)
        if half_rows is not None:
            # An event may occur although no row has it. As in Jeffreys' interval for a proportion,
            # each table that could have shown it adds half a row.
            masses = self.u, self.v * reads_f
            draws = draws + half_rows @ [self._squares(m).sum() / (m.sum() or 1) for m in masses]
        return np.append(terms.sum(), draws).clip(min=0)

    def largest_gap(
        self, events: Events, one: Array, other: Array, level: float
    ) -> tuple[float, float]:
        """The most by which one rate can exceed the other: the estimate, and its upper limit.

        ``one`` and ``other`` are sets of groups. A rate is hits/(hits + misses), so the gap is the
        share of hits in the one, plus the share of misses in the other, less 1.
        """
        gap = np.full(DRAWS + 1, -1.0)
        for groups, hit, half_rows in zip((one, other), (True, False), self.half_rows, strict=True):
            upper = self.share(*events(groups, hit, True), half_rows)
            lower = self.share(*events(groups, not hit, False), None)
            gap += np.divide(upper, upper + lower, out=np.zeros(len(gap)), where=upper > 0)
        return float(gap[0]), float(max(gap[0], np.quantile(gap[1:], (1 + level) / 2)))
