"""Pair costs within a support, against every point of the grid that holds their maximisers."""

import numpy as np
import pytest

import dro_join as dj
from dro_join.solvers.presolve.game import Point
from tests.core.test_oracles import game_of, pair_costs
from tests.modeling import oracles
from tests.modeling.problems import random_general


def with_categories(rng, loss):
    """x is a number and one of four levels; a is one of three levels."""
    x = np.column_stack([rng.uniform(-1, 1, 9), np.eye(4)[rng.integers(4, size=9)]])
    a = np.eye(3)[rng.integers(3, size=5)]
    return dj.JoinProblem(
        dj.Auxiliary(x[:5], a, kappa=1.5, norm=1),
        dj.Labeled(x[5:], [1, -1, 1, -1], kappa=np.inf),
        norm=1,
        loss=loss,
        support=dj.Support(lower=-2, upper=2, categorical=[[1, 2, 3, 4], [5, 6, 7]]),
    ).with_slack(0.1)


@pytest.mark.parametrize("loss", ["logistic", "hinge", dj.Quantile(0.7), dj.Huber(0.5)], ids=str)
def test_a_pair_costs_what_its_best_point_of_the_support_does(loss):
    rng = np.random.default_rng(0)
    for _ in range(20):
        problem = with_categories(rng, loss)
        model, alpha = dj.Model(rng.normal(0, 2, 8), 0.3), rng.uniform(0.1, 1.5, 2)
        points = oracles.grid(problem)
        from_a, from_p = oracles.moving_costs(problem, points)
        gains = oracles.losses(problem, model, points) - alpha[0] * from_a[:, None]
        expected = (gains - alpha[1] * from_p).max(axis=2)

        game = game_of(problem)
        found = pair_costs(game, Point(game.frame.theta_of(model), alpha[None])).ravel()
        # The game holds its rows in another order.
        assert np.sort(found) == pytest.approx(np.sort(expected.ravel()), abs=1e-9)


def test_a_worst_case_at_a_level_that_neither_row_has_is_found():
    found = dj.solve(*random_general(2163))
    assert (found.status, dj.verify(found).valid) == ("optimal", True)
