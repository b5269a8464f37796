"""The exchange loop's master as a sparse DCP program."""

from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from dro_join.arrays import Array, dual_exponent
from dro_join.evidence.witness import Witness
from dro_join.monitor import Monitor
from dro_join.solvers.conic.solvers import Attempt, run
from dro_join.solvers.conic.terms import LossTerm, loss_term, selection
from dro_join.solvers.exchange.master import Master, Proposal
from dro_join.solvers.game.definition import Game
from dro_join.solvers.game.plans import OnePlan

THINNEST = 1e-9  # a slack below this share of the radii no longer sets the size of α


def _dual_norm(vector: Any, p: float) -> Any:
    """‖vector‖* for the p-norm. CVXPY's default would round p to a rational."""
    q = dual_exponent(p)
    return cp.norm(vector, q) if q in (1, 2, np.inf) else cp.pnorm(vector, q, approx=False)


@dataclass(frozen=True, eq=False)
class _SideProgram:
    """One side's part of the program, in units of ``Game.loss_unit``.

    The multipliers of ``covers`` are the atoms' masses.
    """

    objective: Any
    loss: LossTerm
    covers: Any
    constraints: list[Any]
    potential: Any


def _side(
    master: Master, side: int, theta: Any, prices: Any, unit: Array, basis: Array
) -> _SideProgram:
    game, atoms, rows = master.game, master.atoms[side], master.game.rows
    spend, budget = master.reduced(side)
    loss, potential = loss_term(game, side, atoms, theta, unit), None
    constraints = list(loss.constraints)
    # One variable for each class of the marginals: β and β′, or each pair's cost.
    families = [(cp.Variable(len(mass)), k, mass) for k, mass in game.plans.marginals(rows, atoms)]
    cover = sum(selection(member, psi.size) @ psi for psi, member, _ in families)
    if not isinstance(game.plans, OnePlan):
        potential = families[1][0]
        constraints.append(rows.v @ potential == 0)
    net = loss.expression - sparse.csr_array(spend @ basis) @ prices
    covers = net / game.loss_unit <= cover
    objective = budget @ basis @ prices / game.loss_unit + sum(
        mass @ psi for psi, _, mass in families
    )
    return _SideProgram(objective, loss, covers, [covers, *constraints], potential)


def _cone(game: Game, side: int, theta: Any, prices: Any, length: float, radii: float) -> list[Any]:
    """The cone, times 1/α's typical ``length``; and the ordering of α, times the ``radii``."""
    if not game.free_alpha:
        return []
    alpha = length * prices[:2]
    constraints = [alpha >= 0]
    constraints += [
        radii * face @ prices[:2] >= 0 for face in game.placements[side].faces if face.min() < 0
    ]
    for bound in game.cone(side):
        left: Any = length * bound.constant
        if len(bound.columns):
            own = length * bound.scale * theta[bound.columns]
            if bound.growth is None:
                left += _dual_norm(own, bound.p)
            else:
                left += cp.maximum(*(cp.multiply(k, own) for k in bound.growth * [[1], [-1]]))
        constraints.append(left <= bound.alphas @ alpha)
    return constraints


def _units(master: Master) -> tuple[Array, float, float]:
    """The size of each entry of θ, of 1/(α_A + α_P) and of 1/(α_A − α_P), from the data.

    The sum of the two α is priced by the slack, and their difference by the radii.
    """
    game = master.game
    x_a, x_p, a = (np.sqrt((table**2).mean(axis=0)) for table in game.centred)
    size = np.concatenate([np.maximum(x_a, x_p), a, [1.0]])
    radius = float(game.budget[:2].sum())
    # The cone keeps a column much narrower than the radii from mattering.
    size[: game.rows.m1] = np.maximum(size[: game.rows.m1], 1e-3 * radius)
    length = radius or float(size[: game.rows.m1].max()) or 1.0
    score = float(game.rows.v @ np.abs(game.target(game.rows.y))) or 1.0
    slack = max(master.reduced(0)[1][:2].sum(), game.loss_unit, THINNEST * length)
    unit = score / np.where(size > 0, size, 1.0)
    return unit, min(length, slack) / game.loss_unit, length / game.loss_unit


def _penalty(game: Game, theta: Any, unit: Array) -> tuple[Any, list[Any], Array]:
    """The penalty; the constraints on θ; and what their rows were divided by."""
    penalty, total = game.penalty, 0.0
    if penalty.l1:
        total += penalty.l1 * cp.norm1(theta[:-1])
    if penalty.l2:
        total += penalty.l2 / 2 * cp.sum_squares(theta[:-1])
    signs, limits = penalty.inequalities
    rows = signs @ penalty.rows
    size = np.abs(rows * unit).max(axis=1)
    return total, [rows / size[:, None] @ theta <= limits / size] if len(rows) else [], size


def solve_master(master: Master, monitor: Monitor, attempt: Attempt) -> Proposal | None:
    """The master's solution by one backend, or None if no values came back."""
    game, centre, size = master.game, master.centre, len(master.centre.theta)
    unit, short, length = _units(master)
    # The variables hold (α_A ± α_P)/2, each in its own unit.
    basis = block_diag(np.array([[1, 1], [1, -1]]) / [short, length], np.eye(2))
    units = block_diag(np.diag(unit), *[basis] * len(game.sides))
    at_centre = np.linalg.solve(units, centre.vector)
    free = game.free
    variable = cp.Variable(max(1, int(free.sum())))
    scaled = (
        np.eye(len(free))[:, free] @ variable if free.any() else np.zeros(len(free)) * variable[0]
    )
    scaled = scaled + at_centre * ~free
    z = sparse.csr_array(units) @ scaled

    sides, constraints = [], []
    for side in game.sides:
        own = slice(size + 4 * side, size + 4 * side + 4)
        sides.append(_side(master, side, scaled[:size], scaled[own], unit, basis))
        constraints += sides[-1].constraints + _cone(game, side, z[:size], z[own], short, length)
    objective, below = sides[0].objective, []
    if len(sides) > 1:
        objective = cp.Variable()
        below = [part.objective <= objective for part in sides]
    penalty, on_theta, row_size = _penalty(game, z[:size], unit)
    objective += penalty / game.loss_unit
    for side, matrix in enumerate(master.curvature):
        values, vectors = np.linalg.eigh(units.T @ matrix @ units / game.loss_unit)
        if values.max() > 0:
            root = (vectors * np.sqrt(np.maximum(values, 0.0))).T
            sigma = cp.sum(z[size + 4 * side :][:2]) / centre.prices[side, :2].sum()
            objective += cp.quad_over_lin(root @ (scaled - at_centre), 2 * sigma)
    # Interior-point solvers do best when the masses, their multipliers, are near 1.
    count = float(np.sqrt(game.rows.n_a + game.rows.n_p))
    program = cp.Problem(cp.Minimize(count * objective), constraints + below + on_theta)
    if not run(program, attempt, monitor) or not np.isfinite(np.asarray(z.value, float)).all():
        return None

    witnesses = []
    for side, part in enumerate(sides):
        atoms, weight = master.atoms[side], float(below[side].dual_value) if below else count
        mass = np.maximum(np.ravel(part.covers.dual_value), 0.0)
        slope = part.loss.slopes(mass)
        witnesses.append(Witness(atoms, mass / max(weight, 1e-200), slope, weight / count))
    point, potentials = centre.at(np.where(free, z.value, centre.vector)), master.potentials
    if not isinstance(game.plans, OnePlan):
        potentials = [
            game.loss_unit * np.asarray(part.potential.value) + master.moved_out(prices)
            for part, prices in zip(sides, point.prices, strict=True)
        ]
    worth = game.loss_unit / count  # of a unit of the program's objective
    y = np.ravel([one.dual_value for one in on_theta]) * worth / row_size
    witnesses[0] = replace(witnesses[0], **game.penalty.multipliers(point.theta, y))
    return Proposal(point, potentials, witnesses, [np.ones(1)] * len(sides), worth * program.value)
