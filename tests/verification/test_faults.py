"""Inputs that once gave a false bound, each against its right value."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import dro_join as dj
from dro_join import proof
from dro_join.evidence.witness import Side
from dro_join.problem.rows import DistinctRows
from tests.core.marks import first_is_quick
from tests.proof.documents import document, witness

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FIXED = {"kappa": math.inf}


@pytest.mark.parametrize("k", [1, 100])
def test_an_alpha_on_the_cones_boundary_is_not_raised(k):
    """Each pair lies across θ, so its supremum is at infinity and is the score at its midpoint."""
    x_a, x_p = np.array([[0, 0], [0, 100 * k]]), np.array([[4 * k, -3 * k], [4 * k, 97 * k]])
    both = dj.Auxiliary(x_a, None, radius=3 * k), dj.Labeled(x_p, [1, -1], radius=3 * k, **FIXED)
    found = dj.evaluate(dj.JoinProblem(*both), dj.Model([3, 4]), "exact", alpha=(2.5, 2.5))
    assert found.lower <= 215 * k <= found.upper <= 215 * k * (1 + 1e-9)
    assert (found.alpha, dj.verify(found.solution).valid) == ((2.5, 2.5), True)


@first_is_quick("seed", range(6))
def test_a_given_model_keeps_its_lower_bound_in_every_branch(seed):
    rng = np.random.default_rng(seed)
    auxiliary = dj.Auxiliary(rng.normal(size=4), rng.normal(size=4), kappa=rng.uniform(0.3, 2))
    problem = dj.JoinProblem(auxiliary, dj.Labeled(rng.normal(size=4), [1, -1] * 2))
    problem, model = problem.with_slack(0.2, formulation="matched"), dj.Model(rng.normal(size=2))
    found = dj.evaluate(problem, model, "matched").solution
    least = abs(model.theta[1]) / auxiliary.kappa + abs(model.theta[0])
    at_equal = dj.evaluate(problem, model, "matched", alpha=(least, least)).solution
    for name, part in found.branches.items():
        assert part.upper - 1e-7 <= part.lower <= at_equal.branches[name].upper


@first_is_quick("size", [1e-15, 1e-14, 1e-13])
def test_columns_that_differ_in_their_last_bits_may_separate_the_classes(size):
    y, z = np.tile([1, -1], 6), np.random.default_rng(0).normal(size=12)
    x, columns = np.arange(12.0), np.column_stack([z, z + size * y])
    assert np.all(np.sign(columns[:, 1] - columns[:, 0]) == y)  # so the optimum is 0
    both = dj.Auxiliary(x, columns, radius=0, **FIXED), dj.Labeled(x, y, radius=0, **FIXED)
    ball = dj.SparseProblem(dj.Labeled(columns, y, radius=0, **FIXED), l1=0)
    assert dj.solve(dj.JoinProblem(*both), "matched", solver="fast", time_limit=1).lower <= 0
    assert dj.solve(ball, "exact", solver="fast").lower <= 0


def test_whole_numbers_one_apart_are_not_one_column():
    y, start = np.tile([1, -1], 6), np.random.default_rng(0).integers(0, 4 * 10**15, 12)
    labeled = dj.Labeled(np.column_stack([start, start + y]), y, radius=0.01, **FIXED)
    reached = math.log1p(math.exp(-5)) + 0.01 * math.sqrt(50)  # by θ = (−5, 5)
    join = dj.JoinProblem(dj.Auxiliary(labeled.x, None, radius=0.01), labeled)
    assert dj.solve(join, "matched", solver="fast", time_limit=1).lower <= reached
    assert dj.solve(dj.SparseProblem(labeled, l1=0), "exact", solver="fast").lower <= reached


def test_a_total_column_leaves_the_gap_open_and_is_named():
    """(a₁, a₂, a₁ + a₂) in doubles spans the same models as (a₁, a₂, the sum's rounding error)."""
    x_a, x_p, a = np.random.default_rng(0).normal(size=(3, 10, 2))
    error = [float((Fraction(u) + Fraction(v) - Fraction(u + v)) * 2**53) for u, v in a]

    def solved(column):
        auxiliary = dj.Auxiliary(x_a, np.column_stack([a, column]), **FIXED)
        problem = dj.JoinProblem(auxiliary, dj.Labeled(x_p, np.tile([1, -1], 5), kappa=3))
        return dj.solve(problem.with_slack(0.05), "exact", solver="fast")

    with pytest.warns(dj.ConvergenceWarning, match=r"a\[:, 0\], a\[:, 1\], a\[:, 2\] are nearly"):
        total = solved(a.sum(axis=1))
    same = solved(error)
    assert total.lower <= same.upper < total.upper - 0.01
    assert (same.status, solved(2 * a[:, 0]).status) == ("optimal", "optimal")


@pytest.mark.slow
def test_the_weights_of_merged_rows_are_summed_exactly():
    n = 10**6
    x, y, w = np.r_[np.zeros(n), 1], np.r_[np.ones(n), -1], np.r_[np.full(n, 0.1), 1e5]
    both = dj.Auxiliary(x, None, weights=w, radius=0), dj.Labeled(x, y, weights=w, radius=0)
    found, heavy = dj.worst_case(dj.JoinProblem(*both), dj.Model([1000])), n * Fraction(0.1)
    value = float((heavy * Fraction(math.log(2)) + 10**5 * 1000) / (heavy + 10**5))
    assert value - 1e-6 <= found.lower <= value <= found.upper
    assert found.enlargement == 0


def test_radii_that_are_provably_short_have_no_solution():
    labeled = dj.Labeled([1, 1], [-1, 1], radius=0.5 - 4e-14, kappa=4)
    problem = dj.JoinProblem(dj.Auxiliary([0], None, radius=0.5), labeled)
    prices = dj.Infeasibility(problem, dj.Relaxed(), Side((1e15, 1e15), beta=np.zeros(2)))
    assert dj.verify(prices).valid
    with pytest.raises(dj.InfeasibleError):
        dj.solve(problem, "relaxed")


@pytest.mark.parametrize("excess", [2.0**-46, 2.0**-43])
def test_at_zero_slack_a_nearly_optimal_plan_is_out_of_reach(excess):
    """On a 1 by 1 + excess rectangle, only the plan along the short sides is in both balls."""
    auxiliary = dj.Auxiliary([[0, 0], [1, 1 + excess]], [1, -1], radius=0.5, **FIXED)
    labeled = dj.Labeled([[1, 0], [0, 1 + excess]], [1, -1], radius=0.5, **FIXED)
    found = dj.worst_case(dj.JoinProblem(auxiliary, labeled), dj.Model([0, 0, 3.0]), time_limit=0.5)
    assert found.lower <= math.log1p(math.exp(-3)) <= found.upper


def test_zero_slack_rounds_the_radii_up():
    for seed in range(50):
        left, right = np.sort(np.random.default_rng(seed).normal(size=(2, 6)))
        problem = dj.JoinProblem(dj.Auxiliary(left, None), dj.Labeled(right, [1, -1] * 3))
        distance = sum(abs(Fraction(u) - Fraction(v)) for u, v in zip(left, right, strict=True)) / 6
        assert 0 <= sum(map(Fraction, problem.with_slack(0).radii)) / distance - 1 < 1e-13


def test_a_weight_that_the_exact_rates_make_negative_has_no_lower_bound():
    x = [-2, -1, 1, 2]
    both = dj.Auxiliary(x, [0, 0, 1, 1]), dj.Labeled(x, [1, -1, -1, 1], **FIXED)
    problem = dj.FairProblem(*both, eta=0.1, use_group=True).with_slack(0.1)
    solution = dj.solve(problem, "exact", solver="fast")
    edited = replace(problem, rates=(0.25, 0.25 + 5e-13), eta=0.25 + 4e-13)  # the true p₁ is 1/4
    assert dj.verify(replace(solution, problem=edited)).lower == -math.inf


def test_narrow_integers_do_not_wrap_around():
    x = np.arange(100.0)
    both = dj.Auxiliary(x / 50, None), dj.Labeled(x / 50 + 0.003, np.where(x < 50, -1, 1))
    problem = dj.JoinProblem(*both).with_slack(0.01, formulation="matched")
    branch = dj.evaluate(problem, dj.Model([2.0], -2.0), "matched").solution.branches["P"]
    (part,) = branch.witness
    narrow = replace(part, atoms=replace(part.atoms, i=part.atoms.i.astype(np.int8)))
    assert dj.verify(replace(branch, witness=(narrow,))) == dj.verify(branch)


def test_a_radius_of_zero_does_not_grow_to_pay_for_the_gradient():
    """The columns differ by 10⁻¹³·y, so the optimum is 0. Any radius would hide that."""
    y, u = np.tile([1.0, -1.0], 4), np.repeat([0.1, 0.4, 0.7, 0.9], 2)
    x, group = np.column_stack([u, u + 1e-13 * y]), np.repeat([0, 1], 4)
    both = dj.Auxiliary(x, group, radius=0), dj.Labeled(x, y, radius=0)
    assert dj.solve(dj.FairProblem(*both, eta=0), "relaxed", solver="fast", time_limit=1).lower <= 0


def test_numbers_past_the_range_of_doubles_give_trivial_bounds():
    auxiliary = dj.Auxiliary([0, 1, 2], [0, 1, 2], radius=1)
    problem = dj.JoinProblem(auxiliary, dj.Labeled([0, 2], [-1, 1], radius=1))
    solution = dj.solve(problem, "relaxed", solver="fast")
    edited = replace(problem, auxiliary=replace(auxiliary, kappa=1e-300, radius=0))
    edited = replace(solution, problem=edited, model=dj.Model([0, 1e10]))
    assert dj.verify(edited).upper == edited.loss_bound == math.inf


@pytest.mark.parametrize(("step", "wrong"), [(3e7, 0.0508), (1e10, 0.3)])
def test_a_witness_for_a_larger_radius_proves_no_more_next_to_timestamps(step, wrong):
    """a predicts y. With r_A = 0.05 for moving it, the optimum is the entropy of about 0.05."""
    y, x = [1, -1, -1, 1], 1.7e9 + step * np.arange(4)
    labeled = dj.Labeled(x + step / 100, y, radius=step / 100 + step * 1e-7, **FIXED)
    problem = dj.JoinProblem(dj.Auxiliary(x, y, radius=0.05), labeled)
    atoms = witness(range(4), range(4), y, 0.25, slope=wrong, move=-step / 100)
    found = proof.check(document(problem, atoms))
    assert (0.05 < found.lower <= 0.19852, found.enlargement) == (True, 0)


@pytest.mark.parametrize("fill", [1e12, 1e15, 1e20, 1e36])
@pytest.mark.parametrize("copies", [1, 2])
def test_a_fill_value_in_both_tables_leaves_the_distance_right(fill, copies):
    x_a, x_p = np.sort(np.random.default_rng(0).normal(size=(2, 12)))
    distance = abs(x_a - x_p).sum() / 13
    auxiliary = dj.Auxiliary(np.tile(np.append(x_a, fill), copies), None, radius=0.505 * distance)
    labeled = dj.Labeled(np.append(x_p, fill), np.resize([1, -1], 13), radius=0.505 * distance)
    found = dj.feasibility(dj.JoinProblem(auxiliary, labeled))
    assert (found.feasible, found.distance) == (True, pytest.approx(distance, rel=1e-9))


def test_a_wrong_distance_does_not_make_a_problem_infeasible(monkeypatch):
    auxiliary = dj.Auxiliary([0, 1, 1e15], None, radius=0.1)
    problem = dj.JoinProblem(auxiliary, dj.Labeled([0, 1, 1e15], [1, -1, 1], radius=0.1))
    monkeypatch.setattr(DistinctRows, "mean_distance", lambda *_: 1.0)
    for ask in (dj.feasibility, dj.prove_infeasible, dj.solve):
        with pytest.raises(dj.InputError, match=r"unknown: Auxiliary x holds 1e\+15 at \[2, 0\]"):
            ask(problem, "exact")


def test_an_audit_at_zero_slack_shows_a_distribution_though_flips_are_dear():
    x_a, x_p = np.random.default_rng(0).normal(size=(2, 12, 2))
    labeled = dj.Labeled(x_p, np.arange(12) % 3 > 0, kappa=1e6)
    problem = dj.FairProblem(dj.Auxiliary(x_a, np.arange(12) % 2), labeled, eta=0).with_slack(0)
    found = dj.audit(problem, dj.Model([1.0, -0.5]), tol=1e-3)
    check = dj.verify(found)
    assert check.valid
    # The audit takes the lesser of its ends' enlargements, which spares the other end their price.
    low, high = (
        end.upper - sum(end.sides[0].alpha) * (dj.verify(end).enlargement - check.enlargement)
        for end in (found.lowest, found.highest)
    )
    assert (check.lower, check.upper) == pytest.approx((-low, high), abs=1e-9)


@pytest.mark.parametrize("faint", [1e-12, 1e-20, 1e-40])
def test_faint_atoms_do_not_hide_dependent_columns(faint):
    """a's two columns are equal but on the last row, which is nearly weightless."""
    a, y = np.array([1.0, 1, 2, 2, 3]), [1, -1, 1, -1, 1]
    x, weights = np.arange(5.0), [1, 1, 1, 1, faint]
    columns = np.column_stack([a, a + 1e-9 * (x == 4)])
    auxiliary = dj.Auxiliary(x, columns, radius=9, weights=weights, **FIXED)
    problem = dj.JoinProblem(auxiliary, dj.Labeled(x, y, radius=9, weights=weights, **FIXED))
    slopes = 0.5 + 1e-9 * np.arange(5)
    atoms = witness(range(5), range(5), y, np.divide(weights, 4), slope=slopes)
    assert proof.check(document(problem, atoms)).lower == pytest.approx(math.log(2), abs=1e-7)
