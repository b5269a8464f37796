"""Text with a delimiter between its cells."""

import csv
import io
import itertools
import re
from collections import Counter
from typing import Any

import chardet

from dro_join.errors import InputError
from dro_join.learn.files.cells import Cell, Text, is_number, name_key
from dro_join.learn.files.grids import FORMAT_REMEDY, TOP, Grid, ReadOptions, check_size

CODE_PAGES = (
    "cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874",
    "cp932", "gb18030", "cp949", "cp950",
)  # fmt: skip
UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")

_WORD_BEYOND_ASCII = re.compile(rb"(?<![0-9@-~])[0-9@-~]*+[\x80-\xff][0-9@-~\x80-\xff]*")
_DELIMITERS = "\t;|,"  # in order of preference: a comma may also be a decimal mark
_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 500, 1_000_000  # for finding the delimiter
_QUOTED = "\0"  # put at the start of each quoted cell, since the csv module forgets the quotes


def read_delimited(path: str, data: bytes, options: ReadOptions, expected: frozenset[str]) -> Grid:
    """The rows of a text file, with quoted cells as ``Text``."""
    text, guess = _decode(path, data, options.encoding)
    text = text.replace("\0", "").rstrip("\x1a")
    if declared := re.match(r'"?sep=(.)"?[\r\n]', text):
        text = text[declared.end() - 1 :]
    delimiter = options.delimiter or (declared[1] if declared else _delimiter(text, expected))
    if delimiter == " ":
        text = re.sub(r'("[^"]*+")| {2,}', lambda found: found[1] or " ", text)  # aligned columns
    check_size(path, options, text.count(delimiter) + max(text.count("\n"), text.count("\r")))
    grid = _grid(path, text, delimiter)
    if guess:
        grid.notices.append(f"{path} is not UTF-8; it was read as {guess} (see --encoding).")
    if _has_row_names(grid):
        grid.rows[0][1].insert(0, "")
        grid.notices.append(f"{path}: the header is one cell short, so rows begin with their name.")
    return grid


def _decode(path: str, data: bytes, given: str | None) -> tuple[str, str | None]:
    """The text, and its code page if that was guessed."""
    # chardet scores only 16 KB, so it is shown the words that tell. UTF-16 must stay whole.
    words = dict.fromkeys(found[0] for found in _WORD_BEYOND_ASCII.finditer(data))
    sample = data if b"\0" in data[:1000] else b" ".join(words)
    found = chardet.detect(
        sample,
        include_encodings=UNICODE + CODE_PAGES,
        max_bytes=len(sample) + 1,
        compat_names=False,
    )["encoding"]
    encoding = found if found in UNICODE else given or found or "utf-8"  # None: control codes
    try:
        return data.decode(encoding), None if given or found in UNICODE else found
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"Cannot read {path} as {encoding} ({error}). Save it as UTF-8, or give --encoding."
            if found or given
            else f"{path} is not a text file, nor of a format that is read. {FORMAT_REMEDY}"
        ) from error


def _records(text: str, delimiter: str, *, strict: bool) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text) + 1, 2**31 - 1)))
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _delimiter(text: str, expected: frozenset[str]) -> str:
    """The delimiter that splits the most lines into equally many cells.

    csv.Sniffer and CleverCSV give the header no say, and split "Li, Bo;4,8" at its commas.
    """

    def sample(delimiter: str) -> list[list[str]]:
        records = _records(text[:_SAMPLE_CHARACTERS], delimiter, strict=False)
        return [row for row in itertools.islice(records, _SAMPLE_ROWS) if row]

    def agreement(rows: list[list[str]]) -> int:
        return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)

    best = max(_DELIMITERS, key=lambda delimiter: agreement(sample(delimiter)))
    rows, spaced = sample(best), [row if row[-1] else row[:-1] for row in sample(" ")]
    # Spaces also stand between words, so they count only where nothing else finds a header.
    named = any(name_key(cell) in expected for row in rows[:TOP] for cell in row)
    even = agreement(spaced) > 2 / 3 * len(spaced) and len(spaced[0]) > 1
    if even and not named and not (agreement(rows) > len(rows) / 2 and _has_header(rows)):
        return " "
    return best if agreement(rows) else ","


def _has_header(rows: list[list[str]]) -> bool:
    """Whether a row near the top has the usual width, and not from splitting numbers like 1,5."""
    width = Counter(len(row) for row in rows if len(row) > 1).most_common(1)[0][0]
    return any(len(row) == width and not _splits_spaced_numbers(row) for row in rows[:TOP])


def _splits_spaced_numbers(row: list[str]) -> bool:
    edges = itertools.pairwise(row)
    return " " in "".join(row) and all(a[-1:].isdigit() and b[:1].isdigit() for a, b in edges)


def _grid(path: str, text: str, delimiter: str) -> Grid:
    edge, spaces = re.escape(delimiter), "" if delimiter == " " else " *+"
    quoted = rf'(?<![^{edge}\r\n]){spaces}"([^"]*+(?:""[^"]*+)*+)"{spaces}'
    if '"' in text:
        text = re.sub(quoted, lambda found: f'"{_QUOTED}{found[1]}"', text)
    reader = _records(text, delimiter, strict=True)
    cells, grid, line = _Cells(), Grid([], delimiter), 1
    try:
        for record in reader:
            if any(row := [cells[cell] for cell in record]):
                grid.rows.append((line, row))
            else:
                grid.blank.append(line)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: a quoted cell is not closed, or text follows its closing quote "
            f'({error}). Correct it, and write a quote inside a cell as "".'
        ) from error
    return grid


class _Cells(dict[str, Cell]):
    """Each cell by its text in the file. Equal cells share one string, which saves most memory."""

    def __missing__(self, raw: str) -> Cell:
        self[raw] = Text(raw[1:].strip()) if raw.startswith(_QUOTED) else raw.strip()
        return self[raw]


def _has_row_names(grid: Grid) -> bool:
    """Whether the header has no cell for a first column of distinct names, as R's write.table.

    Between commas they must be quoted: there an extra cell may come from a decimal comma.
    """
    if len(grid.rows) < 2:
        return False
    header, body = grid.rows[0][1], [cells for _, cells in grid.rows[1:]]
    return (
        all(len(cells) == len(header) + 1 for cells in body)
        and any(cells[-1] != "" for cells in body)
        and len({cells[0] for cells in body}) == len(body)
        and (grid.kind != "," or isinstance(body[0][0], Text))
        and not any(map(is_number, header))
        and (len(header) > 1 or isinstance(header[0], Text))  # or else it is a title
    )
