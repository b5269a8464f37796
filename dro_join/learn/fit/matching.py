"""Deciding what each column of two tables is for, and saying so."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dro_join.arrays import Array
from dro_join.errors import InputError
from dro_join.learn.files.cells import counted, listed
from dro_join.learn.files.columns import Column, split_mark
from dro_join.learn.files.grids import ReadOptions
from dro_join.learn.files.kinds import is_declared_category, typed
from dro_join.learn.files.labels import FEWEST_PEOPLE, Classes, find_classes
from dro_join.learn.files.outcomes import Kind, Label, Quantity, find_label
from dro_join.learn.files.reading import Table
from dro_join.learn.fit import identifiers, suspects
from dro_join.learn.fit.folds import people
from dro_join.learn.fit.notices import Remark, imputed_notices

_KINDS = {"--categorical": "category", "--numeric": "number"}


@dataclass(frozen=True, kw_only=True)
class Roles:
    """The columns that the user named."""

    label: str | None = None
    positive: str | None = None
    loss_needs: Kind | None = None  # of the label
    shared: Sequence[str] | None = None
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    ignore: Sequence[str] = ()
    group: str | None = None
    group_value: str | None = None
    two_groups: bool = True  # otherwise the group is only kept out of the model
    weight: str | None = None  # in either file, or both
    labeled_weight: str | None = None  # in that file, in place of ``weight``
    auxiliary_weight: str | None = None


@dataclass(frozen=True)
class Use:
    """What became of one column."""

    name: str
    role: str  # shared, auxiliary, labeled (in that table only), label, group, weight or left out
    kind: str  # number or category; or why it was left out
    labeled: str | None  # its name in each file
    auxiliary: str | None
    missing: int = 0  # cells to impute


@dataclass(frozen=True, eq=False)
class Match:
    """Two files as typed frames: floats for numbers, text for categories, 0/1 for the group."""

    labeled: pd.DataFrame
    y: Array  # classes counted from 0, or numbers; all NaN if no label was named
    auxiliary: pd.DataFrame
    labeled_weight: Array
    auxiliary_weight: Array
    label: Label | None
    group: Classes | None
    uses: tuple[Use, ...]
    notices: tuple[str, ...]
    options: ReadOptions  # to read further files alike
    suspects: tuple[str, ...]  # those of the notices that ask whether a value means "missing"
    people: tuple[Array, Array]  # of each table's rows, as ``folds.people`` numbers them
    order: tuple[str, ...]  # the columns but the label and the weights, as the user has them

    def named(self, role: str) -> list[str]:
        return [use.name for use in self.uses if use.role == role]

    def check_codes(self) -> None:
        """Refuse to go on while a value may mean "missing": no answer would be right both ways."""
        if self.suspects:
            raise InputError("\n".join(self.suspects))


def match_tables(labeled: Table, auxiliary: Table, roles: Roles) -> Match:
    """Match columns by name, ignoring case and stray spaces. Nothing is left out in silence.

    ``roles`` is what the user said of the columns. The rest is guessed.
    """
    labeled, auxiliary = _sharing_value_labels(labeled, auxiliary)
    weights = _weight_names(labeled, auxiliary, roles)
    named = _named_columns(labeled, auxiliary, roles, weights)
    notices = [*labeled.notices, *auxiliary.notices]
    replicates = _replicates(labeled, auxiliary, named, notices)
    label, y, questions = _label(labeled, roles, named, notices)
    left: dict[str, Array] = {}
    right: dict[str, Array] = {}
    uses = []
    # In order of name, so that the order of a file's columns cannot change the model.
    for key in sorted({*labeled.columns, *auxiliary.columns}, key=_naturally):
        ours, theirs = labeled.columns.get(key), auxiliary.columns.get(key)
        name = (theirs or ours or labeled[key]).name
        flags = {flag for flag, keys in named.items() if key in keys}
        role, kind = "left out", "replicate weight"
        if key not in replicates:
            role, kind = _role(ours, theirs, flags, roles, notices)
        sides = [(labeled, left)] * (role in ("shared", "labeled"))
        sides += [(auxiliary, right)] * (role in ("shared", "auxiliary"))
        if columns := [table[key] for table, _ in sides]:
            chosen = next((_KINDS[flag] for flag in flags if flag in _KINDS), None)
            kind, values = typed(columns, chosen, notices)
            if role == "labeled" and not flags and suspects.gives_label_away(values[0], y):
                role, kind, sides = "left out", "gives the label away", []
                notices.append(
                    f"{name!r} was left out: it gives the label away (to keep it, name it in "
                    "--numeric or --categorical)."
                )
            elif role == "labeled":
                notices.append(
                    Remark(
                        f"Only {labeled.path} has {name!r} (see --pair). The model uses it, and "
                        "imputes it for new rows that lack it; to leave it out, name it in --ignore."
                    )
                )
            for (_, side), part in zip(sides, values, strict=False):
                side[name] = part
            if kind == "number":
                asked, doubts = suspects.check_numbers(columns, values, y if name in left else None)
                questions += asked
                notices += doubts + ([] if flags else _doubts(columns[-1]))
        kind = "number" if role == "label" and isinstance(label, Quantity) else kind
        spelled = [column.name if column else None for column in (ours, theirs)]
        uses.append(Use(name, role, kind, spelled[0], spelled[1]))
    if not left.keys() & right.keys():
        single = any(t.is_delimited and len(t.names) == 1 for t in (labeled, auxiliary))
        raise InputError(
            f"{labeled.path} and {auxiliary.path} share no usable column. The first has "
            f"{listed(labeled.names, 12)}; the second has {listed(auxiliary.names, 12)}. Give the "
            "columns that they have in common the same names (see --pair); to keep one that was "
            "left out, name it in --numeric or --categorical."
            + " If its cells were not told apart, give --delimiter."
            * single
        )
    if right.keys() <= left.keys() and roles.group is None:
        notices.append(
            Remark(f"{auxiliary.path} adds no column, only unlabeled rows (see --shared).")
        )
    group = None
    keep_left, keep_right = np.ones(len(labeled), bool), np.ones(len(auxiliary), bool)
    if label is not None:
        _leave_out(labeled, keep_left, np.isnan(y), f"no {label.name!r}", notices)
    _leave_out(labeled, keep_left, _empty(left), "no value in any column used", notices)
    _leave_out(auxiliary, keep_right, _empty(right), "no value in any column used", notices)
    if roles.group is not None and roles.two_groups:
        group = find_classes(auxiliary[roles.group], roles.group_value, "--group-value")
        right[group.name] = group.read(auxiliary[roles.group])
        _leave_out(
            auxiliary, keep_right, np.isnan(right[group.name]), f"no {group.name!r}", notices
        )
    for classes in (label, group):
        if (
            isinstance(classes, Classes)
            and len(classes.negative + classes.positive) + classes.rest > 2
        ):
            notices.append(
                f"{classes.name!r} was split into {listed(classes.positive)} against "
                f"{'the rest' if classes.rest else listed(classes.negative)}."
            )
    frames = typed_frame(left)[keep_left], typed_frame(right)[keep_right]
    uses = [
        replace(use, missing=sum(int(f[use.name].isna().sum()) for f in frames if use.name in f))
        for use in uses
    ]
    notices += imputed_notices({use.name: use.missing for use in uses})
    if weights.count(None) == 1:
        unweighted = auxiliary if weights[0] else labeled
        notices.append(f"{unweighted.path} has no weight column, so its rows count equally.")
    names = {
        labeled.options.key(use.name): use.name
        for use in uses
        if use.role not in ("label", "weight")
    }
    return Match(
        frames[0],
        y[keep_left],
        frames[1],
        row_weights(labeled, weights[0])[keep_left],
        row_weights(auxiliary, weights[1])[keep_right],
        label,
        group,
        tuple(uses),
        (*notices, *questions),
        labeled.options,
        tuple(questions),
        (_people(labeled, frames[0], uses), _people(auxiliary, frames[1], uses)),
        tuple(names[key] for key in auxiliary.columns | labeled.columns if key in names),
    )


def _naturally(name: str) -> list[str]:
    """A key that puts x2 before x10."""
    return [part.zfill(20 * part.isdigit()) for part in re.split(r"(\d+)", name)]


def _people(table: Table, frame: pd.DataFrame, uses: Sequence[Use]) -> Array:
    unused = [use for use in uses if use.kind in ("identifier", "ignored") and use.name in table]
    ids = [
        table[use.name]
        for use in unused
        if use.kind != "ignored" or identifiers.is_named_id(use.name)
    ]
    return people(frame, [column.codes[frame.index] for column in ids])


def typed_frame(columns: dict[str, Array]) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(v, dtype=v.dtype) for name, v in columns.items()})


def _sharing_value_labels(labeled: Table, auxiliary: Table) -> tuple[Table, Table]:
    """Both tables, where a file that has only a column's codes takes the other's labels."""
    labels = {
        table.options.key(each.name): each.value_labels
        for table in (auxiliary, labeled)
        for each in table.fields
        if each.value_labels
    }
    if not labels:
        return labeled, auxiliary
    left, right = (
        replace(table, options=replace(table.options, value_labels=labels))
        for table in (labeled, auxiliary)
    )
    return left, right


def _weight_names(labeled: Table, auxiliary: Table, roles: Roles) -> list[str | None]:
    """The weight column of each table, if it has one."""
    return [
        own or (roles.weight if roles.weight and roles.weight in table else None)
        for table, own in ((labeled, roles.labeled_weight), (auxiliary, roles.auxiliary_weight))
    ]


def _named_columns(
    labeled: Table, auxiliary: Table, roles: Roles, weights: Sequence[str | None]
) -> dict[str, set[str]]:
    """For each flag, the keys of the columns that it names. They must exist, and not clash."""
    options = labeled.options
    needed = [(labeled, roles.label), (auxiliary, roles.group)]
    needed += zip((labeled, auxiliary), weights, strict=True)
    needed += [(table, name) for name in roles.shared or () for table in (labeled, auxiliary)]
    needed += [
        pair for names in options.pairs for pair in zip((labeled, auxiliary), names, strict=True)
    ]
    marked = [split_mark(entry)[0] or None for entry in (*options.missing, *options.not_missing)]
    for name in (*roles.categorical, *roles.numeric, *roles.ignore, roles.weight, *marked):
        needed.append((labeled if name is not None and name in labeled else auxiliary, name))
    for table, name in needed:
        if name is not None:
            table[name]  # raises, with the closest name
    claims: dict[str, Sequence[str | None]] = {
        "--label": [roles.label],
        "--group": [roles.group],
        "--weight": [roles.weight, *weights],
        "--shared": roles.shared or (),
        "--ignore": roles.ignore,
        "--categorical": roles.categorical,
        "--numeric": roles.numeric,
    }
    named = {flag: {options.key(n) for n in names if n} for flag, names in claims.items()}
    for key, column in {**labeled.columns, **auxiliary.columns}.items():
        for rivals in ([flag for flag in named if flag not in _KINDS], list(_KINDS)):
            if len(flags := [flag for flag in rivals if key in named[flag]]) > 1:
                raise InputError(
                    f"{column.name!r} is in both {' and '.join(flags)}. Leave one out."
                )
    return named


def _label(
    labeled: Table, roles: Roles, named: dict[str, set[str]], notices: list[str]
) -> tuple[Label | None, Array, list[str]]:
    """The label, its value in each row, and questions about values that may mean "missing"."""
    if roles.label is None:
        return None, np.full(len(labeled), np.nan), []
    column = labeled[roles.label]
    kinds: dict[str, Kind] = {"--categorical": "classes", "--numeric": "number"}
    kind = next((kind for flag, kind in kinds.items() if column.key in named[flag]), None)
    label = find_label(column, roles.positive, kind, roles.loss_needs, notices)
    y = label.read(column)
    if isinstance(label, Quantity):
        questions, doubts = suspects.check_numbers([column], [y])
        notices += doubts
        return label, y, questions
    return label, y, suspects.check_classes(column, getattr(label, "positive", ()))


def _replicates(
    labeled: Table, auxiliary: Table, named: dict[str, set[str]], notices: list[str]
) -> set[str]:
    """The keys of the replicate weights that no flag names."""
    columns = {**labeled.columns, **auxiliary.columns}
    keys = identifiers.replicate_weights(columns, named["--weight"]).difference(*named.values())
    if names := [column.name for key, column in columns.items() if key in keys]:
        notices.append(
            f"{listed(names, 3)} were left out: they look like replicate weights (to keep one, "
            "name it in --numeric)."
        )
    return keys


def _doubts(column: Column) -> list[str]:
    """Notices of a predictor whose name says that it is no measurement."""
    start = f"{column.name!r} was used as a number, but is named like"
    if identifiers.is_named_weight(column.name):
        return [f"{start} a sampling weight. If it is one, name it in --weight or --ignore."]
    if identifiers.is_named_id(column.name) and len(column.values) > 2:
        return [f"{start} an identifier. If it holds codes, name it in --categorical or --ignore."]
    return []


def _role(
    ours: Column | None, theirs: Column | None, flags: set[str], roles: Roles, notices: list[str]
) -> tuple[str, str]:
    """The role of a column of the labeled file (ours), the auxiliary file (theirs) or both.

    ``flags`` are those that name it.
    """
    columns = [column for column in (ours, theirs) if column is not None]
    name = columns[-1].name

    def left_out(kind: str, why: str) -> tuple[str, str]:
        notices.append(f"{name!r} was left out: {why}.")
        return "left out", kind

    if "--label" in flags:
        if theirs is not None:
            notices.append(f"The label {name!r} was dropped from {theirs.table.path}.")
        return "label", "category"
    if "--group" in flags:
        if ours is not None:
            notices.append(f"The group {name!r} is not read from {ours.table.path}.")
        return "group", "category"
    if "--weight" in flags:
        return "weight", "number"
    if "--ignore" in flags:
        return "left out", "ignored"
    named = "--shared" in flags
    if flags.isdisjoint(_KINDS):
        if any(column.is_dates for column in columns):
            if named:
                raise InputError(
                    f"{columns[0].table.path}, column {name!r} holds dates or times. Turn them "
                    "into a number, such as an age, or take the column out of --shared."
                )
            return left_out("dates", "it holds dates or times; turn them into numbers to use it")
        if not is_declared_category(columns[-1]):
            columns[-1].check_units()
        # A person's number in the labeled table alone would let the model learn people by heart.
        alone = theirs is None and identifiers.is_named_id(name) and len(columns[0].values) > 2
        if alone or (
            not named and all(c.values for c in columns) and identifiers.is_identifier(columns)
        ):
            why = "it looks like an identifier (to keep it, name it in --numeric or --categorical)"
            return left_out("identifier", why)
    empty = [column for column in columns if column.missing_share == 1]
    if named and empty:
        raise InputError(
            f"{empty[0].table.path}, column {name!r} has no values. Take it out of --shared."
        )
    if len(empty) == len(columns):
        return left_out("empty", f"it has no values in {columns[-1].table.path}")
    if theirs is None or theirs in empty:
        if columns[0].counts.sum() < FEWEST_PEOPLE:
            return left_out("empty", f"it has hardly any values, all in {columns[0].table.path}")
        return "labeled", ""
    if ours is None or named:
        return "shared" if named else "auxiliary", ""
    if roles.shared is not None:
        why = "it is not in --shared"
    elif ours.missing_share > 0.5:
        why = f"it is missing from {ours.missing_share:.0%} of the labeled rows"
    else:
        return "shared", ""
    notices.append(f"{name!r} counts as auxiliary, and is not read from {ours.table.path}: {why}.")
    return "auxiliary", ""


def _empty(columns: dict[str, Array]) -> Array:
    return np.asarray(np.all([pd.isna(values) for values in columns.values()], axis=0))


def _leave_out(table: Table, keep: Array, rows: Array, why: str, notices: list[str]) -> None:
    if (lost := np.flatnonzero(keep & rows)).size:
        keep[lost] = False
        notices.append(
            f"{table.path}: left out {counted(len(lost), 'row')} with {why}, the first on "
            f"{table.place(lost[0])}."
        )
    if not keep.any():
        raise InputError(f"{table.path} has no usable row: the last ones have {why}. Fill them in.")


def row_weights(table: Table, name: str | None) -> Array:
    """The weight column scaled so that its positive cells average 1, whatever its unit; or ones."""
    if name is None or name not in table:
        return np.ones(len(table))
    weights = table[name].numbers()
    if (bad := ~(weights >= 0)).any():
        raise InputError(
            f"{table.path}, column {name!r}, {table.place(int(bad.argmax()))}: the weight is "
            "missing or negative. Give every row a weight of 0 or more."
        )
    if not weights.any():
        raise InputError(f"{table.path}, column {name!r}: every weight is 0. Give some a weight.")
    return np.asarray(weights / weights[weights > 0].mean())
