"""What a pair's cost in one cell is made of, each as a part for its i plus a part for its j."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from .arithmetic import Array, Interval, Real, U, rational
from .cone import Alpha
from .evidence import Prices
from .features import Block, Features, middle
from .statement import Join

NOTHING = Interval.of(np.float64(0.0))


class Sum(NamedTuple):
    """A bound that is by_i[i] + by_j[j], added in doubles. Either part may be one number."""

    by_i: Real
    by_j: Real

    @staticmethod
    def below(by_i: Interval, by_j: Interval) -> "Sum":
        """Each part moves by 2.5u of itself: u for this rounding, and u for the sum's."""
        return Sum(*(part.lo - 2.5 * U * abs(part.lo) for part in (by_i, by_j)))

    @staticmethod
    def above(by_i: Interval, by_j: Interval) -> "Sum":
        return Sum(*(part.hi + 2.5 * U * abs(part.hi) for part in (by_i, by_j)))

    def at(self, i: Array, j: Array) -> Real:
        return _at(self.by_i, i) + _at(self.by_j, j)


def _at(part: Real, index: Array) -> Real:
    return part[index] if np.ndim(part) else part


class Cell(NamedTuple):
    """A group and a label that a pair may take, whose loss has the weight ``c``.

    t is the loss's argument at the branch's end, or for "exact" at xⱼ. It grows by ``sign`` for
    each unit of score. ``paid`` is β′ⱼ plus the price of the cell's flips and of its rate.
    """

    c: Fraction
    group: int
    sign: float
    t_lo: Sum
    t_hi: Sum
    paid: Sum
    open_to_i: Real
    open_to_j: Real

    def t(self, i: Array, j: Array) -> Interval:
        return Interval(self.t_lo.at(i, j), self.t_hi.at(i, j))

    def allowed(self, i: Array, j: Array) -> Real:
        """Whether the pair can reach the cell with the flips that the problem has."""
        return _at(self.open_to_i, i) & _at(self.open_to_j, j)


def cells(
    join: Join, theta: Array, side: int, placement: str, alpha: Alpha, prices: Prices
) -> list[Cell]:
    """One side's cells. A real label stays where it is, so it has only one."""
    x = join.auxiliary.x if placement == "P" else join.labeled.x
    a = np.array([[0.0], [1.0]]) if join.fairness else join.auxiliary.own
    x_block, a_block = Block(x, None, 1, middle(x)), Block(a, None, join.extra.start, middle(a))
    y_centre = middle(join.labeled.own)[0] if join.real_label else 0.0
    x_score = x_block.scores(theta)
    a_score = a_block.scores(theta) + Features([x_block, a_block]).offset(theta, y_centre)

    found = []
    for number in [1] if join.real_label else range(len(join.weights[side])):
        group, positive = divmod(number, 2)
        t_i, t_j = a_score[group] if join.fairness else a_score, x_score
        if placement == "P":
            t_i, t_j = t_i + x_score, NOTHING
        if positive:
            t_i, t_j = -t_i, -t_j
        if join.real_label:
            t_j += Interval.of(join.y) - y_centre

        paid_i = Interval.of(prices.gamma[group]) if positive else NOTHING
        paid_j = NOTHING if prices.beta is None else Interval.of(prices.beta)
        open_to_i = join.auxiliary.own[:, 0] == group if join.fairness else True
        open_to_j = True if join.real_label else (join.y > 0) == positive
        if join.groups_flip:
            paid_i += _flips(alpha[0], join.kappas[0], np.logical_not(open_to_i))
            open_to_i = True
        if join.labels_flip:
            paid_j += _flips(alpha[1], join.kappas[1], np.logical_not(open_to_j))
            open_to_j = True

        c, sign = join.weights[side][number], -1.0 if positive else 1.0
        sums = Sum.below(t_i, t_j), Sum.above(t_i, t_j), Sum.below(paid_i, paid_j)
        found.append(Cell(c, group, sign, *sums, open_to_i, open_to_j))
    return found


def _flips(alpha: Fraction, kappa: float, flipped: Array) -> Array:
    """A lower bound on what each row pays for its flip."""
    return np.where(flipped, Interval.of(alpha * rational(kappa)).lo, 0.0)
