"""Which rows can give, and whether they are of the recipients' population."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from dro_join.arrays import Array
from dro_join.learn.files.columns import Column
from dro_join.learn.fit.encoding import Feature, imputed
from dro_join.learn.fit.samples import Sample
from dro_join.learn.fit.shift import ROWS, detect_shift

FEWEST_UNASKED = 10  # rows of a category, all blank, to show that the question was not put to it
BINS = 6


def is_filled(column: Column) -> Array:
    answers = set(column.answers if column.is_numeric else column.values)
    return np.asarray(np.array([*(v in answers for v in column.values), False])[column.codes])


def is_category(cells: pd.Series) -> bool:
    return bool(cells.dtype == object or cells.nunique() <= 2)


def unasked(shared: pd.DataFrame, filled: Array) -> Array:
    """The rows of each shared category in which no row is ``filled``.

    There a blank is the answer, as it is for men in a question on pregnancy.
    """
    found = np.zeros(len(shared), bool)
    for name in shared:
        if is_category(shared[name]):
            codes, _ = pd.factorize(shared[name], use_na_sentinel=False)
            blank = (np.bincount(codes, filled) == 0) & (np.bincount(codes) >= FEWEST_UNASKED)
            found |= blank[codes]
    return found


def shifted(
    features: Sequence[Feature], frames: Sequence[pd.DataFrame], weights: Sequence[Array]
) -> list[str]:
    """The columns in which two tables differ beyond chance; or all, if they do so only jointly."""
    names = [feature.name for feature in features]
    if differing := [
        n for n in names if _p_value([f[n] for f in frames], weights) < 0.01 / len(names)
    ]:
        return differing
    rng = np.random.default_rng(0)
    few = [rng.permutation(len(frame))[:ROWS] for frame in frames]
    x = [imputed(features, frame.iloc[rows]) for frame, rows in zip(frames, few, strict=True)]
    u, v = (w[rows] for w, rows in zip(weights, few, strict=True))
    sample = Sample(x[0], x[0][:, :0], u, x[1], np.zeros(len(v)), v)
    return names if detect_shift(sample).detected else []


def _p_value(columns: Sequence[pd.Series], weights: Sequence[Array]) -> float:
    """Pearson's test that a column is alike in both tables, with their effective sizes."""
    cells = pd.concat(columns, ignore_index=True)
    cells = cells if is_category(cells) else np.ceil(BINS * cells.rank(pct=True))
    table = np.repeat([0, 1], [len(w) for w in weights])
    rows = pd.Series(np.concatenate([w * (w.sum() / (w @ w)) for w in weights]))
    seen = rows.groupby([table, cells]).sum().unstack(fill_value=0).to_numpy()
    if min(seen.shape) < 2:
        return 1.0
    expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / seen.sum()
    return float(chdtrc(seen.shape[1] - 1, ((seen - expected) ** 2 / expected).sum()))
