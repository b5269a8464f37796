"""Giving a solver's evidence its bounds."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from dro_join import proof
from dro_join.api.documents import of_solution
from dro_join.api.solution import Solution
from dro_join.arrays import Array, frozen
from dro_join.errors import InputError
from dro_join.evidence.hints import find_hints, guess_hints
from dro_join.evidence.witness import Hints
from dro_join.problem.documents import question
from dro_join.problem.formulations import Exact
from dro_join.problem.model import Model
from dro_join.problem.sparse import SparseProblem
from dro_join.proof import one_ball
from dro_join.proof.problems import read_problem
from dro_join.solvers.status import Status


def certified(draft: Solution) -> Solution:
    """The draft with the bounds that its evidence proves, and the status that they earn.

    The draft's own bounds are ignored, and its status says why the solver stopped. With branches,
    each is certified, and the model, sides and history become those of the best.
    """
    # The search for hints runs the lower bound too. Evidence that seems optimal rarely needs it.
    hopeful = all(one.status is Status.OPTIMAL for one in draft.branches.values() or [draft])
    for find in [guess_hints] * hopeful + [find_hints]:
        document = of_solution(_unclaimed(draft), find)
        if draft.branches:  # the checker names the best
            document["model"] = None
        verdict = proof.check(document)
        if all(one.optimal for one in [verdict, *verdict.branches.values()]):
            break
    if draft.branches and verdict.best is None:
        raise InputError(f"The checker refuses the solution: {'; '.join(verdict.reasons)}.")
    if not draft.branches:
        return _stated(draft, draft, document, verdict)
    parts = {
        name: _stated(part, draft, document["branches"][name], verdict.branches[name])
        for name, part in draft.branches.items()
    }
    best, weakest = parts[str(verdict.best)], min(parts.values(), key=lambda part: part.lower)
    cut_short = draft.status in (Status.TIME_LIMIT, Status.INTERRUPTED)
    whole = replace(
        draft, model=best.model, sides=best.sides, history=best.history, branches=parts,
        status=draft.status if cut_short else weakest.status,
    )  # fmt: skip
    return _stated(whole, draft, document, verdict)


def _unclaimed(draft: Solution) -> Solution:
    branches = {name: _unclaimed(part) for name, part in draft.branches.items()}
    nothing: dict[str, Any] = {"lower": -math.inf, "upper": math.inf, "status": Status.INACCURATE}
    return replace(draft, branches=branches, hints=None, **nothing)


def _stated(
    draft: Solution, whole: Solution, answer: dict[str, Any], verdict: proof.Verdict
) -> Solution:
    """The draft of the ``whole`` question, or of a branch, with what the checker found for it."""
    status = Status.INACCURATE if draft.status is Status.OPTIMAL else draft.status
    sides, given = draft.sides, draft.task and draft.task.alpha
    if given and np.array_equal(
        np.array(verdict.alphas), given
    ):  # the solver's own α played no part
        sides = tuple(replace(side, alpha=alpha) for side, alpha in zip(sides, given, strict=True))
    found_for = whole.problem, whole.formulation, draft.task, draft.witness
    return replace(
        draft,
        lower=verdict.lower,
        upper=verdict.upper,
        status=Status.OPTIMAL if verdict.optimal else status,
        sides=sides,
        hints=Hints(answer["hints"], found_for),
        history=_ending_at(draft.history, verdict.lower, verdict.upper),
    )


def _ending_at(history: Mapping[str, Array], lower: float, upper: float) -> dict[str, Array]:
    """The history with its estimates widened to the proved bounds, at which it ends."""
    if not len(history.get("lower", ())):
        return dict(history)
    lowers = np.append(np.minimum(history["lower"][:-1], lower), lower)
    uppers = np.append(np.maximum(history["upper"][:-1], upper), upper)
    return {**history, "lower": frozen(lowers), "upper": frozen(uppers)}


def one_ball_objective(
    problem: SparseProblem, model: Model, alpha: float | None
) -> tuple[float, float]:
    """Bounds on a model's objective in one ball: at ``alpha``, or else at the best α."""
    if alpha is not None and problem.loss == "squared":
        raise InputError("The squared loss has no alpha. Leave it out.")
    ball = read_problem(question("solution", problem, Exact()))
    assert isinstance(ball, one_ball.OneBall)
    return one_ball.objective(ball, np.append(model.intercept, model.theta), alpha, both=True)
