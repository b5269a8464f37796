"""Every kind of claim, held against explicit models and distributions in 256-bit arithmetic."""

import itertools
from dataclasses import replace

import pytest

import dro_join as dj
from tests.core.marks import first_is_quick
from tests.modeling.problems import GENERAL, load_general, random_general
from tests.proof import by_hand
from tests.proof.awkward import KINDS
from tests.proof.judging import Judge
from tests.proof.trials import trial

KNOWN_TO = 2e-6  # the accuracy of the known answers
QUICK_KINDS = (
    "join exact",
    "fair exact",
    "one ball",
    "worst case",
    "true_positive_rate",
    "infeasibility",
)
PIECEWISE_LINEAR = ("absolute", "quantile", "hinge_norm_inf", "rsome_hinge")


def _trials(kind, count, first_seed, edits, seconds):
    found = (trial(kind, seed, edits, seconds) for seed in range(first_seed, first_seed + 50))
    results = list(itertools.islice((one for one in found if not one[0]["skipped"]), count))
    if not results:
        pytest.skip(f"no solver takes '{kind}'")
    return [line for _, lines in results for line in lines]


@pytest.mark.parametrize("kind", QUICK_KINDS)
def test_an_awkward_problem_and_its_edited_file_get_true_bounds(kind):
    assert _trials(kind, 1, first_seed=0, edits=1, seconds=0.05) == []


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_more_awkward_problems_and_edited_files_get_true_bounds(kind):
    assert _trials(kind, 3, first_seed=100, edits=10, seconds=0.4) == []


def _plain(kind):
    x = [[-1, 0.5], [0, 0], [1, 1], [0.5, -1]]
    left = dj.Auxiliary(x, [0, 1, 1, 0], kappa=2)
    right = dj.Labeled([[-2, 0], [1, 2], [1, -1]], [-1, 1, 1], kappa=4)
    join, model = dj.JoinProblem(left, right).with_slack(0.1), dj.Model([1, 0.3, -0.5], 0.2)
    if kind in ("exact", "relaxed", "matched"):
        return dj.solve(join.with_slack(0.1, formulation=kind), kind, solver="fast")
    if kind == "one ball":
        return dj.solve(dj.SparseProblem(join.labeled, l1=0.01), "exact", solver="fast")
    fair = dj.FairProblem(join.auxiliary, join.labeled, eta=0.1, two_sided=True)
    if kind == "given alpha":
        return dj.evaluate(fair, model, "relaxed", alpha=(1, 2)).solution
    if kind == "worst case":
        return dj.worst_case(fair, model)
    return dj.audit(fair, model, metric=kind).highest


@pytest.mark.parametrize(
    "kind",
    [
        *("exact", "matched", "one ball", "given alpha"),
        *(
            pytest.param(kind, marks=pytest.mark.slow)
            for kind in ("relaxed", "worst case", "log_probability", "true_positive_rate")
        ),
    ],
)
def test_the_oracle_passes_true_bounds_and_catches_either_one_moved_inward(kind):
    solution, judge = _plain(kind), Judge()
    check = dj.verify(solution)
    assert judge.faults(solution, check) == []
    assert judge.faults(solution, replace(check, lower=check.upper + 1e-7, upper=float("inf")))
    assert judge.faults(solution, replace(check, upper=check.lower - 1e-7, lower=check.lower - 1))


@pytest.mark.parametrize(
    ("name", "formulation", "placement"),
    [
        *((name, "exact", "exact") for name in PIECEWISE_LINEAR),
        ("quantile", "relaxed", "A"),
        ("hinge", "matched", "P"),
        *(
            pytest.param(name, "matched", "P", marks=pytest.mark.slow)
            for name in ("constrained", "elastic_net", "huber")
        ),
        *(
            pytest.param(name, "exact", "exact", marks=pytest.mark.slow)
            for name in ("huber_norm_1", "rsome_norm_1")
        ),
    ],
)
def test_evidence_made_by_hand_closes_on_the_known_answer(name, formulation, placement):
    assert name in GENERAL
    problem, expected = load_general(name)
    known = expected["exact"] if placement == "exact" else expected[formulation][placement]
    found = by_hand.certified(problem, formulation, placement)
    assert known - 1e-4 < found.lower <= known + KNOWN_TO
    assert known - KNOWN_TO <= found.upper < known + 1e-4


@first_is_quick("seed", range(45))
def test_other_losses_penalties_constraints_and_supports_get_true_bounds(seed):
    problem, formulation = random_general(seed, most_rows=4)
    placement = "exact" if formulation == "exact" else "AP"[seed % 2]
    found = by_hand.certified(problem, formulation, placement, refinements=1)
    assert Judge().faults(found, dj.verify(found)) == []
    assert 0 <= found.lower <= found.upper < float("inf")
    if not problem.support:  # there, correcting the slopes can cost much of the bound
        assert found.upper - found.lower < (0.1 if problem.loss.smooth else 1e-4)


def test_with_no_flips_the_rates_dictate_how_the_remainder_pairs_up():
    """r_A is 0 and κ_P is ∞. To flip a group for the missing 10⁻¹⁶ would cost 10⁻⁸."""
    counts, faults = trial("given model", 22009, 0, 10)
    assert (counts["closed"], faults) == (1, [])
