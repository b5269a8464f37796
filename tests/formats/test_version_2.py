"""Files of format version 2 must open for ever. Never write those in v2/ again; add new ones."""

from pathlib import Path

import pytest

import dro_join as dj
from dro_join.storage.documents import encode
from dro_join.storage.files import read_json
from tests.formats.test_version_1 import holds

V2 = Path(__file__).parent / "v2"
# Each file's value, and the keys of version 2 that its evidence has.
FILES = {
    "solution_support": (0.643917, ["a_move", "ridge", "mu"]),
    "solution_splits": (0.666662, ["splits"]),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_opens_whole_and_proves_its_value(name):
    (value, keys), document = FILES[name], read_json(V2 / f"{name}.json")
    solution = dj.load(V2 / f"{name}.json")
    assert document.pop("version") == 2
    assert set(keys) <= {*document["witness"][0], *document["sides"][0]}
    assert holds(encode(solution), document)
    checked = dj.verify(solution)
    assert checked.valid
    assert (checked.lower, checked.upper) == pytest.approx((value, value), abs=2e-6)


def test_a_plain_solution_has_no_key_of_version_2():
    document = encode(dj.load(V2.parent / "v1" / "solution_exact.json"))
    assert not {"loss", "l1", "l2", "constraints", "support"} & set(document["problem"])
    assert not {"a_move", "ridge", "mu", "splits"} & {
        *document["witness"][0],
        *document["sides"][0],
    }
