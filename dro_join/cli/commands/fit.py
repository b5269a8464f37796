"""``dro-join fit``: from two files to a certified model, its baselines and a report."""

import argparse
import math
import time
from collections.abc import Callable
from typing import Any

from dro_join.cli import file_options
from dro_join.cli.exits import Exit
from dro_join.errors import InputError


def _number_or(*words: str, low: float) -> Callable[[str], float | str]:
    def number(text: str) -> float | str:
        try:
            if text in words or low <= float(text) < math.inf:
                return text if text in words else float(text)
        except ValueError:
            pass
        others = "".join(f" or '{word}'" for word in words)
        raise argparse.ArgumentTypeError(f"give a number of at least {low:g}{others}, not {text!r}")

    return number


def _loss(text: str) -> Any:
    """A loss's name or, if it is written NAME:NUMBER, the loss itself."""
    from dro_join.problem.losses import LOSSES, Huber, Quantile

    name, colon, parameter = text.strip().lower().partition(":")
    try:
        if colon and name in ("huber", "quantile"):
            return (Huber if name == "huber" else Quantile)(float(parameter))
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    except ValueError:
        pass
    if colon or name not in LOSSES:
        raise argparse.ArgumentTypeError(
            "give logistic or hinge for classes; or huber, huber:2.5, absolute or quantile:0.9 for "
            f"a number; not {text!r}"
        )
    return name


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "fit",
        help="fit a certified model to a labeled file and an auxiliary file",
        description="Match the columns of two files, fit a certified model, and score it beside "
        "simple baselines. COLS are names with commas between them.",
    )
    tables = file_options.add_tables(parser)
    file_options.add_label(tables, required=True)
    tables.add_argument(
        "--validation",
        metavar="FILE",
        help="complete labeled rows to score on; if there are enough, half tune the model",
    )
    tables.add_argument("--validation-weight", metavar="COL", help="its column of row weights")
    add = parser.add_argument_group("output").add_argument
    add(
        "--out",
        required=True,
        metavar="FILE",
        help="the model, as JSON (gzipped if FILE ends in .gz)",
    )
    add("--report", metavar="FILE", help="a self-contained HTML report")
    add(
        "--rows",
        action=argparse.BooleanOptionalAction,
        help="add both tables' rows to the model file, and with them the certificate for verify",
    )
    add("--no-comparison", action="store_true", help="do not score the model beside baselines")
    add("--json", action="store_true", help="print JSON instead of text")
    add = parser.add_argument_group("model").add_argument
    add(
        "--loss",
        type=_loss,
        metavar="LOSS",
        help="for classes, logistic (the default) or hinge; for a number, huber (the default, for "
        "the mean), huber:THRESHOLD, absolute or quantile:LEVEL",
    )
    for name, effect in (("--l1", "sets weak ones to 0"), ("--l2", "shrinks them all")):
        text = f"a penalty on the scaled coefficients, such as 0.01, which {effect}"
        add(name, type=_number_or(low=0), metavar="WEIGHT", help=text)
    add(
        "--support",
        action="store_true",
        help="keep the adversary of 'exact' within each column's range and categories",
    )
    add("--formulation", choices=["matched", "exact", "relaxed"], help="default: matched")
    add(
        "--slack",
        type=_number_or("auto", "cv", low=0),
        metavar="S",
        help="more is more cautious: a number such as 0.1, 'auto' (the default) or 'cv'",
    )
    add(
        "--eta",
        type=_number_or("auto", low=0),
        metavar="ETA",
        help="train for fairness between the groups of --group: a number or 'auto'",
    )
    add(
        "--reweight",
        choices=["no", "yes", "auto"],
        help="weight labeled rows toward the auxiliary table; 'auto' does if a shift is detected",
    )
    add("--no-tuning", action="store_true", help="use all of --validation for scoring only")
    add("--no-calibration", action="store_true", help="predict with the certified model as it is")
    add("--time-limit", type=_number_or(low=0), metavar="SECONDS", help="for the whole command")
    add("--jobs", dest="n_jobs", type=int, metavar="N", help="processes for cross-validation")
    file_options.add_reading(parser, ["labeled", "auxiliary", "validation"])
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> Exit:
    started = time.time()
    if args.eta is not None and args.group is None:
        raise InputError("--eta needs --group, the column that holds the two groups.")
    if args.eta is not None and (args.support or args.loss not in (None, "logistic")):
        raise InputError("--eta takes only the logistic loss, and no --support. Leave one out.")
    if args.n_jobs == 0:
        raise InputError("--jobs must not be 0. Give a number of processes, or -1 for every core.")
    inputs = args.labeled, args.auxiliary, args.validation
    file_options.check_outputs([args.out, args.report], inputs)

    from dro_join.cli.fitting import FitRun

    return FitRun(args, started + (math.inf if args.time_limit is None else args.time_limit)).run()
