"""Values that a format stores otherwise than it shows them."""

import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dro_join.errors import InputError
from dro_join.learn.files.grids import ReadOptions
from dro_join.learn.files.kinds import is_declared_category
from dro_join.learn.files.labels import Classes, find_classes
from dro_join.learn.files.reading import frame_table, read_table
from tests.core.marks import first_is_quick
from tests.files.households import A, L, assert_same, with_column

openpyxl, pyreadstat = pytest.importorskip("openpyxl"), pytest.importorskip("pyreadstat")
pytest.importorskip("pyarrow")
pytest.importorskip("rdata")
pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
R_FILES = Path(__file__).parent / "r"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_r_classes():
    table = read_table(R_FILES / "classes.rds")
    np.testing.assert_array_equal(table["big"].numbers(), [3e9, -5, np.nan, 7])
    assert list(table["key"].content) == [2**53 + 1, 2**53, "", 0]
    assert list(table["grade"].categories([])) == ["low", "high", None, "low"]
    assert list(table["seen"].content[1:3]) == ["2024-01-31T10:30:01", ""]
    (notice,) = table.notices
    assert re.search("'stay' has the class 'difftime'.*in 'weeks'", notice)


def test_two_r_columns_of_one_name():
    with pytest.raises(InputError, match="names columns alike: 'x'"):
        read_table(R_FILES / "twice.rds")


def test_r_text_in_a_code_page():
    with (
        pytest.warns(UserWarning, match="decoding"),
        pytest.raises(InputError, match=r"'town' is not Unicode.*--encoding"),
    ):
        read_table(R_FILES / "cp1251.rds")
    table = read_table(R_FILES / "cp1251.rds", options=ReadOptions(encoding="cp1251"))
    assert table["town"].values == ["Москва"]


@pytest.mark.parametrize("write", [pyreadstat.write_dta, pyreadstat.write_sav])
def test_two_codes_with_one_label(write):
    labels = {"county": {1: "Lake", 2: "lake", 3: "Cook"}}
    write(pd.DataFrame({"county": [1, 2, 3]}), "t", variable_value_labels=labels)
    column = read_table("t")["county"]
    assert list(column.categories([])) == ["Lake (1)", "lake (2)", "Cook"]
    # A model that has one level for both still reads them.
    assert list(column.categories(["Cook", "Lake"])) == ["Lake", "Lake", "Cook"]
    assert list(Classes("county", (("Cook",), ("Lake",))).read(column)) == [1, 1, 0]
    for named, positive in (("Lake", ("Lake (1)", "lake (2)")), ("2", ("lake (2)",))):
        assert find_classes(column, named).positive == positive
    for mark, left in (("Lake", [3]), ("Lake (1)", [2, 3]), ("2", [1, 3])):
        assert read_table("t", options=ReadOptions(missing=(mark,)))["county"].values == left


@pytest.mark.parametrize(
    ("name", "display", "count", "shown"),
    [
        ("t.dta", "%tdDD/NN/CCYY", 21915, "2020-01-01"),
        ("t.dta", "%-dD_m_Y", -1, "1959-12-31"),
        ("t.dta", "%tcHH:MM", 86_461_000, "1960-01-02T00:01:01"),
        ("t.dta", "%tw", 52 * 61 + 1, "2021-01-08"),
        ("t.dta", "%tmMon_CCYY", 722, "2020-03-01"),
        ("t.dta", "%tq", 241, "2020-04-01"),
        ("t.dta", "%th", 121, "2020-07-01"),
        ("t.sav", "EDATE10", 86_400, "1582-10-15"),
        ("t.sav", "MOYR8", 18 * 86_400, "1582-11-01"),
        ("t.sav", "DATETIME23.2", 61, "1582-10-14T00:01:01"),
        ("t.sav", "TIME8", 90_061, "25:01:01"),
    ],
)
def test_dates_in_every_display_format(name, display, count, shown):
    write = pyreadstat.write_dta if name == "t.dta" else pyreadstat.write_sav
    write(pd.DataFrame({"seen": [count, np.nan]}), name, variable_format={"seen": display})
    column = read_table(name)["seen"]
    assert column.is_dates
    assert list(column.content) == [shown, ""]


@first_is_quick("name", ["l.sav", "l.parquet"])
def test_one_date_past_the_year_9999(matched, name):
    seconds = np.array([86_400 * 10**7, *[86_400 * 160_000] * (len(L) - 1)])
    pyreadstat.write_sav(L.assign(seen=seconds), "l.sav", variable_format={"seen": "DATE11"})
    L.assign(seen=seconds.astype("M8[s]")).to_parquet("l.parquet")
    assert_same(matched(name, A), matched(L, A))
    assert read_table(name)["seen"].is_dates


@pytest.mark.parametrize("version", [114, 117, 118])
def test_stata_takes_an_encoding_unless_it_is_unicode(version):
    stored = "Москва" if version == 118 else "Москва".encode("cp1251").decode("latin-1")
    pd.DataFrame({"town": [stored]}).to_stata("t.dta", write_index=False, version=version)
    table = read_table("t.dta", options=ReadOptions(encoding="windows_1251"))
    assert table["town"].values == ["Москва"]


@first_is_quick("values", [["01234", "90210"], [7, 2020], [1.5, 2.0], ["a/b é", "NA"]])
def test_a_partition_is_read_as_the_column_was(matched, values):
    left, right = with_column("part", values)
    right = right.infer_objects().sort_values("part", key=lambda v: v.astype(str), kind="stable")
    right.to_parquet("whole.parquet", index=False)
    right.to_parquet("parts", partition_cols=["part"], index=False)
    whole, parts = (matched(left, name).auxiliary for name in ("whole.parquet", "parts"))
    pd.testing.assert_frame_equal(
        *(t.sort_values(list(t), ignore_index=True) for t in (whole, parts))
    )


def test_merged_cells_hold_their_value_throughout(matched):
    rows = L.sort_values(["region", "sex"])
    with pd.ExcelWriter("l.xlsx", engine="openpyxl") as book:
        rows.set_index(["region", "sex", "age"]).to_excel(book, sheet_name="Data", startrow=2)
        sheet = book.sheets["Data"]
        for place, text in (("A1:E2", "Households"), ("A64:E64", "Asked in the spring")):
            sheet[place.split(":")[0]] = text
            sheet.merge_cells(place)
    assert len(openpyxl.load_workbook("l.xlsx").active.merged_cells.ranges) > 8
    assert_same(matched("l.xlsx", A), matched(rows, A))
    assert len(read_table("l.xlsx")) == len(L)


def test_a_cell_merged_across_a_row():
    book = openpyxl.Workbook()
    for row in (["k", "a", "b"], [1, 2, 3], [2, 7], ["Abroad"], [3, 4, 5]):
        book.active.append(row)
    book.active.merge_cells("B3:C3")
    book.active.merge_cells("A4:C4")
    book.save("t.xlsx")
    np.testing.assert_array_equal(read_table("t.xlsx")["b"].numbers(), [3, 7, np.nan, 5])


def workbook_of_formulas(table, results, *, stale=True):
    """Save ``table`` as a.xlsx, with these stored results for its formulas in turn."""
    table.to_excel("plain.xlsx", index=False, engine="openpyxl")
    results = iter(np.resize(results, len(table)))
    with zipfile.ZipFile("plain.xlsx") as old, zipfile.ZipFile("a.xlsx", "w") as new:
        for name in old.namelist():
            xml = old.read(name).decode()
            xml = re.sub(r"</f><v ?(/|></v)>", lambda _: f"</f><v>{next(results)}</v>", xml)
            new.writestr(name, xml if stale else xml.replace('fullCalcOnLoad="1"', ""))
    return "a.xlsx"


@first_is_quick("result", ["", "0"])
def test_formulas_that_were_never_computed(matched, result):
    name = workbook_of_formulas(A.assign(share="=E2/D2"), [result])
    with pytest.raises(InputError, match=r"'share', row 2.*never computed"):
        matched(L, name)
    assert_same(matched(L, name, "--ignore share"), matched(L, A))
    total = pd.DataFrame({"age": ["Total"], "income": ["=SUM(D2:D81)"]})
    assert_same(matched(L, workbook_of_formulas(pd.concat([A, total]), [result])), matched(L, A))


@pytest.mark.parametrize(("results", "stale"), [([0, 1.5], True), ([0, 0], False)])
def test_formulas_that_came_to_zero(results, stale):
    name = workbook_of_formulas(A.assign(share="=E2/D2"), results, stale=stale)
    assert list(read_table(name)["share"].numbers()[:2]) == results


@pytest.mark.parametrize("backend", [None, "numpy_nullable", "pyarrow"])
def test_a_frame_is_read_as_its_parquet_file(backend):
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None, 3], dtype="Int64"),
            "key": [2**60, 2**60 + 1, 5],
            "share": [0.5, np.nan, np.inf],
            "ok": [True, False, True],
            "region": ["NA", None, " EU"],
            "grade": pd.Categorical(["b", None, "a"]),
            "seen": pd.to_datetime(["2024-01-31 10:30", None, "2024-02-01 00:00"]),
            "ticked": [["a", "b"], None, []],
        }
    )
    frame.to_parquet("t")
    frame = pd.read_parquet("t", dtype_backend=backend) if backend else frame
    expected = {
        "count": [1, "", 3],
        "key": [2**60, 2**60 + 1, 5],
        "share": [0.5, "", np.inf],
        "ok": ["True", "False", "True"],
        "region": ["NA", "", "EU"],
        "grade": ["b", "", "a"],
        "seen": ["2024-01-31T10:30:00", "", "2024-02-01T00:00:00"],
        "ticked": ["['a', 'b']", "", "[]"],
    }
    for table in (read_table("t"), frame_table(frame, "X")):
        assert {name: list(table[name].content) for name in table.names} == expected
        assert [name for name in table.names if is_declared_category(table[name])] == ["grade"]
        assert table["region"].values == ["NA", "EU"]
        with pytest.raises(InputError, match="'share', row 3: 'inf' is not a finite number"):
            table["share"].numbers()
