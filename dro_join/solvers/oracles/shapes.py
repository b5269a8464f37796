"""What the kernels share: the pieces of the losses, and the lists of the most violated options.

A *piece* is a function φ(u) that only rises, of u = ±t. It has a shape, and a steepest slope.
"""

import math
from functools import cache

import numpy as np

from dro_join.arrays import Array, entropy, sigmoid
from dro_join.solvers.compiled import inner, kernel

# log(1 + eᵘ);  Huber's loss of max(u, 0);  steepest·u;  −log(1 + e⁻ᵘ);  1[u ≥ 0].
SOFTPLUS, HUBER, LINE, CONCAVE, STEP = range(5)
# A convex piece is the largest of H(b) + b·u over slopes b. Those are taken from a grid, which is
# searched from every COARSE-th knot down to neighbours.
KNOTS, COARSE = 2048, 128
ROUGH = 1024  # the stride of a first screen
LEVELS = COARSE.bit_length()


@inner
def value(shape: int, steepest: float, u: float) -> float:
    """φ(u)."""
    if shape == LINE:
        return steepest * u
    if shape == HUBER:
        b = min(max(u, 0.0), steepest)
        return b * (u - b / 2)
    if shape == STEP:
        return 1.0 if u >= 0 else 0.0
    tail = math.log1p(math.exp(-abs(u)))
    return max(u, 0.0) + tail if shape == SOFTPLUS else min(u, 0.0) - tail


@inner
def derivatives(shape: int, steepest: float, u: float) -> tuple[float, float]:
    """φ′(u) and φ″(u), of a convex piece."""
    if shape == SOFTPLUS:
        b = 1 / (1 + math.exp(min(-u, 700.0)))
        return b, b * (1 - b)
    if shape == HUBER:
        return min(max(u, 0.0), steepest), 1.0 if 0 < u < steepest else 0.0
    return steepest, 0.0


@cache
def grid(shape: int, steepest: float) -> tuple[Array, Array, Array]:
    """A convex piece's slopes b, H at them, and how far H rises above a chord on each level.

    The knots are spaced as sin², between which the entropy bends about equally.
    """
    if shape == LINE:
        return np.array([steepest]), np.zeros(1), np.zeros(LEVELS)
    b = steepest * np.sin(np.linspace(0, np.pi / 2, KNOTS + 1)) ** 2
    height = entropy(b) if shape == SOFTPLUS else -b * b / 2
    return (
        b,
        height,
        np.array([_lift(shape, b[::k], height[::k]) for k in COARSE >> np.arange(LEVELS)]),
    )


def _lift(shape: int, b: Array, height: Array) -> float:
    """The most by which H rises above the chords between these knots."""
    rate = np.diff(height) / np.diff(b)
    peak = sigmoid(-rate) if shape == SOFTPLUS else -rate
    top = entropy(peak) if shape == SOFTPLUS else -peak * peak / 2
    return float((top - height[:-1] - rate * (peak - b[:-1])).max())


@cache
def lines_above(shape: int, steepest: float, stride: int) -> Array:
    """Lines (b, height) at some knots, whose largest is nowhere below the convex piece."""
    b, height, _ = (values[::stride] for values in grid(shape, steepest))
    return np.column_stack([b, height + (shape != LINE and _lift(shape, b, height))])


def leaders(count: int, length: int, margin: float) -> Array:
    """Empty lists, best first. An entry is (excess, the other row, the option, a hint)."""
    lists = np.full((count, length, 4), -1.0)
    lists[:, :, 0] = -margin
    return lists


@inner
def enter(
    lists: Array, own: int, excess: float, other: int, option: int, hint: float
) -> None:  # fmt: skip
    """Put an option in a row's list, if it beats the last."""
    k = lists.shape[1] - 1
    if not excess > lists[own, k, 0]:
        return
    while k and excess > lists[own, k - 1, 0]:
        for field in range(4):
            lists[own, k, field] = lists[own, k - 1, field]
        k -= 1
    lists[own, k, 0], lists[own, k, 1] = excess, other
    lists[own, k, 2], lists[own, k, 3] = option, hint


@kernel
def enter_all(by_row: Array, by_column: Array, rows: Array, option: int, excess: Array) -> None:
    """Offer the lists a block of excesses, of shape (rows, n_P)."""
    for r, i in enumerate(rows):
        for j in range(excess.shape[1]):
            enter(by_row, i, excess[r, j], j, option, 0.0)
            enter(by_column, j, excess[r, j], i, option, 0.0)
