"""The join as a scikit-learn classifier."""

import copy
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets

from dro_join.arrays import Array, sigmoid
from dro_join.errors import InputError
from dro_join.learn.estimators.base import JoinEstimator
from dro_join.learn.estimators.unstacking import checked_labels, checked_weights
from dro_join.learn.files.cells import listed
from dro_join.learn.fit.complete import CompleteRows
from dro_join.learn.fit.encoding import Feature
from dro_join.learn.fit.one_vs_rest import OneVsRest, log_probabilities
from dro_join.learn.fit.targets import ClassTarget
from dro_join.learn.fit.training import FitSettings
from dro_join.learn.fit.tuning import check_enough, has_auxiliary, tune
from dro_join.problem.losses import as_loss
from dro_join.problem.model import Model


def _has_probabilities(classifier: "DataJoinClassifier") -> bool:
    """A hinge's scores are log-odds only once they are calibrated."""
    return bool(classifier.calibrate) or str(classifier.loss) == "logistic"


class DataJoinClassifier(ClassifierMixin, JoinEstimator):  # type: ignore[misc]
    """A linear classifier on a labeled table and a table of extra columns, with a certificate.

    Call ``fit_tables`` with the two tables, or ``fit`` with the (X, y) of ``stack_tables``, where
    a missing label marks an auxiliary row. Columns are scaled, encoded and imputed here.
    More than two classes are fitted one against the rest, each with its own certificate.

    Parameters
    ----------
    loss : "logistic" or "hinge"
        The hinge gives probabilities only if it is calibrated.
    l1, l2 : float
        The penalty l1·‖θ‖₁ + (l2/2)·‖θ‖², on the coefficients of the scaled columns.
    constraints : dict, SciPy's Bounds or LinearConstraint, or a list of those two, optional
        On ``coef_``, in the user's units. A dict gives terms their (lower, upper) limits, as in
        ``{"age": (0, None)}``. Calibration keeps to them.
    support : bool
        Keep the adversary of "exact" within each column's range and categories. Distances are
        then measured in the 1-norm.
    formulation : "matched", "exact", "relaxed" or a settings object such as ``dj.Matched(k=3)``
        The string "matched" pairs rows by the columns that matter to the label.
    slack : "auto", a number, "cv" or a list of numbers
        How far the radii exceed the least that is feasible; more is more cautious. "cv" and a
        list choose by held-out log loss.
    kappa_auxiliary, kappa_label : float
        The cost of moving the auxiliary columns by one unit, and of flipping a label.
    auxiliary_columns : list of names or positions, optional
        By default, the columns that most labeled rows lack.
    reweight : bool or "auto"
        Weight labeled rows by the share of auxiliary rows nearest to them; "auto" does so if
        ``detect_shift`` finds a shift.
    calibrate : bool
        Fit a slope and offset to the scores. The certificate covers the uncalibrated model, and
        its formulation, only.
    cv, n_jobs, random_state
        Folds, joblib workers and seed, for choosing a slack and for ``compare``.
    solver, tol, time_limit, progress
        As in ``dj.solve``. "auto" is "fast", or "conic" for far more columns than rows and for
        the problems that only it takes.
    max_pairs : float, optional
        Replaces the limit on auxiliary × labeled rows, and lifts those on columns and cells.

    Attributes
    ----------
    solution_ : Solution
        The certified solution, on the encoded columns; ``dj.verify`` rechecks it.
    coefficients_ : DataFrame
        For each term, its ``coefficient`` in the user's units, and ``scaled`` by its spread.
    coef_, intercept_ : arrays of shape (1, terms) and (1,)
        The calibrated score in the user's units, in the order of X's columns.
    calibration_ : (slope, offset)
    tuning_ : Tuning or None
        What ``tune`` tried and chose; print it for a summary.
    estimators_ : list of DataJoinClassifier
        For more than two classes only: each class's classifier, for which it is True and the rest
        False. They then hold ``solution_``, ``calibration_``, ``tuning_``, ``slack_`` and
        ``cv_scores_``; ``coef_`` and ``intercept_`` have a row for each, and ``coefficients_`` is
        indexed by class and term.
    slack_, reweighted_, cv_scores_, shared_columns_, auxiliary_columns_, classes_
    """

    def __init__(
        self,
        *,
        loss: Any = "logistic",
        l1: float = 0.0,
        l2: float = 0.0,
        constraints: Any = None,
        support: bool = False,
        formulation: Any = "matched",
        slack: Any = "auto",
        kappa_auxiliary: float = 2.0,
        kappa_label: float = np.inf,
        auxiliary_columns: Any = None,
        reweight: bool | str = False,
        calibrate: bool = True,
        cv: int = 5,
        n_jobs: int | None = None,
        random_state: Any = 0,
        solver: Any = "auto",
        tol: float = 1e-6,
        time_limit: float | None = None,
        progress: Any = False,
        max_pairs: float | None = None,
    ) -> None:
        self._keep(locals())

    def tune(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Refit a fitted model with the slack and the plan that do best on complete rows.

        Two tables cannot show how the label depends on the auxiliary columns once the shared ones
        are known, and complete rows can. They guide which rows "matched" pairs, and join neither
        table. Score the result on other rows.

        Parameters
        ----------
        X, y, sample_weight
            Rows as for ``predict``, their labels and their weights. Rows with no label or no
            auxiliary value are not used. Each class needs ten that are.

        Returns
        -------
        self
            With a new ``solution_``, and the record of the choice in ``tuning_``.
        """
        complete = self._labeled_rows(X, y, sample_weight)
        seen = has_auxiliary(self.predictor_, self._frame(X, reset=False))
        complete = complete.subset(seen[checked_labels(y, seen)[0]] & (complete.weights > 0))
        parts = [replace(complete, y=signs) for signs in self._sample.target.parts(complete.y)]
        for part in parts:
            check_enough(part)
        if len(parts) == 1:
            self._tune(complete)
        else:
            for member, part in zip(self.estimators_, parts, strict=True):
                member._tune(part)
            self._gather()
        self._tuning_rows = complete
        self._warn_if_constant()
        return self

    def decision_function(self, X: Any) -> Array:
        """The calibrated score of each row.

        Parameters
        ----------
        X : DataFrame or array
            It needs the shared columns. Missing auxiliary cells come from the nearest rows.

        Returns
        -------
        array of shape (rows,), or (rows, classes) for more than two classes
            The log-odds of ``classes_[1]``, or of each class against the rest.
        """
        rows = self._rows(X)
        return self.predictor_.model.decision_function(rows)

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        """The (rows, classes) probabilities of ``classes_``, for X as in ``decision_function``.

        With more than two, each class's probability against the rest is divided by their sum.
        """
        scores = self.decision_function(X)
        if scores.ndim > 1:
            return np.asarray(np.exp(log_probabilities(scores)))
        return np.column_stack([sigmoid(-scores), sigmoid(scores)])

    def predict(self, X: Any) -> Array:
        """Each row's likeliest class, for X as in ``decision_function``."""
        return self._likeliest(self.decision_function(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the rows of X that have a label in y, weighted by ``sample_weight``."""
        predicted = self.predict(X)
        known, labels = checked_labels(y, predicted)
        weights = checked_weights(sample_weight, len(known), "sample_weight")
        return float(np.average(predicted[known] == labels, weights=weights[known]))

    def _likeliest(self, scores: Array) -> Array:
        chosen = scores.argmax(axis=1) if scores.ndim > 1 else (scores > 0).astype(int)
        return np.asarray(self.classes_[chosen])

    def _find_target(self, labels: Array, weights: Array) -> ClassTarget:
        if (loss := as_loss(self.loss)).real_label:
            raise InputError(
                f"The loss {str(loss)!r} is for numbers. Use DataJoinRegressor, or the loss "
                "'logistic' or 'hinge'."
            )
        if labels.dtype.kind == "f" and np.isinf(labels).any():
            raise InputError("Input y contains infinity. Mark unlabeled rows with NaN.")
        if labels.dtype.kind == "f" and len(np.unique(labels)) > 2 and (labels % 1).any():
            raise InputError(
                "Unknown label type: y is continuous. To predict a number, use DataJoinRegressor; "
                "if these are classes, give them as text or whole numbers."
            )
        if labels.dtype.kind != "f":
            check_classification_targets(labels)
        self.classes_: Array = np.unique(labels[weights > 0])
        if len(self.classes_) < 2:
            raise InputError(
                "y has only one class among rows of positive weight. Add the other class."
            )
        return ClassTarget(loss=loss, classes=len(self.classes_))

    def _coded(self, labels: Array) -> Array:
        if len(self.classes_) == 2:
            return np.where(labels == self.classes_[1], 1.0, -1.0)
        return np.searchsorted(self.classes_, labels).astype(float)

    def _check_known(self, labels: Array) -> None:
        if stray := set(labels.tolist()) - set(self.classes_.tolist()):
            raise InputError(
                f"y holds {listed(stray)}, not among {listed(self.classes_)}. Recode it."
            )

    def _fit_encoded(
        self, shared: Sequence[Feature], own: Sequence[Feature], settings: FitSettings
    ) -> None:
        if len(self.classes_) == 2:
            super()._fit_encoded(shared, own, settings)
            return
        members = []
        for part in self._sample.parts():
            member = copy.copy(self)  # it shares the parameters and the encoding
            member.classes_, member._sample = np.array([False, True]), part
            member._fit_encoded(shared, own, settings)
            if member.solution_.status == "interrupted":
                raise KeyboardInterrupt  # the remaining classes have no model to return
            members.append(member)
        self.estimators_: list[Self] = members
        self._gather()

    def _gather(self) -> None:
        """Make one model of those of ``estimators_``."""
        members = self.estimators_
        models = [m.predictor_.model for m in members if isinstance(m.predictor_.model, Model)]
        self.predictor_ = replace(members[0].predictor_, model=OneVsRest(tuple(models)))
        self.reweighted_ = members[0].reweighted_
        self.coefficients_ = pd.concat(
            [m.coefficients_ for m in members], keys=self.classes_, names=["class", "term"]
        )
        self.coef_: Array = np.vstack([member.coef_ for member in members])
        self.intercept_: Array = np.concatenate([member.intercept_ for member in members])

    def _set_coefficients(self, coefficients: Array, intercept: float) -> None:
        self.coef_, self.intercept_ = coefficients[None], np.array([intercept])

    def _tune(self, complete: CompleteRows) -> None:
        slack = self.slack_ if self.tuning_ is None else self.tuning_.trials[0].slack
        untuned = replace(self._settings, slack=slack, guide=None, seed=self._seed)
        slacks = None if isinstance(self.slack, str) else list(self.cv_scores_)
        settings, tuning = tune(self._sample, untuned, complete, slacks, self.n_jobs)
        self._train(self.predictor_.shared, self.predictor_.auxiliary, settings)
        self.tuning_, self._tuning_rows = tuning, complete

    def _warn_if_constant(self) -> None:
        rows = np.hstack([self._sample.x_a, self._sample.a])
        if len(np.unique(self._likeliest(self.predictor_.model.decision_function(rows)))) == 1:
            warnings.warn(
                "The model predicts only one class for every auxiliary row. Try a smaller slack "
                "or another formulation; if one class is rare, rank rows by their probability.",
                stacklevel=3,
            )
