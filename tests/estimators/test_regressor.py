"""The regressor, and the plain regressions beside it."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, QuantileRegressor, RidgeCV
from sklearn.metrics import (
    log_loss,
    mean_absolute_error,
    mean_pinball_loss,
    roc_auc_score,
    root_mean_squared_error,
)
from sklearn.model_selection import cross_val_score
from sklearn.utils import estimator_checks

import dro_join as dj
from dro_join.learn.fit.regression import RIDGES, LinearImputer, logistic, path, residual_terms
from dro_join.learn.fit.scores import class_scores
from dro_join.learn.fit.targets import centre_and_spread
from tests.files.people import patients

SHARED = ["age", "smoker"]
L, A, NEW = patients(40, 1), patients(40, 2)[[*SHARED, "bmi"]], patients(300, 3)


def fit(y=L.cost, **options):
    return dj.DataJoinRegressor(**options).fit_tables(L[SHARED], y, A)


@pytest.fixture(scope="module")
def model():
    return fit()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_scikit_learn_checks():
    results = estimator_checks.check_estimator(dj.DataJoinRegressor())
    assert sum(result["status"] == "passed" for result in results) > 50
    estimator_checks.check_dataframe_column_names_consistency("regressor", dj.DataJoinRegressor())


def test_it_learns_and_is_certified(model):
    assert model.score(NEW, NEW.cost) > 0.85
    assert model.solution_.status == "optimal"
    assert dj.verify(model.solution_).valid
    y = model.y_centre_ + model.y_spread_ * model.solution_.problem.labeled.y
    np.testing.assert_allclose(np.sort(y), np.sort(L.cost))


def test_coefficients_are_in_the_users_units(model):
    raw = np.column_stack([NEW.age, NEW.smoker == "yes", NEW.bmi])
    np.testing.assert_allclose(raw @ model.coef_ + model.intercept_, model.predict(NEW))


def test_the_unit_of_y_does_not_matter():
    euros, millions = fit(loss=dj.Huber(200)), fit(7 + L.cost / 1e6, loss=dj.Huber(200 / 1e6))
    assert euros.loss_.threshold == pytest.approx(200)
    np.testing.assert_allclose((millions.predict(NEW) - 7) * 1e6, euros.predict(NEW), rtol=1e-3)


@pytest.mark.slow
def test_a_narrow_huber_loss_is_nearly_the_absolute_one():
    narrow = fit(loss=dj.Huber(8), time_limit=60)
    assert narrow.solution_.status == "optimal"
    np.testing.assert_allclose(narrow.predict(NEW), fit(loss="absolute").predict(NEW), rtol=0.02)


def test_one_wild_value_is_named_and_a_threshold_resists_it():
    wild = L.cost.mask(L.index == 0, 1_234_567)
    with pytest.warns(UserWarning, match="'1234567', makes most of its variance.*loss='absolute'"):
        fit(wild)
    assert fit(wild, loss=dj.Huber(500)).score(NEW, NEW.cost) > 0.8


def test_without_calibration_it_predicts_with_the_certified_model():
    plain = fit(calibrate=False)
    problem, solved = plain.solution_.problem, plain.solution_.model
    scores = solved.decision_function(problem.auxiliary.x, problem.auxiliary.a)
    expected = plain.y_centre_ + plain.y_spread_ * scores
    np.testing.assert_allclose(np.unique(plain.predict(A)), np.unique(expected))


@pytest.mark.slow
@pytest.mark.parametrize(("loss", "level"), [("absolute", 0.5), (dj.Quantile(0.85), 0.85)])
def test_a_quantile_has_that_share_of_new_rows_below_it(loss, level):
    many = patients(200, 4)
    model = dj.DataJoinRegressor(loss=loss).fit_tables(many[SHARED], many.cost, A)
    assert dj.verify(model.solution_).valid
    assert (NEW.cost <= model.predict(NEW[SHARED])).mean() == pytest.approx(level, abs=0.1)


@pytest.mark.slow
def test_the_figures_are_scikit_learns():
    model = fit(loss=dj.Quantile(0.7))
    board, predicted = model.compare(NEW, NEW.cost), model.predict(NEW)
    ours, plain, *_, constant = board.scores
    assert ours.loss == pytest.approx(mean_pinball_loss(NEW.cost, predicted, alpha=0.7))
    assert ours.mean_absolute_error == pytest.approx(mean_absolute_error(NEW.cost, predicted))
    assert ours.root_mean_squared_error == pytest.approx(
        root_mean_squared_error(NEW.cost, predicted)
    )
    assert ours.r2 == pytest.approx(model.score(NEW, NEW.cost))
    assert plain.loss < constant.loss / 3
    assert constant.lead == pytest.approx(ours.loss - constant.loss)
    best = min(board.scores[1:], key=lambda score: score.loss)
    assert best.method in board.verdict
    assert ("A baseline wins" in board.verdict) == (best.loss < ours.loss)


@pytest.mark.slow
def test_cross_validation():
    model = fit(slack=[0.05, 50], cv=2)
    assert model.slack_ == 0.05
    assert model.cv_scores_[50].r2 < 0.1 < model.cv_scores_[0.05].r2
    X, y = dj.stack_tables(L[SHARED], L.cost, A)
    assert cross_val_score(dj.DataJoinRegressor(), X, y, cv=dj.JoinSplit(2)).min() > 0.6


def test_a_constant_model_says_so():
    with pytest.warns(UserWarning, match="same value for every"):
        fit(slack=50)


def test_the_baselines_regression_is_scikit_learns():
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(200, 2)), rng.random(200)
    y = x @ [1, -0.5] + rng.exponential(size=200)
    (ours,) = next(path(residual_terms(y, dj.Quantile(0.8)), x, weights[None], [1e6]))
    theirs = QuantileRegressor(quantile=0.8, alpha=0).fit(x, y, weights)
    expected = [*theirs.coef_, theirs.intercept_]
    np.testing.assert_allclose(ours, expected, atol=0.02)


@pytest.mark.parametrize("columns", [3, 250])
def test_the_logistic_regression_is_scikit_learns(columns):
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(200, columns)), rng.random(200)
    y = np.sign(x[:, 0] + rng.normal(0.5, 1, 200))
    ours, theirs = (
        logistic(x, y, weights, 0.3),
        LogisticRegression(C=0.3, tol=1e-9).fit(x, y, weights),
    )
    expected = [*theirs.coef_[0], *theirs.intercept_]
    np.testing.assert_allclose([*ours.theta, ours.intercept], expected, atol=1e-4)


@pytest.mark.parametrize(("rows", "columns"), [(50, 3), (12, 30)])
def test_the_imputer_is_scikit_learns_ridge(rows, columns):
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(rows, columns)), 3 * rng.random(rows)
    for noise in (0.1, 1, 5):
        a = 4 + x[:, :2] + rng.normal(0, noise, (rows, 2))
        theirs = RidgeCV(RIDGES).fit(x, a, weights).predict(x + 1)
        np.testing.assert_allclose(LinearImputer.of(x, a, weights).lend(x + 1), theirs, atol=1e-8)


def test_the_figures_of_classes_are_scikit_learns():
    rng = np.random.default_rng(0)
    y, w, scores = rng.choice([-1, 1], 60), rng.dirichlet(np.ones(60)), rng.normal(size=60).round()
    (found,) = class_scores({"ours": scores}, y, w)
    assert found.auc == pytest.approx(roc_auc_score(y, scores, sample_weight=w))
    assert found.log_loss == pytest.approx(log_loss(y, 1 / (1 + np.exp(-scores)), sample_weight=w))


def test_an_outcome_that_is_mostly_zero_has_a_spread():
    assert centre_and_spread(np.array([0, 0, 0, 8.0]), np.ones(4)) == (0, 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": L.ward}, "text.*DataJoinClassifier"),
        ({"y": L.cost * np.inf}, "y "),
        ({"loss": dj.Huber(0.01)}, "in the units of y"),
        ({"loss": "hinge"}, "is for classes"),
        ({"loss": "squared"}, "use Huber's"),
    ],
)
def test_errors(options, message):
    with pytest.raises(dj.InputError, match=message):
        fit(**options)
