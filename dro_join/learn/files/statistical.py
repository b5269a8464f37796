"""Stata and SPSS files, through pyreadstat, and R's, through rdata.

Values that a file declares missing become empty cells. Labelled values stay codes, and their
labels are kept beside them.
"""

import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dro_join.errors import InputError, require
from dro_join.learn.files import grids
from dro_join.learn.files.cells import listed, name_key, tidy, value_key
from dro_join.learn.files.grids import Declared, Field, ReadOptions, ValueLabels, typed_cells
from dro_join.learn.quiet import quiet

MAX_R_BYTES = 100_000_000  # rdata makes several Python objects of each string


def read_stata(path: str, data: bytes, options: ReadOptions) -> list[Field]:
    """The variables of a .dta file."""
    return _variables(path, data, options, require("pyreadstat", "files").read_dta)


def read_spss(path: str, data: bytes, options: ReadOptions) -> list[Field]:
    """The variables of a .sav or .zsav file."""
    return _variables(path, data, options, require("pyreadstat", "files").read_sav)


def _variables(path: str, data: bytes, options: ReadOptions, reader: Any) -> list[Field]:
    # Before Stata 14 a file did not say its encoding; since then it is UTF-8.
    encoding = options.encoding if reader.__name__ == "read_dta" and data[:1] != b"<" else None

    def read(**limits: Any) -> Any:
        return reader(io.BytesIO(data), output_format="dict", encoding=encoding, **limits)

    about = read(metadataonly=True)[1]
    width, row_bytes = about.number_columns, sum(about.variable_storage_width.values())

    def check(rows: int) -> None:
        grids.check_cells(path, rows * width, options)
        grids.check_bytes(path, rows * row_bytes, options)

    check(about.number_rows or 0)  # an SPSS file need not say
    most = min(grids.MAX_CELLS // width, grids.MAX_BYTES // row_bytes) + 1
    unknown = not about.number_rows and not options.large
    columns, about = read(row_limit=most if unknown else 0)
    check(max(map(len, columns.values())))
    return [
        Field(
            name,
            typed_cells(list(columns.pop(name))),
            Declared.NOMINAL if about.variable_measure.get(name) == "nominal" else None,
            _value_labels(about.variable_value_labels.get(name, {})),
        )
        for name in list(columns)
    ]


def _value_labels(labels: Mapping[Any, Any]) -> ValueLabels:
    return {value_key(code): tidy(label) for code, label in labels.items() if tidy(label)}


@dataclass(frozen=True, eq=False)
class _Vector:
    """An R vector whose class says more than its values do."""

    values: list[Any]
    declared: Declared | None = None
    value_labels: ValueLabels | None = None


@dataclass(frozen=True, eq=False)
class _Frame:
    columns: Mapping[str, Any]
    row_names: Any


def read_r(path: str, data: bytes, options: ReadOptions) -> list[Field]:
    """The data frame in a file from saveRDS or save. ``options.sheet`` chooses among several."""
    rdata = require("rdata", "files")
    grids.check_bytes(path, len(data), options, MAX_R_BYTES)

    def bounded(expand: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def sequence(state: Any) -> Any:  # R stores 1:n as its length, start and step
            grids.check_cells(path, int(state.value[0]), options)
            return expand(state)

        return sequence

    compact = {
        name: bounded(expand) if name.startswith(b"compact_") else expand
        for name, expand in rdata.parser.DEFAULT_ALTREP_MAP.items()
    }
    with quiet():
        parsed = rdata.parser.parse_data(data, altrep_constructor_dict=compact)
        encoding = parsed.extra.encoding or options.encoding or "utf-8"
        content = rdata.conversion.convert(parsed, _R_CLASSES, default_encoding=encoding)
    frame = content if isinstance(content, _Frame) else _chosen(path, content, options.sheet)
    vectors = {str(name): _vector(path, name, column) for name, column in frame.columns.items()}
    if np.asarray(frame.row_names).dtype.kind in "UO":
        vectors = {"": _Vector(_values(frame.row_names), Declared.INDEX)} | vectors
    grids.check_cells(path, sum(len(vector.values) for vector in vectors.values()), options)
    return [
        Field(name, typed_cells(vector.values), vector.declared, vector.value_labels or {})
        for name, vector in vectors.items()
    ]


def _chosen(path: str, content: Any, name: str | None) -> _Frame:
    objects = content if isinstance(content, dict) else {}
    frames = {key: frame for key, frame in objects.items() if isinstance(frame, _Frame)}
    if not frames:
        raise InputError(f"{path} holds no data frame. Save one, with saveRDS(as.data.frame(x)).")
    for key, frame in frames.items():
        if len(frames) == 1 or (name is not None and name_key(key) == name_key(name)):
            return frame
    raise InputError(f"{path} holds the data frames {listed(frames)}. Name one with --sheet.")


def _vector(path: str, name: str, column: Any) -> _Vector:
    if isinstance(column, _Vector):
        return column
    if isinstance(column, list | dict | _Frame) or np.size(column) != len(column):
        raise InputError(f"{path}, column {str(name)!r} is a list or a matrix. Remove or split it.")
    return _Vector(_values(column))


def _values(vector: Any) -> list[Any]:
    """An R vector as a list, with None for NA. A named vector comes as an xarray."""
    return list(np.ma.ravel(vector.values if hasattr(vector, "coords") else vector).tolist())


def _factor(codes: Any, attributes: Mapping[str, Any]) -> _Vector:
    levels = _values(attributes["levels"])
    values = [None if code is None else levels[code - 1] for code in _values(codes)]
    return _Vector(values, Declared.CATEGORIES)


def _labelled(codes: Any, attributes: Mapping[str, Any]) -> _Vector:
    """A column of the haven package, which keeps Stata's and SPSS's labels and missing values."""
    missing = set(_values(attributes.get("na_values", [])))
    ends = _values(attributes.get("na_range", []))
    values = [
        None if code is None or code in missing or (ends and ends[0] <= code <= ends[1]) else code
        for code in _values(codes)
    ]
    labels: Any = attributes.get("labels")
    if not hasattr(labels, "coords"):
        return _Vector(values)
    names = _values(labels.coords[labels.dims[0]])
    return _Vector(values, None, _value_labels(dict(zip(_values(labels), names, strict=True))))


def _times(unit: Any) -> Callable[[Any, Any], _Vector]:
    """R counts days or seconds from 1970."""

    def convert(counts: Any, _: Any) -> _Vector:
        times = pd.to_datetime(np.array(_values(counts), float), unit=unit, errors="coerce")
        return _Vector(list(times))

    return convert


_R_CLASSES = {
    "data.frame": lambda columns, attributes: _Frame(columns, attributes["row.names"]),
    "factor": _factor,
    "haven_labelled": _labelled,
    "Date": _times("D"),
    "POSIXct": _times("s"),
}
