"""``solution.gradient()`` against central differences of the optimal value.

    python -m tests.benchmarks.gradient [--problems 50] [--kind join|fair|general]
                                        [--tol 1e-6] [--first-seed 0]

Each problem is moved along one random direction in all of its cells. It is at a tie, and is left
out, if its forward and backward differences disagree.
"""

import argparse
import itertools
import warnings
from dataclasses import replace

import numpy as np

import dro_join as dj
from tests.modeling.problems import random_general
from tests.problems import small_fair, small_join

STEP, TIE, AGREED = 1e-4, 1e-2, 1e-3  # the last two are shares of the gradient's length


def cells(problem):
    return [problem.auxiliary.x, problem.auxiliary.a, problem.labeled.x]


def moved(problem, moves, step):
    x_a, a, x_p = (part + step * move for part, move in zip(cells(problem), moves, strict=True))
    auxiliary = replace(problem.auxiliary, x=x_a, a=a)
    return replace(problem, auxiliary=auxiliary, labeled=replace(problem.labeled, x=x_p))


def direction(problem, seed):
    """Of length 1. It leaves alone the groups, and the columns at a limit or in a category."""
    rng = np.random.default_rng(seed)
    moves = [rng.standard_normal(part.shape) for part in cells(problem)]
    moves[1] *= problem.kind != "fair"
    if (support := problem.support) is not None:
        starts = 0, problem.auxiliary.x.shape[1], 0
        for part, move, start in zip(cells(problem), moves, starts, strict=True):
            low, high = (v[start : start + part.shape[1]] for v in (support.lower, support.upper))
            move *= (part > low + STEP) & (part < high - STEP)
    length = np.sqrt(sum(np.sum(move**2) for move in moves))
    return [move / (length or 1.0) for move in moves]


def error(solve, problem, seed=0, hold="radii", tol=1e-6):
    """The gradient's error along a direction, as a share of its length; None at a tie."""
    found, moves = solve(problem, tol).gradient(hold=hold), direction(problem, seed)
    parts = found.auxiliary_x, found.auxiliary_a, found.labeled_x
    claimed = sum(np.sum(part * move) for part, move in zip(parts, moves, strict=True))
    length = max(np.sqrt(sum(np.sum(part**2) for part in parts)), 1e-2)
    back, here, ahead = (solve(moved(problem, moves, k * STEP), 1e-9).upper for k in (-1, 0, 1))
    if abs(ahead - 2 * here + back) / STEP > TIE * length:
        return None
    return abs((ahead - back) / (2 * STEP) - claimed) / length


def problems(kind, formulation, first_seed=0):
    for seed in itertools.count(first_seed):
        rng = np.random.default_rng(seed)
        n_a, n_p, m1, m2 = (*rng.integers(8, 20, 2), rng.integers(1, 4), rng.integers(0, 3))
        if kind == "general":
            problem, own = random_general(seed, most_rows=12)
            if own == formulation and (problem.labeled.x % 1).any():  # whole numbers tie
                yield problem
            continue
        if kind == "join":
            problem = small_join(seed, n_a=n_a, n_p=n_p, m1=m1, m2=m2)
        else:
            options = {"use_group": seed % 2 == 0, "two_sided": seed % 3 == 0}
            problem = small_fair(seed, n_a=n_a, n_p=n_p, m1=m1, eta=0.02, **options)
            problem = problem.with_rates(formulation)
        yield problem.with_slack(10 ** rng.uniform(-2, -0.5), formulation=formulation)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=50)
    parser.add_argument("--kind", choices=["join", "fair", "general"], default="join")
    parser.add_argument("--tol", type=float, default=1e-6, help="of the solve that is asked")
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for formulation in ("exact", "relaxed", "matched"):
        errors, ties = [], 0

        def solve(problem, tol, formulation=formulation):
            return dj.solve(problem, formulation, tol=tol, progress=False)

        for seed, problem in enumerate(problems(args.kind, formulation, args.first_seed)):
            found = error(solve, problem, seed, tol=args.tol)
            errors, ties = (errors, ties + 1) if found is None else ([*errors, found], ties)
            if len(errors) == args.problems:
                break
        agreed = sum(one <= AGREED for one in errors)
        print(
            f"{formulation}: {agreed} of {len(errors)} within {AGREED:g}; median "
            f"{np.median(errors):.0e}, largest {max(errors):.0e}; {ties} at a tie",
            flush=True,
        )


if __name__ == "__main__":
    main()
