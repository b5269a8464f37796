"""Kernels over tuples of rows, a batch at a time.

With s the score less any real label, a tuple's best point at the signed slope q attains

    G(q) = sup over z of  q·s(z) − what moving each row to z costs,

which is a sum over parts. In a *column* that the 1-norm sets apart, z takes one of the tuple's own
values. In a *plane*, a block of two tables in the 2-norm, it is where ``plane.place`` puts it.
"""

import math
from typing import NamedTuple

import numpy as np

from dro_join.arrays import Array
from dro_join.solvers.compiled import inner, kernel
from dro_join.solvers.oracles.plane import Pair, gain, place
from dro_join.solvers.oracles.shapes import LINE, SOFTPLUS, derivatives, enter, value

BATCH, DEPTH = 128, 64
ACCURACY = 1e-12  # of a search over slopes


class Parts(NamedTuple):
    """Rows of all tables are numbered end to end; a *member* is such a number.

    ``own``, of shape (members,), is the score that does not move: that of the blocks in one table,
    and of each plane's home row. ``values`` is (columns, members), with each column's ``theta`` and
    ``prices`` (columns, tables), which are −1 where a table lacks it. Planes' columns come last.
    ``planes`` has (first column, end, other table, home table), and ``lengths`` each one's ‖θ_B‖.
    """

    own: Array
    values: Array
    theta: Array
    prices: Array
    planes: Array
    lengths: Array


class Batch(NamedTuple):
    """Tuples, along the last axis of each array.

    ``lines`` (2, columns, tables, ·) has the score and the cost at each table's value of a column.
    ``spans`` (planes, 3, ·) has the other row's place along θ_B and across it, and its distance.
    """

    members: Array
    own: Array
    lines: Array
    spans: Array


@inner
def _empty(parts: Parts) -> Batch:
    tables = parts.prices.shape[1]
    columns = parts.planes[0, 0] if len(parts.planes) else len(parts.theta)
    return Batch(
        np.zeros((tables, BATCH), np.uint32), np.empty(BATCH),
        np.empty((2, columns, tables, BATCH)), np.empty((len(parts.planes), 3, BATCH)),
    )  # fmt: skip


@inner
def _gather(out: Array, table: Array, members: Array) -> None:
    """Each tuple's sum of its members' entries."""
    out[:] = 0.0
    for k in range(len(members)):
        for j in range(BATCH):
            out[j] += table[members[k, j]]


@inner
def _measure(batch: Batch, parts: Parts) -> None:
    """Fill a batch in, from its members."""
    members, own, lines, spans = batch
    values, prices, tables = parts.values, parts.prices, len(members)
    _gather(own, parts.own, members)
    for c in range(lines.shape[1]):
        for k in range(tables):
            if prices[c, k] >= 0:
                for j in range(BATCH):
                    lines[0, c, k, j], lines[1, c, k, j] = values[c, members[k, j]], 0.0
                for h in range(k):
                    to_k, to_h = prices[c, k], prices[c, h]
                    for j in range(BATCH if to_h >= 0 else 0):
                        apart = abs(lines[0, c, k, j] - lines[0, c, h, j])
                        lines[1, c, k, j] += to_h * apart
                        lines[1, c, h, j] += to_k * apart
    for n in range(len(spans)):
        first, end, other, home = parts.planes[n]
        spans[n] = 0.0
        for c in range(first, end):
            axis = parts.theta[c] / parts.lengths[n] if parts.lengths[n] else 0.0
            for j in range(BATCH):
                apart = values[c, members[other, j]] - values[c, members[home, j]]
                spans[n, 0, j] += axis * apart
                spans[n, 2, j] += apart * apart
        for j in range(BATCH):
            spans[n, 1, j] = math.sqrt(max(spans[n, 2, j] - spans[n, 0, j] ** 2, 0.0))
            spans[n, 2, j] = math.sqrt(spans[n, 2, j])


@inner
def _pair(batch: Batch, parts: Parts, n: int, j: int, direction: float) -> Pair:
    first, _, other, home = parts.planes[n]
    along, across, d = batch.spans[n, 0, j], batch.spans[n, 1, j], batch.spans[n, 2, j]
    a, p = parts.prices[first, other], parts.prices[first, home]
    return Pair(LINE, 0.0, 0.0, direction * along, across, d, parts.lengths[n], a, p)


@inner
def _gains(out: Array, batch: Batch, parts: Parts, q: float, best: Array) -> None:
    """G(q) of every tuple."""
    lines = batch.lines
    for j in range(BATCH):
        out[j] = q * batch.own[j]
    for c in range(lines.shape[1]):
        best[:], rate = -math.inf, q * parts.theta[c]
        for k in range(lines.shape[2]):
            for j in range(BATCH if parts.prices[c, k] >= 0 else 0):
                net = rate * lines[0, c, k, j] - lines[1, c, k, j]
                best[j] = net if net > best[j] else best[j]
        for j in range(BATCH):
            out[j] += best[j]
    for n in range(len(batch.spans)):
        for j in range(BATCH):
            out[j] += gain(_pair(batch, parts, n, j, np.sign(q)), abs(q) * parts.lengths[n])


@inner
def _best(
    batch: Batch, parts: Parts, j: int, direction: float, b: float, found: Array
) -> tuple[float, float, float]:  # fmt: skip
    """(u, cost, du/db) at tuple j's best point for the slope b, where u = direction·s.

    ``found`` gets each column's table, then each plane's (share, X).
    """
    lines, u, cost, give = batch.lines, direction * batch.own[j], 0.0, 0.0
    columns = lines.shape[1]
    for c in range(columns):
        rate, best, at = direction * parts.theta[c], -math.inf, 0
        for k in range(lines.shape[2]):
            net = b * rate * lines[0, c, k, j] - lines[1, c, k, j]
            if parts.prices[c, k] >= 0 and net > best:
                best, at = net, k
        u, cost, found[c] = u + rate * lines[0, c, at, j], cost + lines[1, c, at, j], at
    for n in range(len(batch.spans)):
        pair = _pair(batch, parts, n, j, direction)
        share, x, rate = place(pair, b * pair.n)
        u, give = u + pair.n * x, give + pair.n**2 * rate
        cost += pair.a * math.sqrt((x - pair.along) ** 2 + ((1 - share) * pair.across) ** 2)
        cost += pair.p * math.sqrt(x * x + (share * pair.across) ** 2)
        found[columns + 2 * n], found[columns + 2 * n + 1] = share, x
    return u, cost, give


@inner
def _search(
    batch: Batch, parts: Parts, j: int, piece: Array, floor: float, stack: Array, found: Array
) -> tuple[float, float]:  # fmt: skip
    """(φ(u) − cost, u) at tuple j's best point, if that is above the ``floor``.

    G is below its chord between two slopes, and H plus a chord of slope s peaks at φ′(s). The
    ``stack`` holds intervals as (left, right, G(left), G(right)), and begins with the whole range.
    """
    shape, steepest, direction = int(piece[0]), piece[1], piece[2]
    best, hint, size = -math.inf, 0.0, 1
    while size:
        size -= 1
        left, right, at_left, at_right = (
            stack[size, 0],
            stack[size, 1],
            stack[size, 2],
            stack[size, 3],
        )
        s = (at_right - at_left) / (right - left)
        b = min(max(derivatives(shape, steepest, s)[0], left), right)
        bound = value(shape, steepest, s) + at_left - left * s
        inside = left < b < right
        if bound <= max(best + ACCURACY, floor) or not (inside or b in (0.0, steepest)):
            continue
        u, cost, _ = _best(batch, parts, j, direction, b, found)
        net = value(shape, steepest, u) - cost
        if net > best:
            best, hint = net, u
        if inside and bound > best + ACCURACY * (1 + cost) and size + 2 <= DEPTH:
            stack[size, 1], stack[size, 3] = b, b * u - cost
            stack[size + 1, 0], stack[size + 1, 1] = b, right
            stack[size + 1, 2], stack[size + 1, 3] = b * u - cost, at_right
            size += 2
    return best, hint


@inner
def _number(members: Array, offsets: Array, first: int) -> None:
    """The members of the tuples from the ``first`` on, in C order."""
    stride = 1
    for k in range(len(members) - 1, -1, -1):
        count = offsets[k + 1] - offsets[k]
        row, left = first // stride % count, stride - first % stride
        for j in range(BATCH):
            members[k, j], left = offsets[k] + row, left - 1
            if not left:
                row, left = row + 1 if row + 1 < count else 0, stride
        stride *= count


@inner
def _floors(out: Array, lists: Array, members: Array, owed: Array) -> None:
    """What each tuple must net to enter some member's list."""
    out[:], last = math.inf, lists[:, -1, 0]
    for k in range(len(members)):
        for j in range(BATCH):
            floor = last[members[k, j]] + owed[j]
            out[j] = floor if floor < out[j] else out[j]


@kernel
def sweep(
    lists: Array, parts: Parts, offsets: Array, start: int, stop: int, pieces: Array, paid: Array
) -> None:  # fmt: skip
    """Offer the lists every option of the tuples numbered from ``start`` to ``stop``.

    A piece is (shape, steepest, direction). ``paid`` is (options, members). The hint is u.
    """
    batch, found, stack = _empty(parts), np.empty(len(parts.theta)), np.empty((DEPTH, 4))
    members, hopeful, work = batch.members, np.empty(BATCH, np.int64), np.empty((4, BATCH))
    at_zero, at_end, owed, floor = work[0], work[1], work[2], work[3]
    for first in range(start, stop, BATCH):
        _number(members, offsets, first)
        _measure(batch, parts)
        _gains(at_zero, batch, parts, 0.0, floor)
        for option in range(len(pieces)):
            shape, steepest, direction = pieces[option, 0], pieces[option, 1], pieces[option, 2]
            _gains(at_end, batch, parts, direction * steepest, floor)
            _gather(owed, paid[option], members)
            _floors(floor, lists, members, owed)
            count, top = 0, math.log(2) if shape == SOFTPLUS else 0.0  # the largest H
            for j in range(min(BATCH, stop - first)):
                hopeful[count] = j
                count += (at_end[j] + top > floor[j]) | (at_zero[j] + top > floor[j])
            for j in hopeful[:count]:
                net, hint = at_end[j], 0.0
                if shape != LINE:
                    stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = (
                        0,
                        steepest,
                        at_zero[j],
                        net,
                    )
                    net, hint = _search(batch, parts, j, pieces[option], floor[j], stack, found)
                if net > floor[j]:
                    for k in range(len(members)):
                        enter(lists, members[k, j], net - owed[j], first + j, option, hint)


@kernel
def locate(parts: Parts, members: Array, pieces: Array, hints: Array) -> Array:
    """What ``_best`` finds at the maximiser uphill from each hint, by Newton's method on u."""
    batch, found = _empty(parts), np.zeros((len(hints), len(parts.theta)))
    for first in range(0, len(hints), BATCH):
        count = min(BATCH, len(hints) - first)
        for j in range(count):
            for k in range(members.shape[1]):
                batch.members[k, j] = members[first + j, k]
        _measure(batch, parts)
        for j in range(count):
            shape, steepest, direction = pieces[first + j]
            low, high, u = -math.inf, math.inf, hints[first + j]
            for _ in range(60):
                b, bend = derivatives(int(shape), steepest, u)
                reached, _, give = _best(batch, parts, j, direction, b, found[first + j])
                if shape == LINE or abs(reached - u) <= 1e-11 * (1 + abs(u)) or high - low < 1e-12:
                    break
                low, high = (u, high) if reached > u else (low, u)
                step = u + (reached - u) / max(1 - bend * give, 0.1)
                u = step if low < step < high else (low + high) / 2
    return found
