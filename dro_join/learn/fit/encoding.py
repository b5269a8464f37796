"""From typed columns to the numbers that distances are measured in, and back to users' units."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dro_join.arrays import Array
from dro_join.errors import InputError
from dro_join.learn.files.labels import FEWEST_PEOPLE

MOST_LEVELS = 100
MAX_COLUMNS = 5000  # once encoded
MAX_ENCODED_CELLS = 50_000_000


@dataclass(frozen=True)
class Feature:
    """How one column, of floats or of text, becomes numbers.

    A number becomes (value − centre)/scale: its z-score, or 0/1 if it takes two values. A category
    becomes a 0/1 column for each of ``levels``; those in ``others`` are all zeros. ``fill`` is the
    mean of the encoded columns, and stands in for a missing cell. ``extent`` is the range of the
    numbers that were usual in training, where it is known.
    """

    name: str
    fill: tuple[float, ...]
    centre: float = 0.0
    scale: float = 1.0
    levels: tuple[str, ...] = ()
    others: tuple[str, ...] = ()
    extent: tuple[float, float] | None = None

    @property
    def is_category(self) -> bool:
        return bool(self.levels)

    @property
    def categories(self) -> tuple[str, ...]:
        return (*self.levels, *self.others)

    @property
    def terms(self) -> list[str]:
        return [f"{self.name} = {level}" for level in self.levels] or [self.name]

    def encode(self, column: pd.Series) -> Array:
        """The encoded columns, NaN where a cell is missing or is no known category."""
        if not self.is_category:
            return np.asarray((column.to_numpy(dtype=float)[:, None] - self.centre) / self.scale)
        codes = pd.Index(self.categories, dtype=object).get_indexer(column)
        block = (codes[:, None] == np.arange(len(self.levels))).astype(float)
        block[codes < 0] = np.nan
        return np.asarray(block)


def fit_feature(name: str, column: pd.Series, weights: Array) -> Feature:
    """Fit on distinct values in sorted order, so that the order of rows cannot matter."""
    present = column.notna().to_numpy() & (weights > 0)
    if not present.any():
        return Feature(name, (0.0,))
    codes, distinct = pd.factorize(column.to_numpy()[present], sort=True)
    share = np.bincount(codes, weights[present])
    share = share / share.sum()
    if not pd.api.types.is_numeric_dtype(column):
        kept = np.sort(np.argsort(-share, kind="stable")[:MOST_LEVELS])
        kept = kept[1:] if len(kept) == 2 else kept
        levels, others = tuple(distinct[kept]), tuple(np.delete(distinct, kept))
        return Feature(name, tuple(share[kept].tolist()), levels=levels, others=others)
    width = float(distinct[-1] - distinct[0])
    if len(distinct) <= 2:
        return Feature(name, (float(share[1:].sum()),), float(distinct[0]), width or 1.0)
    centre = float(share @ distinct)
    spread = width * float(np.sqrt(share @ ((distinct - centre) / width) ** 2))
    return Feature(name, (0.0,), centre, spread or 1.0)


def anonymous_feature(
    name: str, column: pd.Series, weights: Array, person: Array
) -> Feature | None:
    """A feature that shows nothing of fewer than ``FEWEST_PEOPLE``; None if none would be left.

    Rarer categories count as missing. A number that sets only so few apart is dropped, since its
    mean and spread would give their values away.
    """
    holders = count_holders(column[weights > 0], person[weights > 0])
    common = holders.index[holders >= FEWEST_PEOPLE]
    if not pd.api.types.is_numeric_dtype(column):
        if len(common) < min(len(holders), 2):
            return None
        return fit_feature(name, column.where(column.isin(common)), weights)
    if holders.sum() < 2 * FEWEST_PEOPLE:  # no figure can hide anyone among so few
        sparse = len(np.unique(person[weights > 0])) >= 2 * FEWEST_PEOPLE
        return (
            None if sparse and holders.sum() < FEWEST_PEOPLE else fit_feature(name, column, weights)
        )
    if 0 < holders.sum() - holders.max() < FEWEST_PEOPLE:
        return None
    return replace(fit_feature(name, column, weights), extent=_usual_range(holders))


def count_holders(column: pd.Series, person: Array) -> pd.Series:
    """How many people have each value, in the values' order."""
    codes, values = pd.factorize(column, sort=True)
    if len(values) and not (np.diff(person) > 0).all():  # some people may have several rows
        codes = pd.unique((person * len(values) + codes)[codes >= 0]) % len(values)
    return pd.Series(np.bincount(codes[codes >= 0], minlength=len(values)), index=values)


def _usual_range(holders: pd.Series) -> tuple[float, float]:
    """The range without the few most extreme people. An end that few hold is rounded outward."""
    low, high = (
        float(side.index[np.searchsorted(side.cumsum(), FEWEST_PEOPLE)])
        for side in (holders, holders.iloc[::-1])
    )
    step = 10.0 ** math.floor(math.log10((high - low) / 2 or abs(high) or 1.0))

    def end(value: float, steps: int) -> float:
        return value if holders[value] >= FEWEST_PEOPLE else float(f"{steps * step:.15g}")

    return end(low, math.ceil(low / step) - 1), end(high, math.floor(high / step) + 1)


def encode(features: Sequence[Feature], frame: pd.DataFrame) -> Array:
    """Encoded rows, NaN where unknown. A column that the frame lacks is unknown in every row."""
    values, start = np.full((len(frame), len(fills(features))), np.nan), 0
    for feature in features:
        if feature.name in frame:
            values[:, start : start + len(feature.fill)] = feature.encode(frame[feature.name])
        start += len(feature.fill)
    return values


def fills(features: Sequence[Feature]) -> Array:
    return np.array([value for feature in features for value in feature.fill], dtype=float)


def imputed(features: Sequence[Feature], frame: pd.DataFrame) -> Array:
    """Encoded rows, with the column's mean wherever a cell is unknown."""
    values = encode(features, frame)
    np.copyto(values, fills(features), where=np.isnan(values))
    return values


def check_encoded_size(rows: int, features: Sequence[Feature], *, large: bool) -> None:
    """Refuse rows that would be past the limits once encoded, unless ``large`` lifts those."""
    width = len(fills(features))
    if not large and (width > MAX_COLUMNS or width * rows > MAX_ENCODED_CELLS):
        raise InputError(
            f"{rows:,} rows of {width:,} encoded columns are past the limits of "
            f"{MAX_COLUMNS:,} columns and {MAX_ENCODED_CELLS:,} cells. Use fewer columns or a "
            "random sample of the rows; or pass --large."
        )


def in_user_units(
    features: Sequence[Feature], theta: Array, intercept: float
) -> tuple[pd.DataFrame, float]:
    """The same score on raw columns: a row for each coefficient, and the intercept.

    ``coefficient`` is the change in the score for one unit, or for being in that category;
    ``scaled`` is that for one standard deviation, or for 0 against 1.
    """
    terms = [(f, term) for f in features for term in f.terms]
    coefficient = theta / np.array([f.scale for f, _ in terms])
    table = pd.DataFrame(
        {"column": [f.name for f, _ in terms], "coefficient": coefficient, "scaled": theta},
        index=pd.Index([term for _, term in terms], name="term"),
    )
    return table, float(intercept - coefficient @ np.array([f.centre for f, _ in terms]))
