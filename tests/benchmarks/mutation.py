"""Misprints that the tests must notice: python -m tests.benchmarks.mutation [NUMBER ...]

Each is planted in a copy of the package, one at a time. All of them can make a bound or a claim
false: those in ``proof/``, and those in stating a problem. A mutant that no test fails on survives.

They are listed by hand. A general tool's mutants are mostly harmless here, since they change a hint
or loosen a bound, and telling which would be the same work.
"""

import contextlib
import importlib.util
import io
import multiprocessing
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from tests.benchmarks.mutants import MUTANTS

ROOT = Path(__file__).parents[2]
# The README's tests that are tried, in order. The first need no solver, and are quick.
TESTS = [
    *(f"proof/test_{name}.py" for name in ("conditions", "rounding", "arithmetic", "documents")),
    "verification/test_stating.py",
    "proof/test_transplants.py",
    "formats",
    "many/test_bounds.py",
    "many/test_proof.py",
]
FIRST = {  # a mutant in these files goes to that test first, to save time
    "proof/test_rounding.py": ("arithmetic", "elementary", "screen", "correction"),
    "many/test_bounds.py": ("many/",),
    "many/test_proof.py": ("many/",),
    "proof/test_documents.py": ("neighbours", "verdict"),
    "verification/test_stating.py": ("arrays", "problem/", "storage/", "api/"),
}


class FirstFailure:
    """A pytest plugin that remembers the first test to fail."""

    name = None

    def pytest_runtest_logreport(self, report):
        self.name = self.name or (report.nodeid if report.failed else None)

    pytest_collectreport = pytest_runtest_logreport


def first_failure(copy, mutated):
    """Run the tests of the copy. This is a forked process, with the libraries already loaded."""
    for name in [name for name in sys.modules if name.split(".")[0] in ("tests", "dro_join")]:
        del sys.modules[name]
    os.chdir(copy)
    sys.path.insert(0, str(copy))
    plugin = FirstFailure()
    with contextlib.redirect_stdout(io.StringIO()):
        for one in sorted(TESTS, key=lambda one: not any(n in mutated for n in FIRST.get(one, ()))):
            if pytest.main(["-x", "--tb=no", "-m", "not slow", f"tests/{one}"], [plugin]):
                return plugin.name or one
    return None


def killer(copy, name, old, new):
    """The first test that fails with this mutant, if any."""
    path = copy / "dro_join" / name
    text = path.read_text(encoding="utf-8")
    if text.count(old) != 1:
        raise SystemExit(f"{name} has {old!r} {text.count(old)} times. Update the mutant.")

    def write(content):
        path.write_text(content, encoding="utf-8")
        Path(importlib.util.cache_from_source(path)).unlink(missing_ok=True)

    write(text.replace(old, new))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        found = pool.apply(first_failure, [copy, name])
    write(text)
    return found


def main():
    for library in ("flint", "ot", "pandas", "scipy.optimize", "scipy.spatial"):
        importlib.import_module(library)
    numbers, survivors = list(map(int, sys.argv[1:])) or range(len(MUTANTS)), 0
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder)
        for name in ("dro_join", "tests"):
            shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(ROOT / "setup.cfg", copy)
        if not sys.argv[1:] and (failed := killer(copy, *MUTANTS[0][:2], MUTANTS[0][1])):
            raise SystemExit(f"{failed} fails with no mutant.")
        for number in numbers:
            found = killer(copy, *MUTANTS[number])
            survivors += found is None
            print(number, MUTANTS[number][0], found or "SURVIVES", flush=True)
    print(f"{survivors} of {len(numbers)} survive.")
    return 1 if survivors else 0


if __name__ == "__main__":
    raise SystemExit(main())
