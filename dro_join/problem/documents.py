"""Stating a problem to the checker: as a JSON object, whose keys are its constructor's arguments.

Nothing is computed here. Arrays stand for lists until the document is written.
"""

from dataclasses import fields
from typing import Any

import numpy as np

from dro_join.problem.formulations import Formulation, Matched
from dro_join.problem.losses import LogisticLoss, Loss
from dro_join.problem.many.table import Table
from dro_join.problem.sparse import SparseProblem

FORMAT, NEWEST = "dro_join", 3
PARTS = ("auxiliary", "labeled", "constraints", "support")
# These keys are written only where they differ from their defaults.
VERSION_2 = {"loss": LogisticLoss(), "l1": 0.0, "l2": 0.0, "constraints": None, "support": None}


def question(kind: str, problem: Any, formulation: Formulation) -> dict[str, Any]:
    """The start of a solution's, an audit's or a proof's document."""
    return {
        "format": FORMAT,
        "version": NEWEST,
        "type": kind,
        "problem": encode_problem(problem),
        "formulation": encode_formulation(formulation),
    }


def matched_pairs(problem: Any, formulation: Formulation) -> dict[str, Any]:
    """The hint that lists the nearest neighbours, if the formulation pairs them."""
    if not isinstance(formulation, Matched) or formulation.plan is not None:
        return {}
    if problem.kind not in ("join", "fair"):  # the checker refuses the formulation
        return {}
    plan = problem.rows.matched(formulation)
    return {"pairs": {"i": plan.i, "j": plan.j}}


def arguments(item: Any) -> dict[str, Any]:
    """A dataclass's constructor arguments; a sparse matrix becomes its triplets."""
    values = {field.name: getattr(item, field.name) for field in fields(item) if field.init}
    return {name: _triplets(v) if hasattr(v, "tocoo") else v for name, v in values.items()}


def version_2_keys(problem: Any) -> list[str]:
    """The arguments that differ from their defaults, among those that version 1 lacks."""
    if isinstance(problem, SparseProblem):
        return []
    return [key for key, default in VERSION_2.items() if getattr(problem, key) != default]


def encode_problem(problem: Any) -> dict[str, Any]:
    body = arguments(problem)
    if not isinstance(problem, SparseProblem):
        used = version_2_keys(problem)
        body = {key: value for key, value in body.items() if key in used or key not in VERSION_2}
    if isinstance(body.get("loss"), Loss):
        body["loss"] = {"name": problem.loss.name} | arguments(problem.loss)
    if "tables" in body:
        body["tables"] = [_encode_table(table) for table in problem.tables]
    return {"kind": problem.kind} | {k: arguments(v) if k in PARTS else v for k, v in body.items()}


def encode_formulation(formulation: Formulation) -> dict[str, Any]:
    return {"name": formulation.name} | (
        arguments(formulation) if isinstance(formulation, Matched) else {}
    )


def _encode_table(table: Table) -> dict[str, Any]:
    """Its columns as a list, because a JSON object's keys have no order."""
    return {
        "columns": list(table.data),
        "values": np.column_stack(list(table.data.values())),
        "kappa": np.array([table.kappa[name] for name in table.data]),
        "radius": table.radius,
        "weights": table.weights,
    }


def _triplets(matrix: Any) -> dict[str, Any]:
    entries = matrix.tocoo()
    return {
        "shape": entries.shape,
        "row": entries.row,
        "column": entries.col,
        "value": entries.data,
    }
