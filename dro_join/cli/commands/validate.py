"""``dro-join validate``: judge a solver on the reference set."""

import argparse
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from dro_join.cli.commands.corpus import add_include, add_selection, selection
from dro_join.cli.exits import Exit
from dro_join.cli.file_options import print_json
from dro_join.errors import InputError, require


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "validate",
        help="judge any solver against the reference solutions",
        description="Run a solver on the reference set, recompute the objective at each answer, "
        "and name known mistakes. SOLVER is module:function or file.py:function; a command in "
        "quotes, which gets the problem file and the answer file as its last two arguments, or "
        "where it says {problem} and {answer}; a folder of saved answers; or the name of one "
        "of the package's solvers, such as fast or pgd.",
        epilog="Exit codes: 0 the first solver passed every instance that it attempted, 1 it "
        "failed one or attempted none, 2 bad input.",
    )
    add = parser.add_argument
    add("solver", metavar="SOLVER", help="a function, a command, a folder or a solver's name")
    add("--tol", type=float, default=1e-4, help="the largest error that passes (default: 1e-4)")
    add("--time-limit", type=float, default=60.0, metavar="S", help="an instance (default: 60)")
    add("--no-skips", action="store_true", help="count an unsupported instance as failed")
    add("--no-diagnosis", action="store_true", help="do not look for known mistakes")
    add("--no-isolation", action="store_true", help="call a function in this process, to debug it")
    text = "score this many iterates of each answer's trace (default: 20)"
    add("--trace-points", type=int, default=20, metavar="N", help=text)
    text = "compare with this solver or saved report, in one table and the plot; may be repeated"
    add("--against", action="append", default=[], metavar="SOLVER", help=text)
    add_selection(parser)
    add_include(parser)
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print JSON instead of text")
    add("--report", metavar="FILE", help="also write the JSON report there")
    add("--plot", metavar="FILE", help="draw the performance profile (.png, .svg or .pdf)")
    add("--label", metavar="NAME", help="the solver's name in the report and the plot")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> Exit:
    from dro_join.storage.files import plain
    from dro_join.validation.reports import Report
    from dro_join.validation.standings import standings

    _check_outputs(args)
    saved = {path: Report.load(path) for path in args.against if _is_report(path)}
    report = _validate(args, args.solver, args.label, show=not args.json)
    if args.report:
        report.save(args.report)
    if not args.json:
        print(f"\n{report.summary()}", flush=True)
    rivals = [saved.get(one) or _validate(args, one, None, show=False) for one in args.against]
    table = standings([report, *rivals]) if rivals else None
    if args.json:
        more = {} if table is None else {"standings": plain(table.reset_index().to_dict("records"))}
        print_json(report.to_dict() | more)
    elif table is not None:
        cells = table.map(lambda value: f"{value:.3g}" if isinstance(value, float) else value)
        print(f"\n{cells.T.to_string()}")
    if args.plot:
        from dro_join.plots.profile import profile_figure
        from dro_join.storage.files import write_atomically

        image = io.BytesIO()
        profile_figure([report, *rivals]).savefig(image, format=Path(args.plot).suffix[1:].lower())
        write_atomically(args.plot, image.getvalue())
    return Exit.OK if report.passed else Exit.FAILED


def _is_report(word: str) -> bool:
    """A file that cannot be run is no solver."""
    named = word.lower().endswith((".json", ".json.gz")) and " " not in word
    return named or (Path(word).is_file() and not os.access(word, os.X_OK))


def _validate(args: argparse.Namespace, solver: str, label: str | None, *, show: bool) -> Any:
    from dro_join.solvers.settings import SOLVERS
    from dro_join.validation.harness import validate
    from dro_join.validation.instances import instances_to_solve
    from dro_join.validation.reports import Outcome, heading

    choice, out = selection(args) | {"include": args.include}, sys.stdout
    try:
        names = [instance.name for instance in instances_to_solve(**choice)]
    except InputError:
        for word in (word for word in args.names if word in SOLVERS or ":" in word):
            raise InputError(f"To compare with another solver, write --against {word}.") from None
        raise
    width = max(8, *map(len, names))

    def print_row(outcome: Outcome) -> None:
        if outcome.name == names[0]:
            print(heading(width), file=out)
        print(outcome.row(width), file=out, flush=True)

    # A function called in this process may print.
    with redirect_stdout(sys.stderr), _termination_as_interrupt():
        return validate(
            solver,
            tol=args.tol,
            time_limit=args.time_limit,
            allow_skips=not args.no_skips,
            diagnose=not args.no_diagnosis,
            isolate=not args.no_isolation,
            label=label,
            trace_points=args.trace_points,
            progress=print_row if show else None,
            **choice,
        )


@contextmanager
def _termination_as_interrupt() -> Iterator[None]:
    """The solver has a session of its own, so a cancelled job would leave it running."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    with ExitStack() as restore:
        for number in numbers if threading.current_thread() is threading.main_thread() else []:
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, signal.default_int_handler)
                restore.callback(signal.signal, number, signal.SIG_DFL)
        yield


def _check_outputs(args: argparse.Namespace) -> None:
    """Refuse before a long run what would fail after it."""
    from dro_join.storage.files import check_writable

    for name in filter(None, (args.report, args.plot)):
        check_writable(name)
    if args.plot:
        require("matplotlib", "plots")
        if Path(args.plot).suffix.lower() not in (".png", ".svg", ".pdf"):
            raise InputError(f"--plot must end in .png, .svg or .pdf, unlike {args.plot}.")
