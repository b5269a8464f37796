"""Parquet files and folders of them, through pyarrow."""

import io
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd

from dro_join.errors import InputError, require
from dro_join.learn.files.cells import listed
from dro_join.learn.files.grids import Declared, Field, ReadOptions, Typed, check_size, typed_cells

_BATCH_ROWS = 65_536
_PREFIXED_BATCH_ROWS = 64  # text stored as shared prefixes has no size until it is read
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d*[1-9]|\.0)?")  # as a program writes one; not 01234
_AS_STORED = {"ignore_metadata": True, "integer_object_nulls": True, "date_as_object": False}


def read_parquet(path: str, data: bytes, options: ReadOptions) -> Typed:
    """The columns of one file."""
    return _read(path, {io.BytesIO(data): {}}, options)


def read_parquet_folder(path: str, options: ReadOptions) -> Typed:
    """The rows of all a folder's files. A subfolder ``name=value`` adds the column ``name``."""
    files: dict[Path, dict[str, Any]] = {}
    for file in sorted(Path(path).rglob("*"), key=str):
        parts = file.relative_to(path).parts
        if file.is_file() and not any(part.startswith((".", "_")) for part in parts):
            pairs = [map(unquote, part.split("=", 1)) for part in parts[:-1] if "=" in part]
            files[file] = {name: value for name, value in pairs if value != _NO_VALUE}
    if (others := [file.name for file in files if not _is_parquet(file)]) or not files:
        raise InputError(
            f"{path} is a folder, but not of Parquet files alone: it holds "
            f"{listed(others, 3) or 'no file'}. Name the table's own file or folder."
        )
    texts = {name for keys in files.values() for name in keys if not _NUMBER.fullmatch(keys[name])}
    for keys in files.values():
        keys.update({name: pd.to_numeric(keys[name]) for name in keys if name not in texts})
    return _read(path, files, options)


def _is_parquet(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(4) == b"PAR1"


def _read(path: str, files: Mapping[Any, Mapping[str, Any]], options: ReadOptions) -> Typed:
    """The files one below the other, each with the values that all its rows have."""
    headers = [require("pyarrow.parquet", "files").read_metadata(file) for file in files]
    chunks = [chunk for header in headers for chunk in _chunks(header)]
    width = max(header.num_columns for header in headers) + max(map(len, files.values()))
    rows = sum(header.num_rows for header in headers)
    cells = max(rows * width, sum(chunk.num_values for chunk in chunks))
    fixed = (h.num_rows * h.schema.column(k).length for h in headers for k in range(h.num_columns))
    size = sum(max(0, each) for each in fixed)
    check_size(path, options, cells, max(size, sum(c.total_uncompressed_size for c in chunks)))

    frames = []
    declared: dict[str, Declared | None] = {}
    for (file, constants), header in zip(files.items(), headers, strict=True):
        schema = header.schema.to_arrow_schema()
        declared |= {column.name: _declared(column, schema) for column in schema}
        for batch in _batches(file, header):
            size += sum(map(_text_bytes, batch.columns))
            check_size(path, options, size=size)
            frames.append(batch.to_pandas(**_AS_STORED).assign(**constants))
    columns = pd.concat(frames, ignore_index=True).items() if frames else ()
    return "Parquet", [Field(n, typed_cells(c), declared.get(n)) for n, c in columns], []


def _chunks(header: Any) -> list[Any]:
    groups = map(header.row_group, range(header.num_row_groups))
    return [group.column(k) for group in groups for k in range(group.num_columns)]


def _batches(source: Any, header: Any) -> Iterator[Any]:
    """The file's rows, with text left in dictionaries, so that its size is known beforehand."""
    texts = [chunk for chunk in _chunks(header) if chunk.physical_type == "BYTE_ARRAY"]
    deltas = {c.path_in_schema for c in texts if any("DELTA" in name for name in c.encodings)}
    coded = sorted({chunk.path_in_schema for chunk in texts} - deltas)
    file = require("pyarrow.parquet", "files").ParquetFile(source, read_dictionary=coded)
    rows = _PREFIXED_BATCH_ROWS if deltas else _BATCH_ROWS
    # One row group at a time: a batch cannot join the dictionaries of nested columns.
    for group in range(header.num_row_groups):
        yield from file.iter_batches(rows, row_groups=[group], use_threads=False)


def _text_bytes(column: Any) -> int:
    """The size of a column's text, with each repeat counted."""
    types, compute = require("pyarrow.types", "files"), require("pyarrow.compute", "files")
    if types.is_struct(column.type):
        return sum(map(_text_bytes, column.flatten()))
    if types.is_nested(column.type):
        return _text_bytes(column.values)
    coded = types.is_dictionary(column.type)
    values = column.dictionary if coded else column
    if str(values.type).removeprefix("large_") not in ("string", "binary"):
        return 0
    lengths = compute.binary_length(values)
    return int(compute.sum(lengths.take(column.indices) if coded else lengths).as_py() or 0)


def _declared(column: Any, schema: Any) -> Declared | None:
    written = schema.pandas_metadata or {}
    if column.name in written.get("index_columns", ()):
        return Declared.INDEX
    # Parquet keeps a dictionary type for text only; pandas' own note covers numbers too.
    kinds = {entry.get("field_name"): entry["pandas_type"] for entry in written.get("columns", ())}
    coded = require("pyarrow.types", "files").is_dictionary(column.type)
    return Declared.CATEGORIES if coded or kinds.get(column.name) == "categorical" else None
