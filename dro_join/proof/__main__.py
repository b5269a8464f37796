"""Check a stored solution, audit or proof of infeasibility. Exits with 0 if it is valid, or 1."""

import argparse
import gzip
import json
import zlib
from pathlib import Path
from typing import Any

from . import check, digest


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog=f"python -m {__package__}", description=__doc__)
    parser.add_argument("file", type=Path, help="JSON, gzipped or not")
    path = parser.parse_args(arguments).file
    try:
        data = path.read_bytes()
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
        document = json.loads(data, object_pairs_hook=_without_repeats)
    except (OSError, EOFError, ValueError, RecursionError, zlib.error) as error:
        print(f"{path}: INVALID\n  it cannot be read as JSON: {error}")
        return 1
    verdict = check(document)
    if not verdict.valid:
        print("\n  ".join([f"{path}: INVALID", *verdict.reasons]))
        return 1
    print(f"{path}: verified. {verdict.claim}\n  problem {digest(document['problem'])}")
    return 0


def _without_repeats(entries: list[tuple[str, Any]]) -> dict[str, Any]:
    """Readers differ on which of two equal keys counts, so a file may have none."""
    if len(body := dict(entries)) < len(entries):
        raise ValueError("a key is repeated")
    return body


if __name__ == "__main__":
    raise SystemExit(main())
