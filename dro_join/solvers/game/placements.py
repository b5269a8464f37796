"""Where the adversary puts a pair's x: at one of its two rows, or anywhere."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from dro_join.arrays import Array, norm
from dro_join.evidence.witness import Atoms
from dro_join.problem.rows import DistinctRows


class Placement(ABC):
    """A rule for x, with the wedge of α = (α_A, α_P) on which it applies.

    The wedge is ``faces``·α ≥ 0. Its extreme ``rays`` sum to 1, and ``inward`` points into it.
    """

    name: ClassVar[str]
    faces: ClassVar[Array]
    rays: ClassVar[Array]
    inward: ClassVar[Array]

    @abstractmethod
    def ordered(self, alpha: Array) -> Array:
        """The least point of the wedge above a non-negative α."""

    def corners(self, total: float, least: Array) -> list[Array]:
        """Points of the wedge cut by α_A + α_P ≥ ``total`` and α ≥ ``least``, with its vertices."""
        ends = [total - least[1], 0.0], [0.0, total - least[0]], [max(total / 2, *least)] * 2
        return [self.ordered(np.maximum(least, end)) for end in ends]

    @abstractmethod
    def distances(self, rows: DistinctRows, atoms: Atoms) -> Array:
        """(‖x − xᵢ‖, ‖x − xⱼ‖) of each atom, of shape (atoms, 2)."""

    @abstractmethod
    def payer(self, radii: Array) -> int:
        """The ball, 0 for A or 1 for P, that the checker charges for mass that no atom holds."""

    def origin(self, x_a: Array, x_p: Array, atoms: Atoms) -> tuple[Array, Array]:
        """The table, and each atom's row of it, from which ``Atoms.move`` is measured."""
        return x_p, atoms.j

    def on_segment(self, rows: DistinctRows, i: Array, j: Array, share: float) -> Array | None:
        """The ``Atoms.move`` of xⱼ + share·(xᵢ − xⱼ); None where x cannot move."""
        return None


class AtLabeledRow(Placement):
    """Branch A: α_A ≤ α_P, and x = xⱼ."""

    name = "A"
    faces = np.array([[1.0, 0.0], [-1.0, 1.0]])
    rays = np.array([[0.5, 0.5], [0.0, 1.0]])
    inward = np.array([1.0, 2.0])

    def ordered(self, alpha: Array) -> Array:
        return np.array([alpha[0], alpha.max()])

    def distances(self, rows: DistinctRows, atoms: Atoms) -> Array:
        return np.outer(rows.distance(atoms.i, atoms.j), [1.0, 0.0])

    def payer(self, radii: Array) -> int:
        return 0


class AtAuxiliaryRow(Placement):
    """Branch P: α_P ≤ α_A, and x = xᵢ."""

    name = "P"
    faces = np.array([[1.0, -1.0], [0.0, 1.0]])
    rays = np.array([[1.0, 0.0], [0.5, 0.5]])
    inward = np.array([2.0, 1.0])

    def ordered(self, alpha: Array) -> Array:
        return np.array([alpha.max(), alpha[1]])

    def distances(self, rows: DistinctRows, atoms: Atoms) -> Array:
        return np.outer(rows.distance(atoms.i, atoms.j), [0.0, 1.0])

    def payer(self, radii: Array) -> int:
        return 1

    def origin(self, x_a: Array, x_p: Array, atoms: Atoms) -> tuple[Array, Array]:
        return x_a, atoms.i


class Anywhere(Placement):
    """The exact problem: any α ≥ 0, and x = xⱼ + move."""

    name = "exact"
    faces = rays = np.eye(2)
    inward = np.ones(2)

    def ordered(self, alpha: Array) -> Array:
        return alpha

    def distances(self, rows: DistinctRows, atoms: Atoms) -> Array:
        assert atoms.move is not None
        from_i = atoms.move - rows.span(atoms.i, atoms.j)
        return np.column_stack([norm(from_i, rows.p), norm(atoms.move, rows.p)])

    def payer(self, radii: Array) -> int:
        return int(radii[1] > radii[0])

    def on_segment(self, rows: DistinctRows, i: Array, j: Array, share: float) -> Array:
        return share * rows.span(i, j)


BRANCH_A, BRANCH_P, ANYWHERE = AtLabeledRow(), AtAuxiliaryRow(), Anywhere()
