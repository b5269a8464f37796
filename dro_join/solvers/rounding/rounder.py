"""Turning a solver's multipliers, which miss the dual's conditions slightly, into a witness.

There are three steps: put the masses onto the marginals, correct the slopes until g vanishes where
it must, and make room in the radii by shrinking the slopes or by mixing in the *safe witness*. That
one has all slopes 0 and lies on a flow within both radii, so it is always valid.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dro_join.arrays import EPS, Array
from dro_join.evidence.witness import Witness
from dro_join.problem.rates import Flow
from dro_join.solvers.game.definition import Game
from dro_join.solvers.rounding.masses import (
    active,
    fitted_masses,
    flow_witness,
    merged,
    onto_segments,
    rounded,
)
from dro_join.solvers.rounding.slopes import balanced, damped
from dro_join.solvers.rounding.totals import (
    MASS_ERROR,
    Totals,
    Witnesses,
    dual_slacks,
    label_gain,
    paid_for_a,
    residual,
    unbounded_entries,
)

TIGHT = 1e4  # room below this many times its rounding error is too little to mix with
THIN = 1e-5  # and room below this share of the radii makes mixing costly
RESERVE = 0.1  # of a radius's rounding error, left unspent beyond that error itself
OVERSPEND = 8 * EPS  # with no room, the share by which a witness may outspend the safe one
REFITTED_ATOMS = 15_000  # past this, refitting masses takes too long
EVENING_SHARE = 1e-6  # the most value that evening out the two balls' room may cost
MIXING_FACTORS = (1.001, 1.5, 4.0, 30.0)  # times the least share that should do, tried in turn


class Rounded(NamedTuple):
    """Witnesses, and the estimate of their lower bound."""

    lower: float
    witnesses: Witnesses


class Rounder:
    """Rounds multipliers for one game. ``safe`` is the safe witness.

    ``room[side, ray]`` is what that leaves of the radii along each extreme ray of α, and ``slack``
    what it leaves of their sum. A ray with next to no room is ``tight``.
    """

    def __init__(self, game: Game, flow: Flow) -> None:
        self.game, self.rays = game, [placement.rays for placement in game.placements]
        self.flow, self.share = flow, self._segment_share(flow)
        safe = merged(game, rounded(game, flow_witness(game, flow, self.share), self.share))
        parts = tuple(
            replace(self._within_zero_radii(side, safe), weight=1 / len(game.sides))
            for side in game.sides
        )
        self.totals = totals = self._totals(parts)
        radii = game.budget[:2]
        self.room = np.array([self.rays[s] @ (radii - totals[s].spent) for s in game.sides])
        self.slack = max(float(np.sum(radii - totals[0].spent - totals[0].error)), 0.0)
        error = np.array([self.rays[s] @ totals[s].error for s in game.sides])
        self.tight = (self.room <= TIGHT * error) & game.free_alpha
        thin = (self.room > 10 * error) & (self.room < THIN * radii.sum())
        self.thin = bool(thin.all() and game.free_alpha)
        self.safe = Rounded(self._estimate(parts, totals), parts)

    def __call__(self, multipliers: Sequence[Witness]) -> Rounded:
        """A valid witness near the multipliers; the safe one if there is none."""
        if not _finite(multipliers):
            return self.safe
        found = [self._round(multipliers, self.tight, self.tight, self.safe)]
        if self.thin:
            # The witness for zero slack has as much room as the safe one, and far more value.
            every = np.ones_like(self.tight)
            found.append(anchor := self._round(multipliers, every, every, self.safe))
            found += [self._round(multipliers, ~every, rays, anchor) for rays in (every, ~every)]
        return self._best(found)

    def unrounded(self, witnesses: Witnesses) -> Rounded:
        """A valid witness from masses that already meet the marginals, as a transport plan's do."""
        return self._completed(witnesses, self.tight, self.safe)

    def refitted(self, multipliers: Sequence[Witness], faint: float = 0.0) -> Rounded:
        """A witness on the multipliers' own atoms, whose masses are corrected by least squares.

        Plain rounding may send each stray mass as far as the diameter. This moves none, but takes
        a sparse factorisation. Atoms with less than the share ``faint`` of their rows' mass, which
        an interior-point method leaves everywhere, are dropped, and the others spend as much.
        What columns in large units make of the remaining error is then undone where it is cheapest.
        """
        if not _finite(multipliers) or len(multipliers[0].mass) > REFITTED_ATOMS:
            return self.safe
        game, parts = self.game, []
        for side, part in enumerate(self._clipped(multipliers)):
            spend, kept = game.spend(side, part.atoms)[:, :2], active(game, part, faint)
            if not (faint or self.tight.any()):  # only what they spend beyond W must not change
                unavoidable = game.plans.unavoidable(game.rows, part.atoms.i, part.atoms.j)
                spend = (spend.sum(axis=1) - unavoidable)[:, None]
            part, total = part[np.flatnonzero(kept)], part.mass @ spend
            for _ in range(1 + game.badly_scaled):  # again, as faint and costly atoms may run out
                part = fitted_masses(game, part, spend[kept], total)
            parts.append(merged(game, part))
        if not all(len(part.mass) for part in parts):
            return self.safe
        witnesses = self._balanced(tuple(parts), self.tight)
        if game.free_alpha and not self.tight.any():
            witnesses = self._evened(self._damped(self._evened(witnesses)))
            witnesses = self._balanced(witnesses, self.tight)
        return self._with_room(witnesses, self.safe)

    def mixture(self, witnesses: Witnesses, others: Witnesses, share: float) -> Witnesses:
        """(1 − share)·witnesses + share·others, side by side."""
        both = zip(witnesses, others, strict=True)
        return tuple(merged(self.game, _mixed(part, other, share)) for part, other in both)

    def _damped(self, witnesses: Witnesses) -> Witnesses:
        """The witnesses with no more of g than their spare radii can pay for."""
        game, totals = self.game, self._totals(witnesses)
        weights = np.array([part.weight for part in witnesses])
        g, reserve = residual(game, totals, weights), RESERVE * max(t.error.max() for t in totals)
        spare = [self._spare(side, part) - 1.5 * reserve for side, part in enumerate(totals)]
        # What the atoms themselves overspend is left for mixing to mend.
        floor = 2 * min(dual_slacks(game, spare, weights, 0 * g).min(), 0.0)
        return damped(
            game, witnesses, g, lambda g: dual_slacks(game, spare, weights, g).min() >= floor
        )

    def _evened(self, witnesses: Witnesses) -> Witnesses:
        """The witnesses with as much room left in one ball as in the other, if that is cheap.

        A share ε of the safe flow, with every x at one end of its pair, moves about ε·W from one
        ball to the other and loses only ε of the value.
        """
        game, totals, evened = self.game, self._totals(witnesses), []
        if not game.semi_infinite:
            return witnesses
        g = residual(game, totals, np.array([part.weight for part in witnesses]))
        for side, part in enumerate(witnesses):
            room = game.budget[:2] - paid_for_a(game, g) - totals[side].spent
            end = flow_witness(game, self.flow, float(room[0] < room[1]))
            other = game.budget[:2] - Totals.of(game, side, end).spent
            excess, opposite = room[0] - room[1], other[0] - other[1]
            if excess * opposite < 0 and abs(excess) < EVENING_SHARE * abs(opposite):
                part = _mixed(part, end, excess / (excess - opposite))
            evened.append(part)
        return tuple(evened)

    def _clipped(self, multipliers: Sequence[Witness]) -> list[Witness]:
        """The multipliers within their ranges, with weights that sum to 1."""
        weights, slopes = [max(part.weight, 1e-300) for part in multipliers], self.game.loss.slopes
        return [
            replace(
                part,
                mass=part.mass.clip(0, 1),
                slope=part.slope.clip(*slopes),
                weight=own / sum(weights),
            )
            for part, own in zip(multipliers, weights, strict=True)
        ]

    def _best(self, found: Iterable[Rounded]) -> Rounded:
        return max([self.safe, *found], key=lambda one: one.lower)

    def _round(
        self, multipliers: Sequence[Witness], for_masses: Array, for_slopes: Array, anchor: Rounded
    ) -> Rounded:
        """The rounding that takes these rays to be tight, and gets its room from ``anchor``."""
        parts = tuple(
            merged(self.game, self._masses(side, part, for_masses[side]))
            for side, part in enumerate(self._clipped(multipliers))
        )
        return self._completed(parts, for_slopes, anchor)

    def _completed(self, witnesses: Witnesses, tight: Array, anchor: Rounded) -> Rounded:
        """The last two steps, for masses that are on the marginals."""
        if not all(len(part.mass) for part in witnesses):
            return self.safe
        return self._with_room(self._balanced(witnesses, tight), anchor)

    # The estimate.

    def _totals(self, witnesses: Witnesses) -> list[Totals]:
        return [Totals.of(self.game, side, part) for side, part in enumerate(witnesses)]

    def _spare(self, side: int, totals: Totals, pays_for_g: bool = False) -> Array:
        """The unspent radii along each ray, less their error.

        A tight ray has no room for that error. It only has to cost no more than the safe witness,
        to the last few bits; any more could buy a plan that is not within the radii.
        """
        rays = self.rays[side]
        spare = rays @ (self.game.budget[:2] - totals.spent)
        forgiven = np.maximum(-self.room[side], 0.0) + OVERSPEND * rays @ totals.spent
        lenient = self.tight[side] & (not pays_for_g)
        return np.asarray(spare + np.where(lenient, forgiven, -rays @ totals.error))

    def _slacks(self, totals: list[Totals], weights: Array, g: Array) -> Array:
        spare = [self._spare(side, part, bool(g.any())) for side, part in enumerate(totals)]
        return dual_slacks(self.game, spare, weights, g)

    def _value(self, witnesses: Witnesses, totals: list[Totals]) -> float:
        spare = [self.game.budget[:2] - part.spent for part in totals]
        return self.game.role.dual_value(self.game, witnesses, spare)

    def _estimate(self, witnesses: Witnesses, totals: list[Totals]) -> float:
        """The witnesses' lower bound, or −∞ if they fail a condition."""
        weights = np.array([part.weight for part in witnesses])
        g = residual(self.game, totals, weights)
        slacks = self._slacks(totals, weights, g)
        valid = (
            all(part.mass_error <= MASS_ERROR for part in totals)
            and not g[unbounded_entries(self.game)].any()
            and np.all(slacks >= 0)
        )
        value = (
            self._value(witnesses, totals) + label_gain(self.game, slacks) if valid else -math.inf
        )
        return value if math.isfinite(value) else -math.inf

    # The three steps.

    def _segment_share(self, flow: Flow) -> float:
        """Where on each pair's segment a free x leaves both balls the most equal room."""
        game = self.game
        if not game.semi_infinite or 0 in game.budget[:2]:
            return float(game.budget[0] == 0)
        spend = game.spend(0, flow_witness(game, flow, 0).atoms)[:, :2]
        room_a, room_p = game.budget[:2] - flow.mass @ spend
        distance = float(flow.mass @ game.rows.distance(flow.i, flow.j))
        return float(np.clip((room_p - room_a) / (2 * distance), 0, 1)) if distance else 0.0

    def _within_zero_radii(self, side: int, witness: Witness) -> Witness:
        """Without the atoms that spend from a radius of exactly 0."""
        rays = self.rays[side]
        empty = rays[rays @ self.game.budget[:2] == 0]
        if not len(empty) or not self.game.free_alpha:
            return witness
        spend = self.game.spend(side, witness.atoms)[:, :2] @ empty.T
        return witness[np.flatnonzero(~spend.any(axis=1))]

    def _masses(self, side: int, witness: Witness, tight: Array) -> Witness:
        game, safe = self.game, self.safe.witnesses[side]
        if not tight.any():
            witness = rounded(game, witness, self.share)
        else:
            # Keep the atoms that the solver meant, and have them spend what the safe ones do.
            witness = onto_segments(game, witness) if tight.all() else witness
            witness = witness[np.flatnonzero(active(game, witness, 1e-5))]
            witness = self._within_zero_radii(side, witness + replace(safe, mass=1e-9 * safe.mass))
            rays = self.rays[side][tight]
            spend = game.spend(side, witness.atoms)[:, :2] @ rays.T
            witness = fitted_masses(game, witness, spend, rays @ self.totals[side].spent)
        if len(game.sides) == 1 or not game.free_alpha:
            return witness
        # A side of little weight has masses that are mostly noise. Mixing it alone costs nothing.
        spare = self._spare(side, Totals.of(game, side, witness))
        share = _least_share(spare, self._spare(side, self.totals[side]))
        return replace(_mixed(witness, safe, min(1.0, 1.01 * share)), **witness.shared)

    def _balanced(self, witnesses: Witnesses, tight: Array) -> Witnesses:
        """g must vanish where no cone bounds θ, and where only tight rays could pay for it."""
        game = self.game
        entries = unbounded_entries(game)
        if tight.any(axis=1).all():
            for bound in game.norm_bounds[0]:
                if (self.rays[0][tight[0]] @ bound.alphas > 0).any():
                    entries[bound.columns] = game.free_theta[bound.columns]
        return balanced(game, witnesses, entries)

    def _with_room(self, witnesses: Witnesses, anchor: Rounded) -> Rounded:
        """Meet the inequalities by smaller slopes, or by a share of ``anchor``, whose g is 0."""
        game, totals = self.game, self._totals(witnesses)
        weights = np.array([part.weight for part in witnesses])
        zero, g = np.zeros(len(game.free_theta)), residual(game, totals, weights)
        known = self.totals if anchor is self.safe else self._totals(anchor.witnesses)
        # The reserve comes out of true room, of which a tight ray has none.
        true_room = [self._spare(side, part, True) for side, part in enumerate(known)]
        most = RESERVE * max(part.error.max() for part in totals)
        reserve = np.clip(0.4 * dual_slacks(game, true_room, weights, zero), 0.0, most)
        slacks = self._slacks(totals, weights, g) - reserve
        if slacks.min() >= 0:
            return self._best([Rounded(self._estimate(witnesses, totals), witnesses)])

        found = []
        shrink = _least_share(slacks, self._slacks(totals, weights, zero) - reserve)
        mix = _least_share(slacks, self._slacks(known, weights, zero) - reserve)
        if shrink < 1:
            scale = max(0.0, 1 - shrink * (1 + 1e-6) - 1e-13)
            trial = tuple(part.scaled(slope=scale) for part in witnesses)
            found.append(Rounded(self._estimate(trial, self._totals(trial)), trial))
            if found[0].lower >= (1 - mix) * self._value(witnesses, totals) - 1e-9:
                return self._best(found)
        if self.tight.any() and mix > 1e-3:
            return self._best(found)  # a mixture would only spend the bits that are forgiven
        for factor in MIXING_FACTORS:
            share = min(1.0, factor * (mix + 1e-15))
            trial = self.mixture(witnesses, anchor.witnesses, share)
            totals = self._totals(trial)
            if np.all(
                self._slacks(totals, weights, residual(game, totals, weights)) >= reserve / 2
            ):
                found.append(Rounded(self._estimate(trial, totals), trial))
                break
        return self._best(found)


def _finite(multipliers: Sequence[Witness]) -> bool:
    return all(
        np.isfinite(np.hstack([part.mass, part.slope, *part.shared.values()])).all()
        for part in multipliers
    )


def _least_share(slacks: Array, other: Array) -> float:
    """The least share of ``other`` that makes all the concave ``slacks`` non-negative."""
    short = slacks < 0
    return float((-slacks[short] / (np.maximum(other[short], 0) - slacks[short])).max(initial=0.0))


def _mixed(witness: Witness, safe: Witness, share: float) -> Witness:
    if share == 0:
        return witness
    return witness.scaled(mass=1 - share) + safe.scaled(mass=share)
