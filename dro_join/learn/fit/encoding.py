"""From typed columns to the numbers that distances are measured in, and back to users' units."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from dro_join.arrays import LARGEST, Array
from dro_join.errors import InputError
from dro_join.learn.files.cells import tidy

MOST_LEVELS = 100
MAX_COLUMNS = 5000  # once encoded
MAX_ENCODED_CELLS = 50_000_000


@dataclass(frozen=True)
class Feature:
    """How one column becomes numbers.

    A number becomes (value − centre)/scale: its z-score, or 0/1 if it takes two values. A category
    becomes a 0/1 column for each of ``levels``; those in ``others`` are all zeros. ``fill`` is the
    mean of the encoded columns, and stands in for a missing cell. ``extent`` is the least and the
    greatest number seen in training, where they are known.
    """

    name: str
    fill: Sequence[float]
    centre: float = 0.0
    scale: float = 1.0
    levels: Sequence[str] = ()
    others: Sequence[str] = ()
    extent: tuple[float, float] | None = None

    @property
    def is_category(self) -> bool:
        return bool(self.levels)

    @property
    def terms(self) -> list[str]:
        return [f"{self.name} = {level}" for level in self.levels] or [self.name]

    def encode(self, column: pd.Series) -> tuple[Array, Counter[str]]:
        """The encoded columns, NaN where a cell is missing or unseen, and the unseen categories."""
        if not self.is_category:
            return (_floats(column, self.name)[:, None] - self.centre) / self.scale, Counter()
        text = _texts(column)
        codes = pd.Index([*self.levels, *self.others], dtype=object).get_indexer(text)
        block = (codes[:, None] == np.arange(len(self.levels))).astype(float)
        block[codes < 0] = np.nan
        return block, Counter(text[(codes < 0) & ~pd.isna(text)])


def fit_feature(name: str, column: pd.Series, weights: Array) -> Feature:
    """Fit on distinct values in sorted order, so that the order of rows cannot matter."""
    numeric = is_numeric(column)
    values = _floats(column, name) if numeric else _texts(column)
    present = ~pd.isna(values) & (weights > 0)
    if not present.any():
        return Feature(name, (0.0,))
    codes, distinct = pd.factorize(values[present], sort=True)
    share = np.bincount(codes, weights[present])
    share = share / share.sum()
    if not numeric:
        kept = np.sort(np.argsort(-share, kind="stable")[:MOST_LEVELS])
        kept = kept[1:] if len(kept) == 2 else kept
        levels, others = tuple(distinct[kept]), tuple(np.delete(distinct, kept))
        return Feature(name, tuple(share[kept].tolist()), levels=levels, others=others)
    ends = float(distinct[0]), float(distinct[-1])
    if len(distinct) <= 2:
        scale = float(distinct[-1] - distinct[0]) or 1.0
        return Feature(name, (float(share[1:].sum()),), ends[0], scale, extent=ends)
    centre, extent = float(share @ distinct), float(distinct[-1] - distinct[0])
    spread = extent * float(np.sqrt(share @ ((distinct - centre) / extent) ** 2))
    return Feature(name, (0.0,), centre, spread or 1.0, extent=ends)


@dataclass(frozen=True, eq=False)
class Encoded:
    """Encoded rows, NaN where unknown, with the counts of what was unknown in each column."""

    values: Array
    missing: dict[str, int] = field(default_factory=dict)
    unseen: dict[str, Counter[str]] = field(default_factory=dict)


def encode(features: Sequence[Feature], frame: pd.DataFrame) -> Encoded:
    """Encode ``frame``; a column that it lacks is missing in every row."""
    result = Encoded(np.full((len(frame), len(fills(features))), np.nan))
    start = 0
    for feature in features:
        end = start + len(feature.fill)
        missing = len(frame)
        if feature.name in frame:
            result.values[:, start:end], unseen = feature.encode(frame[feature.name])
            missing = int(frame[feature.name].isna().sum())
            if unseen:
                result.unseen[feature.name] = unseen
        if missing:
            result.missing[feature.name] = missing
        start = end
    return result


def fills(features: Sequence[Feature]) -> Array:
    return np.array([value for feature in features for value in feature.fill], dtype=float)


def check_encoded_size(rows: int, features: Sequence[Feature], *, large: bool) -> None:
    """Refuse rows that would be past the limits once encoded, unless ``large`` lifts those."""
    width = len(fills(features))
    if not large and (width > MAX_COLUMNS or width * rows > MAX_ENCODED_CELLS):
        raise InputError(
            f"{rows:,} rows of {width:,} encoded columns are past the limits of "
            f"{MAX_COLUMNS:,} columns and {MAX_ENCODED_CELLS:,} cells. Use fewer columns or a "
            "random sample of the rows; or set max_pairs (--large on the command line)."
        )


def imputed(features: Sequence[Feature], frame: pd.DataFrame) -> Array:
    """Encoded rows, with the column's mean wherever a cell is unknown."""
    values = encode(features, frame).values
    np.copyto(values, fills(features), where=np.isnan(values))
    return values


def in_user_units(
    features: Sequence[Feature], theta: Array, intercept: float
) -> tuple[pd.DataFrame, float]:
    """The same score on raw columns: a row for each coefficient, and the intercept.

    ``coefficient`` is the change in log-odds for one unit, or for being in that category;
    ``scaled`` is that for one standard deviation, or for 0 against 1.
    """
    terms = [(f, term) for f in features for term in f.terms]
    coefficient = theta / np.array([f.scale for f, _ in terms])
    table = pd.DataFrame(
        {"column": [f.name for f, _ in terms], "coefficient": coefficient, "scaled": theta},
        index=[term for _, term in terms],
    )
    return table, float(intercept - coefficient @ np.array([f.centre for f, _ in terms]))


def is_numeric(column: pd.Series) -> bool:
    """Numbers and booleans are numeric, even as objects; text and pandas categories are not."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    kind = pd.api.types.infer_dtype(column, skipna=True)
    if kind in ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"):
        return True
    if kind == "string":
        return False
    raise InputError(
        f"Column {column.name!r} holds {kind} values. Make it all numbers or all text, or drop it."
    )


def _floats(column: pd.Series, name: str) -> Array:
    try:
        values: Array = column.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Column {name!r} held numbers when the model was fitted, but now: {error}. Correct it."
        ) from error
    if (np.abs(values) > LARGEST).any():
        raise InputError(
            f"Column {name!r} holds infinity or a value past {LARGEST:g}. Use NaN if it is missing."
        )
    return values


def _texts(column: Any) -> Array:
    codes, distinct = pd.factorize(column)
    texts = [value if isinstance(value, str) else tidy(value) for value in distinct]
    return np.asarray(np.array([*texts, None], dtype=object)[codes])
