"""Stata and SPSS files, through pyreadstat.

Values that a file declares missing become empty cells. Labelled values stay codes, and their
labels are kept beside them.
"""

import codecs
import io
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from dro_join.arrays import Array
from dro_join.errors import require
from dro_join.learn.files import grids
from dro_join.learn.files.cells import tidy, value_key
from dro_join.learn.files.grids import Declared, Field, ReadOptions, Typed, ValueLabels

# How each display format counts time: from when, and in which of NumPy's units.
_TIMES = {
    r"%-?t?d": ("1960", "D"),
    r"%-?t[cC]": ("1960", "ms"),
    r"%-?tm": ("1960", "M"),
    r"%-?tq": ("1960", "3M"),
    r"%-?th": ("1960", "6M"),
    r"[AEJS]?DATE|(Q|MO|WK)YR|YMDHMS": ("1582-10-14", "s"),
}
_DURATION = re.compile(r"[DM]?TIME")  # in seconds


def read_stata(path: str, data: bytes, options: ReadOptions) -> Typed:
    """The variables of a .dta file."""
    unicode = re.match(rb"<stata_dta><header><release>(?!117)", data) is not None  # from Stata 14
    reader = require("pyreadstat", "files").read_dta
    return "Stata", _variables(path, data, options, reader, unicode=unicode), []


def read_spss(path: str, data: bytes, options: ReadOptions) -> Typed:
    """The variables of a .sav or .zsav file."""
    reader = require("pyreadstat", "files").read_sav
    return "SPSS", _variables(path, data, options, reader, unicode=False), []


def _variables(
    path: str, data: bytes, options: ReadOptions, reader: Any, *, unicode: bool
) -> list[Field]:
    def read(**more: Any) -> Any:  # pyreadstat's own dates miss most formats, and end in 9999
        file = io.BytesIO(data)
        return reader(file, output_format="dict", disable_datetime_conversion=True, **more)

    about = read(metadataonly=True)[1]
    width, row_bytes = about.number_columns, sum(about.variable_storage_width.values())
    given = None if unicode or about.file_encoding == "UTF-8" else options.encoding

    rows = about.number_rows or 0  # an SPSS file need not say
    grids.check_size(path, options, rows * width, rows * row_bytes)
    most = min(grids.MAX_CELLS // width, grids.MAX_BYTES // row_bytes) + 1
    limit = 0 if rows or options.large else most
    columns, about = read(row_limit=limit, encoding=given and codecs.lookup(given).name)
    rows = max(map(len, columns.values()))
    grids.check_size(path, options, rows * width, rows * row_bytes)
    return [
        Field(
            name,
            _cells(list(columns.pop(name)), about.original_variable_types.get(name) or ""),
            Declared.NOMINAL if about.variable_measure.get(name) == "nominal" else None,
            value_labels(about.variable_value_labels.get(name, {})),
        )
        for name in list(columns)
    ]


def _cells(values: list[Any], display: str) -> Array:
    for pattern, (origin, unit) in _TIMES.items():
        if re.match(pattern, display):
            return grids.counted_times(values, origin, unit)
    if re.match(r"%-?tw", display):  # every year has 52 weeks, of which the last is longer
        years, weeks = np.divmod(np.array(values, dtype=float), 52)
        return grids.counted_times(np.ceil(365.25 * years) + 7 * weeks, "1960", "D")
    if _DURATION.match(display):
        values = [None if s is None else _clock(s) for s in values]
    return grids.typed_cells(values)


def _clock(seconds: float) -> str:
    return f"{seconds // 3600:02.0f}:{seconds // 60 % 60:02.0f}:{seconds // 1 % 60:02.0f}"


def value_labels(labels: Mapping[Any, Any]) -> ValueLabels:
    return {value_key(code): tidy(label) for code, label in labels.items() if tidy(label)}
