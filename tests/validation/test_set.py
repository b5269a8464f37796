"""The reference set: what it covers, that its proofs hold, and that damage is noticed."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import dro_join as dj
from dro_join.problem.documents import encode_formulation, encode_problem
from dro_join.storage.files import plain
from dro_join.validation import building, instances
from dro_join.validation.checking import tags_of
from dro_join.validation.recipes import recipes


def test_the_set_covers_every_kind_within_its_size_and_gaps():
    found = dj.reference_set()
    assert len(found) >= 60
    assert sum(path.stat().st_size for path in found[0].folder.glob("*.json")) < 10e6
    for kind in ("join", "fair"):
        for formulation in ("exact", "relaxed", "matched"):
            assert len(dj.reference_set(tags=[kind, formulation], exclude="infeasible")) >= 5
    hard = "equal-alphas label-flips thin-slack ties weights bad-scaling other-norms constant"
    for tag in [*hard.split(), "branch-A", "branch-P", "teaching", "infeasible"]:
        for formulation in ("relaxed", "matched"):
            assert dj.reference_set(tags=[tag, formulation])
    for branch in ("branch-A", "branch-P"):
        assert dj.reference_set(tags=branch, exclude="equal-alphas")
    assert all(dj.reference_set(tags=loss) for loss in ("logistic", "huber", "squared"))
    assert len(dj.reference_set(tags="modeling")) >= 25
    for tag in ("hinge-loss", "absolute-loss", "quantile-loss", "huber-loss", "penalty", "support"):
        assert dj.reference_set(tags=["modeling", tag], exclude="constant")
    assert (1540, 420) in {(one.auxiliary_rows, one.labeled_rows) for one in found}
    for one in dj.reference_set(exclude="infeasible"):
        assert 0 < one.gap <= (1e-7 if "small" in one.tags else 1e-6)


def test_a_solver_meets_the_general_instances_only_if_it_asks_for_them():
    def general(**choice):
        return {"modeling" in one.tags for one in instances.instances_to_solve(**choice)}

    assert general() == general(tags="small") == general(names="*-exact-*") == {False}
    assert general(tags="modeling") == general(tags="support") == {True}
    assert general(names=["modeling-*", "join-exact-plain"]) == {True, False}


@pytest.mark.slow
def test_verify_rechecks_every_proof_without_an_optimiser():
    script = (
        "import sys; from dro_join.cli import main; code = main(['corpus', 'verify']);"
        "assert not {'cvxpy', 'clarabel', 'ecos', 'scs', 'ot'} & set(sys.modules); sys.exit(code)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    many = len(dj.reference_set())
    assert (done.returncode, done.stderr) == (0, "")
    assert f"{many} of {many} instances verified" in done.stdout


@pytest.mark.slow
def test_recipes_give_exactly_the_stored_data_and_tags():
    listed = dj.reference_set()
    assert [recipe.name for recipe in recipes()] == [one.name for one in listed]
    for recipe, instance in zip(recipes(), listed, strict=True):
        document = json.loads(instance.path.read_text())
        assert plain(encode_problem(recipe.problem())) == document["problem"], recipe.name
        assert plain(encode_formulation(recipe.formulation)) == document["formulation"]
        assert tuple(tags_of(instance.load(), recipe.tags)) == instance.tags
        assert {"dro_join", "numpy", "cvxpy", "clarabel"} <= document["versions"].keys()


@pytest.mark.slow
def test_proofs_survive_another_order_of_summation():
    """Another machine rounds differently, so no witness may lie on the edge of a condition."""
    rng = np.random.default_rng(0)

    def shuffled(solution):
        parts = solution.witness and tuple(
            w[rng.permutation(len(w.mass))] for w in solution.witness
        )
        branches = {name: shuffled(part) for name, part in solution.branches.items()}
        return replace(solution, witness=parts, branches=branches)

    for instance in dj.reference_set(exclude=["sparse", "infeasible", "large"]):
        solution = instance.load()
        for _ in range(3):
            assert dj.verify(shuffled(solution)).reasons == (), instance.name


@pytest.mark.slow
def test_rebuild_reproduces_values_and_writes_only_when_asked(run, few, tmp_path):
    before = {path: path.read_bytes() for path in few.iterdir()}
    names = ["*-teaching", "join-relaxed-infeasible"]
    code, text = run("corpus", "rebuild", *names, "--corpus", few)
    assert (code, "5 of 5 instances reproduced. Nothing was written." in text) == (0, True)
    assert before == {path: path.read_bytes() for path in few.iterdir()}
    for name in names:  # a second call adds to the folder's index
        assert run("corpus", "rebuild", name, "-o", tmp_path / "new")[0] == 0
    assert "5 of 5 instances verified" in run("corpus", "verify", "--corpus", tmp_path / "new")[1]


@pytest.mark.slow
def test_rebuild_reproduces_the_whole_set():
    results = list(building.rebuild())
    assert [name for name, same, _ in results if same] == [one.name for one in dj.reference_set()]


def test_rebuild_notices_other_data_and_other_values():
    (instance,) = dj.reference_set(names="join-matched-teaching")
    old = instance.load()
    wider = dj.solve(old.problem.with_radii(0.3, 0.31), "matched")
    moved = replace(old, lower=old.lower + 1e-6, upper=old.upper + 1e-6)
    for item, stored, fault in [
        (wider, instance, "data differ"),
        (moved, instance, "exclude"),
        (old, None, "not in the stored set"),
    ]:
        with pytest.raises(dj.InputError, match=fault):
            building.agreement(item, stored)


def edited(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


def reindexed(folder, name):
    """Mend the checksum, as one who edits on purpose would, so that the proof alone is tested."""
    digest = instances.checksum(folder / f"{name}.json")
    entries = instances.read_index(folder)
    instances.write_index(
        folder, [replace(e, sha256=digest) if e.name == name else e for e in entries]
    )


def nudge(*keys, by=0.01):
    def change(document):
        for key in keys[:-1]:
            document = document[key]
        document[keys[-1]] += by

    return change


RELAXED, EXACT = "join-relaxed-teaching", "join-exact-teaching"
EDITS = {
    "lower": (EXACT, nudge("lower"), "claims the lower bound"),
    "upper": (EXACT, nudge("upper", by=-0.01), "claims the upper bound"),
    "loosened": (EXACT, lambda d: d.update(lower=0.0, status="inaccurate"), "is above 1e-07"),
    "theta": (RELAXED, nudge("model", "theta", 0, by=0.3), "claims the upper bound"),
    "beta": (EXACT, nudge("sides", 0, "beta", 0, by=-1), "claims the upper bound"),
    "witness": (
        RELAXED,
        nudge("branches", "A", "witness", 0, "slope", 0, by=0.1),
        "claims the lower bound",
    ),
    "radius": (EXACT, nudge("problem", "labeled", "radius"), "claims the upper bound"),
    "branch": (RELAXED, lambda d: d["branches"].pop("A"), "branch A is missing"),
    "one branch": (RELAXED, lambda d: d.update(d["branches"]["P"]), "neither a whole solution"),
    "formulation": (EXACT, lambda d: d.update(formulation={"name": "relaxed"}), "missing"),
    "slope": ("sparse-logistic-teaching", nudge("witness", "slopes", 0), "claims the lower bound"),
    "feasible": (
        "join-relaxed-infeasible",
        nudge("problem", "labeled", "radius", by=1),
        "negative",
    ),
    "newer": (EXACT, nudge("version", by=100), "Upgrade dro_join"),
    "no model": (EXACT, lambda d: d.pop("model"), "'model' is missing"),
}


@pytest.mark.parametrize("mended", [False, True])
@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_file_never_verifies(run, few, edit, mended):
    name, change, message = EDITS[edit]
    edited(few / f"{name}.json", change)
    if mended:
        reindexed(few, name)
    code, text = run("corpus", "verify", "--corpus", few)
    assert code == 1
    assert f"FAILED {name}" in text
    assert "verified" not in text
    assert message in text or (not mended and "checksum" in text)
    assert run("corpus", "show", name, "--corpus", few)[0] == 2
    assert run("validate", "fast", "--no-isolation", "--corpus", few)[0] == 2


@pytest.mark.parametrize("file", ["index.json", f"{RELAXED}.json"])
@pytest.mark.parametrize("kept", [0.0, 0.3, 0.999])
def test_a_truncated_file_says_so(run, few, file, kept):
    data = (few / file).read_bytes()
    (few / file).write_bytes(data[: int(kept * len(data)) - bool(kept)])
    code, text = run("corpus", "verify", "--corpus", few)
    assert code != 0
    assert "truncated" in text
    assert "verified" not in text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (nudge("version", by=1), "Upgrade dro_join"),
        (nudge("instances", 0, "upper"), "the index gives its upper"),
        (nudge("instances", 0, "labeled_rows", by=1), "the index gives its labeled_rows"),
        (nudge("instances", 0, "tags", by=["easy"]), "the index gives its tags"),
        (lambda d: d["instances"].pop(), '"count"'),
        (lambda d: d.update(count=4, instances=d["instances"][1:]), "is not in the index"),
        (lambda d: d.update(count=0, instances=[]), '"count"'),
        (lambda d: d["instances"][0].update(name="../other"), "wrong form"),
        (lambda d: d["instances"][0].update(gap=None), "wrong form"),
        (lambda d: d["instances"][0].update(name="gone"), "Cannot read"),
        (lambda d: d["instances"][0].update(d["instances"][1]), "twice"),
    ],
)
def test_an_edited_index_never_verifies(run, few, change, message):
    edited(few / "index.json", change)
    code, text = run("corpus", "verify", "--corpus", few)
    assert code != 0
    assert message in text
    assert "verified" not in text


def test_list_show_and_export(run, tmp_path):
    code, text = run("corpus", "list", "--tag", "fair,matched", "--exclude", "infeasible", "--json")
    names = [entry["name"] for entry in json.loads(text)["instances"]]
    assert code == 0
    assert "fair-matched-two-sided" in names
    assert all("fair" in name and "matched" in name and "infeasible" not in name for name in names)
    assert "1540 x 420, 2 + 8" in run("corpus", "list", "*synthetic")[1]
    assert "not a guarantee" in run("corpus", "show", RELAXED)[1]
    assert "Infeasible" in run("corpus", "show", "fair-exact-infeasible")[1]
    assert "loss          squared" in run("corpus", "show", "sparse-squared-lasso")[1]
    assert json.loads(run("corpus", "show", EXACT, "--json")[1])["type"] == "solution"

    assert run("corpus", "export", "join-matched-three-*", "-o", tmp_path)[0] == 0
    (path,) = tmp_path.iterdir()
    assert isinstance(dj.load(path), dj.JoinProblem)
    assert json.loads(path.read_text())["notes"]["formulation"]["k"] == 3


def test_export_keeps_files_that_are_not_problems(run, few):
    code, text = run("corpus", "export", "--corpus", few, "-o", few)
    assert (code, "is not a problem file" in text) == (2, True)
    assert run("corpus", "verify", "--corpus", few)[0] == 0


def test_rebuild_keeps_files_that_are_not_solutions(run, tmp_path):
    (tmp_path / f"{EXACT}.json").write_text('{"theta": [1, 2]}')
    code, text = run("corpus", "rebuild", EXACT, "-o", tmp_path)
    assert (code, "is not a solution file" in text) == (2, True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["show", "join-relaxed-teachin"], f"Did you mean {RELAXED}?"),
        (["show", "*teaching"], "Name one"),
        (["verify", "--tag", "tiny"], "The tags are"),
        (["verify", "--tag", "fair", "--tag", "join"], "No instance meets"),
        (["list", "--corpus", "nowhere"], "Cannot read"),
    ],
)
def test_a_choice_of_nothing_is_an_error(run, words, message):
    code, text = run("corpus", *words)
    assert (code, message in text) == (2, True)


def test_the_set_is_found_inside_an_installed_package(few, tmp_path, monkeypatch):
    inside = shutil.copytree(few, tmp_path / "site" / "dro_join" / "reference_solutions")
    monkeypatch.setattr(instances, "__file__", str(inside.parent / "corpus" / "instances.py"))
    assert {one.folder for one in dj.reference_set()} == {inside.resolve()}
