"""Excel workbooks, through openpyxl."""

import bisect
import io
import itertools
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from typing import Any

from dro_join.errors import InputError, require
from dro_join.learn.files import grids
from dro_join.learn.files.cells import UNCALCULATED, Cell, counted, listed, name_key
from dro_join.learn.files.grids import TOP, Grid, ReadOptions, as_cell, check_size
from dro_join.learn.quiet import quiet

FAR_COLUMNS = 10  # this many empty columns end a table
STRAY_SHARE = 0.05  # beyond them, a column with cells in fewer of the rows holds notes
_EMPTY_CELL_COST = 0.05  # the time to pass an empty cell, against a filled one

# openpyxl's streaming reader passes over these, so they are found in the sheet's XML.
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell\s[^>]*?ref="([A-Z]+\d+:[A-Z]+\d+)"')
_FORMULA = re.compile(rb'<(?:\w+:)?c((?: [^>]*?)? r="([A-Z]+\d+)"[^>]*)>\s*<(?:\w+:)?f\b')

_Rows = dict[int, dict[int, Cell]]  # the filled cells, by row number and by column from 0


def read_workbook(path: str, data: bytes, options: ReadOptions, expected: frozenset[str]) -> Grid:
    """The rows of the sheet that was named, or whose top has the most ``expected`` names."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    entries = archive.infolist()
    if not (index := [entry for entry in entries if entry.filename.endswith("workbook.xml")]):
        raise InputError(
            f"{path} is a zip archive, but no xlsx workbook: it holds "
            f"{listed((entry.filename for entry in entries), 3)}. Unpack it; or, if it is a "
            "spreadsheet of another format, save it as xlsx or CSV."
        )
    size = sum(entry.file_size for entry in entries)
    grids.check_size(path, options, size=size, limit=2 * grids.MAX_BYTES)  # XML is wordy
    openpyxl = require("openpyxl", "files")

    def promise(sheet: Any) -> tuple[int, bool]:
        top = [cells for _, cells in itertools.islice(_filled_rows(path, sheet, options), TOP)]
        hits = [len(expected.intersection(map(name_key, cells.values()))) for cells in top]
        return max(hits, default=0), sum(len(cells) > 1 for cells in top) > 1

    with quiet():
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        sheets = book.worksheets
        titles = listed(sheet.title for sheet in sheets)
        if options.sheet is not None and len(sheets) > 1:
            sheets = [s for s in sheets if name_key(s.title) == name_key(options.sheet)]
            if not sheets:
                raise InputError(f"{path} has no sheet {options.sheet!r}. Name one of {titles}.")
        sheet = max([s for s in sheets if s.sheet_state == "visible"] or sheets, key=promise)
        rows = dict(_filled_rows(path, sheet, options))
    xml = archive.read(sheet._worksheet_path)
    stale = re.search(rb'fullCalcOnLoad="(1|true)"', archive.read(index[0])) is not None
    _mark_uncalculated(rows, xml, stale=stale)
    spanned = _fill_merged(path, rows, xml, options)
    grid = _compact(path, rows, spanned, options)
    if len(sheets) > 1:
        grid.notices.insert(
            0, f"{path} has the sheets {titles}; {sheet.title!r} was read (see --sheet)."
        )
    return grid


def _filled_rows(
    path: str, sheet: Any, options: ReadOptions
) -> Iterator[tuple[int, dict[int, Cell]]]:
    sheet.reset_dimensions()  # some programs write a wrong size
    work = 0.0
    for number, values in enumerate(sheet.iter_rows(values_only=True), start=1):
        cells = {k: as_cell(value) for k, value in enumerate(values) if value is not None}
        work += len(cells) + _EMPTY_CELL_COST * (len(values) - len(cells) + 1)
        check_size(path, options, int(work))
        if cells := {k: cell for k, cell in cells.items() if cell != ""}:
            yield number, cells


def _mark_uncalculated(rows: _Rows, xml: bytes, *, stale: bool) -> None:
    """Mark the formulas that no spreadsheet has computed.

    Libraries store no result for them, or they store 0 and mark the workbook as ``stale``.
    """
    position = require("openpyxl.utils", "files").coordinate_to_tuple
    results = {}  # a 0 that is formatted as a date is read as midnight
    for attributes, place in _FORMULA.findall(xml):
        number, k = position(place.decode())
        empty = "" if b't="str"' in attributes else None  # text may well come to nothing
        results[number, k - 1] = rows.get(number, {}).get(k - 1, empty)
    computed = {k for (_, k), result in results.items() if result not in (None, 0, "00:00:00")}
    for (number, k), result in results.items():
        if result is None or (stale and k not in computed):
            rows.setdefault(number, {})[k] = UNCALCULATED


def _fill_merged(path: str, rows: _Rows, xml: bytes, options: ReadOptions) -> _Rows:
    """Copy each merged cell down the rows that it covers, and return what it covers beside them."""
    boundaries = require("openpyxl.utils", "files").range_boundaries
    numbers, size = sorted(rows), 0
    spanned: _Rows = {}
    for area in _MERGED.findall(xml):
        left, top, right, bottom = boundaries(area.decode())
        if (cell := rows.get(top, {}).get(left - 1)) is not None:
            covered = numbers[bisect.bisect_left(numbers, top) : bisect.bisect(numbers, bottom)]
            size += len(covered) * (right - left + 1)
            check_size(path, options, size)
            for number in covered:
                rows[number][left - 1] = cell
                if len(rows[number]) > 1:  # or else it is a heading
                    spanned.setdefault(number, {}).update(dict.fromkeys(range(left, right), cell))
    return spanned


def _compact(path: str, rows: _Rows, spanned: _Rows, options: ReadOptions) -> Grid:
    """The rows without wide gaps, and without the stray cells beyond such gaps."""
    counts = Counter(k for cells in rows.values() for k in cells)
    few = max(1.0, STRAY_SHARE * len(rows))
    places: dict[int, int] = {}  # each kept column's place in the grid
    last = place = -1
    for k in sorted(counts):
        far = k - last > FAR_COLUMNS
        if not (far and counts[k] <= few):
            place += 1 if far else k - last
            places[k], last = place, k
    check_size(path, options, len(rows) * (place + 1))
    grid = Grid([], "xlsx")
    strays = []
    for number, cells in sorted(rows.items()):
        row: list[Cell] = [""] * (place + 1)
        for k, cell in cells.items():
            if k in places:
                row[places[k]] = cell
            else:
                strays.append((number, k, cell))
        if cells.keys() & places.keys():
            grid.rows.append((number, row))
            grid.spanned[number] = {
                places[k]: c for k, c in spanned.get(number, {}).items() if k in places
            }
    for (above, _), (below, _) in itertools.pairwise(grid.rows):
        grid.blank += range(above + 1, below)
    if strays:
        number, k, cell = strays[0]
        letter = require("openpyxl.utils", "files").get_column_letter(k + 1)
        grid.notices.append(
            f"{path}: skipped {counted(len(strays), 'cell')} far from the table, starting with "
            f"{listed([cell])} in {letter}{number}."
        )
    return grid
