"""What survey software saves is read as it was meant, or gets a notice that names the cause."""

import csv

import numpy as np
import pandas as pd
import pytest

from dro_join.errors import InputError
from tests.core.marks import first_is_quick
from tests.files.households import A, L, as_r_writes, assert_same, households, said, with_column


@first_is_quick("seed", range(3))
def test_clean_files_get_no_notice(matched, seed):
    def clean(rows, seed):
        rng = np.random.default_rng(seed)
        return households(rows, seed).assign(
            children=rng.poisson(1.5, rows),
            agrees=rng.integers(-2, 3, rows),
            sign=rng.choice([-1, 1], rows),
            score=rng.integers(0, 100, rows),
            paid=rng.integers(100, 90000, rows),
            uric_acid=rng.integers(150, 500, rows),
            weight1=rng.normal(70, 9, rows).round(1),
            weight2=rng.normal(70, 9, rows).round(1),
            shoe=rng.integers(10, 24, rows) / 2,
        )

    left, right = clean(100, seed).drop(columns="rent"), clean(150, seed + 5).drop(columns="owns")
    plain = matched(left, right)
    assert plain.notices == ()
    ways = [{"quoting": csv.QUOTE_ALL}, {"decimal": ","}, {"sep": ";", "decimal": ","}]
    found = matched(*(table.to_csv(index=False, **ways[seed]) for table in (left, right)))
    assert found.notices == ()
    assert_same(found, plain)


@first_is_quick(
    ("name", "code"),
    [
        *[("income", code) for code in (9999999, 999998, -1, -9, 9999)],
        *[("age", code) for code in (-9, -1, 99, 999, 888)],
        *[("sex", code) for code in (9, -8, 99)],
    ],
)
def test_a_missing_value_code_is_named_with_its_remedy(matched, name, code):
    left = L.assign(**{name: L[name].mask(L.index < 6, code)})
    (notice,) = matched(left, A).notices
    assert f"{name!r} has {code} in 6 rows" in notice
    found = matched(left, A, notice[notice.index("--missing") :])
    assert found.notices == (f"6 missing cells imputed with the column's mean: {name!r} 6.",)


@first_is_quick("mark", [".a", ".z", ".B", "."])
def test_statas_missing_values(matched, mark):
    found = matched(L.assign(income=L.income.astype(str).mask(L.index < 3, mark)), A)
    np.testing.assert_array_equal(found.labeled.income, L.income.mask(L.index < 3))
    coded = matched(*with_column("county", ["01", "02", mark]))
    assert list(coded.labeled.county[:3]) == ["01", "02", None]


CODES = {
    "a quoted factor": (["11", "20", "31"], as_r_writes),
    "a quoted factor, top-coded": (["1", "2", "3", ">=4"], as_r_writes),
    "quoted diagnoses": (["250", "250.0", "250.00", "401.9"], as_r_writes),
    "padded": (["01001", "06037", "36061"], None),
    "padded diagnoses": (["038.1", "250.0", "250.00", "401.9"], None),
    "top-coded": (["1", "2", "3", "4+"], None),
    "top-coded in words": (["0", "1", "2", "3 or more"], None),
    "banded": (["0", "1", "2", "3-5"], None),
    "two answers": (["1", "2", "3", "1,2", "2,3"], None),
    "two answers, one never alone": (["1", "2", "1,4", "2,1"], None),
    "three answers": (["1", "2", "1,2,3"], None),
    "answers with semicolons": (["1", "2", "3", "1;3"], None),
}


@first_is_quick("kind", CODES)
def test_codes_are_categories_as_they_are_written(matched, kind):
    codes, write = CODES[kind]
    tables = with_column("code", codes)
    found = matched(*map(write or pd.DataFrame, tables))
    assert list(found.labeled.code) == list(tables[0].code)
    assert list(found.auxiliary.code) == list(tables[1].code)
    (notice,) = found.notices
    assert "'code' was read as categories" in notice


def test_a_guessed_category_can_be_numbers(matched):
    found = matched(*map(as_r_writes, with_column("size", ["1", "2", ">=3"])), "--numeric size")
    assert list(found.labeled["size"][:3]) == [1, 2, 3]
    assert "'>=3' was read as the number in it" in said(found)


def test_measurements_stay_numbers_though_quoted_or_top_coded(matched):
    left = L.assign(income=L.income.astype(str), age=L.age.mask(L.age >= 75).astype("Int64"))
    found = matched(as_r_writes(left).replace("NA", "75+"), A)
    np.testing.assert_array_equal(found.labeled.income, L.income)
    np.testing.assert_array_equal(found.labeled.age, L.age.clip(upper=75))
    assert "'income' was read as numbers, although l.csv quotes them" in said(found)


def test_codes_under_categorical(matched):
    left, right = with_column("dx", ["250.0", "250.00", "401.9"])
    assert set(matched(left, right, "--categorical dx").labeled.dx) == set(left.dx)
    found = matched(*with_column("dx", ["1", "1.0", "2"]), "--categorical dx")
    assert set(found.labeled.dx) == {"1", "2"}
    assert "'1.0' joined" in said(found)
    found = matched(with_column("fips", ["06", "36"])[0], with_column("fips", [6, 36])[1])
    assert set(found.labeled.fips) == set(found.auxiliary.fips)


def test_a_quoted_na_is_a_category_and_a_bare_one_is_missing(matched):
    left, right = with_column("region", ["NA", "EU", None, "AS"])
    texts = as_r_writes(left), as_r_writes(right)
    assert list(matched(*texts).labeled.region[:4]) == ["NA", "EU", None, "AS"]
    assert list(matched(*texts, "--missing NA").labeled.region[:4]) == [None, "EU", None, "AS"]
    assert matched(texts[0], right).auxiliary.region[0] == "NA"
    assert matched(left, right).labeled.region[0] is None
    assert matched(left, right, "--not-missing region=NA").labeled.region[0] == "NA"
    all_quoted = [table.to_csv(index=False, quoting=csv.QUOTE_ALL) for table in (left, right)]
    assert matched(*all_quoted).labeled.region[0] is None


def test_a_quoted_na_among_numbers_or_two_labels_is_missing(matched):
    left = L.assign(age=L.age.mask(L.index == 1), owns=L.owns.mask(L.index == 0))
    found = matched(left.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, na_rep="NA"), A)
    assert_same(found, matched(left, A))


@first_is_quick(
    ("name", "make"),
    [
        *[(name, lambda k: k // 3 * 7919 % 10007) for name in ("hhid", "hh_id", "SERIAL", "idhh")],
        *[(name, lambda k: k * 7919 % 100003) for name in ("pid", "pidp", "caseid", "SEQN")],
        ("HH.P.id", lambda k: (k * 7919 % 10007 + 0.01).astype(str)),
        ("dwelling", lambda k: k // 2 * 7),
    ],
)
def test_household_and_person_identifiers_are_left_out(matched, name, make):
    left, right = (t.assign(**{name: make(t.index + start)}) for t, start in ((L, 0), (A, 500)))
    found = matched(left, right)
    assert_same(found, matched(L, A))
    assert f"{name!r} was left out: it looks like an identifier" in said(found)
    assert name in matched(left, right, f"--numeric {name}").labeled


@first_is_quick(("stem", "count"), [("repwt", 3), ("PWGTP", 80), ("wt_", 20), ("fw", 2)])
def test_replicate_weights_are_left_out(matched, stem, count):
    weights = {f"{stem}{k or ''}": A.rent * (k + 1.5) + 999 for k in range(count + 1)}
    found = matched(L, A.assign(**weights), f"--weight {stem}")
    assert_same(found, matched(L, A))
    assert said(found).count("look like replicate weights") == 1


def test_each_file_may_have_its_own_weight(matched):
    left, right = L.assign(pweight=L.age), A.assign(finalwt=A.age)
    for flags in (
        "--weight pweight --weight finalwt",
        "--labeled-weight pweight --auxiliary-weight finalwt",
        "--pair pweight=finalwt --weight finalwt",
    ):
        found = matched(left, right, flags)
        np.testing.assert_allclose(found.labeled_weight, L.age / L.age.mean())
        np.testing.assert_allclose(found.auxiliary_weight, A.age / A.age.mean())
        assert found.notices == ()
    one = said(matched(left, right, "--weight pweight"))
    assert "'finalwt' was used as a number, but is named like a sampling weight" in one
    assert "a.csv has no weight column" in one
    with pytest.raises(InputError, match=r"has both .*--labeled-weight"):
        matched(left.assign(finalwt=1), right, "--weight pweight --weight finalwt")


@pytest.mark.parametrize("codes", [[1, 2], [1, 2, 3, 4, 5]])
def test_a_column_coded_otherwise_is_named(matched, codes):
    (notice,) = matched(
        with_column("q", codes)[0], with_column("q", np.subtract(codes, 1))[1]
    ).notices
    assert notice.startswith("'q' is {1, 2")
    assert "in l.csv but {0, 1" in notice


@pytest.mark.parametrize("pairs", ["sex=gender,income=pay", "gender=sex --pair pay=income"])
def test_differently_named_columns_are_paired(matched, pairs):
    right = A.rename(columns={"sex": "gender", "income": "pay"})
    found = matched(L, right, f"--pair {pairs} --categorical sex")
    assert found.notices == ()
    assert found.named("auxiliary") == ["rent"]
    assert list(found.labeled.gender) == list(L.sex.astype(str))
    with pytest.raises(InputError, match="which --pair makes one"):
        matched(L.assign(pay=1), right, f"--pair {pairs}")


def test_rows_that_are_left_out_are_not_counted_as_imputed(matched):
    found = matched(L, as_r_writes(A.mask(A.index.to_series() < 20, axis=0)))
    assert "left out 20 rows" in said(found)
    assert "imputed" not in said(found)
    assert not any(use.missing for use in found.uses)


def test_a_group_of_many_values_stays_out_of_the_model(matched):
    found = matched(L, A, "--group region")
    assert found.named("group") == ["region"]
    assert "region" not in {*found.labeled, *found.auxiliary}


HEADER, BODY = L.to_csv(index=False, lineterminator="\n").split("\n", 1)
QUESTIONS = "How old are you?,Your sex,Where do you live?,Yearly income,Do you own your home?"
IMPORT_IDS = ",".join(f'"{{""ImportId"":""QID{k}""}}"' for k in range(5))
NAMED_ROWS = L.set_axis((L.index + 1).astype(str))
SAVED = {
    "spaces": L.to_csv(index=False, sep=" "),
    "spaces and decimal commas": L.astype({"income": float}).to_csv(
        index=False, sep=" ", decimal=","
    ),
    "aligned": L.to_string(index=False),
    "printed with row numbers": L.to_string(),
    "write.table": NAMED_ROWS.to_csv(sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC),
    "write.table, commas": NAMED_ROWS.to_csv(index_label=False, quoting=csv.QUOTE_NONNUMERIC),
    "write.table, tabs and no quotes": NAMED_ROWS.to_csv(sep="\t", index_label=False),
    "questions below the names": f"{HEADER}\n{QUESTIONS}\n{BODY}",
    "questions above the names": f"{QUESTIONS}\n{HEADER}\n{BODY}",
    "Qualtrics": f"{HEADER}\n{QUESTIONS}\n{IMPORT_IDS}\n{BODY}",
    "a long cell": L.assign(note=["word, " * 30_000, *[""] * 59]).to_csv(index=False),
}


@first_is_quick("way", SAVED)
def test_text_files(matched, way):
    assert_same(matched(SAVED[way], A), matched(L, A))


def test_rows_are_skipped_as_asked(matched):
    text = f"{HEADER}\n1,test,EU,1,no\n{BODY}one,more\n"
    found = matched(text, A, "--labeled-skip-rows 2,63-70")
    assert_same(found, matched(L, A))
    assert "skipped 2 rows as asked" in said(found)
    with pytest.raises(InputError, match=r"line 2: 'test' is not a finite number.*--skip-rows"):
        matched(text, A, "--labeled-skip-rows 63")


@first_is_quick(
    ("last", "rows"),
    [
        ("Sum,40,1,EU,20000,500", 81),
        ("Mean,,1,EU,,500", 81),
        ("Sum,3900,120,,1900000,38000", 80),
        ("Mean,48.2,1.5,,24000,480", 80),
    ],
)
def test_a_person_called_sum_is_no_total(matched, last, rows):
    text = A.set_axis([f"P{k}" for k in A.index]).to_csv(index_label="id") + last
    assert len(matched(L, text).auxiliary) == rows


def test_a_person_called_sum_among_numbers_alone(matched):
    right = A[["age", "income"]].set_axis([f"P{k}" for k in A.index]).to_csv(index_label="id")
    assert len(matched(L, f"{right}Sum,30,21000").auxiliary) == 81
    assert len(matched(L, f"{right}Sum,{A.age.sum()},{A.income.sum()}").auxiliary) == 80
