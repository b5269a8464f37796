"""Joins of many tables, against known answers and against the other problems."""

import itertools
from dataclasses import replace

import numpy as np
import ot
import pytest
from scipy.optimize import Bounds, LinearConstraint

import dro_join as dj
from tests.core.marks import first_is_quick
from tests.many.problems import NAMES, as_tables, complete_rows, load_case, random_tables, sample
from tests.problems import small_join

pytestmark = pytest.mark.filterwarnings("ignore::dro_join.ConstantModelWarning")


def optimum(problem, **options):
    solution = dj.solve(problem, "exact", **options)
    assert solution.status == "optimal"
    return pytest.approx(solution.upper, abs=2e-6)


def distances(problem, table):
    """The distribution's distance to each of the problem's tables, by POT."""
    atoms = dict(zip([*table.names, table.label], [*table.x.T, table.y], strict=True))
    for own in problem.tables:
        squares = {}
        for name, column in own.data.items():
            move = np.abs(atoms[name][:, None] - column)
            if name == problem.label and not problem.loss.real_label:
                move = 1.0 * (move > 0)
            alone = problem.norm == 1 or name == problem.label
            block = name if alone else tuple(name in other.data for other in problem.tables)
            squares[block] = squares.get(block, 0) + (own.kappa[name] * move) ** 2
        weights = np.ones(len(own)) if own.weights is None else own.weights
        yield ot.emd2(table.mass, weights / weights.sum(), sum(map(np.sqrt, squares.values())))


@pytest.mark.parametrize("name", NAMES)
def test_known_answers(name, tmp_path):
    problem, expected = load_case(name)
    assert dj.feasibility(problem).distance == pytest.approx(expected["least_sum"], abs=5e-6)
    dj.save(dj.solve(problem, "exact"), tmp_path / "solution.json")
    solution = dj.load(tmp_path / "solution.json")
    assert solution.status == "optimal"
    assert solution.upper == pytest.approx(expected["exact"], abs=5e-6)
    assert dj.verify(solution).valid
    assert solution.digest == dj.digest(problem)
    assert len(solution.prices) == len(problem.tables)


@first_is_quick("name", NAMES)
def test_the_adversary_is_within_every_radius_and_attains_the_bound(name):
    problem = replace(load_case(name)[0], l1=0, l2=0)
    best = dj.solve(problem, "exact")
    worst = dj.worst_case(problem, dj.Model(best.model.theta * 1.5 + 0.1, 0.2))
    assert worst.status == "optimal"
    assert dj.verify(worst).valid
    for solution in (best, worst):
        table = solution.distribution
        assert (np.array([*distances(problem, table)]) <= np.add(problem.radii, 1e-7)).all()
        t = problem.loss.argument(table.y, solution.model.decision_function(table.x))
        assert table.mass @ problem.loss.value(t) == pytest.approx(solution.upper, abs=1e-5)
    assert [*table.to_frame()][: len(problem.tables)] == [
        f"row_{k}" for k in range(len(problem.tables))
    ]


def test_atoms_name_the_rows_as_given():
    tables = (
        dj.Table({"x": [5, 1, -1], "a": [9, 7, 8]}, weights=[0, 1, 1]),
        dj.Table({"y": [0, 1], "x": [-1, 1]}),
    )
    problem = dj.MultiJoinProblem([*tables, dj.Table({"a": [8, 7]})], label="y").with_slack(0.01)
    rows, mass = dj.feasibility(problem).plan
    assert sorted(rows.tolist()) == [[1, 1, 1], [2, 0, 0]]
    assert mass.tolist() == [0.5, 0.5]
    table = dj.worst_case(problem, dj.Model([1, 0])).distribution
    assert sorted(table.rows[table.mass > 0.4].tolist()) == [[1, 1, 1], [2, 0, 0]]


@first_is_quick(("norm", "loss"), [(1, "logistic"), (2, "logistic"), (2, dj.Huber(0.5))])
def test_the_papers_pattern_gives_the_joins_optimum_in_any_order(norm, loss):
    join = small_join(3)
    limits = LinearConstraint([[1, 0, 0, -2]], ub=-0.1)
    join = replace(
        join,
        auxiliary=replace(join.auxiliary, norm=norm),
        norm=norm,
        loss=loss,
        l2=0.05,
        constraints=limits,
    )
    join = join.with_slack(0.1)
    expected, straight = dj.solve(join, "exact"), as_tables(join)
    left, right = straight.tables
    mixed = replace(left, data={name: left.data[name] for name in ("a1", "x1", "a0", "x0")})
    dearer = [
        replace(t, radius=2 * t.radius, kappa={n: 2 * c for n, c in t.kappa.items()})
        for t in (left, right)
    ]
    for tables in (
        [left, right],
        [right, mixed],
        [mixed, right],
        dearer,
    ):  # the last has no shortcut
        problem = replace(straight, tables=tables, constraints=None)
        order = [straight.features.index(name) for name in problem.features]
        problem = replace(problem, constraints=LinearConstraint(limits.A[:, order], ub=-0.1))
        solution = dj.solve(problem, "exact")
        assert (solution.status, solution.upper) == (
            "optimal",
            pytest.approx(expected.upper, abs=2e-6),
        )
        assert solution.model.theta == pytest.approx(expected.model.theta[order], abs=0.01)
        assert optimum(problem, start=solution) == expected.upper
        at_prices = dj.evaluate(problem, solution.model, "exact", alpha=solution.prices)
        assert at_prices == pytest.approx(expected.upper, abs=2e-6)
        assert at_prices.gap < 1e-6
        assert solution.slack == pytest.approx(0.2 if tables is dearer else 0.1)


@pytest.mark.parametrize(("norm", "loss"), [(1, "logistic"), (2, "logistic"), (2, "huber")])
def test_one_table_gives_the_sparse_problems_optimum(norm, loss):
    data = sample(np.random.default_rng(0), 30, "uvwy", real=loss == "huber")
    x = np.column_stack([data[name] for name in "uvw"])
    ball = dj.SparseProblem(
        dj.Labeled(x, data["y"], radius=0.05, kappa=2), l1=0.01, loss=loss, norm=norm
    )
    table = dj.Table(data, radius=0.05, kappa={"y": 2})
    problem = dj.MultiJoinProblem([table], label="y", l1=0.01, loss=loss, norm=norm)
    assert dj.solve(problem, "exact").upper == optimum(ball)


@pytest.mark.slow
def test_a_further_table_never_raises_the_optimum_and_a_wide_one_changes_nothing():
    three = complete_rows(1, (10, 8, 6), slack=0.3)
    two = dj.solve(replace(three, tables=three.tables[:2]), "exact")
    assert dj.solve(three, "exact").upper < two.lower - 0.01
    for radius in (1e2, 1e6):
        wide = dj.solve(three.with_radii(*three.radii[:2], radius), "exact")
        assert (wide.status, wide.upper) == ("optimal", pytest.approx(two.upper, abs=2e-6))


@pytest.mark.slow
def test_prices_are_the_slopes_of_the_optimum():
    problem, step = load_case("triangle")[0], 1e-3
    prices = dj.solve(problem, "exact").prices
    for k, shift in enumerate(step * np.eye(3)):
        low, high = dj.solve_path(
            problem, "exact", radii=[problem.radii - shift, problem.radii + shift]
        )
        assert (high.upper - low.upper) / (2 * step) == pytest.approx(prices[k], abs=5e-3)


@first_is_quick("name", ["four_tables", "real_label", "two_labeled"])
def test_the_least_radii_are_certified(name):
    assert dj.solve(load_case(name)[0].with_slack(0), "exact").status == "optimal"


@pytest.mark.parametrize(("radius", "slack"), [(0.5, "0"), (0.0, "1e-6")])
def test_exactly_tight_radii_get_a_remedy_that_works(radius, slack):
    data = [{"x": np.arange(4.0) + shift, "y": [0, 1, 0, 1]} for shift in (0, 2 * radius)]
    problem = dj.MultiJoinProblem(
        [dj.Table(one, radius=radius, kappa={"y": 9}) for one in data], label="y"
    )
    with pytest.warns(dj.ConvergenceWarning, match=rf"with_slack\({slack}\)"):
        dj.solve(problem, "exact")
    assert dj.solve(problem.with_slack(float(slack)), "exact").status == "optimal"


@pytest.mark.slow
def test_the_harness_scores_answers_for_many_tables():
    def solver(problem, formulation, scale=1.0):
        found = dj.solve(problem, formulation)
        return dj.Answer(
            dj.Model(scale * found.model.theta, found.model.intercept), alpha=found.prices
        )

    names = ["tables-one", "tables-chain", "tables-infeasible"]
    assert dj.validate(solver, names=names).passed
    assert not dj.validate(lambda *given: solver(*given, scale=0.5), names=names[1]).passed


def test_a_large_offset_costs_no_digits():
    problem, expected = load_case("private_columns")
    moved = [replace(t, data=t.data | {"x1": t.data["x1"] + 1e7}) for t in problem.tables]
    assert optimum(replace(problem, tables=moved)) == expected["exact"]


@pytest.mark.slow
def test_a_path_of_slacks_keeps_the_proportions():
    problem, slacks = load_case("complete_rows")[0], [0.0, 0.01, 0.04, 0.09, 0.16]
    for slack, found in zip(slacks, dj.solve_path(problem, "exact", slacks), strict=True):
        assert found.problem.proportions == pytest.approx(problem.proportions)
        assert found.slack == pytest.approx(slack, abs=1e-9)
        assert (found.status, found.upper) == ("optimal", optimum(problem.with_slack(slack)))


@first_is_quick("name", ["complete_rows", "triangle", "real_label"])
def test_a_radius_of_zero_fixes_its_table(name):
    problem = load_case(name)[0]
    first = replace(problem.tables[0], kappa=dict.fromkeys(problem.tables[0].data, np.inf))
    at_zero = problem.with_radii(0, 1, 1).with_slack(0.2)
    fixed = replace(problem, tables=[first, *problem.tables[1:]]).with_radii(1, *at_zero.radii[1:])
    assert dj.solve(fixed, "exact").upper == optimum(at_zero)


def test_infeasibility_names_the_tables_at_odds(tmp_path):
    near, far = {"x": [0, 1], "y": [0, 1]}, {"x": [10, 11]}
    tables = [
        dj.Table(near, radius=1),
        dj.Table({"x": [4, 7], "a": [0, 1]}, radius=50),
        dj.Table(far, radius=3),
    ]
    problem = dj.MultiJoinProblem(tables, label="y")
    found = dj.feasibility(problem)
    assert (found.feasible, found.at_odds, found.distance) == (False, (0, 2), pytest.approx(135))
    for refused in (dj.solve, dj.programs):
        with pytest.raises(dj.InfeasibleError, match="tables 0 and 2 are at odds"):
            refused(problem, "exact")
    dj.save(dj.prove_infeasible(problem), tmp_path / "proof.json")
    proof = dj.load(tmp_path / "proof.json")
    assert "radii of tables 0, 2." in dj.verify(proof).claim
    assert not dj.verify(replace(proof, problem=problem.with_radii(5, 50, 5))).valid
    with pytest.raises(dj.InputError, match="feasible"):
        dj.prove_infeasible(problem.with_slack(0))
    with pytest.raises(dj.InfeasibleError, match=r"0 and 2 are at odds\. Give a radius"):
        dj.solve(problem.with_radii(0, 50, 0), "exact")
    with pytest.raises(dj.InfeasibleError, match="0 and 1 are at odds"):
        dj.solve(replace(problem, tables=tables[::2]), "exact")


@first_is_quick("seed", range(12))
def test_random_problems_agree_with_their_programs(seed):
    problem = random_tables(seed, most_rows=4)
    solution, smooth = dj.solve(problem, "exact"), problem.loss.smooth
    programs = dj.programs(problem, "exact", slopes=7 if smooth else None)
    value, error = programs["exact"].cvxpy.solve(solver="CLARABEL"), programs["exact"].error
    assert solution.status == "optimal"
    assert solution.lower - error - 1e-6 <= value <= solution.upper + 1e-6
    certified = dj.certify(programs, tol=error + 1e-5)
    assert certified.status == "optimal"
    assert certified.lower <= solution.upper
    assert solution.lower <= certified.upper


@first_is_quick("name", ["chain", "triangle"])
def test_cvxpy_alone_reaches_the_optimum(name):
    problem, expected = load_case(name, constraints=Bounds(-9, 9))
    assert optimum(problem, solver="clarabel") == expected["exact"]


def test_every_tuple_is_priced_across_batches_and_threads(monkeypatch):
    problem = complete_rows(2, (9, 8, 7))
    expected = optimum(problem)
    monkeypatch.setattr("dro_join.solvers.oracles.tuples.BLOCK", 37)
    monkeypatch.setattr("dro_join.solvers.oracles.tuples.THREADED_PAIRS", 1)
    monkeypatch.setattr("dro_join.proof.many.upper.BLOCK", 41)
    assert dj.solve(problem, "exact").upper == expected


@pytest.mark.slow
def test_the_order_of_tables_changes_nothing():
    problem, expected = load_case("chain")
    for tables in itertools.permutations(problem.tables):
        assert optimum(replace(problem, tables=tables)) == expected["exact"]


def test_a_solve_out_of_time_still_has_a_true_bound():
    problem, expected = load_case("triangle")
    with pytest.warns(dj.ConvergenceWarning):
        solution = dj.solve(problem, "exact", time_limit=0)
    assert solution.status == "time_limit"
    assert solution.lower < expected["exact"] < solution.upper
