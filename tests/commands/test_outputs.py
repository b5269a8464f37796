"""No output is lost, cut short in silence, or written over something else."""

import bz2
import gzip
import io
import json
import os
import re
import shutil
import signal
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

import dro_join as dj
from dro_join.cli import main
from dro_join.storage import files
from tests.commands.running import MODEL_V1, run, start
from tests.files.people import auxiliary, labeled

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's devices and limits")

FIT = "fit --labeled l.csv --auxiliary a.csv --label ill --validation l.csv"
SOLVE = "solve problem.json --slack 0.1 --solver fast"
PREDICT = "predict model.json new.csv"
MODEL = dj.Model([1.0, 2.0], 0.5)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(MODEL_V1, "model.json")
    Path("new.csv").write_text("dose,site,level\n" + "3,north,0.5\n1,south,1\n" * 500)
    labeled(16).to_csv("l.csv", index=False)
    auxiliary(16).to_csv("a.csv", index=False)
    left = dj.Auxiliary(x=[-1, 0, 1], a=[-1, 0.5, 1])
    dj.save(dj.JoinProblem(left, dj.Labeled(x=[-2, 2], y=[-1, 1], kappa=4)), "problem.json")


class Disk(io.RawIOBase):
    """It takes a part of each write, as an unbuffered file may, until it has no room."""

    def __init__(self, room):
        self.room, self.content = room, b""

    def writable(self):
        return True

    def write(self, data):
        part = bytes(data[: min(1000, self.room - len(self.content))])
        if not part:
            raise OSError(28, "No space left on device")
        self.content += part
        return len(part)


@pytest.mark.parametrize("line", [PREDICT, f"{PREDICT} --json"])
def test_short_writes_are_finished_or_reported(line, monkeypatch, capsys):
    whole = run(line).out.encode()
    for room, code in ((10**6, 0), (5000, 2)):
        disk = Disk(room)
        monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(disk, write_through=True))
        assert main(line.split()) == code
        assert disk.content == whole[:room]
    assert "Standard output is incomplete: No space" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("unbuffered", ["1", ""])
def test_a_real_file_that_cannot_grow(unbuffered):
    limit = "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (4096, 4096))"
    with open("out.csv", "w") as out:
        done = start(PREDICT, first=limit, variables={"PYTHONUNBUFFERED": unbuffered}, stdout=out)
    assert done.returncode == 2
    assert done.stderr.endswith("Standard output is incomplete: File too large.\n")


@pytest.mark.parametrize(
    "line",
    [SOLVE, f"{SOLVE} --json", f"{FIT} --rows", "worst-case problem.json given.json --slack 0.1"],
)
def test_files_are_written_though_the_pipe_is_closed(line):
    dj.save(MODEL, "given.json")
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe, redirect_stdout(pipe), redirect_stderr(pipe):
        assert main([*line.split(), "--out", "out.json"]) == 1
    assert run("verify out.json").code == 0


def test_an_open_descriptor_is_appended_to():
    Path("log").write_text("before\n")
    with open("log", "a") as log:
        os.symlink(f"/dev/fd/{log.fileno()}", "stdout")  # as /dev/stdout is
        assert run(f"{PREDICT} --out stdout").code == 0
        dj.save(MODEL, f"/proc/self/fd/{log.fileno()}")
    before, rest = Path("log").read_text().split(run(PREDICT).out)
    assert (before, json.loads(rest)["theta"]) == ("before\n", [1, 2])


@pytest.mark.slow
def test_standard_output_is_appended_to():
    Path("log").write_text("before\n")
    with open("log", "a") as log:
        assert start(f"{PREDICT} --out /dev/stdout", stdout=log).returncode == 0
    assert Path("log").read_text() == "before\n" + run(PREDICT).out


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        ("--out locked/m.json", "no such file can be made in .*locked"),
        ("--out m.json --report locked/r.html", "no such file can be made"),
        ("--out " + "m" * 300, "name too long"),
        ("--out twin", "also an input"),
        ("--out m.json --report ./m.json", "another output"),
    ],
)
def test_outputs_are_checked_before_any_work(outputs, message, monkeypatch):
    def touch(path, **_):  # permissions do not bind the superuser
        if path.parent.name == "locked":
            raise PermissionError(13, "Permission denied")

    os.mkdir("locked")
    os.link("l.csv", "twin")
    monkeypatch.setattr(Path, "touch", touch)
    result = run(f"{FIT} {outputs}")
    assert (result.code, result.out) == (2, "")
    assert re.search(message, result.err)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_fatal_signal_leaves_no_temporary_file(name):
    Path("old").write_text("before")
    present, number = set(os.listdir()), int(getattr(signal, name))
    first = f"import signal; signal.signal({number}, signal.SIG_DFL); "
    first += f"os.fsync = lambda _: signal.raise_signal({number})"
    assert start(f"{PREDICT} --out old", first=first).returncode == -number
    assert (set(os.listdir()), Path("old").read_text()) == (present, "before")


def test_control_characters_do_not_reach_the_terminal():
    odd = "\x1b]0;title\x07\x9b2J\u202e"
    Path("odd.csv").write_text(f"id,dose,site\n{odd},3,{odd}\n" + "a,1,north\n" * 40)
    labeled(16).rename(columns={"age": odd}).to_csv(f"l{odd}.csv", index=False)
    for line in (
        "predict model.json odd.csv",
        f"predict model.json absent{odd}",
        f"inspect --labeled l{odd}.csv --auxiliary a.csv",
    ):
        result = run(line)
        assert "title" in result.out + result.err
        assert (result.out + result.err).replace("\n", "").isprintable()
    run("predict model.json odd.csv --out kept.csv")
    assert odd in Path("kept.csv").read_text()


def test_a_repeated_flag_says_which_value_it_drops():
    result = run(f"{PREDICT} --out first.csv --out second.csv")
    assert "--out takes one value: second.csv is used, not first.csv" in result.err
    assert "takes one value" not in run(f"{PREDICT} --keep dose --keep site").err


@pytest.mark.parametrize("name", ["a", "a.gz", "a.txt", "a.csv.json", "slack-0.1", "a.model"])
def test_any_name_holds_json(name):
    dj.save(MODEL, name)
    assert dj.load(name).intercept == 0.5


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress])
def test_the_limit_on_json_counts_unpacked_bytes(pack, monkeypatch):
    monkeypatch.setattr(files, "MAX_JSON_BYTES", 5000)
    Path("big").write_bytes(pack(Path("problem.json").read_bytes() + b" " * 5000))
    with pytest.raises(dj.InputError, match=r"past the limit.*DRO_JOIN_LARGE"):
        dj.load("big")
    monkeypatch.setenv("DRO_JOIN_LARGE", "1")
    assert isinstance(dj.load("big"), dj.JoinProblem)
