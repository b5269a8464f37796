"""Numbers that may not mean what they say: codes for missing values, and codings that differ."""

import re
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import takewhile

import numpy as np
import pandas as pd

from dro_join.arrays import Array
from dro_join.learn.files.cells import any_number, counted, listed, spelling, tidy, value_key
from dro_join.learn.files.columns import Column, split_mark
from dro_join.learn.fit.notices import Question

MOST_CODES = 10  # a column with no more distinct values may be a coded answer
NEIGHBOURS = 5  # the nearest ordinary values, which show how values are usually spaced
SPIKE = 5  # a code is this many times as frequent as they are
EXPECTED_ROWS = 5  # chance seldom gives no row where this many are expected: e⁻⁵ < 1%
DOUBTFUL, UNLIKELY = 1 / 20, 1 / 80  # a code of this chance gets a notice, or a question
TOP_SHARE = 0.02  # of the rows; a code just above the others is that rare if it means "or more"

# Codebooks use -1 to -9, and runs of one digit that may end in another: 99, 9998, 777, 999.9.
_CODE = re.compile(r"-[1-9]|[789]|-?(9+[4-9]|9{2,}[0-3]|8{2,}|7{2,}|6{3,}|9+\.9+)|-1{2,}|-66")
_NO_ANSWER = re.compile(
    r"refus|do(n'?t| not) know|no (answer|response)|not (applicable|asked|ascertained|stated)"
    r"|missing|unknown|inapplicable|in universe|^(dk|na|n/a|niu)$",
    re.IGNORECASE,
)


def check_numbers(
    columns: Sequence[Column], values: Sequence[Array], y: Array | None = None
) -> list[str]:
    """What looks wrong in a column of numbers, given as it stands in each file.

    ``y`` holds the labels of the first file's rows, if it has any.
    """
    last, notices = columns[-1], []
    chances = missing_codes(np.concatenate(values))
    codes = [code for code in chances if not _is_real(last, tidy(code))]
    ordinary = [part[~np.isnan(part) & ~np.isin(part, codes)] for part in values]
    if len(columns) == 2 and all(map(len, ordinary)):
        notices += _coding_notices(columns, ordinary)
    if codes and y is not None and _continues_trend(values[0], y, codes):
        notices.append(
            f"{last.name!r} has {tidy(top := codes.pop())} far above its other values. The labels "
            "of those rows continue the trend, so it was used as a number. If it means missing, "
            f"pass {_marks('--missing', last, [tidy(top)])}"
        )
    if codes and min(map(chances.__getitem__, codes)) > UNLIKELY:
        notices.append(
            f"{last.name!r} has {listed(codes)} at the edge of its values, used as a number. If "
            "that means missing, give it to --missing."
        )
        codes = []
    found: Counter[str] = Counter()
    for column, numbers in zip(columns, values, strict=True):
        refused = np.isin(column.codes, _no_answers(column) if column.value_labels else [])
        suspect = set(column.codes[np.isin(numbers, codes) | (refused & ~np.isnan(numbers))])
        found.update({spelling(column.values[k]): int(column.counts[k]) for k in suspect})
    return notices + _questions(last, found, "a code for a missing value")


def check_classes(column: Column, chosen: Sequence[str]) -> list[str]:
    """The values of a label, other than those ``chosen``, that seem to mean "no answer"."""
    if len(set(column.keys)) <= 2:
        return []
    numbers = np.array([any_number(value) for value in column.values], dtype=float)
    codes = [] if column.is_labelled else list(missing_codes(np.repeat(numbers, column.counts)))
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
    real, missing = (_marks(flag, column, texts) for flag in ("--not-missing", "--missing"))
    start = f"{column.name!r} has {seen}, which looks like {what}."
    return [Question(f"{start} If it is a real value, pass {real}; if not, pass {missing}")]


def _marks(flag: str, column: Column, texts: Sequence[str]) -> str:
    return " ".join(f"{flag} {shlex.quote(f'{column.name}={text}')}" for text in texts)


def _continues_trend(values: Array, y: Array, codes: Sequence[float]) -> bool:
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


def missing_codes(numbers: Array) -> dict[float, float]:
    """The values that look like codes and stand apart, rising, each with its ``_chance``."""
    values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    found: dict[float, float] = {}
    for sign in (1, -1):
        inward, rows = values[::-sign], counts[::-sign]
        ends = inward[:-2][:MOST_CODES]
        run = len(list(takewhile(is_code, ends[sign * ends > 0])))
        for end in range(run, 0, -1):
            if (chance := _chance(inward, rows, end)) <= DOUBTFUL:
                found |= dict.fromkeys(inward[:end].tolist(), chance)
                break
        ordinary = ~np.isin(values, list(found))
        values, counts = values[ordinary], counts[ordinary]
    if len(values) > MOST_CODES:  # and a spike among the others, such as 9999 among incomes
        spikes = values[(values >= 9990) & (counts >= SPIKE * np.median(counts))]
        found |= {value: 0.0 for value in spikes.tolist() if is_code(value) and not _prices(values)}
    return dict(sorted(found.items()))


def _chance(values: Array, counts: Array, k: int) -> float:
    """How likely a column's own tail is to end in the first k ``values``, which run inward.

    A tail does not thicken outward, so a gap that could hold s more values stays empty with a
    chance of about (k/(k + s))^rows, for the rows of the commonest.
    """
    code, others, rows, near = values[k - 1], values[k:], counts[:k].max(), counts[k:][:NEIGHBOURS]
    if _prices(others) or (-values[0] == others[-1] and (others[0] < 0 or code == -1)):
        return 1.0  # 999 beside 199 and 499; or a scale from -2 to 2
    spacing = np.abs(np.diff(others[: NEIGHBOURS + 1])).max()
    empty, only_negative = max(abs(code - others[0]) / spacing - 1, 0), code < 0 <= others[0]
    if only_negative and spacing > 10:  # among amounts, even -1 is far from 0
        empty += 10
    chance = float((k / (k + empty)) ** rows)
    if rows >= SPIKE * near.max() and len(near) == NEIGHBOURS and (code > 96 or only_negative):
        chance = 0.0
    if values[0] == -1 and rows >= 2 * EXPECTED_ROWS:  # it leaves no gap below 0
        chance = min(chance, DOUBTFUL)
    top_code = 96 < values[0] < others[0] + np.ptp(others) and rows <= TOP_SHARE * counts.sum()
    return max(chance, DOUBTFUL * top_code)


def _prices(values: Array) -> bool:
    """Whether most values end in 9, so that one more such is no sign of a code."""
    return sum(tidy(value).endswith("9") for value in values[:100]) > len(values[:100]) / 2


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
