"""The upper bound: the objective at a model and prices, over all tuples of rows (Theorem 5)."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from .. import features
from ..arithmetic import TINY, Array, Interval, Real, exact_dot, gamma, rational, require, sum_above
from ..elementary import norm
from ..geometry import BLOCK, Euclidean
from ..reading import Body, array
from ..search import EVERY, Candidates, Curve, RowMaxima, maximise
from .statement import Block, ManyTables

Rows = Sequence[Array]  # for each table, each tuple's row
Part = Callable[[Real, Any], Array]  # (q, which tuples) ↦ a bound on G_B(q·θ_B), from the home row


def objective(
    problem: ManyTables, theta: Array | None, alpha: Sequence[Fraction], side: Body
) -> Fraction:
    """A bound on Σ αₖ·rₖ + uₖ·βₖ, where table 0 has the least β that covers every tuple.

    The ``side`` has the others', end to end. α must be in θ's cone. With no θ there is no loss.
    """
    require(sum(alpha) < 1e300)
    shape, costs = problem.shape, _Costs(problem, theta, alpha)
    beta = array(side, "beta", sum(shape[1:]))
    betas = np.split(np.append(np.zeros(shape[0]), beta), np.cumsum(shape)[:-1])
    maxima, tuples = RowMaxima(*np.full((2, shape[0]), -np.inf)), math.prod(shape)
    strides = tuples // np.cumprod(shape, dtype=np.int64)  # ``unravel_index`` takes 32 or 64 axes
    for start in range(0, tuples, BLOCK):
        number = np.arange(start, min(start + BLOCK, tuples))
        rows = [number // stride % size for stride, size in zip(strides, shape, strict=True)]
        costs.cover(maxima, rows, [own[row] for own, row in zip(betas, rows, strict=True)])
    betas[0] = maxima.bound
    covered = Interval.joined([table.mass for table in problem.tables]) * np.concatenate(betas)
    spent = (price * rational(radius) for price, radius in zip(alpha, problem.radii, strict=True))
    return sum(spent, rational(covered.sum().hi))


class _Costs:
    """s is the score less any real label. ``scores`` has each table's part of it, at home rows."""

    def __init__(self, problem: ManyTables, theta: Array | None, alpha: Sequence[Fraction]) -> None:
        self.problem, self.alpha, self.has_loss = problem, alpha, theta is not None
        width = len(problem.free)
        self.theta = np.zeros(width + 1) if theta is None else np.append(theta, -1.0)
        self.scores = [Interval.of(np.zeros(rows)) for rows in problem.shape]
        centre, self.planes = np.append(1.0, np.zeros(width)), {}
        for n, block in enumerate(problem.scored):
            home, own = block.points[block.home], self.theta[block.columns]
            centre[block.columns] = features.middle(home)
            self.scores[block.home] += features.Block(home, None, 0, centre[block.columns]).scores(
                own
            )
            if block.moves and len(block.points) == 2 and len(own) > 1:
                _, other = block.points.values()
                self.planes[n] = Euclidean(other, home, own)
        self.scores[0] += exact_dot(self.theta, centre)

    def cover(self, maxima: RowMaxima, rows: Rows, betas: list[Array]) -> None:
        """Raise ``maxima`` to each tuple's cost, less the β of its other rows."""
        problem, parts, paid = self.problem, [], betas
        for n, block in enumerate(problem.scored):
            if not block.moves:
                paid.append(self._to(block, block.points[block.home][rows[block.home]], rows))
            elif n in self.planes:
                parts.append(self._plane(block, self.planes[n], rows))
            elif len(block.points) > 1:  # in one table alone, the cone makes staying best
                parts.append(self._column(block, rows))
        scores = [own[row] for own, row in zip(self.scores, rows, strict=True)]
        s = Interval(
            -sum_above(*(-one.lo for one in scores)), sum_above(*(one.hi for one in scores))
        )
        at_zero = sum_above(np.zeros(len(rows[0])), *(part(0.0, EVERY) for part in parts))

        label = problem.label
        for y in [1.0] if problem.real_label else [-1.0, 1.0]:
            flips = [] if problem.real_label else [self._to(label, np.array([[y]]), rows)]
            net = -sum_above(*(-one for one in paid + flips))
            k = np.arange(len(net))
            if not (problem.real_label or label.moves):
                k = np.flatnonzero(label.points[label.home][rows[label.home], 0] == y)
            tuples = Candidates(maxima, rows[0][k], Interval.of(1.0), net[k])
            if not self.has_loss:
                tuples.settle(at_zero[k], EVERY, 0.0, last=True)
            elif len(k):
                maximise(tuples, problem.loss, _phi(-y, s, parts, at_zero, k))

    def _prices(self, block: Block) -> dict[int, float]:
        """Each κ·α, rounded down: no cost is then smaller."""
        return {k: max(Interval.of(c * self.alpha[k]).lo, 0.0) for k, c in block.kappa.items()}

    def _to(self, block: Block, point: Array, rows: Rows) -> Array:
        """A lower bound on the price of moving the tuples' rows to this point."""
        gains = [
            -price * norm(block.points[k][rows[k]] - point, 2, roundings=1).lo
            for k, price in self._prices(block).items()
        ]
        return np.asarray(-sum_above(np.zeros(len(rows[0])), *gains))

    def _plane(self, block: Block, geometry: Euclidean, rows: Rows) -> Part:
        """Lemma 6, for the two tables that have the block."""
        home, other = block.points
        i, j, prices = rows[other], rows[home], self._prices(block)
        d = norm(block.points[other][i] - block.points[home][j], 2, roundings=1).lo
        gain, a, p = geometry.gain(i, j, d), prices[other], prices[home]

        def bound(q: Real, k: Any) -> Array:
            if np.ndim(q) == 0 and q == 0:  # by the triangle inequality
                return np.asarray(sum_above(-min(a, p) * d[k]))
            return gain(q, k, a, p)

        return bound

    def _column(self, block: Block, rows: Rows) -> Part:
        """The best of the tuple's own values. Its net gain is q·rise − cost.

        With K tables, a term of that rounds at most K + 3 times: a difference, a product, K − 1
        additions and two subtractions. The cost is lowered by that much of both, at any slope.
        """
        values = np.array([x[:, 0].take(rows[k]) for k, x in block.points.items()])
        rise, cost = self.theta[block.columns] * (values - values[0]), np.zeros(values.shape)
        for value, price in zip(values, self._prices(block).values(), strict=True):
            cost += price * abs(values - value)
        steepest, error = max(map(abs, self.problem.loss.outer)), gamma(len(values) + 3)
        cost -= error * (cost + steepest * abs(rise)) + TINY * max(steepest, 1.0)
        return lambda q, k: (q * rise[:, k] - cost[:, k]).max(axis=0)


def _phi(sign: float, s: Interval, parts: list[Part], at_zero: Array, chosen: Array) -> Curve:
    """b·t + Σ G_B(sign·b·θ_B) for the chosen tuples, where t = sign·s."""

    def phi(b: Real, k: Any) -> Array:
        q, k = sign * b, k if len(chosen) == len(at_zero) else chosen[k]
        if np.ndim(q) == 0 and q == 0:
            return np.asarray(at_zero[k])
        line = np.maximum(q * s.lo[k], q * s.hi[k])
        return np.asarray(sum_above(line, *(part(q, k) for part in parts)))

    return phi
