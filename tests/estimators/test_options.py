"""The estimators' losses, penalties, constraints and supports."""

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint

import dro_join as dj
from tests.core.marks import first_is_quick
from tests.files.people import patients

SHARED = ["age", "city", "smoker"]
L, NEW = patients(24, 1), patients(100, 3)
A = patients(24, 2)[["bmi", *SHARED, "sex"]]  # not in the order of the encoded columns
LABELS = {
    dj.DataJoinRegressor: L.cost,
    dj.DataJoinClassifier: L.cost > 3400,
    dj.FairDataJoinClassifier: L.cost > 3400,
}


def fit(kind=dj.DataJoinRegressor, labeled=L, **options):
    options |= {"group": "sex"} if kind is dj.FairDataJoinClassifier else {}
    model = kind(**options).fit_tables(labeled[SHARED], LABELS[kind], A)
    assert model.solution_.status == "optimal"
    assert dj.verify(model.solution_).valid
    return model


@pytest.mark.slow
def test_the_hinge_has_probabilities_only_if_calibrated():
    model = fit(dj.DataJoinClassifier, loss="hinge")
    assert model.solution_.problem.loss.name == "hinge"
    assert ((model.predict_proba(NEW)[:, 1] > 0.5) == (NEW.cost > 3400)).mean() > 0.8
    assert not hasattr(dj.DataJoinClassifier(loss="hinge", calibrate=False), "predict_proba")


@pytest.mark.slow
@pytest.mark.parametrize("kind", LABELS)
def test_penalties_shrink_the_certified_model(kind):
    plain, lasso, ridge = (fit(kind, **each).solution_ for each in ({}, {"l1": 0.08}, {"l2": 1}))
    assert (abs(lasso.model.theta) < 1e-4).sum() > (abs(plain.model.theta) < 1e-4).sum()
    assert np.linalg.norm(ridge.model.theta) < 0.8 * np.linalg.norm(plain.model.theta)


@pytest.mark.slow
@pytest.mark.parametrize("kind", LABELS)
def test_calibrated_coefficients_meet_limits_in_the_users_units(kind):
    limit = fit(kind).coefficients_.coefficient["age"] / 7
    found = fit(kind, constraints={"age": (None, limit), "smoker = yes": (0, None)})
    assert found.coefficients_.coefficient["age"] == pytest.approx(limit, rel=1e-3)
    assert found.coefficients_.coefficient["age"] <= limit * (1 + 1e-12)


@pytest.mark.slow
def test_scipys_constraints_follow_the_order_of_coef():
    fixed, tied = np.eye(7)[0], np.eye(7)[5] - 3 * np.eye(7)[1]
    model = fit(constraints=[LinearConstraint([fixed, tied], [12.3, -np.inf], [12.3, 0])])
    assert list(model.coefficients_.index[[0, 1, 5]]) == ["bmi", "age", "smoker = yes"]
    assert model.coef_[0] == pytest.approx(12.3)
    assert model.coef_[5] == pytest.approx(3 * model.coef_[1], rel=1e-3)


@pytest.mark.slow
def test_sign_constraints_leave_calibration_free():
    model = fit(constraints=Bounds(0, np.inf))
    assert model.coef_.min() >= 0
    assert model.calibration_[0] > 1.01 * model.y_spread_


@pytest.mark.slow
@pytest.mark.parametrize("kind", [dj.DataJoinRegressor, dj.DataJoinClassifier])
def test_the_adversary_keeps_to_the_columns_ranges_and_categories(kind):
    solution = fit(kind, formulation="exact", support=True).solution_
    problem, found = solution.problem, solution.distribution
    assert problem.support.categorical == ((1, 2, 3),)
    ages = np.append(problem.auxiliary.x[:, 0], problem.labeled.x[:, 0])
    assert ages.min() <= found.x[:, 0].min() <= found.x[:, 0].max() <= ages.max()
    assert (np.sort(found.x[:, 1:4]) == [0, 0, 1]).all()


@pytest.mark.slow
def test_a_category_with_imputed_cells_gets_only_limits():
    gap = L.assign(city=L.city.mask(L.index == 0))
    support = fit(labeled=gap, formulation="exact", support=True).solution_.problem.support
    assert support.categorical == ()
    assert (list(support.lower[1:4]), list(support.upper[1:4])) == ([0] * 3, [1] * 3)


@first_is_quick(
    ("options", "message"),
    [
        ({"support": True}, "formulation='exact'"),
        ({"l1": -1}, "l1"),
        ({"constraints": {"city": (0, 1)}}, "terms are 'bmi', 'age', 'city = Lyon'"),
        ({"constraints": {"age": 0}}, r"Give \(lower, upper\)"),
        ({"constraints": {"age": (2, 1)}}, "No theta meets"),
        ({"constraints": Bounds([0, 0], [1, 1])}, "on 2 coefficients, but the model has 7"),
    ],
)
def test_errors(options, message):
    with pytest.raises(dj.InputError, match=message):
        fit(**options)
