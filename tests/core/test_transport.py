import numpy as np
import ot
import pytest
from scipy.spatial.distance import cdist

import dro_join as dj
from dro_join.monitor import Monitor
from dro_join.problem.transport import plans
from tests.problems import small_join, tables


@pytest.mark.parametrize("scale", [1e-15, 1.0, 1e15])
def test_negative_and_badly_scaled_values(scale):
    half, value = np.array([0.5, 0.5]), scale * np.array([[10.0, 11.0], [12.0, 10.0]])
    i, j = np.divmod(np.arange(4), 2)
    for plan, _ in (
        plans.dense_plan(half, half, value),
        plans.sparse_plan(half, half, i, j, value.ravel()),
    ):
        assert (plan.i.tolist(), plan.j.tolist()) == ([0, 1], [1, 0])
    with pytest.raises(plans.TransportError):
        plans.dense_plan(half, half, value * np.nan)


@pytest.mark.parametrize("p", [1, 2, np.inf])
@pytest.mark.parametrize("tied", [False, True])
def test_generated_plan_is_the_dense_one(monkeypatch, p, tied):
    left, _, right, _ = tables(0, 300, 200)
    left, right = (left.round(), right.round()) if tied else (left, right + 3)
    u, v = (np.random.default_rng(0).dirichlet(np.ones(n)) for n in (300, 200))
    d = cdist(left, right, "minkowski", p=p)
    monkeypatch.setattr(plans, "DENSE_PAIRS", 1000)
    plan, _ = plans.closest_plan(left, right, u, v, p, Monitor())
    assert plan.mass @ d[plan.i, plan.j] == pytest.approx(ot.emd2(u, v, d), rel=1e-12)
    assert np.bincount(plan.j, plan.mass) == pytest.approx(v, abs=1e-14)


@pytest.mark.parametrize("k", [1, 3, 50])
@pytest.mark.parametrize("p", [1, 2, 40])
def test_matched_plan_keeps_every_tie(k, p):
    x_a, a, x_p, y = tables(0, 40, 25)
    x_a, x_p = 0.1 * x_a.round() + 1e3, 0.1 * x_p.round() + 1e3  # tied only up to rounding
    u, d = np.arange(40) % 3, cdist(x_a, x_p, "minkowski", p=p)
    d[u == 0] = np.inf
    near = d <= np.sort(d, axis=1)[:, [min(k, 25) - 1]] + 1e-10
    near |= d <= np.sort(d, axis=0)[min(k, 40) - 1] + 1e-10
    problem = dj.JoinProblem(dj.Auxiliary(x_a, a, weights=u), dj.Labeled(x_p, y), norm=p)
    expected = near * u[:, None]
    plan = dj.feasibility(problem, dj.Matched(k=k)).plan.toarray()
    assert plan == pytest.approx(expected / expected.sum(), abs=1e-15)


def test_own_plan():
    problem = small_join(0)
    plan = dj.feasibility(problem, "matched").plan
    expected = dj.solve(problem, "matched").value
    for given in (plan, 7 * plan.toarray()):
        assert dj.solve(problem, dj.Matched(plan=given)).value == pytest.approx(expected, abs=1e-6)


def test_with_slack():
    problem = small_join(0).with_radii(3, 1).with_slack(0.2)
    assert problem.radii[0] == pytest.approx(3 * problem.radii[1])
    assert dj.feasibility(problem).slack == pytest.approx(0.2)
    assert dj.feasibility(problem.with_slack(0)).slack == 0
    assert not dj.feasibility(problem.with_radii(0.01, 0.01)).feasible
    matched = problem.with_slack(0.2, formulation="matched")
    assert dj.feasibility(matched, "matched").slack == pytest.approx(0.2)


@pytest.mark.filterwarnings("ignore::dro_join.ConvergenceWarning")
def test_light_rows_get_their_own_weights_to_a_rounding():
    u, v = [3.1e-6, 1.0], [1.46e-5, 8.87e-5, 1.0]
    tables = dj.Auxiliary([-1, 1], None, weights=u), dj.Labeled([0, 0.1, 1], [-1, 1, 1], weights=v)
    problem = dj.JoinProblem(*tables)
    plan = dj.feasibility(problem).plan.toarray()
    assert plan.sum(axis=1) == pytest.approx(problem.auxiliary.mass, rel=1e-14, abs=0)
    assert plan.sum(axis=0) == pytest.approx(problem.labeled.mass, rel=1e-14, abs=0)
    assert dj.verify(dj.worst_case(problem.with_slack(0), dj.Model([1.0]))).valid


def test_tied_rows_with_real_labels_get_a_sparse_plan():
    x_a, a, x_p, y = tables(0, 60, 50, 1, 1)
    x_a, x_p, y = np.sign(x_a), np.sign(x_p), y + x_p[:, 0]
    problem = dj.JoinProblem(dj.Auxiliary(x_a, a), dj.Labeled(x_p, y), loss="absolute")
    found = dj.feasibility(problem)
    assert found.plan.nnz < 60 + 50
    assert found.distance == pytest.approx(abs(x_a.mean() - x_p.mean()))
