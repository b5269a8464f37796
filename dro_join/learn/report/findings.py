"""What fit and inspect found, as plain data: the source of their JSON, their text and the page."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from dro_join.api.given_model import worst_case
from dro_join.digits import down, up
from dro_join.learn.files.labels import Classes, has_two_classes
from dro_join.learn.fit.fitting import Fitted
from dro_join.learn.fit.matching import Match
from dro_join.learn.fit.samples import Sample
from dro_join.learn.fit.settings import Deadline
from dro_join.learn.fit.shift import ROWS, Shift, transport_distance
from dro_join.learn.fit.targets import NumberTarget, best_constant
from dro_join.learn.fit.training import Trained, with_b_shared
from dro_join.learn.quiet import quiet
from dro_join.problem.formulations import Exact
from dro_join.problem.problems import FairProblem, Problem

Findings = dict[str, Any]
DISTANCE_ROWS = 2000
CURVE_ROWS = 300
CURVE_SLACKS = (0.01, 0.05, 0.1, 0.2, 0.3)
CURVE_SECONDS = 20.0  # for each point; its upper bound is true wherever it stops
CURVE_TOL = 1e-3  # finer than the chart can show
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
    if has_two_classes(label):
        return {"negative": label.shown[0], "positive": label.shown[1], "positives": int(y.sum())}
    if isinstance(label, Classes):
        return {"classes": {name: int((y == k).sum()) for k, name in enumerate(label.shown)}}
    mean = float(np.average(y, weights=match.labeled_weight))
    variance = float(np.average((y - mean) ** 2, weights=match.labeled_weight))
    return {"mean": mean, "standard_deviation": variance**0.5}


def overlap(sample: Sample, shift: Shift, *, hurried: bool = False) -> Findings:
    rows = ROWS if hurried else DISTANCE_ROWS
    few = sample.at_most(rows, rows)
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
    if not isinstance(label := fitted.model.label, Classes) or len(found) == 1:
        return found[0]
    return {"models": [{"class": c} | each for c, each in zip(label.shown, found, strict=True)]}


def certificate(trained: Trained) -> dict[str, Any]:
    """One solve's bounds. Its ``scope`` gives a figure only if that bounds the model's loss."""
    solution, sample, target = trained.solution, trained.sample, trained.sample.target
    name, problem = solution.formulation.name, solution.problem
    assert isinstance(problem, Problem)
    fair = isinstance(problem, FairProblem)
    worst = "penalised " * bool(fair or problem.l1 or problem.l2) + "worst-case loss"
    scope = [
        {
            "exact": f"Over every distribution within both radii, the uncalibrated model's {worst} "
            f"is between {down(solution.lower, '.7f')} and {up(solution.upper, '.7f')}, and no "
            "model's is lower than the former.",
            "relaxed": f"'relaxed' is a relaxation. The uncalibrated model's {worst} is at most "
            f"{up(solution.loss_bound, '.4f')}.",
            "matched": "That shows only that the heuristic 'matched' was solved: it is no bound on "
            "the model's loss. The formulation 'exact' gives one, and so does the report's curve.",
        }[name]
    ]
    if problem.support is not None:
        scope.append("Those distributions keep to the columns' ranges and categories.")
    if trained.recipe.guide:
        scope.append("Its plan was guided by the tuning rows.")
    if sample.b.shape[1]:
        scope.append("Auxiliary rows took the labeled table's own columns from their pairs.")
    if fair and sample.a.shape[1]:
        scope.append("Labeled rows took the other auxiliary columns from their nearest rows.")
    loss, scaling = target.loss, None
    if isinstance(target, NumberTarget):
        loss, scaling = target.user_loss, {"centre": target.centre, "spread": target.scale}
        scope.append(
            f"The loss is that of the scaled label: less its centre, {target.centre:.4g}, and "
            f"divided by its spread, {target.scale:.4g}."
        )
    return {
        "formulation": name,
        "status": str(solution.status),
        **{key: getattr(solution, key) for key in ("lower", "upper", "gap", "loss_bound")},
        "loss": str(loss),
        "l1": problem.l1,
        "l2": problem.l2,
        "support": problem.support is not None,
        "label_scaling": scaling,
        "uninformed": _uninformed(sample),
        "slack": trained.slack,
        "radii": problem.radii,
        "eta": problem.eta if isinstance(problem, FairProblem) else None,
        "reweighted": trained.recipe.reweight,
        "calibration": {"slope": trained.calibrated.slope, "offset": trained.calibrated.offset},
        "scope": " ".join(scope),
    }


def _uninformed(sample: Sample) -> dict[str, Any]:
    """A constant model, and its loss. No radius raises it, as labels are fixed."""
    target = sample.target
    if isinstance(target, NumberTarget):
        y = target.scaled(sample.y)
        losses = target.loss.value(y - best_constant(target.loss, y, sample.v))
        return {"name": target.constant_name, "loss": float(np.average(losses, weights=sample.v))}
    name = "a coin" if target.loss.name == "logistic" else "a score of 0"
    return {"name": name, "loss": float(target.loss.value(np.zeros(1))[0])}


def worst_case_curve(trained: Trained, deadline: Deadline) -> dict[str, Any] | None:
    """Bounds on the worst-case loss, without any penalty, at those ``CURVE_SLACKS`` time allows."""
    if deadline.remaining == 0:
        return None
    sample, target, predicted = trained.sample, trained.sample.target, trained.calibrated
    few = sample.at_most(CURVE_ROWS, CURVE_ROWS)
    problem = with_b_shared(few, Exact())[0].problem(support=trained.recipe.support)
    offset = (predicted.offset - target.centre) / target.scale
    scaled = replace(predicted, slope=predicted.slope / target.scale, offset=offset).model
    points = []
    for slack in CURVE_SLACKS:
        point: dict[str, Any] = {"slack": slack}
        roomy = problem.with_slack(slack)
        for name, model in (("certified", predicted.certified), ("calibrated", scaled)):
            seconds = min(deadline, Deadline.after(CURVE_SECONDS)).remaining
            with quiet():
                worst = worst_case(roomy, model, tol=CURVE_TOL, time_limit=seconds)
            if worst.interrupted:
                raise KeyboardInterrupt
            point[name] = {"lower": worst.lower, "upper": worst.upper}
        points.append(point)
        if deadline.remaining == 0:
            break
    return {"basis": rows_used(few, sample), "points": points}


def rows_used(few: Sample, sample: Sample) -> str:
    sizes = f"{len(few.u):,} auxiliary and {len(few.v):,} labeled rows"
    whole = (len(few.u), len(few.v)) == (len(sample.u), len(sample.v))
    return f"all {sizes}" if whole else f"a random sample of {sizes}"
