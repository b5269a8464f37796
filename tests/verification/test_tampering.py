"""A wrong answer must fail: no edit may make ``verify`` exclude the optimum."""

import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import dro_join as dj
from tests.core.marks import slow
from tests.problems import load_case, small_fair, small_join

KINDS = ["relaxed", "matched", "exact", "fair relaxed", "fair exact", "worst case", "audit"]


@cache
def solved(kind):
    join, fair = small_join(0), small_fair(0, two_sided=True, use_group=True)
    if kind == "worst case":
        return dj.worst_case(join, dj.Model([0.5, -0.2, 0.3, 0.9], 0.1))
    if kind == "audit":
        return dj.audit(fair, dj.Model([0.5, -0.2], 0.1)).highest
    return dj.solve(fair if "fair" in kind else join, kind.split()[-1], solver="fast")


def noisy(values, rng, size):
    values = np.asarray(values, dtype=float)
    if rng.random() < 0.5:
        return values * (1 + size * rng.standard_normal())
    return values + size * rng.standard_normal(values.shape) * (rng.random(values.shape) < 0.3)


def tampered(solution, field, rng, size):
    changes = {"branches": {k: tampered(v, field, rng, size) for k, v in solution.branches.items()}}
    if field == "theta":
        model = solution.model
        changes["model"] = dj.Model(noisy(model.theta, rng, size), model.intercept + size)
    elif field in ("alpha", "gamma", "beta"):
        changes["sides"] = tuple(
            replace(side, **{field: noisy(getattr(side, field), rng, size)})
            for side in solution.sides
        )
    elif field == "move":
        changes["witness"] = tuple(
            replace(part, atoms=replace(part.atoms, move=noisy(part.atoms.move, rng, size)))
            for part in solution.witness
        )
    elif solution.witness:
        changes["witness"] = tuple(
            replace(part, **{field: noisy(getattr(part, field), rng, size)})
            for part in solution.witness
        )
    return replace(solution, **changes)


def fields_of(kind):
    """The fields that this kind of evidence has, and on which a bound depends."""
    free, fair = kind not in ("worst case", "audit"), "fair" in kind or kind == "audit"
    has = {"theta": free, "slope": free, "gamma": fair, "weight": "fair" in kind}
    has |= {"beta": kind != "matched", "move": "exact" in kind or not free}
    return [field for field in ["alpha", "mass", *has] if has.get(field, True)]


@pytest.mark.parametrize(
    ("kind", "field"),
    [
        pytest.param(kind, field, marks=[pytest.mark.slow] * (kind != "exact"))
        for kind in KINDS
        for field in fields_of(kind)
    ],
)
def test_tampering_never_excludes_the_optimum(kind, field):
    solution, rng, gaps = solved(kind), np.random.default_rng(0), set()
    for size in (1e-13, 1e-10, 1e-7, 1e-5, 1e-3, 0.1, 3.0):
        check = dj.verify(tampered(solution, field, rng, size))
        assert check.lower <= solution.upper
        assert check.upper >= solution.lower
        gaps.add(check.gap)
    assert max(gaps) > solution.gap + 1e-9  # so the edits reached the checker


@pytest.mark.parametrize("kind", [KINDS[0], *slow(*KINDS[1:])])
def test_verify_recomputes_the_claim(kind):
    solution = solved(kind)
    check = dj.verify(solution)
    assert (check.lower, check.upper, check.valid) == (solution.lower, solution.upper, True)
    assert not dj.verify(replace(solution, upper=solution.upper - 1e-8)).valid
    assert not dj.verify(replace(solution, lower=solution.lower + 1e-8)).valid
    assert not dj.verify(replace(solution, lower=np.nan)).valid
    assert not dj.verify(replace(solution, lower=0.0)).valid  # true, but then not optimal


def test_a_broken_witness_gives_the_trivial_bound():
    solution = solved("exact")
    (part,) = solution.witness
    broken = [
        replace(part, mass=part.mass * 0.5),
        replace(part, mass=-part.mass),
        replace(part, mass=part.mass[:-1]),
        replace(part, slope=part.slope * np.nan),
        replace(part, atoms=replace(part.atoms, i=part.atoms.i - 1)),
        replace(part, atoms=replace(part.atoms, move=None)),
        replace(part, atoms=replace(part.atoms, y=2 * part.atoms.y)),
    ]
    for witness in broken:
        check = dj.verify(replace(solution, witness=(witness,)))
        assert (check.lower, check.valid) == (-np.inf, False)
    coins = replace(solution, witness=(replace(part, slope=np.full(len(part.mass), 0.5)),))
    assert dj.verify(coins).lower < solution.lower - 0.01


def test_every_branch_needs_its_own_witness():
    solution = solved("relaxed")
    worse = max(solution.branches.values(), key=lambda branch: branch.upper)
    assert worse.lower > solution.upper + 1e-3
    alone = replace(solution, branches={worse.branch: worse})
    assert dj.verify(alone).lower == -np.inf
    twice = replace(solution, branches={"A": worse, "P": worse})
    assert dj.verify(twice).lower <= solution.upper


def test_a_model_outside_the_problem_proves_nothing():
    problem, _ = load_case("tight_auxiliary")
    solution = dj.solve(problem, "exact", solver="fast")
    assert dj.verify(replace(solution, model=dj.Model(solution.model.theta, 0.3))).upper == np.inf


def test_spare_budget_is_not_pooled_across_signs():
    solution = solved("fair exact")
    light = min((0, 1), key=lambda side: solution.witness[side].weight)
    parts = list(solution.witness)
    far = replace(parts[light].atoms, move=parts[light].atoms.move + 1.0)
    parts[light] = replace(parts[light], atoms=far, slope=0 * parts[light].slope)
    assert dj.verify(replace(solution, witness=tuple(parts))).lower == -np.inf


@pytest.mark.slow
def test_verify_loads_no_optimiser(tmp_path):
    dj.save(solved("fair exact"), tmp_path / "one.json")
    dj.save(solved("matched"), tmp_path / "two.json")
    code = (
        "import sys, dro_join as dj\n"
        "assert all(dj.verify(dj.load(name)).valid for name in ('one.json', 'two.json'))\n"
        "assert not {'cvxpy', 'ot', 'clarabel', 'numba', 'scipy.optimize'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


@pytest.mark.parametrize("formulation", ["exact", "matched"])
@pytest.mark.parametrize(
    "problem",
    [
        small_join(1).with_radii(0.1, 0.05),
        small_fair(1).with_radii(0.05, 0.1),
        small_fair(1, rates=(0.45, 0.45), slack=0.2),
        small_fair(1, rates=(0.3, 0.3), kappa_p=np.inf, slack=1.0),
    ],
)
def test_infeasibility_has_a_proof(problem, formulation):
    proof = dj.prove_infeasible(problem, formulation)
    assert dj.verify(proof).valid
    feasible = replace(proof.problem, labeled=replace(problem.labeled, kappa=1.0)).with_radii(5, 5)
    assert not dj.verify(replace(proof, problem=feasible)).valid


@pytest.mark.filterwarnings("ignore::dro_join.ConvergenceWarning")
@pytest.mark.parametrize("formulation", ["relaxed", *slow("exact")])
@pytest.mark.parametrize("radius", [0.0, 0.02])
@pytest.mark.parametrize("offset", [1e5, *slow(1e9, 1.7e12)])
def test_nearly_dependent_columns_cannot_hide_the_best_model(offset, radius, formulation):
    """Two timestamps whose difference predicts the label, and no intercept to centre them."""
    rng, y = np.random.default_rng(0), np.resize([1, -1], 30)
    x = offset + rng.standard_normal((30, 2)) + np.outer(y, [0.4, -0.4])
    both = dj.Auxiliary(x, None, radius=radius), dj.Labeled(x, y, radius=radius, kappa=np.inf)
    solution = dj.solve(
        dj.JoinProblem(*both, fit_intercept=False), formulation, solver="fast", time_limit=0.5
    )
    best = min(
        np.logaddexp(0, -t * y * (x[:, 0] - x[:, 1])).mean() + 3 * t * radius for t in (0.5, 1)
    )
    assert solution.lower <= min(best, solution.upper)


@pytest.mark.parametrize("formulation", slow("relaxed", "exact"))
def test_a_huge_radius_lends_nothing_to_the_other(formulation):
    problem = small_join(0, m2=0).with_radii(100, 0.1)
    generous = dj.solve(problem, formulation, solver="fast")
    truth = dj.solve(problem.with_radii(100, 0.02), formulation, solver="fast")
    assert dj.verify(replace(generous, problem=problem.with_radii(1e12, 0.02))).lower <= truth.upper
    assert dj.solve(problem.with_radii(1e5, 0.02), formulation).lower <= truth.upper


def test_an_edited_worst_case_gives_no_distribution():
    solution = solved("worst case")
    heavy = tuple(replace(part, mass=0.5 * part.mass) for part in solution.witness)
    with pytest.raises(dj.InputError, match="no valid witness"):
        _ = replace(solution, witness=heavy).distribution
    with pytest.raises(dj.InputError, match="coefficients"):
        dj.verify(replace(solution, model=dj.Model([1.0])))
