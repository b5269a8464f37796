"""The fair join as a scikit-learn classifier."""

import warnings
from typing import Any

import numpy as np

from dro_join.arrays import Array, flag, number
from dro_join.errors import InputError
from dro_join.learn.estimators.classifiers import DataJoinClassifier
from dro_join.learn.estimators.stacking import known_labels
from dro_join.learn.estimators.unstacking import Layout, column_names
from dro_join.learn.files.cells import listed
from dro_join.learn.fit.targets import ClassTarget
from dro_join.learn.fit.training import FairnessPenalty


class FairDataJoinClassifier(DataJoinClassifier):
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

    loss, support = "logistic", False  # the fair problem takes no other

    def __init__(
        self,
        *,
        group: Any = None,
        eta: Any = "auto",
        two_sided: bool = True,
        use_group: bool = False,
        l1: float = 0.0,
        l2: float = 0.0,
        constraints: Any = None,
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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _find_target(self, labels: Array, weights: Array) -> ClassTarget:
        target = super()._find_target(labels, weights)
        if target.classes > 2:
            raise InputError(
                "Only binary classification is supported with a fairness penalty, which compares "
                f"the groups' positives. y holds {listed(self.classes_)}; merge them into two."
            )
        return target

    def _groups(
        self, frame: Any, layout: Layout
    ) -> tuple[Layout, Array | None, FairnessPenalty | None]:
        auto = isinstance(self.eta, str) and self.eta == "auto"
        fairness = FairnessPenalty(
            eta=None if auto else number(self.eta, "eta, unless 'auto',"),
            two_sided=flag(self.two_sided, "two_sided"),
            use_group=flag(self.use_group, "use_group"),
        )
        if self.group is None and not layout.auxiliary:
            warnings.warn(
                "X has no group column, so no fairness penalty was applied. Name it with group=.",
                stacklevel=3,
            )
            self.groups_ = np.array([])
            return layout, None, None
        if self.group is None and len(layout.auxiliary) > 1:
            raise InputError(f"Say which of {listed(layout.auxiliary)} is the group, with group=.")
        (name,) = (
            layout.auxiliary if self.group is None else column_names(frame, [self.group], "group")
        )
        rows = layout.auxiliary_rows & frame[name].notna().to_numpy()
        if lost := int(layout.auxiliary_rows.sum() - rows.sum()):
            warnings.warn(f"Left out {lost:,} auxiliary rows with no {name!r}.", stacklevel=3)
        values = known_labels(frame[name][rows])[1]
        self.groups_, group = np.unique(values, return_inverse=True)
        if len(self.groups_) != 2:
            raise InputError(
                f"The group {name!r} must take two values, but takes {listed(self.groups_)}. "
                "Recode it, for example as column == value."
            )
        shared, own = ([c for c in part if c != name] for part in (layout.shared, layout.auxiliary))
        if not shared:
            raise InputError(f"The group {name!r} is the only shared column. Add another.")
        own += [name] if fairness.use_group else []
        return Layout(shared, own, layout.labeled_rows, rows), group.astype(float), fairness
