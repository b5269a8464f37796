"""The CVXPY programs of the general join, against known answers and the primal LP on a grid."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint

import dro_join as dj
from dro_join.dcp.losses import formula
from dro_join.problem.losses import Huber, Quantile, as_loss
from dro_join.problem.support import Support
from tests.modeling import oracles
from tests.modeling.problems import GENERAL, load_general, random_general
from tests.problems import small_fair, tables

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
LOSSES = [as_loss(loss) for loss in ("logistic", "hinge", "absolute", Quantile(0.7), Huber(0.5))]
TOL = 5e-6


def slow_unless(quick, values):
    return [pytest.param(v, marks=[] if v in quick else [pytest.mark.slow]) for v in values]


def solved(program):
    program.cvxpy.solve("CLARABEL")
    return program


def exact(problem, **options):
    return solved(dj.programs(problem, "exact", **options)["exact"])


def tiny(loss, **options):
    x_a, a, x_p, y = tables(1, n_a=3, n_p=3, m1=2, m2=1, noise=0.5)
    y = x_p.sum(axis=1) if loss.real_label else y
    both = dj.Auxiliary(x_a, a, kappa=2, weights=[1, 2, 3]), dj.Labeled(x_p, y, kappa=3)
    return dj.JoinProblem(*both, loss=loss, **options).with_slack(0.2)


def value_on_grid(problem, model, **options):
    worst = oracles.worst_on_grid(problem, model, **options)
    assert oracles.in_support(problem, worst)
    assert np.all(np.array(oracles.distances(problem, worst)) <= np.array(problem.radii) + TOL)
    return oracles.mean_loss(problem, model, worst) + oracles.penalty(problem, model)


@pytest.mark.parametrize("name", slow_unless(["hinge", "quantile", "rsome_hinge"], GENERAL))
def test_exact_has_the_known_value(name):
    problem, expected = load_general(name)
    program = exact(problem)
    assert (program.error > 0) == problem.loss.smooth
    assert -TOL <= expected["exact"] - program.cvxpy.value <= program.error + TOL


@pytest.mark.parametrize(
    ("name", "slopes"),
    [("rsome_norm_1", 17), pytest.param("rsome_unequal", 33, marks=pytest.mark.slow)],
)
def test_the_same_tangents_give_rsomes_bracket(name, slopes):
    problem, expected = load_general(name)
    program = exact(problem, slopes=slopes)
    value = program.cvxpy.value
    assert [value, value + program.error] == pytest.approx(expected["rsome"], abs=TOL)


@pytest.mark.parametrize("formulation", slow_unless(["matched"], ["matched", "relaxed"]))
@pytest.mark.parametrize("name", [name for name in GENERAL if "matched" in load_general(name)[1]])
def test_branches_have_the_known_values(name, formulation):
    problem, expected = load_general(name)
    values = {key: solved(p).cvxpy.value for key, p in dj.programs(problem, formulation).items()}
    assert values == pytest.approx(expected[formulation], abs=TOL)


@pytest.mark.parametrize("loss", [loss for loss in LOSSES if loss.smooth], ids=str)
@pytest.mark.parametrize("count", [2, 3, 33, 200])
def test_the_stated_error_is_true_and_tight(loss, count):
    own, t = formula(loss), np.linspace(-12, 12, 20_001) * formula(loss).lipschitz
    b = own.slopes(count)
    shortfall = loss.value(t) - np.max(np.outer(t, b) + own.h(b), axis=1)
    assert shortfall.min() >= -1e-12
    assert 0.6 * own.error(b) <= shortfall.max() <= own.error(b)


SUPPORTS = {
    "none": None,
    "box": Support(lower=-2, upper=[2, 2.5, 2]),
    "one side": Support(lower=[-2, None, None], upper=[None, None, 2]),
}


@pytest.mark.parametrize("support", slow_unless(["one side"], SUPPORTS))
@pytest.mark.parametrize("loss", slow_unless(LOSSES[1:2], LOSSES), ids=str)
def test_exact_is_the_worst_case_on_the_grid(loss, support):
    problem = tiny(loss, norm=1, support=SUPPORTS[support])
    steep = replace(problem, constraints=Bounds([3, -2, 4], [3, -2, 4]))
    for program in map(exact, (problem, steep)):
        excess = value_on_grid(problem, program.model()) - program.cvxpy.value
        assert -TOL <= excess <= program.error + TOL


@pytest.mark.slow
@pytest.mark.parametrize("norm", [1.5, 2, 3, np.inf])
@pytest.mark.parametrize("loss", [LOSSES[1], LOSSES[3]], ids=str)
def test_exact_is_the_worst_case_in_other_norms(loss, norm):
    problem = tiny(loss, norm=norm)
    program = exact(problem)
    shortfall = program.cvxpy.value - value_on_grid(problem, program.model(), refinements=40)
    assert -TOL <= shortfall <= 2e-4


@pytest.mark.slow
def test_random_supports_agree_with_the_grid():
    problems = (random_general(seed, most_rows=3)[0] for seed in range(150))
    small = [problem for problem in problems if problem.support and problem.columns <= 6]
    assert sum(bool(problem.support.categorical) for problem in small) >= 5
    for problem in small:
        program = exact(problem, slopes=17 if problem.loss.smooth else None)
        excess = value_on_grid(problem, program.model()) - program.cvxpy.value
        assert -TOL <= excess <= program.error + TOL


def test_the_multipliers_are_the_adversary():
    problem = tiny(LOSSES[1], norm=1, support=SUPPORTS["box"])
    program = dj.programs(problem, "exact")["exact"]
    program.cvxpy.solve("HIGHS")
    mass, k = program.constraints["pairs"].dual_value, program.pieces.pair
    used = mass > 1e-9
    x, a = (
        start[k][used] + program.constraints[name].dual_value[used] / mass[used, None]
        for start, name in [
            (program.pairs.x_p, "shared_split"),
            (program.pairs.a, "auxiliary_split"),
        ]
    )
    adversary = oracles.Points(x, a, program.pieces.y[used], mass[used])
    assert np.all(np.array(oracles.distances(problem, adversary)) <= np.array(problem.radii) + TOL)
    loss = oracles.mean_loss(problem, program.model(), adversary)
    assert loss == pytest.approx(program.cvxpy.value, abs=TOL)


@pytest.mark.parametrize("two_sided", slow_unless([False], [False, True]))
def test_the_fair_programs_take_penalties_and_constraints(two_sided):
    plain = small_fair(0, n_a=8, n_p=6, eta=0.03, two_sided=two_sided)
    plain, branch = plain.with_slack(0.1, formulation="matched"), "A" * (1 + two_sided)
    changed = replace(plain, l1=0.02, l2=0.1, constraints=LinearConstraint([[1, 1]], ub=-0.3))
    program = solved(dj.programs(changed, "matched")[branch])
    model = program.model()
    assert model.theta.sum() == pytest.approx(-0.3, abs=TOL)

    fixed = replace(plain, constraints=Bounds(model.theta[:2], model.theta[:2]))
    risk = solved(dj.programs(fixed, "matched")[branch]).cvxpy.value
    assert program.cvxpy.value == pytest.approx(risk + oracles.penalty(changed, model), abs=TOL)


@pytest.mark.parametrize("seed", slow_unless(range(8), range(40)))
def test_a_program_is_dcp_and_displays_every_constraint(seed):
    for program in dj.programs(*random_general(seed, most_rows=3)).values():
        text, latex = repr(program), program._repr_latex_()
        assert program.cvxpy.is_dcp()
        assert all(f"[{constraint}]" in text for constraint in program.constraints)
        assert latex.isascii()
        assert latex.count("{") == latex.count("}")


def test_the_display_states_the_error():
    smooth = repr(dj.programs(tiny(LOSSES[0], l2=0.5), "exact")["exact"])
    assert "33 tangents, at most 0.00121 below the optimum" in smooth
    assert "(λ_2/2)·‖θ‖_2²" in smooth
    assert "tangents" not in repr(dj.programs(tiny(LOSSES[1]), "exact")["exact"])


@pytest.mark.parametrize(
    ("message", "problem", "formulation", "options"),
    [
        ("hinge loss is piecewise linear", tiny(LOSSES[1]), "exact", {"slopes": 5}),
        ("only for 'exact'", tiny(LOSSES[0]), "relaxed", {"slopes": 5}),
        ("whole number of at least 2", tiny(LOSSES[0]), "exact", {"slopes": 1}),
        ("whole number of at least 2", tiny(LOSSES[0]), "exact", {"slopes": [0, 0.5, 1]}),
        ("at most 10,000", tiny(LOSSES[0]), "exact", {"slopes": 10**12, "max_pairs": np.inf}),
        ("9 pairs .* limit of 8", tiny(LOSSES[1]), "exact", {"max_pairs": 8}),
        ("not defined on a support", tiny(LOSSES[1], norm=1, support=Support()), "relaxed", {}),
    ],
)
def test_refusals(message, problem, formulation, options):
    with pytest.raises(dj.InputError, match=message):
        dj.programs(problem, formulation, **options)


def test_a_large_problem_is_refused_before_any_transport():
    x_a, a, x_p, y = tables(0, n_a=378, n_p=25, m1=5, m2=25)
    problem = dj.JoinProblem(dj.Auxiliary(x_a, a), dj.Labeled(x_p, y))  # no radii
    with pytest.raises(dj.InputError, match=r"9,450 pairs.*fewer slopes"):
        dj.programs(problem, "exact")


def test_contradictory_constraints_are_an_error():
    apart = [Bounds(0, np.inf), LinearConstraint([[1, 1, 1]], ub=-1)]
    with pytest.raises(dj.InputError, match="No theta meets"):
        dj.programs(tiny(LOSSES[1], constraints=apart), "exact")
