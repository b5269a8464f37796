"""Adding a loss as docs/architecture.md describes: the hinge with half the margin."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

import dro_join as dj
from dro_join.problem.losses import LOSSES, Loss
from dro_join.proof.arithmetic import sum_above
from dro_join.proof.losses import LOSS_BOUNDS, LossBounds
from tests.problems import small_join


@dataclass(frozen=True)
class HalfHinge(Loss):
    """f(t) = max over b in [0, 1] of b·t + b/2."""

    name = "half_hinge"

    def derivative(self, t):
        return 1.0 * (t > -0.5)

    def conjugate(self, b):
        return b / 2


class HalfHingeBounds(LossBounds):
    def f_above(self, t):
        return np.maximum(sum_above(t, 0.5), 0.0)

    def h_below(self, b):
        return (b * 0.5).lo

    def slope_at(self, t):
        return 1.0 * (t > -0.5)

    def tangent_point(self, b):
        return 0 * b - 0.5


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(LOSSES, "half_hinge", HalfHinge)
    monkeypatch.setitem(LOSS_BOUNDS, "half_hinge", HalfHingeBounds)


@pytest.mark.parametrize("solver", ["fast", "clarabel"])
def test_it_is_solved_stored_and_verified(solver, tmp_path):
    problem = small_join(0, n_a=5, n_p=4)
    found = dj.solve(replace(problem, loss="half_hinge"), "exact", solver=solver)
    dj.save(found, tmp_path / "found.json")
    assert found.status == "optimal"
    assert dj.verify(dj.load(tmp_path / "found.json")).valid
    hinge = dj.solve(replace(problem, loss="hinge"), "exact", solver="fast")
    assert found.upper == pytest.approx(hinge.upper / 2, abs=2e-6)
