"""``dro-join solve``."""

import argparse
from pathlib import Path
from typing import Any

from dro_join.cli import stored
from dro_join.cli.file_options import check_outputs
from dro_join.errors import InputError


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser("solve", help="solve a stored problem, with a certificate")
    parser.add_argument("problem", type=Path, help="a problem or a solution, from dj.save")
    parser.add_argument(
        "--formulation",
        choices=("exact", "relaxed", "matched"),
        help="default: relaxed, which is problem (5); a solution's own; exact for a sparse "
        "problem, many tables or a support",
    )
    parser.add_argument("--neighbours", type=int, metavar="K", help="the k of matched")
    parser.add_argument(
        "--solver",
        default="auto",
        help="auto (default), conic, clarabel, ecos, scs, fast, pgd or admm",
    )
    stored.add_solving_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    import dro_join as dj

    check_outputs([args.out], [args.problem])
    item = stored.read(args.problem)
    one_formulation = getattr(item, "kind", None) in ("sparse", "tables")
    default = "exact" if one_formulation or getattr(item, "support", None) else "relaxed"
    formulation = args.formulation or getattr(item, "formulation", default)
    if args.neighbours is not None:
        if str(formulation) != "matched":
            raise InputError("--neighbours needs --formulation matched.")
        formulation = dj.Matched(k=args.neighbours)
    problem = stored.problem_in(item, args, formulation)
    options = {name: getattr(args, name) for name in ("solver", "tol", "time_limit", "max_pairs")}
    return stored.finish(dj.solve(problem, formulation, **options), args)
