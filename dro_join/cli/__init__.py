"""The ``dro-join`` command.

Each module in ``commands`` has ``register(subparsers)``, sets ``run`` on its parsers, and imports
heavy libraries only inside ``run``, so that ``--help`` stays instant.
"""

import argparse
import gc
import importlib
import os
import pkgutil
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout
from typing import Any

from dro_join.cli import commands
from dro_join.cli.exits import Exit
from dro_join.cli.streams import Stream, say
from dro_join.errors import InfeasibleError, InputError
from dro_join.version import __version__


class _StoreLast(argparse.Action):
    """argparse's usual action, but it says when a repeated flag replaces its earlier value."""

    def __call__(self, parser: Any, namespace: Any, values: Any, flag: str | None = None) -> None:
        given = vars(namespace).setdefault("_given", {})
        if flag and self.dest in given and given[self.dest] != values:
            say("warning", f"{flag} takes one value: {values} is used, not {given[self.dest]}.")
        given[self.dest] = values
        setattr(namespace, self.dest, values)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.register("action", None, _StoreLast)


def build_parser() -> argparse.ArgumentParser:
    """The parser of every command."""
    parser = _Parser(
        prog="dro-join",
        description="Learn from a labeled table and a table of extra columns, with checked bounds.",
        epilog="Exit codes: 0 success, 1 a check failed or a gap stayed open, 2 bad input, "
        "3 infeasible radii, 130 interrupted.",
    )
    parser.add_argument("--version", action="version", version=f"dro-join {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}").register(subparsers)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in ``argv``, by default the program's arguments, and return its exit code."""
    # Arrow's own allocator reserves 1 GiB of address space, which counts against `ulimit -v`.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    gc.set_threshold(50_000)  # imports make many objects, and no garbage
    out, err = Stream(sys.stdout, plain=True), Stream(sys.stderr, plain=False)
    try:
        with redirect_stderr(err):
            args = build_parser().parse_args(argv)
            with redirect_stdout(out):
                code = _run(args)
            if isinstance(out.failure, BrokenPipeError):
                return code or Exit.FAILED
            if out.failure is not None:
                say("error", f"Standard output is incomplete: {out.failure.strerror}.")
                return Exit.BAD_INPUT
            return code
    finally:
        out.discard_unwritten()
        err.discard_unwritten()


def _run(args: argparse.Namespace) -> int:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say("warning", message)
            return int(args.run(args))
    except InfeasibleError as error:
        say("infeasible", error)
        return Exit.INFEASIBLE
    except BrokenPipeError:  # of an output file that is a pipe
        return Exit.FAILED
    except (InputError, OSError) as error:
        say("error", error)
        return Exit.BAD_INPUT
    except KeyboardInterrupt:
        say("interrupted", "no file was left half-written.")
        return Exit.INTERRUPTED
    except MemoryError:
        pass  # reported below, once the traceback no longer holds the memory
    say("error", "Out of memory. Give fewer rows or columns, or allow the command more memory.")
    return Exit.BAD_INPUT
