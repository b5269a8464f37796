"""The record of a one-ball problem: the best model and witness that any stage has proposed."""

import math

import numpy as np

from dro_join.arrays import LARGEST, Array
from dro_join.evidence.witness import Side, SparseWitness
from dro_join.monitor import Monitor
from dro_join.problem.model import Model
from dro_join.problem.sparse import SparseProblem
from dro_join.solvers.interface import Evidence, Record
from dro_join.solvers.sparse import multipliers
from dro_join.solvers.sparse.estimate import dual, primal, score_multipliers
from dro_join.solvers.sparse.table import DesignMatrix

CORRECTIONS = 3  # least-squares corrections of a witness that is worth polishing


class OneBallRecord(Record):
    """Each proposal is priced on the whole table. ``at`` is the objective at the best model.

    It starts from a constant model and the zero witness, so it has evidence at all times. ``warm``
    is the witness of a start, for the stages that can resume from multipliers.
    """

    def __init__(
        self, problem: SparseProblem, table: DesignMatrix, label: str, monitor: Monitor
    ) -> None:
        super().__init__(label, None, monitor)
        self.problem, self.table = problem, table
        self.warm: SparseWitness | None = None
        n, p = table.shape
        constant = np.zeros(p + 1)
        if problem.loss == "logistic":
            constant[-1] = math.log(table.v @ (table.y > 0)) - math.log(table.v @ (table.y < 0))
        elif problem.loss == "squared":
            constant[-1] = table.v @ table.y
        self.at = primal(problem, table, table.model(constant))
        self.witness = SparseWitness(np.zeros(n), np.zeros(n))
        self.lower, self.upper = dual(problem, table, self.witness, np.zeros(p + 1)), self.at.value
        # The status asks for an absolute gap below 1. Small responses deserve a fit all the same.
        self._scale = min(1.0, self.upper)

    def prepare(self) -> None:
        """The constant model needs no more."""

    def answer(self) -> tuple[Model, None]:
        return self.at.model, None  # its α is always the best for it

    def evidence(self) -> Evidence:
        alpha = self.at.alpha
        sides = () if alpha is None or alpha > LARGEST else (Side(alpha=(0.0, alpha)),)
        return Evidence(self.at.model, sides, self.witness)

    @property
    def relative_gap(self) -> float:
        return self.gap / max(self._scale, self.upper, 1e-300)

    def closed(self, tol: float) -> bool:
        return self.relative_gap <= tol

    def resume(self, model: Model, witness: SparseWitness | None) -> None:
        """Start from a model, and from multipliers for the same loss if they suit these rows."""
        self.offer_model(model if self.problem.fit_intercept else Model(model.theta))
        if witness is not None and witness.slopes.shape == self.table.v.shape:
            self.offer_multipliers(witness.slopes, witness.flips)
            self.warm = witness if self.at.coefficients[:-1].any() else None

    def offer_model(self, model: Model) -> None:
        """Keep the model if it is the best so far."""
        at = primal(self.problem, self.table, model)
        if at.value < self.upper:
            self.at, self.upper = at, at.value
            self.credit("upper")

    def is_finite(self, coefficients: Array) -> bool:
        """Whether (θ, b) on the centred table is small enough to make a ``Model``."""
        size = np.abs(coefficients)
        intercept = size[-1] + np.abs(self.table.centre) @ size[:-1] + abs(self.table.y_centre)
        return bool(size.max() <= LARGEST and intercept <= LARGEST)

    def offer_coefficients(self, coefficients: Array) -> None:
        """Offer the model with this (θ, b) on the centred table."""
        if self.is_finite(coefficients):
            self.offer_model(self.table.model(coefficients))

    def offer_multipliers(self, slopes: Array, flips: Array, polish_to: float = math.inf) -> Array:
        """Round and offer a witness, and return its g before rounding.

        Least squares then correct it while the gap is above half of ``polish_to``.
        """
        problem, table = self.problem, self.table
        if not (np.abs(slopes).max() <= LARGEST and np.isfinite(flips).all()):
            return np.zeros(table.shape[1])
        witness = multipliers.balance(problem, table, slopes, flips)
        first = g = self._offer_witness(witness)
        for _ in range(CORRECTIONS):
            if not self.relative_gap > polish_to / 2:
                break
            witness = multipliers.correct(problem, table, witness, g)
            g = self._offer_witness(witness)
        return first[:-1]

    def _offer_witness(self, witness: SparseWitness) -> Array:
        problem, table = self.problem, self.table
        g = table.correlate(table.v * score_multipliers(problem, table, witness))
        lower, witness = multipliers.shrink(problem, table, witness, g)
        if lower > self.lower:
            self.witness, self.lower = witness, lower
            self.credit("lower")
        return g

    def step(self, **columns: float) -> None:
        """Add a step, counted from 1, to the history and show it."""
        self.log(self.upper, len(self.steps) + 1, **columns)
        self.report()
