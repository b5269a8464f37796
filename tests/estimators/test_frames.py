"""Frames of every kind are read by column name."""

import io

import numpy as np
import pandas as pd
import pytest

import dro_join as dj
from tests.core.marks import first_is_quick
from tests.files.people import auxiliary, labeled, people

L, A = labeled(20).drop(columns="id"), auxiliary(20).drop(columns="id")
NEW = people(8, 3)[list(A)]


@pytest.fixture(scope="module")
def expected():
    return dj.DataJoinClassifier().fit_tables(L, "ill", A).predict_proba(NEW)


def numbered(frame):
    return frame.rename(columns={name: 7 - k for k, name in enumerate([*A, "ill"])})


def polars(frame):
    pl = pytest.importorskip("polars")
    return pl.DataFrame(frame.to_dict("list")).cast({"city": pl.Categorical})


def arrow(frame):
    return pytest.importorskip("pyarrow").table(frame.to_dict("list"))


KINDS = {
    "integer names": (numbered, 1),
    "mixed names": (lambda frame: frame.rename(columns={"age": 2024}), "ill"),
    "Polars": (polars, "ill"),
    "lazy Polars": (lambda frame: polars(frame).lazy(), "ill"),
    "Arrow": (arrow, "ill"),
}


@first_is_quick("kind", KINDS)
def test_the_order_of_columns_does_not_matter(kind, expected):
    make, label = KINDS[kind]
    fitted = dj.DataJoinClassifier().fit_tables(make(L.iloc[:, ::-1]), label, make(A))
    np.testing.assert_allclose(fitted.predict_proba(make(NEW.iloc[:, ::-1])), expected)
    with pytest.raises(dj.InputError, match="lacks the shared columns"):
        fitted.predict(make(NEW.drop(columns="smoker")))


def test_text_labels_with_minus_one_for_unlabeled():
    X, _ = dj.stack_tables(L, "ill", A)
    with pytest.raises(dj.InputError, match=r"'-1'.*NaN or None"):
        dj.DataJoinClassifier().fit(X, np.array([*L.ill, *[-1] * len(A)], dtype=object))


@first_is_quick("reader", ["Arrow", "pandas on Arrow"])
def test_a_frame_that_went_through_parquet(reader, expected):
    parquet = pytest.importorskip("pyarrow.parquet")

    def stored(frame):
        frame = frame.set_axis(np.arange(len(frame)) ** 2).astype({"city": "category"})
        file = io.BytesIO(frame.to_parquet())
        if reader == "Arrow":
            return parquet.read_table(file)
        return pd.read_parquet(file, dtype_backend="pyarrow")

    fitted = dj.DataJoinClassifier().fit_tables(stored(L), "ill", stored(A))
    np.testing.assert_allclose(fitted.predict_proba(stored(NEW)), expected)


def test_a_problem_reads_an_arrow_table_by_its_names_and_without_its_index():
    table = pytest.importorskip("pyarrow").table
    x = pd.DataFrame({"u": [1, 2.5, 3], "v": [30, 50, 40]}, index=[7, 2, 4])
    left = dj.Auxiliary(table(x), table(x[["v"]]))
    assert (left.names, left.x.shape, left.a.shape) == (("u", "v"), (3, 2), (3, 1))
    with pytest.raises(dj.InputError, match="same order"):
        dj.JoinProblem(left, dj.Labeled(table(x[["v", "u"]]), [0, 1, 1]))
