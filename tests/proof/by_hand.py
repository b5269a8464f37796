"""Evidence for any loss, penalty, constraint and support from one CVXPY program, with no solver of
the package. Its variables are the adversary's, and its multipliers are the model and the prices."""

import itertools
import warnings
from dataclasses import replace

import cvxpy as cp
import numpy as np

import dro_join as dj
from dro_join.api import certification
from dro_join.evidence.witness import Atoms, Side, Witness
from dro_join.problem.formulations import as_formulation

ROOM = 3e-7  # left in the radii, the slopes, the constraints and α, for the backend's errors


def certified(problem, formulation, placement, refinements=4):
    """The evidence and its proved bounds, as a solution.

    A smooth loss's grid of slopes is refined around those in use.
    """
    rows, loss = problem.rows, problem.loss
    pairs = list(itertools.product(range(rows.n_a), range(rows.n_p)))
    plan = rows.matched(dj.Matched()) if formulation == "matched" else None
    pairs = pairs if plan is None else list(zip(plan.i, plan.j, strict=True))
    flips = not loss.real_label and problem.labeled.kappa < np.inf
    cells = [(i, j, y) for i, j in pairs for y in ((-1, 1) if flips else (rows.y[j],))]
    low, high = np.array(loss.slopes) * (1 - ROOM) + ROOM * np.mean(loss.slopes)
    grid = np.linspace(low, high, 5 if loss.smooth else 2)
    atoms, step = {(*cell, b) for cell in cells for b in grid}, grid[1] - grid[0]
    for _ in range(1 + refinements * loss.smooth):
        witness, theta, prices = _solved(problem, plan, placement, np.array(sorted(atoms)))
        used = zip(*witness.atoms.rows, witness.atoms.y, witness.slope, witness.mass, strict=True)
        step /= 3
        atoms |= {
            (i, j, y, np.clip(b + k * step, low, high))
            for i, j, y, b, mass in used
            for k in (-2, -1, 1, 2) * int(mass > 1e-6)
        }
    draft = dj.Solution(
        problem=problem, formulation=as_formulation(formulation), solver="by hand", tol=1e-6,
        model=dj.Model(theta[1:], theta[0]), sides=(prices,),
        witness=(_on_levels(problem, witness),),
        branch=None if placement == "exact" else placement, lower=-np.inf, upper=np.inf,
        status=dj.Status.INACCURATE,
    )  # fmt: skip
    return certification.certified(draft)


def _solved(problem, plan, placement, atoms):
    """Each atom has a mass w, and the moments w·(x − xⱼ), w·(x − xᵢ) and w·(a − aᵢ)."""
    rows, loss, left, right = problem.rows, problem.loss, problem.auxiliary, problem.labeled
    (i, j), (y, b), m1 = atoms.T[:2].astype(int), atoms.T[2:], rows.m1
    w, pull, span = (
        cp.Variable(len(b), nonneg=True),
        b if loss.real_label else b * y,
        rows.span(i, j),
    )
    move, from_i = cp.Variable((len(b), problem.columns)), cp.Variable((len(b), m1))
    start, p_a = np.hstack([rows.x_p[j], rows.a[i]]), rows.p_a
    moment = cp.multiply(w[:, None], start) + move
    split = from_i == move[:, :m1] - cp.multiply(w[:, None], span)
    rules = [split, *{"exact": [], "A": [move[:, :m1] == 0], "P": [from_i == 0]}[placement]]
    spent = [_total_norm(part, rows.p) for part in (from_i, move[:, :m1])]
    value, g = (loss.conjugate(b) + loss.real_label * b * y) @ w, pull @ moment
    a_moves, support = rows.m2 and left.kappa < np.inf, problem.support
    if rows.m2:
        rules += [] if a_moves and support else [move[:, m1:] == 0]
        spent[0] += left.kappa * cp.sum(cp.abs(move[:, m1:])) if a_moves and support else 0
    if support:
        for k, (lower, upper) in enumerate(zip(support.lower, support.upper, strict=True)):
            rules += [moment[:, k] >= lower * w] if lower > -np.inf else []
            rules += [moment[:, k] <= upper * w] if upper < np.inf else []
        rules += [cp.sum(move[:, list(block)], axis=1) == 0 for block in support.categorical]
    else:  # the spare radii pay for part of g
        paid = cp.Variable(problem.columns)
        g, spent = g - paid, [one + cp.norm(paid[:m1], rows.p) / loss.lipschitz for one in spent]
        spent[0] += left.kappa * cp.norm(paid[m1:], p_a) / loss.lipschitz if a_moves else 0
        rules += [paid[m1:] == 0] if rows.m2 and not a_moves else []
    if right.kappa < np.inf:
        y_move = cp.Variable(nonneg=True) if loss.real_label else (y != rows.y[j]) @ w
        spent[1] += right.kappa * y_move
        value += loss.real_label * loss.lipschitz * y_move
    ridge, lasso, mu = cp.Variable(problem.columns), cp.Variable(problem.columns), None
    rules += [cp.abs(lasso) <= problem.l1 * (1 - ROOM)] if problem.l1 else [lasso == 0]
    rules += [] if problem.l2 else [ridge == 0]
    value -= cp.sum_squares(ridge) / (2 * problem.l2) if problem.l2 else 0
    if limits := problem.constraints:
        up, down = (cp.Variable(len(limits.A), nonneg=True) for _ in range(2))
        for part, end in ((up, limits.ub), (down, -limits.lb)):
            value -= np.where(np.isinf(end), 0, end - ROOM) @ part
            rules += [cp.multiply(np.isinf(end), part) == 0]
        g -= limits.A.T @ (up - down)
    shift = {"exact": 0, "A": 1, "P": -1}[placement] * cp.Variable(nonneg=True)
    radii = [spent[0] - shift <= left.radius - ROOM, spent[1] + shift <= right.radius - ROOM]
    balance = [g == ridge + lasso, problem.fit_intercept * pull @ w == 0]
    marginals = [np.eye(rows.n_a)[i].T @ w == rows.u, np.eye(rows.n_p)[j].T @ w == rows.v]
    if plan is not None:
        marginals = [((plan.i[:, None] == i) & (plan.j[:, None] == j)) @ w == plan.mass]
    with warnings.catch_warnings(action="ignore"):
        program = cp.Problem(cp.Maximize(value), rules + radii + balance + marginals)
        program.solve("CLARABEL", tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10)

    if limits:
        mu = up.value * np.isfinite(limits.ub) - down.value * np.isfinite(limits.lb)
    mass, exact = np.maximum(w.value, 1e-300), placement == "exact"
    moves = move.value / mass[:, None] * (mass > 1e-13)[:, None]
    a_move = moves[:, m1:] if support and a_moves else None
    points = Atoms(i, j, 0 * i, y, moves[:, :m1] if exact else None, a_move)
    witness = Witness(points, mass, b, 1.0, ridge.value, mu)
    splits = np.zeros((rows.n_a, rows.n_p, 2, m1))
    for k in np.flatnonzero(abs(b) > ROOM):  # the hinge's slope 0 needs no split
        splits[i[k], j[k], int(pull[k] < 0)] = -split.dual_value[k]
    theta = np.append(balance[1].dual_value * problem.fit_intercept, balance[0].dual_value)
    alpha = tuple(float(rule.dual_value) * (1 + 3 * ROOM) + ROOM for rule in radii)
    return witness, theta, Side(alpha, (0, 0), None if plan else marginals[1].dual_value, splits)


def _total_norm(matrix, p):
    if p in (1, 2, np.inf):
        return cp.sum(cp.norm(matrix, p, axis=1))
    return cp.sum([cp.norm(matrix[k], p) for k in range(matrix.shape[0])])


def _on_levels(problem, witness):
    """The atoms with each mixture of a category's levels split into those levels."""
    rows = problem.rows
    for block in map(list, problem.support.categorical if problem.support else ()):
        atoms = witness.atoms
        name = "move" if block[0] < rows.m1 else "a_move"
        if getattr(atoms, name) is None:
            continue
        start = rows.x_p[atoms.j][:, block] if name == "move" else None
        if start is None:
            block = [k - rows.m1 for k in block]
            start = rows.a[atoms.i][:, block]
        shares = np.clip(start + getattr(atoms, name)[:, block], 0, 1)
        k, level = np.nonzero(shares)
        witness = replace(witness[k], mass=witness.mass[k] * shares[k, level])
        getattr(witness.atoms, name)[:, block] = np.eye(len(block))[level] - start[k]
    return witness
