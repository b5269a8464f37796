"""Telling a file's format from its content, whatever its extension says, and reading it."""

import math
import os
import re
from collections.abc import Callable
from typing import TypeVar

from dro_join.errors import InputError
from dro_join.learn.files import grids
from dro_join.learn.files.delimited import read_delimited
from dro_join.learn.files.grids import Field, Grid, ReadOptions
from dro_join.learn.files.parquet import read_parquet, read_parquet_folder
from dro_join.learn.files.statistical import read_r, read_spss, read_stata
from dro_join.learn.files.workbooks import read_workbook
from dro_join.storage.files import read_unpacked

_Content = TypeVar("_Content")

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


def read_file(
    path: str, options: ReadOptions, expected: frozenset[str]
) -> Grid | tuple[str, list[Field]]:
    """Rows in which a header is yet to be found; or the format's name and its named columns.

    ``expected`` holds the keys of column names that the table is likely to have.
    """
    if os.path.isdir(path):
        return "Parquet", _guarded(path, "Parquet", lambda: read_parquet_folder(path, options))
    data = read_unpacked(path, math.inf if options.large else grids.MAX_BYTES, grids.SIZE_REMEDY)
    if data.startswith(b"PK\x03\x04"):
        return _guarded(path, "xlsx", lambda: read_workbook(path, data, options, expected))
    if kind := next((kind for kind, (mark, _) in _TYPED.items() if re.match(mark, data)), None):
        return kind, _guarded(path, kind, lambda: _TYPED[kind][1](path, data, options))
    for description, mark in _NOT_READ.items():
        if re.match(mark, data):
            raise InputError(f"{path} is {description}, which is not read. {grids.FORMAT_REMEDY}")
    return read_delimited(path, data, options, expected)


def _guarded(path: str, kind: str, read: Callable[[], _Content]) -> _Content:
    try:
        return read()
    except (InputError, MemoryError):
        raise
    except Exception as error:  # these readers raise many kinds of error on a damaged file
        raise InputError(
            f"{path} is not a complete {kind} file, or holds something that its reader does not "
            f"know ({str(error)[:200]}). {grids.FORMAT_REMEDY}"
        ) from error
