"""The flags that say how to read users' files, shared by the commands that read them."""

from __future__ import annotations

import argparse
import csv
import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dro_join.cli.streams import print_data, say
from dro_join.errors import InputError

if TYPE_CHECKING:
    from dro_join.learn.files.columns import Table
    from dro_join.learn.fit.roles import Roles
    from dro_join.storage.files import PathLike


def columns(text: str) -> list[str]:
    """Names with commas between them; a name that holds a comma goes in double quotes."""
    return [
        name.strip() for name in next(csv.reader([text], skipinitialspace=True)) if name.strip()
    ]


def _delimiter(text: str) -> str:
    text = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(text) != 1 or text in '"\r\n':
        raise argparse.ArgumentTypeError("give one character, 'tab' or 'space'")
    return text


def _pairs(text: str) -> list[tuple[str, str]]:
    parts = [entry.partition("=") for entry in columns(text)]
    if not parts or not all(one.strip() and other.strip() for one, _, other in parts):
        raise argparse.ArgumentTypeError("give two names of one column, such as sex=gender")
    return [(one.strip(), other.strip()) for one, _, other in parts]


def _rows(text: str) -> list[range]:
    found = [re.fullmatch(r"([1-9]\d*)(?:-(\d+))?", part.strip()) for part in text.split(",")]
    rows = [range(int(each[1]), int(each[2] or each[1]) + 1) for each in found if each]
    if len(rows) < len(found) or not all(rows):
        raise argparse.ArgumentTypeError("give row numbers from 1, such as 2 or 1-3,7")
    return rows


def add_columns(group: Any, flag: str, text: str) -> None:
    group.add_argument(flag, type=columns, action="extend", metavar="COLS", help=text)


def add_reading(parser: argparse.ArgumentParser, files: Sequence[str] = ()) -> None:
    """The flags on how to read any file. Each of ``files`` gets some for itself alone."""
    group = parser.add_argument_group("reading files (CSV, xlsx, Parquet, Stata, SPSS or R)")
    add = group.add_argument
    add_columns(group, "--names", "column names, for files with no header")
    for file in files:
        add_columns(group, f"--{file}-names", f"the same, for the {file} file only")
    add(
        "--missing",
        action="append",
        metavar="[COL=]VALUE",
        help="another mark for a missing cell, besides blank, ? and NA; may be repeated",
    )
    add(
        "--not-missing",
        action="append",
        metavar="[COL=]VALUE",
        help="a real value that looks like such a mark, as NA for North America; may be repeated",
    )
    add(
        "--pair",
        type=_pairs,
        action="extend",
        metavar="COL=COL",
        help="two names of one column, such as sex=gender; may be repeated",
    )
    rows: dict[str, Any] = {"type": _rows, "action": "extend", "metavar": "ROWS"}
    add("--skip-rows", **rows, help="the numbers of lines or rows to leave out, such as 2 or 1-3,7")
    for file in files:
        add(f"--{file}-skip-rows", **rows, help=f"the same, for the {file} file only")
    add("--decimal", choices=[".", ","], metavar=".|,", help="the decimal mark, if it is ambiguous")
    add("--delimiter", type=_delimiter, metavar="CHAR", help="between cells (default: detected)")
    add("--encoding", metavar="NAME", help="of files that are not Unicode, such as cp1250")
    add("--sheet", metavar="NAME", help="the sheet of a workbook, or data frame of an R file")
    for file in files:
        add(f"--{file}-sheet", metavar="NAME", help=f"the same, for the {file} file only")
    add("--large", action="store_true", help="lift the limits on size")


def add_tables(parser: argparse.ArgumentParser, *, required: bool = True) -> Any:
    """The two files, and what their columns are for."""
    group = parser.add_argument_group("tables")
    add = group.add_argument
    add("--labeled", required=required, metavar="FILE", help="the table with the label, if any")
    add("--auxiliary", required=required, metavar="FILE", help="the table with extra columns")
    text = "a column of row weights, in any of the files; repeat it if they name it differently"
    add("--weight", action="append", metavar="COL", help=text)
    for file in ("labeled", "auxiliary"):
        add(f"--{file}-weight", metavar="COL", help=f"the same, for the {file} file only")
    add_columns(group, "--shared", "the shared columns (default: those named alike in both)")
    add_columns(group, "--categorical", "columns whose numbers are codes for categories or classes")
    add_columns(group, "--numeric", "columns to use as numbers, whatever they look like")
    add_columns(group, "--ignore", "columns not to fit or pair on")
    return group


def add_label(group: Any, *, required: bool = False) -> None:
    add = group.add_argument
    add("--label", required=required, metavar="COL", help="what to predict: classes, or a number")
    add("--positive", metavar="VALUE", help="the label, or labels, of the positive class")
    add("--group", metavar="COL", help="a column of the auxiliary table whose groups are audited")
    add("--group-value", metavar="VALUE", help="the values of one group, against the rest")


def read(
    args: argparse.Namespace, file: str, expected: Iterable[str | None], like: Any = None
) -> Table:
    """The table at ``args.<file>``, likely to have the ``expected`` columns.

    ``like`` gives its options from those of the flags, as ``TableModel.options`` does.
    """
    from dro_join.learn.files.grids import ReadOptions
    from dro_join.learn.files.reading import read_table

    def own(option: str) -> Any:
        return getattr(args, f"{file}_{option}", None) or getattr(args, option)

    options = ReadOptions(
        encoding=args.encoding,
        delimiter=args.delimiter,
        decimal=args.decimal,
        sheet=own("sheet"),
        skip_rows=tuple(own("skip_rows") or ()),
        missing=tuple(args.missing or ()),
        not_missing=tuple(args.not_missing or ()),
        pairs=tuple(args.pair or ()),
        large=args.large,
    )
    return read_table(
        getattr(args, file),
        options=like(options) if like else options,
        names=own("names"),
        expected=filter(None, expected),
    )


def read_pair(args: argparse.Namespace) -> tuple[Table, Table]:
    """The labeled and the auxiliary table."""
    named = [args.label, args.group, *(args.weight or ()), *(args.shared or ())]
    named += [*(args.categorical or ()), *(args.numeric or ())]
    labeled = read(args, "labeled", named)
    auxiliary = read(args, "auxiliary", [*named, *labeled.names])
    if labeled.kind == "xlsx" and labeled.path == auxiliary.path and not args.auxiliary_sheet:
        raise InputError(f"Both tables are in {labeled.path}. Name a sheet with --auxiliary-sheet.")
    return labeled, auxiliary


def weight_of(args: argparse.Namespace, file: str, table: Table) -> str | None:
    """The name of the weight column of ``table``, which is ``args.<file>``, if it has one."""
    if own := getattr(args, f"{file}_weight", None):
        return table[own].name
    names = sorted({table[name].name for name in args.weight or () if name in table})
    if len(names) > 1:
        raise InputError(
            f"{table.path} has both {names[0]!r} and {names[1]!r} of --weight. Choose one with "
            f"--{file}-weight."
        )
    return names[0] if names else None


def roles(args: argparse.Namespace, labeled: Table, auxiliary: Table) -> Roles:
    """What the flags say of the two tables' columns."""
    from dro_join.learn.fit.roles import Roles

    for name in args.weight or ():
        (labeled if name in labeled else auxiliary)[name]  # raises, with the closest name
    return Roles(
        label=args.label,
        positive=args.positive,
        shared=args.shared,
        categorical=args.categorical or (),
        numeric=args.numeric or (),
        ignore=args.ignore or (),
        group=args.group,
        group_value=args.group_value,
        two_groups=args.group_value is not None or getattr(args, "eta", None) is not None,
        labeled_weight=weight_of(args, "labeled", labeled),
        auxiliary_weight=weight_of(args, "auxiliary", auxiliary),
    )


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None]) -> None:
    """Refuse, before any work, an output that cannot be written or would replace another file."""
    from dro_join.storage.files import check_writable

    taken = [Path(path) for path in inputs if path]
    taken += [part for folder in taken if folder.is_dir() for part in folder.rglob("*.parquet")]
    for path in (path for path in outputs if path is not None):
        check_writable(path)
        if Path(path).is_char_device():
            continue
        if any(_same_file(path, other) for other in taken):
            raise InputError(f"{path} is also an input or another output. Choose another name.")
        taken.append(Path(path))


def _same_file(one: PathLike, other: PathLike) -> bool:
    try:
        return os.path.samefile(one, other)
    except OSError:  # one of them is yet to be written
        return os.path.realpath(one) == os.path.realpath(other)


def tell(notices: Iterable[str]) -> None:
    """Print each notice on standard error."""
    for notice in notices:
        say("notice", notice)


def write(args: argparse.Namespace, content: str) -> None:
    """Write a table to --out, or else to standard output."""
    from dro_join.storage.files import write_atomically

    if args.out is None:
        print_data(content)
    else:
        write_atomically(args.out, content)


def print_json(document: dict[str, Any]) -> None:
    from dro_join.storage.files import plain

    print(json.dumps(plain(document), allow_nan=False, indent=2))
