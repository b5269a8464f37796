"""One side's working set: the atoms, and perhaps the plans, that the next master will have.

There are three kinds, by what the master's adversary may do with the atoms' pairs: use the one
fixed plan, use any plan, or mix a few whole plans that POT has proposed.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from dro_join.arrays import Array, norm, unique
from dro_join.evidence.witness import Atoms, Witness
from dro_join.monitor import Monitor
from dro_join.problem.transport.plans import Search, TransportPlan, search_plan
from dro_join.solvers.game.costs import Costs, ExactCosts
from dro_join.solvers.game.definition import Game
from dro_join.solvers.game.plans import OnePlan
from dro_join.solvers.rounding.masses import active

UNUSED_ROUNDS = 2  # for which an unused atom is kept
UNUSED_PLAN_ROUNDS = 8
MANY_ATOMS = 5000  # past this an unused atom costs more than finding it again
# With this few pairs, carrying every option costs less than finding them: a small two-sided fair
# problem takes 10 rounds rather than 26.
FEW_PAIRS = 1500
WINDOW = 0.02  # otherwise an option is carried if its cost is this close to its pair's best
SAME_MOVE = 1e-3  # two atoms of an option whose moves' lengths agree this well count as one


@dataclass(frozen=True, eq=False)
class Pricing:
    """A request: F at the point of ``costs`` to within ``accuracy``, starting from ``potential``.

    A point whose F is past ``ceiling`` is no candidate, so a cut is enough. If the gap is
    already ``closed``, the next master only confirms it, and needs few atoms.
    """

    costs: Costs
    potential: Array
    accuracy: float
    ceiling: float
    monitor: Monitor
    closed: bool = False

    @property
    def enclosure(self) -> float:
        """The tolerance of a single pair's cost."""
        return min(1e-6, 0.02 * self.accuracy)


@dataclass(frozen=True, eq=False)
class Priced:
    """A side's objective at a point, its β′, and the curvature of its moving atoms, if any."""

    upper: float
    potential: Array
    curvature: Array | None = None


class WorkingSet(ABC):
    """``plans`` is None when the master chooses among all plans on the atoms' pairs."""

    plans: list[TransportPlan] | None = None

    def __init__(self, game: Game, side: int, safe: Witness) -> None:
        self.game, self.side, self.n = game, side, game.rows.n_p
        self.atoms = safe.atoms + game.options.bounding_atoms(safe.atoms)
        self.permanent = len(self.atoms)  # these keep the master bounded
        self.age = np.zeros(self.permanent, dtype=int)  # rounds since each atom was used
        self.last = safe  # the last master's multipliers
        self.candidates = np.empty(0, dtype=np.int64)  # pairs that a search for a plan begins with

    @abstractmethod
    def price(self, request: Pricing) -> Priced:
        """Evaluate the side, and add the atoms that attain its value."""

    def adopt(self, witness: Witness) -> None:
        """Take in the atoms that matter to an earlier witness."""
        self.last = witness
        used = self._used().atoms
        self.candidates = unique(used.pairs(self.n))
        self._add(used)

    def update(self, witness: Witness, plan_weights: Array, keep: bool) -> None:
        """Note what the master used, and drop atoms long unused unless told to ``keep`` them."""
        self._keep(self._aged(witness, keep))

    def surround(self, spend: float) -> None:
        """Add two copies of each atom in use, moved both ways along one axis at about this spend.

        A witness must balance g₁ exactly. Without atoms on every side of the best ones, a master
        can do that only with atoms from far away. Moving by h across a pair spends h²/(2·ℓ), where
        1/ℓ = 1/‖x − xᵢ‖ + 1/‖x − xⱼ‖.
        """
        rows, atoms = self.game.rows, self._used().atoms
        if atoms.move is None or rows.p != 2:
            return
        to_i, to_j = self.game.placements[self.side].distances(rows, atoms).T
        length = np.sqrt(2 * spend * to_i * to_j / np.maximum(to_i + to_j, 1e-300)) + spend
        step = length[:, None] * np.eye(rows.m1)[np.arange(len(atoms)) % rows.m1]
        self._add(replace(atoms, move=atoms.move + step) + replace(atoms, move=atoms.move - step))

    def _aged(self, witness: Witness, keep: bool) -> Array:
        """Which atoms to keep."""
        self.last = witness
        self.age = np.where(active(self.game, witness), 0, self.age + (not keep))
        crowded = len(self.age) > MANY_ATOMS and not keep and self.game.free_theta.any()
        young = self.age <= (0 if crowded else UNUSED_ROUNDS)
        return np.asarray(young | (np.arange(len(self.age)) < self.permanent))

    def _keep(self, kept: Array) -> None:
        self.atoms, self.age = self.atoms[np.flatnonzero(kept)], self.age[kept]

    def _used(self) -> Witness:
        return self.last[np.flatnonzero(active(self.game, self.last))]

    @property
    def _fresh(self) -> bool:
        return len(self.atoms) == self.permanent

    def _add_best_atoms(self, request: Pricing, pairs: Array) -> tuple[Atoms, Array]:
        """Add these pairs' best atoms; they and their costs are returned too."""
        every = len(pairs) <= FEW_PAIRS and (self._fresh or not self.game.semi_infinite)
        i, j = np.divmod(pairs, self.n)
        atoms, cost = request.costs.atoms(
            i, j, request.enclosure, np.inf if every else WINDOW * self.game.loss_unit
        )
        self._add(atoms)
        return atoms, cost

    def _add(self, atoms: Atoms) -> None:
        """Append the atoms that are not here yet; those that are count as used."""
        both = self.atoms + atoms
        keys, old = both.keys(self.n), len(self.atoms)
        if (moves := both.moves) is None:
            order = np.argsort(keys, kind="stable")
            same = np.diff(keys[order]) == 0
        else:
            mixing = np.cos(np.arange(moves.shape[1]))  # a plain sum is 0 for any change of level
            order = np.lexsort(((moves * mixing).sum(axis=1), keys))
            same = (np.diff(keys[order]) == 0) & ~np.diff(moves[order], axis=0).any(axis=1)
        age, kept = np.append(self.age, np.zeros(len(atoms), dtype=int)), np.ones(len(keys), bool)
        kept[order[1:][same]], age[order[:-1][same]] = False, 0
        kept[:old] = True
        self.atoms, self.age = both[np.flatnonzero(kept)], age[kept]


class FixedPlanSet(WorkingSet):
    """Every pair of the plan is priced, so only their options are generated."""

    plans: list[TransportPlan]

    def __init__(self, game: Game, side: int, safe: Witness) -> None:
        super().__init__(game, side, safe)
        assert isinstance(game.plans, OnePlan)
        self.plans = [game.plans.plan]

    def price(self, request: Pricing) -> Priced:
        (plan,) = self.plans
        atoms, cost = self._add_best_atoms(request, plan.keys(self.n))
        starts = np.flatnonzero(np.diff(atoms.pairs(self.n), prepend=-1))
        total = float(plan.mass @ np.maximum.reduceat(cost, starts))
        return Priced(self.game.objective(self.side, request.costs.point, total), request.potential)

    def update(self, witness: Witness, plan_weights: Array, keep: bool) -> None:
        """A pair has at most four atoms, so none is dropped."""
        self.last = witness


class AnyPlanSet(WorkingSet):
    """Pairs are generated: the worst plan's, and the tightest of each row and column."""

    def price(self, request: Pricing) -> Priced:
        rows = self.game.rows
        k = 1 if request.closed else 4 if min(rows.n_a, rows.n_p) > 100 else 3
        search = self._search(request, k, passes=4)
        return self._priced(request, search, search.keys)

    def _search(self, request: Pricing, k: int, passes: int, enough: float | None = None) -> Search:
        game, costs, last = self.game, request.costs, self.last
        spend = game.spend(self.side, last.atoms) @ costs.point.prices[self.side]
        known = last.mass @ (game.losses(self.side, last.atoms, costs.point.theta) - spend)
        return search_plan(
            game.rows.u, game.rows.v,
            lambda beta: costs.sweep(beta, 0.1 * request.accuracy, k, request.monitor),
            lambda i, j: costs.values(i, j, request.enclosure),
            unique(self.atoms.pairs(self.n), self.candidates), request.potential,
            tolerance=request.accuracy, passes=passes, monitor=request.monitor,
            known=float(known), enough=enough,
        )  # fmt: skip

    def _priced(self, request: Pricing, search: Search, *more_pairs: Array) -> Priced:
        game, costs, used = self.game, request.costs, self._used()
        worst = [plan.keys(self.n) for plan in search.plans[-1:]]
        best, _ = self._add_best_atoms(
            request, unique(used.atoms.pairs(self.n), *worst, *more_pairs)
        )
        upper = game.objective(self.side, costs.point, search.upper)
        if not isinstance(costs, ExactCosts) or not (used.slope.any() and game.free_theta.any()):
            return Priced(upper, search.potential)
        # A pair's mass may be split between local maxima, so each part tracks its own. Without
        # these atoms, seed 175 of ``tests.problems.random_join`` takes half as many rounds again.
        tracked = costs.tracked(used.atoms, used.slope)
        self._add(_distinct_from(tracked, best, self.n))
        mass = used.weight * used.mass
        return Priced(
            upper, search.potential, costs.geometry.curvature(self.side, costs.point, tracked, mass)
        )


class MixedPlanSet(AnyPlanSet):
    """Whole plans are generated (Dantzig–Wolfe), which spares the master a large factorisation."""

    plans: list[TransportPlan]

    def __init__(self, game: Game, side: int, safe: Witness) -> None:
        super().__init__(game, side, safe)
        self.plans = [TransportPlan.summed(safe.atoms.i, safe.atoms.j, safe.mass)]
        self.plan_age = np.zeros(1, dtype=int)

    def unmixed(self) -> AnyPlanSet:
        """The same atoms, for a master that may use any plan on their pairs."""
        other = AnyPlanSet(self.game, self.side, self.last)
        other.atoms, other.age, other.permanent = self.atoms, self.age, self.permanent
        other.candidates = self.candidates
        return other

    def adopt(self, witness: Witness) -> None:
        self._add_plan(TransportPlan.summed(witness.atoms.i, witness.atoms.j, witness.mass))
        super().adopt(witness)
        self._add(witness.atoms)

    def price(self, request: Pricing) -> Priced:
        if self._fresh:
            search = self._search(request, k=8, passes=4)
        else:
            paid = request.costs.point.prices[self.side] @ self.game.budget
            search = self._search(request, k=8, passes=2, enough=request.ceiling - paid)
        self.candidates = search.keys
        for plan in search.plans[-1:]:
            self._add_plan(plan)
        return self._priced(request, search)

    def update(self, witness: Witness, plan_weights: Array, keep: bool) -> None:
        kept = self._aged(witness, keep)
        self.plan_age = np.where(plan_weights > 1e-4, 0, self.plan_age + (not keep))
        self.plan_age[0] = 0
        live = np.flatnonzero(self.plan_age <= UNUSED_PLAN_ROUNDS)
        self.plans, self.plan_age = [self.plans[t] for t in live], self.plan_age[live]
        if self.game.semi_infinite or len(live) < len(plan_weights):
            # Each pair of a live plan keeps its heaviest atom, and no other pair keeps any.
            pairs = self.atoms.pairs(self.n)
            order = np.lexsort((-witness.mass, pairs))
            kept[order[np.diff(pairs[order], prepend=-1) != 0]] = True
            self._keep(kept & self._in_a_plan(self.atoms))

    def _add_plan(self, plan: TransportPlan) -> None:
        self.plans, self.plan_age = [*self.plans, plan], np.append(self.plan_age, 0)

    def _in_a_plan(self, atoms: Atoms) -> Array:
        return np.isin(atoms.pairs(self.n), unique(*(plan.keys(self.n) for plan in self.plans)))

    def _add(self, atoms: Atoms) -> None:
        super()._add(atoms[np.flatnonzero(self._in_a_plan(atoms))])


def _distinct_from(atoms: Atoms, known: Atoms, n: int) -> Atoms:
    """Those moved atoms that are close neither to a known one nor to each other.

    Nearly equal constraints make a master degenerate.
    """
    both = known + atoms
    moves = both.moves
    assert moves is not None
    keys, length = both.keys(n), norm(moves, 2)
    order = np.lexsort((length, keys))
    close = (np.diff(keys[order]) == 0) & (np.diff(length[order]) <= SAME_MOVE * length[order][1:])
    first = np.minimum.reduceat(order, np.flatnonzero(np.append(True, ~close)))
    return both[first[first >= len(known)]]
