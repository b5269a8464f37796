"""Parquet files and folders of them, through pyarrow."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dro_join.arrays import Array
from dro_join.errors import InputError, require
from dro_join.learn.files.cells import listed
from dro_join.learn.files.grids import (
    Declared,
    Field,
    ReadOptions,
    check_bytes,
    check_cells,
    typed_cells,
)

_BATCH_ROWS = 65_536
_PREFIXED_BATCH_ROWS = 64  # text stored as shared prefixes has no size until it is read


def read_parquet(path: str, data: bytes, options: ReadOptions) -> list[Field]:
    """The columns of one file."""
    return _read(path, [(io.BytesIO(data), {})], options)


def read_parquet_folder(path: str, options: ReadOptions) -> list[Field]:
    """The rows of all a folder's files. A subfolder ``name=value`` adds the column ``name``."""
    dataset = require("pyarrow.dataset", "files")
    visible = [
        file
        for file in sorted(Path(path).rglob("*"))
        if file.is_file()
        and not any(part.startswith((".", "_")) for part in file.relative_to(path).parts)
    ]
    if (others := [file.name for file in visible if not _is_parquet(file)]) or not visible:
        raise InputError(
            f"{path} is a folder, but not of Parquet files alone: it holds "
            f"{listed(others, 3) or 'no file'}. Name the table's own file or folder."
        )
    fragments = dataset.dataset(path, format="parquet", partitioning="hive").get_fragments()
    parts = [(f.path, dataset.get_partition_keys(f.partition_expression)) for f in fragments]
    return _read(path, parts, options)


def _is_parquet(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(4) == b"PAR1"


def _read(
    path: str, parts: Sequence[tuple[Any, Mapping[str, Any]]], options: ReadOptions
) -> list[Field]:
    """The files one below the other. Each part is a file, and values that all its rows have."""
    parquet = require("pyarrow.parquet", "files")
    headers = [parquet.read_metadata(source) for source, _ in parts]
    chunks = [chunk for header in headers for chunk in _chunks(header)]
    rows = sum(header.num_rows for header in headers)
    width = max(header.num_columns for header in headers) + len(parts[0][1])
    check_cells(path, max(rows * width, sum(chunk.num_values for chunk in chunks)), options)
    check_bytes(path, sum(chunk.total_uncompressed_size for chunk in chunks), options)
    fixed = (h.num_rows * h.schema.column(k).length for h in headers for k in range(h.num_columns))
    size = sum(max(0, each) for each in fixed)
    check_bytes(path, size, options)

    fields: dict[tuple[str, int], Field] = {}  # by name, and by how often that name came before
    start = 0
    for (source, constants), header in zip(parts, headers, strict=True):
        schema = header.schema.to_arrow_schema()
        keys = [(name, schema.names[:k].count(name)) for k, name in enumerate(schema.names)]
        for key in (*keys, *((name, 0) for name in constants)):
            if key not in fields:
                fields[key] = Field(key[0], np.full(rows, "", dtype=object))
        for name, value in constants.items():
            fields[name, 0].cells[start : start + header.num_rows] = typed_cells([value])
        for key, column in zip(keys, schema, strict=True):
            fields[key] = replace(fields[key], declared=_declared(column, schema))
        for batch in _batches(source, header):
            size += sum(map(_text_bytes, batch.columns))
            check_bytes(path, size, options)
            for key, column in zip(keys, batch.columns, strict=True):
                fields[key].cells[start : start + len(batch)] = _cells(column)
            start += len(batch)
    return list(fields.values())


def _chunks(header: Any) -> list[Any]:
    groups = map(header.row_group, range(header.num_row_groups))
    return [group.column(k) for group in groups for k in range(group.num_columns)]


def _batches(source: Any, header: Any) -> Any:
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


def _cells(column: Any) -> Array:
    if not require("pyarrow.types", "files").is_dictionary(column.type):
        return typed_cells(column.to_pylist())
    used = column.indices.dictionary_encode(null_encoding="encode")
    distinct = typed_cells(column.dictionary.take(used.dictionary).to_pylist())
    return np.asarray(distinct[used.indices.to_numpy()])


def _declared(column: Any, schema: Any) -> Declared | None:
    written = schema.pandas_metadata or {}
    if column.name in written.get("index_columns", ()):
        return Declared.INDEX
    # Parquet keeps a dictionary type for text only; pandas' own note covers numbers too.
    kinds = {entry.get("field_name"): entry["pandas_type"] for entry in written.get("columns", ())}
    coded = require("pyarrow.types", "files").is_dictionary(column.type)
    return Declared.CATEGORIES if coded or kinds.get(column.name) == "categorical" else None
