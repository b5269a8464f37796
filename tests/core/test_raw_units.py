"""Tables in raw units: income in dollars, timestamps and fill values beside indicators."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import dro_join as dj
from dro_join.api.documents import _encoded
from dro_join.evidence.hints import _marks
from dro_join.proof.adversary import adversary
from dro_join.proof.evidence import read_atoms
from dro_join.solvers.exchange.loop import _Exchange
from dro_join.solvers.exchange.master import Master
from dro_join.solvers.exchange.rules import ProximalTerm
from dro_join.solvers.game.definition import Point
from tests.core.test_stages import MASTERS, record_of
from tests.problems import CASES, real_tables, small_join, tables
from tests.proof.documents import join_of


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
    assert solver == "pgd" or len(solution.history["step"]) <= 20


@pytest.mark.slow
def test_questions_about_a_model_in_raw_units_close():
    worst = dj.worst_case(stored("raw_units"), stored("raw_units_model"))
    assert (worst.status, worst.value) == ("optimal", pytest.approx(30.90932, abs=5e-5))
    audit = dj.audit(stored("fair_raw"), stored("fair_raw_model"))
    assert audit.lowest.status == audit.highest.status == "optimal"


@pytest.mark.parametrize(
    ("seed", "formulation"),
    [
        (8, "matched"),  # W is 10⁸ times the slack
        (49, "relaxed"),  # a timestamp in a multiplies the error of g
        (1054, "relaxed"),  # twice the checker's rounding error would be more than the tolerance
        pytest.param(1308, "exact", marks=pytest.mark.slow),  # α jumps once the radii shrink
        pytest.param(33, "exact", marks=pytest.mark.slow),  # steps that are far too long
        pytest.param(36, "exact", marks=pytest.mark.slow),  # g₁ must vanish, and g₂ must not
    ],
)
def test_each_remedy_closes_its_case(seed, formulation):
    solution = dj.solve(real_tables(seed, formulation), formulation, solver="fast")
    for part in [solution, *solution.branches.values()]:
        assert part.status == "optimal"
        assert len(part.history["step"]) <= 20


@pytest.mark.parametrize(("shortfall", "adapts"), [(10, True), (1000, False)])
def test_radii_that_were_shrunk_too_far_are_shrunk_less_in_the_next_master(shortfall, adapts):
    record = record_of(small_join(0), "exact")
    loop = _Exchange(record, 1e-6, mixing=False)
    loop.price()
    loop.settled = 1
    master = loop.master()
    shrink = (record.game.budget - master.budget)[0]

    # At this α the shrinking costs 100 goals, so it cannot explain a larger shortfall.
    proposal = MASTERS["interior"](master, record.monitor)
    point = Point(proposal.point.theta, np.array([[1.0, 1.0, 0.0, 0.0]]) * 50 * loop.goal / shrink)
    loop.accept(master, replace(proposal, point=point, value=loop.upper - shortfall * loop.goal))

    cost = (record.game.budget - loop.master().budget) @ point.prices[0]
    assert (cost < loop.goal) == adapts


@pytest.mark.parametrize(("length", "blamed"), [(1.0, True), (1e-6, False)])
def test_a_loss_is_blamed_on_the_shared_coefficients_only_if_they_moved(length, blamed):
    record = record_of(small_join(0), "exact")
    centre = record.game.into_cone(record.start_or_cold().point)
    term = ProximalTerm(record.game)
    step = centre.at(centre.vector + length * (term.across > 0))
    assert term.rejects(step, centre, excess=0.01, decrease=1e-6) == blamed
    assert (term.weight > 0) == blamed


@pytest.mark.parametrize("formulation", ["relaxed", "matched"])
def test_reducing_a_master_leaves_each_plans_room_and_removes_its_distance(formulation):
    problem = real_tables(8, formulation)
    record = record_of(problem, formulation, "A")
    game, safe = record.game, record.rounder.safe.witnesses[0]
    plans = [[game.plans.plan]] if formulation == "matched" else None
    master = Master(game, [safe.atoms], plans, game.budget, game.origin, [], [], 1.0, 1e-9)
    spend, budget = master.reduced(0)
    room = game.budget - safe.mass @ game.spend(0, safe.atoms)
    assert budget - safe.mass @ spend == pytest.approx(room, abs=1e-6)
    assert budget[:2].sum() < 1 < 1e5 < game.budget[:2].sum()


@pytest.mark.parametrize("radii", [(1.0, 1.5), (1.5, 1.0)])
@pytest.mark.parametrize(
    ("formulation", "branch"), [("exact", ""), ("relaxed", "A"), ("relaxed", "P")]
)
def test_a_witness_leaves_each_ball_about_what_the_checker_charges_it(formulation, branch, radii):
    problem = real_tables(8, formulation)
    problem = problem.with_radii(*np.multiply(radii, sum(problem.radii)))
    rounder = record_of(problem, formulation, branch).rounder
    join, (side,) = join_of(problem, formulation), _encoded(rounder.safe.witnesses)
    answer = {"witness": [side], "hints": {"sides": [_marks(join, side)]}}
    atoms = read_atoms(join, answer, 0, branch or "exact")
    spare = adversary(join, atoms, branch or "exact", exact_rates=True).spare
    (totals,) = rounder.totals
    left = zip(problem.radii, totals.spent, spare, strict=True)
    charged = np.array([float(Fraction(r) - Fraction(spent) - s) for r, spent, s in left])
    assert np.all(charged <= totals.error)
    assert totals.error.sum() <= 2.5 * charged.sum()


def test_a_gap_that_rounding_keeps_open_ends_early_and_names_the_column():
    x_a, a, x_p, y = tables(0)
    x_a[:, 1], x_p[:, 1] = 1e11 * x_a[:, 1], 1e11 * x_p[:, 1]  # a time in milliseconds
    problem = dj.JoinProblem(dj.Auxiliary(x_a, a, kappa=3), dj.Labeled(x_p, y, kappa=2))
    with pytest.warns(dj.ConvergenceWarning, match=r"range of x\[:, 1\] is as much as \de\+11"):
        solution = dj.solve(problem.with_slack(0.1, formulation="matched"), "matched")
    assert {stage.name for stage in solution.stages} == {"fast", "clarabel"}
    assert len(solution.history["step"]) <= 30
