"""The fast solver's master: a primal-dual interior-point method that knows the structure.

    minimise    τ + ½(z − z̄)ᵀQ(z − z̄)
    subject to  c·f(m) − ω·spend ≤ (Bψ)ₖ      for each atom     (multiplier w, its mass)
                ω·budget + plan·ψ ≤ τ         for each plan     (multiplier λ)
                G·z + h in the cones                            (multiplier y)

The logistic loss is differentiated, not put in exponential cones. Eliminating ψ leaves a dense
system in z, λ and τ only. Steps are Mehrotra's, on a central path weighted by the rows' masses.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from dro_join.arrays import Array, sigmoid, softplus
from dro_join.game.atoms import Witness
from dro_join.game.rules import Point
from dro_join.iterative.cones import Cones, Scaling
from dro_join.iterative.links import PairLinks, TransportLinks
from dro_join.monitor import Monitor
from dro_join.repair.master import Master, Proposal

ITERATIONS = 120
CONE_SHARE = 0.05  # the weight of one cone on the central path; a side's atoms weigh 1 in all


@dataclass(eq=False)
class _Step:
    """One side's part of a Newton direction."""

    psi: Array
    margin: Array
    s: Array
    w: Array
    rho: Array
    lam: Array


class _Side:
    """One side's atoms and plans, with slacks s and ρ and multipliers w and λ."""

    def __init__(self, master: Master, side: int, start: Point, free: Array, mu: float) -> None:
        game, atoms = master.game, master.atoms[side]
        self.links: PairLinks | TransportLinks = (
            PairLinks(game, atoms, master.plans[side])
            if master.plans
            else TransportLinks(game, atoms)
        )
        spend, prices, own = game.spend(side, atoms), start.prices[side], game.free_prices
        self.d = int(game.free_theta.sum())
        self.index = np.r_[: self.d, self.d + own.sum() * side + np.arange(own.sum())]
        self.spend = np.ascontiguousarray(spend[:, own])
        self.constant = -spend[:, ~own] @ prices[~own]
        self.budget = np.append(np.zeros(self.d), master.budget[own])
        self.paid = float(master.budget[~own] @ prices[~own])
        self.c = game.c[side, atoms.cell]
        if game.model is None:
            self.signed = game.features(side, atoms).compress(game.free_theta, axis=1)
            self.signed *= -atoms.y[:, None]
        else:
            self.signed, self.c = np.empty((len(atoms), 0)), np.zeros(len(atoms))
            self.constant += game.losses(side, atoms, start.theta)
        self.jacobian = np.empty((len(atoms), len(self.index)))
        self.jacobian[:, self.d :] = -self.spend

        self.move_to(start.vector[free])
        self.psi = self.links.start(self.value, master.potentials[side])
        self.psi += mu / self.links.plans[0].sum()
        self.s = self.links.spread(self.psi) - self.value
        self.share = self.links.share / len(game.sides)
        self.plan_share = np.full(len(self.links.plans), 0.5 / len(self.links.plans))
        self.w = 2 * mu * self.share / self.s
        self.rho = self.lam = self.plan_share
        self.slope = sigmoid(self.margin)

    def move_to(self, z: Array) -> None:
        self.z = z[self.index]
        self.margin = self.signed @ self.z[: self.d]
        self.loss = softplus(self.margin)
        self.value = self.c * self.loss + self.constant - self.spend @ self.z[self.d :]

    def objectives(self) -> Array:
        return np.asarray(self.paid + self.budget @ self.z + self.links.plans @ self.psi)

    def residuals(self, tau: float) -> Array:
        """Compute the side's residuals; return its part of the Lagrangian's gradient in z."""
        room = self.links.spread(self.psi) - self.value
        # An atom far from binding takes its true slack, which spares it the linearisation's error.
        self.s = np.where((room > 0.7 * self.s) & (room < 1.5 * self.s), room, self.s)
        self.r_atom, self.r_plan = self.s - room, self.objectives() - tau + self.rho
        self.r_psi = self.lam @ self.links.plans - self.links.gather(self.w)
        self.b = sigmoid(self.margin)
        np.multiply(self.signed, (self.c * self.b)[:, None], out=self.jacobian[:, : self.d])
        return np.asarray(self.w @ self.jacobian + self.lam.sum() * self.budget)

    def factor(self) -> tuple[Array, Array, Array]:
        """Eliminate ψ: the side's blocks (z, z), (λ, z) and (λ, λ) of the Newton system."""
        links, d = self.links, self.d
        self.weight = self.w / self.s
        links.factor(self.weight)
        self.X = links.solve(links.gather(self.jacobian * self.weight[:, None]))
        self.Y = links.solve(links.plans.T)
        # As a sum of squares, the Schur complement suffers no cancellation.
        self.R = self.jacobian - links.spread(self.X)
        root = self.R * np.sqrt(self.weight)[:, None]
        block = root.T @ root
        self.bend = self.w * self.c * self.b * (1 - self.b)
        root = self.signed * np.sqrt(self.bend)[:, None]
        block[:d, :d] += root.T @ root
        plans = links.plans @ self.Y + np.diag(self.rho / self.lam)
        return block, self.budget + links.plans @ self.X, plans

    def right_side(self, mu: float, guess: _Step | None) -> tuple[Array, Array]:
        self.rc_atom = mu * self.share - self.w * self.s
        self.rc_plan = mu * self.plan_share - self.lam * self.rho
        if guess is not None:
            self.rc_atom -= guess.w * guess.s
            self.rc_plan -= guess.lam * guess.rho
        push = self.rc_atom / self.s + self.weight * self.r_atom
        self.psi_0 = self.links.solve(self.links.gather(push) - self.r_psi)
        for_plans = self.r_plan + self.links.plans @ self.psi_0 + self.rc_plan / self.lam
        return -push @ self.R - self.r_psi @ self.X, -for_plans

    def step(self, dz: Array, dlam: Array) -> _Step:
        dz = dz[self.index]
        shift = self.psi_0 - self.Y @ dlam
        ds = self.links.spread(shift) - self.R @ dz - self.r_atom
        dw = self.rc_atom / self.s - self.weight * ds
        drho = (self.rc_plan - self.rho * dlam) / self.lam
        return _Step(shift + self.X @ dz, self.signed @ dz[: self.d], ds, dw, drho, dlam)

    def haste(self, step: _Step) -> float:
        pairs = (step.s, self.s), (step.w, self.w), (step.rho, self.rho), (step.lam, self.lam)
        return -min(float((change / now).min()) for change, now in pairs)

    def gap(self, step: _Step | None = None, t: float = 0.0) -> float:
        if step is None:
            return float(self.w @ self.s + self.lam @ self.rho)
        atoms = (self.w + t * step.w) @ (self.s + t * step.s)
        return float(atoms + (self.lam + t * step.lam) @ (self.rho + t * step.rho))

    def surprise(self, step: _Step, t: float) -> float:
        """How far the losses rise above their linearisation, weighted by mass."""
        rise = softplus(self.margin + t * step.margin) - self.loss - t * self.b * step.margin
        return float((self.c * (self.w + t * step.w)) @ rise)

    def advance(self, step: _Step, t: float, z: Array) -> None:
        w = self.w + t * step.w
        # These slopes satisfy the linearised stationarity, which is what the witness needs.
        self.slope = self.b + t * self.w / w * self.b * (1 - self.b) * step.margin
        self.w, self.s, self.psi = w, self.s + t * step.s, self.psi + t * step.psi
        self.lam, self.rho = self.lam + t * step.lam, self.rho + t * step.rho
        self.move_to(z)


class _Interior:
    def __init__(self, master: Master) -> None:
        self.master, game = master, master.game
        self.free = np.append(game.free_theta, np.tile(game.free_prices, len(game.sides)))
        mu = master.distance
        self.start = _interior_start(master, mu)
        self.cones = cones = Cones(game, self.start, self.free)
        self.z = np.append(self.start.vector[self.free], cones.lifted)
        self.sides = [_Side(master, s, self.start, self.free, mu) for s in game.sides]
        self.tau = max(side.objectives().max() for side in self.sides) + mu / 2
        for side in self.sides:
            side.rho = self.tau - side.objectives()
            side.lam = mu * side.plan_share / side.rho
        self.cone_s = cones.G @ self.z + cones.h
        self.cone_share = CONE_SHARE * min(1.0, 8 / max(len(cones.heads), 1))
        self.y = mu * self.cone_share * cones.inverse(self.cone_s)
        self.degree = 1 + len(self.sides) / 2 + self.cone_share * len(cones.heads)

        n, known = len(self.z), int(self.free.sum())
        self.Q, self.centre = np.zeros((n, n)), np.zeros(n)
        self.centre[:known] = master.centre.vector[self.free]
        if master.curvature is not None:
            self.Q[:known, :known] = master.curvature[np.ix_(self.free, self.free)]
        ends = n + np.cumsum([0] + [len(side.lam) for side in self.sides])
        self.spans = [slice(a, b) for a, b in zip(ends[:-1], ends[1:], strict=True)]

    def measure(self) -> float:
        """The largest of the duality gap and the effects of the residuals."""
        self.r_z = self.Q @ (self.z - self.centre) - self.y @ self.cones.G
        for side in self.sides:
            self.r_z[side.index] += side.residuals(self.tau)
        self.gap = sum(side.gap() for side in self.sides) + float(self.cone_s @ self.y)
        self.r_tau = 1 - sum(side.lam.sum() for side in self.sides)
        primal = sum(s.w @ np.abs(s.r_atom) + s.lam @ np.abs(s.r_plan) for s in self.sides)
        dual = sum(np.abs(side.r_psi).sum() for side in self.sides) + abs(self.r_tau)
        return float(max(self.gap, primal, dual, np.abs(self.r_z) @ np.abs(self.z)))

    def factor(self) -> None:
        n, size = len(self.z), self.spans[-1].stop + 1
        self.scaling = Scaling(self.cones, self.cone_s, self.y)
        self.scaled_g = self.scaling.inverse @ self.cones.G
        matrix = np.zeros((size, size))
        matrix[:n, :n] = self.Q + self.scaled_g.T @ self.scaled_g
        for side, span in zip(self.sides, self.spans, strict=True):
            block, coupling, plans = side.factor()
            matrix[side.index[:, None], side.index] += block
            matrix[span, side.index], matrix[side.index, span] = coupling, coupling.T
            matrix[span, span], matrix[span, -1], matrix[-1, span] = -plans, -1.0, -1.0
        diagonal = matrix.diagonal()[:n]
        self.unit = np.ones(size)
        self.unit[:n] = 1 / np.sqrt(np.where(diagonal > 1e-200, diagonal, 1.0))
        matrix *= self.unit * self.unit[:, None]
        matrix[np.arange(n), np.arange(n)] = 1 + 1e-14
        self.lu, self.pivots, failed = lapack.dgetrf(matrix)
        if failed:
            raise np.linalg.LinAlgError("the Newton system is singular")

    def direction(
        self, mu: float, guesses: list[_Step] | None, cone_guess: Array | float
    ) -> tuple[Array, list[_Step], Array, Array, float]:
        """(Δ(z, λ, τ), the sides' steps, the cones' scaled Δs and Δy, the longest step)."""
        n, scaling = len(self.z), self.scaling
        aim = scaling.divide(mu * self.cone_share * self.cones.e - cone_guess) - scaling.point
        rhs = np.zeros(len(self.unit))
        rhs[:n], rhs[-1] = aim @ self.scaled_g - self.r_z, -self.r_tau
        for k, side in enumerate(self.sides):
            for_z, rhs[self.spans[k]] = side.right_side(mu, guesses[k] if guesses else None)
            rhs[side.index] += for_z
        delta = self.unit * lapack.dgetrs(self.lu, self.pivots, self.unit * rhs)[0]
        steps = [
            side.step(delta, delta[at]) for side, at in zip(self.sides, self.spans, strict=True)
        ]
        ds = self.scaled_g @ delta[:n]
        hastes = [side.haste(step) for side, step in zip(self.sides, steps, strict=True)]
        haste = max(*hastes, scaling.haste(ds), scaling.haste(aim - ds), 1e-9)
        return delta, steps, ds, aim - ds, 1 / haste

    def iterate(self, tolerance: float) -> None:
        self.factor()
        n, point = len(self.z), self.scaling.point
        _, steps, ds, dy, longest = self.direction(0.0, None, 0.0)
        t = min(1.0, longest)
        both = list(zip(self.sides, steps, strict=True))
        gap = sum(side.gap(step, t) for side, step in both) + (point + t * ds) @ (point + t * dy)
        # Until Newton's method has settled the losses, a smaller gap would only jam it.
        unsettled = sum(float(side.bend @ step.margin**2) for side, step in both)
        target = max(
            self.gap * (gap / self.gap) ** 3, 0.1 * min(unsettled, self.gap), tolerance / 5
        )
        if t < 0.2:
            found = self.direction(target / self.degree, None, 0.0)
        else:
            found = self.direction(target / self.degree, steps, self.cones.product(ds, dy))
        delta, steps, ds, dy, longest = found
        both = list(zip(self.sides, steps, strict=True))
        t = min(1.0, (0.9 + 0.09 * min(longest, 1.0)) * longest)
        unsettled = sum(float(side.bend @ step.margin**2) for side, step in both)
        while sum(side.surprise(step, t) for side, step in both) > 0.9 * t * unsettled + self.gap:
            t /= 2
        self.z, self.tau = self.z + t * delta[:n], self.tau + t * delta[-1]
        self.cone_s = self.cone_s + t * self.cones.G @ delta[:n]
        self.y = self.y + t * self.scaling.inverse @ dy
        for side, step in both:
            side.advance(step, t, self.z)

    def proposal(self) -> Proposal:
        master, vector = self.master, self.start.vector
        vector[self.free] = self.z[: self.free.sum()]
        weights = [float(side.lam.sum()) for side in self.sides]
        parts = list(zip(self.sides, master.atoms, weights, master.potentials, strict=True))
        shift = self.z - self.centre
        return Proposal(
            self.start.at(vector),
            [side.links.potential(side.psi, before) for side, _, _, before in parts],
            [Witness(atoms, side.w / lam, side.slope, lam) for side, atoms, lam, _ in parts],
            [side.lam / lam for side, _, lam, _ in parts],
            float(self.tau + shift @ self.Q @ shift / 2 - self.gap),
        )


def _interior_start(master: Master, mu: float) -> Point:
    """The centre with α pushed off the cone's faces, at a cost of about μ."""
    game = master.game
    point = game.admit(master.centre)
    if not game.free_prices[0]:
        return point
    prices = point.prices.copy()
    length = game.budget[:2].sum() + game.rows.diameter / 100 or 1.0
    for side, placement in enumerate(game.placements):
        push = max(mu / length, min(mu, 0.1) * prices[side, :2].sum()) / 2
        prices[side, :2] += push * np.array([1 + (placement == "P"), 1 + (placement == "A")])
    return Point(point.theta, prices)


def solve_master(master: Master, monitor: Monitor) -> Proposal | None:
    """The best iterate, which rounding may leave short of the tolerance."""
    best, least, since = None, math.inf, 0
    with np.errstate(over="raise", divide="raise", invalid="raise", under="ignore"):
        try:
            state = _Interior(master)
            for _ in range(ITERATIONS):
                monitor.check()
                error = state.measure()
                since += 1
                if error < least:
                    best, least, since = state.proposal(), error, 0
                if error <= master.tolerance or since > (5 if least < 1e-7 else 30):
                    break
                state.iterate(master.tolerance)
        except (FloatingPointError, np.linalg.LinAlgError):
            pass
    return best
