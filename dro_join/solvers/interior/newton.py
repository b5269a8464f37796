"""One predictor-corrector step, with the potentials eliminated from Newton's system."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from dro_join.arrays import Array, gram
from dro_join.solvers.interior.cones import Scaling
from dro_join.solvers.interior.iterate import Iterate, Primal, Values, WorkingSet
from dro_join.solvers.oracles.curvature import Curvature
from dro_join.solvers.potentials import Elimination, gather, totals

CORRECTORS = 3  # of Gondzio's
MISS = 5.0  # a follower moves within this factor of its prediction, or it has jumped or is stuck
BAND = 10.0  # a product within this factor of its target counts as centred
# Among many atoms a few always cut the step short. This share of them may be carried past their
# boundary, by up to this factor. They are put back on the path, and leave a residual.
STRAGGLERS, OVERSHOOT = 0.005, 2.5
DRIFT = 3.0  # times the objective's size: about the step of a potential that no near atom holds


class Limits(NamedTuple):
    """The range of μ, and the objective's ``size``, which sets how far potentials may drift."""

    least_mu: float
    most_mu: float
    size: float


class _SideSystem:
    """One side's atoms, linearised in its own variables: θ, then its prices in a ``basis``.

    The prices' first axis is α itself. Along it every term is of the size of a loss, even when W is
    huge and α's ratios are fixed far more firmly than its length.
    """

    def __init__(self, iterate: Iterate, side: int, size: float) -> None:
        primal, own, at = iterate.primal, iterate.sets[side], iterate.values[side]
        game, cuts, width = primal.slater.game, own.cuts, primal.variables.width
        self.game, self.own, self.at, self.width = game, own, at, width
        self.weight, self.count = iterate.weights[side], len(game.tables)
        self.basis = np.eye(len(game.budget))
        if game.alpha is None:
            alpha = primal.point.prices[side, : self.count]
            self.basis[: self.count, alpha.argmax()] = alpha / alpha.max()
        self.basis = self.basis[:, game.free_prices]
        self.jacobian = np.hstack([cuts.gradient, -at.spend @ self.basis])
        self.jacobian[:, :width] *= (cuts.c * at.slope)[:, None]
        self.bend = cuts.bends(game, at.slope) * bool(width)
        self.hessian, self.curvature = np.zeros((self.jacobian.shape[1],) * 2), None
        if game.loss.smooth and width:
            self.hessian[:width, :width] = gram(cuts.gradient, own.w * self.bend)
        if len(followers := np.flatnonzero(own.follows)):
            oracle, basis = primal.oracles[side], self.basis[: self.count]
            self.curvature = Curvature(oracle, cuts, at.slope, followers, basis)
            self.hessian += self.curvature.hessian(own.w)

        self.d = own.w / own.s
        # Between groups of rows that atoms link only one way, the barrier alone would push the
        # potentials apart without end, and past the atoms that are not held.
        proximal = game.mass * iterate.mu / (DRIFT * size) ** 2
        self.elimination = Elimination(cuts.member, self.d, game.offsets, proximal)
        self.fitted = self.elimination.solve(self.elimination.weighted @ self.jacobian)
        self.centred = self.elimination.incidence @ self.fitted
        np.subtract(self.jacobian, self.centred, out=self.centred)
        # As a sum of squares, nothing cancels.
        self.matrix = self.hessian + gram(self.centred, self.d)
        rest = self.elimination.rest
        self.matrix += gram(self.fitted[rest], self.elimination.ridge[rest])

    def second_order(self, dz: Array) -> tuple[Array, Array, Array]:
        """Each atom's predicted rise above its tangent, and change in t and in what it spends."""
        dt = self.own.cuts.gradient @ dz[: self.width]
        rise, spends = self.bend * dt**2 / 2, np.zeros((len(dt), self.count))
        if self.curvature is not None:
            k = self.curvature.index
            rise[k], dt[k], spends[k] = self.curvature.along(dz)
        return rise, dt, spends

    def at_rest(self, target: Array | float, rise: Array | float) -> tuple[Array, Array, Array]:
        """The new w, and the changes in s and ψ, if z and λ stayed and w·s went to ``target``."""
        own, game, residual = self.own, self.game, self.at.excess + self.own.s + rise
        w = target / own.s + self.d * residual
        psi = self.elimination.solve(
            totals(own.cuts.member, w, len(game.mass)) - self.weight * game.mass
        )
        covered = self.elimination.incidence @ psi
        return w - self.d * covered, covered - residual, psi

    def above_tangent(self, dz: Array, w: Array) -> float:
        """How far the losses really rise above their tangents, in the mean under w."""
        cuts, at = self.own.cuts, self.at
        dt = cuts.gradient @ dz[: self.width]
        return float(
            (w * cuts.c) @ (cuts.losses(self.game, at.t + dt)[0] - at.loss - at.slope * dt)
        )


@dataclass(frozen=True, eq=False)
class _Direction:
    """Changes in z (in the bases), λ and each side's (w, s, ψ); the cones' scaled (Δs, Δy)."""

    z: Array
    weights: Array
    sides: list[tuple[Array, Array, Array]]
    cones: Array
    longest: float


class Step:
    """The step from an iterate, toward a μ within the ``limits``, for each side's reduced
    ``budget``.

    μ also stays above the ``violation`` that separation has found. At its least, plain Newton steps
    remove the residuals.
    """

    def __init__(self, iterate: Iterate, budget: Array, limits: Limits, violation: float) -> None:
        self.iterate, self.budget, self.variables = iterate, budget, iterate.primal.variables
        self.sides = [_SideSystem(iterate, s, limits.size) for s in range(len(iterate.sets))]
        self._factor()
        cones, sets, now = self.variables.cones, iterate.sets, iterate.mu
        nothing, least_mu = [0.0] * len(sets), limits.least_mu
        # Near the end no atom may overshoot, since its residual would spoil the witness.
        self.stragglers = STRAGGLERS * (now > 100 * least_mu)
        affine = self._direction(nothing, 0 * cones.e, nothing)
        t = min(1.0, affine.longest)
        reached = float(np.prod(self.scaling.point[:, None] + t * affine.cones, axis=1).sum())
        for own, (dw, ds, _) in zip(sets, affine.sides, strict=True):
            reached += float((own.w + t * dw) @ (own.s + t * ds))
        mu = max(now * max((reached / iterate.gap) ** 3, 0.05), min(0.3 * violation, now), least_mu)
        # Nor does μ fall far below the gain that the step promises: the iterate would reach the
        # boundary before θ and α have arrived.
        promised = float(iterate.lagrangian.gradient @ self.basis @ affine.z)
        for missing, (_, _, dpsi) in zip(iterate.lagrangian.missing, affine.sides, strict=True):
            promised += float(missing @ dpsi)
        mu = max(mu, min(0.1 * abs(promised) / iterate.degree, 3 * now / t, limits.most_mu))
        t *= mu > least_mu or now >= 2 * least_mu
        targets = [
            mu * own.share - t * dw * ds
            for own, (dw, ds, _) in zip(sets, affine.sides, strict=True)
        ]
        in_cones = mu * iterate.cone_share * cones.e - t * cones.product(*affine.cones.T)
        self.direction = self._corrected(targets, in_cones, mu)
        self.length, self.mu = self._length(), mu

    def _factor(self) -> None:
        iterate, variables = self.iterate, self.variables
        primal, game, size = iterate.primal, iterate.primal.slater.game, len(iterate.primal.z)
        self.basis, self.gradients = np.eye(size), np.zeros((len(self.sides), size))
        self.hessian, matrix = variables.quadratic.copy(), variables.quadratic.copy()
        for s, (side, own) in enumerate(zip(self.sides, variables.own, strict=True)):
            prices = own[variables.width :]
            self.basis[prices[:, None], prices] = side.basis[game.free_prices]
            self.gradients[s, prices] = self.budget[s] @ side.basis
            self.hessian[own[:, None], own] += side.hessian
            matrix[own[:, None], own] += side.matrix
        self.scaling = Scaling(variables.cones, iterate.cone_slack, iterate.y)
        self.scaled = self.scaling.inverse(variables.G @ self.basis)
        matrix += self.scaled.T @ self.scaled
        # Where nothing else bounds θ or γ, terms as weak as the barrier do: one that is proximal,
        # and μ·log(R² + γ²)/2.
        usual = np.full(size, np.inf)
        usual[: variables.width] = 10 * (
            variables.unit[game.free_theta] + abs(primal.z[: variables.width])
        )
        usual[variables.gammas] = np.hypot(1e4 * game.loss_unit, primal.z[variables.gammas])
        matrix[np.diag_indices(size)] += iterate.mu / usual**2
        self.pull = variables.linear + variables.quadratic @ primal.z
        self.pull[variables.gammas] += (iterate.mu * primal.z / usual**2)[variables.gammas]
        if len(self.sides) > 1:  # the two objectives are held equal, by moving weight between them
            self.spread = [side.elimination.solve(game.mass) for side in self.sides]
            self.stiffness = float(sum(self.spread) @ game.mass)
            self.difference = self.gradients[0] - self.gradients[1]
            for sign, side, own in zip((1, -1), self.sides, variables.own, strict=True):
                self.difference[own] += sign * game.mass @ side.fitted
            matrix += np.outer(self.difference, self.difference) / self.stiffness
        self.unit = 1 / np.sqrt(np.maximum(matrix.diagonal(), 1e-200))
        matrix *= self.unit * self.unit[:, None]
        matrix[np.diag_indices(size)] = 1 + 1e-15
        self.factors = lapack.dgetrf(matrix)[:2] if size else ()

    def _direction(
        self, targets: list[Array] | list[float], in_cones: Array, rises: list[Array] | list[float]
    ) -> _Direction:
        iterate, variables, game = self.iterate, self.variables, self.iterate.primal.slater.game
        aim = self.scaling.divide(in_cones)
        right = aim @ self.scaled - iterate.weights @ self.gradients
        right -= self.pull
        resting = [side.at_rest(targets[s], rises[s]) for s, side in enumerate(self.sides)]
        for side, own, (w, _, _) in zip(self.sides, variables.own, resting, strict=True):
            right[own] -= w @ side.jacobian
        if two := len(self.sides) > 1:
            after = iterate.primal.objectives(self.budget) + [game.mass @ r[2] for r in resting]
            right += self.difference * (after[1] - after[0]) / self.stiffness
        dz = (
            self.unit * lapack.dgetrs(*self.factors, self.unit * right)[0]
            if self.factors
            else right
        )
        weights = np.zeros(len(self.sides))
        if two:
            weights += (
                np.array([1, -1]) * (self.difference @ dz + after[0] - after[1]) / self.stiffness
            )

        sides, inverse = [], max(1e-9, (-weights / iterate.weights).max())
        for s, (side, (w, ds, psi)) in enumerate(zip(self.sides, resting, strict=True)):
            step = dz[variables.own[s]]
            raised, psi = side.centred @ step, psi + side.fitted @ step
            if two:
                raised += weights[s] * gather(side.own.cuts.member, self.spread[s])
                psi -= weights[s] * self.spread[s]
            dw, ds = w + side.d * raised - side.own.w, ds - raised
            sides.append((dw, ds, psi))
            falls = np.minimum(dw / side.own.w, ds / side.own.s)
            few = int(self.stragglers * len(falls))
            inverse = max(inverse, -np.partition(falls, few)[few], -falls.min() / OVERSHOOT)
        ds = self.scaled @ dz
        cones = np.column_stack([ds, aim - self.scaling.point - ds])
        return _Direction(
            dz, weights, sides, cones, 1 / max(inverse, self.scaling.inverse_step(cones))
        )

    def _corrected(self, targets: list[Array], in_cones: Array, mu: float) -> _Direction:
        """The direction that allows for the atoms' curvature, and avoids those that cut it
        short."""
        sets, rises = self.iterate.sets, [np.zeros(())] * len(self.sides)
        found = self._direction(targets, in_cones, rises)
        if self.hessian.any():
            for s, side in enumerate(self.sides):
                rise = side.second_order(found.z[self.variables.own[s]])[0] * min(
                    1.0, found.longest
                )
                rises[s] = np.minimum(rise, 3 * np.maximum(sets[s].s, np.abs(found.sides[s][1])))
            found = self._direction(targets, in_cones, rises)
        for _ in range(CORRECTORS):
            if found.longest > 0.9:
                break
            t, corrected = min(1.0, 1.5 * found.longest + 0.2), []
            for own, target, (dw, ds, _) in zip(sets, targets, found.sides, strict=True):
                products = (own.w + t * dw) * (own.s + t * ds) / (mu * own.share)
                change = np.maximum(products.clip(1 / BAND, BAND) - products, -BAND)
                corrected.append(target + mu * own.share * change)
            trial = self._direction(corrected, in_cones, rises)
            if trial.longest < 1.02 * found.longest:
                break
            found, targets = trial, corrected
        return found

    def _length(self) -> float:
        """Short of the boundary, of tripling the gap, and of where the losses are far from
        quadratic."""
        found, iterate, variables = self.direction, self.iterate, self.variables
        length = min(1.0, (0.9 + 0.09 * min(1.0, found.longest)) * found.longest)
        curved = iterate.primal.slater.game.loss.smooth and variables.width
        decrement = 0.9 * float(found.z @ self.hessian @ found.z)
        while length > 1e-12:
            rise = sum(
                side.above_tangent(length * found.z[own], side.own.w + length * dw)
                for side, own, (dw, _, _) in zip(
                    self.sides, variables.own, found.sides, strict=True
                )
                if curved
            )
            inside = variables.inside(iterate.primal.z, length * self.basis @ found.z)
            gap = sum(
                (own.w + length * dw) @ (own.s + length * ds)
                for own, (dw, ds, _) in zip(iterate.sets, found.sides, strict=True)
            )
            if inside and gap <= 3 * iterate.gap and rise <= iterate.gap + length * decrement:
                break
            length /= 2
        return length

    def taken(self, share: float = 1.0) -> Iterate:
        """The iterate after this share of the step."""
        found, old, t = self.direction, self.iterate, share * self.length
        psi = [now + t * change[2] for now, change in zip(old.primal.psi, found.sides, strict=True)]
        primal = replace(old.primal, z=old.primal.z + t * self.basis @ found.z, psi=psi)
        self.variables.osculate(primal.z)
        sets, values = [], []
        for s, (side, (dw, ds, _)) in enumerate(zip(self.sides, found.sides, strict=True)):
            own = _moved(side.own, t * dw, t * ds, (1 - t) * old.mu + t * self.mu)
            at = primal.values(s, own.cuts)
            if own.follows.any():
                step = t * found.z[self.variables.own[s]]
                own, at = _followed(primal, s, own, at, side, step)
            # An atom takes its true slack if that is near, which spares it the tangent's error.
            near = (-at.excess > own.s / 2) & (-at.excess < 2 * own.s)
            sets.append(replace(own, s=np.where(near, -at.excess, own.s)))
            values.append(at)
        y = old.y + t * self.scaling.inverse(found.cones[:, 1:])[:, 0]
        return Iterate(primal, sets, values, old.weights + t * found.weights, y)


def _moved(own: WorkingSet, dw: Array, ds: Array, mu: float) -> WorkingSet:
    """The atoms after these changes, with those that reach their boundary put back at μ."""
    w, s, product = own.w + dw, own.s + ds, mu * own.share
    # A step within the boundary leaves at least 0.01 of each, so only stragglers fall lower.
    w = np.where(w < 0.009 * own.w, np.minimum(product / np.maximum(s, own.s), own.w), w)
    s = np.where(s < 0.009 * own.s, np.minimum(product / w, own.s), s)
    return replace(own, w=w, s=s)


def _followed(
    primal: Primal, side: int, own: WorkingSet, at: Values, system: _SideSystem, step: Array
) -> tuple[WorkingSet, Values]:
    """An atom moves to its new maximiser if its Hessian predicted the size of that move. If not,
    it stays where it is for good, as a cut.

    Light atoms follow too: little mass, sent far, can be all that holds α off the cone's boundary.
    """
    oracle, k, count = primal.oracles[side], np.flatnonzero(own.follows), system.count
    _, dt, spends = system.second_order(step)
    cuts, s = own.cuts, own.s[k]
    hints = oracle.hints(cuts.option[k], system.at.t[k] + dt[k])
    new = oracle.maximisers(cuts.rows[k], cuts.option[k], hints)
    there = primal.values(side, new)
    move = np.abs((new.spend - cuts.spend[k])[:, :count]).sum(axis=1)
    predicted = np.abs(spends[k]).sum(axis=1)
    reach = cuts.spend[k, :count].sum(axis=1) / primal.point.prices[side, :count].mean()
    moves = np.maximum(move - MISS * predicted, predicted / MISS - move) <= np.sqrt(s * reach)
    moves &= there.excess >= at.excess[k] - 0.1 * s
    follows = own.follows.copy()
    follows[k] = moves
    moved = np.flatnonzero(moves)
    cuts = cuts.replaced(k[moved], new[moved])
    return replace(own, cuts=cuts, follows=follows), at.replaced(k[moved], there[moved])
