"""Made-up rows in the layouts of the UCI files, and of OpenML's copies of them."""

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

HEART_WORDS = {
    1: {0: "female", 1: "male"},
    2: {1: "typ_angina", 4: "asympt", 3: "non_anginal", 2: "atyp_angina"},
    5: {1: "t", 0: "f"},
    6: {2: "left_vent_hyper", 0: "normal", 1: "st_t_wave_abnormality"},
    8: {0: "no", 1: "yes"},
    10: {1: "up", 2: "flat", 3: "down"},
    12: {6: "fixed_defect", 3: "normal", 7: "reversable_defect"},
    13: {0: "<50", 1: ">50_1", 3: ">50_1"},
}


def heart(rows=120):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(200, size=(rows, 14)).astype(float))
    for column, words in HEART_WORDS.items():
        table[column] = rng.choice(list(words), rows)
    table[12] = table[12].where(table.index != 7)
    return table


def ionosphere(rows=120):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(-1, 1, (rows, 34)).round(5))
    table[1], table[34] = 0, np.where(table[2] > 0, "g", "b")
    return table


def adult(rows=3000):
    rng = np.random.default_rng(0)
    male = rng.random(rows) < 0.6
    married, years = rng.random(rows) < 0.2 + 0.5 * male, rng.integers(6, 17, rows)
    rich = 0.5 * (years - 13) + 1.5 * married + rng.logistic(size=rows) > 0
    columns = [
        rng.integers(18, 70, rows), "Private", 1, "School", years,
        np.where(married, "Married-civ-spouse", "Divorced"),
        rng.choice(["Sales", "Craft-repair", None], rows),
        np.where(married, np.where(male, "Husband", "Wife"), "Unmarried"), "Other",
        np.where(male, "Male", "Female"), rng.choice([0, 0, 900], rows), 0,
        rng.integers(20, 60, rows), "Peru", np.where(rich, ">50K", "<=50K"),
    ]  # fmt: skip
    return pd.DataFrame(dict(enumerate(columns)))


def write_all(folder):
    def text(table):
        return table.to_csv(header=False, index=False, na_rep="?", lineterminator="\n")

    (folder / "processed.cleveland.data").write_text(text(heart()))
    (folder / "ionosphere.data").write_text(text(ionosphere()))
    first, second = (text(part).replace(",", ", ") for part in (adult()[:2000], adult()[2000:]))
    (folder / "adult.data").write_text(first + "\n")
    (folder / "adult.test").write_text("|a comment\n" + second.replace("\n", ".\n"))


def fetch_openml(*, data_id, as_frame, **_):
    assert as_frame
    table = {49: heart, 59: ionosphere, 1590: adult}[data_id]()
    for column, words in HEART_WORDS.items() if data_id == 49 else ():
        table[column] = table[column].map(words)
    table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
    table.columns = [f"column {k}" for k in table]
    return Bunch(data=table.iloc[:, :-1], target=table.iloc[:, -1])
