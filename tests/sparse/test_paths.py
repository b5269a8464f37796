import numpy as np
import pytest

import dro_join as dj
from tests.core.marks import first_is_quick
from tests.sparse.problems import LOSSES, build, known, overlap, solved, table


@first_is_quick("solver", ["fast", "admm", "conic"])
@pytest.mark.parametrize("loss", LOSSES)
def test_each_point_is_the_cold_answer(loss, solver):
    x, y = table(loss)
    problem = build(loss, x, y)
    points = [(0.2, 0.1), (0.05, 0.1), (0.05, 0.0), (0.0, 0.02), (0.3, 1.0)]
    l1, radius = zip(*points, strict=True)
    path = dj.sparse_path(problem, l1=l1, radius=radius, solver=solver)
    for solution, (penalty, epsilon) in zip(path, points, strict=True):
        assert solution.status == "optimal"
        assert dj.verify(solution).valid
        assert solution.problem.labeled.x is problem.labeled.x
        assert overlap(solution, solved(build(loss, x, y, l1=penalty, radius=epsilon)))
    assert (problem.l1, problem.radius) == (0.02, 0.05)


@pytest.mark.parametrize("loss", LOSSES)
@first_is_quick("intercept", [True, False])
def test_the_default_path_starts_where_the_first_column_enters(loss, intercept):
    problem = build(loss, *table(loss), radius=0, fit_intercept=intercept)
    path = dj.sparse_path(problem, steps=5)
    largest = path[0].problem.l1
    assert [one.problem.l1 for one in path] == pytest.approx(largest * np.geomspace(1, 0.01, 5))
    assert not path[0].model.theta.any()
    assert dj.sparse_path(problem, l1=0.99 * largest)[0].model.theta.any()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("solver", "work"),
    [("fast", "newton_steps"), pytest.param("admm", None, marks=pytest.mark.slow)],
)
def test_warm_starts_save_work(solver, work):
    def total(solutions):
        return sum(
            one.history[work].sum() if work else len(one.history["rho"]) for one in solutions
        )

    problem = known("logistic")[0]
    for grid in ({"l1": np.geomspace(0.05, 0.02, 8)}, {"radius": np.geomspace(0.08, 0.04, 8)}):
        path = dj.sparse_path(problem, solver=solver, **grid)
        assert total(path) < total(solved(one.problem, solver) for one in path)


def test_a_path_that_runs_out_of_time_or_is_interrupted_keeps_true_bounds():
    problem = known("huber")[0]
    with pytest.warns(dj.ConvergenceWarning, match="2 of the path's 2"):
        late = dj.sparse_path(problem, l1=[0.1, 0.05], time_limit=0)
    assert [one.status for one in late] == ["time_limit"] * 2

    def interrupt(state):
        raise KeyboardInterrupt

    with pytest.warns(dj.ConvergenceWarning):
        (stopped,) = dj.sparse_path(problem, l1=[0.1, 0.05], progress=interrupt)
    assert stopped.status == "interrupted"
    assert all(dj.verify(one).valid for one in [*late, stopped])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"l1": [1, 2], "radius": [1, 2, 3]}, "same length"),
        ({"l1": []}, "at least 1"),
        ({"l1": [[1.0]]}, "shapes"),
        ({"l1": [1, -1]}, "l1 must be"),
        ({"radius": [1, -1]}, "radius must be"),
        ({"radius": [np.nan]}, "finite"),
        ({"steps": 0}, "steps"),
        ({"tol": 0}, "tol"),
        ({"solver": "pgd"}, "'fast'"),
    ],
)
def test_bad_paths(options, message):
    with pytest.raises(dj.InputError, match=message):
        dj.sparse_path(known("huber")[0], **options)
