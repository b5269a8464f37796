"""Ordinary mistakes in the input give the right model or a stop, never a silently wrong model."""

import contextlib
import itertools
import json
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import dro_join as dj
from dro_join.learn.fit import plans
from dro_join.learn.fit.folds import people as same_people
from dro_join.learn.fit.samples import Sample
from dro_join.learn.fit.suspects import UNLIKELY, missing_codes
from tests.commands.running import run
from tests.core.marks import first_is_quick
from tests.files.people import people

SHARED = ["age", "income", "smoker"]
L, A, NEW = people(80, 1)[[*SHARED, "ill"]], people(90, 2)[[*SHARED, "bmi"]], people(1000, 3)


@pytest.fixture
def command(tmp_path):
    def command(labeled, auxiliary=A, flags="", line="fit --out m.json --no-comparison"):
        labeled.to_csv("l.csv", index=False)
        auxiliary.to_csv("a.csv", index=False)
        return run(f"{line} --labeled l.csv --auxiliary a.csv --label ill {flags}")

    with contextlib.chdir(tmp_path):
        yield command


def fit(labeled=L, auxiliary=A, kind=dj.DataJoinClassifier, **options):
    return kind(**options).fit_tables(labeled, "ill", auxiliary)


def with_marker(rows, seed):
    """People whose illness follows a marker that the other columns do not show."""
    rng, table = np.random.default_rng(seed), people(rows, seed)
    marker = rng.normal(size=rows)
    return table.assign(
        marker=marker, ill=marker + (table.age - 45) / 30 > rng.normal(0, 0.2, rows)
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        pytest.param({"formulation": "exact"}, marks=pytest.mark.slow),
        pytest.param({"formulation": "exact", "support": True}, marks=pytest.mark.slow),
        pytest.param({"formulation": dj.Matched(k=2)}, marks=pytest.mark.slow),
        pytest.param({"kind": dj.FairDataJoinClassifier, "group": "sex"}, marks=pytest.mark.slow),
    ],
)
def test_a_column_of_the_labeled_table_alone_is_used(options):
    labeled, new = with_marker(80, 1)[[*SHARED, "marker", "ill"]], with_marker(1000, 3)
    model = fit(labeled, people(60, 2)[[*SHARED, "bmi", "sex"]], **options)
    assert model.labeled_columns_ == ["marker"]
    assert dj.verify(model.solution_).valid
    without = model.score(new.drop(columns="marker"), new.ill)
    assert 0.55 < without < model.score(new, new.ill) - 0.15


@first_is_quick(
    ("kind", "y"),
    [
        (dj.DataJoinClassifier, lambda source: source > 0),
        (dj.DataJoinClassifier, lambda source: pd.cut(source, 3, labels=["b", "a", "c"])),
        (dj.DataJoinRegressor, np.exp),
    ],
)
@pytest.mark.filterwarnings("ignore:The prediction is negative")
def test_the_labels_own_source_is_left_out(kind, y):
    labeled = with_marker(60, 1)[[*SHARED, "marker"]]
    given = np.asarray(y(labeled.marker))
    labeled = labeled.assign(copy=given)
    with pytest.warns(UserWarning, match="'(marker|copy)' was left out: it gives the label away"):
        assert kind().fit_tables(labeled, given, A).labeled_columns_ == []


@pytest.mark.slow
def test_booleans_and_their_numbers_are_alike():
    flags, numbers = (
        [t.assign(smoker=(t.smoker == "yes").astype(k)) for t in (L, A, NEW)] for k in (bool, int)
    )
    expected = fit().decision_function(NEW)
    for left, right, new in itertools.product(*zip(flags, numbers, strict=True)):
        np.testing.assert_allclose(fit(left, right).decision_function(new), expected, atol=1e-9)


def test_a_stacked_table_keeps_that_column():
    labeled = with_marker(40, 1)[["marker", *SHARED, "ill"]]
    stacked = dj.DataJoinClassifier().fit(*dj.stack_tables(labeled, "ill", A))
    np.testing.assert_allclose(stacked.coef_, fit(labeled).coef_)


@pytest.mark.parametrize("most", [10**6, 0])
def test_borrowing_keeps_each_pairs_distance_and_each_labeled_rows_mass(most, monkeypatch):
    monkeypatch.setattr(plans, "MANY_PAIRS", most)
    rng = np.random.default_rng(0)
    x_a, a, x_p, b = rng.normal(size=(4, 50, 1))
    sample = Sample(x_a, a, np.ones(50), x_p, np.ones(50), np.ones(50), b=b)
    pairs, plan = plans.borrowed(sample, np.ones((50, 50)))
    assert len(pairs.u) == (2500 if most else 1000)
    np.testing.assert_allclose(plan.sum(axis=0), 1 / 50)
    np.testing.assert_array_equal(pairs.x_a[plan.row, 1], pairs.x_p[plan.col, 1])
    distance = plan.data @ np.linalg.norm(pairs.x_a[plan.row] - pairs.x_p[plan.col], axis=1)
    assert distance == pytest.approx(np.abs(x_a - x_p.T).mean(), rel=0.1)


@pytest.mark.slow
def test_a_missing_value_code_stops_the_estimator_until_it_is_explained():
    coded = L.assign(income=L.income.mask(L.index < 8, 9999999))
    with pytest.raises(
        dj.InputError, match=r"not_missing=\['income=9999999'\].* missing=\['income"
    ):
        fit(coded)
    model, clean = fit(coded, missing={"income": 9999999}), fit(L.assign(income=L.income[8:]))
    np.testing.assert_array_equal(
        model.decision_function(coded), clean.decision_function(coded.replace(9999999, np.nan))
    )
    assert fit(coded, not_missing=["income=9999999"]).coef_[0, 1] != model.coef_[0, 1]


@first_is_quick(
    ("labeled", "flags", "entry"),
    [
        (L.assign(age=L.age.mask(L.index < 4, -9)), "", "age=-9"),
        (L.assign(ill=L.ill.mask(L.index < 9, "Refused")), "--positive yes", "ill=Refused"),
        (L.assign(ill=L.ill.mask(L.index < 9, "Don't know")), "", "'ill=Don'\"'\"'t know'"),
        (L.assign(ill=np.where(L.index < 9, 9, 1 + (L.ill == "no"))), "--positive 1", "ill=9"),
        (L.assign(ill=L.income.mask(L.index < 3, -99)), "", "ill=-99"),
    ],
)
def test_the_command_stops_too_and_inspect_only_reports(command, labeled, flags, entry):
    result = command(labeled, flags=flags)
    assert result.code == 2
    assert f"pass --not-missing {entry}; if not, pass --missing {entry}" in result.err
    assert command(labeled, flags=flags, line="inspect").code == 0


def test_a_rare_top_code_gets_only_a_warning():
    with pytest.warns(UserWarning, match="'99' at the edge"):
        fit(L.assign(age=L.age.mask(L.index < 3, 99)))


@pytest.mark.slow
def test_refusals_are_left_out_once_named():
    refused = L.assign(ill=L.ill.mask(L.index < 9, "Don't know"))
    with pytest.raises(dj.InputError, match=r"missing=\[\"ill=Don't know\"\]$"):
        fit(refused)
    with pytest.warns(UserWarning, match="left out 9 rows with no 'ill'"):
        model = fit(refused, missing={"ill": "Don't know"})
    np.testing.assert_array_equal(model.coef_, fit(L[9:]).coef_)
    assert model.score(refused, refused.ill) == model.score(L[9:], L.ill[9:])
    assert len(fit(refused, not_missing="Don't know").classes_) == 3


def test_a_top_code_is_told_from_a_missing_code_by_the_labels(command):
    rng, table = np.random.default_rng(0), people(600, 1)[SHARED]
    gain = np.where(rng.random(600) < 0.15, rng.integers(1000, 40000, 600), 0)
    table = table.assign(gain=np.where(table.index < 20, 99999, gain))
    for rich, stops in ((table.gain > 9000, False), ((gain > 9000) & (table.index > 3), True)):
        result = command(table.assign(ill=rich), table, line="inspect")
        assert ("--not-missing gain=99999" in result.err) == stops
        assert ("continue the trend" in result.err) != stops


def test_the_tails_of_ordinary_columns_seldom_stop_a_fit():
    rng = np.random.default_rng(0)
    draws = [
        np.round(rng.normal(mean, spread, rows))
        for mean, spread in ((2, 1), (5, 3), (12, 7), (60, 14), (100, 45))
        for rows in (30, 100, 400, 3000)
        for _ in range(50)
    ]
    draws += [rng.integers(1, 10, 30) * 1.0 for _ in range(500)]
    assert sum(map(stops, draws)) <= 4


def stops(column):
    return min(missing_codes(np.asarray(column, dtype=float)).values(), default=1) <= UNLIKELY


@pytest.mark.parametrize(
    ("rows", "stopped"),
    [
        ({199: 30, 299: 30, 499: 30, 999: 30}, False),
        ({1.99: 30, 4.99: 30, 9.99: 30}, False),
        ({1: 30, 3: 30, 5: 30, 7: 30, 9: 30}, False),
        ({-2: 30, -1: 30, 1: 30, 2: 30}, False),
        ({10: 40, 20: 90, 38: 50, 40: 900, 45: 90, 50: 200, 60: 90, 80: 5, 99: 6}, False),
        ({10: 4, 20: 9, 38: 5, 40: 90, 45: 9, 50: 20, 60: 9, 99: 12}, True),
        ({200: 30, 300: 30, 350: 30, 999: 30}, True),
        ({1: 20, 2: 20, 3: 20, 4: 20, 5: 20, 9: 4}, True),
        ({1: 500, 2: 500, 99: 1}, True),
    ],
)
def test_a_code_stops_a_fit_unless_it_fits_the_other_values(rows, stopped):
    assert stops(np.repeat(list(rows), list(rows.values()))) == stopped


@pytest.mark.slow
def test_the_regressor_keeps_the_mean_of_a_skewed_label():
    def payouts(rows, seed):
        rng, table = np.random.default_rng(seed), people(rows, seed)
        paid = (rng.random(rows) < 0.4) * rng.lognormal(table.age / 20, 1)
        return table.assign(ill=100 * paid)

    labeled = payouts(300, 1)[[*SHARED, "ill"]]
    with pytest.warns(UserWarning, match="prediction is negative .* though no label was"):
        model = fit(labeled, kind=dj.DataJoinRegressor)
    assert model.predict(labeled).mean() == pytest.approx(labeled.ill.mean())
    assert model.predict(NEW).mean() == pytest.approx(labeled.ill.mean(), rel=0.1)
    assert (
        fit(labeled, kind=dj.DataJoinRegressor, loss=dj.Huber(300)).predict(NEW).mean()
        < 0.6 * labeled.ill.mean()
    )


@pytest.mark.slow
def test_the_regressor_learns_from_complete_rows():
    def spending(rows, seed):
        rng = np.random.default_rng(seed)
        age = rng.normal(45, 12, rows)
        wealth = age + rng.normal(0, 12, rows)
        return pd.DataFrame(
            {"age": age, "wealth": wealth, "ill": 200 + 3 * wealth + rng.normal(0, 15, rows)}
        )

    labeled, auxiliary, complete, new = (spending(n, n) for n in (300, 400, 150, 2000))
    model = fit(labeled.drop(columns="wealth"), auxiliary.drop(columns="ill"), dj.DataJoinRegressor)
    assert model.score(new, new.ill) < 0.7
    model.tune(complete, complete.ill)
    np.testing.assert_allclose(model.coef_, [0, 3], atol=0.4)
    scores = {each.method: each.r2 for each in model.compare(new, new.ill).scores}
    assert min(scores["data join"], scores["regression on the tuning rows"]) > 0.89


def panel(rows_differ):
    """24 people of six rows each, whose label is noise."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(24, 20))).add_prefix("q").assign(ill=np.arange(24) % 2)
    table = table.loc[table.index.repeat(6)].rename_axis("person_id").reset_index()
    return table.assign(q0=table.q0 + rows_differ * rng.normal(0, 0.01, 144))


@pytest.mark.slow
@pytest.mark.parametrize("labeled", [panel(0).drop(columns="person_id"), panel(1)])
def test_repeated_people_cannot_score_noise(command, labeled):
    auxiliary = pd.DataFrame(np.random.default_rng(1).normal(size=(60, 21))).add_prefix("q")
    found = json.loads(command(labeled, auxiliary, line="fit --out m.json --json").out)
    assert max(score["accuracy"] for score in found["comparison"]["scores"]) < 0.75
    assert "of 24 people" in found["comparison"]["basis"]


@first_is_quick("told", ["equal rows", "identifier", "groups"])
def test_the_splitter_keeps_people_whole(told):
    table = panel(told != "equal rows")
    X, y = dj.stack_tables(
        table.drop(columns=["person_id"] * (told != "identifier")), "ill", table[["q1"]]
    )
    person = table.person_id.reindex(X.index)
    held = []
    for train, test in dj.JoinSplit(3).split(X, y, person if told == "groups" else None):
        assert set(person[train]).isdisjoint(person[test])
        assert y[test].mean() == 0.5
        held += list(test)
    assert sorted(held) == list(range(144))


def test_rows_that_are_equal_by_chance_are_different_people():
    coarse = people(500, 1)[["city", "smoker", "sex"]]
    assert len(set(same_people(coarse))) == 500


@pytest.mark.parametrize("argument", ["y", "labeled_weight"])
def test_a_series_in_another_order_is_refused(argument):
    X = L.drop(columns="ill").sort_values("age")
    given = {"y": L.ill.loc[X.index]} | {argument: L.ill if argument == "y" else L.age}
    with pytest.raises(dj.InputError, match=f"{argument} has the table's index in another order"):
        dj.DataJoinClassifier().fit_tables(X, auxiliary=A, **given)


@first_is_quick("method", ["fit", "score", "tune", "compare"])
def test_every_method_refuses_it(method):
    with pytest.raises(dj.InputError, match="another order"):
        getattr(fit(), method)(NEW[list(A)][::-1], NEW.ill)


@pytest.mark.slow
def test_the_unit_of_the_weights_does_not_matter():
    v, u = np.random.default_rng(0).uniform(0.2, 3, (2, 80))
    X, y = dj.stack_tables(L, "ill", A[:80])
    first = dj.DataJoinClassifier().fit_tables(
        L, "ill", A[:80], labeled_weight=v, auxiliary_weight=u
    )
    assert abs(first.coef_ - fit(L, A[:80]).coef_).max() > 0.01
    for other in (
        dj.DataJoinClassifier().fit_tables(
            L, "ill", A[:80], labeled_weight=3000 * v, auxiliary_weight=u / 77
        ),
        dj.DataJoinClassifier().fit(X, y, np.append(3000 * v, u / 77)),
    ):
        assert other.slack_ == pytest.approx(first.slack_)
        np.testing.assert_allclose(other.coef_, first.coef_, rtol=1e-4)


@pytest.mark.slow
def test_an_imputer_does_not_hide_the_auxiliary_columns():
    X, y = dj.stack_tables(L.drop(columns="smoker"), "ill", A.drop(columns="smoker"))
    with pytest.warns(UserWarning, match="'x2' count as auxiliary"):
        piped = make_pipeline(SimpleImputer(), dj.DataJoinClassifier()).fit(X, y)
    np.testing.assert_allclose(piped[-1].coef_, dj.DataJoinClassifier().fit(X, y).coef_, rtol=1e-4)
    with pytest.warns(UserWarning, match="no auxiliary column"):
        make_pipeline(KNNImputer(), dj.DataJoinClassifier()).fit(X, y)
    named = make_pipeline(KNNImputer(), dj.DataJoinClassifier(auxiliary_columns=2)).fit(X, y)
    np.testing.assert_allclose(named[-1].coef_, piped[-1].coef_, rtol=1e-4)


@pytest.mark.slow
def test_identifiers_stay_out_of_an_estimators_model():
    tables = [table.assign(person_id=table.index + start) for table, start in ((L, 0), (A, 500))]
    with pytest.warns(UserWarning, match="'person_id' was left out.*numeric="):
        model = fit(*tables)
    np.testing.assert_array_equal(model.coef_[0], [*fit().coef_[0], 0])
    with warnings.catch_warnings(action="ignore"):
        assert fit(*tables, numeric="person_id").coef_[0, -1] != 0


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The tables hardly overlap")
def test_exact_under_shift_is_useful_or_refused_for_a_formulation_that_is():
    refused = 0
    for seed in range(6):
        rng = np.random.default_rng(seed)
        x, far, new = (rng.normal(size=(n, 2)) + shift for n, shift in ((40, 0), (80, 3), (999, 3)))
        (far, new), y = (
            [np.c_[t, t[:, 0] + rng.normal(0, 0.5, len(t))] for t in (far, new)],
            x[:, 0] > x[:, 1],
        )
        try:
            model = dj.DataJoinClassifier(formulation="exact").fit_tables(x, y, far)
        except dj.InputError as error:
            refused += "Use formulation='relaxed'" in str(error)
            model = dj.DataJoinClassifier(formulation="relaxed").fit_tables(x, y, far)
        plain = LogisticRegression().fit(x, y).score(new[:, :2], truth := new[:, 0] > new[:, 1])
        assert model.score(new, truth) > plain - 0.2
    assert refused


@pytest.mark.filterwarnings("ignore:The tables hardly overlap")
def test_the_default_extrapolates_as_well_as_a_plain_regression():
    leads = []
    for seed in range(8):
        rng = np.random.default_rng(100 + seed)
        x, far, new = (rng.normal(size=(n, 2)) + shift for n, shift in ((40, 0), (80, 3), (999, 3)))
        far, new = (np.c_[t, t[:, 0] + rng.normal(0, 0.5, len(t))] for t in (far, new))
        y, truth = (t[:, 0] - t[:, 1] > rng.normal(0, 0.3, len(t)) for t in (x, new))
        ours = dj.DataJoinClassifier().fit_tables(x, y, far).score(new, truth)
        leads.append(ours - LogisticRegression().fit(x, y).score(new[:, :2], truth))
    assert np.mean(leads) > -0.05


def test_tables_that_hardly_overlap_get_a_warning():
    with pytest.warns(UserWarning, match="hardly overlap in 'income'"):
        fit(L.assign(income=L.income + 25_000))


@pytest.mark.slow
@pytest.mark.parametrize("formulation", ["matched", "relaxed", "exact"])
def test_a_figure_is_shown_as_a_bound_only_if_it_is_one(command, formulation):
    result = command(L[:30], A[:30], f"--formulation {formulation} --rows --report r.html")
    solution = dj.load("m.json").solution_
    with open("r.html", encoding="utf-8") as page:
        shown = " ".join((result.out + page.read()).split())
    assert (f"{solution.upper:.7f}"[:7] in shown) == (formulation == "exact")
    assert ("is at most" in shown) == (formulation == "relaxed")
    assert ("no bound on the model's loss" in shown) == (formulation == "matched")
