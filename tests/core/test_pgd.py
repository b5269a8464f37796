from dataclasses import replace

import numpy as np
import pytest

import dro_join as dj
from tests.core.marks import first_is_quick
from tests.problems import case_names, load_case, small_join


def cases():
    for name in case_names("join") + case_names("fair"):
        problem, expected = load_case(name)
        expected = expected.get("one_sided", expected)
        for formulation in {"relaxed", "matched"} & expected.keys() if problem.norm == 2 else ():
            marks = [] if name == "semi_supervised" else [pytest.mark.slow]
            value = min(expected[formulation].values())
            yield pytest.param(problem, formulation, value, id=f"{name}-{formulation}", marks=marks)


@pytest.mark.parametrize(("problem", "formulation", "value"), sorted(cases(), key=lambda p: p.id))
def test_default_pgd(problem, formulation, value):
    solution = dj.solve(problem, formulation, solver="pgd")
    assert solution.lower - 2e-6 <= value <= solution.upper + 2e-6 < value + 1e-3
    assert all(part.gap <= 1e-3 * max(1, part.upper) for part in solution.branches.values())
    assert dj.verify(solution).valid
    # At the start flips are free, so every pair takes the option of the largest weight.
    heaviest = 1 + problem.eta / problem.rates[0] if problem.kind == "fair" else 1
    assert solution.history["objective"][0] == pytest.approx(heaviest * np.log(2))


@pytest.mark.slow
@pytest.mark.parametrize("average", [False, True])
def test_paper_preset_returns_its_iterate_with_true_bounds(average):
    problem, expected = load_case("balanced")
    with pytest.warns(dj.ConvergenceWarning, match="iteration_limit"):
        solution = dj.solve(problem, "matched", solver=dj.PGD.paper(average=average), tol=1e-6)
    assert len(solution.history["objective"]) == 1501
    assert solution.lower <= expected["matched"]["A"] <= solution.upper < solution.lower + 0.1


@pytest.mark.filterwarnings("ignore::dro_join.ConvergenceWarning")
def test_first_plain_step_is_on_the_data_as_given():
    problem = small_join(0).with_slack(0.1, formulation="matched")
    plan = dj.feasibility(problem, "matched").plan
    solution = dj.solve(problem, "matched", solver=dj.PGD(steps=1, step_size=0.07))
    expected = 0.07 * plan.sum(axis=0) @ problem.labeled.y / 2
    assert solution.model.intercept == pytest.approx(expected, abs=1e-12)


@first_is_quick("name", ["tied_rows", "fair_blind"])
def test_cross_validation(name):
    problem = load_case(name)[0]
    good = dj.cross_validate_solver(problem, "matched", solver=dj.PGD())
    assert 0 <= good.suboptimality < 1e-3
    assert good.violation < 1e-12
    best = good.reference.model
    exact = dj.cross_validate_solver(problem, "matched", lambda *_: best)
    assert (exact.suboptimality, exact.distance) == pytest.approx((0, 0), abs=1e-6)
    wrong = dj.cross_validate_solver(problem, "matched", lambda *_: (dj.Model(-best.theta), (0, 0)))
    assert min(wrong.suboptimality, wrong.violation, wrong.distance) > 1e-2
    lie = replace(good.reference, model=dj.Model(0 * best.theta))
    assert dj.cross_validate_solver(problem, "matched", lambda *_: lie).suboptimality > 1e-2
