"""A time limit covers the whole fit, and a start is used."""

import contextlib
import json
import warnings
from pathlib import Path

import numpy as np
import pytest

import dro_join as dj
from dro_join.api import solving
from dro_join.learn.fit import fitting, settings, training
from dro_join.monitor import Monitor, OutOfTime
from tests.commands.running import run
from tests.core.marks import first_is_quick
from tests.files.people import auxiliary, labeled, patients, people
from tests.problems import small_join

L, A = labeled().drop(columns="id"), auxiliary().drop(columns="id")
FIT = "fit --labeled l.csv --auxiliary a.csv --label ill --out m.json"


@pytest.fixture(autouse=True)
def files(tmp_path):
    with contextlib.chdir(tmp_path):
        for name, frame in (("l", L), ("a", A), ("v", people(100, 3))):
            frame.to_csv(f"{name}.csv", index=False)
        yield


@pytest.fixture
def limits(monkeypatch):
    """The limit given to each solve, on a clock that only solves advance, by 100 s each."""
    given, solve, unproved = [], training.solve, training.unproved_model

    def timed(*arguments, time_limit, **options):
        given.append(time_limit)
        return solve(*arguments, **options)

    def tried(problem, formulation, solver, tol, monitor, max_pairs):
        given.append(monitor._limit)
        return unproved(problem, formulation, solver, tol, monitor, max_pairs)

    monkeypatch.setattr(training, "unproved_model", tried)
    now = settings.time.time()
    monkeypatch.setattr(training, "solve", timed)
    monkeypatch.setattr(settings.time, "time", lambda: now + 100 * len(given))
    return given


def test_a_fit_with_no_time_says_so_and_has_true_bounds():
    with pytest.warns(UserWarning) as caught:  # noqa: PT030
        model = dj.DataJoinClassifier(time_limit=0).fit_tables(L, "ill", A)
    assert dj.ConvergenceWarning in [each.category for each in caught]
    assert model.solution_.status == "time_limit"
    assert dj.verify(model.solution_).valid
    assert "time limit" in model.compare().basis


def test_classes_share_the_limit(limits):
    many = patients(40, 1)
    dj.DataJoinClassifier(time_limit=600).fit_tables(many[["age", "smoker"]], many.ward, A)
    assert limits == pytest.approx([200, 250, 400])


@pytest.mark.slow
def test_the_limit_ends_the_comparison_and_keeps_the_model(limits):
    result = run(f"{FIT} --time-limit 250 --report r.html")
    assert limits == pytest.approx([250, 150, 50])
    assert result.code == 0
    assert "The time limit ended the comparison" in result.out
    assert "Worst-case loss against slack" not in Path("r.html").read_text(encoding="utf-8")
    assert run("predict m.json l.csv").code == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "said"), [("--slack cv", "default was used"), ("--validation v.csv", "untuned")]
)
def test_a_search_that_runs_out_of_time_gives_the_plain_model(limits, flags, said):
    found = json.loads(run(f"{FIT} {flags} --time-limit 250 --json").out)
    assert len(limits) == 3
    assert said in " ".join(found["notices"])
    plain = json.loads(run(f"{FIT} --no-comparison --json").out)
    assert found["coefficients"] == plain["coefficients"]


def test_a_trial_heeds_its_limit_and_finds_the_proved_model():
    problem = small_join(0).with_slack(0.05, formulation="matched")
    given = problem, dj.Matched(), dj.Fast(), 1e-7
    proved = dj.solve(problem, "matched").model
    assert training.unproved_model(*given, Monitor(), None).theta == pytest.approx(
        proved.theta, abs=1e-2
    )
    with pytest.raises(OutOfTime):
        training.unproved_model(*given, Monitor(0), None)


def test_no_comparison_takes_one_solve(limits):
    assert json.loads(run(f"{FIT} --no-comparison --json").out)["comparison"]["scores"] == []
    assert limits == [None]


def test_the_model_is_written_before_the_comparison(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(fitting.Fitted, "compare", interrupt)
    assert run(FIT).code == 130
    assert run("predict m.json l.csv").code == 0


@pytest.mark.parametrize("kind", [dj.SparseRobustClassifier, dj.SparseRobustRegressor])
def test_the_sparse_estimators_heed_the_limit_and_the_last_fit(kind):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80, 30))
    y = 1.0 * (x[:, 0] + rng.normal(size=80) > 0)
    with pytest.warns(dj.ConvergenceWarning):
        cold = kind(time_limit=0).fit(x, y).solution_
    assert cold.status == "time_limit"
    model = kind(warm_start=True).fit(x, y)
    best = model.solution_.upper
    with warnings.catch_warnings(action="ignore"):
        warm = model.set_params(time_limit=0).fit(x, y).solution_
    assert warm.upper == pytest.approx(best, abs=1e-5)
    assert cold.upper > best + 0.01


@pytest.mark.filterwarnings("ignore::dro_join.ConvergenceWarning")
@first_is_quick(
    ("solver", "formulation"), [("fast", "exact"), ("conic", "exact"), ("pgd", "matched")]
)
def test_a_solve_heeds_its_limit_and_begins_at_its_start(solver, formulation):
    problem = small_join(0).with_slack(0.05, formulation=formulation)
    assert dj.solve(problem, formulation, solver=solver, time_limit=0).status == "time_limit"
    cold, warm = [], []
    best = dj.solve(problem, formulation, solver=solver, progress=cold.append)
    dj.solve(problem, formulation, solver=solver, start=best, progress=warm.append)
    assert warm[0].upper - best.upper < (cold[0].upper - best.upper) / 10


@pytest.mark.filterwarnings("ignore::dro_join.ConvergenceWarning")
def test_the_other_entry_points_heed_the_limit():
    problem, model = small_join(0), dj.Model([0.5, 0.4, 0.3, 0.2], 0.1)
    path = dj.solve_path(problem, "exact", [0.1, 0.2], time_limit=0)
    assert [each.status for each in path] == ["time_limit"] * 2
    assert dj.worst_case(problem, model, time_limit=0).status == "time_limit"
    assert dj.evaluate(problem, model, "exact", time_limit=0).solution.status == "time_limit"


def test_a_path_starts_each_solve_from_the_last_and_expects_a_constant_model(monkeypatch):
    starts, solve = [], solving.solve
    monkeypatch.setattr(
        solving, "solve", lambda *a, **k: starts.append(k.get("start")) or solve(*a, **k)
    )
    with warnings.catch_warnings(action="error"):
        path = dj.solve_path(small_join(0), "exact", radii=[(2, 2), (50, 50)])
    assert starts == [None, path[0]]
    with pytest.warns(dj.ConstantModelWarning):
        solve(path[1].problem, "exact")
