"""The objective with every maximum replaced by τ·log Σ exp(·/τ) (Nesterov's smoothing).

The worst plan of (5) enters in its dual form, with β′ as further variables:

    F = ω·budget + v·β′ + Σᵢ uᵢ·max over j and options of (C − β′ⱼ).

The soft maximum's shares are masses, so each point comes with an estimate of the dual solution.
"""

import numpy as np

from dro_join.pgd.branch import Array, Multipliers
from dro_join.pgd.objective import BranchObjective, Response, slices, worst_plan
from dro_join.pgd.options import Options

LEAST_EXPONENT = -60.0  # exp is slow where it underflows, and e⁻⁶⁰ is already lost in a sum
FEW_PAIRS = 2000  # up to here a step costs about the same with all pairs as with some


class Smoothed:
    """The smoothed F at the temperature ``tau``, as a function of z and then each side's β″.

    β′ = β″ + α̂·ψ, where ψ is the β′ of the costs −dᵢⱼ. So when α̂ changes, β′ follows it, and the
    steps need not zigzag between the two.
    """

    def __init__(self, objective: BranchObjective, tau: float) -> None:
        branch = objective.branch
        self.objective, self.tau, self.sides = objective, tau, objective.sides
        self.worst = branch.plan is None
        self.potentials = slices(objective.size, len(branch.v) * self.worst, len(self.sides))
        self.alpha_hat = [
            own.start + (order == "P")
            for own, order in zip(objective.prices, branch.orders, strict=True)
        ]
        if self.worst:
            self.closest, self.psi = worst_plan(branch.u, branch.v, -branch.distances)

    def extended(self, z: Array, responses: list[Response]) -> Array:
        """z with the β″ of the best responses to it."""
        if not self.worst:
            return z
        pairs = zip(responses, self.alpha_hat, strict=True)
        return np.concatenate([z, *(one.potential - z[k] * self.psi for one, k in pairs)])

    def value_and_gradient(self, z: Array) -> tuple[float, Array]:
        responses, gradients = self._responses(z, self.sides), np.zeros((len(self.sides), len(z)))
        for side, (options, response) in enumerate(zip(self.sides, responses, strict=True)):
            gradient = self.objective.gradient(side, options, response)
            gradients[side, : len(gradient)] = gradient
            if self.worst:
                unmet = self.objective.branch.v - options.column_totals(response.mass)
                gradients[side, self.potentials[side]] = unmet
                gradients[side, self.alpha_hat[side]] += unmet @ self.psi
        if len(responses) == 1:
            return responses[0].value, gradients[0]
        value, weights = self._over_sides(responses)
        return value, weights @ gradients

    def multipliers(self, z: Array) -> tuple[list[Multipliers], float]:
        """The masses and slopes at z, and the value that they attain there without smoothing."""
        responses = self._responses(z, self.sides)
        weights, found, value = self._over_sides(responses)[1], [], 0.0
        for options, one, weight in zip(self.sides, responses, weights, strict=True):
            found.append(options.multipliers(one.mass, one.p, float(weight)))
            entropy = -np.sum(one.mass * np.log(one.mass / options.row_mass + 1e-300))
            value += weight * (one.value - self.tau * entropy)
        return found, value

    def narrow(self, z: Array, responses: list[Response], reach: float) -> None:
        """Keep, for each auxiliary row, only the labeled rows within ``reach``·τ of its best at z.

        The pairs of the worst plan stay, and so do those of the closest, which keep F bounded.
        """
        branch, self.sides = self.objective.branch, list(self.objective.sides)
        if not self.worst or self.closest.size <= FEW_PAIRS:
            return
        for side, options in enumerate(self.objective.sides):
            cost = self._costs(z, side, options)[0].max(axis=(0, 1))
            behind = cost.max(axis=0) - cost
            behind[(self.closest > 0) | responses[side].mass.any(axis=(0, 1))] = -1.0
            usual = np.quantile((behind < reach * self.tau).sum(axis=0), 0.9)
            width = int(max(usual, (behind < 0).sum(axis=0).max())) + 1
            if 2 * width < len(cost):
                j = np.argpartition(behind, width, axis=0)[:width]
                self.sides[side] = Options(branch, side, self.objective.centre, j)

    def neglected(self, z: Array) -> float:
        """How much the pairs that ``narrow`` left out would add to the value at z."""
        if self.sides == self.objective.sides:
            return 0.0
        whole, kept = (self._responses(z, sides) for sides in (self.objective.sides, self.sides))
        return self._over_sides(whole)[0] - self._over_sides(kept)[0]

    def _costs(self, z: Array, side: int, options: Options) -> tuple[Array, Array, Array]:
        """C − β′ⱼ of each option, p = sigmoid(s), and β′."""
        cost, p = options.costs(z[self.objective.theta], z[self.objective.prices[side]])
        if not self.worst:
            return cost, p, self.objective.no_potential
        potential = z[self.potentials[side]] + z[self.alpha_hat[side]] * self.psi
        cost -= potential[options.j]
        return cost, p, potential

    def _responses(self, z: Array, sides: list[Options]) -> list[Response]:
        objective, responses = self.objective, []
        for side, options in enumerate(sides):
            cost, p, potential = self._costs(z, side, options)
            largest, share = soft_maximum(cost.reshape(-1, cost.shape[-1]), self.tau)
            value = z[objective.prices[side]] @ objective.budget + potential @ objective.branch.v
            share *= options.row_mass
            value += largest @ options.row_mass
            responses.append(Response(float(value), share.reshape(cost.shape), p, potential))
        return responses

    def _over_sides(self, responses: list[Response]) -> tuple[float, Array]:
        value, weights = soft_maximum(np.array([one.value for one in responses]), self.tau)
        return float(value), weights


def soft_maximum(values: Array, tau: float) -> tuple[Array, Array]:
    """τ·log Σ exp(values/τ) along the first axis, and its gradient: shares that sum to 1."""
    top = values.max(axis=0)
    share = np.exp(np.maximum((values - top) * (1 / tau), LEAST_EXPONENT))
    total = share.sum(axis=0)
    share *= 1 / total
    return top + tau * np.log(total), share
