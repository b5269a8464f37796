"""Whether a column holds numbers or categories, and its values as such in each file."""

import re
from collections.abc import Sequence

import pandas as pd

from dro_join.arrays import Array
from dro_join.errors import InputError
from dro_join.learn.files import cells
from dro_join.learn.files.cells import code_key, listed, spelling, tidy
from dro_join.learn.files.columns import Column, spellings
from dro_join.learn.files.grids import Declared

FEW_LEVELS = 20  # with more, weak signs of a category are not enough
_BAND = re.compile(r"\d+ ?(-|–|to) ?\d+")
_CODE = re.compile(r"\d+(\.\d+)?")


def is_declared_category(column: Column) -> bool:
    """Whether the file itself says so: a factor, a Parquet category, or labels for all values."""
    return column.field.declared is Declared.CATEGORIES or column.is_labelled


def typed(
    columns: Sequence[Column], kind: str | None, notices: list[str]
) -> tuple[str, list[Array]]:
    """A column's kind, "number" or "category", and its values in each file.

    ``kind`` is the user's choice, if any. Whatever was guessed or looks wrong joins ``notices``.
    """
    kind = kind or guess_kind(columns, notices)
    if kind == "category":
        return kind, _categories(columns, notices)
    values = [column.numbers() for column in columns]
    notices += [notice for column in columns for notice in column.limit_notices()]
    return kind, values


def guess_kind(columns: Sequence[Column], notices: list[str]) -> str:
    """Either "number" or "category", from the cells and what their files say of them."""
    name = columns[-1].name
    if not any(c.is_numeric for c in columns) or any(map(is_declared_category, columns)):
        return "category"
    if all(c.holds_numbers and c.field.declared is not Declared.NOMINAL for c in columns):
        return "number"
    distinct = len({code_key(value) for column in columns for value in column.values})
    repeated = distinct <= sum(int(column.counts.sum()) for column in columns) / 2
    signs = [_sign_of_codes(column, few=distinct <= FEW_LEVELS) for column in columns]
    sign = next(filter(None, signs), None)
    if sign is None:
        return "number"
    lists = any(column.is_multiple_choice for column in columns)
    if lists or (repeated and (all(signs) or distinct <= FEW_LEVELS)):
        notices.append(f"{name!r} was read as categories: {sign}. If not, name it in --numeric.")
        return "category"
    notices.append(
        f"{name!r} was read as numbers, although {sign}. If they are codes, name it in "
        "--categorical or --ignore."
    )
    return "number"


def _sign_of_codes(column: Column, *, few: bool) -> str | None:
    """Why a column that looks like numbers may be categories."""
    texts = [value for value in column.answers if isinstance(value, str)]
    if column.is_multiple_choice:
        example = next(text for text in texts if not text.isdigit())
        return f"cells such as {listed([example])} look like several answers"
    if few and (bands := [t for t in texts if cells.limit_of(t) or _BAND.fullmatch(t)]):
        return f"it has {listed(bands, 3)}"
    if few and column.field.declared is Declared.NOMINAL and len(column.values) > 2:
        return f"{column.table.path} says that it is nominal"
    # In a typed column, one "?" or "90+" is reason enough for all its cells to be text.
    explained = not column.table.is_delimited and not all(
        map(cells.is_number, pd.unique(column.field.cells[column.field.filled]))
    )
    if column.is_marked_as_text and not explained:
        stored = "quotes them" if column.table.is_delimited else "stores them as text"
        return f"{column.table.path} {stored}, unlike its numbers"
    padded = [text for text in texts if re.match(r"0\d", text) and _CODE.fullmatch(text)]
    return f"values such as {listed(padded[:1])} begin with a zero" if padded else None


def _categories(columns: Sequence[Column], notices: list[str]) -> list[Array]:
    name, paths = columns[-1].name, [column.table.path for column in columns]
    marks = [tidy(value) for column in columns for value in column.values]
    columns = [column.knowing(marks) for column in columns]
    levels = _levels(columns, notices)
    if kept := [level for level in levels if cells.value_key(level) in cells.MISSING]:
        notices.append(
            f"In {name!r}, {listed(kept)} was read as a category. If it means missing, pass it "
            "to --missing."
        )
    values = [column.categories(levels) for column in columns]
    if len(columns) == 2:
        ours, theirs = (set(part) - {None} for part in values)
        if not ours & theirs:
            labelled = any(column.field.value_labels for column in columns)
            remedy = "use the codes with --numeric" if labelled else "check --encoding"
            raise InputError(
                f"Column {name!r} has no category in common between {paths[0]} "
                f"({listed(columns[0].shown, 4)}) and {paths[1]} ({listed(columns[1].shown, 4)}). "
                f"Spell them alike, {remedy}, or name the column in --ignore."
            )
        if only := sorted(ours - theirs):
            notice = f"{name!r} has {listed(only)} in {paths[0]} but not in {paths[1]}."
            if others := sorted(theirs - ours):
                notice += f" Only the latter has {listed(others)}. Check that they are coded alike."
            notices.append(notice)
    return values


def _levels(columns: Sequence[Column], notices: list[str]) -> list[str]:
    """The categories, each in its usual spelling. Codes such as 250.0 and 250.00 stay apart."""
    usual = spellings(columns, code_key)
    forms = {tidy(value) for column in columns for value in column.shown}
    numbers = {form for form in forms if cells.is_number(form)}
    alike = [form for column in columns for form in _alike_numbers(column)]
    # A lone 1.0 beside 1 is one value that two programs wrote; other differences are meant.
    meant = any(not re.fullmatch(r"-?(0|[1-9]\d*)(\.0)?", form) for form in numbers)
    meant |= any(column.is_marked_as_text or is_declared_category(column) for column in columns)
    if (alike and meant) or any(column.is_multiple_choice for column in columns):
        forms -= numbers
        levels = numbers | {usual[code_key(form)] for form in forms}
        merged = set()
    else:
        levels, merged = set(usual.values()), {form for form in alike if form != spelling(form)}
    merged |= {spelling(form) for form in forms if usual[code_key(form)] != spelling(form)}
    if merged:
        notices.append(
            f"In {columns[-1].name!r}, {listed(sorted(merged))} joined the same word in its usual "
            "spelling."
        )
    return sorted(levels)


def _alike_numbers(column: Column) -> list[str]:
    """The numbers that one file writes in more than one way."""
    forms: dict[str, set[str]] = {}
    for value in column.shown:
        if cells.is_number(value):
            forms.setdefault(code_key(value), set()).add(tidy(value))
    return [form for ways in forms.values() if len(ways) > 1 for form in ways]
