"""Whether ``dro-join fit`` and ``fit_tables`` agree on every file that the tests make or hold.

    python -m tests.benchmarks.fronts [PYTEST ARGUMENTS]

It runs the tests, and keeps each table file that they read, with its flags and the file that it was
matched with. A file that was matched with none is matched with itself. The estimator gets the
same cells as data frames, and must give the same model and notices, or refuse as the command does.
Only the order of classes may differ, since an estimator's is scikit-learn's.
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
from dro_join.learn.files.grids import Declared
from dro_join.learn.files.kinds import guess_kind, is_declared_category
from dro_join.learn.fit import matching
from dro_join.learn.fit.notices import with_arguments
from dro_join.learn.fit.roles import Roles
from tests.commands.running import run

TESTS = Path(__file__).parents[1]
SIDES = "labeled", "auxiliary"
# What only a file can say: how it was read, and where or how a cell stands in it.
OF_FILES = re.compile(
    r", the first on \w+ \d+|(?<=read as categories): .*|, although .*|^In .* '1.0' joined .*"
)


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
        if all(files) and roles.label and roles.label in labeled:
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
    given += [
        (n, f'"{c}"') for n in ("categorical", "numeric", "ignore") for c in getattr(roles, n)
    ]
    for side, (_, names, own) in zip(SIDES, files, strict=True):
        given += [(side, side), (f"{side}_sheet", own.sheet)]
        given += [(f"{side}_weight", getattr(roles, f"{side}_weight"))]
        given += [(f"{side}_names", name) for name in names or ()]
        given += [(f"{side}_skip_rows", f"{rows[0]}-{rows[-1]}") for rows in own.skip_rows]
    return [f"--{name.replace('_', '-')}={value}" for name, value in given if value]


def frame(table, other, roles):
    """The table as a careful user would load it: numbers as numbers, and codes as text."""
    columns = {}
    for column in replace(table, options=replace(table.options, missing=())).columns.values():
        column = column.knowing(map(str, other[column.name].values if column.name in other else ()))
        doubts, cells = [], np.array([*column.shown, None], dtype=object)[column.codes]
        named = column.name in (*roles.categorical, roles.label)
        codes = any(len(str(v)) > 15 and str(v).isdigit() for v in column.values) or (
            named and any(re.search(r"\.(00|\d{3})$", str(v)) for v in column.values)
        )
        if (
            is_declared_category(column) or column.value_labels
        ) and column.name not in roles.numeric:
            cells = pd.Categorical(cells)
        elif column.name in roles.numeric or guess_kind([column], doubts) == "number":
            with contextlib.suppress(dj.InputError):
                cells = cells if doubts or codes or column.limit_notices() else column.numbers()
        columns[column.name] = cells
    return pd.DataFrame(columns)


def is_beyond_frames(column):
    """Whether a column is pandas' index, or has labels for only some of its numbers."""
    partly = column.field.value_labels and not column.is_labelled
    return bool(partly) or column.field.declared is Declared.INDEX


def by_class(document):
    """The model file, with its classes in order of name."""
    label = document["label"]
    if "classes" in label:
        ordered = sorted(zip(label.pop("classes"), document["models"], strict=True))
        return document | {"models": dict(ordered)}
    if label.get("negative", []) > label.get("positive", []):
        label["negative"], label["positive"] = label["positive"], label["negative"]
        document["theta"] = [-each for each in document["theta"]]
        document["intercept"], document["user_intercept"] = (
            -document["intercept"],
            -document["user_intercept"],
        )
        document["calibration"]["offset"] *= -1
        for term in document["coefficients"]:
            term.update(coefficient=-term["coefficient"], scaled=-term["scaled"])
    return document


def read(path):
    """The model file to nine places, less what the frames' own labels or the estimator add."""
    document = json.loads(Path(path).read_text(), parse_float=lambda text: round(float(text), 9))
    return by_class(document | {"value_labels": None, "estimator": None})


def difference(files, roles):
    """How the fronts differ on these files, here in the working folder; or a word for how not."""
    for side, (copy, *_) in zip(SIDES, files, strict=True):
        Path(side).symlink_to(copy)
    line = ["fit", *flags(files, roles), "--no-comparison", "--out=file.json", "--json"]
    args = build_parser().parse_args(line)
    tables = matching.with_shared_value_labels(*file_options.read_pair(args))
    if any(is_beyond_frames(column) for table in tables for column in table.columns.values()):
        return "frameless"
    frames = frame(*tables, roles), frame(*tables[::-1], roles)
    label = tables[0][roles.label].name
    weights = {
        f"{side}_weight": cells.pop(table[name].name)
        for side, table, cells in zip(SIDES, tables, frames, strict=True)
        if (name := getattr(roles, f"{side}_weight"))
    }
    y = frames[0][label].dropna()
    number = y.dtype.kind == "f" and (y.nunique() > 20 or (y % 1).any())
    command = run([*line, "--loss=huber" if number else "--loss=logistic"])
    names = "missing", "not_missing", "categorical", "numeric", "ignore"
    kind = dj.DataJoinRegressor if number else dj.DataJoinClassifier
    estimator = kind(**{name: getattr(args, name) for name in names})
    try:
        dj.save(estimator.fit_tables(frames[0], label, frames[1], **weights), "estimator.json")
    except dj.InputError as error:
        return "refused" if command.code == 2 else f"only Python refuses: {error}"
    if command.code == 2:
        return f"only the command refuses: {command.err.splitlines()[-1]}"
    ours, theirs = read("file.json"), read("estimator.json")
    if key := next((key for key in ours if ours[key] != theirs[key]), None):
        return f"{key}: {ours[key]} against {theirs[key]}"
    of_reading = {*tables[0].notices, *tables[1].notices}
    said = [with_arguments(n) for n in json.loads(command.out)["notices"] if n not in of_reading]
    one, other = ({OF_FILES.sub("", n) for n in side} - {""} for side in (said, estimator.notices_))
    return "same" if one == other else f"notices: {one - other} against {other - one}"


def main():
    cases, outcomes = {}, Counter()
    os.environ.pop("DRO_JOIN_DATA", None)  # the public files are not the tests' own, and are large
    with tempfile.TemporaryDirectory() as store:
        with recording(Path(store), cases):
            folders = [str(TESTS / name) for name in ("files", "estimators", "commands")]
            pytest.main(["-q", "--disable-warnings", *(sys.argv[1:] or ["-m", "", *folders])])
            for held in TESTS.rglob("*.csv"):
                reading.read_table(held)
        warnings.simplefilter("ignore")
        for *files, roles, test in filter(None, cases.values()):
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                found = difference(files, roles)
            if " " in found:
                print(f"{test}\n    {found}", flush=True)
            outcomes["different" if " " in found else found] += 1
    print("MISSED:" if outcomes["different"] else "met:", dict(outcomes))
    return 1 if outcomes["different"] else 0


if __name__ == "__main__":
    sys.exit(main())
