"""A witness without its dust: the atoms that have mass only because the solver stopped in time.

Leaving them out breaks the marginals by a little, and changes what is spent. A linear program puts
both right with the least change of the other masses, and gives what is left of the radii to the
rays.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dro_join.api.adversary.escapes import Ray, features
from dro_join.api.adversary.points import Points
from dro_join.arrays import Array, norm
from dro_join.problem.model import Model
from dro_join.problem.transport.neighbours import distinct

RELUCTANCE = 1e-3  # the loss that a unit of mass must gain to be moved, where it need not be
NUDGE = 1e-3  # the most that an atom is moved, as a share of its distance from its rows
ROUNDS = 3  # of that program; one is enough unless atoms are moved
SMALLEST_CHANGE = 1e-6  # the program's unit of mass, so that its tolerances are far below that


class Adversary(NamedTuple):
    """Atoms, the ``amounts`` that escape along some ``rays``, and the mean ``loss`` of it all."""

    points: Points
    rays: list[Ray]
    amounts: Array
    loss: float


def spreads(points: Points) -> Array:
    """The range of each column of (x, a) in the tables."""
    ranges = np.empty(points.problem.columns)
    for block in points.problem.rows.blocks:
        ranges[block.columns] = np.ptp(block.stacked, axis=0)
    return ranges


def thinned(points: Points, share: float) -> Points:
    """The atoms, less those with under this ``share`` of their lighter row's weight.

    First each joins the heaviest one of its pair and label within √share/4 of each column's range.
    Their mean spends no more than they did.
    """
    rows, points = points.problem.rows, points[np.argsort(-points.mass)]
    points = points[points.mass > 0]
    keys, reach = distinct(np.column_stack([points.rows, points.y]))[1], spreads(points)
    leader, left = np.arange(len(keys)), np.arange(len(keys))
    while len(left):
        _, first, group = np.unique(keys[left], return_index=True, return_inverse=True)
        head = left[first][group]
        close = (np.abs(points.z[left] - points.z[head]) <= share**0.5 / 4 * reach).all(axis=1)
        leader[left[close]], left = head[close], left[~close]
    leaders, group = np.unique(leader, return_inverse=True)
    mass, merged = np.bincount(group, points.mass), points[leaders]
    offsets = (points.mass / mass[group])[:, None] * (points.z - merged.z[group])
    z = merged.z.copy()
    np.add.at(z, group, offsets)
    merged = replace(merged, z=z, mass=mass, b=np.bincount(group, points.mass * points.b) / mass)
    weights = [table.mass[own] for table, own in zip(rows.merged, merged.rows.T, strict=True)]
    kept = merged[mass >= share * np.min(weights, axis=0)]
    return kept[np.lexsort((kept.z[:, 0], *kept.rows.T[::-1]))]


def totals(points: Points) -> tuple[Any, Array]:
    """(M, wanted), where M·mass = wanted says that the masses have the marginals and the rates."""
    from scipy import sparse

    rows, each = points.problem.rows, np.arange(len(points.mass))
    families = [(own, table.mass) for own, table in zip(points.rows.T, rows.merged, strict=True)]
    if (rates := getattr(points.problem, "rates", None)) is not None:
        cell = np.where(points.y > 0, points.a[:, 0].astype(int), 2)
        families.append((cell, np.append(rates, 1 - sum(rates))))
    parts = [
        sparse.csr_array((np.ones(len(each)), (member, each)), (len(wanted), len(each)))
        for member, wanted in families
    ]
    return sparse.vstack(parts, format="csr"), np.concatenate([wanted for _, wanted in families])


class Unknowns(NamedTuple):
    """Columns of the linear program, each with its value at the ``start`` and its ``most``.

    A unit of each adds ``gain`` to the loss, ``spend`` to what is spent of the radii,
    and ``pull`` to the gradient in θ and θ₀. Changing it counts as so much ``mass`` moved.
    """

    start: Any
    most: Any
    gain: Any
    spend: Any
    pull: Any
    mass: Any


def refitted(points: Points, rays: list[Ray], model: Model, pull: Array | None) -> Adversary | None:
    """The nearby adversary of most loss within both radii, or None if these atoms make none.

    With a ``pull``, which the rays are to supply, the gradient in θ also stays as near 0 as it can.
    """
    radii, n = points.problem.radii, len(points.mass)
    target = (
        None if pull is None else (points.mass * points.score_slopes()) @ features(points) + pull
    )
    for _ in range(ROUNDS):
        nudges = _nudges(points)
        unknowns = _unknowns(points, rays, nudges, model)
        if (found := _least_change(points, unknowns, target)) is None:
            return None
        mass, amounts, taken = np.split(found, [n, n + len(rays)])
        z = points.z + sum(t * (one.z - points.z) for t, one in zip(taken, nudges, strict=True))
        points, far = replace(points, z=z, mass=mass), slice(n, n + len(rays))
        spent = points.costs() @ mass + amounts @ unknowns.spend[far]
        if (spent - radii).max() <= 1e-12 * _length(points):  # masses times nudges is not linear
            loss = mass @ points.losses(model) + amounts @ unknowns.gain[far]
            return Adversary(points[mass > 1e-12 * unknowns.start[:n]], rays, amounts, float(loss))
    return None


def _unknowns(points: Points, rays: list[Ray], nudges: list[Points], model: Model) -> Unknowns:
    """Each atom's mass, then each ray's amount, then the share of each nudge that is taken."""
    w, losses, costs = points.mass, points.losses(model), points.costs()
    slopes, ones = points.score_slopes(), np.ones(len(w))
    pulls = slopes[:, None] * np.column_stack([features(points), ones])
    parts = [Unknowns(w, np.inf * ones, losses, costs.T, pulls, ones)]
    for ray in rays:
        pull = ray.slope * np.append(ray.direction[:-1], 0.0)
        mass = 0.0 if ray.amount is None else 1 / _length(points)
        parts.append(
            Unknowns([ray.amount or 0.0], [np.inf], [ray.gain], [ray.cost], [pull], [mass])
        )
    for one in nudges:
        gain, spend = (one.losses(model) - losses) @ w, (one.costs() - costs) @ w
        pull = np.append((w * slopes) @ (one.z - points.z), 0.0)
        parts.append(Unknowns([0.0], [1 / len(nudges)], [gain], [spend], [pull], [NUDGE]))
    return Unknowns(*map(np.concatenate, zip(*parts, strict=True)))


def _least_change(points: Points, unknowns: Unknowns, target: Array | None) -> Array | None:
    """Maximise the gain less the reluctance, subject to the totals and the radii.

    Missing the ``target`` of the gradient in θ, or 0 in θ₀, is allowed at a price.
    """
    from scipy import sparse
    from scipy.optimize import linprog

    problem, start = points.problem, unknowns.start
    matrix, wanted = totals(points)
    matrix.resize(len(wanted), len(start))
    scale = max(float(np.abs(wanted - matrix @ start).max()), SMALLEST_CHANGE)
    loose = 0
    if target is not None:
        unit = np.append(spreads(points), 1.0 * problem.fit_intercept)
        held, loose = unit > 0, int(np.count_nonzero(unit))
        matrix = sparse.vstack([matrix, sparse.csr_array(unknowns.pull.T[held] / unit[held, None])])
        wanted = np.append(wanted, np.append(target, 0.0)[held] / unit[held])

    # The change of each unknown, and the miss of each loose row, is a rise less a fall.
    equal = sparse.hstack([matrix, sparse.eye_array(len(wanted), loose, k=loose - len(wanted))])
    spend = np.pad(unknowns.spend.T, [(0, 0), (0, loose)]) / _length(points)
    gain = np.pad(unknowns.gain, (0, loose)) / max(1.0, abs(start @ unknowns.gain))
    price, free = np.append(RELUCTANCE * unknowns.mass, np.ones(loose)), np.full(loose, np.inf)
    limits = np.concatenate([unknowns.most - start, free, start, free]) / scale
    found = linprog(
        np.append(price - gain, price + gain),
        A_ub=np.hstack([spend, -spend]),
        b_ub=(problem.radii - start @ unknowns.spend) / _length(points) / scale,
        A_eq=sparse.hstack([equal, -equal]),
        b_eq=(wanted - matrix @ start) / scale,
        bounds=np.column_stack([np.zeros(len(limits)), limits]),
    )
    if found.status != 0:
        return None
    rise, fall = scale * found.x.reshape(2, -1)[:, : len(start)]
    return np.asarray(np.maximum(start + rise - fall, 0.0))


def _length(points: Points) -> float:
    """A typical cost of moving a row."""
    return float(points.problem.rows.scale or 1.0)


def _nudges(points: Points) -> list[Points]:
    """The atoms that lie off both of their rows, moved toward either, and away from both.

    Under the 1-norm every atom is at a corner, and only its mass is free.
    """
    found = []
    for block in points.problem.rows.blocks:
        if block.p == 1 or len(block.columns) == 1 or len(block.points) == 1:
            continue
        to_a, to_p = np.zeros((2, *points.z.shape))
        for way, (k, x) in zip((to_a, to_p), block.points.items(), strict=True):
            way[:, block.columns] = x[points.rows[:, k]] - points.z[:, block.columns]
        far = norm(to_a, block.p), norm(to_p, block.p)
        if (free := (np.minimum(*far) > NUDGE * np.maximum(*far))[:, None]).any():
            moves = to_a, to_p, -to_a - to_p
            found += [replace(points, z=points.z + NUDGE * free * move) for move in moves]
    return found
