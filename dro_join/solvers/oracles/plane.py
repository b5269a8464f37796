"""Kernels for the 2-norm, where a pair's best x lies in the plane of its two rows and θ₁.

In that plane xⱼ is at 0, xᵢ at (along, across), and u = uⱼ + n·X rises along the first axis. With
the prices a and p on the distances to xᵢ and xⱼ,

    sup over x of φ(u) − a‖x − xᵢ‖ − p‖x − xⱼ‖ = max over b of H(b) + b·uⱼ + G(b·n),
    G(q) = sup over x of q·X − a‖x − xᵢ‖ − p‖x − xⱼ‖.

For the pieces of an audit, which are not convex, the maximum over b is a minimum.
"""

import math
from typing import NamedTuple

import numpy as np

from dro_join.arrays import Array
from dro_join.solvers.compiled import inner, kernel
from dro_join.solvers.oracles.shapes import (
    COARSE,
    CONCAVE,
    KNOTS,
    LEVELS,
    LINE,
    STEP,
    derivatives,
    enter,
    value,
)

# On the cone's boundary the maximiser is infinitely far. Taking h to be at least this share of q
# loses as much as rounding would at a farther point.
NEAREST_BOUNDARY = 3e-8


class Pair(NamedTuple):
    """One option of one pair."""

    shape: int
    steepest: float
    u_j: float
    along: float
    across: float
    d: float
    n: float
    a: float
    p: float


@inner
def corner(q: float, a: float, p: float) -> tuple[float, float]:
    """(t, h) such that (t, −h) is a from 0 and p from (q, 0), by Heron's formula.

    If there is no such point, t is so low that x is never between the pair's ends.
    """
    if q <= abs(a - p):
        return -1e200, 0.0
    area = (a + p - q) * (a + p + q) * ((q - a + p) / (2 * q)) * ((q + a - p) / (2 * q))
    return (a - p) * (a + p) / (2 * q) + q / 2, math.sqrt(max(area, 0.0))


class Line(NamedTuple):
    """height + b·u, with q = b·n and its ``corner``, which are the same for every pair."""

    height: float
    b: float
    q: float
    t: float
    h: float


@inner
def _with_corners(lines: Array, n: float, a: float, p: float) -> Array:
    """From rows (b, height) to those of a ``Line``."""
    table = np.empty((len(lines), 5))
    for k in range(len(lines)):
        q = lines[k, 0] * n
        table[k, 0], table[k, 1], table[k, 2] = lines[k, 1], lines[k, 0], q
        table[k, 3], table[k, 4] = corner(q, a, p)
    return table


@inner
def _line(table: Array, k: int) -> Line:
    """The k-th, or else the last."""
    k = min(k, len(table) - 1)
    return Line(table[k, 0], table[k, 1], table[k, 2], table[k, 3], table[k, 4])


@inner
def _under(line: Line, pair: Pair) -> float:
    """height + b·uⱼ + G(q): the pair's supremum under this line."""
    (height, b, q, t, h), (_, _, u_j, along, across, d, _, a, p) = line, pair
    ends = max(-a * d, q * along - p * d)
    between = (a * along > -t * d) & (p * along < (q - t) * d)
    return height + b * u_j + (max(ends, t * along - h * across) if between else ends)


@inner
def gain(pair: Pair, q: float) -> float:
    """G(q)."""
    t, h = corner(q, pair.a, pair.p)
    return _under(Line(0.0, 0.0, q, t, h), pair)


@inner
def place(pair: Pair, q: float) -> tuple[float, float, float]:
    """(share, X, dX/dq) of G's maximiser, which is at (X, share·across)."""
    _, _, _, along, across, d, _, a, p = pair
    if q > abs(a - p) and across > 0:
        t, h = corner(q, a, p)
        h = max(h, NEAREST_BOUNDARY * min(q, a, p), 1e-150)
        both = across / h  # ‖x − xᵢ‖/a + ‖x − xⱼ‖/p
        to_j = (along + both * t) / q
        if 0 < to_j < both:
            rate = (both - to_j) * ((q - t) * a) ** 2 + to_j * (t * p) ** 2
            return to_j / both, to_j * (q - t), rate / (h * q) ** 2
    return (1.0, along, 0.0) if q * along - p * d > -a * d else (0.0, 0.0, 0.0)


@inner
def _net(pair: Pair, share: float, x: float) -> float:
    """φ at a point, less what moving there costs."""
    shape, steepest, u_j, along, across, _, n, a, p = pair
    to_i = math.sqrt((x - along) ** 2 + ((1 - share) * across) ** 2)
    to_j = math.sqrt(x * x + (share * across) ** 2)
    return value(shape, steepest, u_j + n * x) - a * to_i - p * to_j


@inner
def climb(pair: Pair, u: float) -> tuple[float, float]:
    """(share, X) of the local maximum uphill from u: Newton's method on u = uⱼ + n·X(φ′(u)·n)."""
    low, high, share, x = -math.inf, math.inf, 0.0, 0.0
    for _ in range(60):
        b, bend = derivatives(pair.shape, pair.steepest, u)
        share, x, rate = place(pair, b * pair.n)
        error = pair.u_j + pair.n * x - u
        if abs(error) <= 1e-11 * (1 + abs(u)) or high - low < 1e-12 or pair.shape == LINE:
            break
        low, high = (u, high) if error > 0 else (low, u)
        step = u + error / max(1 - bend * pair.n**2 * rate, 0.1)
        u = step if low < step < high else (low + high) / 2
    return share, x


@inner
def _best_knot(pair: Pair, knots: Array, lifts: Array, floor: float, stack: Array) -> int:
    """The knot at which H(b) + b·uⱼ + G(b·n) is largest; −1 if no slope can pass the ``floor``.

    G is convex, so between two knots the sum is at most the larger end plus that level's lift.
    ``stack`` holds intervals as (left knot, level, left value, right value).
    """
    best, found, size, left = -math.inf, 0, 0, 0.0
    for knot in range(0, KNOTS + 1, COARSE):
        right = _under(_line(knots, knot), pair)
        if right > best:
            best, found = right, knot
        if knot:
            stack[size, 0], stack[size, 1] = knot - COARSE, 0
            stack[size, 2], stack[size, 3] = left, right
            size += 1
        left = right
    while size:
        size -= 1
        start, level, left, right = (
            int(stack[size, 0]), int(stack[size, 1]), stack[size, 2], stack[size, 3]
        )  # fmt: skip
        if level == LEVELS - 1 or max(left, right) + lifts[level] <= max(best, floor):
            continue
        knot = start + (COARSE >> (level + 1))
        middle = _under(_line(knots, knot), pair)
        if middle > best:
            best, found = middle, knot
        stack[size, 1], stack[size, 3] = level + 1, middle
        stack[size + 1, 0], stack[size + 1, 1] = knot, level + 1
        stack[size + 1, 2], stack[size + 1, 3] = middle, right
        size += 2
    return found if best + lifts[LEVELS - 1] > floor else -1


@inner
def _wanted(pair: Pair, q: float, clearance: float) -> float:
    """The u at which a piece of an audit has the slope q/n."""
    if pair.shape == STEP:
        return clearance
    return math.log(max(pair.n - q, 1e-300) / max(q, 1e-300))


@inner
def descend(pair: Pair, clearance: float) -> tuple[float, float]:
    """(share, X) for a piece of an audit, by bisection on q. A step is passed by ``clearance``."""
    _, _, u_j, _, _, _, n, a, p = pair
    stay = place(pair, 0.0)
    if n == 0:
        return stay[0], stay[1]
    low, high = 0.0, min(pair.steepest * n, a + p)
    below, above = stay, place(pair, high * (1 - 1e-14))
    for _ in range(42):
        q = (low + high) / 2
        trial = place(pair, q)
        if u_j + n * trial[1] < _wanted(pair, q, clearance):
            low, below = q, trial
        else:
            high, above = q, trial
    # The maximiser jumps where G has a kink, and every point between is then as good. So is every
    # point further on, at q = a + p.
    x = max((_wanted(pair, (low + high) / 2, clearance) - u_j) / n, below[1])
    if pair.shape == CONCAVE and high < a + p:
        x = min(x, above[1])
    part = min((x - below[1]) / (above[1] - below[1]), 1.0) if above[1] > below[1] else 0.0
    share = below[0] + part * (above[0] - below[0])
    if _net(pair, share, x) > _net(pair, stay[0], stay[1]):
        return share, x
    return stay[0], stay[1]


@inner
def _screen(
    out: Array, first: Pair, u_j: Array, along: Array, across: Array, d: Array, lines: Array,
    count: int,
) -> None:  # fmt: skip
    """An upper bound on the first pairs' suprema, with no exponential.

    A pass takes three lines. One a pass compiles to masked stores, which are several times slower.
    """
    shape, steepest, _, _, _, _, n, a, p = first
    still = shape < CONCAVE and steepest * n <= abs(a - p)
    sign = -1.0 if shape >= CONCAVE else 1.0  # the best of the lines is then the least
    for k in range(0, len(lines), 3):
        one, two, three = _line(lines, k), _line(lines, k + 1), _line(lines, k + 2)
        for j in range(count * still):
            u = u_j[j] + n * (a > p) * along[j]
            best = max(one.height + one.b * u, two.height + two.b * u)
            best = max(best, three.height + three.b * u) - min(a, p) * d[j]
            out[j] = max(out[j] if k else -math.inf, best)
        for j in range(count * (not still)):
            pair = Pair(shape, steepest, u_j[j], along[j], across[j], d[j], n, a, p)
            best = max(sign * out[j] if k else -math.inf, sign * _under(one, pair))
            best = max(best, max(sign * _under(two, pair), sign * _under(three, pair)))
            out[j] = max(sign * best, -min(a, p) * d[j]) if shape == STEP else sign * best


@kernel
def sweep(
    by_row: Array, by_column: Array, rows: Array, distance: Array, option: int, piece: Array,
    terms_a: Array, terms_p: Array, rough: Array, fine: Array, knots: Array, lifts: Array,
) -> None:  # fmt: skip
    """Offer the lists one option of the pairs of these rows. The hint is u at the maximiser.

    ``piece`` is (shape, steepest, n, a, p, weight, 1 if the plane has a second axis, clearance).
    The ``terms`` of a table are each row's base, its place along the first axis, and what it pays.
    A few ``rough`` lines above the piece screen every pair, and ``fine`` ones screen the rest.
    """
    shape, steepest, n, a, p = int(piece[0]), piece[1], piece[2], piece[3], piece[4]
    weight, wide, clearance, n_p = piece[5], piece[6], piece[7], distance.shape[1]
    u_j, along, across, bound = np.empty(n_p), np.empty(n_p), np.zeros(n_p), np.empty(n_p)
    near, column = np.empty(n_p), np.empty(n_p, np.int64)
    stack = np.empty((KNOTS // COARSE + LEVELS + 1, 4))
    first = Pair(shape, steepest, 0.0, 0.0, 0.0, 0.0, n, a, p)
    still = steepest * n <= abs(a - p)  # x stays with the dearer row
    rough, fine = _with_corners(rough, n, a, p), _with_corners(fine, n, a, p)
    knots = _with_corners(knots[: 0 if still else len(knots)], n, a, p)
    base_p, height_p, paid_p, last = terms_p[0], terms_p[1], terms_p[2], np.empty(n_p)
    for j in range(n_p):
        last[j] = by_column[j, -1, 0]
    for r in range(len(rows)):
        i, d = rows[r], distance[r]
        base, height, paid_i = terms_a[0, i], terms_a[1, i], terms_a[2, i]
        if paid_i == math.inf:
            continue
        for j in range(n_p):
            u_j[j], along[j] = base + base_p[j], height - height_p[j]
        for j in range(n_p if wide else 0):
            across[j] = math.sqrt(max((d[j] - along[j]) * (d[j] + along[j]), 0.0))
        _screen(bound, first, u_j, along, across, d, rough, n_p)
        count, last_i = 0, by_row[i, -1, 0]
        for j in range(n_p):
            bound[j] = weight * bound[j] - (min(last_i, last[j]) + paid_i + paid_p[j])
        for j in range(n_p):
            column[np.uint64(count)] = j
            count += bound[j] > 0
        for k in range(count):  # the pairs that pass move to the front
            j = column[k]
            u_j[k], along[k], across[k], near[k] = u_j[j], along[j], across[j], d[j]
        _screen(bound, first, u_j, along, across, near, fine, count)
        for k in range(count):
            j = column[k]
            paid = paid_i + paid_p[j]
            floor = min(by_row[i, -1, 0], last[j]) + paid
            if not weight * bound[k] > floor:
                continue
            pair = Pair(shape, steepest, u_j[k], along[k], across[k], d[j], n, a, p)
            if still:
                u = u_j[k] + n * along[k] if a > p else u_j[k]
                net = value(shape, steepest, u) - min(a, p) * d[j]
            else:
                if shape >= CONCAVE:
                    share, x = descend(pair, clearance)
                else:
                    knot = 0
                    if shape != LINE:
                        knot = _best_knot(pair, knots, lifts, floor / weight, stack)
                    if knot < 0:
                        continue
                    share, x = climb(pair, u_j[k] + n * place(pair, _line(knots, knot).q)[1])
                u, net = u_j[k] + n * x, _net(pair, share, x)
                if shape < CONCAVE:  # on the cone's boundary, only the steepest line attains it
                    net = max(net, _under(_line(knots, KNOTS), pair))
            enter(by_row, i, weight * net - paid, j, option, u)
            enter(by_column, j, weight * net - paid, i, option, u)
            last[j] = by_column[j, -1, 0]


@kernel
def locate(pairs: Array, u: Array, clearance: float) -> Array:
    """(share, X) of each maximiser, from its hint. ``pairs`` has a row for each field of a Pair."""
    found = np.empty((2, len(u)))
    for k in range(len(u)):
        pair = Pair(
            int(pairs[0, k]), pairs[1, k], pairs[2, k], pairs[3, k], pairs[4, k], pairs[5, k],
            pairs[6, k], pairs[7, k], pairs[8, k],
        )  # fmt: skip
        audit = pair.shape >= CONCAVE
        found[0, k], found[1, k] = descend(pair, clearance) if audit else climb(pair, u[k])
    return found
