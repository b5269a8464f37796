"""``dro-join fuse``: the joined table itself."""

from __future__ import annotations

import argparse
import re
from typing import TYPE_CHECKING, Any

from dro_join.cli import file_options
from dro_join.cli.exits import Exit
from dro_join.cli.streams import print_data

if TYPE_CHECKING:
    from dro_join.learn.files.reading import Table
    from dro_join.learn.fit.matching import Match

_UNUSED = re.compile(r" (was left out|counts as auxiliary, and is not read from .*?): ")


def register(subparsers: Any) -> None:
    """Add the command and its flags."""
    parser = subparsers.add_parser(
        "fuse",
        help="write the joined table: pairs of similar rows, or one donor for each row",
        description="Pair the rows of two files by their shared columns (statistical matching), "
        "and write CSV with each pair's weight and every cell of both rows. A pair is two similar "
        "rows, not one person. COLS are names with commas between them.",
    )
    tables = parser.add_argument_group("tables")
    add = tables.add_argument
    add("--labeled", required=True, metavar="FILE", help="one table; it needs no label")
    add("--auxiliary", required=True, metavar="FILE", help="the other table")
    add("--weight", action="append", metavar="COL", help="a column of row weights, in either file")
    for file in ("labeled", "auxiliary"):
        add(f"--{file}-weight", metavar="COL", help=f"the same, for the {file} file only")
    for flag, text in (
        ("--shared", "the columns to pair on (default: those named alike in both)"),
        ("--categorical", "columns whose numbers are codes for categories"),
        ("--numeric", "columns to pair on as numbers, whatever they look like"),
        ("--ignore", "columns not to pair on; they are still copied"),
    ):
        file_options.add_columns(tables, flag, text)
    add = parser.add_argument_group("output").add_argument
    add("--out", metavar="FILE", help="where to write (default: standard output)")
    add(
        "--recipient",
        choices=["labeled", "auxiliary"],
        default="labeled",
        help="the table whose rows are given donors from the other (default: labeled)",
    )
    add(
        "--pairing",
        choices=["transport", "nearest"],
        default="transport",
        help="'transport' (the default) uses every row of both tables in proportion to its "
        "weight; 'nearest' takes the nearest donors, however often",
    )
    add("--one-donor", action="store_true", help="one line for each recipient, with a drawn donor")
    add("--seed", type=int, default=0, metavar="N", help="for that draw and for ties (default: 0)")
    file_options.add_reading(parser, ["labeled", "auxiliary"])
    parser.set_defaults(run=run, label=None, positive=None, group=None, group_value=None)


def run(args: argparse.Namespace) -> Exit:
    """Write the joined table."""
    from dro_join.arrays import count
    from dro_join.learn.files.writing import csv_text
    from dro_join.learn.fusion.table import fuse_tables
    from dro_join.storage.files import write_atomically

    seed = count(args.seed, "--seed", low=0)
    file_options.check_outputs([args.out], [args.labeled, args.auxiliary])
    tables = file_options.read_pair(args)
    match = _match(args, *tables)
    fused = fuse_tables(
        tables,
        match,
        recipient=args.recipient,
        nearest=args.pairing == "nearest",
        one_donor=args.one_donor,
        seed=seed,
        large=args.large,
    )
    file_options.tell(fused.notices)
    content = csv_text(fused.header, fused.rows)
    if args.out is None:
        print_data(content)
    else:
        write_atomically(args.out, content)
    return Exit.OK


def _match(args: argparse.Namespace, labeled: Table, auxiliary: Table) -> Match:
    """Match only what can affect the pairing. Other columns need not be readable as predictors."""
    shared = args.shared or [name for name in labeled.names if name in auxiliary]
    key, weights = labeled.options.key, file_options.weight_names(args, labeled, auxiliary)
    used = {key(name) for name in (*shared, *weights) if name is not None}
    copied = [name for name in (*labeled.names, *auxiliary.names) if key(name) not in used]
    args.ignore = [*(args.ignore or ()), *copied]
    match = file_options.match(args, labeled, auxiliary)
    file_options.tell(  # they are worded for a model, but here every column is kept
        _UNUSED.sub(" is copied, but not paired on: ", notice)
        for notice in match.notices
        if "adds no column" not in notice
    )
    return match
