"""Files of format version 1 must open for ever. Never write those in v1/ again; add new ones."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

import dro_join as dj
from dro_join.arrays import entropy
from dro_join.storage.documents import encode
from dro_join.storage.files import read_json
from dro_join.validation.answers import read_answer
from dro_join.validation.checking import proved
from tests.core.marks import first_is_quick

V1 = Path(__file__).parent / "v1"
ITEMS = sorted(path.name for path in V1.glob("*.json*") if path.name != "report.json")
VALUES = {
    "solution_exact": 0.647459,
    "solution_relaxed": 0.462299,
    "solution_matched_plan": 0.333842,
    "solution_fair": 0.591254,
    "solution_sparse": 0.085761,
    "worst_case": 0.690144,
    "evaluation": 0.602845,
}


def holds(new, old):
    """Whether ``new`` has all of ``old``; later releases may add keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], old[key]) for key in old)
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_there_is_a_file_of_every_type():
    types = {read_json(path)["type"] for path in V1.rglob("*.json")}
    assert types == {
        "problem",
        "model",
        "solution",
        "infeasibility",
        "audit",
        "answer",
        "index",
        "report",
    }


@pytest.mark.parametrize("name", ITEMS)
def test_a_file_opens_whole(name):
    document = read_json(V1 / name)
    assert document.pop("version") == 1
    if document["type"] == "infeasibility":
        del document["versions"]  # a proof takes those of the release that writes it
    assert holds(encode(dj.load(V1 / name)), document)


@pytest.mark.parametrize("name", VALUES)
def test_a_solution_still_proves_its_value(name):
    checked = dj.verify(dj.load(V1 / f"{name}.json"))
    assert checked.valid
    assert (checked.lower, checked.upper) == pytest.approx((VALUES[name],) * 2, abs=1e-6)


def test_audits_and_the_proof_of_infeasibility_still_verify():
    audit = dj.load(V1 / "audit_log_probability.json")
    assert (audit.low, audit.high) == pytest.approx((-0.196812, 0.916121), abs=2e-6)
    for name in ("audit_log_probability", "audit_true_positive_rate", "infeasibility"):
        assert dj.verify(dj.load(V1 / f"{name}.json")).valid


def test_the_index_the_answer_and_the_report():
    (instance,) = dj.reference_set(corpus=V1 / "set")
    assert proved(instance).upper == pytest.approx(0.20933, abs=1e-5)
    answer = read_answer(V1 / "answers" / instance.path.name)
    assert (answer.seconds, answer.bounds) == (0.25, (-math.inf, answer.value))
    assert dj.validate(V1 / "answers", corpus=V1 / "set", tol=1e-7).passed
    assert holds(dj.Report.load(V1 / "report.json").to_dict(), read_json(V1 / "report.json"))


@pytest.mark.parametrize("name", [*ITEMS[:-1:3], "worst_case.json"])
def test_a_newer_or_truncated_file_is_refused(name, tmp_path):
    path = tmp_path / "copy.json"
    path.write_text(json.dumps(read_json(V1 / name) | {"version": 1000}))
    with pytest.raises(dj.InputError, match="Upgrade"):
        dj.load(path)
    path.write_bytes((V1 / name).read_bytes()[:-9])
    with pytest.raises(dj.InputError, match="truncated"):
        dj.load(path)


@first_is_quick("metric", ["log_probability", "true_positive_rate"])
@first_is_quick("end", ["lowest", "highest"])
def test_the_format_pages_table_for_audits_gives_the_stored_bound(metric, end):
    """The file has one shared column and sorted, distinct rows. b runs over a fine grid."""
    document = read_json(V1 / f"audit_{metric}.json")
    problem, part = document["problem"], document[end]
    left, right, rates = problem["auxiliary"], problem["labeled"], problem["rates"]
    (slope, group_weight), side = part["model"]["theta"], part["sides"][0]
    alpha, gamma, beta = (np.array(side[key]) for key in ("alpha", "gamma", "beta"))

    def loss(x_i, x_j, a, y):
        c = part["task"]["sign"] * (y > 0) * (1 / rates[0] if a == 0 else -1 / rates[1])
        stay = -alpha.min() * abs(x_i - x_j)
        if c == 0:
            return stay
        t, price = -(slope * x_j + group_weight * a + part["model"]["intercept"]), alpha / abs(c)
        top = price.sum() / abs(slope)
        b = np.linspace(0, min(top, 1) if metric == "log_probability" else top, 200_001)
        q = -slope * b * np.sign(c)  # in one dimension, the supremum over x is at an end
        ends = -price[0] * abs(x_i - x_j), q * (x_i - x_j) - price[1] * abs(x_i - x_j)
        line = np.sign(c) * b * t + np.maximum(*ends)
        if metric == "log_probability":
            return c * (entropy(b) + line).max() if c > 0 else -c * (line - entropy(b)).min()
        return max(stay, c + c * line.min()) if c > 0 else max(stay + c, -c * line.min())

    def cost(x_i, a_i, x_j, y_j):
        flips = alpha * [left["kappa"], right["kappa"]]
        return max(
            loss(x_i, x_j, a, y) - flips @ [a != a_i, y != y_j] - gamma[a] * (y > 0)
            for a in (0, 1)
            for y in (-1, 1)
        )

    costs = [
        [cost(x_i, a_i, x_j, y_j) for (x_j,), y_j in zip(right["x"], right["y"], strict=True)]
        for (x_i,), (a_i,) in zip(left["x"], left["a"], strict=True)
    ]
    bound = alpha @ [left["radius"], right["radius"]] + gamma @ rates
    bound += np.average(beta, weights=right["weights"]) + (costs - beta).max(axis=1).mean()
    assert bound == pytest.approx(part["upper"], abs=1e-4)


def test_paired_tables_with_no_slack_verify_with_no_growth():
    """Their x are 10⁻⁵ apart, and the release that wrote this let the radii grow by 4·10⁻¹⁰."""
    check = dj.verify(dj.load(Path(__file__).parent / "v1" / "worst_case_paired.json"))
    assert (check.valid, check.optimal, check.enlargement) == (True, True, 0)
