"""Next to a huge cell, such as a fill value, all the others look like rounding. They are not."""

from dataclasses import replace

import numpy as np
import pytest

import dro_join as dj
from dro_join.evidence.witness import Atoms, Witness
from tests.core.marks import first_is_quick, slow

pytestmark = pytest.mark.filterwarnings("ignore::dro_join.ConvergenceWarning")
FILLS = [1e16, *slow(1e6, 1e10, 1e13, 1e20, 9.97e36)]


def table(n=16):
    """Rows (x, a, y) whose label follows a₀ − a₁. The first two are of opposite classes."""
    rng = np.random.default_rng(0)
    x, a = rng.standard_normal((2, n, 2))
    y = np.sign(2 * (a[:, 0] - a[:, 1]) + rng.logistic(size=n))
    y[:2] = 1, -1
    return x, a, y


def same_rows(x, a, y, radius, kappa_a=np.inf, kappa_p=np.inf):
    auxiliary = dj.Auxiliary(x, a, radius=radius, kappa=kappa_a)
    return dj.JoinProblem(auxiliary, dj.Labeled(x, y, radius=radius, kappa=kappa_p))


@pytest.mark.parametrize("fill", FILLS)
@pytest.mark.parametrize("kappa", [np.inf, *slow(3)])
@first_is_quick("cells", [np.s_[:2], np.s_[0, 0], np.s_[:11]], ids=["few", "one", "most"])
def test_fill_values_cannot_hide_the_best_model(cells, kappa, fill):
    x, a, y = table()
    a[cells] = fill
    solution = dj.solve(
        same_rows(x, a, y, 0.01, kappa), dj.Matched(k=1), solver="fast", time_limit=0.3
    )
    reached = np.logaddexp(0, -y * (a[:, 0] - a[:, 1])).mean() + 0.01 * 2**0.5 / kappa
    assert solution.lower <= min(reached, solution.upper)


@pytest.mark.parametrize("fill", FILLS)
@pytest.mark.parametrize("error", [0, 1e-15, 2e-13])
def test_a_far_row_pays_for_no_flips(error, fill):
    x, a, y = table()
    x[0, 0] = fill
    problem = same_rows(x, a, y, 0.01, kappa_p=1)
    solution = dj.solve(problem, "relaxed", solver="fast", time_limit=0.01).branches["A"]
    i = np.tile(np.arange(16), 2)
    atoms = Atoms(i, i, 0 * i, np.repeat([1.0, -1.0], 16), None)
    coin = (Witness(atoms, np.full(32, (1 + error) / 32), np.full(32, 0.5)),)
    assert dj.verify(replace(solution, witness=coin)).lower < 0.6


@pytest.mark.parametrize("fill", [*FILLS, -1e20])
@pytest.mark.parametrize("p", [1, 2, 16, np.inf])
def test_a_far_row_makes_no_ties(p, fill):
    x, a, y = table()
    x[0, 0] = fill
    plan = dj.feasibility(replace(same_rows(x, a, y, 0), norm=p), dj.Matched(k=1)).plan
    assert plan.toarray() == pytest.approx(np.eye(16) / 16)


@first_is_quick("formulation", ["matched", "exact"])
def test_exactly_dependent_columns_are_certified(formulation):
    x, a, y = table(60)
    kinds = np.eye(3)[np.arange(60) % 3]
    a = np.column_stack([a, 0.25 * a[:, 0], (kinds - kinds.mean(0)) / kinds.std(0)])
    assert dj.solve(same_rows(x, a, y, 0.3), formulation, solver="fast").status == "optimal"


@pytest.mark.parametrize("formulation", ["exact", dj.Matched(k=1)])
def test_a_light_row_cannot_borrow_mass(formulation):
    """With a little more than its weight, the far row would cancel all the others' pull."""
    x, y = np.arange(5.0), np.array([1, -1, -1, 1, 1])
    a, weights = np.array([1, -1, -1, 1, -2.5e12]), [1, 1, 1, 1, 1e-20]
    auxiliary = dj.Auxiliary(x, a, radius=0, kappa=np.inf, weights=weights)
    labeled = dj.Labeled(x, y, radius=0, kappa=np.inf, weights=weights)
    solution = dj.solve(
        dj.JoinProblem(auxiliary, labeled, fit_intercept=False),
        formulation,
        solver="fast",
        time_limit=0.05,
    )
    solution = solution.branches.get("A", solution)
    i, move = np.arange(5), np.zeros((5, 1)) if formulation == "exact" else None
    mass, slope = np.append(np.full(4, 0.25), 4e-13), np.full(5, 0.5)
    slope[3] -= 4 * 4e-13 * 0.5 * 4 / 3  # so that x's entry of g is zero too
    mass[4] *= slope[:4].sum() / 2
    witness = Witness(Atoms(i, i, 0 * i, 1.0 * y, move), mass, slope)
    assert dj.verify(replace(solution, witness=(witness,))).lower < 0.01
