"""Every solver against known answers, scikit-learn, and each other."""

import tracemalloc
import warnings

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Lasso, LogisticRegression

import dro_join as dj
from dro_join.errors import ConstantModelWarning
from dro_join.solvers.sparse import newton
from dro_join.solvers.sparse import table as tables
from tests.core.marks import first_is_quick
from tests.sparse.problems import LOSSES, build, known, overlap, random_problem, solved, table

SOLVERS = ("conic", "admm", "fast")


@pytest.mark.parametrize("solver", [*SOLVERS, "clarabel", "ecos", "scs"])
@pytest.mark.parametrize("loss", LOSSES)
def test_known_value_and_support(loss, solver):
    if solver == "ecos":
        pytest.importorskip("ecos")
    problem, expected = known(loss)
    solution = solved(problem, solver)
    assert solution.value == pytest.approx(expected["exact"], abs=5e-6)
    assert np.flatnonzero(solution.model.theta).tolist() == expected["support"]
    assert solution.solver == solver
    (stage,) = solution.stages
    assert stage.name == solver.replace("conic", "clarabel")
    assert (stage.gave_lower, stage.gave_upper) == (True, True)


@pytest.mark.parametrize("solver", SOLVERS)
@first_is_quick("intercept", [True, False])
def test_radius_zero_is_the_lasso(solver, intercept):
    x, y = table("squared", 50, 80)
    weights = np.random.default_rng(1).random(50)
    problem = build("squared", x, y, radius=0, l1=0.3, weights=weights, fit_intercept=intercept)
    model = solved(problem, solver, tol=1e-8).model
    lasso = Lasso(alpha=0.15, fit_intercept=intercept, tol=1e-13, max_iter=10**5).fit(x, y, weights)
    np.testing.assert_allclose(model.theta, lasso.coef_, atol=1e-5)
    assert model.intercept == pytest.approx(lasso.intercept_, abs=1e-5)
    assert np.array_equal(model.theta != 0, lasso.coef_ != 0)


@pytest.mark.parametrize("solver", SOLVERS)
def test_radius_zero_is_l1_logistic_regression(solver):
    x, y = table("logistic", 80, 30)
    model = solved(build("logistic", x, y, radius=0, l1=0.03), solver, tol=1e-8).model
    theirs = LogisticRegression(C=1 / (80 * 0.03), l1_ratio=1, solver="saga", tol=1e-11)
    if theirs.get_params().get("penalty") == "l2":  # before scikit-learn 1.8
        theirs.set_params(penalty="elasticnet")
    theirs.set_params(max_iter=10**5, random_state=0).fit(x, y)
    np.testing.assert_allclose(model.theta, theirs.coef_[0], atol=1e-5)
    assert model.intercept == pytest.approx(theirs.intercept_[0], abs=1e-5)
    assert np.array_equal(model.theta != 0, theirs.coef_[0] != 0)


@pytest.mark.parametrize("norm", [1, 2, np.inf])
@first_is_quick("kappa", [0.5, np.inf])
@first_is_quick("loss", LOSSES)
def test_the_solvers_agree(loss, kappa, norm):
    weights = np.random.default_rng(2).integers(0, 4, 60)
    problem = build(loss, *table(loss), kappa=kappa, norm=norm, weights=weights)
    found = [solved(problem, solver) for solver in SOLVERS]
    assert overlap(*found)
    assert len({tuple(one.model.theta != 0) for one in found}) == 1


def test_cross_validate_solver_takes_admm():
    comparison = dj.cross_validate_solver(known("huber")[0], "exact", solver="admm")
    assert 0 <= comparison.suboptimality < 2e-6
    assert comparison.distance < 1e-3


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "seeds", [range(3), pytest.param(range(3, 400), marks=pytest.mark.slow)], ids=["few", "many"]
)
def test_random_problems_never_give_a_false_bound(seeds):
    certified = dict.fromkeys(SOLVERS, 0)
    for seed in seeds:
        problem = random_problem(seed)
        solvers = "conic", dj.ADMM(steps=500), "fast"
        found = [dj.solve(problem, "exact", solver=solver) for solver in solvers]
        assert overlap(*found), seed
        for solution in found:
            assert dj.verify(solution).valid, seed
            certified[solution.solver] += solution.status == "optimal"
    assert certified["fast"] == len(seeds)
    assert min(certified.values()) >= 0.95 * len(seeds)


@pytest.mark.parametrize("solver", SOLVERS)
@first_is_quick("loss", LOSSES)
def test_a_weight_is_a_repeated_row(loss, solver):
    x, y = table(loss)
    counts = np.random.default_rng(0).integers(0, 3, len(y))
    repeated = solved(build(loss, x.repeat(counts, axis=0), y.repeat(counts)), solver)
    x[counts == 0] = 1e90
    assert overlap(repeated, solved(build(loss, x, y, weights=counts), solver))


@pytest.mark.parametrize("solver", SOLVERS)
@first_is_quick("unit", [1e-8, 1e8])
def test_the_units_of_x_and_y_do_not_matter(solver, unit):
    x, y = table("squared")
    plain = solved(build("squared", x, y, l1=0.2), solver).model.theta
    wide = solved(build("squared", x * unit, y, radius=0.05 * unit, l1=0.2 * unit), solver)
    tall = solved(build("squared", x, y * unit, l1=0.2 * unit), solver)
    np.testing.assert_allclose(wide.model.theta * unit, plain, atol=1e-3)
    np.testing.assert_allclose(tall.model.theta / unit, plain, atol=1e-3)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_ball_that_can_flip_half_the_labels_leaves_a_coin(solver):
    x, y = table("logistic")
    with pytest.warns(ConstantModelWarning):
        solution = solved(build("logistic", x, y, radius=0.6, kappa=1.0), solver)
    assert solution.value == pytest.approx(np.log(2), abs=1e-6)
    assert not solution.model.theta.any()


@pytest.mark.parametrize("solver", SOLVERS)
@first_is_quick("loss", LOSSES)
@pytest.mark.parametrize("options", [{"l1": 50}, {"l1": 0, "radius": 50, "kappa": np.inf}])
def test_a_large_penalty_or_radius_gives_exactly_zero(loss, solver, options):
    assert not solved(build(loss, *table(loss), **options), solver).model.theta.any()


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("loss", ["huber", "squared"])
def test_one_row_and_constant_responses(loss, solver):
    for x in ([[2.0, 1.0]], table(loss)[0]):
        solution = solved(build(loss, x, np.full(len(x), 0.1), kappa=np.inf), solver)
        assert solution.model.intercept == pytest.approx(0.1)
        assert not solution.model.theta.any()


@pytest.mark.parametrize("solver", SOLVERS)
def test_separable_classes_warn(solver):
    x, y = table("logistic")
    rare = np.zeros((len(y), 1))
    rare[np.flatnonzero(y > 0)[:4]] = 1
    for columns in (np.column_stack([x, y]), np.column_stack([x[:, :2], rare])):
        with pytest.warns(dj.SeparationWarning, match="positive radius"):
            solved(build("logistic", columns, y, radius=0, l1=0), solver)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        solved(build("logistic", np.column_stack([x, y]), y, radius=0, l1=1e-4), solver)
        x[0] = 100 * y[0] * np.eye(8)[0]  # one sure row separates nothing
        solved(build("logistic", x[:, :2], y, radius=0, l1=0), solver)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("norm", [1, 2, np.inf])
@pytest.mark.slow
def test_working_sets_find_the_reference_optimum(loss, norm):
    problem = build(loss, *table(loss, 40, 400), l1=0.05, norm=norm)
    solution = solved(problem)
    assert solution.history["columns"].max() < 400
    assert overlap(solution, solved(problem, "conic"))


@pytest.mark.parametrize("largest", [0, 1000], ids=["gradients", "factors"])
@pytest.mark.parametrize("shape", [(90, 30), (20, 90)])
@first_is_quick("loss", LOSSES)
def test_every_linear_solver_reaches_the_optimum(loss, shape, largest, monkeypatch):
    x, y = table(loss, *shape)
    problem = build(loss, x + 1, y)
    direct = solved(problem)
    monkeypatch.setattr(newton, "SMALL", 5)
    monkeypatch.setattr(newton, "LARGEST_FACTOR", largest)
    monkeypatch.setattr(tables, "CACHED", 200)
    assert overlap(direct, solved(problem))


@pytest.mark.parametrize("solver", SOLVERS)
@first_is_quick("loss", LOSSES)
def test_sparse_and_dense_tables_agree(loss, solver):
    x, y = table(loss)
    x[np.abs(x) < 0.8] = 0
    x[:, -3], x[:, -2], x[:, -1] = 0, 0.1, x[:, -1] + 1e7
    problem = build(loss, sparse.coo_matrix(x), y)
    assert sparse.issparse(problem.labeled.x)
    assert overlap(solved(problem, solver), solved(build(loss, x, y), solver))


@pytest.mark.parametrize("solver", ["fast", "admm"])
@pytest.mark.slow
def test_sparse_input_stays_sparse(solver):
    rng, n, p = np.random.default_rng(0), 4000, 20_000
    rows, columns = np.arange(n).repeat(10), (p * rng.random(10 * n) ** 4).astype(int)
    x = sparse.csr_array((np.ones(10 * n), (rows, columns)), shape=(n, p))
    y = np.sign(x[:, :20] @ rng.standard_normal(20) + 0.3 * rng.logistic(size=n))
    problem = build("logistic", x, y, radius=0.002, l1=0.002, kappa=np.inf)
    solved(known("logistic")[0], solver)  # imports are not the solver's memory
    tracemalloc.start()
    try:
        solution = solved(problem, solver, tol=1e-4)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 5 < np.count_nonzero(solution.model.theta) < 200
    assert peak < 8 * n * p / 20


def test_admm_takes_the_papers_steps():
    """On standardised columns, with least squares, the θ-step has a closed form."""
    x, y = table("squared")
    x, y = (x - x.mean(axis=0)) / x.std(axis=0), (y - y.mean()) / y.std()
    problem = build("squared", x, y, radius=0, l1=0.2)
    history = solved(problem, dj.ADMM(rho=2.0, adaptive=False)).history
    z = u = np.zeros(8)
    for step in range(6):
        theta = np.linalg.solve(x.T @ x / 30 + 2 * np.eye(8), x.T @ y / 30 + 2 * (z - u))
        before, z = z, np.sign(theta + u) * np.maximum(np.abs(theta + u) - 0.1, 0)
        u = u + theta - z
        residuals = np.linalg.norm(theta - z), 2 * np.linalg.norm(z - before)
        found = history["primal_residual"][step], history["dual_residual"][step]
        assert found == pytest.approx(residuals, rel=0.15)  # the θ-step is inexact by design
    assert set(history["rho"]) == {2.0}


@pytest.mark.parametrize("rho", [1e-5, 1e5])
@pytest.mark.slow
def test_admm_recovers_from_a_bad_rho(rho):
    problem = known("logistic")[0]
    history = solved(problem, dj.ADMM(rho=rho, steps=200)).history
    assert 1e-3 < history["rho"][-1] < 10
    assert max(history["primal_residual"][-1], history["dual_residual"][-1]) < 1e-4
    with pytest.warns(dj.ConvergenceWarning):
        fixed = dj.solve(problem, "exact", solver=dj.ADMM(rho=rho, steps=200, adaptive=False))
    assert fixed.status == "iteration_limit"
    assert len(fixed.history["rho"]) == 200


@pytest.mark.parametrize("solver", SOLVERS)
def test_no_time_still_gives_true_bounds(solver):
    problem, expected = known("huber")
    with pytest.warns(dj.ConvergenceWarning):
        solution = dj.solve(problem, "exact", solver=solver, time_limit=0)
    assert solution.status == "time_limit"
    assert solution.lower < expected["exact"] < solution.upper
    assert dj.verify(solution).valid


@pytest.mark.parametrize("solver", ["admm", "fast"])
def test_an_interrupted_solve_can_be_resumed(solver):
    def interrupt(state):
        if state.step == 3:
            raise KeyboardInterrupt

    problem, expected = known("logistic")
    with pytest.warns(dj.ConvergenceWarning):
        first = dj.solve(problem, "exact", solver=solver, progress=interrupt)
    assert first.status == "interrupted"
    assert first.lower < expected["exact"] < first.upper < np.log(2)
    assert overlap(first, solved(problem, solver, start=first))


@first_is_quick("solver", SOLVERS)
def test_any_start_of_the_right_width_will_do(solver):
    problem = build("huber", *table("huber"), fit_intercept=False)
    starts = [
        dj.Model(np.full(8, 1e6), -3.0),
        solved(build("logistic", *table("logistic"))),
        solved(build("huber", *table("huber", 30))),
        solved(build("huber", *table("huber", seed=5), threshold=3.0)),
    ]
    assert overlap(*(solved(problem, solver, start=start) for start in starts))
    with pytest.raises(dj.InputError, match="coefficients"):
        dj.solve(problem, "exact", solver=solver, start=dj.Model([1.0]))


@pytest.mark.parametrize("solver", SOLVERS)
def test_an_unreachable_tolerance_ends(solver):
    with pytest.warns(dj.ConvergenceWarning):
        solution = dj.solve(known("squared")[0], "exact", solver=solver, tol=1e-15)
    assert solution.status == "inaccurate"
    assert solution.gap < 1e-8


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.slow
def test_a_large_dense_table_is_not_copied(order, monkeypatch):
    monkeypatch.setattr(tables, "SHARE_BYTES", 0)
    x, y = table("logistic", 1000, 8000)
    problem = build("logistic", np.asarray(x + 10, order=order), y, l1=0.04)
    solved(known("logistic")[0])
    tracemalloc.start()
    try:
        solved(problem, tol=1e-4)
        assert tracemalloc.get_traced_memory()[1] < 0.5 * x.nbytes
    finally:
        tracemalloc.stop()


def test_the_reference_closes_on_nearly_separable_classes():
    x, y = table("logistic", 60, 40)
    problem = build("logistic", 1000 * x, y, radius=1e-4, l1=0, kappa=np.inf)
    assert overlap(solved(problem, "clarabel"), solved(problem))
