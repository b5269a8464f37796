"""The run: follow the central path once, and separate before each Newton step."""

import math
from dataclasses import dataclass

import numpy as np

from dro_join.solvers.interior.iterate import Iterate
from dro_join.solvers.interior.newton import Limits, Step
from dro_join.solvers.interior.start import first_iterate
from dro_join.solvers.presolve.cuts import Cuts
from dro_join.solvers.record import GameRecord, Incumbent
from dro_join.solvers.separation import beyond
from dro_join.solvers.status import Status

ITERATIONS = 300
MARGIN = 10.0  # atoms enter while their slack is within this many μ
FINAL_GAP = 0.3  # of the tolerance: the path is followed no further
# After so many iterations in which neither a gap nor the residuals have fallen:
CHURNING = 3  # only violated atoms enter, and none is pruned
PATIENCE = 25  # the run ends, unless within as many its upper bound fell, or a step was taken back
NULL_STEP = 20.0  # a step that multiplies the violation by this is shortened
NOISE = 3.0  # times the objective's rounding error: below this gap the iterates only wander
FAINT = 100.0  # a witness does without atoms lighter than this many μ, if it can


@dataclass(frozen=True, eq=False)
class _Separation:
    """An iterate's objective, each side's atoms worth adding, and their mean violation.
    ``excess`` is that of all atoms, held ones too."""

    upper: float
    cuts: list[Cuts]
    violation: float
    excess: float


def run(record: GameRecord, tol: float) -> Status:
    """Improve the record until its gap is within ``tol``; the status says why it stopped."""
    # Under λ₁ the path is followed further, so that what tends to 0 is plainly negligible.
    path = _Path(record, tol * (0.03 if record.game.penalty.l1 else 1.0))
    with np.errstate(over="raise", divide="raise", invalid="raise", under="ignore"):
        try:
            path.iterate = first_iterate(record)
            return path.follow()
        except (ArithmeticError, np.linalg.LinAlgError):
            return Status.INACCURATE
        finally:
            path.salvage()


class _Progress:
    """``stalled`` counts the iterations since any of three errors last fell by a tenth: the
    record's gap, the iterate's gap, and its residuals."""

    def __init__(self, first_gap: float) -> None:
        self.stalled, self._least, self._widest = 0, np.full(3, np.inf), first_gap
        self._uppers: list[float] = []
        self._since_null_step = 0

    def note(self, record: GameRecord, gap: float, residuals: float) -> None:
        errors = np.array([record.gap, gap, residuals])
        fallen = errors < 0.9 * self._least
        self.stalled = 0 if fallen.any() else self.stalled + 1
        self._least[fallen] = errors[fallen]
        if gap > self._widest:  # the first steps may widen it, and the way back is progress
            self._least[1] = self._widest = gap
        self._uppers.append(record.upper)
        self._since_null_step += 1

    def null_step(self) -> None:
        """A step that is taken back lowers no error, but it has found atoms that were missing."""
        self._since_null_step = 0

    @property
    def churning(self) -> bool:
        return self.stalled >= CHURNING

    def hopeless(self, goal: float) -> bool:
        idle = min(self.stalled, self._since_null_step)
        return idle > PATIENCE and self._uppers[-PATIENCE] - self._uppers[-1] <= goal


class _Path:
    def __init__(self, record: GameRecord, tol: float) -> None:
        self.record, self.game, self.tol = record, record.game, tol
        self.iterate: Iterate | None = None
        self.promising: tuple[float, Iterate] | None = None  # the best whose w is not yet offered

    def follow(self) -> Status:
        record, iterate = self.record, self.iterate
        assert iterate is not None
        step, share, allowed, first_mu = None, 1.0, math.inf, iterate.mu
        progress, at_end, estimate = _Progress(iterate.gap), 0, -math.inf
        kept: list[list[Cuts]] = []
        for _ in range(ITERATIONS):
            found = self.separate(iterate, churning=progress.churning)
            goal, (value, doubt, *_) = self.goal, iterate.lagrangian
            ending = self.ending(iterate)
            # One that promised more than the upper bound has since become was mistaken.
            if not (self.promising and value - doubt <= self.promising[0] <= record.upper):
                self.promising = value - doubt, iterate
            if record.upper - value <= goal and (doubt <= 30 * goal or ending):
                self.offer(iterate)
            estimate = max(estimate, min(value - 10 * doubt - found.violation, record.upper - goal))
            record.log(found.upper, estimate=estimate)
            record.report()
            if record.closed(self.tol):
                return Status.OPTIMAL
            progress.note(record, iterate.gap, doubt + found.violation + goal)
            if progress.hopeless(goal):
                return Status.INACCURATE

            if step is not None and found.violation > NULL_STEP * allowed:
                # Go back along the step, and keep as cuts those atoms that hold there.
                share *= np.clip(math.sqrt(step.iterate.gap / found.violation), 0.1, 0.5)
                iterate = step.taken(share)
                progress.null_step()
                kept.append([
                    cuts[np.flatnonzero(iterate.primal.values(s, cuts).excess < 0)]
                    for s, cuts in enumerate(found.cuts)
                ])  # fmt: skip
                continue
            if not progress.churning and not ending:
                iterate = iterate.pruned(MARGIN * iterate.mu)
            mu = max(iterate.mu, min(first_mu, 0.3 * found.violation))
            for cuts in kept:
                iterate = iterate.with_cuts(cuts, mu, follow=False, stay=True)
            iterate = iterate.with_cuts(found.cuts, mu, follow=True)
            if self.game.loss.smooth:
                iterate = iterate.with_cuts(
                    [cuts.other_lines(self.game) for cuts in found.cuts], mu, follow=False
                )
            # If the end gives no witness, μ falls further; but only once the residuals have gone.
            at_end += ending and doubt <= iterate.gap
            least_gap = FINAL_GAP * goal / min(1 + at_end**2 / 4, 10)
            budgets = np.array([record.slater.widened(iterate.gap / w) for w in iterate.weights])
            limits = Limits(least_gap / iterate.degree, first_mu, record.size)
            step = Step(iterate, budgets, limits, found.violation)
            share, allowed, kept = 1.0, max(iterate.gap, found.excess), []
            iterate = step.taken()
        return Status.ITERATION_LIMIT

    @property
    def goal(self) -> float:
        """The gap to follow the path to: the tolerance, or what rounding leaves if that is more."""
        wanted = self.record.absolute_tolerance(self.tol)
        noise = self.game.rounding_error(self.record.best.point.prices).max()
        return wanted if noise < wanted else NOISE * float(noise)

    def ending(self, iterate: Iterate) -> bool:
        """Whether the iterate is at the path's end, where only the residuals are left."""
        return iterate.gap <= 2 * FINAL_GAP * self.goal

    def separate(self, iterate: Iterate, *, churning: bool) -> _Separation:
        """Each new atom upsets the multipliers, and among massive ties some are always near. So
        fewer enter while the run is ``churning``, and at its end."""
        least = 3 * iterate.mu if self.ending(iterate) else 0.0 if churning else -math.inf
        game, primal, mu = self.game, iterate.primal, iterate.mu
        objectives, potentials, cuts, violation, excess = [], [], [], 0.0, 0.0
        for s, (oracle, own) in enumerate(zip(primal.oracles, iterate.sets, strict=True)):
            self.record.monitor.check()
            psi, held = primal.potentials[s], iterate.values[s].excess
            worst, found = oracle.separate(psi, MARGIN * mu, self.record.monitor)
            worst = worst.copy()
            np.maximum.at(worst, own.cuts.member[:, 0], held)
            excess = max(excess, float(game.masses[0] @ worst.clip(0)))
            covered = psi.copy()
            covered[: len(worst)] += worst
            potentials.append(covered)
            objectives.append(game.objective(s, primal.point, covered))
            new = beyond(game, found, own.cuts, held, 0.2 * mu)
            if least > -math.inf:
                new = new[np.flatnonzero(new.excess > least)]
            cuts.append(oracle.maximisers(new.rows, new.option, new.hint))
            most = np.zeros(len(worst))
            np.maximum.at(most, cuts[s].member[:, 0], new.excess)
            violation = max(violation, float(game.masses[0] @ most))
        point = game.into_cone(primal.point) if game.penalty.constraints else primal.point
        self.record.offer_point(Incumbent(max(objectives), point, potentials))
        return _Separation(max(objectives), cuts, violation, excess)

    def offer(self, iterate: Iterate) -> None:
        """The iterate's multipliers: without the faint ones, or else all."""
        for faint in (FAINT * iterate.mu / self.game.loss_unit, 0.0):
            if faint < 1e-3 and not self.record.closed(self.tol):
                self.record.offer_multipliers(iterate.dual(faint), self.tol)
        if self.promising is not None and self.promising[1] is iterate:
            self.promising = None

    def salvage(self) -> None:
        """A run that ends early still has multipliers to repair."""
        if self.promising is not None and not self.record.closed(self.tol):
            self.record.offer_multipliers(self.promising[1].dual(), self.tol)
