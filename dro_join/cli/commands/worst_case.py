"""``dro-join worst-case``."""

import argparse
import csv
import io
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from dro_join.cli import stored
from dro_join.cli.file_options import check_outputs
from dro_join.errors import InputError


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser("worst-case", help="a model's true worst-case loss")
    parser.add_argument("problem", type=Path, help="a stored problem, or a solution")
    parser.add_argument("model", type=Path, nargs="?", help="a stored model or solution")
    parser.add_argument("--distribution", type=Path, metavar="CSV", help="write the adversary")
    parser.add_argument(
        "--default-rates",
        action="store_true",
        help="of a fair problem: those of the optimal plan, not the stored ones",
    )
    stored.add_solving_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    import numpy as np

    import dro_join as dj
    from dro_join.storage.files import write_atomically

    check_outputs([args.out, args.distribution], [args.problem, args.model])
    item = stored.read(args.problem)
    holder = item if args.model is None else stored.read(args.model)
    model = getattr(holder, "model", holder)
    if not isinstance(model, dj.Model):
        raise InputError(
            f"{args.model or args.problem} holds no model. Give a stored model or solution after "
            "the problem."
        )
    options = {name: getattr(args, name) for name in ("tol", "time_limit", "max_pairs")}
    problem = stored.problem_in(item, args)
    if args.default_rates and isinstance(problem, dj.FairProblem):
        problem = replace(problem, rates=None)
    result = dj.worst_case(problem, model, **options)
    code = stored.finish(result, args)
    if args.distribution:
        table, text = result.distribution, io.StringIO()
        names = [f"{part}{k}" for part in "xa" for k in range(getattr(table, part).shape[1])]
        names = [*getattr(problem, "features", names), table.label, "mass"]
        csv.writer(text, lineterminator="\n").writerow(names)
        np.savetxt(text, np.column_stack([table.x, table.a, table.y, table.mass]), "%.17g", ",")
        write_atomically(args.distribution, text.getvalue())
        for row, note in enumerate(table.notes(), table.atoms + 1):
            print(f"{note} Row {row} of the table stands for it.", file=sys.stderr)
    return code
