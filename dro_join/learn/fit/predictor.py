"""Everything that prediction needs: the encoding, the model, and rows to borrow columns from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dro_join.arrays import Array
from dro_join.learn.files.cells import counted, listed, tidy
from dro_join.learn.fit.encoding import Encoded, Feature, encode, fills
from dro_join.learn.fit.one_vs_rest import Scorer
from dro_join.learn.fit.pairing import Donors
from dro_join.learn.fit.suspects import MOST_CODES, is_code, missing_codes
from dro_join.problem.model import Model

FAR = 10  # standard deviations, for a model that does not know its training range
OUTSIDE_SHARE = 0.05  # of the rows, for a few-valued column to seem coded otherwise
_MEAN = "with the column's mean"


@dataclass(frozen=True, eq=False)
class Completed:
    """Encoded rows (x, a) with no gaps, and what had to be done to them."""

    rows: Array
    unseen: list[str]
    imputed: list[str]
    unusual: list[str]


@dataclass(frozen=True, eq=False)
class Predictor:
    """Without ``donors``, a missing auxiliary cell takes its column's mean."""

    shared: Sequence[Feature]
    auxiliary: Sequence[Feature]
    model: Scorer
    donors: Donors | None

    @property
    def features(self) -> tuple[Feature, ...]:
        return (*self.shared, *self.auxiliary)

    def complete(self, frame: pd.DataFrame) -> Completed:
        left, right = encode(self.shared, frame), encode(self.auxiliary, frame)
        x, a = left.values, right.values
        np.copyto(x, fills(self.shared), where=np.isnan(x))
        gaps = np.isnan(a).any(axis=1)
        lent = fills(self.auxiliary) if self.donors is None else self.donors.lend(x[gaps])
        a[gaps] = np.where(np.isnan(a[gaps]), lent, a[gaps])
        source = _MEAN if self.donors is None else "from the nearest auxiliary rows"
        rows = np.hstack([x, a])
        imputed = _imputed(left, _MEAN) + _imputed(right, source)
        return Completed(rows, _unseen(left) + _unseen(right), imputed, self._unusual(frame))

    def without_unseen(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The frame of typed columns, with missing cells for categories not seen in training."""
        frame = frame.copy()
        for f in self.features:
            if f.is_category and f.name in frame:
                frame[f.name] = frame[f.name].where(frame[f.name].isin([*f.levels, *f.others]))
        return frame

    def gaps(self, frame: pd.DataFrame) -> list[str]:
        """Notices of the cells that encoding the frame's own columns has to impute."""
        encoded = encode([feature for feature in self.features if feature.name in frame], frame)
        return _unseen(encoded) + _imputed(encoded, _MEAN)

    def _unusual(self, frame: pd.DataFrame) -> list[str]:
        """Notices of numbers unlike those seen in training, in the columns that matter."""
        owners = [feature for feature in self.features for _ in feature.fill]
        notices = []
        used = np.ravel(np.atleast_2d(self.model.theta).any(axis=0))
        for feature, matters in zip(owners, used, strict=False):
            if matters and not feature.is_category and feature.name in frame:
                values = frame[feature.name].to_numpy(dtype=float, na_value=np.nan)
                notices += _outside(feature, values[~np.isnan(values)])
        return notices


def _outside(feature: Feature, values: Array) -> list[str]:
    """A notice, if some of a column's numbers seem coded otherwise, or lie far from training's."""
    name, extent = feature.name, feature.extent
    if extent is None and feature.fill[0]:  # it took two values
        extent = feature.centre, feature.centre + feature.scale
    codes = missing_codes(values)
    if extent is None:
        seen = f"mean {feature.centre:.3g}, standard deviation {feature.scale:.3g}"
        distance = np.abs(values - feature.centre) / feature.scale
        far = (distance > FAR) | (np.isin(values, codes) & (distance > FAR / 4))
    else:
        low, high = extent
        seen, width = f"{tidy(low)} to {tidy(high)}", high - low
        beyond = np.maximum(low - values, values - high)
        outside = values[beyond > 0]
        coded = width < MOST_CODES and not (np.append(values, extent) % 1).any()
        if coded and len(outside) > OUTSIDE_SHARE * len(values) and beyond.max() <= width:
            return [
                f"{name!r} ran from {seen} in training, but has {listed(np.unique(outside))} in "
                f"{counted(len(outside), 'row')}. Check that it is coded alike."
            ]
        unlike = (beyond > width / 4) | ((values < 0) & (low >= 0))
        codes += [value for value in np.unique(values[unlike]) if is_code(value)]
        far = (beyond > width) | (np.isin(values, codes) & (beyond > 0))
    if not far.any():
        return []
    subject = f"Most values of {name!r}" if far.mean() > 0.5 else f"Some values of {name!r}"
    return [
        f"{subject} are far outside those seen in training ({seen}): "
        f"{listed(np.unique(values[far]), 4)}, in {counted(int(far.sum()), 'row')}. Check their "
        "units, and pass any code for a missing value to --missing."
    ]


def calibrated(model: Model, slope: float, offset: float) -> Model:
    return Model(slope * model.theta, slope * model.intercept + offset)


def _unseen(encoded: Encoded) -> list[str]:
    return [
        f"{name!r} has categories not seen in training, read as missing in "
        f"{counted(counts.total(), 'row')}: {listed(counts)}."
        for name, counts in encoded.unseen.items()
    ]


def _imputed(encoded: Encoded, how: str) -> list[str]:
    total = counted(sum(encoded.missing.values()), "missing cell")
    each = ", ".join(f"{name!r} {number:,}" for name, number in encoded.missing.items())
    return [f"{total} imputed {how}: {each}."] if encoded.missing else []
