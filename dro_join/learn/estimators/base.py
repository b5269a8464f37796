"""What the join's estimators share: they read frames as the command reads files, then fit."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from dro_join.arrays import Array
from dro_join.errors import ConvergenceWarning, InputError
from dro_join.learn.estimators import inputs
from dro_join.learn.estimators.inputs import as_pandas
from dro_join.learn.estimators.stacking import stacked_columns, two_frames, unstack
from dro_join.learn.files.cells import listed, name_key, tidy
from dro_join.learn.files.columns import Table
from dro_join.learn.files.grids import ReadOptions
from dro_join.learn.files.reading import frame_table
from dro_join.learn.fit import tuning
from dro_join.learn.fit.fitting import Fitted, fit
from dro_join.learn.fit.matching import Match, match_tables
from dro_join.learn.fit.model_file import TableModel
from dro_join.learn.fit.notices import OpenGap, Remark, naming_arguments, with_arguments
from dro_join.learn.fit.roles import Roles
from dro_join.learn.fit.samples import CompleteRows
from dro_join.learn.fit.scores import Scoreboard
from dro_join.learn.fit.settings import Deadline, Settings
from dro_join.learn.fit.shift import Shift


def _warn(notices: Iterable[str], stacklevel: int) -> None:
    for notice in notices:
        if not isinstance(notice, Remark):
            kind = ConvergenceWarning if isinstance(notice, OpenGap) else UserWarning
            warnings.warn(with_arguments(notice), kind, stacklevel=stacklevel + 1)


@dataclass(kw_only=True, eq=False, repr=False)
class JoinEstimator(Settings, BaseEstimator):  # type: ignore[misc]
    """The settings of a fit, and what the command's flags say of the columns."""

    auxiliary_columns: Any = None
    categorical: Any = None
    numeric: Any = None
    ignore: Any = None
    missing: Any = None
    not_missing: Any = None

    def fit_tables(
        self,
        labeled: Any,
        y: Any,
        auxiliary: Any,
        *,
        labeled_weight: Any = None,
        auxiliary_weight: Any = None,
    ) -> Self:
        """Fit to the two tables, as ``dro-join fit`` would. Later tables are read by column name.

        ``labeled``, ``y`` and ``auxiliary`` are as for ``stack_tables``. Each table may have a
        weight for each row, in any unit.
        """
        self._forget()
        framed = isinstance(labeled := as_pandas(labeled), pd.DataFrame)
        labeled, y, auxiliary = two_frames(labeled, y, auxiliary)
        names = list(map(str, stacked_columns(labeled, y, auxiliary).values()))
        self.n_features_in_, self._in_order = len(names), False
        if framed:
            self.feature_names_in_ = np.array(names, dtype=object)
        v = inputs.checked_weights(labeled_weight, labeled, "labeled_weight")
        u = inputs.checked_weights(auxiliary_weight, auxiliary, "auxiliary_weight")
        own = set(map(name_key, self._named("auxiliary_columns")))
        labeled = labeled.loc[v > 0, [name_key(name) not in own for name in labeled.columns]]
        weights = [
            None if given is None else pd.Series(w[w > 0], name=getattr(given, "name", None))
            for given, w in ((labeled_weight, v), (auxiliary_weight, u))
        ]
        return self._fit([labeled, auxiliary[u > 0]], y[v > 0], weights)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X and y as ``stack_tables`` returns them.

        ``sample_weight`` may be in any unit. Whole multiples of the least count as repeated rows.
        """
        self._forget()
        self._in_order, X = True, as_pandas(X)
        frame = self._validated(X, reset=True)
        y = inputs.checked_labels(y, frame)
        w = inputs.checked_weights(sample_weight, frame, "sample_weight")
        frame, known = frame.reset_index(drop=True), y.notna().to_numpy()
        if not w[known].any():
            raise InputError("Every labeled row has a weight of zero. Give some a weight.")
        named = None if self.auxiliary_columns is None else self._named("auxiliary_columns")
        labeled, auxiliary, notices = unstack(frame, known, w, named)
        w = w / w[w > 0].min()
        counts = np.allclose(w, w.round(), rtol=0, atol=1e-9)
        weights = [
            pd.Series((w.round() if counts else w)[table.index]) for table in (labeled, auxiliary)
        ]
        y = y[labeled.index].rename(None if str(y.name) in frame else y.name)
        return self._fit([labeled, auxiliary], y, weights, notices, counts=counts)

    def tune(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Refit with the slack and the plan that do best on complete rows; see ``tuning_``.

        X is as for ``predict``. Rows with no label or no auxiliary value are not used; each class
        needs ten that are, and a number twenty. They guide which rows "matched" pairs, and join
        neither table. Score the result on other rows.
        """
        complete, fitted = self._complete_rows(X, y, sample_weight), self._fitted()
        complete = complete.subset(complete.observed)
        if needed := tuning.lack(complete, fitted.sample.target):
            raise InputError(
                f"Tuning needs {needed} with a label and auxiliary values, each of another person. "
                "Give more rows, or use the model untuned."
            )
        tuned = fitted.tuned(complete, Deadline.after(self.time_limit))
        self._adopt(tuned.model, tuned)
        _warn((notice for notice in tuned.notices if notice not in fitted.notices), 2)
        return self

    def compare(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> Scoreboard:
        """The model beside tuned baselines: on complete rows, or else on held-out labeled rows.

        Print the result for a table and a verdict. After ``tune``, two more baselines use the
        tuning rows, so these must be other rows.
        """
        scoring = None if X is None and y is None else self._complete_rows(X, y, sample_weight)
        return self._fitted().compare(scoring, Deadline.after(self.time_limit))

    def detect_shift(self) -> Shift:
        """A permutation test of whether both tables' shared columns come from one population."""
        return self._fitted().shift

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "table_model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    # From the caller's frames to a fit

    def _forget(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)  # an earlier fit may have had another number of classes

    def _names(self) -> list[str]:
        numbered = (f"x{k}" for k in range(self.n_features_in_))
        return list(getattr(self, "feature_names_in_", numbered))

    def _named(self, parameter: str, *more: str) -> list[str]:
        return inputs.column_names(self._names(), getattr(self, parameter), parameter, more)

    def _validated(self, X: Any, *, reset: bool) -> pd.DataFrame:
        """X under the names of the fit, checked as scikit-learn expects."""
        if isinstance(X, pd.DataFrame) and X.size:
            validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            X = validate_data(self, X, reset=reset, dtype=float, ensure_all_finite="allow-nan")
        frame = pd.DataFrame(X).set_axis(self._names(), axis=1)
        if frame.columns.has_duplicates:
            raise InputError(f"X repeats a column name, among {listed(frame, 20)}. Rename it.")
        return frame

    def _fit(
        self,
        frames: list[pd.DataFrame],
        y: pd.Series,
        weights: Sequence[pd.Series | None],
        notices: Sequence[str] = (),
        counts: bool = False,
    ) -> Self:
        """Put the label and the weights among the frames' columns, where files have them."""
        names, kinds = self._names(), pd.concat([frame.dtypes for frame in frames])
        numbers = {name_key(name) for name, kind in kinds.items() if kind.kind in "iuf"}
        frames = [inputs.like(frame, numbers) for frame in frames]
        name = "y" if y.name in (None, "") else y.name
        frames[0], label = inputs.with_column(frames[0], y.array, name, names)
        given: dict[str, Any] = {key: self._named(key, label) for key in ("categorical", "numeric")}
        if not hasattr(self, "feature_names_in_"):  # nothing is guessed of columns without names
            given["numeric"] = list(numbers.difference(given["categorical"]))
        roles = Roles(label=label, ignore=self._named("ignore"), counts=counts, **given)
        missing, not_missing = inputs.marks(self.missing), inputs.marks(self.not_missing)
        options = ReadOptions(missing=missing, not_missing=not_missing, large=self.large)
        with naming_arguments():
            roles = self._with_label(roles, inputs.natural(y), frames)
            tables, roles = inputs.weighted_tables(frames, weights, roles, options)
            match = self._relabeled(match_tables(*tables, roles), y)
            order = tuple(map(tidy, names))
            fitted = fit(replace(match, notices=(*notices, *match.notices), order=order), self)
        self._adopt(fitted.model, fitted)
        _warn(fitted.notices, 3)
        return self

    def _with_label(self, roles: Roles, labels: Array, tables: list[pd.DataFrame]) -> Roles:
        """The roles, with how to read these labels. It refuses what this estimator cannot fit."""
        raise NotImplementedError

    def _relabeled(self, match: Match, y: pd.Series) -> Match:
        return match

    def _adopt(self, model: TableModel, fitted: Fitted | None) -> None:
        """Set the attributes of a model: one just fitted, or one read from a file."""
        predictor = model.predictor
        self.table_model_, self._fit_result = model, fitted
        self.shared_columns_, self.labeled_columns_, self.auxiliary_columns_ = (
            [name for name in model.columns if name in {feature.name for feature in features}]
            for features in (predictor.shared, predictor.labeled_only, predictor.auxiliary)
        )
        if fitted:
            self.notices_ = list(map(with_arguments, fitted.notices))
            self.reweighted_ = fitted.members[0].recipe.reweight
        if len(predictor.models) > 1:
            return
        self.calibration_ = predictor.models[0].slope, predictor.models[0].offset
        terms, intercept = model.coefficients()
        self.intercept_: Any = intercept
        unused = [name for name in model.columns if name not in set(terms["column"])]
        zeros = pd.DataFrame({"column": unused, "coefficient": 0.0, "scaled": 0.0}, index=unused)
        terms = pd.concat([terms, zeros]) if unused else terms
        order = np.argsort(pd.Index(model.columns).get_indexer(terms["column"]), kind="stable")
        self.coefficients_ = terms.iloc[order].rename_axis(None)
        self.coef_ = self.coefficients_["coefficient"].to_numpy().copy()
        if fitted:
            (member,) = fitted.members
            self.solution_, self.slack_ = member.solution, member.slack
            self.cv_scores_, self.tuning_ = member.cv_scores, member.tuning

    def _fitted(self) -> Fitted:
        check_is_fitted(self)
        if self._fit_result is None:
            raise InputError("A model read from a file has no tables to work on. Fit it again.")
        return self._fit_result

    # New rows

    def _table(self, X: Any, y: Any = None) -> Table:
        """The model's columns of X, and its label if y is given. Only shared ones are needed."""
        check_is_fitted(self)
        X, model, names = as_pandas(X), self.table_model_, self._names()
        options, framed = model.options(ReadOptions()), isinstance(X, pd.DataFrame)
        if framed and hasattr(self, "feature_names_in_"):
            in_order = [name for name in names if name in X] == list(X.columns)
            if self._in_order and not (in_order and set(self.shared_columns_) <= set(map(tidy, X))):
                X = self._validated(X, reset=False)
            wanted = set(map(options.key, (*model.names[1:], *model.identifiers)))
            kept = X.loc[:, [options.key(name) in wanted for name in X.columns]]
            X = kept if kept.shape[1] else X
        elif columns := self._shared_only(X):
            X = pd.DataFrame(np.asarray(X), columns=columns).infer_objects()
        else:
            X = self._validated(X, reset=False)
        levels = {name_key(f.name): set(f.categories) for f in model.predictor.features}
        flags = [key for key, each in levels.items() if each == {"False", "True"}]
        X = inputs.like(X, [key for key, each in levels.items() if not each], flags)
        if y is not None:
            X = X.assign(**{model.label.name: self._label_cells(inputs.checked_labels(y, X)).array})
        return frame_table(X, "X", options)

    def _label_cells(self, y: pd.Series) -> pd.Series:
        return y

    def _shared_only(self, X: Any) -> list[str]:
        """The names of an array's columns, if it is as wide as the labeled table was."""
        names, shape, shared = self._names(), inputs.shape_of(X), self.shared_columns_
        if len(shape) != 2 or shape[1] >= len(names):
            return []
        first = names[: shape[1]]  # some may have been left out
        if set(shared) <= set(first) and set(first).isdisjoint(self.auxiliary_columns_):
            return first
        return shared if shape[1] == len(shared) else []

    def _scores(self, table: Table) -> Array:
        model = self.table_model_
        with naming_arguments():
            frame = model.read(table)
        _warn(model.notices(table, frame), 3)
        return model.predictor.scores(frame)

    def _complete_rows(self, X: Any, y: Any, sample_weight: Any) -> CompleteRows:
        fitted, X = self._fitted(), as_pandas(X)
        table = self._table(X, inputs.checked_labels(y, X).array)
        weights = inputs.checked_weights(sample_weight, X, "sample_weight")
        with naming_arguments():
            complete, notices = fitted.complete_rows(table, weights)
        _warn(notices, 3)
        return complete
