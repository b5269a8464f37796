"""Everything that prediction needs: the encoding, the models, and a way to impute columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dro_join.arrays import Array
from dro_join.learn.files.cells import counted, listed
from dro_join.learn.fit.encoding import Feature, encode, fills, imputed
from dro_join.learn.fit.notices import imputed_notices
from dro_join.learn.fit.pairing import Donors
from dro_join.learn.fit.regression import LinearImputer
from dro_join.learn.fit.suspects import MOST_CODES, is_code, missing_codes
from dro_join.problem.model import Model

BLOCK_CELLS = 2_000_000  # encoded at one time
OUTSIDE_SHARE = 0.1  # of the rows, for a few-valued column to seem coded otherwise
_HOW = {
    LinearImputer: "by regression on the shared columns",
    Donors: "from the nearest auxiliary rows",
    type(None): "with the column's mean",
}


def decision(models: Sequence[Model], rows: Array) -> Array:
    """The scores of one model; or, of one for each of many classes, a column each."""
    columns = [model.decision_function(rows) for model in models]
    return np.column_stack(columns) if len(models) > 1 else columns[0]


@dataclass(frozen=True, eq=False)
class Calibrated:
    """Predictions use slope × the ``certified`` model's score + offset."""

    certified: Model
    slope: float
    offset: float

    @property
    def model(self) -> Model:
        theta, intercept = self.certified.theta, self.certified.intercept
        return Model(self.slope * theta, self.slope * intercept + self.offset)


@dataclass(frozen=True, eq=False)
class Predictor:
    """Scores frames of typed columns, by one of ``models``, or one for each of many classes.

    A missing shared cell takes its column's mean, and any other is given by ``imputer``. Model
    files before version 3 impute from ``Donors``, or else by the mean.
    """

    shared: Sequence[Feature]
    labeled_only: Sequence[Feature]
    auxiliary: Sequence[Feature]
    imputer: LinearImputer | Donors | None
    models: Sequence[Calibrated] = ()

    @property
    def features(self) -> tuple[Feature, ...]:
        return (*self.shared, *self.labeled_only, *self.auxiliary)

    def decision(self, rows: Array) -> Array:
        """The calibrated scores of whole encoded rows."""
        return decision([each.model for each in self.models], rows)

    def rows(self, frame: pd.DataFrame) -> Array:
        """Whole encoded rows (x, b, a)."""
        others = (*self.labeled_only, *self.auxiliary)
        x, rest = imputed(self.shared, frame), encode(others, frame)
        gaps = np.isnan(rest).any(axis=1)
        lent = fills(others) if self.imputer is None else self.imputer.lend(x[gaps])
        rest[gaps] = np.where(np.isnan(rest[gaps]), lent, rest[gaps])
        return np.hstack([x, rest])

    def scores(self, frame: pd.DataFrame) -> Array:
        """The calibrated scores. Rows are encoded a block at a time, to bound the memory."""
        step = BLOCK_CELLS // len(fills(self.features)) + 1
        blocks = (frame.iloc[k : k + step] for k in range(0, len(frame) or 1, step))
        return np.concatenate([self.decision(self.rows(each)) for each in blocks])

    def notices(self, frame: pd.DataFrame) -> list[str]:
        """What ``rows`` imputes, and the numbers unlike training's in the columns that matter."""
        notices: list[str] = []
        frame = frame.reindex(columns=[feature.name for feature in self.features])
        used = iter(np.any([each.model.theta for each in self.models], axis=0))
        for feature in self.features:
            column, matters = frame[feature.name].dropna(), [next(used) for _ in feature.fill]
            if feature.is_category and len(unseen := column[~column.isin(feature.categories)]):
                notices.append(
                    f"{feature.name!r} has categories not seen in training, or too rare there, "
                    f"read as missing in {counted(len(unseen), 'row')}: {listed(unseen.unique())}."
                )
            elif not feature.is_category and any(matters) and len(column):
                notices += _outside(feature, column.to_numpy(dtype=float))
        gaps, m = frame.isna().sum(), len(self.shared)
        for part, imputer in ((gaps.iloc[:m], None), (gaps.iloc[m:], self.imputer)):
            notices += imputed_notices(part.to_dict(), _HOW[type(imputer)])
        return notices


def _outside(feature: Feature, values: Array) -> list[str]:
    """A notice, if some of a column's numbers seem coded otherwise, or lie far from training's."""
    name, centre, scale = feature.name, feature.centre, feature.scale
    # Without a range, it took two values; or else the model is of version 1, or of very few rows.
    guess = (
        (centre, centre + scale) if feature.fill[0] else (centre - 2 * scale, centre + 2 * scale)
    )
    low, high = feature.extent or guess
    seen, width = f"{low:.15g} to {high:.15g}", high - low
    if not (known := feature.extent or feature.fill[0]):
        seen = f"mean {centre:.3g}, standard deviation {scale:.3g}"
    beyond, whole = np.maximum(low - values, values - high), values % 1 == 0
    coded = known and width < MOST_CODES and whole.all() and not (low % 1 or high % 1)
    outside = values[beyond > 0]
    if coded and len(outside) > OUTSIDE_SHARE * len(values) and beyond.max() <= width:
        return [
            f"{name!r} ran from {seen} in training, but has {listed(np.unique(outside))} in "
            f"{counted(len(outside), 'row')}. Check that it is coded alike."
        ]
    unlike = values[(beyond > width / 4) | ((values < 0) & (low >= 0))]
    apart = missing_codes(values) if whole.any() else {}
    codes = [*filter(is_code, np.unique(unlike)), *(c for c in apart if not low <= c <= high)]
    far = (beyond > 2 * width) | np.isin(values, codes)
    if not far.any():
        return []
    subject = f"Most values of {name!r}" if far.mean() > 0.5 else f"Some values of {name!r}"
    return [
        f"{subject} are far outside those seen in training ({seen}): "
        f"{listed(np.unique(values[far]), 4)}, in {counted(int(far.sum()), 'row')}. Check their "
        "units, and pass any code for a missing value to --missing."
    ]
