"""Numbers that may not mean what they say: codes for missing values, and codings that differ."""

import re
import shlex
from collections.abc import Sequence

import numpy as np

from dro_join.arrays import Array
from dro_join.learn.files.cells import counted, tidy
from dro_join.learn.files.columns import Column

MOST_CODES = 10  # a column with no more distinct values may be a coded answer
NEIGHBOURS = 5  # the nearest ordinary values, which show how values are usually spaced
SPIKE = 5  # a code is this many times as frequent as they are
EXPECTED_ROWS = 5  # chance seldom gives no row where this many are expected: e⁻⁵ < 1%

# Codebooks use -1 to -9, and runs of one digit that may end in another: 99, 9998, 777, 999.9.
_CODE = re.compile(r"-[1-9]|[789]|-?(9+[4-9]|9{2,}[0-3]|8{2,}|7{2,}|6{3,}|9+\.9+)|-1{2,}|-66")
_NO_ANSWER = re.compile(
    r"refus|do(n'?t| not) know|no (answer|response)|not (applicable|asked|ascertained|stated)"
    r"|missing|unknown|inapplicable|in universe|^(dk|na|n/a|niu)$",
    re.IGNORECASE,
)


def number_notices(columns: Sequence[Column], values: Sequence[Array]) -> list[str]:
    """What looks wrong in a column of numbers, given as it stands in each file."""
    suspects = set(missing_codes(np.concatenate(values)))
    notices = missing_code_notices(columns, values, suspects)
    if len(columns) == 2:
        ordinary = [part[~np.isnan(part) & ~np.isin(part, list(suspects))] for part in values]
        if all(map(len, ordinary)):
            notices += _coding_notices(columns, ordinary)
    return notices


def missing_code_notices(
    columns: Sequence[Column], values: Sequence[Array], suspects: set[float]
) -> list[str]:
    """A notice of ``suspects``, and of values with a label such as "Refused", as they are typed."""
    found: dict[str, int] = {}
    for column, numbers in zip(columns, values, strict=True):
        rows = np.isin(numbers, list(suspects))
        if column.value_labels:
            labelled = [k for k, text in enumerate(column.shown) if _NO_ANSWER.search(str(text))]
            rows |= np.isin(column.codes, labelled) & ~np.isnan(numbers)
        for k in np.unique(column.codes[rows]):
            text = tidy(column.values[k])
            found[text] = found.get(text, 0) + int(column.counts[k])
    if not found:
        return []
    name = columns[-1].name
    seen = ", ".join(f"{text} in {counted(rows, 'row')}" for text, rows in sorted(found.items()))
    flags = " ".join(f"--missing {shlex.quote(f'{name}={text}')}" for text in sorted(found))
    return [
        f"{name!r} has {seen}, which looks like a code for a missing value but was used as a "
        f"number. If it is one, pass {flags}"
    ]


def is_code(value: float) -> bool:
    """Whether surveys commonly write this number for a missing answer."""
    text = str(np.float32(value)) if value % 1 else tidy(float(value))  # 99.900002 is 99.9
    return bool(_CODE.fullmatch(text))


def missing_codes(numbers: Array) -> list[float]:
    """The values that look like codes for a missing answer, and stand apart from the others."""
    values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    high = _codes_at_end(values[::-1], counts[::-1], sign=1)
    values, counts = values[: len(values) - len(high)], counts[: len(values) - len(high)]
    low = _codes_at_end(values, counts, sign=-1)
    inside = [  # such as 9999 among incomes
        values[k]
        for k in np.flatnonzero((values >= 9990) & (counts >= SPIKE))
        if is_code(values[k])
        and counts[k] >= SPIKE * np.median(counts)
        and len(values) > MOST_CODES
    ]
    return [float(value) for value in (*low, *inside, *high)]


def _codes_at_end(values: Array, counts: Array, sign: int) -> list[float]:
    """The codes that ``values`` begin with. They run inward from the end of that sign."""
    run = 0
    while (
        run < min(len(values) - 2, MOST_CODES) and sign * values[run] > 0 and is_code(values[run])
    ):
        run += 1
    for end in range(run, 0, -1):
        if _stands_apart(values[:end], int(counts[:end].max()), values[end:], counts[end:]):
            return list(values[:end])
    return []


def _stands_apart(codes: Array, rows: int, others: Array, counts: Array) -> bool:
    """Whether ``codes``, the commonest in ``rows`` rows, are unlike the other values.

    Both run inward from the extreme, and ``counts`` are the rows of ``others``.
    """
    code = codes[-1]
    gap, extent = abs(code - others[0]), abs(others[0] - others[-1])
    spacing = np.abs(np.diff(others[: NEIGHBOURS + 1])).max()
    spike = rows >= SPIKE * counts[:NEIGHBOURS].max() and len(others) >= NEIGHBOURS
    if code < 0:
        if -codes[0] == others[-1] and (others[0] < 0 or code == -1):
            return False  # a scale from -2 to 2
        if others[0] < 0:
            return bool(gap > 0.75 * extent or (spike and gap > 3 * spacing))
        # These are the only negative values. They are no thin tail if they are many, or far.
        many = rows >= EXPECTED_ROWS * (1 if gap > spacing else 2) and (gap > 1 or len(codes) == 1)
        return bool(many or spike or gap > 3 * spacing or spacing > 10)
    if code < 10:  # beyond a scale 1, 2, ..., k; but the tail of a count thins out, and has gaps
        scale = others[-1] in (0, 1) and (np.diff(others) == -1).all()
        thick = counts[0] >= counts.sum() / (4 * len(others))
        return bool(scale and thick and gap >= 2 and rows >= 3)
    if code < 100:  # 88 or 97 may well be an age
        repeated = rows >= 3 and gap > 2 * spacing
        return bool(gap > extent or (code > 96 and (repeated or (spike and gap > 1))))
    return bool(gap > extent / 2 or gap > 3 * spacing or spike or code > 99_990)


def _coding_notices(columns: Sequence[Column], values: Sequence[Array]) -> list[str]:
    name, (first, second) = columns[-1].name, (column.table.path for column in columns)
    ours, theirs = (np.unique(part) for part in values)
    if max(len(ours), len(theirs)) <= MOST_CODES:
        # How many rows each file would have, at the other's rates, of the values that it lacks.
        lacking = [
            (~np.isin(one, other)).mean() * len(other) for one, other in (values, values[::-1])
        ]
        shifted = len(ours) == len(theirs) > 1 and np.ptp(ours - theirs) == 0 and min(lacking) > 0
        if min(lacking) >= EXPECTED_ROWS or (shifted and (len(ours) == 2 or sum(lacking) >= 10)):
            return [
                f"{name!r} is {_set(ours)} in {first} but {_set(theirs)} in {second}. Check that "
                "it is coded alike; if not, recode one file, or name the column in --ignore."
            ]
    if ours[0] > theirs[-1] or theirs[0] > ours[-1]:
        return [
            f"The values of {name!r} in {first} and {second} do not overlap. Check that they are "
            "in the same units."
        ]
    return []


def _set(values: Array) -> str:
    return "{" + ", ".join(tidy(value) for value in values.tolist()) + "}"
