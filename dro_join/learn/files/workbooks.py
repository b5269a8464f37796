"""Excel workbooks, through openpyxl."""

import io
import itertools
import zipfile
from collections import Counter
from collections.abc import Iterator
from typing import Any

from dro_join.errors import InputError, require
from dro_join.learn.files import grids
from dro_join.learn.files.cells import Cell, counted, listed, name_key
from dro_join.learn.files.grids import TOP, Grid, ReadOptions, as_cell, check_cells
from dro_join.learn.quiet import quiet

FAR_COLUMNS = 10  # this many empty columns end a table
STRAY_SHARE = 0.05  # beyond them, a column with cells in fewer of the rows holds notes
_EMPTY_CELL_COST = 0.05  # the time to pass an empty cell, against a filled one

_Sparse = tuple[int, dict[int, Cell]]  # a row's number, and its filled cells by column


def read_workbook(path: str, data: bytes, options: ReadOptions, expected: frozenset[str]) -> Grid:
    """The rows of the sheet that was named, or whose top has the most ``expected`` names."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        entries = archive.infolist()
    if not any(entry.filename.endswith("workbook.xml") for entry in entries):
        raise InputError(
            f"{path} is a zip archive, but no xlsx workbook: it holds "
            f"{listed((entry.filename for entry in entries), 3)}. Unpack it; or, if it is a "
            "spreadsheet of another format, save it as xlsx or CSV."
        )
    size = sum(entry.file_size for entry in entries)
    grids.check_bytes(path, size, options, 2 * grids.MAX_BYTES)  # XML is wordy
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
        grid = _compact(path, list(_filled_rows(path, sheet, options)), options)
    if len(sheets) > 1:
        grid.notices.insert(
            0, f"{path} has the sheets {titles}; {sheet.title!r} was read (see --sheet)."
        )
    return grid


def _filled_rows(path: str, sheet: Any, options: ReadOptions) -> Iterator[_Sparse]:
    sheet.reset_dimensions()  # some programs write a wrong size
    work = 0.0
    for number, values in enumerate(sheet.iter_rows(values_only=True), start=1):
        cells = {k: as_cell(value) for k, value in enumerate(values) if value is not None}
        work += len(cells) + _EMPTY_CELL_COST * (len(values) - len(cells) + 1)
        check_cells(path, int(work), options)
        if cells := {k: cell for k, cell in cells.items() if cell != ""}:
            yield number, cells


def _compact(path: str, rows: list[_Sparse], options: ReadOptions) -> Grid:
    """The rows without wide gaps, and without the stray cells beyond such gaps."""
    counts = Counter(k for _, cells in rows for k in cells)
    few = max(1.0, STRAY_SHARE * len(rows))
    places: dict[int, int] = {}  # each kept column's place in the grid
    last = place = -1
    for k in sorted(counts):
        far = k - last > FAR_COLUMNS
        if not (far and counts[k] <= few):
            place += 1 if far else k - last
            places[k], last = place, k
    check_cells(path, len(rows) * (place + 1), options)
    grid = Grid([], "xlsx")
    strays = []
    for number, cells in rows:
        row: list[Cell] = [""] * (place + 1)
        for k, cell in cells.items():
            if k in places:
                row[places[k]] = cell
            else:
                strays.append((number, k, cell))
        if cells.keys() & places.keys():
            grid.rows.append((number, row))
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
