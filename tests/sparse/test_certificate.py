"""The bounds are true, whatever evidence they are given."""

import itertools
import json
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pytest
from scipy import optimize, sparse

import dro_join as dj
from dro_join.evidence.witness import SparseWitness
from dro_join.solvers.sparse import table as tables
from tests.core.marks import first_is_quick, slow
from tests.sparse.problems import LOSSES, build, known, overlap, solved, table


@pytest.mark.parametrize("norm", [1, 2, np.inf])
def test_the_objectives_are_the_stated_formulas(norm):
    x, y = table("squared", 20, 3)
    model, v = dj.Model([2.0, -1.0, 0.5], 0.2), np.arange(20) / 190
    size = {1: 2.0, 2: 5.25**0.5, np.inf: 3.5}[norm]
    r, m = np.abs(y - model.decision_function(x)), np.sign(y) * model.decision_function(x)

    def logistic(alpha):
        return 0.05 * alpha + v @ (np.logaddexp(0, -m) + np.maximum(m - 0.3 * alpha, 0))

    expected = {
        "logistic": min(logistic(max(alpha, size)) for alpha in m / 0.3),
        "huber": v @ np.where(r < 0.7, r**2 / 2, 0.7 * r - 0.245) + 0.035 * max(size, 1 / 0.3),
        "squared": (np.sqrt(v @ r**2) + 0.05 * size) ** 2,
    }
    for loss, value in expected.items():
        target = np.sign(y) if loss == "logistic" else y
        problem = build(loss, x, target, kappa=0.3, weights=v, norm=norm, threshold=0.7)
        assert dj.evaluate(problem, model, "exact") == pytest.approx(value + 0.07, abs=1e-12)
        if loss == "logistic":
            for alpha in (0.0, 30.0):
                found = dj.evaluate(problem, model, "exact", alpha=(0, alpha))
                assert found == pytest.approx(logistic(max(alpha, size)) + 0.07, abs=1e-12)


def test_the_logistic_objective_is_the_worst_case_over_distributions():
    """The adversary as a linear program over a grid of atoms, from the definition of the ball."""
    x, y, model = np.array([-1.0, 0.3, 2.0]), np.array([-1.0, 1, 1]), dj.Model([1.5], 0.2)
    places = np.concatenate([x, np.linspace(-5, 5, 41), [-1e6, 1e6]])
    row, place, label = (grid.ravel() for grid in np.meshgrid(range(3), places, [-1, 1]))
    cost = np.abs(place - x[row]) + 0.8 * (label != y[row])
    gain = np.logaddexp(0, -label * model.decision_function(place))
    worst = optimize.linprog(-gain, [cost], [0.4], np.equal.outer(range(3), row), np.full(3, 1 / 3))
    problem = build("logistic", x, y, radius=0.4, kappa=0.8, l1=0)
    assert dj.evaluate(problem, model, "exact") == pytest.approx(-worst.fun, abs=1e-5)


@pytest.mark.parametrize("loss", LOSSES)
@first_is_quick(("radius", "l1"), [(0.05, 0.02), (0, 0.02), (0.05, 0), (0, 0)])
@first_is_quick("intercept", [True, False])
def test_no_changed_witness_passes_the_optimum(loss, radius, l1, intercept):
    solution = solved(build(loss, *table(loss), radius=radius, l1=l1, fit_intercept=intercept))
    rng, slopes, flips = np.random.default_rng(0), solution.witness.slopes, solution.witness.flips
    for size in 10.0 ** np.arange(-13, 1):
        changes = [
            (slopes * (1 + size), flips),
            (slopes + size, flips),
            (slopes + size * rng.standard_normal(60), flips),
            (slopes, flips - size),
            (slopes + size * (0.5 - slopes), flips + size * (0.5 - slopes)),
            (slopes + size * (solution.problem.labeled.y - slopes), flips),
        ]
        for change in changes:
            assert (
                dj.verify(replace(solution, witness=SparseWitness(*change))).lower <= solution.upper
            )


@pytest.mark.parametrize("loss", LOSSES)
def test_broken_evidence_gives_trivial_bounds(loss):
    solution = solved(known(loss)[0])
    slopes, flips = solution.witness.slopes, solution.witness.flips
    for witness in [
        SparseWitness(slopes + 1e-3 * (np.arange(30) == slopes.argsort()[15]), flips),
        SparseWitness(slopes / 2, flips + 2),
        SparseWitness(np.full(30, 1e100), flips),
    ]:
        checked = dj.verify(replace(solution, witness=witness))
        assert (checked.lower < solution.lower, checked.valid) == (True, False)
    for witness in [None, "text", SparseWitness(slopes[1:], flips[1:])]:
        checked = dj.verify(replace(solution, witness=witness))
        assert (checked.lower, checked.upper, checked.valid) == (-np.inf, solution.upper, False)
    with pytest.raises(dj.InputError, match="finite"):
        SparseWitness(slopes * np.nan, flips)
    with pytest.raises(dj.InputError, match="one length"):
        SparseWitness(slopes, flips[1:])


@pytest.mark.parametrize("loss", LOSSES)
def test_false_claims_are_refused(loss):
    solution = solved(known(loss)[0])
    model, problem = solution.model, solution.problem
    for change in [
        {"upper": solution.upper - 1e-5},
        {"lower": solution.lower + 1e-5},
        {"model": dj.Model(1.1 * model.theta, model.intercept)},
        {"model": dj.Model(np.full_like(model.theta, 1e100), 1e100)},
        {"problem": replace(problem, l1=problem.l1 / 2)},
        {"problem": replace(problem, l1=problem.l1 * 2)},
        {"problem": replace(problem, fit_intercept=False)},
    ]:
        assert not dj.verify(replace(solution, **change)).valid


@pytest.mark.parametrize("loss", ["logistic", "huber"])
def test_an_alpha_outside_the_cone_is_raised(loss):
    solution = solved(known(loss)[0])
    side = replace(solution.sides[0], alpha=(0.0, -5.0))
    assert dj.verify(replace(solution, sides=(side,))).upper >= solution.lower


@first_is_quick("loss", LOSSES)
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_saved_solution_verifies_until_it_is_edited(loss, form, tmp_path):
    x, y = table(loss)
    problem = build(loss, form(x), y, weights=np.arange(60), norm=np.inf, threshold=0.5)
    solution, path = solved(problem, "admm"), tmp_path / "solution.json"
    dj.save(solution, path)
    loaded = dj.load(path)
    checked = dj.verify(loaded)
    assert checked.valid
    assert (checked.lower, checked.upper) == pytest.approx((solution.lower, solution.upper), 1e-12)
    assert sparse.issparse(loaded.problem.labeled.x) == sparse.issparse(form(x))
    assert np.array_equal(loaded.history["rho"], solution.history["rho"])
    text, slope = path.read_text(), json.dumps(solution.witness.slopes.tolist()[7])
    assert slope in text
    path.write_text(text.replace(slope, "0.123"))
    assert not dj.verify(dj.load(path)).valid


@pytest.mark.parametrize("solver", ["conic", "admm", "fast"])
@first_is_quick("loss", LOSSES)
@pytest.mark.parametrize(("radius", "l1"), [(0.05, 0.02), (0, 0)])
def test_large_offsets_change_nothing(loss, solver, radius, l1):
    x, y = (np.round(part * 64) / 64 for part in table(loss))  # so that the offsets add exactly
    near = solved(build(loss, x, y, radius=radius, l1=l1), solver)
    moved = y if loss == "logistic" else y + 2.0**30
    assert overlap(near, solved(build(loss, x + 2.0**30, moved, radius=radius, l1=l1), solver))


def test_the_upper_bound_holds_in_exact_arithmetic():
    x, y = table("squared", 20, 3)
    for intercept in (True, False):
        problem = build("squared", x + 1e13, y, radius=0, l1=0, fit_intercept=intercept)
        model = dj.Model([1.1, -1.3, 0.2], 0.3 * intercept)
        edited = replace(solved(known("squared")[0]), problem=problem, model=model)
        upper = dj.verify(edited).upper
        total = 0
        for row, target in zip(problem.labeled.x, y, strict=True):
            score = sum(Decimal(a) * Decimal(b) for a, b in zip(row, model.theta, strict=True))
            total += (Decimal(target) - score - Decimal(model.intercept)) ** 2
        assert total / 20 <= upper <= (total / 20 + Decimal("1e-8") if intercept else np.inf)


@pytest.mark.filterwarnings("ignore::dro_join.ConvergenceWarning")
@pytest.mark.parametrize("solver", ["conic", dj.ADMM(steps=100), "fast"])
@first_is_quick("loss", LOSSES)
@first_is_quick("bits", [10, 20, 30, 40])
def test_a_signal_hidden_between_near_copies_keeps_the_bounds_true(loss, solver, bits):
    x, y = (np.round(part * 64) / 64 for part in table(loss, p=3))
    plain = solved(build(loss, x, y, radius=0, l1=0))
    x[:, 0] = x[:, 2] + x[:, 0] / 2.0**bits  # exact, so the columns span the same space
    hidden = dj.solve(build(loss, x, y, radius=0, l1=0), "exact", solver=solver)
    assert overlap(plain, hidden)
    assert hidden.status == "optimal" or bits > 10


@pytest.mark.parametrize("loss", LOSSES)
def test_a_table_too_large_to_factor_or_copy_is_certified(loss, monkeypatch):
    x, y = table(loss)
    problem = build(loss, np.column_stack([x + 50, np.full(60, 7.0)]), y, radius=0, l1=0)
    plain = solved(problem)
    monkeypatch.setattr(tables, "FACTOR_ENTRIES", 240)  # half of the rows
    monkeypatch.setattr(tables, "SHARE_BYTES", 0)
    assert tables.DesignMatrix.of(problem).x is problem.labeled.x
    assert overlap(plain, solved(problem), solved(problem, "conic"))


@pytest.mark.filterwarnings("ignore::dro_join.ConvergenceWarning")
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("entries", [0, 60])
def test_a_sample_of_the_rows_vouches_for_no_other(loss, entries, monkeypatch):
    x, y = (np.round(part * 64) / 64 for part in table(loss, p=3))
    x[::3, 0] = 0  # so these rows show no difference between the near copies
    plain = solved(build(loss, x, y, radius=0, l1=0))
    x[:, 0] = x[:, 2] + x[:, 0] / 2.0**46
    monkeypatch.setattr(tables, "FACTOR_ENTRIES", entries)
    assert overlap(plain, dj.solve(build(loss, x, y, radius=0, l1=0), "exact", solver="fast"))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("loss", LOSSES)
@first_is_quick("form", [np.array, sparse.csr_array])
@first_is_quick("penalty", [0, 0.01])
@first_is_quick("fill", [1e16, 1e6, 1e13, 1e20, 9.97e36])
def test_fill_values_cannot_hide_the_best_model(loss, form, penalty, fill):
    x, y = table(loss, p=3)
    patterns = [np.s_[:6, :2], np.s_[:35, :2]] + [np.s_[y.argmax(), 0]] * (loss == "logistic")
    for cells, intercept in itertools.product(patterns, (True, False)):
        filled = x.copy()
        filled[cells] = fill
        options = {"radius": penalty, "l1": penalty, "kappa": np.inf, "fit_intercept": intercept}
        solution = dj.solve(build(loss, form(filled), y, **options), "exact", solver="fast")
        # The model (1, −1, 0) sees only the difference of the first two columns.
        s = filled[:, 0] - filled[:, 1]
        r, ball = np.abs(y - s), penalty * 2**0.5
        reached = {
            "logistic": np.logaddexp(0, -y * s).mean() + ball,
            "huber": np.where(r < 1, r**2 / 2, r - 0.5).mean() + ball,
            "squared": (np.sqrt(np.mean(r**2)) + ball) ** 2,
        }[loss]
        assert solution.lower <= reached + 2 * penalty


@pytest.mark.parametrize("loss", LOSSES)
@first_is_quick("l1", [0, 1e-12, 1e-3])
def test_raw_units_and_dependent_columns_are_certified(loss, l1):
    x, y = table(loss, 300, 3)
    x = np.round(x * 2**20) / 2**20  # so that the sum is exact
    x = np.column_stack([x * [1e5, 1, 2.0**-7], x[:, 1] + x[:, 2], np.eye(3)[np.arange(300) % 3]])
    assert overlap(*(solved(build(loss, x, y, radius=0, l1=l1), s) for s in ("fast", "conic")))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("solver", [*slow("conic", dj.ADMM(steps=20)), "fast"])
@first_is_quick("loss", LOSSES)
@pytest.mark.parametrize("size", [1e-300, 1e-99, 1e99])
def test_extreme_numbers_give_bounds_and_no_crash(loss, solver, size):
    x, y = table(loss, 12, 3)
    problems = [build(loss, x * size, y), build(loss, sparse.csr_array(x * size), y, radius=0)]
    problems += [
        build(loss, x, y, **{name: size}) for name in ("radius", "l1", "kappa", "threshold")
    ]
    problems += [build(loss, x, y, weights=np.where(y > 0, size, 1.0))]
    problems += [] if loss == "logistic" else [build(loss, x, y * size)]
    for problem in problems:
        solution = dj.solve(problem, "exact", solver=solver, time_limit=0.3)
        assert solution.lower <= solution.upper
        assert dj.verify(solution).valid
