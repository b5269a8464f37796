r"""
From a new solver to a figure and a table
=========================================

Problem (5) has few variables once the worst plan is left to a transport solver: the model
:math:`\theta`, its intercept, and the prices :math:`\alpha_A` and :math:`\alpha_P`. That suits the
ellipsoid method. We write it, test it on problems of our choosing, and compare it with PGD.
"""

import tempfile

import matplotlib.pyplot as plt
import numpy as np
import ot
from scipy.spatial.distance import cdist
from scipy.special import expit

import dro_join as dj
from dro_join import plots

# %%
# The solver
# ----------
# The method keeps an ellipsoid that holds the optimum. At its centre ``z`` it finds a *cut*: the
# gradient of a violated constraint, or else a subgradient of the objective. The optimum lies behind
# the cut, so the next ellipsoid is the smallest one around that half. Each branch has its own.
# ``low`` is the place in ``z`` of the branch's smaller price.


def cut(problem, low, z):
    aux, lab, e = problem.auxiliary, problem.labeled, np.eye(len(z))
    m, k, y = aux.x.shape[1], len(z) - 3, lab.signs()
    unit_1, unit_2 = (t / (np.linalg.norm(t) or 1) for t in (z[:m] @ e[:m], z[m:k] @ e[m:k]))
    cones = [unit_1 - e[-2] - e[-1], unit_2 - aux.kappa * e[-2]]
    for normal in [*cones, e[low] - e[-3 - low], -e[low]]:
        if normal @ z > 0:
            return np.inf, normal
    d = cdist(aux.x, lab.x)
    parts = [lab.x if low == -2 else aux.x[:, None], aux.a[:, None], np.ones(1)]
    rows = np.dstack([np.broadcast_to(part, (*d.shape, part.shape[-1])) for part in parts])
    margin = y * (rows @ z[:-2])
    flip = margin > lab.kappa * z[-1]
    cost = np.logaddexp(0, -margin) + flip * (margin - lab.kappa * z[-1]) - z[low] * d
    plan = ot.emd(aux.mass, lab.mass, cost.max() - cost)
    slope = np.append(np.tensordot(plan * y * (flip - expit(-margin)), rows), problem.radii)
    slope -= np.sum(plan * d) * e[low] + lab.kappa * np.sum(plan * flip) * e[-1]
    return z[-2:] @ problem.radii + np.sum(plan * cost), slope


def ellipsoid(problem, formulation):
    trace, best = dj.Trace(problem, formulation), np.inf
    n = problem.auxiliary.x.shape[1] + problem.auxiliary.a.shape[1] + 3
    branches = {low: (np.zeros(n), 10 * np.eye(n)) for low in (-2, -1)}
    for step in range(30 * n**2):
        for low, (z, axes) in branches.items():
            value, normal = cut(problem, low, z)
            if value < best:
                best = value
                trace.record(dj.Model(z[:-3], z[-3]), alpha=z[-2:], step=step)
            g = axes.T @ normal / np.linalg.norm(axes.T @ normal)
            shrunk = axes + (np.sqrt((n - 1) / (n + 1)) - 1) * np.outer(axes @ g, g)
            branches[low] = z - axes @ g / (n + 1), n / np.sqrt(n**2 - 1) * shrunk
    return trace


# %%
# The solver returns its ``dj.Trace``. The last iterate recorded is its answer, and the others make
# its curve. Recording takes none of the solver's time: the trace stops its clock, and scores later.
#
# A set of your own
# -----------------
# One problem is ours, and one comes from a seeded family, which has any size that we ask for.
# ``dj.make_reference_set`` solves each and stores it with the proof of its bounds.

rng = np.random.default_rng(0)
y = np.resize([1, -1], 30)
x, a = 0.7 * y[:, None] + rng.normal(size=(30, 2)), y[:, None] + rng.normal(size=(30, 1))
tables = dj.Auxiliary(x[:18], a[:18], kappa=2), dj.Labeled(x[18:], y[18:], kappa=4)
problem = dj.JoinProblem(*tables).with_slack(0.1)
problems = {"mine": (problem, "relaxed")} | dj.problem_family("join", [(12, 8)], "relaxed")

solvers = {
    "ellipsoid method": ellipsoid,
    "the paper's PGD": dj.PGD.paper(),
    "accelerated PGD": dj.PGD(steps=1500),
}
with tempfile.TemporaryDirectory() as folder:
    dj.make_reference_set(problems, folder)
    options = {"corpus": folder, "tol": 1e-6, "trace_points": 30, "isolate": False}
    reports = {name: dj.validate(solver, **options) for name, solver in solvers.items()}
report = reports["ellipsoid method"]
print(report)
assert report.passed

# %%
# The figure
# ----------
# Suboptimality is the objective less the reference's proved lower bound, so no curve can flatter
# its solver. Each point is what a run stopped at that step would answer, and a step serves both
# branches.

_, panels = plt.subplots(1, 2, figsize=(10, 4.2), sharey=True, layout="constrained")
for panel, along in zip(panels, ["step", "seconds"], strict=True):
    plots.plot_convergence(reports, instance="mine", x=along, ax=panel)
plt.show()

# %%
# The ellipsoid method gains digits at a steady rate, where the paper's constant step stalls. Its
# weakness is the number of columns: with :math:`n` variables, the steps that a digit takes grow as
# :math:`n^2`.
#
# The table
# ---------
# ``dj.standings`` is a DataFrame, so pandas writes it as LaTeX. Say in your caption how the times
# are averaged: an instance that never reaches a level counts as the time limit.

table = dj.standings(reports, levels=[1e-2, 1e-4]).filter(regex="attempted| to ")
caption = "Shares solved, and shifted geometric mean times in which a miss counts as 60 s."
print(table.to_latex(float_format="%.3g", escape=True, index_names=False, caption=caption))

# %%
# Exercise
# --------
# Make a family with ``shared_columns=10``, and compare ``report.mean_seconds_to(1e-4)`` with that
# of ``dj.validate("pgd", corpus=folder)``. Then run the solver on the shipped set, with
# ``tags=["join", "relaxed", "small"]``. Which of its silent assumptions do the failures reveal?
