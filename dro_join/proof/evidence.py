"""The evidence for each bound, read from an answer. None of it is believed."""

from typing import NamedTuple

import numpy as np

from .arithmetic import Array
from .reading import Body, array, entry, indices, insist, items, number, optional
from .statement import Join

# Each coordinate of an atom has a mark. Any but the first puts it exactly there, whatever its move.
MOVED, AT_AUXILIARY_ROW, AT_LOWER_LIMIT, AT_UPPER_LIMIT = range(4)


class Prices(NamedTuple):
    """One side's evidence for the upper bound: α, γ, β′ under the worst plan, and ``AnyNorm``'s."""

    alpha: tuple[float, ...]
    gamma: Array
    beta: Array | None
    splits: Array | None


class Moves(NamedTuple):
    """For each atom and column, how far it is from its own row, and its mark."""

    move: Array
    marks: Array


class Atoms(NamedTuple):
    """One side's evidence for the lower bound: points, masses w, slopes b and the weight λ.

    ``rows`` has each atom's row in each table. In "exact" its x is xⱼ moved by ``x``, and its a is
    aᵢ moved by any ``a``.
    """

    rows: tuple[Array, ...]
    group: Array
    y: Array
    mass: Array
    slope: Array
    weight: float
    x: Moves | None
    a: Moves | None

    @property
    def cell(self) -> Array:
        return np.asarray(2 * self.group + (self.y > 0))


def read_model(answer: Body, width: int) -> Array:
    """θ, with the intercept first."""
    model = entry(answer, "model")
    return np.append(number(model, "intercept"), array(model, "theta", width))


def read_prices(join: Join, side: Body) -> Prices:
    n_a, (n_p, m1) = len(join.auxiliary.x), join.labeled.x.shape
    return Prices(
        alpha=tuple(array(side, "alpha", len(join.tables)).tolist()),
        gamma=array(side, "gamma", 2) if join.fairness else np.zeros(2),
        beta=None if join.plan else array(side, "beta", n_p),
        splits=None if side.get("splits") is None else array(side, "splits", n_a, n_p, 2, m1),
    )


def read_atoms(join: Join, answer: Body, side: int, placement: str) -> Atoms:
    """Atoms that the problem allows: each comes from two rows, and changes only what can change."""
    body = items(answer, "witness", len(join.weights))[side]
    mass = array(body, "mass", None)
    count = len(mass)
    insist(count > 0 and (mass >= 0).all(), "a mass is negative, or there is none")
    i = indices(body, "i", len(join.auxiliary.x), count)
    j = indices(body, "j", len(join.labeled.x), count)
    y = array(body, "y", count)
    insist(abs(y) == 1 if join.labels_flip else y == join.y[j], "an atom has a label it cannot")
    group = indices(body, "group", 2 if join.fairness else 1, count)
    if join.fairness and not join.groups_flip:
        insist(group == join.auxiliary.own[i, 0], "an atom has a group it cannot")

    def moves(key: str, marks: str, width: int) -> Moves | None:
        if optional(body, key) is None:
            return None
        move = array(body, key, count, width)
        hints = items(entry(answer, "hints"), "sides", len(join.weights))[side]
        return Moves(move, indices(hints, marks, 4, count, width))

    x = moves("move", "marks", join.auxiliary.x.shape[1])
    a = moves("a_move", "a_marks", join.auxiliary.own.shape[1])
    insist((x is not None) == (placement == "exact"), "x moves in 'exact', and only there")
    insist(a is None or (x is not None and join.a_moves), "an atom moves an a that cannot move")
    slope, weight = array(body, "slope", count), number(body, "weight")
    return Atoms((i, j), group, y, mass, slope, weight, x, a)
