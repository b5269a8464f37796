"""From a solver's atoms to a distribution with exactly the right marginals (Lemma 10).

Masses in doubles never add up to the weights. They are scaled down until no row, pair or rate is
overfull. What is missing, the *remainder*, is then known to have a coupling, and is charged a bound
on that coupling's cost.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .arithmetic import TINY, Array, Interval, U, exact_sums, rational, require
from .cone import RAYS, ZERO
from .elementary import norm
from .evidence import AT_AUXILIARY_ROW, AT_LOWER_LIMIT, AT_UPPER_LIMIT, MOVED, Atoms, Moves
from .features import Block, Features, middle, weighted_middle
from .statement import Join, distinct

Family = tuple[Array, Interval]  # equalities: the class of each atom, and the mass that each needs
COSTLY = 1e-13  # a remainder that costs more of a radius is worth the search for a better coupling


class Located(NamedTuple):
    """Points that are exactly ``base`` + ``move``."""

    base: Array
    move: Array

    def distance_above(self, rows: Array, p: float) -> Array:
        """Both operations round, so each entry is off by at most u·(|apart| + |offset|)."""
        apart = self.base - rows
        offset = apart + self.move
        return np.asarray((norm(offset, p, roundings=1) + norm(apart, p) * (2 * U)).hi)


class Adversary(NamedTuple):
    """One side's atoms with their final ``mass``, and bounds on the rest.

    ``remainder`` is at least the missing mass, and ``spare`` at most (s_A, s_P), the radii less
    what the atoms and the remainder spend. Each rate is missed by at most its ``missed``.
    ``x`` and ``a`` are None where those stay at a row.
    """

    atoms: Atoms
    placement: str
    mass: Array
    remainder: float
    spare: tuple[Fraction, Fraction]
    missed: Array
    x: Located | None
    a: Located | None

    def along_rays(self, growth: Sequence[Fraction], paid: Fraction = ZERO) -> list[Fraction]:
        """ρ·(s_A − paid, s_P) for each ray ρ of α, once the radii have grown."""
        s_a, s_p = self.spare[0] + growth[0] - paid, self.spare[1] + growth[1]
        return [a * s_a + p * s_p for a, p in RAYS[self.placement]]


def adversary(join: Join, atoms: Atoms, placement: str, *, exact_rates: bool) -> Adversary:
    """With ``exact_rates`` the remainder flips what it must to meet the rates; else nothing."""
    (i, j), p = atoms.rows, join.norms[0]
    marginals = _marginals(join, atoms)
    meets_rates = join.fairness is not None and exact_rates
    group_flips = atoms.group != (join.auxiliary.own[i, 0] if join.fairness else 0)
    # Where no flip of a group can be paid for, the remainder keeps its groups too.
    keeps_groups = not group_flips.any() and not (join.groups_flip and join.radii[0] > 0)
    rates = [_rates(join, atoms, keeps_groups)] if meets_rates else []
    mass = scaled_to_fit(atoms.mass, marginals + rates)
    remainder = float((-Interval.of(mass).sum() + 1.0).hi)
    missing = missing_above(mass, marginals)

    x_i, x_j = join.auxiliary.x.take(i, axis=0), join.labeled.x.take(j, axis=0)
    x = a = None
    if atoms.x is None:  # a branch: in A the auxiliary row goes the whole way, and in P the other
        whole_way = mean_above(mass, norm(x_i - x_j, p, roundings=1).hi)
        spent = [whole_way, ZERO] if placement == "A" else [ZERO, whole_way]
    else:
        x = _located(join, atoms.x, x_j, x_i, first=0)
        spent = [mean_above(mass, x.distance_above(rows, p)) for rows in (x_i, x_j)]
    if atoms.a is not None:
        a_i = join.auxiliary.own[i]
        a = _located(join, atoms.a, a_i, a_i, first=x_i.shape[1])
        spent[0] += rational(join.kappas[0]) * mean_above(
            mass, a.distance_above(a_i, join.norms[1])
        )

    # The remainder sits at the branch's end or, for "exact", where the larger radius pays for it.
    payer = {"A": 0, "P": 1, "exact": int(join.radii[1] > join.radii[0])}[placement]
    # If it must meet the rates with no flip at all, they dictate which of its rows pair up.
    dictated = meets_rates and keeps_groups and not join.labels_flip
    require(not (dictated and join.plan), "the plan fixes other rates")
    way = _remainder_distance(join, missing)
    if not (dictated or join.plan) and way > COSTLY * join.radii[payer]:
        way = min(way, _distance_in_clusters(join, atoms, missing))
    spent[payer] += way
    flipping = rational(remainder) if meets_rates else ZERO
    if join.groups_flip and not keeps_groups:
        spent[0] += rational(join.kappas[0]) * (mean_above(mass, group_flips) + flipping)
    if join.labels_flip:
        spent[1] += rational(join.kappas[1]) * (mean_above(mass, atoms.y != join.y[j]) + flipping)

    spare = rational(join.radii[0]) - spent[0], rational(join.radii[1]) - spent[1]
    missed = np.zeros(2)
    if join.fairness and not exact_rates:
        missed = _rate_errors(join, atoms, mass, missing)
    return Adversary(atoms, placement, mass, remainder, spare, missed, x, a)


def features(join: Join, sides: Sequence[Adversary], *, centred: bool) -> Features:
    """Z for the atoms of these sides, one side after another."""

    def block(table: Array, index: list[Array] | None, start: int, centred: bool) -> Block:
        rows = None if index is None else np.concatenate(index)
        return Block(table, rows, start, middle(table) if centred else np.zeros(table.shape[1]))

    # The rows that x and a are taken from, and each atom's, for atoms that do not move.
    x_rows, x_index = join.labeled.x, []
    if any(side.placement == "P" for side in sides):
        x_rows = np.vstack([join.labeled.x, join.auxiliary.x])
    for side in sides:
        i, j = side.atoms.rows
        x_index.append(len(join.y) + i if side.placement == "P" else j)
    a_rows, a_index = join.auxiliary.own, [side.atoms.rows[0] for side in sides]
    if join.fairness:
        a_rows, a_index = np.array([[0.0], [1.0]]), [side.atoms.group for side in sides]

    blocks, moves = [], []
    for rows, index, points, start in (
        (x_rows, x_index, [side.x for side in sides if side.x], join.shared.start),
        (a_rows, a_index, [side.a for side in sides if side.a], join.extra.start),
    ):
        if points:
            blocks.append(block(np.vstack([one.base for one in points]), None, start, centred))
            moves.append(block(np.vstack([one.move for one in points]), None, start, False))
        else:
            blocks.append(block(rows, index, start, centred))
    return Features(blocks, moves)


def mean_above(mass: Array, price: Array) -> Fraction:
    """An upper bound on Σ mass·price."""
    paying = np.flatnonzero(price)
    if not len(paying):
        return ZERO
    return rational((Interval.of(mass[paying]) * price[paying].astype(float)).sum().hi)


def _marginals(join: Join, atoms: Atoms) -> list[Family]:
    """Each table's weights or, under a fixed plan, the pairs'."""
    if join.plan is None:
        return [(rows, table.mass) for rows, table in zip(atoms.rows, join.tables, strict=True)]
    i, j, mass = join.pairs
    keys, own = i * len(join.y) + j, atoms.rows[0] * len(join.y) + atoms.rows[1]
    pair = np.minimum(np.searchsorted(keys, own), len(keys) - 1)
    require(keys[pair] == own, "an atom is on a pair that the plan does not have")
    return [(pair, mass)]


def _rates(join: Join, atoms: Atoms, keeps_groups: bool) -> Family:
    """Each group's positives, and then the negatives: of each group, if groups are kept."""
    p0, p1 = join.rates
    require(join.labels_flip or p0 + p1 == join.positives, "fixed labels have other rates")
    if keeps_groups:
        group_1 = join.share_above_zero(0)
        member, wanted = atoms.cell, [1 - group_1 - p0, p0, group_1 - p1, p1]
    else:
        member, wanted = np.where(atoms.y > 0, atoms.group, 2), [p0, p1, 1 - p0 - p1]
    require(min(wanted) >= 0, "no distribution has these rates")
    return member, Interval.joined(wanted)


def scaled_to_fit(given: Array, families: Sequence[Family]) -> Array:
    """Masses no larger than the given ones, with which no class has more than it needs."""
    mass = given
    for member, wanted in families:
        total = Interval.of(given).sum(member, len(wanted.lo)).hi
        require(np.isfinite(total))
        scale = (Interval.of(wanted.lo) / np.maximum(total, TINY)).lo
        mass = np.minimum(mass, np.maximum((Interval.of(given) * scale[member]).lo, 0.0))
    return mass


def missing_above(mass: Array, marginals: Sequence[Family]) -> list[Array]:
    """For each family, a bound on what each class lacks."""
    given = Interval.of(mass)
    return [(wanted - given.sum(member, len(wanted.lo))).hi for member, wanted in marginals]


def _rate_errors(join: Join, atoms: Atoms, mass: Array, missing: Sequence[Array]) -> Array:
    """How far each group's positives can be from its rate, if the remainder flips nothing.

    It then adds no more to them than the group's rows lack, or the positive rows, or such pairs.
    """
    most, positive = [], join.y > 0
    for in_group in (join.auxiliary.own[:, 0] == group for group in (0, 1)):
        classes = [in_group, positive]
        if join.plan:
            classes = [in_group[join.pairs[0]] & positive[join.pairs[1]]]
        most.append(min(map(mean_above, missing, classes)))
    positives = Interval.of(mass).sum(atoms.cell, 4)[1::2] + Interval(0.0, Interval.joined(most).hi)
    return np.asarray((positives - Interval.joined(join.rates)).magnitude)


def _remainder_distance(join: Join, missing: Sequence[Array]) -> Fraction:
    """A bound on the remainder's Σ mass·dᵢⱼ under any coupling, from what rows or pairs lack."""
    if join.plan:
        i, j, _ = join.pairs
        spans = join.auxiliary.x.take(i, axis=0) - join.labeled.x.take(j, axis=0)
    else:  # dᵢⱼ ≤ ‖xᵢ − centre‖ + ‖xⱼ − centre‖
        rows = np.vstack([table.x for table in join.tables])
        spans = rows - weighted_middle(rows, np.hstack(missing))
    return mean_above(np.hstack(missing), norm(spans, join.norms[0], roundings=1).hi)


def _distance_in_clusters(join: Join, atoms: Atoms, missing: Sequence[Array]) -> Fraction:
    """The same bound, for a coupling that stays within *clusters*, each with its own centre.

    No atom leaves a cluster, and both tables give it exactly the same weight. So they lack the same
    mass there. Rows are linked by atoms and by equal x, and all that do not balance form one.
    """
    from scipy.sparse.csgraph import connected_components

    (left, right), (i, j) = join.tables, atoms.rows
    rows = np.vstack([left.x, right.x])
    first, site = distinct(rows)
    links = sparse.coo_array((np.ones(len(i)), (site[i], site[len(left.x) + j])), (len(first),) * 2)
    count, component = connected_components(links, directed=False)
    cluster = component[site]
    require(cluster[i] == cluster[len(left.x) + j])
    signed = np.append(left.counts * right.counts.sum(), -right.counts * left.counts.sum())
    cluster = np.where(exact_sums(signed, cluster, count)[cluster] == 0, cluster, count)
    order, centre = np.argsort(np.hstack(missing)), np.zeros(count + 1, dtype=int)
    centre[cluster[order]] = order  # a hint: the row that lacks most
    lengths = norm(rows - rows[centre[cluster]], join.norms[0], roundings=1).hi
    return mean_above(np.hstack(missing), lengths)


def _located(join: Join, moves: Moves, start: Array, auxiliary: Array, first: int) -> Located:
    """The atoms' points, in the columns from ``first`` on. They must lie in the domain."""
    columns = slice(first, first + start.shape[1])
    low, high = join.domain.lower[columns], join.domain.upper[columns]
    places = {AT_AUXILIARY_ROW: auxiliary, AT_LOWER_LIMIT: low, AT_UPPER_LIMIT: high}
    base = start.copy()
    for mark, place in places.items():
        np.copyto(base, place, where=moves.marks == mark)
    move = np.where(moves.marks == MOVED, moves.move, 0.0)
    require(np.isfinite(base), "an atom is marked as at a limit that does not exist")
    # A double strictly beyond a rounded difference is beyond the exact one too.
    inside = (move == 0) | ((move > low - start) & (move < high - start))
    require(inside, "an atom is outside the support")
    for block in join.domain.blocks:
        if columns.start <= block[0] < columns.stop:
            require(move[:, block - first] == 0, "an atom is between two categories")
            require(base[:, block - first].sum(axis=1) == 1, "an atom is not in one category")
    return Located(base, move)
