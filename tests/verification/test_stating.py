"""Stating a problem is trusted, as the checker is. What is typed must be what the checker reads."""

import json
import math
from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import Bounds

import dro_join as dj
from dro_join import proof
from dro_join.proof.problems import read_problem

X_A, A = [[3, 1.5], [1, 2.5], [2, 0.5], [1, 2.5]], [[0.5, 2], [1.5, 3], [0.25, 1], [1.5, 3]]
X_P, Y, U, V = [[2, 2], [0, 1], [1, 1]], [1, 0, 1], [1, 2, 3, 0.01], [4, 5, 0]


def tables(a=A, y=Y):
    auxiliary = dj.Auxiliary(X_A, a, radius=2.25, kappa=1.75, weights=U, norm=1)
    return auxiliary, dj.Labeled(X_P, y, radius=3.5, kappa=2.5, weights=V)


def stated(a=A, y=Y, **others):
    return {
        "auxiliary": {"x": X_A, "a": a, "radius": 2.25, "kappa": 1.75, "weights": U, "norm": 1},
        "labeled": {"x": X_P, "y": y, "radius": 3.5, "kappa": 2.5, "weights": V},
        "fit_intercept": True,
    } | others


GROUPS, REAL = [[0], [1], [0], [1]], [1.5, -2, 7]
FAIR = {"eta": 0.125, "rates": [0.25, 0.375], "two_sided": True, "use_group": False}
CASES = {
    "join": lambda: (
        dj.JoinProblem(
            *tables(y=REAL), norm=1, loss=dj.Quantile(0.75), l1=0.5, l2=0.25,
            constraints=Bounds(-1, [1, 2, 3, math.inf]),
            support=dj.Support(lower=-1, upper=[4, 5, math.inf, 6]),
        ),
        stated(
            y=REAL, kind="join", norm=1, loss={"name": "quantile", "level": 0.75}, l1=0.5, l2=0.25,
            constraints={"A": np.eye(4).tolist(), "lb": [-1] * 4, "ub": [1, 2, 3, "inf"]},
            support={"lower": [-1] * 4, "upper": [4, 5, "inf", 6], "categorical": []},
        ),
    ),
    "fair": lambda: (
        dj.FairProblem(*tables(GROUPS), norm=3, **FAIR), stated(GROUPS, kind="fair", norm=3, **FAIR)
    ),
    "tables": lambda: (
        dj.MultiJoinProblem(
            [dj.Table({"y": REAL, "x": [2, 0, 1]}, radius=3.5, weights=V, kappa={"y": 2.5})],
            label="y", norm=2, loss="absolute",
        ),
        {
            "kind": "tables", "label": "y", "norm": 2, "fit_intercept": True,
            "loss": {"name": "absolute"},
            "tables": [{
                "columns": ["y", "x"], "values": [[1.5, 2], [-2, 0], [7, 1]], "kappa": [2.5, 1],
                "radius": 3.5, "weights": V,
            }],
        },
    ),
}  # fmt: skip


def written(item, path):
    dj.save(item, path)
    return json.loads(path.read_text())


@pytest.mark.parametrize("name", CASES)
def test_a_problem_is_written_as_it_was_typed_and_read_back_so(name, tmp_path):
    (problem, typed), path = CASES[name](), tmp_path / "problem.json"
    for item in (lambda: problem, lambda: dj.load(path)):
        body = written(item(), path)
        assert {k: v for k, v in body.items() if k not in ("format", "version", "type")} == typed


def test_the_checker_reads_what_was_typed():
    join = read_problem({"problem": CASES["join"]()[1], "formulation": {"name": "exact"}})
    assert (join.radii, join.kappas, join.norms) == ((2.25, 3.5), (1.75, 2.5), (1, 1))
    assert (join.l1, join.l2, join.loss.inner) == (0.5, 0.25, (-0.25, 0.75))
    assert join.auxiliary.x.tolist() == [[1, 2.5], [2, 0.5], [3, 1.5]]
    assert join.auxiliary.mass.lo == pytest.approx(np.array([2.01, 3, 1]) / 6.01)
    assert (join.y.tolist(), join.labeled.mass.hi) == ([-2, 1.5], pytest.approx([5 / 9, 4 / 9]))
    assert join.domain.upper.tolist() == [4, 5, math.inf, 6]
    assert join.limits.upper.tolist() == [1, 2, 3, math.inf]
    fair = read_problem({"problem": CASES["fair"]()[1], "formulation": {"name": "exact"}})
    assert (fair.norms[0], fair.y.tolist()) == (3, [-1, 1])
    assert fair.weights == [[1, Fraction(3, 2), 1, Fraction(2, 3)], [1, 0.5, 1, Fraction(4, 3)]]


def test_a_categorical_block_is_stated_with_the_limits_0_and_1(tmp_path):
    x, support = np.eye(2), dj.Support(categorical=[[0, 1]])
    problem = dj.JoinProblem(dj.Auxiliary(x, None), dj.Labeled(x, [0, 1]), norm=1, support=support)
    wanted = {"lower": [0, 0], "upper": [1, 1], "categorical": [[0, 1]]}
    assert written(problem, tmp_path / "problem.json")["support"] == wanted


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_answer_is_about_the_callers_problem_and_model():
    join = dj.JoinProblem(*tables())
    fair = dj.FairProblem(*tables(GROUPS), eta=0, rates=(0.25, 0.25))
    solved = dj.solve(join, "exact", solver="fast", time_limit=0)
    assert solved.digest == dj.digest(join)
    model, short = dj.Model([0.5, -1, 2, 0.25], -3), dj.Model([0.5, -1], -3)
    for answer, problem, theta in (
        (dj.worst_case(join, model, tol=0.1), join, [0.5, -1, 2, 0.25]),
        (dj.evaluate(join, model, "relaxed", tol=0.1).solution, join, [0.5, -1, 2, 0.25]),
        (dj.audit(fair, short, tol=0.1).lowest, fair, [0.5, -1, 0]),
    ):
        asked = answer.document()["model"]
        assert proof.digest(answer.document()["problem"]) == dj.digest(problem)
        assert (asked["theta"].tolist(), asked["intercept"]) == (theta, -3)
        assert answer.digest == dj.digest(problem)


def test_a_proof_of_infeasibility_is_about_the_callers_problem():
    problem = dj.JoinProblem(*tables()).with_radii(0.25, 0.125)
    stated = dj.prove_infeasible(problem).document()["problem"]
    assert proof.digest(stated) == dj.digest(problem)
