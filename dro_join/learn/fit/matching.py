"""Two tables as typed frames, with notices of whatever was guessed or left out."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dro_join.arrays import Array
from dro_join.errors import InputError
from dro_join.learn.files.cells import counted, listed
from dro_join.learn.files.columns import Column, Table
from dro_join.learn.files.grids import ReadOptions
from dro_join.learn.files.kinds import typed
from dro_join.learn.files.labels import Classes, Label, Quantity, find_classes, has_two_classes
from dro_join.learn.files.outcomes import Kind, find_label
from dro_join.learn.fit import suspects
from dro_join.learn.fit.folds import people
from dro_join.learn.fit.identifiers import is_named_id
from dro_join.learn.fit.notices import Question, Remark, imputed_notices
from dro_join.learn.fit.roles import (
    KINDS,
    TO_KEEP,
    Roles,
    name_doubts,
    named_columns,
    replicates,
    role_of,
)

_UNUSED = re.compile(r" (was left out|counts as auxiliary, and is not read from .*?): ")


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
    people: tuple[Array, Array]  # of each table's rows, as ``folds.people`` numbers them
    order: tuple[str, ...]  # the columns but the label and the weights, as the user has them

    def named(self, role: str) -> list[str]:
        return [use.name for use in self.uses if use.role == role]

    def check_codes(self) -> None:
        """Refuse to go on while a value may mean "missing": no answer would be right both ways."""
        if questions := [notice for notice in self.notices if isinstance(notice, Question)]:
            raise InputError("\n".join(questions))


def match_tables(labeled: Table, auxiliary: Table, roles: Roles) -> Match:
    """Match columns by name, ignoring case and stray spaces. Nothing is left out in silence.

    ``roles`` is what the user said of the columns. The rest is guessed.
    """
    labeled, auxiliary = tables = with_shared_value_labels(labeled, auxiliary)
    named = named_columns(labeled, auxiliary, roles)
    notices = [*labeled.notices, *auxiliary.notices]
    replicated = replicates(labeled, auxiliary, named, notices)
    label, y = _label(labeled, roles, named, notices)
    uses = []
    values: list[dict[str, Array]] = [{}, {}]  # of each table's predictors
    # In order of name, so that the order of a file's columns cannot change the model.
    for key in sorted({*labeled.columns, *auxiliary.columns}, key=_naturally):
        ours, theirs = (table.columns.get(key) for table in tables)
        flags = {flag for flag, keys in named.items() if key in keys}
        role, kind = "left out", "replicate weight"
        if key not in replicated:
            role, kind = role_of(ours, theirs, flags, roles, notices)
        kind = "number" if role == "label" and isinstance(label, Quantity) else kind
        spelled = [column.name if column else None for column in (ours, theirs)]
        use = Use(spelled[1] or labeled[key].name, role, kind, spelled[0], spelled[1])
        if sides := {"shared": (0, 1), "labeled": (0,), "auxiliary": (1,)}.get(role):
            use, parts = _read(use, [tables[side][key] for side in sides], flags, y, notices)
            for side, part in zip(sides, parts, strict=False):
                values[side][use.name] = part
        uses.append(use)
    if not values[0].keys() & values[1].keys():
        single = any(table.is_delimited and len(table.names) == 1 for table in tables)
        hint = " If its cells were not told apart, give --delimiter." if single else ""
        raise InputError(
            f"{labeled.path} and {auxiliary.path} share no usable column. The first has "
            f"{listed(labeled.names, 12)}; the second has {listed(auxiliary.names, 12)}. Give the "
            "columns that they have in common the same names (see --pair); to keep one that was "
            f"left out, name it in --numeric or --categorical.{hint}"
        )
    if values[1].keys() <= values[0].keys() and roles.group is None:
        notice = f"{auxiliary.path} adds no column, only unlabeled rows (see --shared)."
        notices.append(Remark(notice))

    (left, right), group = map(typed_frame, values), None
    if label is not None:
        left = _without(labeled, left, np.isnan(y), f"no {label.name!r}", notices)
    left, right = (
        _without(table, frame, frame.isna().all(axis=1), "no value in any column used", notices)
        for table, frame in zip(tables, (left, right), strict=True)
    )
    if roles.group is not None and roles.two_groups:
        group = find_classes(auxiliary[roles.group], roles.group_value, "--group-value")
        right = right.assign(**{group.name: group.read(auxiliary[roles.group])[right.index]})
        right = _without(auxiliary, right, right[group.name].isna(), f"no {group.name!r}", notices)
    for each in (label, group):
        if has_two_classes(each) and len(each.words) + each.rest > 2:
            others = "the rest" if each.rest else listed(each.values[0])
            notices.append(
                f"{each.name!r} was split into {listed(each.positive)} against {others}."
            )
    gaps = left.isna().sum().add(right.isna().sum(), fill_value=0)
    uses = [replace(use, missing=int(gaps.get(use.name, 0))) for use in uses]
    notices += imputed_notices({use.name: use.missing for use in uses})
    if (roles.labeled_weight is None) != (roles.auxiliary_weight is None):
        plain = auxiliary if roles.labeled_weight else labeled
        notices.append(Remark(f"{plain.path} has no weight column, so its rows count equally."))
    names = {labeled.options.key(u.name): u.name for u in uses if u.role not in ("label", "weight")}
    return Match(
        left,
        y[left.index],
        right,
        row_weights(labeled, roles.labeled_weight, counts=roles.counts)[left.index],
        row_weights(auxiliary, roles.auxiliary_weight, counts=roles.counts)[right.index],
        label,
        group,
        tuple(uses),
        tuple(notices),
        labeled.options,
        (_people(labeled, left, uses), _people(auxiliary, right, uses)),
        tuple(names[key] for key in auxiliary.columns | labeled.columns if key in names),
    )


def _read(
    use: Use, columns: list[Column], flags: set[str], y: Array, notices: list[str]
) -> tuple[Use, list[Array]]:
    """A predictor's use, with its kind, and its values in each table; none if it is left out."""
    kind, values = typed(columns, next((KINDS[f] for f in flags if f in KINDS), None), notices)
    if use.role == "labeled" and not flags and suspects.gives_label_away(values[0], y):
        notices.append(f"{use.name!r} was left out: it gives the label away {TO_KEEP}.")
        return replace(use, role="left out", kind="gives the label away"), []
    if use.role == "labeled":
        notice = (
            f"Only {columns[0].table.path} has {use.name!r} (see --pair). The model uses it, and "
            "imputes it for new rows that lack it; to leave it out, name it in --ignore."
        )
        notices.append(Remark(notice))
    if kind == "number":
        notices += suspects.check_numbers(columns, values, None if use.role == "auxiliary" else y)
        notices += [] if flags else name_doubts(columns[-1])
    return replace(use, kind=kind), values


def _naturally(name: str) -> list[str]:
    """A key that puts x2 before x10."""
    return [part.zfill(20 * part.isdigit()) for part in re.split(r"(\d+)", name)]


def _people(table: Table, frame: pd.DataFrame, uses: Sequence[Use]) -> Array:
    ids = [
        table[use.name].codes[frame.index]
        for use in uses
        if use.kind == "identifier" or (use.kind == "ignored" and is_named_id(use.name))
        if use.name in table
    ]
    return people(frame, ids)


def typed_frame(columns: dict[str, Array]) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(v, dtype=v.dtype) for name, v in columns.items()})


def with_shared_value_labels(*tables: Table) -> list[Table]:
    """The tables, where a file that has only a column's codes takes the other's labels."""
    labels = {
        table.options.key(each.name): each.value_labels
        for table in tables[::-1]
        for each in table.fields
        if each.value_labels
    }
    return [
        replace(table, options=replace(table.options, value_labels=labels)) if labels else table
        for table in tables
    ]


def _label(
    labeled: Table, roles: Roles, named: dict[str, set[str]], notices: list[str]
) -> tuple[Label | None, Array]:
    """The label, and its value in each row."""
    if roles.label is None:
        return None, np.full(len(labeled), np.nan)
    column = labeled[roles.label]
    kinds: dict[str, Kind] = {"--categorical": "classes", "--numeric": "number"}
    kind = next((kind for flag, kind in kinds.items() if column.key in named[flag]), None)
    label = find_label(column, roles.positive, kind, roles.loss_needs, notices)
    y = label.read(column)
    if isinstance(label, Quantity):
        notices += suspects.check_numbers([column], [y])
    else:
        notices += suspects.check_classes(column, label.positive)
    return label, y


def _without(
    table: Table, frame: pd.DataFrame, rows: Array, why: str, notices: list[str]
) -> pd.DataFrame:
    if rows.all():
        raise InputError(f"{table.path} has no usable row: the last ones have {why}. Fill them in.")
    if len(lost := frame.index[rows]):
        notices.append(
            f"{table.path}: left out {counted(len(lost), 'row')} with {why}, the first on "
            f"{table.place(lost[0])}."
        )
    return frame[~rows]


def row_weights(table: Table, name: str | None, *, counts: bool = False) -> Array:
    """The weight column, or ones. Unless they are ``counts``, positive weights average 1."""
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
    return weights if counts else np.asarray(weights / weights[weights > 0].mean())


def match_shared(
    labeled: Table, auxiliary: Table, roles: Roles, aside: Iterable[str] = ()
) -> Match:
    """The match on the shared columns alone, less those set ``aside``: for the audit and fuse."""
    key = labeled.options.key
    shared = roles.shared or [name for name in labeled.names if name in auxiliary]
    used = set(map(key, shared)) - set(map(key, aside))
    used |= {key(name) for name in (roles.labeled_weight, roles.auxiliary_weight) if name}
    others = [name for name in (*labeled.names, *auxiliary.names) if key(name) not in used]
    if clash := [name for name in roles.shared or () if key(name) not in used]:
        raise InputError(f"{clash[0]!r} has another role here. Take it out of the shared columns.")
    match = match_tables(labeled, auxiliary, replace(roles, ignore=[*roles.ignore, *others]))
    # The notices are worded for a model.
    kept = [notice for notice in match.notices if "adds no column" not in notice]
    reworded = (_UNUSED.sub(" is not matched on: ", n) if _UNUSED.search(n) else n for n in kept)
    return replace(match, notices=tuple(reworded))
