"""Newton's method for the nearest dual point that meets the equalities, or every condition.

Each mass moves in proportion to itself, each slope to its room in the loss's range, and each μ to
its size. So nothing moves that a solver left at 0, and a column in large units is mended by a small
change.
"""

from dataclasses import dataclass, replace

import numpy as np

from dro_join.arrays import EPS, Array
from dro_join.solvers.potentials import Elimination, gather
from dro_join.solvers.repair.dual import Dual, Sums
from dro_join.solvers.repair.slater import NEGLIGIBLE, SlaterPoint

STEPS = 12
FAINT = 1e-7  # an entry of g within this share of its terms can be made 0 at no visible cost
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


def projected(slater: SlaterPoint, dual: Dual, *, inequalities: bool) -> Sums:
    """The sums of the nearest such point, or of the last one tried. A tight ray is an equality."""
    game, penalty, tight = slater.game, slater.game.penalty, slater.tight.ravel()
    zero = slater.unpaid.copy()  # the entries of g, less what λ₁ takes, that are to be 0
    zero[:-1] &= not (penalty.l1 or penalty.l2)
    counted = inequalities & (slater.inequalities(dual.weights)[0] @ tight == 0)
    error_before = np.inf
    for step in range(STEPS + 1):
        sums = Sums(game, dual)
        if penalty.l2 and (more := (penalty.beyond_l1(sums.g) * slater.unpaid)[:-1]).any():
            sums = Sums(game, replace(dual, ridge=dual.ridge + more))
        g, error = slater.rest_of_g(sums), sums.mass_error.max()
        failing = (slater.slacks(sums, g) < 0)[counted].any()
        zero |= slater.unpaid & (g != 0)
        if failing:  # in a column of large units, an entry that is only error outweighs the rest
            zero |= (np.abs(sums.g) < FAINT * 4**step * sums.size) & game.free_theta
        masses_met = error < 4 * EPS or error_before / 2 < error < 1e-14
        masses_met &= not (failing or (slater.spare(sums)[tight] < 0).any())
        g_met = (np.abs(g) <= NEGLIGIBLE * sums.size)[zero].all()
        if (masses_met and g_met) or step == STEPS or error > 2:
            break
        conditions, error_before = _conditions(slater, sums, g, zero, counted), error
        dual = _step(slater, sums, conditions, move_masses=not (masses_met and game.loss.smooth))
    return sums


def _conditions(
    slater: SlaterPoint, sums: Sums, g: Array, zero: Array, counted: Array
) -> _Conditions:
    """The rates, the tight rays and the entries of g that are to be 0; then the inequalities."""
    game, count, width = slater.game, len(slater.game.tables), len(g)
    sides, prices = sums.spent.shape
    by_ray: Array = np.zeros((sides, count, sides, prices))
    by_ray[range(sides), :, range(sides), :count] = slater.rays
    by_ray = by_ray.reshape(sides * count, -1)
    rates = np.eye(sides * prices)[np.tile(np.arange(prices) >= count, sides)]
    fixed = np.vstack([rates, by_ray[slater.tight.ravel()]])
    wanted = slater.sums.spent.copy()
    wanted[:, count:] = game.budget[count:]

    on_spare, on_charges = (matrix[counted] for matrix in slater.inequalities(sums.dual.weights))
    gradients = np.reshape([bound.charge_gradient(g * ~zero) for bound in game.bounds], (-1, width))
    slacks = slater.slacks(sums, g * ~zero)[counted]
    reserve = on_spare @ slater.along_rays(sums.error).ravel() / 2
    return _Conditions(
        np.vstack([fixed, np.zeros((zero.sum(), sides * prices)), on_spare @ by_ray]),
        np.vstack([np.zeros((len(fixed), width)), np.eye(width)[zero], on_charges @ gradients]),
        np.concatenate([
            fixed @ (wanted - sums.spent).ravel(),
            -game.penalty.beyond_l1(sums.g)[zero],
            slacks - np.where(slacks < 0, reserve, np.minimum(reserve, slacks)),
        ]),
        len(fixed) + int(zero.sum()),
    )  # fmt: skip


def _step(slater: SlaterPoint, sums: Sums, rows: _Conditions, *, move_masses: bool) -> Dual:
    """The shortest step that meets the marginals and the linearised conditions."""
    game, dual, change = slater.game, sums.dual, rows.change.copy()
    on_theta, base, roots, columns, sizes = rows.on_g[:, game.free_theta].T, [], [], [], 0.0
    for s, on_spent in enumerate(np.hsplit(rows.on_spent, len(dual.sides))):
        side, weight = dual.sides[s], dual.weights[s]
        pull = -weight * side.cuts.c[:, None] * (side.cuts.gradient @ on_theta)
        by_mass = slater.reduced(side.cuts) @ on_spent.T + side.slope[:, None] * pull
        roots.append(np.sqrt(side.mass / weight) * move_masses)
        sizes += roots[-1] ** 2 @ by_mass**2
        base.append(np.zeros(len(side)))
        if move_masses:  # first onto the marginals, and then only along them
            fitted = _fitted(side.cuts.member, side.mass, game.offsets, sums.missing[s], by_mass)
            base[s] = side.mass * fitted[:, 0]
            floor = on_spent[:, : len(game.tables)].mean(axis=1) * (sums.missing[s] @ slater.floor)
            change -= base[s] @ by_mass + floor
            by_mass -= fitted[:, 1:]
        columns.append(roots[-1][:, None] * by_mass)
        freedom = game.loss.room(side.slope) / np.where(side.mass, weight * side.mass, np.inf)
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
        slope = np.clip(side.slope + steps[2 * s + 1], *np.multiply([low, high], 1 + OVERSHOOT))
        if low == 0:  # on separable rows a slope only tends to 0, so it is put there
            slope *= slope > np.maximum(1e-6 * side.slope, 1e-100)
        beyond = max(beyond, slope.max() / (high or 1.0), slope.min() / (low or -1.0))
        mass = side.mass + base[s] + steps[2 * s]
        moved.append(replace(side, mass=mass * (mass > 1e-6 * side.mass), slope=slope))
    mu = (dual.mu + by_mu) * (np.sign(dual.mu) * (dual.mu + by_mu) > 1e-6 * np.abs(dual.mu))
    dual = replace(dual, sides=tuple(moved), mu=mu)
    return dual.scaled((1 - EPS) / beyond) if beyond > 1 else dual


def _fitted(member: Array, mass: Array, offsets: Array, missing: Array, values: Array) -> Array:
    """Σ ψ[member] for the ψ that supplies what is ``missing``, then for each column's best fit."""
    solver = Elimination(member, mass, offsets, ridge=1e-14)
    right = np.column_stack([missing, solver.weighted(values)])
    psi = solver.solve(right)
    psi += solver.solve(right - solver.weighted(gather(member, psi)))
    return gather(member, psi)


def _shortest(matrix: Array, change: Array, equal: int) -> Array:
    """A short x with x·matrix = change in the first columns, and ≤ in the others.

    The most violated inequality is made an equality until none is left.
    """
    if not len(change):
        return np.zeros(len(matrix))
    q, r = np.linalg.qr(matrix)
    active = np.arange(len(change)) < equal
    while True:
        left, singular, right = np.linalg.svd(r[:, active], full_matrices=False)
        kept = singular > 1e-12  # the others are dependent conditions, or ones that none can meet
        x = left[:, kept] @ (right[kept] @ change[active] / singular[kept])
        violation = np.where(active, 0.0, x @ r - change)
        if not violation.max() > 0:
            return np.asarray(q @ x)
        active[violation.argmax()] = True
