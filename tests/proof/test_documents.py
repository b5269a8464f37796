"""``proof.check`` and ``python -m dro_join.proof``: a document in, and nothing else trusted."""

import copy
import gzip
import json
import math
import shutil
import subprocess
import sys
from functools import reduce
from pathlib import Path

import numpy as np
import pytest

import dro_join as dj
from dro_join import proof
from dro_join.proof.__main__ import main
from tests.proof.awkward import edited
from tests.proof.documents import document

FORMATS = Path(__file__).parents[1] / "formats"
STORED = sorted(path.stem for path in (FORMATS / "v3").glob("*.json"))


def stored(name):
    return json.loads((FORMATS / "v3" / f"{name}.json").read_text())


def changed(name, path, value):
    """The stored document with one entry replaced, or changed by a function."""
    body, (*parents, key) = stored(name), [int(k) if k.isdigit() else k for k in path.split(".")]
    node = reduce(lambda node, key: node[key], parents, body)
    node[key] = value(node[key]) if callable(value) else value
    return body


def test_the_checker_works_when_copied_alone(tmp_path):
    shutil.copytree(Path(proof.__file__).parent, tmp_path / "alone")
    code = (
        "import json, sys; sys.modules['dro_join'] = None; import alone\n"
        "assert all(alone.check(json.load(open(name))).valid for name in sys.argv[1:])\n"
        "import runpy; del sys.argv[2:]; runpy.run_module('alone', run_name='__main__')"
    )
    files = [FORMATS / "v3" / f"{name}.json" for name in STORED]
    output = subprocess.check_output([sys.executable, "-c", code, *files], cwd=tmp_path, text=True)
    assert "verified. " in output


@pytest.mark.slow
def test_every_reference_solution_verifies_as_it_is_stored():
    assert [one.name for one in dj.reference_set() if main([str(one.path)])] == []


def test_the_command_exits_with_0_or_1_and_says_why(tmp_path, capsys):
    text, path = json.dumps(stored("solution_exact")), tmp_path / "file.json"
    for content, code, words in [
        (text.encode(), 0, proof.digest(stored("solution_exact")["problem"])),
        (gzip.compress(text.encode()), 0, "verified. The optimum of the exact join"),
        (json.dumps(changed("solution_exact", "upper", 0.1)).encode(), 1, "claims the upper bound"),
        ((FORMATS / "v1" / "solution_exact.json").read_bytes(), 1, "dj.save(dj.load(old), new)"),
        ((FORMATS / "v1" / "model.json").read_bytes(), 1, "holds no bounds"),
        (text.replace('"version": 3', '"version": 4').encode(), 1, "newer"),
        (text.replace("{", '{"upper": 0,', 1).encode(), 1, "repeated"),
        (text[:-9].encode(), 1, "cannot be read"),
        (b"[]", 1, "not an object"),
    ]:
        path.write_bytes(content)
        assert main([str(path)]) == code
        assert words in capsys.readouterr().out
    assert main([str(tmp_path / "absent.json")]) == 1


@pytest.mark.parametrize(
    ("name", "path", "value", "words"),
    [
        ("solution_exact", "problem.l_1", 0.5, "not known"),
        ("solution_exact", "problem.l2", -1, "negative"),
        ("solution_exact", "problem.norm", 0.5, "below 1"),
        ("solution_exact", "problem.labeled.radius", -1, "negative"),
        ("solution_exact", "problem.labeled.radius", str, "text"),
        ("solution_exact", "problem.labeled.kappa", 0, "not positive"),
        ("solution_exact", "problem.labeled.x.0.0", "nan", "not finite"),
        ("solution_exact", "problem.labeled.y.0", 2, "neither"),
        ("solution_exact", "problem.labeled.y", lambda y: [1] * len(y), "one class"),
        ("solution_exact", "problem.fit_intercept", "no", "neither true nor false"),
        ("solution_exact", "problem.loss", {"name": "quantile", "level": 2}, "level"),
        ("solution_exact", "problem.loss", {"name": "huber", "threshold": -1}, "threshold"),
        ("solution_exact", "status", "inaccurate", "status"),
        ("solution_exact", "lower", lambda lower: lower + 1e-8, "claims the lower bound"),
        ("solution_exact", "upper", lambda upper: upper - 1e-8, "claims the upper bound"),
        ("solution_exact", "witness.0.slope", 0.5, "'slope' has the shape (), not ("),
        ("solution_exact", "witness.0.i.0", -1, "'i' is out of range"),
        ("solution_exact", "witness.0.i.0", 0.5, "'i' is not whole"),
        ("solution_fair", "problem.eta", 0.9, "weight negative"),
        ("solution_fair", "problem.auxiliary.a.0.0", 0.5, "0s and 1s"),
        ("solution_support", "problem.support.upper", lambda v: [-9] * len(v), "limits|outside"),
        ("solution_support", "problem.norm", 2, "1-norm"),
        ("solution_support", "formulation.name", "relaxed", "not defined on a support"),
        ("solution_matched_plan", "formulation.plan.value.0", -1, "negative"),
        ("solution_relaxed", "branches", lambda b: {"A": b["A"]}, "branch P is missing"),
        ("solution_relaxed", "model.intercept", 9.0, "claims the upper bound"),
        ("evaluation", "model.intercept", 9.0, "models differ|claims the"),
        ("audit_log_probability", "low", lambda low: low + 1e-6, "low end of its interval"),
        ("audit_log_probability", "high", lambda high: high - 1e-6, "high end of its interval"),
        ("audit_log_probability", "lowest.task.sign", 1, "one audit"),
        ("audit_log_probability", "lowest.model.intercept", 9.0, "models differ"),
        ("infeasibility", "problem.labeled.radius", 99, "not negative"),
    ],
)
def test_what_the_proof_assumes_is_checked(name, path, value, words):
    reasons = " ".join(proof.check(changed(name, path, value)).reasons)
    assert any(one in reasons for one in words.split("|")), reasons


def test_negative_weights_are_refused():
    body = stored("solution_exact")
    labeled = body["problem"]["labeled"]
    labeled["weights"] = [-1.0] + [1.0] * (len(labeled["y"]) - 1)
    assert proof.check(body).reasons == ("a weight is negative",)


def test_the_whole_has_the_least_of_its_branches_lower_bounds():
    found = proof.check(changed("solution_relaxed", "lower", "-inf"))
    lowers = sorted(part.lower for part in found.branches.values())
    assert lowers[0] < lowers[1] - 1e-6
    assert found.lower == pytest.approx(lowers[0], abs=1e-9)


def test_an_audit_needs_a_distribution_from_one_end():
    body = stored("audit_true_positive_rate")
    for end, valid in (("lowest", True), ("highest", False)):
        body[end] |= {"witness": None, "lower": "-inf", "status": "inaccurate"}
        assert proof.check(body).valid == valid


@pytest.mark.parametrize("name", STORED)
def test_any_edit_gets_a_verdict_and_no_edit_of_the_hints_excludes_the_truth(name):
    body, rng = stored(name), np.random.default_rng(0)
    before = copy.deepcopy(body)
    truth = proof.check(body)
    assert (truth.valid, body) == (True, before)
    for _ in range(6):
        assert isinstance(proof.check(edited(body, rng)[0]), proof.Verdict)
        other = copy.deepcopy(body)
        for answer in (other, *other.get("branches", {}).values()):
            if answer.get("hints") and "pairs" not in answer["hints"]:
                answer["hints"] = edited(answer["hints"], rng)[0]
        assert proof.check(other).lower <= truth.upper


@pytest.mark.parametrize("p", [1, 2, 3, 400, math.inf])
@pytest.mark.parametrize("k", [1, 3])
def test_the_listed_pairs_must_be_exactly_the_nearest(k, p):
    x_a, x_p = np.random.default_rng(0).integers(0, 5, (2, 9, 2))
    tables = dj.Auxiliary(x_a, None, radius=1), dj.Labeled(x_p, np.arange(9) % 2, radius=1)
    problem = dj.JoinProblem(*tables, norm=p)
    body = document(problem, formulation=dj.Matched(k=k), branch="A")
    assert proof.check(body).valid
    width, pairs = problem.rows.n_p, body["hints"]["pairs"]
    keys = pairs["i"] * width + pairs["j"]
    for key in range(0, problem.rows.n_a * width, 2):
        i, j = np.divmod(np.setxor1d(keys, [key]), width)
        assert not proof.check(body | {"hints": {"pairs": {"i": i, "j": j}}}).valid
    twice = {name: np.repeat(rows, 2) for name, rows in pairs.items()}
    assert not proof.check(body | {"hints": {"pairs": twice}}).valid


def test_the_digest_tells_problems_apart_and_not_their_spellings():
    body = stored("solution_exact")["problem"]
    problem = dj.load(FORMATS / "v1" / "solution_exact.json").problem
    respelt = dict(reversed(body.items())) | {"norm": 2}
    assert proof.digest(body) == proof.digest(respelt) == dj.digest(problem)
    assert dj.digest(problem)[:16] in repr(dj.load(FORMATS / "v3" / "solution_exact.json"))
    r_a, r_p = problem.radii
    assert dj.digest(problem.with_radii(r_a, math.nextafter(r_p, 9))) != dj.digest(problem)
