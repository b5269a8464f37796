"""Answers as the documents that the checker reads. docs/format.md describes them."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from functools import cache
from typing import Any

from dro_join.evidence.hints import find_hints
from dro_join.evidence.witness import Witness
from dro_join.problem.documents import arguments, matched_pairs, question
from dro_join.proof.problems import read_problem
from dro_join.proof.question import Question

OPTIONAL = ("a_move", "ridge", "mu", "splits")  # written only where they are used


def of_solution(solution: Any, find: Callable[..., Any] = find_hints) -> dict[str, Any]:
    head = question("solution", solution.problem, solution.formulation)
    (answer,) = _answers(head, solution, [solution], find)
    return head | answer


def of_audit(audit: Any) -> dict[str, Any]:
    head = question("audit", audit.highest.problem, audit.highest.formulation)
    lowest, highest = _answers(head, audit.highest, [audit.lowest, audit.highest], find_hints)
    interval = {"low": audit.low, "high": audit.high, "slack": audit.slack}
    return head | interval | {"lowest": lowest, "highest": highest}


def _answers(
    head: dict[str, Any], whole: Any, solutions: list[Any], find: Callable[..., Any]
) -> list[dict[str, Any]]:
    """The solutions as answers to the question of ``whole``, with their own hints or new ones."""
    problem, formulation = whole.problem, whole.formulation

    def own_hints(solution: Any) -> dict[str, Any] | None:
        asked = problem, formulation, solution.task, solution.witness
        return (
            dict(solution.hints.entries)
            if solution.hints and solution.hints.serve(*asked)
            else None
        )

    kept = own_hints(whole) or {}
    pairs = {"pairs": kept["pairs"]} if "pairs" in kept else matched_pairs(problem, formulation)
    statement = cache(lambda: read_problem(head | {"hints": pairs}))

    def answer(solution: Any) -> dict[str, Any]:
        body = _answer(solution) | {"hints": own_hints(solution)}
        if body["hints"] is None:
            body["hints"] = {}
            with contextlib.suppress(ArithmeticError):  # the checker says what is wrong
                if solution.witness is not None:
                    asked = Question.of(statement(), formulation.name, body)
                    body["hints"] = find(asked, body, lambda: problem.rows.closest()[1])
        return body

    bodies = [_with_branches(answer, solution) for solution in solutions]
    return [body | {"hints": body["hints"] | pairs} for body in bodies]


def _with_branches(answer: Callable[[Any], dict[str, Any]], solution: Any) -> dict[str, Any]:
    """Not a closure: one that calls itself is a cycle, which would keep the tables in memory."""
    branches = {name: _with_branches(answer, one) for name, one in solution.branches.items()}
    return answer(solution) | {"branches": branches}


def _answer(solution: Any) -> dict[str, Any]:
    scalars = ("lower", "upper", "tol", "solver", "seconds", "branch")
    parts = ("task", "model", "sides", "witness", "stages")
    return {
        "status": str(solution.status),
        **{name: getattr(solution, name) for name in scalars},
        **{name: _encoded(getattr(solution, name)) for name in parts},
        "history": dict(solution.history),
    }


def _encoded(item: Any) -> Any:
    """Dataclasses as objects; a witness's holds the fields of its atoms too."""
    if isinstance(item, tuple | list):
        return [_encoded(one) for one in item]
    if not is_dataclass(item):
        return item
    body = arguments(item)
    if isinstance(item, Witness) and isinstance(atoms := _encoded(body.pop("atoms")), Mapping):
        body = {**atoms, **body}
    return {
        name: value for name, value in body.items() if value is not None or name not in OPTIONAL
    }
