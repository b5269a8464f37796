"""Evidence that cheats on one condition of the proof, each against the true value."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import Bounds

import dro_join as dj
from dro_join.evidence.witness import SparseWitness, Task
from dro_join.problem.documents import encode_problem
from dro_join.proof import check
from tests.proof.documents import document, witness

INF, LOG_2, BOTH, FOUR = math.inf, math.log(2), [0, 1], [0, 1, 2, 3]
LABELS = [1, -1, -1, 1]


def f(t):
    return np.logaddexp(0, t)


def join(x_a=(-1, 1), x_p=(-1, 1), y=(-1, 1), a=None, radii=(0.1, 0.1), kappas=(1, INF), **more):
    left = dj.Auxiliary(x_a, a, radius=radii[0], kappa=kappas[0], norm=1)
    return dj.JoinProblem(left, dj.Labeled(x_p, y, radius=radii[1], kappa=kappas[1]), **more)


def fair(rates, kappas, radii=(0.01, 0.01), **more):
    """Four rows that pair up at no cost, with the rates (1/4, 1/4)."""
    tables = join(FOUR, FOUR, LABELS, [0, 0, 1, 1], radii)
    more = {"eta": 0.0, "rates": rates} | more
    problem = dj.FairProblem(tables.auxiliary, replace(tables.labeled, kappa=kappas[1]), **more)
    object.__setattr__(problem.auxiliary, "kappa", kappas[0])
    return problem


def in_place(**more):
    return witness(FOUR, FOUR, LABELS, 0.25, **{"group": [0, 0, 1, 1]} | more)


def hinted(answer, **hints):
    return check(answer | {"hints": answer["hints"] | hints})


CATEGORY = dj.Support(categorical=[[0, 1]])
LEVELS = join(np.eye(2), np.eye(2), (1, -1), radii=(9, 9), norm=1, support=CATEGORY)
NO_DISTRIBUTION = {
    "the missing mass has far to go": lambda: document(
        join(x_a=(-1, 10)), witness([0], 0, -1, 0.5)
    ),
    "the tables share their x but not its weights": lambda: document(
        join(x_a=(-1, -1, 1)), witness(BOTH, BOTH, [-1, 1], [0.5, 1 / 3])
    ),
    "the atoms are overfull": lambda: document(join(x_a=(-1, 10)), witness([0], 0, -1, 1.0)),
    "the missing mass must flip its group": lambda: document(
        fair((0.7, 0.1), (1, 1e-9)), in_place()
    ),
    "the missing mass must flip its label": lambda: document(
        fair((0.4, 0.4), (1e-9, 1)), in_place()
    ),
    "fixed labels have other rates": lambda: document(fair((0.4, 0.4), (1e-9, INF)), in_place()),
    "fixed groups have other rates": lambda: document(fair((0.7, 0.1), (INF, 1e-9)), in_place()),
    "with no flips, the rates need another plan": lambda: document(
        fair((0.45, 0.05), (INF, INF)), in_place()
    ),
    "with no flips, the plan has other rates": lambda: document(
        fair((0.45, 0.05), (INF, INF)), in_place(move=None), formulation="matched", branch="A"
    ),
    "a fixed group flips": lambda: document(
        fair((0.25, 0.25), (INF, 1)), in_place(group=[1, 1, 0, 0])
    ),
    "a group flips unpaid": lambda: document(
        fair((0.25, 0.25), (1, 1)), in_place(group=[1, 1, 0, 0])
    ),
    "a group moves as a number": lambda: document(
        fair((0.25, 0.25), (1, 1)), in_place(a_move=1e-3)
    ),
    "a fixed label flips": lambda: document(join(), witness(BOTH, BOTH, [1, -1], 0.5)),
    "a label flips unpaid": lambda: document(
        join(kappas=(1, 1)), witness(BOTH, BOTH, [1, -1], 0.5)
    ),
    "a moves unpaid": lambda: document(join(a=BOTH), witness(BOTH, BOTH, [-1, 1], 0.5, a_move=1)),
    "a mass is negative": lambda: document(
        join(), witness([0, 1, 0], [0, 1, 0], [-1, 1, -1], [1, 0.5, -0.5])
    ),
    "x moves in a branch": lambda: document(
        join(), witness(BOTH, BOTH, [-1, 1], 0.5, move=0.01), formulation="relaxed", branch="A"
    ),
    "a pair is not in the plan": lambda: document(
        join(radii=(9, 9)), witness([0, 1], [0, 0], -1, 0.5, move=None),
        formulation="matched", branch="A",
    ),
    "a point is between two categories": lambda: document(
        LEVELS, witness(BOTH, BOTH, [-1, 1], 0.5, move=[[0.5, 0], [0, 0]])
    ),
    "a point is in both categories": lambda: document(
        LEVELS, witness(BOTH, BOTH, [-1, 1], 0.5, move=[[1, 0], [0, 0]])
    ),
    "one side is outside the radii": lambda: document(
        fair((0.25, 0.25), (1, 1), two_sided=True), in_place(), in_place(move=5, weight=0)
    ),
    "a given model's atoms are outside the radii": lambda: document(
        join(), witness(BOTH, BOTH, [-1, 1], 0.5, move=1), task=Task()
    ),
}  # fmt: skip


@pytest.mark.parametrize("cheat", NO_DISTRIBUTION)
def test_atoms_that_are_no_allowed_distribution_prove_nothing(cheat):
    found = check(NO_DISTRIBUTION[cheat]())
    assert found.lower == -INF
    assert found.upper < INF  # so the document itself was read


def test_the_same_atoms_prove_something_where_they_are_allowed():
    for kappas in ((1, 1), (INF, 1), (1, INF), (INF, INF)):
        assert check(document(fair((0.25, 0.25), kappas), in_place(slope=0.5))).lower > 0.69
    assert check(document(LEVELS, witness(BOTH, BOTH, [-1, 1], 0.5, move=[0, 0]))).lower > -1e-9


def test_a_point_past_a_limit_counts_only_as_at_the_limit():
    problem = join(radii=(9, 9), support=dj.Support(lower=-1, upper=1))
    atoms = witness(BOTH, BOTH, [-1, 1], 0.5, move=[[5], [-5]])
    answer = document(problem, atoms, model=dj.Model([1.0]), task=Task())
    assert check(answer).lower == pytest.approx(f(1))
    assert hinted(answer, sides=[{"marks": [[0], [0]]}]).lower == -INF


def test_the_rates_may_be_missed_only_by_the_stated_error_and_gamma_pays_for_it():
    answer = document(fair((0.25 + 1e-13, 0.25), (1, 1), (0, 0)), in_place(), gamma=(1e9, 0))
    stated = hinted(answer, rate_error=0.0)
    assert (stated.lower, hinted(answer, rate_error=5e-14).lower) == (-INF, -INF)
    loose = hinted(answer, rate_error=5e-13)
    assert loose.lower > -1e-9
    assert loose.upper == pytest.approx(stated.upper + 5e-4, abs=1e-6)
    assert "each met to within 5.0e-13" in loose.claim
    assert "misses the rates by too much" in hinted(answer, rate_error=2e-12).reasons[0]


@pytest.mark.parametrize("formulation", ["relaxed", "matched"])
def test_a_tiny_rate_is_met_to_a_share_of_itself_and_leaves_the_other_its_rounding(formulation):
    def lower(p1, mass=(1, 1, 1, 1)):
        weights = np.array([1, 1, 1e-12, 1e-12]) / (2 + 2e-12)
        left = dj.Auxiliary(FOUR, [0, 0, 1, 1], weights=weights, radius=1e-3)
        right = dj.Labeled(FOUR, LABELS, weights=weights, radius=0)
        shares = weights**2 / (weights**2).sum() if formulation == "matched" else weights
        problem = dj.FairProblem(left, right, eta=0.0, rates=(shares[0], p1 * shares[3]))
        atoms = replace(in_place(move=None), mass=shares * mass)
        answer = document(problem, atoms, formulation=formulation, branch="A")
        return hinted(answer, rate_error=1e-13).lower

    assert lower(1.0) > -1e-9
    assert lower(1.001) == -INF
    assert (
        lower(0.5, mass=(1, 1, 1, 0.5)) == -INF
    )  # the atoms meet p₁, and the remainder adds to it


def test_the_positives_that_the_atoms_miss_count_against_a_rate():
    """The atoms meet the rates, but the remainder is an eighth more of group 1's positives."""
    atoms = replace(in_place(), mass=np.array([0.25, 0.25, 0.25, 0.125]))
    answer = document(fair((0.25, 0.125), (1e9, 1e9), (9, 9)), atoms)
    assert hinted(answer, rate_error=1e-13).lower == -INF


def test_radii_grow_only_by_rounding_where_they_have_no_room_and_alpha_pays_for_it():
    atoms = witness(BOTH, BOTH, [-1, 1], 0.5, move=0.5)
    tight = document(join(x_a=(0, 2), radii=(0.5, 0.5)), atoms, alpha=(1e9, 1e9))
    grown = hinted(tight, enlargement=1e-14, potential=[0.0, 0.0])
    assert (grown.valid, grown.enlargement) == (True, 1e-14)
    assert grown.upper == pytest.approx(hinted(tight, enlargement=0.0).upper + 2e-5, abs=1e-6)
    for wrong in (2e-14, -1e-14):
        assert not hinted(tight, enlargement=wrong, potential=[0.0, 0.0]).valid
    roomy = document(join(x_a=(0, 2), radii=(0.5, 0.5 + 3e-13)), atoms)
    for potential in ([2.0, 0.0], [0.0, 0.0], [-9.0, -9.0], [9.0, 9.0]):
        assert not hinted(roomy, enlargement=1e-14, potential=potential).valid


def test_radii_of_a_trillion_grow_by_less_than_a_hundredth():
    problem = join((0,), (-1e12, 1e12), radii=(5e11, 5e11))
    answer = document(problem, witness(0, BOTH, [-1, 1], 0.5, move=[[5e11], [-5e11]]))
    assert 0 < check(answer).enlargement < 0.01
    assert not hinted(answer, enlargement=0.02).valid


def test_one_rounding_of_a_weight_moves_w_by_far_more_than_one_of_w():
    """So an enlargement cannot be counted in roundings of the radii alone."""
    heavier = np.nextafter(1, 2)
    auxiliary = dj.Auxiliary([0, 150], None, weights=[heavier, 1], radius=0.5)
    problem = dj.JoinProblem(auxiliary, dj.Labeled([1, 149], [-1, 1], radius=0.5))
    crossing = Fraction(heavier) / (Fraction(heavier) + 1) - Fraction(1, 2)
    short = crossing * 148  # W is 1 + this, and would be 1 with equal weights
    found = check(document(problem, witness(BOTH, BOTH, [-1, 1], 0.5, move=[[-0.5], [0.5]])))
    assert found.lower > -1e-9
    assert 73 * 2.0**-53 < short < found.enlargement


def test_a_small_radius_does_not_grow_by_a_large_ones_rounding():
    atoms = witness(BOTH, BOTH, [-1, 1], 0.5, move=1 - 2.0**-50)  # r_A is 0, and they spend 10⁻¹⁵
    answer = document(join(x_a=(0, 2), radii=(0, 1)), atoms)
    found = hinted(answer, enlargement=1e-14, potential=[0.0, 0.0])
    assert (found.valid, found.lower) == (True, -INF)


COINS = witness(BOTH, BOTH, [-1, 1], 0.5, slope=0.5)  # which would prove log 2, were g paid for
SEPARABLE = join(radii=(0, 0))


def optimum(l2=0.0, most=50):
    theta = np.linspace(0, most, 200_001)
    return (f(-theta) + l2 * theta**2 / 2).min()


@pytest.mark.parametrize(
    ("options", "shared", "truth"),
    [
        ({}, {}, 0.0),
        ({"constraints": Bounds(-1, 0.1)}, {"mu": np.array([0.5])}, optimum(most=0.1)),
        ({"l2": 1.0}, {}, optimum(l2=1)),
        ({"l2": 1.0}, {"ridge": np.array([0.5])}, optimum(l2=1)),
        ({"l1": 0.1}, {"ridge": np.array([0.5])}, f(-math.log(9)) + 0.1 * math.log(9)),
        ({"support": dj.Support(lower=-1, upper=1)}, {}, 0.0),
    ],
)
def test_every_entry_of_g_is_paid_for(options, shared, truth):
    answer = document(replace(SEPARABLE, **options), replace(COINS, **shared))
    trusting = {"shrink": 1.0, "zero": [0], "scale": 0.999999, "sides": answer["hints"]["sides"]}
    for hints in (answer["hints"], trusting, trusting | {"absorbed": [1]}):
        assert check(answer | {"hints": hints}).lower <= truth
    if "l2" in options or "constraints" in options:
        assert check(answer).lower > truth - 0.03


def test_the_intercept_is_balanced_and_the_scale_is_a_share():
    problem = join((0, 0, 0, 0), (0, 0, 0, 0), (-1, 1, 1, 1), radii=(9, 9))
    answer = document(problem, witness(0, BOTH, [-1, 1], [0.25, 0.75], slope=0.5))
    truth = -0.25 * math.log(0.25) - 0.75 * math.log(0.75)
    for hints in ({}, {"zero": []}, {"zero": [], "absorbed": [0]}, {"scale": 2.0}):
        assert hinted(answer, **hints).lower <= truth
    ridged = answer | {"problem": answer["problem"] | {"l2": 1e9}}
    assert hinted(ridged, zero=[], absorbed=[0], scale=1.0).lower <= truth


def test_slopes_that_balance_only_outside_their_range_prove_nothing():
    """The hinge's optimum is 1/2. The slopes (1.5, 0.5) would balance, and be worth 3/4."""
    problem = join((0, 0, 0, 0), (0, 0, 0, 0), (-1, 1, 1, 1), radii=(9, 9), loss="hinge")
    answer = document(problem, witness(0, BOTH, [-1, 1], [0.25, 0.75], slope=[0.7, 1]))
    everything = {"zero": [0, 1], "suspects": [0, 1], "dropped": [], "scale": 1.0}
    for shrink in (1.0, 2.0):
        assert hinted(answer, shrink=shrink, **everything).lower <= 0.5
    assert hinted(answer, shrink=2.0, zero=[0], scale=1.0).lower <= 0.5


def test_without_an_intercept_a_real_label_is_not_centred():
    problem = join((1, 2), (1, 2), (1, 2), radii=(0, 0), loss="absolute", fit_intercept=False)
    assert check(document(problem, witness(BOTH, BOTH, [1, 2], 0.5, [-0.8, 0.4]))).lower <= 0


def test_the_auxiliary_radius_pays_for_a_at_its_kappa():
    """With θ₁ held at 0 and a = y, the optimum is the entropy of r_A/κ_A."""
    problem = join(a=(-1, 1), kappas=(2, INF), constraints=Bounds([0, -INF], [0, INF]))
    answer = document(problem, witness(BOTH, BOTH, [-1, 1], 0.5, 0.1, mu=np.array([0.1])))
    truth = -0.05 * math.log(0.05) - 0.95 * math.log(0.95)
    assert 0.05 < check(answer).lower <= truth


def test_no_radius_pays_for_a_column_that_cannot_move():
    """a = y, and the radii can re-pair a thousandth of the mass, so the optimum is below 0.01."""
    x, held = (-100, 100), Bounds([0, -INF], [0, INF])
    problem = join(x, x, a=(-1, 1), kappas=(INF, INF), constraints=held)
    answer = document(problem, witness(BOTH, BOTH, [-1, 1], 0.5, 0.3, mu=np.array([30.0])))
    trusting = {"shrink": 1.0, "zero": [0], "scale": 1.0, "sides": answer["hints"]["sides"]}
    assert -INF < check(answer | {"hints": trusting}).lower <= 0.01


def test_the_mass_that_an_audits_atoms_miss_counts_against_it():
    problem = fair((0.25, 0.25), (1e-3, 1e-3), (1, 1))
    atoms = witness([0], 0, 1, 0.25)  # only group 0's positive, whose weight is positive
    for metric in ("log_probability", "true_positive_rate"):
        found = check(document(problem, atoms, task=Task(metric)))
        assert -INF < found.lower <= 0 <= found.upper  # a constant model has no gap


def test_one_balls_flips_are_paid_for():
    table = dj.Labeled([-1, 1], [-1, 1], radius=0.01, kappa=1)
    solution = dj.solve(dj.SparseProblem(table, l1=0), "exact", solver="fast")
    coins = replace(solution, witness=SparseWitness([0.5, 0.5], [0.5, 0.5]), lower=-INF)
    assert hinted(coins.document(), scale=1.0).lower <= solution.upper
    fixed = dj.SparseProblem(replace(table, kappa=INF), l1=0)
    assert hinted(replace(coins, problem=fixed).document(), scale=1.0).lower <= solution.upper


def test_a_model_that_breaks_a_constraint_has_no_bound_unless_it_was_given():
    problem, model = join(constraints=Bounds(-1, 0.1)), dj.Model([np.nextafter(0.1, 1)])
    assert check(document(problem, model=model)).upper == INF
    assert check(document(problem, model=dj.Model([0.1]))).upper < 1
    assert check(document(problem, model=model, task=Task())).upper < 1
    assert check(document(join(fit_intercept=False), model=dj.Model([0], 1))).upper == INF


def test_the_zero_model_looks_at_every_row_that_can_differ():
    problem = join(x_a=(-9, 1), radii=(4, 4))
    assert check(document(problem, alpha=(1, 1))).upper == pytest.approx(LOG_2 + 4)
    favoured = fair((0.25, 0.25), (INF, INF), eta=-0.125)  # c is 1/2 in group 0, and 3/2 in group 1
    assert check(document(favoured)).upper == pytest.approx(1.25 * LOG_2)


@pytest.mark.parametrize(
    ("support", "theta", "kappa", "alpha"),
    [
        (dj.Support(lower=-1), 1.0, INF, (0.4, 0.4)),  # the score runs up, at the slope 1 − τ
        (dj.Support(lower=-1), -1.0, INF, (0.1, 0.1)),
        (dj.Support(upper=1), 1.0, INF, (0.1, 0.1)),
        (None, 0.0, 2.0, (0.0, 0.4)),
    ],
)
def test_the_cone_has_the_slope_of_each_direction(support, theta, kappa, alpha):
    problem = join(y=(0, 3), kappas=(1, kappa), loss=dj.Quantile(0.2), support=support)
    (found,) = check(document(problem, model=dj.Model([theta]))).alphas
    assert list(map(float, found)) == pytest.approx(alpha)


def test_a_split_must_fit_both_balls():
    x_a, x_p = [[0, 0], [0, 9]], [[3, 0], [3, 9]]
    problem, model = join(x_a, x_p, radii=(2, 2), norm=3, loss="hinge"), dj.Model([0.1, 0.0])

    def upper(alpha, q):
        splits = np.zeros((2, 2, 2, 2)) + q
        return check(document(problem, model=model, alpha=alpha, splits=splits)).upper

    for alpha in ((5, 0.2), (0.2, 5)):
        assert upper(alpha, [4, 0]) == upper(alpha, [99, 0])


def test_a_category_may_go_to_its_lowest_level_or_its_highest():
    x = np.eye(3)[[0, 0]]
    problem = join(x, x, radii=(0, 0), norm=1, support=dj.Support(categorical=[[0, 1, 2]]))
    for theta in ([0, -9, 1], [0, 9, -1]):
        assert check(document(problem, model=dj.Model(theta))).upper == pytest.approx(f(9))


def test_a_given_alpha_is_raised_no_further_than_its_cone_needs():
    problem = join((0, 1), (0, 1), (0, 1), radii=(0, 1), kappas=(1, 1), loss="absolute")
    asked = {"model": dj.Model([1.0]), "task": Task(alpha=((1e9, 0.5),))}
    for own in ((1e9, 1.9), (1e9 + 0.5, 1.0), (1e9 - 0.5, 1.0)):
        assert check(document(problem, alpha=own, **asked)).alphas == ((10**9, 1),)
    nearly = check(document(problem, alpha=(1e9, 1 + 1e-14), **asked))
    assert nearly.alphas == ((10**9, Fraction(1 + 1e-14)),)


def test_a_penalty_too_large_to_double_still_takes_its_conjugate():
    """With a = 2·10¹⁵⁴·y, λ₂ = 10³⁰⁸ is as λ₂ = 1/4 with a = y."""
    answer = document(join(a=(-1, 1), radii=(0, 0), kappas=(INF, INF), l2=1.0), COINS)
    answer["problem"]["l2"] = 1e308
    answer["problem"]["auxiliary"]["a"] = [[-2e154], [2e154]]
    found = hinted(answer, shrink=1.0, zero=[0], absorbed=[1, 2], scale=1.0)
    assert 0.1 < found.lower <= optimum(l2=0.25)


def test_the_missing_mass_is_charged_about_the_rows_that_miss_it():
    """Two light rows lie far off. About them, 10⁻¹⁵ of the heavy row's mass would cost 10⁻⁹."""
    x, y, weights = [0, 1e6, 2e6], [1, -1, 1], np.array([1, 1e-9, 1e-9])
    tables = (
        dj.Auxiliary(np.add(x, 2.0**-30), None, weights=weights, radius=1e-9),
        dj.Labeled(x, y, weights=weights, radius=1e-12),
    )
    atoms = witness([0, 1, 2], [0, 1, 2], y, weights / weights.sum())
    assert check(document(dj.JoinProblem(*tables), atoms)).lower > -1e-9


@pytest.mark.parametrize("apart", [2.0**-10, 2.0**-40])
def test_the_missing_mass_stays_in_clusters_that_both_tables_weigh_alike(apart):
    def lower(radius, mass=0.25, weights=None, **options):
        left = dj.Auxiliary(np.add(FOUR, apart), None, weights=weights, radius=radius)
        problem = dj.JoinProblem(left, dj.Labeled(FOUR, LABELS, radius=0))
        return check(document(problem, witness(FOUR, FOUR, LABELS, mass), **options)).lower

    assert lower(apart) > -1e-9
    assert lower(0.75 * apart, mass=0.125) == -INF
    assert lower(apart, weights=[1 + 1e-12, 1, 1, 1]) == -INF


def test_under_a_fixed_plan_the_missing_mass_stays_on_its_pairs():
    plan = dj.Matched(plan=np.full((2, 2), 0.25))
    atoms = witness(BOTH, BOTH, [-1, 1], 0.25, move=None)
    assert check(document(join(), atoms, formulation=plan, branch="A")).lower == -INF


def test_without_an_intercept_one_balls_label_is_not_centred():
    table = dj.Labeled([1, 2], [1, 2], radius=0, kappa=INF)
    problem = dj.SparseProblem(table, l1=1e-9, loss="huber", fit_intercept=False)
    answer = document(join()) | {"problem": encode_problem(problem), "sides": []}
    answer["witness"] = {"slopes": [-0.8, 0.4], "flips": [0, 0]}
    assert -1e-9 < hinted(answer, shrink=1.0, scale=1.0).lower <= 1e-9
