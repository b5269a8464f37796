"""Columns of classes: the label, and the group."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeGuard

import numpy as np
import pandas as pd

from dro_join.arrays import Array
from dro_join.errors import InputError
from dro_join.learn.files.cells import MISSING, as_number, listed, name_key, spelling, value_key
from dro_join.learn.files.columns import Column, spellings

FEWEST_PEOPLE = 5  # a model file and a report say nothing of any smaller set of people

_YES = frozenset({"yes", "y", "true", "t", "positive", "pos", "present", "ja", "oui", "si", "sí"})
_NO = frozenset({"no", "n", "false", "f", "negative", "neg", "absent", "nein", "non", "none"})
_LISTED_VALUE = re.compile(r'(?:"[^"]*"|[(\[][^()\[\]]*[)\]]|[^,])+')


@dataclass(frozen=True)
class Quantity:
    """The column ``name``, as a number."""

    name: str

    def read(self, column: Column) -> Array:
        """Each row's number, or NaN."""
        return column.numbers()


@dataclass(frozen=True)
class Classes:
    """The column ``name``, as classes that each have some of its values.

    Of two classes, the second is the positive one. With ``rest``, any other value is of the first:
    some were too rare to be named. More classes have one value each.
    """

    name: str
    values: tuple[tuple[str, ...], ...]
    rest: bool = False

    @property
    def positive(self) -> tuple[str, ...]:
        return self.values[1] if len(self.values) == 2 else ()

    @property
    def words(self) -> list[str]:
        return [value for each in self.values for value in each]

    @property
    def shown(self) -> tuple[str, ...]:
        """What a prediction of each class is called."""
        first, *others = map(" or ".join, self.values)
        return first if len(self.values[0]) == 1 and not self.rest else f"not {others[0]}", *others

    def read(self, column: Column, other: int | None = None) -> Array:
        """Each row's class, from 0, or NaN. For an unknown value, ``other`` or an error."""
        code = {value_key(value): k for k, values in enumerate(self.values) for value in values}
        column, other, found = column.knowing(self.words), 0 if self.rest else other, []
        for k, (key, value) in enumerate(zip(column.keys, column.values, strict=True)):
            known = (code[name] for name in map(value_key, column.aliases(value)) if name in code)
            found.append(next(known, np.nan if key in MISSING else other))
            if found[-1] is None:
                remedy = "fit with it in --positive" if self.positive else "pass it to --missing"
                cause = f"is none of the classes {listed(self.words)}. Correct it, or {remedy}."
                raise column.fault(k, cause)
        return np.asarray(np.array([*found, None], dtype=float)[column.codes])


Label = Classes | Quantity


def has_two_classes(label: Label | None) -> TypeGuard[Classes]:
    return isinstance(label, Classes) and len(label.values) == 2


def class_names(column: Column) -> tuple[str, ...]:
    """A column's values in their usual spelling: "no" before "yes", and numbers rising."""
    return tuple(_ordered(column, []).values())


def _named_values(column: Column, text: str) -> list[str]:
    """The values in a list. A comma in quotes or brackets, as in (0,10], is part of its value."""
    if name_key(text) in {name_key(form) for v in column.shown for form in (v, spelling(v))}:
        return [text]
    return [re.sub(r'^\s*"(.*)"\s*$', r"\1", part) for part in _LISTED_VALUE.findall(text)]


def _ordered(column: Column, positive: Sequence[str]) -> dict[str, str]:
    found = spellings([column])
    named = set(map(value_key, positive))
    answers = {key: text for key, text in found.items() if key not in MISSING - named}
    found = answers if len(answers) == 2 else found  # beside two classes, a quoted NA is missing
    codes = dict(zip(column.keys, map(value_key, column.values), strict=True))
    return {key: found[key] for key in sorted(found, key=lambda key: _order(key, codes[key]))}


def _called(name: str, column: Column, found: dict[str, str]) -> list[str]:
    """The values in ``found`` that are shown as ``name``, or else have it as label or code."""
    if (wanted := value_key(name)) in found:
        return [found[wanted]]
    return [
        found[key]
        for key, value in zip(column.keys, column.values, strict=True)
        if key in found and wanted in map(value_key, column.aliases(value))
    ] or [spelling(name)]


def find_classes(column: Column, positive: str | None, flag: str = "--positive") -> Classes:
    """Split a column's values in two. ``positive`` is one value, or several with commas between.

    By default the positive one is a word like "yes", or else the larger number or later word.
    """
    parts = _named_values(column, positive or "")
    found = _ordered(column, parts)
    keys = list(found)
    where = f"{column.table.path}, column {column.name!r}"
    values = listed(found[key] for key in keys)
    if len(keys) < 2:
        held = f"only the value {values}" if keys else "no values"
        raise InputError(f"{where} has {held}. Two classes are needed; add rows of each.")
    if positive is None:
        if len(keys) > 2:
            raise InputError(
                f"{where} has {len(keys):,} values ({values}), not two. It must be binary: "
                f"say which values count as positive with {flag} VALUE[,VALUE...], or, if some "
                "are mistakes or mean missing, correct them or pass them to --missing."
            )
        chosen = [found[keys[1]]]
    else:
        chosen = list(dict.fromkeys(t for part in parts for t in _called(part, column, found)))
    negative = tuple(found[key] for key in keys if found[key] not in chosen)
    if len(negative) in (0, len(keys)):
        raise InputError(
            f"{flag} {positive} must name some, but not all, of the values of {where}: {values}."
        )
    rows = pd.Series(column.counts).groupby(column.keys).sum()
    common = tuple(text for text in negative if rows[value_key(text)] >= FEWEST_PEOPLE)
    rest = len(negative) > 1 and common != negative
    return Classes(column.name, (common if rest else negative, tuple(chosen)), rest)


def _order(key: str, code: str) -> tuple[int, float, str]:
    negated = key in _NO or key.startswith(("no ", "not ", "non-", "no-", "no_", "not_"))
    return (key in _YES) - negated, as_number(code, ".") or 0.0, key
