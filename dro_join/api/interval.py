"""The result of an audit."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

from dro_join.api import documents
from dro_join.api.solution import Solution
from dro_join.digits import interval
from dro_join.display import html_table
from dro_join.errors import InputError
from dro_join.evidence.witness import METRICS, Task
from dro_join.proof.claims import enlarged, missed
from dro_join.solvers.status import Status

# An interval that allows a gap this large in favour of either group says nothing of use.
USELESS = {"log_probability": math.log(2), "true_positive_rate": 0.5}


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """Bounds on a model's gap, group 1 minus group 0, over the ambiguity set.

    Attributes
    ----------
    lowest, highest
        Solutions that bound the largest negated gap, and the largest gap.
    slack
        r_A + r_P − W. It is a label that is not proved: the bounds are for the problem's radii.
    """

    caveat: ClassVar[str] = (
        "The interval is conditional on the rates and the radii. It is not a confidence interval."
    )
    lowest: Solution
    highest: Solution
    slack: float

    def __post_init__(self) -> None:
        low, high = self.lowest, self.highest
        metric = high.task.metric if high.task else ""
        if not (
            metric in METRICS
            and (low.task, high.task) == (Task(metric, -1), Task(metric, 1))
            and low.problem is high.problem
            and low.formulation.name == high.formulation.name == "exact"
            and low.model.intercept == high.model.intercept
            and low.model.theta.tolist() == high.model.theta.tolist()
        ):
            raise InputError("An audit's two ends must share a problem, a model and a metric.")

    @property
    def metric(self) -> str:
        """Either "log_probability" or "true_positive_rate"."""
        assert self.highest.task is not None
        return self.highest.task.metric

    @property
    def low(self) -> float:
        """A proved lower bound on the gap."""
        return max(-self.lowest.upper, -self._limit)

    @property
    def high(self) -> float:
        """A proved upper bound on the gap."""
        return min(self.highest.upper, self._limit)

    @property
    def gap(self) -> float:
        """How far either end may lie outside the true extreme."""
        return max(self.lowest.gap, self.highest.gap)

    @property
    def status(self) -> Status:
        """``optimal`` if both ends are."""
        return (self.highest if self.lowest.status is Status.OPTIMAL else self.lowest).status

    @property
    def rates(self) -> tuple[float, float] | None:
        """(p₀, p₁), the joint shares Pr[group and y = +1] that were held fixed."""
        return self.highest.rates

    @property
    def vacuous(self) -> bool:
        """Whether either group could lead by 0.5 in rate, or by a factor 2 in probability."""
        return min(-self.low, self.high) >= USELESS[self.metric]

    def document(self) -> dict[str, Any]:
        """What ``proof.check`` reads and ``dj.save`` writes, with arrays for the file's lists."""
        return documents.of_audit(self)

    @property
    def _limit(self) -> float:
        return 1.0 if self.metric == "true_positive_rate" else math.inf

    def __repr__(self) -> str:
        return f"Audit({self._title}): {self._interval}\n  {self._conditions}\n  {self.caveat}"

    def _repr_html_(self) -> str:
        rows = {"interval": self._interval, "at": self._conditions, "status": self.status}
        return html_table(f"Audit: {self._title}", rows, [self.caveat])

    @property
    def _title(self) -> str:
        return f"{self.metric}, group 1 minus group 0"

    @property
    def _interval(self) -> str:
        return interval(self.low, self.high, ".6g") + (", vacuous" if self.vacuous else "")

    @property
    def _conditions(self) -> str:
        p0, p1 = self.rates or (math.nan, math.nan)
        # As in the verdict: the lesser leeway of the ends that show a distribution.
        ends = [end for end in (self.lowest, self.highest) if end.lower > -math.inf]
        enlargement, error = min(((e.enlargement, e.rate_error) for e in ends), default=(0, 0))
        proved = f", {missed(error)}" if error else ""
        proved += f", proved {enlarged(enlargement)}" if enlargement else ""
        return f"slack {self.slack:.6g}, rates p0 = {p0:.6g}, p1 = {p1:.6g}{proved}"
