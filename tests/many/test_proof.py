"""The checker on many tables: no evidence proves a false bound, and each condition is needed."""

import copy
import itertools
import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import dro_join as dj
from dro_join import proof
from dro_join.problem.documents import question
from dro_join.proof.many.lower import TupleWitness, adversary
from dro_join.proof.many.upper import _Costs, objective
from dro_join.proof.problems import read_problem
from tests.core.marks import first_is_quick
from tests.many.problems import NAMES, load_case, random_tables

pytestmark = pytest.mark.filterwarnings("ignore::dro_join.ConstantModelWarning")


def bounds(solution, **changes):
    """What the evidence proves, with new hints, once these fields are replaced."""
    unclaimed = {"lower": -math.inf, "upper": math.inf, "status": dj.Status.INACCURATE}
    verdict = dj.verify(replace(solution, **unclaimed, **changes))
    return verdict.lower, verdict.upper


def altered(problem):
    """Problems on the same rows, with other optima."""
    for k, table in enumerate(problem.tables):
        costs = [table.kappa | {name: 1.5 * table.kappa[name]} for name in table.data]
        others = [replace(table, kappa=kappa) for kappa in costs if problem.norm == 1]
        others += [replace(table, radius=table.radius + change) for change in (-0.02, 0.05)]
        others += [replace(table, weights=table.weights + (np.arange(len(table)) == 0) / 10)]
        for other in others:
            yield replace(problem, tables=(*problem.tables[:k], other, *problem.tables[k + 1 :]))
    yield replace(problem, l1=0.0, l2=0.0 if problem.l2 else 0.1)
    yield replace(problem, fit_intercept=False)


@pytest.mark.parametrize(
    "name",
    [
        "chain",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("elastic_net", "real_label")),
    ],
)
def test_transplanted_evidence_proves_nothing_false(name):
    problem = load_case(name)[0]
    solution = dj.solve(problem, "exact")
    worst = dj.evaluate(problem, solution.model, "exact", tol=1e-6).solution
    for other in filter(lambda one: dj.feasibility(one).feasible, altered(problem)):
        truth = dj.solve(other, "exact")
        lower, upper = bounds(solution, problem=other)
        assert lower <= truth.upper
        assert upper >= truth.lower
        assert bounds(truth, problem=problem)[0] <= solution.upper
        at_model = dj.evaluate(other, solution.model, "exact", tol=1e-6)
        lower, upper = bounds(worst, problem=other)
        assert lower <= at_model.upper
        assert upper >= at_model.lower


@first_is_quick("name", NAMES)
def test_prices_below_the_cone_and_steeper_slopes_prove_nothing_false(name):
    solution = dj.solve(load_case(name)[0], "exact")
    assert solution.upper == pytest.approx(load_case(name)[1]["exact"], abs=5e-6)
    (side,), (witness,) = solution.sides, solution.witness
    for share in (0.0, 0.5, -1.0):
        sides = (replace(side, alpha=tuple(share * np.array(side.alpha)), beta=share * side.beta),)
        assert solution.lower <= bounds(solution, sides=sides)[1] < math.inf
    for slope in (np.full_like(witness.slope, 0.5), np.sign(witness.slope), 1.1 * witness.slope):
        assert bounds(solution, witness=(replace(witness, slope=slope),))[0] <= solution.upper


def exact_objective(problem, theta, alpha, beta):
    """In fractions, for a class label, the hinge loss and the 1-norm."""
    exact = np.vectorize(Fraction, otypes=[object])
    theta, tables = exact(theta), problem.rows.merged
    betas = [
        exact(own)
        for own in np.split(
            np.append(np.zeros(len(tables[0].x)), beta), np.cumsum(problem.rows.shape)[:-1]
        )
    ]
    best = {}
    for rows in itertools.product(*map(range, problem.rows.shape)):
        cells = [
            dict(zip(t.data, exact(own.x[k]), strict=True))
            for t, own, k in zip(problem.tables, tables, rows, strict=True)
        ]

        def price(name, z, cells=cells):
            parts = zip(alpha, problem.tables, cells, strict=True)
            return sum(
                a * Fraction(t.kappa[name]) * abs(z - row[name])
                for a, t, row in parts
                if name in row
            )

        for y, b in itertools.product((-1, 1), (0, 1)):
            net = (
                b
                - b * y * theta[0]
                - price("y", y) / 2
                - sum(own[k] for own, k in zip(betas, rows, strict=True))
            )
            for name, weight in zip(problem.features, theta[1:], strict=True):
                net += max(
                    -b * y * weight * row[name] - price(name, row[name])
                    for row in cells
                    if name in row
                )
            best[rows[0]] = max(best.get(rows[0], net), net)
    betas[0] = np.array([best[k] for k in sorted(best)])
    spent = sum(a * Fraction(radius) for a, radius in zip(alpha, problem.radii, strict=True))
    return spent + sum(own.sum() / len(own) for own in betas)


@pytest.mark.parametrize("seed", range(6))
def test_the_upper_bound_is_above_the_exact_objective_even_where_terms_cancel(seed):
    rng = np.random.default_rng(seed)
    for scale in (1.0, 1e9, 1e13):
        columns = [
            {"x": scale * rng.normal(size=2), "a": rng.normal(size=2) + 1e6} for _ in range(3)
        ]
        columns[1]["y"] = columns[2]["y"] = [-1, 1]
        tables = [dj.Table(data, radius=0.0, kappa={"x": 0.3}) for data in columns]
        problem = dj.MultiJoinProblem(tables, label="y", loss="hinge")
        statement = read_problem(question("solution", problem, dj.Exact()))
        theta, beta = rng.normal(size=3), rng.normal(size=4)
        alpha = statement.raised(theta, rng.random(3))
        excess = objective(statement, theta, alpha, {"beta": beta}) - exact_objective(
            problem, theta, alpha, beta
        )
        assert 0 <= excess <= 1e-12 * max(scale, 1e6)


def statement_of(*tables, **options):
    problem = dj.MultiJoinProblem([dj.Table(one, radius=0) for one in tables], label="y", **options)
    return read_problem(question("solution", problem, dj.Exact()))


def test_a_columns_gain_rounds_upward_where_rise_and_cost_cancel():
    for x, weight in np.random.default_rng(0).uniform(1, 2, (30, 2)).tolist():
        statement = statement_of({"x": [0.1, 0.1], "y": [0, 1]}, {"x": [1e9 * x]})
        price = math.nextafter(weight, 0)
        costs = _Costs(statement, np.array([0, weight]), (Fraction(price), Fraction(0)))
        gain = costs._column(statement.blocks[0], np.zeros((2, 1), int))(1.0, slice(None))[0]
        assert Fraction(gain) >= (Fraction(weight) - Fraction(price)) * (
            Fraction(1e9 * x) - Fraction(0.1)
        )


def test_a_plane_is_priced_at_its_cheaper_table_and_its_cone_is_rounded_safely():
    statement = statement_of({"u": [0, 0], "v": [0, 0], "y": [0, 1]}, {"u": [3], "v": [4]}, norm=2)
    assert -5 <= objective(statement, None, (Fraction(1), Fraction(2)), {"beta": [0]}) < -4.99
    theta = np.ones(3)
    assert (
        sum(statement.raised(theta, [0, 0])) ** 2
        > 2
        > statement.cone(theta, inside=False)[0][1] ** 2
    )
    assert statement.raised(theta, [-1, 9]) == (0, 9)


def test_a_real_label_moves_as_far_as_its_tightest_table_allows():
    document = dj.solve(load_case("real_label")[0], "exact").document()
    statement = read_problem(document)
    witness = TupleWitness(statement, adversary(statement, document), document)
    assert witness.label_moves([Fraction(0), Fraction(6), Fraction(3)]) == 1


@pytest.fixture(scope="module")
def document():
    return dj.solve(load_case("complete_rows")[0], "exact").document()


def test_missing_mass_is_charged(document):
    statement = read_problem(document)
    whole, witness = adversary(statement, document).spare, document["witness"][0]
    halved = adversary(statement, {"witness": [witness | {"mass": witness["mass"] / 2}]})
    assert min(halved.spare) < 0 <= min(whole)
    doubled = adversary(statement, {"witness": [witness | {"mass": witness["mass"] * 2}]})
    assert doubled.mass.sum() <= 1


def test_a_fixed_column_may_not_move_and_its_entry_of_g_must_vanish():
    problem = load_case("complete_rows")[0]
    solution, (*others, last) = dj.solve(problem, "exact"), problem.tables
    for name in ("a", "y"):
        fixed = replace(problem, tables=[*others, replace(last, kappa=last.kappa | {name: np.inf})])
        assert bounds(solution, problem=fixed)[0] == -math.inf
    one = load_case("one_table")[0]
    fixed = replace(one, tables=[replace(one.tables[0], kappa={"x1": np.inf, "y": 3})])
    assert bounds(dj.solve(one, "exact"), problem=fixed)[0] <= dj.solve(fixed, "exact").upper
    document = replace(dj.solve(one, "exact"), problem=fixed).document()
    document["hints"] = {"shrink": 1 - 1e-12, "zero": [0], "scale": 0.9}
    assert proof.check(document).lower <= 0


def test_a_given_models_hint_must_be_paid_for():
    document = dj.worst_case(load_case("private_logistic")[0], dj.Model([1, 2, 3])).document()
    far = document["hints"]["far"]
    assert proof.check(document).valid
    for wrong in (1.001 * far, np.array([-1e-3, 0, 0])):
        assert proof.check(document | {"hints": {"far": wrong}}).lower == -math.inf


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        (("problem", "norm"), 3, "neither 1 nor 2"),
        (("problem", "label"), "absent", "no table has the label"),
        (("problem", "label"), "x1", "neither ±1"),
        (("problem", "support"), {}, "not known"),
        (("problem", "tables", 0, "columns"), ["a", "a"], "a name twice"),
        (("problem", "tables", 0, "kappa"), [1, 0], "not positive"),
        (("problem", "tables", 0, "radius"), -1, "negative"),
        (("formulation", "name"), "relaxed", "one formulation"),
        (("sides", 0, "alpha"), [1, 1], "shape"),
        (("sides", 0, "beta"), [0], "shape"),
        (("model", "theta"), [1], "shape"),
        (("witness", 0, "y"), lambda y: y / 2, "a label it cannot"),
        (("witness", 0, "rows"), lambda rows: rows + np.array([1, 0, 0]), "no index"),
        (("witness", 0, "mass"), lambda mass: -mass, "negative"),
    ],
)
def test_a_malformed_document_is_refused(document, path, value, words):
    edited = part = copy.deepcopy(document)
    for key in path[:-1]:
        part = part[key]
    part[path[-1]] = value(part[path[-1]]) if callable(value) else value
    assert words in " ".join(proof.check(edited).reasons)


@pytest.mark.parametrize(
    ("kappas", "words"),
    [
        ([[1, 1, 1]] * 3, "over two tables"),
        ([[1, 2, 1]], "kappas differ"),
        ([[1, 1, "inf"]] * 2, "two tables fix"),
    ],
)
def test_a_geometry_with_no_proof_is_refused(document, kappas, words):
    table = {"columns": ["x", "z", "y"], "values": [[0, 0, 1]], "radius": 1}
    problem = document["problem"] | {"norm": 2, "tables": [table | {"kappa": k} for k in kappas]}
    assert words in proof.check(document | {"problem": problem}).reasons[0]


def test_another_formulation_is_invalid():
    solution = dj.solve(load_case("one_table")[0], "exact")
    assert "one formulation" in dj.verify(replace(solution, formulation=dj.Matched())).reasons[0]


def test_negative_prices_prove_no_infeasibility():
    problem = random_tables(0)
    side = dj.solve(problem, "exact").sides[0]
    side = replace(side, alpha=(-1.0,) * len(side.alpha))
    assert not dj.verify(dj.Infeasibility(problem.with_slack(1e3), dj.Exact(), side)).valid
