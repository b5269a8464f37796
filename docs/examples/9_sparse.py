r"""
Sparse robust learning
======================

With one table there is one ball, of radius :math:`\varepsilon`. For the squared loss the worst case
has a closed form, and we add an :math:`\ell_1` penalty to it:

.. math::
   \bigl(\text{root mean squared residual} + \varepsilon\lVert\theta\rVert_2\bigr)^2
   + \lambda\lVert\theta\rVert_1.

The two terms do different jobs: :math:`\lambda` chooses columns, and :math:`\varepsilon` guards
against their being measured badly.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.linear_model import Lasso

import dro_join as dj
from dro_join import plots

rng = np.random.default_rng(0)
truth = np.append([2, -1.5, 1], np.zeros(37))
x, x_test = rng.normal(size=(60, 40)), rng.normal(size=(5000, 40))
y, y_test = (rows @ truth + 0.5 * rng.normal(size=len(rows)) for rows in (x, x_test))


def problem(radius, l1):
    return dj.SparseProblem(dj.Labeled(x, y, radius=radius, kappa=np.inf), l1=l1, loss="squared")


# %%
# With no radius this is the Lasso, whose ``alpha`` in scikit-learn is :math:`\lambda/2`.

ours = dj.solve(problem(radius=0, l1=0.3), "exact", solver="fast")
lasso = Lasso(alpha=0.15, tol=1e-10).fit(x, y)
print(ours)
assert np.allclose(ours.model.theta, lasso.coef_, atol=1e-3)

# %%
# The penalty chooses columns
# ---------------------------
# Three of the forty columns matter. As :math:`\lambda` falls, they enter first.

plots.plot_coefficients(dj.sparse_path(problem(radius=0.1, l1=0)), highlight=[0, 1, 2])

# %%
# The radius buys insurance
# -------------------------
# Now fix :math:`\lambda`, and test on columns with added noise. On clean columns a large radius
# only costs. The noisier the columns, the larger the best radius.

radii = np.linspace(0, 0.9, 10)
path = dj.sparse_path(problem(radius=0, l1=0.3), radius=radii)
errors = {}
for noise in (0, 1, 1.5):
    noisy = x_test + noise * rng.normal(size=x_test.shape)
    residuals = [one.model.decision_function(noisy) - y_test for one in path]
    errors[f"noise of deviation {noise}"] = np.sqrt(np.mean(np.square(residuals), axis=1))
plots.plot_path(radii, errors, xlabel="radius ε", ylabel="test error (root mean square)")
print("columns used:", [int(np.count_nonzero(one.model.theta)) for one in path])
plt.show()

# %%
# Exercise
# --------
# The radius shrinks the coefficients but does not make them sparse. Confirm that with ``l1=0``.
# Then pass ``norm=np.inf``, so that the ball is measured in the largest change to any column. Why
# does the radius now choose columns by itself?
