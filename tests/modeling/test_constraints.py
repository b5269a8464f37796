"""Whether constraints on θ can be met does not depend on their units."""

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint

import dro_join as dj
from dro_join.problem.constraints import as_constraints


def interior(*given, width=2):
    constraints = as_constraints(list(given), width)
    point = constraints.interior(np.ones(width, dtype=bool))
    assert constraints.hold(point)
    return point


@pytest.mark.parametrize("unit", [1e-90, 1e-10, 1e-9, 1e15, 1e90])
def test_the_unit_of_a_row_does_not_move_the_point(unit):
    plain = interior(LinearConstraint([[1, 1]], lb=1))
    assert interior(LinearConstraint([[unit, unit]], lb=unit)) == pytest.approx(plain)


@pytest.mark.parametrize(
    "given",
    [
        [LinearConstraint([[1, 1e-10]], lb=1), Bounds(ub=[0, np.inf])],
        [LinearConstraint([[1, 1]], 1e-12, 2e-12)],
        [LinearConstraint([[1, 1]], lb=1e25)],
        [LinearConstraint([[1, 1]], 1 - 1e-8, 1 + 1e-8)],
    ],
    ids=["a tiny entry", "tiny limits", "a huge limit", "a narrow range"],
)
def test_a_point_is_found(given):
    assert np.isfinite(interior(*given)).all()


def test_a_loose_limit_leaves_the_point_near_zero():
    assert np.abs(interior(LinearConstraint([[1, 1]], 0, 1e12))).max() < 2


@pytest.mark.parametrize("seed", range(20))
def test_random_polytopes_in_random_units(seed):
    rng = np.random.default_rng(seed)
    matrix, inside = rng.normal(size=(6, 4)), rng.normal(size=4)
    rows, columns = 10.0 ** rng.uniform(-20, 20, (6, 1)), 10.0 ** rng.uniform(-12, 12, 4)
    value, scaled = matrix @ inside, rows * matrix * columns
    within = LinearConstraint(scaled, rows[:, 0] * (value - 0.01), rows[:, 0] * (value + 0.01))
    interior(within, width=4)
    beyond = LinearConstraint(matrix.sum(axis=0) * columns, lb=value.sum() + 0.1)
    with pytest.raises(dj.InputError, match="contradict"):
        interior(within, beyond, width=4)


@pytest.mark.parametrize("unit", [1e-12, 1, 1e18])
def test_a_hidden_equality_is_not_called_a_contradiction(unit):
    with pytest.raises(dj.InputError, match="allow a small range"):
        interior(LinearConstraint([[1, 1]], lb=unit), LinearConstraint([[2, 2]], ub=2 * unit))


def test_a_row_on_fixed_coefficients_holds_or_contradicts():
    assert interior(Bounds(1, 1), LinearConstraint([[1, 1]], ub=2)).tolist() == [1, 1]
    with pytest.raises(dj.InputError, match="contradict"):
        interior(Bounds(1, 1), LinearConstraint([[1, 1]], ub=1))
