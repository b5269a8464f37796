"""Many tables as every algorithm sees them: distinct, sorted rows, and columns in blocks."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dro_join.arrays import EPS, Array, norm
from dro_join.display import shortened
from dro_join.errors import InputError
from dro_join.problem.many.table import Table
from dro_join.problem.rows import Block, Merged


class BlockedRows:
    """``blocks`` hold the features. ``label`` is a block of the one column after them.

    ``known`` keeps what was costly to find, and depends on no more than the radii's proportions.
    """

    def __init__(
        self, tables: Sequence[Table], names: Sequence[str], p: float, real_label: bool
    ) -> None:
        self._tables, self._names = tables, names
        self.merged = [_merged(table, None if real_label else names[-1]) for table in tables]
        self.shape = tuple(len(table.mass) for table in self.merged)
        self.known: dict[str, Any] = {}
        # The 1-norm is a sum over columns, so there columns of unequal costs can be set apart.
        groups: dict[tuple[float, ...], list[int]] = {}
        for column in range(len(names) - 1):
            kappa = self._kappa(column)
            groups.setdefault(tuple(kappa if p == 1 else kappa > 0), []).append(column)
        self.blocks = [self._block(columns, p) for columns in groups.values()]
        self.label = self._block([len(names) - 1], 1.0)

    @property
    def scale(self) -> float:
        """The most that a table pays to move one block across its range."""
        spans = [
            b.kappa * norm(np.ptp(b.stacked, axis=0), b.p)
            for b in self.blocks
            if b.kappa.max() < math.inf
        ]
        return float(np.max(spans, initial=0.0))

    @property
    def grain(self) -> float:
        """About the cost of rounding a point. In the 1-norm it is at a row, and needs none."""
        planes = [
            b for b in self.blocks if b.p == 2 and len(b.points) == 2 and b.kappa.max() < math.inf
        ]
        return sum(
            2 * EPS * b.kappa.max() * float(norm(abs(b.stacked).max(axis=0), 2)) for b in planes
        )

    def _kappa(self, column: int) -> Array:
        return np.array([table.kappa.get(self._names[column], 0.0) for table in self._tables])

    def _block(self, columns: list[int], p: float) -> Block:
        kappa, names = self._kappa(columns[0]), [self._names[column] for column in columns]
        seen = np.flatnonzero(kappa).tolist()
        if p != 1 and len(columns) > 1 and len(seen) > 2:
            raise InputError(
                f"The 2-norm works where no several columns are seen by more than two tables, but "
                f"{shortened(names)} are in tables {seen}. Pass norm=1, which always works."
            )
        if any((self._kappa(column) != kappa).any() for column in columns):
            raise InputError(
                f"In the 2-norm {shortened(names)} move as one, being in the same tables, so a "
                "table must give them one kappa. Rescale them instead, or pass norm=1."
            )
        if len(fixing := np.flatnonzero(kappa == math.inf)) > 1:
            raise InputError(
                f"Only one table may fix a column, but {names[0]!r} has an infinite kappa in "
                f"tables {fixing.tolist()}. Give the others a large one."
            )
        points = {}
        for k in seen:
            own = list(self._tables[k].data)
            points[k] = self.merged[k].x.take([own.index(name) for name in names], axis=1)
        return Block(np.array(columns), p if len(columns) > 1 else 1.0, points, kappa)


def _merged(table: Table, classes: str | None) -> Merged:
    """With the column of ``classes`` as ±1."""
    columns = [
        np.where(x > 0, 1.0, -1.0) if name == classes else x for name, x in table.data.items()
    ]
    return Merged.of(np.column_stack(columns), np.empty((len(table), 0)), table.weights)
