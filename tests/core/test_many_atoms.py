"""What the run does only when it holds many atoms, or when they link the rows badly."""

import numpy as np
import pytest

import dro_join as dj
from dro_join.solvers import potentials
from dro_join.solvers.interior import iterate, newton
from dro_join.solvers.record import GameRecord
from tests.problems import small_join, tables


def nearly_tied():
    """Tables far apart, between which all plans cost about the same."""
    x_a, a, x_p, y = tables(0, 120, 40, 2, 2)
    problem = dj.JoinProblem(dj.Auxiliary(x_a + 8, a, kappa=10), dj.Labeled(x_p, y, kappa=10))
    return problem.with_slack(0.1)


@pytest.mark.parametrize("formulation", ["exact", "matched"])
def test_pruning_leaves_fewer_atoms_and_the_same_answer(monkeypatch, formulation):
    problem = nearly_tied().with_slack(0.1, formulation=formulation)
    held, taken = [], newton.Step.taken
    monkeypatch.setattr(
        newton.Step, "taken", lambda s, *a: held.append(len(s.iterate.sets[0])) or taken(s, *a)
    )
    whole, before = dj.solve(problem, formulation, solver="fast"), held[-1]
    monkeypatch.setattr(iterate, "FEW_ATOMS", 0)
    pruned = dj.solve(problem, formulation, solver="fast")
    assert held[-1] < 0.9 * before
    assert pruned.status == "optimal"
    assert pruned.upper == pytest.approx(whole.upper, abs=2e-6)


@pytest.mark.slow
def test_pruning_keeps_the_violated_atoms():
    """Separation counts on them, so without them every step is taken back."""
    problem = small_join(2, n_a=5000, n_p=2000, m1=4, m2=4).with_slack(1e-6, formulation="matched")
    assert dj.solve(problem, "matched", solver="fast").status == "optimal"


@pytest.mark.slow
def test_passing_the_stragglers_saves_steps(monkeypatch):
    problem = small_join(0, n_a=3000, n_p=1500).with_slack(0.1, formulation="matched")
    passed = dj.solve(problem, "matched", solver="fast")
    monkeypatch.setattr(newton, "STRAGGLERS", 0.0)
    waited = dj.solve(problem, "matched", solver="fast")
    assert passed.status == waited.status == "optimal"
    assert len(passed.history["step"]) < len(waited.history["step"])


@pytest.mark.parametrize("sizes", [(9, 6), (4, 7, 5)])
def test_both_factorisations_give_the_potentials_sums(monkeypatch, sizes):
    rng, offsets = np.random.default_rng(0), np.cumsum([0, *sizes])
    member = rng.integers(offsets[:-1], offsets[1:], (80, len(sizes)))
    d, psi = rng.uniform(0.1, 10, 80), rng.standard_normal(offsets[-1])
    for entries in (0, np.inf):
        monkeypatch.setattr(potentials, "DENSE_ENTRIES", entries)
        system = potentials.Elimination(member, d, offsets, np.zeros(len(psi)))
        assert (system.sparse is None) == bool(entries)
        found = system.solve(system.weighted @ (system.incidence @ psi))
        assert system.incidence @ found == pytest.approx(system.incidence @ psi, abs=1e-9)


def paired(seed, loss, slack):
    x, a, _, _ = tables(seed, 12, 9, 1, 1)
    y = x[:, 0] + np.random.default_rng(seed).standard_normal(12)
    both = dj.Auxiliary(x, a, kappa=1e3), dj.Labeled(x, y, kappa=1e-4)
    return dj.JoinProblem(*both, loss=loss).with_slack(slack)


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["absolute", dj.Huber(0.3)])
@pytest.mark.parametrize("slack", [1e-5, 1e-9])
def test_paired_tables_close_at_tiny_radii(loss, slack):
    """Each pair is a group of its own, whose potentials no atom of the plan holds."""
    for seed in range(6):
        assert dj.solve(paired(seed, loss, slack), "exact").status == "optimal"


@pytest.mark.slow
def test_the_checker_proves_what_the_repair_expects_at_a_large_kappa(monkeypatch):
    """κ magnifies the rounding error of g, and the repair must leave room for it."""
    expected, evidence = [], GameRecord.evidence
    monkeypatch.setattr(
        GameRecord, "evidence", lambda record: expected.append(record.lower) or evidence(record)
    )
    proved = [dj.solve(paired(seed, "absolute", 1e-5), "exact").lower for seed in range(40)]
    assert proved == pytest.approx(expected, abs=2e-8)


@pytest.mark.slow
def test_an_audit_of_many_rows_closes_at_zero_slack():
    """POT's potentials, which say what lies on the optimal face, lose digits with the rows."""
    for seed in range(3):
        x_a, _, x_p, y = tables(seed, 1200, 600, 6, 1)
        groups = dj.Auxiliary(x_a, np.arange(1200) % 2, kappa=1)
        problem = dj.FairProblem(groups, dj.Labeled(x_p, y, kappa=1), eta=0.0)
        model = dj.Model([0.5, 0.4, 0.3, 0.2, 0.1, -0.3], 0.15)
        found = dj.audit(problem.with_slack(0), model, metric="true_positive_rate", tol=1e-2)
        assert found.status == "optimal"
