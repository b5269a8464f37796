"""One column of a file, read as numbers or as categories. Each distinct cell is read once."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Protocol

import numpy as np
import pandas as pd

from dro_join.arrays import Array
from dro_join.errors import InputError
from dro_join.learn.files import cells
from dro_join.learn.files.cells import Cell, Text, listed
from dro_join.learn.files.grids import Field, ReadOptions

_OPTIONS = re.compile(r"[1-9]\d?(?: ?[,;|] ?[1-9]\d?| [1-9]\d?)*")
_MOST_OPTIONS = 12  # of a question with several answers, for "2,3" not to be a decimal


class TableFile(Protocol):
    """What a column needs to know of its file. ``reading.Table`` explains each member."""

    @property
    def path(self) -> str: ...
    @property
    def kind(self) -> str: ...
    @property
    def options(self) -> ReadOptions: ...
    @property
    def decimal(self) -> str | None: ...
    @property
    def is_delimited(self) -> bool: ...
    @property
    def marks_text(self) -> bool: ...
    def place(self, row: int) -> str: ...


class Column:
    """A column's cells, with those that are missing told apart.

    Parameters
    ----------
    table, field : the file, and the column in it
    levels : list of str
        Categories known from elsewhere. If one looks like a mark of a missing cell, it is not.

    Attributes
    ----------
    values : the distinct cells that are not missing
    codes : for each row, its index in ``values``, or −1
    counts : for each value, its number of rows
    shown : for each value, its value label, or else itself
    keys : the ``value_key`` of each of ``shown``
    """

    def __init__(self, table: TableFile, field: Field, levels: Iterable[str] = ()) -> None:
        self.table, self.field, self.name, self.content = table, field, field.name, field.cells
        options = table.options
        self.value_labels = field.value_labels or options.value_labels.get(self.key, {})
        codes, distinct = pd.factorize(self.content)
        own = [cells.value_key(cell) for cell in distinct]
        shown = [self.value_labels.get(key, cell) for key, cell in zip(own, distinct, strict=True)]
        keys = [cells.value_key(cell) for cell in shown] if self.value_labels else own

        given, kept = self._marks(options.missing), self._marks(options.not_missing)
        known = {cells.value_key(level) for level in levels} - {""}
        absent = np.array([not given.isdisjoint(pair) for pair in zip(own, keys, strict=True)])
        missing = absent[codes]
        for k, key in enumerate(own):
            if key in cells.MISSING and key not in kept:
                rows = codes == k
                if key in cells.MISSING_UNLESS_TEXT and self._tells_text_from_missing:
                    missing |= rows & ~self._is_text
                elif key not in known:
                    missing |= rows
        counts = np.bincount(codes[~missing], minlength=len(distinct))
        present = np.flatnonzero(counts)
        self.values: list[Cell] = [distinct[k] for k in present]
        self.shown: list[Cell] = [shown[k] for k in present]
        self.keys = [keys[k] for k in present]
        self.codes: Array = np.where(missing, -1, np.cumsum(counts > 0)[codes] - 1)
        self.counts = counts[present]
        self._blank = np.array(
            [own[k] in cells.MISSING_NUMBER or own[k] in cells.MISSING for k in present], dtype=bool
        )

    @property
    def key(self) -> str:
        return self.table.options.key(self.name)

    def _marks(self, entries: Iterable[str]) -> set[str]:
        """The keys of the values that entries VALUE and COLUMN=VALUE name for this column."""
        parts = (split_mark(entry) for entry in entries)
        key = self.table.options.key
        marks = [value for name, value in parts if not name or key(name) == self.key]
        # Single precision stores 99.9 as 99.90000152587891, and later copies keep those digits.
        numbers = np.array([cells.any_number(mark) for mark in marks], dtype=float)
        singles = numbers[numbers % 1 > 0].astype(np.float32).tolist()
        return set(map(cells.value_key, (*marks, *singles)))

    def knowing(self, levels: Iterable[str]) -> Column:
        """The same column, given categories that a model or the other file has."""
        marks = [level for level in levels if cells.value_key(level) in cells.MISSING]
        return Column(self.table, self.field, marks) if marks else self

    @cached_property
    def _is_text(self) -> Array:
        return np.fromiter((isinstance(cell, Text) for cell in self.content), bool)

    @cached_property
    def _tells_text_from_missing(self) -> bool:
        """Whether this is a column of text, in a file that would not quote a missing cell."""
        table = self.table
        if table.options.model_version < 2 or (table.is_delimited and not table.marks_text):
            return False
        bare = pd.unique(self.content[~self._is_text])
        return bool(self._is_text.any()) and all(map(cells.is_blank, bare))

    @property
    def is_marked_as_text(self) -> bool:
        """Whether the file stores all these values as text, though it could store numbers."""
        if not (self.table.marks_text and self._is_text[self.codes >= 0].all()):
            return False
        # A cell that holds the delimiter or a space is quoted whatever it means.
        return any(re.fullmatch(r"[\w.-]+", str(value)) for value in self.values)

    @property
    def is_labelled(self) -> bool:
        """Whether its own file gives each value a label."""
        labels = self.field.value_labels
        return bool(labels) and all(cells.value_key(value) in labels for value in self.answers)

    @property
    def answers(self) -> list[Cell]:
        """The values, without words such as "none" that are missing among numbers."""
        return [value for value, blank in zip(self.values, self._blank, strict=True) if not blank]

    @cached_property
    def is_multiple_choice(self) -> bool:
        """Whether cells such as "2,3" list the options that were ticked, and are no decimals."""
        texts = [cells.tidy(value) for value in self.answers]
        if not all(map(_OPTIONS.fullmatch, texts)):
            return False
        ticked = [[int(part) for part in re.findall(r"\d+", text)] for text in texts]
        several = [options for options in ticked if len(options) > 1]
        if not several or any(len(set(options)) < len(options) for options in several):
            return False
        if not all(map(cells.is_number, texts)):  # such as 1,2,3 or 1;2
            return True
        if self.table.options.decimal == "," or {second for _, second in several} <= {5, 25, 75}:
            return False  # halves and quarters
        offered = {option for options in ticked for option in options}
        alone = {options[0] for options in ticked if len(options) == 1}
        if all(first < second for first, second in several) and offered <= alone:
            return True
        return self.table.kind != ";" and max(offered) <= _MOST_OPTIONS and bool(alone)

    def fault(self, value: int, cause: str) -> InputError:
        """An error that points at the first cell holding ``values[value]``."""
        place = self.table.place(int(np.argmax(self.codes == value)))
        return InputError(
            f"{self.table.path}, column {self.name!r}, {place}: "
            f"{listed([self.values[value]])} {cause}"
        )

    @cached_property
    def limited(self) -> list[bool]:
        """Which values are top- or bottom-coded, as ">=5" is."""
        return [isinstance(v, str) and cells.limit_of(v) is not None for v in self.values]

    @cached_property
    def readings(self) -> dict[str, Array]:
        """For each decimal mark, every value as a number, or NaN. ">=5" is read as 5."""
        values = [
            cells.limit_of(value) or value if limited else value
            for value, limited in zip(self.values, self.limited, strict=True)
        ]
        point = [cells.as_number(value, ".") for value in values]
        comma = [
            cells.as_number(value, ",") if isinstance(value, str) and not value.isdigit() else read
            for value, read in zip(values, point, strict=True)
        ]
        return {".": np.array(point, dtype=float), ",": np.array(comma, dtype=float)}

    @cached_property
    def _numeric(self) -> Array:
        return np.asarray(~(np.isnan(self.readings["."]) & np.isnan(self.readings[","])))

    @cached_property
    def marks(self) -> list[str]:
        """The decimal marks that can read all of the column's numbers."""
        return [m for m, read in self.readings.items() if not np.isnan(read[self._numeric]).any()]

    def _mostly(self, chosen: Sequence[bool] | Array) -> bool:
        return bool(
            self.counts[np.asarray(chosen, bool)].sum() > self.counts[~self._blank].sum() / 2
        )

    @property
    def is_numeric(self) -> bool:
        return self._mostly(self._numeric & ~np.array(self.limited, dtype=bool))

    @property
    def is_dates(self) -> bool:
        return not self.is_numeric and self._mostly([cells.is_date(v) for v in self.values])

    @property
    def missing_share(self) -> float:
        blank = self.counts[self._blank].sum() if self.is_numeric or self._blank.all() else 0
        return float(1 - (self.counts.sum() - blank) / len(self.codes))

    def check_units(self) -> None:
        """Refuse a column such as "72 kg", which would otherwise become many categories."""
        if self.is_numeric:
            return
        found = [re.fullmatch(r"[-+]?\d[\d.,]* ?([^\d\s.,]{1,8})", key) for key in self.keys]
        units = Counter(match[1] for match in found if match)
        if max(units.values(), default=0) > max(9, len(found) / 2):
            raise self.fault(
                next(k for k, match in enumerate(found) if match),
                "is a number with a unit. Remove the units, or name the column in --categorical "
                "or --ignore.",
            )

    def numbers(self) -> Array:
        """The column as floats, NaN where missing. Anything unreadable or ambiguous is an error."""
        if (text := ~(self._numeric | self._blank)).any():
            raise self.fault(
                int(text.argmax()),
                "is not a finite number, in a column of numbers. Correct it, pass it to --missing, "
                "leave its row out with --skip-rows, or fit with the column in --categorical.",
            )
        point, comma = self.readings["."], self.readings[","]
        differ = self._numeric & (point != comma)
        given = self.table.options.decimal
        if not self.marks:
            usual = given or min(".,", key=lambda mark: np.isnan(self.readings[mark]).sum())
            raise self.fault(
                int((self._numeric & np.isnan(self.readings[usual])).argmax()),
                f"does not use the decimal mark {usual!r} as other cells do. Use one mark.",
            )
        mark = self.marks[0] if len(self.marks) == 1 or not differ.any() else self.table.decimal
        if mark is None and self.table.kind in (",", "Parquet", "Stata", "SPSS", "R"):
            commas = any("," in str(self.values[k]) for k in np.flatnonzero(differ))
            mark = None if commas else "."
        if mark is None:
            k = int(differ.argmax())
            raise self.fault(
                k,
                f"could be {point[k]:g} or {comma[k]:g}. Say which with --decimal . or --decimal ,",
            )
        return np.asarray(np.append(self.readings[mark], np.nan)[self.codes])

    def limit_notices(self) -> list[str]:
        """What ``numbers`` does with top- and bottom-coded cells."""
        limited = [value for value, yes in zip(self.values, self.limited, strict=True) if yes]
        where = f"{self.table.path}, column {self.name!r}"
        return [f"{where}: {listed(limited)} was read as the number in it."] if limited else []

    def categories(self, levels: Iterable[str]) -> Array:
        """The column as text, None where missing, each value spelled as it is in ``levels``."""
        levels = list(levels)
        column = self.knowing(levels)
        if self.table.options.model_version < 2:
            spelled = {cells.value_key(level): level for level in levels}
            shown = [
                spelled.get(cells.value_key(value)) or spelled.get(key) or cells.spelling(value)
                for value, key in zip(column.values, column.keys, strict=True)
            ]
        else:
            shown = _spelled_as(column, levels)
        return np.asarray(np.array([*shown, None], dtype=object)[column.codes])


def _spelled_as(column: Column, levels: list[str]) -> list[str]:
    """Each value as the level that is written like it or, failing that, the only similar one."""
    exact = {cells.name_key(level): level for level in levels}
    similar: dict[str, list[str]] = {}
    for level in levels:
        similar.setdefault(cells.code_key(level), []).append(level)

    def level_of(cell: Cell) -> str | None:
        alike = similar.get(cells.code_key(cell), [])
        return exact.get(cells.name_key(cell)) or (alike[0] if len(alike) == 1 else None)

    return [
        level_of(label)
        or level_of(value)  # a model may know the codes, from files without labels
        or (cells.tidy if cells.code_key(label) in similar else cells.spelling)(label)
        for label, value in zip(column.shown, column.values, strict=True)
    ]


def split_mark(entry: str) -> tuple[str, str]:
    """The column, or "", and the value in an entry [COLUMN=]VALUE of --missing."""
    name, _, value = entry.rpartition("=")
    return name, value


def decimal_mark(columns: Iterable[Column]) -> str | None:
    """The mark, if the columns that can be read only one way all agree on it."""
    proved = {
        column.marks[0]
        for column in columns
        if column.is_numeric and len(column.marks) == 1
        if column.table.options.model_version < 2 or not column.is_multiple_choice
    }
    return proved.pop() if len(proved) == 1 else None


def spellings(
    columns: Iterable[Column], key: Callable[[Cell], str] = cells.value_key
) -> dict[str, str]:
    """The commonest spelling of each category, by its key."""
    seen: Counter[tuple[str, str]] = Counter()
    for column in columns:
        for value, count in zip(column.shown, column.counts, strict=True):
            seen[key(value), cells.spelling(value)] += count
    return dict(sorted(seen, key=lambda pair: (seen[pair], pair)))
