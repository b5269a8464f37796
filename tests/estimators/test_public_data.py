"""The UCI files, as they are distributed."""

import json

import pytest

from dro_join.cli import main
from dro_join.learn.files.labels import find_classes
from dro_join.learn.files.reading import read_table
from tests.benchmarks.real_files import ADULT, arguments


@pytest.mark.slow
def test_heart_disease_from_hungary_to_cleveland(data_dir, tmp_path, capsys):
    flags = [*arguments("heart", data_dir, tmp_path), "--out", tmp_path / "m.json", "--json"]
    assert main(["fit", *map(str, flags)]) == 0
    found = json.loads(capsys.readouterr().out)
    extra = [column["name"] for column in found["columns"] if column["role"] == "auxiliary"]
    assert extra == ["ca", "slope", "thal"]
    assert found["shift"]["detected"]
    assert found["comparison"]["scores"][0]["accuracy"] > 0.7


@pytest.mark.parametrize(
    ("file", "rows", "positives"), [("adult.data", 32561, 7841), ("adult.test", 16281, 3846)]
)
def test_adult_is_read_whole(data_dir, file, rows, positives):
    table = read_table(data_dir / file, names=ADULT.split(","))
    classes = find_classes(table["income"], None)
    assert classes.shown == ("<=50K", ">50K")
    assert (len(table), classes.read(table["income"]).sum()) == (rows, positives)
