"""What the join's classifiers and its regressor share: from X and y to a certified model."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from dro_join.arrays import Array, count, flag, number
from dro_join.errors import InputError
from dro_join.learn.estimators.frames import as_pandas
from dro_join.learn.estimators.named_input import NamedInput
from dro_join.learn.estimators.stacking import stack_tables
from dro_join.learn.estimators.unstacking import (
    Layout,
    checked_labels,
    checked_weights,
    column_names,
    encode_tables,
    find_layout,
)
from dro_join.learn.fit.comparison import compare_held_out, compare_on, sweep_slacks
from dro_join.learn.fit.complete import CompleteRows
from dro_join.learn.fit.encoding import Feature, in_user_units
from dro_join.learn.fit.pairing import Donors
from dro_join.learn.fit.predictor import Predictor
from dro_join.learn.fit.restrictions import encoded_constraints, observed_support
from dro_join.learn.fit.samples import Sample
from dro_join.learn.fit.scores import Scoreboard
from dro_join.learn.fit.shift import Shift, detect_shift
from dro_join.learn.fit.targets import Target
from dro_join.learn.fit.training import FairnessPenalty, FitSettings, check_size, train
from dro_join.learn.fit.tuning import Tuning
from dro_join.problem.formulations import as_formulation

CV_SLACKS = (0.003, 0.01, 0.03, 0.1, 0.3)


class JoinEstimator(NamedInput):
    """A subclass has the parameters of ``DataJoinClassifier``, and says how y is read."""

    def fit_tables(
        self,
        labeled: Any,
        y: Any,
        auxiliary: Any,
        *,
        labeled_weight: Any = None,
        auxiliary_weight: Any = None,
    ) -> Self:
        """Fit to the two tables. Later tables are then read by column name.

        Parameters
        ----------
        labeled, y, auxiliary
            As for ``stack_tables``: the labeled table, its labels or their column's name, and
            the table with the extra columns.
        labeled_weight, auxiliary_weight : arrays, optional
            A weight for each row. A weight of 2 counts as the row given twice.

        Returns
        -------
        self
        """
        labeled, auxiliary = as_pandas(labeled), as_pandas(auxiliary)
        X, stacked = stack_tables(labeled, y, auxiliary)
        weights = [
            checked_weights(labeled_weight, len(labeled), "labeled_weight"),
            checked_weights(auxiliary_weight, len(auxiliary), "auxiliary_weight"),
        ]
        self.fit(X, stacked, np.concatenate(weights))
        self._table_columns = list(X.columns) if isinstance(X, pd.DataFrame) else None
        for member in fitted_members(self):
            member._table_columns = self._table_columns
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to stacked rows.

        Parameters
        ----------
        X, y
            As ``stack_tables`` returns them: NaN for an absent cell, and no label on an
            auxiliary row.
        sample_weight : array, optional
            A weight of 2 counts as the row given twice.

        Returns
        -------
        self
        """
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)  # an earlier fit may have had another number of classes
        self._table_columns = None
        frame = self._frame(X, reset=True)
        known, labels = checked_labels(y, frame)
        weights = checked_weights(sample_weight, len(frame), "sample_weight")
        target = self._find_target(labels, weights[known])
        coded = np.zeros(len(frame))
        coded[known] = self._coded(labels)
        named = self.auxiliary_columns
        if named is not None:
            named = column_names(
                frame, [named] if np.isscalar(named) else named, "auxiliary_columns"
            )
        layout, group, fairness = self._groups(frame, find_layout(frame, known, weights, named))
        most = self.max_pairs
        most = None if most is None else number(most, "max_pairs", low=1, infinite=True)
        sizes = int(layout.auxiliary_rows.sum()), int(layout.labeled_rows.sum())
        check_size(*sizes, self.formulation, most)
        shared, own, sample = encode_tables(frame, coded, weights, layout, large=most is not None)
        self._sample: Sample = replace(sample, group=group, target=target).sorted()
        seed = self.random_state
        self._seed = seed if isinstance(seed, int) else int(check_random_state(seed).randint(2**31))
        self._shift: Shift | None = None
        self.shared_columns_, self.auxiliary_columns_ = layout.shared, layout.auxiliary
        self._tuning_rows: CompleteRows | None = None
        self._fit_encoded(shared, own, self._checked_settings([*shared, *own], fairness))
        self._warn_if_constant()
        return self

    def compare(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> Scoreboard:
        """The model beside tuned baselines: on validation rows, or else on held-out labeled rows.

        Parameters
        ----------
        X, y, sample_weight : optional
            Complete rows, their labels and their weights. After a classifier's ``tune``, two more
            baselines use the tuning rows, so these must be other rows.

        Returns
        -------
        Scoreboard
            Print it for a table and a verdict.
        """
        check_is_fitted(self)
        if X is None and y is None:
            members = fitted_members(self)
            settings = [member._settings for member in members]
            found = compare_held_out(self._sample, settings, **self._folding())
            if members[0].cv_scores_:
                return replace(found, basis=found.basis + " The slack was chosen on the same rows.")
            return found
        scoring, model = self._labeled_rows(X, y, sample_weight), self.predictor_.model
        return compare_on(self._sample, model, scoring, self._tuning_rows, self._seed)

    def detect_shift(self) -> Shift:
        """A permutation test of whether both tables' shared columns come from one population."""
        if not hasattr(self, "_sample"):
            check_is_fitted(self)
        if self._shift is None:
            self._shift = detect_shift(self._sample, self._seed)
        return self._shift

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments unchanged, as scikit-learn requires."""
        for name in arguments.keys() - {"self", "__class__"}:
            setattr(self, name, arguments[name])

    def _find_target(self, labels: Array, weights: Array) -> Target:
        raise NotImplementedError

    def _coded(self, labels: Array) -> Array:
        """The labels as the target reads them."""
        raise NotImplementedError

    def _warn_if_constant(self) -> None:
        raise NotImplementedError

    def _groups(
        self, frame: Any, layout: Layout
    ) -> tuple[Layout, Array | None, FairnessPenalty | None]:
        return layout, None, None

    def _folding(self) -> dict[str, Any]:
        cv, shifted = count(self.cv, "cv", low=2), self.detect_shift().detected
        return {"shifted": shifted, "cv": cv, "seed": self._seed, "n_jobs": self.n_jobs}

    def _checked_settings(
        self, features: Sequence[Feature], fairness: FairnessPenalty | None
    ) -> FitSettings:
        name, supported = as_formulation(self.formulation).name, flag(self.support, "support")
        if supported and name != "exact":
            raise InputError(
                f"A support limits the adversary of 'exact' only, not of {name!r}. Pass "
                "formulation='exact' (--formulation exact), or leave the support out."
            )
        auto = isinstance(self.reweight, str) and self.reweight == "auto"
        scale = self._sample.target.scale
        settings = FitSettings(
            formulation=self.formulation,
            kappa_a=number(
                self.kappa_auxiliary, "kappa_auxiliary", low=0, above=True, infinite=True
            ),
            kappa_p=number(self.kappa_label, "kappa_label", low=0, above=True, infinite=True),
            l1=number(self.l1, "l1", low=0),
            l2=number(self.l2, "l2", low=0),
            constraints=encoded_constraints(self.constraints, features, self._names(), scale),
            support=observed_support(features, self._sample) if supported else None,
            reweight=self.detect_shift().detected if auto else flag(self.reweight, "reweight"),
            calibrate=flag(self.calibrate, "calibrate"),
            fairness=fairness,
            solver=self.solver,
            tol=self.tol,
            time_limit=self.time_limit,
            progress=self.progress,
            max_pairs=self.max_pairs,
        )
        if name != "matched" and not settings.reweight and self.detect_shift().detected:
            warnings.warn(
                f"The tables are shifted, and '{self.formulation}' must pair every row, however "
                "unlike. The model may be useless even with a closed certificate. Use "
                "reweight='auto' (--reweight auto), or the formulation 'matched'.",
                stacklevel=3,
            )
        return settings

    def _fit_encoded(
        self, shared: Sequence[Feature], own: Sequence[Feature], settings: FitSettings
    ) -> None:
        self.tuning_: Tuning | None = None
        self._train(shared, own, replace(settings, slack=self._choose_slack(settings)))

    def _choose_slack(self, settings: FitSettings) -> float | None:
        self.cv_scores_ = {}
        word = self.slack if isinstance(self.slack, str) else None
        if word == "auto":
            return None
        given = CV_SLACKS if word == "cv" else np.ravel(np.asarray(self.slack, dtype=object))
        slacks = [number(each, "slack, unless 'auto' or 'cv',", low=0) for each in given]
        if not slacks:
            raise InputError("slack is an empty list. Give a number, several, 'auto' or 'cv'.")
        if len(slacks) > 1:
            self.cv_scores_ = sweep_slacks(self._sample, settings, slacks, **self._folding())
        return min(self.cv_scores_, key=lambda s: self.cv_scores_[s].loss, default=slacks[0])

    def _train(
        self, shared: Sequence[Feature], own: Sequence[Feature], settings: FitSettings
    ) -> None:
        fit = train(self._sample, settings)
        self._settings, self.reweighted_ = settings, settings.reweight
        self.solution_, self.slack_ = fit.solution, fit.slack
        self.calibration_ = fit.slope, fit.offset
        self.predictor_ = Predictor(shared, own, fit.model, Donors.of(self._sample.merged()))
        columns = pd.Index(self._names())
        table, intercept = in_user_units([*shared, *own], fit.model.theta, fit.model.intercept)
        unused = list(columns.difference(table["column"]))
        zeros = pd.DataFrame({"column": unused, "coefficient": 0.0, "scaled": 0.0}, index=unused)
        table = pd.concat([table, zeros]) if unused else table
        order = np.argsort(columns.get_indexer(table["column"]), kind="stable")
        self.coefficients_ = table.iloc[order]
        self._set_coefficients(self.coefficients_["coefficient"].to_numpy().copy(), intercept)

    def _set_coefficients(self, coefficients: Array, intercept: float) -> None:
        """Set ``coef_`` and ``intercept_``, in scikit-learn's shapes for this kind of estimator."""
        raise NotImplementedError

    def _labeled_rows(self, X: Any, y: Any, sample_weight: Any) -> CompleteRows:
        """X's labeled rows, encoded."""
        rows = self._rows(X, stacklevel=4)
        known, labels = checked_labels(y, rows)
        weights = checked_weights(sample_weight, len(known), "sample_weight")[known]
        self._check_known(labels)
        return CompleteRows(rows[known], self._coded(labels), weights)

    def _check_known(self, labels: Array) -> None:
        """Refuse labels that the model could not have predicted."""

    def _rows(self, X: Any, *, stacklevel: int = 3) -> Array:
        check_is_fitted(self)
        completed = self.predictor_.complete(self._frame(X, reset=False))
        for message in completed.unseen:
            warnings.warn(message, stacklevel=stacklevel)
        return completed.rows


def fitted_members(estimator: JoinEstimator) -> list[JoinEstimator]:
    """The estimators that hold a ``solution_``: one for each of many classes, or else itself."""
    return list(getattr(estimator, "estimators_", [estimator]))
