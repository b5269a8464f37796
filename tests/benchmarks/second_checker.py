"""The two checkers on edited files: python -m tests.benchmarks.second_checker

The problems and their edits are those of the soundness benchmark. Each file goes to
``dro_join.proof.check`` and to docs/external/recheck.js. A line is printed wherever they differ.

accepted     both prove it
rejected     neither does: JavaScript says failed, or unsupported
unsupported  Python proves it, and JavaScript says that it cannot tell
only Python  Python proves it, and JavaScript says failed
true         only JavaScript proves it, as it repairs more and reads fewer fields; but Python proves
             the same claim, from the unedited file or once it has made new hints
unconfirmed  only JavaScript proves it
"""

import argparse
import itertools
import json
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

import dro_join as dj
from dro_join import proof
from tests.proof.awkward import KINDS, answer, edited
from tests.verification.javascript import recheck

COLUMNS = ["accepted", "rejected", "unsupported", "only Python", "true", "unconfirmed"]


def _files(folder, edits, each, first_seed):
    """(kind, path, the entries edited) for each problem's own file, and then for its edits."""
    for seed, kind in zip(itertools.count(first_seed), itertools.cycle(KINDS)):
        if edits <= 0:
            return
        path = folder / f"{seed}.json"
        try:
            dj.save(answer(kind, seed, 0.4)[0], path)
        except (dj.InputError, dj.InfeasibleError):
            continue
        yield kind, path, []
        document, rng = json.loads(path.read_text()), np.random.default_rng(seed)
        for number in range(min(each, edits)):
            changed, entries = edited(document, rng)
            path = folder / f"{seed}-{number}.json"
            path.write_text(json.dumps(changed))
            yield kind, path, entries
        edits -= each


def _holds_with_new_hints(path):
    """A file of version 2 has no hints, so loading it makes them."""

    def stripped(node):
        return {key: node[key] for key in node if key != "hints"}

    older = path.with_suffix(".v2")
    older.write_text(
        json.dumps(json.loads(path.read_text(), object_hook=stripped) | {"version": 2})
    )
    try:
        return dj.verify(dj.load(older)).valid
    except dj.InputError:
        return False


def _outcome(path, valid, result, proved):
    """``proved`` holds the claims of the unedited file, if Python accepts that."""
    if valid:
        names = {"verified": "accepted", "failed": "only Python", "unsupported": "unsupported"}
        return names[result["verdict"]]
    if result["verdict"] != "verified":
        return "rejected"
    return "true" if result["claims"] == proved or _holds_with_new_hints(path) else "unconfirmed"


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--edits", type=int, default=2000)
    parser.add_argument("--each", type=int, default=20, help="edits of one problem's file")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the files")
    args = parser.parse_args()
    counts = defaultdict(Counter)
    with tempfile.TemporaryDirectory() as scratch:
        files = list(_files(args.keep or Path(scratch), args.edits, args.each, args.first_seed))
        results = recheck(*(path for _, path, _ in files))
        for (kind, path, entries), result in zip(files, results, strict=True):
            python = proof.check(json.loads(path.read_text()))
            if not entries:
                proved = result["claims"] if python.valid else None
            outcome = _outcome(path, python.valid, result, proved)
            counts["edited" if entries else "unedited"][outcome] += 1
            if outcome not in ("accepted", "rejected"):
                why = result["reason"] or " ".join(python.reasons)
                print(f"{outcome}: {kind}, {path.name}, {entries}: {why}")
    print(f"| files | {' | '.join(COLUMNS)} |", "|---" * (len(COLUMNS) + 1) + "|", sep="\n")
    for name, row in counts.items():
        print(f"| {name} | {' | '.join(str(row[column]) for column in COLUMNS)} |")
    return int(any(row["only Python"] or row["unconfirmed"] for row in counts.values()))


if __name__ == "__main__":
    raise SystemExit(main())
