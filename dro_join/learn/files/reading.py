"""A user's file as a table of named columns. Its format is told by content, not by its name."""

import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd

from dro_join.arrays import Array
from dro_join.errors import InputError
from dro_join.learn.files import grids
from dro_join.learn.files.cells import counted, listed, name_key, tidy
from dro_join.learn.files.columns import Table
from dro_join.learn.files.delimited import read_delimited
from dro_join.learn.files.grids import Declared, Field, Grid, ReadOptions, Typed, typed_cells
from dro_join.learn.files.layout import find_table
from dro_join.learn.files.parquet import read_parquet, read_parquet_folder
from dro_join.learn.files.r_files import read_r
from dro_join.learn.files.statistical import read_spss, read_stata
from dro_join.learn.files.workbooks import read_workbook
from dro_join.storage.files import PathLike, read_unpacked

# Each format is known by its first bytes.
_TYPED = {
    "Parquet": (rb"PAR1", read_parquet),
    "Stata": (rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01", read_stata),
    "SPSS": (rb"\$FL[23]", read_spss),
    "R": (rb"RD[XAB][23]\n|[XB]\n[\x00\x02\x03]\x00|A\n[23]\n\d{6}\n", read_r),
}
_NOT_READ = {
    "an old (.xls) or password-protected workbook": rb"\xd0\xcf\x11\xe0",
    "a PDF": rb"%PDF",
    "a SAS file": rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
    "an SPSS portable file": rb"(?s).{,200}SPSS PORT FILE",
    "an Arrow or Feather file": rb"ARROW1\x00|FEA1\x00",
    "an SQLite database": rb"SQLite format 3\x00",
    "a MATLAB or HDF5 file": rb"MATLAB \d\.\d MAT-file|\x89HDF",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "a 7z, RAR or Zstandard archive": rb"7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd",
    "an HTML or XML document": rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype html|html|table)\b",
    "JSON": rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:',
}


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
    content = _content(path, options, known)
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


def _content(path: str, options: ReadOptions, expected: frozenset[str]) -> Grid | Typed:
    """Rows in which a header is yet to be found, or named columns."""
    if os.path.isdir(path):
        with _naming_damage(path, "Parquet"):
            return read_parquet_folder(path, options)
    data = read_unpacked(path, math.inf if options.large else grids.MAX_BYTES, grids.SIZE_REMEDY)
    if data.startswith(b"PK\x03\x04"):
        with _naming_damage(path, "xlsx"):
            return read_workbook(path, data, options, expected)
    for kind, (mark, read) in _TYPED.items():
        if re.match(mark, data):
            with _naming_damage(path, kind):
                return read(path, data, options)
    for description, mark in _NOT_READ.items():
        if re.match(mark, data):
            raise InputError(f"{path} is {description}, which is not read. {grids.FORMAT_REMEDY}")
    return read_delimited(path, data, options, expected)


@contextmanager
def _naming_damage(path: str, kind: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # these readers raise many kinds of error on a damaged file
        raise InputError(
            f"{path} is not a complete {kind} file, or holds something that its reader does not "
            f"know ({str(error)[:200]}). {grids.FORMAT_REMEDY}"
        ) from error
