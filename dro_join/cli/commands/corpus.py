"""``dro-join corpus``: list, show, recheck, export, rebuild and make reference sets."""

import argparse
import re
from pathlib import Path
from typing import Any

from dro_join.cli.exits import Exit
from dro_join.cli.file_options import print_json
from dro_join.errors import InputError


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "corpus",
        help="list, show, verify, export or rebuild reference solutions, or make your own",
        description="The reference set: problems whose optimum, or infeasibility, carries a proof.",
    )
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    def action(run: Any, name: str, text: str) -> Any:
        child = actions.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.")
        child.set_defaults(run=run)
        return child

    listing = action(run_list, "list", "list the instances with their sizes, gaps and tags")
    show = action(run_show, "show", "describe one instance and its solution")
    check = action(run_verify, "verify", "recheck every proof, with no optimiser")
    export = action(run_export, "export", "write problem files or conic programs, with no solution")
    rebuild = action(run_rebuild, "rebuild", "solve each instance again, and compare")
    for child in (listing, show, check, export, rebuild):
        add_selection(child)
    for child in (listing, show, check):
        child.add_argument("--json", action="store_true", help="print JSON instead of text")
    add_include(export)
    add = export.add_argument
    add("-o", "--output", required=True, metavar="FOLDER", help="where to write")
    add("--format", choices=["json", "cbf"], default="json", help="cbf: a program for each branch")
    add("--max-pairs", type=float, metavar="N", help="raise the limit on a program's pairs of rows")
    rebuild.add_argument("-o", "--output", metavar="FOLDER", help="write the new set there")
    _add_making(action(run_make, "make", "solve, prove, tag and index problems of your own"))


def add_selection(parser: Any) -> None:
    """The arguments that choose instances, for ``chosen``."""
    add = parser.add_argument_group("instances (default: all)").add_argument
    repeated: dict[str, Any] = {"action": "append", "default": []}
    add("names", nargs="*", default=[], metavar="NAME", help="* and ? are wildcards")
    add("--name", metavar="NAME", help="the same as NAME; may be repeated", **repeated)
    add("--tag", metavar="TAG", help="only instances with this tag; may be repeated", **repeated)
    add("--exclude", metavar="TAG", help="no instance with this tag; may be repeated", **repeated)
    add("--corpus", metavar="FOLDER", help="another set than the one that ships")


def add_include(parser: Any) -> None:
    text = "also the instances that a solver gets only on request, such as modeling"
    parser.add_argument("--include", action="append", default=[], metavar="TAG", help=text)


def _add_making(parser: Any) -> None:
    add = parser.add_argument
    repeated: dict[str, Any] = {"action": "append", "default": []}
    add("files", nargs="*", metavar="FILE", help="saved problems or solutions, or a folder of them")
    add("-o", "--output", required=True, metavar="FOLDER", help="the set to make or add to")
    text = "may be repeated (default: the one that each file names; for a family, relaxed)"
    add("--formulation", choices=["exact", "relaxed", "matched"], help=text, **repeated)
    add("--tag", metavar="TAG", help="give every instance this tag; may be repeated", **repeated)
    add("--tol", type=float, help="the gap that is good enough (default: 1e-7 if small, or 1e-6)")
    add("--time-limit", type=float, metavar="S", help="for each solver on each problem")
    add("--jobs", type=int, metavar="N", help="solve this many at once; -1 for all cores")
    add = parser.add_argument_group("a seeded family").add_argument
    add("--family", choices=["join", "fair", "sparse"], help="generate problems of this kind")
    text = "auxiliary by labeled rows (sparse: rows by columns), such as 200x100; may be repeated"
    add("--size", type=_size, metavar="NxM", help=text, **repeated)
    add("--seed", type=int, metavar="N", help="may be repeated (default: 0)", **repeated)
    add("--shared-columns", type=int, default=2, metavar="N", help="(default: 2)")
    add("--auxiliary-columns", type=int, default=2, metavar="N", help="of a join (default: 2)")


def _size(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*(\d+)\s*[xX×]\s*(\d+)\s*", text)
    if found is None:
        raise argparse.ArgumentTypeError(f"write a size as 200x100, not as {text!r}")
    return int(found[1]), int(found[2])


def selection(args: argparse.Namespace) -> dict[str, Any]:
    names = args.names + args.name
    return {"names": names, "tags": args.tag, "exclude": args.exclude, "corpus": args.corpus}


def chosen(args: argparse.Namespace) -> list[Any]:
    from dro_join.validation.instances import reference_set

    return reference_set(**selection(args))


def run_list(args: argparse.Namespace) -> Exit:
    instances = chosen(args)
    if args.json:
        print_json({"instances": [one.entry() | {"path": str(one.path)} for one in instances]})
        return Exit.OK
    width = max(len(one.name) for one in instances)
    print(f"{'name':<{width}}  {'rows, columns':<18}{'optimum':>11}{'gap':>9}  tags")
    for one in instances:
        value = f"{'-':>11}{'-':>9}" if one.gap is None else f"{one.upper:>11.7f}{one.gap:>9.1e}"
        tags = [tag for tag in one.tags if tag not in (one.kind, one.formulation)]
        print(f"{one.name:<{width}}  {one.size:<18}{value}  {' '.join(tags)}")
    print(f"{len(instances)} in {instances[0].folder}")
    return Exit.OK


def run_show(args: argparse.Namespace) -> Exit:
    from dro_join.api.verification import verify
    from dro_join.storage.documents import encode
    from dro_join.storage.files import read_json
    from dro_join.validation.checking import proved

    instance, *others = chosen(args)
    if others:
        raise InputError(f"{len(others) + 1} instances match. Name one.")
    item: Any = proved(instance)
    if args.json:
        print_json(encode(item, instance.entry() | {"path": str(instance.path)}))
        return Exit.OK
    settings = vars(item.problem).items()
    lines = {"tags": " ".join(instance.tags), "file": instance.path}
    lines |= {key: value for key, value in settings if key != "rows"}
    if instance.gap is None:
        bound = verify(item).upper
        verdict = f"Infeasible: prices {item.side.alpha} give the objective {bound:.6g} < 0."
    else:
        lines["theta"] = " ".join(f"{entry:.6g}" for entry in item.model.theta)
        lines["intercept"] = f"{item.model.intercept:.6g}"
        lines["alpha"] = "; ".join("{:.6g} {:.6g}".format(*s.alpha) for s in item.sides) or "-"
        verdict = repr(item)
    versions = read_json(instance.path).get("versions", {})
    lines["made with"] = ", ".join(f"{name} {number}" for name, number in versions.items())
    print(f"{instance.name}: {instance.about}")
    print(*(f"  {key:<14}{value}" for key, value in lines.items()), verdict, sep="\n")
    print("The proof was rechecked just now.")
    return Exit.OK


def run_verify(args: argparse.Namespace) -> Exit:
    from dro_join.validation.checking import proved
    from dro_join.validation.instances import INDEX

    instances, faults = chosen(args), {}
    for instance in instances:
        try:
            proved(instance)
        except InputError as error:
            faults[instance.name] = str(error)
    good = [one.name for one in instances if one.name not in faults]
    if not (args.names or args.name or args.tag or args.exclude):
        listed = {one.path for one in instances} | {instances[0].folder / INDEX}
        for path in sorted(set(instances[0].folder.glob("*.json")) - listed):
            faults[path.stem] = f"{path} is not in the index. Restore the index, or remove it."
    if args.json:
        print_json({"valid": not faults, "verified": good, "failed": faults})
    elif faults:
        print(*(f"FAILED {name}: {fault}" for name, fault in faults.items()), sep="\n")
        print(f"{len(faults)} of {len(faults) + len(good)} instances FAILED.")
    else:
        gap = max((one.gap for one in instances if one.gap is not None), default=0.0)
        print(f"{len(good)} of {len(good)} instances verified. The largest gap is {gap:.1e}.")
    return Exit.FAILED if faults else Exit.OK


def run_export(args: argparse.Namespace) -> Exit:
    from dro_join.validation.checking import proved
    from dro_join.validation.exporting import export_problem
    from dro_join.validation.instances import instances_to_solve, spare_other_files

    instances = instances_to_solve(**selection(args), include=args.include)
    folder = Path(args.output)
    if args.format == "cbf":
        return _export_programs(instances, folder, args.max_pairs)
    spare_other_files([folder / instance.path.name for instance in instances], "problem")
    folder.mkdir(parents=True, exist_ok=True)
    for instance in instances:
        export_problem(instance, proved(instance), folder)
    print(f"Wrote {len(instances)} problem files to {folder}.")
    return Exit.OK


def _export_programs(instances: list[Any], folder: Path, max_pairs: float | None) -> Exit:
    from dro_join.validation.checking import proved
    from dro_join.validation.exporting import export_cbf

    folder.mkdir(parents=True, exist_ok=True)
    written = []
    for instance in instances:
        item = proved(instance)
        try:
            written.append(export_cbf(instance, item, folder, max_pairs))
        except InputError as error:
            print(f"Skipped {instance.name}: {error}", flush=True)
    files = sum(map(len, written))
    print(f"Wrote {files} CBF files to {folder}, for {len(written)} of {len(instances)} instances.")
    return Exit.OK if written else Exit.FAILED


def run_rebuild(args: argparse.Namespace) -> Exit:
    from dro_join.validation.building import rebuild

    results = []
    for name, same, found in rebuild(**selection(args), output=args.output):
        print(f"{name:<33} {found if same else f'FAILED: {found}'}", flush=True)
        results.append(same)
    written = "Nothing was written." if args.output is None else f"Written to {args.output}."
    print(f"{sum(results)} of {len(results)} instances reproduced. {written}")
    return Exit.OK if all(results) else Exit.FAILED


def run_make(args: argparse.Namespace) -> Exit:
    from dro_join.validation.families import problem_family
    from dro_join.validation.own_sets import make_reference_set, problems_in

    if bool(args.family) != bool(args.size) or (args.seed and not args.family):
        raise InputError(
            "A family needs both --family and --size, as in --family join --size 80x40."
        )
    if not (args.files or args.family):
        raise InputError("Give files that dj.save wrote, or --family and --size.")
    problems = problems_in(args.files, args.formulation)
    columns = {"shared_columns": args.shared_columns, "auxiliary_columns": args.auxiliary_columns}
    for formulation in (args.formulation or [None]) if args.family else []:
        seeds = args.seed or [0]
        problems |= problem_family(args.family, args.size, formulation, seeds=seeds, **columns)
    width = max(map(len, problems))

    def show(one: Any) -> None:
        found = "infeasible" if one.gap is None else f"{one.upper:.7f}, gap {one.gap:.1e}"
        print(f"{one.name:<{width}}  {found}", flush=True)

    options = {"tol": args.tol, "time_limit": args.time_limit, "n_jobs": args.jobs}
    made = make_reference_set(problems, args.output, tags=args.tag, progress=show, **options)
    print(f"Wrote {len(made)} instances to {args.output}. Use them with --corpus {args.output}.")
    good = all(one.gap is None or one.load().status == "optimal" for one in made)
    return Exit.OK if good else Exit.FAILED
