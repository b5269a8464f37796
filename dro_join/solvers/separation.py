"""Separation as every method uses it: a point's objective, and the atoms worth adding."""

from typing import NamedTuple

import numpy as np

from dro_join.arrays import Array
from dro_join.monitor import Monitor
from dro_join.problem.transport.plans import sparse_plan
from dro_join.solvers.oracles.interface import Candidates, Oracle
from dro_join.solvers.potentials import gather
from dro_join.solvers.presolve.cuts import Cuts
from dro_join.solvers.presolve.game import Game


def keys(game: Game, rows: Array, option: Array) -> Array:
    """A number for each tuple of rows and option."""
    sizes = [*(len(table.mass) for table in game.tables), 8]
    return np.asarray(np.ravel_multi_index((*rows.T, option), sizes))


def beyond(
    game: Game, found: Candidates, held: Cuts, excess: Array, least: float, share: float = 0.2
) -> Candidates:
    """The candidates that clearly beat every held atom of their option: by a ``share`` of their own
    slack, and by ``least``."""
    own, new = keys(game, held.rows, held.option), keys(game, found.rows, found.option)
    order = np.argsort(new, kind="stable")
    place = np.append(order, -1)[np.searchsorted(new[order], own)]
    known = np.append(new, -1)[place] == own
    best = np.full(len(new), -np.inf)
    np.maximum.at(best, place[known], excess[known])
    return found[np.flatnonzero(found.excess > best + np.maximum(least, -share * found.excess))]


def covering(
    oracle: Oracle, potentials: Array, monitor: Monitor, margin: float = np.inf
) -> tuple[Array, Candidates]:
    """The potentials with the first marginal's made the least that cover every atom, and the best
    options of each class. None falls by more than the ``margin``, and no option is slacker."""
    worst, found = oracle.separate(potentials, margin, monitor)
    covered = potentials.copy()
    covered[: len(worst)] += worst
    return covered, found


class WorstPlan(NamedTuple):
    """``potentials`` cover every atom. ``cuts`` and ``mass`` are the worst plan found, and ``near``
    the atoms that it was chosen from."""

    potentials: Array
    cuts: Cuts
    mass: Array
    near: Cuts


def worst_plan(
    oracle: Oracle, known: Cuts, potentials: Array, tolerance: float, passes: int, monitor: Monitor
) -> WorstPlan:
    """The worst plan at one point: the fixed one, or that of two tables by column generation.

    Each pass adds the best pairs of each row and column to those ``known``, which must be able to
    carry a plan, and has POT solve on them.
    """
    game = oracle.game
    potentials, found = covering(oracle, potentials, monitor)
    if game.plan is not None:
        near = oracle.maximisers(found.rows, found.option, found.hint)
        return WorstPlan(
            potentials, near[best_of(near.member[:, 0], found.excess)], game.mass, near
        )
    (u, v), best, covered = game.masses, potentials, potentials
    pool, net = known, known.net(game, oracle.side, oracle.point)
    found = covering(oracle, potentials, monitor)[1]  # only now do the columns compare like rows
    for _ in range(passes):
        new = oracle.maximisers(found.rows, found.option, found.hint)
        near = Cuts.joined([pool, new])
        net = np.append(net, found.excess + gather(new.member, potentials))
        pairs = near.rows @ [len(v), 1]
        k = best_of(pairs, net)
        pool, net, pairs = near[k], net[k], pairs[k]
        monitor.check()
        plan, change = sparse_plan(
            u, v, pool.rows[:, 0], pool.rows[:, 1], net - gather(pool.member, covered)
        )
        used = np.searchsorted(pairs, plan.keys(len(v)))
        value = float(plan.mass @ net[used])
        potentials = np.append(np.zeros(len(u)), covered[len(u) :] + change - np.median(change))
        potentials[plan.i] = net[used] - potentials[len(u) + plan.j]
        margin = max(game.mass @ best - value, tolerance)
        covered, found = covering(oracle, potentials, monitor, margin)
        best = min(best, covered, key=lambda psi: game.mass @ psi)
        found = beyond(game, found, pool, net - gather(pool.member, potentials), tolerance / 10)
        if game.mass @ best - value <= tolerance or not (found.excess > 0).any():
            break
    return WorstPlan(best, pool[used], plan.mass, near)


def best_of(group: Array, value: Array) -> Array:
    """The position of each group's largest value, in the order of the groups."""
    order = np.lexsort((-value, group))
    return np.asarray(order[np.diff(group[order], prepend=-1) != 0])
