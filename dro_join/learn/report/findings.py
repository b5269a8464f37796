"""What fit and inspect found, as plain data: the source of their JSON, their text and the page."""

from dataclasses import asdict
from typing import Any

import numpy as np

from dro_join.learn.files.labels import Classes, SeveralClasses
from dro_join.learn.fit.fitting import Fitted
from dro_join.learn.fit.matching import Match
from dro_join.learn.fit.samples import Sample
from dro_join.learn.fit.scores import Scoreboard
from dro_join.learn.fit.settings import Deadline
from dro_join.learn.fit.shift import Shift, transport_distance
from dro_join.learn.report.certificates import certificate, rows_used, worst_case_curve

Findings = dict[str, Any]
DISTANCE_ROWS = 2000
_ROLES = ("label", "shared", "labeled", "auxiliary", "group", "weight", "left out")


def tables(match: Match, labeled: str, auxiliary: str) -> Findings:
    return {
        "labeled": {"path": labeled, "rows": len(match.labeled)},
        "auxiliary": {"path": auxiliary, "rows": len(match.auxiliary)},
        "label": match.label and {"column": match.label.name} | _label(match),
        "columns": [asdict(use) for use in sorted(match.uses, key=lambda u: _ROLES.index(u.role))],
        "notices": list(match.notices),
    }


def _label(match: Match) -> Findings:
    label, y = match.label, match.y
    if isinstance(label, Classes):
        return {"negative": label.shown[0], "positive": label.shown[1], "positives": int(y.sum())}
    if isinstance(label, SeveralClasses):
        return {"classes": {name: int((y == k).sum()) for k, name in enumerate(label.classes)}}
    mean = float(np.average(y, weights=match.labeled_weight))
    variance = float(np.average((y - mean) ** 2, weights=match.labeled_weight))
    return {"mean": mean, "standard_deviation": variance**0.5}


def overlap(sample: Sample, shift: Shift) -> Findings:
    few = sample.at_most(DISTANCE_ROWS, DISTANCE_ROWS)
    return {
        "distance": transport_distance(few),
        "distance_basis": rows_used(few, sample),
        "shift": asdict(shift) | {"detected": shift.detected, "summary": str(shift)},
    }


def models(fitted: Fitted) -> Findings:
    """What concerns one certified model. It is under "models" if there is one for each class."""
    shown, found = ("log_loss", "accuracy", "loss", "mean_absolute_error"), []
    for k, member in enumerate(fitted.members):
        terms, intercept = fitted.model.coefficients(k)
        found.append(
            {
                "certificate": certificate(member),
                "coefficients": terms.reset_index().to_dict("records"),
                "user_intercept": intercept,
                "cross_validation": [
                    {"slack": slack}
                    | {key: vars(score)[key] for key in shown if key in vars(score)}
                    for slack, score in member.cv_scores.items()
                ],
                "tuning": member.tuning and asdict(member.tuning) | {"summary": str(member.tuning)},
                "worst_case": None,
            }
        )
    if not isinstance(label := fitted.model.label, SeveralClasses):
        return found[0]
    return {"models": [{"class": c} | each for c, each in zip(label.classes, found, strict=True)]}


def add_curves(found: Findings, fitted: Fitted, deadline: Deadline) -> None:
    for each, member in zip(found.get("models", [found]), fitted.members, strict=True):
        each["worst_case"] = worst_case_curve(member, deadline)


def comparison(board: Scoreboard) -> Findings:
    return {"comparison": asdict(board) | {"verdict": board.verdict}}
