"""Linear constraints on θ, and a way to meet them exactly."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from dro_join.arrays import Array, finite_array, frozen
from dro_join.errors import InputError
from dro_join.problem.inputs import limits_array

THIN = 1e-9  # constraints with less room than this, in their own units, are a hidden equality


@dataclass(frozen=True, eq=False)
class Constraints:
    """lb ≤ A·θ ≤ ub, with ±∞ where there is no limit. The intercept is not constrained."""

    A: Array
    lb: Array
    ub: Array

    def violation(self, theta: Array) -> float:
        """The most by which θ misses a constraint."""
        value = self.A @ theta
        return float(np.max([self.lb - value, value - self.ub], initial=0.0))

    def hold(self, theta: Array) -> bool:
        """Whether θ meets every constraint in exact arithmetic, as the checker requires."""
        value, error = self.A @ theta, 1e-12 * (np.abs(self.A) @ np.abs(theta))
        close = np.flatnonzero(~((value - error > self.lb) & (value + error < self.ub)))
        return all(self._holds(row, theta) for row in close.tolist())

    def _holds(self, row: int, theta: Array) -> bool:
        terms = (Fraction(self.A[row, k]) * Fraction(theta[k]) for k in np.flatnonzero(self.A[row]))
        return float(self.lb[row]) <= sum(terms) <= float(self.ub[row])

    def box(self, free: Array) -> tuple[Array, Array]:
        """The doubles that the rows on one coefficient allow. One that is not ``free`` is 0."""
        low, high = np.where(free, -np.inf, 0.0), np.where(free, np.inf, 0.0)
        for row in np.flatnonzero(np.count_nonzero(self.A, axis=1) == 1).tolist():
            (k,) = np.flatnonzero(self.A[row])
            ends = np.sort(np.array([self.lb[row], self.ub[row]]) / self.A[row, k])
            for end, inward in enumerate((np.inf, -np.inf)):  # the quotient may round outward
                if np.isfinite(ends[end]) and not self._holds(row, np.full(len(free), ends[end])):
                    ends[end] = np.nextafter(ends[end], inward)
            low[k], high[k] = max(low[k], ends[0]), min(high[k], ends[1])
        return low, high

    def interior(self, free: Array) -> Array:
        """A θ near 0 in the box, with room in every row on several coefficients.

        Raises ``InputError`` if there is none.
        """
        low, high = self.box(free)
        if np.any(low > high):
            raise InputError(
                f"No theta meets the constraints: those on coefficient {np.argmax(low > high)} "
                "leave it no value that a double can hold. Loosen one of them."
            )
        tying = np.count_nonzero(self.A, axis=1) > 1
        rows = np.vstack([self.A[tying], -self.A[tying]])
        limits = np.append(self.ub[tying], -self.lb[tying])
        rows, limits = rows[np.isfinite(limits)], limits[np.isfinite(limits)]
        if not len(rows):
            return np.asarray(np.clip(0.0, low, high))
        # θ's units keep the point near 0, but only the constraints' own can show there is none.
        for unit in (np.ones(len(free)), _natural_units(rows, limits, low, high)):
            centre, radius = _largest_ball(rows * unit, limits, low / unit, high / unit)
            point = np.clip(centre * unit, low, high)
            if radius > THIN and self.hold(point):
                return np.asarray(point)
        if radius < -THIN:
            raise InputError(
                "No theta meets the constraints: they contradict each other. Loosen one."
            )
        raise InputError(
            "No theta was found with room in the constraints. If together they make an equality "
            "that ties several coefficients, doubles cannot meet it exactly: allow a small range."
        )

    def admit(self, theta: Array, free: Array, interior: Array) -> Array:
        """θ clipped to the box, then moved toward ``interior`` until it meets every row exactly."""
        low, high = self.box(free)
        theta = np.clip(theta, low, high)
        value, inner = self.A @ theta, self.A @ interior
        beyond = np.maximum(self.lb - value, value - self.ub)
        share = np.max(beyond[beyond > 0] / np.abs(value - inner)[beyond > 0], initial=0.0)
        for extra in (0.0, *2.0 ** np.arange(-52, 0, 2)):
            trial = np.clip(theta + min(share + extra, 1.0) * (interior - theta), low, high)
            if self.hold(trial):
                return np.asarray(trial)
        return interior


def _largest_ball(rows: Array, limits: Array, low: Array, high: Array) -> tuple[Array, float]:
    """The largest ball, of radius at most 1, in rows·θ ≤ limits: its centre and its radius.

    The centre is the one nearest to 0 in the box. The radius is negative if the rows cannot be met,
    and NaN if HiGHS does not decide.
    """
    from scipy.optimize import linprog

    size = np.abs(rows).max(axis=1)  # HiGHS drops entries up to 1e-9, and refuses those from 1e15
    rows, limits = rows / size[:, None], limits / size
    length = np.linalg.norm(rows * (low < high), axis=1)
    # θ = up − down, both non-negative, so that its 1-norm is linear. The radius comes last.
    matrix, n = np.column_stack([rows, -rows, length]), len(low)
    box = np.maximum([np.append(low, -high), np.append(high, -low)], 0.0).T.tolist()
    widest = linprog(np.append(np.zeros(2 * n), -1.0), matrix, limits, bounds=[*box, (None, 1.0)])
    if widest.status != 0:  # only a row on fixed coefficients can fail at every radius
        broken = rows[length == 0] @ np.clip(0.0, low, high) > limits[length == 0]
        return np.zeros(n), -np.inf if broken.any() else np.nan
    radius = float(widest.x[-1])
    nearest = linprog(np.ones(2 * n + 1), matrix, limits, bounds=[*box, (radius, radius)])
    x = nearest.x if nearest.status == 0 else widest.x
    return x[:n] - x[n:-1], radius


def _natural_units(rows: Array, limits: Array, low: Array, high: Array) -> Array:
    """A power of two for each coefficient, in which the constraints' numbers are nearest to 1.

    This is Curtis and Reid's scaling: least squares on log|entry| + log(row's scale) + log(unit).
    """
    from scipy.sparse import coo_array
    from scipy.sparse.linalg import lsqr

    sides = np.append(limits, [low, high])
    table = np.column_stack([np.vstack([rows, *2 * [np.eye(len(low))]]), sides])
    table = table[np.isfinite(sides)]
    i, j = np.nonzero(table)
    scales = np.tile(np.arange(len(i)), 2), np.append(i, len(table) + j)
    design = coo_array((np.ones(2 * len(i)), scales), shape=(len(i), sum(table.shape)))
    logs = lsqr(design, -np.log2(np.abs(table[i, j])))[0][len(table) :]
    return np.asarray(2.0 ** np.round(logs[:-1] - logs[-1]))  # the limits keep the unit 1


def as_constraints(given: Any, width: int, optional: int = 0) -> Constraints | None:
    """One ``Constraints`` from SciPy's ``Bounds`` and ``LinearConstraint``, or a list of them.

    The last ``optional`` of the ``width`` coefficients may be left out.
    """
    items = [] if given is None else given if isinstance(given, list | tuple) else [given]
    parts = [_rows(item, width, optional) for item in items]
    if not parts:
        return None
    matrix, lb, ub = (np.concatenate(column) for column in zip(*parts, strict=True))
    impossible = (lb > ub) | (lb == np.inf) | (ub == -np.inf)
    impossible |= ~matrix.any(axis=1) & ((lb > 0) | (ub < 0))
    if impossible.any():
        row = int(impossible.argmax())
        raise InputError(
            f"No theta meets the constraints: row {row} asks for a value between {lb[row]:g} and "
            f"{ub[row]:g}, which it cannot take. Mend that row."
        )
    ties = (lb == ub) & (np.count_nonzero(matrix, axis=1) > 1)
    if ties.any():
        raise InputError(
            f"Row {ties.argmax()} of the constraints is an equality that ties several "
            "coefficients, which doubles cannot meet exactly. Allow a small range, such as 1e-6 "
            "either side, or combine those columns."
        )
    kept = matrix.any(axis=1) & (np.isfinite(lb) | np.isfinite(ub))
    return Constraints(*(frozen(v[kept]) for v in (matrix, lb, ub))) if kept.any() else None


def _rows(item: Any, width: int, optional: int) -> tuple[Array, Array, Array]:
    if not (hasattr(item, "lb") and hasattr(item, "ub")) or hasattr(item, "fun"):
        raise InputError(
            "constraints must be SciPy's Bounds or LinearConstraint, or a list of them, not "
            f"{type(item).__name__}. For theta >= 0, pass scipy.optimize.Bounds(0, numpy.inf)."
        )
    lb, ub = (np.ravel(limits_array(getattr(item, n), f"constraints {n}")) for n in ("lb", "ub"))
    if hasattr(item, "A"):
        dense = item.A.toarray() if hasattr(item.A, "toarray") else item.A
        matrix = np.atleast_2d(finite_array(dense, "constraints A"))
    else:
        matrix = np.eye(width - optional if len(lb) == len(ub) == 1 else max(len(lb), len(ub)))
    if matrix.ndim != 2 or matrix.shape[1] not in (width, width - optional):
        raise InputError(
            f"The constraints are on {matrix.shape[-1]} coefficients, but the problem has {width}: "
            "the shared columns, then the auxiliary ones. The intercept has none."
        )
    if not {len(lb), len(ub)} <= {1, len(matrix)}:
        raise InputError(f"The constraints need one lb and one ub for each of {len(matrix)} rows.")
    matrix = np.pad(matrix, ((0, 0), (0, width - matrix.shape[1])))
    return matrix, np.resize(lb, len(matrix)), np.resize(ub, len(matrix))
