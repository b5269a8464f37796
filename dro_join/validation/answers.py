"""A solver's answer, from a Python value or from a file."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from dro_join.api.infeasible import Infeasibility
from dro_join.api.solution import Solution
from dro_join.arrays import Array, assign, count, finite_array, number
from dro_join.errors import InputError
from dro_join.problem.model import Model, as_model
from dro_join.storage.documents import ENVELOPE, load
from dro_join.storage.files import PathLike, read_json
from dro_join.validation.instances import check_envelope, envelope

STATUSES = ("solved", "infeasible", "unsupported")
_KEYS = ("status", "theta", "intercept", "alpha", "value", "bounds", "seconds", "trace")
_ITERATE_KEYS = ("theta", "intercept", "alpha", "step", "seconds")


@dataclass(frozen=True, eq=False)
class Answer:
    """What a solver says of one problem: a model, or else a ``status`` that explains its absence.

    Parameters
    ----------
    model : Model, fitted linear model, or the vector θ
    alpha : array_like, optional
        (α_A, α_P); a pair for each sign of a two-sided problem; or one number for a sparse
        problem. Without it the model gets its best α.
    value : float, optional
        Claims that this is the objective at the answer.
    bounds : (float, float), optional
        (lower, upper) claims that lower ≤ the optimum, and that the objective at the answer ≤
        upper. None stands for no bound.
    status : {"solved", "infeasible", "unsupported"}
    seconds : float, optional
        The time taken. It counts only in saved answers, which the harness cannot time.
    trace : Trace or list of dict, optional
        The iterates on the way. A dict has ``theta``, and may have ``intercept``, ``alpha``,
        ``step``, and the ``seconds`` since the solver began.
    """

    model: Any = None
    _: KW_ONLY
    alpha: Any = None
    value: float | None = None
    bounds: tuple[float, float] | None = None
    status: str = "solved"
    seconds: float | None = None
    trace: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.status, str) or self.status not in STATUSES:
            raise InputError(f"status must be one of {STATUSES}, not {self.status!r}.")
        if (self.model is None) == (self.status == "solved"):
            raise InputError(
                "An answer holds either a model (theta and intercept) or the status 'infeasible' "
                "or 'unsupported'. Give exactly one of them."
            )
        if hasattr(self.model, "coef_"):
            assign(self, model=as_model(self.model, self.model.coef_.shape[-1]))
        elif not isinstance(self.model, Model | None):
            assign(self, model=Model(_vector(self.model, "theta")))
        if self.alpha is not None:
            assign(self, alpha=np.squeeze(_numbers(self.alpha, "alpha")))
        if self.value is not None:
            assign(self, value=_scalar(self.value, "value"))
        if self.seconds is not None:
            assign(self, seconds=number(_scalar(self.seconds, "seconds"), "seconds", low=0))
        if self.bounds is not None:
            assign(self, bounds=_bounds(self.bounds))
        if self.trace is not None:
            assign(self, trace=_iterates(self.trace))


@dataclass(frozen=True, eq=False, kw_only=True)
class TracedAnswer(Answer):
    """One entry of a trace: the answer at a ``step``, some ``seconds`` after the start."""

    step: int


def next_iterate(
    trace: Sequence[TracedAnswer], model: Any, step: Any = None, **rest: Any
) -> TracedAnswer:
    """The entry that follows ``trace``: by default one step later, and never earlier."""
    if model is None:
        raise InputError("An iterate needs a model. Give its theta.")
    step = _scalar((trace[-1].step + 1 if trace else 0) if step is None else step, "step")
    whole = count(int(step) if step.is_integer() else step, "step", low=0)  # some write 3 as 3.0
    entry = TracedAnswer(model, step=whole, **rest)
    for key in ("step", "seconds") if trace else ():
        before, now = getattr(trace[-1], key), getattr(entry, key)
        if before is not None and now is not None and now < before:
            raise InputError(
                f"{key} falls from {before:g} to {now:g}. Count it from the solver's start."
            )
    return entry


def _iterates(trace: Any) -> tuple[TracedAnswer, ...]:
    """From a ``Trace``, or a list of dicts. MATLAB writes a list of one as that one."""
    is_list = isinstance(trace, Iterable) and not isinstance(trace, dict)
    iterates: list[TracedAnswer] = []
    for place, entry in enumerate(trace if is_list else [trace], 1):
        try:
            if isinstance(entry, dict):
                entry = next_iterate(iterates, **_arguments(entry, _ITERATE_KEYS, "An iterate"))
            if not isinstance(entry, TracedAnswer):
                raise InputError(f"It is a {type(entry).__name__}. Give an object with theta.")
        except InputError as error:
            raise InputError(f"entry {place} of the trace: {error}") from error
        iterates.append(entry)
    return tuple(iterates)


def as_answer(result: Any) -> Answer:
    """From an Answer, Solution, Trace, Model, classifier, dict, θ, or (model, α[, value])."""
    if isinstance(result, Answer):
        return result
    if isinstance(result, Infeasibility):
        return Answer(status="infeasible")
    if isinstance(result, Solution):
        alpha = [side.alpha for side in result.sides] or None
        bounds = result.lower, result.upper
        return Answer(result.model, alpha=alpha, bounds=bounds, seconds=result.seconds or None)
    if isinstance(getattr(result, "iterates", None), list):
        if not result.iterates:
            raise InputError("The solver returned an empty trace. Record an iterate in it.")
        return Answer(result.iterates[-1].model, alpha=result.iterates[-1].alpha, trace=result)
    if isinstance(result, dict):
        return _from_keys(result)
    if isinstance(result, tuple) and len(result) in (2, 3) and not np.isscalar(result[0]):
        return Answer(result[0], **dict(zip(("alpha", "value"), result[1:], strict=False)))
    if result is None:
        raise InputError("The solver returned None. Return a dj.Model or a dj.Answer.")
    return Answer(result)


def read_answer(path: PathLike) -> Answer:
    """An answer file, with or without its envelope; or a saved model, solution or proof."""
    document = read_json(path)
    document |= {key: _unboxed(document[key]) for key in ENVELOPE if key in document}
    if document.get("type") in ("model", "solution", "infeasibility"):
        return as_answer(load(path))
    check_envelope(envelope("answer") | document, "answer", path)
    try:
        return _from_keys({key: item for key, item in document.items() if key not in ENVELOPE})
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _from_keys(document: dict[str, Any]) -> Answer:
    return Answer(**_arguments(document, _KEYS, "An answer"))


def _arguments(document: dict[str, Any], keys: tuple[str, ...], what: str) -> dict[str, Any]:
    """An object's entries as those of ``Answer`` or ``TracedAnswer``."""
    for key in sorted(document.keys() - set(keys), key=str):
        raise InputError(
            f"{what} has no entry {key!r}; it takes {', '.join(keys)}. Put anything else "
            "under the answer's notes."
        )
    # R writes a missing value as {} and MATLAB as [].
    given = {
        key: item
        for key, item in document.items()
        if item is not None and not (isinstance(item, list | dict) and not item)
    }
    if "status" in given:
        given["status"] = _unboxed(given["status"])
    intercept = _scalar(given.pop("intercept", 0.0), "intercept")
    model = Model(_vector(given.pop("theta"), "theta"), intercept) if "theta" in given else None
    return given | {"model": model}


def _unboxed(value: Any) -> Any:
    """R writes a single value as a list of one."""
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def _numbers(value: Any, name: str) -> Array:
    try:
        return finite_array(value, name)
    except InputError as error:  # its remedy is for a table of data
        cause = str(error).rpartition(". ")[0]
        raise InputError(f"{cause}. Check whether the solver diverged.") from error


def _vector(value: Any, name: str) -> Any:
    """Other languages write a vector as a row, as a column, or if it has one entry as a number."""
    array = _numbers(value, name)
    if np.squeeze(array).ndim > 1:
        raise InputError(f"{name} must be a vector, not of shape {array.shape}.")
    return array.ravel()


def _scalar(value: Any, name: str) -> float:
    array = _numbers(value, name)
    if array.size != 1 or isinstance(value, bool):
        raise InputError(f"{name} must be one number, not {value!r}.")
    return float(array.item())


def _bounds(value: Any) -> tuple[float, float]:
    """MATLAB writes an infinite number as null, so that stands for no bound."""
    try:
        lower, upper = np.asarray(value, dtype=object).ravel()
        lower = -math.inf if lower is None else float(lower)
        upper = math.inf if upper is None else float(upper)
    except (TypeError, ValueError, OverflowError):
        lower = upper = math.nan
    if math.isnan(lower) or math.isnan(upper):
        raise InputError(f"bounds must be two numbers, (lower, upper), not {value!r}.")
    return lower, upper
