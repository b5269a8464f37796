"""A floating-point estimate of a witness's lower bound, which tells a solver when to stop.

A witness is valid if its masses meet the equalities, and g = −Σ λ·w·c·b·∂t/∂θ is paid for. The
penalty and the constraints take a part of g. The rest must vanish wherever no cone bounds θ, and
elsewhere the radii that the atoms leave unspent pay for it. The checker decides this exactly, and
mends what is wrong only by rounding.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from dro_join.arrays import EPS, Array
from dro_join.evidence.witness import Witness
from dro_join.solvers.game.definition import Game

Witnesses = tuple[Witness, ...]  # one for each side

MASS_ERROR = 1e-12  # the most by which masses may miss their equalities, in all
SPEND_ERROR = 16 * EPS  # about what the checker adds to a witness's spending, as a share
FARTHEST = 100.0  # a stray mass is taken to go at most this many times as far as the others
# The checker charges stray mass to one ball, ``Placement.payer``. As a margin, the other ball
# allows this share of that charge.
OTHER_BALL = 0.1
NEGLIGIBLE = 1e-13  # a sum within this share of its terms is zero to rounding


@dataclass(frozen=True, eq=False)
class Totals:
    """One side's sums. ``spent`` is of (r_A, r_P), and is known to within ``error``.

    ``g_size`` is the sum of the sizes of g's terms. ``taken`` is ``Penalty.taken``.
    """

    spent: Array
    error: Array
    mass_error: float
    g: Array
    g_size: Array
    taken: tuple[Array, Array]

    @classmethod
    def of(cls, game: Game, side: int, witness: Witness) -> "Totals":
        atoms, mass, diameter = witness.atoms, witness.mass, game.rows.diameter
        spent = np.array([np.sum(mass * column) for column in game.spend(side, atoms).T[:2]])
        mass_error = sum(
            float(np.abs(np.bincount(member, mass, len(wanted)) - wanted).sum())
            for member, wanted in game.equalities(atoms)
        )
        # The checker leaves a few roundings of each row's mass over, and may send those anywhere.
        stray = min(game.mean_reach, FARTHEST * spent.sum())
        share = np.full(2, OTHER_BALL)
        share[game.placements[side].payer(game.budget[:2])] = 1.0
        error = SPEND_ERROR * spent + share * (SPEND_ERROR * stray + mass_error * diameter)
        g = g_size = np.zeros(len(game.free_theta))
        if game.free_theta.any():
            weight = mass * game.c[side, atoms.cell] * witness.slope
            g = game.total(side, atoms, -game.loss.sign(atoms.y) * weight)
            g_size = game.total(side, atoms, np.abs(weight), absolute=True)
        return cls(
            spent, error * (game.budget[:2] > 0), mass_error, g, g_size, game.penalty.taken(witness)
        )


def unbounded_entries(game: Game) -> Array:
    """The free entries of θ that no cone bounds. There g must vanish."""
    entries = game.free_theta.copy()
    for bound in game.norm_bounds[0]:
        entries[bound.columns] = False
    return entries


def residual(game: Game, totals: list[Totals], weights: Array) -> Array:
    """What the penalty and the constraints leave of g.

    It has zeros for each unbounded entry, and each cone's block, that is negligible.
    """
    taken, size = totals[0].taken
    g = game.penalty.beyond_l1(weights @ [part.g for part in totals] - taken) * game.free_theta
    zero = np.abs(g) <= NEGLIGIBLE * (weights @ [part.g_size for part in totals] + size)
    for bound in game.norm_bounds[0]:
        zero[bound.columns] = zero[bound.columns].all()
    return np.where(zero, 0.0, g)


def paid_for_a(game: Game, g: Array) -> Array:
    """(κ_A‖g₂‖′/L, 0): what the radii pay for g's entries in a, if a can move."""
    parts = (bound.dual_norm(g) / bound.scale * bound.alphas for bound in game.norm_bounds[0][1:])
    return sum(parts, np.zeros(2))


def dual_slacks(game: Game, spare: list[Array], weights: Array, g: Array) -> Array:
    """The dual's inequalities, each as a number that must not be negative.

    ``spare`` holds each side's unspent radii along the extreme rays of its α. The inequalities are
    each σ = spare − ray·(κ_A‖g₂‖′, 0)/L, and for each choice of one ray a side, Σ λ·c̄L·σ − ‖g₁‖.
    """
    if not game.free_alpha:
        return np.zeros(1)
    if g.any():
        spare = [own - game.placements[s].rays @ paid_for_a(game, g) for s, own in enumerate(spare)]
    scaled = [weights[s] * game.lipschitz(s) * spare[s] for s in game.sides]
    joint = np.array([sum(choice) for choice in itertools.product(*scaled)])
    return np.concatenate([*spare, joint - game.norm_bounds[0][0].dual_norm(g)])


def label_gain(game: Game, slacks: Array) -> float:
    """What moving a real label adds to a free model's witness: L/κ_P for each unit of r_P left."""
    if not game.label_price or game.role.model is not None:
        return 0.0
    share = game.placements[0].rays[:, 1]  # of α_P in each ray; a join has one side
    left = slacks[-len(share) :][share > 0] / share[share > 0] / game.lipschitz(0)
    return game.label_price * float(left.min())
