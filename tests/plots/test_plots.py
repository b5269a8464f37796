"""The pictures hold the numbers that they claim to show."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize

import dro_join as dj
from dro_join import plots
from dro_join.validation.reports import CurvePoint
from tests.core.marks import first_is_quick

matplotlib = pytest.importorskip("matplotlib")
matplotlib.use("Agg")
plt = pytest.importorskip("matplotlib.pyplot")


@pytest.fixture(autouse=True)
def rendered_and_closed():
    yield
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()
    plt.close("all")


def tables(shared=2, group=False):
    rng, y = np.random.default_rng(0), np.resize([1, -1], 20)
    x = y[:, None] + rng.normal(size=(20, shared))
    a = np.arange(12) // 2 % 2 if group else y[:12] + rng.normal(size=12)
    weights = np.append(0, rng.integers(1, 4, 7))
    return dj.Auxiliary(x[:12], a), dj.Labeled(x[12:], y[12:], kappa=4, weights=weights)


@pytest.fixture(scope="module")
def problem():
    return dj.JoinProblem(*tables()).with_slack(0.1)


@pytest.fixture(scope="module")
def solution(problem):
    return dj.solve(problem, "relaxed", solver="fast")


def artist(ax, label):
    return next(a for a, name in zip(*ax.get_legend_handles_labels(), strict=True) if label in name)


def test_tables_show_the_chosen_columns_and_hide_rows_of_no_weight():
    problem = dj.JoinProblem(*tables(shared=3))
    ax = plots.plot_tables(problem, columns=(2, 0))
    assert np.array_equal(artist(ax, "auxiliary").get_offsets(), problem.auxiliary.x[:, [2, 0]])
    assert artist(ax, "+1").get_sizes()[0] == 0
    assert ax.get_xlabel() == "shared column 2"


@pytest.mark.parametrize("shared", [1, 2])
@pytest.mark.parametrize("formulation", ["exact", "matched"])
def test_plan_joins_the_paired_rows(shared, formulation):
    problem, given = dj.JoinProblem(*tables(shared)), plt.subplots()[1]
    assert plots.plot_plan(problem, formulation, ax=given) is given
    segments = np.array(next(c for c in given.collections if c.zorder == 1).get_segments())
    i, j = np.nonzero(dj.feasibility(problem, formulation).plan.toarray() > 1e-9)
    paired = np.stack([problem.auxiliary.x[i, 0], problem.labeled.x[j, 0]], axis=1)
    assert sorted(segments[:, :, 0].tolist()) == sorted(paired.tolist())


def test_boundary_has_score_zero_and_leaves_the_view_alone(problem):
    model, ax = dj.Model([1.0, -2.0, 0.5], 40.0), plots.plot_tables(problem)
    before = ax.dataLim.bounds
    line = artist(plots.plot_boundary(problem, model, ax=ax), "boundary")
    a = np.full(2, problem.auxiliary.a.mean())
    assert model.decision_function([line.get_xy1(), line.get_xy2()], a) == pytest.approx([0, 0])
    assert ax.dataLim.bounds == before


def test_a_constant_model_is_said_to_have_no_boundary(problem):
    assert not len(artist(plots.plot_boundary(problem, dj.Model([0, 0, 0])), "none").get_xdata())


@first_is_quick("kind", ["join", "one column", "two-sided"])
def test_adversary_draws_atoms_of_the_distribution(kind):
    if kind == "two-sided":
        problem = dj.FairProblem(*tables(group=True), eta=0.02, two_sided=True)
    else:
        problem = dj.JoinProblem(*tables(1 if kind == "one column" else 2))
    width = problem.auxiliary.x.shape[1] + 1
    worst = dj.worst_case(problem.with_slack(0.1), dj.Model(np.ones(width)), tol=1e-4)
    ax, table = plots.plot_adversary(worst), worst.distribution
    extent = np.ptp(np.vstack([problem.auxiliary.x, problem.labeled.x]), axis=0).max()
    for sign, label in ((1, "atom, y = +1"), (-1, "atom, y = −1")):
        drawn = set(artist(ax, label).get_offsets()[:, 0].tolist())
        for heavy in table.x[(table.y == sign) & (table.mass > 0.03), 0]:
            assert min(abs(heavy - place) for place in drawn) < 0.02 * extent
        assert drawn <= set(table.x[table.y == sign, 0])
    assert f"{worst.upper:.3f}" in ax.get_title()


@pytest.mark.parametrize(("slope", "alpha"), [(1.7, (1, 1)), (1.99, (1, 1)), (0.5, (2, 1))])
@pytest.mark.slow
def test_pair_cost_marks_the_peak_and_the_branch_s_end(slope, alpha):
    ends = np.array([[0, 1], [0.5, -1]])

    def cost(x):
        return np.logaddexp(0, -slope * x[0]) - np.linalg.norm(x - ends, axis=1) @ alpha

    starts = [*ends, (-1, 0), (-9, 0)]
    best = -min(minimize(lambda x: -cost(x), x, method="Nelder-Mead").fun for x in starts)
    ax = plots.plot_pair_cost(*ends, [slope, 0], alpha)
    assert cost(np.asarray(artist(ax, "peak").get_offsets()[0])) == pytest.approx(best, abs=1e-3)
    assert np.array_equal(artist(ax, "end").get_offsets()[0], ends[int(alpha[0] <= alpha[1])])


def test_bounds_show_missing_evidence_as_missing(solution):
    ax = plots.plot_bounds({"whole": solution, "half": replace(solution, lower=-np.inf)})
    assert list(artist(ax, "lower bound").get_xdata()) == [solution.lower]
    assert list(artist(ax, "no lower").get_ydata()) == [1]


@pytest.mark.slow
def test_convergence_ends_at_the_certified_gap(problem, solution):
    found = dj.solve(problem, "relaxed", solver="pgd", tol=1e-2)
    ax = plots.plot_convergence(found, reference=solution)
    best = min(found.branches.values(), key=lambda branch: branch.upper)
    assert artist(ax, "gap").get_ydata()[-1] >= best.gap - 1e-8
    assert artist(ax, "reference").get_ydata().min() >= best.upper - solution.upper - 1e-2
    assert len(artist(plots.plot_convergence(solution), "gap").get_xdata()) >= 1


@pytest.fixture(scope="module")
def trace(problem, solution):
    trace = dj.Trace(problem, "relaxed", reference=solution)
    for share in (0, 0.9):
        trace.record(dj.Model(share * solution.model.theta), solution.sides[0].alpha)
    return trace


@first_is_quick("x", ["step", "seconds"])
def test_convergence_overlays_true_suboptimality(trace, solution, x):
    frame = trace.to_frame()
    ax = plots.plot_convergence({"_mine": trace, "frame": frame, "fast": solution}, x=x)
    assert np.array_equal(artist(ax, "_mine").get_xydata(), frame[[x, "suboptimality"]])
    assert np.array_equal(artist(ax, "frame").get_ydata(), frame["suboptimality"])
    assert artist(ax, "fast").get_ydata()[-1] == pytest.approx(solution.gap, abs=1e-6)
    plots.plot_convergence(trace, label="later", ax=ax, x=x)
    assert len({line.get_color() for line in ax.lines}) == len(ax.get_legend().get_texts()) == 4
    assert (ax.get_xlabel(), ax.get_yscale()) == (x, "log")


def test_two_solves_on_the_same_axes_differ_in_colour_and_label(solution):
    ax = plots.plot_convergence(solution, label="second", ax=plots.plot_convergence(solution))
    first, second = (line for line in ax.lines if "gap" in line.get_label())
    assert first.get_color() != second.get_color()
    assert second.get_label() == "second: certified gap"


def test_convergence_takes_one_instance_of_a_report():
    curve = (CurvePoint(0, None, 0.7, 0.2, 0.0), CurvePoint(5, None, 0.51, 0.01, 0.0))
    outcomes = [dj.Outcome(name="a", status="failed", curve=curve[:1])]
    outcomes.append(dj.Outcome(name="b", status="failed", curve=curve))
    report = dj.Report("mine", 1e-4, 1.0, tuple(outcomes))
    line = artist(plots.plot_convergence(report, instance="b"), "mine")
    assert line.get_xydata().tolist() == [[0, 0.2], [5, 0.01]]
    for runs, options, message in [
        (report, {}, "a, b"),
        (report, {"instance": "b", "x": "seconds"}, "no seconds"),
        (dict(enumerate(outcomes)), {}, "different instances"),
    ]:
        with pytest.raises(dj.InputError, match=message):
            plots.plot_convergence(runs, **options)


@pytest.mark.parametrize("spanned", [True, False])
def test_values_are_drawn_at_their_radii(problem, solution, spanned):
    radii = [(1, 1), (2, 1), (1, 3)] if spanned else [(1, 1), (2, 2), (3, 3)]
    values = [0.5, 0.6, 0.65]
    solutions = [
        replace(solution, problem=problem.with_radii(*pair), lower=value, upper=value)
        for pair, value in zip(radii, values, strict=True)
    ]
    ax = plots.plot_values(solutions)
    assert np.array_equal(artist(ax, "solved").get_offsets(), radii)
    assert list(artist(ax, "solved").get_array()) == values
    assert any(hasattr(drawn, "levels") for drawn in ax.collections) == spanned


def test_radii_mark_the_problem_and_the_line_of_no_slack(problem):
    ax = plots.plot_radii(problem)
    assert artist(ax, "slack 0:").get_xydata().sum(axis=1) == pytest.approx(
        sum(problem.radii) - 0.1
    )
    assert tuple(artist(ax, "this problem").get_xydata()[0]) == problem.radii
    assert len(plots.plot_radii(dj.JoinProblem(*tables())).lines) == 1


@pytest.mark.slow
def test_audits_are_bars_from_low_to_high():
    fair = dj.FairProblem(*tables(group=True), eta=0)
    audits = dj.audit_path(fair, dj.Model([1, 1]), [0, 3], tol=1e-2)
    ax = plots.plot_audits(audits, true_gap=0.1)
    drawn = [(bar.get_y(), bar.get_y() + bar.get_height()) for bar in ax.patches]
    assert np.allclose(drawn, [(one.low, one.high) for one in audits])
    assert [bool(bar.get_hatch()) for bar in ax.patches] == [False, True]


def test_lines_differ_in_more_than_colour(solution):
    ax = plots.plot_path([0, 1], {f"line {k}": [solution, None] for k in range(8)})
    assert len({(line.get_marker(), line.get_linestyle()) for line in ax.lines}) == 8
    assert np.array_equal(ax.lines[0].get_ydata(), [solution.upper, np.nan], equal_nan=True)


def test_scores_and_coefficients():
    assert [bar.get_width() for bar in plots.plot_scores({"a": 0.5, "b": 1}).patches] == [0.5, 1]
    sparse = dj.SparseProblem(replace(tables()[1], radius=0.05), l1=0.01)
    path = dj.sparse_path(sparse, radius=[0.2, 0.1, 0.05])
    ax = plots.plot_coefficients(path, highlight=[1])
    assert list(artist(ax, "column 1").get_ydata()) == [one.model.theta[1] for one in path]
    assert ax.get_xlabel() == "radius ε"
    assert len(artist(plots.plot_convergence(path[0]), "gap").get_xdata()) >= 1


BAD = {
    "two different shared columns": lambda p, s: plots.plot_tables(p, columns=(0, 2)),
    "a JoinProblem": lambda p, s: plots.plot_tables(s),
    "one Matplotlib Axes": lambda p, s: plots.plot_tables(p, ax="left"),
    "worst_case": lambda p, s: plots.plot_adversary(s),
    "no peak": lambda p, s: plots.plot_pair_cost([0, 0], [1, 1], [3, 0], [1, 1]),
    "a dictionary": lambda p, s: plots.plot_bounds([s]),
    "names to solutions": lambda p, s: plots.plot_bounds({"a": "text"}),
    "one for each": lambda p, s: plots.plot_path([1, 2], {"a": [s]}),
    "empty": lambda p, s: plots.plot_audits([]),
    "SparseProblem": lambda p, s: plots.plot_coefficients([s]),
    "'step' or 'seconds'": lambda p, s: plots.plot_convergence(s, x="time"),
    "must be a Trace": lambda p, s: plots.plot_convergence([s]),
    "no iterates": lambda p, s: plots.plot_convergence(dj.Trace(p, "relaxed"), reference=s),
    "another problem": lambda p, s: plots.plot_convergence(
        {"a": dj.Trace(p.with_slack(1), "relaxed")}, reference=s
    ),
    "one formulation": lambda p, s: plots.plot_values([s, replace(s, formulation=dj.Exact())]),
    "no history": lambda p, s: plots.plot_convergence(replace(s, branches={}, history={})),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_is_named_and_opens_no_figure(message, problem, solution):
    with pytest.raises(dj.InputError, match=message):
        BAD[message](problem, solution)
    assert not plt.get_fignums()


@pytest.mark.slow
def test_without_matplotlib_the_extra_is_named():
    code = (
        "import sys; sys.modules['matplotlib'] = None\n"
        "from dro_join import plots; plots.plot_scores({'a': 1})"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "'plots' extra" in done.stderr
