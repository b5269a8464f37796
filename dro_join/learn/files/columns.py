"""A file's columns, each read as numbers or as categories. Each distinct cell is read once."""

from __future__ import annotations

import difflib
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dro_join.arrays import LARGEST, Array
from dro_join.errors import InputError
from dro_join.learn.files import cells
from dro_join.learn.files.cells import Cell, Text, listed, name_key
from dro_join.learn.files.grids import Field, ReadOptions
from dro_join.learn.files.levels import spelled_as, spelled_as_in_version_1

_OPTIONS = re.compile(r"[1-9]\d?(?: ?[,;|] ?[1-9]\d?| [1-9]\d?)*")
_WRITTEN_WITH_POINTS = (",", "Parquet", "Stata", "SPSS", "R", "frame")  # so 1.234 is no thousand
_MOST_OPTIONS = 12  # of a question with several answers, for "2,3" not to be a decimal


@dataclass(frozen=True, eq=False)
class Table:
    """A file's columns, still as their cells. Look one up by any spelling of its name."""

    path: str
    fields: tuple[Field, ...]
    lines: Array  # where each row stands in the file
    kind: str  # the delimiter, or the name of the format
    options: ReadOptions
    notices: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, name: str) -> bool:
        return self.options.key(name) in self.columns

    def __getitem__(self, name: str) -> Column:
        if name not in self:
            raise InputError(f"{self.path} has no column {name!r}. {self.remedy(name)}")
        return self.columns[self.options.key(name)]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(field.name for field in self.fields)

    @cached_property
    def columns(self) -> dict[str, Column]:
        """Each column by its key."""
        return {self.options.key(field.name): Column(self, field) for field in self.fields}

    @cached_property
    def decimal(self) -> str | None:
        """The decimal mark that the user gave or the file's numbers prove, if any."""
        if self.options.decimal:
            return self.options.decimal
        proved = {
            column.marks[0]
            for column in self.columns.values()
            if column.is_numeric and len(column.marks) == 1
            if self.options.model_version < 2 or not column.is_multiple_choice
        }
        return proved.pop() if len(proved) == 1 else None

    @property
    def is_delimited(self) -> bool:
        return len(self.kind) == 1

    @cached_property
    def marks_text(self) -> bool:
        """Whether ``Text`` means something here. It does not if every cell is quoted."""
        return not all(isinstance(cell, Text) for f in self.fields for cell in f.cells[f.filled])

    def place(self, row: int) -> str:
        return f"{'line' if self.is_delimited else 'row'} {self.lines[row]}"

    def remedy(self, name: str) -> str:
        """What to tell a user who expected the column ``name`` here."""
        if self.is_delimited and len(self.names) == 1 and re.search(r"\W", self.names[0]):
            return f"It was read as one column, {listed(self.names)}. Give --delimiter."
        keys = {name_key(own): own for own in self.names}
        if close := difflib.get_close_matches(name_key(name), keys, n=1):
            return f"Did you mean {keys[close[0]]!r}? Its columns are {listed(self.names, 20)}."
        headless = " If it has no header, give the names with --names."
        searched = self.is_delimited or self.kind == "xlsx"
        return f"Its columns are {listed(self.names, 20)}." + headless * searched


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
    holds_numbers : whether the file stores the whole column as numbers
    """

    def __init__(self, table: Table, field: Field, levels: Iterable[str] = ()) -> None:
        self.table, self.field, self.name = table, field, field.name
        self.holds_numbers = field.cells.dtype != object
        self.value_labels = field.value_labels or table.options.value_labels.get(self.key, {})
        codes, distinct = pd.factorize(field.cells)
        plain = distinct if self.holds_numbers else cells.plain_numbers(distinct)
        given, kept = self._marks(table.options.missing), self._marks(table.options.not_missing)
        known = {cells.value_key(level) for level in levels} - {""}

        # A plain number is missing only if the user says so, by its value or its value label.
        named = [cells.any_number(key) for key in (*given, *self.value_labels)]
        doubtful = np.isnan(plain) | np.isin(plain, np.array(named, dtype=float))
        missing, blank, marked = codes < 0, np.zeros(len(distinct), dtype=bool), []
        for k in np.flatnonzero(doubtful):
            key = cells.value_key(distinct[k])
            blank[k] = key in cells.MISSING or key in cells.MISSING_NUMBER
            if given and not given.isdisjoint(map(cells.value_key, self.aliases(distinct[k]))):
                marked.append(k)
            elif key in cells.MISSING and key not in kept:
                if key in cells.MISSING_UNLESS_TEXT and self._tells_text_from_missing:
                    missing |= (codes == k) & ~self._is_text
                elif key not in known:
                    marked.append(k)
        missing |= np.isin(codes, marked)

        present, positions = np.unique(codes[~missing], return_inverse=True)
        self.values: list[Cell] = distinct[present].tolist()
        self.codes: Array = np.full(len(codes), -1)
        self.codes[~missing] = positions
        self.counts = np.bincount(positions)
        self._blank, self._plain = blank[present], plain[present]

    @cached_property
    def content(self) -> Array:
        """Each row's cell as the file has it, and "" if it is empty."""
        return np.where(self.field.filled, self.field.cells.astype(object), "")

    @cached_property
    def _unique_labels(self) -> dict[str, str]:
        """Each code's value label; with the code, where several have one label."""
        uses = Counter(map(cells.value_key, self.value_labels.values()))
        return {
            code: label if uses[cells.value_key(label)] == 1 else f"{label} ({code})"
            for code, label in self.value_labels.items()
        }

    def aliases(self, value: Cell) -> tuple[Cell, ...]:
        """What a value may be called: as it is shown, by its bare value label, and as it stands."""
        if self.value_labels and (code := cells.value_key(value)) in self.value_labels:
            return self._unique_labels[code], self.value_labels[code], value
        return (value,)

    @cached_property
    def shown(self) -> list[Cell]:
        """For each value, its value label, or else itself."""
        return [self.aliases(value)[0] for value in self.values]

    @cached_property
    def keys(self) -> list[str]:
        return [cells.value_key(cell) for cell in self.shown]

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
        return np.fromiter((isinstance(cell, Text) for cell in self.field.cells), bool)

    @cached_property
    def _tells_text_from_missing(self) -> bool:
        """Whether this is a column of text, in a file that would not quote a missing cell."""
        table = self.table
        if table.options.model_version < 2 or (table.is_delimited and not table.marks_text):
            return False
        bare = pd.unique(self.field.cells[~self._is_text])
        return bool(self._is_text.any()) and all(map(cells.is_blank, bare))

    @property
    def is_marked_as_text(self) -> bool:
        """Whether the file stores all these values as text, though it could store numbers."""
        if self.holds_numbers or not self._is_text[self.codes >= 0].all():
            return False
        # A cell that holds the delimiter or a space is quoted whatever it means.
        return self.table.marks_text and any(re.fullmatch(r"[\w.-]+", str(v)) for v in self.values)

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
        if self.holds_numbers or not all(_OPTIONS.fullmatch(cells.tidy(v)) for v in self.answers):
            return False
        texts = [cells.tidy(value) for value in self.answers]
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
    def _limits(self) -> dict[int, str]:
        """The number in each top- or bottom-coded value, such as ">=5", by its index."""
        others = np.flatnonzero(np.isnan(self._plain))
        return {int(k): limit for k in others if (limit := cells.limit_of(self.values[k]))}

    @cached_property
    def readings(self) -> dict[str, Array]:
        """For each decimal mark, every value as a number, or NaN. ">=5" is read as 5."""
        point = np.where(np.abs(self._plain) <= LARGEST, self._plain, np.nan)
        comma = point.copy()
        for k, value in enumerate(() if self.holds_numbers else self.values):
            if np.isnan(point[k]):
                value = self._limits.get(k, value)
                point[k], comma[k] = cells.as_number(value, "."), cells.as_number(value, ",")
            elif isinstance(value, str) and "." in value:  # perhaps between thousands
                comma[k] = cells.as_number(value, ",") if value[-4:-3] == "." else None
        return {".": point, ",": comma}

    @cached_property
    def _numeric(self) -> Array:
        return np.asarray(~(np.isnan(self.readings["."]) & np.isnan(self.readings[","])))

    @cached_property
    def marks(self) -> list[str]:
        """The decimal marks that can read all of the column's numbers."""
        return [m for m, read in self.readings.items() if not np.isnan(read[self._numeric]).any()]

    def _mostly(self, chosen: Array) -> bool:
        return bool(self.counts[chosen].sum() > self.counts[~self._blank].sum() / 2)

    @cached_property
    def is_numeric(self) -> bool:
        exact = self._numeric.copy()
        exact[list(self._limits)] = False
        return self._mostly(exact)

    @property
    def is_dates(self) -> bool:
        return not self.is_numeric and self._mostly(
            np.fromiter(map(cells.is_date, self.values), bool)
        )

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

    def _check_calculated(self) -> None:
        if not self.holds_numbers and cells.UNCALCULATED in self.values:
            raise self.fault(
                self.values.index(cells.UNCALCULATED),
                "is a formula whose result was never computed. Open the workbook in a spreadsheet, "
                "recalculate and save it; or name the column in --ignore.",
            )

    def numbers(self) -> Array:
        """The column as floats, NaN where missing. Anything unreadable or ambiguous is an error."""
        self._check_calculated()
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
        if mark is None and self.table.kind in _WRITTEN_WITH_POINTS:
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
        limited = [self.values[k] for k in self._limits]
        where = f"{self.table.path}, column {self.name!r}"
        return [f"{where}: {listed(limited)} was read as the number in it."] if limited else []

    def categories(self, levels: Iterable[str]) -> Array:
        """The column as text, None where missing, each value spelled as it is in ``levels``."""
        self._check_calculated()
        levels = list(levels)
        column = self.knowing(levels)
        spell = spelled_as if self.table.options.model_version > 1 else spelled_as_in_version_1
        shown = spell([column.aliases(value) for value in column.values], levels)
        return np.asarray(np.array([*shown, None], dtype=object)[column.codes])


def split_mark(entry: str) -> tuple[str, str]:
    """The column, or "", and the value in an entry [COLUMN=]VALUE of --missing."""
    name, _, value = entry.rpartition("=")
    return name, value


def spellings(
    columns: Iterable[Column], key: Callable[[Cell], str] = cells.value_key
) -> dict[str, str]:
    """The commonest spelling of each category, by its key."""
    seen: Counter[tuple[str, str]] = Counter()
    for column in columns:
        for value, count in zip(column.shown, column.counts, strict=True):
            seen[key(value), cells.spelling(value)] += count
    return dict(sorted(seen, key=lambda pair: (seen[pair], pair)))
