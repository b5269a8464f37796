"""One soundness trial: an answer for many tables, and edits of its file, against the program."""

import json
import math
import traceback
import warnings
from collections import Counter
from dataclasses import replace

import numpy as np

import dro_join as dj
from dro_join.storage.documents import decode, encode
from tests.many.problems import random_tables
from tests.proof.awkward import edited

KIND = "many tables"
ACCURACY = 1e-6  # Clarabel's, with tighter settings than its own


def truth(item):
    """An interval around the value that the item bounds; None if Clarabel cannot tell."""
    import cvxpy as cp

    problem, task = item.problem, item.task
    if task:
        problem = replace(problem, constraints=None, fit_intercept=True)
    try:
        program = dj.programs(problem, "exact", slopes=17 if problem.loss.smooth else None)["exact"]
        variables, rules = program.variables, program.cvxpy.constraints
        if task:
            rules.append(variables["theta"] == item.model.theta)
            rules.append(variables["intercept"] == item.model.intercept)
        given = cp.Problem(program.cvxpy.objective, rules)
        value = given.solve(solver="CLARABEL", tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10)
    except dj.InfeasibleError:
        return -math.inf, -math.inf
    except (dj.InputError, cp.SolverError):
        return None
    doubt = ACCURACY * max(1.0, abs(value))
    return (value - doubt, value + program.error + doubt) if given.status == "optimal" else None


def trial(kind, seed, edits, seconds=0.1):
    """As ``tests.proof.trials.trial``. A third of the answers are for a given model."""
    counts, faults, rng, known = Counter(), [], np.random.default_rng([seed, 4]), {}

    def report(outcome, text):
        counts[outcome] += 1
        faults.append(f"{outcome}: {kind}, seed {seed}: {text}")

    def judge(document, name):
        check = dj.verify(item := decode(document))
        if isinstance(item, dj.Solution) and not (item.task and item.task.alpha):
            key = json.dumps([document["problem"], item.task and document["model"]])
            if key not in known:
                known[key] = truth(item)
            low, high = known[key] or (-math.inf, math.inf)
            if check.lower > high or check.upper < low:
                report("false", f"{name}: [{check.lower}, {check.upper}] misses [{low}, {high}]")
        return check

    with warnings.catch_warnings(action="ignore"):
        problem = random_tables(seed, most_rows=4)
        found = dj.solve(problem, "exact", time_limit=seconds)
        if seed % 3 == 0:
            found = dj.worst_case(
                problem, dj.Model(rng.normal(size=problem.columns)), time_limit=seconds
            )
        document = json.loads(json.dumps(encode(found)))
        check = judge(document, "unedited")
        low, high = next(iter(known.values())) or (-math.inf, math.inf)
        counts.update(
            problems=1, closed=int(check.optimal), sharp=int(check.optimal and high - low < 1e-5)
        )
        if not check.valid and found.lower > -math.inf:
            report("rejected", check.reasons)
        for number in range(edits):
            changed, paths = edited(document, rng)
            counts["edits"] += 1
            try:
                counts["valid" if judge(changed, f"edit of {paths}").valid else "invalid"] += 1
            except dj.InputError:
                counts["refused"] += 1
            except Exception:
                report("crashes", f"edit {number} of {paths}: {traceback.format_exc(-3)}")
    return counts, faults
