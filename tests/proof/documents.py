"""Problems as the checker reads them."""

from dro_join.problem.documents import matched_pairs, question
from dro_join.problem.formulations import as_formulation
from dro_join.proof.problems import read_problem


def join_of(problem, formulation="exact"):
    settings = as_formulation(formulation)
    hints = matched_pairs(problem, settings)
    return read_problem(question("solution", problem, settings) | {"hints": hints})
