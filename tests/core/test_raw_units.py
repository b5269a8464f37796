"""Tables in raw units: income in dollars, timestamps and fill values beside indicators."""

import numpy as np
import pytest

import dro_join as dj
from tests.core.test_stages import record_of
from tests.problems import CASES, real_tables, tables


def stored(name):
    return dj.load(CASES / "raw" / f"{name}.json")


@pytest.mark.parametrize(
    ("name", "formulation", "solver", "value"),
    [
        ("sentinel", "relaxed", "conic", 0.523691),
        ("raw_units", "exact", "fast", 0.691893),
        ("wide_kappa_inf", "matched", "conic", 0.134840),
        ("wide_kappa_inf", "matched", "fast", 0.134840),
        ("onehot", "matched", "pgd", 0.659183),
        pytest.param("raw_units", "exact", "conic", 0.691893, marks=pytest.mark.slow),
    ],
)
def test_a_problem_in_raw_units_closes(name, formulation, solver, value):
    solution = dj.solve(stored(name), formulation, solver=solver)
    assert solution.status == "optimal"
    assert solution.lower - 1e-6 <= value <= solution.upper + 1e-6


@pytest.mark.slow
def test_questions_about_a_model_in_raw_units_close():
    worst = dj.worst_case(stored("raw_units"), stored("raw_units_model"))
    assert (worst.status, worst.value) == ("optimal", pytest.approx(30.90932, abs=5e-5))
    audit = dj.audit(stored("fair_raw"), stored("fair_raw_model"))
    assert audit.lowest.status == audit.highest.status == "optimal"


@pytest.mark.slow
@pytest.mark.parametrize("formulation", ["exact", "relaxed", "matched"])
def test_random_tables_in_raw_units_close(formulation):
    found = [dj.solve(real_tables(seed, formulation), formulation) for seed in range(12)]
    assert [one.status for one in found] == ["optimal"] * 12


@pytest.mark.parametrize("formulation", ["relaxed", "matched"])
def test_the_reduction_leaves_each_plans_room_and_removes_its_distance(formulation):
    record = record_of(real_tables(8, formulation), formulation, "A")
    slater, budget, (own,) = record.slater, record.game.budget, record.slater.dual.sides
    room = budget - own.mass @ own.cuts.spend
    assert slater.budget - own.mass @ slater.reduced(own.cuts) == pytest.approx(room, abs=1e-6)
    assert slater.budget.sum() < 1 < 1e5 < budget.sum()


def with_a_column_in(unit, formulation):
    x_a, a, x_p, y = tables(0)
    x_a[:, 1], x_p[:, 1] = unit * x_a[:, 1], unit * x_p[:, 1]
    problem = dj.JoinProblem(dj.Auxiliary(x_a, a, kappa=3), dj.Labeled(x_p, y, kappa=2))
    return problem.with_slack(0.1, formulation=formulation)


@pytest.mark.filterwarnings("ignore::dro_join.errors.ConvergenceWarning")
@pytest.mark.parametrize("formulation", ["matched", "relaxed"])
@pytest.mark.parametrize("unit", [1e9, 1e10])
def test_huge_units_cost_only_their_rounding(unit, formulation):
    """The slack is real room, however small beside W. Widened, the radii would hide the optimum."""
    assert dj.solve(with_a_column_in(unit, formulation), formulation).gap < 2e-13 * unit


def test_a_gap_that_rounding_keeps_open_ends_early_and_names_the_column():
    milliseconds = with_a_column_in(1e11, "matched")
    with pytest.warns(dj.ConvergenceWarning, match=r"range of x\[:, 1\] is as much as \de\+11"):
        solution = dj.solve(milliseconds, "matched")
    assert len(solution.history["step"]) <= 100


def regression_with_a_column_in(unit, loss, formulation, seed):
    x_a, a, x_p, _ = tables(seed, 20, 20, 3, 1)
    y = x_p.sum(axis=1) + np.random.default_rng(seed).standard_normal(20)
    x_a[:, 0], x_p[:, 0] = unit * x_a[:, 0], unit * x_p[:, 0]
    problem = dj.JoinProblem(dj.Auxiliary(x_a, a, kappa=3), dj.Labeled(x_p, y, kappa=2), loss=loss)
    return problem.with_slack(0.1, formulation=formulation)


@pytest.mark.parametrize("formulation", ["matched", "relaxed"])
def test_a_real_label_does_not_start_a_branch_at_the_size_of_its_radius(formulation):
    """α_P ≥ L/κ costs α_P·r_P alone, but only the slack if α_A rises with it."""
    problem = regression_with_a_column_in(1e6, dj.Huber(1.0), formulation, 0)
    for branch in dj.solve(problem, formulation, solver="fast").branches.values():
        assert branch.status == "optimal"
        assert branch.history["objective"][0] < 100


@pytest.mark.parametrize("seed", range(4))
def test_the_error_in_a_large_column_takes_no_radius_from_a_real_label(seed):
    problem = regression_with_a_column_in(1e6, "absolute", "relaxed", seed)
    labeled = dj.Labeled(problem.labeled.x, problem.labeled.y, kappa=0.2)
    cheap_labels = dj.JoinProblem(problem.auxiliary, labeled, loss="absolute").with_slack(0.1)
    assert dj.solve(cheap_labels, "relaxed", solver="fast").status == "optimal"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::dro_join.errors.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(4))
def test_a_run_that_cannot_close_keeps_its_last_multipliers(seed):
    """The first iterates promise lower bounds far above the optimum, which they cannot keep."""
    problem = regression_with_a_column_in(1e9, "absolute", "exact", seed)
    found = dj.worst_case(problem, dj.Model([1e-9, 1.0, 1.0, 0.5], 0.0))
    assert found.gap < 0.01 * found.upper
