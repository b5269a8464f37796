"""The centred table as a linear map, without copying large data or densifying sparse data."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from dro_join.arrays import EPS, SHARE_BYTES, Array
from dro_join.problem.model import Model
from dro_join.problem.sparse import SparseProblem

BLOCK = 2**20  # entries of a dense table handled at once
CACHED = 2**18  # and those that stay in the processor's cache
FACTOR_WORK = 2e10  # most multiplications spent on an SVD
FACTOR_ENTRIES = 2e7  # and the most entries made dense for it


@dataclass(frozen=True, eq=False)
class DesignMatrix:
    """A = [x − centre, 1] on the rows of positive weight; coefficients are (θ, b), of length p + 1.

    Without an intercept nothing is centred and the last column is 0. A column far from the origin
    is centred in ``x`` itself; the others are centred inside each product, by ``shift``.
    """

    x: Any  # (n, p), dense or CSR
    y: Array  # ±1, or the responses less y_centre
    v: Array
    centre: Array
    shift: Array
    scale: Array  # root mean square of each centred column
    y_centre: float
    intercept: bool

    @classmethod
    def of(cls, problem: SparseProblem) -> "DesignMatrix":
        labeled, intercept = problem.labeled, problem.fit_intercept
        x, v = labeled.x, labeled.mass
        y = labeled.signs() if problem.loss == "logistic" else labeled.y
        if not v.all():
            x, y, v = x[v > 0], y[v > 0], v[v > 0]
        y_centre = median(y, v) if intercept and problem.loss != "logistic" else 0.0
        prepare = _centre_sparse if sparse.issparse(x) else _centre_dense
        x, centre, shift, scale = prepare(x, v, intercept)
        return cls(x, y - y_centre, v, centre, shift, scale, y_centre, intercept)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.v), len(self.scale)

    @property
    def rounding(self) -> float:
        """The relative error allowed to a sum over the rows or the columns."""
        return (16 + math.sqrt(max(self.shape))) * EPS

    @cached_property
    def live(self) -> Array:
        """1 for each column of A that is not zero, else 0."""
        return np.append(self.scale > 0, self.intercept).astype(float)

    @cached_property
    def unit(self) -> Array:
        """The scale of each column of A, or 1 for a zero column."""
        return np.append(np.where(self.scale > 0, self.scale, 1.0), 1.0)

    @cached_property
    def size(self) -> Array:
        """The scale of the numbers that a product with each column of A adds up."""
        return np.asarray(np.append(np.hypot(self.scale, self.shift), 1.0) * self.live)

    @property
    def factorable(self) -> bool:
        """Whether ``standardised`` and its SVD are affordable."""
        n, p = self.shape
        return n * p <= FACTOR_ENTRIES and n * p * min(n, p) <= FACTOR_WORK

    def rms(self, rows: Array) -> float:
        """√(Σ vⱼ·rowsⱼ²)."""
        return math.sqrt(self.v @ (rows * rows))

    def scores(self, coefficients: Array) -> Array:
        """A·(θ, b), of shape (n,)."""
        used = coefficients * self.live
        return np.asarray(self.x @ used[:-1] + (used[-1] - self.shift @ used[:-1]))

    def correlate(self, rows: Array) -> Array:
        """Aᵀ·rows, of shape (p + 1,)."""
        total = rows.sum()
        result = np.empty(len(self.live))
        result[:-1] = self._transposed @ rows - total * self.shift
        result[-1] = total
        return np.asarray(result * self.live)

    def normal(self, weights: Array, coefficients: Array) -> Array:
        """Aᵀ·diag(weights)·A·(θ, b), reading a dense table from memory once."""
        if sparse.issparse(self.x) or self.x.size <= 8 * CACHED:
            return self.correlate(weights * self.scores(coefficients))
        used = coefficients * self.live
        offset, result = used[-1] - self.shift @ used[:-1], np.zeros_like(used)
        for rows in _blocks(self.x, CACHED):
            weighted = weights[rows] * (self.x[rows] @ used[:-1] + offset)
            result[:-1] += weighted @ self.x[rows]
            result[-1] += weighted.sum()
        result[:-1] -= result[-1] * self.shift
        return np.asarray(result * self.live)

    def gram(self, weights: Array) -> Array:
        """Aᵀ·diag(weights)·A, of shape (p + 1, p + 1)."""
        p, total = self.shape[1], weights.sum()
        result = np.zeros((p + 1, p + 1))
        _add_gram(result[:p, :p], self.x, weights)
        sums = self._transposed @ weights
        centred = sums - total * self.shift
        result[:p, :p] -= np.outer(centred, self.shift)
        result[:p, :p] -= np.outer(self.shift, sums)
        result[p, :p] = result[:p, p] = centred
        result[p, p] = total
        result[self.live == 0] = result[:, self.live == 0] = 0.0
        return result

    def kernel(self, weights: Array) -> Array:
        """A·diag(weights)·Aᵀ, of shape (n, n)."""
        used = weights * self.live
        result = np.zeros((len(self.v), len(self.v)))
        _add_gram(result, self._transposed, used[:-1])
        cross = self.x @ (used[:-1] * self.shift)
        result -= cross[:, None]
        result -= cross - used[-1] - used[:-1] @ self.shift**2
        return result

    def standardised(self, weights: Array) -> Array:
        """diag(√weights)·A·diag(1/unit) as a dense array; see ``factorable``."""
        x = self.x.toarray() if sparse.issparse(self.x) else self.x
        columns = np.column_stack([x - self.shift, np.ones(len(x))])
        return np.asarray(columns * (self.live / self.unit) * np.sqrt(weights)[:, None])

    def take(self, columns: Array) -> "DesignMatrix":
        """The table of the given columns, which are sorted, and the intercept."""
        if len(columns) == self.shape[1]:
            return self
        if sparse.issparse(self.x):
            x = self.x[:, columns]
        else:  # take() would first copy all of a table that is stored by columns
            x = np.empty((len(self.v), len(columns)))
            for rows in _blocks(x, CACHED):
                x[rows] = self.x[rows][:, columns]
        parts = {name: getattr(self, name)[columns] for name in ("centre", "shift", "scale")}
        return replace(self, x=x, **parts)

    def coefficients(self, model: Model) -> Array:
        """(θ, b) of a model. The large terms of b = intercept + centre·θ − y_centre sum exactly."""
        theta = model.theta
        far = (self.centre != self.shift) | (self.scale == 0)
        used = far & (theta != 0)
        b = Fraction(model.intercept) - Fraction(self.y_centre)
        b += sum(
            Fraction(c) * Fraction(t) for c, t in zip(self.centre[used], theta[used], strict=True)
        )
        return np.append(theta, float(b) + self.centre[~far] @ theta[~far])

    def model(self, coefficients: Array) -> Model:
        """The model on the caller's columns."""
        theta = coefficients[:-1] + 0.0  # no negative zeros
        intercept = coefficients[-1] + self.y_centre - self.centre @ theta
        return Model(theta, intercept if self.intercept else 0.0)

    @cached_property
    def _transposed(self) -> Any:
        return self.x.T


def median(values: Array, v: Array) -> float:
    """A weighted median, which is one of the values."""
    return float(np.quantile(values, 0.5, weights=v, method="inverted_cdf"))


def _blocks(x: Array, entries: int = BLOCK) -> Iterator[slice]:
    step = max(1, entries // max(1, x.shape[1]))
    return (slice(start, start + step) for start in range(0, len(x), step))


def _add_gram(total: Array, x: Any, weights: Array) -> None:
    if sparse.issparse(x):
        total += (x.T @ (sparse.diags_array(weights) @ x)).toarray()
        return
    root = np.sqrt(weights)
    for rows in _blocks(x):
        block = x[rows] * root[rows, None]
        total += block.T @ block


def _moments(x: Array, v: Array, intercept: bool) -> tuple[Array, Array]:
    """Each column's centre and scale. Measuring from one row makes a constant column's exact."""
    origin = x[v.argmax()] if intercept else np.zeros(x.shape[1])
    mean, square = np.zeros((2, x.shape[1]))
    for rows in _blocks(x, CACHED):
        block = x[rows] - origin
        if intercept:
            mean += v[rows] @ block
        square += v[rows] @ np.square(block, out=block)
    scale = np.sqrt(np.maximum(square - mean**2, EPS * square))
    for k in np.flatnonzero(scale < 1e-140):  # squares underflow
        scale[k] = np.abs(x[:, k] - origin[k]).max()
    return origin + mean, scale


def _centre_dense(x: Array, v: Array, intercept: bool) -> tuple[Array, Array, Array, Array]:
    centre, scale = _moments(x, v, intercept)
    # A large table gives up three digits rather than be copied.
    farthest = 1e3 if x.nbytes > SHARE_BYTES else 4.0
    if np.any((np.abs(centre) > farthest * scale) & (scale > 0)):
        return x - centre, centre, np.zeros_like(centre), scale
    return x, centre, centre, scale


def _centre_sparse(x: Any, v: Array, intercept: bool) -> tuple[Any, Array, Array, Array]:
    p = x.shape[1]
    centre = x.T @ v if intercept else np.zeros(p)
    weight = np.repeat(v, np.diff(x.indptr))
    stored = np.bincount(x.indices, weight * (x.data - centre[x.indices]) ** 2, p)
    absent = np.maximum(1 - np.bincount(x.indices, weight, p), 0.0)
    scale = np.sqrt(stored + absent * centre**2)
    # Columns far from the origin are nearly full already, so centring them adds few entries.
    used = np.bincount(x.indices, x.data != 0, p) > 0
    far = np.flatnonzero((np.abs(centre) > 4 * scale) | (used & (scale < 1e-140)))
    shift = centre.copy()
    if len(far):
        centre[far], scale[far] = _moments(x[:, far].toarray(), v, intercept)
        shift[far] = 0.0
        x = x - sparse.csr_array(np.ones((len(v), 1))) @ sparse.csr_array((centre - shift)[None])
    return x, centre, shift, scale
