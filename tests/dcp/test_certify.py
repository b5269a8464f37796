import math
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import LinearConstraint

import dro_join as dj
from dro_join.dcp.exact import Pieces, problem_1
from dro_join.dcp.fair import problem_10
from dro_join.dcp.pairs import Pairs
from tests.core.marks import first_is_quick
from tests.dcp.problems import CASES, build
from tests.problems import small_fair, small_join

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
QUICK = ("repeated rows", "fair", "logistic", "huber", "squared")


def solved(name="join", formulation="matched", solver="CLARABEL", **options):
    programs = dj.programs(build(name, formulation), formulation)
    for program in programs.values():
        program.cvxpy.solve(solver, **options)
    return programs


@pytest.mark.parametrize(
    ("name", "formulation"),
    [pytest.param(*case, marks=[pytest.mark.slow] * (case[0] not in QUICK)) for case in CASES],
)
def test_every_branch_closes_around_the_solvers_value(name, formulation, tmp_path):
    programs = solved(name, formulation, max_step_fraction=0.8)
    solution = dj.certify(programs)
    assert (solution.status, solution.solver) == ("optimal", "clarabel")
    for branch, part in (solution.branches or {"exact": solution}).items():
        value = programs[branch].cvxpy.value
        assert (part.lower, part.upper) == pytest.approx((value, value), abs=2e-6)
    dj.save(solution, tmp_path / "solution.json")
    assert dj.verify(dj.load(tmp_path / "solution.json")).valid


@pytest.mark.parametrize("name", ["join", "logistic"])
def test_a_poor_solve_gives_true_but_wide_bounds(name):
    formulation = "relaxed" if name == "join" else "exact"
    optimum = dj.certify(solved(name, formulation))
    with pytest.warns(dj.ConvergenceWarning, match="more accurately"):
        poor = dj.certify(solved(name, formulation, "SCS", max_iters=25))
    assert (poor.status, poor.solver) == ("inaccurate", "scs")
    assert poor.lower <= optimum.lower <= optimum.upper <= poor.upper
    assert dj.verify(poor).valid


def test_a_changed_program_is_judged_as_the_problem_that_it_came_from():
    programs = solved()
    optimum = dj.certify(programs)
    for program in programs.values():
        rules = [*program.cvxpy.constraints, program.variables["theta"] == 0]
        cp.Problem(program.cvxpy.objective, rules).solve("CLARABEL")
    with pytest.warns(dj.ConvergenceWarning, match="'A' and 'P' is no longer the problem's"):
        changed = dj.certify(programs)
    assert changed.lower <= optimum.upper < changed.upper - 0.01


def test_a_replaced_program_is_named_as_edited():
    programs = solved()
    first = programs["A"]
    penalised = first.cvxpy + cp.Problem(cp.Minimize(cp.norm1(first.variables["theta"])))
    programs["A"] = replace(first, cvxpy=penalised)
    penalised.solve("CLARABEL")
    assert [program.edited for program in programs.values()] == [True, False]


FAIR = [
    {"use_group": True, "kappa_p": math.inf},
    {},
    {"two_sided": True},
    {"eta": -0.05, "norm": 1, "l2": 0.05, "fit_intercept": False},
]


@first_is_quick("options", FAIR, ids=str)
def test_the_fair_exact_program_brackets_the_optimum(options):
    problem = small_fair(0, n_a=6, n_p=4, **{"eta": 0.05} | options)
    programs = dj.programs(problem, "exact", slopes=17)
    program, best = programs["exact"], dj.solve(problem, "exact", solver="fast")
    value = program.cvxpy.solve("CLARABEL")
    assert value - 1e-6 <= best.upper <= value + program.error
    with pytest.warns(dj.ConvergenceWarning, match="more slopes"):
        solution = dj.certify(programs)
    assert value - 1e-6 <= solution.lower <= solution.upper <= value + program.error + 1e-6
    assert dj.verify(solution).valid
    assert all(f"[{name}]" in repr(program) for name in program.constraints)
    assert program._repr_latex_().isascii()


@first_is_quick("formulation", ["relaxed", "exact", "matched"])
def test_a_group_that_cannot_flip(formulation):
    given = small_fair(0, n_a=8, n_p=6, eta=0.03, two_sided=formulation == "matched")
    fixed = replace(given, auxiliary=replace(given.auxiliary, kappa=math.inf))
    fixed = fixed.with_slack(0.1, formulation=formulation)
    programs = dj.programs(fixed, formulation)
    for program in programs.values():
        program.cvxpy.solve("CLARABEL", max_step_fraction=0.8)
        assert "1[a ≠ a_i]" not in repr(program)
    solution = dj.certify(programs, tol=1e-6 + program.error)
    best = dj.solve(fixed, formulation, solver="fast")
    assert solution.status == "optimal"
    assert max(solution.lower, best.lower) <= min(solution.upper, best.upper)


def linear_value(problem, transcribe, solver):
    pairs = Pairs.of(problem, dj.Exact())
    return transcribe(problem, pairs, Pieces.of(problem, pairs, 5)).cvxpy.solve(solver)


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")  # CVXPY's, where it infers a bound of NaN
def test_highs_gets_the_two_sided_program_right():
    problem = small_fair(0, n_a=6, n_p=4, eta=0.05, two_sided=True, norm=1).with_rates()
    found, expected = (linear_value(problem, problem_10, name) for name in ("HIGHS", "CLARABEL"))
    assert found == pytest.approx(expected, abs=1e-6)


@first_is_quick("unit", [1e-10, 1e15])
def test_highs_gets_a_constraint_in_any_units(unit):
    def value(unit, solver):
        rule = LinearConstraint([[unit, unit]], 3 * unit, np.inf)
        problem = replace(small_join(0, n_a=6, n_p=4, m2=0), norm=1, constraints=rule)
        return linear_value(problem.with_slack(0.1), problem_1, solver)

    assert value(unit, "HIGHS") == pytest.approx(value(1, "CLARABEL"), abs=1e-6)


def test_a_constraints_multiplier_is_in_the_users_units():
    rule = LinearConstraint([[50, 50, 0, 0]], 150, np.inf)
    programs = dj.programs(replace(build("join", "matched"), constraints=rule), "matched")
    for program in programs.values():
        program.cvxpy.solve("CLARABEL")
    assert dj.certify(programs).status == "optimal"
