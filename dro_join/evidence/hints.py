"""The search for the hints with which the checker proves a witness's lower bound.

The checker tries one thing, and is told which. Here its own parts are run on the candidates. A
mistake in this file can lose a bound, and cannot make one false. docs/format.md lists the hints.
"""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from dro_join.arrays import Array
from dro_join.evidence.hints_for_slopes import (
    SAFELY,
    Aim,
    Candidate,
    Hints,
    ball_hints,
    likely_hints,
    slope_hints,
)
from dro_join.evidence.points import farthest
from dro_join.proof import evidence
from dro_join.proof.adversary import Adversary, adversary
from dro_join.proof.arithmetic import U
from dro_join.proof.cone import growth
from dro_join.proof.leeway import (
    Leeway,
    has_no_room,
    largest_slack,
    rounding_error,
)
from dro_join.proof.lower import Growth, PairWitness, given_side_bound
from dro_join.proof.many import lower as many
from dro_join.proof.many.statement import ManyTables
from dro_join.proof.one_ball import OneBall
from dro_join.proof.question import Question
from dro_join.proof.reading import Body, array, indices, items, number, optional
from dro_join.proof.statement import RATE_ROUNDING, Join

AFFORDABLE = 0.05  # of the tolerance: a proof that loses less of the witness's value will do
RADIUS_ROUNDING = 2.0**-51  # added to an enlargement, so that it is enough on another machine too
NOTHING = Candidate(-math.inf, {})


@np.errstate(all="ignore")
def find_hints(question: Question, answer: Body, potential: Callable[[], Array]) -> Hints:
    """The hints for an answer's witness. ``potential`` gives the β′ of the optimal plan for d.

    If the answer states a lower bound, the search goes on until that is proved.
    """
    hints: Hints = {}
    with contextlib.suppress(ArithmeticError):  # the checker says what is wrong with the witness
        stated = number(answer, "lower", infinite=True)
        aim = Aim(stated, 0.0)
        if stated == -math.inf:
            aim = Aim(math.inf, AFFORDABLE * number(answer, "tol"))
        if isinstance(question.problem, OneBall):
            return ball_hints(question.problem, answer, aim)
        if isinstance(question.problem, ManyTables):
            return _many_tables(question, question.problem, answer, aim)
        hints["sides"] = [_marks(question.join, side) for side in items(answer, "witness")]
        hints |= _Search(question, {**answer, "hints": hints}, aim).best(potential)
    return hints


@np.errstate(all="ignore")
def guess_hints(question: Question, answer: Body, potential: Callable[[], Array]) -> Hints:
    """For two tables, the hints that a good witness most often needs. They are not tried."""
    join = question.problem
    if not isinstance(join, Join):
        return find_hints(question, answer, potential)
    hints: Hints = {"sides": [_marks(join, side) for side in answer["witness"]]}
    if question.task is None:
        assert join.loss is not None
        hints |= likely_hints(join, growth(join, join.loss.inner)[0] == 0)
    return hints


def _many_tables(question: Question, problem: ManyTables, answer: Body, aim: Aim) -> Hints:
    atoms = many.adversary(problem, answer)
    if question.task is None:
        # The columns with no cone; then also those of the tables with the least to spare.
        unpaid, order = (
            [np.arange(len(problem.free)) == 0],
            np.argsort(np.array(atoms.spare, float)),
        )
        for block in problem.blocks:
            unpaid[0][block.columns] = not block.moves
        for k in order.tolist():
            own = [block.columns for block in problem.blocks if k in block.points]
            unpaid.append(unpaid[-1] | np.isin(range(len(problem.free)), np.hstack([[], *own])))
        return slope_hints(many.TupleWitness(problem, atoms, answer), unpaid, (), aim).hints
    cone = problem.cone(question.theta(answer), inside=False)
    kappa = [[block.kappa.get(k, 0) for k in range(len(atoms.spare))] for block, _ in cone]
    far = farthest(
        np.array(kappa, float),
        np.array([gain for _, gain in cone], float),
        np.array(atoms.spare, float),
    )
    return {"far": SAFELY * far}


def _marks(join: Join, side: Body) -> Hints:
    """A move that rounds to the auxiliary row, or reaches a limit, means exactly that point."""
    marks, m1 = {}, join.labeled.x.shape[1]
    with contextlib.suppress(ArithmeticError):
        i = indices(side, "i", len(join.auxiliary.x), None)
        j = indices(side, "j", len(join.labeled.x), len(i))
        x_i, x_j, a_i = join.auxiliary.x[i], join.labeled.x[j], join.auxiliary.own[i]
        for key, name, start, row, columns in (
            ("move", "marks", x_j, x_i, slice(m1)),
            ("a_move", "a_marks", a_i, a_i, slice(m1, None)),
        ):
            if optional(side, key) is not None:
                move = array(side, key, *start.shape)
                places = {
                    evidence.AT_AUXILIARY_ROW: move == row - start,
                    evidence.AT_LOWER_LIMIT: move <= join.domain.lower[columns] - start,
                    evidence.AT_UPPER_LIMIT: move >= join.domain.upper[columns] - start,
                }
                marks[name] = np.select(list(places.values()), list(places)).astype(np.int8)
    return marks


class _Search:
    """Tries the stated problem, and then the leeways that the checker allows, the least first."""

    def __init__(self, question: Question, answer: Body, aim: Aim) -> None:
        self.question, self.join, self.answer, self.aim = question, question.join, answer, aim
        self.branch = optional(answer, "branch")

    def best(self, potential: Callable[[], Array]) -> Hints:
        join = self.join

        @cache
        def tight() -> Hints:
            """The hint that shows the radii to have no room, if they have none."""
            beta = None if join.plan else potential()
            return {"potential": beta} if has_no_room(join, beta) else {}

        # An answer that states its bounds gets no leeway that its lower bound does not need.
        lower, upper = (number(self.answer, key, infinite=True) for key in ("lower", "upper"))
        stated = lower if upper < math.inf else self.aim.goal
        best: Hints = {}
        rank = False, -math.inf
        for sides, leeway in self._leeways():
            found = self._candidate(sides, leeway)
            if not any(leeway) and (found.enough or found.value >= stated):
                return found.hints
            net = min(found.value, self.aim.goal) - self._price(found.hints)
            reaches, enlarges = found.value >= self.aim.goal, "enlargement" in found.hints
            if (reaches, net - self.aim.loss) > rank and (not enlarges or tight()):
                best, rank = found.hints | (tight() if enlarges else {}), (reaches, net)
        return best

    def _price(self, hints: Hints) -> float:
        """What the hints' leeway adds to the upper bound."""
        more = np.array(Leeway(hints.get("enlargement", 0.0)).growth(self.join), dtype=float)
        error, sides = hints.get("rate_error", 0.0), items(self.answer, "sides")
        prices = [
            array(side, "alpha", 2) @ more + abs(array(side, "gamma", 2)).sum() * error
            for side in sides
            if more.any() or error
        ]
        return float(max(prices, default=0.0))

    def _leeways(self) -> Iterator[tuple[list[Adversary | None], Leeway]]:
        """Each side's adversary, if it has one within the leeway that comes with them."""
        join, tried = self.join, []
        for exact_rates in (True, False) if join.fairness else (True,):
            sides = [self._adversary(s, exact_rates) for s in range(len(join.weights))]
            error = max((float(side.missed.max()) for side in sides if side), default=0.0)
            if not exact_rates:  # with room for another machine's rounding
                error = min(error + 4 * U, RATE_ROUNDING)
            allowed = Leeway(0.0, error).misses(join)
            sides = [side if side and (side.missed <= allowed).all() else None for side in sides]
            tried.append((sides, error))
            yield sides, Leeway(0.0, error)
        most = 0.999 * rounding_error(join)  # which another machine allows too
        room = largest_slack(join)
        for sides, error in tried:
            # A witness with radii to spare shows that there is room.
            if most and not any(side and sum(side.spare) > room for side in sides):
                yield sides, Leeway(most, error)

    def _adversary(self, s: int, exact_rates: bool) -> Adversary | None:
        placement = self.question.placements(self.branch)[s]
        with contextlib.suppress(ArithmeticError):
            atoms = evidence.read_atoms(self.join, self.answer, s, placement)
            return adversary(self.join, atoms, placement, exact_rates=exact_rates)
        return None

    def _candidate(self, sides: Sequence[Adversary | None], leeway: Leeway) -> Candidate:
        """The best hints within this leeway, with no more enlargement than they need."""
        join, search = self.join, self._given_model if self.question.task else self._free_model
        try:
            found = search(sides, leeway.growth(join))
        except ArithmeticError:
            return NOTHING
        if leeway.enlargement:
            least = _least(lambda t: found.holds(Leeway(t).growth(join)), leeway.enlargement)
            least += RADIUS_ROUNDING * max(join.radii) if least else 0.0
            leeway = leeway._replace(enlargement=min(least, leeway.enlargement))
        needed = {key: value for key, value in leeway._asdict().items() if value}
        return found._replace(hints=found.hints | needed)

    def _free_model(self, sides: Sequence[Adversary | None], more: Growth) -> Candidate:
        present = [side for side in sides if side]
        if len(present) < len(sides) or not _within_radii(present, more):
            return NOTHING
        witness = PairWitness(self.join, present, self.answer)
        in_a = np.arange(len(self.join.free)) >= self.join.extra.start  # for radii with no room
        found = slope_hints(witness, [witness.rates[0] == 0, in_a, ~in_a], more, self.aim)
        return found._replace(holds=lambda less: _within_radii(present, less) and found.holds(less))

    def _given_model(self, sides: Sequence[Adversary | None], more: Growth) -> Candidate:
        """The best side's bound. At a given α its atoms need not be within the radii."""
        question, join = self.question, self.join
        assert question.task is not None
        alphas: Any = [None] * len(sides)
        if question.task.alpha:
            alphas = question.alphas(self.answer, self.branch)
        usable = {
            s: side
            for s, side in enumerate(sides)
            if side and (alphas[s] or _within_radii([side], more))
        }
        if not usable:
            return NOTHING
        theta = question.theta(self.answer)
        value, s = max(
            (given_side_bound(join, s, side, more, theta, alphas[s]), s)
            for s, side in usable.items()
        )
        # Leeway can gain only the remainder's flips, or a side that is not usable now.
        flip = max((kappa for kappa in join.kappas if kappa < math.inf), default=0.0)
        cheap = not join.fairness or flip * usable[s].remainder <= self.aim.loss * min(join.radii)
        enough = value >= self.aim.goal or (cheap and len(usable) == len(sides))
        held = [] if alphas[s] else [usable[s]]
        return Candidate(value, {}, enough, partial(_within_radii, held))


def _within_radii(sides: Sequence[Adversary], more: Growth) -> bool:
    return all(min(side.along_rays(more)) >= 0 for side in sides)


def _least(holds: Callable[[float], bool], most: float) -> float:
    """Nearly the least number that passes a test, which ``most`` does."""
    if holds(0.0):
        return 0.0
    low = most * 1e-12
    for _ in range(12):
        between = math.sqrt(low) * math.sqrt(most)
        low, most = (low, between) if holds(between) else (between, most)
    return most
