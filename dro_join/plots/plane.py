"""Rows, plans, models and adversaries, in the plane of two shared columns."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from dro_join.api.given_model import fitted
from dro_join.api.solution import Solution
from dro_join.arrays import Array, count, finite_array, norm, softplus
from dro_join.errors import InputError, require
from dro_join.plots.style import BLACK, BLUE, GREY, RED, axes, expect, legend_below, series
from dro_join.problem.balls import feasibility
from dro_join.problem.formulations import Formulation
from dro_join.problem.problems import FairProblem, Problem

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CLASSES = ((1, "+1", BLUE, "^"), (-1, "−1", RED, "v"))
REACH = 1.0  # atoms further than this many diameters outside the data stay out of the picture


def plot_tables(
    problem: Problem, *, columns: tuple[int, int] = (0, 1), ax: Axes | None = None
) -> Axes:
    """Both tables' rows on two shared ``columns``, with marker areas that follow their weights.

    With one shared column, the auxiliary rows lie on a line above the labeled ones.

    Parameters
    ----------
    problem : JoinProblem or FairProblem
    columns : (int, int)
        The two shared columns to draw.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    x_a, x_p = _places(problem, columns)
    auxiliary, labeled = problem.auxiliary, problem.labeled
    ax = axes(ax, 3.0 if problem.rows.m1 == 1 else 5.0)
    size = float(np.clip(3000 / (len(x_a) + len(x_p)), 12, 60))
    fair = isinstance(problem, FairProblem)
    for group, marker in enumerate("os"[: 1 + fair]):
        kept = auxiliary.a[:, 0] == group if fair else slice(None)
        ax.scatter(
            x_a[kept, 0], x_a[kept, 1], _areas(auxiliary.mass, 0.7 * size)[kept], marker=marker,
            facecolor="white" if group else "#BBBBBB", edgecolor=GREY, linewidth=0.6, zorder=2,
            label="auxiliary row" + f", group {group}" * fair,
        )  # fmt: skip
    for sign, name, colour, marker in CLASSES:
        kept = labeled.signs() == sign
        ax.scatter(
            x_p[kept, 0], x_p[kept, 1], _areas(labeled.mass, size)[kept], marker=marker,
            color=colour, linewidth=0, zorder=3, label=f"labeled row, y = {name}",
        )  # fmt: skip
    if problem.rows.m1 == 1:
        ax.set(xlabel="shared column", ylim=(-0.4, 1.4))
        ax.set_yticks([0, 1], ["labeled", "auxiliary"])
    else:
        ax.set(xlabel=f"shared column {columns[0]}", ylabel=f"shared column {columns[1]}")
        ax.set_aspect("equal", adjustable="datalim")
    legend_below(ax)
    return ax


def plot_plan(
    problem: Problem,
    formulation: str | Formulation = "exact",
    *,
    columns: tuple[int, int] = (0, 1),
    ax: Axes | None = None,
) -> Axes:
    """The tables, and a line for each pair of the formulation's own plan; more mass is wider.

    Parameters
    ----------
    problem : JoinProblem or FairProblem
    formulation : str or formulation settings
    columns : (int, int)
        The two shared columns to draw.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    found, (x_a, x_p) = feasibility(problem, formulation), _places(problem, columns)
    ax, plan = plot_tables(problem, columns=columns, ax=ax), found.plan.tocoo()
    i, j, mass = (part[plan.data > 1e-9 * plan.data.max()] for part in (*plan.coords, plan.data))
    _lines(ax, x_a[i], x_p[j], mass, "paired rows")
    name = "W" if str(formulation) != "matched" else "mean distance"
    ax.set_title(f"{'Matched' if name != 'W' else 'Optimal'} plan: {name} = {found.distance:.3g}")
    legend_below(ax)
    return ax


def plot_boundary(
    problem: Problem,
    model: Any,
    *,
    label: str = "model's boundary",
    columns: tuple[int, int] = (0, 1),
    ax: Axes | None = None,
) -> Axes:
    """The line of score 0, with every column that is not drawn at the auxiliary table's mean.

    New axes get the tables too. Each further call on the same axes takes another dash.

    Parameters
    ----------
    problem : JoinProblem or FairProblem
    model : Model or fitted linear model
    label : str
        The line's name in the legend.
    columns : (int, int)
        The two shared columns to draw.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    _places(problem, columns)
    model, auxiliary = fitted(problem, model), problem.auxiliary
    ax = plot_tables(problem, columns=columns) if ax is None else axes(ax)
    drawn = [0] if problem.rows.m1 == 1 else list(columns)
    rest = auxiliary.mass @ np.hstack([auxiliary.x, auxiliary.a])
    rest[drawn] = 0.0
    normal = np.append(model.theta[drawn], np.zeros(2 - len(drawn)))
    offset, look = model.intercept + rest @ model.theta, series(len(ax.lines))
    style = {"color": BLACK, "linestyle": look["linestyle"], "linewidth": 1.3}
    if normal @ normal > 0:
        data = ax.dataLim.frozen()
        foot, along = -offset * normal / (normal @ normal), np.array([-normal[1], normal[0]])
        along *= (1 + np.abs(foot).max()) / np.abs(along).max()
        ax.axline(tuple(foot), tuple(foot + along), label=label, **style)
        ax.dataLim.set(data)  # the line must not stretch the view
    else:
        ax.plot([], [], label=f"{label} (none: constant)", **style)
    legend_below(ax)
    return ax


def plot_adversary(
    worst: Solution, *, columns: tuple[int, int] = (0, 1), ax: Axes | None = None
) -> Axes:
    """The distribution of ``dj.worst_case``: each atom, joined to the two rows that it came from.

    Mass sent far outside the data is left out, and the title says how much.

    Parameters
    ----------
    worst : Solution
        The result of ``dj.worst_case``.
    columns : (int, int)
        The two shared columns to draw.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    table = expect(worst, Solution, "worst", "the result of dj.worst_case").distribution
    problem = expect(worst.problem, Problem, "worst's problem", "a JoinProblem or a FairProblem")
    ax, atoms = plot_tables(problem, columns=columns, ax=ax), slice(table.atoms)
    x_a, x_p = _places(problem, columns)
    ends = x_a[table.auxiliary_row][atoms], x_p[table.labeled_row][atoms]
    x, y, mass = _flat(table.x[atoms], columns, 0.5), table.y[atoms], table.mass[atoms]
    every = np.vstack([x_a, x_p])
    margin = REACH * float(np.ptp(every, axis=0).max())
    shown = ((x >= every.min(axis=0) - margin) & (x <= every.max(axis=0) + margin)).all(axis=1)
    areas = np.clip(7000 / len(mass), 25, 220) * (0.55 + 0.75 * mass / mass.max())
    _lines(ax, ends[0][shown], x[shown], mass[shown], "move of an auxiliary row", ":")
    _lines(ax, ends[1][shown], x[shown], mass[shown], "move of a labeled row")
    for sign, name, colour, marker in CLASSES:
        kept = shown & (y == sign)
        ax.scatter(
            x[kept, 0], x[kept, 1], areas[kept], marker=marker, facecolor="none",
            edgecolor=colour, linewidth=1.3, zorder=4, label=f"adversary's atom, y = {name}",
        )  # fmt: skip
    far, escaping = float(mass[~shown].sum()), sum(one.share for one in table.escapes)
    note = f", {escaping:.0%} of it from mass that escapes to infinity" * (escaping >= 0.005)
    note += f"\nA mass of {far:.1g} lies outside the picture" * (far > 0)
    ax.set_title(f"Worst-case loss {worst.upper:.3f}{note}", fontsize="medium")
    return plot_boundary(problem, worst.model, columns=columns, ax=ax)


def plot_pair_cost(
    x_a: Any, x_p: Any, theta: Any, alpha: Any, *, offset: float = 0.0, ax: Axes | None = None
) -> Axes:
    """What one pair earns the adversary at each x in the plane, for the label +1:

        f(−θ·x − offset) − α_A·‖x − x_a‖₂ − α_P·‖x − x_p‖₂.

    "exact" takes the peak, found here on a grid; "relaxed" and "matched" take the marked end.

    Parameters
    ----------
    x_a : array_like of shape (2,)
        The auxiliary row.
    x_p : array_like of shape (2,)
        The labeled row.
    theta : array_like of shape (2,)
    alpha : (float, float)
        (α_A, α_P).
    offset : float
        The rest of the score.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    named = {"x_a": x_a, "x_p": x_p, "theta": theta, "alpha": alpha}
    x_a, x_p, theta, alpha = (_two(value, name) for name, value in named.items())
    if alpha.min() < 0 or norm(theta, 2) >= alpha.sum():
        raise InputError(
            "alpha must be non-negative and sum to more than the length of theta, or the cost "
            "has no peak. Raise alpha."
        )

    def cost(x: Array) -> Array:
        moving = alpha[0] * norm(x - x_a, 2) + alpha[1] * norm(x - x_p, 2)
        return np.asarray(softplus(-(x @ theta) - offset) - moving)

    def grid(half: float) -> Array:
        ticks = np.linspace(-half, half, 301)
        return np.asarray((x_a + x_p) / 2 + np.stack(np.meshgrid(ticks, ticks), axis=-1))

    # At distance r from the midpoint the cost is below f(score there) + ‖θ‖r − Σα·(r − d/2).
    d, end = float(norm(x_a - x_p, 2)), x_p if alpha[0] <= alpha[1] else x_a
    spare = softplus(-((x_a + x_p) @ theta) / 2 - offset) + alpha.sum() * d / 2 - cost(end)
    half = max(float(spare / (alpha.sum() - norm(theta, 2))), d) or 1.0
    for _ in range(3):
        points = np.vstack([grid(half).reshape(-1, 2), x_a, x_p])
        peak = points[cost(points).argmax()]
        half = max(1.5 * float(np.abs(peak - (x_a + x_p) / 2).max()), d) or 1.0
    ax, mesh = axes(ax, 5.0), grid(half)
    drop = 3 * max(float(cost(peak) - cost(end)), 0.1 * float(np.ptp(cost(mesh))))
    filled = ax.contourf(
        *mesh.transpose(2, 0, 1), cost(mesh), cost(peak) + np.linspace(-drop, 1e-9, 16),
        cmap="cividis", extend="min",
    )  # fmt: skip
    ax.figure.colorbar(filled, ax=ax, format="%.2f", label="loss less the price of moving")
    for (left, up), marker, face, size, label in (
        (x_a, "o", "#BBBBBB", 70, "auxiliary row"),
        (x_p, "^", BLUE, 80, "labeled row"),
        (end, "s", "none", 170, f"the relaxation's end: {cost(end):.3f}"),
        (peak, "*", RED, 150, f"the peak: {cost(peak):.3f}"),
    ):
        ax.scatter(left, up, size, marker=marker, facecolor=face, edgecolor=BLACK, label=label)
    ax.set(xlabel="shared column 0", ylabel="shared column 1", aspect="equal")
    legend_below(ax)
    return ax


def _two(value: Any, name: str) -> Array:
    if (array := finite_array(value, name)).shape != (2,):
        raise InputError(f"{name} must be two numbers, not of shape {array.shape}.")
    return array


def _places(problem: Problem, columns: tuple[int, int]) -> tuple[Array, Array]:
    expect(problem, Problem, "problem", "a JoinProblem or a FairProblem")
    return _flat(problem.auxiliary.x, columns, 1.0), _flat(problem.labeled.x, columns, 0.0)


def _flat(x: Array, columns: tuple[int, int], height: float) -> Array:
    if x.shape[1] == 1:
        return np.column_stack([x, np.full(len(x), height)])
    chosen = [count(column, "each of columns", low=0) for column in np.ravel(columns).tolist()]
    if len(chosen) != 2 or chosen[0] == chosen[1] or max(chosen) >= x.shape[1]:
        raise InputError(
            f"columns must be two different shared columns, from 0 to {x.shape[1] - 1}, "
            f"not {columns!r}."
        )
    return x[:, chosen]


def _areas(mass: Array, size: float) -> Array:
    return np.asarray(size * np.clip(mass * len(mass), 0.2, 12) * (mass > 0))


def _lines(ax: Axes, start: Array, end: Array, mass: Array, label: str, dash: str = "-") -> None:
    collections = require("matplotlib.collections", "plots")
    widest = float(np.clip(60 / max(len(mass), 1), 0.4, 2.5))
    lines = collections.LineCollection(
        np.stack([start, end], axis=1), colors=GREY, linestyles=dash, zorder=1,
        linewidths=widest * np.maximum(mass / mass.max(initial=1e-300), 0.3),
    )  # fmt: skip
    ax.add_collection(lines, autolim=False)
    ax.add_collection(collections.LineCollection([], colors=GREY, linestyles=dash, label=label))
