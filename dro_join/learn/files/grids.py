"""What the readers of every format share: the user's options, the limits, and their results."""

import datetime
import decimal
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

import numpy as np

from dro_join.arrays import Array
from dro_join.errors import InputError
from dro_join.learn.files.cells import Cell, Text, name_key

MAX_BYTES = 250_000_000  # unpacked
MAX_CELLS = 25_000_000
TOP = 50  # the header is among this many rows
MODEL_VERSION = 2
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
    """The rows of a text file or a sheet, before a header is looked for. An empty cell is ""."""

    rows: list[Row]  # those that have a filled cell
    kind: str  # the delimiter, or "xlsx"
    blank: list[int] = field(default_factory=list)  # the numbers of the others
    notices: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Field:
    """A named column of cells, with what the file says of it."""

    name: str
    cells: Array  # objects
    declared: Declared | None = None
    value_labels: ValueLabels = field(default_factory=dict)


def too_large(path: str, size: str, limit: str) -> InputError:
    return InputError(f"{path} holds {size}, past the limit of {limit}. {SIZE_REMEDY}")


def check_cells(path: str, cells: int, options: ReadOptions) -> None:
    if cells > MAX_CELLS and not options.large:
        raise too_large(path, f"about {cells:,} cells", f"{MAX_CELLS:,}")


def check_bytes(path: str, size: int, options: ReadOptions, limit: int | None = None) -> None:
    limit = limit or MAX_BYTES
    if size > limit and not options.large:
        raise too_large(path, f"{size / 1e6:,.0f} MB unpacked", f"{limit / 1e6:,.0f} MB")


def as_cell(value: Any) -> Cell:
    """A value that a reader returned, as a number or as text."""
    if value is None or value != value:
        return ""
    if isinstance(value, bool):
        return str(value)
    if isinstance(value, int | float):
        return value
    if isinstance(value, decimal.Decimal):
        return float(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value).strip()


def typed_cells(values: list[Any]) -> Array:
    """The cells of a column in a format that tells text from numbers and from missing values."""
    texts: dict[str, Cell] = {}  # equal cells share one string
    cells = np.empty(len(values), dtype=object)
    cells[:] = [
        texts.setdefault(value, Text(value.strip())) if isinstance(value, str) else as_cell(value)
        for value in values
    ]
    return cells
