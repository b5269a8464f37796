r"""
Covariate shift: when to match and when to reweight
===================================================

The labeled rows are often not the people that the model will meet. Here, as in the paper's Table 1,
there are two groups with opposite rules. Most labeled rows are of the first, and most auxiliary and
test rows are of the second.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.spatial import KDTree

import dro_join as dj
from dro_join import plots

rng = np.random.default_rng(0)


def draw(rows, second, noise):
    """Two shared and four auxiliary columns; the share ``second`` of the rows is of group 2."""
    y = np.resize([1, -1], rows)
    means = np.where(np.arange(rows)[:, None] < second * rows, -np.ones(6), np.eye(6)[0])
    columns = y[:, None] * means + noise * rng.normal(size=(rows, 6))
    return columns[:, :2], columns[:, 2:], y


def task(labeled_second, noise):
    (x_a, a, _), (x_p, _, y) = draw(100, 0.9, noise), draw(60, labeled_second, noise)
    # Each labeled row's weight is the number of auxiliary rows nearest to it.
    votes = np.bincount(KDTree(x_p).query(x_a)[1], minlength=len(y))
    plain, reweighted = (
        dj.JoinProblem(dj.Auxiliary(x_a, a, kappa=10), dj.Labeled(x_p, y, kappa=10, weights=v))
        for v in (None, votes)
    )
    return plain, reweighted, draw(2000, 0.9, noise)


plain, reweighted, test = task(labeled_second=0.1, noise=0.2)

# %%
# The plan is forced to mismatch
# ------------------------------
# ``"exact"`` and ``"relaxed"`` must use every row in full, so group 2's auxiliary rows are paired
# with group 1's labels, which are the opposite ones. There are two ways out. ``"matched"`` ignores
# the rows' masses and pairs neighbours. Reweighting changes the masses until neighbours suffice.

_, panels = plt.subplots(1, 3, figsize=(11, 4.2), layout="constrained")
plots.plot_plan(plain, ax=panels[0])
plots.plot_plan(plain, "matched", ax=panels[1])
plots.plot_plan(reweighted, ax=panels[2])
panels[2].set_title(f"Reweighted: W = {dj.feasibility(reweighted).distance:.3g}")
for panel in (panels[0], panels[2]):
    panel.get_legend().remove()


# %%
# What it does to accuracy
# ------------------------


def accuracies(plain, reweighted, test):
    found, (x, a, y) = {}, test
    for name, problem, formulation in [
        ("exact", plain, "exact"),
        ("matched", plain, "matched"),
        ("exact, reweighted", reweighted, "exact"),
    ]:
        roomy = problem.with_slack(0.1, formulation=formulation)
        model = dj.solve(roomy, formulation, solver="fast", tol=1e-3).model
        found[name] = np.mean(model.predict(x, a) == y)
    return found


shifted = accuracies(plain, reweighted, test)
assert shifted["exact"] < 0.5 < min(shifted["matched"], shifted["exact, reweighted"])
plots.plot_scores(shifted, label="test accuracy under shift")

# %%
# With no shift there is nothing to repair. Here both tables have the same mix of groups, and more
# noise; the bars are means of five draws.

draws = [accuracies(*task(labeled_second=0.9, noise=0.8)) for _ in range(5)]
means = {name: np.mean([one[name] for one in draws]) for name in shifted}
plots.plot_scores(means, label="test accuracy with no shift")
plt.show()

# %%
# **Match** when you want predictions: it needs no decision about shift, but its value bounds
# nothing. **Reweight** when you need the guarantee of ``"exact"`` under shift. That guarantee is
# then about the reweighted table, which may rest on a handful of labeled rows.
# ``DataJoinClassifier(reweight="auto")`` tests for a shift and reweights if it finds one.
#
# Exercise
# --------
# Count the labeled rows that keep any weight. Then set ``labeled_second=0``, so that no labeled row
# is of group 2. Both remedies now fail. Would a certified gap of 1e-6 have warned you? Would
# :math:`W`?
