"""Two tables as typed frames, with notices of whatever was guessed or left out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dro_join.arrays import Array
from dro_join.errors import InputError
from dro_join.learn.files.cells import counted, listed
from dro_join.learn.files.columns import Column
from dro_join.learn.files.grids import ReadOptions
from dro_join.learn.files.kinds import typed
from dro_join.learn.files.labels import Classes, find_classes
from dro_join.learn.files.outcomes import Kind, Label, Quantity, find_label
from dro_join.learn.files.reading import Table
from dro_join.learn.fit import identifiers, suspects
from dro_join.learn.fit.folds import people
from dro_join.learn.fit.notices import Remark, imputed_notices
from dro_join.learn.fit.roles import KINDS, Roles, name_doubts, named_columns, replicates, role_of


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
    named, weights = (
        named_columns(labeled, auxiliary, roles),
        (roles.labeled_weight, roles.auxiliary_weight),
    )
    notices = [*labeled.notices, *auxiliary.notices]
    replicated = replicates(labeled, auxiliary, named, notices)
    label, y, questions = _label(labeled, roles, named, notices)
    left: dict[str, Array] = {}
    right: dict[str, Array] = {}
    uses = []
    # In order of name, so that the order of a file's columns cannot change the model.
    for key in sorted({*labeled.columns, *auxiliary.columns}, key=_naturally):
        ours, theirs = labeled.columns.get(key), auxiliary.columns.get(key)
        flags = {flag for flag, keys in named.items() if key in keys}
        role, kind = "left out", "replicate weight"
        if key not in replicated:
            role, kind = role_of(ours, theirs, flags, roles, notices)
        kind = "number" if role == "label" and isinstance(label, Quantity) else kind
        spelled = [column.name if column else None for column in (ours, theirs)]
        use = Use(spelled[1] or labeled[key].name, role, kind, spelled[0], spelled[1])
        sides = {"shared": [left, right], "labeled": [left], "auxiliary": [right]}.get(role, [])
        if columns := [(labeled if side is left else auxiliary)[key] for side in sides]:
            use, values = _read(use, columns, flags, y, notices, questions)
            for side, part in zip(sides, values, strict=False):
                side[use.name] = part
        uses.append(use)
    if not left.keys() & right.keys():
        single = any(t.is_delimited and len(t.names) == 1 for t in (labeled, auxiliary))
        raise InputError(
            f"{labeled.path} and {auxiliary.path} share no usable column. The first has "
            f"{listed(labeled.names, 12)}; the second has {listed(auxiliary.names, 12)}. Give the "
            "columns that they have in common the same names (see --pair); to keep one that was "
            "left out, name it in --numeric or --categorical."
            + single
            * " If its cells were not told apart, give --delimiter."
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
    for each in (label, group):
        if isinstance(each, Classes) and len(each.negative + each.positive) + each.rest > 2:
            others = "the rest" if each.rest else listed(each.negative)
            notices.append(
                f"{each.name!r} was split into {listed(each.positive)} against {others}."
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
    names = {labeled.options.key(u.name): u.name for u in uses if u.role not in ("label", "weight")}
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


def _read(
    use: Use, columns: list[Column], flags: set[str], y: Array, notices: list[str], asked: list[str]
) -> tuple[Use, list[Array]]:
    """A predictor's use, with its kind, and its values in each table; none if it is left out."""
    kind, values = typed(columns, next((KINDS[f] for f in flags if f in KINDS), None), notices)
    if use.role == "labeled" and not flags and suspects.gives_label_away(values[0], y):
        notices.append(
            f"{use.name!r} was left out: it gives the label away (to keep it, name it in --numeric "
            "or --categorical)."
        )
        return replace(use, role="left out", kind="gives the label away"), []
    if use.role == "labeled":
        notices.append(
            Remark(
                f"Only {columns[0].table.path} has {use.name!r} (see --pair). The model uses it, "
                "and imputes it for new rows that lack it; to leave it out, name it in --ignore."
            )
        )
    if kind == "number":
        labels = None if use.role == "auxiliary" else y
        questions, doubts = suspects.check_numbers(columns, values, labels)
        asked += questions
        notices += doubts + ([] if flags else name_doubts(columns[-1]))
    return replace(use, kind=kind), values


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
