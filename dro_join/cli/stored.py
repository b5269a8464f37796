"""What the commands on stored problems share: reading them, and printing a solution."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dro_join.cli.exits import Exit
from dro_join.cli.file_options import print_json
from dro_join.errors import InputError

if TYPE_CHECKING:
    from dro_join.api.solution import Solution


def add_solving_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--slack", type=float, help="choose radii that leave this much room")
    parser.add_argument("--tol", type=float, help="the gap to reach (default 1e-6)")
    parser.add_argument("--time-limit", type=float, metavar="SECONDS")
    parser.add_argument("--max-pairs", type=float, help="raise the size limit")
    parser.add_argument("--out", "-o", type=Path, metavar="FILE", help="save the result as JSON")
    parser.add_argument("--json", action="store_true", help="print the summary as JSON")


def read_all(path: Path) -> dict[str | None, Any]:
    """A stored item, under None. A model from ``fit`` gives its solution, or one for each class."""
    from dro_join.storage.documents import decode_file
    from dro_join.storage.files import read_json

    document = read_json(path)
    if document.get("format") != "dro_join.table_model":
        return {None: decode_file(document, path)}
    from dro_join.learn.fit.model_file import from_document, stored_solutions

    from_document(document, path)  # its coefficients must be the certified ones
    if not (solutions := stored_solutions(document, path)):
        raise InputError(
            f"{path} holds no certificate, since that needs the tables' rows. Fit it with --rows."
        )
    return dict(zip(document["label"].get("classes", [None]), solutions, strict=True))


def read(path: Path) -> Any:
    """A stored item; of a model file from ``fit``, the one solution inside."""
    items = read_all(path)
    if None not in items:
        raise InputError(
            f"{path} holds a problem for each of {len(items)} classes, and this command takes one. "
            "Fit one class against the rest with --positive, and give that model."
        )
    return items[None]


def problem_in(item: Any, args: argparse.Namespace, formulation: Any = "exact") -> Any:
    path, slack = args.problem, args.slack
    problem = getattr(item, "problem", item)
    if not hasattr(problem, "kind"):
        raise InputError(f"{path} holds no problem. Give a file that dj.save wrote from one.")
    if slack is None:
        return problem
    if problem.kind == "sparse":
        raise InputError("--slack is for two tables. A sparse problem's radius is in its file.")
    return problem.with_slack(slack, formulation=formulation, max_pairs=args.max_pairs)


def summary(solution: "Solution") -> dict[str, Any]:
    def bounds(part: "Solution") -> dict[str, Any]:
        return {name: getattr(part, name) for name in ("status", "lower", "upper", "gap")}

    features = getattr(solution.problem, "features", None)
    return ({"features": features, "prices": solution.prices} if features else {}) | {
        "formulation": solution.formulation.name,
        "solver": solution.solver,
        **bounds(solution),
        "loss_bound": solution.loss_bound,
        "caveat": solution.caveat(),
        "theta": solution.model.theta,
        "intercept": solution.model.intercept,
        "rates": solution.rates,
        "branches": {name: bounds(part) for name, part in solution.branches.items()},
        "seconds": solution.seconds,
    }


def finish(solution: "Solution", args: argparse.Namespace) -> Exit:
    """Print the solution, then save it, so that a full disk loses only the file."""
    from dro_join.storage.documents import save

    if args.json:
        print_json(summary(solution))
    else:
        theta = " ".join(f"{value:.6g}" for value in solution.model.theta)
        print(f"{solution}\n  theta: {theta}\n  intercept: {solution.model.intercept:.6g}")
    if args.out:
        save(solution, args.out)
    if solution.interrupted:
        return Exit.INTERRUPTED
    return Exit.OK if solution.status == "optimal" else Exit.FAILED
