"""Synthetic populations in which the group affects the label, and their true gaps."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

SHARED = ["u", "v", "w"]
AMONG = {"true_positive_rate": [1], "false_positive_rate": [0], "selection_rate": [0, 1]}


@dataclass(frozen=True)
class Population:
    """Group B has the share ``minority``, and is ``proxy`` standard deviations higher in u.

    With ``effect=None`` the label is as closely tied to the group as x allows, which puts the true
    gap at an end of its bounds. That is where an interval is likeliest to miss.
    """

    proxy: float = 0.6
    minority: float = 0.4
    third: float = 0.0  # the share of a group C, which is as much higher in v
    effect: float | None = None  # of group B on the log-odds of the label
    curved: bool = False
    kept: str | None = None  # a row's chance to be in the labeled table, as an expression

    def people(self, rng, rows):
        shares = np.array([self.minority, 1 - self.minority - self.third, self.third])
        centres = self.proxy * np.array([[1, 0, 0], [0, 0, 0], [0, 1, 0]])
        z = rng.normal(size=(rows, 3)) + centres[rng.choice(3, rows, p=shares)]
        odds = shares * np.exp(z @ centres.T - (centres**2).sum(axis=1) / 2)
        rank = rng.random(rows)  # draws the group given z, and then the label
        ends = np.cumsum(odds / odds.sum(axis=1, keepdims=True), axis=1)
        group = np.array(["B", "A", "C"])[(rank[:, None] > ends[:, :2]).sum(axis=1)]
        u, v, w = z.T
        score = u + v - self.proxy * self.minority
        approved = 0.3 * score + v - w > 0
        if self.curved:
            score, u = 2 * np.sin(2 * u) + v * w + v * v - 1, u + w * w
        if self.effect is None:
            repaid = np.where(approved, rank, 1 - rank) < expit(score)
        else:
            repaid = rng.random(rows) < expit(score + self.effect * (group == "B"))
        columns = {"u": u, "v": v, "w": w, "group": group, "repaid": repaid, "approved": approved}
        return pd.DataFrame(columns)

    def tables(self, rng, labeled, auxiliary):
        """The labeled and the auxiliary table. Both show the decision."""
        pool = self.people(rng, 20 * labeled if self.kept else labeled)
        if self.kept:
            pool = pool[rng.random(len(pool)) < pool.eval(self.kept)][:labeled]
        return pool.drop(columns="group"), self.people(rng, auxiliary).drop(columns="repaid")


def true_gap(people, metric="true_positive_rate", group="B"):
    among = people[people.repaid.astype(int).isin(AMONG[metric])]
    return among.approved[among.group == group].mean() - among.approved[among.group != group].mean()


POPULATIONS = {
    "weak proxy": Population(),
    "strong proxy": Population(proxy=4),
    "curved truth": Population(proxy=3, curved=True),
    "three groups": Population(proxy=3, minority=0.3, third=0.2),
    "2% group": Population(proxy=3, minority=0.02),
    "shift": Population(proxy=3, kept="1 / (1 + exp(1 - v + 0.5 * u))"),
    "no overlap": Population(proxy=3, kept="v < 0.7"),
}
