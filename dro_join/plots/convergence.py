"""Convergence curves: one solve's gap, or several solvers' true suboptimality."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from dro_join.api.solution import Solution
from dro_join.arrays import Array
from dro_join.errors import InputError
from dro_join.plots.style import GREY, axes, expect, legend_below, literal, named, solver_looks
from dro_join.validation.comparison import Comparison
from dro_join.validation.judging import suboptimality
from dro_join.validation.references import check_reference
from dro_join.validation.reports import Outcome, Report
from dro_join.validation.traces import Trace, curve_frame, stopped_at

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FLOOR = 1e-16  # a logarithmic axis has no zero
MARKED = 40  # a longer curve has a marker only here and there


def plot_convergence(
    solution: Any,
    *,
    reference: Solution | None = None,
    x: str = "step",
    instance: str | None = None,
    label: str | None = None,
    points: int | None = MARKED,
    ax: Axes | None = None,
) -> Axes:
    """Several solvers' true suboptimality on one problem, or the gap of one solve.

    Parameters
    ----------
    solution : dict, Trace, Outcome, Report, Comparison or Solution
        A dict from labels to runs overlays their suboptimality. A run is a ``Trace`` or its frame;
        an ``Outcome``, ``Report`` or ``Comparison`` whose answer carried a trace; or a
        ``Solution``, whose point at a step is its own upper bound on a solve stopped there.
        For a ``Solution`` alone, the gap between its bounds is drawn instead.
    reference : Solution, optional
        A solution of the same problem and formulation, from whose lower bound suboptimality is
        measured. Runs that are scored already keep theirs. By default one is found if needed.
        With a ``Solution`` alone, it adds each step's objective above that bound.
    x : {"step", "seconds"}
    instance : str, optional
        Which instance of a ``Report``, if several have traces.
    label : str, optional
        For a run that is not in a dict.
    points : int or None
        How many iterates to score of a ``Trace`` that has not been scored yet; None for all.
    ax : matplotlib.axes.Axes, optional
        A label keeps one colour in every figure, here and in ``plot_profile``.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if x not in ("step", "seconds"):
        raise InputError(f"x must be 'step' or 'seconds', not {x!r}.")
    if isinstance(solution, Solution):
        return _plot_gap(solution, reference, x, label, ax)
    runs = named(solution, "solution") if isinstance(solution, Mapping) else None
    runs = runs or {label or getattr(solution, "solver", "trace"): solution}
    runs = {name: _unwrapped(run, instance) for name, run in runs.items()}
    if len({run.name for run in runs.values() if isinstance(run, Outcome)}) > 1:
        raise InputError("The runs are on different instances. Choose one with instance=.")
    reference = _common_reference(list(runs.values()), reference)
    curves = {name: _curve(name, run, reference, x, points) for name, run in runs.items()}
    ax = axes(ax)
    for name, look in solver_looks(curves, ax).items():
        _draw(ax, *curves[name], name, look)
    ax.set(xlabel=x, ylabel="suboptimality")
    ax.grid(alpha=0.3)
    legend_below(ax)
    return ax


def _unwrapped(run: Any, instance: str | None) -> Any:
    """A comparison's trace, or a report's outcome."""
    if isinstance(run, Comparison):
        if run.trace is None:
            raise InputError("The comparison has no trace. Let the solver return its dj.Trace.")
        return run.trace
    if not isinstance(run, Report):
        return run
    traced = [one for one in run.outcomes if one.curve]
    chosen = [one for one in traced if instance in (None, one.name)]
    if not traced:
        raise InputError(f"No answer of {run.solver} has a trace. Let it return its dj.Trace.")
    if len(chosen) != 1:
        names = ", ".join(one.name for one in traced)
        raise InputError(f"Choose with instance= among the traces of {run.solver}: {names}.")
    return chosen[0]


def _common_reference(runs: list[Any], reference: Solution | None) -> Solution | None:
    """The one solution that every trace and history is measured from."""
    unscored = [run for run in runs if isinstance(run, Trace | Solution)]
    if unscored and reference is None:
        traces = [run for run in unscored if isinstance(run, Trace)]
        reference = (traces or [Trace(unscored[0].problem, unscored[0].formulation)])[0].reference
    for run in unscored:
        check_reference(reference, run.problem, run.formulation)
        if getattr(run, "task", None) is not None:
            raise InputError("A solution for a given model has no suboptimality. Draw it alone.")
    return reference


def _curve(name: Any, run: Any, reference: Any, x: str, points: int | None) -> tuple[Array, Array]:
    if isinstance(run, Solution):
        return _solve_curve(run, reference, x)
    if isinstance(run, Trace):
        run = run.to_frame(points=None if run.is_scored else points, reference=reference)
    elif isinstance(run, Outcome):
        run = curve_frame(run.curve)
    if not {x, "suboptimality"} <= set(getattr(run, "columns", ())):
        raise InputError(
            f"{name} must be a Trace, its frame, a Solution, or a result of validate or "
            f"cross_validate_solver, not {type(run).__name__}. Give several as a dictionary."
        )
    along, values = (np.asarray(run[column], dtype=float) for column in (x, "suboptimality"))
    if not np.isfinite(along).any():
        lacking = "seconds. Record them, or use x='step'" if len(along) else "iterates. Record some"
        raise InputError(f"{name} has no {lacking}.")
    # Only a model outside the constraints can be below the optimum, and that is no progress.
    return along, np.where(values < 0, np.nan, values)


def _solve_curve(solution: Solution, reference: Solution, x: str) -> tuple[Array, Array]:
    """At each step, the suboptimality of a solve that stops there, and the time that it takes."""
    parts = [*solution.branches.values()] or [solution]
    reached = [one for one in parts if len(one.history.get("lower", ()))] or parts
    histories = [_history(one, x) for one in reached]
    branch = np.concatenate([np.full(len(one["step"]), k) for k, one in enumerate(histories)])
    step, seconds, answer = (
        np.concatenate([one[key] for one in histories]) for key in ("step", "seconds", "answer")
    )
    steps, times, rows = stopped_at(branch, step, seconds, answer)
    return steps if x == "step" else times, suboptimality(reference, answer[rows])


def _history(solution: Solution, x: str) -> dict[str, Array]:
    """The history, with ``answer``: the objective of a solve that stops at each step."""
    history = solution.history
    count = np.arange(len(history.get("lower", ())))  # version 1 has neither steps nor seconds
    if not len(count):
        raise InputError("The solution has no history. Pass the result of dj.solve itself.")
    if x == "seconds" and x not in history:
        raise InputError("The solution's history has no seconds. Use x='step'.")
    return {"step": count, "seconds": count, "answer": history["upper"], **history}


def _draw(ax: Axes, along: Array, values: Array, label: Any, look: dict[str, Any]) -> None:
    if len(along) > MARKED:
        look = look | {"markevery": 0.12}
    values = np.where(np.isfinite(values), values.clip(FLOOR), np.nan)
    ax.semilogy(along, values, label=literal(label), gid="curve", **look)


def _plot_gap(
    solution: Solution, reference: Solution | None, x: str, label: str | None, ax: Axes | None
) -> Axes:
    name = min(solution.branches, key=lambda key: solution.branches[key].upper, default=None)
    history = _history(solution if name is None else solution.branches[name], x)
    if reference is not None:
        expect(reference, Solution, "reference", "the result of dj.solve")
        if reference.formulation != solution.formulation:
            raise InputError("reference solves another formulation. Solve the same one.")
    ax = axes(ax)
    overlaid = any(line.get_gid() == "curve" for line in ax.lines)
    prefix = f"{label or solution.solver}: " if label or overlaid else ""
    gap = history["answer"] - history["lower"]
    known = np.isfinite(history["answer"])
    (look,) = solver_looks([label or solution.solver], ax).values()
    _draw(ax, history[x][known], gap[known], f"{prefix}certified gap", look | {"zorder": 3})
    if reference is not None:
        floor = reference.branches.get(name or "", reference).lower
        above = history.get("objective", history["upper"]) - floor
        # A faint band behind the gap, since iterates jitter.
        faint = {"color": look["color"], "linewidth": 0.6, "alpha": 0.5}
        _draw(ax, history[x], above, f"{prefix}objective above the reference", faint)
    tolerance = solution.tol * max(1, abs(solution.upper))
    ax.axhline(tolerance, color=GREY, linestyle=":", label=f"{prefix}tolerance")
    branch = "" if name is None else f", branch {name}"
    title = "" if overlaid else f"{solution.solver} on {solution.formulation}{branch}"
    ax.set(xlabel=x, ylabel="distance in the objective", title=title)
    legend_below(ax)
    return ax
