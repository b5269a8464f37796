"""The ``dro-join`` command.

Each module in ``commands`` has ``register(subparsers)``, sets ``run`` on its parsers, and imports
heavy libraries only inside ``run``, so that ``--help`` stays instant.
"""

import argparse
import importlib
import os
import pkgutil
import sys
import warnings
from collections.abc import Sequence

from dro_join.cli import commands
from dro_join.cli.exits import Exit
from dro_join.errors import InfeasibleError, InputError
from dro_join.version import __version__


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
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
    args = build_parser().parse_args(argv)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")  # a legacy code page has no Greek
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say("warning", message)
            return int(args.run(args))
    except InfeasibleError as error:
        _say("infeasible", error)
        return Exit.INFEASIBLE
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.FAILED
    except (InputError, OSError) as error:
        _say("error", error)
        return Exit.BAD_INPUT
    except KeyboardInterrupt:
        _say("interrupted", "no file was left half-written.")
        return Exit.INTERRUPTED


def _say(kind: str, message: object) -> None:
    print(f"dro-join: {kind}: {message}", file=sys.stderr)
