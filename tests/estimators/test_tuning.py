"""Tuning on complete rows."""

import copy
import json
import warnings
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import dro_join as dj
from dro_join.learn.fit import tuning
from dro_join.learn.fit.plans import guided_plan
from dro_join.learn.fit.samples import CompleteRows, Sample
from dro_join.learn.fit.targets import Target
from dro_join.learn.quiet import quiet
from tests.benchmarks.surveys import survey
from tests.commands.running import run

X, XA = ["age", "schooling"], ["age", "schooling", "wealth"]
L, A, COMPLETE, TEST = (
    survey(np.random.default_rng(k), n) for k, n in enumerate((80, 80, 90, 4000))
)


def fit(kind=dj.DataJoinClassifier, columns=XA, **options):
    return kind(**options).fit_tables(L[X], L.owns, A[columns])


@pytest.fixture(scope="module")
def untuned():
    return fit(slack=0.05)


@pytest.fixture(scope="module")
def tuned(untuned):
    return copy.deepcopy(untuned).tune(COMPLETE, COMPLETE.owns)


@pytest.mark.slow
def test_complete_rows_give_the_auxiliary_column_its_weight(untuned, tuned):
    assert tuned.tuning_.chosen.guided
    assert tuned.score(TEST, TEST.owns) > untuned.score(TEST, TEST.owns) + 0.05
    assert 2 < tuned.coefficients_.loc["wealth", "coefficient"] < 4.5  # truly 3
    assert {each.slack for each in tuned.tuning_.trials} == {0.05}


def test_the_tuned_model_is_linear_and_certified_on_the_same_tables(untuned, tuned):
    linear = TEST[XA] @ tuned.coef_[0] + tuned.intercept_
    np.testing.assert_allclose(tuned.decision_function(TEST), linear, atol=1e-9)
    before, after = untuned.solution_.problem, tuned.solution_.problem
    np.testing.assert_array_equal(after.auxiliary.a, before.auxiliary.a)
    np.testing.assert_array_equal(after.labeled.x, before.labeled.x)
    assert dj.verify(tuned.solution_).valid
    slope = tuned.calibration_[0]
    np.testing.assert_allclose(tuned.coefficients_.scaled, slope * tuned.solution_.model.theta)


def test_the_guided_plan_is_bayes_rule():
    x, ones = np.zeros((2, 1)), np.ones(2)
    sample = Sample(
        x, np.array([[-1.0], [1.0]]), ones, x, np.array([-1.0, 1.0]), np.array([1, 3.0])
    )
    complete = CompleteRows(np.eye(2), sample.y, ones, np.arange(2), ones > 0)
    plan = guided_plan(sample, dj.Model([0, np.log(4)]), complete)
    expected = [[0.25 * 0.8, 0.75 * 0.2], [0.25 * 0.2, 0.75 * 0.8]]
    np.testing.assert_allclose(sparse.coo_array(plan).toarray(), expected)


def test_no_row_scores_a_plan_that_it_guided(untuned, monkeypatch):
    def memoriser(sample, recipe, deadline):
        class Memory:
            def decision_function(self, rows):
                seen = () if recipe.guide is None else recipe.guide.rows[:, -1]
                assert not np.isin(rows[:, -1], seen).any()
                return np.zeros(len(rows))

        return Memory()

    monkeypatch.setattr(tuning, "trial_model", memoriser)
    model = copy.deepcopy(untuned).tune(COMPLETE, COMPLETE.owns)
    assert [each.guided for each in model.tuning_.trials] == [False, True]
    assert "untuned model, which was kept" in str(model.tuning_)
    np.testing.assert_allclose(model.coef_, untuned.coef_)


@pytest.mark.slow
def test_baselines_get_the_tuning_rows_too(tuned):
    scores = {each.method: each.accuracy for each in tuned.compare(TEST, TEST.owns).scores}
    for method in ("regression on the tuning rows", "two-stage regression"):
        assert scores[method] > scores["logistic regression"] + 0.05


@pytest.mark.parametrize("rows", [COMPLETE[:12], COMPLETE.drop(columns="wealth")])
def test_too_few_complete_rows(untuned, rows):
    with pytest.raises(dj.InputError, match="Tuning needs 10 rows of each class"):
        untuned.tune(rows, rows.owns)
    assert untuned.tuning_ is None


@pytest.mark.slow
def test_order_unusable_rows_and_earlier_tuning_do_not_matter(tuned):
    rows = pd.concat([COMPLETE[::-1], TEST[:30].assign(wealth=np.nan), TEST[30:60]])
    again = copy.deepcopy(tuned).tune(rows, rows.owns, np.arange(150) < 120)
    assert again.tuning_.rows == 90
    np.testing.assert_allclose(again.coef_, tuned.coef_)
    assert again.fit_tables(L[X], L.owns, A[XA]).tuning_ is None


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"formulation": "relaxed"},
        {"columns": X},
        {"kind": dj.FairDataJoinClassifier, "columns": [*XA, "urban"], "group": "urban"},
    ],
)
def test_without_a_plan_to_guide_only_the_slack_is_tuned(options):
    model = fit(**options)
    slack = model.slack_
    trials = model.tune(COMPLETE, COMPLETE.owns).tuning_.trials
    assert [(each.guided, each.slack / slack) for each in trials] == [(0, 1), (0, 0.25), (0, 4)]
    assert model.slack_ == model.tuning_.chosen.slack
    assert dj.verify(model.solution_).valid


def test_the_half_to_tune_on_is_stratified_keeps_people_whole_and_ignores_order():
    k = np.arange(200)
    y, usable = np.where(k // 2 % 4 == 0, 1.0, -1.0), k < 160
    complete = CompleteRows(k[:, None] * 1.0, y, np.ones(200), k // 2, usable)
    half = tuning.tuning_half(complete, Target())
    assert (half[y > 0].sum(), half[y < 0].sum(), half[~usable].sum()) == (20, 60, 0)
    np.testing.assert_array_equal(half[::2], half[1::2])
    np.testing.assert_array_equal(
        tuning.tuning_half(complete.subset(k[::-1]), Target()), half[::-1]
    )


@pytest.mark.slow
def test_the_command_tunes_on_half_of_a_file_and_scores_on_the_rest(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = TEST[:210].astype({"owns": object})
    rows.loc[200:, ["owns", "age"]] = None
    for name, frame in {"l": L[[*X, "owns"]], "a": A[XA], "few": TEST[:30], "v": rows}.items():
        frame.to_csv(f"{name}.csv", index=False)
    line = "fit --labeled l.csv --auxiliary a.csv --label owns --slack 0.05 --out m.json"
    assert "few.csv was not used for tuning" in run(f"{line} --validation few.csv").err
    found = json.loads(run(f"{line} --validation v.csv --report r.html --json").out)
    assert found["tuning"]["rows"] == 100
    assert "Scored on 100 validation rows" in found["comparison"]["basis"]
    assert not any("imputed" in notice for notice in found["notices"])  # those rows have no label
    assert dj.load("m.json").score(TEST, TEST.owns) > fit(slack=0.05).score(TEST, TEST.owns) + 0.05
    assert "a plan guided by those rows" in (tmp_path / "r.html").read_text()


def test_overlapping_fits_leave_the_warning_filters_alone():
    before, inside, first_done = list(warnings.filters), Event(), Event()

    def second():
        with quiet():
            inside.set()
            assert first_done.wait(60)

    with ThreadPoolExecutor(1) as pool:
        with quiet():
            job = pool.submit(second)
            assert inside.wait(60)
        first_done.set()
        job.result()
    assert warnings.filters == before
