"""CSV that a spreadsheet shows as it is, and never runs."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from itertools import chain

_PLAIN_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_FORMULA = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def as_text(cell: object) -> str:
    """The cell, after an apostrophe if a spreadsheet would read it as a formula."""
    text = str(cell)
    risky = text.lstrip().startswith(_FORMULA) or text.startswith(("\t", "\r"))
    return "'" + text if risky and not _PLAIN_NUMBER.fullmatch(text) else text


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    out = io.StringIO()
    plain = csv.writer(out, lineterminator="\n")
    # Where lists are written with semicolons, a spreadsheet would split an unquoted cell there.
    quoted = csv.writer(out, lineterminator="\n", quoting=csv.QUOTE_ALL)
    for row in chain([header], rows):
        cells = [as_text(cell) for cell in row]
        (quoted if re.search(r"[;\t\r]", "".join(cells)) else plain).writerow(cells)
    return out.getvalue()
