"""Stating a join of many tables, showing it, and the commands on it."""

import json

import numpy as np
import pandas as pd
import pytest

import dro_join as dj
from dro_join.cli import main
from tests.many.problems import complete_rows, load_case

XY, XA = {"x": [0.0, 1.0], "y": [0, 1]}, {"x": [0.5, 1.5], "a": [1.0, 2.0]}
XZ = {"x": [0.0, 1.0], "z": [1.0, 0.0]}


def join(*tables, **options):
    tables = [one if isinstance(one, dj.Table) else dj.Table(one) for one in tables]
    return dj.MultiJoinProblem(tables, **{"label": "y"} | options)


def test_columns_are_matched_by_name_in_any_frame():
    import polars
    import pyarrow

    expected = join(XA, XY).with_slack(0.1)
    assert expected.features == ["x", "a"]
    indexed = pd.DataFrame(XA, index=[7, 3])
    for frame in (indexed, polars.DataFrame(XA), pyarrow.Table.from_pandas(indexed)):
        assert dj.digest(join(frame, XY).with_slack(0.1)) == dj.digest(expected)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: dj.Table({"x": [1, None]}), "'x' has missing cells: 1, from row 1"),
        (lambda: dj.Table(pd.DataFrame({"x": pd.array([pd.NA, 1])})), "missing cells"),
        (lambda: dj.Table({"x": ["a", "b"]}), "'x' must be .* real numbers"),
        (lambda: dj.Table({"x": [1, 2], "a": [1]}), "differ in length"),
        (lambda: dj.Table({}), "empty"),
        (lambda: dj.Table(np.eye(2)), "matched by name"),
        (lambda: dj.Table(pd.DataFrame(np.eye(2), columns=["x", "x"])), "2 columns named 'x'"),
        (lambda: dj.Table(XY, kappa=2), "must be a dict"),
        (lambda: dj.Table(XY, kappa={"Y": 2}), "names 'Y', but the columns are x, y"),
        (lambda: dj.Table(XY, kappa={"y": 0}), "above 0"),
        (lambda: dj.Table(XY, weights=[1]), "weights"),
        (lambda: dj.MultiJoinProblem([XY], label="y"), "list of dj.Table"),
        (lambda: join(XA, XA), "No table has the label 'y'"),
        (lambda: join({"y": [0, 1]}), "no column but the label"),
        (lambda: join(XY, XA, {"X": [1]}), "Table 2 shares no column"),
        (lambda: join({"X": [1]}, XY, XA), "Table 0 shares no column"),
        (lambda: join(XY, XA, {"b": [1]}, {"b": [2]}), r"Tables \[2, 3\] share no column"),
        (lambda: join(XY, {"x": [0], "y": [2]}), "in table 1 holds 2"),
        (lambda: join({"x": [0], "y": [1]}, XA), "only one class"),
        (lambda: join(XY, XA, norm=3), "must be 1 or 2"),
        (lambda: join(XZ | XY, XZ, XZ, norm=2), r"x, z are in tables \[0, 1, 2\]. Pass norm=1"),
        (lambda: join(XZ | XY, dj.Table(XZ, kappa={"z": 2}), norm=2), "one kappa"),
        (lambda: join(*[dj.Table(XY, kappa={"y": np.inf})] * 2), "Only one table may fix"),
        (lambda: join(XY, XA).with_radii(1), "2 radii"),
        (lambda: dj.solve(join(XY, XA), "exact"), "radius of table 0 is not set"),
        (lambda: dj.solve(join(XY, XA).with_slack(1), "relaxed"), "one formulation 'exact'"),
        (lambda: dj.programs(join(XY, XA).with_slack(1), "matched"), "one formulation 'exact'"),
        (lambda: dj.solve(join(XY).with_slack(1), "exact", solver="pgd"), "solver='fast'"),
        (
            lambda: dj.evaluate(join(XY).with_slack(1), dj.Model([1]), "exact", alpha=[1, 1]),
            "each table",
        ),
        (lambda: dj.programs(complete_rows(0), "exact"), "6,000 tuples .* fewer slopes"),
    ],
)
def test_refusals_name_the_cause(make, words):
    with pytest.raises(dj.InputError, match=words):
        make()


def test_too_many_tuples_are_refused_before_any_is_priced():
    table = dj.Table({"x": np.arange(1000.0), "y": np.arange(1000) % 2}, radius=1)
    problem = join(table, table, table)
    for call in (
        lambda: dj.solve(problem, "exact"),
        lambda: dj.solve_path(problem, "exact", [0.1]),
        lambda: dj.worst_case(problem, dj.Model([1])),
        lambda: dj.feasibility(problem),
        lambda: dj.prove_infeasible(problem),
        lambda: problem.with_slack(0.1),
    ):
        with pytest.raises(dj.InputError, match="1,000,000,000 tuples, past the limit of 200,"):
            call()


def test_thirty_tables_are_solved_and_more_are_refused():
    labeled = dj.Table({"x": [0, 1], "y": [0, 1]}, radius=0.1)
    tables = [labeled, *(dj.Table({"x": [k / 30]}, radius=1) for k in range(30))]
    assert dj.solve(join(*tables[:30]), "exact").status == "optimal"
    with pytest.raises(dj.InputError, match="31 tables, past the limit of 30"):
        dj.solve(join(*tables), "exact")


def test_names_stay_text_in_a_notebook():
    problem = join({"<b>": [0, 1], "y": [0, 1]}, {"<b>": [0, 2], "y": [0, 1]}).with_slack(0.1)
    for item in (problem, problem.tables[0], dj.solve(problem, "exact")):
        assert "&lt;b&gt;" in item._repr_html_()
        assert "<b>" not in item._repr_html_()


def test_a_program_shows_its_mathematics():
    program = dj.programs(load_case("chain")[0], "exact")["exact"]
    assert "Join of 3 tables: 100 tuples" in repr(program)
    assert "−b·y·θ_B = Σ_k q_kB   [split]" in repr(program)
    assert r"\sum" in program._repr_latex_()


def test_the_commands_take_a_stored_problem(tmp_path, capsys):
    problem, expected = load_case("complete_rows")
    stated, solved, table = (str(tmp_path / name) for name in ("p.json", "s.json", "worst.csv"))
    dj.save(problem, stated)
    assert main(["solve", stated, "--out", solved, "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary["upper"] == pytest.approx(expected["exact"], abs=5e-6)
    assert summary["features"] == ["x1", "a"]
    assert main(["verify", solved]) == 0
    assert "exact join of 3 tables" in capsys.readouterr().out
    assert main(["worst-case", solved, "--slack", "0.2", "--distribution", table]) == 0
    assert [*pd.read_csv(table)] == ["x1", "a", "y", "mass"]
