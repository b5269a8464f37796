"""Why a solve stopped, and when its gap counts as closed."""

import math
from dataclasses import dataclass
from enum import StrEnum


class Status(StrEnum):
    """``optimal`` if and only if gap ≤ tol·max(1, |upper|); otherwise, why the solve stopped."""

    OPTIMAL = "optimal"
    INACCURATE = "inaccurate"
    ITERATION_LIMIT = "iteration_limit"
    TIME_LIMIT = "time_limit"
    INTERRUPTED = "interrupted"


@dataclass(frozen=True)
class Stage:
    """One solver's turn in a solve.

    ``branch`` is None where the formulation has no branches. ``gave_lower`` and ``gave_upper`` say
    whether the evidence for that bound of the branch is this stage's.
    """

    name: str
    branch: str | None
    seconds: float
    gave_lower: bool
    gave_upper: bool


def closed(lower: float, upper: float, tol: float) -> bool:
    """Whether the gap meets the tolerance."""
    return math.isfinite(upper) and upper - lower <= tol * max(1.0, abs(upper))


def judge(lower: float, upper: float, tol: float, otherwise: Status = Status.INACCURATE) -> Status:
    """The status that these bounds earn."""
    if closed(lower, upper, tol):
        return Status.OPTIMAL
    return Status.INACCURATE if otherwise is Status.OPTIMAL else otherwise
