"""A fingerprint of a stored problem that does not depend on how its file was written."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np


def digest(problem: Mapping[str, Any]) -> str:
    """The SHA-256 of a document's ``problem``, in hexadecimal. docs/format.md defines it."""
    total = hashlib.sha256()
    for piece in _pieces("", problem):
        total.update(piece)
    return total.hexdigest()


def _pieces(path: str, value: Any) -> Iterator[bytes]:
    if isinstance(value, Mapping):
        for key in sorted(value):
            yield from _pieces(f"{path}/{key}", value[key])
    elif path == "/support/categorical":  # the one list whose rows may differ in length
        for block in value:
            yield from _pieces(f"{path}/", block)
    elif path == "/tables" or path.endswith("/columns"):
        for k, item in enumerate(value):
            yield from _pieces(f"{path}/{k}", item)
    elif isinstance(value, str) and value not in ("inf", "-inf"):
        yield f"{path}={value};".encode()
    elif value is not None:
        numbers = np.asarray(value, dtype=float) + 0.0  # which turns −0 into 0
        yield f"{path}:{numbers.size};".encode()
        yield numbers.astype("<f8").tobytes()
