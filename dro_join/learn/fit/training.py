"""From encoded tables to one certified, calibrated model."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dro_join.api.solution import Solution
from dro_join.api.solving import solve
from dro_join.arrays import Array
from dro_join.errors import InputError
from dro_join.learn.fit.baselines import two_stage
from dro_join.learn.fit.pairing import Donors
from dro_join.learn.fit.plans import borrowed, default_plan, guided_plan, pair_scores
from dro_join.learn.fit.restrictions import allowed_slopes
from dro_join.learn.fit.samples import CompleteRows, Sample
from dro_join.learn.fit.scorers import Calibrated
from dro_join.learn.fit.settings import Deadline, FairSettings, OutOfTime, Settings
from dro_join.learn.fit.shift import shifted_weights
from dro_join.learn.quiet import quiet
from dro_join.problem.balls import feasibility
from dro_join.problem.constraints import Constraints
from dro_join.problem.formulations import Formulation, Matched, as_formulation
from dro_join.problem.inputs import Auxiliary, Labeled
from dro_join.problem.model import Model
from dro_join.problem.problems import FairProblem, Problem
from dro_join.problem.support import Support

MAX_PAIRS = {"matched": 1e10, "exact": 5e6, "relaxed": 5e6}
TRIAL_TOL = 1e-4  # of a fit that is only scored


@dataclass(frozen=True, eq=False, kw_only=True)
class Recipe:
    """The settings, and what a fit has made of them for its encoded tables."""

    settings: Settings
    slack: float | None = None  # None: ``default_slack``
    reweight: bool = False
    constraints: Constraints | None = None  # on θ
    support: Support | None = None
    guide: CompleteRows | None = None  # the rows that guide the plan of "matched"


@dataclass(frozen=True, eq=False)
class Trained:
    """One solved problem: the fit's only one, or that of one class against the rest."""

    sample: Sample
    recipe: Recipe
    solution: Solution
    calibrated: Calibrated
    slack: float
    cv_scores: dict[float, Any] = field(default_factory=dict)
    tuning: Any = None


def check_size(auxiliary: int, labeled: int, settings: Settings) -> None:
    name = as_formulation(settings.formulation).name
    limit = settings.max_pairs or MAX_PAIRS[name]
    if auxiliary * labeled > limit:
        other = "" if name == "matched" else "the default formulation 'matched', or "
        raise InputError(
            f"{auxiliary:,} auxiliary by {labeled:,} labeled rows are past the limit of "
            f"{limit:.0e} pairs for {name!r}. Use {other}a random sample of the rows; or pass "
            "--large and expect a long wait."
        )


def train(given: Sample, recipe: Recipe, deadline: Deadline) -> Trained:
    settings, sample, target = recipe.settings, given.merged(), given.target
    if recipe.reweight:
        sample = replace(sample, v=shifted_weights(sample))
    formulation, plan = as_formulation(settings.formulation), None
    if guide := recipe.guide:
        plan = guided_plan(sample, two_stage(sample, guide, settings.random_state), guide)
    elif settings.formulation == "matched":
        plan = default_plan(sample)
    solved, formulation = with_b_shared(sample, formulation if plan is None else Matched(plan=plan))
    problem = _problem(solved, recipe, formulation)
    slack = default_slack(problem, formulation, solved) if recipe.slack is None else recipe.slack
    with quiet():  # the fit reports an open gap and a constant model itself
        solution = solve(
            problem.with_slack(slack, formulation=formulation, max_pairs=np.inf),
            formulation,
            solver=_solver(problem, settings.solver),
            tol=settings.tol,
            time_limit=deadline.remaining,
            progress=settings.progress,
            max_pairs=settings.max_pairs,
        )
    if solution.interrupted:
        raise KeyboardInterrupt
    rows = sample.labeled_rows()
    certified = Model(solution.model.theta[: rows.shape[1]], solution.model.intercept)
    slope, offset = target.scale, target.centre
    slopes = allowed_slopes(recipe.constraints, certified.theta)
    if settings.calibrate and guide and plan is not None:
        # Rows completed without regard to their labels would hide what a adds to x.
        scores, weights = pair_scores(sample, certified, plan), plan.data * sample.v.sum()
        slope, offset = target.calibration(scores, sample.y[plan.col], weights, slopes)
    elif settings.calibrate:
        scores = certified.decision_function(rows)
        slope, offset = target.calibration(scores, sample.y, sample.v, slopes)
    return Trained(given, recipe, solution, Calibrated(certified, slope, offset), slack)


def trial_model(sample: Sample, recipe: Recipe, deadline: Deadline) -> Model:
    """The calibrated model of a fit that is only scored, and whose certificate is never shown."""
    deadline.check()
    settings = replace(recipe.settings, progress=False, tol=max(recipe.settings.tol, TRIAL_TOL))
    trained = train(sample, replace(recipe, settings=settings), deadline)
    if trained.solution.status == "time_limit":
        raise OutOfTime
    return trained.calibrated.model


def with_b_shared(sample: Sample, formulation: Formulation) -> tuple[Sample, Formulation]:
    """The sample whose auxiliary rows have borrowed b, along the formulation's nearest plan."""
    if not sample.b.shape[1]:
        return sample, formulation
    sample, plan = borrowed(
        sample, feasibility(sample.problem(), formulation, max_pairs=np.inf).plan
    )
    return sample, Matched(plan=plan) if isinstance(formulation, Matched) else formulation


def _problem(sample: Sample, recipe: Recipe, formulation: Formulation) -> Problem:
    settings = recipe.settings
    kappas = settings.kappa_auxiliary, settings.kappa_label
    problem: Problem
    if isinstance(settings, FairSettings):
        problem = fair_problem(
            sample, Donors.of(sample).complete(sample.x_p), settings.use_group, *kappas
        )
        eta = min(problem.plan_rates(formulation)) / 2 if settings.eta is None else settings.eta
        problem = replace(problem, eta=eta, two_sided=settings.two_sided)
    else:
        problem = sample.problem(*kappas, recipe.support)
    if settings.l1 or settings.l2 or recipe.constraints:
        problem = replace(problem, l1=settings.l1, l2=settings.l2, constraints=recipe.constraints)
    return problem


def _solver(problem: Problem, solver: Any) -> Any:
    """A fit is many small solves, so "auto" is the fast solver unless the tables are wide."""
    rows = problem.rows
    wide = rows.m1 + rows.m2 > max(200, 2 * (rows.n_a + rows.n_p))
    return "fast" if isinstance(solver, str) and solver == "auto" and not wide else solver


def fair_problem(
    sample: Sample, completed: Array, use_group: bool, kappa_a: float, kappa_p: float
) -> FairProblem:
    """The fair problem at η = 0. Its only auxiliary column is the group, so the others join x.

    ``completed`` holds the labeled rows with those columns. With ``use_group``, the last column
    of a is the group.
    """
    columns = slice(-1 if use_group else None)
    x_a = np.hstack([sample.x_a, sample.a])
    return FairProblem(
        Auxiliary(x_a[:, columns], sample.group, kappa=kappa_a, weights=sample.u),
        Labeled(completed[:, columns], sample.y, kappa=kappa_p, weights=sample.v),
        eta=0.0,
        use_group=use_group,
    )


def default_slack(problem: Problem, formulation: Formulation, sample: Sample) -> float:
    """0.3 at 30 labeled rows, falling as n^(−2/3), and at most half of what flattens the model.

    With equal radii "matched" is regression on its plan plus L·slack·max(‖θ₁‖*/2, ‖θ₂‖*/κ_A), for
    the loss's largest slope L. So θ = 0 once slack ≥ 2‖g₁‖ + κ_A‖g₂‖, for the gradient L·g there.
    """
    plan = feasibility(problem, formulation, max_pairs=np.inf).plan.tocoo()
    residual = plan.data * sample.target.residuals(sample.y[plan.col], plan.data)
    on_a = np.bincount(plan.row, residual, len(sample.u))
    on_p = np.bincount(plan.col, residual, len(sample.v))
    flat = 2 * float(np.linalg.norm(on_p @ problem.labeled.x, problem.norm))
    if isinstance(problem, FairProblem):
        flat /= 2  # the loss's weights, and with them the penalty, at most double
    elif problem.auxiliary.kappa < np.inf and sample.a.shape[1]:
        flat += problem.auxiliary.kappa * float(np.linalg.norm(on_a @ sample.a, problem.norm))
    slack = min(0.3 * (30 / sample.v.sum()) ** (2 / 3), flat / 2)
    # The worst plan is itself a strong penalty, so the other formulations need less.
    return max(float(slack if isinstance(formulation, Matched) else slack / 3), 1e-4)
