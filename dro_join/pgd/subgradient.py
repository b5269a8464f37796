"""Algorithm 1 of the paper: projected subgradient descent with a constant step."""

from collections.abc import Iterator

import numpy as np

from dro_join.pgd.branch import Array, Branch, Candidate, Iterate, Multipliers, Step
from dro_join.pgd.objective import BranchObjective, Response
from dro_join.pgd.projection import Projection

EPOCH = 500  # steps whose responses are averaged into one estimate of the dual solution


def algorithm_1(
    branch: Branch, start: Iterate, *, steps: int, step_size: float, average: bool
) -> Iterator[Step]:
    """z ← Π(z − step_size·g), where g is a subgradient of F, on the data as given.

    The answer is the last iterate or the ``average`` of all, however good or bad it is. At each
    checkpoint, the candidate is the answer of a run that ends there.
    """
    objective = BranchObjective(branch, centre=np.zeros(len(start.theta)))
    project = Projection(objective, unit=np.ones(objective.size))
    z, total = project(objective.vector(start)), np.zeros(objective.size)

    def answer(number: int) -> Candidate:
        point = total / number if average and number else z
        return objective.candidate(point, objective.best_responses(point))

    for first in range(0, steps, EPOCH):
        # Weights that taper to 0 at both ends of an epoch cancel the iterates' oscillation.
        weights = np.hanning(min(EPOCH, steps - first) + 2)[1:-1].tolist()
        mean = MeanResponse(objective)
        for number, weight in enumerate(weights, first):
            responses = objective.best_responses(z)
            values = [response.value for response in responses]
            side = values.index(max(values))
            mean.add(side, responses[side], weight)
            kept = answer(number) if is_checkpoint(number) else None
            ended = number == first + len(weights) - 1
            yield Step(number, values[side], kept, mean.multipliers() if ended else None)

            subgradient = objective.gradient(side, objective.sides[side], responses[side])
            z = project(z - step_size * subgradient)
            total += z
    yield Step(steps, max(one.value for one in objective.best_responses(z)), answer(steps))


def is_checkpoint(number: int) -> bool:
    """True of 0 to 15, and then of eight evenly spaced steps in each doubling."""
    return number % (1 << max(number.bit_length() - 4, 0)) == 0


class MeanResponse:
    """The weighted mean of the adversary's responses, which tends to a dual solution."""

    def __init__(self, objective: BranchObjective) -> None:
        self.sides = objective.sides
        self.mass: list[Array] = [np.zeros(options.shape) for options in self.sides]
        self.mass_times_p = [mass.copy() for mass in self.mass]

    def add(self, side: int, response: Response, weight: float) -> None:
        mass = weight * response.mass
        self.mass[side] += mass
        self.mass_times_p[side] += mass * response.p

    def multipliers(self) -> list[Multipliers]:
        """A side that was never the larger has no entries, and weight 0."""
        total, found = sum(mass.sum() for mass in self.mass), []
        for options, mass, product in zip(self.sides, self.mass, self.mass_times_p, strict=True):
            p = product / np.where(mass > 0, mass, 1.0)
            found.append(options.multipliers(mass / (mass.sum() or 1.0), p, mass.sum() / total))
        return found
