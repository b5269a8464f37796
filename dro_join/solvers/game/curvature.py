"""The curvature that an atom lacks because its x stays put while the maximiser would move."""

import numpy as np

from dro_join.arrays import Array, norm
from dro_join.evidence.witness import Atoms
from dro_join.solvers.game.definition import Game, Point


def curvature(game: Game, side: int, point: Point, atoms: Atoms, mass: Array) -> Array:
    """Σ mass·φ_zx(−φ_xx)⁻¹φ_xz over z = ``point.vector``, for atoms that maximise

        φ(z, x) = c·f(t(x, a)) − α_A‖x − xᵢ‖ − α_P‖x − xⱼ‖.

    Atoms at an end of their pair stay there and add nothing. −φ_xx is 2 × 2 in the plane of the
    pair and θ₁, and a multiple of the identity across that plane.
    """
    rows, m1, size = game.rows, game.rows.m1, len(point.theta)
    total = np.zeros((len(point.vector),) * 2)
    theta_1, (alpha_a, alpha_p) = point.theta[:m1], point.prices[side, :2]
    w_norm = float(norm(theta_1, 2))
    if atoms.move is None or w_norm == 0:
        return total
    span = rows.span(atoms.i, atoms.j)
    unit = theta_1 / w_norm
    normal = span - np.outer(span @ unit, unit)
    across, to_i, to_j = norm(normal, 2), norm(atoms.move - span, 2), norm(atoms.move, 2)
    inner = (np.minimum(np.minimum(to_i, to_j), across) > 1e-9 * norm(span, 2)) & (mass > 0)
    inner &= across > 0
    from_i = (atoms.move - span)[inner] / to_i[inner, None]
    from_j = atoms.move[inner] / to_j[inner, None]
    atoms, mass, normal = atoms[inner], mass[inner], normal[inner] / across[inner, None]
    d2_to_i, d2_to_j = alpha_a / to_i[inner], alpha_p / to_j[inner]

    features, c = game.features(side, atoms), game.c[side, atoms.cell]
    sign = game.loss.sign(atoms.y)
    b = game.loss.derivative(sign * (features @ point.theta) + game.target(atoms.y))
    d_loss, d2_loss = sign * c * b, c * game.loss.curvature(b)  # derivatives of c·f in the score
    i1, i2, j1, j2 = (
        from_i @ unit,
        (from_i * normal).sum(1),
        from_j @ unit,
        (from_j * normal).sum(1),
    )
    # φ_zx along θ₁ and along the normal, over (θ, α_A, α_P)
    first, second = np.zeros((2, len(atoms), size + 2))
    first[:, :size] = (w_norm * d2_loss)[:, None] * features
    first[:, :m1] += np.outer(d_loss, unit)
    second[:, :m1] = d_loss[:, None] * normal
    first[:, size:], second[:, size:] = -np.column_stack([i1, j1]), -np.column_stack([i2, j2])

    d2_both = d2_to_i + d2_to_j
    h11 = d2_to_i * i2**2 + d2_to_j * j2**2 - d2_loss * w_norm**2
    h12, h22 = -d2_to_i * i1 * i2 - d2_to_j * j1 * j2, d2_to_i * i1**2 + d2_to_j * j1**2
    # A flat maximum has unbounded curvature over a vanishing range; cuts describe it better.
    h22 = np.maximum(h22, 1e-6 * d2_both)
    schur = np.maximum(h11 - h12**2 / h22, 1e-3 * (h11 + d2_loss * w_norm**2) + 1e-9 * d2_both)
    first -= (h12 / h22)[:, None] * second
    block = (first.T * (mass / schur)) @ first + (second.T * (mass / h22)) @ second
    out_of_plane = mass * d_loss**2 / d2_both
    block[:m1, :m1] += out_of_plane.sum() * (np.eye(m1) - np.outer(unit, unit))
    block[:m1, :m1] -= (normal.T * out_of_plane) @ normal
    index = np.append(np.arange(size), size + 4 * side + np.arange(2))
    total[np.ix_(index, index)] = block
    return total
