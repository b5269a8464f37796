"""What the oracles for two tables share: each option's terms by row, and the pass over all pairs.

An option's best atom has the excess

    weight·(sup over x of  φ(u(x)) − (α_A‖x − xᵢ‖ + α_P‖x − xⱼ‖)/weight) − paidᵢ − paidⱼ,

where the weight is |c|, and φ is a piece of ±f. Its argument is u = direction·θ₁·(x − xⱼ) + uⱼ,
with uⱼ = baseᵢ + baseⱼ.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cache

import numpy as np

from dro_join.arrays import Array
from dro_join.monitor import Monitor
from dro_join.problem.losses import LOGISTIC, Loss
from dro_join.problem.transport.blocks import distances, map_blocks
from dro_join.solvers.oracles.interface import Candidates, Oracle
from dro_join.solvers.oracles.shapes import CONCAVE, HUBER, LINE, SOFTPLUS, STEP, leaders
from dro_join.solvers.presolve.cuts import Cuts
from dro_join.solvers.presolve.game import Game, Point

PER_ROW, MOST_PER_ROW = 2, 32  # options that a row keeps; one of the smaller table keeps more
SMOOTH_SHAPES = {"huber": HUBER}  # of the losses with slopes of both signs
BLOCK = 2**18  # pairs between two looks at the clock
THREADED_PAIRS, PARTS = 2**21, 4  # a fixed number of parts, so that cores do not change the answer


@dataclass(frozen=True, eq=False)
class Pieces:
    """For each option, c·f(t) ≥ weight·φ(orientation·t) + constant, and one option attains it."""

    shape: Array
    steepest: Array
    orientation: Array
    weight: Array
    constant: Array


@cache
def pieces_of(loss: Loss, weights: tuple[float, ...]) -> Pieces:
    found: list[tuple[float, ...]] = []
    for c in weights:
        if c == 0:
            found.append((LINE, 0.0, 1.0, 1.0, 0.0))
        elif not loss.convex:
            found.append((STEP, math.inf, np.sign(c), abs(c), min(c, 0.0)))
        elif loss == LOGISTIC:
            found.append((SOFTPLUS if c > 0 else CONCAVE, 1.0, np.sign(c), abs(c), 0.0))
        else:
            for b in loss.slopes:
                height = 0.0 if loss.smooth else c * float(loss.conjugate(np.array(b)))
                shape = SMOOTH_SHAPES[loss.name] if loss.smooth else LINE
                found.append((shape, abs(b), np.sign(b) or 1.0, c, height))
    shape, *others = np.array(found).T.copy()
    return Pieces(shape.astype(np.int64), *others)


class PairOracle(Oracle):
    """``base_a`` and ``paid_a`` have the shape (options, n_A), and the other two (options, n_P)."""

    def __init__(self, game: Game, side: int, point: Point) -> None:
        super().__init__(game, side, point)
        theta, prices, labeled = point.theta, point.prices[side], game.tables[1]
        assert labeled.y is not None
        self.y, self.alpha, self.shared = labeled.y, prices[:2], game.blocks[0]
        self.pieces = pieces_of(game.loss, tuple(game.sides[side].c.tolist()))
        cell = np.arange(len(self.pieces.shape))[:, None] // game.pieces
        label = 2.0 * (cell % 2) - 1
        self.direction = self.pieces.orientation * game.loss.sign(label[:, 0])

        self.theta_1 = theta[self.shared.columns]
        self.score_a, self.score_p = (x @ self.theta_1 for x in game.frame.centred[0].values())
        own = np.full(len(self.score_a), theta[-1])
        if len(game.blocks) > 1:
            own += game.frame.centred[1][0] @ theta[game.blocks[1].columns]
        self.paid_a = np.zeros_like(own) - self.pieces.constant[:, None]
        if fair := game.fairness:
            own = own + theta[-2] * (cell // 2)
            self.paid_a += np.where(fair.group != cell // 2, _flip(prices[0], fair.cost), 0.0)
            self.paid_a += (cell % 2) * prices[2 + cell // 2]
        self.base_a = self.direction[:, None] * own
        if game.loss.real_label:
            self.base_p = np.outer(self.direction, self.score_p - (self.y - game.frame.y_centre))
            self.paid_p = np.zeros_like(self.base_p)
        else:
            self.base_p = np.outer(self.direction, self.score_p)
            self.paid_p = np.where(self.y != label, _flip(prices[1], labeled.y_cost), 0.0)

    def span(self, rows: Array) -> Array:
        """xᵢ − xⱼ."""
        x_a, x_p = self.shared.points.values()
        return np.asarray(x_a.take(rows[:, 0], axis=0) - x_p.take(rows[:, 1], axis=0))

    def atoms(self, rows: Array, option: Array, move: Array) -> Cuts:
        """The atoms of these options at x = xⱼ + ``move``."""
        game = self.game
        y = self.y[rows[:, 1]] if game.loss.real_label else 2.0 * (option // game.pieces % 2) - 1
        return Cuts.of(game, self.side, rows, option, y, move)

    def maximisers(self, rows: Array, option: Array, hint: Array) -> Cuts:
        """In a branch, x stays at its home row."""
        return self.atoms(rows, option, np.empty((len(rows), 0)))


def _flip(alpha: float, kappa: float) -> float:
    return alpha * kappa if kappa < math.inf else math.inf


class FixedPlanOracle(PairOracle):
    """A branch under a fixed plan, where an option costs c·f(t) − α̂·d − paid."""

    def costs(self) -> Array:
        """Of shape (options, pairs)."""
        game, pieces, plan = self.game, self.pieces, self.game.plan
        assert plan is not None
        i, j, home = plan.i, plan.j, game.sides[self.side].home[0]
        rise = 0.0 if home else self.score_a[i] - self.score_p[j]
        costs = np.empty((len(pieces.shape), len(i)))
        for o, shape in enumerate(pieces.shape):
            u = self.base_a[o][i] + self.base_p[o][j] + self.direction[o] * rise
            if shape == LINE:
                loss = pieces.steepest[o] * u
            else:
                loss = game.loss.value(u) if shape == SOFTPLUS else game.loss.value(u.clip(0))
            costs[o] = pieces.weight[o] * loss - self.paid_a[o][i] - self.paid_p[o][j]
        return np.asarray(costs - self.alpha[1 - home] * game.plan_distances)

    def rows(self, pairs: Array) -> Array:
        """Those of these pairs of the plan."""
        assert self.game.plan is not None
        return np.column_stack([self.game.plan.i[pairs], self.game.plan.j[pairs]])

    def separate(
        self, potentials: Array, margin: float, monitor: Monitor
    ) -> tuple[Array, Candidates]:
        excess = self.costs() - potentials
        pair, option = np.nonzero(-margin < excess.T)
        found = Candidates(self.rows(pair), option, excess[option, pair], np.zeros(len(pair)))
        return excess.max(axis=0, initial=-margin), found


class SweepingOracle(PairOracle):
    """An oracle that passes over all pairs, a block of auxiliary rows at a time."""

    @abstractmethod
    def sweep(
        self, by_row: Array, by_column: Array, rows: Array, d: Array, paid: tuple[Array, Array]
    ) -> None:
        """Offer the lists every option of these rows, whose distances are ``d``.

        ``paid`` is ``paid_a`` and ``paid_p`` with the potentials added.
        """

    def separate(
        self, potentials: Array, margin: float, monitor: Monitor
    ) -> tuple[Array, Candidates]:
        n_a, n_p = len(self.score_a), len(self.score_p)
        paid = self.paid_a + potentials[:n_a], self.paid_p + potentials[n_a:]
        in_row, in_column = np.clip([n_p // n_a, n_a // n_p], PER_ROW, MOST_PER_ROW).tolist()
        by_row, (x_a, x_p) = leaders(n_a, in_row, margin), self.shared.points.values()
        parts = PARTS if n_a * n_p >= THREADED_PAIRS else 1

        def work(part: slice) -> Array:
            by_column = leaders(n_p, in_column, margin)
            own = np.arange(part.start, n_a, parts)
            for rows in np.array_split(own, min(len(own) * n_p // BLOCK + 1, len(own) or 1)):
                monitor.check()
                d = self.game.frame.distances
                if d is None:
                    d = distances(x_a[rows], x_p, self.shared.p)
                elif len(rows) < n_a:
                    d = d[rows]
                self.sweep(by_row, by_column, rows.copy(), d, paid)
            return by_column

        by_column = np.hstack(list(map_blocks(work, parts, 1, 1)))
        if parts > 1:
            best = np.argsort(-by_column[:, :, :1], axis=1, kind="stable")[:, :in_column]
            by_column = np.take_along_axis(by_column, best, axis=1)
        return by_row[:, 0, 0], _listed(by_row, by_column, len(self.direction))


def _listed(by_row: Array, by_column: Array, options: int) -> Candidates:
    """The entries of both lists, each once."""
    in_row, in_column = np.nonzero(by_row[:, :, 1] >= 0), np.nonzero(by_column[:, :, 1] >= 0)
    excess, other, option, hint = np.concatenate([by_row[in_row], by_column[in_column]]).T
    split, other, option = len(in_row[0]), other.astype(np.int64), option.astype(np.int64)
    i, j = np.append(in_row[0], other[split:]), np.append(other[:split], in_column[0])
    first = np.unique((i * len(by_column) + j) * options + option, return_index=True)[1]
    return Candidates(np.column_stack([i, j]), option, excess, hint)[first]
