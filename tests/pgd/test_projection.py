import cvxpy as cp
import numpy as np
import pytest

from dro_join.pgd.objective import BranchObjective
from dro_join.pgd.projection import Projection
from tests.core.marks import first_is_quick
from tests.pgd.branches import branch


@first_is_quick("scaled", [False, True])
@pytest.mark.parametrize("orders", ["A", "P", "AA", "AP", "PA", "PP"])
def test_projection_agrees_with_cvxpy(orders, scaled):
    rng, fair = np.random.default_rng(0), len(orders) == 2
    given = branch(orders, fair=fair)
    objective = BranchObjective(given, np.zeros(2 + given.a.shape[1]))
    z, target, rules = cp.Variable(objective.size), cp.Parameter(objective.size), []
    for side, order in enumerate(orders):
        alpha_a, alpha_p = z[objective.prices[side]][0], z[objective.prices[side]][1]
        small, large = (alpha_a, alpha_p) if order == "A" else (alpha_p, alpha_a)
        c_bar = given.fairness.c[side].max() if fair else 1
        rules += [small >= 0, small <= large, c_bar * cp.norm(z[:2]) <= alpha_a + alpha_p]
        rules += [] if fair else [cp.norm(z[2:4]) <= given.kappa[0] * alpha_a]
    unit = rng.uniform(0.3, 3, z.size) if scaled else np.ones(z.size)
    unit[1], unit[3] = unit[0], unit[2]
    program = cp.Problem(cp.Minimize(cp.sum_squares((z - target) / unit)), rules)
    project = Projection(objective, unit)
    apex = np.where(np.arange(z.size) < objective.theta.stop, 0.1, -50.0)
    points = rng.standard_normal((25, z.size)) * 10 ** rng.uniform(-1, 1, (25, z.size))
    for target.value in [apex, 0 * apex, *points]:
        least = program.solve("CLARABEL", tol_gap_abs=1e-10, tol_gap_rel=1e-10)
        found = project(target.value)
        assert found == pytest.approx(z.value, abs=1e-3)
        assert np.sum(((found - target.value) / unit) ** 2) == pytest.approx(least, 1e-8, 1e-6)
    assert not project(apex)[:2].round(12).any()
