"""Rechecking a stored instance: its proof, and all that the index says of it."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from dro_join.api.infeasible import Infeasibility
from dro_join.api.solution import Solution
from dro_join.api.verification import verify
from dro_join.errors import InputError
from dro_join.evidence.witness import SparseWitness
from dro_join.problem.documents import version_2_keys
from dro_join.problem.many.problem import MultiJoinProblem
from dro_join.problem.sparse import SparseProblem
from dro_join.solvers.status import closed
from dro_join.storage.problems import KINDS
from dro_join.validation.instances import MANY_TABLES, MODELING, Instance, checksum, notes_of

GAPS = {"small": 1e-7, "medium": 1e-6, "large": 1e-6}  # relative, where the optimum is above 1
WIDE_GAP = "wide-gap"  # the tag of an instance whose gap is above that


def check_problem(problem: Any) -> Any:
    """``problem``, if it is one and has its radii."""
    if not isinstance(problem, tuple(KINDS.values())):
        raise InputError(
            "problem must be a JoinProblem, a FairProblem, a MultiJoinProblem or a SparseProblem, "
            f"not {type(problem).__name__}."
        )
    getattr(problem, "radii", None)  # raises unless both are set
    return problem


def size_class(problem: Any) -> str:
    """By the number of tuples, or in a sparse problem by the number of entries of x."""
    if problem.kind == "tables":
        work = math.prod(map(len, problem.tables))
    else:
        rows, columns = problem.labeled.x.shape
        work = rows * (columns if problem.kind == "sparse" else len(problem.auxiliary.x))
    return "small" if work <= 2_500 else "medium" if work <= 100_000 else "large"


def tags_of(item: Solution | Infeasibility, declared: Iterable[str]) -> list[str]:
    """The kind, the formulation, the size, and then every trait of the data and the solution."""
    problem: Any = item.problem
    own = [getattr(problem, name) for name in ("labeled", "auxiliary") if hasattr(problem, name)]
    tables, many = own or problem.tables, not own
    traits = {
        "weights": any(table.weights is not None for table in tables),
        "other-norms": any(getattr(part, "norm", 2) != 2 for part in (problem, *tables)),
        "two-sided": getattr(problem, "two_sided", False),
        "infeasible": isinstance(item, Infeasibility),
    }
    if problem.kind == "sparse":
        traits[problem.loss] = True
    else:
        other_norm = not many and item.formulation.name == "exact" and problem.rows.p != 2
        traits |= {
            MANY_TABLES: many,
            MODELING: other_norm or (not many and bool(version_2_keys(problem))),
            f"{problem.loss.name}-loss": problem.loss.name != "logistic",
            "penalty": bool(problem.l1 or problem.l2),
            "constraints": problem.constraints is not None,
            "support": problem.support is not None,
        }
    if isinstance(item, Solution):
        traits |= _traits(item)
        traits[WIDE_GAP] = not closed(item.lower, item.upper, GAPS[size_class(problem)])
    found = {*declared, *(tag for tag, holds in traits.items() if holds)}
    leading = [problem.kind, item.formulation.name, size_class(problem)]
    return leading + sorted(found.difference(leading))


def _traits(solution: Solution) -> dict[str, bool]:
    problem = solution.problem
    constant = bool(np.abs(solution.model.theta).max() < 1e-6)
    if isinstance(problem, SparseProblem):
        assert isinstance(solution.witness, SparseWitness)
        return {"constant": constant, "label-flips": solution.witness.flips.mean() > 1e-4}
    if isinstance(problem, MultiJoinProblem):
        return {"constant": constant}
    ranked = sorted(solution.branches.values(), key=lambda branch: branch.upper) or [solution]
    best, (alpha_a, alpha_p) = ranked[0], solution.sides[0].alpha
    assert isinstance(best.witness, tuple)
    flipped = sum(
        part.mass @ (part.atoms.y != problem.rows.y[part.atoms.j]) for part in best.witness
    )
    traits = {
        "constant": constant,
        "label-flips": not constant and flipped > 1e-4,
        "equal-alphas": not constant and abs(alpha_a - alpha_p) < 1e-5 * alpha_a,
    }
    if len(ranked) == 2:
        traits[f"branch-{best.branch}"] = ranked[1].lower > best.upper + 1e-4
    return traits


def _shapes(problem: Any) -> tuple[tuple[int, int], tuple[int, int]]:
    """The auxiliary rows and columns; then the labeled rows and the shared columns."""
    if problem.kind != "tables":
        auxiliary = (0, 0) if problem.kind == "sparse" else problem.auxiliary.a.shape
        return auxiliary, problem.labeled.x.shape
    labeled = sum(len(table) for table in problem.tables if problem.label in table.data)
    own = sum(len(block.columns) for block in problem.rows.blocks if len(block.points) == 1)
    return (sum(map(len, problem.tables)) - labeled, own), (labeled, problem.columns - own)


def describe(item: Solution | Infeasibility, path: Path) -> Instance:
    """The index entry that the file at ``path``, which holds ``item``, should have."""
    problem: Any = item.problem
    notes = notes_of(path)
    (rows_a, columns_a), (rows_p, columns_p) = _shapes(problem)
    return Instance(
        name=path.stem,
        kind=problem.kind,
        formulation=item.formulation.name,
        auxiliary_rows=rows_a,
        labeled_rows=rows_p,
        shared_columns=columns_p,
        auxiliary_columns=columns_a,
        tags=tuple(notes["tags"]) if isinstance(notes.get("tags"), list) else (),
        lower=getattr(item, "lower", None),
        upper=getattr(item, "upper", None),
        gap=getattr(item, "gap", None),
        about=notes.get("about", ""),
        sha256=checksum(path),
        folder=path.parent,
    )


def proved(instance: Instance) -> Solution | Infeasibility:
    """The stored item, once its proof and its index entry hold. Otherwise ``InputError``."""
    item, path = instance.load(), instance.path
    whole = isinstance(item, Solution) and item.task is None and item.branch is None
    if not (whole or isinstance(item, Infeasibility)):
        raise InputError(f"{path} holds neither a whole solution nor a proof of infeasibility.")
    checked = verify(item)
    faults = list(checked.reasons)
    limit = GAPS[size_class(item.problem)]
    narrow = whole and not faults and WIDE_GAP not in instance.tags
    if narrow and not closed(item.lower, item.upper, limit):
        faults.append(f"its gap {item.gap:.1e} is above {limit:g}")
    listed, actual = instance.entry(), describe(item, path).entry()
    faults += [
        f"the index gives its {key} as {listed[key]!r}, not {actual[key]!r}"
        for key in listed
        if listed[key] != actual[key]
    ]
    if faults:
        raise InputError(f"{path} does not verify: {'; '.join(faults)}. Restore it.")
    return item  # type: ignore[no-any-return]
