"""``dro-join audit``: how differently a model, or past decisions, can be treating groups."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from dro_join.cli import file_options
from dro_join.cli.exits import Exit
from dro_join.errors import InputError

if TYPE_CHECKING:
    from dro_join.learn.fit.model_file import TableModel
    from dro_join.learn.report.sensitivity import Subject

    Results = tuple[dict[str, Any] | None, Subject | None]  # intervals, and what --slack analyses

RATES = ("true_positive_rate", "false_positive_rate", "selection_rate")
BY_SLACK = ("log_probability", "true_positive_rate")
_ON_TABLES = ("labeled", "auxiliary", "group", "group_value", "label", "weight", "rows")


def _slacks(text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError("give numbers with commas between them") from None


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "audit",
        help="confidence intervals for gaps between groups that the labeled data does not record",
        description="Give confidence intervals for each group's true-positive, false-positive and "
        "selection rate, less that of the rest: of a model from dro-join fit, or of a column of "
        "past decisions. A stored fair problem or solution gets the sensitivity analysis instead.",
    )
    add = parser.add_argument
    add("file", nargs="?", metavar="FILE", help="a fitted model, a fair solution or a FairProblem")
    add("--decision", metavar="COL", help="in place of FILE, a column of either table or of both")
    add("--selected", metavar="VALUE", help="the decision that counts, unless it is 1 or yes")
    add("--metric", choices=[*RATES, BY_SLACK[0]], action="append", help="default: all that apply")
    add("--level", type=float, help="of confidence (default: 0.95)")
    add("--json", action="store_true", help="print JSON instead of text")
    file_options.add_label(file_options.add_tables(parser, required=False))
    add = parser.add_argument_group("sensitivity analysis, conditional on radii").add_argument
    add("--slack", type=_slacks, metavar="S,S", help="add it, at slack 0 and these: 0.001,0.01")
    add("--rows", type=int, metavar="N", help="of each file (default: 200 labeled, 400 auxiliary)")
    add("--bootstrap", type=int, nargs="?", const=100, metavar="N", help="resample N times (100)")
    add("--seed", type=int, default=0, help="of the bootstrap")
    add("--model", metavar="FILE", help="a stored dj.Model or solution, to audit on FILE's problem")
    file_options.add_reading(parser, ["labeled", "auxiliary"])
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> Exit:
    from dro_join.learn.fit.model_file import FORMAT
    from dro_join.learn.report import audits, sensitivity
    from dro_join.storage.files import read_json

    if (args.file is None) == (args.decision is None):
        raise InputError("Give either a FILE to audit, or a column of decisions in --decision.")
    document = None if args.file is None else read_json(args.file, large=args.large)
    subject: Subject | None
    if document is not None and document.get("format") != FORMAT:
        found, subject = None, _stored_problem(args)
    elif args.model is not None:
        raise InputError("--model goes with a stored FairProblem only. Leave it out.")
    elif document is not None and not _names_tables(args):
        found, subject = _stored_audit(document, args)
    else:
        found, subject = _on_tables(document, args)

    result: dict[str, Any] = {"disparity": found}
    texts = [audits.text(found)] if found else []
    if subject is not None:
        problem, model, about = subject
        if not (metrics := _metrics(args, BY_SLACK)):
            raise InputError(f"A sensitivity analysis takes --metric {' or '.join(BY_SLACK)}.")
        resampling = {"resamples": args.bootstrap, "level": _level(args), "seed": args.seed}
        bootstrap = None if args.bootstrap is None else resampling
        result |= about | sensitivity.analyse(problem, model, metrics, args.slack, bootstrap)
        texts.append(sensitivity.text(result))
    if args.json:
        file_options.print_json(result)
    else:
        print(*texts, sep="\n\n")
    if args.slack and subject is None:
        raise InputError(f"{args.file} holds no rows, so --slack needs --labeled and --auxiliary.")
    return Exit.OK


def _names_tables(args: argparse.Namespace) -> bool:
    return any(getattr(args, name) is not None for name in _ON_TABLES)


def _metrics(args: argparse.Namespace, offered: Sequence[str]) -> list[str]:
    return [metric for metric in dict.fromkeys(args.metric or offered) if metric in offered]


def _level(args: argparse.Namespace) -> float:
    return 0.95 if args.level is None else float(args.level)


def _rates(args: argparse.Namespace) -> Sequence[str]:
    """The metrics that are to have confidence intervals."""
    if not args.slack and (args.bootstrap or args.rows or BY_SLACK[0] in (args.metric or ())):
        raise InputError(
            "--bootstrap, --rows and --metric log_probability belong to the sensitivity analysis. "
            "Add --slack 0.001,0.01 for that, or leave them out for confidence intervals alone."
        )
    return _metrics(args, RATES) or RATES


def _stored_problem(args: argparse.Namespace) -> Subject:
    from dro_join.problem.model import Model
    from dro_join.problem.problems import FairProblem
    from dro_join.storage.documents import load

    if _names_tables(args):
        raise InputError(
            f"{args.file} is not a model from dro-join fit, so it cannot read other tables. "
            "Leave out --labeled, --auxiliary, --rows and the flags that name columns."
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


def _stored_audit(document: dict[str, Any], args: argparse.Namespace) -> Results:
    """What ``fit --group`` left in a model file: its intervals and, if it has rows, a problem."""
    from dro_join.learn.report import audits, sensitivity

    group, found, kept = _model(document, args).group, document.get("disparity"), None
    try:
        if document.get("audit") and (args.slack or not found):
            kept = sensitivity.from_entry(document["audit"], group)
        if found:
            found |= {"gaps": {metric: found["gaps"][metric] for metric in _rates(args)}}
            audits.text(found)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise InputError(
            f"The audit in {args.file} is damaged. Restore it, or fit again."
        ) from error
    if not (found or kept) or (found and args.level not in (None, found["level"])):
        raise InputError(f"To audit {args.file} so, give --labeled, --auxiliary and --group.")
    return found, kept


def _model(document: dict[str, Any], args: argparse.Namespace) -> TableModel:
    from dro_join.learn.files.labels import has_two_classes
    from dro_join.learn.fit.model_file import from_document

    model = from_document(document, args.file)
    if not has_two_classes(model.label):
        raise InputError(
            f"An audit compares groups' positives, but {args.file} is not a model of two classes. "
            "Fit one, splitting the label with --positive."
        )
    return model


def _on_tables(document: dict[str, Any] | None, args: argparse.Namespace) -> Results:
    from dro_join.learn.report import audits, sensitivity

    metrics, model = _rates(args), None if document is None else _model(document, args)
    if model is None and (args.slack or not args.label):
        raise InputError("--decision needs --label, and takes no --slack, which is for a model.")
    if document and isinstance(stored := document.get("disparity"), dict):
        args.group = args.group or str(stored.get("group"))
    if model and (fitted := model.group) and args.group in (None, fitted.name):
        args.group = fitted.name
        args.group_value = args.group_value or audits.as_flag(fitted.positive)
    if not (args.labeled and args.auxiliary and args.group):
        raise InputError(
            f"To audit {args.file or 'that column'}, give --labeled, --auxiliary and --group."
        )
    if model is None:
        tables = file_options.read_pair(args)
    else:
        read = partial(file_options.read, expected=[*model.names, args.group], like=model.options)
        tables = read(args, "labeled"), read(args, "auxiliary")
    roles = file_options.roles(args, *tables)
    found, notices = audits.audit(
        tables, roles, model or args.decision, args.selected, metrics, _level(args)
    )
    file_options.tell(notices)
    if model is None or not args.slack:
        return found, None
    return found, sensitivity.subject(model, tables, roles, args.rows)
