"""The weighted losses of a master's atoms as a CVXPY expression, and their slopes afterwards."""

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from dro_join.arrays import Array
from dro_join.errors import InputError
from dro_join.evidence.witness import Atoms
from dro_join.problem.losses import LOGISTIC, Loss
from dro_join.problem.transport.neighbours import distinct
from dro_join.solvers.game.definition import Game
from dro_join.solvers.game.placements import BRANCH_A, BRANCH_P


def selection(index: Array, size: int, values: Array | float = 1.0) -> sparse.csr_array:
    """The matrix that takes v to values·v[index]."""
    entries = np.broadcast_to(values, index.shape).astype(float)
    return sparse.csr_array((entries, index, np.arange(len(index) + 1)), (len(index), size))


class ConstantTerm:
    """The losses of a given model. ``theta`` is the scaled θ: the true one over ``unit``."""

    def __init__(self, game: Game, side: int, atoms: Atoms, theta: Any, unit: Array) -> None:
        self.expression = game.role.loss_terms(game, side, atoms).constant
        self.constraints: list[Any] = []

    def slopes(self, mass: Array) -> Array:
        """Each atom's slope b, once the program is solved and the atoms have these masses."""
        return np.zeros(len(mass))


class LogisticTerm:
    """Atoms with one (x, a) share a score s and its exponential cones, since f(−s) = f(s) − s."""

    def __init__(self, game: Game, side: int, atoms: Atoms, theta: Any, unit: Array) -> None:
        self.c, self.positive = game.c[side, atoms.cell], atoms.y > 0
        self.site, score, self.constraints = _scores(game, side, atoms, theta, unit)
        n = score.size
        s, above, share = cp.Variable(n), cp.Variable(n), cp.Variable(n)
        self.scores = score == s
        # above ≥ f(s) if and only if exp(s − above) + exp(−above) ≤ 1.
        self.constraints += [
            self.scores,
            cp.ExpCone(s - above, np.ones(n), share),
            cp.ExpCone(-above, np.ones(n), 1 - share),
        ]
        self.expression = (
            selection(self.site, n, self.c) @ above
            - selection(self.site, n, self.c * self.positive) @ s
        )

    def slopes(self, mass: Array) -> Array:
        """The score's multiplier is Σ w·c·(σ − 1[y = +1]), where σ is the slope of f(s)."""
        weight = mass * self.c
        total = np.ravel(self.scores.dual_value) + np.bincount(self.site, weight * self.positive)
        sigma = (total / np.maximum(np.bincount(self.site, weight), 1e-200))[self.site]
        return np.clip(np.where(self.positive, 1 - sigma, sigma), 0.0, 1.0)


def _two_lines(loss: Loss, t: Any, unit: float) -> Any:
    return cp.maximum(*(b * unit * t + float(loss.conjugate(np.array(b))) for b in loss.slopes))


# f(unit·t) in CVXPY, for each smooth loss but the logistic one, by its name.
SMOOTH_FORMS: dict[str, Callable[[Any, Any, float], Any]] = {
    "huber": lambda loss, t, unit: unit**2 / 2 * cp.huber(t, loss.threshold / unit),
}


class GeneralTerm:
    """Any other loss. Each atom's t is a variable, whose multiplier is w·c·b."""

    def __init__(self, game: Game, side: int, atoms: Atoms, theta: Any, unit: Array) -> None:
        loss, self.c, self.unit = game.loss, game.c[side, atoms.cell], float(unit[-1])
        if loss.smooth and loss.name not in SMOOTH_FORMS:
            raise InputError(f"The {loss} loss has no form in CVXPY. Use solver='fast'.")
        site, score, self.constraints = _scores(game, side, atoms, theta, unit / self.unit)
        t = cp.Variable(len(atoms))
        signed = selection(site, score.size, loss.sign(atoms.y)) @ score
        self.arguments = signed + game.target(atoms.y) / self.unit == t
        self.constraints.append(self.arguments)
        form = SMOOTH_FORMS[loss.name] if loss.smooth else _two_lines
        self.expression, self.game = cp.multiply(self.c, form(loss, t, self.unit)), game

    def slopes(self, mass: Array) -> Array:
        total = np.ravel(self.arguments.dual_value) * self.game.loss_unit / self.unit
        return np.asarray(
            np.clip(total / np.maximum(mass * self.c, 1e-200), *self.game.loss.slopes)
        )


LossTerm = ConstantTerm | LogisticTerm | GeneralTerm


def loss_term(game: Game, side: int, atoms: Atoms, theta: Any, unit: Array) -> LossTerm:
    """The term for this game's loss and its model's role."""
    if game.role.model is not None:
        return ConstantTerm(game, side, atoms, theta, unit)
    return (LogisticTerm if game.loss == LOGISTIC else GeneralTerm)(game, side, atoms, theta, unit)


def _scores(
    game: Game, side: int, atoms: Atoms, theta: Any, unit: Array
) -> tuple[Array, Any, list[Any]]:
    """Each atom's site, a distinct (x, a); the sites' scores; and the constraints they need."""
    rows, placement = game.rows, game.placements[side]
    where = (atoms.i * 2 + atoms.group) * rows.n_p + atoms.j * (placement is not BRANCH_P)
    moves = atoms.moves
    names = where[:, None] if moves is None else np.column_stack([where, moves])
    first, site = distinct(names)
    if placement is not BRANCH_A or game.problem.kind == "fair":
        return site, (game.features(side, atoms[first]) * unit) @ theta, []
    # The score is one term for each i plus one for each j: a handful of non-zeros a pair.
    by_i, by_j = cp.Variable(rows.n_a), cp.Variable(rows.n_p)
    _, x_p, a = game.centred
    own = np.column_stack([a, np.ones(rows.n_a)]) * unit[rows.m1 :]
    defined = [by_i == own @ theta[rows.m1 :], by_j == (x_p * unit[: rows.m1]) @ theta[: rows.m1]]
    score = selection(atoms.i[first], rows.n_a) @ by_i + selection(atoms.j[first], rows.n_p) @ by_j
    return site, score, defined
