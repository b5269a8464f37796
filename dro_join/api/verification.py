"""``verify``: prove a stored answer's bounds again, from its data and its evidence."""

from dro_join import proof
from dro_join.api.infeasible import Infeasibility
from dro_join.api.interval import Audit
from dro_join.api.solution import Solution
from dro_join.errors import InputError
from dro_join.problem.balls import AnyJoin
from dro_join.problem.documents import encode_problem
from dro_join.problem.model import as_model
from dro_join.problem.sparse import SparseProblem
from dro_join.threads import one_blas_thread

Verification = proof.Verdict


def verify(solution: Solution | Audit | Infeasibility) -> Verification:
    """Prove an answer's bounds again, over all pairs, with no optimiser.

    Parameters
    ----------
    solution
        A solution, an audit or a proof of infeasibility, as returned or as loaded from a file.

    Returns
    -------
    Verification
        What ``proof.check`` says of the document that ``save`` would write.
    """
    if not isinstance(solution, Solution | Audit | Infeasibility):
        raise InputError(f"verify takes a Solution, not {type(solution).__name__}.")
    if isinstance(solution, Solution):
        as_model(solution.model, solution.problem.columns)
    with one_blas_thread():
        return proof.check(solution.document())


def digest(problem: AnyJoin | SparseProblem) -> str:
    """A fingerprint of a problem, to tell whether an answer is an answer to yours.

    Parameters
    ----------
    problem
        With its radii set; a fair one also with its rates, as by ``problem.with_rates()``.

    Returns
    -------
    str
        The SHA-256 that ``solution.digest`` and ``python -m dro_join.proof`` show.
    """
    if not isinstance(problem, AnyJoin | SparseProblem):
        raise InputError(f"digest takes a problem, not {type(problem).__name__}.")
    return proof.digest(encode_problem(problem))
