"""What one cell means: its tidy text, whether it is missing, and its value as a number."""

import math
import re
import string
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np

from dro_join.arrays import LARGEST, Array

Cell = str | int | float  # a workbook or Parquet file knows its numbers; CSV has only text


class Text(str):
    """A cell that its file marks as text: by quotes, or by the type of its column."""

    __slots__ = ()


UNCALCULATED = "#UNCALCULATED"  # stands for a formula whose result is not in its workbook
MISSING = frozenset(
    {"", "?", "na", "n/a", "n.a", "nan", "null", "<na>", "#n/a", "#div/0!", "#value!", "#ref!"}
    | {"#num!", "#name?", "#null!", "\\n"}
    | {f".{letter}" for letter in ("", *string.ascii_lowercase)}  # Stata's and SAS's
)
MISSING_UNLESS_TEXT = frozenset({"na", "n/a", "n.a"})  # North America; not applicable
MISSING_NUMBER = frozenset({"none", "missing", "-", "--", "–", "—"})  # fair category names

_INVISIBLE = re.compile(
    r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f\u200b\u200e\u200f\u2060\ufeff\ud800-\udfff]"
)
_NUMBER = {
    point: re.compile(
        rf"(?:(?:\d+|[1-9]\d{{0,2}}(?:([{group} '’])\d{{3}})(?:\1\d{{3}})*)(?:[{point}]\d*)?"
        rf"|[{point}]\d+)(?:[eE][+-]?\d+)?"
    )
    for point, group in ((".", ","), (",", "."))
}
_PLAIN = re.compile(r"-?[0-9]{1,99}(?:\.[0-9]+)?")  # most cells; they skip the slow paths
_LIMITED = re.compile(
    r"(?:[<>]=?|[≤≥]|over|under|above|below|(?:more|less|fewer) than|at (?:least|most)|up to)"
    r" ?(-?[\d.,]*\d)|(-?[\d.,]*\d) ?(?:\+|plus|(?:or|and|&) "
    r"(?:more|over|above|older|higher|up|less|fewer|under|below|younger|lower))"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?:\d{{4}}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d{{4}}|\d\d)"
    rf"|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})(?:[t ]\d\d?:\d\d.*)?"
    r"|\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?"
)


def tidy(cell: Any) -> str:
    """The text of a cell without stray spaces or control codes; whole numbers lose their .0."""
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e15 else repr(float(cell))
    return " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFC", str(cell))).split())


def name_key(name: Any) -> str:
    """What two spellings of one column name have in common."""
    return unicodedata.normalize("NFKC", tidy(name)).casefold()


def spelling(cell: Cell) -> str:
    """A category or label as it is shown: "1.0" is "1", and ">50K." is ">50K"."""
    text = tidy(cell)
    if whole := re.fullmatch(r"[+]?(-?\d+)(?:[.,]00?)?", text.replace("−", "-")):
        return whole[1]
    if re.fullmatch(r"-?\d+,\d+", text):
        return text.replace(",", ".")
    return text[:-1] if re.search(r"\w\.$", text) else text


def value_key(cell: Cell) -> str:
    """What two spellings of one category or label have in common."""
    if isinstance(cell, str) and _PLAIN.fullmatch(cell) and not cell.endswith((".0", ".00")):
        return cell
    return name_key(spelling(cell))


def code_key(cell: Cell) -> str:
    """``value_key``, and also without the zeros that pad a code: "007" is "7"."""
    key = value_key(cell)
    return re.sub(r"^0+(?=\d)", "", key) if key[:1] == "0" and _PLAIN.fullmatch(key) else key


def is_blank(cell: Cell) -> bool:
    """Whether the cell would be missing in a column of numbers."""
    key = value_key(cell)
    return key in MISSING or key in MISSING_NUMBER


def is_date(cell: Cell) -> bool:
    return isinstance(cell, str) and _DATE.fullmatch(name_key(cell)) is not None


def plain_numbers(cells: Array) -> Array:
    """The value of each cell that is a number or is written like -12.5, and NaN for the others."""
    plain = (not isinstance(cell, str) or _PLAIN.fullmatch(cell) is not None for cell in cells)
    return np.where(np.fromiter(plain, bool), cells, np.nan).astype(float)


def as_number(cell: Cell, point: str) -> float | None:
    """The value with this decimal mark, or None. Reads 1,234.5, (12), 12-, $12 and 12% (0.12)."""
    if not isinstance(cell, str):
        return float(cell) if abs(cell) <= LARGEST else None
    if point == "." and _PLAIN.fullmatch(cell):
        return float(cell)
    text = tidy(cell).replace("−", "-")
    if not text.isascii() and not re.search(r"[²³¹⁰-₟¼-¾⅐-⅟]", text):  # 10² is not 102
        text = unicodedata.normalize("NFKC", text)
    factor = 1.0
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    text = re.sub(r"^([+-]?)[$€£¥] ?| ?[$€£¥]$", r"\1", text, count=1)
    if text.endswith("%"):
        text, factor = text[:-1].rstrip(), 100.0
    if text.startswith(("-", "+")):
        text, factor = text[1:], -factor if text[0] == "-" else factor
    elif text.endswith("-"):
        text, factor = text[:-1], -factor
    match = _NUMBER[point].fullmatch(text)
    if match is None:
        return None
    value = float((text.replace(match[1], "") if match[1] else text).replace(point, ".")) / factor
    return value if math.isfinite(value) and abs(value) <= LARGEST else None


def any_number(cell: Cell) -> float | None:
    """The value with a decimal point or, failing that, with a decimal comma; or None."""
    value = as_number(cell, ".")
    return as_number(cell, ",") if value is None else value


def is_number(cell: Cell) -> bool:
    return any_number(cell) is not None


def limit_of(cell: Cell) -> str | None:
    """The number in a top- or bottom-coded cell, such as ">=5", "90+" or "5 or more"."""
    found = _LIMITED.fullmatch(name_key(cell))
    return None if found is None else found[1] or found[2]


def listed(items: Iterable[Any], most: int = 8) -> str:
    """The first few items, quoted, for a message."""
    texts = [tidy(item) for item in items]
    shown = ", ".join(repr(text if len(text) <= 40 else text[:39] + "…") for text in texts[:most])
    return shown + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
