"""Whether the column to predict holds two classes, more, or a number."""

from typing import Literal

import numpy as np

from dro_join.errors import InputError
from dro_join.learn.files.cells import counted, listed
from dro_join.learn.files.columns import Column
from dro_join.learn.files.kinds import FEW_LEVELS, guess_kind, is_declared_category, typed
from dro_join.learn.files.labels import Classes, Label, Quantity, class_names, find_classes

MOST_CLASSES = 50  # each takes a solve, and five more to be scored
FEWEST_ROWS = 3  # a value that is rarer may be a typing mistake, not a class

Kind = Literal["classes", "number"]


def find_label(
    column: Column,
    positive: str | None,
    named: Kind | None,
    needed: Kind | None,
    notices: list[str],
) -> Label:
    """How to read the column to predict. ``positive`` names the values of one of two classes.

    ``named`` is the kind that --categorical or --numeric gave the column, and ``needed`` the kind
    that --loss needs. Whatever is guessed or looks wrong joins ``notices``.
    """
    if needed == "number" and (positive is not None or named == "classes"):
        flag = "--categorical" if positive is None else "--positive"
        raise InputError(
            f"{flag} makes classes of {column.name!r}, but --loss is for a number. Leave one out."
        )
    if needed == "number" or not (names := class_names(column)):
        return _quantity(column, notices)
    if positive is not None or len(names) <= 2:
        return find_classes(column, positive)
    if needed == "classes" and named == "number":
        raise InputError(
            f"--numeric makes a number of {column.name!r}, but --loss is for classes. Drop one."
        )
    if (named or needed or _guess(column, names, notices)) == "number":
        return _quantity(column, notices)
    if len(names) > MOST_CLASSES and not column.table.options.large:
        raise InputError(
            f"{_has(column, names)}, past the limit of {MOST_CLASSES} classes. Merge some, or "
            "split them in two with --positive; if they are numbers, remove the text around them; "
            "or pass --large and expect a long wait."
        )
    label = Classes(column.name, tuple(zip(names)))
    if not (named or needed):
        _check_guessed_classes(column, label, notices)
    return label


def _guess(column: Column, names: tuple[str, ...], notices: list[str]) -> Kind:
    """The kind of a column of more than two values, if they leave no doubt."""
    if is_declared_category(column):
        return "classes"
    if column.is_dates:
        raise InputError(
            f"{_has(column, names)}, which are dates or times. Turn them into a number, such as a "
            "duration, or name the column in --categorical."
        )
    if not column.is_numeric:
        column.check_units()
        return "classes"
    if guess_kind([column], []) == "number":
        numbers = column.numbers()
        numbers = numbers[~np.isnan(numbers)]
        distinct, whole = len(np.unique(numbers)), not (numbers % 1).any()
        if distinct > FEW_LEVELS or (not whole and distinct > len(numbers) / 2):
            if whole:
                notices.append(
                    f"The label {column.name!r} was read as a number. If its {distinct:,} values "
                    "are codes for classes, name it in --categorical."
                )
            return "number"
    raise InputError(
        f"{_has(column, names)}, which could be classes or a number. Name the column in "
        "--categorical for classes or in --numeric for a number, or split it in two with "
        "--positive. If some values mean missing, pass them to --missing."
    )


def _check_guessed_classes(column: Column, label: Classes, notices: list[str]) -> None:
    y = label.read(column)
    sizes = np.bincount(y[~np.isnan(y)].astype(int))
    if sizes.min() < FEWEST_ROWS:
        row = int(np.argmax(y == sizes.argmin()))
        raise column.fault(
            int(column.codes[row]),
            f"is in only {counted(int(sizes.min()), 'row')}, among the values "
            f"{listed(label.shown)}. If it is a mistake or means missing, correct it or pass it "
            "to --missing; if it is a class, name the column in --categorical.",
        )
    notices.append(
        f"The label {column.name!r} was read as {len(sizes)} classes: {listed(label.shown)}. If "
        "some mean missing, pass them to --missing; for two classes, give --positive."
    )


def _quantity(column: Column, notices: list[str]) -> Quantity:
    (numbers,) = typed([column], "number", notices)[1]
    if len(distinct := np.unique(numbers[~np.isnan(numbers)])) < 2:
        held = f"only the value {listed(distinct)}" if len(distinct) else "no values"
        raise InputError(
            f"{column.table.path}, column {column.name!r} has {held}, so there is nothing to "
            "predict. Add rows with other values."
        )
    return Quantity(column.name)


def _has(column: Column, names: tuple[str, ...]) -> str:
    return (
        f"{column.table.path}, column {column.name!r} has {len(names):,} values ({listed(names)})"
    )
