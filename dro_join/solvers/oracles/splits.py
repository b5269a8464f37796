"""G in any norm, for one vector q = b·w and many pairs, each with its ``span`` xᵢ − xⱼ:

    G = max over u of  q·u − α_A‖u − span‖ − α_P‖u‖
      = min of  q₁·span  over the *splits* q₁ with ‖q₁‖* ≤ α_A and ‖q − q₁‖* ≤ α_P.

Any move u gives a lower bound, and any split an upper one. The cone, ‖q‖* ≤ α_A + α_P, is assumed.
"""

import math
from dataclasses import dataclass

import numpy as np

from dro_join.arrays import Array, dual_exponent, norm, norm_gradient, norm_hessian

NEWTON_STEPS, BACKTRACKS = 60, 12
ACCURACY = 1e-13  # of (α_A + α_P)·d: the gap between the two bounds at which a pair is done
HESSIAN_ENTRIES = 2**21  # held at once
FIRST_LENGTHS = 8.0 ** np.arange(-7, 6)  # of the first step, over d


@dataclass(frozen=True, eq=False)
class Splitter:
    """The problem above for one q, α and p. Spans have the shape (pairs, m₁)."""

    q: Array
    alpha_a: float
    alpha_p: float
    p: float

    def value(self, span: Array, u: Array) -> Array:
        """The lower bound from a move."""
        cost = self.alpha_a * norm(u - span, self.p) + self.alpha_p * norm(u, self.p)
        return np.asarray(u @ self.q - cost)

    def solve(self, span: Array) -> tuple[Array, Array]:
        """The best move and the best split."""
        if self.p == math.inf:
            return self._by_sorting(span)
        u, split = self.at_ends(span)
        scale = ACCURACY * (self.alpha_a + self.alpha_p) * norm(span, self.p)
        inner = np.flatnonzero((split * span).sum(axis=1) - self.value(span, u) > scale)
        for k in np.array_split(inner, len(inner) * len(self.q) ** 2 // HESSIAN_ENTRIES + 1):
            if len(k):
                u[k], split[k] = self._by_newton(span[k], u[k], split[k], scale[k])
        return u, split

    def at_ends(self, span: Array) -> tuple[Array, Array]:
        """The better end, and a split that is optimal if that end is."""
        if self.p == math.inf:
            return self._by_sorting(span)
        at_i = (span @ self.q > (self.alpha_p - self.alpha_a) * norm(span, self.p))[:, None]
        g = norm_gradient(span, self.p)
        return span * at_i, self._feasible(
            np.where(at_i, self.q - self.alpha_p * g, -self.alpha_a * g)
        )

    def _feasible(self, split: Array) -> Array:
        """Moved into both balls, toward the split in proportion to α, which is in them."""
        dual, total = dual_exponent(self.p), (self.alpha_a + self.alpha_p) or 1.0
        room, share = max(1 - float(norm(self.q, dual)) / total, 0.0), np.zeros(len(split))
        for part, alpha in ((split, self.alpha_a), (self.q - split, self.alpha_p)):
            over = np.maximum(norm(part, dual) - alpha, 0.0)
            share = np.maximum(share, over / np.maximum(over + room * alpha, 1e-300))
        return np.asarray(split + share[:, None] * (self.alpha_a / total * self.q - split))

    def _by_sorting(self, span: Array) -> tuple[Array, Array]:
        """The ∞-norm. x is ρ from xⱼ and d − ρ from xᵢ, and each column goes as far as both allow.

        The columns that xᵢ holds back, those of least sign(q)·span, give their part of q to q₁
        until both balls have equal room. That room is spent against the widest column.
        """
        size, toward, d = np.abs(self.q), np.sign(self.q), norm(span, math.inf)
        each, order = np.arange(len(span)), np.argsort(toward * span, axis=1)
        wanted = (size.sum() + self.alpha_a - self.alpha_p) / 2
        before = np.cumsum(size[order], axis=1) - size[order]
        split = np.zeros(span.shape)
        np.put_along_axis(split, order, np.clip(wanted - before, 0.0, size[order]), axis=1)
        given = float(np.clip(wanted, 0.0, size.sum()))
        room = max(min(self.alpha_a - given, self.alpha_p - size.sum() + given), 0.0)
        split, widest = split * toward, np.abs(span).argmax(axis=1)
        split[each, widest] -= room * np.sign(span[each, widest])

        last = order[each, np.maximum((before < wanted).sum(axis=1) - 1, 0)]
        rho = (toward[last] * span[each, last] + d) / 2
        if not 0 < wanted < size.sum():
            rho = d * (wanted > 0)
        high = np.minimum(span + (d - rho)[:, None], rho[:, None])
        low = np.maximum(span - (d - rho)[:, None], -rho[:, None])
        return np.where(self.q > 0, high, low), split

    def _by_newton(
        self, span: Array, end: Array, split: Array, scale: Array
    ) -> tuple[Array, Array]:
        """Newton's method on u. It starts above both ends and only climbs, so it meets no kink."""
        u, live = self._start(span, end), np.arange(len(span))
        value, upper = self.value(span, u), (split * span).sum(axis=1)
        for _ in range(NEWTON_STEPS):
            own, at = span[live], u[live]
            g_a, g_p = (
                self.alpha_a * norm_gradient(at - own, self.p),
                self.alpha_p * norm_gradient(at, self.p),
            )
            h_a, h_p = (
                self.alpha_a * norm_hessian(at - own, self.p),
                self.alpha_p * norm_hessian(at, self.p),
            )
            try:
                step = np.linalg.solve(h_a + h_p, (self.q - g_a - g_p)[..., None])
            except np.linalg.LinAlgError:
                break
            # The two gradients, linearised along the step, sum to q and nearly fit their balls.
            trial = self._feasible(g_a + (h_a @ step)[..., 0])
            bound = (trial * own).sum(axis=1)
            better = bound < upper[live]
            split[live[better]], upper[live[better]] = trial[better], bound[better]
            still = upper[live] - value[live] > scale[live]
            live = self._climb(span, u, value, live[still], step[still, :, 0])
            if not len(live):
                break
        return u, split

    def _start(self, span: Array, end: Array) -> Array:
        """The best point on two rays: steepest ascent from the better end, and along q."""
        dual, each = dual_exponent(self.p), np.arange(len(span))
        pull = (
            self.q
            - self.alpha_a * norm_gradient(end - span, self.p)
            - self.alpha_p * norm_gradient(end, self.p)
        )
        lengths = FIRST_LENGTHS[:, None, None] * norm(span, self.p)[:, None]
        between = self.alpha_a / (self.alpha_a + self.alpha_p) * span
        far = lengths[FIRST_LENGTHS > 0.1] * norm_gradient(self.q, dual)
        trials = np.concatenate([end + lengths * norm_gradient(pull, dual), between + far])
        return np.asarray(trials[self.value(span, trials).argmax(axis=0), each])

    def _climb(self, span: Array, u: Array, value: Array, k: Array, step: Array) -> Array:
        """A line search that updates u and its value at the pairs k. It returns those that rose.

        For p < 2 a column near a row's own overshoots by 1/(p − 1), hence the second length.
        """
        rose, lengths = [k[:0]], np.array([1.0, min(0.5, self.p - 1)])[:, None, None]
        for _ in range(BACKTRACKS):
            if not len(k):
                break
            trials = u[k] + lengths * step
            values = self.value(span[k], trials)
            best, up = values.argmax(axis=0), values.max(axis=0) > value[k]
            u[k[up]], value[k[up]] = trials[best[up], np.flatnonzero(up)], values.max(axis=0)[up]
            rose.append(k[up])
            k, step = k[~up], step[~up] / 8
        return np.concatenate(rose)
