"""The solvers as users choose them: settings objects, each declaring what it supports."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from dro_join.arrays import assign, count, flag, number
from dro_join.errors import InputError
from dro_join.problem.problems import MAX_PAIRS

BACKENDS = ("clarabel", "ecos", "scs")  # installed with the package, and given settings by it
COMMON_NORMS = (1.0, 2.0, math.inf)

# Pairs of rows, or stored entries of a one-ball problem's x. CVXPY takes some hundred bytes for
# each entry that it compiles, and PGD holds every pair in a dense matrix.
SIZE_LIMITS = {"conic": 5e6, "pgd": 5e6, "fast": MAX_PAIRS}
# Pairs times shared columns, for "exact" in a norm other than 1 or 2. Its certificate holds two
# numbers for each, which at the limit is a file of some 80 MB.
SPLIT_ENTRIES = 2e6


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    """What a solver takes. ``norms`` is None for any; ``limit`` is a key of ``SIZE_LIMITS``.

    ``modeling`` says whether it takes a join's other losses, its penalties and its constraints.
    """

    kinds: tuple[str, ...] = ("join", "fair", "sparse", "tables")
    formulations: tuple[str, ...] = ("exact", "relaxed", "matched")
    norms: tuple[float, ...] | None = None
    one_ball_norms: tuple[float, ...] | None = None  # if fewer than ``norms``
    modeling: bool = True
    limit: str = "fast"
    tol: float = 1e-6  # the default tolerance


@dataclass(frozen=True)
class Auto:
    """The default: CVXPY for the paper's own programs while they are small, and otherwise
    "fast"."""

    name: ClassVar[str] = "auto"
    capabilities: ClassVar[Capabilities] = Capabilities()


@dataclass(frozen=True, kw_only=True)
class Conic:
    """The cutting-plane method, with each master problem a sparse DCP program in CVXPY.

    Parameters
    ----------
    backend : str, optional
        Any solver that CVXPY has installed, such as "clarabel" or "mosek". The bounds then come
        from its programs alone. By default Clarabel, ECOS and SCS are tried in turn, and if they
        leave the gap open, the fast solver.
    options : dict, optional
        The backend's own options, as ``cvxpy.Problem.solve`` takes them.
    """

    backend: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        options = {} if self.options is None else self.options
        if not isinstance(options, Mapping) or not all(isinstance(key, str) for key in options):
            raise InputError(f"Conic options must be a dict with names as keys, not {options!r}.")
        if options and self.backend is None:
            raise InputError("Conic options belong to one solver. Name it: backend='clarabel'.")
        backend = self.backend.lower() if isinstance(self.backend, str) else self.backend
        if backend is not None and backend not in BACKENDS:
            import cvxpy

            installed = tuple(name.lower() for name in cvxpy.installed_solvers())
            if backend not in installed:
                raise InputError(
                    f"Conic backend must be one of the solvers that CVXPY has installed, "
                    f"{installed}, not {self.backend!r}."
                )
        assign(self, backend=backend, options=dict(options))

    @property
    def name(self) -> str:
        """The backend, or "conic"."""
        return self.backend or "conic"

    @property
    def capabilities(self) -> Capabilities:
        """What the solver takes. Norms other than 1, 2 and inf need power cones."""
        anything = Capabilities(limit="conic")
        return replace(anything, norms=COMMON_NORMS) if self.backend == "ecos" else anything


@dataclass(frozen=True)
class Fast:
    """One interior-point run, written for this problem. It has no parameters.

    For a sparse problem it is an augmented Lagrangian with Newton steps, for the norms 1, 2 and
    inf.
    """

    name: ClassVar[str] = "fast"
    capabilities: ClassVar[Capabilities] = Capabilities(one_ball_norms=COMMON_NORMS)


@dataclass(frozen=True, kw_only=True)
class PGD:
    """Projected gradient descent on "relaxed" or "matched", for the logistic loss and 2-norms.

    Parameters
    ----------
    steps : int
        The most steps on each branch; with a ``step_size``, exactly so many.
    step_size : float, optional
        By default the method is accelerated and smoothed, chooses its own steps, and stops once
        the gap is within the tolerance. With a size it is the paper's Algorithm 1, from zero.
    average : bool
        With a ``step_size``, whether the answer is the mean iterate rather than the last.
    """

    name: ClassVar[str] = "pgd"
    capabilities: ClassVar[Capabilities] = Capabilities(
        kinds=("join", "fair"),
        formulations=("relaxed", "matched"),
        norms=(2.0,),
        modeling=False,
        limit="pgd",
        tol=1e-3,
    )
    steps: int = 30_000
    step_size: float | None = None
    average: bool = False

    def __post_init__(self) -> None:
        assign(self, steps=count(self.steps, "PGD steps"), average=flag(self.average, "average"))
        if self.step_size is not None:
            assign(self, step_size=number(self.step_size, "PGD step_size", low=0, above=True))

    @classmethod
    def paper(cls, *, average: bool = False) -> "PGD":
        """The paper's 1,500 steps of 0.07."""
        return cls(steps=1500, step_size=0.07, average=average)


@dataclass(frozen=True, kw_only=True)
class ADMM:
    """ADMM for a ``SparseProblem``.

    Parameters
    ----------
    rho : float
        The first step size. It is in standardised units, so 1 suits any scale of data.
    steps : int
        The most iterations.
    adaptive : bool
        Whether to retune ``rho`` so as to balance the primal and dual residuals.
    """

    name: ClassVar[str] = "admm"
    capabilities: ClassVar[Capabilities] = Capabilities(kinds=("sparse",), formulations=("exact",))
    rho: float = 1.0
    steps: int = 5000
    adaptive: bool = True

    def __post_init__(self) -> None:
        assign(
            self,
            rho=number(self.rho, "ADMM rho", low=0, above=True),
            steps=count(self.steps, "ADMM steps"),
            adaptive=flag(self.adaptive, "ADMM adaptive"),
        )

    def __str__(self) -> str:
        return self.name


Settings = Auto | Conic | Fast | PGD | ADMM
SOLVERS: dict[str, Settings] = {
    "auto": Auto(),
    "conic": Conic(),
    **{name: Conic(backend=name) for name in BACKENDS},
    "fast": Fast(),
    "pgd": PGD(),
    "admm": ADMM(),
}


def as_solver(solver: Any) -> Settings:
    """The settings that a name stands for; settings themselves pass through."""
    if isinstance(solver, Settings):
        return solver
    if isinstance(solver, str) and solver in SOLVERS:
        return SOLVERS[solver]
    raise InputError(
        f"solver must be one of {', '.join(map(repr, SOLVERS))} or a settings object such as "
        f"dj.PGD(steps=1500) or dj.Conic(backend='mosek'), not {solver!r}."
    )
