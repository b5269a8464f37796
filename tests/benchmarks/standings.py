"""The package's own solvers on the reference set, as the tables of docs/standings.md.

    python -m tests.benchmarks.standings [--output FOLDER] [--time-limit 10] [--tag T] [SOLVER ...]

With --output, each solver's report is kept there, with the profile, and the tables cover every
report in the folder: a long run can be made in parts.
"""

import argparse
import math
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import dro_join as dj
from dro_join.validation.instances import instances_to_solve


@dataclass(frozen=True)
class Direct:
    """One conic solver at its default settings, on ``dj.programs``: every pair, no retry."""

    backend: str

    def warm_up(self):
        import cvxpy  # noqa: F401
        import ot  # noqa: F401

    def __call__(self, problem, formulation):
        if problem.kind != "sparse" and formulation.name == "exact":
            raise NotImplementedError
        if self.backend == "ECOS" and getattr(problem, "norm", 2) not in (1, 2, math.inf):
            raise NotImplementedError  # it has no power cone
        programs = list(dj.programs(problem, formulation, max_pairs=math.inf).values())
        for program in programs:
            program.cvxpy.solve(solver=self.backend)
        best = min(programs, key=lambda program: program.cvxpy.value)
        found = {name: variable.value for name, variable in best.variables.items()}
        model = dj.Model(found["theta"], float(found.get("intercept", 0.0)))
        return dj.Answer(model, value=best.cvxpy.value)


SOLVERS = {
    "conic": ("conic", "conic"),
    "fast": ("fast", "fast"),
    "clarabel": ("Clarabel, direct", Direct("CLARABEL")),
    "ecos": ("ECOS, direct", Direct("ECOS")),
    "scs": ("SCS, direct", Direct("SCS")),
    "pgd": ("default PGD", "pgd"),
    "paper": ("the paper's PGD", dj.PGD.paper()),
    "admm": ("ADMM", "admm"),
}


def table(title, reports, **choice):
    run = {one.name for report in reports for one in report.outcomes}
    names = run & {one.name for one in instances_to_solve(**choice)}
    parts = [
        replace(whole, outcomes=tuple(one for one in whole.outcomes if one.name in names))
        for whole in reports
    ]
    frame = dj.standings([part for part in parts if part.attempted])
    shares, times = frame.filter(like="solved"), frame.filter(regex="seconds.*0[24]")
    print(f"\n## {title}\n\n{len(names)} instances, timed on {frame['common'].iloc[0]}.\n")
    print("| " + " | ".join(["solver", "attempted", *shares, *times]) + " |")
    print("|---|" + "--:|" * 6)
    for name in frame.index:
        cells = [name, str(frame.attempted[name]), *(f"{share:.0%}" for share in shares.loc[name])]
        print("| " + " | ".join([*cells, *(f"{t:.2g}" for t in times.loc[name])]) + " |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("solvers", nargs="*", help=f"of {', '.join(SOLVERS)}; default: all")
    parser.add_argument("--time-limit", type=float, default=10.0)
    parser.add_argument("--tag", action="append", default=[], help="such as small")
    parser.add_argument("--output", type=Path)
    args = parser.parse_args()
    if args.output:
        args.output.mkdir(parents=True, exist_ok=True)
    reports = {}
    for key, (label, solver) in SOLVERS.items():
        path = args.output and args.output / f"{key}.json"
        if key in (args.solvers or SOLVERS):
            reports[key] = dj.validate(
                solver, time_limit=args.time_limit, tags=args.tag, diagnose=False, label=label
            )
            print(reports[key].summary(), file=sys.stderr, flush=True)
            if path:
                reports[key].save(path)
        elif path and path.exists():
            reports[key] = dj.Report.load(path)
    table("Join and fair, relaxed and matched", reports.values(), exclude="exact")
    table("Join and fair, exact", reports.values(), tags="exact", exclude="sparse")
    table("Sparse", reports.values(), tags="sparse")
    if args.output:
        from dro_join.plots.profile import profile_figure

        profile_figure(list(reports.values())).savefig(args.output / "standings.png", dpi=130)


if __name__ == "__main__":
    main()
