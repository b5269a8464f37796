"""What the harness found: one outcome for each instance, and the totals."""

import html
import math
import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, Self

from dro_join.errors import InputError
from dro_join.storage.files import PathLike, plain, read_json, write_json
from dro_join.validation.instances import check_envelope, envelope

LEVELS = (1e-2, 1e-4, 1e-6)
SHIFT = 0.1  # seconds; differences between times far below this hardly count

MISTAKES = {
    "flipped_sign": "The loss has the wrong sign. Use f(-y*s), where the paper prints f(+y*s).",
    "doubled_flip_cost": "A label flip costs 2*kappa, as kappa*|y - y'| would. Charge kappa.",
    "unsigned_flip_term": "y is left out of the flip term. Use max(y*s - kappa*alpha, 0).",
    "product_weights": "Matched pairs weigh 1/(n_A*n_P). Make their weights sum to 1.",
    "one_branch": "Only one branch is solved. Solve each ordering of alpha and keep the least.",
    "false_value": "The claimed value is not the objective of the answer.",
    "unchecked_feasibility": "It answers where the radii admit no distribution. Test them first.",
}

MEASURES = ("objective", "suboptimality", "violation", "seconds")  # an outcome may lack these
COLUMNS = ("instance", "result", "subopt.", "violation", "claim", "seconds", "")
SHOWN_ROWS = 20  # in a notebook


@dataclass(frozen=True)
class CurvePoint:
    """A scored iterate, with the measures of an ``Outcome``. The solver gave the ``seconds``."""

    step: int
    seconds: float | None
    objective: float
    suboptimality: float
    violation: float

    @property
    def error(self) -> float:
        return max(self.suboptimality, self.violation)


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """How a solver did on one instance. What is unknown is None.

    Attributes
    ----------
    name : str
    status : {"passed", "failed", "skipped"}
    reason : str
        Why it failed.
    error : float
        The largest of the suboptimality, the violation and the claim's error: 0 for a right
        verdict of infeasibility, and infinite if there is nothing to score.
    objective, suboptimality, violation : float or None
        Recomputed at the answer.
    claim_true : bool or None
        None if nothing was claimed.
    seconds : float or None
    mistakes : tuple of str
        The known mistakes that the answer matches.
    curve : tuple
        The scored iterates of the answer's trace, each with ``step``, ``seconds``, ``objective``,
        ``suboptimality`` and ``violation``.
    """

    name: str
    status: str
    reason: str = ""
    error: float = math.inf
    objective: float | None = None
    suboptimality: float | None = None
    violation: float | None = None
    claim_true: bool | None = None
    seconds: float | None = None
    mistakes: tuple[str, ...] = ()
    curve: tuple[CurvePoint, ...] = ()

    def seconds_to(self, tol: float) -> float | None:
        """The time of the first scored iterate, or else the answer, that is within ``tol``.

        It is infinite if there is none, and None if there is one but it has no time.
        """
        runs: list[CurvePoint | Outcome] = [*self.curve, self]
        times = [one.seconds for one in runs if one.error <= tol]
        return min((t for t in times if t is not None), default=None) if times else math.inf

    def row(self, width: int) -> str:
        """A line of the report's table, with ``width`` characters for the name."""
        return _row(width, *_cells(self))


def _cells(outcome: Outcome) -> list[str]:
    return [
        outcome.name,
        "FAILED" if outcome.status == "failed" else outcome.status,
        _shown(outcome.suboptimality, ".1e"),
        _shown(outcome.violation, ".1e"),
        {None: "-", True: "true", False: "FALSE"}[outcome.claim_true],
        _shown(outcome.seconds, ".3f"),
        ", ".join(outcome.mistakes) or outcome.reason,
    ]


def heading(width: int) -> str:
    return _row(width, *COLUMNS)


def _row(width: int, name: str, status: str, *cells: str) -> str:
    numbers = "".join(f"{cell:>10}" for cell in cells[:-1])
    return f"{name:<{width}}  {status:<7}{numbers}  {cells[-1]}".rstrip()


def _shown(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


@dataclass(frozen=True, repr=False)
class Report:
    """A solver's outcomes, judged at ``tol``. Skipped instances count in no rate and no mean.

    Attributes
    ----------
    solver : str
    tol, time_limit : float
    outcomes : tuple of Outcome
    """

    solver: str
    tol: float
    time_limit: float
    outcomes: tuple[Outcome, ...]

    @property
    def attempted(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.status != "skipped"]

    @property
    def failures(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.status == "failed"]

    @property
    def passed(self) -> bool:
        """Whether some instance was attempted and none failed."""
        return bool(self.attempted) and not self.failures

    @property
    def mistakes(self) -> dict[str, int]:
        """How many failures each known mistake explains, the commonest first.

        One is left out if another explains all of its failures and more.
        """
        explained: dict[str, set[str]] = {}
        for outcome in self.failures:
            for name in outcome.mistakes:
                explained.setdefault(name, set()).add(outcome.name)
        counts = {
            name: len(own)
            for name, own in explained.items()
            if not any(own < other for other in explained.values())
        }
        return dict(Counter(counts).most_common())

    def success_rate(self, tol: float | None = None) -> float:
        """The share of attempted instances whose error is at most ``tol``."""
        level = self.tol if tol is None else tol
        return sum(one.error <= level for one in self.attempted) / max(len(self.attempted), 1)

    @property
    def mean_seconds(self) -> float | None:
        """exp(mean(log(t + 0.1))) − 0.1, with the time limit for t at each failure.

        None if a time is unknown.
        """
        times = [self.time_limit if o.status == "failed" else o.seconds for o in self.attempted]
        return _shifted_geometric_mean(times)

    def mean_seconds_to(self, tol: float) -> float | None:
        """The same mean of ``Outcome.seconds_to(tol)``, with the time limit for a miss."""
        times = [outcome.seconds_to(tol) for outcome in self.attempted]
        return _shifted_geometric_mean([self.time_limit if t == math.inf else t for t in times])

    def to_frame(self) -> Any:
        """A DataFrame with a row for each instance, from which pandas writes CSV and LaTeX.

        It has the fields of ``Outcome`` but the curve, and ``seconds to 1e-02`` and so on.
        """
        import pandas as pd

        times = {f"seconds to {level:.0e}": level for level in LEVELS}
        rows = [
            vars(one)
            | {"mistakes": ", ".join(one.mistakes)}
            | {key: one.seconds_to(level) for key, level in times.items()}
            for one in self.outcomes
        ]
        numbers = ["error", *MEASURES, *times]
        columns = ["name", "status", *numbers, "claim_true", "mistakes", "reason"]
        frame = pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(numbers, float))
        frame.loc[frame["status"] == "skipped", numbers] = math.nan
        return frame.astype({"claim_true": "boolean"}).set_index("name")

    def to_dict(self) -> dict[str, Any]:
        """The report as strict JSON."""
        levels = {f"{level:.0e}": level for level in LEVELS}
        summary = {
            "passed": self.passed,
            "success_rates": {key: self.success_rate(level) for key, level in levels.items()},
            "mean_seconds": self.mean_seconds,
            "mean_seconds_to": {key: self.mean_seconds_to(level) for key, level in levels.items()},
            "mistakes": self.mistakes,
        }
        body = asdict(self)
        for entry, outcome in zip(body["outcomes"], self.outcomes, strict=True):
            entry["seconds_to"] = {key: outcome.seconds_to(level) for key, level in levels.items()}
        return dict(plain(envelope("report") | summary | body))

    def save(self, path: PathLike) -> None:
        """Write the report to ``path`` as JSON."""
        write_json(path, self.to_dict())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """The report that ``save`` wrote to ``path``."""
        document = read_json(path)
        check_envelope(document, "report", path)
        try:
            outcomes = tuple(_outcome(entry) for entry in document["outcomes"])
            limits = float(document["tol"]), float(document["time_limit"])
            return cls(str(document["solver"]), *limits, outcomes)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{path} is not a whole report ({error!r}). Write it again."
            ) from error

    def summary(self) -> str:
        """The totals and the diagnosis."""
        tried, failed = len(self.attempted), len(self.failures)
        lines = [
            f"{self.solver}: {'PASSED' if self.passed else 'FAILED'} at {self.tol:g}. "
            f"{tried - failed} passed, {failed} failed, {len(self.outcomes) - tried} skipped."
        ]
        if not tried:
            return f"{lines[0]} It attempted nothing."
        rates = ", ".join(f"{self.success_rate(level):.1%} at {level:.0e}" for level in LEVELS)
        lines.append(f"Success: {rates}.")
        if self.mean_seconds is not None:
            lines.append(
                f"Shifted geometric mean time: {self.mean_seconds:.3g} s (shift {SHIFT:g} s; a "
                f"failure counts as {self.time_limit:g} s)."
            )
        times = {level: self.mean_seconds_to(level) for level in LEVELS}
        if None not in times.values():
            means = ", ".join(f"{mean:.3g} s to {level:.0e}" for level, mean in times.items())
            lines.append(f"Mean time to each tolerance: {means}.")
        for name, many in self.mistakes.items():
            text = f"Diagnosis, {many} of {failed} failures: {name}. {MISTAKES.get(name, '')}"
            lines.append(textwrap.fill(text, 100, subsequent_indent="  "))
        return "\n".join(lines)

    def table(self, *, failures_only: bool = False) -> str:
        """A line for each instance, or with ``failures_only`` for each that failed."""
        shown = self.failures if failures_only else self.outcomes
        width = max([8, *(len(outcome.name) for outcome in shown)])
        return "\n".join([heading(width), *(outcome.row(width) for outcome in shown)])

    def __repr__(self) -> str:
        return f"{self.table()}\n\n{self.summary()}"

    def _repr_html_(self) -> str:
        """The first rows of the table, failures first, and the summary."""
        import pandas as pd

        ranked = self.failures + [one for one in self.outcomes if one.status != "failed"]
        table = pd.DataFrame(map(_cells, ranked[:SHOWN_ROWS]), columns=COLUMNS).to_html(index=False)
        lines = self.summary().replace("\n  ", " ").splitlines()
        if len(ranked) > SHOWN_ROWS:
            lines.insert(0, f"{len(ranked) - SHOWN_ROWS} more instances are in .table().")
        text = "<br>".join(map(html.escape, lines))
        # MathJax would read text between two dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}<p>{text}</p></div>'


def _shifted_geometric_mean(times: Sequence[float | None]) -> float | None:
    logs = [math.log(seconds + SHIFT) for seconds in times if seconds is not None]
    if not logs or len(logs) < len(times):
        return None
    return math.exp(sum(logs) / len(logs)) - SHIFT


def _outcome(entry: dict[str, Any]) -> Outcome:
    values = {field.name: entry[field.name] for field in fields(Outcome) if field.name != "curve"}
    if values["status"] not in ("passed", "failed", "skipped"):
        raise ValueError(f"the status {values['status']!r}")
    curve = [CurvePoint(int(one["step"]), **_measures(one)) for one in entry.get("curve", ())]
    values |= {"error": float(entry["error"]), "mistakes": tuple(entry["mistakes"])}
    return Outcome(**values | _measures(entry), curve=tuple(curve))


def _measures(entry: dict[str, Any]) -> dict[str, Any]:
    return {key: None if entry[key] is None else float(entry[key]) for key in MEASURES}
