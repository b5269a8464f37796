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
