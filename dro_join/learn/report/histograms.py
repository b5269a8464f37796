"""The bars that compare a shared column between the two tables."""

import math
import re
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from dro_join.arrays import Array
from dro_join.learn.files.labels import FEWEST_PEOPLE
from dro_join.learn.fit.encoding import count_holders

MOST_BARS = 6
MOST_BANDS = 16  # a scale with its rarer steps pooled would mislead, so bands get more bars

# Marks between groups of three digits, as in "10,000" or "10.000", are not decimal marks.
_NUMBER = re.compile(
    r"(?P<minus>(?<![\w])[-−])?(?P<whole>[1-9]\d{0,2}(?:[,.' \xa0]\d{3})+(?!\d)|\d+)"
    r"(?:[.,](?P<decimals>\d+))?(?P<unit>[km]\b)?"
)
_INTERVAL = re.compile(r"[\[(] *([-+]?(?:inf|\d+\.?\d*(?:e[-+]?\d+)?)) *,.*[\])]")  # from cut()
_BELOW = re.compile(r"[<≤]|\b(under|below|less|fewer|up to|younger)\b")
_ABOVE = re.compile(r"[>≥+]|\b(over|above|more|older)\b")
_UNITS = {None: 1.0, "k": 1e3, "m": 1e6}


def panel(
    name: str, columns: tuple[pd.Series, pd.Series], weights: Array, person: Array
) -> dict[str, Any]:
    """A column's histogram in each table, and their total variation distance, as ``apart``.

    ``weights`` and ``person`` are those of the first column's rows and then the second's. No bar
    is of fewer than ``FEWEST_PEOPLE``.
    """
    both = pd.concat(columns, ignore_index=True)
    holders = count_holders(both, person)
    if not pd.api.types.is_numeric_dtype(both):
        codes, labels = _categories(both, set(holders.index[holders >= FEWEST_PEOPLE]))
    elif len(holders) <= MOST_BARS:
        codes, values = pd.factorize(both, sort=True)
        labels = [_shown(value) for value in values]
    else:
        codes, labels = _bins(both.to_numpy(dtype=float))
    sizes = count_holders(pd.Series(codes).where(both.notna()), person)
    codes, weights = codes.clip(0), weights * both.notna().to_numpy()
    shares = []
    for rows in (slice(len(columns[0])), slice(len(columns[0]), None)):
        totals = np.bincount(codes[rows], weights[rows], len(labels))
        shares.append(totals / (totals.sum() or 1.0))
    return {
        "name": name,
        "bars": [
            bar
            for k, bar in enumerate(zip(labels, *shares, strict=True))
            if sizes.get(k, 0) >= FEWEST_PEOPLE
        ],
        "top": float(np.max(shares)) or 1.0,
        "apart": float(np.abs(shares[0] - shares[1]).sum() / 2),
    }


def round_step(size: float, *, whole: bool = False) -> float:
    """The least of 1, 2, 2.5 and 5 times a power of ten that is at least ``size``."""
    unit = 10.0 ** math.floor(math.log10(max(size, 1.0) if whole else size))
    steps = (step * unit for step in (1, 2, 2.5, 5, 10, 20))
    return next(step for step in steps if step >= size and (step.is_integer() or not whole))


def _categories(column: pd.Series, common: set[str]) -> tuple[Array, list[str]]:
    """The commonest categories, in order of value if most are bands such as "25-34"."""
    levels = [level for level in column.value_counts().index if level in common]
    starts = {level: start for level in levels if (start := _band_start(level)) is not None}
    if 2 * len(starts) > len(levels):
        shown = sorted(levels[:MOST_BANDS], key=lambda level: starts.get(level, (math.inf, 0)))
    else:
        shown = levels[:MOST_BARS]
    codes = pd.Index(shown, dtype=object).get_indexer(column)
    return np.where(codes < 0, len(shown), codes), [*shown, "(others)"]


def _band_start(text: str) -> tuple[float, int] | None:
    """A band's first number; then −1 if the band lies below it, +1 if above, and else 0."""
    text = text.lower()
    if interval := _INTERVAL.fullmatch(text):
        return float(interval[1]), 0
    numbers = list(_NUMBER.finditer(text))
    if not numbers:
        return None
    first = numbers[0]
    value = float(f"{re.sub(r'[^0-9]', '', first['whole']) or 0}.{first['decimals'] or 0}")
    value *= _UNITS[first["unit"] or numbers[-1]["unit"]]  # "10-20k" starts at 10,000
    open_ended = len(numbers) == 1
    side = open_ended * (bool(_ABOVE.search(text)) - bool(_BELOW.search(text)))
    return -value if first["minus"] else value, side


def _bins(values: Array) -> tuple[Array, list[str]]:
    """Bins of a round width. Each holds its lower edge, and the outer two are open."""
    known = values[~np.isnan(values)]
    whole = bool((known == np.round(known)).all())
    tail = np.clip(FEWEST_PEOPLE / len(known), 0.02, 0.25)
    low, high = np.quantile(known, [tail, 1 - tail])
    low, high = (low, high) if low < high else np.quantile(np.unique(known), [0.1, 0.75])
    step = round_step(float(high - low) / MOST_BARS, whole=whole)
    first = math.floor(low / step) + 1
    edges = step * np.arange(first, max(math.ceil(high / step), first + 1))
    edges = np.array([float(f"{edge:.15g}") for edge in edges])  # so that 3 × 0.1 is 0.3

    def span(start: float, end: float) -> str:
        if not whole:
            return f"{_shown(start)} to under {_shown(end)}"
        return _shown(start) if end == start + 1 else f"{_shown(start)} to {_shown(end - 1)}"

    single = whole and known.min() == edges[0] - 1
    lowest = _shown(known.min()) if single else f"under {_shown(edges[0])}"
    labels = [lowest, *(span(*ends) for ends in pairwise(edges)), f"{_shown(edges[-1])} or more"]
    return np.digitize(values, edges), labels


def _shown(value: float) -> str:
    """Thousands are marked from 10,000 on, which spares years."""
    return f"{value + 0.0:{',' if abs(value) >= 10_000 else ''}.15g}"
