"""False bounds on awkward problems and edited files: python -m tests.benchmarks.soundness

Each problem has 2 to 6 rows a side. Every bound that ``verify`` gives, for the answer and for edits
of its file, is held against explicit models and distributions in 256-bit arithmetic. One
solve in eight gets the whole time limit, and it is those files that are edited. The rest are cut
short at a twentieth of it, which tries the checker on poor evidence. Many tables are held against
their DCP program instead, to its own accuracy.

closed    the gap met the tolerance within the time limit
sharp     the oracle's values lie within 1e-5 of both bounds, so a larger error would be seen
skipped   the problem was infeasible or refused, and another took its place
rejected  an unedited answer with a lower bound did not verify
refused   an edited file raised InputError; the others were found valid or invalid
"""

import argparse
import math
import time
from collections import Counter

from joblib import Parallel, delayed

from tests.many import trials
from tests.proof import awkward
from tests.proof.trials import trial

KINDS = (*awkward.KINDS, trials.KIND)
COLUMNS = [
    "problems",
    "closed",
    "sharp",
    "skipped",
    "edits",
    "refused",
    "invalid",
    "valid",
    "rejected",
    "crashes",
    "false",
]
SHARES = {"one ball": 8, "infeasibility": 4}  # these cost a sixth as much; the others have 1
PATIENT = 8  # one seed in so many gets the whole time limit
MOST_SKIPS = 200  # a kind that is skipped this often in a row has no solver


def _run(kind, problems, args):
    counts, faults, seed, skips, began = Counter(), [], args.first_seed, 0, time.process_time()
    one = trials.trial if kind == trials.KIND else trial
    while counts["problems"] < problems and skips < MOST_SKIPS:
        due = math.ceil((counts["problems"] + 1) * args.edits / args.problems) - counts["edits"]
        last = counts["problems"] == problems - 1
        if last or seed % PATIENT == 0:
            found, lines = one(kind, seed, due, args.seconds)
        else:
            found, lines = one(kind, seed, 0, args.seconds / 20)
        counts, faults, seed = counts + found, faults + lines, seed + 1
        skips = 0 if found["problems"] else skips + 1
    return counts, faults, time.process_time() - began


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--problems", type=int, default=5000)
    parser.add_argument("--edits", type=int, default=20000)
    parser.add_argument("--first-seed", type=int, default=1000, help="the tests use those below")
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    parser.add_argument("--seconds", type=float, default=0.4, help="the longer time limit")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS, metavar="KIND")
    args = parser.parse_args()
    shares = {kind: SHARES.get(kind, 1) for kind in args.kinds}
    sizes = {k: math.ceil(args.problems * n / sum(shares.values())) for k, n in shares.items()}
    results = Parallel(args.jobs)(delayed(_run)(kind, sizes[kind], args) for kind in args.kinds)
    faults = [line for _, lines, _ in results for line in lines]
    total = sum((counts for counts, _, _ in results), Counter()), faults, sum(r[2] for r in results)
    print(*faults, f"| kind | {' | '.join(COLUMNS)} | CPU s |", sep="\n")
    print("|---" * (len(COLUMNS) + 2) + "|")
    for kind, (counts, _, seconds) in zip([*args.kinds, "all"], [*results, total], strict=True):
        print(f"| {kind} | {' | '.join(str(counts[name]) for name in COLUMNS)} | {seconds:.1f} |")
    return 1 if faults else 0


if __name__ == "__main__":
    raise SystemExit(main())
