"""What the adversary can do to a pair besides moving x.

An *option* is a group and a label, numbered by its cell, 2·group + 1[y = +1]. A join has two, both
with group 0, or only one if its label is real; a fair problem has four.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from dro_join.arrays import Array, norm
from dro_join.evidence.witness import Atoms
from dro_join.problem.problems import FairProblem, Problem
from dro_join.solvers.game.plans import Family


class OptionSet(ABC):
    """``rates`` are (p₀, p₁), and ``free_gamma`` says which of their prices γ are variables.

    ``free_a`` says whether the model may use a, and ``a_moves`` whether a moves as a vector of
    numbers does, which puts θ₂ in the cone.
    """

    cells: range
    rates: tuple[float, float]
    free_gamma: tuple[bool, bool]
    free_a: bool
    a_moves: bool

    def __init__(self, problem: Problem) -> None:
        self.rows = problem.rows
        self.kappa_a, self.kappa_p = problem.auxiliary.kappa, problem.labeled.kappa

    def atoms(self, i: Array, j: Array, cell: Array) -> Atoms:
        """These pairs' atoms, each with the option that ``cell`` numbers."""
        return Atoms.in_cells(i, j, cell)

    def cell_of(self, atoms: Atoms) -> Array:
        """The number of each atom's option."""
        return atoms.cell

    def spend(self, atoms: Atoms) -> Array:
        """What each atom's option uses of (r_A, r_P, p₀, p₁), of shape (atoms, 4)."""
        out = np.zeros((len(atoms), 4))
        out[:, 1] = np.where(atoms.y != self.rows.y[atoms.j], self.kappa_p, 0.0)
        if atoms.a_move is not None:
            out[:, 0] = self.kappa_a * norm(atoms.a_move, 1)
        return out

    def labeled_price(self, cell: int, prices: Array) -> Array:
        """What each labeled row pays for an option's label."""
        flip = prices[1] * self.kappa_p if self.kappa_p < math.inf else math.inf
        return np.where(self.rows.y != 2 * (cell % 2) - 1, flip, 0.0)

    @abstractmethod
    def auxiliary_price(self, cell: int, prices: Array) -> Array:
        """What each auxiliary row pays for an option's group, and for its share of the rates."""

    @abstractmethod
    def a_table(self, a: Array, centre: Array) -> Array:
        """The values that a can take, less ``centre``; ``a`` is the centred auxiliary table's."""

    @abstractmethod
    def a_row(self, i: Array, group: Array) -> Array:
        """The row of ``a_table`` that an auxiliary row has in a group."""

    def equalities(self, atoms: Atoms) -> list[Family]:
        """The equalities on masses that the options add to the plan's."""
        return []

    @abstractmethod
    def option_of(self, i: Array, j: Array, classes: list[Array]) -> tuple[Array, Array]:
        """The cheapest (group, y) for pairs that are to lie in these classes of ``equalities``."""

    def bounding_atoms(self, atoms: Atoms) -> Atoms:
        """Further atoms that a master needs beside a feasible plan's, to bound its prices."""
        return atoms[:0]


class LabelOptions(OptionSet):
    """A join: the label may flip."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.cells, self.rates, self.free_gamma = range(2), (0.0, 0.0), (False, False)
        self.free_a, self.a_moves = True, self.rows.m2 > 0 and self.kappa_a < math.inf

    def auxiliary_price(self, cell: int, prices: Array) -> Array:
        return np.zeros(self.rows.n_a)

    def a_table(self, a: Array, centre: Array) -> Array:
        return a

    def a_row(self, i: Array, group: Array) -> Array:
        return i

    def option_of(self, i: Array, j: Array, classes: list[Array]) -> tuple[Array, Array]:
        return np.zeros(len(i), dtype=np.int64), self.rows.y[j]


class RealLabelOptions(LabelOptions):
    """A join with a real label. The cone makes moving it a loss, so every atom keeps y = yⱼ."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.cells = range(1)

    def atoms(self, i: Array, j: Array, cell: Array) -> Atoms:
        return Atoms(i, j, *self.option_of(i, j, []))

    def cell_of(self, atoms: Atoms) -> Array:
        return atoms.group

    def labeled_price(self, cell: int, prices: Array) -> Array:
        return np.zeros(self.rows.n_p)


class GroupOptions(OptionSet):
    """A fair problem: the label and the group may flip, and the rates must be met."""

    def __init__(self, problem: FairProblem) -> None:
        super().__init__(problem)
        assert problem.rates is not None
        self.cells, self.rates, self.group = range(4), problem.rates, self.rows.a[:, 0]
        # With labels fixed p₀ + p₁ is a constant, so γ₀ is redundant.
        self.free_gamma = (self.kappa_p < math.inf, True)
        self.free_a, self.a_moves = problem.use_group, False

    def spend(self, atoms: Atoms) -> Array:
        out, cell = super().spend(atoms), atoms.cell
        out[:, 0] = self.kappa_a * (atoms.group != self.group[atoms.i])
        out[:, 2], out[:, 3] = cell == 1, cell == 3
        return out

    def auxiliary_price(self, cell: int, prices: Array) -> Array:
        group, positive = divmod(cell, 2)
        flips = prices[0] * self.kappa_a * (self.group != group)
        return np.asarray(flips + positive * prices[2 + group])

    def a_table(self, a: Array, centre: Array) -> Array:
        return np.asarray(np.array([[0.0], [1.0]]) - centre)

    def a_row(self, i: Array, group: Array) -> Array:
        return group

    def equalities(self, atoms: Atoms) -> list[Family]:
        """Three classes: each group's positives, and all negatives."""
        totals = np.array([*self.rates, max(0.0, 1 - sum(self.rates))])
        return [(np.where(atoms.y > 0, atoms.group, 2), totals)]

    def option_of(self, i: Array, j: Array, classes: list[Array]) -> tuple[Array, Array]:
        positive = classes[0] < 2
        group = np.where(positive, classes[0], self.group[i]).astype(np.int64)
        return group, self.rows.y[j] if self.kappa_p == math.inf else np.where(positive, 1.0, -1.0)

    def bounding_atoms(self, atoms: Atoms) -> Atoms:
        """Every flip of one pair of each kind. With no flip among its atoms, γ is unbounded."""
        kind = 4 * atoms.cell + 2 * self.group[atoms.i] + (self.rows.y[atoms.j] > 0)
        few = atoms[np.unique(kind, return_index=True)[1]]
        cells = [few.cell ^ flip for flip in ((1, 2, 3) if self.kappa_p < math.inf else (2,))]
        return Atoms.joined([replace(few, group=c // 2, y=2.0 * (c % 2) - 1) for c in cells])


def options_for(problem: Problem) -> OptionSet:
    """The options of this kind of problem and label."""
    if isinstance(problem, FairProblem):
        return GroupOptions(problem)
    return RealLabelOptions(problem) if problem.loss.real_label else LabelOptions(problem)
