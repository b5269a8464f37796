import pickle
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import dro_join as dj
from dro_join.problem import rows
from tests.problems import small_join, tables

X, A, Z, Y = tables(0)
AUX, LAB, PROBLEM = dj.Auxiliary(X, A), dj.Labeled(Z, Y), small_join(0)

BAD = [
    ("Auxiliary x must be finite, but holds NaN", lambda: dj.Auxiliary(X * np.nan, A)),
    ("Auxiliary a must be finite, but holds infinity", lambda: dj.Auxiliary(X, A * np.inf)),
    ("Labeled y must be finite", lambda: dj.Labeled(Z, Y * np.nan)),
    (
        "dates as numbers",
        lambda: dj.Auxiliary(pd.to_datetime(["2020-01-01", None]).to_frame(), None),
    ),
    ("holds NaN", lambda: dj.Auxiliary(pd.DataFrame({"p": [1, None]}, dtype="Float64"), None)),
    (
        "same order",
        lambda: dj.JoinProblem(
            dj.Auxiliary(pd.DataFrame(X, columns=["p", "q"]), A),
            dj.Labeled(pd.DataFrame(Z, columns=["q", "p"]), Y),
        ),
    ),
    ("real numbers", lambda: dj.Labeled([["a"], ["b"]], [0, 1])),
    ("rectangular", lambda: dj.Labeled([[1, 2], [3]], [0, 1])),
    ("3 rows but x has 12", lambda: dj.Auxiliary(X, A[:3])),
    ("one value for each row", lambda: dj.Labeled(Z, Y[:3])),
    ("is empty", lambda: dj.Auxiliary(X[:0], A[:0])),
    ("same shared columns", lambda: dj.JoinProblem(AUX, dj.Labeled(Z[:, :1], Y))),
    ("Recode it", lambda: dj.JoinProblem(AUX, dj.Labeled(Z, Y + 2))),
    ("only one class", lambda: dj.JoinProblem(AUX, dj.Labeled(Z, Y**2))),
    ("only one class", lambda: dj.JoinProblem(AUX, dj.Labeled(Z, Y, weights=Y > 0))),
    ("radius must be a finite number of at least 0", lambda: dj.Labeled(Z, Y, radius=-1)),
    ("negative value", lambda: dj.Labeled(Z, Y, weights=Y)),
    ("all zero", lambda: dj.Labeled(Z, Y, weights=0 * Y)),
    ("kappa must be a number above 0", lambda: dj.Labeled(Z, Y, kappa=np.nan)),
    ("norm must be a number of at least 1", lambda: dj.JoinProblem(AUX, LAB, norm=0.5)),
    ("and then a dj.Labeled", lambda: dj.JoinProblem(LAB, AUX)),
    ("with_slack", lambda: dj.solve(dj.JoinProblem(AUX, LAB), "relaxed")),
    ("slack must be", lambda: PROBLEM.with_slack(-0.1)),
    ("formulation must be", lambda: dj.solve(PROBLEM, "robust")),
    ("solver must be", lambda: dj.solve(PROBLEM, "exact", solver="gurobi")),
    ("tol must be", lambda: dj.solve(PROBLEM, "exact", tol=0)),
    ("Use solver='conic'", lambda: dj.solve(PROBLEM, "exact", solver="pgd")),
    ("Use solver='conic'", lambda: dj.solve(PROBLEM, "exact", solver="admm")),
    ("Use solver='conic'", lambda: dj.solve(replace(PROBLEM, norm=1), "matched", solver="pgd")),
    ("Use 'relaxed' or 'matched'", lambda: dj.solve(replace(PROBLEM, norm=3), "exact")),
    ("3 coefficients", lambda: dj.worst_case(PROBLEM, dj.Model([1, 2, 3]))),
    ("tables need (12, 9)", lambda: dj.solve(PROBLEM, dj.Matched(plan=np.ones((9, 12))))),
    ("takes a FairProblem", lambda: dj.audit(PROBLEM, dj.Model(np.ones(4)))),
]


@pytest.mark.parametrize(("message", "call"), BAD, ids=[message for message, _ in BAD])
def test_bad_input(message, call):
    with pytest.raises(dj.InputError, match=re.escape(message)):
        call()


def test_infeasible_radii_name_ones_that_work():
    problem = PROBLEM.with_radii(0.1, 0.05)
    with pytest.raises(dj.InfeasibleError) as caught:
        dj.solve(problem, "relaxed")
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.distance == dj.feasibility(problem).distance
    radii = re.search(r"such as (\S+) and (\S+);", str(error)).groups()
    assert dj.feasibility(problem.with_radii(*map(float, radii))).feasible


def test_matched_never_needs_the_distance(monkeypatch):
    distance = dj.feasibility(PROBLEM).distance
    monkeypatch.delattr(rows, "closest_plan")
    problem = dj.JoinProblem(AUX, LAB).with_slack(0.01, formulation="matched")
    assert sum(problem.radii) < distance
    assert dj.solve(problem, "matched").status == "optimal"
    with pytest.raises(dj.InfeasibleError, match="unbounded"):
        dj.solve(problem.with_radii(0.01, 0.01), "matched")


def test_size_limits_are_checked_before_any_plan(monkeypatch):
    assert dj.solve(PROBLEM, "relaxed", max_pairs=108).status == "optimal"
    monkeypatch.delattr(rows, "closest_plan")
    x, a, z, y = tables(0, 40_000, 30_000)
    problem = dj.JoinProblem(dj.Auxiliary(x, a, radius=1), dj.Labeled(z, y, radius=1))
    for call, other in [
        (lambda: dj.programs(problem, "relaxed"), "dj.solve"),
        (lambda: dj.solve(problem, "relaxed", solver="conic"), "solver='fast'"),
        (lambda: dj.solve(problem, "exact", solver="fast"), "matched"),
        (lambda: dj.solve_path(problem, "exact", [0.1]), "matched"),
        (lambda: problem.with_slack(0.1), "matched"),
        (lambda: dj.feasibility(problem), "matched"),
        (lambda: dj.worst_case(problem, dj.Model(np.ones(4))), "sample"),
    ]:
        with pytest.raises(dj.InputError, match=f"1,200,000,000 pairs.*{other}.*max_pairs"):
            call()


def test_tables_are_frozen_copies():
    x = X.copy()
    table = dj.Auxiliary(x, A)
    x[0] = 99
    assert table.x.tolist() == X.tolist()
    with pytest.raises(ValueError, match="read-only"):
        table.x[0] = 1


def test_ties_count_against_the_size_limit():
    x = np.random.default_rng(0).integers(0, 2, (100, 30))
    both = dj.Auxiliary(x[:60], [], radius=1), dj.Labeled(x[60:], np.arange(40) % 2, radius=1)
    with pytest.raises(dj.InputError, match="2,400 pairs"):
        dj.solve(dj.JoinProblem(*both, norm=np.inf), "matched", max_pairs=500)
