"""The classifiers, as scikit-learn and its users meet them."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import dro_join as dj
from dro_join.experiments.datasets import synthetic_split
from dro_join.learn.fit.comparison import JOIN
from tests.core.marks import first_is_quick
from tests.files.people import auxiliary, labeled, people

L, A = labeled().drop(columns="id"), auxiliary().drop(columns="id")
NEW = people(200, 3)


def fit(left=L, right=A, kind=dj.DataJoinClassifier, **options):
    return kind(**options).fit_tables(left, "ill", right)


@pytest.fixture(scope="module")
def model():
    return fit()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", [dj.DataJoinClassifier, dj.FairDataJoinClassifier])
def test_scikit_learn_checks(kind):
    results = estimator_checks.check_estimator(kind())
    assert sum(result["status"] == "passed" for result in results) > 50
    estimator_checks.check_dataframe_column_names_consistency(kind.__name__, kind())


def test_it_learns_and_is_certified(model):
    assert model.score(NEW, NEW.ill) > 0.8
    assert model.solution_.status == "optimal"
    assert dj.verify(model.solution_).valid
    assert list(model.feature_names_in_) == list(A)
    assert model.auxiliary_columns_ == ["bmi", "sex"]
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.predict_proba(NEW), model.predict_proba(NEW))


def test_coefficients_are_in_the_users_units(model):
    def column(term):
        name, _, level = term.partition(" = ")
        return NEW[name] == level if level else NEW[name]

    raw = np.column_stack([column(term) for term in model.coefficients_.index]).astype(float)
    np.testing.assert_allclose(
        raw @ model.coef_[0] + model.intercept_, model.decision_function(NEW)
    )


def test_order_and_units_do_not_matter(model):
    left, right = (table.assign(age=12 * table.age + 5).iloc[::-1] for table in (L, A))
    other = fit(left.rename(columns={"age": " AGE"}), right)
    scores = other.decision_function(NEW.assign(age=12 * NEW.age + 5))
    np.testing.assert_allclose(scores, model.decision_function(NEW), atol=1e-2)


def test_whole_sample_weights_count_as_repeated_rows():
    (X, y), w = dj.stack_tables(L, "ill", A), np.arange(100) % 4
    weighted = dj.DataJoinClassifier().fit(X, y, 1000.1 * w)
    repeated = dj.DataJoinClassifier().fit(X.loc[X.index.repeat(w)], y.repeat(w))
    np.testing.assert_allclose(weighted.coef_, repeated.coef_, rtol=1e-6)


@first_is_quick("classes", [(False, True), (-1, 1), (1, 2), (0.5, 1.5), ("a", "b")])
def test_any_two_labels(model, classes):
    other = fit(L.assign(ill=np.array(classes)[(L.ill == "yes") * 1]))
    expected = np.array(classes)[(model.predict(NEW) == "yes") * 1]
    assert [(type(v), v) for v in other.predict(NEW).tolist()] == [
        (type(v), v) for v in expected.tolist()
    ]


def test_absent_auxiliary_cells_are_imputed_by_regression():
    x = np.arange(20.0)[:, None]
    a = np.cos(3 * x) / 9 + x / 4
    model = dj.DataJoinClassifier().fit_tables(x[::2], x[::2, 0] > 9, np.hstack([x, a]))
    line = np.polyfit(x[:, 0], a[:, 0], 1)
    expected = model.decision_function([[each, np.polyval(line, each)] for each in (7.1, 30)])
    assert abs(model.coef_[0, 1]) > 0.01
    for rows in ([[7.1], [30]], [[7.1, np.nan], [30, np.nan]]):
        np.testing.assert_allclose(model.decision_function(rows), expected, rtol=0.01)


def test_an_unseen_category_is_reported(model):
    with pytest.warns(UserWarning, match="'city' has categories not seen.*'Rome'"):
        scores = model.decision_function(NEW.assign(city="Rome"))
    np.testing.assert_array_equal(scores, model.decision_function(NEW.assign(city=None)))


def test_calibration_is_outside_the_certificate(model):
    plain = fit(calibrate=False)
    slope, offset = model.calibration_
    assert slope > 1
    assert plain.solution_.upper == model.solution_.upper
    expected = slope * plain.decision_function(NEW) + offset
    np.testing.assert_allclose(model.decision_function(NEW), expected)


@pytest.mark.slow
def test_a_constant_model_says_so_and_the_default_slack_avoids_one():
    with pytest.warns(UserWarning, match="only one class"):
        flat = fit(slack=50)
    assert flat.calibration_[0] == 0
    assert "predicts only one class" in flat.compare(NEW, NEW.ill).verdict
    weak = L[["income", "ill"]], A[["income"]]
    assert fit(*weak).slack_ < 0.2
    assert abs(fit(*weak).solution_.model.theta[0]) > 0.01


@first_is_quick("formulation", ["exact", "relaxed", dj.Matched(k=2)])
def test_other_formulations_take_a_slack(formulation):
    solution = fit(formulation=formulation, slack=0.05).solution_
    assert dj.feasibility(solution.problem, formulation).slack == pytest.approx(0.05)
    assert dj.verify(solution).valid


@pytest.mark.slow
def test_pipelines_and_grid_search():
    numbers = ["age", "income", "bmi"]
    X, y = dj.stack_tables(L[["age", "income", "ill"]], "ill", A[numbers])
    for train, test in dj.JoinSplit(4).split(X, y):
        assert set(range(40, 100)) <= set(train)
        assert set(test) == set(range(100)) - set(train)
    pipeline = make_pipeline(StandardScaler(), dj.DataJoinClassifier())
    grid = {"datajoinclassifier__slack": [0.1, 50]}
    search = GridSearchCV(pipeline, grid, cv=dj.JoinSplit(2), scoring="neg_log_loss")
    with pytest.warns(UserWarning, match="only one class"):
        search.fit(X, y)
    assert search.best_params_ == {"datajoinclassifier__slack": 0.1}
    assert search.score(NEW[numbers], NEW.ill) > -0.5


@first_is_quick("y", [L.ill == "yes", (L.ill == "yes") + 1, L.ill.astype("category")])
def test_scorers_see_the_labels_own_type(y):
    X, y = dj.stack_tables(L.drop(columns="ill"), y, A)
    options = {"cv": dj.JoinSplit(2), "scoring": "accuracy", "error_score": "raise"}
    assert cross_val_score(dj.DataJoinClassifier(), X, y, **options).mean() > 0.7


@pytest.mark.slow
def test_cross_validated_slack():
    model = fit(slack=[0.1, 50], cv=2)
    assert model.slack_ == 0.1
    assert model.cv_scores_[50].log_loss > model.cv_scores_[0.1].log_loss


@pytest.mark.slow
def test_sweeps_run_on_dask():
    distributed = pytest.importorskip("distributed")
    options = {"slack": [0.02, 0.1, 0.3], "cv": 2}
    local = fit(**options)
    X, y = dj.stack_tables(L, "ill", A)
    search = GridSearchCV(dj.DataJoinClassifier(), {"slack": [0.1]}, cv=dj.JoinSplit(2), n_jobs=2)
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, distributed.Client(cluster) as client, joblib.parallel_config(backend="dask"):
        remote = fit(**options, n_jobs=2)
        done = client.run(lambda dask_worker: dask_worker.state.executed_count)
        assert search.fit(X, y).best_score_ > 0.7
    assert sum(done.values()) > 0
    for slack, score in local.cv_scores_.items():
        assert remote.cv_scores_[slack].log_loss == pytest.approx(score.log_loss, abs=1e-6)


@pytest.mark.slow
def test_the_verdict_names_a_winning_baseline(model):
    with pytest.warns(UserWarning, match="only one class"):
        board = fit(slack=50, cv=2).compare()
    assert [score.method for score in board.scores][:5] == [
        JOIN,
        "logistic regression",
        "nearest-neighbour imputation",
        "regression imputation",
        "self-training",
    ]
    assert "A baseline wins" in str(board)
    assert "40 held-out labeled rows" in board.basis
    assert model.compare(NEW, NEW.ill).scores[0].accuracy == pytest.approx(
        model.score(NEW, NEW.ill)
    )


@pytest.mark.slow
def test_held_out_scores_cannot_memorise():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(40, 60)), np.arange(40) % 2
    model = dj.DataJoinClassifier(cv=2).fit_tables(x, y, rng.normal(size=(40, 62)))
    assert model.score(x, y) > 0.9
    assert all(score.accuracy < 0.75 for score in model.compare().scores)


@pytest.mark.slow
def test_shift_is_detected_survived_and_reweighted(model):
    split = synthetic_split(0)
    left, right, test = split.problem.labeled, split.problem.auxiliary, split.test
    tables = left.x, left.y, np.hstack([right.x, right.a])
    plain = dj.DataJoinClassifier().fit_tables(*tables)
    assert plain.score(np.hstack([test.x, test.a]), test.y) >= 0.95
    assert not model.detect_shift().detected
    moved = dj.DataJoinClassifier(reweight="auto").fit_tables(*tables)
    assert moved.reweighted_
    before, after = (dj.feasibility(each.solution_.problem).distance for each in (plain, moved))
    assert after < before / 4


@pytest.mark.slow
def test_fairness_narrows_the_gap():
    rng = np.random.default_rng(0)

    def draw(rows):
        group, y = rng.integers(0, 2, rows), rng.integers(0, 2, rows)
        skill, proxy = y + rng.normal(0, 1, rows), 2 * y * group + rng.normal(0, 0.5, rows)
        return pd.DataFrame(
            {"skill": skill, "proxy": proxy, "g": np.array(["u", "v"])[group], "ill": y}
        )

    left, right, test = draw(150).drop(columns="g"), draw(150).drop(columns="ill"), draw(4000)

    def gap(eta):
        model = fit(left, right, dj.FairDataJoinClassifier, eta=eta, calibrate=False, slack=0.01)
        assert dj.verify(model.solution_).valid
        assert list(model.groups_) == ["u", "v"]
        assert model.coefficients_.loc["g", "coefficient"] == 0
        positives = test[test.ill == 1]
        means = np.log(pd.Series(model.predict_proba(positives)[:, 1])).groupby(positives.g.values)
        return abs(means.mean().diff().iloc[1])

    assert gap("auto") < gap(0.05) < gap(0)


@pytest.mark.slow
def test_the_fair_model_may_read_the_group_and_other_columns():
    model = fit(kind=dj.FairDataJoinClassifier, group="sex", use_group=True)
    assert model.solution_.problem.eta == pytest.approx(min(model.solution_.rates) / 2)
    assert model.coefficients_.loc[["bmi", "sex = M"], "coefficient"].all()
    assert model.score(NEW, NEW.ill) > 0.75


@first_is_quick(
    ("arguments", "message"),
    [
        ({"slack": -1}, "slack"),
        ({"slack": "big"}, "'auto' or 'cv'"),
        ({"formulation": "best"}, "formulation must be"),
        ({"reweight": "yes"}, "reweight"),
        ({"auxiliary_columns": ["height"]}, "'height'"),
        ({"max_pairs": 100}, "past the limit.*random sample"),
        ({"formulation": "exact", "right": A.sample(200_000, replace=True)}, "'matched'"),
        ({"left": L.assign(ill="no")}, "one class"),
        ({"left": L.assign(ill=L.age % 3), "kind": dj.FairDataJoinClassifier}, "Only binary"),
        ({"left": L.assign(ill=L.income)}, "DataJoinRegressor"),
        ({"loss": "absolute"}, "DataJoinRegressor"),
        ({"left": L.assign(age=np.inf)}, "'age', row 1: 'inf' is not a finite number"),
        ({"left": L.assign(city=1.5)}, "'Oslo' is not a finite number.*categorical="),
        ({"right": A[["bmi"]]}, "share no usable column"),
        ({"right": A.to_numpy()}, "both be DataFrames"),
        ({"kind": dj.FairDataJoinClassifier}, "which of 'bmi', 'sex' is the group"),
        ({"kind": dj.FairDataJoinClassifier, "group": "bmi"}, "two values"),
        ({"kind": dj.FairDataJoinClassifier, "group": "sex", "eta": 0.9}, "eta must lie"),
    ],
)
def test_errors(arguments, message):
    with pytest.raises(dj.InputError, match=message):
        fit(**arguments)
