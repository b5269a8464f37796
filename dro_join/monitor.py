"""The clock, the history and the progress display of one solve."""

import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dro_join.arrays import number
from dro_join.errors import InputError

QUIET_SECONDS = 1.0  # by default a solve shorter than this shows nothing


@dataclass(frozen=True)
class Progress:
    """The state of a running solve. Its bounds are provisional until the solve returns.

    Attributes
    ----------
    label : str
        The formulation and branch, or for a ``SparseProblem`` the solver.
    step : int
        The round or iteration.
    lower, upper : float
        The solver's estimates of the bounds.
    seconds : float
        Since the solve began.
    model : Model or None
        What this branch would answer if it stopped now.
    alpha : array_like or None
        That answer's (α_A, α_P), for each sign of η.
    """

    label: str
    step: int
    lower: float
    upper: float
    seconds: float
    model: Any = None
    alpha: Any = None

    @property
    def gap(self) -> float:
        return self.upper - self.lower


Reporter = bool | Callable[[Progress], object] | None


class OutOfTime(Exception):
    """The time limit has passed. A solve catches this and returns its best answer."""


class Monitor:
    """Keeps the deadline and reports progress; a context manager, to clear the display.

    ``progress`` is a callable, True, False, or None for long solves on a terminal.
    """

    def __init__(self, time_limit: float | None = None, progress: Reporter = False) -> None:
        if not (progress is None or isinstance(progress, bool) or callable(progress)):
            raise InputError(f"progress must be True, False, None or a callable, not {progress!r}.")
        limit = math.inf if time_limit is None else time_limit
        self._limit = number(limit, "time_limit", low=0, infinite=True)
        self._progress = progress
        self._started = time.perf_counter()
        self._display: Any = None

    def __enter__(self) -> "Monitor":
        return self

    def __exit__(self, *_: object) -> None:
        if self._display is not None:
            self._display.stop()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    @property
    def remaining(self) -> float:
        return self._limit - self.seconds

    @property
    def watched(self) -> bool:
        """Whether a report now could be seen."""
        return (
            self.seconds > QUIET_SECONDS if self._progress is None else self._progress is not False
        )

    def check(self) -> None:
        """Raise ``OutOfTime`` once the limit has passed."""
        if self.remaining <= 0:
            raise OutOfTime

    def report(
        self, label: str, step: int, lower: float, upper: float, model: Any, alpha: Any
    ) -> None:
        state = Progress(label, step, lower, upper, self.seconds, model, alpha)
        if callable(self._progress):
            self._progress(state)
            return
        on_terminal = sys.stderr is not None and sys.stderr.isatty()
        text = f"{label}, round {step}: [{lower:.7f}, {upper:.7f}], gap {state.gap:.1e}"
        if self._progress and not on_terminal:
            print(text, file=sys.stderr)
        elif on_terminal and self.watched:
            self._show(text)

    def _show(self, text: str) -> None:
        from rich.console import Console
        from rich.text import Text

        if self._display is None:
            self._display = Console(stderr=True).status(Text(text))
            self._display.start()
        self._display.update(Text(text))
