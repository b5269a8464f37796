"""Putting a solver's masses exactly onto the marginals and the rates."""

import math
from dataclasses import replace

import numpy as np

from dro_join.arrays import Array, norm, unique
from dro_join.evidence.witness import Atoms, Witness
from dro_join.problem.rates import Flow
from dro_join.problem.transport.plans import corner
from dro_join.solvers.game.definition import Game
from dro_join.solvers.game.plans import OnePlan


def flow_witness(game: Game, flow: Flow, share: float) -> Witness:
    """The flow as atoms with slope 0; a free x is xⱼ + share·(xᵢ − xⱼ).

    A support may hold no point between two rows. There that share of the mass goes to xᵢ instead,
    which spends as much.
    """

    def at(share: float, mass: Array) -> Witness:
        move = game.placements[0].on_segment(game.rows, flow.i, flow.j, share)
        a_move = np.zeros((len(mass), game.rows.m2)) if game.atoms_move_a else None
        return Witness(Atoms(flow.i, flow.j, flow.group, flow.y, move, a_move), mass, 0 * mass)

    if game.problem.support is None or share in (0, 1):
        return at(share, flow.mass)
    return at(0.0, (1 - share) * flow.mass) + at(1.0, share * flow.mass)


def active(game: Game, witness: Witness, share: float = 1e-3) -> Array:
    """Which atoms hold more than a share of their rows' mass."""
    rows, atoms = game.rows, witness.atoms
    weight = witness.mass
    if (moves := atoms.moves) is not None:  # little mass, sent far, can matter
        weight = weight * (1 + norm(moves, 2) / (rows.diameter or 1.0))
    full = np.min([wanted[member] for member, wanted in game.plans.marginals(rows, atoms)], axis=0)
    return np.asarray(weight > share * full)


def onto_segments(game: Game, witness: Witness) -> Witness:
    """The witness with each x moved to the nearest point between its two rows.

    In the norms 1 and ∞ many points off the segment lie between them too. There only atoms at a
    support's corners do not, and they are dropped.
    """
    atoms = witness.atoms
    if atoms.move is None:
        return witness
    if game.rows.p in (1, math.inf) or game.problem.support is not None:
        spent, d = (
            game.placements[0].distances(game.rows, atoms),
            game.rows.distance(atoms.i, atoms.j),
        )
        stays = True if atoms.a_move is None else ~atoms.a_move.any(axis=1)
        return witness[np.flatnonzero((spent.sum(axis=1) <= d * (1 + 1e-12)) & stays)]
    span = game.rows.span(atoms.i, atoms.j)
    along = span
    if not game.loss.convex and game.role.model is not None:
        # The nearest point may lie across the loss's jump. Take the one with the same score.
        theta = game.role.model.theta[: game.rows.m1]
        along = np.where((span @ theta != 0)[:, None], theta, span)
    whole = (span * along).sum(axis=1)
    share = np.clip((atoms.move * along).sum(axis=1) / np.where(whole != 0, whole, 1.0), 0, 1)
    return replace(witness, atoms=replace(atoms, move=share[:, None] * span))


def rounded(game: Game, witness: Witness, share: float) -> Witness:
    """Scale down every class that is too heavy, then couple what is missing (Altschuler et al.)."""
    rows, mass, families = game.rows, witness.mass, game.equalities(witness.atoms)
    if isinstance(game.plans, OnePlan):  # a light pair can be scaled up as well
        pair, wanted = families[0]
        mass = mass * (wanted / np.maximum(np.bincount(pair, mass, len(wanted)), 1e-300))[pair]
    for member, wanted in families:
        total = np.bincount(member, mass, len(wanted))
        mass = mass * np.where(total > wanted, wanted / np.maximum(total, 1e-300), 1.0)[member]
    missing = [want - np.bincount(member, mass, len(want)) for member, want in families]
    missing = [np.maximum(part, 0.0) for part in missing]
    witness = replace(witness, mass=mass)
    if max(part.sum() for part in missing) < 1e-15:
        return witness

    # With positives first in both lists, the corner rule flips no label needlessly.
    last = len(families) - len(game.options.equalities(witness.atoms[:0])) - 1
    order = np.argsort(-game.plans.labels(rows), kind="stable")
    missing[last] = missing[last][order]
    classes, extra = corner(*missing)
    i, j = game.plans.pair_of([*classes[:last], order[classes[last]]])
    group, y = game.options.option_of(i, j, classes[last + 1 :])
    return witness + flow_witness(game, Flow(i, j, group, y, extra), share)


def fitted_masses(game: Game, witness: Witness, spend: Array, totals: Array) -> Witness:
    """Meet the equalities, and Σ w·spend = totals, by least squares with no new atom.

    This is the way when a budget has no room to pay for the atoms that ``rounded`` adds.
    """
    from scipy import sparse
    from scipy.sparse.linalg import splu

    mass, n = witness.mass, len(witness.mass)
    families = game.equalities(witness.atoms)
    blocks = [
        sparse.csr_array((np.ones(n), (member, np.arange(n))), shape=(len(wanted), n))
        for member, wanted in families
    ]
    matrix = sparse.vstack([*blocks, sparse.csr_array(spend.T)]).tocsr()
    wanted = np.concatenate([*(wanted for _, wanted in families), totals])
    normal = (matrix * mass) @ matrix.T
    ridge = sparse.diags_array(1e-11 * normal.diagonal() + 1e-100)
    factor = splu((normal + ridge).tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0.0)
    for _ in range(8):
        mass = mass + witness.mass * (matrix.T @ factor.solve(wanted - matrix @ mass))
        mass = np.maximum(mass, 0.0)
    return replace(witness, mass=mass)


def merged(game: Game, witness: Witness) -> Witness:
    """The witness without empty atoms, and a branch's equal atoms made one, which only raises H."""
    witness = witness[np.flatnonzero(witness.mass > 0)]
    keys = witness.atoms.keys(game.rows.n_p)
    if game.semi_infinite or len(unique(keys)) == len(keys):
        return witness
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    mass = np.bincount(inverse, witness.mass)
    slope = np.clip(np.bincount(inverse, witness.mass * witness.slope) / mass, *game.loss.slopes)
    return replace(witness, atoms=witness.atoms[first], mass=mass, slope=slope)
