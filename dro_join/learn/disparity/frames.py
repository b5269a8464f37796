"""``dj.disparity``: the audit of two data frames."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dro_join.arrays import Array
from dro_join.errors import InputError
from dro_join.learn.disparity.gaps import METRICS, Disparity
from dro_join.learn.disparity.tables import Rule, audit_tables
from dro_join.learn.estimators.inputs import as_pandas, marks, weighted_tables
from dro_join.learn.files.cells import listed, name_key, value_key
from dro_join.learn.files.grids import ReadOptions
from dro_join.learn.files.labels import find_classes
from dro_join.learn.fit.notices import with_arguments
from dro_join.learn.fit.roles import Roles


def disparity(
    labeled: Any,
    auxiliary: Any,
    *,
    label: str,
    group: str,
    decision: Any,
    positive: Any = None,
    selected: Any = None,
    metric: str = "true_positive_rate",
    level: float = 0.95,
    shared: Sequence[str] | None = None,
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
    labeled_weight: Any = None,
    auxiliary_weight: Any = None,
    missing: Sequence[Any] = (),
    not_missing: Sequence[Any] = (),
    large: bool = False,
) -> Disparity:
    """Confidence intervals for each group's rate less that of everyone else.

    They allow for every relation between group and label that the two tables do, and for sampling
    error. The gaps are those of the auxiliary table's population. The labeled rows may come from
    another, provided that the label depends on the shared columns in the same way.

    Parameters
    ----------
    labeled, auxiliary : data frames
        Independent samples, the first with the column ``label`` and the second with ``group``.
    decision : str or fitted classifier
        A column of either table or of both, or a model with ``predict``.
    positive : optional
        The label's positive value. By default a word like "yes", or else the larger value.
    selected : optional
        The value of a decision column that counts, unless that is 1, True, "yes" or ``positive``.
    metric : "true_positive_rate", "false_positive_rate" or "selection_rate"
        The share selected among the positives, among the negatives, or among all.
    level : float
        The confidence level of each interval, from 0.5 to 0.999.
    shared : list of str, optional
        By default the columns named alike in both tables, but for identifiers.
    categorical, numeric : list of str, optional
        Shared columns to use as categories or as numbers, whatever they look like.
    labeled_weight, auxiliary_weight : str or array, optional
        Survey weights in any unit, or the name of their column.
    missing, not_missing : list, optional
        Values, or "column=value", that do or do not mean a missing cell.
    large : bool
        Lift the limits on size.

    Returns
    -------
    Disparity
    """
    if metric not in METRICS:
        raise InputError(f"metric must be one of {listed(METRICS)}, not {metric!r}.")
    frames = [as_pandas(table) for table in (labeled, auxiliary)]
    if not all(isinstance(frame, pd.DataFrame | dict) for frame in frames):
        raise InputError("labeled and auxiliary must be data frames, whose columns have names.")
    frames = [pd.DataFrame(frame) for frame in frames]
    options = ReadOptions(missing=marks(missing), not_missing=marks(not_missing), large=large)
    try:
        roles = Roles(
            label=str(label),
            positive=",".join(marks(positive)) or None,
            group=str(group),
            shared=marks(shared) or None,
            categorical=marks(categorical),
            numeric=marks(numeric),
        )
        tables, roles = weighted_tables(frames, (labeled_weight, auxiliary_weight), roles, options)
        if not isinstance(decision, str):
            positives = find_classes(tables[0][str(label)], roles.positive).positive
            decision = _rule(decision, frames, marks(selected) or positives)
        chosen = ",".join(marks(selected)) or None
        results, notices = audit_tables(tables, roles, decision, chosen, [metric], level)
    except InputError as error:
        raise InputError(_in_python(str(error))) from None
    # A group that is no text, such as 1 or True, is looked up by its own value.
    values = frames[1].rename(columns=name_key)[name_key(group)].drop_duplicates().tolist()
    own = {value_key(v): v for v in values if not isinstance(v, str)}
    found = results[metric]
    gaps = {own.get(value_key(name), name): gap for name, gap in found.items()}
    return replace(found, gaps=gaps, notices=(*map(_in_python, notices), *found.notices))


def _in_python(text: str) -> str:
    """A message, with this function's arguments in place of the command's flags."""
    text = text.replace("name the column in --ignore", "drop the column")
    return with_arguments(re.sub(r"--(positive|selected|shared|large)\b", r"\1=", text))


def _rule(model: Any, frames: Sequence[pd.DataFrame], selected: Sequence[str]) -> Rule:
    """The rule that selects the rows for which ``model`` predicts one of ``selected``."""
    left, right = ([name for name in one if name in other] for one, other in (frames, frames[::-1]))
    named = hasattr(model, "feature_names_in_")
    if not (named or (left == right and len(left) == getattr(model, "n_features_in_", None))):
        raise InputError(
            "decision must name a column, or be a classifier that was fitted on a data frame or on "
            "the shared columns in order. Otherwise add its predictions to auxiliary as a column."
        )
    columns, keys = list(model.feature_names_in_) if named else left, set(map(value_key, selected))
    if named and hasattr(model, "table_model_"):  # it may have been given columns that it ignores
        columns = [feature.name for feature in model.table_model_.predictor.features]
    classes = np.ravel(getattr(model, "classes_", [])).tolist()
    if not (chosen := [each for each in classes if value_key(each) in keys]):
        raise InputError(
            f"The model's classes are {listed(classes) or 'unknown'}, and none is "
            f"{listed(selected)}. Give a classifier, and the class that counts as selected=."
        )
    names = {name_key(name): name for name in columns}

    def decide(side: int) -> Array:
        spelled = frames[side].rename(columns=lambda name: names.get(name_key(name), name))
        frame = spelled[[name for name in columns if name in spelled]]
        predicted = np.ravel(model.predict(frame if named else frame.to_numpy()))
        return np.asarray(np.isin(predicted, chosen), dtype=float)

    return Rule(columns, decide)
