"""The two tables, each with its radius and the price of changing its own column."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from dro_join.arrays import Array, assign, finite_array, from_arrow, frozen, number
from dro_join.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Auxiliary:
    """The unlabeled table: shared columns ``x`` (n_A, m₁) and extra columns ``a`` (n_A, m₂).

    Moving a row costs ‖x − xᵢ‖ + kappa·‖a − aᵢ‖′, where ``norm`` is the p of ‖·‖′, and the mean
    cost is at most ``radius``.

    Parameters
    ----------
    x, a
        Arrays or frames. A vector is one column; ``a`` may be None or have no columns.
    radius
        r_A. It may be left for ``problem.with_slack`` to choose.
    kappa
        κ_A, the price of a against x; ``inf`` fixes a.
    weights
        A non-negative weight for each row; equal by default.
    norm
        The p of the norm on a, at least 1.
    """

    x: Any
    a: Any
    _: KW_ONLY
    radius: float | None = None
    kappa: float = 1.0
    weights: Any = None
    norm: float = 2
    names: tuple[str, ...] = field(init=False)  # of x's columns, if it was a DataFrame

    def __post_init__(self) -> None:
        assign(self, names=_names(self.x))
        x = _matrix(self.x, "Auxiliary x")
        a = np.empty((len(x), 0)) if self.a is None else self.a
        a = _matrix(a, "Auxiliary a", rows=len(x))
        norm = number(self.norm, "Auxiliary norm", low=1, infinite=True)
        assign(self, x=x, a=a, norm=norm, **_ball(self, "Auxiliary", len(x)))

    @property
    def mass(self) -> Array:
        """The row weights u, summing to 1."""
        return _mass(self.weights, len(self.x))

    def __repr__(self) -> str:
        return (
            f"Auxiliary({len(self.x)} rows, {self.x.shape[1]} + {self.a.shape[1]} columns, "
            f"radius={self.radius}, kappa={self.kappa}, norm={self.norm:g})"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Labeled:
    """The labeled table: shared columns ``x`` (n_P, m₁) and labels ``y`` (n_P,).

    Moving a row costs ‖x − xⱼ‖ + kappa·1[y ≠ yⱼ], or kappa times the change of a real y, and the
    mean cost is at most ``radius``.

    Parameters
    ----------
    x
        An array or a frame. ``SparseProblem`` keeps a SciPy sparse matrix sparse.
    y
        Class labels in {−1, 1} or {0, 1}, or real numbers for a regression loss.
    radius
        r_P. It may be left for ``problem.with_slack`` to choose.
    kappa
        κ_P, the price of y against x; ``inf`` fixes the labels.
    weights
        A non-negative weight for each row; equal by default.
    """

    x: Any
    y: Any
    _: KW_ONLY
    radius: float | None = None
    kappa: float = 1.0
    weights: Any = None
    names: tuple[str, ...] = field(init=False)

    def __post_init__(self) -> None:
        assign(self, names=_names(self.x))
        x = _sparse_matrix(self.x) if hasattr(self.x, "tocsr") else _matrix(self.x, "Labeled x")
        y = _column(self.y, "Labeled y", x.shape[0])
        assign(self, x=x, y=y, **_ball(self, "Labeled", len(y)))

    @property
    def mass(self) -> Array:
        """The row weights v, summing to 1."""
        return _mass(self.weights, len(self.y))

    def signs(self) -> Array:
        """The labels as ±1. Raises ``InputError`` unless both classes carry weight."""
        found = np.unique(self.y)
        if not (set(found) <= {-1, 1} or set(found) <= {0, 1}):
            shown = ", ".join(f"{label:g}" for label in found[:6])
            raise InputError(
                f"Labeled y must hold the labels -1 and 1, or 0 and 1, but holds {shown}"
                f"{', ...' if len(found) > 6 else ''}. Recode it, for example as y == positive."
            )
        signs = np.where(self.y > 0, 1.0, -1.0)
        if len(np.unique(signs[self.mass > 0])) < 2:
            raise InputError(
                "Labeled y has only one class among its rows of positive weight. "
                "Add rows of the other class."
            )
        return signs

    def __repr__(self) -> str:
        return (
            f"Labeled({len(self.y)} rows, {self.x.shape[1]} columns, "
            f"radius={self.radius}, kappa={self.kappa})"
        )


def limits_array(value: Any, name: str) -> Array:
    """``value`` as a read-only float array, in which ±∞ means no limit."""
    try:
        array = frozen(value)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers, with inf for no limit ({error}).") from error
    finite_array(np.where(np.isinf(array), 0.0, array), name)
    return array


def _names(x: Any) -> tuple[str, ...]:
    return tuple(map(str, getattr(from_arrow(x), "columns", ())))


def _matrix(value: Any, name: str, rows: int | None = None) -> Array:
    """A table with some rows and columns, or with the given rows and any number of columns."""
    array = finite_array(value.toarray() if hasattr(value, "toarray") else value, name)
    if array.shape == (0,) and rows is not None:
        array = np.empty((rows, 0))
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2:
        raise InputError(f"{name} must have shape (rows, columns), not {array.shape}.")
    if rows is None and not array.size:
        raise InputError(f"{name} is empty, of shape {array.shape}. Give a row and a column.")
    if rows is not None and len(array) != rows:
        raise InputError(f"{name} has {len(array)} rows but x has {rows}. Give one row for each.")
    return array


def _sparse_matrix(value: Any) -> Any:
    from scipy import sparse

    if value.ndim != 2 or 0 in value.shape:
        raise InputError(f"Labeled x of shape {value.shape} is empty. Give a row and a column.")
    finite_array(value.tocsr().data, "The stored entries of Labeled x")
    matrix = sparse.csr_array(value, dtype=float, copy=True)
    matrix.sum_duplicates()
    matrix.data.setflags(write=False)
    return matrix


def _column(value: Any, name: str, rows: int) -> Array:
    array = finite_array(value, name)
    if array.shape not in ((rows,), (rows, 1)):
        raise InputError(
            f"{name} has shape {array.shape} but x has {rows} rows. Give one value for each row."
        )
    return array.reshape(rows)


def checked_weights(weights: Any, name: str, rows: int) -> Array | None:
    if weights is None:
        return None
    array = _column(weights, f"{name} weights", rows)
    if array.min() < 0:
        raise InputError(
            f"{name} weights has the negative value {array.min():g} at row "
            f"{array.argmin()}. Give weights of 0 or more."
        )
    if not array.any():
        raise InputError(f"{name} weights are all zero. Give some row a positive weight.")
    return array


def _ball(table: Auxiliary | Labeled, name: str, rows: int) -> dict[str, Any]:
    return {
        "weights": checked_weights(table.weights, name, rows),
        "radius": None if table.radius is None else number(table.radius, f"{name} radius", low=0),
        "kappa": number(table.kappa, f"{name} kappa", low=0, above=True, infinite=True),
    }


def _mass(weights: Array | None, rows: int) -> Array:
    return np.full(rows, 1 / rows) if weights is None else np.asarray(weights / weights.sum())
