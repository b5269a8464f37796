"""``validate``: judge any solver on the reference set."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from dro_join.api.infeasible import Infeasibility
from dro_join.api.solution import Solution
from dro_join.arrays import count, flag, number
from dro_join.digits import interval
from dro_join.errors import InputError
from dro_join.storage.files import PathLike
from dro_join.validation import mistakes
from dro_join.validation.answers import Answer
from dro_join.validation.checking import proved
from dro_join.validation.instances import Words, instances_to_solve
from dro_join.validation.judging import UNWORKABLE, ScoredAnswer, score
from dro_join.validation.processes import Failure
from dro_join.validation.reports import LEVELS, Outcome, Report
from dro_join.validation.runners import running
from dro_join.validation.traces import curve


def validate(
    solver: Any,
    *,
    tol: float = 1e-4,
    time_limit: float = 60.0,
    names: Words = (),
    tags: Words = (),
    exclude: Words = (),
    include: Words = (),
    corpus: PathLike | None = None,
    allow_skips: bool = True,
    diagnose: bool = True,
    isolate: bool = True,
    label: str | None = None,
    progress: Callable[[Outcome], object] | None = None,
    trace_points: int = 20,
) -> Report:
    """Run a solver on the reference set, and recompute the objective at each of its answers.

    Parameters
    ----------
    solver : callable, str, list of str or path
        A function of (problem, formulation), "module:function", one of the solvers of ``solve``,
        a command, or a folder of saved answers. A function returns a ``Model``, an ``Answer``, a
        ``Trace`` or a ``Solution``. It raises ``InfeasibleError`` where that is the answer, and
        ``NotImplementedError`` to skip an instance.
    tol : float
        An instance passes if its suboptimality, violation and claim's error are at most this.
        A solver of ``solve`` is asked for this accuracy, unless its default is finer.
    time_limit : float
        Seconds for each instance.
    names, tags, exclude, corpus
        The instances, as in ``reference_set``.
    include : str or list of str
        Shipped instances that go beyond the paper's problem, such as those tagged ``modeling``,
        run only if their tag is here, or if a name or the ``tags`` select nothing else.
    allow_skips : bool
        If False, an instance that the solver does not support fails.
    diagnose : bool
        Whether to look for known mistakes in the answers that fail.
    isolate : bool
        Whether a function runs in a process of its own, which is stopped at the time limit.
    label : str, optional
        The solver's name in the report.
    progress : callable, optional
        Called with each ``Outcome``.
    trace_points : int
        How many iterates of an answer's trace to score, apart from a few that locate the step at
        which it meets each tolerance.

    Returns
    -------
    Report
    """
    tol = number(tol, "tol", low=0, above=True)
    time_limit = number(time_limit, "time_limit", low=0, above=True)
    allow_skips, diagnose = flag(allow_skips, "allow_skips"), flag(diagnose, "diagnose")
    isolate, points = flag(isolate, "isolate"), count(trace_points, "trace_points", low=2)
    if not (progress is None or callable(progress)):
        raise InputError(f"progress must be a function of an Outcome, or None, not {progress!r}.")
    instances = instances_to_solve(
        names=names, tags=tags, exclude=exclude, include=include, corpus=corpus
    )
    outcomes, options = [], {"tol": tol, "time_limit": time_limit}
    with running(solver, instances[0].folder, isolate=isolate, **options) as (name, answer):
        # A damaged reference stops the run before the solver has spent any time.
        for instance, item in [(instance, proved(instance)) for instance in instances]:
            outcome = Outcome(name=instance.name, status="failed")
            try:
                outcome = _judged(outcome, item, answer(instance, item), tol, diagnose, points)
            except Failure as failure:
                outcome = replace(outcome, reason=str(failure), seconds=failure.seconds)
            if outcome.status == "skipped" and not allow_skips:
                outcome = replace(outcome, status="failed", reason="unsupported")
            outcomes.append(outcome)
            if progress is not None:
                progress(outcome)
    return Report(label or name, tol, time_limit, tuple(outcomes))


def assert_solver(solver: Any, **options: Any) -> Report:
    """``validate`` for a test: raises ``AssertionError``, with the failures, unless it passes.

    Parameters
    ----------
    solver, **options
        As for ``validate``.

    Returns
    -------
    Report
    """
    __tracebackhide__ = True
    report = validate(solver, **options)
    if not report.passed:
        raise AssertionError(f"{report.summary()}\n\n{report.table(failures_only=True)}")
    return report


def _judged(
    failed: Outcome,
    item: Solution | Infeasibility,
    answer: Answer,
    tol: float,
    diagnose: bool,
    points: int,
) -> Outcome:
    if answer.status == "unsupported":
        return replace(failed, status="skipped")
    failed = replace(failed, seconds=answer.seconds)
    named: tuple[str, ...]
    if isinstance(item, Infeasibility):
        if answer.status == "infeasible":
            return replace(failed, status="passed", error=0.0, claim_true=True)
        named = ("unchecked_feasibility",) * diagnose
        return replace(failed, reason="it gave a model, but none is optimal", mistakes=named)
    if answer.status == "infeasible":
        named = mistakes.diagnose_refusal(item) if diagnose else ()
        reason = "it called a feasible problem infeasible"
        return replace(failed, reason=reason, claim_true=False, mistakes=named)
    try:
        found = score(item, answer, tie=max(tol, *LEVELS))
        scored_trace = curve(item, answer.trace or (), points, (*LEVELS, tol))
    except UNWORKABLE as error:
        return replace(failed, reason=f"bad answer: {error}")
    scored = replace(
        failed,
        error=found.error,
        objective=found.objective.upper,
        suboptimality=found.suboptimality,
        violation=found.violation,
        claim_true=None if found.claim_error is None else found.claim_error <= tol,
        curve=scored_trace,
    )
    if found.error <= tol:
        return replace(scored, status="passed")
    try:
        named = mistakes.Diagnosis(item).mistakes(answer, found, tol) if diagnose else ()
    except UNWORKABLE:
        named = ()
    return replace(scored, reason=_shortfall(item, found, tol), mistakes=named)


def _shortfall(reference: Solution, found: ScoredAnswer, tol: float) -> str:
    claim = f"its claim is off by {found.claim_error or 0:.1e}"
    if not found.objective.gap <= tol * max(1.0, abs(found.objective.upper)):
        known = interval(found.objective.lower, found.objective.upper, ".6g")
        claim = f"its claim cannot be confirmed: the objective is only known to lie in {known}"
    suboptimal = "suboptimal"
    if found.objective.upper - reference.upper <= tol * max(1.0, abs(reference.upper)):
        suboptimal = f"not shown to be within tol: the reference's gap is {reference.gap:.1e}"
    faults = {
        suboptimal: not found.suboptimality <= tol,
        "a constraint is violated": found.violation > tol,
        claim: (found.claim_error or 0.0) > tol,
    }
    return "; ".join(text for text, holds in faults.items() if holds)
