"""The steps of ``dro-join fit``. Each shows what it found before the next begins."""

import argparse
import math
from dataclasses import asdict, fields, replace
from typing import Any

from dro_join.arrays import Array
from dro_join.cli import file_options
from dro_join.cli.exits import Exit
from dro_join.errors import InputError
from dro_join.learn.files.columns import Table
from dro_join.learn.files.labels import has_two_classes
from dro_join.learn.fit.fitting import Fitted, fit
from dro_join.learn.fit.matching import Match, match_tables, row_weights
from dro_join.learn.fit.model_file import to_document
from dro_join.learn.fit.samples import CompleteRows
from dro_join.learn.fit.scores import Scoreboard
from dro_join.learn.fit.settings import Deadline, FairSettings, Settings
from dro_join.learn.fit.training import check_size
from dro_join.learn.fit.tuning import lack, tuning_half
from dro_join.learn.report import findings, text
from dro_join.problem.losses import as_loss
from dro_join.storage.files import write_atomically, write_json


class FitRun:
    """One run of the command, which is to end at the time of day ``end``."""

    def __init__(self, args: argparse.Namespace, end: float) -> None:
        self.args, self.deadline = args, Deadline(end)
        self.tables = file_options.read_pair(args)
        self.roles = file_options.roles(args, *self.tables)
        self.notices: list[str] = []  # the command's own, besides the fit's

    def run(self) -> Exit:
        args, match = self.args, self._match()
        file_options.tell(match.notices)
        validation = self._validation(match) if args.validation else None
        found = findings.tables(match, args.labeled, args.auxiliary)
        self._show(text.tables(found))

        fitted, scoring = fit(match, self._settings()), None
        if args.rows:
            notice = f"{args.out} holds the rows of both tables. Share it only as you would them."
            self.notices.append(notice)
        if validation:
            fitted, scoring = self._tuned(fitted, *validation)
        audit, audit_text = self._audit(fitted) if args.group else ({}, "")
        found |= findings.models(fitted) | {"notices": [*fitted.notices, *self.notices]}
        found["audit"] = audit.get("disparity")
        file_options.tell(found["notices"][len(match.notices) :])
        self._show(text.models(found), audit_text)
        solutions = [member.solution for member in fitted.members]
        try:
            write_json(args.out, to_document(fitted.model, solutions if args.rows else ()) | audit)
            self._show(f"Wrote {args.out}.")
        except OSError:  # each output is tried, whatever became of the others
            self._examine(fitted, scoring, found)
            raise
        self._examine(fitted, scoring, found)
        return Exit.OK if all(each.status == "optimal" for each in solutions) else Exit.FAILED

    def _show(self, *texts: str) -> None:
        if not self.args.json:
            print(*filter(None, texts), sep="\n\n", end="\n\n", flush=True)

    def _settings(self) -> Settings:
        """The settings that flags of the same name give, and the defaults for the rest."""
        args = self.args
        kind = Settings if args.eta is None else FairSettings
        given: dict[str, Any] = vars(args) | {
            "reweight": {"no": False, "yes": True}.get(args.reweight, args.reweight),
            "calibrate": not args.no_calibration,
            "max_pairs": math.inf if args.large else None,
            "time_limit": self.deadline.remaining,
        }
        names = [each.name for each in fields(kind) if each.init]
        return kind(progress=None, **{n: given[n] for n in names if given.get(n) is not None})

    def _match(self) -> Match:
        args, (labeled, auxiliary), roles = self.args, self.tables, self.roles
        check_size(len(auxiliary), len(labeled), self._settings())
        if args.loss is not None:
            number = as_loss(args.loss).real_label
            roles = replace(roles, loss_needs="number" if number else "classes")
        match = match_tables(labeled, auxiliary, roles)
        match.check_codes()
        if args.group is not None and not has_two_classes(match.label):
            raise InputError(
                f"--group compares groups' positives, so the label {args.label!r} must have two "
                "classes. Split it with --positive, or move the group's column to --ignore."
            )
        return match

    def _validation(self, match: Match) -> tuple[Table, Array]:
        """The table and its weights, with each cell checked before the wait, not after it."""
        assert match.label is not None
        args, labels = self.args, match.options.value_labels
        names = args.label, *match.labeled, *match.auxiliary
        table = file_options.read(
            args, "validation", names, lambda options: replace(options, value_labels=labels)
        )
        match.label.read(table[args.label])
        for use in match.uses:
            if use.role == "shared" or (use.role in ("labeled", "auxiliary") and use.name in table):
                column = table[use.name]
                if use.kind == "number":
                    column.numbers()
        return table, row_weights(table, file_options.weight_of(args, "validation", table))

    def _tuned(self, fitted: Fitted, table: Table, weights: Array) -> tuple[Fitted, CompleteRows]:
        """The fit, tuned on half of the complete rows if it can be; and the rows to score on."""
        complete, said = fitted.complete_rows(table, weights)
        self.notices += [n if n.startswith(table.path) else f"{table.path}: {n}" for n in said]
        if self.args.no_tuning:
            return fitted, complete
        half = tuning_half(complete, fitted.sample.target)
        if needed := lack(complete.subset(half), fitted.sample.target):
            self.notices.append(
                f"{table.path} was not used for tuning, which needs {needed} with a label and "
                "auxiliary values, and as many to score on."
            )
            return fitted, complete
        fitted = fitted.tuned(complete.subset(half), self.deadline)
        return fitted, complete.subset(~half) if fitted.tuned_on else complete

    def _audit(self, fitted: Fitted) -> tuple[dict[str, Any], str]:
        """The model file's entries for the audit, and its text. --rows adds what --slack needs."""
        from dro_join.learn.report import audits, sensitivity  # these import scikit-learn

        if self.args.eta is None:
            self.notices.append(
                f"The group {self.args.group!r} is kept out of the model and audited. To train for "
                "fairness as well, add --eta auto."
            )
        roles, entries = replace(self.roles, shared=fitted.match.named("shared")), {}
        try:
            found, _ = audits.audit(self.tables, roles, fitted.model)  # the fit gave its notices
            entries["disparity"] = audits.without_few(found)
            if self.args.rows and len(found["gaps"]["selection_rate"]) == 2:
                subject = sensitivity.subject(fitted.model, self.tables, roles)
                entries["audit"] = sensitivity.entry(subject)
        except InputError as error:
            self.notices.append(f"The model could not be audited: {error}")
        return entries, audits.text(entries["disparity"]) if entries else ""

    def _examine(self, fitted: Fitted, scoring: CompleteRows | None, found: dict[str, Any]) -> None:
        """Compare the model with its baselines, and write the report."""
        args = self.args
        found |= findings.overlap(fitted.sample, fitted.shift, hurried=self.deadline.remaining == 0)
        self._show(text.overlap(found))
        board = Scoreboard((), "The model was not compared with baselines.")
        if not args.no_comparison:
            board = fitted.compare(scoring, self.deadline)
        if board.scores and fitted.tuned_on:
            board = replace(board, basis=f"{board.basis} None of them was tuned on.")
        found |= {"comparison": asdict(board) | {"verdict": board.verdict}}
        self._show(text.comparison(board))
        if args.report:
            for each, member in zip(found.get("models", [found]), fitted.members, strict=True):
                each["worst_case"] = findings.worst_case_curve(member, self.deadline)
        if args.json:
            file_options.print_json(found)
        if args.report:
            from dro_join.learn.report import page

            write_atomically(args.report, page.render(found, fitted))
            self._show(f"Wrote {args.report}.")
