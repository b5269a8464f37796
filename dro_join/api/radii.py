"""``suggest_radii``: radii for which both balls hold the population."""

import math
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dro_join.arrays import Array, count, number
from dro_join.errors import InputError
from dro_join.problem.inputs import Auxiliary, Labeled
from dro_join.problem.problems import Problem, pair_limit
from dro_join.problem.transport.blocks import distances, map_blocks
from dro_join.problem.transport.plans import dense_plan

MAX_DENSE_PAIRS = 2.5e7  # the transport solver holds several matrices of this size, 200 MB each
ROUND_UP = 1 + 1e-12  # so that rounding in a transport cost does not leave the target outside


@dataclass(frozen=True, eq=False)
class _Sample:
    """Weighted rows (x, own), where ``own`` is a or y. A move costs ‖Δx‖ₚ + kappa·‖Δown‖_q."""

    x: Array
    own: Array
    mass: Array
    p: float
    kappa: float
    q: float

    def __getitem__(self, rows: Array) -> "_Sample":
        mass = self.mass[rows]
        return replace(self, x=self.x[rows], own=self.own[rows], mass=mass / mass.sum())

    def distance(self, other: "_Sample") -> float:
        """The least mean cost of moving these rows onto the others: the Wasserstein distance."""
        if self.kappa < math.inf or not self.own.size:
            return self._moving(other)
        total = 0.0
        for value in np.unique(np.vstack([self.own, other.own]), axis=0):  # own cannot change
            left, right = ((one.own == value).all(axis=1) for one in (self, other))
            share = float(self.mass[left].sum())
            if not math.isclose(share, other.mass[right].sum(), rel_tol=1e-12):
                return math.inf
            total += share * self[left]._moving(other[right])
        return total

    def _moving(self, other: "_Sample") -> float:
        def costs(rows: slice) -> Array:
            cost = distances(self.x[rows], other.x, self.p)
            if self.kappa < math.inf and self.own.size:
                cost += self.kappa * distances(self.own[rows], other.own, self.q)
            return cost

        cost = np.vstack(list(map_blocks(costs, len(self.x), len(other.x))))
        plan, _ = dense_plan(self.mass, other.mass, -cost)
        return float(plan.mass @ cost[plan.i, plan.j])


def suggest_radii(
    problem: Problem,
    target: Any = None,
    *,
    confidence: float = 0.9,
    resamples: int = 100,
    seed: int = 0,
    max_pairs: float = MAX_DENSE_PAIRS,
) -> tuple[float, float]:
    """Radii (r_A, r_P) for which both balls hold a target sample, or else the tables' population.

    With a ``target`` these are the least such radii: its Wasserstein distance to each table.

    With none, each table is split at random into halves, ``resamples`` times. Its radius is the
    quantile (1 + confidence)/2 of the distance between the halves. On average that distance is at
    least the table's distance to its population, so the estimate is cautious; but it is no proof,
    and it assumes that both tables are independent draws from the one population. If the radii
    so found do not meet, both grow in proportion until they do, with a warning.

    Parameters
    ----------
    problem : JoinProblem or FairProblem
        Its tables, norms and kappas count. Its radii need not be set.
    target : tuple, optional
        Complete rows ``(x, a, y)`` or ``(x, a, y, weights)``, or a ``Distribution``.
    confidence : float
        The intended chance, between 0 and 1, that both balls hold the population.
    resamples, seed : int
        How many random splits of each table to draw, and from which seed.
    max_pairs : float
        The most pairs of rows that one transport problem may have.

    Returns
    -------
    (float, float)
        For ``problem.with_radii(*radii)``, under "exact" or "relaxed".
    """
    if not isinstance(problem, Problem):
        raise InputError(
            f"suggest_radii takes a JoinProblem or a FairProblem, not {type(problem).__name__}."
        )
    if not 0 < number(confidence, "confidence") < 1:
        raise InputError(f"confidence must lie between 0 and 1, such as 0.9, not {confidence!r}.")
    resamples, limit = count(resamples, "resamples"), pair_limit(max_pairs, MAX_DENSE_PAIRS)
    rng = np.random.default_rng(count(seed, "seed", low=0))
    tables = _samples(problem, problem.auxiliary, problem.labeled)
    if target is not None:
        targets = _samples(problem, *_target_tables(problem, target))
        _check_size(max(len(one.x) for one in tables) * len(targets[0].x), limit)
        radii = [table.distance(other) for table, other in zip(tables, targets, strict=True)]
    else:
        _check_size(max(len(one.x) for one in tables) ** 2 // 4, limit)
        level = (1 + confidence) / 2  # each ball may miss with half of the chance allowed
        radii = [_resampled(table, level, resamples, rng) for table in tables]
    for radius, name, column in zip(radii, ("Auxiliary", "Labeled"), "ay", strict=True):
        if radius == math.inf:
            raise InputError(
                f"{name} kappa is infinite, so no radius reaches a distribution in which {column} "
                "has other frequencies than in the table. Give a finite kappa."
            )
    r_a, r_p = _meeting(problem, *radii) if target is None else radii
    return ROUND_UP * r_a, ROUND_UP * r_p


def _samples(problem: Problem, auxiliary: Auxiliary, labeled: Labeled) -> list[_Sample]:
    """Both tables' rows of positive weight, under the problem's costs. A flip changes y by 1."""
    left, right = problem.auxiliary, problem.labeled
    y = (labeled.y if problem.loss.real_label else 1.0 * (labeled.y > 0))[:, None]
    samples = [
        _Sample(auxiliary.x, auxiliary.a, auxiliary.mass, problem.norm, left.kappa, left.norm),
        _Sample(labeled.x, y, labeled.mass, problem.norm, right.kappa, 1.0),
    ]
    return [sample[sample.mass > 0] for sample in samples]


def _target_tables(problem: Problem, target: Any) -> tuple[Auxiliary, Labeled]:
    if all(hasattr(target, name) for name in "xay") and not hasattr(target, "columns"):
        target = target.x, target.a, target.y, getattr(target, "mass", None)
    if not isinstance(target, tuple | list) or len(target) not in (3, 4):
        raise InputError(
            "target must be complete rows (x, a, y) or (x, a, y, weights), or a Distribution, not "
            f"{type(target).__name__}."
        )
    x, a, y, weights = (*target, None)[:4]
    try:
        auxiliary = Auxiliary(x, a, weights=weights)
        labeled = Labeled(auxiliary.x, y, weights=weights)
    except InputError as error:
        raise InputError(f"In target: {error}") from error
    given, wanted = ((one.x.shape[1], one.a.shape[1]) for one in (auxiliary, problem.auxiliary))
    if given != wanted:
        raise InputError(
            f"target has {given[0]} + {given[1]} columns in x and a, but the problem has "
            f"{wanted[0]} + {wanted[1]}. Give the same columns."
        )
    names = problem.auxiliary.names or problem.labeled.names
    if any(
        one != other and one in names for one, other in zip(auxiliary.names, names, strict=False)
    ):
        raise InputError(
            f"target's x has the columns {list(auxiliary.names)}, but the problem has "
            f"{list(names)}. Put them in the same order."
        )
    classes = any(np.isin(labeled.y, labels).all() for labels in ((-1, 1), (0, 1)))
    if not (classes or problem.loss.real_label):
        raise InputError("target's y must hold the labels -1 and 1, or 0 and 1. Recode it.")
    if problem.kind == "fair" and not np.isin(auxiliary.a, (0, 1)).all():
        raise InputError("target's a must be the group, 0 or 1. Recode it.")
    return auxiliary, labeled


def _check_size(pairs: int, limit: float) -> None:
    if pairs > limit:
        raise InputError(
            f"This needs a transport problem of {pairs:,} pairs of rows, past the limit of "
            f"{limit:,.0f}. Use a sample of the rows, or raise max_pairs."
        )


def _resampled(table: _Sample, level: float, resamples: int, rng: np.random.Generator) -> float:
    if table.kappa == math.inf and len(np.unique(table.own, axis=0)) > 1:
        return math.inf
    if len(table.x) < 2:
        raise InputError("A table with one row cannot be resampled. Give a target.")
    halves = (np.array_split(rng.permutation(len(table.x)), 2) for _ in range(resamples))
    found = [table[first].distance(table[second]) for first, second in halves]
    return float(np.quantile(found, level, method="higher"))


def _meeting(problem: Problem, r_a: float, r_p: float) -> tuple[float, float]:
    """The radii, grown if need be until r_A + r_P is the tables' distance W."""
    distance = problem.rows.mean_distance(problem.rows.closest()[0])
    if r_a + r_p >= distance:
        return r_a, r_p
    warnings.warn(
        f"The tables are {distance:.3g} apart, but sampling explains only {r_a + r_p:.3g}, so "
        "they seem to come from different populations. The radii were raised until the balls just "
        "meet. Give a target sample, or choose the slack by cross-validation.",
        stacklevel=3,
    )
    return problem.with_radii(r_a, r_p).with_slack(0.0, max_pairs=math.inf).radii
