"""From matched tables to their encoding, and to a ``Sample``."""

import numpy as np
import pandas as pd

from dro_join.arrays import Array
from dro_join.errors import InputError
from dro_join.learn.files.cells import counted, listed
from dro_join.learn.files.labels import FEWEST_PEOPLE, Label, has_two_classes
from dro_join.learn.fit import encoding
from dro_join.learn.fit.encoding import MOST_LEVELS, Feature, imputed
from dro_join.learn.fit.matching import Match
from dro_join.learn.fit.notices import Remark
from dro_join.learn.fit.predictor import Predictor
from dro_join.learn.fit.samples import Sample


def encode_tables(
    match: Match, *, large: bool, use_group: bool = False
) -> tuple[Predictor, Sample, list[str]]:
    """The encoding, as a predictor that has no model yet; the rows of positive weight; and notices.

    With ``use_group``, the group is the last auxiliary column.
    """
    v, u = match.labeled_weight, match.auxiliary_weight
    left, right = match.people
    notices: list[str] = []

    def features(role: str, frames: list[pd.DataFrame], w: Array, person: Array) -> list[Feature]:
        found = []
        for name in match.named(role):
            column = pd.concat([frame[name] for frame in frames], ignore_index=True)
            feature = encoding.anonymous_feature(name, column, w, person)
            notices.extend(_losses(name, column[w > 0], feature))
            found += [feature] if feature else []
        return found

    everyone = np.append(left, len(left) + right)
    shared = features("shared", [match.labeled, match.auxiliary], np.append(v, u), everyone)
    only = features("labeled", [match.labeled], v, left)
    own = features("auxiliary", [match.auxiliary], u, right)
    if not shared:
        raise InputError(f"{' '.join(notices)} No shared column is left. Add rows or columns.")
    encoding.check_encoded_size(len(everyone), [*shared, *only, *own], large=large)
    x_a, a = imputed(shared, match.auxiliary), imputed(own, match.auxiliary)
    group = None if match.group is None else match.auxiliary[match.group.name].to_numpy()
    if use_group and match.group and group is not None:
        (others, levels), share = match.group.values, float(np.average(group, weights=u))
        own.append(Feature(match.group.name, (share,), levels=levels, others=others))
        a = np.column_stack([a, group])
    x_p, b = imputed(shared, match.labeled), imputed(only, match.labeled)
    sample = Sample(x_a, a, u, x_p, signed(match.y, match.label), v, group, b=b, person=left)
    return Predictor(shared, only, own, None), sample.auxiliary(u > 0).labeled(v > 0), notices


def signed(y: Array, label: Label | None) -> Array:
    """Labels as a ``Sample`` holds them: two classes become ±1, and no label at all 0."""
    return 2 * y - 1 if has_two_classes(label) else np.nan_to_num(y)


def _losses(name: str, column: pd.Series, feature: Feature | None) -> list[str]:
    """Notices of what the feature does not keep of its column."""
    if feature is None:
        return [
            f"{name!r} was left out: it says something of fewer than {FEWEST_PEOPLE} people only."
        ]
    notices: list[str] = []
    rare = column.dropna()[lambda cells: ~cells.isin(feature.categories)] if feature.levels else ()
    if len(rare):
        notices.append(
            Remark(
                f"{name!r} has categories of fewer than {FEWEST_PEOPLE} people, read as missing in "
                f"{counted(len(rare), 'row')}: {listed(sorted(set(rare)))}."
            )
        )
    if len(feature.levels) == MOST_LEVELS and feature.others:
        notices.append(
            f"{name!r} has {len(feature.categories):,} categories; all but the {MOST_LEVELS} "
            "commonest were pooled."
        )
    return notices
