"""The package's structure: what may import what."""

import ast
import graphlib
import inspect
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest

import dro_join as dj

ROOT = Path(dj.__file__).parent
BASE = ["version", "errors", "digits", "arrays", "display", "monitor", "threads", "storage.files"]
# A layer imports only from itself and from those before it.
LAYERS = [
    *BASE, "proof", "pgd", "problem", "evidence", "dcp", "solvers", "api", "storage",
    "experiments.sources", "experiments.datasets",  # data that the reference set is built from
    "validation", "learn", "saving", "experiments", "plots", "cli", "__main__",
]  # fmt: skip
# The three pieces share no code, so that their agreement is evidence.
MAY_IMPORT = {
    "proof": {"proof"},
    "pgd": {"pgd"},
    "dcp": {*BASE, "problem", "dcp"},
    "problem": {*BASE, "proof", "problem"},
    "evidence": {*BASE, "problem", "proof", "evidence"},
    "solvers": {*BASE, "problem", "evidence", "pgd", "solvers"},
}
# The one step back: with_slack is a method of the problem, and for many tables it takes a solve.
LATE = {"problem.many.problem": "solvers.many.meeting"}


def parsed():
    for path in sorted(ROOT.rglob("*.py")):
        name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        if name != "__init__":
            yield name, list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))


NODES = dict(parsed())


def imports(module):
    """Everything that a module imports, at its top or anywhere else."""
    for node in NODES[module]:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            # Only the checker, which must work under any package's name, has relative imports.
            assert node.level == 0 or module.startswith("proof"), f"{module} has a relative import"
            source = (
                f"dro_join.proof.{node.module or ''}".rstrip(".") if node.level else node.module
            )
            yield from (f"{source}.{alias.name}" for alias in node.names)


def own_imports(module):
    names = [name.removeprefix("dro_join.") for name in imports(module) if "dro_join." in name]
    found = {name if name in NODES else name.rpartition(".")[0] for name in names}
    return found - {module, LATE.get(module)}


def layer(module):
    return max((name for name in LAYERS if f"{module}.".startswith(f"{name}.")), key=len)


def test_data_flows_one_way():
    wrong = []
    for module in NODES:
        own = layer(module)
        allowed = MAY_IMPORT.get(own, LAYERS[: LAYERS.index(own) + 1])
        wrong += [(module, used) for used in own_imports(module) if layer(used) not in allowed]
    assert wrong == []


def test_no_import_circles():
    graph = {module: own_imports(module) for module in NODES}
    order = graphlib.TopologicalSorter(graph).static_order()
    assert set(order) == set(NODES)


def test_the_checker_imports_no_optimiser():
    banned = ("cvxpy", "ot", "numba", "clarabel", "ecos", "scs", "scipy.optimize")
    used = {name for module in NODES if layer(module) == "proof" for name in imports(module)}
    assert used
    assert [name for name in used if f"{name}.".startswith(tuple(f"{b}." for b in banned))] == []


def test_only_transport_and_pgd_call_pot():
    callers = {name for name in NODES if "ot" in imports(name) and layer(name) != "pgd"}
    assert callers == {"problem.transport.plans"}


def test_public_names():
    assert all(getattr(dj, name).__doc__ for name in dj.__all__)
    assert not set(dj.__all__) & {module.name for module in pkgutil.iter_modules([str(ROOT)])}


def test_public_functions_document_their_parameters_and_result():
    functions = {n: f for n in dj.__all__ if inspect.isfunction(f := getattr(dj, n))}
    assert len(functions) > 15
    for name, function in functions.items():
        signature = inspect.signature(function)
        wanted = {*signature.parameters, *["Returns"] * bool(signature.return_annotation)}
        assert wanted <= set(re.findall(r"\w+", function.__doc__)), name


@pytest.mark.parametrize("code", ["import dro_join", "import dro_join.cli as c; c.build_parser()"])
def test_start_up_is_light(code):
    check = "import sys; assert not {'numpy', 'scipy', 'cvxpy', 'pandas'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", f"{code}; {check}"], check=True)
