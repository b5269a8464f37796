"""Data frames of any library, as the pandas frames that the estimators work on."""

from typing import Any

import narwhals.stable.v2 as nw
import pandas as pd

from dro_join.arrays import from_arrow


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
