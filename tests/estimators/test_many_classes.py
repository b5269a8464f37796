"""More than two classes, each fitted against the rest."""

import copy

import numpy as np
import pytest
from sklearn.metrics import log_loss, roc_auc_score

import dro_join as dj
from tests.files.people import patients

SHARED = ["age", "smoker"]
L, A, NEW = patients(40, 1), patients(40, 2)[[*SHARED, "bmi"]], patients(150, 3)


def fit(y=L.ward, **options):
    return dj.DataJoinClassifier(**options).fit_tables(L[SHARED], y, A)


@pytest.fixture(scope="module")
def model():
    return fit()


@pytest.mark.slow
def test_each_class_has_the_certified_model_of_that_class_against_the_rest(model):
    assert list(model.classes_) == ["general", "geriatric", "lung"]
    assert all(dj.verify(each.solution_).valid for each in model.estimators_)
    alone = fit(L.ward == "lung")
    assert model.estimators_[2].solution_.upper == alone.solution_.upper
    np.testing.assert_array_equal(model.decision_function(NEW)[:, 2], alone.decision_function(NEW))
    np.testing.assert_array_equal(model.coef_[2], alone.coef_[0])
    assert model.coefficients_.loc["lung"].equals(alone.coefficients_)


def test_predictions_are_the_likeliest_class(model):
    each = np.column_stack([member.predict_proba(NEW)[:, 1] for member in model.estimators_])
    np.testing.assert_allclose(model.predict_proba(NEW), each / each.sum(axis=1, keepdims=True))
    assert list(model.predict(NEW)) == list(model.classes_[each.argmax(axis=1)])
    assert model.score(NEW, NEW.ward) > 0.8


@pytest.mark.slow
def test_a_refit_keeps_nothing_of_the_other_number_of_classes(model):
    refit = copy.deepcopy(model).fit_tables(L[SHARED], L.ward == "lung", A)
    assert not hasattr(refit, "estimators_")
    assert not hasattr(refit.fit_tables(L[SHARED], L.ward, A), "solution_")


@pytest.mark.slow
def test_the_figures_are_scikit_learns(model):
    ours, *_, constant = model.compare(NEW, NEW.ward).scores
    scores = model.decision_function(NEW)
    areas = [roc_auc_score(NEW.ward == name, scores[:, k]) for k, name in enumerate(model.classes_)]
    assert ours.accuracy == pytest.approx(model.score(NEW, NEW.ward))
    assert ours.log_loss == pytest.approx(log_loss(NEW.ward, model.predict_proba(NEW)))
    assert ours.auc == pytest.approx(np.mean(areas))
    assert constant.accuracy == pytest.approx((NEW.ward == L.ward.mode()[0]).mean())


@pytest.mark.slow
def test_tuning_refits_every_class(model):
    tuned, complete = copy.deepcopy(model).set_params(slack=0.1), patients(90, 4)
    with pytest.raises(dj.InputError, match="10 rows of each class"):
        tuned.tune(complete[complete.ward != "lung"], complete.ward[complete.ward != "lung"])
    assert [each.tuning_ for each in tuned.estimators_] == [None] * 3
    tuned.tune(complete, complete.ward)
    assert [each.tuning_.rows for each in tuned.estimators_] == [90] * 3
    scores = [each.decision_function(NEW) for each in tuned.estimators_]
    np.testing.assert_array_equal(tuned.decision_function(NEW).T, scores)
    assert "two-stage regression" in str(tuned.compare(NEW, NEW.ward))
