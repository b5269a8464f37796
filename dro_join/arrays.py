"""Array types, norms, and the checks that every public argument passes through."""

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dro_join.errors import InputError

Array = NDArray[Any]

EPS = float(np.finfo(float).eps)
LARGEST = 1e100  # squares and products of admitted numbers stay finite
SHARE_BYTES = 2**28  # a larger array is shared with the caller rather than copied


def frozen(array: Any, dtype: Any = float) -> Array:
    """A read-only copy; a read-only view if the array is past ``SHARE_BYTES``."""
    result: Array = np.asarray(array, dtype=dtype)
    result = result.view() if result.nbytes > SHARE_BYTES else result.copy()
    result.setflags(write=False)
    return result


def from_arrow(table: Any) -> Any:
    """An Arrow table as a pandas frame; anything else as it is.

    Arrow's ``columns`` are its data, not their names, and a stored pandas index is among them.
    """
    return table.to_pandas() if hasattr(table, "column_names") else table


def finite_array(value: Any, name: str) -> Array:
    """``value`` as a read-only float array with no NaN or infinity."""
    try:
        value = from_arrow(value)
        if hasattr(value, "isna"):  # pandas, whose own missing value is not a float
            value = (
                value.astype(object).where(value.notna(), np.nan)
                if value.isna().any(axis=None)
                else value
            )
        if not np.ma.isMA(value):
            value = np.asarray(value)
        if value.dtype.kind in "cmM":
            raise TypeError(f"it has the type {value.dtype}")
        array = frozen(np.ma.filled(value.astype(float), np.nan) if np.ma.isMA(value) else value)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"{name} must be a rectangular array of real numbers ({error}). "
            "Encode text and dates as numbers first."
        ) from error
    if array.size and not max(-array.min(), array.max()) <= LARGEST:
        where = tuple(int(k) for k in np.argwhere(~(np.abs(np.atleast_1d(array)) <= LARGEST))[0])
        bad = np.atleast_1d(array)[where]
        if np.isfinite(bad):
            raise InputError(
                f"{name} holds {bad:g} at {list(where)}, past {LARGEST:g}. Rescale it."
            )
        raise InputError(
            f"{name} must be finite, but holds {'NaN' if np.isnan(bad) else 'infinity'} at "
            f"{list(where)}. Impute or drop the missing and infinite values."
        )
    return array


def number(
    value: Any, name: str, *, low: float = -math.inf, above: bool = False, infinite: bool = False
) -> float:
    """``value`` as a float that is at least ``low``, or strictly ``above`` it."""
    if infinite and isinstance(value, str) and value == "inf":
        return math.inf
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        real: Any = value
        in_range = real > low if above else real >= low
        if in_range and (abs(real) <= LARGEST or (infinite and real == math.inf)):
            return float(value)
    wanted = "a number" if infinite else "a finite number"
    if low > -math.inf:
        wanted += f" above {low:g}" if above else f" of at least {low:g}"
    raise InputError(f"{name} must be {wanted}{' or inf' if infinite else ''}, not {value!r}.")


def count(value: Any, name: str, *, low: int = 1) -> int:
    """``value`` as a whole number of at least ``low``."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < low:
        raise InputError(f"{name} must be a whole number of at least {low}, not {value!r}.")
    return int(value)


def flag(value: Any, name: str) -> bool:
    """``value`` as a bool; a string such as "no" is refused rather than read as true."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def assign(instance: object, **fields: Any) -> None:
    """Set the validated fields of a frozen dataclass."""
    for name, value in fields.items():
        object.__setattr__(instance, name, value)


def unique(*arrays: Array) -> Array:
    """The sorted distinct entries; by sorting, which beats ``np.unique``'s hashing on integers."""
    entries = np.sort(np.concatenate(arrays))
    return entries[np.append(True, entries[1:] != entries[:-1])] if len(entries) else entries


def dual_exponent(p: float) -> float:
    """The q with 1/p + 1/q = 1."""
    return math.inf if p == 1 else 1.0 if p == math.inf else p / (p - 1)


def norm(vectors: Array, p: float) -> Array:
    """The p-norm along the last axis, free of overflow for large p."""
    if p == 2 and vectors.ndim > 1:
        return np.asarray(np.sqrt(np.einsum("...k,...k->...", vectors, vectors)))
    size = np.abs(vectors)
    if p == 1:
        return np.asarray(size.sum(axis=-1))
    largest = size.max(axis=-1, initial=0.0)
    if p == math.inf:
        return np.asarray(largest)
    unit = size / np.where(largest > 0, largest, 1.0)[..., None]
    return np.asarray(largest * (unit**p).sum(axis=-1) ** (1 / p))


def norm_gradient(vectors: Array, p: float) -> Array:
    """A subgradient of the p-norm along the last axis; 0 at 0."""
    length = norm(vectors, p)[..., None]
    share = np.abs(vectors) / np.where(length > 0, length, 1.0)
    if p == math.inf:
        share = (share == 1) / np.maximum((share == 1).sum(axis=-1, keepdims=True), 1)
        return np.asarray(np.sign(vectors) * share)
    return np.asarray(np.sign(vectors) * share ** (p - 1))


def norm_hessian(vectors: Array, p: float) -> Array:
    """The Hessian of the p-norm at each non-zero row, kept finite and a little above 0."""
    length, g = np.maximum(norm(vectors, p), 1e-150)[:, None], norm_gradient(vectors, p)
    share = np.maximum(np.abs(vectors) / length, 1e-14)
    diagonal = np.maximum(share ** (p - 2), 1e-8) * (1 + 1e-13)
    matrix = diagonal[:, None] * np.eye(vectors.shape[1]) - g[:, None] * g[:, :, None]
    return np.asarray((p - 1) / length[:, None] * matrix)


def gram(rows: Array, weights: Array) -> Array:
    """Σ weight·row·rowᵀ, in blocks that stay in the processor's cache."""
    total = np.zeros((rows.shape[1],) * 2)
    for k in range(0, len(rows), 2048):
        root = rows[k : k + 2048] * np.sqrt(weights[k : k + 2048, None])
        total += root.T @ root
    return total


def softplus(t: Array) -> Array:
    """f(t) = log(1 + eᵗ)."""
    return np.asarray(np.maximum(t, 0.0) + np.log1p(np.exp(-np.abs(t))))


def sigmoid(t: Array) -> Array:
    """f′(t) = 1/(1 + e⁻ᵗ)."""
    return np.asarray(1.0 / (1.0 + np.exp(np.minimum(-t, 700.0))))


def entropy(b: Array) -> Array:
    """H(b) = −b log b − (1 − b) log(1 − b), so that f(t) = max over b in [0, 1] of H(b) + b·t."""
    rest = 1.0 - b
    return np.asarray(-b * np.log(np.maximum(b, 1e-300)) - rest * np.log(np.maximum(rest, 1e-300)))
