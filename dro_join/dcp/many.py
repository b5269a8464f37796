"""The join of any number of tables as one finite convex program.

A *tuple* has one row of each table. By duality the join minimises Σₖ αₖ·rₖ + uₖ·βₖ subject to, for
each tuple, label y and tangent b·t + H(b) of the loss,

    sup over z of  tangent(z) − Σₖ αₖ·(Σ_B κₖB·‖z_B − rowₖB‖ + κₖ·1[y ≠ yₖ])  ≤  Σₖ βₖ[row k].

The supremum is a sum over the blocks B. In each, with w the tangent's gradient and h the home row,

    sup  w·(z − h) − Σₖ κₖB·αₖ·‖z − rowₖ‖  =  min  Σₖ qₖ·(rowₖ − h)  subject to  w = Σₖ qₖ,
                                                                                 ‖qₖ‖* ≤ κₖB·αₖ,

so the qₖ become variables, as in ``exact.py``. A real label is one more block, whose coefficient is
−1. The multiplier of "tuples" is each piece's mass, and that of "split_B" its mass times z_B − h.
"""

import math
from typing import Any

import cvxpy as cp
import numpy as np

from dro_join.arrays import Array
from dro_join.dcp.exact import Pieces, dual_norms_at_most
from dro_join.dcp.losses import formula
from dro_join.dcp.parts import Named, Transcription, dual_norm, linear_model, named, penalised
from dro_join.problem.many.problem import MultiJoinProblem


def tuple_pieces(problem: MultiJoinProblem, count: int) -> Pieces:
    """Every piece. Its ``pair`` numbers the tuples, in C order; a real label's ``y`` is 0."""
    loss, label, real = formula(problem.loss), problem.rows.label, problem.loss.real_label
    slopes, fixed = loss.slopes(count), label.kappa.max() == math.inf
    tuples = np.arange(math.prod(problem.rows.shape))
    labels = [0.0] if real or fixed else [-1.0, 1.0]
    k, y, b = map(np.ravel, np.meshgrid(tuples, labels, slopes))
    if fixed and not real:
        y = label.points[label.home][np.unravel_index(k, problem.rows.shape)[label.home], 0]
    rate = -b if real else -b * y
    return Pieces(k, 0 * k, y, b, loss.h(b), rate, len(slopes), loss.error(slopes))


def many_tables(problem: MultiJoinProblem, pieces: Pieces) -> Transcription:
    """Minimise Σₖ αₖ·rₖ + uₖ·βₖ subject to cost ≤ Σₖ βₖ[row k] for every piece."""
    rows, real = problem.rows, problem.loss.real_label
    row = np.unravel_index(pieces.pair, rows.shape)
    theta, theta_0 = linear_model(problem)
    alpha = cp.Variable(len(rows.shape), nonneg=True, name="alpha")
    beta = [cp.Variable(n, name=f"beta_{k}") for k, n in enumerate(rows.shape)]
    variables = named(theta, theta_0, alpha, *beta)
    constraints: Named = {}

    cost = pieces.offset + cp.multiply(pieces.rate, theta_0)
    for n, block in enumerate(rows.blocks + [rows.label] * real):
        own = cp.Constant([-1.0]) if block is rows.label else theta[block.columns]
        home = block.points[block.home][row[block.home]]
        cost += (pieces.rate[:, None] * home) @ own
        prices = {k: block.kappa[k] * alpha[k] for k in block.points if block.kappa[k] < math.inf}
        if len(block.points) > 1:
            spans = {k: x[row[k]] - home for k, x in block.points.items()}
            gain, splits, rules = moving(n, cp.outer(pieces.rate, own), spans, prices, block.p)
            cost, variables, constraints = cost + gain, variables | splits, constraints | rules
        elif prices:  # in one table alone, moving adds 0 inside the cone, and ∞ outside
            steepest = formula(problem.loss).lipschitz * dual_norm(own, block.p)
            constraints[f"cone_{n}"] = steepest <= prices[block.home]

    for k, y in rows.label.points.items():
        if not real and rows.label.kappa[k] < math.inf:
            cost -= rows.label.kappa[k] * alpha[k] * (pieces.y != y[row[k], 0])

    constraints["tuples"] = cost <= sum(own[k] for own, k in zip(beta, row, strict=True))
    covered = sum(table.mass @ own for table, own in zip(rows.merged, beta, strict=True))
    return penalised(problem, alpha @ np.array(problem.radii) + covered, variables, constraints)


def moving(
    n: int, w: Any, spans: dict[int, Array], prices: dict[int, Any], p: float
) -> tuple[Any, Named, Named]:
    """The supremum over block n, whose gradients are the rows of w. A fixed block has no price."""
    q = {k: cp.Variable(w.shape, name=f"q_{n}_{k}") for k in spans}
    constraints = {f"split_{n}": w == sum(q.values())}
    for k, price in prices.items():
        constraints[f"price_{n}_{k}"] = dual_norms_at_most(q[k], p, price)
    gain = sum(cp.sum(cp.multiply(q[k], span), axis=1) for k, span in spans.items())
    return gain, named(*q.values()), constraints
