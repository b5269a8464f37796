"""Newton's method for the nearest dual point that meets the equalities, or every condition.

Each mass moves in proportion to itself, each slope to its room in the loss's range, and each μ to
its size. So nothing moves that a solver left at 0, and a column in large units is mended by a small
change.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import qr

from dro_join.arrays import EPS, Array
from dro_join.solvers.potentials import Elimination, totals
from dro_join.solvers.repair.dual import Dual, Sums
from dro_join.solvers.repair.slater import NEGLIGIBLE, SlaterPoint

STEPS = 12
FAINT = 1e-10  # an entry of g within this share of its terms is a solver's error, at first
# A block of g is small if its charge is under this many violations, and this share of the room.
NEAR_APEX, SMALL_CHARGE = 10.0, 1e-3
# A slope may pass the end of its range by this share, and all are then scaled back. That lets a
# slope at an end, as a line's is, take part.
OVERSHOOT = 1e-4


@dataclass(frozen=True, eq=False)
class _Conditions:
    """on_spent·Δspent + on_g·Δg = change in the first ``equal`` rows, and ≤ in the others.

    The shapes are (rows, sides·prices), (rows, θ) and (rows,).
    """

    on_spent: Array
    on_g: Array
    change: Array
    equal: int


def projected(slater: SlaterPoint, dual: Dual, margin: float | None) -> Sums:
    """The sums of the nearest such point, or of the last one tried.

    With no ``margin`` only the equalities count. Otherwise an inequality that fails is met with
    that share of the Slater point's room to spare.
    """
    game, penalty = slater.game, slater.game.penalty
    zero = slater.unpaid.copy()  # the entries of g, less what λ₁ takes, that are to be 0
    zero[:-1] &= not (penalty.l1 or penalty.l2)
    error_before = np.inf
    for step in range(STEPS + 1):
        sums = Sums(game, dual)
        if penalty.l2 and (more := (penalty.beyond_l1(sums.g) * slater.unpaid)[:-1]).any():
            sums = Sums(game, replace(dual, ridge=dual.ridge + more))
        g, error = slater.rest_of_g(sums), sums.mass_error.max()
        slacks = np.zeros(0) if margin is None else slater.slacks(sums, g)
        violation = -slacks.min(initial=0.0)
        zero |= slater.unpaid & (g != 0)
        if violation:
            # A step may carry a small block past its norm's apex, which linearising cannot see.
            small = min(NEAR_APEX * violation, SMALL_CHARGE * slater.room.min())
            for bound in game.bounds:
                zero[bound.columns] |= bound.kappa.max() * bound.charge(sums.g) < small
            # In a column of large units, an entry that is only error outweighs the rest.
            zero |= np.abs(sums.g) < FAINT * 10**step * sums.size
        elif margin and slater.label_gain(slacks):
            # No inequality fails, but such an entry takes radius that the label could spend.
            zero |= np.abs(sums.g) < np.sqrt(margin) * sums.size
        zero &= game.free_theta
        masses_met = error < 4 * EPS or error_before / 2 < error < 1e-14
        masses_met &= not violation
        g_met = (np.abs(g) <= NEGLIGIBLE * sums.size)[zero].all()
        if (masses_met and g_met) or step == STEPS or error > 2 or (violation and step > 6):
            break
        conditions, error_before = _conditions(slater, sums, g, zero, margin), error
        dual = _step(slater, sums, conditions, move_masses=not (masses_met and game.loss.smooth))
    return sums


def _conditions(
    slater: SlaterPoint, sums: Sums, g: Array, zero: Array, margin: float | None
) -> _Conditions:
    """The rates and the entries of g that are to be 0; then any inequalities."""
    game, count, width = slater.game, len(slater.game.tables), len(g)
    sides, prices = sums.spent.shape
    by_ray: Array = np.zeros((sides, count, sides, prices))
    by_ray[range(sides), :, range(sides), :count] = slater.rays
    by_ray = by_ray.reshape(sides * count, -1)
    rates = np.eye(sides * prices)[np.tile(np.arange(prices) >= count, sides)]
    on_spent = np.vstack([rates, np.zeros((zero.sum(), sides * prices))])
    on_g = np.vstack([np.zeros((len(rates), width)), np.eye(width)[zero]])
    change = np.append(
        rates @ (game.budget - sums.spent).ravel(), -game.penalty.beyond_l1(sums.g)[zero]
    )
    if margin is None:
        return _Conditions(on_spent, on_g, change, len(change))

    on_spare, on_charges = slater.inequalities(sums.dual.weights)
    gradients = np.reshape([bound.charge_gradient(g * ~zero) for bound in game.bounds], (-1, width))
    slacks, error = slater.slacks(sums, g * ~zero), slater.along_rays(sums.error).ravel()
    room = slater.spare(slater.sums)
    reserve = on_spare @ np.maximum(np.minimum(error, room) / 4, margin * room)
    return _Conditions(
        np.vstack([on_spent, on_spare @ by_ray]),
        np.vstack([on_g, on_charges @ gradients]),
        np.append(change, slacks - np.where(slacks < 0, reserve, np.minimum(reserve, slacks))),
        len(change),
    )


def _step(slater: SlaterPoint, sums: Sums, rows: _Conditions, *, move_masses: bool) -> Dual:
    """The shortest step that meets the marginals and the linearised conditions."""
    game, dual, change = slater.game, sums.dual, rows.change.copy()
    on_theta, base, roots, columns, sizes = rows.on_g[:, game.free_theta].T, [], [], [], 0.0
    solvers = [
        Elimination(side.cuts.member, side.mass, game.offsets, 1e-14 * game.mass)
        for side in dual.sides
        if move_masses
    ]
    for s, on_spent in enumerate(np.hsplit(rows.on_spent, len(dual.sides))):
        side, weight = dual.sides[s], dual.weights[s]
        pull = -weight * side.cuts.c[:, None] * (side.cuts.gradient @ on_theta)
        by_mass = slater.reduced(side.cuts) @ on_spent.T + side.slope[:, None] * pull
        roots.append(np.sqrt(side.mass / weight) * move_masses)
        sizes += roots[-1] ** 2 @ (by_mass**2 + (side.cuts.spend @ on_spent.T) ** 2)
        base.append(np.zeros(len(side)))
        if move_masses:  # first onto the marginals, and then only along them
            fitted = _fitted(
                solvers[s], np.column_stack([sums.missing[s], solvers[s].weighted @ by_mass])
            )
            base[s] = side.mass * fitted[:, 0]
            floor = (
                on_spent[:, : len(game.tables)] @ slater.shares * (sums.missing[s] @ slater.floor)
            )
            change -= base[s] @ by_mass + floor
            by_mass -= fitted[:, 1:]
        columns.append(roots[-1][:, None] * by_mass)
        room = game.loss.room(side.slope) if game.model is None else 0.0
        freedom = room / np.where(weight * side.mass > 1e-250, weight * side.mass, np.inf)
        roots.append(np.sqrt(freedom))
        columns.append((roots[-1] * side.mass)[:, None] * pull)
        sizes += (columns[-1] ** 2).sum(axis=0)
    roots.append(np.sqrt(np.abs(dual.mu)))
    columns.append(-roots[-1][:, None] * (game.penalty.rows @ rows.on_g.T))
    unit = np.sqrt(sizes + (columns[-1] ** 2).sum(axis=0)) + 1e-150
    shortest = _shortest(np.vstack(columns) / unit, change / unit, rows.equal)
    *steps, by_mu = np.split(shortest * np.concatenate(roots), np.cumsum([*map(len, roots[:-1])]))

    (low, high), beyond, moved = game.loss.slopes, 1.0, []
    for s, side in enumerate(dual.sides):
        # Scaling all the slopes back costs value, so an atom of next to no mass is clipped instead.
        overshoot = np.minimum(OVERSHOOT, side.mass)
        slope = np.clip(side.slope + steps[2 * s + 1], *np.outer([low, high], 1 + overshoot))
        if low == 0:  # on separable rows a slope only tends to 0, so it is put there
            slope *= slope > np.maximum(1e-6 * side.slope, 1e-100)
        beyond = max(beyond, slope.max() / (high or 1.0), slope.min() / (low or -1.0))
        mass = side.mass + base[s] + steps[2 * s]
        if move_masses:  # nearly opposite conditions magnify the fits' rounding errors
            missing = game.mass - totals(side.cuts.member, mass, len(game.mass))
            mass += side.mass * _fitted(solvers[s], missing[:, None])[:, 0]
        moved.append(replace(side, mass=mass * (mass > 1e-6 * side.mass), slope=slope))
    mu = (dual.mu + by_mu) * (np.sign(dual.mu) * (dual.mu + by_mu) > 1e-6 * np.abs(dual.mu))
    dual = replace(dual, sides=tuple(moved), mu=mu)
    return dual.scaled((1 - EPS) / beyond) if beyond > 1 else dual


def _fitted(solver: Elimination, right: Array) -> Array:
    """Σ ψ[member] for the solution ψ, refined once."""
    psi = solver.solve(right)
    psi += solver.solve(right - solver.weighted @ (solver.incidence @ psi))
    return np.asarray(solver.incidence @ psi)


def _shortest(matrix: Array, change: Array, equal: int) -> Array:
    """A short x with x·matrix = change in the first columns, and ≤ in the others.

    The most violated inequality is made an equality until none is left.
    """
    if not len(change):
        return np.zeros(len(matrix))
    q, r = qr(matrix, mode="economic", check_finite=False)
    active = np.arange(len(change)) < equal
    while True:
        left, singular, right = np.linalg.svd(r[:, active], full_matrices=False)
        wanted = right @ change[active]
        # The others are dependent conditions, or ones that no nearby point meets.
        kept = singular > np.maximum(1e-12, np.abs(wanted))
        x = left[:, kept] @ (wanted[kept] / singular[kept])
        violation = np.where(active, 0.0, x @ r - change)
        if not violation.max() > 0:
            return np.asarray(q @ x)
        active[violation.argmax()] = True
