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
    file_options.add_matching(parser, label_required=False)
    file_options.add_reading(parser, ["labeled", "auxiliary"])
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> Exit:
    match = file_options.match(args, *file_options.read_pair(args))
    file_options.tell(match.notices)

    from dro_join.learn.fit.shift import detect_shift
    from dro_join.learn.fit.tables import encode_tables
    from dro_join.learn.report import findings, text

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
