"""A solution's model, claims and evidence from a JSON object."""

from typing import Any

import numpy as np

from dro_join.api.documents import OPTIONAL
from dro_join.api.solution import Solution
from dro_join.arrays import finite_array, flag, frozen, number
from dro_join.errors import InputError
from dro_join.evidence.points import Points, PointWitness
from dro_join.evidence.witness import METRICS, Atoms, Hints, Side, SparseWitness, Task, Witness
from dro_join.problem.model import Model
from dro_join.solvers.status import Stage, Status
from dro_join.storage.problems import build, integers


def _optional(body: dict[str, Any], name: str) -> Any:
    value = body.get(name) if name in OPTIONAL else body[name]
    return None if value is None else finite_array(value, name)


def decode_side(body: dict[str, Any], problem: Any) -> Side:
    beta, splits = _optional(body, "beta"), _optional(body, "splits")
    return Side(_alpha(body["alpha"], problem), _numbers(body["gamma"], "gamma", 2), beta, splits)


def decode_answer(body: dict[str, Any], context: dict[str, Any], hinted: bool) -> Solution:
    """An answer from before version 3 is not ``hinted``, and gets its hints when it needs them."""
    problem, parts = context["problem"], body["branches"]
    branches = {name: decode_answer(part, context, hinted) for name, part in parts.items()}
    if any(part.branch != name for name, part in branches.items()):
        raise InputError("A branch is filed under another branch's name. Restore the file.")
    if not isinstance(body["branch"], str | None):
        raise InputError("branch must be a name or null. Restore the file.")
    witness = None if body["witness"] is None else _witness(body["witness"], problem.kind)
    task = None if body["task"] is None else _task(body["task"], problem)
    found_for = problem, context["formulation"], task, witness
    return Solution(
        **context,
        model=build(Model, body["model"]),
        lower=_bound(body["lower"], "lower"),
        upper=_bound(body["upper"], "upper"),
        status=Status(body["status"]),
        tol=number(body["tol"], "tol", low=0, above=True),
        solver=str(body["solver"]),
        sides=tuple(decode_side(side, problem) for side in body["sides"]),
        witness=witness,
        hints=Hints(_hints(body["hints"]), found_for) if hinted else None,
        branch=body["branch"],
        branches=branches,
        task=task,
        history={name: frozen(column) for name, column in body["history"].items()},
        stages=tuple(_stage(stage) for stage in body.get("stages", ())),
        seconds=number(body["seconds"], "seconds"),
    )


def _hints(body: dict[str, Any]) -> dict[str, Any]:
    """The hints, with arrays for their lists of numbers. The checker judges what they hold."""
    hints: dict[str, Any] = {}
    for name, value in body.items():
        if name == "sides":
            hints[name] = [_hints(side) for side in value]
        elif name == "pairs":
            hints[name] = _hints(value)
        elif value is not None:
            finite_array(hints.setdefault(name, np.asarray(value)), f"The hint {name}")
    return hints


def _stage(body: dict[str, Any]) -> Stage:
    return Stage(
        name=str(body["name"]),
        branch=None if body["branch"] is None else str(body["branch"]),
        seconds=number(body["seconds"], "seconds"),
        gave_lower=flag(body["gave_lower"], "gave_lower"),
        gave_upper=flag(body["gave_upper"], "gave_upper"),
    )


def _bound(value: Any, name: str) -> float:
    return float(value) if value in ("inf", "-inf") else number(value, name)


def _alpha(value: Any, problem: Any) -> Any:
    return _numbers(value, "alpha", len(problem.tables) if problem.kind == "tables" else 2)


def _numbers(value: Any, name: str, count: int) -> Any:
    if (numbers := finite_array(value, name)).shape != (count,):
        raise InputError(f"{name} must hold {count} numbers. Restore the file.")
    return tuple(numbers.tolist())


def _witness(body: Any, kind: str) -> Any:
    if kind == "sparse":
        return build(SparseWitness, body)
    parts: list[Witness] = []
    for part in body:
        y, mass, slope = (finite_array(part[name], name) for name in ("y", "mass", "slope"))
        rest = (
            mass,
            slope,
            number(part["weight"], "weight"),
            _optional(part, "ridge"),
            _optional(part, "mu"),
        )
        if kind == "tables":
            points = Points(integers(part["rows"], "rows"), finite_array(part["z"], "z"), y)
            parts.append(PointWitness(points, *rest))
            continue
        i, j, group = (integers(part[name], name) for name in ("i", "j", "group"))
        if np.ndim(i) != 1:
            raise InputError("A witness's i must be a list. Restore the file.")
        atoms = Atoms(i, j, group, y, _optional(part, "move"), _optional(part, "a_move"))
        parts.append(Witness(atoms, *rest))
    return tuple(parts)


def _task(body: dict[str, Any], problem: Any) -> Task:
    alpha = None if body["alpha"] is None else tuple(_alpha(one, problem) for one in body["alpha"])
    metrics = {"join": ["loss"], "fair": ["loss", *METRICS], "tables": ["loss"]}.get(
        problem.kind, []
    )
    sides = 1 + (body["metric"] == "loss" and getattr(problem, "two_sided", False))
    if (
        body["metric"] not in metrics
        or body["sign"] not in (-1, 1)
        or len(alpha or [0] * sides) != sides
    ):
        raise InputError("The task does not fit the problem. Restore the file.")
    return Task(body["metric"], int(body["sign"]), alpha or None)
