"""``dro-join verify``."""

import argparse
from pathlib import Path
from typing import Any

from dro_join.cli import stored
from dro_join.cli.exits import Exit
from dro_join.cli.file_options import print_json
from dro_join.errors import InputError


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser("verify", help="recheck stored bounds, with no optimiser")
    parser.add_argument("file", type=Path, help="a solution, audit or proof, or a model from fit")
    parser.add_argument("--tol", type=float, help="also fail unless the gap is within this")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    checks = {name: _check(item, args) for name, item in stored.read_all(args.file).items()}
    valid = all(found["valid"] for found, _ in checks.values())
    if not args.json:
        for name, (_, text) in checks.items():
            print(f"{args.file}{'' if name is None else f', class {name!r}'}: {text}")
    elif None in checks:
        print_json(checks[None][0])
    else:
        models = [{"class": name} | found for name, (found, _) in checks.items()]
        print_json({"valid": valid, "models": models})
    return Exit.OK if valid else Exit.FAILED


def _check(item: Any, args: argparse.Namespace) -> tuple[dict[str, Any], str]:
    """What rechecking one stored item finds, as data and as text."""
    import dro_join as dj
    from dro_join.arrays import number
    from dro_join.solvers.status import closed

    if not isinstance(item, dj.Solution | dj.Audit | dj.Infeasibility):
        raise InputError(f"{args.file} holds no bounds. Give the file that solve --out wrote.")
    if args.tol is not None and not isinstance(item, dj.Solution):
        raise InputError("--tol applies to solutions only. Leave it out.")
    check = dj.verify(item)
    reasons = list(check.reasons)
    if args.tol is not None and not closed(
        check.lower, check.upper, number(args.tol, "--tol", low=0)
    ):
        reasons.append(f"its gap {check.gap:.1e} is above --tol")

    caveat = item.caveat if isinstance(item, dj.Audit) else ""
    if isinstance(item, dj.Solution) and check.valid:
        caveat = item.caveat()
    digest = dj.digest((item.highest if isinstance(item, dj.Audit) else item).problem)
    found = {
        "valid": not reasons,
        "subject": check.claim,
        "claim": check.claim,
        "enlargement": check.enlargement,
        "rate_error": check.rate_error,
        "digest": digest,
        "lower": check.lower,
        "upper": check.upper,
        "gap": check.gap,
        "reasons": reasons,
        "caveat": caveat,
    }
    if reasons:
        return found, "\n  ".join(["TOO WIDE" if check.valid else "INVALID", *reasons])
    return found, "\n  ".join(
        filter(None, [f"verified. {check.claim}", caveat, f"problem {digest}"])
    )
