import shutil

import numpy as np
import pytest

import dro_join as dj
from dro_join.experiments.adult import adult_split, load_adult
from dro_join.experiments.datasets import load_data, paper_split, synthetic_split
from tests.experiments import tables


@pytest.mark.parametrize("name", ["heart", "ionosphere"])
def test_openml_and_the_uci_file_give_the_same_numbers(name, made_up, monkeypatch):
    monkeypatch.setattr("sklearn.datasets.fetch_openml", tables.fetch_openml)
    for fetched, read in zip(load_data(name), load_data(name, made_up), strict=True):
        assert np.allclose(fetched, read, atol=1e-12)


def test_openml_and_the_adult_files_give_the_same_rows(made_up, monkeypatch):
    monkeypatch.setattr("sklearn.datasets.fetch_openml", tables.fetch_openml)
    fetched, read = load_adult(columns="household"), load_adult(made_up, columns="household")
    assert read.x.shape == (3000, 5 + 1 + 2 + 3)
    assert all(np.array_equal(getattr(fetched, k), getattr(read, k)) for k in "xay")
    assert np.array_equal(read.y > 0, tables.adult()[14] == ">50K")
    assert np.array_equal(read.a[:, 0], tables.adult()[9] == "Male")


def test_with_no_folder_and_no_network_the_remedy_is_named():
    with pytest.raises(dj.InputError, match=r"OpenML.*no route.*ionosphere\.data.*--data-dir"):
        load_data("ionosphere")


DAMAGE = {
    "No columns": lambda text: "",
    "has the label nan": lambda text: text[:-40],
    "row 1 has the label 'class'": lambda text: "a," * 34 + "class\n" + text,
    "1 columns, not 35": lambda text: text.replace(",", ";"),
    "could not convert": lambda text: "x" + text,
    "only 20 rows": lambda text: "".join(text.splitlines(True)[:20]),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_damaged_file_is_refused(message, made_up, tmp_path):
    text = (made_up / "ionosphere.data").read_text()
    (tmp_path / "ionosphere.data").write_text(DAMAGE[message](text))
    with pytest.raises(dj.InputError, match=message):
        paper_split("IO-4", 0, tmp_path)


def test_half_of_adult_is_not_taken_for_the_whole(made_up, tmp_path):
    shutil.copy(made_up / "adult.data", tmp_path)
    with pytest.raises(dj.InputError, match=r"adult\.test"):
        load_adult(tmp_path)


@pytest.mark.parametrize(("as_coded", "labeled", "kappa"), [(False, 25, 2.5), (True, 20, 5)])
def test_the_tables_share_exactly_the_overlap(as_coded, labeled, kappa):
    split = paper_split("BC-5", 0, as_coded=as_coded)
    left, right = split.problem.auxiliary, split.problem.labeled
    assert (len(right.x), right.kappa, len(split.test.y)) == (labeled, kappa, 171)
    assert len(left.x) + len(right.x) - 5 == len(split.train.y) == 398
    assert np.array_equal(left.x[:5], split.overlap.x)
    assert np.array_equal(right.x[-5:], split.overlap.x)


@pytest.mark.parametrize("sign", [-1, 1])
def test_the_synthetic_test_rows_are_mostly_of_group_2(sign):
    test = synthetic_split(0, sign=sign).test
    assert test.y @ test.a / len(test.y) == pytest.approx(np.full(8, sign * 10 / 11), abs=0.05)


def test_the_adult_split_is_seeded_and_leaves_no_row_out(made_up):
    def split(seed):
        return adult_split(seed, auxiliary_rows=300, labeled_rows=100, data_dir=made_up)

    one = split(1)
    parts = one.auxiliary, one.labeled, one.test
    assert [len(part.y) for part in parts] == [300, 100, 2600]
    assert sorted(np.vstack([p.x for p in parts]).tolist()) == sorted(
        load_adult(made_up).x.tolist()
    )
    assert np.array_equal(one.problem.auxiliary.a, one.auxiliary.a)
    assert np.array_equal(one.labeled.x, split(1).problem.labeled.x)
    assert not np.array_equal(one.labeled.x, split(2).labeled.x)
    with pytest.raises(dj.InputError, match="too few"):
        adult_split(0, auxiliary_rows=2900, data_dir=made_up)


def test_the_public_files_have_their_published_counts(data_dir):
    rows = load_adult(data_dir)
    assert (rows.x.shape, (rows.y > 0).sum(), rows.a.sum()) == ((48842, 20), 11687, 32650)
    for name, shape, positives in (("ionosphere", (351, 34), 225), ("heart", (303, 13), 139)):
        x, y = load_data(name, data_dir)
        assert (x.shape, (y > 0).sum()) == (shape, positives)
