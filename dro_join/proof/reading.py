"""The entries of a document, each as the type that the proof takes it for.

A document is what ``json.load`` gives. In memory, NumPy arrays may stand for its lists.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from .arithmetic import Array, Unproved, all_true

Body = Mapping[str, Any]  # a JSON object


class Malformed(Unproved):
    """An entry is missing or is not what the format requires. The message says which."""


def insist(condition: Any, otherwise: str) -> None:
    """Raise ``Malformed`` unless every entry is true. A comparison with NaN is not."""
    if not all_true(condition):
        raise Malformed(otherwise)


def optional(body: Body, key: str) -> Any:
    """The entry, or None if it is absent or null."""
    if not isinstance(body, dict):
        raise Malformed(f"what should hold {key!r} is not an object")
    return body.get(key)


def entry(body: Body, key: str) -> Any:
    value = optional(body, key)
    if value is None:
        raise Malformed(f"the entry {key!r} is missing")
    return value


def only(body: Body, keys: Collection[str]) -> None:
    """A key that the checker does not know might change the question, so it is refused."""
    insist(isinstance(body, Mapping), f"what should hold {sorted(keys)} is not an object")
    for key in body:
        insist(key in keys, f"the entry {key!r} is not known")


def word(body: Body, key: str, choices: Collection[str]) -> str:
    value = entry(body, key)
    insist(isinstance(value, str) and value in choices, f"{key!r} is none of {list(choices)}")
    return str(value)


def flag(body: Body, key: str) -> bool:
    value = entry(body, key)
    insist(isinstance(value, bool), f"{key!r} is neither true nor false")
    return bool(value)


def items(body: Body, key: str, count: int | None = None) -> Sequence[Any]:
    """A list, of ``count`` items if that is given."""
    value = entry(body, key)
    insist(isinstance(value, list | tuple), f"{key!r} is not a list")
    insist(count in (None, len(value)), f"{key!r} does not have {count} items")
    return list(value)


def array(body: Body, key: str, *shape: int | None, infinite: bool = False) -> Array:
    """Doubles of this shape (None is any length). They are never NaN, nor by default ±∞."""
    try:
        values = np.asarray(entry(body, key), dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise Malformed(f"{key!r} is not an array of numbers") from None
    if values.shape == (0,) and len(shape) == 2:  # a matrix with no rows
        values = values.reshape(0, shape[1] or 0)
    fits = values.ndim == len(shape) and all(
        wanted in (None, found) for wanted, found in zip(shape, values.shape, strict=True)
    )
    if not fits:
        raise Malformed(f"{key!r} has the shape {values.shape}, not {shape}".replace("None", "n"))
    if not math.isfinite(np.vdot(values, values)):  # only then can an entry be at fault
        insist(~np.isnan(values) if infinite else np.isfinite(values), f"{key!r} is not finite")
    return values


def number(body: Body, key: str, *, infinite: bool = False) -> float:
    value = entry(body, key)
    if isinstance(value, float) and math.isfinite(value):
        return float(value)
    is_text = isinstance(value, str) and value not in ("inf", "-inf")
    insist(not is_text, f"{key!r} is text, not a number")
    return float(array(body, key, infinite=infinite))


def indices(body: Body, key: str, size: int, *shape: int | None) -> Array:
    """Whole numbers from 0 to ``size`` − 1."""
    values = array(body, key, *shape)
    insist(values.min(initial=0) >= 0 and values.max(initial=-1) < size, f"{key!r} is out of range")
    whole = values.astype(np.int64)
    insist(whole == values, f"{key!r} is not whole")
    return whole


def subset(body: Body, key: str, size: int) -> Array:
    """A list of indices, as a mask of this size. An absent list is empty."""
    mask = np.zeros(size, dtype=bool)
    if optional(body, key) is not None:
        mask[indices(body, key, size, None)] = True
    return mask


def triplets(body: Body) -> tuple[tuple[int, int], Array, Array, Array]:
    """A sparse matrix: its shape, and each entry's row, column and value."""
    only(body, ("shape", "row", "column", "value"))
    height, width = indices(body, "shape", 2**31, 2).tolist()
    value = array(body, "value", None)
    row = indices(body, "row", height, len(value))
    return (height, width), row, indices(body, "column", width, len(value)), value
