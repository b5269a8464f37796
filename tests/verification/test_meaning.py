"""What an answer means: its prices, its least favourable distribution, and how it is shown."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import dro_join as dj
from tests.core import oracles
from tests.core.marks import slow
from tests.problems import small_fair, small_join, tables


@pytest.mark.parametrize(
    ("kind", "formulation"),
    [("join", "exact"), ("join", "matched")]
    + [
        pytest.param(*case, marks=pytest.mark.slow)
        for case in [("join", "relaxed"), ("fair", "exact")]
    ],
)
def test_prices_are_the_slopes_of_the_value(kind, formulation):
    problem = small_join(1) if kind == "join" else small_fair(1, two_sided=True).with_rates()
    problem = problem.with_radii(1, 1.3).with_slack(0.1, formulation=formulation)

    def solved(change):
        changed = problem.with_radii(*(problem.radii + change))
        return dj.solve(changed, formulation, solver="fast", tol=1e-8)

    slopes = [(solved(step).upper - solved(-step).upper) / 4e-4 for step in 2e-4 * np.eye(2)]
    assert solved(np.zeros(2)).prices == pytest.approx(slopes, abs=1e-3)
    assert max(slopes) > 0.05


@pytest.mark.parametrize("loss", ["logistic", "huber", "squared"])
def test_one_balls_price_is_the_slope_of_its_value(loss):
    _, _, x, y = tables(0, n_p=20)

    def solved(radius):
        problem = dj.SparseProblem(
            dj.Labeled(x, y, radius=radius, kappa=np.inf), l1=0.01, loss=loss
        )
        return dj.solve(problem, "exact", solver="fast", tol=1e-9)

    slope = (solved(0.0501).upper - solved(0.0499).upper) / 2e-4
    assert solved(0.05).prices == pytest.approx((0, slope), abs=1e-3)


@pytest.mark.parametrize("seed", [0, *slow(1, 2, 3)])
@pytest.mark.parametrize("kind", ["join", "fair"])
def test_no_model_beats_the_value_on_the_least_favourable_distribution(kind, seed):
    problem = small_join(seed) if kind == "join" else small_fair(seed, use_group=True).with_rates()
    solution = dj.solve(problem, "exact", solver="fast")
    table = solution.distribution
    reached = oracles.distances_to_tables(problem, table.x, table.a, table.y, table.mass)
    assert np.all(np.array(reached) <= np.array(problem.radii) + 1e-9)
    mass = table.mass
    if kind == "fair":
        mass = mass * oracles.fair_weight(problem, table.a, table.y, problem.eta)
    signed = table.y[:, None] * np.column_stack([table.x, table.a, np.ones(len(mass))])
    best = minimize(
        lambda theta: mass @ np.logaddexp(0, -signed @ theta),
        np.append(solution.model.theta, solution.model.intercept) + 0.3,
        method="Nelder-Mead",
        options={"xatol": 1e-7, "fatol": 1e-10, "maxfev": 5000},
    )
    assert best.fun == pytest.approx(solution.upper, abs=solution.tol)


def test_the_frame_names_each_atoms_two_rows():
    x_a, x_p = pd.DataFrame({"age": [9, 5.0, 0.0]}), pd.DataFrame({"age": [5.5, 7, 0.5]})
    auxiliary = dj.Auxiliary(x_a, [3, 2, 1], weights=[0, 1, 1], kappa=np.inf)
    problem = dj.JoinProblem(
        auxiliary, dj.Labeled(x_p, [1, 1, -1], weights=[1, 0, 1], kappa=np.inf)
    )
    frame = dj.worst_case(problem.with_slack(0), dj.Model([0, 1.0])).distribution.to_frame()
    assert list(frame) == ["auxiliary_row", "labeled_row", "age", "a0", "y", "mass"]
    totals = frame.groupby(["auxiliary_row", "labeled_row", "a0", "y"]).mass.sum()
    assert totals[totals > 1e-9].to_dict() == pytest.approx({(1, 0, 2, 1): 0.5, (2, 2, 1, -1): 0.5})


def test_only_exact_answers_have_a_distribution():
    solution = dj.solve(small_join(0, n_a=4, n_p=4), "relaxed", solver="fast")
    with pytest.raises(dj.InputError, match="worst_case"):
        _ = solution.distribution


def test_a_notebook_shows_small_tables_with_users_text_as_text():
    name = "<b>$x$</b>"
    x = pd.DataFrame({name: [-2, -1, 1, 2]})
    both = dj.Auxiliary(x, [0, 0, 1, 1]), dj.Labeled(x, [1, -1, -1, 1])
    problem = dj.FairProblem(*both, eta=0).with_slack(0.01)
    solution = replace(dj.solve(problem, "matched", solver="fast"), solver="<script>")
    shown = {
        "eta": problem,
        "l1": dj.SparseProblem(problem.labeled, l1=0.1),
        "branch P": solution,
        "confidence interval": dj.audit(problem, dj.Model([1.0]), tol=1e-2),
    }
    pages = {words: item._repr_html_() for words, item in shown.items()}
    assert all(
        words in page and "<table" in page and len(page) < 2500 for words, page in pages.items()
    )
    assert "&lt;b&gt;$x$" in pages["eta"]
    assert not any("<b>" in page or "<script>" in page for page in pages.values())


def test_a_solution_shows_its_own_slack_and_the_way_to_the_true_worst_case():
    problem = small_join(0, 0.1)
    relaxed, matched = (dj.solve(problem, name, solver="fast") for name in ("relaxed", "matched"))
    own = sum(problem.radii) - dj.feasibility(problem, "matched").distance
    assert (relaxed.slack, matched.slack) == pytest.approx((0.1, own))
    assert abs(own - 0.1) > 0.05
    assert "slack: 0.1," in repr(relaxed)
    assert f"slack: {own:.4g}," in repr(matched)
    assert "dj.worst_case(problem, solution.model)" in repr(relaxed)


def test_a_constant_matched_model_names_the_right_call():
    with pytest.warns(dj.ConstantModelWarning, match=r"(?s)slack of .*formulation='matched'"):
        dj.solve(small_join(0, 5.0), "matched", solver="fast")
