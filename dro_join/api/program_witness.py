"""The multipliers of a solved program, as a proposal for a witness on the distinct rows."""

from dataclasses import replace

import numpy as np

from dro_join.arrays import Array
from dro_join.dcp.fair import SUFFIXES
from dro_join.dcp.multipliers import choices, constraint_multipliers
from dro_join.dcp.program import Program
from dro_join.evidence.points import Points, PointWitness
from dro_join.evidence.witness import Atoms, Witness
from dro_join.problem.many.problem import MultiJoinProblem
from dro_join.problem.problems import Problem
from dro_join.problem.support import Support
from dro_join.solvers.presolve.game import Game


def proposals(program: Program, game: Game) -> list[Witness]:
    """Each side's multipliers, with masses that sum to 1."""
    found = []
    for side in range(len(game.sides)):
        read = _in_branch if program.pieces is None else _exact if game.pairs else _on_tuples
        own = read(program, game, side)
        weight = float(own.mass.sum())
        found.append(replace(own, mass=own.mass / (weight or 1.0), weight=weight))
    penalty, mu = game.penalty, None
    if penalty.constraints is not None:
        mu = constraint_multipliers(program, penalty.constraints)
    ridge = penalty.l2 * program.model().theta if penalty.l2 else None
    return [replace(found[0], ridge=ridge, mu=mu), *found[1:]]


def _multiplier(program: Program, name: str) -> Array:
    """0 for a constraint that the program lacks."""
    rule = program.constraints.get(name)
    return np.zeros(1) if rule is None else np.atleast_1d(rule.dual_value)


def _on_rows(program: Program, pair: Array, group: Array, y: Array) -> tuple[Atoms, Array]:
    """Atoms for these pairs of the program, and which of them have no row of weight 0."""
    assert program.pairs is not None
    i, j = program.pairs.i[pair], program.pairs.j[pair]
    if program.pairs.pi is None:
        assert isinstance(program.problem, Problem)
        rows = program.problem.rows
        i, j = rows.auxiliary.index[i], rows.labeled.index[j]
    return Atoms(i, j, group, y), (i >= 0) & (j >= 0)


def _in_branch(program: Program, game: Game, side: int) -> Witness:
    """From (5), (9) or (15). The multiplier of a pair's margin, or residual, gives its slopes."""
    pairs = program.pairs
    assert pairs is not None
    if game.loss.real_label:
        mass = np.maximum(_multiplier(program, "pairs"), 0.0) if pairs.pi is None else pairs.pi
        pair, slope = np.arange(len(mass)), -_multiplier(program, "residual") / (mass + 1e-300)
        atoms, used = _on_rows(program, pair, 0 * pair, pairs.y)
        return Witness(atoms, mass, slope)[np.flatnonzero(used)]
    own = choices(program, side)
    slope = own.slope
    if not game.loss.smooth:
        # Keeping and flipping a label pull w₀·b₀ − w₁·b₁ = μ, and the hinge's H wants both large.
        flipped, mu = own.y != pairs.y[own.pair], _multiplier(program, "margin")
        w_0, w_1 = (np.bincount(own.pair, own.mass * k, len(mu)) for k in (~flipped, flipped))
        kept = np.minimum(w_0, mu + w_1)
        slope = (kept[own.pair] - flipped * mu[own.pair]) / own.mass
    atoms, used = _on_rows(program, own.pair, own.group, own.y)
    return Witness(atoms, own.mass, slope)[np.flatnonzero(used)]


def _exact(program: Program, game: Game, side: int) -> Witness:
    """From (1) or (10). A piece's multipliers are its mass, and its mass times each move."""
    pieces, mass = program.pieces, _multiplier(program, "pairs" + SUFFIXES[side])
    assert pieces is not None
    m1 = len(game.blocks[0].columns)
    atoms, used = _on_rows(program, pieces.pair, pieces.group, pieces.y)
    used = np.flatnonzero(used & (mass > 1e-100))

    def moves(name: str) -> Array:
        return np.asarray(
            _multiplier(program, name).reshape(len(mass), -1)[used] / mass[used, None]
        )

    a_move = moves("auxiliary_split") if game.moving > m1 else None
    atoms = replace(atoms[used], move=moves("shared_split" + SUFFIXES[side]), a_move=a_move)
    witness, support = Witness(atoms, mass[used], pieces.b[used]), game.support
    return witness if support is None else _within(game, witness, support)


def _on_tuples(program: Program, game: Game, side: int) -> Witness:
    """From many tables, as in ``_exact``."""
    problem, pieces, mass = program.problem, program.pieces, _multiplier(program, "tuples")
    assert isinstance(problem, MultiJoinProblem)
    assert pieces is not None
    used, blocks = np.flatnonzero(mass > 1e-100), problem.rows.blocks
    rows = np.column_stack(np.unravel_index(pieces.pair[used], problem.rows.shape))
    points = np.column_stack([np.empty((len(used), problem.columns)), pieces.y[used]])
    for n, block in enumerate(blocks + [problem.rows.label] * problem.loss.real_label):
        points[:, block.columns] = block.points[block.home][rows[:, block.home]]
        if len(block.points) > 1 and block.kappa.max() < np.inf:
            moves = _multiplier(program, f"split_{n}").reshape(len(mass), -1)
            points[:, block.columns] += moves[used] / mass[used, None]
    return PointWitness(Points(rows, points[:, :-1], points[:, -1]), mass[used], pieces.b[used])


def _within(game: Game, witness: Witness, support: Support) -> Witness:
    """The atoms clipped to the support, and split among the levels that their blocks mix.

    Each block's shares are laid along [0, 1], and each stretch between any two of their ends is
    one atom. In the 1-norm that keeps both the mean point and what is spent.
    """
    atoms, moves, m1 = witness.atoms, witness.atoms.moves, len(game.blocks[0].columns)
    assert moves is not None
    width = moves.shape[1]
    start = np.hstack([game.blocks[0].points[1][atoms.j], game.blocks[-1].points[0][atoms.i]])[
        :, :width
    ]
    point = np.clip(start + moves, support.lower[:width], support.upper[:width])
    blocks = [list(block) for block in support.categorical if block[0] < width]
    sums = [np.cumsum(point[:, block] + 1e-300, axis=1) for block in blocks]
    ends = [total / total[:, -1:] for total in sums]
    cuts = np.sort(np.hstack([np.ones((len(atoms), 1)), *ends]), axis=1)
    share = np.diff(cuts, axis=1, prepend=0.0)
    atom, stretch = np.nonzero(share)
    point = point[atom]
    for block, end in zip(blocks, ends, strict=True):
        level = (end[atom] >= cuts[atom, stretch, None]).argmax(axis=1)
        point[:, block] = np.eye(len(block))[level]
    move, a_move = np.hsplit(point - start[atom], [m1])
    atoms = replace(atoms[atom], move=move, a_move=a_move if game.moving > m1 else None)
    return Witness(atoms, witness.mass[atom] * share[atom, stretch], witness.slope[atom])
