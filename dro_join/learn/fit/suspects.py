"""Numbers that may not mean what they say: codes for missing values, and codings that differ."""

import re
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from dro_join.arrays import Array
from dro_join.learn.files.cells import any_number, counted, listed, spelling, tidy, value_key
from dro_join.learn.files.columns import Column, split_mark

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


def check_numbers(
    columns: Sequence[Column], values: Sequence[Array], y: Array | None = None
) -> tuple[list[str], list[str]]:
    """What looks wrong in a column of numbers, given as it stands in each file.

    The first list is of likely codes for a missing value, and the second of lesser doubts. ``y``
    holds the labels of the first file's rows, if it has any.
    """
    codes = [c for c in missing_codes(np.concatenate(values)) if not _is_real(columns[-1], tidy(c))]
    notices = []
    ordinary = [part[~np.isnan(part) & ~np.isin(part, codes)] for part in values]
    if len(columns) == 2 and all(map(len, ordinary)):
        notices += _coding_notices(columns, ordinary)
    if codes and y is not None and _is_top_code(values[0], y, codes):
        notices.append(
            f"{columns[-1].name!r} has {tidy(top := codes.pop())} far above its other values. The "
            f"labels of those rows continue the trend, so it was used as a number. If it means "
            f"missing, pass {_marks('--missing', columns[-1], [tidy(top)])}"
        )
    if codes and not are_beyond_doubt(np.concatenate(values), codes):
        texts, codes = list(map(tidy, codes)), []
        notices.append(
            f"{columns[-1].name!r} has {listed(texts)} at the edge of its values, used as a "
            "number. If that means missing, give it to --missing."
        )
    found: Counter[str] = Counter()
    for column, numbers in zip(columns, values, strict=True):
        suspect = np.unique(column.codes[np.isin(numbers, codes)]).tolist()
        if column.value_labels:
            suspect += [
                k for k in _no_answers(column) if not np.isnan(numbers[column.codes == k][0])
            ]
        found.update({spelling(column.values[k]): int(column.counts[k]) for k in suspect})
    return _questions(columns[-1], found, "a code for a missing value"), notices


def check_classes(column: Column, chosen: Sequence[str]) -> list[str]:
    """The values of a label, other than those ``chosen``, that seem to mean "no answer"."""
    if len(set(column.keys)) <= 2:
        return []
    numbers = np.array([any_number(value) for value in column.values], dtype=float)
    codes = [] if column.is_labelled else missing_codes(np.repeat(numbers, column.counts))
    suspect = {*np.flatnonzero(np.isin(numbers, codes)), *_no_answers(column)}
    named = set(map(value_key, chosen))
    found = {
        spelling(column.shown[k]): int(column.counts[k])
        for k in suspect
        if column.keys[k] not in named
    }
    return _questions(column, found, "a mark of no answer")


def gives_label_away(values: Array, y: Array) -> bool:
    """Whether a column is the label over again, or the source that it was cut or recoded from."""
    rows = pd.DataFrame({"value": values, "y": y}).dropna()
    pairs = rows.drop_duplicates().sort_values("value")
    if len(rows) < 2 * EXPECTED_ROWS or pairs.value.duplicated().any() or pairs.y.nunique() < 2:
        return False
    if values.dtype == object:
        return bool(len(pairs) <= max(pairs.y.nunique(), len(rows) / 10))
    steps = np.diff(pairs.y)
    in_bands = np.count_nonzero(steps) < pairs.y.nunique() <= len(rows) / 10
    return bool(in_bands or (steps >= 0).all() or (steps <= 0).all())


def _no_answers(column: Column) -> list[int]:
    return [k for k, text in enumerate(column.shown) if _NO_ANSWER.search(str(text))]


def _is_real(column: Column, text: str) -> bool:
    """Whether the user has said that this value does not mean "missing"."""
    options, keys = column.table.options, set(map(value_key, column.aliases(text)))
    return any(
        value_key(value) in keys and (not name or options.key(name) == column.key)
        for name, value in map(split_mark, options.not_missing)
    )


def _questions(column: Column, found: Mapping[str, int], what: str) -> list[str]:
    """A question about the values in ``found``, less those that the user has called real."""
    texts = sorted(text for text in found if not _is_real(column, text))
    if not texts:
        return []
    seen = ", ".join(f"{text} in {counted(found[text], 'row')}" for text in texts)
    return [
        f"{column.name!r} has {seen}, which looks like {what}. If it is a real value, pass "
        f"{_marks('--not-missing', column, texts)}; if not, pass "
        f"{_marks('--missing', column, texts)}"
    ]


def _marks(flag: str, column: Column, texts: Sequence[str]) -> str:
    return " ".join(f"{flag} {shlex.quote(f'{column.name}={text}')}" for text in texts)


def are_beyond_doubt(numbers: Array, codes: Sequence[float]) -> bool:
    """Whether one of ``codes`` cannot be a column's own tail, so that a fit must stop and ask.

    A tail's values are near the others, and either occur once or twice or follow them step by step.
    """
    others = numbers[~np.isnan(numbers) & ~np.isin(numbers, codes)]
    for code in codes:
        far = np.abs(others - code).min() > np.ptp(others)
        in_step = np.isin(code - np.sign(code) * np.array([1, 2]), numbers).all()
        rows, beside = ((numbers == each).sum() for each in (code, code - np.sign(code)))
        if far or (rows >= 3 and (not in_step or rows >= SPIKE * beside)):
            return True
    return False


def _is_top_code(values: Array, y: Array, codes: Sequence[float]) -> bool:
    """Whether the last of ``codes`` stands for "this much or more", as Adult's 99999 does.

    Rows with a missing answer have labels like anyone's. Top-coded ones are like the next highest.
    """
    known = ~np.isnan(values) & ~np.isnan(y)
    coded, others = known & (values == codes[-1]), known & ~np.isin(values, codes)
    if coded.sum() < SPIKE or not others.any():
        return False
    if not values[others].max() < codes[-1] < 10 * values[others].max():
        return False
    highest = np.argsort(-values[others], kind="stable")[: coded.sum()]
    top, next_highest = (part.mean() - y[others].mean() for part in (y[coded], y[others][highest]))
    error = y[others].std() / np.sqrt(coded.sum())
    return bool(top * next_highest > 0 and min(abs(top), abs(next_highest)) > 4 * error)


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
