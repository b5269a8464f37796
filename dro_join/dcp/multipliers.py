"""The adversary, read from the multipliers of a solved program.

Where a pair's label is kept with mass w₀ and flipped with mass w₁, the loss has the slopes b and
1 − b. Stationarity in the margin m, whose constraint has the multiplier μ, gives

    μ = c₀·w₀·b − c₁·w₁·(1 − b),    so    b = (μ + c₁·w₁)/(c₀·w₀ + c₁·w₁),

where c₀ and c₁ weight the two losses (both are 1 in a join). This b is far more accurate for the
dual than sigmoid(−m), since it meets the dual's conditions to the solver's own tolerance.
"""

from dataclasses import dataclass

import numpy as np

from dro_join.arrays import Array
from dro_join.dcp.fair import SUFFIXES, weight
from dro_join.dcp.parts import row_sizes
from dro_join.dcp.program import Program
from dro_join.problem.constraints import Constraints
from dro_join.problem.problems import FairProblem, Problem


@dataclass(frozen=True, eq=False)
class Choices:
    """Entry k gives ``mass[k]`` to the ``pair`` with that ``group`` and label ``y``.

    The loss there has the ``slope`` b. A side's masses sum to its weight; the weights sum to 1.
    """

    pair: Array
    group: Array
    y: Array
    mass: Array
    slope: Array


def choices(program: Program, side: int) -> Choices:
    """One side's adversary, in a program of (5), (9) or (15) that has multipliers."""
    problem, pairs = program.problem, program.pairs
    assert pairs is not None
    assert isinstance(problem, Problem)

    def multiplier(name: str) -> Array:
        rule = program.constraints.get(name + SUFFIXES[side])
        return np.zeros(1) if rule is None else np.atleast_2d(rule.dual_value)

    y = np.stack([pairs.y, -pairs.y])[:, None]
    mu, flipped = multiplier("margin"), multiplier("flipped")
    groups = pairs.groups(problem)
    if isinstance(problem, FairProblem):
        kept, c = multiplier("kept"), weight(problem, (problem.eta, -problem.eta)[side], groups, y)
    else:
        whole = multiplier("pairs") if pairs.pi is None else pairs.pi[None]
        kept, c = whole - flipped, np.ones(y.shape)
    mass = np.maximum(np.broadcast_arrays(kept, flipped), 0.0)  # (labels, groups, pairs)
    weighted = c * mass
    b = np.clip((mu + weighted[1]) / np.maximum(weighted.sum(axis=0), 1e-300), 0.0, 1.0)
    label, choice, pair = held = np.nonzero(mass)
    slope = np.stack([b, 1 - b])[held]
    return Choices(pair, groups[choice, pair], y[label, 0, pair], mass[held], slope)


def constraint_multipliers(program: Program, limits: Constraints) -> Array:
    """μ for each row of lb ≤ A·θ ≤ ub as the user gave it: positive at ub, and negative at lb."""
    mu = np.zeros(len(limits.A))
    for name, sign, limit in (("theta_upper", 1, limits.ub), ("theta_lower", -1, limits.lb)):
        if name in program.constraints:
            mu[np.isfinite(limit)] += sign * np.maximum(program.constraints[name].dual_value, 0.0)
    return np.asarray(mu / row_sizes(limits.A))


def one_ball_multipliers(program: Program, v: Array, y: Array) -> tuple[Array, Array]:
    """Each row's slope, and the share of it that is flipped, for rows of weight v and label y."""
    slopes, flips = program.constraints["scores"].dual_value / v, np.zeros(len(v))
    if "flips" in program.constraints:
        flips = program.constraints["flips"].dual_value / v
    logistic = getattr(program.problem, "loss", None) == "logistic"
    return (y * slopes + flips if logistic else slopes), flips
