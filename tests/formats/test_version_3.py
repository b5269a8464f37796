"""Files of format version 3 must open for ever. Never write those in v3/ again; add new ones."""

import json
from pathlib import Path

import pytest

import dro_join as dj
from dro_join import proof
from dro_join.storage.documents import encode
from dro_join.storage.files import read_json
from tests.formats.test_version_1 import holds

HERE = Path(__file__).parent
NAMES = sorted(path.name for path in (HERE / "v3").glob("*.json"))
OLDER = [path for name in NAMES for path in HERE.glob(f"v[12]/{name}")]


@pytest.mark.parametrize("name", NAMES)
def test_a_file_opens_whole_and_gets_the_checkers_own_verdict(name):
    document, item = read_json(HERE / "v3" / name), dj.load(HERE / "v3" / name)
    assert document["version"] == 3
    assert proof.check(document) == dj.verify(item)
    assert dj.verify(item).valid
    del document["versions"]  # a proof of infeasibility takes those of the release that writes it
    assert holds(encode(item), document)


@pytest.mark.parametrize("path", OLDER, ids=lambda path: path.stem)
def test_an_older_file_gets_its_hints_when_it_is_saved_again(path, tmp_path):
    assert "hints" in proof.check(read_json(path)).reasons[0]
    dj.save(dj.load(path), tmp_path / "new.json")
    assert proof.check(json.loads((tmp_path / "new.json").read_text())).valid


def test_a_files_own_hints_are_the_ones_that_are_checked(tmp_path):
    document = read_json(HERE / "v3" / "solution_exact.json")
    document["hints"]["scale"] = 0.5
    (tmp_path / "poor.json").write_text(json.dumps(document))
    assert not dj.verify(dj.load(tmp_path / "poor.json")).valid
