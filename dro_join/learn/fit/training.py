"""From encoded tables to one certified, calibrated model."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dro_join.api.driver import unproved_model
from dro_join.api.solution import Solution
from dro_join.api.solving import solve
from dro_join.errors import InputError
from dro_join.learn.fit.baselines import two_stage
from dro_join.learn.fit.pairing import Donors
from dro_join.learn.fit.plans import borrowed, default_plan, guided_plan, pair_scores
from dro_join.learn.fit.predictor import Calibrated
from dro_join.learn.fit.restrictions import allowed_slopes
from dro_join.learn.fit.samples import CompleteRows, Sample
from dro_join.learn.fit.settings import Deadline, FairSettings, Settings
from dro_join.learn.fit.shift import shifted_weights
from dro_join.learn.quiet import quiet
from dro_join.monitor import Monitor
from dro_join.problem.balls import feasibility
from dro_join.problem.constraints import Constraints
from dro_join.problem.formulations import Formulation, Matched, as_formulation
from dro_join.problem.inputs import Auxiliary, Labeled
from dro_join.problem.model import Model
from dro_join.problem.problems import FairProblem, Problem
from dro_join.problem.support import Support
from dro_join.solvers.settings import Auto, Fast, as_solver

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


def train(sample: Sample, recipe: Recipe, deadline: Deadline) -> Trained:
    settings, posed = recipe.settings, _Posed(sample, recipe)
    with quiet():  # the fit reports an open gap and a constant model itself
        solution = solve(
            posed.problem,
            posed.formulation,
            solver=posed.solver,
            tol=settings.tol,
            time_limit=deadline.remaining,
            progress=settings.progress,
            max_pairs=settings.max_pairs,
        )
    if solution.interrupted:
        raise KeyboardInterrupt
    return Trained(sample, recipe, solution, posed.calibrated(solution.model), posed.slack)


def trial_model(sample: Sample, recipe: Recipe, deadline: Deadline) -> Model:
    """The calibrated model of a fit that is only scored, and so needs no proof."""
    deadline.check()
    settings, posed = recipe.settings, _Posed(sample, recipe)
    tol, monitor = max(settings.tol, TRIAL_TOL), Monitor(deadline.remaining)
    with quiet():
        model = unproved_model(
            posed.problem, posed.formulation, posed.solver, tol, monitor, settings.max_pairs
        )
    return posed.calibrated(model).model


class _Posed:
    """The problem that a recipe makes of a sample, and the way back from its solution."""

    def __init__(self, sample: Sample, recipe: Recipe) -> None:
        settings, sample, plan, apart = recipe.settings, sample.merged(), None, False
        if recipe.reweight:
            sample = replace(sample, v=shifted_weights(sample))
        if guide := recipe.guide:
            plan = guided_plan(sample, two_stage(sample, guide, settings.random_state), guide)
        elif settings.formulation == "matched":
            plan, apart = default_plan(sample)
        self.sample, self.recipe, self.plan = sample, recipe, plan
        formulation = as_formulation(settings.formulation) if plan is None else Matched(plan=plan)
        sample, formulation = with_b_shared(sample, formulation)
        problem, slack = _problem(sample, recipe, formulation), recipe.slack
        if slack is None:
            slack = default_slack(problem, formulation, sample, apart)
        self.problem = problem.with_slack(slack, formulation=formulation, max_pairs=np.inf)
        self.formulation, self.slack, self.solver = formulation, slack, as_solver(settings.solver)
        # A fit is many small solves, so "auto" is the fast solver unless the tables are wide.
        rows = problem.rows
        if self.solver == Auto() and rows.m1 + rows.m2 <= max(200, 2 * (rows.n_a + rows.n_p)):
            self.solver = Fast()

    def calibrated(self, solved: Model) -> Calibrated:
        sample, plan = self.sample, self.plan
        target, rows = sample.target, sample.labeled_rows()
        model = Model(solved.theta[: rows.shape[1]], solved.intercept)
        if not self.recipe.settings.calibrate:
            return Calibrated(model, target.scale, target.centre)
        scores, y, weights = model.decision_function(rows), sample.y, sample.v
        if self.recipe.guide and plan is not None:
            # Rows completed without regard to their labels would hide what a adds to x.
            scores, y = pair_scores(sample, model, plan), y[plan.col]
            weights = plan.data * weights.sum()
        slopes = allowed_slopes(self.recipe.constraints, model.theta)
        return Calibrated(model, *target.calibration(scores, y, weights, slopes))


def with_b_shared(sample: Sample, formulation: Formulation) -> tuple[Sample, Formulation]:
    """The sample whose auxiliary rows have borrowed b, along the formulation's nearest plan."""
    if not sample.b.shape[1]:
        return sample, formulation
    sample, plan = borrowed(
        sample, feasibility(sample.problem(), formulation, max_pairs=np.inf).plan
    )
    return sample, Matched(plan=plan) if isinstance(formulation, Matched) else formulation


def _problem(sample: Sample, recipe: Recipe, formulation: Formulation) -> Problem:
    """The problem without its radii."""
    settings = recipe.settings
    kappa_a, kappa_p = settings.kappa_auxiliary, settings.kappa_label
    penalty: Any = {"l1": settings.l1, "l2": settings.l2, "constraints": recipe.constraints}
    if not isinstance(settings, FairSettings):
        return replace(sample.problem(kappa_a, kappa_p, recipe.support), **penalty)
    # Its only auxiliary column is the group, so the others join x. With use_group, a ends with it.
    columns = slice(-1 if settings.use_group else None)
    x_a = np.hstack([sample.x_a, sample.a])[:, columns]
    x_p = np.hstack([sample.x_p, Donors.of(sample).lend(sample.x_p)])[:, columns]
    problem = FairProblem(
        Auxiliary(x_a, sample.group, kappa=kappa_a, weights=sample.u),
        Labeled(x_p, sample.y, kappa=kappa_p, weights=sample.v),
        eta=0.0,
        use_group=settings.use_group,
    )
    eta = min(problem.plan_rates(formulation)) / 2 if settings.eta is None else settings.eta
    return replace(problem, eta=eta, two_sided=settings.two_sided, **penalty)


def default_slack(problem: Problem, formulation: Formulation, sample: Sample, apart: bool) -> float:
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
    if not isinstance(formulation, Matched):
        slack /= 3  # the worst plan is itself a strong penalty
    elif apart:
        slack /= 30  # a penalty also turns θ, an error that grows with the distance from the labels
    return max(float(slack), 1e-4)
