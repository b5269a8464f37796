"""``dro-join demo``."""

import argparse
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
    from rich.console import Console
    from rich.table import Table

    import dro_join as dj
    from dro_join.arrays import count
    from dro_join.experiments.datasets import paper_split

    console = Console(highlight=False, markup=False)
    split = paper_split(f"BC-{args.shared}", count(args.seed, "--seed", low=0))
    problem, test = split.problem.with_slack(args.slack), split.test
    balls, rows = dj.feasibility(problem), problem.rows
    console.print(
        f"Breast cancer data: {rows.n_p} labeled rows with {rows.m1} columns, {rows.n_a} unlabeled "
        f"rows with {rows.m2} more, {len(test.y)} test rows.\nW = {balls.distance:.4f}, "
        f"r_A = r_P = {problem.radii[0]:.4f}, slack = {balls.slack:.4f}\n"
    )

    # "matched" has its slack measured from its own plan; every worst case is for the radii above.
    solutions = {
        name: dj.solve(problem.with_slack(args.slack, formulation=name), name) for name in NUMBERS
    }
    branches = Table("problem", "branch", "lower", "upper", "gap", title="Certified bounds")
    models = Table("problem", "own value", "worst-case loss", "test accuracy", title="Models")
    for name, solution in solutions.items():
        label = f"{NUMBERS[name]} {name}"
        for branch, part in (solution.branches or {"": solution}).items():
            branches.add_row(
                label, branch, down(part.lower, ".7f"), up(part.upper, ".7f"), f"{part.gap:.0e}"
            )
        worst = dj.worst_case(problem, solution.model).upper
        accuracy = (solution.model.predict(test.x, test.a) == test.y).mean()
        models.add_row(label, f"{solution.value:.4f}", up(worst, ".4f"), f"{accuracy:.3f}")
    console.print(branches, models)
    for name in ("relaxed", "matched"):
        console.print(f"{NUMBERS[name]}: {solutions[name].caveat()}")

    check = dj.cross_validate_solver(solutions["matched"].problem, "matched", solver="pgd")
    console.print(
        f"\nPGD against the reference on (9): suboptimality {check.suboptimality:.1e}, "
        f"violation {check.violation:.1e}, distance in theta {check.distance:.1e}"
    )
    verified = all(dj.verify(solution).valid for solution in solutions.values())
    console.print(f"Bounds rechecked without a solver: {'all verified' if verified else 'FAILED'}")
    return Exit.OK if verified else Exit.FAILED
