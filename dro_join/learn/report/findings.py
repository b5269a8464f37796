"""What fit and inspect found, as plain data: the source of their JSON, their text and the page."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from dro_join.arrays import Array
from dro_join.errors import InfeasibleError, InputError
from dro_join.learn.estimators.base import JoinEstimator, fitted_members
from dro_join.learn.estimators.classifiers import DataJoinClassifier
from dro_join.learn.estimators.workflow import audit_problem, encoded_sample, rows_used
from dro_join.learn.files.labels import Classes, SeveralClasses
from dro_join.learn.files.reading import Table
from dro_join.learn.fit.matching import Match, row_weights
from dro_join.learn.fit.model_file import TableModel
from dro_join.learn.fit.regression import weighted_quantile
from dro_join.learn.fit.samples import Sample
from dro_join.learn.fit.scores import Scoreboard
from dro_join.learn.fit.shift import Shift, transport_distance
from dro_join.learn.fit.tuning import FEWEST_PER_CLASS, has_auxiliary, tuning_half
from dro_join.learn.report import audits
from dro_join.learn.report.certificates import certificate, worst_case_curve
from dro_join.problem.model import Model
from dro_join.problem.problems import FairProblem
from dro_join.problem.transport.blocks import distances

DISTANCE_ROWS = 2000
_ROLES = ("label", "shared", "auxiliary", "group", "weight", "left out")


def tables(match: Match, labeled: str, auxiliary: str) -> dict[str, Any]:
    return {
        "labeled": {"path": labeled, "rows": len(match.labeled)},
        "auxiliary": {"path": auxiliary, "rows": len(match.auxiliary)},
        "label": match.label and {"column": match.label.name} | _label(match),
        "columns": [asdict(use) for use in sorted(match.uses, key=lambda u: _ROLES.index(u.role))],
        "notices": list(match.notices),
    }


def _label(match: Match) -> dict[str, Any]:
    label, y = match.label, match.y
    if isinstance(label, Classes):
        return {"negative": label.shown[0], "positive": label.shown[1], "positives": int(y.sum())}
    if isinstance(label, SeveralClasses):
        return {"classes": {name: int((y == k).sum()) for k, name in enumerate(label.classes)}}
    median = weighted_quantile(y, match.labeled_weight, 0.5)
    return {"least": float(y.min()), "median": median, "greatest": float(y.max())}


def overlap(sample: Sample, shift: Shift) -> dict[str, Any]:
    few = sample.at_most(DISTANCE_ROWS, DISTANCE_ROWS)
    return {
        "distance": transport_distance(distances(few.x_a, few.x_p, 2.0), few.u, few.v),
        "distance_basis": rows_used(few, sample),
        "shift": asdict(shift) | {"detected": shift.detected, "summary": str(shift)},
    }


class Study:
    """A fitted estimator, examined. What cannot be examined leaves a line in ``notices``."""

    def __init__(self, match: Match, estimator: JoinEstimator, model: TableModel) -> None:
        self.match, self.estimator, self.model = match, estimator, model
        self.notices: list[str] = []
        self.audited: tuple[FairProblem, Model, str] | None = None
        self._tuned_on: Array | None = None

    def tune(self, validation: Table, weight: str | None) -> TableModel:
        """Tune a classifier on half of the complete rows, and return the model that results.

        ``findings``, given the same table, then scores on the other rows only.
        """
        classifier, predictor = self.estimator, self.model.predictor
        if not isinstance(classifier, DataJoinClassifier):
            return self.model
        frame, y, weights = self._read(validation, weight)
        frame = predictor.without_unseen(frame)
        usable = ~np.isnan(y) & (weights > 0) & has_auxiliary(predictor, frame)
        rows = np.column_stack([predictor.complete(frame).rows, weights])
        if not (half := tuning_half(rows, y, usable, len(classifier.classes_))).any():
            self.notices.append(
                f"{validation.path} was not used for tuning, which needs {2 * FEWEST_PER_CLASS} "
                "rows of each class with a label and auxiliary values."
            )
            return self.model
        classifier.tune(frame[half], y[half], weights[half] / weights[half].mean())
        if any(each.solution_.status == "interrupted" for each in fitted_members(classifier)):
            raise KeyboardInterrupt
        self.model = replace(self.model, predictor=classifier.predictor_)
        self._tuned_on = half
        return self.model

    def findings(
        self, validation: Table | None, weight: str | None, *, curve: bool
    ) -> dict[str, Any]:
        """What concerns one certified model is under "models" if there is one for each class."""
        comparison = self._comparison(validation, weight)
        models = [self._examine(each, curve) for each in fitted_members(self.estimator)]
        own = models[0]
        if isinstance(label := self.model.label, SeveralClasses):
            named = zip(label.classes, models, strict=True)
            own = {"models": [{"class": name} | each for name, each in named]}
        return {
            **overlap(self.estimator._sample, self.estimator.detect_shift()),
            **own,
            "comparison": asdict(comparison) | {"verdict": comparison.verdict},
            "audit": self._audit(),
        }

    def _examine(self, member: JoinEstimator, curve: bool) -> dict[str, Any]:
        terms, tuning = member.coefficients_.reset_index(names="term"), member.tuning_
        used = terms["column"].isin([feature.name for feature in member.predictor_.features])
        shown = ("log_loss", "accuracy", "loss", "mean_absolute_error")
        sample = member._sample
        return {
            "certificate": certificate(member, sample),
            "coefficients": terms[used].to_dict("records"),
            "user_intercept": float(np.ravel(member.intercept_)[0]),
            "cross_validation": [
                {"slack": slack} | {k: v for k in shown if (v := vars(score).get(k)) is not None}
                for slack, score in member.cv_scores_.items()
            ],
            "tuning": tuning and asdict(tuning) | {"summary": str(tuning)},
            "worst_case": worst_case_curve(member, sample) if curve else None,
        }

    def _comparison(self, table: Table | None, weight: str | None) -> Scoreboard:
        if table is None:
            return self.estimator.compare()
        frame, y, weights = self._read(table, weight)
        completed = self.model.predictor.complete(frame[~np.isnan(y)])
        notices = completed.unseen + completed.imputed + completed.unusual
        if np.isnan(y).all():
            raise InputError(f"{table.path} has no labels to score on. Leave out --validation.")
        if lost := int(np.isnan(y).sum()):
            notices.append(f"{lost:,} rows have no label and were not scored.")
        self.notices += [*table.notices, *(f"{table.path}: {notice}" for notice in notices)]
        frame = self.model.predictor.without_unseen(frame)
        if self._tuned_on is None:
            return self.estimator.compare(frame, y, weights)
        others = ~self._tuned_on
        found = self.estimator.compare(frame[others], y[others], weights[others])
        return replace(found, basis=f"{found.basis} None of them was tuned on.")

    def _read(self, table: Table, weight: str | None) -> tuple[pd.DataFrame, Array, Array]:
        y = self.model.label.read(table[self.model.label.name])
        return self.model.read(table), y, row_weights(table, weight)

    def _audit(self) -> dict[str, Any] | None:
        if (group := self.model.group) is None:
            return None
        match, predictor = self.match, self.model.predictor
        members = match.auxiliary[group.name].to_numpy()
        weights = match.labeled_weight, match.auxiliary_weight
        sample = encoded_sample(
            predictor, match.labeled, match.y, match.auxiliary, members, weights
        )
        try:
            problem, model, basis = audit_problem(sample, predictor, group.name)
            found = audits.describe(group, basis) | audits.audit(problem, model)
        except (InputError, InfeasibleError) as error:
            self.notices.append(f"The model could not be audited: {error}")
            return None
        self.audited = problem, model, basis
        return found
