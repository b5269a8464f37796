r"""
Fairness without a group column
===============================

A lender knows who repaid, but not their group. A survey knows people's groups, but not who repaid.
Both know where each person lives, and a credit score. Fewer people repay in group 0, and the
address gives the group away, so a model that leans on it turns down more of that group's good
borrowers.
"""

import matplotlib.pyplot as plt
import numpy as np

import dro_join as dj
from dro_join import plots

rng = np.random.default_rng(0)


def people(rows):
    """Shared column 0 is the address, and 1 is the score."""
    group = rng.integers(2, size=rows)
    y = np.where(rng.random(rows) < 0.25 + 0.5 * group, 1, -1)
    means = np.column_stack([3.0 * group - 1.5, 0.8 * y])
    return means + rng.normal(size=(rows, 2)) * [0.8, 1.0], group, y


(x_a, group, _), (x_p, _, y), (x, true_group, true_y) = people(160), people(120), people(20_000)
tables = dj.Auxiliary(x_a, group, kappa=5), dj.Labeled(x_p, y, kappa=np.inf)


def accepted(model, members):
    """The true-positive rate of one group, on complete rows that no method sees."""
    return np.mean(model.predict(x[(true_group == members) & (true_y > 0)]) > 0)


# %%
# Training
# --------
# The fair problem (15) pairs the tables to guess who the positives of each group are. A positive
# :math:`\eta` weights the loss of group 0's positives up, and that of group 1's down. It must stay
# below :math:`p_1`, the share of people who are positives of group 1. The model never sees a group.

etas, models = [0, 0.05, 0.1, 0.15, 0.2, 0.25], []
for eta in etas:
    fair = dj.FairProblem(*tables, eta=eta).with_slack(0.01, formulation="matched")
    solution = dj.solve(fair, "matched", solver="fast")
    models.append(solution.model)
print("rates (p0, p1):", np.round(solution.rates, 3))

plane = plots.plot_boundary(fair, models[0], label="η = 0")
plots.plot_boundary(fair, models[-1], label=f"η = {etas[-1]}", ax=plane)

# %%
# The gap narrows, and accuracy pays for it. Always look at both rates: a model that turns everyone
# down has no gap either.

curves = {f"true-positive rate, group {g}": [accepted(one, g) for one in models] for g in (0, 1)}
curves["accuracy"] = [np.mean(one.predict(x) == true_y) for one in models]
plots.plot_path(etas, curves, xlabel="η", ylabel="on held-out rows")

# %%
# Auditing
# --------
# The lender cannot draw that picture, having no complete rows. ``dj.audit`` bounds the gap over
# every distribution within both radii that has the stated rates. The interval widens fast with the
# slack, until it allows a large gap in favour of either group.

audits = dj.audit_path(
    fair, models[0], [0, 0.001, 0.01, 0.03, 0.1], metric="true_positive_rate", tol=1e-2
)
plots.plot_audits(audits, true_gap=accepted(models[0], 1) - accepted(models[0], 0))
print(audits[1])
plt.show()

# %%
# The interval is not a confidence interval. At slack 0 it takes the closest pairing of two samples
# for the truth, and it can miss the true gap. ``dj.disparity`` gives a confidence interval.
#
# Exercise
# --------
# Make the address say nothing of the group, by removing ``group`` from ``means``. What does
# :math:`\eta` do now, and what does the audit say? Then draw ten other pairs of tables, and count
# how often the interval at slack 0 holds the true gap.
