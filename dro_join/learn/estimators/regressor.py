"""The join as a scikit-learn regressor."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from dro_join.arrays import Array, finite_array
from dro_join.errors import InputError
from dro_join.learn.estimators import inputs
from dro_join.learn.estimators.base import JoinEstimator
from dro_join.learn.fit.fitting import Fitted
from dro_join.learn.fit.model_file import TableModel
from dro_join.learn.fit.roles import Roles
from dro_join.learn.fit.targets import NumberTarget
from dro_join.problem.losses import as_loss


@dataclass(kw_only=True, eq=False, repr=False)
class DataJoinRegressor(RegressorMixin, JoinEstimator):  # type: ignore[misc]
    """Linear regression on a labeled table and a table of extra columns, with a certificate.

    It is used as ``DataJoinClassifier`` is. The join is solved for y less its centre, divided by
    its spread: a mean and a standard deviation that wild values cannot move. So the unit of y does
    not matter.

    Parameters
    ----------
    loss : "huber", "absolute", dj.Huber(threshold) or dj.Quantile(level)
        They estimate the mean, the median, a mean that resists outliers, and that quantile.
        "huber" has a threshold of one spread; any other is in the units of y.
    kappa_label : float
        The cost of moving y by one spread.
    calibrate : bool
        Fit a slope and offset to the scores: by least squares for "huber", which keeps the mean,
        and otherwise under the loss. The certificate covers the uncalibrated model only.
    slack : "auto", a number, "cv" or a list of numbers
        More is more cautious. "cv" and a list choose by held-out loss.
    l1, l2, constraints, support, formulation, kappa_auxiliary, auxiliary_columns, reweight
        As in ``DataJoinClassifier``.
    categorical, numeric, ignore, missing, not_missing
        Likewise.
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
    tuning_, notices_, slack_, reweighted_, cv_scores_, table_model_
    shared_columns_, auxiliary_columns_, labeled_columns_
    """

    loss: Any = "huber"

    def predict(self, X: Any) -> Array:
        """The predicted y of each row. X needs the shared columns; other cells are imputed."""
        return self._scores(self._table(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² on the rows of X that have a value in y, weighted by ``sample_weight``."""
        table = self._table(X, y)
        truth = table[self.table_model_.label.name].numbers()
        known, weights = ~np.isnan(truth), inputs.checked_weights(sample_weight, X, "sample_weight")
        return float(
            r2_score(truth[known], self._scores(table)[known], sample_weight=weights[known])
        )

    def _with_label(self, roles: Roles, labels: Array, tables: list[pd.DataFrame]) -> Roles:
        if not as_loss(self.loss).real_label:
            raise InputError(
                f"The loss {str(self.loss)!r} is for classes. Use DataJoinClassifier, or the loss "
                "'huber', 'absolute' or a dj.Quantile."
            )
        if labels.dtype.kind not in "OUS":
            finite_array(labels, "y")
        elif not self.missing:
            raise InputError(
                f"y holds text, such as {str(labels[0])!r}. Turn it into numbers or, for classes, "
                "use DataJoinClassifier."
            )
        if len(labels) == 1:
            raise InputError("There is only 1 sample with a label. Give more.")
        return replace(roles, loss_needs="number")

    def _adopt(self, model: TableModel, fitted: Fitted | None) -> None:
        super()._adopt(model, fitted)
        if fitted and isinstance(target := fitted.sample.target, NumberTarget):
            self.y_centre_, self.y_spread_ = target.centre, target.scale
            self.loss_ = target.user_loss
