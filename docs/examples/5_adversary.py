r"""
The adversary, and what the relaxation misses
=============================================

The join trains against an adversary who pairs the rows of the two tables, and then moves each pair
to one point. With two shared columns and no others, we can watch it.
"""

import matplotlib.pyplot as plt
import numpy as np

import dro_join as dj
from dro_join import plots

rng = np.random.default_rng(0)
y = np.resize([1, -1], 12)
x = y[:, None] * [2.2, 0] + rng.normal(size=(12, 2)) * [0.7, 0.4]
x[:6, 1] += 3  # the tables differ in column 1, which says nothing about the label
tables = dj.Auxiliary(x[:6], None), dj.Labeled(x[6:], y[6:], kappa=np.inf)
problem = dj.JoinProblem(*tables).with_slack(0.3)

# %%
# The worst case of a model
# -------------------------
# ``dj.worst_case`` takes any linear model, and returns the distribution within both radii that
# hurts it most. Each hollow triangle is one of its points, or *atoms*, tied to the two rows that
# pay for it. A point on the straight line between its rows costs only their distance. The slack
# buys two things: detours toward the boundary, and longer pairs that carry a label across it.

exact = dj.solve(problem, "exact")
worst = dj.worst_case(problem, exact.model)
plots.plot_adversary(worst)

table = worst.distribution
loss = table.mass @ np.logaddexp(0, -table.y * exact.model.decision_function(table.x))
print(f"mean loss on the adversary's table {loss:.5f}, certified at most {worst.upper:.5f}")

# %%
# One pair
# --------
# At prices :math:`\alpha`, the adversary puts a pair where the loss less the price of moving is
# largest. ``"exact"`` finds that peak. The paper's relaxation (5) looks only at one of the pair's
# own two ends.

plots.plot_pair_cost(x_a=[0, 1], x_p=[0.5, -1], theta=[1.7, 0], alpha=[1, 1])

# %%
# The price of looking only at the ends
# -------------------------------------
# So the value of (5) is too hopeful: it lies below the optimum of problem (1), while the true worst
# case of its model lies above.

slacks = [0.02, 0.05, 0.1, 0.2, 0.35, 0.5]
relaxed = dj.solve_path(problem, "relaxed", slacks)
curves = {
    "true worst case of (5)'s model": [dj.worst_case(one.problem, one.model) for one in relaxed],
    "optimum of (1)": dj.solve_path(problem, "exact", slacks),
    "value of (5)": relaxed,
}
for high, middle, low in zip(*curves.values(), strict=True):
    assert low.lower <= middle.upper
    assert middle.lower <= high.upper
plots.plot_path(slacks, curves, ylabel="logistic loss")
plt.show()

# %%
# Exercise
# --------
# The relaxation is exact when :math:`\lVert\theta_1\rVert \le |\alpha_A - \alpha_P|`. Find such
# prices for the single pair above, and watch the peak move. Then give 99% of the radii's sum to
# each table in turn, with ``problem.with_radii``. When do the three values meet, and why?
