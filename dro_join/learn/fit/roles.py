"""What each column of two tables is for: as the user says, or else by a guess with a notice."""

from collections.abc import Sequence
from dataclasses import dataclass

from dro_join.errors import InputError
from dro_join.learn.files.cells import listed
from dro_join.learn.files.columns import Column, Table, split_mark
from dro_join.learn.files.kinds import is_declared_category
from dro_join.learn.files.labels import FEWEST_PEOPLE
from dro_join.learn.files.outcomes import Kind
from dro_join.learn.fit import identifiers

KINDS = {"--categorical": "category", "--numeric": "number"}
TO_KEEP = "(to keep it, name it in --numeric or --categorical)"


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
    labeled_weight: str | None = None
    auxiliary_weight: str | None = None
    counts: bool = False  # whether the weights are numbers of repeated rows


def named_columns(labeled: Table, auxiliary: Table, roles: Roles) -> dict[str, set[str]]:
    """For each flag, the keys of the columns that it names. They must exist, and not clash."""
    options, weights = labeled.options, (roles.labeled_weight, roles.auxiliary_weight)
    needed = [(labeled, roles.label), (auxiliary, roles.group)]
    needed += zip((labeled, auxiliary), weights, strict=True)
    needed += [(table, name) for name in roles.shared or () for table in (labeled, auxiliary)]
    needed += [
        pair for names in options.pairs for pair in zip((labeled, auxiliary), names, strict=True)
    ]
    marked = [split_mark(entry)[0] or None for entry in (*options.missing, *options.not_missing)]
    for name in (*roles.categorical, *roles.numeric, *roles.ignore, *marked):
        needed.append((labeled if name is not None and name in labeled else auxiliary, name))
    for table, name in needed:
        if name is not None:
            table[name]  # raises, with the closest name
    claims: dict[str, Sequence[str | None]] = {
        "--label": [roles.label],
        "--group": [roles.group],
        "--weight": weights,
        "--shared": roles.shared or (),
        "--ignore": roles.ignore,
        "--categorical": roles.categorical,
        "--numeric": roles.numeric,
    }
    named = {flag: {options.key(n) for n in names if n} for flag, names in claims.items()}
    for key, column in {**labeled.columns, **auxiliary.columns}.items():
        for rivals in ([flag for flag in named if flag not in KINDS], list(KINDS)):
            if len(flags := [flag for flag in rivals if key in named[flag]]) > 1:
                raise InputError(
                    f"{column.name!r} is in both {' and '.join(flags)}. Leave one out."
                )
    return named


def replicates(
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


def name_doubts(column: Column) -> list[str]:
    """Notices of a predictor whose name says that it is no measurement."""
    start = f"{column.name!r} was used as a number, but is named like"
    if identifiers.is_named_weight(column.name):
        return [f"{start} a sampling weight. If it is one, name it in --weight or --ignore."]
    if identifiers.is_named_id(column.name) and len(column.values) > 2:
        return [f"{start} an identifier. If it holds codes, name it in --categorical or --ignore."]
    return []


def role_of(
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
    if flags.isdisjoint(KINDS):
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
            return left_out("identifier", f"it looks like an identifier {TO_KEEP}")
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
