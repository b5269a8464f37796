"""``dro-join fuse``: the joined table itself."""

import argparse
from typing import Any

from dro_join.cli import file_options
from dro_join.cli.exits import Exit


def register(subparsers: Any) -> None:
    """Add the command and its flags."""
    parser = subparsers.add_parser(
        "fuse",
        help="write the joined table: pairs of similar rows, or one donor for each row",
        description="Pair the rows of two files by their shared columns (statistical matching), "
        "and write CSV with each pair's weight and every cell of both rows. A pair is two similar "
        "rows, not one person. COLS are names with commas between them.",
    )
    tables = file_options.add_tables(parser)
    for flag, text in (
        ("--within", "donation classes: columns in which a donor must equal its recipient"),
        ("--donate", "columns that a donor must have (default: any of its file's own)"),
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
        help="'transport' uses every donor in proportion to its weight; 'nearest' takes the "
        "nearest, however often (default: 'nearest' if the files' populations differ)",
    )
    add("--one-donor", action="store_true", help="one line for each recipient, with a drawn donor")
    add("--seed", type=int, default=0, metavar="N", help="for that draw and for ties (default: 0)")
    file_options.add_reading(parser, ["labeled", "auxiliary"])
    parser.set_defaults(run=run, label=None, positive=None, group=None, group_value=None)


def run(args: argparse.Namespace) -> Exit:
    """Write the joined table."""
    from dro_join.arrays import count
    from dro_join.learn.files.writing import csv_text
    from dro_join.learn.fusion.hot_deck import Fusion, pair_tables
    from dro_join.learn.fusion.table import header, lines

    how = Fusion(
        recipient=args.recipient,
        pairing=args.pairing,
        within=args.within or (),
        donate=args.donate or (),
        one_donor=args.one_donor,
        seed=count(args.seed, "--seed", low=0),
        large=args.large,
    )
    file_options.check_outputs([args.out], [args.labeled, args.auxiliary])
    tables = file_options.read_pair(args)
    pairs, notices = pair_tables(tables, file_options.roles(args, *tables), how)
    file_options.tell(notices)
    file_options.write(args, csv_text(header(tables), lines(tables, pairs)))
    return Exit.OK
