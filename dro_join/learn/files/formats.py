"""Telling a file's format from its content, whatever its extension says, and reading it."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from dro_join.errors import InputError
from dro_join.learn.files import grids
from dro_join.learn.files.delimited import read_delimited
from dro_join.learn.files.grids import Grid, ReadOptions, Typed
from dro_join.learn.files.parquet import read_parquet, read_parquet_folder
from dro_join.learn.files.r_files import read_r
from dro_join.learn.files.statistical import read_spss, read_stata
from dro_join.learn.files.workbooks import read_workbook
from dro_join.storage.files import read_unpacked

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


def read_file(path: str, options: ReadOptions, expected: frozenset[str]) -> Grid | Typed:
    """Rows in which a header is yet to be found, or named columns.

    ``expected`` holds the keys of column names that the table is likely to have.
    """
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
