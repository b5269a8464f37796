"""Correcting a witness's slopes so that chosen entries of g vanish."""

import bisect
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from dro_join.arrays import EPS, Array
from dro_join.problem.losses import LOGISTIC
from dro_join.solvers.game.definition import Game
from dro_join.solvers.rounding.totals import NEGLIGIBLE, Totals, Witnesses, unbounded_entries

NEWTON_STEPS = 12
LEAST_CHANGE = 1e-6  # of the largest; an entry of g that is to change by less is left free
DAMPINGS = np.arange(-50, 100, 1 / 64)  # the values of log₂ λ that are tried
# A step may leave the range by this many times g's relative size; all slopes are then scaled back.
# A slope that would go further, as a faint atom's can, stops there and sits out the next step.
OVERSHOOT, LARGEST_OVERSHOOT = 30.0, 1e-3
# Slopes that lie at an end of their range are scaled by this, which gives the checker room to move
# them. Those of the logistic loss never do.
INWARD = 1 - 1e-10


def balanced(game: Game, witnesses: Witnesses, entries: Array) -> Witnesses:
    """The witnesses with nothing left of g[entries] for the radii to pay.

    With λ₂ the ridge takes what is left, and with λ₁ alone g is scaled down to within λ₁. The
    intercept has neither. Its entry, and with no penalty every entry, is made 0.
    """
    if not entries.any():
        return witnesses
    penalty, coefficients = game.penalty, np.append(entries[:-1], False)
    if not (penalty.l1 or penalty.l2) or not coefficients.any():
        return _zeroed(game, witnesses, entries)
    witnesses = _zeroed(game, witnesses, entries & ~coefficients)
    first, *others = witnesses
    g = sum(w.weight * Totals.of(game, s, w).g for s, w in enumerate(witnesses))
    g = g - penalty.taken(replace(first, ridge=None))[0]
    if penalty.l2:
        given = 0.0 if first.ridge is None else first.ridge
        return replace(
            first, ridge=np.where(entries[:-1], penalty.beyond_l1(g)[:-1], given)
        ), *others
    scale = penalty.l1 / max(np.abs(g[coefficients]).max(), penalty.l1)
    return tuple(w.scaled(slope=scale) for w in witnesses)


def damped(
    game: Game, witnesses: Witnesses, g: Array, affordable: Callable[[Array], bool]
) -> Witnesses:
    """The witnesses with their unpaid ``g`` cut to gₖ/(1 + λ·extentₖ²), for a least affordable λ.

    A column in large units multiplies a solver's error, but a tiny change of the slopes undoes
    that. So the widest columns give way first, where scaling all slopes would cost far more.
    """
    stiffness = (game.extent / game.extent.max()) ** 2

    def cut(exponent: float) -> Array:
        return np.asarray(g / (1 + 2.0**exponent * stiffness))

    least = bisect.bisect(DAMPINGS, False, key=lambda exponent: affordable(cut(exponent)))
    if least == 0:
        return witnesses
    left = cut(DAMPINGS[min(least, len(DAMPINGS) - 1)])
    # With more columns than rows the slopes cannot also hold every other entry where it is.
    entries = (np.abs(g - left) > LEAST_CHANGE * np.abs(g - left).max()) | unbounded_entries(game)
    return _zeroed(game, witnesses, entries, change=left - g)


def _zeroed(
    game: Game, witnesses: Witnesses, entries: Array, change: Array | None = None
) -> Witnesses:
    """The witnesses with (g − Aᵀμ)[entries] = 0, or else changed by so much, by Newton's method.

    Each slope moves in proportion to its room in the loss's range, and each μ to its size.
    """
    if not entries.any():
        return witnesses
    parts, (low, high), first = list(enumerate(witnesses)), game.loss.slopes, witnesses[0]
    weight = np.concatenate([w.weight * w.mass * game.c[s, w.atoms.cell] for s, w in parts])
    signed = -game.loss.sign(np.concatenate([w.atoms.y for w in witnesses]))[:, None]
    if entries[:-1].any():
        signed = signed * np.vstack([game.features(s, w.atoms)[:, entries] for s, w in parts])
    b, mu = (
        np.concatenate([w.slope for w in witnesses]),
        np.zeros(0) if first.mu is None else first.mu,
    )
    rows = game.penalty.rows[: len(mu), entries]
    stopped = np.zeros(len(b), dtype=bool)
    target = 0.0 if change is None else (weight * b) @ signed - mu @ rows + change[entries]
    for _ in range(NEWTON_STEPS):
        g = (weight * b) @ signed - mu @ rows - target
        size = np.abs(weight * b) @ np.abs(signed) + np.abs(mu) @ np.abs(rows)
        if np.all(np.abs(g) <= 0.05 * NEGLIGIBLE * size):
            break
        room = game.loss.room(b) * np.where(stopped, 1e-6, 1.0)
        normal = (signed.T * (weight * room)) @ signed + (rows.T * np.abs(mu)) @ rows
        unit = np.sqrt(np.where(normal.diagonal() > 1e-280, normal.diagonal(), 1.0))
        step = np.linalg.lstsq(normal / unit / unit[:, None], g / unit, rcond=1e-14)[0] / unit
        reach = 1 + min(OVERSHOOT * np.abs(g).sum() / size.sum(), LARGEST_OVERSHOOT)
        wanted = b - room * (signed @ step)
        new = np.clip(wanted, reach * low, reach * high)
        stopped = new != wanted
        if low == 0:  # on separable rows a slope only tends to 0, so it is put there
            new = np.where(new > np.maximum(1e-6 * b, 1e-100), new, 0.0)
        factor = 1 + np.sign(mu) * (rows @ step)
        beyond = max(1.0, new.max() / high, new.min() / low if low else 0.0)
        b, mu = np.clip(new / beyond, low, high), mu * factor * (factor > 1e-6) / beyond
    # A μ below g's rounding error does nothing, yet can make dependent columns look independent.
    terms = np.abs(mu[:, None] * game.penalty.rows[: len(mu)])
    error = EPS * np.abs(weight * b).sum() * np.where(game.extent > 0, game.extent, 1.0)
    mu = mu * (terms > error).any(axis=1)
    slopes = np.split(b, np.cumsum([len(w.mass) for w in witnesses])[:-1])
    witnesses = (replace(first, mu=mu if len(mu) else None), *witnesses[1:])
    scale = 1.0 if game.loss == LOGISTIC else INWARD
    both = zip(witnesses, slopes, strict=True)
    return tuple(replace(w, slope=slope).scaled(slope=scale) for w, slope in both)
