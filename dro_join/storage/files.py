"""Atomic writes and strict JSON."""

import gzip
import json
import math
import os
import secrets
import shutil
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from dro_join.errors import InputError

PathLike = str | os.PathLike[str]


def write_atomically(path: PathLike, content: str | bytes) -> None:
    """Replace ``path`` whole or not at all, even on Ctrl-C or a full disk."""
    data = content.encode() if isinstance(content, str) else content
    if Path(path).is_char_device() or Path(path).is_fifo():
        Path(path).write_bytes(data)  # a rename would destroy /dev/null or a pipe
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.tmp")
    try:
        with open(draft, "xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if target.is_file():
            shutil.copymode(target, draft)
        os.replace(draft, target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def plain(value: Any) -> Any:
    """``value`` with lists for arrays, and "inf", "-inf" and "nan" for what JSON cannot hold."""
    if isinstance(value, np.ndarray | np.generic):
        finite = value.dtype.kind in "biu" or (value.dtype.kind == "f" and np.isfinite(value).all())
        return value.tolist() if finite else plain(value.tolist())
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value


def write_json(path: PathLike, document: dict[str, Any]) -> None:
    """Write strict JSON atomically, gzipped if the name ends in .gz."""
    try:
        data = (json.dumps(plain(document), allow_nan=False, separators=(",", ":")) + "\n").encode()
    except TypeError as error:
        raise InputError(f"Cannot write {path}: {error}. Use text, numbers and lists.") from error
    write_atomically(path, gzip.compress(data, mtime=0) if Path(path).suffix == ".gz" else data)


def read_json(path: PathLike) -> dict[str, Any]:
    """The object in a JSON file, gzipped or not, in UTF-8, UTF-16 or UTF-32."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    try:
        text = gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data
        document = json.loads(text, object_pairs_hook=_unique_keys)
    except (ValueError, EOFError, OSError, zlib.error, RecursionError) as error:
        raise InputError(
            f"{path} is not complete, valid JSON ({error}). It may be truncated or edited; "
            "restore it or write it again."
        ) from error
    if not isinstance(document, dict):
        raise InputError(f"{path} must hold a JSON object. Write it with dj.save.")
    return document


def _unique_keys(items: list[tuple[str, Any]]) -> dict[str, Any]:
    document = dict(items)
    if len(document) < len(items):
        keys = [key for key, _ in items]
        raise ValueError(f"the key {next(k for k in keys if keys.count(k) > 1)!r} is repeated")
    return document
