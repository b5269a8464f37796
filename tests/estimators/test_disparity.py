"""dj.disparity: intervals that hold the true gap, and are no wider than the tables make them."""

import functools

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

import dro_join as dj
from tests.benchmarks.populations import AMONG, POPULATIONS, SHARED, Population, true_gap
from tests.core.marks import first_is_quick

STRONG = POPULATIONS["strong proxy"]


def tables(population=STRONG, rows=(600, 900), seed=0):
    return population.tables(np.random.default_rng(seed), *rows)


@functools.cache
def everyone(population):
    return population.people(np.random.default_rng(99), 200_000)


def audit(labeled, auxiliary, **options):
    named = {"label": "repaid", "group": "group", "decision": "approved"}
    return dj.disparity(labeled, auxiliary, **(named | options))


def ends(gap):
    return gap.low, *gap.bounds, gap.high


def keep_decision(where, labeled, auxiliary):
    return (
        labeled if where != "auxiliary" else labeled.drop(columns="approved"),
        auxiliary if where != "labeled" else auxiliary.drop(columns="approved"),
    )


@pytest.mark.slow
@pytest.mark.parametrize("where", ["both", "labeled", "auxiliary"])
def test_the_bounds_are_those_of_a_linear_program(where):
    """With few values of x, each share's extremes are over transport plans within each value."""
    rng = np.random.default_rng(0)
    x = np.arange(40_000) % 4
    people = pd.DataFrame({"x": np.array(list("abcd"))[x]})
    people["group"] = rng.random(len(x)) < np.array([0.1, 0.8, 0.3, 0.9])[x]
    people["repaid"] = rng.random(len(x)) < np.array([0.7, 0.6, 0.9, 0.4])[x]
    people["approved"] = x < 2 if where == "both" else rng.random(len(x)) < 0.9 - 0.2 * x
    labeled, auxiliary = keep_decision(
        where, *(people.drop(columns=c) for c in ("group", "repaid"))
    )
    cells = people.drop_duplicates().reset_index(drop=True)
    seen = [table.value_counts(normalize=True) for table in (labeled, auxiliary)]
    margins = [(cells[m.index.names] == list(key)).all(axis=1) for m in seen for key in m.index]

    def share(group, approved, sign):
        chosen = (cells.group == group) & (cells.approved == approved) & cells.repaid
        return sign * linprog(sign * chosen, A_eq=margins, b_eq=np.concatenate(seen)).fun

    def rate(group, sign):
        return 1 / (1 + share(group, False, -sign) / (share(group, True, sign) + 1e-12))

    expected = [rate(True, sign) - rate(False, -sign) for sign in (1, -1)]
    assert audit(labeled, auxiliary)[True].bounds == pytest.approx(expected, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("name", POPULATIONS)
@pytest.mark.parametrize("metric", AMONG)
def test_the_interval_holds_the_true_gap(name, metric):
    gap = audit(*tables(POPULATIONS[name]), metric=metric, level=0.999)["B"]
    assert gap.low <= true_gap(everyone(POPULATIONS[name]), metric) <= gap.high
    assert gap.low < gap.bounds[0] <= gap.bounds[1] < gap.high


@pytest.mark.slow
def test_a_strong_proxy_shows_which_group_leads():
    population = Population(proxy=8, effect=-1.0)
    found = audit(*tables(population, (4000, 4000)))
    assert 0.1 < found["B"].low < true_gap(everyone(population)) < found["B"].high < 0.4
    assert ends(found["A"]) == pytest.approx([-end for end in ends(found["B"])[::-1]])
    assert found.unmatched == 0


@pytest.mark.slow
def test_a_selection_rate_has_the_usual_interval_for_two_proportions():
    labeled, auxiliary = tables()
    rates = auxiliary.groupby("group").approved.agg(["mean", "sem"])
    centre, error = rates["mean"].diff()["B"], np.hypot(*rates["sem"])
    for level, z in ((0.95, 1.96), (0.8, 1.282)):
        gap = audit(labeled, auxiliary, metric="selection_rate", level=level)["B"]
        assert gap.bounds == pytest.approx((centre, centre))
        assert gap.high - gap.low == pytest.approx(2 * z * error, rel=0.15)


def test_a_group_of_three_who_were_all_approved_proves_nothing():
    labeled, auxiliary = tables()
    auxiliary.loc[auxiliary.index[auxiliary.approved][:3], "group"] = "C"
    gap = audit(labeled, auxiliary, metric="selection_rate")["C"]
    assert gap.rows == 3
    assert gap.low < 0 < gap.bounds[0]


@pytest.mark.slow
def test_shift_is_weighted_away():
    population = Population(proxy=8, effect=0.0, kept="0.1 + 0.9 * (v > 0)")
    found = audit(*keep_decision("labeled", *tables(population, (8000, 8000))))
    assert found["B"].bounds == pytest.approx([true_gap(everyone(population))] * 2, abs=0.05)


@pytest.mark.slow
def test_where_the_tables_do_not_overlap_the_interval_widens():
    population = Population(proxy=8, effect=0.0, kept="w < 0.5")
    found = audit(*tables(population, (2000, 2000)))
    assert found.unmatched == pytest.approx(0.31, abs=0.04)
    assert "too few labeled rows like it" in found.notices[-1]
    people = everyone(population)
    for outside in (
        (people.group == "B") == people.approved,
        (people.group == "A") == people.approved,
    ):
        truth = true_gap(people.assign(repaid=people.repaid.where(people.w < 0.5, outside)))
        assert found["B"].low <= truth <= found["B"].high


@first_is_quick("where", ["both", "labeled"])
def test_outcomes_known_only_for_the_approved_are_not_taken_for_all(where):
    labeled, auxiliary = tables()
    labeled["repaid"] = labeled.repaid.astype(float).where(labeled.approved)
    gap = audit(*keep_decision(where, labeled, auxiliary))["B"]
    assert gap.bounds[0] < -0.2 < true_gap(everyone(STRONG)) < 0.5 < gap.bounds[1]


@pytest.mark.slow
def test_weights_undo_oversampling_in_any_unit():
    population = Population(proxy=8, effect=0.0)
    labeled, auxiliary = tables(population, (12_000, 12_000))
    labeled = labeled[labeled.repaid | (np.arange(12_000) % 4 == 0)]
    auxiliary = auxiliary[(auxiliary.v > 0) | (np.arange(12_000) % 4 == 0)]
    v, u = np.where(labeled.repaid, 1, 4), np.where(auxiliary.v > 0, 1, 4)
    gap = audit(labeled, auxiliary, labeled_weight=v, auxiliary_weight=u)["B"]
    assert gap.bounds == pytest.approx([true_gap(everyone(population))] * 2, abs=0.04)
    assert audit(labeled, auxiliary)["B"].low > true_gap(everyone(population))
    named = labeled.assign(wt=v / 1024), auxiliary.assign(wt=u * 1024)
    scaled = audit(*named, labeled_weight="wt", auxiliary_weight="wt")["B"]
    assert ends(scaled) == pytest.approx(ends(gap), abs=1e-4)


@first_is_quick("by_id", [False, True])
def test_repeated_people_are_not_more_evidence(by_id):
    once = tables(rows=(300, 400))
    repeated = [table.loc[table.index.repeat(6)] for table in once]
    if by_id:
        repeated = [t.assign(person_id=t.index, w=t.w + np.arange(len(t)) / 1e6) for t in repeated]
    assert ends(audit(*repeated)["B"]) == pytest.approx(ends(audit(*once)["B"]), abs=0.06)


@pytest.mark.slow
def test_order_spelling_and_identifiers_change_nothing():
    labeled, auxiliary = tables()
    expected = ends(audit(labeled, auxiliary)["B"])
    labeled = labeled.assign(id=range(600), repaid=labeled.repaid.map({True: "a", False: "b"}))
    auxiliary = auxiliary.assign(id=range(600, 1500), group=(auxiliary.group == "B") * 7)
    auxiliary["approved"] = auxiliary.approved.map({True: "Yes", False: "No"})
    found = audit(labeled.iloc[::-1, ::-1], auxiliary.rename(columns=str.upper), positive="a")
    assert ends(found[7]) == pytest.approx(expected, abs=1e-4)
    assert list(found.to_frame().rows) == list(auxiliary.group.value_counts().sort_index())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("columns", "where"),
    [(SHARED, "auxiliary"), ([*SHARED, "own"], "labeled"), ([*SHARED, "own"], "auxiliary")],
)
def test_a_model_is_audited_as_the_column_of_its_predictions(columns, where):
    both = [table.assign(own=table.approved * 1.0).drop(columns="approved") for table in tables()]
    model = LogisticRegression().fit(both[0][columns], both[0].repaid)
    column = [table.assign(approved=model.predict(table[columns])) for table in both]
    expected = audit(*keep_decision(where, *(table.drop(columns="own") for table in column)))
    given = [
        table if where == side and "own" in columns else table.drop(columns="own")
        for table, side in zip(both, ("labeled", "auxiliary"), strict=True)
    ]
    assert audit(*given, decision=model)["B"] == expected["B"]


@pytest.mark.slow
def test_a_model_that_knows_the_labeled_rows_by_heart_is_not_flattered():
    population = Population(proxy=8, effect=0.0)
    labeled, auxiliary = (t.drop(columns="approved") for t in tables(population, (1000, 1000)))
    model, people = (
        KNeighborsClassifier(1).fit(labeled[SHARED], labeled.repaid),
        everyone(population),
    )
    gap = audit(labeled, auxiliary, decision=model)["B"]
    assert gap.low < true_gap(people.assign(approved=model.predict(people[SHARED]))) < gap.high


@pytest.mark.slow
def test_other_models_and_frames():
    labeled, auxiliary = (table.drop(columns="approved") for table in tables(rows=(80, 120)))
    ours = dj.DataJoinClassifier().fit_tables(labeled[SHARED], labeled.repaid, auxiliary[SHARED])
    unnamed = LogisticRegression().fit(labeled[SHARED].to_numpy(), labeled.repaid)
    polars = pytest.importorskip("polars")
    for model, x in ((ours, auxiliary[SHARED]), (unnamed, auxiliary[SHARED].to_numpy())):
        rates = pd.Series(model.predict(x)).groupby(auxiliary.group).mean()
        frames = (polars.DataFrame(table.to_dict("list")) for table in (labeled, auxiliary))
        gap = audit(*frames, decision=model, metric="selection_rate")["B"]
        assert gap.bounds[0] == pytest.approx(rates["B"] - rates["A"])


@pytest.mark.slow
def test_which_decision_counts_is_never_guessed():
    both = tables()
    expected = audit(*both)["B"]
    words = [t.assign(approved=t.approved.map({True: "granted", False: "refused"})) for t in both]
    assert audit(*words, selected="granted")["B"] == expected
    for given, options in ((words, {}), (words, {"selected": "yes"}), (both, {"positive": False})):
        with pytest.raises(dj.InputError, match="selected="):
            audit(*given, **options)


@first_is_quick(
    ("options", "message"),
    [
        ({"metric": "recall"}, "selection_rate"),
        ({"level": 95}, "such as 0.95"),
        ({"group": "grup"}, "Did you mean 'group'"),
        ({"group": "w"}, "from 2 to 50"),
        ({"decision": "aproved"}, "Name another column: .*'approved'"),
        ({"decision": "repaid"}, "three different columns"),
        ({"decision": LogisticRegression()}, "fitted on a data frame"),
        ({"positive": "maybe"}, "must name some"),
        ({"labeled_weight": [1, 2]}, "one weight each"),
        ({"auxiliary_weight": "v"}, "negative"),
        ({"shared": ["u", "approved"]}, "another role"),
    ],
)
def test_bad_input_names_the_remedy(options, message):
    with pytest.raises(dj.InputError, match=message):
        audit(*tables(rows=(60, 90)), **options)


@first_is_quick("rows", [2, 3, 7])
def test_tiny_tables_give_wide_intervals(rows):
    table = pd.DataFrame({"u": np.arange(rows) / 7, "approved": np.arange(rows) > 0})
    gap = audit(table.assign(repaid=np.arange(rows) % 2), table.assign(group=np.arange(rows) % 2))[
        1
    ]
    assert gap.high - gap.low > 1
