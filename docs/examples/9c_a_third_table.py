r"""
A third table of complete rows
==============================

Two tables that share only :math:`x` say nothing of how :math:`a` goes with :math:`y` once :math:`x`
is known, so the adversary is free to choose. A few complete rows take that freedom away. They are a
ball of their own, in ``dj.MultiJoinProblem``.

Here :math:`x` says little about the label, and :math:`a` says much.
"""

import matplotlib.pyplot as plt
import numpy as np

import dro_join as dj

rng = np.random.default_rng(0)


def draw(rows, *names):
    y = np.resize([1.0, -1.0], rows)
    data = {"x": 0.4 * y + rng.normal(size=rows), "a": 1.5 * y + rng.normal(size=rows), "y": y}
    return {name: data[name] for name in names}


auxiliary = dj.Table(draw(40, "x", "a"), radius=0.3)
labeled = dj.Table(draw(30, "x", "y"), radius=0.3, kappa={"y": 3})
complete = dj.Table(draw(10, "x", "a", "y"), kappa={"y": 3})
test = draw(5000, "x", "a", "y")

two = dj.MultiJoinProblem([auxiliary, labeled], label="y")
three = dj.MultiJoinProblem([auxiliary, labeled, complete], label="y")

# %%
# How far to trust ten rows
# -------------------------
# Ten rows are a coarse sample, so their radius must be the widest. If it is too small, no
# distribution is near all three tables, and the error says which are at odds.

try:
    dj.solve(three.with_radii(0.3, 0.3, 0.2), "exact")
except dj.InfeasibleError as error:
    print(error)

# %%
# From there, a wider third ball can only raise the optimum, until it is that of two tables.

radii = [1.5, 1.75, 2.0, 2.5, 3.0, 4.0, 5.0]
path = dj.solve_path(three, "exact", radii=[(0.3, 0.3, radius) for radius in radii])
(without,) = dj.solve_path(two, "exact", radii=[(0.3, 0.3)])
assert (np.diff([found.upper for found in path]) > -1e-6).all()
assert abs(path[-1].upper - without.upper) < 2e-6


def loss(model):
    scores = model.decision_function(np.column_stack([test[name] for name in three.features]))
    return np.logaddexp(0, -test["y"] * scores).mean()


plt.plot(radii, [found.upper for found in path], "o-", label="worst case, three tables")
plt.plot(radii, [loss(found.model) for found in path], "s-", label="test loss, three tables")
plt.axhline(without.upper, color="grey", linestyle="--", label="worst case, two tables")
plt.xlabel("radius of the complete rows")
plt.legend()
assert loss(path[0].model) < loss(without.model) - 0.1

# %%
# Which table binds
# -----------------
# A table's price is the slope of the optimum in its radius. Each atom of the least favourable
# distribution comes from one row of every table.

print(np.round(path[0].prices, 3), np.round(path[-1].prices, 3))
print(path[0].distribution.to_frame().nlargest(3, "mass"))
plt.show()

# %%
# Exercise
# --------
# The third price is 0 at the widest radius. Use the prices along the path to bound, without
# solving, the optimum at a radius of 2.25. Why is it a bound from above?
