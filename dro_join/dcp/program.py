"""``Program``: a transcription, with the problem that it came from."""

import operator
import os
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dro_join.arrays import assign
from dro_join.dcp import statement
from dro_join.dcp.cbf import as_cbf
from dro_join.dcp.exact import Pieces
from dro_join.dcp.pairs import Pairs
from dro_join.errors import InputError
from dro_join.problem.balls import AnyJoin
from dro_join.problem.formulations import Formulation
from dro_join.problem.many.problem import MultiJoinProblem
from dro_join.problem.model import Model
from dro_join.problem.sparse import SparseProblem
from dro_join.storage.files import write_atomically


@dataclass(frozen=True, eq=False, repr=False)
class Program:
    """One convex program from ``dj.programs``. It displays as its mathematics.

    Attributes
    ----------
    cvxpy : cvxpy.Problem
        Solve it with any solver that has its cones.
    variables, constraints : dict
        Its parts, by name. In a two-sided problem the names of the −η side end in ``_minus``.
    problem, formulation, branch
        What it states. ``branch`` is its key in the result of ``dj.programs``.
    pairs : Pairs or None
        The rows ``i`` and ``j`` behind each entry of a constraint over pairs; else None.
    pieces : Pieces or None
        In problem (1), the ``pair``, ``group``, label ``y`` and slope ``b`` behind each entry of
        "pairs". With many tables, ``pair`` numbers the tuples of distinct rows, in C order.
    error : float
        The optimum is between the program's value and that plus ``error``. It is 0 unless tangents
        stand in for a smooth loss.
    scale : float
        Always 1: the program's value is in the loss's own units.
    """

    cvxpy: Any
    variables: dict[str, Any]
    constraints: dict[str, Any]
    _: KW_ONLY
    problem: AnyJoin | SparseProblem
    formulation: Formulation
    branch: str
    pairs: Pairs | None = None
    pieces: Pieces | None = None
    scale: float = 1.0
    _written: list[Any] | None = None  # the expressions of ``cvxpy`` before any edit

    def __post_init__(self) -> None:
        assign(self, _written=self._written or _expressions(self.cvxpy))

    @property
    def edited(self) -> bool:
        """Whether ``cvxpy`` was changed, or the variables' values are from another program."""
        now, written = _expressions(self.cvxpy), self._written or []
        if len(now) != len(written) or not all(map(operator.is_, now, written)):
            return True
        own: Any = getattr(self.cvxpy.solution, "primal_vars", {})
        return not all(np.array_equal(own.get(v.id), v.value) for v in self.cvxpy.variables())

    @property
    def error(self) -> float:
        """The most by which the optimum exceeds the program's value."""
        return 0.0 if self.pieces is None else self.pieces.error

    def model(self) -> Model:
        """The model, once ``cvxpy`` is solved.

        Returns
        -------
        Model
            The values of ``theta`` and ``intercept``, as the solver left them.
        """
        theta, intercept = self.variables["theta"], self.variables.get("intercept")
        if theta.value is None:
            status = self.cvxpy.status or "not run"
            raise InputError(
                f"Program {self.branch!r} has no solution (status: {status}). "
                "Call its cvxpy.solve(), with another solver if one has failed."
            )
        return Model(theta.value, 0.0 if intercept is None else float(intercept.value))

    def write(self, path: str | os.PathLike[str]) -> None:
        """Export the program in the Conic Benchmark Format, whole or not at all.

        Parameters
        ----------
        path : str or path
            The file to write or replace. Its name must end in ``.cbf``.
        """
        if not isinstance(path, str | os.PathLike) or Path(path).suffix.lower() != ".cbf":
            raise InputError(
                f"A program is written only in the Conic Benchmark Format, but {str(path)!r} does "
                "not end in .cbf. Give a name such as 'a.cbf'."
            )
        model = {name: self.variables.get(name) for name in ("theta", "intercept")}
        write_atomically(path, as_cbf(self.cvxpy, self._statement().title, model))

    def _statement(self) -> statement.Statement:
        if isinstance(self.problem, SparseProblem):
            return statement.of_one_ball(self.problem, self.constraints)
        if isinstance(self.problem, MultiJoinProblem):
            assert self.pieces is not None
            return statement.of_many(self.problem, self.pieces, self.constraints)
        assert self.pairs is not None
        if self.pieces is not None:
            return statement.of_exact(self.problem, self.pairs, self.pieces, self.constraints)
        return statement.of_join(self.problem, self.pairs, self.branch, self.constraints)

    def __repr__(self) -> str:
        return self._statement().text()

    def _repr_latex_(self) -> str:
        return self._statement().latex()


def _expressions(problem: Any) -> list[Any]:
    return [part for one in (problem.objective, *problem.constraints) for part in one.args]
