from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import dro_join as dj
from tests.core import oracles
from tests.core.marks import first_is_quick
from tests.problems import small_fair, small_join


def check_adversary(problem, model, weight=lambda a, y: 1.0):
    result = dj.worst_case(problem, model)
    table = result.distribution
    assert result.status == "optimal"
    assert table.mass.min() >= 0
    assert table.mass.sum() == pytest.approx(1, abs=1e-12)
    reached = oracles.distances_to_tables(problem, table.x, table.a, table.y, table.mass)
    assert np.all(np.array(reached) <= np.array(problem.radii) + 1e-8)
    losses = weight(table.a, table.y) * oracles.log_loss(model, table.x, table.a, table.y)
    assert result.lower - 2e-7 <= table.mass @ losses <= result.upper
    return table


@pytest.mark.parametrize("norm", [1, 2, 3, np.inf])
@first_is_quick("slack", [0.0, 0.05, 3.0])
@first_is_quick("seed", range(2))
def test_adversary_lies_in_both_balls_and_attains_the_value(seed, slack, norm):
    problem = small_join(seed, slack)
    problem = replace(problem, auxiliary=replace(problem.auxiliary, norm=norm, kappa=0.3 + seed))
    check_adversary(problem, dj.Model(np.random.default_rng(seed).standard_normal(4), 0.3))


@pytest.mark.parametrize("slack", [0.05, 3.0])
def test_fair_adversary_has_the_rates(slack):
    problem = small_fair(0, slack).with_rates()
    weight = partial(oracles.fair_weight, problem, eta=problem.eta)
    table = check_adversary(problem, dj.Model([0.8, 0.4, -0.3], 0.1), weight)
    rates = [table.mass[(table.a[:, 0] == group) & (table.y > 0)].sum() for group in (0, 1)]
    assert rates == pytest.approx(problem.rates, abs=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_grid_approaches_the_value_from_below(seed):
    problem = small_join(seed, 0.05, n_a=3, n_p=3, m2=0)
    model = dj.Model([0.9, -0.5], 0.2)
    result, loss = dj.worst_case(problem, model), partial(oracles.log_loss, model)
    grids = [oracles.plane(7, 4.0), oracles.plane(25, 4.0), oracles.plane(49, 4.0)]
    grids.append(np.vstack([grids[0], result.distribution.x]))
    short = [result.upper - oracles.grid_maximum(problem, grid, loss) for grid in grids]
    assert short[0] > short[1] > 2 * short[2] > 0
    assert -1e-8 <= short[3] <= 2e-6


def test_scikit_learn_model():
    problem = small_join(0, m2=0)
    fitted = LogisticRegression().fit(problem.labeled.x, problem.labeled.y)
    same = dj.Model(fitted.coef_[0], fitted.intercept_[0])
    assert dj.worst_case(problem, fitted).upper == dj.worst_case(problem, same).upper
    assert same.predict_proba(problem.labeled.x) == pytest.approx(
        fitted.predict_proba(problem.labeled.x)[:, 1]
    )


def test_branch_p_of_a_given_model_may_be_cheapest_at_equal_alphas():
    auxiliary = dj.Auxiliary(x=[-2, 2], a=[-1, 1], radius=0.6)
    labeled = dj.Labeled(x=[-1, 1], y=[-1, 1], kappa=np.inf, radius=0.6)
    found = dj.evaluate(dj.JoinProblem(auxiliary, labeled), dj.Model([0.5, 1.0]), "matched")
    # Both pairs have d = 1 and the margin 2 at xᵢ, and α = (1, 1) is in the cone.
    by_hand = 0.6 + 0.6 + np.log1p(np.exp(-2)) - 1
    assert by_hand - 1e-7 <= found.solution.branches["P"].lower <= by_hand
