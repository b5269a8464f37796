"""The model's two roles: a variable in a solve, and a constant in an evaluation or an audit."""

import numpy as np

from dro_join.arrays import Array
from dro_join.evidence.witness import Atoms, Task, Witness
from dro_join.problem.model import Model
from dro_join.solvers.game.cone import ConeConstraint
from dro_join.solvers.game.definition import Game, LossTerms, Role
from dro_join.solvers.game.penalty import Penalty


class FreeModel(Role):
    """The game is minimised over θ, and a witness's slopes bound every model's loss at once."""

    def free_theta(self, game: Game) -> Array:
        free = [True, game.options.free_a, game.problem.fit_intercept]
        return np.repeat(free, [game.rows.m1, game.rows.m2, 1])

    def penalty(self, game: Game) -> Penalty:
        return Penalty(game.free_theta, game.problem.l1, game.problem.l2, game.problem.constraints)

    def cone(self, game: Game, side: int) -> list[ConeConstraint]:
        return game.norm_bounds[side]

    def loss_terms(self, game: Game, side: int, atoms: Atoms) -> LossTerms:
        matrix = game.features(side, atoms).compress(game.free_theta, axis=1)
        matrix *= game.loss.sign(atoms.y)[:, None]
        return LossTerms(
            matrix, game.target(atoms.y), game.c[side, atoms.cell], np.zeros(len(atoms))
        )

    def dual_value(self, game: Game, witnesses: tuple[Witness, ...], spare: list[Array]) -> float:
        """Σ λ·Σ w·c·(H(b) + b·target), less the price of the shared multipliers."""
        total = -game.penalty.price(witnesses[0])
        for side, w in enumerate(witnesses):
            gain = game.loss.conjugate(w.slope) + w.slope * game.target(w.atoms.y)
            total += w.weight * float((w.mass * game.c[side, w.atoms.cell]) @ gain)
        return total


class GivenModel(Role):
    """Only prices are variables, so the losses are constants and every master is an LP."""

    model: Model

    def __init__(self, model: Model, task: Task) -> None:
        self.model, self.task = model, task
        self.alpha = None if task.alpha is None else np.array(task.alpha)

    def free_theta(self, game: Game) -> Array:
        return np.zeros(game.rows.m1 + game.rows.m2 + 1, dtype=bool)

    def penalty(self, game: Game) -> Penalty:
        """None: it would be a constant, which the checker adds."""
        return Penalty(game.free_theta)

    def cone(self, game: Game, side: int) -> list[ConeConstraint]:
        theta = game.theta_of(self.model)
        return [
            ConeConstraint.of_constant(bound.alphas, bound.left_side(theta))
            for bound in game.norm_bounds[side]
        ]

    def loss_terms(self, game: Game, side: int, atoms: Atoms) -> LossTerms:
        losses = game.losses(side, atoms, game.theta_of(self.model))
        return LossTerms(
            np.empty((len(atoms), 0)), np.zeros(len(atoms)), np.zeros(len(atoms)), losses
        )

    def dual_value(self, game: Game, witnesses: tuple[Witness, ...], spare: list[Array]) -> float:
        """The best side's mean loss, plus the least α·spare, which is at a vertex of the cone."""
        origin, values = game.origin, []
        for side, witness in enumerate(witnesses):
            vertices = origin.prices[side, None, :2]
            if self.alpha is None:
                least = game.least_alpha(side, origin.theta)
                vertices = np.array(game.placements[side].corners(*least))
            mean = witness.mass @ game.losses(side, witness.atoms, origin.theta)
            values.append(float(mean + (vertices @ spare[side]).min()))
        return max(values)
