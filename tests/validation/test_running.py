"""Running functions and commands, and reporting on them."""

import json
import math
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

import dro_join as dj
from tests.validation.solvers import best_answer

EXTERNAL = Path(__file__).parents[2] / "docs" / "external" / "solver.js"
LAST = "sparse-squared-lasso"
SIX = ["join-*-teaching", "sparse-logistic-teaching", "sparse-huber-plain", LAST]
needs_node = pytest.mark.skipif(shutil.which("node") is None, reason="needs Node.js")


@pytest.mark.slow
def test_a_function_that_fails_in_every_way_loses_only_those_instances():
    right = best_answer(LAST)

    def solver(problem, formulation):
        print("chatter that is not JSON")
        if problem.kind == "join":
            if formulation.name == "exact":
                raise ZeroDivisionError("no luck")
            if formulation.name == "relaxed":
                time.sleep(600)
            os._exit(7)
        if problem.loss == "logistic":
            return [math.nan]
        return right if problem.loss == "squared" else [1.0, 2.0]

    report = dj.validate(solver, names=SIX, time_limit=1)
    causes = ["ZeroDivisionError: no luck", "timed out", "exit code 7", "NaN", "2 coefficients"]
    for outcome, cause in zip(report.failures, causes, strict=True):
        assert cause in outcome.reason
    assert report.outcomes[-1].status == "passed"
    assert report.success_rate(1e-2) == 1 / 6


SCRIPT = """
import json, os, subprocess, sys, time
_, formulation, answer, problem, marker, right = sys.argv
name = json.load(open(problem))["notes"]["name"]
if name == "join-exact-teaching":
    sys.exit("Error: singular matrix")
if formulation == "relaxed":
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    open(marker, "w").write(str(child.pid))
    child.wait()
if formulation == "matched":
    os.abort() if os.name == "nt" else os.kill(os.getpid(), 9)
if "logistic" not in name:
    open(answer, "w").write(right if "lasso" in name else right[:20])
"""


@pytest.mark.slow
def test_a_command_that_fails_in_every_way_loses_only_those_instances(tmp_path):
    script, marker = tmp_path / "my solver.py", tmp_path / "pid"
    script.write_text(SCRIPT)
    words = ["{formulation}", "{answer}", "{problem}", str(marker), json.dumps(best_answer(LAST))]
    report = dj.validate(shlex.join([sys.executable, str(script), *words]), names=SIX, time_limit=2)
    causes = [
        "exit code 1: Error: singular",
        "timed out",
        "crashed",
        "without writing",
        "truncated",
    ]
    for outcome, cause in zip(report.failures, causes, strict=True):
        assert cause in outcome.reason
    assert report.outcomes[-1].status == "passed"
    assert not running(marker.read_text())


def running(pid):
    status = Path(f"/proc/{pid}/status")
    return status.exists() and "zombie" not in status.read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_an_interrupt_ends_the_solver_and_writes_nothing(tmp_path, stop):
    marker, report = tmp_path / "pid", tmp_path / "report.json"
    solver = shlex.join(
        ["sh", "-c", 'echo $$ > "$0.new"; mv "$0.new" "$0"; sleep 600', str(marker)]
    )
    command = [sys.executable, "-m", "dro_join", "validate", solver, "--name", LAST]
    with subprocess.Popen(
        [*command, "--report", report],
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as harness:
        while not marker.exists() and harness.poll() is None:
            time.sleep(0.05)
        time.sleep(0.2)
        harness.send_signal(stop)
        assert harness.wait() == 130
    assert not running(marker.read_text().strip())
    assert not report.exists()


@pytest.mark.slow
def test_module_and_file_targets_from_the_command_line(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "a_users_solver.py").write_text(
        "import dro_join as dj\n"
        "def solve(problem, formulation):\n"
        "    print('working')\n"
        "    return dj.solve(problem, formulation, solver='fast')\n"
    )
    code, text = run("validate", "a_users_solver:solve", "--name", LAST, "--json")
    assert (code, json.loads(text)["success_rates"]["1e-04"]) == (0, 1)
    code, text = run("validate", "a_users_solver.py:solve", "--name", LAST, "--no-isolation")
    assert (code, "PASSED" in text) == (0, True)
    code, text = run("validate", "a_users_solver:slove", "--name", LAST)
    assert (code, "has no attribute 'slove'" in text) == (2, True)


@pytest.mark.slow
def test_a_function_of_a_module_that_only_this_process_has(monkeypatch):
    module = type(sys)("made_on_the_fly")
    exec(f"def solver(problem, formulation): return {best_answer(LAST)}", module.__dict__)
    monkeypatch.setitem(sys.modules, module.__name__, module)
    assert dj.validate(module.solver, names=LAST).passed


def test_a_function_that_cannot_be_sent_names_the_remedy():
    lock = threading.Lock()
    with pytest.raises(dj.InputError, match="isolate=False"):
        dj.validate(lambda *_: lock, names=LAST)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["no_such_folder/"], "not a folder of answers"),
        ([""], "not a folder of answers"),
        (["node 'unclosed"], "Cannot split"),
        (["fast", "--tol", "0"], "tol must be"),
        (["fast", "--time-limit", "nan"], "time_limit must be"),
        (["fast", "--report", "no/such/folder.json"], "Cannot write"),
        (["fast", "--plot", "profile.txt"], "must end in"),
        (["fast", "--against", "other.json"], "Cannot read"),
        (["fast", "pgd"], "--against pgd"),
        (["fast", "--include", "small"], "include takes many-tables, modeling"),
    ],
)
def test_bad_input_is_refused_before_the_run(run, words, message):
    code, text = run("validate", *words)
    assert (code, message in text) == (2, True)


def test_skips_do_not_fail_the_gate_unless_asked_or_nothing_is_left(run):
    pgd = ["validate", "pgd", "--tol", "1e-2", "--no-isolation", "--name"]
    names = "join-matched-teaching,join-exact-teaching,sparse-logistic-teaching"
    code, text = run(*pgd, names)
    assert (code, "1 passed, 0 failed, 2 skipped" in text) == (0, True)
    assert run(*pgd, names, "--no-skips")[0] == 1
    code, text = run(*pgd, "join-exact-teaching")
    assert (code, "attempted nothing" in text) == (1, True)


def test_the_pytest_helper_passes_or_shows_the_failures():
    assert dj.assert_solver(dj.solve, tags="teaching", tol=1e-6, isolate=False).passed
    with pytest.raises(AssertionError, match=rf"(?s)FAILED.*{LAST} +FAILED.*suboptimal"):
        dj.assert_solver(lambda *_: [0.0] * 8, names=LAST, isolate=False)


def made_up(solver, *runs):
    outcomes = [
        dj.Outcome(name=str(k), status=status, error=error, seconds=seconds)
        for k, (status, error, seconds) in enumerate(runs)
    ]
    return dj.Report(solver, 1e-4, 9.9, tuple(outcomes))


QUICK = made_up("quick", ("passed", 1e-5, 0.9), ("failed", 1e-3, 0.1), ("skipped", math.inf, None))
SURE = made_up("sure", ("passed", 1e-8, 1.8), ("passed", 1e-8, 5.0), ("passed", 0.0, 1.0))


def test_totals_and_the_report_file(tmp_path):
    assert [QUICK.success_rate(level) for level in (1e-2, 1e-4, 1e-6)] == [1, 0.5, 0]
    assert QUICK.mean_seconds == pytest.approx(math.sqrt(1.0 * 10.0) - 0.1)
    QUICK.save(tmp_path / "quick.json")
    assert dj.Report.load(tmp_path / "quick.json") == QUICK
    (tmp_path / "cut.json").write_text(json.dumps(QUICK.to_dict() | {"outcomes": [{}]}))
    with pytest.raises(dj.InputError, match="not a whole report"):
        dj.Report.load(tmp_path / "cut.json")


def test_a_report_shows_in_a_notebook_as_a_small_table_of_plain_text():
    failed = dj.Outcome(name="<b>", status="failed", reason="crashed: <script>&")
    page = dj.Report("<i>", 1e-4, 1.0, (*SURE.outcomes * 10, failed))._repr_html_()
    rows = ElementTree.fromstring(page.replace("<br>", "\n")).findall("table/tbody/tr")
    assert len(rows) == 20
    assert (rows[0][0].text, rows[0][-1].text) == ("<b>", "crashed: <script>&")
    assert "11 more instances" in page
    assert "&lt;i&gt;: FAILED" in page


def test_the_performance_profile_counts_ratios_to_the_fastest():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    from dro_join.plots.profile import plot_profile

    ax = figure.subplots()
    assert plot_profile([QUICK, SURE], ax=ax) is ax

    def share(line, ratio):
        return max(y for x, y in line.get_xydata() if x <= ratio)

    quick, sure = ax.lines
    assert [share(quick, ratio) for ratio in (1, 10)] == [1 / 3, 1 / 3]
    assert [share(sure, ratio) for ratio in (1, 1.9, 2)] == [2 / 3, 2 / 3, 1]
    assert share(plot_profile(QUICK, measure="error", ax=figure.subplots()).lines[0], 1e-4) == 0.5


@pytest.mark.slow
def test_the_command_writes_its_report_and_plot(run, few, tmp_path):
    pytest.importorskip("matplotlib")
    SURE.save(tmp_path / "sure.json")
    outputs = ["--report", tmp_path / "mine.json", "--plot", tmp_path / "profile.png"]
    code, _ = run("validate", few, "--corpus", few, *outputs, "--against", tmp_path / "sure.json")
    assert code == 0
    assert len(dj.Report.load(tmp_path / "mine.json").attempted) == 5
    assert (tmp_path / "profile.png").read_bytes().startswith(b"\x89PNG")


@needs_node
@pytest.mark.slow
def test_the_external_example_passes():
    names = ["*-teaching", "join-matched-ties", "*-matched-infeasible", "fair-matched-aware", LAST]
    report = dj.assert_solver(["node", EXTERNAL], names=names, tol=1e-6)
    assert len(report.attempted) == 7


@needs_node
@pytest.mark.slow
def test_the_external_example_passes_as_the_manual_says(run, monkeypatch):
    page = (EXTERNAL.parents[1] / "validating.md").read_text(encoding="utf-8")
    claim = r"`dro-join (validate [^`]*solver\.js[^`]*)`\s+passes all (\d+) instances"
    command, count = re.search(claim, page).groups()
    monkeypatch.chdir(EXTERNAL.parents[2])
    code, text = run(*shlex.split(command))
    assert (code, f"{count} passed, 0 failed" in text) == (0, True), text
