"""Problems and hand-made evidence as the checker reads them."""

import math

import numpy as np

import dro_join as dj
from dro_join.evidence.witness import Atoms, Side, Witness
from dro_join.problem.documents import matched_pairs, question
from dro_join.problem.formulations import as_formulation
from dro_join.proof.problems import read_problem


def join_of(problem, formulation="exact"):
    settings = as_formulation(formulation)
    hints = matched_pairs(problem, settings)
    return read_problem(question("solution", problem, settings) | {"hints": hints})


def witness(i, j, y, mass, slope=0.0, move=0.0, group=0, a_move=None, **others):
    """One side's atoms. One number serves every atom, and one row of moves too."""
    i, j, y, mass, slope, group = map(np.array, np.broadcast_arrays(i, j, y, mass, slope, group))

    def matrix(rows):
        return (
            None if rows is None else np.zeros((len(i), 1)) + np.array(rows, dtype=float, ndmin=2)
        )

    return Witness(Atoms(i, j, group, y, matrix(move), matrix(a_move)), mass, slope, **others)


def document(problem, *witnesses, model=None, alpha=(0, 0), gamma=(0, 0), splits=None, **fields):
    """A solution with this evidence, and the hints found for it, that claims nothing."""
    formulation = as_formulation(fields.pop("formulation", "exact"))
    beta = None if formulation.name == "matched" else np.zeros(problem.rows.n_p)
    sides = (Side(alpha, gamma, beta, splits),) * (2 if getattr(problem, "two_sided", 0) else 1)
    return dj.Solution(
        problem=problem, formulation=formulation, sides=sides, witness=witnesses or None,
        model=model or dj.Model(np.zeros(problem.columns)), lower=-math.inf, upper=math.inf,
        status=dj.Status.INACCURATE, tol=1e-6, solver="by hand", **fields,
    ).document()  # fmt: skip
