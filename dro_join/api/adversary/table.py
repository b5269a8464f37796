"""A witness as a table that can be read: its real atoms, and the mass that escapes to infinity."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from dro_join.api.adversary.dust import Adversary, refitted, spreads, thinned, totals
from dro_join.api.adversary.escapes import Ray, hosts, needed_pull, rays
from dro_join.api.adversary.points import Points
from dro_join.arrays import Array, frozen
from dro_join.errors import InputError
from dro_join.problem.balls import AnyJoin
from dro_join.problem.many.problem import MultiJoinProblem

if TYPE_CHECKING:
    import pandas as pd

DUST = 1e-3, 1e-4, 1e-6, 1e-8, 0.0  # shares of a row's weight; the first that is harmless is taken
HARMLESS = 0.05  # of the tolerance: the loss that dropping dust may cost, and so may a far row
SHOWN_ROWS = 20


@dataclass(frozen=True, eq=False)
class Escape:
    """Vanishing mass sent ever further, which the worst case approaches but no table attains.

    Attributes
    ----------
    direction : ndarray
        Over the columns (x, a, y), with a largest entry of ±1.
    amount : float
        The mass times how many times ``direction`` it moves.
    loss, share : float
        What it adds to the mean loss, and that over the whole mean loss.
    """

    direction: Array
    amount: float
    loss: float
    share: float


@dataclass(frozen=True, eq=False, repr=False)
class Distribution:
    """A weighted table. It prints as its atoms, and then the mass that escapes to infinity.

    Attributes
    ----------
    x, a, y
        Each row's shared columns (n, m₁), auxiliary columns (n, m₂) and label (n,). With many
        tables x has all the features, and a none.
    mass
        Its probability.
    auxiliary_row, labeled_row
        The row of each table that it came from, counted from 0; the first, of identical rows.
    rows
        The same for any number of tables, of shape (n, tables).
    names, label
        The names of x's columns, if the tables had any, and of y.
    escapes : tuple of Escape
        The table ends with a very light, far row for each, so that its mean loss includes theirs.
    """

    x: Array
    a: Array
    y: Array
    mass: Array
    auxiliary_row: Array | None = None
    labeled_row: Array | None = None
    names: tuple[str, ...] = ()
    escapes: tuple[Escape, ...] = ()
    rows: Array | None = None
    label: str = "y"

    @property
    def atoms(self) -> int:
        """The number of rows before those that stand for the ``escapes``."""
        return len(self.mass) - len(self.escapes)

    def to_frame(self) -> "pd.DataFrame":
        """The table as a DataFrame. If mass escapes, the column ``escapes`` marks its rows."""
        import pandas as pd

        columns = [("auxiliary_row", self.auxiliary_row), ("labeled_row", self.labeled_row)]
        if self.auxiliary_row is None and self.rows is not None:
            columns = [(f"row_{k}", own) for k, own in enumerate(self.rows.T)]
        values = np.column_stack([self.x, self.a, self.y]).T
        columns += [*zip(self._columns(), values, strict=True), ("mass", self.mass)]
        columns += [("escapes", np.arange(len(self.mass)) >= self.atoms)] * bool(self.escapes)
        return pd.concat([pd.Series(c, name=n) for n, c in columns if c is not None], axis=1)

    def _columns(self) -> list[str]:
        x, a = (np.column_stack([part]).shape[1] for part in (self.x, self.a))
        shared = self.names or [f"x{k}" for k in range(x)]
        return [*shared, *(f"a{k}" for k in range(a)), self.label]

    def notes(self) -> list[str]:
        """A sentence for each of the ``escapes``."""
        notes = []
        for one in self.escapes:
            entries = zip(self._columns(), one.direction, strict=True)
            along = ", ".join(f"{name} {v:+.3g}" for name, v in entries if abs(v) >= 1e-3)
            notes.append(
                f"Vanishing mass escapes to infinity along ({along}), and adds {one.loss:.4g} to "
                f"the mean loss: {one.share:.0%} of it."
            )
        return notes

    def __repr__(self) -> str:
        frame = self.to_frame().iloc[: self.atoms, : -1 if self.escapes else None]
        table = frame.to_string(max_rows=SHOWN_ROWS, float_format="{:.4g}".format)
        return "\n".join([f"Distribution of {self.atoms} atoms", table, *self.notes()])


def distribution(solution: Any) -> Distribution:
    """See ``Solution.distribution``."""
    problem, task = solution.problem, solution.task
    asks_loss = task is None or (task.metric == "loss" and not task.alpha)
    if not (isinstance(problem, AnyJoin) and solution.formulation.name == "exact" and asks_loss):
        raise InputError(
            "Only dj.worst_case and an 'exact' solve of a join give a distribution. Call "
            "dj.worst_case on this model."
        )
    if task is None and getattr(problem, "two_sided", False):
        raise InputError(
            "A two-sided problem has an adversary for each sign of eta, and no single least "
            "favourable distribution. Call dj.worst_case on this model."
        )
    found = _without_dust(solution) if solution.lower > -math.inf and solution.witness else None
    if found is None:
        raise InputError(
            "The solution has no valid witness: it stopped early, or was edited. Solve again."
        )
    return _table(found, solution)


def _without_dust(solution: Any) -> Adversary | None:
    """The sparsest adversary tried that keeps the lower bound; or else the one of most loss."""
    problem, model, solved = solution.problem, solution.model, solution.task is None
    sides = [Points.of(problem, witness, k) for k, witness in enumerate(solution.witness)]
    sides = [side for side in sides if _has_totals(side)]
    size = max(1.0, abs(solution.lower))
    penalty = problem.l1 * np.abs(model.theta).sum() + problem.l2 / 2 * model.theta @ model.theta
    tried = []
    for share, side in ((share, side) for share in DUST for side in sides):
        points = thinned(side, share)
        pull = needed_pull(points, solution.witness[0]) if solved else None
        ways = [
            ray
            for ray in rays(points, model, pull)
            if ray.amount is None or _reach(ray, points) * ray.amount > share / 100 * size
        ]
        # With a smooth loss, a small error in the gradient costs only its square.
        found = refitted(points, ways, model, None if problem.loss.smooth else pull)
        if found is None:
            continue
        if found.loss + penalty >= solution.lower - HARMLESS * solution.tol * size:
            return found
        tried.append(found)
    return max(tried, key=lambda one: one.loss, default=None)


def _has_totals(points: Points) -> bool:
    matrix, wanted = totals(points)
    return bool(np.abs(matrix @ points.mass - wanted).sum() <= 1e-6)


def _reach(ray: Ray, points: Points) -> float:
    """What a unit along the ray adds to the loss of this model, or of one as steep as the data."""
    spread = np.abs(ray.direction[:-1]) @ spreads(points)
    return float(max(ray.gain, abs(ray.slope) / (spread or 1.0)))


def _table(found: Adversary, solution: Any) -> Distribution:
    """The atoms, and for the rays of each slope one far row, with a little of some atom's mass.

    A mass ε falls short of the limit by about ε times the size of that atom's loss and score.
    """
    points, problem = found.points, found.points.problem
    table, mass = np.column_stack([points.z, points.y]), points.mass.copy()
    source, escapes = np.arange(len(mass)), []
    size = points.c * problem.loss.lipschitz * (1 + np.abs(points.argument(solution.model)))
    room = np.minimum(mass / 4, HARMLESS * solution.tol / size)
    for slope in dict.fromkeys(ray.slope for ray in found.rays):
        amounts = found.amounts * [ray.slope == slope for ray in found.rays]
        move = amounts @ np.array([ray.direction for ray in found.rays])
        loss, amount = float(amounts @ [ray.gain for ray in found.rays]), float(np.abs(move).max())
        needed = any(ray.amount and one for ray, one in zip(found.rays, amounts, strict=True))
        if not needed and loss <= HARMLESS * solution.tol:
            continue
        k = int(np.argmax(room * hosts(points, slope)))
        mass[k] -= room[k]
        table, source = np.vstack([table, table[k] + move / room[k]]), np.append(source, k)
        mass = np.append(mass, room[k])
        escapes.append(Escape(frozen(move / amount + 0.0), amount, loss, loss / (found.loss or 1)))
    origins = zip(problem.rows.merged, points.rows[source].T, strict=True)
    rows = frozen(np.column_stack([own.first[k] for own, k in origins]), int)
    many = isinstance(problem, MultiJoinProblem)
    x, a, y = map(frozen, np.hsplit(table, [problem.columns if many else problem.rows.m1, -1]))
    whole = Distribution(x, a, y[:, 0], frozen(mass), escapes=tuple(escapes), rows=rows)
    if many:
        return replace(whole, names=tuple(problem.features), label=problem.label)
    names = problem.labeled.names or problem.auxiliary.names
    return replace(whole, auxiliary_row=rows[:, 0], labeled_row=rows[:, 1], names=names)
