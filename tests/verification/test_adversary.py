"""A solution's ``distribution`` has no dust, and says what escapes to infinity."""

from dataclasses import replace

import numpy as np
import pytest

import dro_join as dj
from dro_join.cli import main
from dro_join.evidence.witness import Atoms, Witness
from tests.modeling import oracles
from tests.problems import small_join


def two_by_two():
    auxiliary = dj.Auxiliary(x=[-1, 1], a=[0, 1], radius=0.6, kappa=1)
    return dj.JoinProblem(auxiliary, dj.Labeled(x=[-2, 2], y=[-1, 1], radius=0.6, kappa=np.inf))


def check(solution):
    """The table, which is within both radii, keeps the lower bound, and has no light atom."""
    problem, table = solution.problem, solution.distribution
    assert np.all(np.array(oracles.distances(problem, table)) <= np.array(problem.radii) + 1e-10)
    assert oracles.mean_loss(problem, solution.model, table) >= solution.lower - 2e-7
    assert table.mass[: table.atoms].min() > 1e-4
    return table


def test_the_derivations_example_has_four_atoms_and_one_escape():
    table = check(dj.worst_case(two_by_two(), dj.Model([1, 0])))
    assert table.x[: table.atoms, 0] == pytest.approx([-2, -1, 1, 2])
    assert table.mass[: table.atoms] == pytest.approx([0.25] * 4, abs=1e-5)
    (escape,) = table.escapes
    assert list(np.abs(escape.direction)) == [1, 0, 0]
    assert escape.direction[0] == -table.y[-1]  # toward the wrong side
    assert (escape.amount, escape.loss, escape.share) == pytest.approx((0.1, 0.1, 0.3124), abs=1e-4)
    lines = repr(table).splitlines()
    assert len(lines) == 7
    assert "escapes to infinity along (x0 " in lines[-1]
    assert "31%" in lines[-1]
    assert list(table.to_frame()["escapes"]) == [False] * 4 + [True]


@pytest.mark.parametrize("seed", range(3))
def test_dust_on_every_pair_is_dropped(seed):
    """As an interior-point method leaves it; one speck is far away."""
    solution = dj.solve(small_join(seed, 0.02), "exact", solver="fast")
    rows, (witness,), share = solution.problem.rows, solution.witness, 1e-7
    i, j = np.divmod(np.arange(rows.n_a * rows.n_p), rows.n_p)
    move = rows.span(i, j) / 2
    move[0] *= 100
    dusty = Witness(
        witness.atoms + Atoms(i, j, 0 * i, rows.y[j], move),
        np.append((1 - share) * witness.mass, share * rows.u[i] * rows.v[j]),
        np.append(witness.slope, 0.0 * i),
    )
    table = check(replace(solution, witness=(dusty,), lower=solution.lower - 2 * share))
    assert table.atoms <= len(witness.mass)


def test_nothing_escapes_from_a_box():
    problem = replace(two_by_two(), support=dj.Support(lower=-3, upper=3))
    table = check(dj.worst_case(problem, dj.Model([1, 0])))
    assert (table.escapes, "escapes" in table.to_frame()) == ((), False)


def test_a_real_label_can_escape():
    labeled = dj.Labeled(x=[-1, 1], y=[-1.5, 1], kappa=0.5, radius=0.1)
    problem = dj.JoinProblem(dj.Auxiliary([-1, 1], None, radius=0), labeled, loss="absolute")
    (escape,) = check(dj.worst_case(problem, dj.Model([1.0]))).escapes
    assert (*np.abs(escape.direction), escape.loss) == pytest.approx((0, 1, 0.2))


def test_a_users_own_table_prints():
    assert "2 atoms" in repr(dj.Distribution(np.eye(2), np.ones((2, 0)), [1, -1], [0.5, 0.5]))


def test_the_command_says_which_row_stands_for_an_escape(tmp_path, capsys):
    paths = [str(tmp_path / name) for name in ("problem.json", "model.json", "table.csv")]
    dj.save(two_by_two(), paths[0])
    dj.save(dj.Model([1, 0]), paths[1])
    assert main(["worst-case", *paths[:2], "--distribution", paths[2]]) == 0
    assert "31% of it. Row 5 of the table" in capsys.readouterr().err
    assert len(np.loadtxt(paths[2], delimiter=",", skiprows=1)) == 5
