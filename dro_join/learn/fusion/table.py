"""Two files as one table, in their own cells."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from dro_join.arrays import Array
from dro_join.learn.files.cells import name_key, tidy
from dro_join.learn.files.columns import Table
from dro_join.learn.fusion.hot_deck import SIDES
from dro_join.learn.fusion.pairs import blocks

OWN_COLUMNS = ("labeled_row", "auxiliary_row", "pair_weight", "pair_distance")


def header(tables: tuple[Table, Table]) -> list[str]:
    """``OWN_COLUMNS``, then each file's names, after its side's name where one would repeat."""
    uses = Counter(map(name_key, (*OWN_COLUMNS, *tables[0].names, *tables[1].names)))
    names, taken = list(OWN_COLUMNS), set(uses)
    for side, table in zip(SIDES, tables, strict=True):
        for name in table.names:
            written = name
            while uses[name_key(name)] > 1 and name_key(written) in taken:
                written = f"{side}_{written}"
            taken.add(name_key(written))
            names.append(written)
    return names


def lines(tables: tuple[Table, Table], pairs: pd.DataFrame) -> Iterator[tuple[str, ...]]:
    """The cells of each of the ``pairs`` of ``pair_tables``, made a block at a time."""
    for part in blocks(len(pairs), 10 * len(header(tables))):
        block = pairs.iloc[part]
        left, right = (_texts(tables[k], block[SIDES[k]].to_numpy(dtype=int)) for k in (0, 1))
        weight = [f"{value:.12g}" for value in block["weight"]]
        distance = ["" if np.isnan(value) else f"{value:.6g}" for value in block["distance"]]
        yield from zip(left[0], right[0], weight, distance, *left[1:], *right[1:], strict=True)


def _texts(table: Table, rows: Array) -> Array:
    """(columns, rows): each row's number, from 1, and its cells as text. Row −1 is blank."""
    columns = [(rows + 1).astype(str).tolist()]
    for name in table.names:
        column = table[name]
        cells = column.content[rows].tolist()
        if column.is_labelled:  # CSV has no place for value labels, and bare codes would lose them
            cells = [column.aliases(cell)[0] for cell in cells]
        columns.append([cell if isinstance(cell, str) else tidy(cell) for cell in cells])
    return np.where(rows < 0, "", np.array(columns, dtype=object))
