"""``dro-join audit``: how differently a model can be treating two groups."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

from dro_join.cli import file_options
from dro_join.cli.exits import Exit
from dro_join.errors import InputError

if TYPE_CHECKING:
    from dro_join.problem.model import Model
    from dro_join.problem.problems import FairProblem

    Subject = tuple[FairProblem, Model, dict[str, Any]]  # and how to describe them

METRICS = ["log_probability", "true_positive_rate"]


def _slacks(text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError("give numbers with commas between them") from None


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "audit",
        help="bound a model's gap between two groups that its labeled data does not record",
        description="Bound the gap between two groups' true positives, from slack 0 upward. FILE "
        "is a model from dro-join fit (with --labeled, --auxiliary and --group, unless it was "
        "fitted with --group), a stored fair solution, or a stored FairProblem with --model.",
    )
    add = parser.add_argument
    add("file", metavar="FILE", help="a fitted model, a fair solution or a FairProblem")
    add("--model", metavar="FILE", help="a stored dj.Model or solution, to audit on FILE's problem")
    add("--metric", choices=METRICS, action="append", help="default: both")
    add("--slack", type=_slacks, metavar="S,S", help="slacks besides 0 (default: 0.001,0.01,0.05)")
    add("--bootstrap", type=int, nargs="?", const=100, metavar="N", help="resample N times (100)")
    add("--level", type=float, default=0.95, help="of the bootstrap (default: 0.95)")
    add("--seed", type=int, default=0, help="of the bootstrap")
    add("--json", action="store_true", help="print JSON instead of text")
    tables = file_options.add_tables(parser, required=False)
    tables.add_argument(
        "--rows",
        type=int,
        metavar="N",
        help="sample N rows of each file (default: 400 auxiliary and 200 labeled)",
    )
    file_options.add_reading(parser, ["labeled", "auxiliary"])
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> Exit:
    from dro_join.learn.fit.model_file import FORMAT
    from dro_join.learn.report import audits, text
    from dro_join.storage.files import read_json

    document = read_json(args.file, large=args.large)
    if document.get("format") == FORMAT:
        problem, model, about = _fitted(document, args)
    else:
        problem, model, about = _stored(args)
    found = about | audits.audit(
        problem,
        model,
        metrics=args.metric or METRICS,
        slacks=args.slack,
        bootstrap=None if args.bootstrap is None else (args.bootstrap, args.level, args.seed),
    )
    if args.json:
        file_options.print_json(found)
    else:
        print(text.audit(found))
    return Exit.OK


def _stored(args: argparse.Namespace) -> Subject:
    from dro_join.problem.model import Model
    from dro_join.problem.problems import FairProblem
    from dro_join.storage.documents import load

    if args.labeled or args.auxiliary or args.group or args.rows is not None:
        raise InputError(
            f"{args.file} is not a model from dro-join fit, so it cannot read other tables. "
            "Leave out --labeled, --auxiliary, --group and --rows."
        )
    stored = load(args.file)
    problem = getattr(stored, "problem", stored)
    if not isinstance(problem, FairProblem):
        raise InputError(
            f"{args.file} holds no group: it is a {type(problem).__name__}. Give a FairProblem, "
            "a solution of one, or a model from dro-join fit."
        )
    holder = stored if args.model is None else load(args.model)
    model = getattr(holder, "model", holder)
    if not isinstance(model, Model):
        raise InputError(
            f"{args.model or args.file} holds no model. Give a stored one with --model."
        )
    return problem, model, {"groups": ["group 0", "group 1"], "basis": ""}


def _fitted(document: dict[str, Any], args: argparse.Namespace) -> Subject:
    import numpy as np

    from dro_join.arrays import count
    from dro_join.learn.estimators.workflow import AUDIT_ROWS, audit_problem, encoded_sample
    from dro_join.learn.files.cells import name_key
    from dro_join.learn.files.labels import Classes, find_classes
    from dro_join.learn.fit.matching import row_weights
    from dro_join.learn.fit.model_file import from_document
    from dro_join.learn.report.audits import describe
    from dro_join.storage.documents import decode

    model = from_document(document, args.file)
    if not isinstance(model.label, Classes):
        raise InputError(
            f"An audit compares two groups' positives, but {args.file} is not a model of two "
            "classes. Fit one, splitting the label with --positive."
        )
    if args.model is not None:
        raise InputError(f"{args.file} is a model already. Leave out --model.")
    given = (
        args.labeled or args.auxiliary or args.group or args.group_value or args.rows is not None
    )
    if not given and isinstance(kept := document.get("audit"), dict) and model.group:
        problem, audited = (decode(kept.get(key, {})) for key in ("problem", "model"))
        return problem, audited, describe(model.group, str(kept.get("basis", "")))
    name = args.group or (model.group and model.group.name)
    if not (args.labeled and args.auxiliary and name):
        raise InputError(f"To audit {args.file}, give --labeled, --auxiliary and --group.")
    labeled, auxiliary = (
        file_options.read_for(args, file, model, name) for file in ("labeled", "auxiliary")
    )
    group = model.group
    if group is None or args.group_value or name_key(group.name) != name_key(name):
        group = find_classes(auxiliary[name], args.group_value, "--group-value")
    weighted = file_options.weight_names(args, labeled, auxiliary)
    predictor = model.predictor
    for feature in predictor.auxiliary:
        auxiliary[feature.name]  # likewise
    y, members = model.label.read(labeled[model.label.name]), group.read(auxiliary[name])
    left, right = model.read(labeled), model.read(auxiliary)
    for table, frame, values, column in (
        (labeled, left, y, model.label),
        (auxiliary, right, members, group),
    ):
        notices = model.notices(table, frame)
        if lost := int(np.isnan(values).sum()):
            notices.append(f"Left out {lost:,} rows with no {column.name!r}.")
        file_options.tell(f"{table.path}: {notice}" for notice in notices)
    weights = row_weights(labeled, weighted[0]), row_weights(auxiliary, weighted[1])
    sample = encoded_sample(predictor, left, y, right, members, weights)
    rows = AUDIT_ROWS if args.rows is None else (count(args.rows, "--rows", low=4),) * 2
    problem, audited, basis = audit_problem(sample, predictor, name, rows, large=args.large)
    return problem, audited, describe(group, basis)
