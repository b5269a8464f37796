"""A fitted estimator as a model file, and back."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from dro_join.errors import InputError
from dro_join.learn.estimators.base import JoinEstimator
from dro_join.learn.estimators.classifiers import DataJoinClassifier, FairDataJoinClassifier
from dro_join.learn.estimators.regressor import DataJoinRegressor
from dro_join.learn.files.labels import Quantity
from dro_join.learn.fit import model_file
from dro_join.storage.files import PathLike

KINDS = {
    kind.__name__: kind for kind in (DataJoinClassifier, FairDataJoinClassifier, DataJoinRegressor)
}


def to_document(estimator: JoinEstimator, *, rows: bool) -> dict[str, Any]:
    """The file that ``dro-join fit`` writes, with what only an estimator has under "estimator"."""
    check_is_fitted(estimator)
    members = getattr(estimator, "estimators_", [estimator]) if rows else []
    if not all(hasattr(member, "solution_") for member in members):
        raise InputError("This estimator was read from a file without rows. Leave out rows=True.")
    parameters = estimator.get_params().items()
    own = {
        "type": next(kind.__name__ for kind in type(estimator).__mro__ if kind.__name__ in KINDS),
        "parameters": {
            k: v for k, v in parameters if isinstance(v, str | int | float) and v != np.inf
        },
        "named": hasattr(estimator, "feature_names_in_"),
        "classes": getattr(estimator, "classes_", np.empty(0)).tolist(),
    }
    solutions = [member.solution_ for member in members]
    return model_file.to_document(estimator.table_model_, solutions) | {"estimator": own}


def from_document(document: dict[str, Any], path: PathLike) -> JoinEstimator:
    """An estimator that predicts as the file does. It has ``solution_`` if the file has rows."""
    model = model_file.from_document(document, path)
    own, label = document.get("estimator", {}), model.label
    estimator: Any
    try:
        if isinstance(label, Quantity):
            estimator = DataJoinRegressor(**own.get("parameters", {}))
        else:
            plain = {} if model.log_odds else {"loss": "hinge", "calibrate": False}
            estimator = KINDS[own.get("type", "DataJoinClassifier")](**own.get("parameters", plain))
            estimator.classes_ = np.array(own.get("classes") or _typed(label.shown))
            estimator.classes_.reshape(len(label.shown))
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} has a damaged 'estimator' ({error}). Restore it.") from error
    estimator.n_features_in_, estimator._in_order = len(model.columns), False
    if own.get("named", True):
        estimator.feature_names_in_ = np.array(model.columns, dtype=object)
    estimator._adopt(model, None)
    members = getattr(estimator, "estimators_", [estimator])
    for member, solution in zip(members, model_file.stored_solutions(document, path), strict=False):
        member.solution_ = solution
    return estimator  # type: ignore[no-any-return]


def _typed(names: tuple[str, ...]) -> list[Any]:
    """A file's classes as pandas would read them: as numbers or booleans, if all are."""
    if {name.lower() for name in names} == {"false", "true"}:
        return [name.lower() == "true" for name in names]
    numbers = pd.to_numeric(pd.Series(names), errors="coerce")
    return list(names if numbers.isna().any() else numbers)
