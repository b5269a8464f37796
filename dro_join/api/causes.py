"""Naming the columns that may keep a gap open."""

from typing import Any

import numpy as np

from dro_join.api.solution import Solution
from dro_join.arrays import Array
from dro_join.evidence.hints_for_slopes import dependent
from dro_join.problem.many.problem import MultiJoinProblem
from dro_join.problem.sparse import SparseProblem
from dro_join.proof.arithmetic import independent
from dro_join.proof.correction import ENTRIES
from dro_join.solvers.presolve.frame import BADLY_SCALED

NEARLY_DEPENDENT = 1e-9  # about here, a correction of the slopes outgrows the default tolerance


def open_gap_cause(solution: Solution) -> str:
    """A sentence that names any nearly dependent columns, or else any in very large units."""
    problem = solution.problem
    if isinstance(problem, MultiJoinProblem) and solution.lower == -np.inf and not solution.slack:
        least = "0" if any(problem.radii) else "1e-6"
        return f"The radii are exactly tight, and a proof needs some room: use with_slack({least})."
    tables, names = _columns(problem)

    def listed(columns: dict[str, list[int]]) -> str:
        return ", ".join(names[table][k] for table in columns for k in columns[table])

    if solution.task is None:
        intercept = problem.fit_intercept
        if found := listed({key: _nearly_dependent(t, intercept) for key, t in tables.items()}):
            return (
                f"The columns {found} are nearly, but not exactly, dependent, so a model with huge "
                "coefficients may do better than any that a solver finds. Drop one of them, or "
                "replace it by its difference from the others."
            )
    ranges = {key: np.ptp(table, axis=0) for key, table in tables.items()}
    wide = {key: np.flatnonzero(own > BADLY_SCALED).tolist() for key, own in ranges.items()}
    if found := listed(wide):
        largest = max(own.max(initial=0.0) for own in ranges.values())
        return (
            f"The range of {found} is as much as {largest:.0e}, which costs digits. Use smaller "
            "numbers there, such as standard scores, and replace any fill values."
        )
    return ""


def _columns(problem: Any) -> tuple[dict[str, Array], dict[str, list[str]]]:
    """The matrices to look in, unless they are large, and what to call their columns."""
    if isinstance(problem, MultiJoinProblem):
        tables, names = {}, {}
        for k, table in enumerate(problem.tables):
            if own := [name for name in table.data if name != problem.label]:
                tables[str(k)] = np.column_stack([table.data[name] for name in own])
                names[str(k)] = [f"{name!r} in table {k}" for name in own]
        return tables, names
    x = problem.labeled.x
    if x.shape[0] * x.shape[1] > ENTRIES / 10:
        return {}, {}
    tables = {"x": x.toarray() if hasattr(x, "toarray") else x}
    if not isinstance(problem, SparseProblem):
        tables = {"x": np.vstack([x, problem.auxiliary.x]), "a": problem.auxiliary.a}
    names = {key: [f"{key}[:, {k}]" for k in range(t.shape[1])] for key, t in tables.items()}
    return tables, names | {"x": [*map(repr, problem.labeled.names)] or names["x"]}


def _nearly_dependent(table: Array, intercept: bool) -> list[int]:
    if not 0 < table.shape[1] < len(table) - 1:
        return []
    given = np.column_stack([np.full(len(table), float(intercept)), table])
    centred = given - np.append(0.0, table[0] * intercept)
    try:
        kept = np.ones(given.shape[1], dtype=bool)
        suspects = np.flatnonzero(dependent(centred) | (np.arange(len(kept)) == 0))
        kept[suspects] = independent(given[:, suspects], 0 * given[:, suspects])
        columns = np.flatnonzero(kept)[dependent(centred[:, kept], NEARLY_DEPENDENT)]
    except (ArithmeticError, IndexError):  # too large to tell, or no column is left
        return []
    return [int(k) - 1 for k in columns if k]
