"""One side of a witness as weighted points, in the user's units."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dro_join.arrays import Array, norm
from dro_join.evidence.points import PointWitness
from dro_join.evidence.witness import Witness
from dro_join.problem.model import Model
from dro_join.problem.problems import FairProblem


@dataclass(frozen=True, eq=False)
class Points:
    """Atom k lies at ``z[k]`` = (x, a) with the label ``y[k]``, and has ``mass[k]``.

    It comes from the ``rows[k]`` of ``problem.rows``. Its loss has the weight
    ``c[k]``, which is 1 outside a fair problem, and the witness's slope ``b[k]``.
    """

    problem: Any
    rows: Array
    z: Array
    y: Array
    mass: Array
    c: Array
    b: Array

    @classmethod
    def of(cls, problem: Any, witness: Witness, side: int, order: str = "A") -> "Points":
        """``order`` is the side's letter in its branch. An atom of "exact" has its own x."""
        if isinstance(witness, PointWitness):
            own, c = witness.atoms, np.ones(len(witness.mass))
            return cls(problem, own.rows, own.z, own.y, witness.mass, c, witness.slope)
        rows, atoms = problem.rows, witness.atoms
        x = rows.x_a[atoms.i] if order == "P" else rows.x_p[atoms.j]
        a, c = rows.a[atoms.i], np.ones(len(atoms))
        x = x if atoms.move is None else x + atoms.move
        a = a if atoms.a_move is None else a + atoms.a_move
        y = rows.y[atoms.j] if problem.loss.real_label else atoms.y
        if isinstance(problem, FairProblem):
            (p_0, p_1), eta = np.array(problem.rates), (problem.eta, -problem.eta)[side]
            a = atoms.group[:, None]
            c = 1 - (y > 0) * eta * np.where(atoms.group, 1 / p_1, -1 / p_0)
        z = np.hstack([x, a])
        if problem.support is not None:  # a move to a limit may have rounded past it
            z = np.clip(z, problem.support.lower, problem.support.upper)
        pairs = np.column_stack([atoms.i, atoms.j])
        return cls(problem, pairs, z, y, witness.mass, c, witness.slope)

    def __getitem__(self, index: Array) -> "Points":
        columns = {name: value for name, value in vars(self).items() if name != "problem"}
        return replace(self, **{name: value[index] for name, value in columns.items()})

    @property
    def i(self) -> Array:
        return self.rows[:, 0]

    @property
    def j(self) -> Array:
        return self.rows[:, 1]

    @property
    def x(self) -> Array:
        return self.z[:, : self.problem.rows.m1]

    @property
    def a(self) -> Array:
        return self.z[:, self.problem.rows.m1 :]

    def argument(self, model: Model) -> Array:
        """Each atom's t, of which the loss is a function."""
        score = self.z @ model.theta + model.intercept
        return np.asarray(self.problem.loss.argument(self.y, score))

    def losses(self, model: Model) -> Array:
        """c·f(t)."""
        return np.asarray(self.c * self.problem.loss.value(self.argument(model)))

    def score_slopes(self) -> Array:
        """The slope of each atom's weighted loss in its score."""
        return np.asarray(self.c * self.b * self.problem.loss.sign(self.y))

    def costs(self) -> Array:
        """What a unit of each atom's mass spends of each radius, of shape (tables, atoms)."""
        own, costs = self.problem.rows, np.zeros(self.rows.T.shape)
        at = np.column_stack([self.z, self.y])
        for block in (*own.blocks, own.label):
            flips = block is own.label and not self.problem.loss.real_label
            for k, x in block.points.items():
                move = norm(at[:, block.columns] - x[self.rows[:, k]], block.p) / (1 + flips)
                costs[k] += np.where(move, block.kappa[k], 0.0) * move
        return costs
