"""``dro-join inspect``: how two files would be joined, before anything is fitted."""

import argparse
from typing import Any

from dro_join.cli import file_options
from dro_join.cli.exits import Exit


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "inspect",
        help="show how two files match, how far apart they are, and any shift",
        description="Show which columns two files share, the transport distance W between them, "
        "and whether they seem to come from different populations.",
    )
    file_options.add_label(file_options.add_tables(parser))
    file_options.add_reading(parser, ["labeled", "auxiliary"])
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> Exit:
    from dro_join.learn.fit.matching import match_tables
    from dro_join.learn.fit.shift import detect_shift
    from dro_join.learn.fit.tables import encode_tables
    from dro_join.learn.report import findings, text

    tables = file_options.read_pair(args)
    match = match_tables(*tables, file_options.roles(args, *tables))
    file_options.tell(match.notices)
    _, sample, notices = encode_tables(match, large=args.large)
    file_options.tell(notices)
    sample = sample.sorted()
    found = findings.tables(match, args.labeled, args.auxiliary)
    found |= findings.overlap(sample, detect_shift(sample))
    found["notices"] += notices
    if args.json:
        file_options.print_json(found)
    else:
        print(text.tables(found), text.overlap(found), sep="\n\n")
    return Exit.OK
