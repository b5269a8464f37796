"""The lower bound: weak duality at an adversary with every table's marginal (Theorem 6)."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from .. import features
from ..adversary import mean_above, missing_above, scaled_to_fit
from ..arithmetic import Array, Interval, rational, require
from ..cone import ZERO
from ..elementary import norm
from ..features import Features, middle, weighted_middle
from ..lower import OVERSPENT, Growth, Witness
from ..reading import Body, array, indices, insist, items
from ..upper import penalty
from .statement import Block, ManyTables


class Adversary(NamedTuple):
    """Atoms at the ``points`` (1, z, y). ``spare`` is at most what they leave of each radius."""

    points: Array
    mass: Array
    slope: Array
    spare: list[Fraction]

    def features(self, *, centred: bool) -> Features:
        z = self.points[:, 1:-1]
        return Features([features.Block(z, None, 1, middle(z) * centred)])


def adversary(problem: ManyTables, answer: Body) -> Adversary:
    """The witness's atoms, scaled until no row is overfull. The remainder is charged too."""
    (body,) = items(answer, "witness", 1)
    given = array(body, "mass", None)
    count, shape = len(given), problem.shape
    insist(count > 0 and (given >= 0).all(), "a mass is negative, or there is none")
    rows = indices(body, "rows", max(shape), count, len(shape)).T
    insist(rows.max(axis=1) < shape, "'rows' is no index")
    z, y = array(body, "z", count, len(problem.free) - 1), array(body, "y", count)
    insist(problem.real_label or abs(y) == 1, "an atom has a label it cannot")
    points = np.column_stack([np.ones(count), z, y])

    marginals = [(own, table.mass) for own, table in zip(rows, problem.tables, strict=True)]
    mass = scaled_to_fit(given, marginals)
    missing = missing_above(mass, marginals)
    spare = [rational(radius) for radius in problem.radii]
    for block in (*problem.blocks, problem.label):
        at = points[:, block.columns]
        fixed = block.moves or at == block.points[block.home][rows[block.home]]
        insist(fixed, "an atom moves a column that a table fixes")
        for k, kappa in block.kappa.items():
            distance = norm(at - block.points[k][rows[k]], 2, roundings=1).hi
            spare[k] -= kappa * mean_above(mass, distance)
    for block in (*problem.blocks, problem.label):
        _charge_remainder(spare, block, missing)
    return Adversary(points, mass, array(body, "slope", count), spare)


def _charge_remainder(spare: list[Fraction], block: Block, missing: list[Array]) -> None:
    """Take from ``spare`` a bound on what the ``missing`` mass spends in a block, in any coupling.

    It goes to the row of the table that can least afford a move, by way of a central point.
    """
    host = min(block.kappa, key=lambda k: spare[k] / block.kappa[k]) if block.moves else block.home
    centre = weighted_middle(block.points[host], missing[host])

    def way(k: int) -> Fraction:
        return mean_above(missing[k], norm(block.points[k] - centre, 2, roundings=1).hi)

    for k in block.kappa.keys() - {host}:
        spare[k] -= block.kappa[k] * (way(k) + way(host))


class TupleWitness(Witness):
    """For a free model. Each table pays Σ κ·‖g_B‖/L over its blocks."""

    def __init__(self, problem: ManyTables, atoms: Adversary, answer: Body) -> None:
        self.tables, self.spare = problem, atoms.spare
        z, y = atoms.features(centred=problem.intercept), atoms.points[:, -1]
        super().__init__(problem, Interval.of(atoms.mass), z, y, atoms.slope, answer["witness"][0])

    def room(self, g: Interval, more: Growth) -> list[Fraction]:
        require(not g.nonzero[0], "the intercept's entry of g is not 0")
        room, lipschitz = list(self.spare), rational(max(map(abs, self.loss.inner)))
        for block in self.tables.blocks:
            size = rational(norm(g.magnitude[block.columns], 2).hi) / lipschitz
            require(block.moves or size == 0, "an entry of g that no cone bounds is not 0")
            for k, kappa in block.kappa.items():
                room[k] -= kappa * size
        return room

    def label_moves(self, room: list[Fraction]) -> Fraction:
        label = self.tables.label
        return min(room[k] / kappa for k, kappa in label.kappa.items()) if label.moves else ZERO


def given_bound(
    problem: ManyTables,
    atoms: Adversary,
    theta: Array,
    alpha: Sequence[Fraction] | None,
    hints: Body,
) -> Fraction:
    """A given model's mean loss and penalty, plus α·spare: at this α, or else at the cheapest.

    No α in the cone is cheaper than the gain from moving each block as ``far`` as the hints say.
    """
    t = atoms.features(centred=True).argument(theta, atoms.points[:, -1], problem.real_label)
    losses = Interval.of(atoms.mass) * problem.loss.below(t)
    total = rational(losses.sum().lo) + penalty(problem, theta)
    if alpha is not None:
        return total + sum(price * left for price, left in zip(alpha, atoms.spare, strict=True))
    cone, room = problem.cone(theta, inside=False), list(atoms.spare)
    require(min(room) >= 0, OVERSPENT)
    far = array(hints, "far", len(cone))
    require(far >= 0, "'far' is negative")
    for (block, gain), distance in zip(cone, map(rational, far), strict=True):
        total += gain * distance
        for k, kappa in block.kappa.items():
            room[k] -= kappa * distance
    require(min(room) >= 0, "the spare radii do not pay for 'far'")
    return total
