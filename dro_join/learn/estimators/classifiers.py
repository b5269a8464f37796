"""The join as scikit-learn classifiers."""

import copy
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets

from dro_join.arrays import Array
from dro_join.errors import InputError
from dro_join.learn.estimators import inputs
from dro_join.learn.estimators.base import JoinEstimator
from dro_join.learn.files.cells import listed, name_key, tidy
from dro_join.learn.files.labels import Classes
from dro_join.learn.fit.fitting import Fitted
from dro_join.learn.fit.matching import Match
from dro_join.learn.fit.model_file import TableModel
from dro_join.learn.fit.roles import Roles
from dro_join.learn.fit.scores import likeliest, probabilities
from dro_join.learn.fit.settings import FairSettings
from dro_join.problem.losses import as_loss


def _has_probabilities(classifier: "DataJoinClassifier") -> bool:
    """A hinge's scores are log-odds only once they are calibrated."""
    return bool(classifier.calibrate) or str(classifier.loss) == "logistic"


@dataclass(kw_only=True, eq=False, repr=False)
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
    categorical, numeric, ignore : lists of names or positions, optional
        Columns whose numbers are codes; columns to use as numbers even if they look like
        identifiers; and columns to leave out.
    missing, not_missing : dict, optional
        For each column, the label included, a value or a list: those that mean "missing", as in
        ``{"income": 9999999}``, and those that only look so. A list of values is for every column.
    reweight : bool or "auto"
        Weight labeled rows by the share of auxiliary rows nearest to them; "auto" does so if
        ``detect_shift`` finds a shift.
    calibrate : bool
        Fit a slope and offset to the scores. The certificate covers the uncalibrated model, and
        its formulation, only.
    cv, n_jobs, random_state
        Folds, joblib workers and seed, for choosing a slack and for ``compare``.
    solver, tol, progress
        As in ``dj.solve``.
    time_limit : float, optional
        Seconds for one call of ``fit``, ``tune`` or ``compare``.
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
    notices_ : list of str
        What the fit guessed, left out or doubts. Those that ask for action were warnings too.
    shared_columns_, auxiliary_columns_, labeled_columns_
        The last are those that only the labeled table has.
    slack_, reweighted_, cv_scores_, classes_, table_model_
    """

    loss: Any = "logistic"

    def decision_function(self, X: Any) -> Array:
        """Each row's log-odds of ``classes_[1]`` or, for more classes, of each against the rest.

        X needs the shared columns. Other missing cells are imputed from them by regression.
        """
        return self._scores(self._table(X))

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        """The (rows, classes) probabilities of ``classes_``, for X as in ``decision_function``.

        With more than two, each class's probability against the rest is divided by their sum.
        """
        return probabilities(self._scores(self._table(X)))

    def predict(self, X: Any) -> Array:
        """Each row's likeliest class, for X as in ``decision_function``."""
        chosen = likeliest(self._scores(self._table(X)))
        return np.asarray(self.classes_[chosen])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the rows of X that have a label in y, weighted by ``sample_weight``."""
        table, label = self._table(X, y), self.table_model_.label
        assert isinstance(label, Classes)
        truth = label.read(table[label.name], other=-1)
        weights = inputs.checked_weights(sample_weight, X, "sample_weight") * ~np.isnan(truth)
        return float(np.average(likeliest(self._scores(table)) == truth, weights=weights))

    def _with_label(self, roles: Roles, labels: Array, tables: list[pd.DataFrame]) -> Roles:
        if (loss := as_loss(self.loss)).real_label:
            raise InputError(
                f"The loss {str(loss)!r} is for numbers. Use DataJoinRegressor, or the loss "
                "'logistic' or 'hinge'."
            )
        if labels.dtype.kind != "f":
            check_classification_targets(labels)
        elif np.isinf(labels).any():
            raise InputError("Input y contains infinity. Mark unlabeled rows with NaN.")
        elif len(np.unique(labels)) > 2 and (labels % 1).any():
            raise InputError(
                "Unknown label type: y is continuous. To predict a number, use DataJoinRegressor; "
                "if these are classes, give them as text or whole numbers."
            )
        if len(np.unique(labels)) < 2:
            raise InputError("y has only one class among rows of positive weight. Add the other.")
        return replace(roles, loss_needs="classes")

    def _relabeled(self, match: Match, y: pd.Series) -> Match:
        """The match with its classes in scikit-learn's order, which ``classes_`` then has."""
        label, y = match.label, y.iloc[match.labeled.index]
        assert isinstance(label, Classes)
        found, first, codes = np.unique(match.y.astype(int), return_index=True, return_inverse=True)
        if len(found) < len(label.shown):
            return match  # a class has lost its rows, and the fit says which
        self.classes_, rank = np.unique(inputs.natural(y.iloc[first]), return_inverse=True)
        label = Classes(label.name, tuple((label.shown[k],) for k in np.argsort(rank)))
        return replace(match, label=label, y=rank[codes].astype(float))

    def _label_cells(self, y: pd.Series) -> pd.Series:
        """Labels that equal a class, as 1 equals True, under that class's name."""
        label = self.table_model_.label
        assert isinstance(label, Classes)
        names = y.astype(object).map(dict(zip(self.classes_.tolist(), label.shown, strict=True)))
        return y.astype(object).where(names.isna(), names)

    def _adopt(self, model: TableModel, fitted: Fitted | None) -> None:
        super()._adopt(model, fitted)
        if len(model.predictor.models) == 1:
            self.coef_, self.intercept_ = self.coef_[None], np.array([self.intercept_])
            return
        members = []
        for k, each in enumerate(model.predictor.models):
            member = copy.copy(self)  # it shares the parameters and the encoding
            member.__dict__.pop("estimators_", None)
            member.classes_ = np.array([False, True])
            own = replace(
                model,
                predictor=replace(model.predictor, models=[each]),
                label=Classes(model.label.name, (("False",), ("True",))),
            )
            member._adopt(own, fitted and fitted.part(k, own))
            members.append(member)
        self.estimators_ = members
        self.coefficients_ = pd.concat(
            [member.coefficients_ for member in members],
            keys=self.classes_,
            names=["class", "term"],
        )
        self.coef_ = np.vstack([member.coef_ for member in members])
        self.intercept_ = np.concatenate([member.intercept_ for member in members])


@dataclass(kw_only=True, eq=False, repr=False)
class FairDataJoinClassifier(FairSettings, DataJoinClassifier):
    """The join with a penalty on the gap between two groups, known only in the auxiliary table.

    The gap is in the mean log-probability given to true positives. Auxiliary columns other than
    the group count as shared, the labeled rows taking them from their nearest auxiliary rows; the
    certificate is for the tables so completed. There are two classes, and the loss is logistic.
    Other parameters are ``DataJoinClassifier``'s, without ``loss`` and ``support``.

    Parameters
    ----------
    group : name or position, optional
        The column of two values; by default the only auxiliary column. ``groups_`` lists them.
    eta : "auto" or float
        The penalty's weight. It must be smaller than each group's share of positive rows; "auto"
        is half the smaller share. ``solution_.problem.eta`` is the value used.
    two_sided : bool
        Penalise a gap in either direction. Otherwise a positive eta favours ``groups_[0]``.
    use_group : bool
        Whether the model may have a coefficient for the group.
    """

    group: Any = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _with_label(self, roles: Roles, labels: Array, tables: list[pd.DataFrame]) -> Roles:
        roles = super()._with_label(roles, labels, tables)
        labeled, auxiliary = tables
        if len(np.unique(labels)) > 2 and not self.missing:
            return roles  # which the fit refuses
        known = {*map(name_key, [*labeled, roles.label, *roles.ignore])}
        own = [str(name) for name in auxiliary if name_key(name) not in known]
        if not (named := self._named("group") or own):
            warnings.warn(
                "X has no group column, so no fairness penalty was applied. Name it with group=.",
                stacklevel=4,
            )
            self.groups_ = np.array([])
            return roles
        if len(named) > 1:
            raise InputError(f"Say which of {listed(named)} is the group, with group=.")
        column = auxiliary.rename(columns=name_key).get(name_key(named[0]), pd.Series())
        self.groups_ = np.unique(inputs.natural(column))
        if len(self.groups_) != 2:
            raise InputError(
                f"The group {named[0]!r} must take two values in the auxiliary table, but takes "
                f"{listed(self.groups_)}. Recode it, for example as column == value."
            )
        return replace(roles, group=named[0], group_value=tidy(self.groups_.tolist()[1]))
