"""The master problem, a game restricted to finitely many atoms, as a sparse DCP program."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from dro_join.arrays import Array, dual_exponent
from dro_join.monitor import Monitor
from dro_join.solvers.conic.solvers import Attempt, run
from dro_join.solvers.conic.terms import loss_term, selection
from dro_join.solvers.presolve.cuts import Cuts
from dro_join.solvers.presolve.game import Game, Point
from dro_join.solvers.repair.dual import Dual, Multipliers
from dro_join.solvers.repair.slater import SlaterPoint

THINNEST = 1e-9  # a slack below this share of the radii no longer sets the size of α


@dataclass(frozen=True, eq=False)
class Master:
    """Each side's atoms, and the reduced ``budget``.

    ``hessians``, if any, add ½·Δᵀ·H·Δ to each side's objective, for the change Δ from the
    ``centre`` in the free θ and that side's prices.
    """

    slater: SlaterPoint
    cuts: list[Cuts]
    budget: Array
    centre: Point
    hessians: list[Array]


@dataclass(frozen=True, eq=False)
class Answer:
    """A backend's values and multipliers, which are trusted for nothing."""

    point: Point
    potentials: list[Array]
    dual: Dual


def solve_master(master: Master, monitor: Monitor, attempt: Attempt) -> Answer | None:
    """The answer of one backend, or None if no values came back."""
    slater, game = master.slater, master.slater.game
    unit, basis, short, length = _units(slater)
    scaled = cp.Variable(len(unit))
    theta = sparse.csr_array(np.eye(len(game.free_theta))[:, game.free_theta] * unit) @ scaled
    constraints, objectives, parts, quadratic = [], [], [], 0.0
    for s, cuts in enumerate(master.cuts):
        omega, psi = cp.Variable(basis.shape[1]), cp.Variable(len(game.mass))
        loss = loss_term(game, s, cuts, scaled, unit)
        net = loss.expression - sparse.csr_array(slater.reduced(cuts) @ basis) @ omega
        covers = net / game.loss_unit <= sum(selection(k, psi.size) @ psi for k in cuts.member.T)
        alpha = sparse.csr_array(basis[: len(game.tables)]) @ omega
        constraints += [covers, *loss.constraints, *_cone(game, s, theta, alpha, short, length)]
        ends = zip(game.masses[1:], game.offsets[1:], strict=False)
        constraints += [mass @ psi[start : start + len(mass)] == 0 for mass, start in ends]
        objectives.append(master.budget @ basis @ omega / game.loss_unit + game.mass @ psi)
        parts.append((omega, psi, covers, loss))
        if master.hessians:
            to_z = block_diag(np.diag(unit), basis)
            centre = np.append(master.centre.theta[game.free_theta], master.centre.prices[s])
            values, vectors = np.linalg.eigh(to_z.T @ master.hessians[s] @ to_z / game.loss_unit)
            change = cp.hstack([scaled, omega]) - np.linalg.lstsq(to_z, centre, rcond=0)[0]
            quadratic += cp.sum_squares((vectors * np.sqrt(values.clip(0))).T @ change) / 2
    objective, below = objectives[0], []
    if len(objectives) > 1:
        objective = cp.Variable()
        below = [one <= objective for one in objectives]
    penalty, on_theta = _penalty(game, theta, unit)
    # Interior-point solvers do best when the masses, their multipliers, are near 1.
    count = float(np.sqrt(sum(len(table.mass) for table in game.tables)))
    objective = count * (objective + penalty / game.loss_unit + quadratic)
    program = cp.Problem(cp.Minimize(objective), constraints + below + on_theta)
    if not run(program, attempt, monitor):
        return None

    weights = np.array([float(one.dual_value) for one in below] or [count]).clip(1e-200)
    point = Point(np.array(theta.value), np.array([basis @ omega.value for omega, *_ in parts]))
    potentials, sides = [], []
    for s, (_, psi, covers, loss) in enumerate(parts):
        potentials.append(game.loss_unit * psi.value - slater.moved_out(point.prices[s]))
        mass = np.maximum(np.ravel(covers.dual_value), 0.0)
        sides.append(Multipliers(master.cuts[s], mass / weights[s], loss.slopes(mass)))
    y = np.ravel([one.dual_value for one in on_theta]).clip(0) * game.loss_unit / count
    mu = y / _row_sizes(game, unit) @ game.penalty.inequalities[0]
    dual = Dual(tuple(sides), weights, game.penalty.l2 * point.theta[:-1], mu)
    finite = np.isfinite(np.hstack([point.vector, *potentials])).all()
    return Answer(point, potentials, dual) if finite else None


def _units(slater: SlaterPoint) -> tuple[Array, Array, float, float]:
    """The size of each free entry of θ; the prices' basis; and 1 over α's common part's size, and
    over that of its differences. The first is priced by the slack, and the others by the radii."""
    game, count = slater.game, len(slater.game.tables)
    size, radius = np.ones(len(game.free_theta)), float(game.radii.sum())
    for block, points in zip(game.blocks, game.frame.centred, strict=True):
        spread = np.max([np.sqrt((x**2).mean(axis=0)) for x in points.values()], axis=0)
        # The cone keeps a shared column much narrower than the radii from mattering.
        size[block.columns] = np.maximum(spread, 1e-3 * radius * (len(points) > 1))
    length = radius or float(size[game.blocks[0].columns].max()) or 1.0
    short = min(length, max(slater.budget[:count].sum(), game.loss_unit, THINNEST * length))
    basis = np.eye(len(game.budget))
    basis[:count, :count] = (np.eye(count)[0, :, None] - np.eye(count)) / length * game.loss_unit
    basis[:count, 0] = game.loss_unit / short
    unit = game.frame.score_unit / np.where(size > 0, size, 1.0)
    return (
        unit[game.free_theta],
        basis[:, game.free_prices],
        short / game.loss_unit,
        length / game.loss_unit,
    )


def _cone(game: Game, s: int, theta: Any, alpha: Any, short: float, length: float) -> list[Any]:
    """The cone, with each constraint scaled to a size of about 1."""
    side = game.sides[s]
    constraints = [(length if face.min() < 0 else short) * face @ alpha >= 0 for face in side.faces]
    if game.y_costs is not None:
        largest = game.y_costs.max()
        constraints.append(
            short * game.y_costs / largest @ alpha >= short * game.loss.lipschitz / largest
        )
    for bound in game.bounds:
        scale, q = short / bound.kappa.max(), dual_exponent(bound.p)
        up, down = (
            selection(bound.columns, theta.size, scale * side.c.max() * growth) @ theta
            for growth in bound.growth
        )
        if game.support is not None:
            size = cp.maximum(up, -down)
        else:  # CVXPY's default would round q to a rational
            size = cp.norm(up, q) if q in (1, 2, np.inf) else cp.pnorm(up, q, approx=False)
        constraints.append(size <= scale * bound.kappa @ alpha)
    return constraints


def _row_sizes(game: Game, unit: Array) -> Array:
    rows = game.penalty.inequalities[0] @ game.penalty.rows
    return np.asarray(np.abs(rows[:, game.free_theta] * unit).max(axis=1, initial=0.0))


def _penalty(game: Game, theta: Any, unit: Array) -> tuple[Any, list[Any]]:
    """The penalty, and the constraints on θ with each row divided by its size."""
    penalty, total = game.penalty, 0.0
    if penalty.l1:
        total += penalty.l1 * cp.norm1(theta[:-1])
    if penalty.l2:
        total += penalty.l2 / 2 * cp.sum_squares(theta[:-1])
    (signs, limits), size = penalty.inequalities, _row_sizes(game, unit)
    rows = signs @ penalty.rows / size[:, None]
    return total, [sparse.csr_array(rows) @ theta <= limits / size] if len(rows) else []
