"""``dro-join demo``."""

import argparse
import math
from typing import Any

from dro_join.cli.exits import Exit
from dro_join.digits import down, up

NUMBERS = {"relaxed": "(5)", "matched": "(9)", "exact": "(1)"}


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser("demo", help="the three formulations on the breast cancer data")
    parser.add_argument("--shared", type=int, choices=(5, 25), default=5, help="shared columns")
    parser.add_argument("--slack", type=float, default=0.1)
    parser.add_argument("--seed", type=int, default=0, help="of the split")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    import dro_join as dj
    from dro_join.arrays import count
    from dro_join.experiments.datasets import paper_split

    split = paper_split(f"BC-{args.shared}", count(args.seed, "--seed", low=0))
    problem, test = split.problem.with_slack(args.slack), split.test
    balls, rows = dj.feasibility(problem), problem.rows
    _show(
        f"Breast cancer data: {rows.n_p} labeled rows with {rows.m1} columns, {rows.n_a} unlabeled "
        f"rows with {rows.m2} more, {len(test.y)} test rows.\nW = {balls.distance:.4f}, "
        f"r_A = r_P = {problem.radii[0]:.4f}, slack = {balls.slack:.4f}"
    )

    # "matched" has its slack measured from its own plan; every worst case is for the radii above.
    solutions = {}
    for name, number in NUMBERS.items():
        _show(f"\n{number} {name}")
        own = problem.with_slack(args.slack, formulation=name)
        solution = solutions[name] = dj.solve(own, name)
        for branch, part in (solution.branches or {"": solution}).items():
            bounds = f"[{down(part.lower, '.7f')}, {up(part.upper, '.7f')}], gap {part.gap:.0e}"
            _show(f"  {f'branch {branch}' if branch else 'optimum':8} {bounds}")
        worst = (solution if name == "exact" else dj.worst_case(problem, solution.model)).upper
        accuracy = (solution.model.predict(test.x, test.a) == test.y).mean()
        _show(f"  worst-case loss {up(worst, '.4f')}, test accuracy {accuracy:.3f}")
        if solution.caveat():
            _show(f"  {solution.caveat()}")

    reference = solutions["matched"]
    pgd = dj.solve(reference.problem, "matched", solver="pgd")
    _show(
        f"\nPGD against the reference on (9): suboptimality {pgd.upper - reference.lower:.1e}, "
        f"distance in theta {math.dist(pgd.model.theta, reference.model.theta):.1e}"
    )
    verified = all(dj.verify(solution).valid for solution in (*solutions.values(), pgd))
    _show(f"Bounds rechecked without a solver: {'all verified' if verified else 'FAILED'}")
    return Exit.OK if verified else Exit.FAILED


def _show(text: str) -> None:
    """Print at once, even into a pipe."""
    print(text, flush=True)
