"""From encoded tables to a certified, calibrated model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dro_join.api.solution import Solution
from dro_join.api.solving import solve
from dro_join.arrays import Array
from dro_join.errors import InputError
from dro_join.learn.fit.complete import CompleteRows, two_stage
from dro_join.learn.fit.pairing import Donors
from dro_join.learn.fit.plans import default_plan, guided_plan, pair_scores
from dro_join.learn.fit.predictor import calibrated
from dro_join.learn.fit.restrictions import allowed_slopes
from dro_join.learn.fit.samples import Sample
from dro_join.learn.fit.shift import shifted_weights
from dro_join.learn.fit.targets import Target
from dro_join.learn.quiet import quiet
from dro_join.problem.constraints import Constraints
from dro_join.problem.formulations import Formulation, Matched, as_formulation
from dro_join.problem.inputs import Auxiliary, Labeled
from dro_join.problem.model import Model
from dro_join.problem.problems import FairProblem, Problem
from dro_join.problem.support import Support
from dro_join.solvers.methods import shortfall
from dro_join.solvers.settings import SOLVERS

MAX_PAIRS = {"matched": 1e10, "exact": 5e6, "relaxed": 5e6}
NARROW_THRESHOLD = 0.1  # of Huber's loss, in spreads; the fast solver was seen to stall at 0.025


@dataclass(frozen=True, kw_only=True)
class FairnessPenalty:
    eta: float | None = None  # None: half of the smaller group rate
    two_sided: bool = True
    use_group: bool = False  # if so, the group is also the last column of a


@dataclass(frozen=True, kw_only=True)
class FitSettings:
    """How to train. The string "matched" means the default plan; a slack of None, the default.

    With ``guide``, "matched" means the plan guided by those rows; ``seed`` deals their folds.
    """

    formulation: str | Formulation = "matched"
    slack: float | None = None
    kappa_a: float = 2.0
    kappa_p: float = np.inf
    l1: float = 0.0
    l2: float = 0.0
    constraints: Constraints | None = None  # on θ
    support: Support | None = None
    reweight: bool = False
    calibrate: bool = True
    fairness: FairnessPenalty | None = None
    guide: CompleteRows | None = None
    seed: int = 0
    solver: Any = "auto"
    tol: float = 1e-6
    time_limit: float | None = None
    progress: Any = False
    max_pairs: float | None = None


@dataclass(frozen=True, eq=False)
class Fit:
    """``certified`` is the solution's model on (x, a); predictions use slope·score + offset."""

    solution: Solution
    certified: Model
    slack: float
    slope: float
    offset: float

    @property
    def model(self) -> Model:
        return calibrated(self.certified, self.slope, self.offset)


def check_size(
    auxiliary: int, labeled: int, formulation: str | Formulation, most: float | None
) -> None:
    name = as_formulation(formulation).name
    limit = MAX_PAIRS[name] if most is None else most
    if auxiliary * labeled > limit:
        other = "" if name == "matched" else "the default formulation 'matched', or "
        raise InputError(
            f"{auxiliary:,} auxiliary by {labeled:,} labeled rows are past the limit of "
            f"{limit:.0e} pairs for {name!r}. Use {other}a random sample of the rows; or raise "
            "max_pairs (--large on the command line) and expect a long wait."
        )


def train(sample: Sample, settings: FitSettings) -> Fit:
    sample = sample.merged()
    if settings.reweight:
        sample = replace(sample, v=shifted_weights(sample))
    completed = Donors.of(sample).complete(sample.x_p)
    formulation, guided = as_formulation(settings.formulation), None
    if settings.guide is not None:
        guided = guided_plan(sample, two_stage(sample, settings.guide, settings.seed))
        formulation = Matched(plan=guided)
    elif settings.formulation == "matched":
        formulation = Matched(plan=default_plan(sample))
    problem: Problem = sample.problem(settings.kappa_a, settings.kappa_p, settings.support)
    if fair := settings.fairness:
        problem = fair_problem(
            sample, completed, fair.use_group, settings.kappa_a, settings.kappa_p
        )
        eta = min(problem.plan_rates(formulation)) / 2 if fair.eta is None else fair.eta
        problem = replace(problem, eta=eta, two_sided=fair.two_sided)
    if settings.l1 or settings.l2 or settings.constraints:
        problem = replace(problem, l1=settings.l1, l2=settings.l2, constraints=settings.constraints)
    target = sample.target
    slack = (
        default_slack(problem, formulation, target) if settings.slack is None else settings.slack
    )
    solution = _solve(problem.with_slack(slack, formulation=formulation), formulation, settings)
    certified = Model(solution.model.theta[: completed.shape[1]], solution.model.intercept)
    slope, offset = target.scale, target.centre
    slopes = allowed_slopes(settings.constraints, certified.theta)
    if settings.calibrate and guided is not None:
        # Rows completed without regard to their labels would hide what a adds to x.
        scores = pair_scores(sample, certified, guided)
        weights = guided.data * sample.v.sum()
        slope, offset = target.calibration(scores, sample.y[guided.col], weights, slopes)
    elif settings.calibrate:
        scores = certified.decision_function(completed)
        slope, offset = target.calibration(scores, sample.y, sample.v, slopes)
    return Fit(solution, certified, slack, slope, offset)


def trial_model(sample: Sample, settings: FitSettings) -> Model:
    """The calibrated model of a fit that is only scored, and whose certificate is never shown."""
    with quiet():
        fit = train(sample, replace(settings, progress=False))
    if fit.solution.status == "interrupted":
        raise KeyboardInterrupt
    return fit.model


def _solve(problem: Problem, formulation: Formulation, settings: FitSettings) -> Solution:
    """The solver "auto" is the fast one where it applies, unless the tables are wide.

    Its steps cost columns³.
    """
    rows, solver = problem.rows, settings.solver
    if isinstance(solver, str) and solver == "auto":
        wide = rows.m1 + rows.m2 > max(200, 2 * (rows.n_a + rows.n_p))
        refused = shortfall(problem, formulation, SOLVERS["fast"].capabilities)
        narrow = problem.loss.smooth and problem.loss.lipschitz < NARROW_THRESHOLD
        solver = "conic" if wide or refused or narrow else "fast"
    return solve(
        problem,
        formulation,
        solver=solver,
        tol=settings.tol,
        time_limit=settings.time_limit,
        progress=settings.progress,
        max_pairs=settings.max_pairs,
    )


def fair_problem(
    sample: Sample, completed: Array, use_group: bool, kappa_a: float, kappa_p: float
) -> FairProblem:
    """The fair problem at η = 0. Its only auxiliary column is the group, so the others join x.

    ``completed`` holds the labeled rows with those columns, taken from their nearest rows.
    """
    columns = slice(-1 if use_group else None)
    x_a = np.hstack([sample.x_a, sample.a])
    return FairProblem(
        Auxiliary(x_a[:, columns], sample.group, kappa=kappa_a, weights=sample.u),
        Labeled(completed[:, columns], sample.y, kappa=kappa_p, weights=sample.v),
        eta=0.0,
        use_group=use_group,
    )


def default_slack(problem: Problem, formulation: Formulation, target: Target) -> float:
    """0.3 at 30 labeled rows, falling as n^(−2/3), and at most half of what flattens the model.

    With equal radii "matched" is regression on its plan plus L·slack·max(‖θ₁‖*/2, ‖θ₂‖*/κ_A), for
    the loss's largest slope L. So θ = 0 once slack ≥ 2‖g₁‖ + κ_A‖g₂‖, for the gradient L·g there.
    """
    rows, plan = problem.rows, problem.own_plan(formulation)
    y = target.centre + target.scale * rows.y[plan.j]
    residual = plan.mass * target.residuals(y, plan.mass)
    on_a, on_p = np.bincount(plan.i, residual, rows.n_a), np.bincount(plan.j, residual, rows.n_p)
    flat = 2 * float(np.linalg.norm(on_p @ rows.x_p, rows.p))
    if isinstance(problem, FairProblem):
        flat /= 2  # the loss's weights, and with them the penalty, at most double
    elif problem.auxiliary.kappa < np.inf and rows.m2:
        flat += problem.auxiliary.kappa * float(np.linalg.norm(on_a @ rows.a, rows.p_a))
    slack = min(0.3 * (30 / problem.labeled.weights.sum()) ** (2 / 3), flat / 2)
    # The worst plan is itself a strong penalty, so the other formulations need less.
    return max(float(slack if isinstance(formulation, Matched) else slack / 3), 1e-4)
