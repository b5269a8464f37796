"""The package's own solvers, called as a user's function would be."""

import importlib
from dataclasses import dataclass, replace
from typing import Any

from dro_join.api.notices import constant_expected
from dro_join.api.solving import solve
from dro_join.errors import InputError
from dro_join.monitor import Progress
from dro_join.solvers.methods import check_support
from dro_join.solvers.settings import Settings
from dro_join.validation.answers import Answer, TracedAnswer, as_answer
from dro_join.validation.references import quietly
from dro_join.validation.traces import stopped_at


@dataclass(frozen=True)
class BuiltIn:
    """It skips the problems that it does not take, and works to ``tol`` or else its default."""

    settings: Settings
    tol: float

    def warm_up(self) -> None:
        for module in ("ot", "scipy.spatial", "cvxpy"):
            importlib.import_module(module)

    def __call__(self, problem: Any, formulation: Any) -> Answer:
        try:
            check_support(problem, formulation, self.settings)
        except InputError as error:
            raise NotImplementedError from error
        # Half of tol is left for the reference's own gap.
        tol = min(self.tol / 2, self.settings.capabilities.tol)
        with quietly():  # the harness gives its own verdict
            return traced_solve(problem, formulation, self.settings, tol)


def traced_solve(problem: Any, formulation: Any, solver: Any, tol: float | None = None) -> Answer:
    """The answer of ``solve``, whose trace has the answers of that solve stopped at each step."""
    states: list[Progress] = []

    def keep(state: Progress) -> None:
        """The count starts again after a warm-up, which is then part of the first step."""
        if states and states[-1].label == state.label and state.step < states[-1].step:
            states[:] = [one for one in states if one.label != state.label]
        states.append(state)

    with constant_expected():
        solution = solve(problem, formulation, solver=solver, tol=tol, progress=keep)
    if solution.interrupted:
        raise KeyboardInterrupt
    keys = ("label", "step", "seconds", "upper")
    stops = stopped_at(*([getattr(state, key) for state in states] for key in keys))
    trace = [
        TracedAnswer(states[row].model, alpha=states[row].alpha, step=int(step), seconds=seconds)
        for step, seconds, row in zip(*stops, strict=True)
    ]
    return replace(as_answer(solution), trace=trace)
