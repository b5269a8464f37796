"""``dro-join reproduce``: the paper's tables, and the experiments on fairness and sparsity."""

import argparse
import importlib
from pathlib import Path
from typing import Any

from dro_join.cli import file_options
from dro_join.cli.exits import Exit
from dro_join.version import __version__

# For each experiment: its module and function, its summary, its data files, and its parts.
EXPERIMENTS = {
    "table1": ("paper.run_table1", "the paper's shifted synthetic task", None, "minus, plus"),
    "table2": (
        "paper.run_table2",
        "the paper's six UCI settings",
        "ionosphere.data and processed.cleveland.data (default: fetch them from OpenML)",
        "BC-5, BC-25, IO-4, IO-25, HD, 1vs8",
    ),
    "adult": (
        "adult.run",
        "fair models and audits on UCI Adult, with sex and income in different tables",
        "adult.data and adult.test (default: fetch them from OpenML)",
        "models, numeric, work, household",
    ),
    "sparse": (
        "sparse.run",
        "sparse robust learning: ablations, error rates and supports",
        "Colon.csv (default: skip that task)",
        None,
    ),
}


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "reproduce",
        help="run the paper's tables, or this project's experiments, again",
        description="Run a seeded experiment and print its tables. The figures do not depend on "
        "--jobs. The exit code is 1 if some solve missed its tolerance.",
    )
    experiments = parser.add_subparsers(metavar="EXPERIMENT", dest="experiment", required=True)
    for name, (_, summary, files, parts) in EXPERIMENTS.items():
        add = experiments.add_parser(name, help=summary, description=f"Run {summary}.").add_argument
        add("--quick", action="store_true", help="a small run that shows the method")
        if files:
            add("--data-dir", type=_folder, metavar="DIR", help=f"the folder of {files}")
        if parts:
            add(
                "--only",
                type=file_options.columns,
                action="extend",
                metavar="PARTS",
                help=f"some of: {parts}",
            )
            add("--splits", type=_positive, metavar="N", help="seeds 0 to N - 1 (default: 10)")
        add("--jobs", type=_positive, metavar="N", help="processes (default: one a core)")
        add("--quiet", action="store_true", help="show no progress")
        add("--json", action="store_true", help="print JSON instead of tables")
        add("--out", metavar="FILE", help="also write the JSON, with every split's figures")
    parser.set_defaults(run=run)


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"give a whole number of 1 or more, not {text!r}")
    return int(text)


def _folder(text: str) -> Path:
    if not (path := Path(text).expanduser()).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder; name the one with the data")
    return path


def run(args: argparse.Namespace) -> Exit:
    from rich.console import Console

    from dro_join.experiments.sources import SOURCES
    from dro_join.storage.files import write_json
    from dro_join.validation.instances import envelope

    options = {name: getattr(args, name) for name in ("data_dir", "only", "splits") if name in args}
    data = ["Colon.csv", *(file for source in SOURCES.values() for file in source.files)]
    folder = options.get("data_dir")
    inputs = [folder / file for file in data if folder]
    file_options.check_outputs([args.out], inputs)
    home, _, function = EXPERIMENTS[args.experiment][0].partition(".")
    module = importlib.import_module(f"dro_join.experiments.{home}")
    result = getattr(module, function)(
        quick=args.quick, jobs=args.jobs or -1, progress=not args.quiet, **options
    )
    document = envelope("reproduction") | {"experiment": args.experiment, "dro_join": __version__}
    document |= result
    try:  # neither a closed pipe nor a full disk may lose the other copy of a long run
        if args.json:
            file_options.print_json(document)
        else:
            module.show(result, Console())
    finally:
        if args.out is not None:
            write_json(args.out, document)
    return Exit.FAILED if result["uncertified"] else Exit.OK
