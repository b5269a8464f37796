"""Data frames of any library, as the pandas frames that the estimators work on."""

from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import pandas as pd

from dro_join.arrays import from_arrow
from dro_join.errors import InputError
from dro_join.learn.files.cells import listed, name_key


def as_pandas(table: Any) -> Any:
    """A Polars, Arrow or other frame as a pandas one with the same names; anything else as it is.

    Columns are copied one by one, because Polars' own conversion needs pyarrow.
    """
    table = from_arrow(table)
    if isinstance(table, pd.DataFrame):
        coded = [name for name, kind in table.dtypes.items() if str(kind).startswith("dictionary")]
        return table.astype(dict.fromkeys(coded, object)).astype(dict.fromkeys(coded, "category"))
    frame = nw.from_native(table, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        return table
    return pd.DataFrame({name: _values(frame[name]) for name in frame.columns})


def _values(column: Any) -> Any:
    if column.dtype in (nw.Categorical, nw.Enum):
        return pd.Categorical(column.to_list())
    return column.to_numpy()


def in_order(frame: pd.DataFrame, names: Sequence[Any], needed: Sequence[Any]) -> pd.DataFrame:
    """The columns ``names`` of ``frame``, however it spells them, and NaN for those it lacks.

    Lacking one of ``needed`` is an error.
    """
    spelled = {name_key(name): name for name in names}
    known = frame.loc[:, [name_key(name) in spelled for name in frame.columns]]
    known = known.rename(columns=lambda name: spelled[name_key(name)])
    if known.columns.has_duplicates:
        raise InputError(f"X repeats a column name, among {listed(frame, 20)}. Rename it.")
    if absent := [name for name in needed if name not in known]:
        raise InputError(
            f"X lacks the shared columns {listed(absent, 20)}; it has {listed(frame, 20)}. "
            "Add or rename them."
        )
    return known.reindex(columns=names)
