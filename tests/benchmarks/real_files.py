"""The worked runs of docs/worked-runs.md, through the command line, with time and peak memory.

python -m tests.benchmarks.real_files --data-dir FOLDER [heart] [adult] [adult-fair] [adult-wide]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

LIMIT = 4 * 2**30
HEART = "age,sex,cp,trestbps,chol,fbs,restecg,thalach,exang,oldpeak,slope,ca,thal,num"
ADULT = (
    "age,workclass,fnlwgt,education,education-num,marital-status,occupation,relationship,race,"
    "sex,capital-gain,capital-loss,hours-per-week,native-country,income"
)
SHARED = "age,workclass,education-num,marital-status,capital-gain,capital-loss,hours-per-week"
RUNS = ["heart", "adult", "adult-fair", "adult-wide"]


def command(*arguments):
    """Standard output, processor seconds and peak bytes of one ``dro-join`` process."""
    line = [sys.executable, "-m", "dro_join", *map(str, arguments)]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
        out = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"dro-join {arguments[0]} failed")
    unit = 1 if sys.platform == "darwin" else 1024
    return out, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit


def deal(source, every, first, second):
    """Every ``every``-th line goes to ``second``, and the others to ``first``."""
    lines = source.read_text().splitlines(keepends=True)
    second.write_text("".join(lines[every - 1 :: every]))
    first.write_text("".join(line for k, line in enumerate(lines, 1) if k % every))
    return first, second


def arguments(name, data, folder):
    parts = folder / "first.csv", folder / "second.csv"
    if name == "heart":
        auxiliary, validation = deal(data / "processed.cleveland.data", 3, *parts)
        files = data / "processed.hungarian.data", auxiliary, validation
        flags = (
            f"--names {HEART} --label num --positive 1,2,3,4 --categorical cp,restecg,slope,thal"
        )
    else:
        files = *deal(data / "adult.data", 2, *parts), data / "adult.test"
        flags = f"--names {ADULT} --label income --shared {SHARED} --ignore fnlwgt --group sex"
        flags += " --eta auto" * (name == "adult-fair")
    if name == "adult-wide":
        files, flags = (data / "adult.data", data / "adult.test"), f"--names {ADULT} --label income"
    named = zip(("--labeled", "--auxiliary", "--validation"), files, strict=False)
    return [*(word for pair in named for word in pair), *flags.split(), "--no-tuning"]


def held_out_gaps(model, data, folder):
    """Male minus female, among the test file's true positives."""
    out = folder / "predictions.csv"
    flags = "--names", ADULT, "--keep", "sex,income", "--out", out
    _, seconds, _ = command("predict", model, data / "adult.test", *flags)
    rows = pd.read_csv(out).query("income == '>50K.'")
    rows = rows.assign(rate=rows.prediction == ">50K", log=np.log(rows.probability))
    gap = rows.groupby("sex")[["rate", "log"]].mean().diff().iloc[1]
    return f"held-out gaps: rate {gap.rate:+.3f}, log-probability {gap.log:+.3f} ({seconds:.1f} s)"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, default=os.environ.get("DRO_JOIN_DATA"))
    parser.add_argument("runs", nargs="*", help=f"among {', '.join(RUNS)}")
    args = parser.parse_args()
    if args.data_dir is None or set(args.runs) - set(RUNS):
        parser.error("give --data-dir, the folder of the UCI files, and runs that exist")
    within = True
    for name in args.runs or RUNS:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            model = folder / "model.json"
            outputs = "--out", model, "--report", folder / "report.html", "--json"
            out, seconds, peak = command("fit", *arguments(name, args.data_dir, folder), *outputs)
            found, within = json.loads(out), within and peak < LIMIT
            print(
                f"\n{name}: {seconds:.0f} s, {peak / 2**30:.2f} GiB, model "
                f"{model.stat().st_size / 1e6:.1f} MB, gap {found['certificate']['gap']:.1e}, "
                f"W {found['distance']:.3f}. {found['shift']['summary']}"
            )
            print(pd.DataFrame(found["comparison"]["scores"]).round(4).to_string(index=False))
            print(found["comparison"]["verdict"])
            if found["audit"]:
                for metric, gaps in found["audit"]["gaps"].items():
                    print(
                        metric, *(f"{g['group']} [{g['low']:.3f}, {g['high']:.3f}]" for g in gaps)
                    )
                print(held_out_gaps(model, args.data_dir, folder), flush=True)
    print("\nmet:" if within else "\nMISSED:", "every run under 4 GiB")
    return 0 if within else 1


if __name__ == "__main__":
    sys.exit(main())
