"""From a join or a fair problem to its games, and from their solutions back to evidence."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dro_join.arrays import Array, frozen
from dro_join.evidence.witness import Atoms, Side, Task, Witness
from dro_join.problem.formulations import Exact, Formulation, Matched
from dro_join.problem.losses import LOGISTIC, ZERO_ONE
from dro_join.problem.model import Model
from dro_join.problem.problems import FairProblem, Problem
from dro_join.problem.rates import Flow
from dro_join.solvers.oracles.any_norm import SPLIT_MARGIN, AnyNormOracle
from dro_join.solvers.presolve.cuts import Cuts
from dro_join.solvers.presolve.frame import Frame, Table
from dro_join.solvers.presolve.game import Fairness, Game, GameSide, Point
from dro_join.solvers.presolve.penalty import Penalty
from dro_join.solvers.repair.dual import Dual, Multipliers
from dro_join.solvers.repair.slater import SlaterPoint

# The loss behind each ``Task.metric`` of an audit.
METRIC_LOSSES = {"log_probability": LOGISTIC, "true_positive_rate": ZERO_ONE}
# Each branch's edges of α, the one with equal α first; and the table whose row x stays at.
BRANCHES = {"A": ([[0.5, 0.5], [0.0, 1.0]], 1), "P": ([[0.5, 0.5], [1.0, 0.0]], 0)}


@dataclass(frozen=True, eq=False)
class Presolved:
    """One branch of a problem, as a game."""

    problem: Problem
    game: Game

    def slater_point(self, flow: Flow) -> SlaterPoint:
        """The flow, with a free x at both ends of each pair, so as to leave equal room."""
        game, rows = self.game, self.problem.rows
        if game.plan is None:
            (plan, potential), own = rows.closest(), np.zeros(rows.n_a)
            own[plan.i] = rows.distance(plan.i, plan.j) + potential[plan.j]
            floor = np.append(own, -potential)
            # Between tables that are nearly the same, POT's potentials are far larger than W.
            floor *= 2 * rows.mean_distance(plan) > min(game.radii.sum(), 1e-3 * abs(floor).max())
        else:
            floor = game.plan_distances
        atoms, mass = Atoms(flow.i, flow.j, flow.group, flow.y), flow.mass
        if game.fairness:  # with no flip among its atoms, nothing bounds a program's γ
            flipped = self._flips(atoms)
            atoms, mass = atoms + flipped, np.append(mass, np.zeros(len(flipped)))
        sides = []
        for s in range(len(game.sides)):
            cuts, masses = self._cuts(s, atoms), mass
            if game.moving:
                far = self._cuts(s, replace(atoms, move=rows.span(atoms.i, atoms.j)))
                room = game.radii - mass @ cuts.spend[:, :2]
                distance = float(mass @ rows.distance(atoms.i, atoms.j))
                share = np.clip((room[1] - room[0]) / (2 * distance), 0, 1) if distance else 0.0
                share = float(game.radii[0] == 0) if 0 in game.radii else share
                cuts, masses = Cuts.joined([cuts, far]), np.append((1 - share) * mass, share * mass)
            if game.alpha is None:  # rounding may leave dust on pairs that a radius of 0 forbids
                masses = masses * cuts.within_zero_radii(game, s)
            sides.append(Multipliers(cuts, masses, np.zeros(len(cuts))))
        return SlaterPoint(game, Dual.of(game, sides), floor)

    def _flips(self, atoms: Atoms) -> Atoms:
        """Every allowed flip of one pair of each kind."""
        rows, kappas = self.problem.rows, (self.problem.labeled.kappa, self.problem.auxiliary.kappa)
        kind = 4 * atoms.cell + 2 * rows.a[atoms.i, 0] + (rows.y[atoms.j] > 0)
        few = atoms[np.unique(kind, return_index=True)[1]]
        fixed = sum(bit for bit, kappa in zip((1, 2), kappas, strict=True) if kappa == math.inf)
        flips = [Atoms.in_cells(few.i, few.j, few.cell ^ k) for k in (1, 2, 3) if not k & fixed]
        return Atoms.joined([few[:0], *flips])

    def _cuts(self, side: int, atoms: Atoms) -> Cuts:
        game, move = self.game, np.zeros((len(atoms), self.game.moving))
        if (given := atoms.moves) is not None:
            move[:, : given.shape[1]] = given
        rows = np.column_stack([atoms.i, atoms.j]).astype(np.int64)
        return Cuts.of(game, side, rows, game.option(atoms.y, atoms.group), 1.0 * atoms.y, move)

    def dual_of(self, witnesses: Sequence[Witness]) -> Dual:
        """Evidence for a lower bound, as a point of the game's dual."""
        sides = [
            Multipliers(self._cuts(s, part.atoms), 1.0 * part.mass, 1.0 * part.slope)
            for s, part in enumerate(witnesses)
        ]
        weights = np.array([part.weight for part in witnesses])
        return replace(Dual.of(self.game, sides), weights=weights, **witnesses[0].shared)

    def point_of(self, model: Model, sides: Sequence[Side]) -> Point:
        """Evidence for an upper bound, as a point in the game's cone."""
        game = self.game
        prices = np.array([[*side.alpha, *side.gamma][: len(game.budget)] for side in sides], float)
        return game.into_cone(Point(game.frame.theta_of(model), prices))

    def witnesses(self, dual: Dual) -> tuple[Witness, ...]:
        """The evidence for the lower bound."""
        game, m1, found = self.game, self.problem.rows.m1, []
        for weight, side in zip(dual.weights.tolist(), dual.sides, strict=True):
            side = side[np.flatnonzero(side.mass > 0)]
            cuts = side.cuts
            move, a_move = (m.copy() if m.size else None for m in np.hsplit(cuts.move, [m1]))
            i, j = cuts.rows.T.copy()
            atoms = Atoms(i, j, cuts.option // game.pieces // 2, cuts.y, move, a_move)
            found.append(Witness(atoms, side.mass, side.slope, weight))
        ridge, mu = (values if values.any() else None for values in (dual.ridge, dual.mu))
        return replace(found[0], ridge=ridge, mu=mu), *found[1:]

    def sides(self, point: Point, potentials: Sequence[Array]) -> tuple[Side, ...]:
        """The evidence for the upper bound, with splits where the checker needs them."""
        game, prices, splits = self.game, np.zeros((len(potentials), 4)), None
        prices[:, : len(game.budget)] = point.prices
        if game.moving and game.blocks[0].p not in (1, 2):
            prices[:, :2] += 2 * SPLIT_MARGIN * prices[:, :2].sum() * (game.alpha is None)
            splits = frozen(AnyNormOracle(game, 0, Point(point.theta, prices[:, :2])).splits())
        found = []
        for (alpha_a, alpha_p, *gamma), psi in zip(prices.tolist(), potentials, strict=True):
            beta = None if game.plan is not None else frozen(psi[game.offsets[1] :])
            found.append(Side((alpha_a, alpha_p), (gamma[0], gamma[1]), beta, splits))
        return tuple(found)


def presolve(
    problem: Problem, formulation: Formulation, model: Model | None = None, task: Task | None = None
) -> dict[str, Presolved]:
    """The games by branch, such as "A" or "AP"; "exact" has one, under the key "".

    With a ``model`` they answer the ``task`` about it.
    """
    rows, task, fair = problem.rows, task or Task(), isinstance(problem, FairProblem)
    rates = np.array(getattr(problem, "rates", ()))
    (r_a, r_p), kappa_a = problem.radii, problem.auxiliary.kappa
    blocks = rows.blocks[:1] if fair else rows.blocks
    free = [True, getattr(problem, "use_group", True), problem.fit_intercept]
    free_theta = np.repeat(free, [rows.m1, rows.m2, 1])
    penalty = Penalty(free_theta, problem.l1, problem.l2, problem.constraints)
    exact, a_moves = isinstance(formulation, Exact), problem.support and kappa_a < math.inf
    tables = Table(rows.u, r_a), Table(rows.v, r_p, rows.y, problem.labeled.kappa)
    loss, may_centre = METRIC_LOSSES.get(task.metric, problem.loss), free[-1] or model is not None
    whole = Game(
        frame=Frame(tables, tuple(blocks), loss, len(free_theta), may_centre),
        sides=(),
        # A given model's penalty is a constant, which the checker adds.
        penalty=penalty if model is None else Penalty(np.zeros_like(free_theta)),
        moving=exact * (rows.m1 + (rows.m2 if a_moves else 0)),
        support=problem.support,
        fairness=Fairness(rows.a[:, 0], kappa_a, rates) if fair else None,
        plan=rows.matched(formulation) if isinstance(formulation, Matched) else None,
        model=model,
        alpha=None if task.alpha is None else np.array(task.alpha),
    )

    def side(c: Array, name: str) -> GameSide:
        rays, home = BRANCHES.get(name, (np.eye(2), 1))
        payer = 1 - home if name else int(r_p > r_a)
        return GameSide(c, (home, 0)[: len(blocks)], np.array(rays), payer)

    weights = _weights(problem, task)
    names: list[Sequence[str]] = [[""] if exact else "AP"] * len(weights)
    if task.alpha is not None and not exact:  # both branches apply where α_A = α_P
        names = ["A" * (a <= p) + "P" * (p <= a) for a, p in task.alpha]
    return {
        "".join(each): Presolved(problem, replace(whole, sides=tuple(map(side, weights, each))))
        for each in itertools.product(*names)
    }


def _weights(problem: Problem, task: Task) -> Array:
    """c, of shape (sides, cells)."""
    if not isinstance(problem, FairProblem):
        return np.ones((1, 1 if problem.loss.real_label else 2))
    assert problem.rates is not None
    contrast = np.array([0.0, 1 / problem.rates[0], 0.0, -1 / problem.rates[1]])
    if task.metric != "loss":
        return np.outer([task.sign], contrast)
    etas = [problem.eta, -problem.eta] if problem.two_sided else [problem.eta]
    return 1 + np.outer(etas, contrast)
