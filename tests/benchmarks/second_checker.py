"""The two checkers on edited files: python -m tests.benchmarks.second_checker

The problems and their edits are those of the soundness benchmark. Each file goes to
``dro_join.proof.check`` and to docs/external/recheck.js. A line is printed wherever they differ.

accepted     both prove it
rejected     neither does: JavaScript says failed, or unsupported
unsupported  Python proves it, and JavaScript says that it cannot tell
only Python  Python proves it, and JavaScript says failed
only JS      JavaScript proves it, and Python does not, as their repairs differ in the last digits;
             the claim is that of the unedited file, or the soundness oracle finds no fault in it
suspect      the same, but the oracle finds a fault or cannot read the file
"""

import argparse
import contextlib
import itertools
import json
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import dro_join as dj
from dro_join import proof
from dro_join.storage.documents import decode
from tests.proof.awkward import KINDS, answer, edited
from tests.proof.judging import Judge
from tests.verification.javascript import recheck

COLUMNS = ["accepted", "rejected", "unsupported", "only Python", "only JS", "suspect"]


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


def _first_checker(document):
    """A file of an earlier version has no hints, so ``dj.verify`` must find them."""
    verdict = proof.check(document)
    if not verdict.valid and document["version"] in (1, 2):
        with contextlib.suppress(dj.InputError):
            return proof.check(decode(document).document())
    return verdict


def _oracle_agrees(document, verdict):
    """Whether the file's own bounds stand against explicit models and distributions."""
    try:
        item = decode(document)
    except dj.InputError:
        return False
    keys = ("low", "high") if document["type"] == "audit" else ("lower", "upper")
    lower, upper = (float(document.get(key, "-inf")) for key in keys)
    claimed = SimpleNamespace(**vars(verdict) | {"valid": True, "lower": lower, "upper": upper})
    return not Judge().faults(item, claimed)


def _outcome(document, verdict, result, proved):
    """``proved`` holds the claims of the unedited file, if Python accepts that."""
    if verdict.valid:
        names = {"verified": "accepted", "failed": "only Python", "unsupported": "unsupported"}
        return names[result["verdict"]]
    if result["verdict"] != "verified":
        return "rejected"
    is_true = result["claims"] == proved or _oracle_agrees(document, verdict)
    return "only JS" if is_true else "suspect"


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
            python = _first_checker(document := json.loads(path.read_text()))
            if not entries:
                proved = result["claims"] if python.valid else None
            outcome = _outcome(document, python, result, proved)
            counts["edited" if entries else "unedited"][outcome] += 1
            if outcome not in ("accepted", "rejected"):
                why = result["reason"] or " ".join(python.reasons)
                print(f"{outcome}: {kind}, {path.name}, {entries}: {why}")
    print(f"| files | {' | '.join(COLUMNS)} |", "|---" * (len(COLUMNS) + 1) + "|", sep="\n")
    for name, row in counts.items():
        print(f"| {name} | {' | '.join(str(row[column]) for column in COLUMNS)} |")
    return int(bool(counts["unedited"]["only Python"] or counts["edited"]["suspect"]))


if __name__ == "__main__":
    raise SystemExit(main())
