"""``standings``: several solvers' reports as one table."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from dro_join.arrays import number
from dro_join.errors import InputError
from dro_join.validation.reports import LEVELS, Report

Reports = Report | Iterable[Report] | Mapping[str, Report]


def standings(reports: Reports, *, levels: Iterable[float] = LEVELS) -> Any:
    """Compare solvers, in a table from which pandas writes CSV and LaTeX.

    Parameters
    ----------
    reports : dict or list of Report
        Results of ``validate``. A dict's keys replace the solvers' names.
    levels : list of float
        The errors at which an instance counts as solved.

    Returns
    -------
    pandas.DataFrame
        A row for each solver. ``attempted``, ``passed`` (at its report's ``tol``) and ``skipped``
        count instances. ``solved to 1e-04`` is the share of those attempted whose error is within
        that level. ``seconds to 1e-04`` is ``Report.mean_seconds_to`` over only the instances that
        every solver attempted, whose number is ``common``, and with the longest time limit for a
        miss.
    """
    import pandas as pd

    listed = named_reports(reports)
    errors = [number(level, "each of levels", low=0, above=True) for level in levels]
    common = set.intersection(*({one.name for one in report.attempted} for report in listed))
    limit, rows = max(report.time_limit for report in listed), []
    for report in listed:
        tried, shared = len(report.attempted), [o for o in report.outcomes if o.name in common]
        timed = replace(report, time_limit=limit, outcomes=tuple(shared))
        row: dict[str, Any] = {
            "solver": report.solver,
            "tol": report.tol,
            "attempted": tried,
            "passed": tried - len(report.failures),
            "skipped": len(report.outcomes) - tried,
        }
        row |= {f"solved to {_short(level)}": report.success_rate(level) for level in errors}
        row["common"] = len(common)
        row |= {f"seconds to {_short(level)}": timed.mean_seconds_to(level) for level in errors}
        rows.append(row)
    frame = pd.DataFrame(rows).set_index("solver")
    return frame.astype(dict.fromkeys(frame.filter(like="seconds"), float))


def _short(level: float) -> str:
    return np.format_float_scientific(level, trim="-")


def named_reports(reports: Reports) -> list[Report]:
    """The reports as a list, each under its key if they come in a dict."""
    given: Any = reports.values() if isinstance(reports, Mapping) else reports
    listed = list(given) if isinstance(given, Iterable) else [given]
    if not listed or not all(isinstance(report, Report) for report in listed):
        raise InputError("reports must be one or more results of dj.validate.")
    names = reports if isinstance(reports, Mapping) else [report.solver for report in listed]
    return [replace(one, solver=str(name)) for name, one in zip(names, listed, strict=True)]
