"""The two checkers on edited files: python -m tests.benchmarks.second_checker

The problems and their edits are those of the soundness benchmark. Each file goes to ``dj.verify``
and to docs/external/recheck.js. A line is printed for each file on which they differ.

accepted     both prove it
rejected     neither does: JavaScript says failed, or unsupported
unsupported  Python proves it, and JavaScript says that it cannot tell
only Python  Python proves it, and JavaScript says failed
only JS      JavaScript proves it, and Python does not
"""

import argparse
import itertools
import json
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

import dro_join as dj
from tests.proof.awkward import KINDS, answer, edited
from tests.verification.javascript import recheck

COLUMNS = ["accepted", "rejected", "unsupported", "only Python", "only JS"]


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


def _python(path):
    """(whether the file is valid, why not)."""
    try:
        verdict = dj.verify(dj.load(path))
    except dj.InputError as error:
        return False, str(error)
    return verdict.valid, " ".join(verdict.reasons)


def _outcome(valid, verdict):
    if valid:
        return {"verified": "accepted", "failed": "only Python"}.get(verdict, verdict)
    return "only JS" if verdict == "verified" else "rejected"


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
            valid, why = _python(path)
            outcome = _outcome(valid, result["verdict"])
            counts["edited" if entries else "unedited"][outcome] += 1
            if outcome not in ("accepted", "rejected"):
                print(f"{outcome}: {kind}, {path.name}, {entries}: {result['reason'] or why}")
    print(f"| files | {' | '.join(COLUMNS)} |", "|---" * (len(COLUMNS) + 1) + "|", sep="\n")
    for name, row in counts.items():
        print(f"| {name} | {' | '.join(str(row[column]) for column in COLUMNS)} |")
    return int(any(row["only Python"] or row["only JS"] for row in counts.values()))


if __name__ == "__main__":
    raise SystemExit(main())
