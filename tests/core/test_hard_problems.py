"""Generated problems on which the run once stopped short, each for a cause of its own."""

import numpy as np
import pytest

import dro_join as dj
from dro_join.solvers.interior.run import ITERATIONS
from tests.core.degenerate import answer, degenerate
from tests.core.marks import first_is_quick
from tests.core.medium import medium
from tests.problems import random_join

pytestmark = pytest.mark.filterwarnings("ignore::dro_join.errors.ConstantModelWarning")


def closes(problem, formulation):
    found = dj.solve(problem, formulation, solver="fast")
    return found.status == "optimal" and dj.verify(found).valid


@pytest.mark.parametrize(
    "seed",
    [
        3213,  # the path's end is reached before the residuals have gone
        4776,  # a held atom is violated before the step, which is then not to blame
    ],
)
def test_small_joins(seed):
    assert closes(random_join(seed, "exact"), "exact")


@pytest.mark.parametrize("seed", [3014, 5238, 8776])
def test_little_mass_sent_far_is_followed(seed):
    """Its atom binds. As cuts, such atoms need so many steps that rounding decides the outcome."""
    problem = random_join(seed, "exact")
    nudged = (problem.with_radii(*np.multiply(problem.radii, 1 + k * 1e-12)) for k in range(5))
    found = [dj.solve(one, "exact", solver="fast") for one in nudged]
    assert {one.status for one in found} == {"optimal"}
    assert all(dj.verify(one).valid for one in found)
    assert np.median([len(one.history["step"]) for one in found]) < ITERATIONS / 3


@pytest.mark.parametrize("seed", [27, 515])
def test_a_branch_that_starts_thousands_above_its_optimum(seed):
    found, _ = answer(*degenerate(seed), solver="fast")
    assert {branch.status for branch in found.branches.values()} == {"optimal"}


@first_is_quick(
    ("seed", "formulation"),
    [
        (28, "exact"),  # one step violates a hundred atoms that are not held
        (253, "relaxed"),  # γ and the potentials can drift together at no gain
        (105, "exact"),  # θ is 0, and the atoms that bound α are nobody's nearest
        (246, "exact"),  # real labels on tied rows: some atom is always near
        (74, "relaxed"),  # on one shared column most plans tie
    ],
)
def test_medium_problems(seed, formulation):
    assert closes(medium(seed, formulation), formulation)


@first_is_quick("seed", range(60))
def test_degenerate_problems(seed):
    found, solutions = answer(*degenerate(seed))
    assert {solution.status for solution in solutions} == {"optimal"}
    assert dj.verify(found).valid


@pytest.mark.parametrize("seed", [141, 703, 862])
def test_the_rates_have_ranges_at_a_slack_near_zero(seed):
    problem, formulation, *_ = degenerate(seed)
    found = dj.feasibility(problem, formulation)
    for rate, (low, high) in zip(found.rates, found.rate_ranges, strict=True):
        assert low - 1e-9 <= rate <= high + 1e-9
