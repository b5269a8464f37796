"""docs/external/recheck.js proves what the first checker proves, and nothing false."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

import dro_join as dj
from dro_join import proof
from tests.core.marks import first_is_quick
from tests.verification.javascript import EXTERNAL, needs_node, node, recheck

pytestmark = needs_node
TESTS = Path(__file__).parents[1]
REFERENCE = TESTS.parent / "reference_solutions"
STORED = [
    path
    for path in sorted(TESTS.glob("formats/v*/*.json"))
    if json.loads(path.read_text()).get("type") in ("solution", "audit", "infeasibility")
]
FILES = Path(__file__).parent / "files"
SMALL = ["modeling-exact-categories-hinge", "sparse-logistic-teaching", "tables-one"]
ANSWERS = [path for path in STORED if path.parent.name == "v3" and path.stem != "infeasibility"]
ANSWERS += [REFERENCE / f"{name}.json" for name in SMALL]


def stored(name):
    return json.loads((TESTS / "formats" / "v3" / f"{name}.json").read_text())


def written(folder, documents):
    paths = [folder / f"{number}.json" for number in range(len(documents))]
    for path, document in zip(paths, documents, strict=True):
        path.write_text(json.dumps(document))
    return paths


def verdicts(folder, documents):
    return [result["verdict"] for result in recheck(*written(folder, documents))]


def answers(document):
    if document["type"] == "audit":
        return [document["lowest"], document["highest"]]
    return [document, *document["branches"].values()]


def assert_verified_alike(paths):
    for path, result in zip(paths, recheck(*paths), strict=True):
        assert result["verdict"] == "verified", result
        item = dj.load(path)
        assert dj.verify(item).valid
        problem = getattr(item, "lowest", item).problem
        assert result["claims"][0]["digest"] == dj.digest(problem), path


def test_every_format_version_is_verified():
    assert len(STORED) >= 25
    assert_verified_alike(STORED)


@pytest.mark.slow
@pytest.mark.parametrize("part", range(4))
def test_the_reference_set_is_verified(part):
    assert_verified_alike([one.path for one in dj.reference_set()][part::4])


def test_gzipped_model_files_are_verified():
    paths = [TESTS / "estimators" / "released" / f"{name}.json.gz" for name in ("v1", "v2_number")]
    assert [result["verdict"] for result in recheck(*paths)] == ["verified"] * 2


@first_is_quick("end", ["lower", "upper"])
def test_a_bound_just_past_the_optimum_fails(end, tmp_path):
    documents = [json.loads(path.read_text()) for path in ANSWERS]
    for document in documents:
        document.update(low="-inf", high="inf")  # an audit's
        for answer in answers(document):
            false = {"lower": answer["upper"] + 1e-8, "upper": answer["lower"] - 1e-8}[end]
            answer.update({"lower": "-inf", "upper": "inf", "status": "inaccurate", end: false})
    results = recheck(*written(tmp_path, documents))
    for result in results:
        assert result["verdict"] == "failed", result
        assert f"the evidence gives the {end} bound" in result["reason"]


def _scale(key, factor):
    def change(witness):
        witness[key] = [factor * entry for entry in witness[key]]

    return change


@pytest.mark.parametrize(
    "change",
    [
        _scale("mass", 1.1),
        lambda witness: witness.update(slope=[0.5] * len(witness["slope"])),
        lambda witness: witness.update(y=[-y for y in witness["y"]]),
        lambda witness: witness.update(move=[[9 * x + 1 for x in row] for row in witness["move"]]),
    ],
)
def test_a_witness_that_cheats_proves_no_false_bound(change, tmp_path):
    documents = [stored("solution_exact"), stored("worst_case")]
    for document in documents:
        change(document["witness"][0])
        document.update(lower=document["upper"] + 1e-8, upper="inf", status="inaccurate")
    assert verdicts(tmp_path, documents) == ["failed"] * 2


def test_an_alpha_outside_the_cone_proves_no_false_bound(tmp_path):
    document = stored("solution_exact")
    document["sides"][0]["alpha"] = [0.0, 0.0]
    document.update(upper=document["lower"] - 1e-8, lower="-inf", status="inaccurate")
    assert verdicts(tmp_path, [document]) == ["failed"]


def test_missing_mass_pays_to_undo_a_flip_of_group(tmp_path):
    """One atom flips to group 0, where it loses 10. The rates need another to flip back."""
    x, weights = [-5, -1, 0, 5, 6], [1, 2, 2, 2, 1]
    auxiliary = dj.Auxiliary(x=x, a=[0, 1, 0, 0, 0], radius=0.1, kappa=1, weights=weights)
    labeled = dj.Labeled(x=x, y=[-1, 1, 1, 1, 1], radius=0, kappa=np.inf, weights=weights)
    problem = dj.FairProblem(auxiliary, labeled, eta=0, rates=(0.625, 0.25), use_group=True)
    worst = dj.worst_case(problem, dj.Model([20, 20], 10))
    dj.save(worst, tmp_path / "true.json")
    document, rows = json.loads((tmp_path / "true.json").read_text()), [0, 1, 1, 2, 3, 4]
    document["witness"][0].update(
        i=rows, j=rows, group=[0, 1, 0, 0, 0, 0], y=[-1, 1, 1, 1, 1, 1], move=[[0]] * 6,
        mass=[1 / 8, 5 / 32, 3 / 32, 5 / 32, 1 / 4, 1 / 8], slope=[0] * 6,
    )  # fmt: skip
    document["hints"] = {"sides": [{"marks": [[0]] * 6}]}
    document.update(lower=0.9, upper="inf", status="inaccurate")
    assert worst.upper < 0.6
    assert verdicts(tmp_path, [document]) == ["failed"]


@pytest.mark.filterwarnings("ignore::dro_join.ConstantModelWarning")
def test_the_listed_pairs_cannot_leave_out_a_rows_nearest(tmp_path):
    """The rule for ties is 1e-26 wide here, so a k-th distance is within rounding of its reach."""
    x_a = [0, 1e-20, 2e-20, 3e-20, 4e-20, 5]
    auxiliary = dj.Auxiliary(x=x_a, a=[0, 1] * 3, radius=9)
    problem = dj.JoinProblem(auxiliary, dj.Labeled(x=[1, 2, 4, 7], y=[1, -1] * 2, radius=9))
    dj.save(dj.solve(problem, dj.Matched(k=2)), tmp_path / "true.json")
    document = json.loads((tmp_path / "true.json").read_text())
    for answer in answers(document):
        answer.update(lower="-inf", upper=5, status="inaccurate")
    fewer = {key: rows[:1] + rows[2:] for key, rows in document["hints"]["pairs"].items()}
    documents = [document, document | {"hints": {"pairs": fewer}}]
    assert verdicts(tmp_path, documents) == ["verified", "failed"]


@pytest.mark.parametrize("name", ["multipliers", "target"])
def test_a_correction_is_shared_out_as_the_format_says(name):
    """With other weights for mu, or for the target, these bounds are missed by over 1e-6."""
    path = FILES / f"{name}.json"
    assert proof.check(json.loads(path.read_text())).valid
    assert recheck(path)[0]["verdict"] == "verified"


def test_a_valid_file_whose_hints_must_be_guessed_does_not_fail():
    assert dj.verify(dj.load(FILES / "unhinted.json")).valid
    assert recheck(FILES / "unhinted.json")[0]["verdict"] == "unsupported"


def test_a_task_may_be_spelled_otherwise_than_its_branches(tmp_path):
    document = json.loads((FILES / "given_model.json").read_text())
    assert document["branches"]
    tasks = [{"sign": True, "metric": "loss"}, document["task"] | {"alpha": [[9, 9]]}]
    documents = [document | {"task": task} for task in tasks]
    assert verdicts(tmp_path, documents) == ["verified", "failed"]


def test_both_checkers_refuse_what_the_format_forbids(tmp_path):
    null_loss, unsorted = stored("solution_exact"), stored("solution_neighbours")
    null_loss["problem"]["loss"] = None
    for rows in unsorted["hints"]["pairs"].values():
        rows.reverse()
    wide = json.loads((REFERENCE / "modeling-exact-categories-hinge.json").read_text())
    support = wide["problem"]["support"]
    support["upper"][support["categorical"][0][0]] = 1 + 1e-12
    documents = [null_loss, unsorted, wide]
    assert not any(proof.check(document).valid for document in documents)
    assert verdicts(tmp_path, documents) == ["failed"] * len(documents)


def test_files_that_contradict_themselves_fail(tmp_path):
    no_branch, few_pairs = stored("solution_relaxed"), stored("solution_neighbours")
    feasible, narrow = stored("infeasibility"), stored("audit_log_probability")
    no_branch["branches"].pop("P")
    few_pairs["hints"]["pairs"] = {"i": [0], "j": [0]}
    feasible["problem"]["labeled"]["radius"] = 9
    narrow["high"] -= 1e-8
    loose = stored("solution_exact") | {"lower": 0.1}
    enlarged = stored("solution_enlarged")
    enlarged["problem"]["labeled"]["radius"] += 1e-3
    documents = [no_branch, few_pairs, feasible, narrow, loose, enlarged]
    assert verdicts(tmp_path, documents) == ["failed"] * len(documents)


def test_a_repeated_key_fails(tmp_path):
    text = json.dumps(stored("solution_exact") | {"notes": {'a":\\': ':"'}})
    (tmp_path / "once.json").write_text(text)
    (tmp_path / "twice.json").write_text('{"\\u0075pper": 0,' + text[1:])
    results = recheck(tmp_path / "once.json", tmp_path / "twice.json")
    assert [result["verdict"] for result in results] == ["verified", "failed"]


def test_what_it_cannot_check_is_unsupported(tmp_path):
    exact = stored("solution_exact")
    changed = [exact["problem"] | new for new in ({"new": 1}, {"loss": {"name": "ramp"}})]
    documents = [exact | {"version": 4}, exact | {"type": "problem"}, [], None]
    documents += [exact | {"problem": problem} for problem in changed]
    paths = written(tmp_path, documents)
    (tmp_path / "cut.json.gz").write_bytes(gzip.compress(json.dumps(exact).encode())[:-20])
    results = recheck(*paths, tmp_path / "cut.json.gz", tmp_path / "absent.json")
    assert [result["verdict"] for result in results] == ["unsupported"] * 8


def test_the_command_prints_the_claim_and_exits_by_the_verdict(tmp_path):
    document = stored("solution_enlarged")
    true, false, newer = written(
        tmp_path, [document, document | {"status": "time_limit"}, document | {"version": 9}]
    )
    done = node(EXTERNAL / "recheck.js", true)
    assert done.returncode == 0
    assert f"lies in [{document['lower']}, {document['upper']}]" in done.stdout
    assert "the relaxed join" in done.stdout
    assert "each enlarged by" in done.stdout
    assert node(EXTERNAL / "recheck.js", true, newer).returncode == 2
    assert node(EXTERNAL / "recheck.js", newer, false).returncode == 1


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The classes are separable")
def test_delicate_answers_are_verified(tmp_path):
    x, y = np.array([[0.1, 0.7], [1.3, -0.4], [-0.9, 0.2]]), [1, -1, 1]
    weights = [0.1, 0.3, 0.7]

    def join(x_a, x_p, radius):
        auxiliary = dj.Auxiliary(x=x_a, a=[0.5, -1, 2], radius=radius, weights=weights)
        return dj.JoinProblem(auxiliary, dj.Labeled(x=x_p, y=y, radius=radius, weights=weights))

    many = dj.load(REFERENCE / "tables-paper.json")
    far = dj.Labeled(x, 1e9 + x[:, 0] ** 2, radius=0.1)
    twice = np.c_[x[:, 0], x[:, 0] / 3, x[:, 0] / 3]  # columns that depend on one another
    items = [
        dj.solve(join(x, x, 0.0), "relaxed"),  # no radius can pay for rounding
        dj.solve(join(x + 1e11, x + 1e11 + 0.25, 0.2), "exact"),
        dj.solve(join(twice, twice, 0.0), "matched"),
        dj.solve(dj.SparseProblem(far, l1=0.01, loss="huber"), "exact"),
        dj.worst_case(many.problem, many.model),
    ]
    paths = [tmp_path / f"{number}.json.gz" for number in range(len(items))]
    for item, path in zip(items, paths, strict=True):
        assert item.lower > -np.inf
        dj.save(item, path)
    assert_verified_alike(paths)
