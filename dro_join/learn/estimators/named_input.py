"""Reading an estimator's X by the names or the positions that it was fitted with."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from dro_join.errors import InputError
from dro_join.learn.estimators.frames import as_pandas, in_order
from dro_join.learn.files.cells import listed


class NamedInput(BaseEstimator):  # type: ignore[misc]
    """An estimator whose X may lack every column but ``shared_columns_``, once it is fitted."""

    shared_columns_: list[str]
    _table_columns: list[Any] | None  # those given to fit_tables, text or not; None after fit

    def _frame(self, X: Any, *, reset: bool) -> pd.DataFrame:
        """X under the names of the fit, checked as scikit-learn expects."""
        X = as_pandas(X)
        if not reset:
            X = self._with_absent_columns(X)
        if isinstance(X, pd.DataFrame) and X.size:
            validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            X = validate_data(self, X, reset=reset, dtype=float, ensure_all_finite="allow-nan")
        frame = pd.DataFrame(X).set_axis(self._names(), axis=1)
        if frame.columns.has_duplicates:
            raise InputError(f"X repeats a column name, among {listed(frame, 20)}. Rename it.")
        return frame

    def _names(self) -> list[str]:
        numbered = (f"x{k}" for k in range(self.n_features_in_))
        return list(getattr(self, "feature_names_in_", numbered))

    def _with_absent_columns(self, X: Any) -> Any:
        names, shared = self._names(), self.shared_columns_
        if isinstance(X, pd.DataFrame) and (columns := self._table_columns):
            return in_order(X, columns, [columns[names.index(name)] for name in shared])
        if isinstance(X, pd.DataFrame) and hasattr(self, "feature_names_in_"):
            given = [name for name in names if name in X]
            if set(shared) <= set(given) and given == list(X.columns):
                return X.reindex(columns=names)
        elif len(shared) < len(names) and np.shape(X)[1:] == (len(shared),):
            return pd.DataFrame(np.asarray(X), columns=shared).reindex(columns=names).to_numpy()
        return X
