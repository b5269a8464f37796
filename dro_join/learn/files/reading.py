"""A user's file as a table of named columns."""

import difflib
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from dro_join.arrays import Array
from dro_join.errors import InputError
from dro_join.learn.files.cells import Text, counted, listed, name_key, tidy
from dro_join.learn.files.columns import Column, decimal_mark
from dro_join.learn.files.formats import read_file
from dro_join.learn.files.grids import Declared, Field, Grid, ReadOptions, Typed, typed_cells
from dro_join.learn.files.layout import find_table
from dro_join.storage.files import PathLike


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
        return self.options.decimal or decimal_mark(self.columns.values())

    @property
    def is_delimited(self) -> bool:
        return len(self.kind) == 1

    @cached_property
    def marks_text(self) -> bool:
        """Whether ``Text`` means something here. It does not if every cell is quoted."""
        cells = (cell for field in self.fields for cell in field.cells[field.filled])
        return not all(isinstance(cell, Text) for cell in cells)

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


def read_table(
    path: PathLike,
    *,
    options: ReadOptions | None = None,
    names: Sequence[str] | None = None,
    expected: Iterable[str] = (),
) -> Table:
    """Read delimited text, xlsx, Parquet, or a file of Stata, SPSS or R.

    ``path`` may be a folder of Parquet files. ``names`` are the columns of a file with no header.
    ``expected`` are names, such as the label's, that help to tell the header from a title, and the
    right sheet from the others. Whatever was skipped or guessed is in the table's ``notices``.
    """
    path, options = os.fspath(path), options or ReadOptions()
    paired = (name for pair in options.pairs for name in pair)
    known = frozenset(name_key(name) for name in (*expected, *(names or ()), *paired))
    content = read_file(path, options, known)
    if isinstance(content, Grid):
        fields, lines = find_table(content, path, options, names, known)
        return _table(path, (content.kind, fields, content.notices), lines, options)
    kind, fields, notices = content
    lines = np.arange(1, len(fields[0].cells) + 1 if fields else 1)
    if options.skip_rows:
        kept = np.array([not options.skips(line) for line in lines.tolist()], dtype=bool)
        notices.append(f"{path}: skipped {counted(int((~kept).sum()), 'row')} as asked.")
        fields, lines = [replace(f, cells=f.cells[kept]) for f in fields], lines[kept]
    return _table(path, (kind, fields, notices), lines, options)


def frame_table(frame: pd.DataFrame, name: str, options: ReadOptions | None = None) -> Table:
    """A pandas frame, less its index, read as a Parquet file would be. Messages say ``name``."""
    fields = []
    for title, column in frame.items():
        coded = str(column.dtype).startswith(("category", "dictionary"))
        declared = Declared.CATEGORIES if coded else None
        fields.append(Field(str(title), typed_cells(column), declared))
    return _table(name, ("frame", fields, []), np.arange(len(frame)) + 1, options or ReadOptions())


def _table(path: str, content: Typed, lines: Array, options: ReadOptions) -> Table:
    kind, fields, notices = content
    if not len(lines):
        raise InputError(f"{path} has column names but no rows. Export the table again.")
    fields = [
        replace(field, name=tidy(field.name) or f"Unnamed: {k}")
        for k, field in enumerate(fields)
        if tidy(field.name) or field.filled.any()
    ]
    _check_names(path, [field.name for field in fields], options)
    return Table(path, tuple(fields), lines, kind, options, tuple(notices))


def _check_names(path: str, names: list[str], options: ReadOptions) -> None:
    def repeated(keys: list[str]) -> str:
        counts = Counter(keys)
        return listed(name for name, key in zip(names, keys, strict=True) if counts[key] > 1)

    if alike := repeated([name_key(name) for name in names]):
        raise InputError(
            f"{path} names columns alike: {alike}. Rename them; or, if the file has no header, "
            "give the names with --names."
        )
    if paired := repeated([options.key(name) for name in names]):
        raise InputError(
            f"{path} has the columns {paired}, which --pair makes one. Remove or rename one."
        )
