"""Every method of the paper's Tables 1 and 2, and their rivals, on one split."""

import math
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dro_join.api.solving import solve
from dro_join.arrays import Array, sigmoid
from dro_join.experiments.datasets import Rows, Split
from dro_join.experiments.runs import Tally
from dro_join.learn.estimators.classifiers import DataJoinClassifier
from dro_join.learn.fit.baselines import fit_baselines
from dro_join.learn.fit.regression import logistic
from dro_join.learn.fit.samples import Sample
from dro_join.learn.fit.targets import FLAT
from dro_join.problem.balls import feasibility
from dro_join.problem.inputs import Labeled
from dro_join.problem.model import Model
from dro_join.problem.sparse import SparseProblem
from dro_join.solvers.settings import PGD

SLACK = 0.1  # for (5) and (1), which the paper's radii often leave infeasible
TOL = 1e-4  # for (5) and (1); everything else is certified to 1e-6
PAPER = PGD.paper()


@dataclass(frozen=True)
class Rivals:
    """RLR's λ, RLRO's λ (None where no rows overlap), and DRLR's radius and κ."""

    penalty: float
    overlap_penalty: float | None
    radius: float
    kappa: float


def descend(x: Array, y: Array, penalty: float, start: Model) -> Model:
    """The last of the paper's gradient steps on the mean loss plus penalty·‖θ‖₂, not squared."""
    assert PAPER.step_size is not None
    theta, intercept = start.theta, start.intercept
    for _ in range(PAPER.steps):
        pull = y * sigmoid(-y * (x @ theta + intercept)) / len(y)
        shrink = penalty / (math.sqrt(theta @ theta) or 1.0)
        theta = theta + PAPER.step_size * (pull @ x - shrink * theta)
        intercept += PAPER.step_size * float(pull.sum())
    return Model(theta, intercept)


def accuracy(model: Model, test: Rows) -> float:
    """On the shared columns or on all, as the model's width says.

    Scores that vary only by a solver's rounding count as one constant score.
    """
    scores = model.decision_function(np.hstack([test.x, test.a])[:, : len(model.theta)])
    if scores.std() < FLAT:
        scores = np.full(len(scores), scores.mean())
    return float(np.mean((scores > 0) == (test.y > 0)))


@dataclass
class Contest:
    """One split's methods. Each returns test accuracies, or None where (9) is unbounded."""

    split: Split
    rivals: Rivals
    seed: int
    tally: Tally = field(default_factory=Tally)

    def printed_methods(self, *, random_starts: bool) -> dict[str, float | None]:
        """The rows that the paper prints, started from zero or from standard Gaussian draws."""
        split, problem, rivals = self.split, self.split.problem, self.rivals
        rng = np.random.default_rng([self.seed, 1])

        def start(width: int) -> Model:
            draw = rng.standard_normal(width + 1) * random_starts
            return Model(draw[:-1], draw[-1])

        tasks = {
            name: (problem.labeled.x, problem.labeled.signs(), penalty)
            for name, penalty in (("LR", 0.0), ("RLR", rivals.penalty))
        }
        if rivals.overlap_penalty is not None:
            for name, rows, penalty in (
                ("LRO", split.overlap, 0.0),
                ("RLRO", split.overlap, rivals.overlap_penalty),
                ("FULL", split.train, 0.0),
            ):
                tasks[name] = np.hstack([rows.x, rows.a]), rows.y, penalty
        models = {
            name: descend(x, y, penalty, start(x.shape[1]))
            for name, (x, y, penalty) in tasks.items()
        }
        joins: dict[str, Model | None] = {"DJ, PGD": None, "DJ, (9)": None}
        if feasibility(problem, "matched").feasible:
            first = start(split.test.x.shape[1] + split.test.a.shape[1]) if random_starts else None
            last = solve(problem, "matched", solver=PAPER, start=first, progress=False)
            if last.interrupted:
                raise KeyboardInterrupt
            joins = {"DJ, PGD": last.model, "DJ, (9)": self._solved(problem, "matched")}
        return self._scored(joins | models)

    def other_methods(self) -> dict[str, float | None]:
        """Certified optima, and the simple rivals that the paper leaves out."""
        problem, rivals, test = self.split.problem, self.rivals, self.split.test
        auxiliary, x, y = problem.auxiliary, problem.labeled.x, problem.labeled.signs()
        roomy, ones = problem.with_slack(SLACK), np.ones(len(y))

        def one_ball(radius: float, kappa: float) -> Model:
            ball = Labeled(x, y, radius=radius, kappa=kappa)
            return self._solved(SparseProblem(ball, l1=0), "exact")

        sample = Sample(auxiliary.x, auxiliary.a, np.ones(len(auxiliary.x)), x, y, ones)
        baselines = fit_baselines(sample.with_imputer(), self.seed)
        scores = self._scored(
            {
                "DJ, (5)": self._solved(roomy, "relaxed", TOL),
                "DJ, (1)": self._solved(roomy, "exact", TOL),
                "LR, solved": logistic(x, y, ones, 1e6),  # a vanishing ridge, for separable rows
                "RLR, solved": one_ball(rivals.penalty, math.inf),  # with fixed labels, ε is λ
                "DRLR, solved": one_ball(rivals.radius, rivals.kappa),
                "neighbour imputation": baselines["nearest-neighbour imputation"],
                "regression imputation": baselines["regression imputation"],
            }
        )
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of the data's shift
            default = DataJoinClassifier().fit_tables(x, y, np.hstack([auxiliary.x, auxiliary.a]))
            predicted = default.predict(np.hstack([test.x, test.a]))
        self.tally(default.solution_)
        return scores | {"DataJoinClassifier": float(np.mean(predicted == test.y))}

    def radii(self) -> dict[str, float]:
        """What the paper's radii must cover, and whether they fall short."""
        exact, matched = (feasibility(self.split.problem, name) for name in ("exact", "matched"))
        return {
            "sum": sum(self.split.problem.radii),
            "W": exact.distance,
            "mean distance": matched.distance,
            "infeasible": not exact.feasible,
            "unbounded": not matched.feasible,
        }

    def _solved(self, problem: Any, formulation: str, tol: float | None = None) -> Model:
        return self.tally(solve(problem, formulation, solver="fast", tol=tol, progress=False)).model

    def _scored(self, models: dict[str, Model | None]) -> dict[str, float | None]:
        test = self.split.test
        return {name: None if one is None else accuracy(one, test) for name, one in models.items()}
