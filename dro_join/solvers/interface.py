"""What every solver is to the driver: a list of stages that improve one record.

A stage is a function ``run(record, tol) -> Status``. It offers the record models and witnesses, and
returns ``Status.OPTIMAL`` once the record's estimates of the two bounds meet. The record keeps the
best of each, so an interruption loses nothing, and notes which stage offered it.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from dro_join.arrays import Array, frozen
from dro_join.evidence.witness import Side, SparseWitness, Witness
from dro_join.monitor import Monitor
from dro_join.problem.model import Model
from dro_join.problem.transport.plans import TransportError
from dro_join.solvers.status import Stage, Status, closed

HISTORY = ("step", "objective", "lower", "upper", "seconds")  # the columns that every history has


@dataclass(frozen=True, eq=False)
class Evidence:
    """A record's answer: a model and prices for the upper bound, and a witness for the lower."""

    model: Model
    sides: tuple[Side, ...]
    witness: tuple[Witness, ...] | SparseWitness | None


class Record(ABC):
    """The best evidence so far on one convex problem, with estimates of the bounds it gives.

    ``status`` is why the last stage ended, and None until the schedule has been run to its end.
    """

    def __init__(self, label: str, branch: str | None, monitor: Monitor) -> None:
        self.label, self.branch, self.monitor = label, branch, monitor
        self.lower, self.upper = -math.inf, math.inf
        self.status: Status | None = None
        self.steps: list[dict[str, float]] = []
        self._turns: list[tuple[str, float]] = []  # the name and seconds of each finished stage
        self.reserve: tuple[float, Model, Array | None] | None = None  # the answer to fall back on
        self._running = False
        self._credit: dict[str, int | None] = {"lower": None, "upper": None}

    @abstractmethod
    def prepare(self) -> None:
        """Find the evidence that needs no solver."""

    @abstractmethod
    def evidence(self) -> Evidence:
        """What the checker is to be given."""

    @abstractmethod
    def answer(self) -> tuple[Model, Array | None]:
        """The model, and each side's (α_A, α_P), that the solve would return now."""

    def hand_over(self, keep_bounds: bool) -> None:
        """Make the best evidence so far the next stage's start."""
        if not keep_bounds:
            self.steps, self._credit = [], {"lower": None, "upper": None}

    def recall(self) -> None:  # noqa: B027  (optional)
        """Take back those of the bounds set aside by ``hand_over`` that are better."""

    def finish(self, tol: float) -> None:  # noqa: B027  (optional)
        """Tidy the evidence, without opening the gap past ``tol``."""

    @property
    def gap(self) -> float:
        return self.upper - self.lower

    def closed(self, tol: float) -> bool:
        """Whether the estimates meet."""
        return closed(self.lower, self.upper, tol)

    def credit(self, bound: str) -> None:
        """Note that the running stage, if any, has improved the "lower" or "upper" bound."""
        self._credit[bound] = len(self._turns) if self._running else None

    def log(
        self, objective: float, step: int | None = None, estimate: float = -math.inf,
        **columns: float,
    ) -> None:  # fmt: skip
        """Add a row to the history. ``objective`` is that of the latest point, good or not, and
        ``estimate`` a lower bound that the stage has not yet made a witness for."""
        step = len(self.steps) if step is None else step
        if self.reserve is not None:
            columns["answer"] = min(self.upper, self.reserve[0])
        row = step, objective, max(self.lower, estimate), self.upper, self.monitor.seconds
        self.steps.append(dict(zip(HISTORY, row, strict=True), **columns))

    def report(self) -> None:
        """Show the last row of the history."""
        if self.monitor.watched:
            row, answer = self.steps[-1], (self.upper, *self.answer())
            if self.reserve is not None and self.reserve[0] < self.upper:
                answer = self.reserve
            self.monitor.report(self.label, int(row["step"]), row["lower"], *answer)

    def history(self) -> dict[str, Array]:
        """The history by columns."""
        names = self.steps[0] if self.steps else HISTORY
        return {name: frozen([row[name] for row in self.steps]) for name in names}

    def stages(self) -> tuple[Stage, ...]:
        """The stages that have run, in order."""
        lower, upper = self._credit["lower"], self._credit["upper"]
        return tuple(
            Stage(name, self.branch, seconds, k == lower, k == upper)
            for k, (name, seconds) in enumerate(self._turns)
        )

    def run(self, name: str, work: Callable[[], Status]) -> Status:
        """Run one stage, and note it even if it is cut short."""
        began, self._running = self.monitor.seconds, True
        try:
            return work()
        except TransportError:
            return Status.INACCURATE
        finally:
            self._turns.append((name, self.monitor.seconds - began))
            self._running = False


R = TypeVar("R", bound=Record)


@dataclass(frozen=True)
class Algorithm(Generic[R]):
    """A stage, under the name that ``solution.stages`` will show."""

    name: str
    run: Callable[[R, float], Status]


@dataclass(frozen=True)
class Schedule(Generic[R]):
    """A solve: ``stages`` run in turn until one closes the gap.

    ``warm_up`` runs first in the same way, to give them a start. If ``exclusive``, the bounds must
    come from ``stages`` alone, so those of the warm-up and of any other start are set aside.
    With ``fall_back`` they return if the stages leave the gap open.
    """

    stages: Sequence[Algorithm[R]]
    warm_up: Sequence[Algorithm[R]] = ()
    exclusive: bool = False
    fall_back: bool = False

    def run(self, record: R, tol: float) -> None:
        """Improve the record, and set its status."""
        try:
            try:
                _in_turn(self.warm_up, record, tol)
            finally:
                if self.fall_back and self.warm_up:
                    record.reserve = record.upper, *record.answer()
                record.hand_over(keep_bounds=not self.exclusive)
            record.status = _in_turn(self.stages, record, tol)
        finally:
            if self.fall_back and not record.closed(tol):
                record.recall()
        record.finish(tol)


def _in_turn(stages: Sequence[Algorithm[R]], record: R, tol: float) -> Status:
    status = Status.INACCURATE
    for stage in stages:
        status = record.run(stage.name, partial(stage.run, record, tol))
        if status is Status.OPTIMAL:
            break
    return status
