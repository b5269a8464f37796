"""Certificates, the radii and audits."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from dro_join.api.interval import Audit
from dro_join.api.solution import Solution
from dro_join.arrays import number
from dro_join.errors import InputError
from dro_join.plots.style import BLACK, BLUE, GREY, RED, SKY, axes, legend_below, named, some
from dro_join.problem.balls import feasibility
from dro_join.problem.formulations import Formulation
from dro_join.problem.problems import Problem

if TYPE_CHECKING:
    from matplotlib.axes import Axes

METRICS = {"true_positive_rate": "true-positive rate", "log_probability": "mean log-probability"}


def plot_bounds(results: Mapping[str, Any], *, ax: Axes | None = None) -> Axes:
    """An interval for each named result: a solution, or what ``verify`` or ``evaluate`` returns.

    An infinite bound is drawn as an arrow that leaves the picture.

    Parameters
    ----------
    results : dict
        From names to results with ``lower`` and ``upper``.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    found = named(results, "results").values()
    if not all(hasattr(one, "gap") and hasattr(one, "lower") for one in found):
        raise InputError("results must map names to solutions, such as {'exact': solution}.")
    ends = np.array([(one.lower, one.upper) for one in found], dtype=float)
    finite = ends[np.isfinite(ends)] if np.isfinite(ends).any() else np.zeros(1)
    pad = 0.1 * (np.ptp(finite) or abs(finite[0]) or 1.0)
    ax, rows = axes(ax, 1.6 + 0.45 * len(ends)), np.arange(len(ends))
    drawn = ends.clip(finite.min() - pad, finite.max() + pad)
    ax.hlines(rows, *drawn.T, color=GREY, linewidth=2)
    for k, (name, colour, marker, arrow) in enumerate(
        [("lower", BLUE, 5, "<"), ("upper", RED, 4, ">")]  # carets whose tips are the bounds
    ):
        known = np.isfinite(ends[:, k])
        look: dict[str, Any] = {"color": colour, "linestyle": "none", "markersize": 9}
        ax.plot(drawn[known, k], rows[known], marker=marker, label=f"{name} bound", **look)
        if not known.all():
            look |= {"marker": arrow, "markerfacecolor": "white", "label": f"no {name} bound"}
            ax.plot(drawn[~known, k], rows[~known], **look)
    gaps = [
        f"{name}\ngap {high - low:.1e}" for name, (low, high) in zip(results, ends, strict=True)
    ]
    ax.set_yticks(rows, gaps, fontsize="small")
    ax.set(xlabel="objective", ylim=(len(ends) - 0.5, -0.5))
    ax.grid(axis="x", alpha=0.3)
    legend_below(ax)
    return ax


def plot_radii(
    problem: Problem, formulation: str | Formulation = "exact", *, ax: Axes | None = None
) -> Axes:
    """The radii at which the two balls meet, r_A + r_P ≥ W, and the problem's own if it has any.

    Parameters
    ----------
    problem : JoinProblem or FairProblem
    formulation : str or formulation settings
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    found = feasibility(problem, formulation)
    radii = () if np.isnan(found.slack) else problem.radii
    ax, w = axes(ax, 4.6), found.distance
    top = 1.3 * max((w, *radii)) or 1.0
    name = "mean distance" if str(formulation) == "matched" else "W"
    ax.fill([w, top, top, 0, 0], [0, 0, top, top, w], color=SKY, alpha=0.3, label="the balls meet")
    ax.plot([0, w], [w, 0], color=BLUE, label=f"slack 0: $r_A + r_P$ = {name} = {w:.3g}")
    if radii:
        label = f"this problem: slack {found.slack:.3g}"
        ax.plot(*radii, "X", color=RED, markersize=9, label=label)
    ax.set(xlabel="auxiliary radius $r_A$", ylabel="labeled radius $r_P$", aspect="equal")
    ax.set(xlim=(0, top), ylim=(0, top))
    ax.legend(loc="upper right", fontsize="small")
    return ax


def plot_values(solutions: Iterable[Solution], *, ax: Axes | None = None) -> Axes:
    """The optimal value over both radii, as contours through the solutions given.

    Parameters
    ----------
    solutions : list of Solution
        Of one problem and formulation at different radii, as from ``solve_path(radii=...)``.
        Between them the value is interpolated linearly; if they lie on a line, only they are drawn.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    found = some(solutions, Solution, "solutions")
    first = found[0]
    problems = [one.problem for one in found if isinstance(one.problem, Problem)]
    if len(problems) < len(found):
        raise InputError("solutions must be of a problem with two radii: a join or a fair problem.")
    if any(one.formulation != first.formulation for one in found):
        raise InputError("solutions must share one formulation. Draw each on its own axes.")
    by_radii = {p.radii: s.upper for p, s in zip(problems, found, strict=True) if s.upper < np.inf}
    if not by_radii:
        raise InputError("No solution has a finite value, so there is nothing to draw.")
    radii, values = np.array(list(by_radii)), np.array(list(by_radii.values()))
    ax, (r_a, r_p) = axes(ax, 5.2), radii.T
    colours: dict[str, Any] = {"cmap": "viridis", "vmin": values.min(), "vmax": values.max()}
    scale: Any = ax.scatter(
        r_a, r_p, c=values, s=22, edgecolors=BLACK, linewidths=0.6, zorder=3, clip_on=False,
        label="solved", **colours,
    )  # fmt: skip
    spanned = np.linalg.matrix_rank(radii - radii[0], rtol=1e-6) == 2
    if spanned and np.ptp(values) > max(one.gap for one in found if np.isfinite(one.upper)):
        scale = ax.tricontourf(r_a, r_p, values, levels=12, **colours)
        ax.tricontour(r_a, r_p, values, scale.levels, colors="white", linewidths=0.4)
    ax.figure.colorbar(scale, ax=ax, label=f"value of {first.formulation}")
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
    w = problems[0].rows.mean_distance(problems[0].own_plan(first.formulation))
    ax.plot([0, w], [w, 0], color=BLACK, linestyle="--", label=f"slack 0: $r_A + r_P$ = {w:.3g}")
    ax.set(xlabel="auxiliary radius $r_A$", ylabel="labeled radius $r_P$")
    legend_below(ax)
    return ax


def plot_audits(
    audits: Iterable[Audit], *, true_gap: float | None = None, ax: Axes | None = None
) -> Axes:
    """The intervals of ``dj.audit_path`` by slack, and the ``true_gap`` if it is known.

    Parameters
    ----------
    audits : list of Audit
        Of one metric.
    true_gap : float, optional
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    found = some(audits, Audit, "audits")
    if len({one.metric for one in found}) > 1:
        raise InputError("audits must share one metric. Draw each metric on its own axes.")
    ax = axes(ax)
    for vacuous, label, colour, hatch in (
        (False, "certified interval", BLUE, ""),
        (True, "vacuous interval", GREY, "//"),
    ):
        bars = [(k, a.high - a.low, a.low) for k, a in enumerate(found) if a.vacuous == vacuous]
        if bars:
            place, height, low = np.array(bars).T
            ax.bar(
                place, height, 0.4, low, label=label, hatch=hatch, facecolor=(colour, 0.35),
                edgecolor=colour,
            )  # fmt: skip
    ax.axhline(0, color=BLACK, linewidth=0.6)
    if true_gap is not None:
        ax.axhline(number(true_gap, "true_gap"), color=RED, linestyle="--", label="true gap")
    ax.use_sticky_edges = False
    ax.autoscale_view()
    ax.set_xticks(range(len(found)), [f"{one.slack:.3g}" for one in found])
    ax.set(xlabel="slack", ylabel=f"{METRICS[found[0].metric]},\ngroup 1 minus group 0")
    legend_below(ax)
    return ax
