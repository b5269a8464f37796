"""R's data frames, from saveRDS or save, through rdata."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dro_join.errors import InputError, require
from dro_join.learn.files import grids
from dro_join.learn.files.cells import listed, name_key
from dro_join.learn.files.grids import Declared, Field, ReadOptions, Typed, typed_cells
from dro_join.learn.files.statistical import value_labels

MAX_R_BYTES = 100_000_000  # rdata makes several Python objects of each string

# Classes that leave the meaning of the stored values alone.
_PLAIN_CLASSES = {"AsIs", "labelled", "avector", "numeric", "integer", "character", "logical"}


@dataclass(frozen=True, eq=False)
class _Object:
    """An R value that has a class."""

    value: Any
    attributes: Mapping[str, Any]


class _EveryClass(dict[str, Any]):
    """Has rdata hand over each class unread. It would drop those that it does not know."""

    def get(self, *_: Any) -> Any:
        return _Object


def read_r(path: str, data: bytes, options: ReadOptions) -> Typed:
    """The file's data frame. ``options.sheet`` chooses among several."""
    rdata = require("rdata", "files")
    grids.check_size(path, options, size=len(data), limit=MAX_R_BYTES)

    def bounded(expand: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def sequence(state: Any) -> Any:  # R stores 1:n as its length, start and step
            grids.check_size(path, options, int(state.value[0]))
            return expand(state)

        return sequence

    compact = {
        name: bounded(expand) if name.startswith(b"compact_") else expand
        for name, expand in rdata.parser.DEFAULT_ALTREP_MAP.items()
    }
    extension = ".rda" if data.startswith(b"RD") else ".rds"
    parsed = rdata.parser.parse_data(data, extension=extension, altrep_constructor_dict=compact)
    saved_in = parsed.extra.encoding if parsed.extra.encoding != "ANSI_X3.4-1968" else None
    encoding = saved_in or options.encoding or "utf-8"
    content = rdata.conversion.convert(parsed, _EveryClass(), default_encoding=encoding)
    frame = _chosen(path, content, options.sheet)
    if len(frame.value) < len(names := _values(frame.attributes["names"])):
        repeated = {name for k, name in enumerate(names) if name in names[:k]}
        raise InputError(f"{path} names columns alike: {listed(sorted(repeated))}. Rename them.")
    notices: list[str] = []
    fields = [_field(path, str(name), column, notices) for name, column in frame.value.items()]
    if np.asarray(row_names := frame.attributes["row.names"]).dtype.kind in "UO":
        fields.insert(0, Field("", typed_cells(_values(row_names)), Declared.INDEX))
    grids.check_size(path, options, sum(len(field.cells) for field in fields))
    return "R", fields, notices


def _classes(value: Any) -> list[str]:
    return _values(value.attributes["class"]) if isinstance(value, _Object) else []


def _chosen(path: str, content: Any, name: str | None) -> Any:
    objects = content if isinstance(content, dict) else {"": content}
    frames = {key: frame for key, frame in objects.items() if "data.frame" in _classes(frame)}
    if not frames:
        raise InputError(f"{path} holds no data frame. Save one, with saveRDS(as.data.frame(x)).")
    for key, frame in frames.items():
        if len(frames) == 1 or (name is not None and name_key(key) == name_key(name)):
            return frame
    raise InputError(f"{path} holds the data frames {listed(frames)}. Name one with --sheet.")


def _values(vector: Any) -> list[Any]:
    """An R vector as a list, with None or NaN for NA."""
    return list(_array(vector).tolist())


def _array(vector: Any) -> Any:
    return np.ma.ravel(vector.values if hasattr(vector, "coords") else vector)  # xarray, if named


def _field(path: str, name: str, column: Any, notices: list[str]) -> Field:
    classes = _classes(column)
    vector, attributes = (column.value, column.attributes) if classes else (column, {})
    if not hasattr(vector, "shape") or vector.size != len(vector):
        raise InputError(f"{path}, column {name!r} is a list or a matrix. Remove or split it.")
    values = _values(vector)
    if "factor" in classes:
        levels = _values(attributes["levels"])
        values = [None if code is None else levels[code - 1] for code in values]
    elif "integer64" in classes:  # the bits of doubles; the least integer is NA
        bits = np.asarray(_array(vector), dtype=float).view(np.int64)
        values = _values(np.ma.masked_equal(bits, np.iinfo(np.int64).min))
    elif "Date" in classes or "POSIXct" in classes:
        return Field(name, grids.counted_times(values, "1970", "D" if "Date" in classes else "s"))
    elif "haven_labelled" in classes:
        return _labelled(name, values, attributes)
    elif not _PLAIN_CLASSES.issuperset(classes):
        units = f", in {listed(_values(attributes['units']))}" if "difftime" in classes else ""
        notices.append(
            f"{path}, column {name!r} has the class {classes[0]!r}. It was read as the values "
            f"that R stores{units}."
        )
    if any(isinstance(value, bytes) for value in values):
        raise InputError(
            f"{path}, column {name!r} is not Unicode text. Give --encoding, or use iconv() in R."
        )
    return Field(name, typed_cells(values), Declared.CATEGORIES if "factor" in classes else None)


def _labelled(name: str, codes: list[Any], attributes: Mapping[str, Any]) -> Field:
    """A column of the haven package, which keeps Stata's and SPSS's labels and missing values."""
    missing = set(_values(attributes.get("na_values", [])))
    ends = _values(attributes.get("na_range", []))
    values = [
        None if code is None or code in missing or (ends and ends[0] <= code <= ends[1]) else code
        for code in codes
    ]
    field, labels = Field(name, typed_cells(values)), attributes.get("labels")
    if labels is None or not hasattr(labels, "coords"):
        return field
    texts = _values(labels.coords[labels.dims[0]])
    return replace(field, value_labels=value_labels(dict(zip(_values(labels), texts, strict=True))))
