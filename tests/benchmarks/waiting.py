"""The time and memory of ``dro-join fit`` and ``predict``, beside those of another checkout.

    python -m tests.benchmarks.waiting [--against FOLDER] [--only NAME,NAME]

Times are processor seconds, the better of two runs; that of ``limited`` is on the clock.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import dro_join as dj
from tests.files.people import people

FIT = "fit --labeled l.csv --auxiliary a.csv --label ill --out m.json"


def patients(labeled, auxiliary, classes=2):
    left = people(labeled, 1).drop(columns=["id", "bmi", "sex"])
    if classes > 2:
        noisy = left.age + np.random.default_rng(0).normal(0, 8, labeled)
        left["ill"] = pd.qcut(noisy, classes, labels=list("abcde"))
    return {"l": left, "a": people(auxiliary, 2).drop(columns=["id", "ill"])}


def coded(columns, **rows):
    """Tables of columns with 100 categories each, and a label of noise."""
    rng, tables = np.random.default_rng(0), {}
    for name, n in rows.items():
        codes = {
            f"c{k}": np.char.add("k", (rng.permutation(n) % 100).astype(str))
            for k in range(columns)
        }
        own = (
            {"ill": rng.choice(["yes", "no"], n)}
            if name == "l"
            else {"z": rng.normal(size=n).round(2)}
        )
        tables[name] = pd.DataFrame(codes | own)
    return tables


# The tables, the commands of which the last is measured, and the least speed-up.
CASES = {
    "two": (lambda: patients(70, 300), [FIT], 1.6),
    "five": (lambda: patients(70, 300, 5), [FIT], 3),
    "report": (lambda: patients(3000, 6000), [f"{FIT} --report r.html"], 2),
    "limited": (lambda: coded(10, l=300, a=1500), [f"{FIT} --time-limit 10"], None),
    "predict": (
        lambda: coded(3, l=200, a=600, big=400_000),
        [f"{FIT} --time-limit 5", "predict m.json big.csv --out p.csv"],
        None,
    ),
}


def measure(line, root, folder):
    """Processor seconds, seconds on the clock, and the peak memory in GiB."""
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "dro_join", *line.split()],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(root)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) in (0, 1), line
    return usage.ru_utime + usage.ru_stime, time.perf_counter() - started, usage.ru_maxrss / 2**20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path)
    parser.add_argument("--only", default=",".join(CASES))
    args, met = parser.parse_args(), True
    for name in args.only.split(","):
        tables, lines, speedup = CASES[name]
        with tempfile.TemporaryDirectory() as folder:
            for file, table in tables().items():
                table.to_csv(Path(folder, f"{file}.csv"), index=False)
            roots = [Path(dj.__file__).parents[1], *[args.against] * bool(args.against and speedup)]
            runs = [
                min(
                    [measure(line, root, folder) for line in lines][-1]
                    for _ in range(2 if speedup else 1)
                )
                for root in roots
            ]
        seconds, clock, memory = runs[0]
        text = f"{name}: {seconds:.1f} s ({clock:.1f} s on the clock), {memory:.2f} GiB"
        good = {"limited": clock <= 15, "predict": memory < 1}.get(name, True)
        if len(runs) > 1:
            text += f"; {runs[1][0] / seconds:.1f} times as fast as {runs[1][0]:.1f} s"
            good = runs[1][0] / seconds >= speedup
        print("met:   " if good else "MISSED:", text, flush=True)
        met &= good
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
