"""The values that --positive and --missing name."""

import numpy as np
import pytest

from tests.core.marks import first_is_quick
from tests.files.households import A, L, assert_same, said

BANDS = ["(0,10]", "(10,20]", "(20,30]"]


@first_is_quick(
    ("values", "positive"),
    [
        (BANDS, "(0,10],(10,20]"),
        (BANDS, '"(0,10]","(10,20]"'),
        (["[0,5)", "[5,9)", "9+"], "[0,5),[5,9)"),
        (["yes,often", "yes,once", "no"], '"yes,often","yes,once"'),
        (["1", "0", "2"], "1,0"),
        (["1,5", "1,5", "2,5"], "1,5"),
        (["yes,often", "yes,often", "no"], "Yes,often"),
    ],
)
def test_positive_names_the_first_two_values(matched, values, positive):
    found = matched(L.assign(owns=np.resize(values, len(L))), A, f"--positive {positive}")
    np.testing.assert_array_equal(found.y, np.resize([1, 1, 0], len(L)))


@first_is_quick("name", ["a.dta", "a.parquet", "widened.csv"])
def test_missing_meets_single_precision_cells(matched, name):
    pytest.importorskip("pyreadstat"), pytest.importorskip("pyarrow")
    coded = A.assign(chol=np.where(A.index % 6, A.age / 8, 99.9).astype("float32"))
    coded.to_stata("a.dta", write_index=False)
    coded.to_parquet("a.parquet")
    coded.astype({"chol": float}).to_csv("widened.csv", index=False)
    clean = A.assign(chol=np.where(A.index % 6, A.age / 8, np.nan))
    assert_same(matched(L, name, "--missing chol=99.9"), matched(L, clean))
    assert "--missing chol=99.9" in said(matched(L, name))
