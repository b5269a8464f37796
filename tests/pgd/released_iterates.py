"""The runs of Algorithm 1 whose iterates are stored in released_iterates.json.

To record them, run this file with a checkout of commit 47c6fc5 first on PYTHONPATH.
"""

import json
import math
import warnings
from dataclasses import replace
from pathlib import Path

import dro_join as dj
from tests.problems import load_case, small_fair, small_join

STORED = Path(__file__).with_suffix(".json")
PROBLEMS = {
    "join": lambda: small_join(0),
    "weighted": lambda: load_case("weighted")[0],
    "no intercept": lambda: replace(small_join(1), fit_intercept=False),
    "no auxiliary columns": lambda: small_join(2, m2=0),
    "fair": lambda: small_fair(0),
    "fair, aware": lambda: small_fair(0, use_group=True),
    "fair, fixed labels": lambda: small_fair(0, kappa_p=math.inf),
    "fair, two-sided": lambda: small_fair(0, two_sided=True),
}
SOLVERS = {
    "short": dj.PGD(steps=40, step_size=0.07),
    "paper": dj.PGD.paper(),
    "paper, averaged": dj.PGD.paper(average=True),
}
RUNS = [
    (problem, formulation, solver)
    for problem in PROBLEMS
    for formulation in ("relaxed", "matched")
    for solver in (SOLVERS if problem == "join" else ["short"])
]


def run(name, formulation, solver):
    """Each branch's answer, and its objective at ten of the steps."""
    problem = PROBLEMS[name]().with_slack(0.1, formulation=formulation)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dj.ConvergenceWarning)
        solution = dj.solve(problem, formulation, solver=SOLVERS[solver])
    return {
        branch: [
            *part.model.theta.tolist(),
            part.model.intercept,
            *(price for side in part.sides for price in (*side.alpha, *side.gamma)),
            *part.history["objective"][: -1 : SOLVERS[solver].steps // 10].tolist(),
        ]
        for branch, part in solution.branches.items()
    }


if __name__ == "__main__":
    lines = [f"{json.dumps(' / '.join(key))}: {json.dumps(run(*key))}" for key in RUNS]
    STORED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
