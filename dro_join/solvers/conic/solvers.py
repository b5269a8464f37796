"""The solvers behind CVXPY and their settings, in the order they are tried."""

import math
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

import numpy as np

from dro_join.errors import InputError
from dro_join.monitor import Monitor
from dro_join.threads import muted_stdout


@dataclass(frozen=True)
class Attempt:
    """A CVXPY solver with options. If ``custom`` the user chose them, and is told of a refusal."""

    solver: str
    options: dict[str, Any] = field(default_factory=dict)
    custom: bool = False


_TIGHT = {"tol_gap_abs": 1e-10, "tol_gap_rel": 1e-10, "tol_feas": 1e-10, "accept_unknown": True}
_ATTEMPTS = [
    Attempt("CLARABEL", _TIGHT),
    Attempt("CLARABEL", {**_TIGHT, "max_step_fraction": 0.8, "max_iter": 400}),
    Attempt("CLARABEL", {**_TIGHT, "max_step_fraction": 0.6, "equilibrate_enable": False}),
    Attempt("ECOS", {"abstol": 1e-10, "reltol": 1e-10, "feastol": 1e-10, "max_iters": 300}),
    Attempt("ECOS", {"abstol": 1e-8, "reltol": 1e-8, "feastol": 1e-8, "max_iters": 300}),
    Attempt("SCS", {"eps_abs": 1e-9, "eps_rel": 1e-9, "max_iters": 20_000}),
]
_TIME_LIMIT = {"CLARABEL": "time_limit", "SCS": "time_limit_secs"}


def attempts(name: str, options: Mapping[str, Any] | None = None) -> list[Attempt]:
    """What "conic" or a backend's name stands for. ``options`` override our own settings."""
    chosen = [one for one in _ATTEMPTS if name in ("conic", one.solver.lower())]
    if not chosen:
        return [Attempt(name.upper(), dict(options or {}), custom=True)]
    installed = [one for one in chosen if find_spec(one.solver.lower()) is not None]
    if not installed:
        raise InputError(f"solver {name!r} is not installed. Install it, or use solver='conic'.")
    if options:
        return [Attempt(one.solver, {**one.options, **options}, custom=True) for one in installed]
    return installed


@np.errstate(all="ignore")
def run(program: Any, attempt: Attempt, monitor: Monitor) -> bool:
    """Solve a CVXPY problem; False if no values came back. The certificate judges their worth.

    These are the steps of ``program.solve``, without its warnings about accuracy.
    """
    import cvxpy as cp

    monitor.check()
    options = dict(attempt.options)
    verbose = bool(options.pop("verbose", False))
    if math.isfinite(monitor.remaining) and attempt.solver in _TIME_LIMIT:
        option = _TIME_LIMIT[attempt.solver]
        options[option] = min(options.get(option) or math.inf, max(monitor.remaining, 1e-3))
    try:
        data, chain, inverse = program.get_problem_data(attempt.solver, solver_opts=options)
    except (cp.SolverError, ValueError, ArithmeticError) as error:
        if attempt.custom and isinstance(error, cp.SolverError):
            raise InputError(
                f"The backend {attempt.solver.lower()!r} does not take this problem's cones "
                f"({error}). Use one with exponential and second-order cones, such as 'clarabel'."
            ) from error
        return False
    try:
        # SCS prints its doubts even when it is not verbose.
        with muted_stdout() if attempt.solver == "SCS" and not verbose else nullcontext():
            raw = chain.solve_via_data(program, data, verbose=verbose, solver_opts=options)
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in a backend written in Rust is no Exception
        if not isinstance(error, Exception):
            return False
        if attempt.custom and not isinstance(error, cp.SolverError):
            raise InputError(
                f"The backend {attempt.solver.lower()!r} refused to run: {error} Check its "
                "options, and its licence if it needs one."
            ) from error
        if isinstance(error, cp.SolverError | ValueError | ArithmeticError):
            return False
        raise
    # ECOS and SCS catch Ctrl-C themselves, and report it as a status.
    info = raw.get("info") if isinstance(raw, dict) else None
    if isinstance(info, dict) and (info.get("exitFlag") == -4 or info.get("status_val") == -5):
        raise KeyboardInterrupt
    try:
        solution = chain.invert(raw, inverse)
        if solution.status not in cp.settings.SOLUTION_PRESENT:
            return False
        program.unpack(solution)
    except (cp.SolverError, ValueError, ArithmeticError):
        return False
    return True
