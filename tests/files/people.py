"""Made-up patients, whose illness depends on their age, smoking and body mass."""

import numpy as np
import pandas as pd


def people(rows, seed):
    rng = np.random.default_rng(seed)
    age, smoker = rng.integers(20, 70, rows), rng.choice(["yes", "no"], rows)
    bmi = np.round(18 + age / 5 + rng.normal(0, 1.5, rows), 1)
    risk = (age - 45) / 10 + (bmi - 27) / 3 + (smoker == "yes") + rng.normal(0, 1, rows)
    return pd.DataFrame(
        {
            "id": 1000 * seed + np.arange(rows),
            "age": age,
            "income": np.round(rng.normal(40000, 9000, rows), 2),
            "city": rng.choice(["Lyon", "Oslo", "São Paulo"], rows),
            "smoker": smoker,
            "bmi": bmi,
            "sex": rng.choice(["F", "M"], rows),
            "ill": np.where(risk > 0.5, "yes", "no"),
        }
    )


def labeled(rows=40):
    return people(rows, 1).drop(columns=["bmi", "sex"])


def auxiliary(rows=60):
    return people(rows, 2).drop(columns="ill")


def patients(rows, seed):
    """The same people with two other outcomes: a yearly ``cost``, and a ``ward`` of three."""
    table, rng = people(rows, seed).drop(columns=["id", "ill"]), np.random.default_rng(100 + seed)
    smokes = table.smoker == "yes"
    cost = 40 * table.age + 50 * table.bmi + 600 * smokes + rng.normal(0, 150, rows)
    old = table.age + rng.normal(0, 3, rows) > 52
    return table.assign(
        cost=cost.round(2), ward=np.select([old, smokes], ["geriatric", "lung"], "general")
    )
