"""Solving joins with other losses, norms, penalties, constraints and supports."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint
from sklearn.linear_model import LogisticRegression, QuantileRegressor
from sklearn.svm import SVC

import dro_join as dj
from dro_join.cli import main
from dro_join.solvers import methods
from tests.core.marks import first_is_quick
from tests.modeling import oracles
from tests.modeling.problems import GENERAL, load_general, random_general
from tests.problems import small_fair, tables

pytestmark = pytest.mark.filterwarnings("ignore::dro_join.ConstantModelWarning")
slow = pytest.mark.slow
LOSSES = ["logistic", "hinge", "absolute", dj.Quantile(0.7), dj.Huber(0.5)]
MODEL = dj.Model([0.8, -0.3, 0.5], 0.1)


def tiny(loss, **options):
    x_a, a, x_p, y = tables(3, 4, 3, 2, 1)
    y = y if loss in ("logistic", "hinge") else x_p @ [1.0, 0.5] + 0.3 * y
    both = dj.Auxiliary(x_a, a, kappa=2), dj.Labeled(x_p, y, kappa=3)
    return dj.JoinProblem(*both, loss=loss, **options).with_slack(0.1)


def slow_except(values, *quick):
    return [pytest.param(one, marks=() if one in quick else slow) for one in values]


def reloaded(item, tmp_path):
    dj.save(item, tmp_path / "item.json")
    return dj.load(tmp_path / "item.json")


@pytest.mark.parametrize("solver", ["fast", pytest.param("clarabel", marks=slow)])
@pytest.mark.parametrize(
    "name", slow_except(GENERAL, "categorical", "hinge_norm_inf", "huber_norm_1")
)
def test_known_values(name, solver, tmp_path):
    problem, expected = load_general(name)
    for formulation in {"exact", "relaxed", "matched"} & set(expected):
        found = reloaded(dj.solve(problem, formulation, solver=solver), tmp_path)
        assert found.status == "optimal"
        assert dj.verify(found).valid
        values = {branch: part.upper for branch, part in found.branches.items()} or found.upper
        assert values == pytest.approx(expected[formulation], abs=5e-6)
        if formulation == "exact" and "rsome" in expected:
            assert expected["rsome"][0] - 5e-6 <= found.upper <= expected["rsome"][1] + 5e-6


def check_table(problem, found):
    table = found.distribution
    assert oracles.in_support(problem, table)
    assert np.all(np.array(oracles.distances(problem, table)) <= np.array(problem.radii) + 1e-8)
    return oracles.mean_loss(problem, found.model, table)


@pytest.mark.slow
@pytest.mark.parametrize(
    "support",
    [None, dj.Support(lower=-4, upper=4), dj.Support(lower=[-4, None, -4], upper=[None, 4, None])],
    ids=["free", "box", "half"],
)
@pytest.mark.parametrize("loss", slow_except(LOSSES, dj.Quantile(0.7)), ids=str)
def test_the_worst_case_is_the_grids_and_its_table_is_within_both_radii(loss, support):
    problem = tiny(loss, norm=1, support=support)
    found = dj.worst_case(problem, MODEL)
    on_grid = oracles.mean_loss(problem, MODEL, oracles.worst_on_grid(problem, MODEL))
    assert found.status == "optimal"
    assert on_grid == pytest.approx(found.upper, abs=5e-6)
    assert check_table(problem, found) == pytest.approx(found.upper, abs=5e-6)


@slow
@pytest.mark.parametrize("name", GENERAL)
def test_the_least_favourable_table(name):
    problem, expected = load_general(name)
    found = dj.solve(problem, "exact", solver="fast")
    value = check_table(problem, found) + oracles.penalty(problem, found.model)
    assert value == pytest.approx(expected["exact"], abs=5e-6)


@slow
@pytest.mark.parametrize("norm", [1.3, 3, np.inf])
@pytest.mark.parametrize("loss", ["hinge", dj.Quantile(0.7)], ids=str)
def test_other_norms_agree_with_the_finite_program(loss, norm, tmp_path):
    problem = tiny(loss, norm=norm)
    found = reloaded(dj.solve(problem, "exact"), tmp_path)
    assert (found.status, dj.verify(found).valid) == ("optimal", True)
    value = dj.programs(problem, "exact")["exact"].cvxpy.solve("CLARABEL")
    assert value == pytest.approx(found.upper, abs=5e-6)
    assert check_table(problem, dj.worst_case(problem, found.model)) == pytest.approx(
        value, abs=5e-6
    )
    at_alpha = dj.evaluate(problem, found.model, "exact", alpha=found.prices, tol=1e-7)
    assert (at_alpha.lower, at_alpha.upper) == pytest.approx((value, value), abs=5e-6)


@pytest.mark.parametrize("solver", ["fast", pytest.param("clarabel", marks=slow)])
@first_is_quick("name", ["hinge", "quantile", "elastic net"])
def test_zero_radii_give_scikit_learns_model(name, solver):
    _, _, x, y = tables(5, 1, 30, 3, 0, noise=1.5)
    if name == "hinge":
        options, other = {"loss": "hinge", "l2": 0.1}, SVC(kernel="linear", C=1 / 3, tol=1e-9)
    elif name == "quantile":
        y, options = x @ [1.0, 0.0, -0.5] + y, {"loss": dj.Quantile(0.72), "l1": 0.05}
        other = QuantileRegressor(quantile=0.72, alpha=0.05)
    else:
        options = {"l1": 0.1, "l2": 0.1}
        other = LogisticRegression(C=1 / 6, l1_ratio=0.5, solver="saga", tol=1e-10, max_iter=10**4)
        if other.get_params().get("penalty") == "l2":  # before scikit-learn 1.8
            other.set_params(penalty="elasticnet")
    problem = dj.JoinProblem(dj.Auxiliary(x, None, radius=0), dj.Labeled(x, y, radius=0), **options)
    found = dj.solve(problem, "exact", solver=solver, tol=1e-8)
    other.fit(x, y)
    assert found.status == "optimal"
    assert found.model.theta == pytest.approx(np.ravel(other.coef_), abs=1e-3)
    assert found.model.intercept == pytest.approx(np.ravel(other.intercept_)[0], abs=1e-3)


@slow
@pytest.mark.parametrize("seed", range(20))
def test_random_problems(seed):
    problem, formulation = random_general(seed, most_rows=12)
    found = dj.solve(problem, formulation)
    assert (found.status, dj.verify(found).valid) == ("optimal", True)


def test_a_multiplier_that_is_only_rounding_does_not_spoil_the_proof():
    """With it, the checker cannot tell that columns held at a support's corner are dependent."""
    found = dj.solve(*random_general(1044))
    assert found.status == "optimal"


def test_an_atom_that_is_stuck_stops_following_its_maximiser():
    """Else its predicted curvature makes every later step too short."""
    assert dj.solve(*random_general(10388), solver="fast").status == "optimal"


@pytest.mark.parametrize(
    "seed",
    [
        2106,  # all the slopes of one category are at an end of their range
        3710,  # only atoms of mass 1e-17 make the columns independent
        6567,  # and here one of 1e-28, which the Slater point has too
    ],
)
def test_faint_atoms_and_extreme_slopes_do_not_spoil_the_proof(seed):
    found = dj.solve(*random_general(seed))
    assert (found.status, dj.verify(found).valid) == ("optimal", True)


@pytest.mark.parametrize("solver", ["fast", "clarabel"])
def test_constraints_are_met_exactly(solver):
    fixed = Bounds([-np.inf, -np.inf, 0.3], [np.inf, np.inf, 0.3])
    problem = tiny("hinge", constraints=[fixed, LinearConstraint([[1, -1, 0]], ub=-0.7)])
    found = dj.solve(problem, "relaxed", solver=solver)
    assert found.status == "optimal"
    assert found.model.theta[2] == 0.3
    assert problem.constraints.hold(found.model.theta)
    assert found.lower > dj.solve(tiny("hinge"), "relaxed", solver="fast").upper


def test_l1_gives_exact_zeros():
    found = dj.solve(tiny("logistic", l1=0.15), "relaxed", solver="fast")
    assert found.status == "optimal"
    assert 0 < np.count_nonzero(found.model.theta) < 3


@slow
@pytest.mark.parametrize("solver", ["fast", "clarabel"])
@pytest.mark.parametrize("formulation", ["exact", "matched"])
@pytest.mark.parametrize("options", [{"two_sided": True, "norm": 1}, {"use_group": True}], ids=str)
def test_a_fair_problem_takes_penalties_and_constraints(options, formulation, solver):
    plain = small_fair(1, **options)
    problem = replace(plain, l1=0.02, l2=0.05, constraints=Bounds(-0.1, 0.2))
    found = dj.solve(problem, formulation, solver=solver)
    assert (found.status, dj.verify(found).valid) == ("optimal", True)
    loss = dj.evaluate(plain, found.model, formulation)
    assert found.upper == pytest.approx(loss + oracles.penalty(problem, found.model), abs=2e-6)


@slow
@pytest.mark.parametrize("solver", ["fast", "clarabel"])
@pytest.mark.parametrize("name", ["quantile", "huber"])
def test_a_labels_units_and_origin_do_not_matter(name, solver):
    problem, expected = load_general(name)
    labeled = replace(
        problem.labeled, y=1e4 * problem.labeled.y + 1e7, kappa=problem.labeled.kappa / 1e4
    )
    loss, factor = (dj.Huber(5e3), 1e8) if name == "huber" else (problem.loss, 1e4)
    found = dj.solve(replace(problem, labeled=labeled, loss=loss), "exact", solver=solver)
    assert found.status == "optimal"
    assert found.upper / factor == pytest.approx(expected["exact"], abs=5e-6)


@slow
def test_evaluate_has_the_penalty_and_the_worst_case_has_not():
    plain = tiny("absolute")
    problem = replace(plain, l1=0.1, l2=0.2, constraints=Bounds(0, np.inf))
    loss, objective = dj.worst_case(problem, MODEL).upper, dj.evaluate(problem, MODEL, "exact")
    assert loss == pytest.approx(dj.evaluate(plain, MODEL, "exact"), abs=2e-6)
    assert objective == pytest.approx(loss + 0.1 * 1.6 + 0.1 * 0.98, abs=2e-6)
    assert objective.violation == pytest.approx(0.3)
    assert dj.evaluate(plain, MODEL, "relaxed", alpha=(5, 0.1)).violation == pytest.approx(
        1 / 3 - 0.1
    )


@slow
def test_a_path_and_a_start_from_another_support():
    problem, _ = load_general("categorical")
    path = dj.solve_path(problem, "exact", [0.05, 0.1, 0.15])
    assert [found.status for found in path] == ["optimal"] * 3
    for start in (path[-1], dj.solve(replace(problem, support=None), "exact", solver="fast")):
        free = dj.solve(
            replace(path[-1].problem, support=None), "exact", solver="fast", start=start
        )
        assert free.status == "optimal"
        assert free.lower > path[-1].upper


@pytest.mark.parametrize("loss", LOSSES[1:], ids=str)
def test_infeasibility_is_proved(loss):
    problem = tiny(loss, norm=1, l2=1, constraints=Bounds(1, 2), support=dj.Support(lower=-9))
    assert dj.verify(dj.prove_infeasible(problem.with_radii(0.01, 0.01))).valid


@slow
@pytest.mark.parametrize(
    ("name", "formulation"),
    [
        *((name, "relaxed") for name in ("hinge", "huber", "constrained")),
        *((name, "matched") for name in ("hinge", "quantile", "elastic_net")),
        *(
            (name, "exact")
            for name in ("hinge", "hinge_norm_inf", "absolute", "categorical", "box")
        ),
    ],
)
def test_solved_programs_are_certified(name, formulation):
    problem, _ = load_general(name)
    problem = replace(problem, loss="hinge") if problem.support else problem
    problem = problem.with_slack(0.1, formulation=formulation)
    programs = dj.programs(problem, formulation)
    value = min(one.cvxpy.solve("CLARABEL") for one in programs.values())
    found = dj.certify(programs, tol=1e-5)
    assert (found.status, dj.verify(found).valid) == ("optimal", True)
    assert found.upper == pytest.approx(value, abs=1e-5)


@pytest.mark.parametrize(
    ("options", "formulation", "solver", "remedy"),
    [
        ({"loss": "hinge"}, "relaxed", "pgd", "solver='conic' or solver='fast'"),
        ({"l1": 0.1}, "matched", "pgd", "solver='conic' or solver='fast'"),
        ({"l2": 0.1}, "matched", "pgd", "no penalty"),
        ({"constraints": Bounds(0, 1)}, "relaxed", "pgd", "no constraints"),
        ({"norm": np.inf}, "exact", "conic", "loss='hinge'"),
        ({"loss": dj.Huber(), "norm": 3}, "exact", "conic", "loss='absolute'"),
        ({"norm": 1, "support": dj.Support(lower=-9)}, "relaxed", "conic", "Use 'exact'"),
        (
            {"constraints": [Bounds(1, 2), LinearConstraint([[1, 1, 1]], ub=0)]},
            "exact",
            "fast",
            "No theta",
        ),
    ],
)
def test_a_pairing_that_is_not_taken_names_one_that_is(options, formulation, solver, remedy):
    with pytest.raises(dj.InputError, match=remedy):
        dj.solve(tiny(**{"loss": "logistic", **options}), formulation, solver=solver)


def test_the_commands_default_to_exact_on_a_support(tmp_path):
    problem, solution, table = (str(tmp_path / name) for name in ("p.json", "s.json", "table.csv"))
    dj.save(tiny("hinge", norm=1, l2=0.1, support=dj.Support(lower=-4, upper=4)), problem)
    assert main(["solve", problem, "--solver", "fast", "--out", solution]) == 0
    assert str(dj.load(solution).formulation) == "exact"
    assert main(["worst-case", solution, "--distribution", table]) == 0
    assert np.abs(np.loadtxt(table, delimiter=",", skiprows=1)).max() <= 4


def test_other_refusals(monkeypatch):
    with pytest.raises(dj.InputError, match="Use 'exact'"):
        dj.evaluate(tiny("hinge", norm=1, support=dj.Support(lower=-9)), MODEL, "matched")
    with pytest.raises(dj.InputError, match="Pass norm=2"):
        dj.audit(small_fair(0, norm=1), dj.Model([1.0, 1.0]))
    monkeypatch.setattr(methods, "SPLIT_ENTRIES", 20)
    with pytest.raises(dj.InputError, match="limit of 10 for 'exact'"):
        dj.worst_case(tiny("hinge", norm=np.inf), MODEL)
