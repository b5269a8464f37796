"""What is proved of one fitted model, as plain data: its certificate, and its worst-case loss."""

import math
from typing import Any

import numpy as np

from dro_join.api.given_model import worst_case
from dro_join.digits import up
from dro_join.learn.estimators.base import JoinEstimator
from dro_join.learn.estimators.workflow import certified_model, rows_used
from dro_join.learn.fit.predictor import calibrated
from dro_join.learn.fit.samples import Sample
from dro_join.learn.fit.targets import NumberTarget
from dro_join.learn.quiet import quiet
from dro_join.problem.problems import FairProblem, Problem

CURVE_ROWS = 400
CURVE_SLACKS = (0.01, 0.05, 0.1, 0.2, 0.3)
CURVE_SECONDS = 20.0  # for each point; its upper bound is true wherever it stops
_MEANING = {
    "exact": "They bound the model's worst-case loss over every distribution within both radii.",
    "relaxed": "'relaxed' is a relaxation, so its value is not a guarantee on the loss.",
    "matched": "'matched' is a heuristic, so its value is not a guarantee on the loss.",
}


def certificate(estimator: JoinEstimator, sample: Sample) -> dict[str, Any]:
    """The bounds of an estimator that was fitted to ``sample``, and what they are bounds on."""
    solution, target = estimator.solution_, sample.target
    name, problem = solution.formulation.name, solution.problem
    assert isinstance(problem, Problem)
    fair = isinstance(problem, FairProblem)
    penalised = fair or bool(problem.l1 or problem.l2)
    meaning = _MEANING[name].replace("worst-case", "penalised " * penalised + "worst-case")
    if name == "relaxed":
        meaning += f" The model's worst-case loss is at most {up(solution.loss_bound, '.4f')}."
    if problem.support is not None:
        meaning += " Those distributions keep to the columns' ranges and categories."
    if estimator.tuning_ and estimator.tuning_.chosen.guided:
        meaning += " Its plan was guided by the tuning rows."
    if fair and sample.a.shape[1]:
        meaning += " Labeled rows took the other auxiliary columns from their nearest rows."
    loss, scaling = target.loss, None
    if isinstance(target, NumberTarget):
        loss, scaling = target.user_loss, {"centre": target.centre, "spread": target.scale}
        meaning += (
            f" The loss is that of the scaled label: less its median, {target.centre:.6g}, and "
            f"divided by its spread, {target.scale:.6g}."
        )
    return {
        "formulation": name,
        "status": str(solution.status),
        "lower": solution.lower,
        "upper": solution.upper,
        "gap": solution.gap,
        "loss_bound": solution.loss_bound,
        "loss": str(loss),
        "l1": problem.l1,
        "l2": problem.l2,
        "support": problem.support is not None,
        "label_scaling": scaling,
        "uninformed": _uninformed(sample),
        "slack": estimator.slack_,
        "radii": problem.radii,
        "eta": problem.eta if isinstance(problem, FairProblem) else None,
        "reweighted": estimator.reweighted_,
        "calibration": dict(zip(("slope", "offset"), estimator.calibration_, strict=True)),
        "scope": f"The bounds cover the uncalibrated model and its formulation only. {meaning}",
    }


def _uninformed(sample: Sample) -> dict[str, Any]:
    """A constant model, and its loss. No radius raises it, as labels are fixed."""
    target = sample.target
    if isinstance(target, NumberTarget):
        constant = np.full(len(sample.y), target.constant(sample.y, sample.v))
        loss = target.costs(sample.y, constant, sample.v / sample.v.sum())[0]
        return {"name": target.constant_name, "loss": loss}
    if target.loss.name == "logistic":
        return {"name": "a coin", "loss": math.log(2)}
    return {"name": "a score of 0", "loss": float(target.loss.value(np.zeros(1))[0])}


def worst_case_curve(estimator: JoinEstimator, sample: Sample) -> dict[str, Any]:
    """Bounds on the worst-case loss, without any penalty, at each of ``CURVE_SLACKS``."""
    few, target = sample.at_most(CURVE_ROWS, CURVE_ROWS), sample.target
    problem, points = few.problem(support=getattr(estimator.solution_.problem, "support", None)), []
    certified, (slope, offset) = certified_model(estimator), estimator.calibration_
    scaled = calibrated(certified, slope / target.scale, (offset - target.centre) / target.scale)
    with quiet():
        for slack in CURVE_SLACKS:
            point: dict[str, Any] = {"slack": slack}
            for name, model in (("certified", certified), ("calibrated", scaled)):
                worst = worst_case(
                    problem.with_slack(slack), model, tol=1e-4, time_limit=CURVE_SECONDS
                )
                if worst.status == "interrupted":
                    raise KeyboardInterrupt
                point[name] = {"lower": worst.lower, "upper": worst.upper}
            points.append(point)
    return {"basis": rows_used(few, sample), "points": points}
