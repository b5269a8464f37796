"""Passes over all pairs of rows that never hold more than a block of them."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from dro_join.arrays import Array, norm
from dro_join.threads import allowed_threads

BLOCK = 2**17  # pairs in a block: its temporaries stay in cache
T = TypeVar("T")


def distances(left: Array, right: Array, p: float) -> Array:
    """‖leftᵢ − rightⱼ‖ₚ, from differences, so that a large offset costs no accuracy."""
    from scipy.spatial.distance import cdist

    metric = {1.0: "cityblock", 2.0: "euclidean", math.inf: "chebyshev"}.get(p)
    if metric is None:
        return norm(left[:, None] - right, p)
    return np.asarray(cdist(left, right, metric))


def map_blocks(
    work: Callable[[slice], T], rows: int, columns: int, size: int = BLOCK
) -> Iterator[T]:
    """``work`` on each block of rows, in order, on a few threads."""
    height = max(1, size // columns)
    blocks = [slice(start, min(start + height, rows)) for start in range(0, rows, height)]
    threads = min(allowed_threads(), 8, len(blocks) // 2)
    if threads < 2:
        yield from map(work, blocks)
        return
    with ThreadPoolExecutor(threads) as pool:
        # In batches, so that Ctrl-C is prompt and finished results do not pile up.
        for start in range(0, len(blocks), 8 * threads):
            yield from pool.map(work, blocks[start : start + 8 * threads])


def pair_distances(left: Array, right: Array, i: Array, j: Array, p: float) -> Array:
    """‖leftᵢ − rightⱼ‖ₚ for the listed pairs, without holding all their differences at once."""
    parts = map_blocks(lambda k: norm(left[i[k]] - right[j[k]], p), len(i), left.shape[1])
    return np.concatenate([np.empty(0), *parts])
