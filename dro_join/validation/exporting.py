"""Writing instances for other programs: as problem files, or as conic programs in CBF."""

from pathlib import Path
from typing import Any

from dro_join.api.infeasible import Infeasibility
from dro_join.api.transcription import programs
from dro_join.errors import InputError
from dro_join.problem.documents import encode_formulation
from dro_join.storage.documents import save
from dro_join.validation.instances import Instance


def export_problem(instance: Instance, item: Any, folder: Path) -> Path:
    """Write the instance's problem file, which holds no trace of the solution."""
    path = folder / instance.path.name
    notes = {"name": instance.name, "formulation": encode_formulation(item.formulation)}
    save(item.problem, path, notes=notes)
    return path


def export_cbf(instance: Instance, item: Any, folder: Path, max_pairs: float | None) -> list[Path]:
    """Write NAME.cbf, or NAME.BRANCH.cbf for each branch. ``InputError`` if there is no program."""
    if isinstance(item, Infeasibility):
        raise InputError("It is infeasible, so it has no optimum.")
    two_balls = item.problem.kind != "sparse"
    if two_balls and item.formulation.name == "exact" and item.problem.loss.smooth:
        raise InputError("With a smooth loss, no finite program has the optimum of 'exact'.")
    branches = programs(item.problem, item.formulation, max_pairs=max_pairs)
    paths = []
    for branch, program in branches.items():
        stem = instance.name if len(branches) == 1 else f"{instance.name}.{branch}"
        paths.append(folder / f"{stem}.cbf")
        program.write(paths[-1])
    return paths
