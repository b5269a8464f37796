"""However a table was saved, it reads as the clean file does, or the error names the cause."""

import unicodedata

import numpy as np
import pandas as pd
import pytest

from dro_join.errors import InputError
from dro_join.learn.files import grids
from dro_join.learn.files.cells import as_number
from dro_join.learn.files.grids import ReadOptions
from dro_join.learn.files.reading import read_table
from dro_join.learn.files.writing import csv_text
from tests.core.marks import first_is_quick
from tests.files.people import labeled

FRAME = labeled()
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")
HEADER, BODY = CLEAN.split("\n", 1)
GERMAN = FRAME.to_csv(index=False, sep=";", decimal=",")
TABS = FRAME.to_csv(index=False, sep="\t")


@pytest.fixture
def read(tmp_path):
    def read(content, names=None, expected=(), **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, options=ReadOptions(**options), names=names, expected=expected)

    return read


def assert_clean(table):
    assert [name.lower() for name in table.names] == list(FRAME)
    for name in ("age", "income"):
        np.testing.assert_array_equal(table[name].numbers(), FRAME[name])
    for name in ("city", "ill"):
        assert list(table[name].categories({})) == list(FRAME[name])


SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": GERMAN,
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "tabs": TABS,
    "declared delimiter": "sep=;\r\n" + GERMAN,
    "UTF-8 with a mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": TABS.encode("utf-16"),
    "UTF-16 with no mark": TABS.encode("utf-16-le"),
    "UTF-16, big-endian": TABS.encode("utf-16-be"),
    "Windows": GERMAN.encode("cp1252"),
    "separate accents": unicodedata.normalize("NFD", CLEAN),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": "Clinic export, spring\n\n" + CLEAN,
    "padded title": "Clinic export;;;;;\n;;;;;\n" + GERMAN,
    "export details": "Made by,someone\nRows,40\n" + CLEAN,
    "groups of columns": "Person,,,Habits,,\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,,,,\n  \n", 3) + "\n\n",
    "spaces": CLEAN.replace(",", " , "),
    "capitals": HEADER.upper() + "\n" + BODY,
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "units": f"{HEADER}\n,(years),[EUR],-,,\n{BODY}",
    "totals": CLEAN + "Total,1800,1600000,,,\n",
    "footnote": CLEAN + "Source: the clinic\n",
    "padded footnotes": CLEAN + "Source: the clinic,,,,,\n* provisional,,,,,\nNotes,,,,,\n",
    "footnotes with commas": CLEAN + "Source: the clinic, 2024\nPrinted by us, here, today\n",
    "export details below": CLEAN + "Total,1800,1600000,,,\n\nRows,40,,,,\nBy,someone,,,,\n",
    "aligned columns": FRAME.to_csv(index=False, sep=" ").replace(" yes", "   yes"),
    "thousands": FRAME.assign(income=FRAME.income.map("{:,}".format)).to_csv(index=False),
    "currency": FRAME.assign(income=FRAME.income.map("${:,}".format)).to_csv(index=False),
    "full stops": FRAME.assign(ill=FRAME.ill + ".").to_csv(index=False),
    "two files joined": CLEAN.replace("\n1020,", f"\n{HEADER}\n1020,"),
}


@first_is_quick("way", SAVED)
@first_is_quick("expected", [(), ["ill"]])
def test_text_files(read, way, expected):
    assert_clean(read(SAVED[way], expected=expected))


@pytest.mark.parametrize(
    ("way", "notice"),
    [
        ("title", "Clinic export"),
        ("totals", "'Total' on line 42"),
        ("units", "row of units"),
        ("blank rows", "6 blank rows"),
        ("Windows", "cp1252"),
        ("two files joined", "repeated header"),
    ],
)
def test_nothing_is_skipped_or_guessed_in_silence(read, way, notice):
    assert notice in " ".join(read(SAVED[way]).notices)
    assert not read(CLEAN).notices


@pytest.mark.parametrize("content", [BODY, "|a comment\n" + BODY, CLEAN])
def test_names_stand_in_for_a_header(read, content):
    assert_clean(read(content, names=list(FRAME)))


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1251", ["Москва", "Новосибирск", "Казань"]),
        ("cp1252", ["Köln", "Zürich", "Besançon"]),
        ("cp1254", ["İstanbul", "Eskişehir", "Diyarbakır", "Muğla"]),
        ("cp1250", ["Győr", "Pécs", "Hódmezővásárhely", "Gödöllő"]),
        ("cp1250", ["Bucureşti", "Timişoara", "Constanţa", "Brăila"]),
        ("cp1250", ["Łódź", "Kraków", "Gdańsk", "Białystok"]),
    ],
)
def test_code_pages(read, encoding, words):
    text = "n,city\n" + "".join(f"{k},{word}\n" for k, word in enumerate(words * 4))
    assert read(text.encode(encoding))["city"].values == words


@pytest.mark.parametrize("words", [["Москва", "Казань"], ["Málaga", "Córdoba", "España"]])
def test_text_that_comes_late_or_seldom(read, words):
    rows = "".join("1.5,other\n" * 3000 + f"2,{word}\n" for word in words)
    encoding = "cp1251" if "Москва" in words else "cp1252"
    assert read(f"n,city\n{rows}".encode(encoding))["city"].values == ["other", *words]


def test_a_named_encoding_applies_only_to_what_is_not_unicode(read):
    for encoding in ("cp1250", "utf-8"):
        table = read("n,city\n1,Plzeň\n".encode(encoding), encoding="cp1250")
        assert table["city"].values == ["Plzeň"]


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("city\nNew York\nSan Jose\nEl Paso\nLa Paz\n", ("city",), 4),
        ("a|b, c|d\n1|Doe, Jo|3\n2|Li, Bo|4\n", ("a", "b, c", "d"), 2),
        ("a,b,c\np1,1,x\np2,2,y\np3,,\n", ("a", "b", "c"), 3),
        ("a,b,c\np1,1,x\np2,2,y\n\nMaria del Mar,3,z\n", ("a", "b", "c"), 3),
        ("a,b,c\nNew York,1,x\nOslo,2,y\n\nNew York,,\n", ("a", "b", "c"), 3),
        ("Wave 2, May\na;b\nLi, Bo;4,8\nDoe, Jo;3,1\n", ("a", "b"), 2),
        ("Wave 2\na,b\n1,New York\n2,San Jose\n3,El Paso\n4,La Paz\n", ("a", "b"), 4),
        ("a b\n1 2 \n3 4 \n", ("a", "b"), 2),
        ("a,b\n\x07\x08\x01,2\n", ("a", "b"), 1),
        ('a,b\n"x" ,2\n5" nail,"p,""q"",r"\n', ("a", "b"), 2),
        ("a,b,c\nAnn,Rome,Cook\n" + "Bo,Oslo,Vet\n" * 9, ("a", "b", "c"), 10),
        ("a,b,c\nWho are you?,Where from?,What job?\n" + "Bo,Oslo,Vet\n" * 9, ("a", "b", "c"), 9),
    ],
)
def test_files_that_resemble_others(read, content, names, rows):
    table = read(content)
    assert (table.names, len(table)) == (names, rows)


def test_workbooks(tmp_path):
    pytest.importorskip("openpyxl")
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        pd.DataFrame({"a": [1, 2], "b": [3, 4]}).to_excel(book, sheet_name="Notes", index=False)
        FRAME.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        book.sheets["Data"]["A1"] = "A title"
    table = read_table(path, expected=["ill"])
    assert_clean(table)
    assert "'Data' was read" in table.notices[0]
    assert read_table(path, options=ReadOptions(sheet="notes")).names == ("a", "b")
    with pytest.raises(InputError, match="no sheet 'x'"):
        read_table(path, options=ReadOptions(sheet="x"))
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(InputError, match="not a complete xlsx"):
        read_table(path)


def test_parquet(tmp_path):
    pytest.importorskip("pyarrow")
    FRAME.astype({"city": "category"}).to_parquet(tmp_path / "t.parquet")
    assert_clean(read_table(tmp_path / "t.parquet"))


@pytest.mark.parametrize("mark", ["?", "NA", "", " n/a ", "NaN", "#DIV/0!", "-", "None"])
def test_missing_numbers(read, mark):
    numbers = read(f"k,v\na,1.5\nb,{mark}\nc,2\n")["v"].numbers()
    np.testing.assert_array_equal(numbers, [1.5, np.nan, 2])


def test_none_is_a_category_and_own_marks_may_name_a_column(read):
    table = read("pain,chol,n\nNone,0,0\nmild,0.0,1\n?,200,2\n", missing=("Chol=0",))
    assert list(table["pain"].categories({})) == ["None", "mild", None]
    np.testing.assert_array_equal(table["chol"].numbers(), [np.nan, np.nan, 200])
    np.testing.assert_array_equal(table["n"].numbers(), [0, 1, 2])


@pytest.mark.parametrize(
    ("text", "point", "value"),
    [
        ("1.234,5", ",", 1234.5),
        ("1\xa0234,5", ",", 1234.5),
        ("1,234,567", ".", 1234567),
        ("−2.5", ".", -2.5),
        ("(2.5)", ".", -2.5),
        ("2.5-", ".", -2.5),
        ("１２", ".", 12),
        ("12%", ".", 0.12),
        ("1,5E+3", ",", 1500),
        (".7", ".", 0.7),
        ("-1.234", ",", -1234),
        ("1.25", ",", None),
        *[(text, ".", None) for text in ("1,5", "0,123", "inf", "1e999", "1_0", "10²", "1-2", "")],
    ],
)
def test_numbers(text, point, value):
    assert as_number(text, point) == value


def test_an_ambiguous_number_follows_the_rest_of_its_file_or_the_flag(read):
    with pytest.raises(InputError, match=r"column 'v', line 2: '1.234' could be 1.234 or 1234"):
        read("k;v\na;1.234\nb;12\n")["v"].numbers()
    assert read("k;v\na;1.234\nb;12\n", decimal=",")["v"].numbers()[0] == 1234
    assert read("k;v\n0,5;1.234\n1;12\n")["v"].numbers()[0] == 1234
    assert read("k;v\n0.5;1.234\n1;12\n")["v"].numbers()[0] == 1.234
    assert read("k,v\na,1.234\nb,12\n")["v"].numbers()[0] == 1.234
    with pytest.raises(InputError, match=r"could be 1234 or 1\.234"):
        read('k,v\na,"1,234"\nb,12\n')["v"].numbers()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        (BODY, "no header.*--names"),
        ("v,V \n1,2\n", "names columns alike"),
        ("k,v\n1,2\n3,4,5\n6,7\n8,9\n", "line 3 has 3 cells"),
        ("k,v,w\n1,2,3\n3,4\n6,7,8\n", "line 3 has 2 cells"),
        ('k,v\n1,2\n"3,4\n5,6\n', "line 3: a quoted cell"),
        ("k,v\n1,2\n2,about 3\n3,4\n", "column 'v', line 3: 'about 3' is not a finite number"),
        ("k,v\n1,2\n2,inf\n3,4\n", "'inf' is not a finite number"),
        ("k;v\n1;2,5\n2;3.5\n3;4,5\n", "line 3: '3.5' does not use the decimal mark ','"),
        ("k,vv\n1,2\n", "no column 'v'. Did you mean 'vv'"),
        (b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR\x00\x01" + bytes(range(256)), "not a text file"),
    ],
)
def test_errors_name_the_file_and_the_cause(read, content, message):
    with pytest.raises(InputError, match=rf"table\.csv.*{message}"):
        read(content)["v"].numbers()


def test_the_wrong_number_of_names(read):
    for names in (list(FRAME)[:-1], [*FRAME, "more"]):
        with pytest.raises(InputError, match=f"6 columns but {len(names)} names"):
            read(BODY, names=names)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_CELLS"])
def test_size_limits(read, monkeypatch, limit):
    monkeypatch.setattr(grids, limit, 100)
    with pytest.raises(InputError, match=r"past the limit.*sample.*--large"):
        read(CLEAN)
    assert_clean(read(CLEAN, large=True))


def test_formulas_are_written_as_text():
    rows = [["=1+1", "-1"], ["@x", "+2.5"], ["-a", " =b"], ["a;=b", "c"]]
    assert csv_text(["+h", "k"], rows) == ("'+h,k\n'=1+1,-1\n'@x,+2.5\n'-a,' =b\n\"a;=b\",\"c\"\n")
