"""Kernels compile once, say so, and do without a cache that is broken."""

import os
import subprocess
import sys

import pytest

from dro_join.threads import allowed_threads

KERNEL = """
import numpy as np
from dro_join.solvers.potentials import Elimination

system = Elimination(np.array([[0, 2], [1, 2], [1, 3]]), np.ones(3), np.array([0, 2, 4]), 0.0)
print((system.incidence @ system.solve(np.array([1.0, 5, 3, 3]))).round(9).tolist())
"""


def run(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


@pytest.mark.slow
def test_a_kernel_compiles_once_and_survives_a_damaged_cache(tmp_path):
    runs = [run(KERNEL, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2)]
    for path in tmp_path.rglob("*.nb?"):
        path.write_bytes(path.read_bytes()[:40])
    runs.append(run(KERNEL, NUMBA_CACHE_DIR=str(tmp_path)))
    assert [one.stdout for one in runs] == ["[1.0, 2.0, 3.0]\n"] * 3
    assert ["compiling" in one.stderr for one in runs] == [True, False, True]


def test_a_fixed_plan_does_not_load_numba():
    code = """
import sys, dro_join as dj
problem = dj.JoinProblem(dj.Auxiliary([-1, 0, 1], [0, 1, 1]), dj.Labeled([-1, 1], [0, 1]))
found = dj.solve(problem.with_slack(0.1, formulation="matched"), "matched", solver="fast")
print(found.status, "numba" in sys.modules)
"""
    assert run(code).stdout == "optimal False\n"


@pytest.mark.parametrize("name", ["OMP_NUM_THREADS", "NUMBA_NUM_THREADS"])
def test_a_limit_on_threads_is_kept(monkeypatch, name):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    assert allowed_threads() == 16
    monkeypatch.setenv(name, "3")
    assert allowed_threads() == 3
