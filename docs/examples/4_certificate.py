r"""
Reading a certificate
=====================

A solver's "optimal" is a claim. A ``Solution`` carries evidence instead: prices that prove an upper
bound on the optimum, and a witness that proves a lower one. Checking either takes only arithmetic.
"""

import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.special import entr

import dro_join as dj
from dro_join import plots

rng = np.random.default_rng(0)
y = np.resize([1, -1], 60)
x, a = 0.7 * y[:, None] + rng.normal(size=(60, 2)), y[:, None] + rng.normal(size=(60, 1))
i, j = np.argsort(x[:40, 0]), 40 + np.argsort(x[40:, 0])  # a certificate counts sorted rows
x_a, a, x_p, y = x[i], a[i], x[j], y[j]
tables = dj.Auxiliary(x_a, a, kappa=2), dj.Labeled(x_p, y, kappa=np.inf)  # labels cannot flip
problem = dj.JoinProblem(*tables).with_slack(0.1, formulation="matched")
solution = dj.solve(problem, "matched")
print(solution)

# %%
# The upper bound
# ---------------
# The objective at *any* feasible point is above the minimum. Here it is for branch A, from the
# model, the prices :math:`\alpha` and the plan.

branch = solution.branches["A"]
model, (alpha_a, alpha_p) = branch.model, branch.sides[0].alpha
assert np.linalg.norm(model.theta[:2]) <= alpha_a + alpha_p + 1e-12
assert abs(model.theta[2]) <= 2 * alpha_a + 1e-12
assert alpha_a <= alpha_p

plan = dj.feasibility(problem, "matched").plan.tocoo()
i, j = plan.row, plan.col
margin = y[j] * model.decision_function(x_p[j], a[i])
cost = np.logaddexp(0, -margin) - alpha_a * np.linalg.norm(x_a[i] - x_p[j], axis=1)
upper = np.dot((alpha_a, alpha_p), problem.radii) + plan.data @ cost
print(f"upper: {upper:.8f} by hand, {branch.upper:.8f} claimed")

# %%
# The lower bound
# ---------------
# The logistic loss lies above each of its tangents: :math:`f(-m) \ge H(b) - bm` for every slope
# :math:`b` in :math:`[0, 1]`, where :math:`H` is the entropy. An *atom* is here a pair of rows.
# A *witness* gives each atom a mass :math:`w` and a slope :math:`b`. Put the tangents in place of
# the loss, and the objective is at least
#
# .. math::
#    \sum w H(b) - \theta_1\cdot g_1 - \theta_2 g_2 - \theta_0 g_0 + \alpha_A s_A + \alpha_P s_P.
#
# Here :math:`(g_1, g_2, g_0) = \sum w\,b\,y\,(x_j, a_i, 1)`. The atoms leave :math:`s_A` and
# :math:`s_P` of the radii; in this branch only auxiliary rows move. The witness is *balanced* if no
# feasible model and prices make the terms after the first negative. The intercept is free, so that
# needs :math:`g_0 = 0`. The extreme prices, :math:`\alpha_A = 0` and :math:`\alpha_A = \alpha_P`,
# need
#
# .. math::
#    \lVert g_1\rVert \le s_P, \qquad 2\lVert g_1\rVert + \kappa_A|g_2| \le s_A + s_P.
#
# Then :math:`\sum w H(b)` is below every model's objective.

witness = branch.witness[0]
w, i, j = witness.mass, witness.atoms.i, witness.atoms.j
s_a, s_p = problem.radii[0] - w @ np.linalg.norm(x_a[i] - x_p[j], axis=1), problem.radii[1]


def balance(b):
    """g₀, which must be 0, and the larger ratio of the two sides above, which may not pass 1."""
    g = (w * b * y[j]) @ np.column_stack([x_p[j], a[i], np.ones(len(w))])
    g_1 = np.linalg.norm(g[:2])
    return g[3], max(g_1 / s_p, (2 * g_1 + 2 * abs(g[2])) / (s_a + s_p))


def bound(b):
    return w @ (entr(b) + entr(1 - b))


print("g_0 = {:.0e}, ratio = {:.6f}".format(*balance(witness.slope)))
print(f"lower: {bound(witness.slope):.8f} by hand, {branch.lower:.8f} claimed")
assert np.allclose(balance(witness.slope), [0, 1], atol=1e-3)
assert np.allclose([bound(witness.slope), upper], [branch.lower, branch.upper], atol=1e-6)

# %%
# In doubles :math:`g_0` is never exactly 0. So ``dj.verify`` takes a witness only as a start: it
# shifts and scales the slopes until they balance exactly, and proves the bound of those. Poor
# slopes give a poor bound, but never a false one.

# %%
# Trust nothing
# -------------
# ``dj.verify`` recomputes both bounds from a stored file, with no optimiser. A better value than
# the evidence supports, or another model under the same value, is refused.

with tempfile.TemporaryDirectory() as folder:
    dj.save(solution, Path(folder) / "solution.json")
    print("as stored:", dj.verify(dj.load(Path(folder) / "solution.json")).valid)

forgeries = {
    "a higher lower bound": replace(branch, lower=branch.lower + 1e-3),
    "another model": replace(branch, model=dj.Model(model.theta / 2, model.intercept)),
}
for name, forged in forgeries.items():
    check = dj.verify(forged)
    print(f"{name}: {check.valid}, since {check.reasons[0]}")
    assert not check.valid

# %%
# Stopping early
# --------------
# A solve that is cut short warns, and its interval is wide. It still holds the optimum.

with warnings.catch_warnings():
    warnings.simplefilter("ignore", dj.ConvergenceWarning)
    early = {
        f"PGD, {steps} steps": dj.solve(problem, "matched", solver=dj.PGD(steps=steps))
        for steps in (2, 5, 10)
    }
assert all(one.lower <= solution.upper and solution.lower <= one.upper for one in early.values())
plots.plot_bounds({**early, "reference": solution})
plt.show()

# %%
# Exercise
# --------
# Slopes of 1/2 have the largest entropy, so they would "prove" the bound :math:`\log 2`. What does
# ``balance`` say of them? Repair them by hand: find a slope for each class that makes
# :math:`g_0 = 0`, and scale both down. What do they prove now? Then ask ``dj.verify`` about
# ``replace(branch, witness=(replace(witness, slope=b),))``, where ``b`` has a slope for each atom.
# Which slopes are balanced in any problem, and what do they prove?
