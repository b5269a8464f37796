import numpy as np
import pytest

import dro_join as dj
from tests.problems import case_names, load_case

JOINS, FAIRS = case_names("join"), case_names("fair")
QUICK = ("balanced", "weighted", "norm_1_inf", "norm_3", "fair_aware")
FORMULATIONS = ("relaxed", "matched", "exact")


def known():
    for name in JOINS + FAIRS:
        for sides in ("one_sided", "two_sided") if name in FAIRS else ("",):
            problem, expected = load_case(name, **({"two_sided": True} if "two" in sides else {}))
            values = expected.get(sides, expected)
            for formulation in (f for f in FORMULATIONS if f in values):
                label = f"{name}-{sides}-{formulation}"
                marks = [] if name in QUICK and "two" not in sides else [pytest.mark.slow]
                yield pytest.param(problem, formulation, values[formulation], id=label, marks=marks)


def check(solution, expected):
    assert solution.status == "optimal"
    assert dj.verify(solution).valid
    parts = {"": solution} if np.isscalar(expected) else solution.branches
    for name, value in ({"": expected} if np.isscalar(expected) else expected).items():
        assert parts[name].status == "optimal"
        assert parts[name].value == pytest.approx(value, abs=5e-6)
        assert parts[name].lower <= value + 2e-6


@pytest.mark.parametrize("solver", ["clarabel", "fast"])
@pytest.mark.parametrize(("problem", "formulation", "expected"), list(known()))
def test_values(problem, formulation, expected, solver):
    check(dj.solve(problem, formulation, solver=solver), expected)


@pytest.mark.parametrize("solver", ["conic", "ecos", pytest.param("scs", marks=pytest.mark.slow)])
@pytest.mark.parametrize("formulation", FORMULATIONS)
def test_each_backend(solver, formulation):
    pytest.importorskip(solver)
    problem, expected = load_case("tight_labeled")
    check(dj.solve(problem, formulation, solver=solver), expected[formulation])


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize(
    ("problem", "formulation", "expected"), [p for p in known() if p.values[1] != "exact"]
)
def test_direct_transcription(problem, formulation, expected):
    programs = dj.programs(problem, formulation)
    assert all(program.cvxpy.is_dcp() for program in programs.values())
    values = {k: p.cvxpy.solve("CLARABEL", max_step_fraction=0.8) for k, p in programs.items()}
    if np.isscalar(expected):
        assert set(values) == {"AA", "AP", "PA", "PP"}
        values = min(values.values())
    assert values == pytest.approx(expected, abs=5e-6)


@pytest.mark.parametrize("name", JOINS + FAIRS)
def test_distance(name):
    problem, expected = load_case(name)
    result = dj.feasibility(problem)
    assert result.distance == pytest.approx(expected["distance"], abs=5e-6)
    assert result.feasible
    assert result.plan.sum(axis=1) == pytest.approx(problem.auxiliary.mass)
    assert result.plan.sum(axis=0) == pytest.approx(problem.labeled.mass)


@pytest.mark.parametrize("name", [n for n in JOINS if "worst_case" in load_case(n)[1]])
def test_worst_case(name):
    problem, expected = load_case(name)
    case = expected["worst_case"]
    check(dj.worst_case(problem, dj.Model(case["theta"], case["intercept"])), case["value"])
