"""Performance profiles of solvers, from the reports of ``validate``."""

import math
from typing import Any

from dro_join.errors import InputError, require
from dro_join.plots.style import axes, literal, solver_looks
from dro_join.validation.reports import Report
from dro_join.validation.standings import Reports, named_reports

MEASURES = {
    "ratio": "time, as a multiple of the fastest solver's",
    "seconds": "seconds",
    "error": "tolerance",
}
LEAST_TIME, LEAST_ERROR = 1e-6, 1e-10  # a logarithmic axis has no zero


def plot_profile(
    reports: Reports, *, measure: str = "ratio", tol: float | None = None, ax: Any = None
) -> Any:
    """Draw the share of instances that each solver gets right, and return the Matplotlib axes.

    With the measure "ratio" this is Dolan and Moré's performance profile: the share solved to
    ``tol`` (by default each report's own) within a factor of the fastest solver's time. "seconds"
    draws it against the time itself, and "error" against the tolerance. The instances are those
    that some solver attempted, and a skipped one counts as not solved.

    Parameters
    ----------
    reports : Report, or a list or dict of them
        A dict's keys replace the solvers' names.
    measure : {"ratio", "seconds", "error"}
    tol : float, optional
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    listed = named_reports(reports)
    if measure not in MEASURES:
        raise InputError(f"measure must be one of {list(MEASURES)}, not {measure!r}.")
    names = {outcome.name for report in listed for outcome in report.attempted}
    costs = [_costs(report, measure, report.tol if tol is None else tol) for report in listed]
    if measure == "ratio":
        best = {name: min(cost.get(name, math.inf) for cost in costs) for name in names}
        costs = [{name: value / best[name] for name, value in cost.items()} for cost in costs]
    curves = [sorted(cost.values()) for cost in costs]
    points = [value for curve in curves for value in curve] or [1.0]
    left = 1.0 if measure == "ratio" else min(points) / 2
    right = max(10 * min(points), 2 * max(points))

    ax = axes(ax)
    looks = solver_looks([report.solver for report in listed], ax)
    for report, curve in zip(listed, curves, strict=True):
        shares = [k / max(len(names), 1) for k in [*range(len(curve) + 1), len(curve)]]
        look = looks[report.solver] | {"label": literal(report.solver), "markevery": 0.2}
        ax.step([left, *curve, right], shares, where="post", **look)
    ax.set(xscale="log", xlim=(left, right), ylim=(0, 1.02), xlabel=MEASURES[measure])
    ax.set_ylabel(f"share of {len(names)} instances solved")
    ax.grid(alpha=0.3)
    ax.legend(loc="best", fontsize="small")
    return ax


def _costs(report: Report, measure: str, tol: float) -> dict[str, float]:
    """The error or the time on each instance that counts as solved."""
    if measure == "error":
        return {one.name: max(one.error, LEAST_ERROR) for one in report.attempted if one.error <= 1}
    solved = [one for one in report.attempted if one.error <= tol]
    return {one.name: max(one.seconds, LEAST_TIME) for one in solved if one.seconds is not None}


def profile_figure(reports: list[Report]) -> Any:
    """All three measures side by side, drawn without a display."""
    figure = require("matplotlib.figure", "plots").Figure(figsize=(10, 4.2), layout="constrained")
    for measure, ax in zip(MEASURES, figure.subplots(1, len(MEASURES)), strict=True):
        plot_profile(reports, measure=measure, ax=ax)
        ax.get_legend().remove()
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
