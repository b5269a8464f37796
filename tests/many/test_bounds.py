"""The checker's two sides on many tables, against their definitions. No solver takes part."""

import decimal
import itertools
import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

from dro_join import proof
from dro_join.proof.many.lower import Adversary, adversary, given_bound
from dro_join.proof.many.upper import objective
from dro_join.proof.problems import read_problem
from tests.core.marks import first_is_quick

LOSSES = {
    "logistic": ({}, lambda s, y: max(-y * s, 0) + (1 + (-abs(s)).exp()).ln()),
    "hinge": ({}, lambda s, y: max(0, 1 - y * s)),
    "absolute": ({}, lambda s, y: abs(y - s)),
    "quantile": ({"level": 0.25}, lambda s, y: max((y - s) / 4, 3 * (s - y) / 4)),
    "huber": ({"threshold": 2}, lambda s, y: ((y - s) ** 2 - max(abs(y - s) - 2, 0) ** 2) / 2),
}
CLASSES = "logistic", "hinge"


@pytest.fixture(autouse=True)
def _digits():
    with decimal.localcontext(prec=100):
        yield


def exact(number):
    if isinstance(number, Fraction):
        return Decimal(number.numerator) / number.denominator
    return Decimal(float(number))


def stated(tables, loss="hinge", norm=1, **entries):
    problem = {"kind": "tables", "tables": tables, "label": "y", "norm": norm}
    problem |= {"fit_intercept": True, "loss": {"name": loss, **LOSSES[loss][0]}}
    head = {"format": "dro_join", "version": 3, "formulation": {"name": "exact"}}
    return head | {"problem": problem} | entries


def drawn(rng, loss, scale=1.0, offset=0.0):
    """Three tables of two sorted rows, on x, a and y. One table may fix each column."""
    fixer, tables = dict(zip("xay", rng.integers(7, size=3), strict=True)), []
    for k, names in enumerate(["xa", "xy", "xay"]):
        values = offset + scale * np.sort(rng.normal(size=(2, len(names))), axis=0)
        values[:, 1:] = rng.permuted(values[:, 1:], axis=0)
        if loss in CLASSES and "y" in names:
            values[:, -1] = rng.choice([-1, 1], 2)
        kappa = [math.inf if fixer[name] == k else rng.uniform(0.2, 3) for name in names]
        ball = {"radius": rng.random(), "weights": rng.uniform(0.1, 1, 2)}
        tables.append({"columns": [*names], "values": values, "kappa": kappa} | ball)
    return tables


def cost(table, row, point):
    """Of moving a row to a point, in the 1-norm. ``point["flip"]`` is the length of a flip."""
    cells = zip(table["columns"], table["values"][row], table["kappa"], strict=True)
    moves = [(name, abs(point[name] - exact(x)), exact(kappa)) for name, x, kappa in cells]
    return sum(kappa * d / (point["flip"] if name == "y" else 1) for name, d, kappa in moves if d)


def shares(table):
    return [exact(w) / sum(map(exact, table["weights"])) for w in table["weights"]]


def true_objective(tables, loss, theta, alpha, beta):
    """A convex loss less a sum of distances is largest at a corner: of the rows' own values."""
    values = {name: set() for name in "xay"}
    for table in tables:
        for name, column in zip(table["columns"], table["values"].T, strict=True):
            values[name] |= {*map(exact, column)}
    if loss in CLASSES:
        values["y"] = -1, 1
    betas = [[exact(-math.inf)] * 2, *([*map(exact, own)] for own in beta.reshape(2, 2))]
    for x, a, y in itertools.product(*values.values()):
        point = {"x": x, "a": a, "y": y, "flip": 2 if loss in CLASSES else 1}
        gain = LOSSES[loss][1](exact(theta[0]) + exact(theta[1]) * x + exact(theta[2]) * a, y)
        paid = [
            [exact(price) * cost(table, row, point) for row in (0, 1)]
            for price, table in zip(alpha, tables, strict=True)
        ]
        gain -= sum(min(paid[k][row] + betas[k][row] for row in (0, 1)) for k in (1, 2))
        betas[0] = [max(betas[0][row], gain - paid[0][row]) for row in (0, 1)]
    return sum(
        exact(price) * exact(table["radius"]) + np.dot(shares(table), own)
        for price, table, own in zip(alpha, tables, betas, strict=True)
    )


@pytest.mark.parametrize("loss", LOSSES)
@first_is_quick(("scale", "offset"), [(1, 0), (1e-3, 1e7), (1e11, 0)])
def test_the_upper_bound_is_just_above_the_objective(loss, scale, offset, monkeypatch):
    rng = np.random.default_rng(0)
    for tuples_at_once in (8, 3) * 5:
        monkeypatch.setattr("dro_join.proof.many.upper.BLOCK", tuples_at_once)
        tables = drawn(rng, loss, scale, offset)
        problem, theta, beta = (
            read_problem(stated(tables, loss)),
            *np.split(rng.normal(size=7), [3]),
        )
        alpha = problem.raised(theta, rng.random(3) ** 4)
        with np.errstate(all="ignore"):
            bound = objective(problem, theta, alpha, {"beta": beta})
        excess = exact(bound) - true_objective(tables, loss, theta, alpha, beta)
        assert 0 <= excess <= 1e-10 + 1e-12 * max(scale, offset)


@first_is_quick("kappas", [(1.0, 2.0), (2.0, 1.0), (math.inf, 0.5), (0.5, math.inf)])
def test_a_block_of_two_tables_costs_what_its_best_point_on_a_grid_does(kappas):
    rng = np.random.default_rng(2)
    for _ in range(5):
        rows, theta = rng.normal(size=(2, 2)), rng.normal(size=3)
        tables = [
            {"columns": ["u", "v"], "values": rows[:1], "kappa": [kappas[0]] * 2},
            {"columns": ["v", "u", "y"], "values": [[*rows[1, ::-1], 1]]},
        ]
        tables[1]["kappa"] = [kappas[1], kappas[1], math.inf]
        problem = read_problem(stated([t | {"radius": 0} for t in tables], "logistic", norm=2))
        alpha = problem.raised(1.1 * theta, rng.random(2))
        with np.errstate(all="ignore"):
            bound = objective(problem, theta, alpha, {"beta": [0]})

        z = np.vstack([rows, np.mgrid[-4:4:0.02, -4:4:0.02].reshape(2, -1).T])
        net = np.logaddexp(0, -theta[0] - z @ theta[1:])
        for price, kappa, row in zip(alpha, kappas, rows, strict=True):
            moved = np.linalg.norm(z - row, axis=1)
            net[moved > 0] -= float(price) * kappa * moved[moved > 0]
        assert 0 <= bound - net.max() <= 1e-3


def fixed_label(values, y, kappa=1):
    columns = [*"xa"[: len(values[0])], "y"]
    kappas = [kappa] * len(values[0]) + [math.inf]
    return {"columns": columns, "values": [[*row, y] for row in values], "kappa": kappas}


def objective_at_no_radius(tables, loss, theta, alpha):
    problem = read_problem(stated([table | {"radius": 0} for table in tables], loss))
    beta = np.zeros(sum(problem.shape[1:]))
    return objective(problem, np.array(theta), [*map(Fraction, alpha)], {"beta": beta})


def test_rounding_is_charged_where_a_move_gains_what_it_costs():
    for slope, x in np.random.default_rng(3).uniform(1, 2, (20, 2)) * [1, 1e11]:
        price = slope - 1e-11
        tables = [fixed_label([[0]], -1), {"columns": ["x"], "values": [[x]], "kappa": [1]}]
        bound = objective_at_no_radius(tables, "hinge", [0, slope], [price, 5])
        assert bound >= 1 + (Fraction(slope) - Fraction(price)) * Fraction(x)


@pytest.mark.parametrize("sizes", [[1e11], [1, 1e11]])
def test_rounding_is_charged_where_the_terms_of_a_score_cancel(sizes):
    rng = np.random.default_rng(4)
    for slope in rng.uniform(1, 2, 20):
        rows = [(x, slope * x) for x in rng.uniform(1, 2) * np.array(sizes)]
        bound = objective_at_no_radius([fixed_label(rows, 0)], "absolute", [0, slope, -1], [2])
        losses = [abs(Fraction(slope) * Fraction(x) - Fraction(a)) for x, a in rows]
        assert bound >= sum(losses) / len(rows)


def spent(tables, atoms):
    """By each table, on (mass, rows, point)."""
    return [
        sum(mass * cost(table, rows[k], point) for mass, rows, point in atoms)
        for k, table in enumerate(tables)
    ]


@pytest.mark.parametrize("loss", ["hinge", "absolute"])
def test_the_atoms_extend_to_a_distribution_that_leaves_the_spare_radii(loss):
    rng, flip = np.random.default_rng(1), 2 if loss in CLASSES else 1
    tuples = [*itertools.product((0, 1), repeat=3)]
    for _ in range(10):
        tables = drawn(rng, loss)
        hosts = [[k for k, t in enumerate(tables) if name in t["columns"]] for name in "xay"]

        def at(rows, owners, tables=tables):
            cells = (tables[k]["values"][rows[k], tables[k]["columns"].index(name)]
                     for name, k in zip("xay", owners, strict=True))  # fmt: skip
            return dict(zip("xay", map(exact, cells), strict=True), flip=flip)

        def finite(owners, tables=tables):
            return max(spent(tables, [(1, rows, at(rows, owners)) for rows in tuples])) < math.inf

        choices = [*filter(finite, itertools.product(*hosts))]
        points = [at(rows, choices[rng.integers(len(choices))]) for rows in tuples]
        z = np.array([[float(point[name]) for name in "xay"] for point in points])
        body = {"rows": tuples, "z": z[:, :2], "y": z[:, 2], "slope": np.zeros(8)}
        body["mass"] = rng.random(8) ** 3 / 2
        found = adversary(read_problem(stated(tables, loss)), {"witness": [body]})

        atoms = [*zip(map(exact, found.mass), tuples, points, strict=True)]
        missing = [shares(table) for table in tables]
        for (mass, rows, _), k in itertools.product(atoms, range(3)):
            missing[k][rows[k]] -= mass
        assert min(map(min, missing)) >= 0
        rest = [math.prod(m[row] for m, row in zip(missing, rows, strict=True)) for rows in tuples]
        rest = [mass / sum(missing[0]) ** 2 for mass in rest]
        allowed = [exact(t["radius"]) - exact(s) for t, s in zip(tables, found.spare, strict=True)]
        completions = (
            atoms
            + [(mass, rows, at(rows, owners)) for mass, rows in zip(rest, tuples, strict=True)]
            for owners in choices
        )
        assert any(np.less_equal(spent(tables, whole), allowed).all() for whole in completions)


def one_point(radii=(6, 3), kappa_y=1, z=(3, 4), loss="huber", **entries):
    """Two tables whose one row is (3, 4) with y = 2, no intercept, and one atom of slope 1.

    Under the Huber loss L = 2, V = 1.5, and ‖g‖/L = 2.5, for which the tables pay 5 and 2.5.
    """
    table = {"columns": ["u", "v", "y"], "values": [[3, 4, 2]]}
    kappas = [2, 2, kappa_y], [1, 1, 4]
    tables = [table | {"kappa": k, "radius": r} for k, r in zip(kappas, radii, strict=True)]
    answer = {
        "type": "solution", "branches": {}, "status": "inaccurate", "tol": 1e-6,
        "lower": -math.inf, "upper": math.inf,
        "model": {"intercept": 0, "theta": [0.75, 1]},
        "sides": [{"alpha": [1, 1], "beta": [0]}],
        "witness": [{"rows": [[0, 0]], "z": [z], "y": [2], "mass": [1], "slope": [1]}],
        "hints": {"shrink": 1, "scale": 1},
    }  # fmt: skip
    document = stated(tables, loss, norm=2, **answer | entries)
    document["problem"]["fit_intercept"] = False
    return document


@pytest.mark.parametrize(
    ("changes", "lower"),
    [
        ({}, 1.5 + 2 * 0.5 / 4),  # the label moves as far as the poorer table can pay
        ({"kappa_y": math.inf}, 1.5),
        ({"radii": (4.9, 3)}, 0),
        ({"radii": (6, 2.4)}, 0),
        ({"radii": (1.9, 3), "z": (4, 4)}, -math.inf),
    ],
)
def test_every_table_pays_for_its_atoms_and_for_g(changes, lower):
    assert proof.check(one_point(**changes)).lower == pytest.approx(lower, abs=1e-9)


@pytest.mark.parametrize(
    ("far", "lower"),
    [
        ([2, 0.25], 6.5 + 2 * (1.25 * 2 + 0.25)),  # the loss, and L·Σ ‖θ_B‖·far
        ([0, 1], -math.inf),
        ([-1, 1], -math.inf),
    ],
)
def test_every_table_pays_for_a_given_models_far_mass(far, lower):
    document = one_point(task={"metric": "loss", "sign": 1}, hints={"far": far})
    assert proof.check(document).lower == pytest.approx(lower)


def test_a_given_alpha_charges_for_overspending():
    document = one_point((0, 0), z=(4, 4), task={"metric": "loss", "sign": 1, "alpha": [[5, 5]]})
    assert proof.check(document).lower == pytest.approx(8 - 5 * 2 - 5 * 1)


def test_an_intercept_that_the_problem_forbids_proves_no_upper_bound():
    assert proof.check(one_point()).upper < math.inf
    assert proof.check(one_point(model={"intercept": 1, "theta": [0, 0]})).upper == math.inf


@pytest.mark.parametrize("level", [0.1, 0.5])
def test_the_cone_is_rounded_to_the_safe_side(level):
    document, theta = one_point(loss="quantile"), np.array([0.0, 1.0, 1.0])
    document["problem"]["loss"]["level"] = level
    problem = read_problem(document)
    below, above = (problem.cone(theta, inside=side)[0][1] for side in (False, True))
    assert below**2 < 2 * (1 - Fraction(level)) ** 2 < above**2


@pytest.mark.parametrize("kappa", [1.0, math.inf])
def test_a_distance_that_is_paid_is_rounded_down(kappa):
    """In 400 columns its enclosure is wider than all later margins. With no loss it is the cost."""
    names, ball = [f"x{k}" for k in range(400)], {"radius": 0.0, "weights": None}
    tables = [
        {"columns": [*names, "y"], "values": [[0.0] * 400 + [1.0]], "kappa": [kappa] * 401} | ball,
        {"columns": names, "values": [[1.0] * 400], "kappa": [1.0] * 400} | ball,
    ]
    problem = read_problem(stated(tables, norm=2))
    assert -20 <= objective(problem, None, [Fraction(1)] * 2, {"beta": [0.0]}) < -20 + 1e-11


def test_the_gain_of_far_mass_is_rounded_down():
    table = {"columns": [*"xay"], "values": [[1, 1, 1]], "kappa": [1] * 3, "radius": 1}
    problem = read_problem(stated([table], norm=2))
    no_atoms = Adversary(np.ones((1, 4)), np.zeros(1), np.zeros(1), [Fraction(1)])
    gain = given_bound(problem, no_atoms, np.array([0.0, 1, 1]), None, {"far": [1.0]})
    assert 2 - 1e-15 < gain**2 <= 2


def test_a_negative_price_is_raised_and_proves_no_infeasibility():
    assert read_problem(one_point()).raised(np.zeros(3), [-1, 5]) == (0, 5)
    document = one_point(type="infeasibility", side={"alpha": [-1, 0], "beta": [0]})
    assert not proof.check(document).valid


def test_there_may_be_more_tables_than_an_array_has_axes():
    table = {"columns": ["x", "y"], "kappa": [1, 1], "radius": 0.25}
    tables = [table | {"values": [[k % 2, 1]]} for k in range(70)]
    side = {"alpha": [1] * 70, "beta": [0] * 69}
    verdict = proof.check(stated(tables, type="infeasibility", side=side))
    assert verdict.upper == pytest.approx(70 * 0.25 - 35)
