"""Recording iterates, scoring them later, and the time to each tolerance."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

import dro_join as dj
from dro_join import plots
from dro_join.validation import traces
from dro_join.validation.answers import as_answer
from dro_join.validation.judging import score
from tests.problems import small_join
from tests.validation.solvers import best_answer, stored

NAME = "sparse-logistic-teaching"


def on_the_way(shares):
    """Iterates on the segment from zero to the optimum, along which the objective falls."""
    best = best_answer(NAME)
    return [
        {"theta": share * best["theta"][0], "intercept": share * best["intercept"], "seconds": k}
        for k, share in enumerate(shares)
    ]


def test_a_trace_copies_iterates_and_scores_them_as_evaluate_does():
    best = stored("join-matched-teaching")
    trace, theta = dj.Trace(best.problem, "matched", reference=best), np.zeros(2)
    trace.record(theta)
    theta += 0.5
    trace.record(theta, alpha=(2.0, 3.0), step=10)
    trace.record(best.model, best.sides[0].alpha)
    frame = trace.to_frame()
    middle = dj.evaluate(best.problem, dj.Model(theta), "matched", alpha=(2.0, 3.0))
    expected = np.array([math.log(2), middle, best.upper])
    assert list(frame["step"]) == [0, 10, 11]
    assert list(frame["objective"]) == pytest.approx(expected, abs=1e-7)
    assert list(frame["suboptimality"]) == pytest.approx(expected - best.lower, abs=1e-7)


def test_a_trace_finds_its_own_reference_only_when_it_is_scored():
    best = stored(NAME)
    trace = dj.Trace(best.problem, "exact")
    trace.record(best.model)
    assert "reference" not in vars(trace)
    assert 0 <= trace.to_frame()["suboptimality"][0] < 1e-7


def test_the_clock_stops_while_an_iterate_is_stored(monkeypatch):
    now = [100.0]
    monkeypatch.setattr(traces, "time", type("Clock", (), {"perf_counter": lambda: now[0]}))

    class SlowToCopy:
        def __array__(self, dtype=None, copy=None):
            now[0] += 50
            return np.zeros(1)

    trace = dj.Trace(stored(NAME).problem, "exact")
    for _ in range(3):
        now[0] += 1
        trace.record(SlowToCopy())
    assert [iterate.seconds for iterate in trace] == [1, 2, 3]


@pytest.mark.parametrize(("total", "limit"), [(1000, 2), (1000, 21), (21, 20), (5, 20)])
def test_thinning_keeps_both_ends_within_the_limit(total, limit):
    chosen = traces.spaced(total, limit)
    assert (chosen[0], chosen[-1]) == (0, total - 1)
    assert min(total, limit) / 2 < len(chosen) <= limit


def test_bad_input_is_refused_at_once():
    best = stored("join-matched-teaching")
    for call, message in [
        (lambda: dj.Trace(best, "matched"), "problem must be"),
        (lambda: dj.Trace(best.problem, "relaxed", reference=best), "another formulation"),
        (lambda: dj.Trace(best.problem.with_radii(1, 1), "matched", reference=best), "another pr"),
        (lambda: dj.Trace(best.problem, "matched", reference=best.branches["A"]), "whole result"),
        (lambda: dj.Trace(best.problem, "matched").record([1, 2, 3]), "3 coefficients"),
        (lambda: dj.Trace(best.problem, "matched").record([1, math.nan]), "diverged"),
    ]:
        with pytest.raises(dj.InputError, match=message):
            call()


def test_the_harness_finds_the_first_iterate_within_each_tolerance(judge, tmp_path):
    iterates, best = on_the_way(1 - 0.9 ** np.arange(90)), stored(NAME)
    models = [dj.Model([one["theta"]], one["intercept"]) for one in iterates]
    errors = np.array([dj.evaluate(best.problem, model, "exact") for model in models]) - best.lower
    outcome = judge(NAME, best_answer(NAME) | {"trace": iterates, "seconds": 99}, trace_points=4)
    for level in (1e-2, 1e-4, 1e-6):
        assert outcome.seconds_to(level) == np.argmax(errors <= level) > 0
    assert outcome.seconds_to(1e-15) == math.inf
    assert len(outcome.curve) < 25

    report = dj.Report("mine", 1e-4, 500.0, (outcome,))
    assert report.mean_seconds_to(1e-2) == pytest.approx(outcome.seconds_to(1e-2))
    assert report.mean_seconds_to(1e-15) == pytest.approx(500)
    assert f"{outcome.seconds_to(1e-4):g} s to 1e-04" in report.summary()
    report.save(tmp_path / "report.json")
    assert dj.Report.load(tmp_path / "report.json") == report
    assert replace(outcome, curve=()).seconds_to(1e-2) == 99


def test_a_returned_trace_is_an_answer_and_reaches_the_report():
    def solver(problem, formulation):
        trace = dj.Trace(problem, formulation)
        trace.record([0.0])
        trace.record(stored(NAME).model, step=7)
        return trace

    (outcome,) = dj.assert_solver(solver, names=NAME, isolate=False).outcomes
    assert [point.step for point in outcome.curve] == [0, 7]
    assert outcome.curve[0].objective == pytest.approx(math.log(2), abs=1e-8)


def test_a_trace_of_one_iterate_may_be_written_without_its_list(judge):
    outcome = judge(NAME, best_answer(NAME) | {"trace": {"theta": 0, "step": [3.0], "alpha": []}})
    assert [(point.step, point.seconds) for point in outcome.curve] == [(3, None)]


@pytest.mark.parametrize(
    ("trace", "message"),
    [
        ([{"theta": 0, "seconds": 2}, {"theta": 0, "seconds": 1}], "entry 2 of the trace: seconds"),
        ([{"theta": [0, 1]}], "step 0 of the trace: model has 2 coefficients"),
        ([{"theta": 0, "objective": 1}], "no entry 'objective'"),
        ([{"theta": 0, "step": 0.5}], "whole number"),
        ([{"seconds": 1}], "needs a model"),
        ([0.7, 0.6], "object with theta"),
    ],
)
def test_a_bad_trace_fails_with_its_cause(judge, trace, message):
    outcome = judge(NAME, best_answer(NAME) | {"trace": trace})
    assert (outcome.status, message in outcome.reason) == ("failed", True), outcome.reason


def thin():
    return small_join(6, slack=1e-5, n_a=12, n_p=9, noise=2)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::dro_join.ConvergenceWarning")
@pytest.mark.parametrize(
    ("problem", "solver"),
    [
        (lambda: small_join(0), dj.PGD(steps=20, step_size=0.5)),
        (lambda: small_join(1), dj.PGD(steps=20, step_size=0.5, average=True)),
        (lambda: small_join(2), dj.PGD(steps=200)),
        (thin, dj.PGD(steps=200)),
    ],
)
def test_each_point_of_a_built_in_curve_is_a_run_stopped_there(problem, solver):
    problem = problem()
    best = dj.solve(problem, "relaxed", solver="fast")
    run = dj.solve(problem, "relaxed", solver=solver, tol=1e-9)
    figure = Figure()
    by_step, by_time = (
        plots.plot_convergence({"pgd": run}, reference=best, x=x, ax=ax).lines[0].get_xydata()
        for x, ax in zip(["step", "seconds"], figure.subplots(2), strict=True)
    )
    assert len(by_step) > 3
    assert by_step[-1, 0] == solver.steps
    for step, drawn in by_step[1:]:
        stopped = dj.solve(problem, "relaxed", solver=replace(solver, steps=int(step)), tol=1e-9)
        assert drawn == pytest.approx(stopped.upper - best.lower, abs=1e-8)
    ends = [part.history["seconds"][-1] for part in run.branches.values()]
    assert by_time[-1, 0] == pytest.approx(max(ends))


def stopped(best, solver, step):
    """The best of the answers that the branches give if Ctrl-C stops each at that step."""
    states, answers = [], []
    dj.solve(best.problem, best.formulation, solver=solver, progress=states.append)
    for label, last in {state.label: state.step for state in states}.items():
        wanted = label, min(step, last)
        place = max(k for k, state in enumerate(states) if (state.label, state.step) == wanted)
        calls = itertools.count()

        def stop(_, calls=calls, place=place):
            if next(calls) == place:
                raise KeyboardInterrupt

        run = dj.solve(best.problem, best.formulation, solver=solver, progress=stop)
        answers.append(run.branches.get(label.split()[-1], run))
    return min(answers, key=lambda answer: answer.upper)


@pytest.mark.filterwarnings("ignore::dro_join.ConvergenceWarning")
@pytest.mark.parametrize(
    ("solver", "name"),
    [
        ("fast", "join-exact-teaching"),
        ("conic", "join-exact-teaching"),  # after a warm-up, on which it can fall back
        ("fast", NAME),
        ("admm", NAME),
        ("conic", NAME),
        *(
            pytest.param(solver, name, marks=pytest.mark.slow)
            for solver in ("fast", "conic", dj.Conic(backend="clarabel"))
            for name in ("join-relaxed-plain", "fair-matched-two-sided", "tables-triangle")
        ),
    ],
)
def test_each_point_of_any_built_in_curve_is_a_run_stopped_there(solver, name):
    best = stored(name)
    traced = dj.cross_validate_solver(best.problem, best.formulation, solver)
    own = dj.solve(best.problem, best.formulation, solver=solver)
    runs = {"trace": traced, "own": own}
    lines = plots.plot_convergence(runs, reference=best, ax=Figure().gca()).lines
    steps, unit = lines[0].get_xdata(), max(1, best.upper)
    assert list(steps) == list(lines[1].get_xdata())
    for k in range(0, len(steps), 1 + len(steps) // 8):
        run = stopped(best, solver, steps[k])
        scored, estimate = (best.lower + unit * line.get_ydata()[k] for line in lines)
        assert scored == pytest.approx(score(best, as_answer(run)).objective.upper, abs=2e-8)
        if solver == "fast" and name != NAME:  # it skips pairs far below their row's bound
            assert estimate >= run.upper - 1e-8
        else:
            assert estimate == pytest.approx(run.upper, abs=2e-8)


def test_a_step_takes_the_time_of_every_branch():
    steps, seconds, rows = traces.stopped_at(
        branch=list("AAAPP"), step=[0, 1, 2, 0, 1], seconds=[1, 2, 4, 14, 34], value=[9, 7, 3, 8, 5]
    )
    assert (list(steps), list(seconds), list(rows)) == ([0, 1, 2], [11, 32, 34], [3, 4, 2])
