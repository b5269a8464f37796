"""The parts of the interior-point method's Newton system: one for each side, and its curvature."""

from dataclasses import dataclass

import numpy as np

from dro_join.arrays import Array
from dro_join.evidence.witness import Witness
from dro_join.solvers.exchange.master import Master
from dro_join.solvers.game.definition import Point
from dro_join.solvers.game.pieces import Piece
from dro_join.solvers.interior.incidence import PairIncidence, TransportIncidence

BAND = 10.0  # a product within this factor of its target counts as centred

# What a step is expected to add to the products w·s and λ·ρ beyond its linear part, as in Mehrotra.
Correction = tuple[Array | float, Array | float]


@dataclass(eq=False)
class SideStep:
    """One side's part of a Newton direction."""

    psi: Array
    margin: Array
    s: Array
    w: Array
    rho: Array
    lam: Array


class SideBlock:
    """One side's atoms and plans, with slacks s and ρ and multipliers w and λ.

    A loss of two lines is not smooth, so each atom is then entered twice, once with each line.
    """

    def __init__(
        self, master: Master, side: int, start: Point, z: Array, basis: Array, mu: float
    ) -> None:
        game, atoms = master.game, master.atoms[side]
        self.atoms, self.f = atoms, game.loss
        spend, budget = master.reduced(side)
        if not game.loss.smooth and game.free_theta.any():
            slopes = np.repeat(game.loss.slopes, len(atoms))
            atoms, self.f = atoms + atoms, Piece(game.loss, slopes, slopes)
            spend = np.vstack([spend, spend])
        self.incidence: PairIncidence | TransportIncidence = (
            PairIncidence(game, atoms, master.plans[side])
            if master.plans
            else TransportIncidence(game, atoms)
        )
        prices, own = start.prices[side], game.free_prices
        self.d = int(game.free_theta.sum())
        self.index = np.r_[: self.d, self.d + own.sum() * side + np.arange(own.sum())]
        rotation = basis[np.ix_(self.index[self.d :], self.index[self.d :])]
        self.spend = spend[:, own] @ rotation
        self.constant = -spend[:, ~own] @ prices[~own]
        self.budget = np.append(np.zeros(self.d), budget[own] @ rotation)
        self.fixed_cost = float(budget[~own] @ prices[~own])
        terms = game.role.loss_terms(game, side, atoms)
        self.signed, self.target, self.c = terms.matrix, terms.target, terms.weight
        self.constant += terms.constant
        self.jacobian = np.empty((len(atoms), len(self.index)))
        self.jacobian[:, self.d :] = -self.spend

        self.move_to(z)
        potential = master.potentials[side] - master.moved_out(master.centre.prices[side])
        self.psi = self.incidence.start(self.value, potential)
        self.psi += mu / self.incidence.plans[0].sum()
        self.s = self.incidence.expand(self.psi) - self.value
        self.share = self.incidence.share / self.incidence.share.sum() / len(game.sides)
        self.plan_share = np.full(len(self.incidence.plans), 0.5 / len(self.incidence.plans))
        self.w = 2 * mu * self.share / self.s
        self.rho = self.lam = self.plan_share
        self.slope = self.f.derivative(self.margin)

    def move_to(self, z: Array) -> None:
        self.z = z[self.index]
        self.margin = self.signed @ self.z[: self.d] + self.target
        self.loss = self.f.value(self.margin)
        self.value = self.c * self.loss + self.constant - self.spend @ self.z[self.d :]

    def objectives(self) -> Array:
        return np.asarray(self.fixed_cost + self.budget @ self.z + self.incidence.plans @ self.psi)

    def residuals(self, tau: float) -> Array:
        """Compute the side's residuals; return its part of the Lagrangian's gradient in z."""
        true_slack = self.incidence.expand(self.psi) - self.value
        # An atom far from binding takes its true slack, which spares it the linearisation's error.
        self.s = np.where(
            (true_slack > 0.7 * self.s) & (true_slack < 1.5 * self.s), true_slack, self.s
        )
        self.r_atom, self.r_plan = self.s - true_slack, self.objectives() - tau + self.rho
        self.r_psi = self.lam @ self.incidence.plans - self.incidence.accumulate(self.w)
        self.b = self.f.derivative(self.margin)
        np.multiply(self.signed, (self.c * self.b)[:, None], out=self.jacobian[:, : self.d])
        return np.asarray(self.w @ self.jacobian + self.lam.sum() * self.budget)

    def factor(self) -> tuple[Array, Array, Array]:
        """Eliminate ψ: the side's blocks (z, z), (λ, z) and (λ, λ) of the Newton system."""
        incidence, d = self.incidence, self.d
        self.weight = self.w / self.s
        incidence.factor(self.weight)
        self.X = incidence.solve(incidence.accumulate(self.jacobian * self.weight[:, None]))
        self.Y = incidence.solve(incidence.plans.T)
        # As a sum of squares, the Schur complement suffers no cancellation.
        self.R = self.jacobian - incidence.expand(self.X)
        root = self.R * np.sqrt(self.weight)[:, None]
        block = root.T @ root
        self.loss_curvature = self.w * self.c * self.f.curvature(self.b)
        root = self.signed * np.sqrt(self.loss_curvature)[:, None]
        block[:d, :d] += root.T @ root
        plans = incidence.plans @ self.Y + np.diag(self.rho / self.lam)
        return block, self.budget + incidence.plans @ self.X, plans

    def right_side(self, mu: float, correction: Correction) -> tuple[Array, Array]:
        self.rc_atom = mu * self.share - self.w * self.s - correction[0]
        self.rc_plan = mu * self.plan_share - self.lam * self.rho - correction[1]
        scaled_residual = self.rc_atom / self.s + self.weight * self.r_atom
        self.psi_0 = self.incidence.solve(self.incidence.accumulate(scaled_residual) - self.r_psi)
        for_plans = self.r_plan + self.incidence.plans @ self.psi_0 + self.rc_plan / self.lam
        return -scaled_residual @ self.R - self.r_psi @ self.X, -for_plans

    def step(self, dz: Array, dlam: Array) -> SideStep:
        dz = dz[self.index]
        shift = self.psi_0 - self.Y @ dlam
        ds = self.incidence.expand(shift) - self.R @ dz - self.r_atom
        dw = self.rc_atom / self.s - self.weight * ds
        drho = (self.rc_plan - self.rho * dlam) / self.lam
        return SideStep(shift + self.X @ dz, self.signed @ dz[: self.d], ds, dw, drho, dlam)

    def recentred(self, step: SideStep, t: float, mu: float, correction: Correction) -> Correction:
        """Gondzio's correction: add how far a step t would leave each product outside its band."""

        def outside(product: Array, target: Array) -> Array:
            excess = product - np.clip(product, target / BAND, target * BAND)
            return np.asarray(np.minimum(excess, target * BAND))

        atoms = outside((self.w + t * step.w) * (self.s + t * step.s), mu * self.share)
        plans = outside((self.lam + t * step.lam) * (self.rho + t * step.rho), mu * self.plan_share)
        return atoms + correction[0], plans + correction[1]

    def inverse_step(self, step: SideStep) -> float:
        """1/t for the longest step t that keeps every slack and multiplier positive."""
        pairs = (step.s, self.s), (step.w, self.w), (step.rho, self.rho), (step.lam, self.lam)
        return -min(float((change / now).min()) for change, now in pairs)

    def gap(self, step: SideStep | None = None, t: float = 0.0) -> float:
        if step is None:
            return float(self.w @ self.s + self.lam @ self.rho)
        atoms = (self.w + t * step.w) @ (self.s + t * step.s)
        return float(atoms + (self.lam + t * step.lam) @ (self.rho + t * step.rho))

    def linearisation_error(self, step: SideStep, t: float) -> float:
        """How far the losses rise above their linearisation, weighted by mass."""
        rise = self.f.value(self.margin + t * step.margin) - self.loss - t * self.b * step.margin
        return float((self.c * (self.w + t * step.w)) @ rise)

    def advance(self, step: SideStep, t: float, z: Array) -> None:
        w = self.w + t * step.w
        # These slopes satisfy the linearised stationarity, which is what the witness needs.
        self.slope = self.b + t * self.w / w * self.f.curvature(self.b) * step.margin
        self.w, self.s, self.psi = w, self.s + t * step.s, self.psi + t * step.psi
        self.lam, self.rho = self.lam + t * step.lam, self.rho + t * step.rho
        self.move_to(z)

    def witness(self) -> Witness:
        """The multipliers. An atom with two lines gets their total mass and their mean slope."""
        w, slope = (v.reshape(-1, len(self.atoms)) for v in (self.w, self.slope))
        mass, weight = w.sum(axis=0), float(self.lam.sum())
        return Witness(self.atoms, mass / weight, (w / mass * slope).sum(axis=0), weight)


class QuadraticTerm:
    """A term linear·Δ + ½ΔᵀQΔ/σ of the objective, where Δ = z − centre and σ = 1 + growth·Δ."""

    def __init__(self, matrix: Array, centre: Array, growth: Array, linear: Array) -> None:
        self.Q, self.centre, self.growth, self.linear = matrix, centre, growth, linear

    def _parts(self, z: Array) -> tuple[Array, float, float]:
        delta = z - self.centre
        sigma = float(self.growth @ z) if self.growth.any() else 1.0  # growth·centre = 1
        return delta, sigma, float(delta @ self.Q @ delta) / (2 * sigma)

    def value(self, z: Array) -> float:
        delta, _, curved = self._parts(z)
        return curved + float(self.linear @ delta)

    def gradient(self, z: Array) -> Array:
        delta, sigma, curved = self._parts(z)
        return np.asarray(self.linear + (self.Q @ delta - curved * self.growth) / sigma)

    def hessian(self, z: Array) -> Array:
        delta, sigma, _ = self._parts(z)
        chain = np.eye(len(z)) - np.outer(delta, self.growth / sigma)
        return np.asarray(chain.T @ self.Q @ chain / sigma)
