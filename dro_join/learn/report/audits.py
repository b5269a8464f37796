"""An audit from slack 0 upward, as plain data."""

from collections.abc import Sequence
from typing import Any

from dro_join.api.audits import audit_path, bootstrap_audit
from dro_join.arrays import number
from dro_join.errors import InputError
from dro_join.learn.files.labels import Classes
from dro_join.learn.quiet import quiet
from dro_join.problem.model import Model
from dro_join.problem.problems import FairProblem

SLACKS = (0.001, 0.01, 0.05)
TOL = 5e-4  # the ends are shown to three places, and are outer bounds at any tolerance
TITLES = {
    "log_probability": "Mean log-probability given to true positives",
    "true_positive_rate": "True-positive rate",
}


def describe(group: Classes, basis: str) -> dict[str, Any]:
    return {"groups": [f"{group.name} = {value}" for value in group.shown], "basis": basis}


def joint_shares(found: dict[str, Any]) -> str:
    """What p₀ and p₁ say. Each is Pr[group, positive], so the larger group's may be the larger
    even if its members are less often positive; the rates within the groups are given too."""
    names, (p0, p1), sizes = found["groups"], found["rates"], found["group_shares"]
    text = (
        f"Of all rows, p0 = {p0:.1%} are taken to be positive and in ({names[0]}), and "
        f"p1 = {p1:.1%} positive and in ({names[1]})."
    )
    if p0 > sizes[0] or p1 > sizes[1]:  # reached only by moving rows between the groups
        return text
    return (
        f"{text} Within each group, that makes {p0 / sizes[0]:.1%} of ({names[0]}) positive, and "
        f"{p1 / sizes[1]:.1%} of ({names[1]}). No row shows both group and label, so these are "
        "assumed, not observed."
    )


def audit(
    problem: FairProblem,
    model: Model,
    *,
    metrics: Sequence[str] = tuple(TITLES),
    slacks: Sequence[float] | None = None,
    bootstrap: tuple[int, float, int] | None = None,
) -> dict[str, Any]:
    """Group 1 minus group 0 for each metric. ``bootstrap`` is (resamples, level, seed)."""
    with quiet():  # the caveat reports an open gap
        return _audit(problem, model, metrics, slacks, bootstrap)


def _audit(
    problem: FairProblem,
    model: Model,
    metrics: Sequence[str],
    slacks: Sequence[float] | None,
    bootstrap: tuple[int, float, int] | None,
) -> dict[str, Any]:
    steps = sorted({0.0, *(number(slack, "A slack", low=0) for slack in slacks or SLACKS)})
    found: dict[str, Any] = {"metrics": {}}
    excess = 0.0
    for metric in dict.fromkeys(metrics):
        audits = audit_path(problem, model, steps, metric=metric, tol=TOL)
        excess = max([excess, *(each.gap for each in audits)])
        if not audits:
            raise InputError(
                "The problem's rates are out of reach at every slack. Give larger ones."
            )
        slacks = [min(steps, key=lambda step: abs(step - each.slack)) for each in audits]
        entry: dict[str, Any] = {
            "title": TITLES[metric],
            "intervals": [
                {
                    "slack": slack,
                    "low": each.low,
                    "high": each.high,
                    "vacuous": bool(each.vacuous),
                    "gap": each.gap,
                }
                for slack, each in zip(slacks, audits, strict=True)
            ],
        }
        if bootstrap is not None:
            settings: dict[str, Any] = dict(
                zip(("resamples", "level", "seed"), bootstrap, strict=True)
            )
            wider = bootstrap_audit(problem.with_slack(slacks[0]), model, metric=metric, **settings)
            entry["bootstrap"] = {"slack": slacks[0], "low": wider.low, "high": wider.high}
            entry["bootstrap"] |= settings | {"failed": wider.failed}
        found["metrics"][metric] = entry
        assert audits[0].rates is not None
        found["rates"] = audits[0].rates
    share = float(problem.auxiliary.mass @ problem.auxiliary.a[:, 0])
    found["group_shares"] = 1 - share, share
    found["caveat"] = (
        "Each interval is conditional on the joint shares p0 and p1 of group and positive label. "
        "It is not a confidence interval: it covers the distributions near these tables, not "
        "sampling error, and the true gap can lie outside it."
    )
    if excess > 0.005:
        found["caveat"] += f" Some ends, though true, may be up to {excess:.2g} wider than need be."
    return found
