"""``verify`` says exactly what it proved, and refuses what leaves that unclear."""

import math
import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import dro_join as dj
from dro_join.cli import main
from tests.core.marks import first_is_quick
from tests.problems import small_join

X = [-2, -1, 1, 2]
FAIR = dj.FairProblem(dj.Auxiliary(X, [0, 0, 1, 1]), dj.Labeled(X, [1, -1, -1, 1], kappa=4), eta=0)
FAIR, MODEL = FAIR.with_slack(0.01), dj.Model([1.0, 0.0])


@cache
def audited():
    return dj.audit(FAIR, MODEL, metric="true_positive_rate")


@cache
def relaxed():
    return dj.solve(small_join(0, n_a=5, n_p=4), "relaxed", solver="fast")


def stored(name):
    return dj.reference_set(names=name)[0].load()


def apart_only_for_its_plan():
    x = [0, 1, 2, 3]  # the same in both tables, so the balls meet
    both = dj.Auxiliary(x, [0, 1, 0, 1], radius=0.1), dj.Labeled(x, [-1, -1, 1, 1], radius=0.1)
    return dj.prove_infeasible(dj.JoinProblem(*both), dj.Matched(k=2))


CLAIMS = {
    "The optimum of the relaxed join, problem (5) lies": relaxed,
    "problem (5), in branch P lies": lambda: relaxed().branches["P"],
    "The optimum of the one-ball logistic problem": lambda: stored("sparse-logistic-teaching"),
    "objective at its best alpha in the exact one-sided fair": lambda: dj.worst_case(FAIR, MODEL),
    "at the given alpha = (500, 500) in": lambda: (
        dj.evaluate(FAIR, MODEL, "exact", alpha=(500, 500)).solution
    ),
    "alpha = (0.1, 0.1), raised into each one's cone,": lambda: (
        dj.evaluate(FAIR, MODEL, "matched", alpha=(0.1, 0.1)).solution
    ),
    "Some distribution lies within both radii, and for each the gap": audited,
    "negative of the smallest gap in the given model's true-positive": lambda: audited().lowest,
    "The two balls are apart": lambda: stored("join-relaxed-infeasible"),
    "The rates are out of reach": lambda: stored("fair-exact-infeasible"),
    "problem (9), on each row's 2 nearest is unbounded below": apart_only_for_its_plan,
}


@first_is_quick("words", CLAIMS)
def test_the_claim_names_its_subject_and_the_command_prints_it(words, tmp_path, capsys):
    item = CLAIMS[words]()
    check = dj.verify(item)
    assert (check.valid, check.enlargement) == (True, 0)
    assert words in check.claim.replace(", lies", " lies").replace(", is unb", " is unb")
    assert ("no distribution" in check.claim) == ("apart" in words or "reach" in words)
    dj.save(item, tmp_path / "item.json")
    assert main(["verify", str(tmp_path / "item.json")]) == 0
    assert check.claim in capsys.readouterr().out


def test_an_alpha_that_is_raised_to_a_tie_is_claimed_for_its_own_branch_alone():
    auxiliary = dj.Auxiliary([-2, 2], [0, 1], radius=0.6, kappa=1)
    problem = dj.JoinProblem(auxiliary, dj.Labeled([-1, 1], [-1, 1], radius=0.6, kappa=math.inf))
    raised, tied = (
        dj.evaluate(problem, dj.Model([1, 1]), "matched", alpha=a) for a in [(0.1, 0.2), (1, 1)]
    )
    assert raised.alpha == pytest.approx((1, 1))
    assert raised.lower == pytest.approx(tied.solution.branches["A"].lower)
    assert raised.lower > tied.upper + 0.1
    assert "in branch A, lies" in dj.verify(raised.solution).claim


def test_a_raised_alpha_is_claimed_with_every_digit():
    auxiliary = dj.Auxiliary([[0, 3], [1, 3]], None, radius=2)
    labeled = dj.Labeled([[0, 0], [1, 0]], [1, -1], radius=2, kappa=math.inf)
    problem, model = (
        dj.JoinProblem(auxiliary, labeled, loss="hinge"),
        dj.Model([1.2345678901232, 0]),
    )
    raised = dj.evaluate(problem, model, "exact", alpha=(0.1, 0.2))
    printed = dj.verify(raised.solution).claim.split("cone to (")[1].split(")")[0]
    again = dj.evaluate(problem, model, "exact", alpha=[float(a) for a in printed.split(",")])
    assert raised.lower <= again.upper


def test_a_raised_alpha_that_is_no_double_is_not_claimed_as_one():
    tables = dj.Auxiliary([-1, 0, 1], [-1, 0.5, 1]), dj.Labeled([-2, 2], [-1, 1], kappa=4)
    problem = dj.JoinProblem(*tables).with_slack(0.1)
    found = dj.evaluate(problem, dj.Model([1, 0]), "relaxed", alpha=(0.7, 0.1))
    assert "cone to about (0.79" in dj.verify(found.solution.branches["P"]).claim


def test_an_audits_end_is_no_bound_on_the_loss():
    assert audited().lowest.loss_bound == math.inf


def test_nothing_is_proved_over_a_set_that_may_be_empty():
    ends = [
        replace(end, witness=None, lower=-math.inf, status=dj.Status.INACCURATE)
        for end in (audited().lowest, audited().highest)
    ]
    worst = replace(
        dj.worst_case(FAIR, MODEL), witness=None, lower=-math.inf, status=ends[0].status
    )
    for item in (dj.Audit(*ends, audited().slack), worst):
        check = dj.verify(item)
        assert (check.valid, check.claim) == (False, "Nothing is proved.")


def test_rates_that_fixed_labels_cannot_have_are_not_rounding():
    problem = replace(FAIR, labeled=replace(FAIR.labeled, kappa=math.inf))
    found = dj.worst_case(problem, MODEL)
    near, far = (
        replace(found, problem=replace(problem, rates=(0.25, p))) for p in (0.25 + 1e-15, 0.2501)
    )
    assert dj.verify(near).valid
    assert "p1 moved by 1e-15" in dj.verify(near).claim
    assert dj.verify(far).lower == -math.inf


def test_an_enlargement_is_reported_everywhere(tmp_path):
    """W = 0.1 + 0.2 as fractions, which is more than the double 0.3."""
    both = dj.Auxiliary([-0.1], None, radius=0.15), dj.Labeled([0.2, 0.2], [-1, 1], radius=0.15)
    solution = dj.solve(dj.JoinProblem(*both), "relaxed", solver="fast")
    dj.save(solution, tmp_path / "solution.json")
    check = dj.verify(solution)
    assert (check.valid, solution.status) == (True, "optimal")
    assert 1e-17 < check.enlargement == solution.enlargement < 1e-14
    assert "radii enlarged by" in check.claim
    assert "radii enlarged by" in repr(dj.load(tmp_path / "solution.json"))
    short = solution.problem.with_radii(0.15, 0.15 - 1e-9)
    assert dj.verify(replace(solution, problem=short)).lower == -math.inf
    assert "enlarged" not in repr(relaxed())


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::dro_join.ConvergenceWarning")
def test_missed_rates_are_reported_everywhere(tmp_path, capsys):
    """At this κ the missed 10⁻¹³ would cost more than the radius."""
    left = dj.Auxiliary([0, 0, 1, 1], [0, 1, 0, 1], radius=1)
    right = dj.Labeled([0, 1], [-1, 1], radius=0.1, kappa=1e13)
    problem = dj.FairProblem(left, right, eta=0.01, rates=(0.25, 0.25 + 9e-13))
    solution = dj.solve(problem, "exact")
    check = dj.verify(solution)
    assert 0 < check.rate_error == solution.rate_error <= 1e-12
    assert "each met to within" in check.claim
    assert "each met to within" in repr(solution)
    dj.save(solution, tmp_path / "solution.json")
    main(["verify", "--json", str(tmp_path / "solution.json")])
    assert f'"rate_error": {check.rate_error!r}' in capsys.readouterr().out

    audit = audited()
    ends = {name: replace(getattr(audit, name)) for name in ("lowest", "highest")}
    for end in ends.values():
        vars(end)["rate_error"] = 1e-13
    assert "each met to within" in repr(replace(audit, **ends))
    assert "each met to within" not in repr(audit)


def test_many_tables_said_to_be_matched_are_invalid():
    name = next(one.name for one in dj.reference_set() if one.name.startswith("tables-"))
    found = dj.verify(replace(stored(name), formulation=dj.Matched()))
    assert found.reasons == ("a join of many tables has the one formulation 'exact'",)


def contradictions():
    whole, ball = relaxed(), stored("sparse-logistic-teaching")
    a, p = whole.branches["A"], whole.branches["P"]
    given = dj.evaluate(FAIR, MODEL, "exact", alpha=(5, 5)).solution
    end = audited().lowest
    yield replace(ball, formulation=dj.Matched())
    yield replace(ball, branches={"A": replace(ball, branch="A")})
    yield replace(ball, task=given.task)
    yield replace(whole, witness=a.witness)
    yield replace(whole, branches={"A": a, "P": p, "Q": a})
    yield replace(whole, branches={"A": p, "P": a})
    yield replace(whole, branches={"A": a, "P": replace(p, task=given.task)})
    yield replace(a, branches=whole.branches)
    yield replace(whole, task=end.task)
    yield replace(end, task=replace(end.task, alpha=((1.0, 1.0),)))
    yield replace(given, task=replace(given.task, sign=-1))
    yield replace(given, task=replace(given.task, alpha=((0.0, 0.0),)))
    yield replace(audited(), slack=7.0)


def test_fields_that_contradict_each_other_are_refused():
    assert [k for k, item in enumerate(contradictions()) if dj.verify(item).valid] == []


def test_the_history_ends_at_the_proved_bounds():
    for solution in (relaxed(), *relaxed().branches.values()):
        lower, upper = solution.history["lower"], solution.history["upper"]
        assert (lower[-1], upper[-1]) == (solution.lower, solution.upper)
        assert np.all(lower <= solution.lower) & np.all(upper >= solution.upper)


def test_a_claim_names_the_alpha_that_was_proved_and_not_the_stored_one():
    problem = small_join(0)
    model = dj.Model(np.full(problem.columns, 0.3))
    answer = dj.evaluate(problem, model, "exact", alpha=(0.0, 1e9)).solution
    (side,) = answer.sides
    edited = replace(answer, sides=(replace(side, alpha=(side.alpha[0] - 0.5, side.alpha[1])),))
    for stored in (answer, edited):
        named = re.search(r"into its cone to (?:about )?\((.*?),", dj.verify(stored).claim)
        assert float(named[1]) == pytest.approx(side.alpha[0])
