"""Whether ``dro-join fit`` and ``fit_tables`` agree on every file that the tests make or hold.

    python -m tests.benchmarks.fronts [PYTEST ARGUMENTS]

It runs the tests, and keeps each table file that they read, with its flags and the file that it was
matched with. A file that was matched with none is matched with itself. The estimator gets the
same cells as data frames, and must give the same model and notices, or refuse as the command does.
"""

import contextlib
import hashlib
import json
import os
import re
import shutil
import sys
import tempfile
import warnings
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dro_join as dj
from dro_join.cli import build_parser, file_options
from dro_join.learn.files import reading
from dro_join.learn.files.kinds import guess_kind, is_declared_category
from dro_join.learn.fit import matching
from dro_join.learn.fit.notices import with_arguments
from dro_join.learn.fit.roles import Roles
from tests.commands.running import run

TESTS = Path(__file__).parents[1]
SIDES = "labeled", "auxiliary"
# What only a file can say: how it was read, and where or how a cell stands in it.
OF_FILES = re.compile(r", the first on \w+ \d+|(?<=read as categories): .*|, although .*")


@contextlib.contextmanager
def recording(store, cases):
    """Copy each file that is read to ``store``, and put its tables and roles in ``cases``."""
    read, match, copies = reading.read_table, matching.match_tables, {}

    def read_table(path, **given):
        table, path = read(path, **given), Path(path)
        if not (path.is_file() or path.is_dir()):  # a pipe cannot be read again
            return table
        parts = sorted(path.rglob("*.parquet")) if path.is_dir() else [path]
        copy = store / hashlib.sha1(b"".join(map(Path.read_bytes, parts))).hexdigest()
        if not copy.exists():
            (shutil.copytree if path.is_dir() else shutil.copy)(path, copy)
        copies[table.fields] = file = copy, given.get("names"), table.options
        cases.setdefault(copy, (file, file, Roles(label=table.names[-1]), _test()))
        return table

    def match_tables(labeled, auxiliary, roles):
        files = [copies.get(table.fields) for table in (labeled, auxiliary)]
        if all(files) and roles.label:
            cases[repr((files, roles))] = *files, roles, _test()
            cases.update({file[0]: None for file in files})
        return match(labeled, auxiliary, roles)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reading, "read_table", read_table)
        patch.setattr(matching, "match_tables", match_tables)
        yield


def _test():
    return os.environ.get("PYTEST_CURRENT_TEST", "held")


def flags(files, roles):
    """The flags that read the files, and those of the others that an estimator has too."""
    options, given = files[0][2], [("label", roles.label)]
    given += [(name, getattr(options, name)) for name in ("encoding", "delimiter", "decimal")]
    given += [(n, each) for n in ("missing", "not_missing") for each in getattr(options, n)]
    given += [(n, f'"{c}"') for n in ("categorical", "numeric", "ignore") for c in getattr(roles, n)]
    for side, (_, names, own) in zip(SIDES, files, strict=True):
        given += [(side, side), (f"{side}_sheet", own.sheet)]
        given += [(f"{side}_weight", getattr(roles, f"{side}_weight"))]
        given += [(f"{side}_names", name) for name in names or ()]
        given += [(f"{side}_skip_rows", f"{rows[0]}-{rows[-1]}") for rows in own.skip_rows]
    return [f"--{name.replace('_', '-')}={value}" for name, value in given if value]


def frame(table):
    """The table as a careful user would load it: numbers as numbers, and codes as text."""
    columns = {}
    for column in replace(table, options=replace(table.options, missing=())).columns.values():
        cells = pd.Series(np.array([*column.shown, None], dtype=object)[column.codes])
        doubts = []
        if is_declared_category(column):
            cells = cells.astype("category")
        elif guess_kind([column], doubts) == "number" and not doubts + column.limit_notices():
            with contextlib.suppress(dj.InputError):
                cells = column.numbers()
        columns[column.name] = cells
    return pd.DataFrame(columns)


def difference(files, roles):
    """How the two fronts differ on these files, here in the working folder; or a word for how not."""
    for side, (copy, *_) in zip(SIDES, files, strict=True):
        Path(side).symlink_to(copy)
    line = ["fit", *flags(files, roles), "--no-comparison", "--out=file.json", "--json"]
    args = build_parser().parse_args(line)
    try:
        tables = file_options.read_pair(args)
        label = tables[0][roles.label].name
        frames = list(map(frame, tables))
        weights = {
            f"{side}_weight": cells.pop(table[name].name)
            for side, table, cells in zip(SIDES, tables, frames, strict=True)
            if (name := getattr(roles, f"{side}_weight"))
        }
    except dj.InputError:
        return "unreadable"
    command = run(line)
    if "which could be classes or a number" in command.err or "if it is a class" in command.err:
        command = run([*line, "--loss=logistic"])  # as the choice of a classifier says
    ours = json.loads(Path("file.json").read_text()) if command.code < 2 else {"label": {}}
    kind = dj.DataJoinRegressor if ours["label"].get("number") else dj.DataJoinClassifier
    names = "missing", "not_missing", "categorical", "numeric", "ignore"
    estimator = kind(**{name: getattr(args, name) for name in names})
    try:
        dj.save(estimator.fit_tables(frames[0], label, frames[1], **weights), "estimator.json")
    except dj.InputError as error:
        return "refused" if command.code == 2 else f"only Python refuses: {error}"
    if command.code == 2:
        return f"only the command refuses: {command.err.splitlines()[-1]}"
    theirs = json.loads(Path("estimator.json").read_text())
    if keys := [key for key in ours if key != "value_labels" and ours[key] != theirs[key]]:
        return "; ".join(f"{k}: {str(ours[k])[:200]} against {str(theirs[k])[:200]}" for k in keys[:2])
    of_reading = {*tables[0].notices, *tables[1].notices}
    said = [with_arguments(n) for n in json.loads(command.out)["notices"] if n not in of_reading]
    one, other = ({OF_FILES.sub("", n) for n in side} for side in (said, estimator.notices_))
    return "same" if one == other else f"notices: {one - other} against {other - one}"


def main():
    cases, outcomes = {}, Counter()
    with tempfile.TemporaryDirectory() as store:
        with recording(Path(store), cases):
            folders = [str(TESTS / name) for name in ("files", "estimators", "commands")]
            pytest.main(["-q", "--no-summary", *(sys.argv[1:] or ["-m", "", *folders])])
            for held in TESTS.rglob("*.csv"):
                reading.read_table(held)
        for *files, roles, test in filter(None, cases.values()):
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                with warnings.catch_warnings(action="ignore"):
                    found = difference(files, roles)
            if " " in found:
                print(f"{test}\n    {found}", flush=True)
            outcomes["different" if " " in found else found] += 1
    print("MISSED:" if outcomes["different"] else "met:", dict(outcomes))
    return 1 if outcomes["different"] else 0


if __name__ == "__main__":
    sys.exit(main())
