"""The default method: accelerated projected gradient steps on the smoothed objective."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from dro_join.pgd.branch import Array, Branch, Iterate, Step
from dro_join.pgd.objective import BranchObjective
from dro_join.pgd.projection import Projection
from dro_join.pgd.scaling import step_units
from dro_join.pgd.smoothing import Smoothed

FIRST_TEMPERATURE = 0.1  # τ at the start, where F is log 2
COOLING = 3.0  # τ is divided by this ...
SMOOTHING_SHARE = 0.4  # ... once the smoothing causes this share of the gap
FIRST_REACH = 6.0  # at first, pairs more than this many τ behind their row's best are left out
WIDENING = 1.5  # the reach is multiplied by this ...
NEGLECTED_SHARE = 0.1  # ... once the pairs left out cause this share of the gap
FIRST_ROUND, ROUND_GROWTH = 60, 1.15  # steps between reports; a report costs about 30 steps
STALE = 2.5  # the units are measured again when the count of steps has grown by this factor
THIN = 1e-3  # slack below this share of the radii cannot pay for rounding the soft masses
THIN_STEPS = 3000  # the most steps that the closest plan may then take
SHORTER, LONGER = 0.8, 1.05  # the step's factor after one that was too long, and after every one
ROUNDING = 1e-11  # a change of F below this may be rounding error
SHORTEST, LONGEST = 1e-30, 1e6  # the step's limits; a well-scaled one is about 1


def accelerated_descent(
    branch: Branch, start: Iterate, *, steps: int, tol: float, lower_bound: Callable[[], float]
) -> Iterator[Step]:
    """Yield up to ``steps`` steps. The caller stops once its bounds are within ``tol``.

    Each round of steps ends with a report: the true F, and the multipliers. ``lower_bound()`` is
    the best bound that the caller has made of the multipliers so far.
    """
    objective = BranchObjective(branch, _centre(branch))
    z = Projection(objective, np.ones(objective.size))(objective.vector(start))
    responses = objective.best_responses(z)
    candidate = objective.candidate(z, responses)
    yield Step(0, candidate.value, candidate)

    smoothed, number = Smoothed(objective, FIRST_TEMPERATURE), 0
    nearly_all = (1 - THIN) * sum(branch.radii)
    if smoothed.worst and np.sum(smoothed.closest * branch.distances) > nearly_all:
        # The worst plan is then nearly the closest. Multipliers for that fixed plan are also
        # multipliers for (5), and meet its marginals exactly.
        j, i = np.nonzero(smoothed.closest)
        fixed = replace(branch, plan=(i, j, smoothed.closest[j, i]))
        for step in accelerated_descent(
            fixed, start, steps=min(THIN_STEPS, steps), tol=tol / 4, lower_bound=lower_bound
        ):
            number = step.number
            if step.candidate is None or number == 0:
                yield Step(number)
                continue
            point = objective.vector(step.candidate.iterate)
            candidate = objective.candidate(point, objective.best_responses(point))
            yield Step(number, candidate.value, candidate, step.multipliers)
            if step.candidate.value - lower_bound() <= tol / 4:
                break

    z = smoothed.extended(z, responses)
    length, restart_at, reach = float(FIRST_ROUND), 0.0, FIRST_REACH
    while number < steps:
        if number >= restart_at:
            smoothed.narrow(z, responses, reach)
            unit = step_units(smoothed, z)
            iterates = fista(smoothed, Projection(objective, unit), unit, z)
            restart_at = STALE * number
        for _ in range(min(int(length), steps - number)):
            z, number = next(iterates), number + 1
            yield Step(number)
        responses = objective.best_responses(z)
        candidate = objective.candidate(z, responses)
        multipliers, attained = smoothed.multipliers(z)
        yield Step(number, candidate.value, candidate, multipliers)

        gap = max(candidate.value - lower_bound(), tol)
        if smoothed.neglected(z) > NEGLECTED_SHARE * gap:
            reach, restart_at = WIDENING * reach, 0.0
        elif candidate.value - attained > SMOOTHING_SHARE * gap:
            smoothed.tau, restart_at = smoothed.tau / COOLING, 0.0
        length *= ROUND_GROWTH


def fista(smoothed: Smoothed, project: Projection, unit: Array, z: Array) -> Iterator[Array]:
    """Beck and Teboulle's FISTA, in the norm ‖z/unit‖, at one gradient a step.

    The momentum is reset whenever it points uphill (O'Donoghue and Candès). The step 1/L shrinks
    when two successive gradients break ‖g′ − g‖² ≤ 2L·(F′ − F − g·(z′ − z)), which holds for a
    convex F with an L-Lipschitz gradient. That only estimates L, so F may never rise above its
    value at the last reset, the ``anchor``: if it would, the method resets with a shorter step.
    """
    ahead, t, step, scale = z, 1.0, 1.0, unit**2
    value, gradient = smoothed.value_and_gradient(z)
    anchor, ceiling = z, value
    while step > SHORTEST:
        new = project(ahead - step * scale * gradient)
        if ((new - ahead) / scale) @ (new - z) < 0:
            t = 1.0
        next_t = (1 + math.sqrt(1 + 4 * t * t)) / 2
        trial = new + (t - 1) / next_t * (new - z)
        trial_value, trial_gradient = smoothed.value_and_gradient(trial)
        if not trial_value <= ceiling + ROUNDING:
            # Projecting again removes the rounding error of a long step, which may have lowered F.
            points = [(*smoothed.value_and_gradient(at), at) for at in map(project, (anchor, z))]
            value, gradient, z = min(points, key=lambda point: point[0])
            ahead, anchor, ceiling, t, step = z, z, value, 1.0, step / 2
            continue
        if t == 1:
            anchor, ceiling = new, trial_value
        change, excess = trial_gradient - gradient, trial_value - value - gradient @ (trial - ahead)
        if step * (change * scale) @ change > 2 * (excess + ROUNDING):
            step *= SHORTER
        z, ahead, t, value, gradient = new, trial, next_t, trial_value, trial_gradient
        step = min(LONGER * step, LONGEST)
        yield z
    raise FloatingPointError("no step lowers the smoothed objective")


def _centre(branch: Branch) -> Array:
    """The mean of (x, a), if an intercept can make up for moving the origin there."""
    mean = np.append((branch.u @ branch.x_a + branch.v @ branch.x_p) / 2, branch.u @ branch.a)
    return mean if branch.fit_intercept else np.zeros_like(mean)
