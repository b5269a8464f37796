"""Each rounding goes the safe way. Where it is too small to see, the test makes it large."""

from fractions import Fraction

import numpy as np
import pytest
from flint import arb

import dro_join as dj
from dro_join.evidence.witness import Task
from dro_join.proof import arithmetic, cells, check, cone, correction, elementary, screen, upper
from dro_join.proof.adversary import Located, mean_above
from dro_join.proof.arithmetic import Interval, Unproved
from dro_join.proof.evidence import Prices
from dro_join.proof.geometry import Euclidean, distances
from dro_join.proof.losses import LOSS_BOUNDS
from tests.problems import small_fair, small_join
from tests.proof import oracle
from tests.proof.documents import document, join_of
from tests.proof.test_arithmetic import exact, holds, solved


@pytest.mark.parametrize("n", [0, 1, 7, 10**6])
def test_gamma_covers_its_roundings_and_one_more(n):
    u = Fraction(1, 2**53)
    assert Fraction(arithmetic.gamma(n)) >= (n + 1) * u / (1 - (n + 1) * u)


def test_the_logistic_loss_is_bounded_where_its_taylor_polynomial_is_below_it():
    t = -(np.arange(560, 620) + 0.499) / 256  # the fourth derivative peaks near −2.3
    with oracle.precise():
        pairs = zip(elementary.softplus_above(t).tolist(), t.tolist(), strict=True)
        assert all(bound > arb(v).exp().log1p() for bound, v in pairs)


def test_a_short_sum_is_enclosed():
    assert holds(Interval.of(np.array([1.0, 1e-30])).sum(), 1 + Fraction(1e-30))


def test_a_distance_counts_the_rounding_of_a_move_that_cancels():
    point = Located(np.array([[1e16]]), np.array([[-1e16]]))  # exactly 0
    assert point.distance_above(np.array([[0.75]]), 2) >= 0.75


def test_a_sum_of_a_rows_part_and_a_columns_is_a_bound():
    a, b = np.random.default_rng(0).normal(size=(2, 200))
    parts, k = (Interval.of(a), Interval.of(b)), np.arange(200)
    found = Interval(cells.Sum.below(*parts).at(k, k), cells.Sum.above(*parts).at(k, k))
    assert holds(found, exact(a) + exact(b))


@pytest.mark.parametrize("factor", [0.9, 3.0])
def test_a_poor_inverse_gives_a_true_enclosure_or_none(factor, monkeypatch):
    a, g, inverse = np.array([[2.0, 1], [1, 3]]), np.array([1.0, -2]), np.linalg.inv
    monkeypatch.setattr(np.linalg, "inv", lambda matrix: factor * inverse(matrix))
    if factor < 1:
        assert holds(correction.least_norm(Interval.of(a), Interval.of(g)), solved(a.T, g))
    else:
        with pytest.raises(Unproved):
            correction.least_norm(Interval.of(a), Interval.of(g))


def test_an_irrational_cone_is_rounded_each_way():
    join, theta = join_of(small_join(0, m2=0)), np.array([0.0, 1, 1])
    inner, outer = (cone.alpha_set(join, theta, 0, "exact", inside=k).total for k in (True, False))
    assert outer**2 < 2 < inner**2


def test_prices_are_rounded_down():
    join, alpha = join_of(small_join(0, m2=0)), (Fraction(1, 3), Fraction(1, 10))
    prices = Prices((0, 0), np.zeros(2), np.zeros(len(join.y)), None)
    side = upper._Side(join, np.zeros(3), 0, "exact", alpha, prices)
    assert all(a < b for a, b in zip(side._divided_alpha(side.cells[0]), alpha, strict=True))


@pytest.mark.parametrize("formulation", ["exact", "relaxed"])
def test_a_less_certain_distance_gives_no_better_bound(formulation, monkeypatch):
    def blurred(*pairs):
        return distances(*pairs) * Interval(0.5, 2.0)

    branch = {"branch": "A"} if formulation == "relaxed" else {}
    model = dj.Model([0.3, -0.2, 0.1, 0.4])
    answer = document(small_join(0), model=model, alpha=(1, 1), formulation=formulation, **branch)
    sharp = check(answer).upper
    monkeypatch.setattr(upper, "distances", blurred)
    assert check(answer).upper > sharp


@pytest.mark.parametrize("name", ["logistic", "hinge", "absolute", "quantile", "huber"])
@pytest.mark.parametrize(("a", "p"), [(0.5, 0.5), (0.2, 0.8), (1.3, 0.1), (0.0, 1.0), (0.9, 1.1)])
@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_the_screen_is_above_every_pairs_cost(name, a, p, sign):
    loss = LOSS_BOUNDS[name](*{"quantile": [0.3], "huber": [1.0]}.get(name, []))
    join, theta = join_of(small_join(1, m2=0)), np.array([0.0, 0.6, -0.8]) * (1 - 1e-15)
    i, j = np.arange(len(join.auxiliary.x))[:, None], np.arange(len(join.y))
    shape, d = (
        Euclidean(join.auxiliary.x, join.labeled.x, theta[join.shared]),
        distances(join, i, j).lo,
    )
    t = np.random.default_rng(0).normal(size=d.shape)
    found = (
        screen.Screen(shape, loss, sign, a, p).bound(t - 0.1, t, shape.spans(i, j, d), d).ravel()
    )
    gain = shape.gain(*(np.broadcast_to(k, d.shape).ravel() for k in (i, j)), d.ravel())
    b = np.linspace(*loss.inner, 101)[:, None]
    line = np.maximum(b * t.ravel(), b * (t.ravel() - 0.1))
    cost = (loss.h_below(Interval.of(b)) + line + gain(sign * b, slice(None), a, p)).max(axis=0)
    assert np.all(found >= cost - 1e-6)
    assert np.median(found - cost) < 0.1


@pytest.mark.parametrize("make", [small_join, small_fair])
def test_screening_changes_no_bound(make, monkeypatch):
    problem = make(2, n_a=40, n_p=30)
    problem = problem.with_rates() if make is small_fair else problem
    theta = np.random.default_rng(0).normal(size=problem.columns)
    answer = document(problem, model=dj.Model(theta), alpha=(0.3, 0.5), task=Task())
    searched = check(answer).upper
    monkeypatch.setattr(upper, "FEW", 0)
    assert check(answer).upper == pytest.approx(searched, abs=1e-9)
    # Whatever the floors are taken to be, the pairs below them stay bounded.
    monkeypatch.setattr(upper._Side, "_estimate", lambda self, cell, rows, *_: rows.floor.fill(50))
    assert 50 < check(answer).upper < 60


def test_a_mean_price_is_rounded_up():
    for mass, price in np.random.default_rng(0).random((20, 2, 3)):
        true = sum(Fraction(w) * Fraction(c) for w, c in zip(mass, price, strict=True))
        assert true <= mean_above(mass, price) <= true * (1 + 1e-15)
    assert mean_above(np.array([1e-200]), np.array([1e-200])) >= Fraction(1e-200) ** 2
