"""Sparse Wasserstein learning as scikit-learn estimators."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from dro_join.api.notices import constant_expected
from dro_join.api.solving import solve
from dro_join.arrays import Array, flag, sigmoid, softplus
from dro_join.errors import InputError
from dro_join.learn.estimators.inputs import check_order, checked_weights
from dro_join.problem.inputs import Labeled
from dro_join.problem.sparse import SparseProblem


@dataclass(kw_only=True, eq=False, repr=False)
class _SparseRobust(BaseEstimator):  # type: ignore[misc]
    l1: float = 0.01
    radius: float = 0.01
    kappa: float = 1.0
    norm: float = 2
    fit_intercept: bool = True
    solver: Any = "fast"
    tol: float = 1e-6
    time_limit: float | None = None
    warm_start: bool = False

    def _checked(self, X: Any, y: Any, weights: Any, *, numeric: bool) -> tuple[Any, Array, Array]:
        check_order(X, y, "y")
        x, y = validate_data(self, X, y, accept_sparse="csr", dtype=float, y_numeric=numeric)
        return x, y, checked_weights(weights, X, "sample_weight")

    def _solve(self, x: Any, y: Array, weights: Array, **loss: Any) -> None:
        labeled = Labeled(x, y, radius=self.radius, kappa=self.kappa, weights=weights)
        problem = SparseProblem(
            labeled, l1=self.l1, norm=self.norm, fit_intercept=self.fit_intercept, **loss
        )
        start = getattr(self, "solution_", None) if flag(self.warm_start, "warm_start") else None
        with constant_expected():
            self.solution_ = solve(
                problem,
                "exact",
                solver=self.solver,
                tol=self.tol,
                time_limit=self.time_limit,
                start=start if start and start.problem.columns == problem.columns else None,
                progress=False,
            )
        self.n_iter_ = len(self.solution_.history.get("upper", ()))

    def _scores(self, X: Any) -> Array:
        check_is_fitted(self)
        x = validate_data(self, X, accept_sparse=("csr", "csc"), dtype=float, reset=False)
        return np.asarray(x @ self.coef_.ravel() + self.intercept_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class SparseRobustClassifier(ClassifierMixin, _SparseRobust):  # type: ignore[misc]
    """Wasserstein logistic regression with an ℓ₁ penalty, for two classes, with a certificate.

    Columns are used as given, so ``radius`` and ``l1`` are in their units: scale them first.

    Parameters
    ----------
    l1 : float
        The penalty λ on the mean loss; scikit-learn's C is 1/(λ·rows).
    radius : float
        How far the adversary may move a row, on average.
    kappa : float
        The cost of flipping a label; inf fixes the labels.
    norm : 1, 2 or inf
        The norm in which rows move.
    fit_intercept : bool
    solver, tol, time_limit
        As in ``dj.solve``.
    warm_start : bool
        Start each fit from the last.

    Attributes
    ----------
    coef_, intercept_ : arrays of shape (1, columns) and (1,)
        The log-odds of ``classes_[1]``. Unused columns have a coefficient of exactly 0.
    solution_ : Solution
        ``dj.verify`` rechecks it. It holds the training rows, and so does a pickled estimator.
    classes_, n_iter_, n_features_in_, feature_names_in_
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to dense or sparse rows. A weight of 2 counts as the row given twice."""
        x, y, weights = self._checked(X, y, sample_weight, numeric=False)
        check_classification_targets(y)
        classes = np.unique(y[weights > 0])
        if len(classes) > 2:
            raise InputError(
                f"Only binary classification is supported. y holds {len(classes)} classes; wrap "
                "the estimator in scikit-learn's OneVsRestClassifier."
            )
        self._solve(x, y == classes[-1], weights)
        model = self.solution_.model
        self.classes_ = classes
        self.coef_, self.intercept_ = np.array([model.theta]), np.array([model.intercept])
        return self

    def decision_function(self, X: Any) -> Array:
        """The log-odds of ``classes_[1]``."""
        return self._scores(X)

    def predict_proba(self, X: Any) -> Array:
        return sigmoid(np.outer(self._scores(X), [-1.0, 1.0]))

    def predict_log_proba(self, X: Any) -> Array:
        return -softplus(np.outer(self._scores(X), [1.0, -1.0]))

    def predict(self, X: Any) -> Array:
        index = (self._scores(X) > 0).astype(int)
        return np.asarray(self.classes_[index])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


@dataclass(kw_only=True, eq=False, repr=False)
class SparseRobustRegressor(RegressorMixin, _SparseRobust):  # type: ignore[misc]
    """Wasserstein linear regression with an ℓ₁ penalty, with a certificate.

    Columns are used as given, so ``radius`` and ``l1`` are in their units: scale them first.

    Parameters
    ----------
    loss : "squared" or "huber"
        With the squared loss and radius 0 this is the Lasso with alpha = l1/2.
    threshold : float
        Where the Huber loss turns linear, in the units of y.
    kappa : float
        The cost of moving y by one unit. The squared loss needs inf, which fixes y.
    l1, radius, norm, fit_intercept, solver, tol, time_limit, warm_start
        As in ``SparseRobustClassifier``.

    Attributes
    ----------
    coef_, intercept_ : array of shape (columns,), and float
    solution_, n_iter_, n_features_in_, feature_names_in_
    """

    loss: str = "squared"
    threshold: float = 1.0
    kappa: float = np.inf

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to dense or sparse rows. A weight of 2 counts as the row given twice."""
        if self.loss not in ("squared", "huber"):
            raise InputError(
                f"loss must be 'squared' or 'huber', not {self.loss!r}. For the logistic loss use "
                "SparseRobustClassifier."
            )
        x, y, weights = self._checked(X, y, sample_weight, numeric=True)
        self._solve(x, y, weights, loss=self.loss, threshold=self.threshold)
        self.coef_ = np.array(self.solution_.model.theta)
        self.intercept_ = self.solution_.model.intercept
        return self

    def predict(self, X: Any) -> Array:
        return self._scores(X)
