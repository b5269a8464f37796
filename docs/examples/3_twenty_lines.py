r"""
Problem (5) in twenty lines of CVXPY
====================================

With :math:`f(t) = \log(1 + e^t)`, the paper's problem (5) minimises
:math:`\alpha_A r_A + \alpha_P r_P + \operatorname{mean}\beta + \operatorname{mean}\beta'` with one
constraint for each auxiliary row :math:`i` and labeled row :math:`j`:

.. math::
   f(-m_{ij}) + \max(m_{ij} - \kappa_P\alpha_P, 0) - \min(\alpha_A, \alpha_P)\,d_{ij}
   \le \beta_i + \beta'_j.

The margin :math:`m_{ij}` is taken at :math:`x_j` if :math:`\alpha_A \le \alpha_P`, and otherwise at
:math:`x_i`. That "if" is why (5) is two convex programs and not one.
"""

import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np

import dro_join as dj
from dro_join import plots

rng = np.random.default_rng(0)
y_a, y = np.resize([1, -1], 12), np.resize([1, -1], 8)
x_a, x_p = y_a[:, None] + rng.normal(size=(12, 2)), y[:, None] + rng.normal(size=(8, 2))
a = y_a[:, None] + 0.5 * rng.normal(size=(12, 1))
kappa_a, kappa_p = 2.0, 4.0
tables = dj.Auxiliary(x_a, a, kappa=kappa_a), dj.Labeled(x_p, y, kappa=kappa_p)
problem = dj.JoinProblem(*tables).with_slack(0.1)
r_a, r_p = problem.radii

# %%
# The program
# -----------
# Fix the order of the two prices, and everything is convex.


def branch(name):
    i, j = np.divmod(np.arange(len(x_a) * len(x_p)), len(x_p))  # every pair
    d = np.linalg.norm(x_a[i] - x_p[j], axis=1)
    theta_1, theta_2, intercept = cp.Variable(x_a.shape[1]), cp.Variable(a.shape[1]), cp.Variable()
    alpha_a, alpha_p = cp.Variable(nonneg=True), cp.Variable(nonneg=True)
    beta, beta_prime = cp.Variable(len(x_a)), cp.Variable(len(x_p))

    x, cheap, dear = (x_p[j], alpha_a, alpha_p) if name == "A" else (x_a[i], alpha_p, alpha_a)
    margin = cp.multiply(y[j], x @ theta_1 + a[i] @ theta_2 + intercept)
    cost = cp.logistic(-margin) + cp.pos(margin - kappa_p * alpha_p) - cheap * d
    constraints = [
        cost <= beta[i] + beta_prime[j],
        cp.norm(theta_1) <= alpha_a + alpha_p,
        cp.norm(theta_2) <= kappa_a * alpha_a,
        cheap <= dear,
    ]
    objective = alpha_a * r_a + alpha_p * r_p + cp.mean(beta) + cp.mean(beta_prime)
    return cp.Problem(cp.Minimize(objective), constraints), alpha_a - alpha_p


SETTINGS = {"solver": "CLARABEL", "tol_gap_abs": 1e-6, "tol_feas": 1e-6}
reference = dj.solve(problem, "relaxed")
for name, certified in reference.branches.items():
    value = branch(name)[0].solve(**SETTINGS)
    print(f"branch {name}: {value:.6f}, certified [{certified.lower:.6f}, {certified.upper:.6f}]")
    assert certified.lower - 1e-5 <= value <= certified.upper + 1e-5

# %%
# Why two programs
# ----------------
# Hold :math:`\alpha_A - \alpha_P` fixed and minimise over everything else. Were (5) convex, the
# result would be one convex curve. It is two, with a jump where the margin changes ends. Each side
# needs its own solve.

differences, curves = np.linspace(-0.6, 0.6, 13).round(1), {}
for name, sign in (("A", -1), ("P", 1)):
    program, difference = branch(name)
    held = cp.Parameter()
    sliced = cp.Problem(program.objective, [*program.constraints, difference == held])
    curves[f"branch {name}"] = values = []
    for held.value in differences:
        values.append(sliced.solve(**SETTINGS) if sign * held.value >= 0 else None)
plots.plot_path(differences, curves, xlabel=r"$\alpha_A - \alpha_P$", ylabel="least objective")
plt.show()

# %%
# This transcription has an exponential cone for every pair, and solvers struggle with it as
# the tables grow. ``dj.solve`` adds only the pairs that matter, about one a row.
#
# Exercise
# --------
# The paper prints the loss as :math:`f(+m)`. Make that change, and compare the signs of the
# coefficients. Then turn the program into problem (9): drop :math:`\beta` and :math:`\beta'`, and
# weight ``cost`` by the plan in ``dj.feasibility(problem, "matched")``.
