"""How one answer is read and scored."""

import gzip
import json
import math

import numpy as np
import pytest

import dro_join as dj
from dro_join.validation import judging
from tests.validation.solvers import best_answer, stored

NAME = "join-matched-plain"


@pytest.mark.slow
def test_each_stored_solution_passes_as_an_answer():
    folder = dj.reference_set()[0].folder
    assert dj.validate(folder, tol=1e-6).success_rate() == 1
    assert dj.validate(folder, tol=1e-6, tags="modeling").success_rate() == 1


def test_the_zero_model_is_scored_at_log_two(judge):
    outcome = judge(NAME, {"theta": [0, 0, 0, 0], "value": math.log(2)}, diagnose=False)
    assert outcome.objective == pytest.approx(math.log(2), abs=1e-7)
    assert outcome.suboptimality == pytest.approx(math.log(2) - stored(NAME).upper, abs=1e-7)
    assert (outcome.status, outcome.claim_true, outcome.violation) == ("failed", True, 0)


@pytest.mark.parametrize(
    "name",
    [
        *(pytest.param(name, marks=pytest.mark.slow) for name in (NAME, "join-exact-plain")),
        "sparse-logistic-flips",
    ],
)
def test_a_given_alpha_is_judged_and_a_missing_one_is_found(judge, name):
    answer = best_answer(name) | {"value": None}
    alpha = np.array(answer["alpha"])
    assert judge(name, answer | {"alpha": None}, tol=1e-7).status == "passed"
    large = judge(name, answer | {"alpha": (2 * alpha).tolist()}, diagnose=False)
    assert (large.reason, large.violation < 1e-9) == ("suboptimal", True)
    for factor in (0.1, -1):
        small = judge(name, answer | {"alpha": (factor * alpha).tolist()}, diagnose=False)
        assert small.violation > 0.01
        assert small.suboptimality >= 0  # leaving the cone earns nothing
        assert "violated" in small.reason


@pytest.mark.parametrize("name", ["join-relaxed-teaching", "join-matched-teaching"])
@pytest.mark.parametrize("error", [-1e-9, 0.0, 1e-9])
def test_rounding_at_equal_alphas_does_not_choose_the_branch(judge, name, error):
    answer = best_answer(name)
    alpha = max(answer["alpha"][0])
    assert judge(name, answer | {"alpha": [alpha + error, alpha]}, tol=1e-7).status == "passed"


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("join-matched-fixed-labels", lambda answer: {"intercept": 0.25}),
        ("sparse-squared-diabetes", lambda answer: {"intercept": -0.25}),
        ("fair-matched-blind", lambda answer: {"theta": [*answer["theta"][:-1], 0.25]}),
    ],
)
def test_a_forbidden_coefficient_is_a_violation(judge, name, change):
    answer = best_answer(name)
    outcome = judge(name, answer | change(answer))
    assert (outcome.status, outcome.violation, outcome.mistakes) == ("failed", 0.25, ())


def test_a_blind_model_may_leave_out_the_group(judge):
    answer = best_answer("fair-matched-blind")
    assert judge("fair-matched-blind", answer | {"theta": answer["theta"][:-1]}).status == "passed"


def test_claimed_bounds_may_be_loose_but_not_false(judge):
    name = "sparse-logistic-flips"
    answer = best_answer(name)
    value = answer.pop("value")
    truths = {
        ("-inf", "inf"): True,
        (None, value): True,
        (None, value - 0.01): False,
        (value - 0.1, value + 0.1): True,
        (value + 0.01, value + 0.1): False,
        (0.0, value - 0.01): False,
    }
    for bounds, truth in truths.items():
        outcome = judge(name, answer | {"bounds": bounds}, diagnose=False)
        assert (outcome.claim_true, outcome.status == "passed") == (truth, truth)
    assert judge(name, answer).claim_true is None


def test_a_feasible_problem_called_infeasible_fails(judge):
    assert judge(NAME, {"status": "infeasible"}).claim_true is False
    assert judge("join-matched-infeasible", {"status": ["infeasible"]}).status == "passed"


@pytest.mark.slow
def test_answers_as_other_languages_and_editors_write_them(judge):
    answer = best_answer(NAME)
    text = json.dumps(answer, indent=2)
    forms = [
        answer | {"intercept": [answer["intercept"]], "value": [answer["value"]], "bounds": {}},
        answer | {"theta": [[entry] for entry in answer["theta"]], "seconds": []},
        answer | {"theta": [answer["theta"]], "alpha": np.transpose(answer["alpha"]).tolist()},
        answer | {"format": "dro_join", "version": 1, "type": "answer", "notes": {"steps": 7}},
        answer | {"format": ["dro_join"], "version": [1], "type": ["answer"]},
        answer | {"format": "dro_join", "version": 1.0, "type": "answer"},
        text.encode("utf-8-sig"),
        text.replace("\n", "\r\n").encode("utf-16"),
        gzip.compress(text.encode()),
    ]
    assert [judge(NAME, form, tol=1e-7).status for form in forms] == ["passed"] * len(forms)
    single = best_answer("sparse-logistic-teaching")
    single |= {"theta": single["theta"][0], "alpha": single["alpha"][0][1]}
    assert judge("sparse-logistic-teaching", single, tol=1e-7).status == "passed"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"theta": [1, 2, 3]}, "3 coefficients but the problem has 4"),
        ({"theta": [[1, 2], [3, 4]]}, "must be a vector"),
        ({"theta": [1, 2, 3, math.nan]}, "NaN"),
        ({"theta": [1, 2, 3, None]}, "NaN"),
        ({"theta": "see log"}, "real numbers"),
        ({"theta": None}, "either a model"),
        ({"intercept": math.inf}, "infinity"),
        ({"alpha": [1, 2, 3]}, "alpha must be"),
        ({"value": math.nan}, "NaN"),
        ({"value": [1, 2]}, "one number"),
        ({"bounds": [math.nan, 1]}, "two numbers"),
        ({"seconds": -1}, "at least 0"),
        ({"intercpt": 0.1}, "no entry 'intercpt'"),
        ({"status": "optimal"}, "status must be one of"),
        ({"status": "infeasible"}, "exactly one"),
        ({"version": 2}, "Upgrade dro_join"),
        ({"type": "problem"}, "not 'answer'"),
    ],
)
def test_a_bad_answer_fails_with_its_cause(judge, change, message):
    outcome = judge(NAME, best_answer(NAME) | change)
    assert (outcome.status, outcome.error) == ("failed", math.inf)
    assert message in outcome.reason


def test_a_truncated_answer_fails(judge):
    assert "truncated" in judge(NAME, json.dumps(best_answer(NAME)).encode()[:-5]).reason


@pytest.mark.parametrize("name", [NAME, "join-exact-teaching", "sparse-squared-lasso"])
@pytest.mark.parametrize("size", [1e9, 1e99])
@pytest.mark.slow
def test_an_absurd_model_fails(judge, name, size):
    theta = (-size * np.sign(stored(name).model.theta)).tolist()
    for alpha in (None, [size, size]):
        assert judge(name, {"theta": theta, "alpha": alpha, "value": 0.0}).status == "failed"


def test_a_missing_answer_fails_and_a_stray_one_is_mentioned(tmp_path):
    with pytest.raises(dj.InputError, match="holds no answer"):
        dj.validate(tmp_path)
    dj.save(stored(NAME).model, tmp_path / f"{NAME}.json.gz")
    dj.save(stored(NAME).model, tmp_path / "join-matched-plian.json")
    with pytest.warns(UserWarning, match="join-matched-plian"):
        report = dj.validate(tmp_path, names=[NAME, "join-matched-flips"])
    assert [outcome.status for outcome in report.outcomes] == ["passed", "failed"]
    assert "is missing" in report.outcomes[1].reason
    assert report.mean_seconds is None


@pytest.mark.slow
def test_every_form_that_a_function_may_return():
    from sklearn.linear_model import LogisticRegression

    name = "join-matched-fixed-labels"  # it has no intercept
    best, classifier = stored(name), LogisticRegression()
    classifier.coef_, classifier.intercept_ = best.model.theta[None], np.zeros(1)
    alpha = best.sides[0].alpha
    forms = [best, best.model, best.model.theta, tuple(best.model.theta), classifier]
    forms += [(best.model, alpha), (best.model.theta, None, best.upper), best_answer(name)]
    for form in [*forms, dj.Answer(best.model, alpha=alpha, value=best.upper)]:
        assert dj.validate(lambda *_, form=form: form, names=name, isolate=False).passed
    for form in (None, "done", object(), {"x": 1}):
        report = dj.validate(lambda *_, form=form: form, names=name, isolate=False)
        assert report.outcomes[0].reason.startswith("bad answer")


@pytest.mark.parametrize("name", ["join-relaxed-scales", "join-matched-scales"])
def test_a_low_claim_about_a_nearly_optimal_model_fails(judge, name):
    solution = stored(name)
    theta = solution.model.theta.copy()
    theta[solution.problem.auxiliary.x.shape[1] :] *= 1.0001
    answer = {"theta": theta.tolist(), "intercept": solution.model.intercept, "value": -1000.0}
    outcome = judge(name, answer, diagnose=False)
    assert (outcome.status, outcome.claim_true) == ("failed", False)


def test_a_claim_that_cannot_be_bracketed_is_refused(judge, monkeypatch):
    evaluate = judging.quietly_evaluate

    def without_lower_bound(*arguments):
        objective = evaluate(*arguments)
        objective.lower = -math.inf
        return objective

    monkeypatch.setattr(judging, "quietly_evaluate", without_lower_bound)
    outcome = judge(NAME, best_answer(NAME) | {"value": -1000.0}, diagnose=False)
    assert outcome.status == "failed"
    assert "cannot be confirmed" in outcome.reason
