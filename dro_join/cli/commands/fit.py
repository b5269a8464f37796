"""``dro-join fit``: from two files to a certified model, its baselines and a report."""

from __future__ import annotations

import argparse
import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from dro_join.cli import file_options
from dro_join.cli.exits import Exit
from dro_join.errors import InputError

if TYPE_CHECKING:
    from dro_join.learn.estimators.base import JoinEstimator
    from dro_join.learn.files.outcomes import Kind
    from dro_join.learn.files.reading import Table
    from dro_join.learn.fit.matching import Match
    from dro_join.learn.fit.model_file import TableModel
    from dro_join.learn.report.findings import Study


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
        help="complete labeled rows to score on; if there are enough, half tune a model of classes",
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
    add("--no-rows", action="store_true", help="keep the tables' rows out of the model file")
    add("--json", action="store_true", help="print JSON instead of text")
    add = parser.add_argument_group("model").add_argument
    add(
        "--loss",
        type=_loss,
        metavar="LOSS",
        help="for classes, logistic (the default) or hinge; for a number, huber (the default), "
        "huber:THRESHOLD, absolute or quantile:LEVEL",
    )
    for name, effect in (("--l1", "sets weak ones to 0"), ("--l2", "shrinks them all")):
        text = f"a penalty on the scaled coefficients, such as 0.01, which {effect}"
        add(name, type=_number_or(low=0), default=0.0, metavar="WEIGHT", help=text)
    add(
        "--support",
        action="store_true",
        help="keep the adversary of 'exact' within each column's range and categories",
    )
    add("--formulation", choices=["matched", "exact", "relaxed"], default="matched")
    add(
        "--slack",
        type=_number_or("auto", "cv", low=0),
        default="auto",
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
        default="no",
        help="weight labeled rows toward the auxiliary table; 'auto' does if a shift is detected",
    )
    add("--no-tuning", action="store_true", help="use all of --validation for scoring only")
    add("--no-calibration", action="store_true", help="predict with the certified model as it is")
    add("--time-limit", type=_number_or(low=0), metavar="SECONDS", help="for each solve")
    add("--jobs", type=int, default=1, metavar="N", help="processes for cross-validation")
    file_options.add_reading(parser, ["labeled", "auxiliary", "validation"])
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> Exit:
    if args.eta is not None and args.group is None:
        raise InputError("--eta needs --group, the column that holds the two groups.")
    if args.support and args.formulation != "exact":
        raise InputError("--support limits the adversary of 'exact' only. Add --formulation exact.")
    if args.jobs == 0:
        raise InputError("--jobs must not be 0. Give a number of processes, or -1 for every core.")
    file_options.check_outputs(
        [args.out, args.report], [args.labeled, args.auxiliary, args.validation]
    )
    match = _read(args)
    file_options.tell(match.notices)
    validation, weight = _validation(args, match) if args.validation else (None, None)

    from dro_join.learn.estimators.base import fitted_members
    from dro_join.learn.estimators.workflow import table_model
    from dro_join.learn.report import findings, page, text
    from dro_join.storage.files import write_atomically, write_json

    found = findings.tables(match, args.labeled, args.auxiliary)
    if not args.json:
        print(text.tables(found), end="\n\n", flush=True)
    estimator, notices = _fit(match, args)
    model = table_model(match, estimator, tuple(args.missing or ()))
    study = findings.Study(match, estimator, model)
    if validation and not args.no_tuning:
        with _warnings_as_notices() as said:
            model = study.tune(validation, weight)
        notices += [f"After tuning: {each}" for each in said if each not in notices]
    found |= study.findings(validation, weight, curve=args.report is not None)
    notices += study.notices + (model.notices(validation) if validation else [])
    file_options.tell(notices)
    found["notices"] += notices

    document = _document(model, study, found, rows=not args.no_rows)
    if args.json:
        file_options.print_json(found)
    else:
        print(text.fitted(found))
    try:
        write_json(args.out, document)
    finally:  # each output is tried, whatever became of the others
        if args.report:
            write_atomically(args.report, page.render(found, match))
    if not args.json:
        print(f"\nWrote {args.out}" + (f" and {args.report}." if args.report else "."))
    closed = all(each.solution_.status == "optimal" for each in fitted_members(estimator))
    return Exit.OK if closed else Exit.FAILED


def _document(
    model: TableModel, study: Study, found: dict[str, Any], *, rows: bool
) -> dict[str, Any]:
    """The content of the model file."""
    from dro_join.learn.estimators.base import fitted_members
    from dro_join.learn.estimators.workflow import certified_model
    from dro_join.learn.fit.model_file import model_entry, to_document
    from dro_join.storage.documents import encode

    members = zip(fitted_members(study.estimator), found.get("models", [found]), strict=True)
    entries = [
        model_entry(certified_model(member), member.calibration_)
        | {key: shown[key] for key in ("certificate", "coefficients", "user_intercept")}
        | ({"solution": encode(member.solution_)} if rows else {})
        for member, shown in members
    ]
    document = to_document(model, entries, rows=rows)
    if rows and study.audited is not None:
        problem, audited, basis = study.audited
        document["audit"] = {"problem": encode(problem), "model": encode(audited), "basis": basis}
    return document


def _read(args: argparse.Namespace) -> Match:
    from dro_join.learn.estimators.workflow import check_options
    from dro_join.learn.fit.training import check_size
    from dro_join.problem.losses import as_loss

    labeled, auxiliary = file_options.read_pair(args)
    check_size(len(auxiliary), len(labeled), args.formulation, math.inf if args.large else None)
    needs: Kind | None = None
    if args.loss is not None:
        needs = "number" if as_loss(args.loss).real_label else "classes"
    match = file_options.match(args, labeled, auxiliary, needs)
    check_options(match, eta=args.eta, loss=args.loss, support=args.support)
    return match


def _validation(args: argparse.Namespace, match: Match) -> tuple[Table, str | None]:
    """The table and its weight column, with each cell checked before the wait, not after it."""
    from dro_join.learn.fit.matching import row_weights

    assert match.label is not None
    table = file_options.read_like(args, "validation", match)
    match.label.read(table[args.label])
    for use in match.uses:
        if use.role == "shared" or (use.role == "auxiliary" and use.name in table):
            column = table[use.name]
            if use.kind == "number":
                column.numbers()
    weight = file_options.weight_of(args, "validation", table)
    row_weights(table, weight)
    return table, weight


@contextmanager
def _warnings_as_notices() -> Iterator[list[str]]:
    """A list that holds the block's distinct warnings, once it has ended."""
    said: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield said
    said += dict.fromkeys(str(each.message) for each in caught)


def _fit(match: Match, args: argparse.Namespace) -> tuple[JoinEstimator, list[str]]:
    """The estimator, and its warnings as notices for the report."""
    from dro_join.learn.estimators.workflow import fit_match, pooled_notices

    with _warnings_as_notices() as said:
        estimator = fit_match(
            match,
            eta=args.eta,
            loss=args.loss,
            l1=args.l1,
            l2=args.l2,
            support=args.support,
            formulation=args.formulation,
            slack=args.slack,
            reweight={"no": False, "yes": True, "auto": "auto"}[args.reweight],
            calibrate=not args.no_calibration,
            time_limit=args.time_limit,
            n_jobs=args.jobs,
            progress=None,
            max_pairs=math.inf if args.large else None,
        )
    if hasattr(estimator, "solution_") and estimator.solution_.status == "interrupted":
        raise KeyboardInterrupt
    notices = pooled_notices(estimator.predictor_) + said
    if args.group is not None and args.eta is None:
        notices.append(
            f"The group {args.group!r} is kept out of the model and audited. To train for fairness "
            "as well, add --eta auto."
        )
    return estimator, notices
