"""What the experiments share: seeded runs in parallel, their summaries, and their tables."""

import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed
from rich import box
from rich.console import Console
from rich.progress import track
from rich.table import Table
from threadpoolctl import threadpool_limits

from dro_join.errors import ConstantModelWarning, ConvergenceWarning, InputError, SeparationWarning

QUICK_NOTE = (
    "This was a quick run, on few splits or small grids: it shows the method, not the figures."
)
T = TypeVar("T")


@dataclass
class Tally:
    """Counts the solves of one run, and those whose gap stayed open."""

    solves: int = 0
    uncertified: int = 0

    def __call__(self, result: T) -> T:
        status = getattr(result, "status")  # noqa: B009  (a Solution or an Audit)
        if status == "interrupted" or getattr(result, "interrupted", False):
            raise KeyboardInterrupt
        self.solves += 1
        self.uncertified += status != "optimal"
        return result


Work = Mapping[str, Sequence[Callable[[], tuple[Any, Tally]]]]  # each part's jobs


def chosen(only: Iterable[str] | None, parts: Iterable[str]) -> list[str]:
    """The parts named in ``only``, in any case, or all of them."""
    names = {part.lower(): part for part in parts}
    wanted = list(names) if only is None else [name.lower() for name in only]
    if not wanted or not set(wanted) <= set(names):
        raise InputError(
            f"--only takes some of {', '.join(names.values())}, not {','.join(only or ())!r}."
        )
    return [part for name, part in names.items() if name in wanted]


def _gather(
    title: str, work: Sequence[Callable[[], T]], jobs: int | None, progress: bool | None
) -> list[T]:
    """Each job's result, in order. Progress is a bar on a terminal, and otherwise a line a job."""
    done = Parallel(jobs, return_as="generator")(delayed(_quietly)(job) for job in work)
    if progress is not False and sys.stderr.isatty():
        return list(track(done, title, len(work), console=Console(stderr=True), transient=True))
    results = []
    for result in done:
        results.append(result)
        if progress:
            print(f"{title}: {len(results)} of {len(work)}", file=sys.stderr)
    return results


def _quietly(job: Callable[[], T]) -> T:
    with warnings.catch_warnings(), threadpool_limits(1):
        for expected in (ConvergenceWarning, SeparationWarning, ConstantModelWarning):
            warnings.simplefilter("ignore", expected)  # an open gap is tallied instead
        return job()


def summary(values: Iterable[float | None]) -> dict[str, Any]:
    """Mean and sample deviation of the values that exist, and ``all`` of them by seed."""
    every = [None if value is None else float(value) for value in values]
    known = [value for value in every if value is not None]
    return {
        "mean": float(np.mean(known)) if known else None,
        "sd": float(np.std(known, ddof=1)) if len(known) > 1 else None,
        "runs": len(known),
        "all": every,
    }


def summaries(runs: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """``summary`` at each leaf of dictionaries that nest alike."""
    return {
        key: (summaries if isinstance(value, dict) else summary)([run[key] for run in runs])
        for key, value in runs[0].items()
    }


def run_jobs(
    title: str, work: Work, jobs: int | None, progress: bool | None
) -> tuple[dict[str, list[Any]], dict[str, int]]:
    """What each part's jobs found, and the counts of all their solves."""
    done = _gather(title, [job for part in work.values() for job in part], jobs, progress)
    found = (result for result, _ in done)
    counts = {
        "solves": sum(tally.solves for _, tally in done),
        "uncertified": sum(tally.uncertified for _, tally in done),
    }
    return {name: list(islice(found, len(part))) for name, part in work.items()}, counts


def run_parts(title: str, work: Work, jobs: int | None, progress: bool | None) -> dict[str, Any]:
    """Run each part's jobs, one for each seed, and summarise every part over its seeds."""
    found, counts = run_jobs(title, work, jobs, progress)
    parts = {name: summaries(part) for name, part in found.items()}
    return {"splits": max(map(len, work.values())), "parts": parts, **counts}


def figure(cell: dict[str, Any] | None, *, spread: bool = True) -> str:
    """Mean ± deviation, then the number of runs in brackets if some had no value."""
    if cell is None:
        return ""
    if cell["mean"] is None:
        return "none"
    text = f"{cell['mean']:.3f}"
    if spread and cell["sd"] is not None:
        text += f" ± {cell['sd']:.3f}"
    partial = "all" in cell and cell["runs"] < len(cell["all"])
    return f"{text} ({cell['runs']})" if partial else text


def print_table(
    console: Console, title: str, header: Sequence[str], rows: Iterable[Sequence[str]]
) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*row)
    console.print(title, style="bold", highlight=False)
    console.print(table)


def print_footer(console: Console, result: dict[str, Any], *notes: str) -> None:
    certified = result["solves"] - result["uncertified"]
    closing = f"{certified:,} of {result['solves']:,} solves were certified to their tolerance."
    for note in [*notes, closing, *[QUICK_NOTE] * result["quick"]]:
        console.print(note, highlight=False, markup=False)
