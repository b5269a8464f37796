"""The least radii at which many balls meet: the join's own program, with no loss.

With the radii in the proportions ρ, it is a linear program over the masses w of atoms:

    minimise t  such that  w has every table's marginal,  and  Σ w·spendₖ ≤ t·ρₖ.

Its dual is a game at radii T·ρ that are ample, whose cone is T·ρ·α ≥ 1 and whose value is 1 − t/T.
The run solves that, and HiGHS then finds a vertex among its atoms.
"""

import warnings
from dataclasses import dataclass, fields, replace

import numpy as np

from dro_join.arrays import Array
from dro_join.errors import ConvergenceWarning, InputError
from dro_join.evidence.points import Meeting, PointWitness
from dro_join.evidence.witness import Side
from dro_join.monitor import Monitor
from dro_join.problem.formulations import Exact
from dro_join.problem.losses import LOGISTIC
from dro_join.problem.many.problem import MultiJoinProblem
from dro_join.problem.model import Model
from dro_join.problem.rates import Flow
from dro_join.solvers.interior.run import run
from dro_join.solvers.many.paper import PaperPattern
from dro_join.solvers.many.presolve import PresolvedTables, points_of
from dro_join.solvers.presolve.cuts import Cuts
from dro_join.solvers.presolve.game import Game
from dro_join.solvers.presolve.two_tables import presolve
from dro_join.solvers.record import GameRecord
from dro_join.threads import one_blas_thread

TOLERANCE = 1e-9  # of T
ACCURACY, RUNS = 1e-7, 3  # of t. A run that misses it leaves a better plan, and so a smaller T.


@dataclass(frozen=True, eq=False, kw_only=True)
class _NoLoss(Game):
    """The cone is ``normal``·α ≥ 1."""

    normal: Array
    loss_unit = 1.0

    def cone(self, side: int, theta: Array) -> tuple[Array, Array]:
        return self.normal[None], np.ones(1)


def meeting(problem: MultiJoinProblem, monitor: Monitor) -> Meeting:
    """Where the balls first meet as they grow; or, if those of radius 0 are apart, how far."""
    rho = np.array(problem.proportions)
    if PaperPattern.of(problem):
        return _by_transport(problem, monitor)
    found = any_plan(problem)
    with one_blas_thread():
        if not rho.all():
            found = _least(problem, 1.0 * (rho == 0), np.ones(len(rho)), found, monitor)
        return found if found.spent[rho == 0].any() else _least(problem, rho, rho, found, monitor)


def any_plan(problem: MultiJoinProblem) -> Meeting:
    """A plan that takes no search, whatever it spends."""
    ones = np.ones(len(problem.tables))
    back = _without_loss(problem, ones, ones)
    first = back.staircase()
    return _found(back.game, first.cuts, first.mass, None)


def _by_transport(problem: MultiJoinProblem, monitor: Monitor) -> Meeting:
    """In the paper's pattern the least sum is W, in any proportions."""
    pattern = PaperPattern.of(problem.with_radii(*problem.proportions))
    assert pattern is not None
    join, plan = pattern.join, pattern.join.rows.closest(monitor)[0]
    slater = presolve(join, Exact())[""].slater_point(Flow.unflipped(join, plan))
    cuts, share = slater.dual.sides[0].cuts, join.radii[0]
    mass = np.append(share * plan.mass, (1 - share) * plan.mass)  # at xⱼ, and then at xᵢ
    kept, spent = (
        np.flatnonzero(mass),
        join.rows.mean_distance(plan) * np.array(problem.proportions),
    )
    witness = PointWitness(pattern.points(slater.game, cuts[kept]), mass[kept], 0 * mass[kept])
    return Meeting(witness, spent, pattern.side((1.0, 1.0), -slater.floor))


def _without_loss(problem: MultiJoinProblem, radii: Array, normal: Array) -> PresolvedTables:
    game = PresolvedTables.of(problem.with_radii(*radii), Model(np.zeros(problem.columns))).game
    own = {field.name: getattr(game, field.name) for field in fields(game)}
    own["sides"] = (replace(game.sides[0], c=0 * game.sides[0].c),)
    own["grain"] = 0.0  # with no loss every atom is at a row
    if not problem.loss.real_label:  # one option for each label
        own["frame"] = replace(game.frame, loss=LOGISTIC)
    return PresolvedTables(problem, _NoLoss(**own, normal=normal))


def _found(game: Game, cuts: Cuts, mass: Array, prices: Side | None) -> Meeting:
    cuts, mass = cuts[np.flatnonzero(mass)], mass[mass > 0]
    return Meeting(PointWitness(points_of(game, cuts), mass, 0 * mass), mass @ cuts.spend, prices)


def _least(
    problem: MultiJoinProblem, rho: Array, ample: Array, found: Meeting, monitor: Monitor
) -> Meeting:
    """The least t, from a plan that spends nothing where ``ample`` is 0.

    Only tables with a positive ρ count toward t. Any other has a radius of 0, or spends freely.
    """
    for _ in range(RUNS):
        if not found.spent[rho > 0].any():
            return replace(found, prices=None)
        size, silent = 2 * found.distance(ample), Monitor(max(monitor.remaining, 0.0))
        back, start = _without_loss(problem, size * ample, size * rho), replace(found, prices=None)
        record = GameRecord(back, lambda start=start: start, "", None, silent)  # type: ignore[misc]
        record.prepare()
        run(record, TOLERANCE)
        assert record.dual is not None
        cuts = Cuts.joined([record.slater.dual.sides[0].cuts, record.dual.sides[0].cuts])
        mass = _vertex(back.game, cuts, rho, (rho > 0) | (ample == 0))
        found = _found(
            back.game, cuts, mass, *back.sides(record.best.point, record.best.potentials)
        )
        low, high = size * (1 - record.upper), (found.spent[rho > 0] / rho[rho > 0]).max()
        if high - max(low, 0.0) <= ACCURACY * high:
            return found if high else replace(found, prices=None)
    warnings.warn(
        f"The least sum of radii is only known to lie in [{max(low, 0.0):.9g}, {high:.9g}], and "
        "the upper end is used. Better scaled columns may help.", ConvergenceWarning, stacklevel=2,
    )  # fmt: skip
    return found


def _vertex(game: Game, cuts: Cuts, rho: Array, limited: Array) -> Array:
    """The linear program's masses on these atoms, where only the ``limited`` tables count."""
    from scipy import sparse
    from scipy.optimize import linprog

    atoms, tables = cuts.member.shape
    starts = tables * np.arange(atoms + 2).clip(max=atoms)  # the last column is t's
    entries = np.ones(cuts.member.size), cuts.member.ravel(), starts
    spend = cuts.spend / np.where(game.radii > 0, game.radii, game.radii.max())
    result = linprog(
        np.append(np.zeros(atoms), 1.0),
        np.column_stack([spend.T, -1.0 * (rho > 0)])[limited], np.zeros(limited.sum()),
        sparse.csc_array(entries, (len(game.mass), atoms + 1)), game.mass * atoms,
        method="highs-ipm",  # so many plans tie that the simplex method stalls
        options={"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10},
    )  # fmt: skip
    if result.status != 0:
        raise InputError(
            f"The least sum of radii could not be found ({result.message}). Replace any fill "
            "values, and use smaller units."
        )
    return np.where(result.x > 1e-12, result.x / atoms, 0.0)[:-1]
