from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import optimize

import dro_join as dj
from tests.core import oracles
from tests.core.marks import first_is_quick
from tests.problems import load_case, small_fair

METRICS = ["log_probability", "true_positive_rate"]
each = pytest.mark.parametrize("formulation", ["relaxed", "matched", "exact"])


def tiny(m1, seed=0, slack=0.08):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1.5, 1.5, (4, m1))
    both = dj.Auxiliary(x, [0, 1, 0, 1]), dj.Labeled(x + rng.normal(0, 0.3, x.shape), [1, 1, -1, 1])
    return dj.FairProblem(*both, eta=0.1, rates=(0.27, 0.47)).with_slack(slack)


@first_is_quick("seed", range(2))
def test_worst_case_agrees_with_the_grid(seed):
    problem, model = tiny(1, seed), dj.Model([1.3, -0.4], 0.2)

    def gain(x, a, y):
        return oracles.fair_weight(problem, a, y, problem.eta) * oracles.log_loss(model, x, a, y)

    found, result = (
        oracles.grid_maximum(problem, oracles.line(101), gain),
        dj.worst_case(problem, model),
    )
    assert result.lower - 1e-4 <= found <= result.upper + 1e-8


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("m1", "seed"), [(1, 0), (1, 1), (2, 0)])
@pytest.mark.slow
def test_audit_agrees_with_the_grid(metric, m1, seed):
    problem = tiny(m1, seed)
    model = dj.Model([1.3, *[0.0] * (m1 - 1), -0.4], 0.2)
    grid = oracles.line(401) if m1 == 1 else oracles.plane(25, 2.0)
    # Each group's boundary, from either side.
    edges = [(0.4 * g - 0.2) / 1.3 + side for g in (0, 1) for side in (-1e-7, 1e-7)]
    along = np.linspace(-2, 2, 81 if m1 == 2 else 1)
    grid = np.vstack([grid, [[edge, other][:m1] for edge in edges for other in along]])
    result, terms = (
        dj.audit(problem, model, metric=metric),
        partial(oracles.gap_terms, problem, model, metric),
    )
    high = oracles.grid_maximum(problem, grid, terms)
    low = -oracles.grid_maximum(problem, grid, lambda *point: -terms(*point))
    assert result.status == "optimal"
    assert dj.verify(result).valid
    assert result.low - 1e-7 <= low < high <= result.high + 1e-7
    assert max(low - result.low, result.high - high) < (2e-4 if m1 == 1 else 1e-2)


@pytest.mark.parametrize("metric", METRICS)
@first_is_quick("seed", range(4))
def test_any_joint_table_within_the_radii_is_inside_the_interval(metric, seed):
    rng, base = np.random.default_rng(seed), small_fair(seed, n_a=12, n_p=12)
    x = base.auxiliary.x + rng.normal(0, 0.1, (12, 2))
    a, y, mass = base.auxiliary.a.copy(), np.resize([1.0, 1.0, -1.0], 12), np.full(12, 1 / 12)
    a[:2, 0] = 0, 1
    base = replace(base, labeled=dj.Labeled(x + rng.normal(0, 0.1, x.shape), y))
    radii = oracles.distances_to_tables(base, x, a, y, mass)
    rates = [mass[(a[:, 0] == group) & (y > 0)].sum() for group in (0, 1)]
    problem = replace(base, eta=0.0, rates=rates).with_radii(*radii)
    model = dj.Model(rng.standard_normal(3), 0.1)
    result = dj.audit(problem, model, metric=metric, tol=1e-4)
    assert result.low <= mass @ oracles.gap_terms(problem, model, metric, x, a, y) <= result.high


@pytest.mark.slow
def test_audit_widens_with_slack_and_flags_a_vacuous_interval():
    problem, model = small_fair(0), dj.Model([0.8, 0.5], 0.1)
    path = dj.audit_path(problem, model, [0, 0.01, 1.0], metric="true_positive_rate")
    assert [audit.slack for audit in path] == pytest.approx([0, 0.01, 1.0])
    assert np.diff([audit.high - audit.low for audit in path]).min() > 0
    assert [path[0].vacuous, path[-1].vacuous] == [False, True]
    assert "vacuous" in str(path[-1])
    assert "not a confidence interval" in str(path[0])


@first_is_quick("intercept", [-1.0, 0.0, 1.0])
def test_constant_model_has_no_gap(intercept):
    for metric in METRICS:
        result = dj.audit(small_fair(0), dj.Model([0, 0], intercept), metric=metric)
        assert -1e-6 <= result.low <= 0 <= result.high <= 1e-6


@pytest.mark.slow
def test_bootstrap_is_wider_and_repeatable():
    problem, model = small_fair(0, 0.01, n_a=30, n_p=20), dj.Model([0.8, 0.5], 0.1)
    point = dj.audit(problem, model)
    one, two = (dj.bootstrap_audit(problem, model, resamples=8, seed=1) for _ in range(2))
    assert one.high - one.low > point.high - point.low
    assert one.lows.tolist() == two.lows.tolist()


@first_is_quick("formulation", ["matched", "relaxed", "exact"])
def test_signs(formulation):
    problem, _ = load_case("fair_blind")

    def solve(**changes):
        return dj.solve(replace(problem, **changes), formulation, solver="fast")

    assert solve(eta=0, two_sided=True).value == pytest.approx(solve(eta=0).value, abs=2e-6)
    both = solve(two_sided=True)
    assert both.upper >= max(solve().lower, solve(eta=-problem.eta).lower)
    assert both.model.theta[-1] == 0
    assert len(both.sides) == 2


@each
def test_default_rates_ignore_row_order_and_are_shown(formulation):
    base, rng = small_fair(0, n_a=30, n_p=20), np.random.default_rng(0)
    left, right, found = base.auxiliary, base.labeled, []
    for _ in range(3):
        i, j = rng.permutation(30), rng.permutation(20)
        both = (
            dj.Auxiliary(left.x.round()[i], left.a[i]),
            dj.Labeled(right.x.round()[j], right.y[j]),
        )
        problem = dj.FairProblem(*both, eta=0.05).with_slack(0.1, formulation=formulation)
        found.append(dj.feasibility(problem, formulation).rates)
    assert found[0] == found[1] == found[2]
    solution = dj.solve(problem, formulation, solver="fast")
    assert solution.rates == found[0]
    assert f"{found[0][0]:.6g}" in str(solution)


@first_is_quick("seed", range(3))
def test_rate_ranges_agree_with_the_full_lp(seed):
    problem = small_fair(seed, 0.05, n_a=6, n_p=5, m1=1).with_rates()
    free = dj.JoinProblem(problem.auxiliary, problem.labeled)  # the same balls, with no rates
    for group, (low, high) in enumerate(dj.feasibility(problem).rate_ranges):

        def rate(x, a, y, sign, group=group):
            return sign * ((a[:, 0] == group) & (y > 0))

        found = [
            oracles.grid_maximum(free, np.zeros((0, 1)), partial(rate, sign=s)) for s in (-1.0, 1.0)
        ]
        assert (low, high) == pytest.approx((-found[0], found[1]), abs=1e-8)


@first_is_quick("seed", range(6))
def test_feasibility_agrees_with_the_full_lp(seed):
    base, rng = small_fair(seed, 0.15, n_a=6, n_p=5, m1=1, eta=0.0), np.random.default_rng(seed)
    problem = replace(base, rates=base.with_rates().rates + rng.uniform(-0.1, 0.1, 2))
    reachable = oracles.grid_maximum(problem, np.zeros((0, 1)), lambda x, a, y: 0 * y) is not None
    assert dj.feasibility(problem).feasible == reachable
    if reachable:
        assert dj.solve(problem, "exact", solver="fast").status == "optimal"
    else:
        with pytest.raises(dj.InfeasibleError, match="cannot be reached"):
            dj.solve(problem, "exact")


def test_a_failed_lp_is_not_called_infeasible(monkeypatch):
    failed = optimize.OptimizeResult(status=4, message="Numerical difficulties.")
    monkeypatch.setattr(optimize, "linprog", lambda *_, **__: failed)
    with pytest.raises(dj.InputError, match="unknown, since its LP failed"):
        dj.solve(tiny(1), "matched")


def test_a_huge_kappa_only_forbids_its_flips():
    base = small_fair(0, 0.3, eta=0.0).with_rates()
    rates = np.add(base.rates, [0.01, -0.01])  # within reach by flipping groups
    problem = replace(base, labeled=replace(base.labeled, kappa=1e30), rates=rates)
    assert dj.feasibility(problem).feasible


def test_errors():
    base = small_fair(0)
    left, right = base.auxiliary, base.labeled
    for a, message in [
        (2 * left.a, "binary"),
        (0 * left.a, "only group 0"),
        (left.x, "one column"),
    ]:
        with pytest.raises(dj.InputError, match=message):
            dj.FairProblem(replace(left, a=a), right, eta=0.1)
    with pytest.raises(dj.InputError, match="NaN"):
        replace(left, a=np.where(left.a, np.nan, 0))
    with pytest.raises(dj.InputError, match=r"between -0\.2 and 0\.3"):
        replace(base, eta=0.3, rates=(0.2, 0.3))
    with pytest.raises(dj.InputError, match=r"between -0\.2 and 0\.2"):
        replace(base, eta=0.25, rates=(0.2, 0.3), two_sided=True)
    with pytest.raises(dj.InputError, match="eta must lie strictly between"):
        dj.solve(replace(base, eta=0.9), "matched")
    x = np.arange(4.0)
    apart = dj.FairProblem(dj.Auxiliary(x, x > 1), dj.Labeled(x, x > 1), eta=0.1).with_slack(0.1)
    with pytest.raises(dj.InputError, match="Group 0 has no positives"):
        dj.solve(apart, "matched")
