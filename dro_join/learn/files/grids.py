"""What the readers of every format share: the user's options, the limits, and their results."""

import datetime
import decimal
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

import numpy as np
import pandas as pd

from dro_join.arrays import Array
from dro_join.errors import InputError
from dro_join.learn.files.cells import Cell, Text, name_key

MAX_BYTES = 250_000_000  # unpacked
MAX_CELLS = 25_000_000
TOP = 50  # the header is among this many rows
MODEL_VERSION = 3
FORMAT_REMEDY = "Save the table as CSV, xlsx, Parquet, .dta, .sav or .rds."
SIZE_REMEDY = (
    "Give a random sample of its rows (to predict, split the file), or pass --large if the "
    "machine has the memory."
)

Row = tuple[int, list[Cell]]  # its line or row number, and its cells
ValueLabels = Mapping[str, str]  # the label of each code, by the code's value_key


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What the user said about their files, or a model remembers. None means detect it."""

    encoding: str | None = None  # for text that is not Unicode
    delimiter: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    skip_rows: tuple[range, ...] = ()  # line or row numbers, from 1
    missing: tuple[str, ...] = ()  # VALUE, or COLUMN=VALUE
    not_missing: tuple[str, ...] = ()  # likewise
    pairs: tuple[tuple[str, str], ...] = ()  # two names of one column
    value_labels: Mapping[str, ValueLabels] = field(default_factory=dict)  # from another file
    model_version: int = MODEL_VERSION  # an older model needs cells read as it was fitted on them
    large: bool = False  # lifts the size limits

    def key(self, name: str) -> str:
        """What all the names and spellings of one column have in common."""
        key = name_key(name)
        return next((name_key(other) for one, other in self.pairs if name_key(one) == key), key)

    def skips(self, line: int) -> bool:
        return any(line in lines for lines in self.skip_rows)


class Declared(Enum):
    """What a file's own metadata says of a column."""

    CATEGORIES = auto()  # a factor, or a Parquet dictionary
    NOMINAL = auto()  # SPSS's level of measurement, which SPSS itself often guessed
    INDEX = auto()  # pandas' row labels


@dataclass
class Grid:
    """The rows of a text file or a sheet, before a header is looked for. An empty cell is "".

    So is one that a merged cell on its left covers, since that may be a title; see ``spanned``.
    """

    rows: list[Row]  # those that have a filled cell
    kind: str  # the delimiter, or "xlsx"
    blank: list[int] = field(default_factory=list)  # the numbers of the others
    notices: list[str] = field(default_factory=list)
    spanned: dict[int, dict[int, Cell]] = field(default_factory=dict)  # by row number and column


@dataclass(frozen=True, eq=False)
class Field:
    """A named column of cells, with what the file says of it."""

    name: str
    cells: Array  # floats, with NaN for an empty cell; or objects, with ""
    declared: Declared | None = None
    value_labels: ValueLabels = field(default_factory=dict)

    @property
    def filled(self) -> Array:
        return np.asarray(self.cells != "" if self.cells.dtype == object else ~np.isnan(self.cells))


Typed = tuple[str, list[Field], list[str]]  # the name of a format, its columns, and notices


def check_size(
    path: str, options: ReadOptions, cells: float = 0, size: int = 0, limit: int | None = None
) -> None:
    """Refuse a table of too many ``cells``, or whose ``size`` in bytes is past the ``limit``."""
    limit = limit or MAX_BYTES
    if not options.large and (cells > MAX_CELLS or size > limit):
        held = f"{size / 1e6:,.0f} MB unpacked, past the limit of {limit / 1e6:,.0f} MB"
        if cells > MAX_CELLS:
            held = f"about {cells:,.0f} cells, past the limit of {MAX_CELLS:,}"
        raise InputError(f"{path} holds {held}. {SIZE_REMEDY}")


def as_cell(value: Any) -> Cell:
    """A value that a reader returned, as a number or as text."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, bool):
        return str(value)
    if isinstance(value, int | float):
        return value
    if isinstance(value, decimal.Decimal):
        return float(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value).strip()


def typed_cells(values: Any) -> Array:
    """The cells of a list or a series, which tells text from numbers and from missing values."""
    column = pd.Series(values, dtype=object if isinstance(values, list) else None)
    kind = pd.api.types.infer_dtype(column)
    if kind in ("floating", "integer", "mixed-integer-float"):
        numbers: Array = column.to_numpy(dtype=float, na_value=np.nan)
        if kind == "floating" or not (np.abs(numbers) >= 1e15).any():  # long codes keep each digit
            return numbers
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "M":
        return time_cells(column.to_numpy())
    if kind in ("string", "boolean"):  # each distinct value is converted once
        codes, distinct = pd.factorize(column)
        own = [Text(value.strip()) if kind == "string" else str(value) for value in distinct]
        return np.asarray(np.array([*own, ""], dtype=object)[codes])
    texts: dict[str, Cell] = {}  # equal cells share one string
    cells, present = np.full(len(column), "", dtype=object), column.notna().to_numpy()
    cells[present] = [
        texts.setdefault(value, Text(value.strip())) if isinstance(value, str) else as_cell(value)
        for value in column[present].tolist()
    ]
    return cells


def time_cells(times: Array) -> Array:
    """NumPy's dates, which have no last year, as text with as much of the time as they need."""
    known = times[~np.isnat(times)]
    unit = next((u for u in ("D", "s") if (known.astype(f"M8[{u}]") == known).all()), "us")
    return np.where(np.isnat(times), "", times.astype(f"M8[{unit}]").astype(str)).astype(object)


def counted_times(counts: Any, origin: str, unit: str) -> Array:
    """The cells of dates that are stored as counts of a NumPy ``unit`` from ``origin``."""
    known = pd.notna(counts := np.array(counts, dtype=float))
    steps = np.floor(np.where(known, counts, 0).clip(-1e15, 1e15)).astype(int)
    return np.where(known, time_cells(np.datetime64(origin) + steps.astype(f"m8[{unit}]")), "")
