"""What each instance of the reference set is made of. A published name keeps its data for ever."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import Any

import numpy as np

from dro_join.arrays import Array
from dro_join.problem.constraints import Constraints
from dro_join.problem.formulations import Exact, Formulation, Matched, Relaxed
from dro_join.problem.inputs import Labeled
from dro_join.problem.losses import Huber, Quantile, as_loss
from dro_join.problem.many.problem import MultiJoinProblem
from dro_join.problem.many.table import Table
from dro_join.problem.sparse import SparseProblem
from dro_join.problem.support import Support
from dro_join.validation import tables
from dro_join.validation.instances import MODELING
from dro_join.validation.tables import bundled, from_paper, gaussian, grouped, measured, planted

EXACT, RELAXED, MATCHED = Exact(), Relaxed(), Matched()
ALL, BRANCHED = (EXACT, RELAXED, MATCHED), (RELAXED, MATCHED)


@dataclass(frozen=True)
class InstanceRecipe:
    """``tags`` are those that the data were made for; others are read off the solution.

    ``tol`` and ``time_limit`` are those of ``reference_solution``. A user's ``own`` instance has no
    recipe in the package, so its file keeps them.
    """

    name: str
    about: str
    tags: tuple[str, ...]
    formulation: Formulation
    problem: Callable[[], Any]
    tol: float | None = None
    time_limit: float | None = 120.0
    own: bool = False


def recipes() -> list[InstanceRecipe]:
    groups = _joins, _hard_joins, _paper_joins, _fair, _sparse, _modeling, _many
    return [recipe for group in groups for recipe in group()]


def _family(
    name: str,
    about: str,
    data: Callable[[], tables.Tables],
    formulations: tuple[Formulation, ...] = ALL,
    tag: str | None = None,
    prefix: str = "join",
    **options: Any,
) -> Iterator[InstanceRecipe]:
    """The same tables under each formulation."""

    def problem(formulation: Formulation) -> Any:
        return tables.two_tables(data(), formulation, **options)

    tags = (tag,) if tag else ()
    for one in formulations:
        yield InstanceRecipe(f"{prefix}-{one}-{name}", about, tags, one, partial(problem, one))


def _joins() -> Iterator[InstanceRecipe]:
    about = "Four rows a side, small enough to follow by hand."
    yield from _family("teaching", about, tables.by_hand, tag="teaching", radii=(0.3, 0.3))
    about = "Two Gaussian classes, with equal radii."
    yield from _family("plain", about, partial(gaussian, 1))
    about = "The auxiliary table has most of the radius."
    yield from _family("tight-labeled", about, partial(gaussian, 2), radii=(1.0, 0.05))
    about = "The labeled table has most of the radius."
    data = partial(gaussian, 3, noise=0.4)
    yield from _family("tight-auxiliary", about, data, radii=(0.05, 0.5), kappa=(3.0, 20.0))
    about = "Labels are cheap to flip."
    yield from _family("flips", about, partial(gaussian, 4), kappa=(3.0, 0.6), slack=0.05)
    about = "Labels cannot flip, and there is no intercept."
    data = partial(gaussian, 5)
    yield from _family("fixed-labels", about, data, kappa=(3.0, inf), fit_intercept=False)
    about = "The auxiliary table has no columns of its own."
    yield from _family("semi-supervised", about, partial(gaussian, 6, 40, 12, 3, 0))
    about = "Each row is matched with its three nearest."
    yield from _family("three-neighbours", about, partial(gaussian, 7), (Matched(k=3),))
    about = "The plan is given: each auxiliary row goes with two labeled rows of its own class."
    plan = np.eye(12, 8) + 3 * np.roll(np.eye(12, 8), 4, axis=0)
    yield from _family("given-plan", about, partial(gaussian, 8, 12, 8), (Matched(plan=plan),))


def _hard_joins() -> Iterator[InstanceRecipe]:
    about = "The radii leave a slack of 1e-5."
    data = partial(gaussian, 9, 40, 30, noise=1.5)
    yield from _family("thin-slack", about, data, tag="thin-slack", slack=1e-5)
    about = "Whole numbers: rows repeat and distances tie."
    yield from _family("ties", about, partial(tables.on_grid, 10), tag="ties")
    about = "Unequal row weights, one of them zero in each table."
    yield from _family("weights", about, partial(gaussian, 11), weighted=True, share=0.6)
    about = "Column scales run from 1e-3 to 1e3."
    data = partial(tables.scaled, 12, (1e2, 1e-2, 1e3, 1e-3))
    yield from _family("scales", about, data, tag="bad-scaling", slack=5.0, kappa=(1.0, 300.0))
    about = "The shared columns lie 1,000 from the origin."
    data = partial(tables.scaled, 13, (1, 1, 1, 1), 1e3)
    yield from _family("offset", about, data, tag="bad-scaling")
    for seed, (p, p_a) in enumerate([(1, inf), (inf, 1), (3, 1.5)], 14):
        about = f"The {p}-norm on the shared columns and the {p_a}-norm on the auxiliary ones."
        data = partial(gaussian, seed, m1=3)
        yield from _family(f"norm-{p}", about, data, BRANCHED, norm=p, norm_a=p_a)
    about = "The 1-norm on the auxiliary columns."
    yield from _family("auxiliary-norm-1", about, partial(gaussian, 17), (EXACT,), norm_a=1)
    about = "So much slack that the best model is constant."
    yield from _family("constant", about, partial(gaussian, 18, 24, 15), slack=3.0, kappa=(1, inf))
    about = "The radii fall 0.05 short."
    yield from _family("infeasible", about, partial(gaussian, 19), slack=-0.05)
    about = "The radii fall 1e-4 short."
    yield from _family("barely-infeasible", about, partial(gaussian, 20), (RELAXED,), slack=-1e-4)


def _paper_joins() -> Iterator[InstanceRecipe]:
    about = "Breast cancer with 5 shared columns, split as in the paper."
    yield from _family("cancer-5", about, partial(from_paper, "BC-5"), kappa=(5.0, 2.5))
    about = "Breast cancer with 25 shared columns, at the paper's radii."
    data = partial(from_paper, "BC-25")
    yield from _family("cancer-25", about, data, BRANCHED, radii=(1.65, 1.65), kappa=(5.0, 2.5))
    about = "Digits, 1 against 8, split as in the paper."
    data = partial(from_paper, "1vs8")
    yield from _family("digits", about, data, BRANCHED, kappa=(5.0, 15.0), slack=0.3)
    about = "The paper's synthetic task, with covariate shift."
    data = partial(from_paper, "synthetic")
    yield from _family("synthetic", about, data, kappa=(10.0, 10.0), slack=0.05)


def _fair() -> Iterator[InstanceRecipe]:
    fair = partial(_family, prefix="fair", eta=0.08, kappa=(1.0, 3.0))
    about = "One-sided, with a model that may not use the group."
    yield from fair("blind", about, partial(grouped, 21))
    about = "One-sided with a negative eta, and a model that may use the group."
    yield from fair("aware", about, partial(grouped, 22), eta=-0.1, use_group=True, share=0.7)
    about = "Two-sided: the worse of both signs of eta."
    yield from fair("two-sided", about, partial(grouped, 23), eta=0.05, two_sided=True)
    about = "Cheap flips, and rates that the plan does not have."
    data = partial(grouped, 24)
    yield from fair("flips", about, data, kappa=(0.3, 0.6), rates=(0.22, 0.25), eta=0.05)
    about = "Unequal row weights and the 1-norm."
    yield from fair("weights", about, partial(grouped, 25), BRANCHED, weighted=True, norm=1)
    about = "Five shared columns and a few hundred rows."
    yield from fair("survey", about, partial(grouped, 26, 200, 100, 5))
    about = "The tables are near enough, but the rates are out of reach."
    data = partial(grouped, 27)
    yield from fair("infeasible", about, data, (EXACT, MATCHED), rates=(0.6, 0.3))


def _one_table(
    loss: str,
    name: str,
    about: str,
    data: Callable[[], tuple[Array, Array]],
    tag: str | None = None,
    *,
    radius: float = 0.05,
    kappa: float = inf,
    l1: float = 0.02,
    weighted: bool = False,
    **options: Any,
) -> InstanceRecipe:
    def problem() -> SparseProblem:
        x, y = data()
        weights = tables.weights(0, len(y)) if weighted else None
        labeled = Labeled(x, y, radius=radius, kappa=kappa, weights=weights)
        return SparseProblem(labeled, l1=l1, loss=loss, **options)

    return InstanceRecipe(f"sparse-{loss}-{name}", about, (tag,) if tag else (), EXACT, problem)


def _sparse() -> Iterator[InstanceRecipe]:
    def uneven() -> tuple[Array, Array]:
        x, y = planted(37, 60, 6, classes=False)
        return tables.rounded(x * [1e3, 1, 1e-2, 1e2, 1e-3, 1], 7), y

    logistic, huber, squared = (partial(_one_table, n) for n in ("logistic", "huber", "squared"))
    classes, responses = partial(planted, classes=True), partial(planted, classes=False)
    about = "Four rows and one column."
    yield logistic("teaching", about, lambda: tables.by_hand()[2:], "teaching")
    yield logistic("flips", "Labels are cheap to flip.", partial(classes, 30, 60, 8), kappa=0.5)
    about = "No penalty: Wasserstein logistic regression."
    yield logistic("unpenalised", about, partial(classes, 31, 60, 8), kappa=1.0, l1=0.0)
    about = "More columns than rows, in the inf-norm."
    yield logistic("wide", about, partial(classes, 32, 30, 60), norm=inf, radius=0.02)
    about = "A penalty so large that the best model is constant."
    yield logistic("constant", about, partial(classes, 33, 60, 8), l1=1.0)
    about = "All of the breast cancer data."
    yield logistic("cancer", about, partial(bundled, "breast_cancer"), kappa=5.0, l1=0.01)
    about = "Heavy-tailed noise, and responses that may move."
    yield huber("plain", about, partial(responses, 34, 60, 8), kappa=0.7)
    about = "Unequal row weights, the 1-norm and a threshold of 0.3."
    data = partial(responses, 35, 60, 8)
    yield huber("weights", about, data, weighted=True, norm=1, threshold=0.3)
    yield huber("diabetes", "The diabetes data.", partial(bundled, "diabetes"), kappa=2.0)
    yield squared("lasso", "Radius 0: the Lasso.", partial(responses, 36, 60, 8), radius=0.0)
    yield squared("scales", "Column scales run from 1e-3 to 1e3.", uneven, "bad-scaling")
    about = "The diabetes data, with no intercept."
    yield squared("diabetes", about, partial(bundled, "diabetes"), fit_intercept=False)


def _modeling() -> Iterator[InstanceRecipe]:
    """Other losses, penalties, constraints, norms and supports."""
    family = partial(_family, prefix=MODELING)
    classes, exact = partial(gaussian, n_a=18, n_p=12, m2=1), (EXACT,)
    yield from family("hinge", "The hinge loss.", partial(classes, 60), loss="hinge")
    yield from family("absolute", "The absolute loss.", partial(measured, 61), loss="absolute")
    about, data = "The 0.8 quantile, with y fixed.", partial(measured, 62)
    yield from family("quantile", about, data, loss=Quantile(0.8), kappa=(3.0, inf), slack=0.01)
    yield from family("huber", "Huber's loss.", partial(measured, 63), loss=Huber(0.5))
    about = "The logistic loss with both penalties."
    yield from family("elastic-net", about, partial(classes, 64), l1=0.02, l2=0.05)
    about = "Constraints that exclude the zero model."
    rows = {"A": [[1, 0, 0], [0, 1, -1]], "lb": [-inf, 0.3], "ub": [-0.1, inf]}
    limits = Constraints(**{key: np.array(value, dtype=float) for key, value in rows.items()})
    yield from family("constrained", about, partial(classes, 65), constraints=limits)
    about, data = "A fair problem with a ridge penalty.", partial(grouped, 66)
    yield from family("fair-ridge", about, data, (EXACT, MATCHED), eta=0.05, l2=0.05)
    yield from family("norm-1", "The 1-norm on x.", partial(classes, 67), exact, norm=1)
    about = "Huber's loss under the 1-norm, with an l1 penalty."
    data = partial(measured, 68)
    yield from family("huber-norm-1", about, data, exact, norm=1, loss=Huber(1.0), l1=0.02)
    for seed, p in ((69, inf), (70, 3)):
        about, data = f"The hinge loss under the {p}-norm.", partial(classes, seed)
        yield from family(f"hinge-norm-{p}", about, data, exact, norm=p, loss="hinge")
    about, box = "Every column lies within [-4, 4].", Support(lower=-4, upper=4)
    yield from family("box", about, partial(classes, 71), exact, norm=1, support=box)
    about, half = "A quantile, with every column at least -4.", Support(lower=-4)
    data = partial(measured, 72)
    yield from family("half-box", about, data, exact, norm=1, support=half, loss=Quantile(0.3))
    about = "A number without limits, a category of three levels, and a 0/1 auxiliary column."
    kinds = Support(lower=[-inf, 0, 0, 0, 0], upper=[inf, 1, 1, 1, 1], categorical=[[1, 2, 3]])
    data = partial(tables.categorical, 73)
    for loss in ("logistic", "hinge"):
        yield from family(
            f"categories-{loss}", about, data, exact, norm=1, support=kinds, loss=loss
        )


def _many_tables(
    name: str, about: str, seed: int, patterns: str, slack: float = 0.1, y_cost: float = 3.0,
    **options: Any,
) -> InstanceRecipe:  # fmt: skip
    """Each word of ``patterns`` is a table's rows and then its columns, a letter for each."""

    def problem() -> MultiJoinProblem:
        rng, found = np.random.RandomState(seed), []
        real = as_loss(options.get("loss", "logistic")).real_label
        for count, names in re.findall(r"(\d+)([a-z]+)", patterns):
            y = rng.normal(size=int(count)) if real else np.resize([1.0, -1.0], int(count))
            data = {n: y if n == "y" else y + rng.normal(0, 0.7, len(y)) for n in names}
            kappa = {n: y_cost if n == "y" else 2.0 for n in names if n in "aby"}
            found.append(Table({n: x.round(2) for n, x in data.items()}, kappa=kappa))
        whole = MultiJoinProblem(tuple(found), label="y", **options)
        least = whole.meeting().distance(whole.proportions)
        # The data have two decimals, so without the nudge the solver's last digit can decide a tie.
        return whole.with_radii(*[round((least + slack) / len(found) + 1e-7, 4)] * len(found))

    return InstanceRecipe(f"tables-{name}", about, (), EXACT, problem)


def _many() -> Iterator[InstanceRecipe]:
    case, third = _many_tables, "12xza 9xzy 6xzay"
    yield case("one", "One table: Wasserstein logistic regression.", 80, "20xzy")
    yield case("paper", "The paper's pattern, labeled table first.", 81, "10xzy 14axz", norm=2)
    yield case("two-labeled", "Two labeled tables.", 82, "12xzy 10xzy", norm=2)
    yield case("private", "Both tables have columns of their own.", 83, "14xza 12xzby", norm=2)
    yield case("complete-rows", "A third table of complete rows.", 84, third)
    yield case("complete-rows-hinge", "The same with the hinge loss.", 85, third, loss="hinge")
    about = "A chain of three, in which the first and the last share nothing."
    yield case("chain", about, 86, "8xzy 9xzab 8abc", y_cost=inf, norm=2, loss="hinge")
    yield case("triangle", "Each pair of three tables shares one column.", 87, "9xy 9xa 8ay")
    yield case("four", "Four tables.", 88, "6xay 6xy 6xby 6xab", loss="hinge")
    yield case("huber", "A real label in two of three tables.", 89, third, loss=Huber(0.5))
    about = "The 0.8 quantile, with no intercept."
    yield case("quantile", about, 90, "9xy 8xa 7ay", loss=Quantile(0.8), fit_intercept=False)
    about, limits = "Both penalties.", Constraints(np.eye(3)[:1], np.array([-inf]), np.array([0.1]))
    yield case("elastic-net", about, 91, "9xa 9xby 8ab", l1=0.02, l2=0.05)
    yield case("constrained", "A bound on one coefficient.", 92, third, constraints=limits)
    yield case("infeasible", "The radii fall 0.05 short.", 93, third, slack=-0.05)
