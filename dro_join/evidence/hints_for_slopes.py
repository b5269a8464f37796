"""The hints about a witness's slopes: their repair, the entries of g to make 0, and the scale τ."""

import bisect
import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from dro_join.arrays import Array
from dro_join.proof.arithmetic import Interval, U, Unproved
from dro_join.proof.correction import ENTRIES, Pulls, changed
from dro_join.proof.lower import Dual, Growth, Witness
from dro_join.proof.many.statement import ManyTables
from dro_join.proof.one_ball import BallDual, OneBall
from dro_join.proof.reading import Body, entry
from dro_join.proof.statement import Join

Hints = dict[str, Any]
Holds = Callable[[Growth], bool]  # whether the proof still holds if the radii grow by only so much
D = TypeVar("D", Dual, BallDual)

# Slopes are scaled down by one of these shares, so that none is stuck at its limit. From the second
# on, the atoms that together hold no more than that share of the value get the slope 0.
MARGINS = (2.0**-40, 1e-9, 3e-8, 1e-6, 1e-4)
NEGLIGIBLE = 1e-10  # a proof that loses less of the witness's value than this ends any search
SAFELY = 1 - 2.0**-36  # τ is this much less than one that passed, to pass on another machine too
SCALES = [*(1 - 2.0**-k for k in range(36, 0, -1)), 0.25, 0.1, 0.01, 0.0]
PASSES = 6


class Candidate(NamedTuple):
    """Hints, the bound that they prove, and whether there is no need to look further."""

    value: float
    hints: Hints
    enough: bool = False
    holds: Holds = lambda _: True


class Aim(NamedTuple):
    """A bound will do if it reaches ``goal``, or loses at most ``loss`` of the witness's value."""

    goal: float
    loss: float

    def met(self, value: float, hoped: float) -> bool:
        return value >= min(self.goal, hoped - max(self.loss, NEGLIGIBLE) * max(1.0, abs(hoped)))


def likely_hints(problem: Join, unpaid: Array) -> Hints:
    """What ``slope_hints`` finds for a witness that needs no more repair than rounding does."""
    zero, absorbed = next(_choices(problem, [unpaid]))
    sets = {"zero": np.flatnonzero(zero), "absorbed": np.flatnonzero(absorbed)}
    hints: Hints = {"shrink": 1 - MARGINS[0], **sets, "scale": SAFELY * SCALES[0]}
    return {key: value for key, value in hints.items() if np.size(value)}


def slope_hints(witness: Witness, unpaid: Sequence[Array], more: Growth, aim: Aim) -> Candidate:
    """The best hints for a free model's witness, whose atoms are within the radii.

    ``unpaid`` lists sets of g's entries for the radii not to pay: first those with no cone.
    """
    given = witness.pulls.repaired({"shrink": 1.0})
    slope = given.slope

    def worth(slope: Interval) -> Array:
        return np.asarray(witness.weight.lo * witness.gain(slope).lo)

    best, hoped, first_scale = Candidate(0.0, {}), math.inf, 0.0
    for choice, (zero, absorbed) in enumerate(_choices(witness.problem, unpaid)):
        # Margins serve Lemma 12. Past the first choice, they are for radii that have no room.
        corrected = zero[1:].any()
        for margin in MARGINS if corrected and (choice == 0 or first_scale < 0.5) else MARGINS[:1]:
            if best.value >= hoped * (1 - margin):
                break
            with contextlib.suppress(ArithmeticError):
                hints: Hints = {"shrink": 1 - margin, "zero": np.flatnonzero(zero)}
                hints["absorbed"] = np.flatnonzero(absorbed)
                if margin > MARGINS[0]:
                    hints["dropped"] = _faint(given, worth(Interval.of(slope)), margin)
                hints, dual = _repaired(hints, zero, witness.pulls.repaired, partial(Dual, witness))
                scale = hints["scale"] = _largest_scale(partial(_pays, dual, more=more))
                value = dual.bound(scale, more)
                if hoped == math.inf:  # the value before anything is repaired or paid for
                    hoped, first_scale = float(dual.value.lo) + dual.bound(0.0, more), scale
                    if corrected:
                        hoped += (worth(Interval.of(slope)) - worth(dual.slope)).sum()
                if value >= best.value:
                    best = Candidate(
                        value, hints, aim.met(value, hoped), partial(_pays, dual, scale)
                    )
                if best.enough:
                    return best
    return best


def ball_hints(ball: OneBall, answer: Body, aim: Aim) -> Hints:
    """The best hints for a one-ball witness: scaled until it fits, or else moved until it does."""
    witness, width = entry(answer, "witness"), ball.x.shape[1] + 1
    best, start = Candidate(0.0, {}), {"shrink": 1 - MARGINS[0]}

    def pulls(hints: Hints) -> Pulls:
        return ball.pulls(witness, hints)[0]

    with contextlib.suppress(ArithmeticError):
        zero, prove = np.arange(width) < ball.intercept, partial(BallDual, ball, witness)
        hints, dual = _repaired(start, zero, pulls, prove)
        best = _scaled(dual, hints)
        moving_y = dual.room(best.hints["scale"]) / ball.kappa if ball.labels_move else 0.0
        if aim.met(best.value, float(dual.value + moving_y)) or width**2 > ENTRIES:
            return best.hints
        # Scaling cost too much. So move the slopes until g is a vector that is chosen to fit.
        mid, radius = dual.g.centred()
        most = math.inf if ball.radius else start["shrink"] * ball.l1
        target, zero[1:] = np.sign(mid) * np.clip(abs(mid) - 16 * radius, 0.0, most), True
        hints, dual = _repaired(start | {"target": target}, zero, pulls, prove)
        best = max(best, _scaled(dual, hints), key=lambda one: one.value)
    return best.hints


def dependent(matrix: Array, tolerance: float = U**0.5) -> Array:
    """Which columns take part in a combination that is zero to within the tolerance."""
    scaled = matrix / np.maximum(abs(matrix).max(axis=0, initial=0.0), 1e-300)
    if len(matrix) < matrix.shape[1] or not np.isfinite(scaled).all():
        return np.ones(matrix.shape[1], dtype=bool)
    _, sigma, right = np.linalg.svd(np.linalg.qr(scaled, mode="r"))
    return np.asarray(np.linalg.norm(right[sigma <= tolerance * sigma[0]], axis=0) > U**0.5)


def _choices(join: Join | ManyTables, unpaid: Sequence[Array]) -> Iterator[tuple[Array, Array]]:
    """(the entries of g that are made 0, those that λ₂ absorbs). The radii pay for neither.

    A penalty takes all but the intercept's, unless it is a λ₁ too small for rounding.
    """
    free, index = join.free, np.arange(len(join.free))
    sets = [*(free & (unpaid[0] | one) for one in unpaid), free]
    if not (join.l1 or join.l2):
        yield from ((one, one & False) for one in {one.tobytes(): one for one in sets}.values())
        return
    for one in {one.tobytes(): one for one in (sets if join.l2 else sets[:1])}.values():
        yield free & (index == 0), one & (index > 0) & (join.l2 > 0)
    if not join.l2:
        yield free, free & False


def _faint(pulls: Pulls, worth: Array, share: float) -> Array:
    """The atoms that together hold this share of the value, the pull and the mass.

    They can make dependent columns look independent, and are too light to balance the difference.
    """
    sizes = abs(worth), abs(pulls.weight.lo * pulls.slope), abs(pulls.weight.lo)
    size = np.sum([one / (one.sum() or 1.0) for one in sizes], axis=0)
    order = np.argsort(size)
    return np.sort(order[np.cumsum(size[order]) <= share])


def _repaired(
    hints: Hints, zero: Array, pulls_for: Callable[[Hints], Pulls], prove: Callable[[Hints], D]
) -> tuple[Hints, D]:
    """The hints, with all that the checker needs to make g 0 where ``zero`` is; and its proof."""
    suspects = np.zeros(len(zero), dtype=bool)
    for _ in range(PASSES):
        hints = hints | {"suspects": np.flatnonzero(suspects)}
        hints = {key: value for key, value in hints.items() if np.size(value)}
        pulls = pulls_for(hints)
        with contextlib.suppress(Unproved):
            proof = prove(hints)
            if not _turned(pulls, proof.mu).any():
                return hints, proof
        try:
            slope, mu = changed(pulls, zero, suspects)
        except Unproved:
            known, suspects = suspects, suspects | _suspects(pulls, zero)
            if (known == suspects).all():
                raise
            continue
        # An atom that some direction separates has a pull too faint to change. It gets 0 instead.
        size, outside = abs(pulls.slope * pulls.weight.hi), ~pulls.within_limits(slope)
        hints["dropped"] = np.flatnonzero(pulls.dropped | (size <= size[outside].max(initial=-1.0)))
        hints["released"] = np.flatnonzero(_turned(pulls, mu) | (pulls.mu == 0))
    raise Unproved


def _turned(pulls: Pulls, mu: Interval) -> Array:
    """Which multipliers may have changed sign, toward a limit that may be infinite."""
    return np.asarray((mu * np.sign(pulls.mu)).lo < 0)


def _suspects(pulls: Pulls, zero: Array) -> Array:
    """The columns that may be dependent. Atoms count alike, so that a faint one hides none."""
    columns, terms = np.flatnonzero(zero), pulls.used
    terms = terms[:: len(terms) * len(columns) // (ENTRIES + 1) + 1]
    base, move = pulls.entries(terms, columns)
    centre = np.outer(terms < len(pulls.slope), pulls.features.centre[columns])
    suspects = np.zeros(len(zero), dtype=bool)
    suspects[columns] = dependent(base - centre + move) | (columns == 0)
    return suspects


def _pays(dual: Dual, scale: float, more: Growth) -> bool:
    with contextlib.suppress(Unproved):
        return min(dual.witness.room(dual.unpaid(scale), more)) >= 0
    return False


def _scaled(dual: BallDual, hints: Hints) -> Candidate:
    if dual.ball.loss is not None:
        scales = [_largest_scale(lambda scale: dual.room(scale) >= 0)]
    else:  # either the ℓ₁ penalty takes all of g, or the radius pays for the rest
        scales = [_largest_scale(lambda scale: dual.size(scale) == 0)]
        scales += [1.0] if dual.ball.radius else []
    value, scale = max((dual.bound(scale), scale) for scale in scales)
    return Candidate(value, hints | {"scale": scale})


def _largest_scale(holds: Callable[[float], bool]) -> float:
    """Nearly the largest τ in [0, 1] that passes a test."""
    if holds(SCALES[0]):
        return SAFELY * SCALES[0]
    place = min(bisect.bisect(SCALES, False, lo=1, key=holds), len(SCALES) - 1)
    passed, failed = SCALES[place], SCALES[place - 1]
    for _ in range(4 if failed - passed > 1e-8 else 0):
        between = (passed + failed) / 2
        passed, failed = (between, failed) if holds(between) else (passed, between)
    return SAFELY * passed
