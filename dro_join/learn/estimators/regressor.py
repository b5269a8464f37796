"""The join as a scikit-learn regressor."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from dro_join.arrays import Array, finite_array
from dro_join.errors import InputError
from dro_join.learn.estimators.base import JoinEstimator
from dro_join.learn.fit.logistic import FLAT
from dro_join.learn.fit.targets import NumberTarget
from dro_join.problem.losses import as_loss


class DataJoinRegressor(RegressorMixin, JoinEstimator):  # type: ignore[misc]
    """Linear regression on a labeled table and a table of extra columns, with a certificate.

    It is used as ``DataJoinClassifier`` is. The join is solved for y less its median, divided by
    its spread: the median absolute deviation, scaled to match a standard deviation. So the unit
    of y does not matter.

    Parameters
    ----------
    loss : "huber", "absolute", dj.Huber(threshold) or dj.Quantile(level)
        They estimate a mean that resists outliers, the median, and that quantile. A threshold is
        in the units of y; the word "huber" takes one spread.
    kappa_label : float
        The cost of moving y by one spread.
    calibrate : bool
        Fit a slope and offset to the scores, under the same loss. The certificate covers the
        uncalibrated model, and its formulation, only.
    slack : "auto", a number, "cv" or a list of numbers
        More is more cautious. "cv" and a list choose by held-out loss.
    l1, l2, constraints, support, formulation, kappa_auxiliary, auxiliary_columns, reweight
        As in ``DataJoinClassifier``.
    cv, n_jobs, random_state, solver, tol, time_limit, progress, max_pairs
        Likewise.

    Attributes
    ----------
    solution_ : Solution
        The certified solution, on the encoded columns and the scaled y; ``dj.verify`` rechecks it.
    y_centre_, y_spread_ : float
        The scaled y is (y − y_centre_)/y_spread_.
    loss_
        The loss, for residuals in the units of y.
    coefficients_ : DataFrame
        For each term, its ``coefficient`` in the user's units, and ``scaled`` by its spread.
    coef_, intercept_ : array of shape (terms,), and float
        The prediction in the user's units, in the order of X's columns.
    calibration_ : (slope, offset)
        The prediction is slope × the certified model's score + offset. Without calibration they
        are the spread and the centre.
    slack_, reweighted_, cv_scores_, shared_columns_, auxiliary_columns_
    """

    def __init__(
        self,
        *,
        loss: Any = "huber",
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

    def predict(self, X: Any) -> Array:
        """The predicted y of each row.

        Parameters
        ----------
        X : DataFrame or array
            It needs the shared columns. Missing auxiliary cells come from the nearest rows.

        Returns
        -------
        array of shape (rows,)
        """
        rows = self._rows(X)
        return self.predictor_.model.decision_function(rows)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² on the rows of X that have a value in y, weighted by ``sample_weight``."""
        scored = self._labeled_rows(X, y, sample_weight)
        predicted = self.predictor_.model.decision_function(scored.rows)
        return float(r2_score(scored.y, predicted, sample_weight=scored.weights))

    def _find_target(self, labels: Array, weights: Array) -> NumberTarget:
        if not as_loss(self.loss).real_label:
            raise InputError(
                f"The loss {str(self.loss)!r} is for classes. Use DataJoinClassifier, or the loss "
                "'huber', 'absolute' or a dj.Quantile."
            )
        if not (used := weights > 0).any():
            raise InputError("Every labeled row has a weight of zero. Give some a weight.")
        target = NumberTarget.of(self.loss, self._coded(labels)[used], weights[used])
        self.y_centre_, self.y_spread_, self.loss_ = target.centre, target.scale, target.user_loss
        return target

    def _coded(self, labels: Array) -> Array:
        if labels.dtype.kind in "OUS" and isinstance(labels[0], str | bytes):
            raise InputError(
                f"y holds text, such as {str(labels[0])!r}. Turn it into numbers or, for classes, "
                "use DataJoinClassifier."
            )
        return finite_array(labels, "y")

    def _set_coefficients(self, coefficients: Array, intercept: float) -> None:
        self.coef_, self.intercept_ = coefficients, intercept

    def _warn_if_constant(self) -> None:
        sample = self._sample
        predicted = self.predictor_.model.decision_function(np.hstack([sample.x_a, sample.a]))
        if np.ptp(predicted) <= FLAT * self.y_spread_ and np.ptp(sample.y) > 0:
            warnings.warn(
                "The model predicts the same value for every auxiliary row. Try a smaller slack or "
                "penalty, or another formulation.",
                stacklevel=3,
            )
