"""A witness as a finite table within both radii."""

import contextlib
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from dro_join.arrays import Array, dual_exponent, frozen, norm
from dro_join.errors import InputError
from dro_join.problem.problems import Problem
from dro_join.proof.adversary import Adversary, adversary
from dro_join.proof.cone import growth
from dro_join.proof.evidence import read_atoms
from dro_join.proof.leeway import read_leeway
from dro_join.proof.lower import Dual, Witness, given_side_bound
from dro_join.proof.problems import read_problem
from dro_join.proof.question import Question
from dro_join.proof.statement import Join

if TYPE_CHECKING:
    import pandas as pd

UNSPENT = 1e-12  # of the spare radii, so that rounding in the far atoms does not overspend them


@dataclass(frozen=True, eq=False)
class Distribution:
    """A weighted table.

    Attributes
    ----------
    x, a, y
        Each atom's shared columns (n, m₁), auxiliary columns (n, m₂) and label (n,).
    mass
        Its probability.
    auxiliary_row, labeled_row
        The row of each table that it came from, counted from 0; the first, of identical rows.
    names
        The shared columns' names, if the tables had any.
    """

    x: Array
    a: Array
    y: Array
    mass: Array
    auxiliary_row: Array | None = None
    labeled_row: Array | None = None
    names: tuple[str, ...] = ()

    def to_frame(self) -> "pd.DataFrame":
        """One row for each atom: its two rows, its columns, ``y`` and ``mass``."""
        import pandas as pd

        shared = self.names or [f"x{k}" for k in range(self.x.shape[1])]
        columns = [("auxiliary_row", self.auxiliary_row), ("labeled_row", self.labeled_row)]
        columns += zip(shared, self.x.T, strict=True)
        columns += [(f"a{k}", column) for k, column in enumerate(self.a.T)]
        columns += [("y", self.y), ("mass", self.mass)]
        return pd.concat([pd.Series(c, name=n) for n, c in columns if c is not None], axis=1)


def distribution(document: dict[str, Any], problem: Any, tol: float) -> Distribution:
    """The witness's atoms, and up to two more, far away, that spend the spare radii.

    The supremum sends vanishing mass infinitely far, where the loss is linear: it adds θ·g for a
    vector g that the spare radii pay for. For a given model g is the best for that θ. For a solve
    it cancels the atoms' own gradient, so that no other model gains.
    """
    question = Question.of(read_problem(document), document["formulation"]["name"], document)
    task = question.task
    if (
        not isinstance(problem, Problem)
        or question.branches
        or (task and task != ("loss", 1, None))
    ):
        raise InputError(
            "Only dj.worst_case and an 'exact' solve of two tables give a distribution. Call "
            "dj.worst_case on this model."
        )
    join, theta, hints = question.join, question.theta(document), document["hints"]
    if task is None and len(join.weights) == 2:
        raise InputError(
            "A two-sided problem has an adversary for each sign of eta, and no single least "
            "favourable distribution. Call dj.worst_case on this model."
        )
    leeway, sides = read_leeway(join, hints), []
    for s in range(len(join.weights)):  # the bound is the better side's
        with contextlib.suppress(ArithmeticError), np.errstate(all="ignore"):
            atoms = read_atoms(join, document, s, "exact")
            side = adversary(join, atoms, "exact", exact_rates=not leeway.rate_error)
            sides.append(
                (given_side_bound(join, s, side, leeway.growth(join), theta, None), s, side)
            )
    if not sides:
        raise InputError(
            "The solution has no valid witness: it stopped early, or was edited. Solve again."
        )
    _, s, side = max(sides)
    paid = None
    with contextlib.suppress(ArithmeticError), np.errstate(all="ignore"):
        if task is None:
            rest = Dual(Witness(join, [side], document), hints).unpaid(float(hints.get("scale", 0)))
            paid = rest.lo + rest.hi
    if side.remainder > 1e-9:
        raise InputError("The solution has no valid witness: it misses the weights. Solve again.")
    points = _points(join, side)
    c = np.array(join.weights[s], dtype=float)[2 * side.atoms.group + (side.atoms.y > 0)]
    g, y_move = _far_pull(join, side, theta, c.max(), paid)
    points, mass, source = _with_far_atoms(join, points, side.mass.copy(), c, theta, g, y_move, tol)
    given = [
        np.unique(table.index, return_index=True)[1][int(table.index.min() < 0) :][index[source]]
        for table, index in (
            (problem.rows.auxiliary, side.atoms.rows[0]),
            (problem.rows.labeled, side.atoms.rows[1]),
        )
    ]
    return Distribution(
        frozen(points[:, join.shared]), frozen(points[:, join.extra]), frozen(points[:, 0]),
        frozen(mass), frozen(given[0], int), frozen(given[1], int),
        names=problem.labeled.names or problem.auxiliary.names,
    )  # fmt: skip


def _points(join: Join, side: Adversary) -> Array:
    """Each atom's (y, x, a)."""
    assert side.x is not None
    atoms = side.atoms
    a = join.auxiliary.own[atoms.rows[0]] if side.a is None else side.a.base + side.a.move
    points = np.column_stack(
        [atoms.y, side.x.base + side.x.move, atoms.group if join.fairness else a]
    )
    points[:, 1:] = np.clip(points[:, 1:], join.domain.lower, join.domain.upper)
    return points


def _far_pull(
    join: Join, side: Adversary, theta: Array, c: float, paid: Array | None
) -> tuple[Array, float]:
    """g, and how far a real label moves, times its mass. ``paid`` is a solve's own g."""
    assert join.loss is not None
    spare_a, spare_p = ((1 - UNSPENT) * max(float(spare), 0.0) for spare in side.spare)
    rates, lipschitz = growth(join, join.loss.inner), max(np.abs(join.loss.inner))
    y_price = lipschitz / join.kappas[1] if join.real_label else 0.0
    g = np.zeros(len(theta)) if paid is None else (1 - UNSPENT) * paid
    if paid is None:
        rate = np.where(theta > 0, *rates)
        gains = rate * theta
        x_price = c * float(norm(gains[join.shared], dual_exponent(join.norms[0])))
        a_price = float(norm(gains[join.extra], dual_exponent(join.norms[1]))) / join.kappas[0]
        far_x = min(spare_a, spare_p) if x_price > a_price + y_price else 0.0
        g[join.shared] = c * far_x * _steepest(gains[join.shared], join.norms[0])
        g[join.extra] = (
            (spare_a - far_x) / join.kappas[0] * _steepest(gains[join.extra], join.norms[1])
        )
        g *= rate
    rate = np.where(g > 0, *rates)
    far_x = float(norm((g / np.where(rate > 0, c * rate, np.inf))[join.shared], join.norms[0]))
    return g, max(spare_p - far_x, 0.0) / join.kappas[1] if y_price else 0.0


def _with_far_atoms(
    join: Join,
    points: Array,
    mass: Array,
    c: Array,
    theta: Array,
    g: Array,
    y_move: float,
    tol: float,
) -> tuple[Array, Array, Array]:
    """The points and masses with the far atoms added, and the atom that each came from.

    A mass ε sent 1/ε as far falls short of the limit by about ε times its loss on the other side.
    ε is the largest that costs a twentieth of the tolerance.
    """
    assert join.loss is not None
    lo, hi = join.loss.inner
    source, score = np.arange(len(mass)), theta[0] + points[:, 1:] @ theta[1:]
    size = c * max(-lo, hi) * (1 + abs(points[:, 0] - score if join.real_label else score))
    room = np.minimum(mass / 4, 0.05 * tol / size) * (c == c.max())
    down, up = (np.append(True, np.isinf(v)) for v in (join.domain.lower, join.domain.upper))
    # The loss falls with the score at the rate hi on one side, and rises at ``rise`` on the other.
    rise = -lo if join.real_label else hi
    for rate in sorted((-hi, rise), key=abs, reverse=True):
        suited = room * (join.real_label | (points[: len(room), 0] * rate < 0))
        if not suited.any():
            continue
        step = g * np.where(g * rate > 0, up, down) / (c.max() * rate)
        g = np.where(step != 0, 0.0, g)
        step[0], y_move = -np.sign(rate) * y_move, 0.0
        if abs(step).max() * max(1.0, abs(theta).max()) <= 1e-3 * tol:
            continue
        k = int(suited.argmax())
        mass[k] -= room[k]
        points = np.vstack([points, points[k] + step / room[k]])
        mass, source = np.append(mass, room[k]), np.append(source, k)
    return points, mass, source


def _steepest(theta: Array, p: float) -> Array:
    """The direction of p-norm 1 along which θ·x grows fastest."""
    if not theta.any():
        return theta
    size, q = np.abs(theta) / np.abs(theta).max(), dual_exponent(p)
    direction = np.sign(theta) * (size == 1 if q == math.inf else size ** (q - 1))
    return np.asarray(direction / norm(direction, p))
