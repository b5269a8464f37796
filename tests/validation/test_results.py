"""Which instances a solver gets, and the tables and colours that go into a paper."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

import dro_join as dj
from dro_join import plots
from dro_join.validation import instances
from dro_join.validation.answers import as_answer
from dro_join.validation.judging import score
from tests.validation.solvers import stored
from tests.validation.test_running import QUICK, SURE, made_up

pytestmark = pytest.mark.filterwarnings("ignore::dro_join.ConvergenceWarning")
NAME = "join-matched-teaching"


def skips(problem, formulation):
    raise NotImplementedError


@pytest.mark.parametrize("include", [[], ["modeling"]])
def test_the_command_and_python_run_the_same_instances(run, include):
    names = "*-matched-h*,join-matched-t*ing,*-exact-con*"
    report = dj.validate(skips, names=names, include=include, isolate=False)
    flags = ["--no-isolation", "--json", *[f"--include={tag}" for tag in include]]
    outcomes = json.loads(run("validate", f"{__name__}:skips", names, *flags)[1])["outcomes"]
    found = [one["name"] for one in outcomes]
    assert found == [one.name for one in report.outcomes]
    assert "modeling-matched-hinge" in found  # its pattern selects nothing else
    assert ("modeling-exact-constrained" in found) == bool(include)


def test_each_tag_on_request_is_asked_for_separately(monkeypatch):
    monkeypatch.setattr(instances, "ON_REQUEST", {"modeling", "support"})

    def given(**choice):
        chosen = instances.instances_to_solve(**choice)
        return {tag for one in chosen for tag in one.tags} & instances.ON_REQUEST

    assert given() == given(include="support") == set()
    assert given(tags="modeling") == given(tags=["hinge-loss", "join"]) == {"modeling"}
    assert (
        given(tags="modeling", include="support") == given(names="*-box") == {"modeling", "support"}
    )


def test_a_built_in_solver_works_to_the_harnesss_tolerance():
    name = "join-matched-plain"
    loose, tight = (dj.validate("pgd", names=name, tol=tol, isolate=False) for tol in (1e-2, 1e-4))
    assert loose.outcomes[0].error > 1e-4
    assert tight.passed


@pytest.mark.slow
@pytest.mark.parametrize("average", [False, True])
def test_a_built_in_solvers_trace_is_its_runs_stopped_at_each_step(average):
    solver, best = dj.PGD(steps=40, step_size=0.3, average=average), stored(NAME)
    (outcome,) = dj.validate(solver, names=NAME, diagnose=False, isolate=False).outcomes
    assert (outcome.curve[0].step, outcome.curve[-1].step) == (0, 40)
    assert 0 < outcome.curve[-1].seconds <= outcome.seconds
    for point in outcome.curve[1:]:
        stopped = dj.solve(best.problem, "matched", solver=replace(solver, steps=point.step))
        assert point.objective == pytest.approx(score(best, as_answer(stopped)).objective.upper)


@pytest.mark.parametrize(
    ("solver", "name"), [("fast", "join-exact-teaching"), ("admm", "sparse-logistic-teaching")]
)
def test_other_built_in_solvers_carry_a_trace_to_their_answer(solver, name):
    (outcome,) = dj.validate(solver, names=name, isolate=False).outcomes
    assert outcome.curve[-1].error < 1e-5 < outcome.curve[0].error


def test_a_report_as_a_frame():
    frame = QUICK.to_frame()
    assert list(frame["status"]) == ["passed", "failed", "skipped"]
    assert np.array_equal(frame["seconds to 1e-04"], [0.9, math.inf, math.nan], equal_nan=True)
    assert frame.loc["1", "error"] == 1e-3
    assert len(frame.to_csv().splitlines()) == 4


def test_standings_time_the_solvers_on_the_same_instances():
    table = dj.standings({"my_solver": QUICK, "sure": replace(SURE, time_limit=1.0)})
    assert list(table.index) == ["my_solver", "sure"]
    assert table[["attempted", "passed", "skipped", "common"]].values.tolist() == [
        [2, 1, 1, 2],
        [3, 3, 0, 2],
    ]
    assert list(table["solved to 1e-04"]) == [0.5, 1]
    expected = [math.sqrt(1.0 * 10.0) - 0.1, math.sqrt(1.9 * 5.1) - 0.1]
    assert list(table["seconds to 1e-04"]) == pytest.approx(expected)
    assert r"my\_solver &" in table.to_latex(escape=True)
    assert "solved to 2.5e-03" in dj.standings([QUICK], levels=[2.5e-3])
    apart = made_up("apart", *[("skipped", math.inf, None)] * 2, ("passed", 0.0, 1.0))
    assert dj.standings([QUICK, apart])["seconds to 1e-02"].isna().all()
    with pytest.raises(dj.InputError, match=r"results of dj\.validate"):
        dj.standings({"mine": "fast"})


def test_the_command_compares_solvers_and_saved_reports(run, tmp_path):
    dj.validate("fast", names=NAME, label="saved", isolate=False).save(tmp_path / "saved.json")
    words = ["validate", "fast", NAME, "--no-isolation", "--against", "pgd"]
    words += ["--against", tmp_path / "saved.json"]
    code, text = run(*words)
    rows = [line.split() for line in text.splitlines()]
    assert code == 0
    assert ["solver", "fast", "pgd", "saved"] in rows
    assert ["passed", "1", "1", "1"] in rows
    table = json.loads(run(*words, "--json")[1])["standings"]
    assert [row["solver"] for row in table] == ["fast", "pgd", "saved"]


def test_a_solver_keeps_one_colour_across_figures():
    frame = dj.validate("pgd", names=NAME, isolate=False).outcomes[0]
    names = [f"solver {k}" for k in range(5)]

    def colours(draw, runs):
        return {line.get_label(): line.get_color() for line in draw(runs, ax=Figure().gca()).lines}

    first = colours(plots.plot_convergence, dict.fromkeys(names, frame))
    second = colours(plots.plot_profile, dict.fromkeys(["newcomer", *names[:1:-1]], SURE))
    assert len(set(first.values())) == 5
    assert len(set(second.values())) == 4
    assert all(second[name] == first[name] for name in names[2:])
