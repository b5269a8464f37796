"""Stata, SPSS, R, Parquet, workbooks and compressed files."""

import bz2
import gzip
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dro_join.errors import InputError
from dro_join.learn.files import grids
from dro_join.learn.files.grids import ReadOptions
from dro_join.learn.files.kinds import is_declared_category
from dro_join.learn.files.reading import read_table
from tests.core.marks import first_is_quick
from tests.files.households import A, L, assert_same, said, with_column

R_FILES = Path(__file__).parent / "r"
SEXES = {1: "Male", 2: "Female"}


def write_labelled(table, name, **about):
    pyreadstat = pytest.importorskip("pyreadstat")
    (pyreadstat.write_dta if name.endswith("dta") else pyreadstat.write_sav)(table, name, **about)
    return name


@first_is_quick("version", [114, 117, 118])
def test_stata(matched, version):
    pytest.importorskip("pyreadstat")
    L.astype({"region": "category"}).to_stata("l.dta", write_index=False, version=version)
    found = matched("l.dta", A)
    assert_same(found, matched(L, A))
    assert found.notices == ()


@first_is_quick("name", ["l.dta", "l.sav"])
def test_value_labels_meet_words_or_codes_in_the_other_file(matched, name):
    labels = {"sex": SEXES, "owns": {1: "yes", 2: "no"}, "age": {18: "18 or younger"}}
    coded = L.assign(owns=np.where(L.owns == "yes", 1, 2))
    write_labelled(coded, name, variable_value_labels=labels)
    words = A.assign(sex=A.sex.map(SEXES))
    clean = matched(L.assign(sex=L.sex.map(SEXES)), words)
    for right, flags in ((words, ""), (A, ""), (A, "--positive 1"), (A, "--positive yes")):
        assert_same(matched(name, right, flags), clean)
    assert_same(matched(name, A, "--numeric sex"), matched(L, A))


def test_labels_decide_where_two_files_code_them_differently(matched):
    write_labelled(L, "l.sav", variable_value_labels={"sex": SEXES})
    write_labelled(
        A.assign(sex=2 - A.sex), "a.sav", variable_value_labels={"sex": {1: "Male", 0: "Female"}}
    )
    assert list(matched("l.sav", "a.sav").auxiliary.sex) == list(A.sex.map(SEXES))


def test_declared_missing_values(matched):
    clean = matched(L.assign(age=L.age.mask(L.index < 2)), A)
    coded = L.assign(age=[-8, 0, *L.age[2:]])
    write_labelled(coded, "l.sav", missing_ranges={"age": [{"lo": -9, "hi": -1}, 0]}, compress=True)
    tagged = L.assign(age=["a", "b", *L.age[2:]])
    write_labelled(tagged, "l.dta", missing_user_values={"age": ["a", "b"]})
    for name in ("l.sav", "l.dta"):
        assert_same(matched(name, A), clean)
    write_labelled(coded, "l.sav", variable_value_labels={"age": {0: "Refused"}})
    assert "--missing age=0" in said(matched("l.sav", A))


@first_is_quick("name", ["survey.rds", "two.RData"])
def test_r(name):
    pytest.importorskip("rdata")
    table = read_table(R_FILES / name, options=ReadOptions(sheet="survey"))
    np.testing.assert_array_equal(table["age"].numbers(), [31, np.nan, 45, 52])
    np.testing.assert_array_equal(table["row"].numbers(), [1, 2, 3, 4])
    np.testing.assert_array_equal(table["income"].numbers(), [1500.5, np.nan, 900, np.nan])
    words = {
        "Unnamed: 0": ["ann", "bo", "cy", "di"],
        "job": ["11", "20", None, "11"],
        "region": ["NA", None, "São Paulo", "EU"],
        "insured": ["True", "False", None, "True"],
        "sex": ["Male", "Female", None, "Female"],
    }
    assert {name: list(table[name].categories([])) for name in words} == words
    assert [name for name in table.names if is_declared_category(table[name])] == ["job", "sex"]
    assert table["seen"].is_dates


def test_an_r_file_of_several_frames_or_of_too_many_rows():
    pytest.importorskip("rdata")
    assert read_table(R_FILES / "two.RData", options=ReadOptions(sheet="other")).names == ("x",)
    with pytest.raises(InputError, match=r"'survey', 'other'\. Name one with --sheet"):
        read_table(R_FILES / "two.RData")
    with pytest.raises(InputError, match="1,000,000,000 cells, past the limit"):
        read_table(R_FILES / "billion.rds")


@first_is_quick("codes", [["250.0", "250.00", "038.1"], [11, 20, 31], ["NA", "EU", None]])
def test_parquet_categories(matched, codes):
    pytest.importorskip("pyarrow")
    for table, name in zip(with_column("code", codes), ("l.parquet", "a.parquet"), strict=True):
        table.astype({"code": "category"}).to_parquet(name)
    expected = [code and str(code) for code in codes]
    assert list(matched("l.parquet", "a.parquet").labeled.code[:3]) == expected


@first_is_quick("name", [None, "person"])
def test_pandas_index_is_no_predictor(matched, name):
    pytest.importorskip("pyarrow")
    A.set_axis(pd.Index(A.index.to_numpy() * 7919 % 100003, name=name)).to_parquet("a.parquet")
    assert_same(matched(L, "a.parquet"), matched(L, A))
    A.set_index("region").to_parquet("a.parquet")
    assert_same(matched(L, "a.parquet"), matched(L, A))


def test_a_parquet_folder(matched):
    pytest.importorskip("pyarrow")
    A.to_parquet("parts", partition_cols=["region"], index=False)
    Path("parts/_SUCCESS").touch()
    assert_same(matched(L, "parts"), matched(L, A.sort_values("region", kind="stable")))
    with pytest.raises(InputError, match=r"is a folder, but not of Parquet files.*'a\.csv'"):
        matched(L, ".")


@first_is_quick("place", ["XFD1", "XFD7", "XFD5000"])
def test_a_stray_cell_in_a_workbook(matched, place):
    pytest.importorskip("openpyxl")
    with pd.ExcelWriter("l.xlsx", engine="openpyxl") as book:
        L.to_excel(book, sheet_name="Data", index=False)
        book.sheets["Data"][place] = "check this"
    found = matched("l.xlsx", A)
    assert_same(found, matched(L, A))
    assert found.notices == (
        f"l.xlsx: skipped 1 cell far from the table, starting with 'check this' in {place}.",
    )


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress])
def test_compressed_text(matched, pack):
    Path("l.packed").write_bytes(pack(L.to_csv(index=False).encode()))
    assert_same(matched("l.packed", A), matched(L, A))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\xd0\xcf\x11\xe0\xa1\xb1", r"an old \(\.xls\)"),
        (b"\0" * 12 + b"\xc2\xea\x81\x60", "a SAS file"),
        (b'[{"age": 31, "sex": 1},\n{"age": 4, "sex": 2}]', "is JSON"),
        (b"<html><table><tr>", "an HTML"),
        (b"PAR1 and no more", "not a complete Parquet file|pyarrow"),
        (b"$FL2@(#) SPSS DATA FILE", "not a complete SPSS file|pyreadstat"),
        (b"<stata_dta><header>", "not a complete Stata file|pyreadstat"),
        (gzip.compress(b"a,b\n1,2\n", mtime=0)[:-9], "truncated"),
        (b"age:sex\n31:1\n4:2\n", "read as one column.*--delimiter"),
    ],
)
def test_an_error_names_the_true_cause(tmp_path, content, cause):
    (tmp_path / "t").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_table(tmp_path / "t")["sex"]


def test_a_zip_archive_is_not_called_a_damaged_workbook(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("survey.csv", "a,b\n1,2\n")
    with pytest.raises(InputError, match=r"zip archive.*'survey\.csv'\. Unpack it"):
        read_table(tmp_path / "t.zip")


@pytest.mark.parametrize("way", ["dictionary", "prefixes", "list", "fixed", "gzip", "zsav"])
def test_the_limit_counts_unpacked_bytes(tmp_path, monkeypatch, way):
    pa, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    path, texts = str(tmp_path / "t"), ["x" * 200] * 500
    if way == "gzip":
        Path(path).write_bytes(gzip.compress("\n".join(["v", *texts]).encode()))
    elif way == "zsav":
        write_labelled(pd.DataFrame({"v": texts}), path, compress=True)
    else:
        column = {"list": [[text] for text in texts], "fixed": pa.array(texts, pa.binary(200))}
        prefixes = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}
        table = pa.table({"v": column.get(way, texts)})
        parquet.write_table(table, path, **(prefixes if way == "prefixes" else {}))
    monkeypatch.setattr(grids, "MAX_BYTES", 50_000)
    assert Path(path).stat().st_size < 5000
    with pytest.raises(InputError, match=r"past the limit.*--large"):
        read_table(path)
    assert len(read_table(path, options=ReadOptions(large=True))) == 500
