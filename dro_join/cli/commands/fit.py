"""``dro-join fit``: from two files to a certified model, its baselines and a report."""

from __future__ import annotations

import argparse
import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from dro_join.cli import file_options
from dro_join.cli.exits import Exit
from dro_join.errors import InputError

if TYPE_CHECKING:
    from dro_join.arrays import Array
    from dro_join.learn.files.columns import Table
    from dro_join.learn.files.outcomes import Kind
    from dro_join.learn.fit.fitting import Fitted
    from dro_join.learn.fit.matching import Match
    from dro_join.learn.fit.samples import CompleteRows
    from dro_join.learn.fit.settings import Deadline, Settings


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
    tables = file_options.add_matching(parser, label_required=True)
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
        "the mean), "
        "huber:THRESHOLD, absolute or quantile:LEVEL",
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
    _check_flags(args)
    file_options.check_outputs(
        [args.out, args.report], [args.labeled, args.auxiliary, args.validation]
    )

    from dro_join.learn.fit.fitting import fit
    from dro_join.learn.fit.model_file import to_document
    from dro_join.learn.fit.settings import Deadline
    from dro_join.learn.report import findings, text
    from dro_join.storage.files import write_json

    deadline = Deadline() if args.time_limit is None else Deadline(started + args.time_limit)
    settings = _settings(args)
    tables = file_options.read_pair(args)
    match = _match(args, *tables, settings)
    file_options.tell(match.notices)
    validation = _validation(args, match) if args.validation else None
    found = findings.tables(match, args.labeled, args.auxiliary)
    _show(args, text.tables(found))

    settings.time_limit = deadline.remaining
    fitted, scoring, notices = fit(match, settings), None, _advice(args)
    if validation:
        fitted, scoring = _tuned(args, fitted, *validation, deadline, notices)
    audit = _audit(args, tables, fitted, notices) if args.group else {}
    found |= findings.models(fitted) | {"notices": [*fitted.notices, *notices]}
    found["audit"] = audit.get("disparity")
    file_options.tell(found["notices"][len(match.notices) :])
    solutions = [member.solution for member in fitted.members]
    _show(args, text.models(found))
    if audit:
        from dro_join.learn.report import audits

        _show(args, audits.text(found["audit"]))
    try:
        write_json(args.out, to_document(fitted.model, solutions if args.rows else ()) | audit)
        _show(args, f"Wrote {args.out}.")
    except OSError:  # each output is tried, whatever became of the others
        _examine(args, fitted, scoring, found, deadline)
        raise
    _examine(args, fitted, scoring, found, deadline)
    return Exit.OK if all(each.status == "optimal" for each in solutions) else Exit.FAILED


def _audit(
    args: argparse.Namespace, tables: tuple[Table, Table], fitted: Fitted, notices: list[str]
) -> dict[str, Any]:
    """The model file's entries for the audit. With --rows, they hold the problem for --slack."""
    from dataclasses import replace

    from dro_join.learn.report import audits, sensitivity

    roles = replace(file_options.roles(args, *tables), shared=fitted.match.named("shared"))
    entries: dict[str, Any] = {}
    try:
        found, _ = audits.audit(tables, roles, fitted.model)  # the fit has given its notices
        entries["disparity"] = audits.without_few(found)
        if args.rows and len(found["gaps"]["selection_rate"]) == 2:
            entries["audit"] = sensitivity.entry(sensitivity.subject(fitted.model, tables, roles))
    except InputError as error:
        notices.append(f"The model could not be audited: {error}")
    return entries


def _examine(
    args: argparse.Namespace,
    fitted: Fitted,
    scoring: CompleteRows | None,
    found: dict[str, Any],
    deadline: Deadline,
) -> None:
    """Compare the model with its baselines, and write the report."""
    from dataclasses import replace

    from dro_join.learn.fit.scores import Scoreboard
    from dro_join.learn.report import findings, text
    from dro_join.storage.files import write_atomically

    found |= findings.overlap(fitted.sample, fitted.shift)
    _show(args, text.overlap(found))
    board = Scoreboard((), "The model was not compared with baselines.")
    if not args.no_comparison:
        board = fitted.compare(scoring, deadline)
    if board.scores and fitted.tuned_on:
        board = replace(board, basis=f"{board.basis} None of them was tuned on.")
    found |= findings.comparison(board)
    _show(args, text.comparison(board))
    if args.report:
        findings.add_curves(found, fitted, deadline)
    if args.json:
        file_options.print_json(found)
    if args.report:
        from dro_join.learn.report import page

        write_atomically(args.report, page.render(found, fitted))
        _show(args, f"Wrote {args.report}.")


def _show(args: argparse.Namespace, text: str) -> None:
    if not args.json:
        print(text, end="\n\n", flush=True)


def _check_flags(args: argparse.Namespace) -> None:
    if args.eta is not None and args.group is None:
        raise InputError("--eta needs --group, the column that holds the two groups.")
    if args.eta is not None and (args.support or args.loss not in (None, "logistic")):
        raise InputError("--eta takes only the logistic loss, and no --support. Leave one out.")
    if args.n_jobs == 0:
        raise InputError("--jobs must not be 0. Give a number of processes, or -1 for every core.")


def _settings(args: argparse.Namespace) -> Settings:
    """The settings that flags of the same name give, and the defaults for the rest."""
    from dataclasses import fields

    from dro_join.learn.fit.settings import FairSettings, Settings

    kind = Settings if args.eta is None else FairSettings
    given: dict[str, Any] = vars(args) | {
        "reweight": {"no": False, "yes": True}.get(args.reweight, args.reweight),
        "calibrate": not args.no_calibration,
        "max_pairs": math.inf if args.large else None,
    }
    names = [each.name for each in fields(kind) if each.init and given.get(each.name) is not None]
    return kind(progress=None, **{name: given[name] for name in names})


def _match(args: argparse.Namespace, labeled: Table, auxiliary: Table, settings: Settings) -> Match:
    from dro_join.learn.files.labels import has_two_classes
    from dro_join.learn.fit.training import check_size
    from dro_join.problem.losses import as_loss

    check_size(len(auxiliary), len(labeled), settings)
    needs: Kind | None = None
    if args.loss is not None:
        needs = "number" if as_loss(args.loss).real_label else "classes"
    match = file_options.match(args, labeled, auxiliary, needs)
    match.check_codes()
    if args.group is not None and not has_two_classes(match.label):
        raise InputError(
            f"--group compares groups' positives, so the label {args.label!r} must have two "
            "classes. Split it with --positive, or move the group's column to --ignore."
        )
    return match


def _validation(args: argparse.Namespace, match: Match) -> tuple[Table, Array]:
    """The table and its weights, with each cell checked before the wait, not after it."""
    from dro_join.learn.fit.matching import row_weights

    assert match.label is not None
    table = file_options.read_like(args, "validation", match)
    match.label.read(table[args.label])
    for use in match.uses:
        if use.role == "shared" or (use.role in ("labeled", "auxiliary") and use.name in table):
            column = table[use.name]
            if use.kind == "number":
                column.numbers()
    return table, row_weights(table, file_options.weight_of(args, "validation", table))


def _tuned(
    args: argparse.Namespace,
    fitted: Fitted,
    table: Table,
    weights: Array,
    deadline: Deadline,
    notices: list[str],
) -> tuple[Fitted, CompleteRows]:
    """The fit, tuned on half of the table's complete rows if it can be; and the rows to score."""
    from dro_join.learn.fit.tuning import lack, tuning_half

    complete, said = fitted.complete_rows(table, weights)
    notices += [each if each.startswith(table.path) else f"{table.path}: {each}" for each in said]
    if args.no_tuning:
        return fitted, complete
    half = tuning_half(complete, fitted.sample.target)
    if needed := lack(complete.subset(half), fitted.sample.target):
        notices.append(
            f"{table.path} was not used for tuning, which needs {needed} with a label and "
            "auxiliary values, and as many to score on."
        )
        return fitted, complete
    fitted = fitted.tuned(complete.subset(half), deadline)
    return fitted, complete.subset(~half) if fitted.tuned_on else complete


def _advice(args: argparse.Namespace) -> list[str]:
    notices = []
    if args.rows:
        notices.append(
            f"{args.out} holds the rows of both tables. Share it only as you would them."
        )
    if args.group is not None and args.eta is None:
        notices.append(
            f"The group {args.group!r} is kept out of the model and audited. To train for fairness "
            "as well, add --eta auto."
        )
    return notices
