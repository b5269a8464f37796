"""A sensitivity analysis: ``dj.audit`` from slack 0 upward, as plain data and as text."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dro_join.api.audits import audit_path, bootstrap_audit
from dro_join.arrays import Array, count, number
from dro_join.digits import down, up
from dro_join.errors import InputError
from dro_join.learn.files.columns import Table
from dro_join.learn.files.labels import Classes, find_classes
from dro_join.learn.fit.matching import row_weights
from dro_join.learn.fit.model_file import TableModel
from dro_join.learn.fit.roles import Roles
from dro_join.learn.quiet import quiet
from dro_join.learn.report.audits import TITLES
from dro_join.learn.report.text import prose, table
from dro_join.problem.inputs import Auxiliary, Labeled
from dro_join.problem.model import Model
from dro_join.problem.problems import FairProblem
from dro_join.storage.documents import decode, encode

METRICS = ("log_probability", "true_positive_rate")
SLACKS = (0.001, 0.01, 0.05)
TOL = 5e-4  # the ends are shown to three places, and are outer bounds at any tolerance
ROWS = (200, 400)  # labeled and auxiliary: every pair is priced
MAX_PAIRS = 4_000_000

Subject = tuple[FairProblem, Model, dict[str, Any]]  # and how to describe them


def subject(
    model: TableModel,
    tables: tuple[Table, Table],
    roles: Roles,
    rows: int | None = None,
) -> Subject:
    """The fair problem on a sample of the tables, whose other auxiliary columns join x."""
    predictor, (labeled, auxiliary) = model.predictor, tables
    group = find_classes(auxiliary[str(roles.group)], roles.group_value, "--group-value")
    sizes = ROWS if rows is None else (count(rows, "--rows", low=4),) * 2
    y, a = model.label.read(labeled[model.label.name]), group.read(auxiliary[group.name])
    j, v = _sample(y, row_weights(labeled, roles.labeled_weight), sizes[0], model.label.name)
    i, u = _sample(a, row_weights(auxiliary, roles.auxiliary_weight), sizes[1], group.name)
    if len(i) * len(j) > MAX_PAIRS and not labeled.options.large:
        raise InputError(
            f"{len(i) * len(j):,} pairs of rows are past the limit of {MAX_PAIRS:,} for --slack. "
            "Give a smaller --rows, or pass --large and expect a long wait."
        )
    x_p, x_a = (predictor.rows(model.read(t).iloc[k]) for t, k in ((labeled, j), (auxiliary, i)))
    scorer, key = predictor.models[0].model, auxiliary.options.key
    # If the model reads the group, and nothing finer, its term moves to where it can be flipped.
    own = np.array([key(f.name) == key(group.name) for f in predictor.features for _ in f.fill])
    low, high = (x_a[a[i] == g][:, own] @ scorer.theta[own] for g in (0, 1))
    if max(np.ptp(low), np.ptp(high)) > 1e-9:
        own, low, high = np.zeros_like(own), np.zeros(1), np.zeros(1)
    problem = FairProblem(
        Auxiliary(x_a[:, ~own], a[i], kappa=2.0, weights=u),
        Labeled(x_p[:, ~own], 2 * y[j] - 1, kappa=np.inf, weights=v),
        eta=0.0,
        use_group=bool(high[0] - low[0]),
    )
    audited = Model(np.append(scorer.theta[~own], high[0] - low[0]), scorer.intercept + low[0])
    used = [
        f"{(a[i] == g).sum():,} of the {(a == g).sum():,} with {name}"
        for g, name in enumerate(group.shown)
    ]
    basis = (
        f"It covers the model as it predicts, on {len(j):,} labeled rows and {len(i):,} auxiliary "
        f"rows: {' and '.join(used)}. Columns that a table lacks are imputed."
    )
    return problem, audited, {"groups": _names(group), "basis": basis}


def _names(group: Classes) -> list[str]:
    return [f"{group.name} = {value}" for value in group.shown]


def entry(subject: Subject) -> dict[str, Any]:
    """The subject as a model file holds it."""
    problem, model, about = subject
    return {"problem": encode(problem), "model": encode(model)} | about


def from_entry(stored: dict[str, Any], group: Classes | None) -> Subject:
    """The way back. Files before version 3 name the groups only in their model's ``group``."""
    zero, one = map(str, _names(group) if group else stored["groups"])
    about = {"groups": [zero, one], "basis": str(stored["basis"])}
    return decode(stored["problem"]), decode(stored["model"]), about


def _sample(value: Array, weight: Array, size: int, name: str) -> tuple[Array, Array]:
    """At most ``size`` rows, of which the rarer 0/1 ``value`` has up to half; and their weights."""
    rng = np.random.default_rng(0)
    rare, common = sorted((np.flatnonzero((value == k) & (weight > 0)) for k in (0, 1)), key=len)
    if not len(rare):
        raise InputError(f"The rows of positive weight have one value of {name!r}. Add the other.")
    few = rng.permutation(rare)[: size // 2]
    chosen = few, rng.permutation(common)[: size - len(few)]
    scaled = (
        weight[rows] * weight[whole].sum() / weight[rows].sum()
        for rows, whole in zip(chosen, (rare, common), strict=True)
    )
    return np.concatenate(chosen), np.concatenate(list(scaled))


def analyse(
    problem: FairProblem,
    model: Model,
    metrics: Sequence[str] = METRICS,
    slacks: Sequence[float] | None = None,
    bootstrap: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """Group 1 minus group 0 for each metric. ``bootstrap`` has the resamples, level and seed."""
    steps = sorted({0.0, *(number(slack, "A slack", low=0) for slack in slacks or SLACKS)})
    found: dict[str, Any] = {}
    for metric in metrics:
        with quiet():  # the caveat reports an open gap
            audits = audit_path(problem, model, steps, metric=metric, tol=TOL)
            if not audits:
                raise InputError("The rates are out of reach at every slack. Give larger ones.")
            intervals = [
                {"slack": min(steps, key=lambda step: abs(step - each.slack))}
                | {"low": each.low, "high": each.high, "vacuous": each.vacuous, "gap": each.gap}
                for each in audits
            ]
            found[metric] = {"title": TITLES[metric], "intervals": intervals}
            if bootstrap is not None:
                least = intervals[0]["slack"]
                wider = bootstrap_audit(
                    problem.with_slack(least), model, metric=metric, **bootstrap
                )
                ends = {"slack": least, "low": wider.low, "high": wider.high}
                found[metric]["bootstrap"] = ends | bootstrap | {"failed": wider.failed}
    caveat = (
        "This is a sensitivity analysis. Each interval is conditional on the radii, and on the "
        "joint shares p0 and p1 of group and positive label. It is not a confidence interval, and "
        "the true gap can lie outside it."
    )
    if (excess := max(i["gap"] for each in found.values() for i in each["intervals"])) > 0.005:
        caveat += f" Some ends, though true, may be up to {excess:.2g} wider than need be."
    share = float(problem.auxiliary.mass @ problem.auxiliary.a[:, 0])
    shares = {"rates": audits[0].rates, "group_shares": (1 - share, share)}
    return {"metrics": found, **shares, "caveat": caveat}


def text(found: dict[str, Any]) -> str:
    names, (p0, p1), sizes = found["groups"], found["rates"], found["group_shares"]
    lines = [f"Sensitivity to the radii: ({names[1]}) minus ({names[0]})"]
    for metric in found["metrics"].values():
        rows = [("slack", "low", "high", "")]
        for i in metric["intervals"]:
            note = "vacuous: too wide to say anything" if i["vacuous"] else ""
            rows.append((f"{i['slack']:g}", down(i["low"], "+.3f"), up(i["high"], "+.3f"), note))
        if b := metric.get("bootstrap"):
            note = f"{b['level']:.0%} bootstrap, {b['resamples']} resamples"
            note += f" ({b['failed']} unusable)" if b["failed"] else ""
            rows.append((f"{b['slack']:g}", f"{b['low']:+.3f}", f"{b['high']:+.3f}", note))
        lines += [metric["title"] + ":", table(rows, ">>><")]
    # The larger group may have the larger joint share even if its members are less often positive.
    shares = (
        f"Of all rows, p0 = {p0:.1%} are taken to be positive and in ({names[0]}), and "
        f"p1 = {p1:.1%} positive and in ({names[1]})."
    )
    if p0 <= sizes[0] and p1 <= sizes[1]:  # otherwise rows must move between the groups
        shares += (
            f" Within each group, that makes {p0 / sizes[0]:.1%} of ({names[0]}) positive, and "
            f"{p1 / sizes[1]:.1%} of ({names[1]}). These are assumed, not observed."
        )
    return "\n".join([*lines, prose(found["caveat"], shares, found["basis"])])
