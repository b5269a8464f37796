"""The matrix Z whose rows are the features z = (1, x, a), and its products (Lemma 4).

A large offset in the data would swamp a product's digits. So products are taken about a centre c,
a hint: θ·z = θ·(z − c) + θ·c, and Σ p·z = Σ p·(z − c) wherever Σ p = 0.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .arithmetic import TINY, Array, Interval, exact_dot, gamma

CHUNK = 2**16  # entries handled at once, which stay in the processor's cache
RUN = 16  # rows summed in plain floating point before the accurate sum takes over
SAMPLE = (np.arange(15) + 0.5) / 15


def middle(table: Any) -> Array:
    """A hint: the median of a few rows. A sparse table is not centred."""
    if sparse.issparse(table):
        return np.zeros(table.shape[1])
    rows = table[:: max(1, len(table) // 15)]
    return np.asarray(np.sort(rows, axis=0)[len(rows) // 2])


def weighted_middle(table: Array, mass: Array) -> Array:
    """A hint: the median of a few rows, drawn in proportion to their mass."""
    below = np.cumsum(mass)
    return middle(table.take(np.searchsorted(below, SAMPLE * below[-1]), axis=0, mode="clip"))


@dataclass(frozen=True, eq=False)
class Block:
    """Adds row ``index[k]`` of ``table`` (row k if None) to z_k, from column ``start`` on."""

    table: Any
    index: Array | None
    start: int
    centre: Array

    @property
    def columns(self) -> slice:
        return slice(self.start, self.start + self.table.shape[1])

    def scores(self, theta: Array) -> Interval:
        """θ·(z − c) over this block's columns, by Higham's (3.5).

        A term rounds once in z − c, and then once for each non-zero coefficient at most.
        """
        own = theta[self.columns]
        if sparse.issparse(self.table):
            value, size = self.table @ own, abs(self.table) @ abs(own)
        else:
            used = np.flatnonzero(own)
            chunks = self._chunks(slice(None) if own.all() else used)
            parts = [(z @ own[used], np.abs(z, out=z) @ abs(own[used])) for _, z in chunks]
            value, size = np.hstack(parts)
        scores = Interval.around(value, gamma(int(np.count_nonzero(own)) + 1) * size + TINY)
        return scores if self.index is None else scores[self.index]

    def total(self, pull: Interval) -> Interval:
        """Σ pull·(z − c) over this block's columns.

        A term rounds once in z − c, and RUN times within its run. The error is itself a sum over
        the rows, of terms with three roundings more.
        """
        rows, width = self.table.shape
        pull = pull if self.index is None else pull.sum(self.index, rows)
        if sparse.issparse(self.table):
            entries = self.table.tocoo()
            return (pull[entries.row] * Interval.of(entries.data)).sum(entries.col, width)
        mid, radius = pull.centred()
        radius = radius + gamma(RUN + 1) * abs(mid) + TINY
        runs, error = [], np.zeros(width)
        for part, z in self._chunks(slice(None)):
            run = min(RUN, len(z))
            shape = len(z) // run, run
            runs.append((mid[part].reshape(shape)[:, None] @ z.reshape(*shape, width))[:, 0])
            error += radius[part] @ np.abs(z, out=z)
        sums = np.vstack(runs)
        step = max(1, CHUNK // len(sums))
        parts = [Interval.of(sums[:, k : k + step]).sum() for k in range(0, width or 1, step)]
        return Interval.joined(parts) + Interval.around(0.0, error * (1 + gamma(rows + 3)) + TINY)

    def _chunks(self, columns: Array | slice) -> Iterator[tuple[slice, Array]]:
        """Rows less the centre, each entry rounded once: whole runs, then what is left."""
        rows, centre = len(self.table), self.centre[columns]
        height = RUN * max(1, CHUNK // (RUN * len(centre) or 1))
        whole = rows - rows % RUN
        starts = sorted({*range(0, whole, height), whole} - {rows})
        centres = centre[None].repeat(min(height, rows), axis=0)  # quicker than broadcasting
        for start, stop in zip(starts, [*starts[1:], rows], strict=True):
            yield slice(start, stop), self.table[start:stop, columns] - centres[: stop - start]


class Features(NamedTuple):
    """Z: a column of ones, then the blocks. Each of ``moves`` adds to one, about the centre 0."""

    blocks: Sequence[Block]
    moves: Sequence[Block] = ()

    @property
    def centre(self) -> Array:
        return np.hstack([0.0, *(block.centre for block in self.blocks)])

    def offset(self, theta: Array, less: float = 0.0) -> Interval:
        """θ₀ + θ·c − less, from an exact sum."""
        used = np.flatnonzero(theta)
        factors = np.append(theta[used], [theta[0], less])
        return Interval.of(exact_dot(factors, np.append(self.centre[used], [1, -1])))

    def scores(self, theta: Array, less: float = 0.0) -> Interval:
        """Z·θ − less."""
        parts = (block.scores(theta) for block in (*self.blocks, *self.moves))
        return sum(parts, self.offset(theta, less))

    def argument(self, theta: Array, y: Array, real_label: bool) -> Interval:
        """The loss's t at the scores s: −y·s, or for a real label y − s, with y centred too."""
        if not real_label:
            return self.scores(theta) * -y
        centre = float(middle(y))
        return Interval.of(y) - centre - self.scores(theta, centre)

    def total(self, pull: Interval) -> Interval:
        """Σ pull·(z − c)."""
        g = Interval.joined([pull.sum(), *(block.total(pull) for block in self.blocks)])
        for block in self.moves:
            g[block.columns] += block.total(pull)
        return g

    def entries(self, atoms: Array, columns: Array) -> tuple[Array, Array]:
        """Two matrices whose exact sum is Z on these atoms and columns, not centred."""
        base, move = np.zeros((2, len(atoms), len(columns)))
        base[:, columns == 0] = 1.0
        for out, blocks in ((base, self.blocks), (move, self.moves)):
            for block in blocks:
                inside = (columns >= block.start) & (columns < block.columns.stop)
                rows = atoms if block.index is None else block.index[atoms]
                part = block.table[np.ix_(rows, columns[inside] - block.start)]
                out[:, inside] = part.toarray() if sparse.issparse(part) else part
        return base, move
