"""Auditing a model's gap between groups when no labeled row has a group."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dro_join.api.driver import bound_model, tolerance, with_rates_in_time
from dro_join.api.given_model import fitted
from dro_join.api.interval import Audit
from dro_join.api.notices import warn_if_open
from dro_join.api.solving import checked_slacks
from dro_join.arrays import Array, count, frozen, number
from dro_join.errors import InfeasibleError, InputError
from dro_join.evidence.witness import METRICS, Task
from dro_join.monitor import Monitor, Reporter
from dro_join.problem.formulations import Exact
from dro_join.problem.problems import FairProblem, with_same_rows
from dro_join.solvers import methods


def audit(
    problem: FairProblem,
    model: Any,
    *,
    metric: str = "log_probability",
    tol: float | None = None,
    time_limit: float | None = None,
    progress: Reporter = None,
    max_pairs: float | None = None,
) -> Audit:
    """The lowest and highest gap, group 1 minus group 0, within both radii and at the rates.

    Parameters
    ----------
    problem : FairProblem
        Its η, penalties and constraints play no part.
    model : Model or fitted scikit-learn linear classifier
        On the columns x, or (x, group).
    metric : {"log_probability", "true_positive_rate"}
        The mean log-probability among positives, or the share of them with a score above 0.
    tol, time_limit, progress, max_pairs
        As in ``solve``.

    Returns
    -------
    Audit
        The interval, with a proof of each end.
    """
    if metric not in METRICS:
        raise InputError(f"metric must be one of {METRICS}, not {metric!r}.")
    problem, tol = _neutral(problem), tolerance(tol)
    model, radius = fitted(problem, model), sum(problem.radii)
    methods.check_size(methods.count_pairs(problem, Exact()), "fast", max_pairs)
    with Monitor(time_limit, progress) as monitor:
        problem, ends = with_rates_in_time(problem, Exact(), monitor), []
        for task in (Task(metric, -1), Task(metric, 1)):
            ends.append(bound_model(problem, Exact(), model, task, tol, monitor, max_pairs))
            if ends[-1].interrupted:
                raise KeyboardInterrupt
    distance = problem.rows.mean_distance(problem.own_plan(Exact()))
    slack = radius - distance if radius > distance * (1 + 1e-12) else 0.0
    return Audit(warn_if_open(ends[0]), warn_if_open(ends[1]), slack)


def audit_path(
    problem: FairProblem,
    model: Any,
    slacks: Iterable[float] = (0.0, 0.001, 0.01, 0.03, 0.1),
    **options: Any,
) -> list[Audit]:
    """An audit at each slack.

    Parameters
    ----------
    problem, model, **options
        As in ``audit``.
    slacks : list of float
        Each is r_A + r_P − W, as in ``problem.with_slack``.

    Returns
    -------
    list of Audit
        In order. A slack that cannot reach the given rates warns, and is left out.
    """
    problem, audits = _neutral(problem), []
    methods.check_size(methods.count_pairs(problem, Exact()), "fast", options.get("max_pairs"))
    for slack in checked_slacks(slacks):
        try:
            audits.append(audit(problem.with_slack(slack, max_pairs=np.inf), model, **options))
        except InfeasibleError as error:
            warnings.warn(f"No audit at slack {slack:g}. {error}", stacklevel=2)
    return audits


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """The audit's ends over resampled rows: ``low`` and ``high`` are their outer quantiles.

    These are estimates, with no certificate.

    Attributes
    ----------
    low, high, level : float
        The interval, and the level it was asked for.
    lows, highs : array
        Each resample's two ends.
    failed : int
        How many resamples lacked a class, a group's positives, or a way to the given rates.
    """

    low: float
    high: float
    level: float
    lows: Array
    highs: Array
    failed: int


def bootstrap_audit(
    problem: FairProblem,
    model: Any,
    *,
    metric: str = "log_probability",
    resamples: int = 100,
    level: float = 0.95,
    seed: int = 0,
    tol: float = 1e-3,
) -> Bootstrap:
    """Audit again on rows drawn with replacement from each table, at the same slack.

    Default rates are found anew for each resample, so their uncertainty is included.

    Parameters
    ----------
    problem, model, metric, tol
        As in ``audit``.
    resamples : int
        How many pairs of tables to draw.
    level : float
        Each end is passed by a share (1 − level)/2 of the resamples.
    seed : int
        Fixes the draws.

    Returns
    -------
    Bootstrap
    """
    resamples, rng = (
        count(resamples, "resamples", low=2),
        np.random.default_rng(count(seed, "seed", low=0)),
    )
    if not 0 < number(level, "level") < 1:
        raise InputError(f"level must lie between 0 and 1, not {level!r}.")
    problem, ends = _neutral(problem), []
    slack = audit(problem, model, metric=metric, tol=tol).slack
    for _ in range(resamples):
        tables: list[Any] = [problem.auxiliary, problem.labeled]
        draws = [
            rng.multinomial(len(t.mass), np.full(len(t.mass), 1 / len(t.mass))) for t in tables
        ]
        try:
            left, right = (
                replace(t, weights=t.mass * n) for t, n in zip(tables, draws, strict=True)
            )
            sample = replace(problem, auxiliary=left, labeled=right).with_slack(slack)
            result = audit(sample, model, metric=metric, tol=tol)
        except (InputError, InfeasibleError):
            continue
        ends.append((result.low, result.high))
    if len(ends) < 2:
        raise InputError(
            "Nearly every resample lacked a class, a group's positives or a way to the rates. "
            "Add rows or slack, or leave rates=None."
        )
    (lows, highs), tail = np.array(ends).T, (1 - level) / 2
    low, high = float(np.quantile(lows, tail)), float(np.quantile(highs, 1 - tail))
    return Bootstrap(low, high, level, frozen(lows), frozen(highs), resamples - len(ends))


def _neutral(problem: FairProblem) -> FairProblem:
    if not isinstance(problem, FairProblem):
        raise InputError(
            f"An audit takes a FairProblem, not {type(problem).__name__}. Put the group in the "
            "auxiliary table's a, and use eta=0."
        )
    if problem.rows.p != 2:
        raise InputError(
            f"An audit needs norm=2 on the shared columns, not {problem.norm:g}. Pass norm=2."
        )
    return with_same_rows(problem, eta=0.0, two_sided=False, l1=0.0, l2=0.0, constraints=None)
