"""Each oracle against a search over points, and its curvature against differences."""

import json
from dataclasses import replace

import numpy as np
import pytest

import dro_join as dj
from dro_join.evidence.witness import Task
from dro_join.monitor import Monitor
from dro_join.solvers.oracles import oracle_at, pairs
from dro_join.solvers.oracles.curvature import Curvature
from dro_join.solvers.presolve.game import Point
from dro_join.solvers.presolve.two_tables import presolve
from tests.problems import CASES, small_fair, small_join


def game_of(problem, formulation=None, *given):
    return next(iter(presolve(problem, formulation or dj.Exact(), *given).values())).game


def random_point(game, rng):
    theta = rng.standard_normal(len(game.free_theta)) if game.model is None else game.origin.theta
    prices = rng.uniform(0.2, 1.5, (len(game.sides), len(game.budget)))
    return game.into_cone(Point(theta, prices), margin=0.05)


def pair_costs(game, point):
    """Every Cᵢⱼ, from one separation for each column with the others priced out."""
    (n_a, n_p), oracle = map(len, game.masses), oracle_at(game, 0, point)
    columns = [np.append(np.zeros(n_a), 1e6 * (np.arange(n_p) != j)) for j in range(n_p)]
    return np.array([oracle.separate(psi, np.inf, Monitor())[0] for psi in columns]).T


@pytest.mark.parametrize("case", json.loads((CASES / "pairs" / "suprema.json").read_text()))
def test_known_supremum(case):
    w, x_i, x_j = (np.array(case[name]) for name in ("w", "x_i", "x_j"))
    labeled = dj.Labeled([x_j, x_j], [-1, 1], radius=1, kappa=np.inf)
    game = game_of(dj.JoinProblem(dj.Auxiliary([x_i], None, radius=1), labeled))
    alpha = np.array([[case["alpha_a"], case["alpha_p"]]])
    point = Point(game.frame.theta_of(dj.Model(w, case["c"])), alpha)
    assert pair_costs(game, point)[0, 0] == pytest.approx(case["value"], abs=1e-7)


def join(**options):
    problem = small_join(0, n_a=4, n_p=3)
    if "loss" in options and options["loss"] != "hinge":
        options["labeled"] = replace(problem.labeled, y=[0.3, -1.0, 2.0])
    return replace(problem, **options)


FAIR, MODEL = small_fair(0, n_a=4, n_p=4, eta=0.0).with_rates(), dj.Model([0.9, -0.6, 0.3], 0.2)
GAMES = {
    "logistic": game_of(join()),
    "huber": game_of(join(loss=dj.Huber(0.7))),
    "quantile": game_of(join(loss=dj.Quantile(0.3))),
    "1-norm": game_of(join(norm=1)),
    "3-norm": game_of(join(norm=3, loss="hinge")),
    "inf-norm": game_of(join(norm=np.inf, loss="absolute")),
    "fair": game_of(replace(FAIR, eta=0.05, use_group=True)),
    "log-probability": game_of(FAIR, None, MODEL, Task("log_probability", 1)),
    "rate": game_of(FAIR, None, MODEL, Task("true_positive_rate", -1)),
}


@pytest.mark.parametrize("name", GAMES)
def test_no_point_beats_a_pairs_cost_and_its_atom_attains_it(name):
    game, rng = GAMES[name], np.random.default_rng(0)
    for _ in range(4):
        point = random_point(game, rng)
        oracle, costs = oracle_at(game, 0, point), pair_costs(game, point)
        rows = rng.integers([*map(len, game.masses)], size=(20_000, 2))
        option, move = (
            rng.integers(len(oracle.direction), size=20_000),
            rng.normal(0, 2, (20_000, 2)),
        )
        trials = oracle.atoms(rows, option, move + rng.random((20_000, 1)) * oracle.span(rows))
        assert np.all(trials.net(game, 0, point) <= costs[*rows.T] + 1e-9)

        worst, found = oracle.separate(np.zeros(len(game.mass)), np.inf, Monitor())
        atoms = oracle.maximisers(found.rows, found.option, found.hint)
        assert worst == pytest.approx(costs.max(axis=1), abs=1e-9)
        assert np.all(atoms.net(game, 0, point) >= found.excess - 1e-9)


@pytest.mark.parametrize("formulation", [dj.Relaxed(), dj.Exact()])
def test_passing_over_the_pairs_in_parts_finds_the_same_options(monkeypatch, formulation):
    game, rng = game_of(small_join(0, n_a=90, n_p=20), formulation), np.random.default_rng(0)
    oracle, psi = oracle_at(game, 0, random_point(game, rng)), rng.normal(0, 0.1, 110)
    worst, whole = oracle.separate(psi, 1.0, Monitor())
    monkeypatch.setattr(pairs, "THREADED_PAIRS", 0)
    monkeypatch.setattr(pairs, "BLOCK", 100)
    in_parts = oracle.separate(psi, 1.0, Monitor())
    assert np.array_equal(worst, in_parts[0])
    assert np.array_equal(whole.rows, in_parts[1].rows)


@pytest.mark.parametrize("options", [{}, {"loss": "hinge"}, {"loss": "hinge", "norm": 3}], ids=str)
def test_curvature_is_the_missing_hessian(options):
    game = game_of(replace(small_join(0, n_a=30, n_p=20, m1=3), **options))
    point = Point(np.array([0.5, 0.4, -0.3, 0.2, 0.1, 0]), np.array([[1, 1.1]]))
    oracle = oracle_at(game, 0, point)
    found = oracle.separate(np.zeros(50), np.inf, Monitor())[1]
    atoms = oracle.maximisers(found.rows, found.option, found.hint)

    def slopes(cuts, at):
        return cuts.losses(game, cuts.gradient @ at.theta + cuts.target)[1]

    def gradient(cuts, at):
        return np.append(slopes(cuts, at) @ cuts.gradient, -cuts.spend.sum(axis=0))

    missing = []
    for at in map(point.at, point.vector + 1e-6 * np.eye(8)):
        moved = oracle_at(game, 0, at).maximisers(found.rows, found.option, found.hint)
        missing.append((gradient(moved, at) - gradient(atoms, at)) / 1e-6)
    curvature = Curvature(oracle, atoms, slopes(atoms, point), np.arange(len(atoms)), np.eye(2))
    size = np.abs(missing).max()
    assert size > 1
    assert curvature.hessian(np.ones(len(atoms))) == pytest.approx(
        np.array(missing), abs=0.01 * size
    )
