"""Atoms as the solvers hold them: one constraint each, in a struct of arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dro_join.arrays import Array


class Columns:
    """A dataclass whose fields are all indexed alike, so that it can be sliced and joined."""

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, index: Array) -> Self:
        """The entries at these positions."""
        return type(self)(*(column.take(index, axis=0) for column in vars(self).values()))

    def take(self, index: Array, axis: int = 0) -> Self:
        """The same, under NumPy's name, so that one such struct can be a field of another."""
        return self[index]

    def replaced(self, index: Array, others: Self) -> Self:
        """With other entries in these places."""
        columns = [column.copy() for column in vars(self).values()]
        for column, new in zip(columns, vars(others).values(), strict=True):
            column[index] = new
        return type(self)(*columns)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """One after another."""
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(
            same[0].joined(same) if isinstance(same[0], Columns) else np.concatenate(same)
            for same in columns
        ))  # fmt: skip


@dataclass(frozen=True, eq=False)
class Cuts(Columns):
    """Atom k is the constraint  cₖ·f(tₖ) − spendₖ·ω ≤ Σ ψ[memberₖ],  tₖ = gradientₖ·θ + targetₖ.

    Attributes
    ----------
    rows : (atoms, tables)
        The row of each table that the atom comes from.
    option : (atoms,)
        cell·pieces + piece. The *cell* is 2·group + 1[y = +1], or 0 if y is real. The *piece* is
        the end of the loss's range of slopes that the atom was found for, if there are two.
    y, move : (atoms,) and (atoms, ``Game.moving``)
        Its label, and its leading columns less those of their blocks' home rows.
    member : (atoms, marginals)
        Its class in each marginal, as an index into ``Game.mass`` and the potentials ψ.
    line : (atoms,)
        The slope b if the atom stands for the line b·t + H(b) in place of f, and otherwise NaN.
    c, target, gradient : (atoms,), (atoms,) and (atoms, free entries of θ)
    spend : (atoms, prices)
        What a unit of its mass uses of each radius, and of each rate.
    """

    rows: Array
    option: Array
    y: Array
    move: Array
    member: Array
    line: Array
    c: Array
    target: Array
    gradient: Array
    spend: Array
