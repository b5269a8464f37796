"""Making a reference set of one's own, and exporting one."""

import warnings
from dataclasses import replace

import joblib
import numpy as np
import pytest

import dro_join as dj
from dro_join.validation import building
from tests.validation.solvers import stored

SPARSE = "sparse-logistic-teaching"


@pytest.fixture(scope="module")
def join():
    return stored("join-matched-teaching").problem


@pytest.fixture(scope="module")
def sparse():
    return stored(SPARSE).problem


@pytest.mark.slow
def test_every_command_works_on_a_set_of_ones_own(run, join, sparse, tmp_path):
    wider = join.with_radii(0.55, 0.55)
    problems = {
        "join-matched-plain": (wider, dj.Matched(k=2), "mine"),  # a shipped name, with other data
        "too_tight": (join.with_radii(0.01, 0.01), "exact"),
        "größe.1": (sparse, "exact"),
    }
    problems |= dj.problem_family("fair", [(8, 6)], "matched")
    folder = tmp_path / "new" / "set"
    made = dj.make_reference_set(problems, folder, tags="trial")
    assert made == dj.reference_set(corpus=folder, tags="trial")
    assert made[0].upper == pytest.approx(dj.solve(wider, dj.Matched(k=2)).upper, abs=1e-6)
    assert {"join", "matched", "small", "mine"} <= set(made[0].tags)
    assert "infeasible" in made[1].tags
    for words, expected in [
        (["corpus", "list"], "4 in"),
        (["corpus", "show", "too_tight"], "Infeasible"),
        (["corpus", "verify"], "4 of 4"),
        (["corpus", "export", "-o", tmp_path / "problems"], "Wrote 4"),
        (["corpus", "rebuild", "-o", tmp_path / "again"], "4 of 4"),
        (["validate", "fast", "--no-isolation"], "4 passed"),
    ]:
        code, text = run(*words, "--corpus", folder)
        assert (code, expected in text) == (0, True), text
    again = dj.reference_set(corpus=tmp_path / "again")
    assert [one.tags for one in again] == [one.tags for one in made]


def test_the_command_makes_a_set_from_files_and_adds_a_family(run, sparse, tmp_path):
    dj.save(sparse, tmp_path / "my problem (1).json.gz")
    assert run("corpus", "make", tmp_path, "-o", tmp_path / "set", "--tag", "old")[0] == 0
    family = ["--family", "sparse", "--size", "6x3", "--seed", "4"]
    assert run("corpus", "make", *family, "-o", tmp_path / "set")[0] == 0
    first, second = dj.reference_set(corpus=tmp_path / "set")
    assert (first.name, second.name) == ("my-problem-1", "sparse-exact-6x3-seed4")
    assert first.upper == pytest.approx(stored(SPARSE).upper, abs=1e-7)
    assert ("old" in first.tags, "old" in second.tags) == (True, False)


def test_an_exported_problem_keeps_its_formulation_and_a_bare_one_needs_one(run, join, tmp_path):
    from dro_join.validation.own_sets import problems_in

    run("corpus", "export", "join-matched-three-*", "-o", tmp_path)
    (path,) = tmp_path.iterdir()
    path.write_text(path.read_text().replace('"k":3', '"k":3.0'))  # as other languages write it
    for asked in ([], ["matched"]):
        assert [entry[1] for entry in problems_in([tmp_path], asked).values()] == [dj.Matched(k=3)]
    dj.save(join, tmp_path / "bare.json")
    code, text = run("corpus", "make", tmp_path / "bare.json", "-o", tmp_path / "set")
    assert (code, "--formulation" in text) == (2, True)
    both = problems_in([tmp_path / "bare.json"], ["exact", "relaxed"])
    assert list(both) == ["bare-exact", "bare-relaxed"]


def test_a_gap_that_stays_open_is_stored_tagged_and_never_held_against_a_solver(
    monkeypatch, sparse, tmp_path
):
    best = stored(SPARSE)
    loose = replace(best, lower=best.lower - 0.01)
    monkeypatch.setattr(building, "reference_solution", lambda *_, **__: loose)
    with pytest.warns(dj.ConvergenceWarning, match="gap of 1.0e-02"):
        (instance,) = dj.make_reference_set({"loose": (sparse, "exact")}, tmp_path)
    assert "wide-gap" in instance.tags
    (outcome,) = dj.validate(lambda *_: best.model, corpus=tmp_path, isolate=False).outcomes
    assert ("the reference's gap" in outcome.reason, outcome.mistakes) == (True, ())


def test_a_large_objective_is_held_to_a_relative_gap(tmp_path):
    rng = np.random.default_rng(0)
    table = dj.Labeled(rng.normal(size=(8, 2)), 1e3 * rng.normal(size=8), radius=0.1, kappa=np.inf)
    problem = dj.SparseProblem(table, l1=0.1, loss="squared")
    (instance,) = dj.make_reference_set({"prices": (problem, "exact")}, tmp_path)
    assert instance.upper > 1e5
    assert "wide-gap" not in instance.tags
    assert dj.validate(tmp_path, corpus=tmp_path).passed


def test_one_problem_that_cannot_be_solved_loses_no_other(sparse, join, tmp_path):
    wrong_plan = dj.Matched(plan=np.ones((2, 2)))
    with pytest.raises(dj.InputError, match=r"(?s)1 of 2 were stored.*bad: Matched plan"):
        dj.make_reference_set({"bad": (join, wrong_plan), "good": (sparse, "exact")}, tmp_path)
    assert [one.name for one in dj.reference_set(corpus=tmp_path)] == ["good"]


def test_bad_input_is_refused_before_anything_is_written(join, sparse, tmp_path):
    dj.save(stored(SPARSE), tmp_path / "kept.json")
    good = (sparse, "exact")
    no_radii = dj.JoinProblem(replace(join.auxiliary, radius=None), join.labeled)
    for problems, message in [
        ({}, "must be a dict"),
        ({"../up": good}, "cannot name"),
        ({"Index": good}, "cannot name"),
        ({"a": good, "A": good}, "one file"),
        ({"a": good, "b": join}, "b must be"),
        ({"a": good, "b": (join, "best")}, "b: formulation"),
        ({"a": good, "b": (no_radii, "exact")}, "b: Auxiliary radius"),
        ({"a": (sparse, "relaxed")}, "one formulation"),
        ({"a": good, "kept": good}, "not part of a set"),
    ]:
        with pytest.raises(dj.InputError, match=message):
            dj.make_reference_set(problems, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["kept.json"]


def test_a_family_is_seeded_and_has_the_sizes_asked_for():
    options = {"seeds": [0, 1], "shared_columns": 3, "auxiliary_columns": 0}
    family, again = (dj.problem_family("join", [(9, 5)], "matched", **options) for _ in range(2))
    (first, _), (second, _) = family.values()
    assert (first.auxiliary.a.shape, first.labeled.x.shape) == ((9, 0), (5, 3))
    assert np.array_equal(first.labeled.x, again["join-matched-9x5-seed0"][0].labeled.x)
    assert not np.array_equal(first.labeled.x, second.labeled.x)
    assert dj.feasibility(first, "matched").slack == pytest.approx(0.1, abs=2e-3)
    for sizes, message in [((9, 5), "list of pairs"), ([(10**5, 10**5)], "past the limits")]:
        with pytest.raises(dj.InputError, match=message):
            dj.problem_family("join", sizes)


@pytest.mark.slow
def test_a_dask_cluster_builds_the_same_set(tmp_path):
    distributed = pytest.importorskip("distributed")
    problems = dj.problem_family("join", [(6, 4), (8, 4), (8, 6)], "matched")
    alone = dj.make_reference_set(problems, tmp_path / "alone")
    cluster = {"processes": False, "n_workers": 1, "threads_per_worker": 2, "protocol": "tcp://"}
    cluster |= {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        distributed.Client(dashboard_address=None, **cluster) as client,
        distributed.get_task_stream(client) as tasks,
        joblib.parallel_config(backend="dask"),
    ):
        shared = dj.make_reference_set(problems, tmp_path / "shared")
    assert tasks.data
    assert [one.name for one in shared] == list(problems)
    assert [one.upper for one in shared] == pytest.approx([one.upper for one in alone], abs=1e-7)
    assert not any(entry[2] is dj.ConvergenceWarning for entry in warnings.filters[:3])


def test_cbf_export_writes_each_branch_and_names_what_it_skips(run, few, tmp_path):
    folder = tmp_path / "cbf"
    code, text = run("corpus", "export", "--format", "cbf", "--corpus", few, "-o", folder)
    branches = [f"join-{one}-teaching.{name}" for one in ("matched", "relaxed") for name in "AP"]
    assert (code, sorted(path.stem for path in folder.iterdir())) == (0, [*branches, SPARSE])
    assert "Skipped join-exact-teaching" in text
    assert "Skipped join-relaxed-infeasible" in text
    dj.programs(stored("join-relaxed-teaching").problem, "relaxed")["P"].write(tmp_path / "p.cbf")
    assert (folder / f"{branches[3]}.cbf").read_bytes() == (tmp_path / "p.cbf").read_bytes()
    assert run("corpus", "export", "join-exact-teaching", "--format", "cbf", "-o", folder)[0] == 1
