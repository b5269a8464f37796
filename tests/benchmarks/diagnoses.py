"""Whether the harness's diagnoses are true, over the small instances of the reference set.

    python -m tests.benchmarks.diagnoses [--seed 0] [NAME ...]

Correct solvers that are only inexact must never be blamed for a formula, and each deliberately
wrong solver must be named. A misfit is an answer's error in a wrong problem, over the error that
would name the mistake: the least one among the inexact answers shows how near chance came.
"""

import argparse
import math
import sys
import warnings
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

import dro_join as dj
from dro_join.validation.answers import as_answer
from dro_join.validation.judging import score
from dro_join.validation.mistakes import Diagnosis
from dro_join.validation.reports import LEVELS
from tests.validation.solvers import NAMED, transcription

TOL = 1e-6  # strict, so that nearly every inexact answer fails and is diagnosed


def perturbed(reference, rng):
    """The reference's answer with θ or α off by a share between 0.1% and 10%."""
    model = reference.model
    alpha = np.array([side.alpha for side in reference.sides]) if reference.sides else None
    for low, high in ((1e-3, 1e-2), (1e-2, 1e-1)):
        size = math.exp(rng.uniform(math.log(low), math.log(high)))
        for factor in (1 + size, 1 - size):
            scaled = dj.Model(factor * model.theta, factor * model.intercept)
            yield "theta scaled", dj.Answer(scaled)
            if alpha is not None:
                yield "alpha scaled", dj.Answer(model, alpha=factor * alpha)
        noise = 1 + size * rng.choice([-1, 1], len(model.theta))
        noisy = dj.Model(noise * model.theta, model.intercept)
        yield "theta noisy, old value claimed", dj.Answer(noisy, alpha=alpha, value=reference.upper)
        if alpha is not None:
            noise = 1 + size * rng.permutation([0, rng.choice([-1, 1])])
            yield "one alpha off", dj.Answer(model, alpha=noise * alpha)


def stopped_early(reference, rng):
    """Solvers cut short. Their bounds are left out, since true ones alone prevent a diagnosis."""
    problem, formulation = reference.problem, reference.formulation
    options = [{"solver": "fast", "tol": 10 ** rng.uniform(-3, -1)}]
    for steps in (rng.integers(1, 15), rng.integers(15, 200)):
        method = dj.PGD(steps=int(steps), step_size=0.07)
        options.append({"solver": method})
    for option in options:
        try:
            found = as_answer(dj.solve(problem, formulation, **option))
        except dj.InputError:  # the solver does not take this problem
            continue
        alpha = found.alpha if rng.random() < 0.5 else None
        yield "stopped early", dj.Answer(found.model, alpha=alpha)
    if problem.kind == "join" and formulation.name == "matched":
        programs = list(dj.programs(problem, formulation).values())
        steps = int(rng.integers(3, 9))
        for program in programs:
            program.cvxpy.solve(solver="CLARABEL", max_iter=steps)
        best = min(programs, key=lambda program: program.cvxpy.value)
        yield "stopped early", dj.Answer(best.model(), value=best.cvxpy.value)


def wrong(reference):
    """Each wrong transcription's whole answer, and its model alone."""
    problem, formulation = reference.problem, reference.formulation
    for mistake in NAMED if formulation.name == "matched" or len(problem.labeled.x) < 10 else ():
        try:
            answer = as_answer(transcription(problem, formulation, mistake))
        except NotImplementedError:
            return
        if answer.model is not None:
            yield mistake, "whole answer", answer
            if NAMED[mistake] != "false_value":
                yield mistake, "model alone", replace(answer, alpha=None, value=None)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(args.seed)
    inexact, named, nearest = defaultdict(Counter), defaultdict(Counter), (math.inf, "")
    others = ["infeasible", "modeling", "many-tables"]
    instances = dj.reference_set(names=args.names, tags="small", exclude=others)
    for instance in instances:
        print(instance.name, file=sys.stderr, flush=True)
        reference = instance.load()
        diagnosis = Diagnosis(reference)
        for kind, answer in [*perturbed(reference, rng), *stopped_early(reference, rng)]:
            found = score(reference, answer, tie=max(LEVELS))
            misfits = diagnosis.misfits(answer, found, TOL)
            blamed = [name for name, misfit in misfits.items() if misfit <= 1]
            inexact[kind].update(answers=1, failed=found.error > TOL, blamed=bool(blamed))
            for name, misfit in misfits.items():
                nearest = min(nearest, (misfit, f"{name} for {kind} on {instance.name}"))
            if blamed:
                print(f"{instance.name}, {kind}: blamed on {blamed}", flush=True)
        for mistake, told, answer in wrong(reference):
            found = score(reference, answer, tie=max(LEVELS))
            if found.error > 1e-4:
                names = diagnosis.mistakes(answer, found, 1e-4)
                right = NAMED[mistake] in names
                named[mistake, told].update(failed=1, named=right, other=bool(names) and not right)

    print(f"\n{len(instances)} instances\n\n| inexact solver | answers | failed | blamed |")
    for kind, n in inexact.items():
        print(f"| {kind} | {n['answers']} | {n['failed']:d} | {n['blamed']:d} |")
    print(f"The least misfit is {nearest[0]:.3g}: {nearest[1]}.")
    print("\n| wrong solver | gives | failed | named | only misnamed |")
    for (mistake, told), n in named.items():
        print(f"| {mistake} | {told} | {n['failed']} | {n['named']:d} | {n['other']:d} |")
    true = not any(n["blamed"] for n in inexact.values())
    raise SystemExit(0 if true and all(n["named"] > n["other"] for n in named.values()) else 1)


if __name__ == "__main__":
    main()
