import contextlib
import json
import os

import numpy as np
import pytest

import dro_join as dj
from dro_join.cli import main
from dro_join.storage.documents import decode, encode
from tests.core.marks import slow
from tests.problems import small_fair, small_join

MODEL = dj.Model([0.5, -0.2, 0.3, 0.9], 0.1)
ITEMS = {
    "model": lambda: MODEL,
    "problem": lambda: small_fair(0, kappa_p=np.inf, norm=np.inf),
    "no auxiliary columns": lambda: dj.solve(small_join(0, m2=0), "relaxed"),
    "own plan": lambda: dj.solve(small_join(0, 3.0), dj.Matched(plan=np.eye(12, 9))),
    "two-sided": lambda: dj.solve(small_fair(0, two_sided=True), "exact", solver="fast"),
    "branch": lambda: dj.solve(small_join(0), dj.Matched(k=2)).branches["P"],
    "worst case": lambda: dj.worst_case(small_join(0), MODEL),
    "audit": lambda: dj.audit(small_fair(0), dj.Model([0.5, 0.2])),
    "proof": lambda: dj.prove_infeasible(small_join(0).with_radii(0, 0)),
}


def refuse(constant):
    raise AssertionError(f"{constant} is not strict JSON")


@pytest.mark.parametrize("name", ITEMS)
def test_round_trip(tmp_path, name):
    item, path = ITEMS[name](), tmp_path / "item.json"
    dj.save(item, path)
    loaded = dj.load(path)
    assert encode(loaded) == encode(item) == json.loads(path.read_text(), parse_constant=refuse)
    if name not in ("model", "problem"):
        assert dj.verify(loaded) == dj.verify(item)
        assert dj.verify(loaded).valid


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch, failure):
    def fail(_):
        raise failure

    path = tmp_path / "model.json"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        dj.save(MODEL, path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("model.json", "old")]


def paths(value, prefix=()):
    items = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value[:1])
        if isinstance(value, list)
        else ()
    )
    for key, item in items:
        yield (*prefix, key)
        yield from paths(item, (*prefix, key))


# Entries that no claim rests on, and so may hold anything of the right form.
INFORMATIVE = {"solver", "seconds", "history", "stages", "versions"}


@pytest.mark.parametrize("name", ["proof", *slow("own plan", "audit")])
def test_any_damaged_entry_is_an_input_error_or_a_verdict(tmp_path, name):
    text, file = json.dumps(encode(ITEMS[name]())), tmp_path / "damaged.json"
    accepted = []
    for *parents, key in list(paths(json.loads(text))):
        for junk in (None, "x", [], {}, -1):
            node = document = json.loads(text)
            for parent in parents:
                node = node[parent]
            node[key] = junk
            file.write_text(json.dumps(document))
            with contextlib.suppress(dj.InputError):
                if dj.verify(dj.load(file)).valid and junk == "x":
                    accepted.append((*parents, key))
    assert [path for path in accepted if not INFORMATIVE & set(path)] == []


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text[:-40], "truncated"),
        (lambda text: text.replace('"version":1', '"version":4'), "Upgrade"),
        (lambda text: text.replace('"version":1', '"version":1.5'), "whole number"),
        (lambda text: text.replace('"version":1', '"version":true'), "whole number"),
        (lambda text: text.replace('"radius"', '"raduis"'), "no entry 'raduis'"),
        (lambda text: text.replace('"format":"dro_join",', ""), "Not a dro_join file"),
    ],
)
def test_messages(tmp_path, edit, message):
    path = tmp_path / "problem.json"
    dj.save(small_join(0), path)
    path.write_text(edit(path.read_text()))
    with pytest.raises(dj.InputError, match=f"problem.json.*{message}"):
        dj.load(path)


def test_a_version_may_be_written_with_a_decimal_point():
    assert encode(decode(encode(MODEL) | {"version": 1.0})) == encode(MODEL)


def test_a_setting_of_a_formulation_that_has_none_is_refused():
    document = encode(dj.solve(small_join(0), "relaxed"))
    document["formulation"]["k"] = 3
    with pytest.raises(dj.InputError, match="no entry 'k'; it takes no settings"):
        decode(document)


def test_commands_and_their_exit_codes(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    dj.save(small_join(0), "problem.json")
    dj.save(small_join(0).with_radii(0, 0), "apart.json")
    assert main(["solve", "problem.json", "--out", "solution.json"]) == 0
    assert "relaxation" in capsys.readouterr().out
    assert main(["verify", "solution.json"]) == 0
    assert "Theorem 3.5" in capsys.readouterr().out
    assert main(["worst-case", "solution.json", "--json", "--distribution", "table.csv"]) == 0
    worst = json.loads(capsys.readouterr().out)
    assert worst["upper"] == dj.worst_case(small_join(0), dj.load("solution.json").model).upper
    assert np.loadtxt("table.csv", delimiter=",", skiprows=1)[:, -1].sum() == pytest.approx(1)

    assert main(["verify", "solution.json", "--tol", "1e-14"]) == 1
    assert main(["solve", "problem.json", "--time-limit", "0"]) == 1
    assert main(["solve", "apart.json"]) == 3
    assert main(["solve", "apart.json", "--slack", "0.1", "--formulation", "exact"]) == 0
    for arguments in (
        ["verify", "problem.json"],
        ["solve", "none.json"],
        ["worst-case", "problem.json"],
    ):
        assert main(arguments) == 2
    assert main(["solve", "problem.json", "--out", "problem.json"]) == 2
    document = json.loads((tmp_path / "solution.json").read_text())
    (tmp_path / "solution.json").write_text(json.dumps(document | {"upper": 0.01}))
    assert main(["verify", "solution.json"]) == 1
    assert "INVALID" in capsys.readouterr().out


@pytest.mark.slow
def test_verify_reads_a_fitted_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    problem = small_join(0, n_a=40, n_p=30)
    left, right = problem.auxiliary, problem.labeled
    np.savetxt("a.csv", np.hstack([left.x, left.a]), delimiter=",", header="p,q,r,s", comments="")
    np.savetxt("l.csv", np.c_[right.x, right.y], delimiter=",", header="p,q,y", comments="")
    fit = ["fit", "--labeled", "l.csv", "--auxiliary", "a.csv", "--label", "y", "--out", "m.json"]
    assert (main([*fit, "--rows"]), main(["verify", "m.json"])) == (0, 0)
    assert (main(fit), main(["verify", "m.json"])) == (0, 2)


@pytest.mark.slow
def test_demo(capsys):
    assert main(["demo"]) == 0
    output = capsys.readouterr().out
    assert all(word in output for word in ("W = ", "(5)", "(9)", "(1)", "PGD", "all verified"))
