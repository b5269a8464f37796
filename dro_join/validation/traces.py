"""``Trace``: a solver's iterates, recorded as it runs and scored afterwards."""

import math
import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from functools import cached_property
from typing import Any

import numpy as np

from dro_join.api.solution import Solution
from dro_join.arrays import Array, count
from dro_join.errors import ConvergenceWarning, InputError
from dro_join.problem.formulations import Formulation, as_formulation
from dro_join.solvers.status import closed
from dro_join.validation.answers import TracedAnswer, next_iterate
from dro_join.validation.checking import check_problem
from dro_join.validation.judging import UNWORKABLE, at_width, score, suboptimality
from dro_join.validation.references import check_reference, reference_solution
from dro_join.validation.reports import CurvePoint


class Trace:
    """A solver's iterates with their times, to be scored against a certified reference.

    The clock starts when the trace is made, so make it before the solver's set-up. A solver may
    return the trace as its answer, which is then the last iterate.

    Parameters
    ----------
    problem : JoinProblem, FairProblem or SparseProblem
    formulation : str or formulation settings
        What the solver minimises.
    reference : Solution, optional
        A solution of the same problem and formulation. By default one is found when it is needed.

    Attributes
    ----------
    iterates : list
        What was recorded; each entry has ``model``, ``alpha``, ``step`` and ``seconds``.
    """

    def __init__(
        self, problem: Any, formulation: str | Formulation, *, reference: Solution | None = None
    ) -> None:
        self.problem, self.formulation = check_problem(problem), as_formulation(formulation)
        self.iterates: list[TracedAnswer] = []
        if reference is not None:
            self.reference = check_reference(reference, problem, self.formulation)
        self._points: dict[int, CurvePoint] = {}
        self._origin = time.perf_counter()

    def record(self, model: Any, alpha: Any = None, *, step: int | None = None) -> None:
        """Store a copy of an iterate. The clock stops meanwhile.

        Parameters
        ----------
        model : Model, fitted linear model, or the vector θ
        alpha : array_like, optional
            As in ``Answer``. Without it the model is scored at its best α, which takes longer.
        step : int, optional
            For a solver that records only some steps. By default one more than the last, from 0.
        """
        stopped = time.perf_counter()
        try:
            entry = next_iterate(
                self.iterates, model, step, alpha=alpha, seconds=stopped - self._origin
            )
            at_width(self.problem, entry.model)
            self.iterates.append(entry)
        finally:
            self._origin += time.perf_counter() - stopped

    @cached_property
    def reference(self) -> Solution:
        """The solution whose lower bound the iterates are measured from."""
        found = reference_solution(self.problem, self.formulation)
        if not closed(found.lower, found.upper, 1e-6):
            message = f"The reference's gap is {found.gap:.1e}, so the curve may level off there."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return found

    @property
    def is_scored(self) -> bool:
        """Whether every iterate has been scored, so that ``to_frame`` has no work left."""
        return len(self._points) == len(self)

    def to_frame(self, *, points: int | None = None, reference: Solution | None = None) -> Any:
        """Score the iterates with ``evaluate``, each only once.

        One iterate takes about as long as a solve by the fast solver.

        Parameters
        ----------
        points : int, optional
            Score at most this many, with the first and the last among them. By default all.
        reference : Solution, optional
            Measure from this solution, in place of the trace's own.

        Returns
        -------
        pandas.DataFrame
            ``step``, ``seconds``, ``objective``, ``suboptimality`` and ``violation``, as
            ``validate`` measures them. The suboptimality is the objective less the reference's
            lower bound, divided by the optimum if that is above 1.
        """
        limit = len(self) if points is None else count(points, "points", low=2)
        reference = self.reference if reference is None else reference
        check_reference(reference, self.problem, self.formulation)
        chosen = spaced(len(self), limit)
        for k in (k for k in chosen if k not in self._points):
            self._points[k] = scored(reference, self.iterates[k])
        frame = curve_frame(self._points[k] for k in chosen)
        frame["suboptimality"] = suboptimality(reference, frame["objective"])
        return frame

    def __len__(self) -> int:
        return len(self.iterates)

    def __iter__(self) -> Iterator[TracedAnswer]:
        return iter(self.iterates)

    def __repr__(self) -> str:
        return f"Trace({self.formulation}, {len(self)} iterates)"


def stopped_at(branch: Any, step: Any, seconds: Any, value: Any) -> tuple[Array, Array, Array]:
    """A solve of several branches as one run, whose step n is step n of every branch.

    The arguments have an entry for each row that some branch logged: ``seconds`` is the solve's
    clock, and ``value`` the objective of that branch's answer, or infinite if it is not known.

    Returns each step at which a value is known; the seconds that all branches took to get there;
    and the row with the best of their answers by then.
    """
    branch, step, seconds, value = map(np.asarray, (branch, step, seconds, value))
    by_clock, by_step = np.argsort(seconds, kind="stable"), np.argsort(step, kind="stable")
    duration = np.empty(len(step))
    duration[by_clock] = np.diff(seconds[by_clock], prepend=0.0)
    known = by_step[np.isfinite(value[by_step])]
    latest: dict[Any, int] = {}
    best = {}
    for row in known:
        latest[branch[row]] = row
        best[step[row]] = min(latest.values(), key=lambda k: value[k])
    steps = np.array(list(best), dtype=int)
    last_rows = np.searchsorted(step[by_step], steps, side="right") - 1
    return steps, np.cumsum(duration[by_step])[last_rows], np.array(list(best.values()), dtype=int)


def curve_frame(points: Iterable[CurvePoint]) -> Any:
    import pandas as pd

    columns = [field.name for field in fields(CurvePoint)]
    frame = pd.DataFrame([vars(point) for point in points], columns=columns, dtype=float)
    return frame.astype({"step": int})


def spaced(total: int, limit: int) -> list[int]:
    """At most ``limit`` of range(total), with both ends.

    Half are evenly spaced and half geometrically, to suit a linear axis and a logarithmic one.
    """
    if total <= limit:
        return list(range(total))
    even = np.linspace(0, total - 1, limit // 2 + 1)
    geometric = np.geomspace(1, total, limit - limit // 2 + 1) - 1
    return sorted(set(np.rint(np.append(even, geometric)).astype(int).tolist()))


def scored(reference: Solution, iterate: TracedAnswer) -> CurvePoint:
    """An iterate so far out that its objective overflows counts as infinitely bad."""
    try:
        found = score(reference, iterate)
    except InputError as error:
        raise InputError(f"step {iterate.step} of the trace: {error}") from error
    except UNWORKABLE:
        return CurvePoint(iterate.step, iterate.seconds, math.inf, math.inf, 0.0)
    measures = found.objective.upper, found.suboptimality, found.violation
    return CurvePoint(iterate.step, iterate.seconds, *measures)


def curve(
    reference: Solution, iterates: Sequence[TracedAnswer], limit: int, levels: Iterable[float]
) -> tuple[CurvePoint, ...]:
    """``limit`` scored iterates, and those that bisection needs to find where each level is met.

    If the error falls at every step, the first iterate within each level is so among them.
    """
    points = {k: scored(reference, iterates[k]) for k in spaced(len(iterates), limit)}
    for level in levels:
        within = min((k for k, point in points.items() if point.error <= level), default=0)
        outside = max((k for k in points if k < within), default=within)
        while within - outside > 1:
            k = (within + outside) // 2
            points[k] = scored(reference, iterates[k])
            within, outside = (k, outside) if points[k].error <= level else (within, k)
    return tuple(points[k] for k in sorted(points))
