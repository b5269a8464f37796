"""Finding the table among a file's rows: its header, its body, and what surrounds them."""

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from dro_join.arrays import Array
from dro_join.errors import InputError
from dro_join.learn.files.cells import (
    Cell,
    any_number,
    counted,
    is_blank,
    is_number,
    listed,
    name_key,
    tidy,
)
from dro_join.learn.files.grids import TOP, Field, Grid, ReadOptions, Row, check_size

_SAMPLE_ROWS = 4 * TOP
_MOST_EXTRA_HEADERS = 2  # Qualtrics writes the questions, and then its own names for them
_UNIT = re.compile(r"-?|\[[^\d].*\]|\([^\d$€£¥].*\)")
_TOTAL = re.compile(r"(grand |sub)?(totals?|totale|sum|summe|gesamt|average|mean):?")


def find_table(
    grid: Grid, path: str, options: ReadOptions, names: Sequence[str] | None, known: frozenset[str]
) -> tuple[list[Field], Array]:
    """The table's columns, and the line of each row. What is skipped joins ``grid.notices``.

    ``names`` stand in for a header, and ``known`` holds the keys of the names it may have.
    """
    rows = [row for row in grid.rows if not options.skips(row[0])]
    if skipped := [row for row in grid.rows if options.skips(row[0])]:
        grid.notices.append(
            f"{path}: skipped {counted(len(skipped), 'row')} as asked, starting with "
            f"{listed(_texts(skipped[0][1]), 3)} on line {skipped[0][0]}."
        )
    if not rows:
        raise InputError(
            f"{path} has no row besides those in --skip-rows. Skip fewer."
            if skipped
            else f"{path} is empty. Export the table again."
        )
    header, start = _header(grid, path, rows, names, known)
    body = _body(grid, path, header, rows[start:])
    width = len(header) if grid.kind != "xlsx" else max(len(cells) for _, cells in rows)
    check_size(path, options, len(body) * width)
    cells = np.full((len(body), max(width, len(header))), "", dtype=object)
    for k, (line, row) in enumerate(body):
        cells[k, : min(len(row), width)] = row[:width]
        for place, cell in grid.spanned.get(line, {}).items():
            cells[k, place] = cell
    titles = [tidy(cell) for cell in header] + [""] * (width - len(header))
    fields = [Field(title, cells[:, k]) for k, title in enumerate(titles)]
    return fields, np.array([line for line, _ in body])


def _filled(cells: list[Cell]) -> set[int]:
    return {k for k, cell in enumerate(cells) if cell != ""}


def _texts(cells: list[Cell]) -> list[Cell]:
    return [cell for cell in cells if cell != ""]


def _column(rows: Sequence[Row], k: int) -> list[Cell]:
    return [cells[k] for _, cells in rows if k < len(cells) and cells[k] != ""]


def _header(
    grid: Grid, path: str, rows: list[Row], names: Sequence[str] | None, known: frozenset[str]
) -> tuple[list[Cell], int]:
    """The column names, and the index of the first row of data."""
    top = [cells for _, cells in rows[:TOP]]
    sample = [cells for _, cells in rows[:_SAMPLE_ROWS]]
    used = set().union(*map(_filled, sample[len(sample) // 2 :]))
    hits = [len(known.intersection(map(name_key, cells))) for cells in top]

    def merit(k: int) -> tuple[bool, int, bool, bool]:
        filled = _filled(top[k])
        full = used - {min(used)} <= filled  # an index column may have no name
        wide = len(filled) > len(used) / 2 or (full and hits[k] > 0)
        return wide, hits[k], not any(map(is_number, top[k])), full

    best = max(range(len(top)), key=merit)
    header, start, skipped = top[best], best + 1, best
    if names is not None and (hits[best] <= len(_filled(header)) / 2):
        header = list(names)
        start = skipped = next(
            (k for k, cells in enumerate(top) if len(_filled(cells)) > 1 or len(names) == 1), 0
        )
        width = Counter(len(cells) for cells in sample).most_common(1)[0][0]
        if max(used) >= len(names) or (width < len(names) and grid.kind != "xlsx"):
            raise InputError(
                f"{path} has {counted(max(used) + 1, 'column')} but {len(names)} names were given. "
                "Give one name for each column, in the file's order"
                + (", and --delimiter if its cells were not told apart." if width == 1 else ".")
            )
    elif not hits[best] and any(map(is_number, header)):
        raise InputError(
            f"{path} seems to have no header: its first row is {listed(header, 5)}. Add a row of "
            "column names, or give them with --names."
        )
    if skipped:
        grid.notices.append(
            f"{path}: skipped {counted(skipped, 'line')} above the table, starting with "
            f"{listed(_texts(top[0]))}."
        )
    return header, start


def _body(grid: Grid, path: str, header: list[Cell], rows: list[Row]) -> list[Row]:
    """The rows of data, without units, footnotes, totals or further headers."""
    delimited, width = grid.kind != "xlsx", max(_filled(header), default=0) + 1

    def skipped(what: str) -> None:
        grid.notices.append(f"{path}: skipped {what}.")

    body = [row for row in rows if row[1] != header]
    if len(body) < len(rows):
        skipped(counted(len(rows) - len(body), "repeated header"))
    if len(body) > 1 and all(_UNIT.fullmatch(str(cell)) for cell in body[0][1]):
        skipped(f"the row of units below the header: {listed(_texts(body.pop(0)[1]))}")
    for _ in range(_MOST_EXTRA_HEADERS):
        if body and _is_header(body[0][1], body[_MOST_EXTRA_HEADERS:_SAMPLE_ROWS]):
            line, cells = body.pop(0)
            skipped(f"a further header on line {line}: {listed(_texts(cells), 3)}")
    gap = min((line for line in grid.blank if body and line > body[0][0]), default=math.inf)
    usual = body[: max(len(body) - TOP, len(body) // 2 + 1)]
    while len(body) > 1:
        line, cells = body[-1]
        note = _is_note(cells, usual[: len(body) - 1], header, apart=line > gap)
        if not (note or _is_total(cells, body[:-1])):
            break
        skipped(f"{listed(_texts(cells)[:1])} on line {line}, below the table")
        body.pop()
    if body and (blank := sum(rows[0][0] <= line <= body[-1][0] for line in grid.blank)):
        skipped(f"{counted(blank, 'blank row')} inside the table")
    for line, cells in body if delimited else ():
        if len(cells) < width or any(cells[len(header) :]):
            raise InputError(
                f"{path}, line {line} has {counted(len(cells), 'cell')} but the table has "
                f"{counted(width, 'column')}, with {grid.kind!r} between them. Complete the row, "
                "quote cells that hold that character, or give --delimiter or --skip-rows."
            )
    return body


def _is_header(cells: list[Cell], below: Sequence[Row]) -> bool:
    """Whether a row has words where ``below`` has numbers, or phrases where it has categories.

    One such cell could be a typing mistake, so it takes two, or three without any numbers.
    """
    if any(map(is_number, cells)):
        return False
    evidence = 0
    for k, cell in enumerate(cells):
        column = [other for other in _column(below, k) if not is_blank(other)]
        if is_blank(cell) or not column:
            continue
        if cell in column:
            return False
        if sum(map(is_number, column)) > len(column) / 2:
            evidence += 3
        elif len(set(column)) <= len(column) / 4 and _is_phrase(cell, column):
            evidence += 2
    return evidence >= 5


def _is_phrase(cell: Cell, column: list[Cell]) -> bool:
    return " " in str(cell) and len(str(cell)) > max(len(str(other)) for other in column)


def _is_note(cells: list[Cell], usual: Sequence[Row], header: list[Cell], *, apart: bool) -> bool:
    """Whether a last row is a footnote, and not data like ``usual`` that lacks some cells.

    It starts with text that is new to its column, and shows two of these signs: it is one cell,
    it has too few delimiters, it stands ``apart`` below a blank row, or that text is out of place.
    """
    first, *rest = sorted(_filled(cells))
    text, named = cells[first], _filled(header)
    short = len(cells) <= max(named, default=0)
    if short and len(cells) == 1:
        return not is_number(text)
    if len(named) < 2 or first > min(named) or is_blank(text) or is_number(text):
        return False
    if not short and len(rest) + 1 > len(named) / 2 and any(map(is_number, cells)):
        return False
    if any(cells[k] in _column(usual, k) for k in (first, *rest) if not is_number(cells[k])):
        return False
    column = _column(usual, first)
    odd = not column or sum(map(is_number, column)) > len(column) / 2 or _is_phrase(text, column)
    return (not rest) + short + apart + odd >= 2


def _is_total(cells: list[Cell], above: Sequence[Row]) -> bool:
    """Whether a row that starts with a word like "Sum" sums the others up, or is named so."""
    first, *rest = sorted(_filled(cells))
    if not _TOTAL.fullmatch(name_key(cells[first])):
        return False
    names = _column(above, first)
    if cells[first] in names:
        return False
    if all(map(is_number, names)):
        return True
    sums, means, lacks_text = [], [], False
    for k in range(first + 1, len(cells)):
        column = [cell for cell in _column(above, k) if not is_blank(cell)]
        numbers = [number for number in map(any_number, column) if number is not None]
        if (value := any_number(cells[k])) is not None and numbers:
            sums.append(value > max(numbers) or len(numbers) == 1)
            means.append(math.isclose(value, np.mean(numbers), rel_tol=0.01))
        elif k in rest and cells[k] in column:
            return False  # it has a category, as the rows above do
        elif len(column) == len(above) and not numbers:
            lacks_text |= is_blank(cells[k])
    return lacks_text or not sums or sum(sums) > len(sums) / 2 or all(means)
