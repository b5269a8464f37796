"""The join and the fair problem."""

from dataclasses import KW_ONLY, dataclass, field, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from dro_join.arrays import LARGEST, Array, assign, finite_array, flag, number
from dro_join.display import html_table, shortened
from dro_join.errors import InputError
from dro_join.monitor import Monitor
from dro_join.problem.constraints import as_constraints
from dro_join.problem.formulations import Formulation, Matched, as_formulation
from dro_join.problem.inputs import Auxiliary, Labeled
from dro_join.problem.losses import LogisticLoss, as_loss
from dro_join.problem.rows import DistinctRows
from dro_join.problem.support import Support, check_rows, fitted_support
from dro_join.problem.transport.neighbours import spread
from dro_join.problem.transport.plans import TransportPlan

MAX_PAIRS = 1e9
ROUNDED_UP = 2.0**-46  # the least slack, as a share of W: more than the rounding error in W


@dataclass(frozen=True, eq=False)
class Problem:
    """What the join and the fair problem share. Its fields are described under ``JoinProblem``."""

    kind: ClassVar[str]
    auxiliary: Auxiliary
    labeled: Labeled
    _: KW_ONLY
    norm: float = 2
    fit_intercept: bool = True
    l1: float = 0.0
    l2: float = 0.0
    constraints: Any = None
    loss: Any = field(default=LogisticLoss(), init=False)
    support: Support | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        if not (isinstance(self.auxiliary, Auxiliary) and isinstance(self.labeled, Labeled)):
            raise InputError(
                f"{type(self).__name__} takes a dj.Auxiliary and then a dj.Labeled, not "
                f"{type(self.auxiliary).__name__} and {type(self.labeled).__name__}."
            )
        if hasattr(self.labeled.x, "toarray"):
            assign(self, labeled=replace(self.labeled, x=self.labeled.x.toarray()))
        left, right = self.auxiliary.x, self.labeled.x
        if left.shape[1] != right.shape[1]:
            raise InputError(
                f"Auxiliary x has {left.shape[1]} columns but Labeled x has {right.shape[1]}. "
                "Give both the same shared columns, in the same order; the others belong in a."
            )
        names, others = self.auxiliary.names, self.labeled.names
        if any(
            name != other and name in others for name, other in zip(names, others, strict=False)
        ):
            raise InputError(
                f"Auxiliary x has the columns {list(names)} but Labeled x has {list(others)}. "
                "Columns are paired by position, so put them in the same order."
            )
        if 0 < spread(left, right, np.inf) < 1 / LARGEST:
            raise InputError(f"x varies by less than {1 / LARGEST:g}. Rescale it.")
        assign(self, loss=as_loss(self.loss))
        _ = self.y
        optional = int(self.kind == "fair")
        assign(
            self,
            l1=number(self.l1, "l1", low=0),
            l2=number(self.l2, "l2", low=0),
            constraints=as_constraints(self.constraints, self.columns, optional),
            norm=number(self.norm, "norm", low=1, infinite=True),
            fit_intercept=flag(self.fit_intercept, "fit_intercept"),
        )

    @cached_property
    def rows(self) -> DistinctRows:
        """The tables as distinct, sorted rows of positive weight, which evidence refers to."""
        return DistinctRows(self.auxiliary, self.labeled, self.y, self.norm)

    @property
    def y(self) -> Array:
        """The labels as the loss reads them: ±1, or real."""
        return np.asarray(self.labeled.y) if self.loss.real_label else self.labeled.signs()

    @property
    def columns(self) -> int:
        """The length of θ."""
        return int(self.auxiliary.x.shape[1] + self.auxiliary.a.shape[1])

    @property
    def radii(self) -> tuple[float, float]:
        """(r_A, r_P)."""
        if self.auxiliary.radius is None or self.labeled.radius is None:
            missing = "Auxiliary" if self.auxiliary.radius is None else "Labeled"
            raise InputError(
                f"{missing} radius is not set. Give both tables a radius, or call "
                "problem.with_slack(0.1) (--slack 0.1 in a shell) to choose radii that work."
            )
        return self.auxiliary.radius, self.labeled.radius

    def _repr_html_(self) -> str:
        rows: dict[str, object] = {"auxiliary": self.auxiliary, "labeled": self.labeled}
        if names := self.labeled.names or self.auxiliary.names:
            rows["shared columns"] = shortened(names)
        rows |= {one.name: getattr(self, one.name) for one in fields(self)[2:]}
        if self.constraints is not None:
            rows["constraints"] = f"{len(self.constraints.A)} linear"
        if self.support is not None:
            limits = np.isfinite([self.support.lower, self.support.upper]).sum()
            rows["support"] = f"{limits} limits, {len(self.support.categorical)} categorical blocks"
        return html_table(type(self).__name__, {k: v for k, v in rows.items() if v is not None})

    def own_plan(self, formulation: Formulation, monitor: Monitor | None = None) -> TransportPlan:
        """π for "matched", otherwise the optimal plan for d."""
        if isinstance(formulation, Matched):
            return self.rows.matched(formulation)
        return self.rows.closest(monitor)[0]

    def limited_plan(self, formulation: str | Formulation, limit: float | None) -> TransportPlan:
        """``own_plan``, unless W would take more pairs to find than the ``limit``."""
        settings, pairs = as_formulation(formulation), self.rows.n_a * self.rows.n_p
        limit = pair_limit(limit, MAX_PAIRS)
        if pairs > limit and not isinstance(settings, Matched):
            raise InputError(
                f"W needs {pairs:,} pairs of rows, past the limit of {limit:,.0f}. Use "
                "formulation='matched' or a sample of the rows; or raise max_pairs."
            )
        return self.own_plan(settings)

    def with_slack(
        self,
        slack: float,
        *,
        formulation: str | Formulation = "exact",
        max_pairs: float | None = None,
    ) -> Self:
        """The problem with r_A + r_P = W + slack, the radii in their present ratio or else equal.

        For "matched" the plan's mean distance takes the place of W. A slack of 0 is rounded up, by
        about 10⁻¹⁴·W, so that the radii as stored hold a distribution.

        Parameters
        ----------
        slack
            At least 0.
        formulation, max_pairs
            As in ``feasibility``.

        Returns
        -------
        JoinProblem or FairProblem
        """
        slack = number(slack, "slack", low=0)
        distance = self.rows.mean_distance(self.limited_plan(formulation, max_pairs))
        total = distance + max(slack, ROUNDED_UP * distance)
        r_a, r_p = self.auxiliary.radius, self.labeled.radius
        share = 0.5 if r_a is None or r_p is None or r_a + r_p == 0 else r_a / (r_a + r_p)
        return self.with_radii(share * total, total - share * total)

    def with_radii(self, auxiliary: float, labeled: float) -> Self:
        """The problem with these radii. Plans already computed are kept."""
        left = replace(self.auxiliary, radius=auxiliary)
        right = replace(self.labeled, radius=labeled)
        assign(left, names=self.auxiliary.names)
        assign(right, names=self.labeled.names)
        return with_same_rows(self, auxiliary=left, labeled=right)


def pair_limit(max_pairs: float | None, default: float) -> float:
    """The user's ``max_pairs``, checked, or else the default."""
    return default if max_pairs is None else number(max_pairs, "max_pairs", low=0, infinite=True)


P = TypeVar("P", bound=Any)


def with_same_rows(problem: P, **changes: Any) -> P:
    """``replace`` for changes that leave rows, weights and norms alone. It keeps the plans."""
    changed = replace(problem, **changes)
    assign(changed, rows=problem.rows)
    return changed


@dataclass(frozen=True, eq=False)
class JoinProblem(Problem):
    """Minimise the largest expected loss over distributions within both radii, plus a penalty.

    Parameters
    ----------
    auxiliary, labeled
        The two tables, each with its radius.
    norm
        The p of ‖x − x′‖, at least 1.
    fit_intercept
        Whether the score has an intercept. It is never penalised or constrained.
    loss
        "logistic" or "hinge" for classes; "absolute", a ``Quantile`` or a ``Huber`` for a real y.
    l1, l2
        The penalty is l1·‖θ‖₁ + (l2/2)·‖θ‖².
    constraints
        SciPy's ``Bounds`` or ``LinearConstraint`` on θ, or a list of them.
    support
        A ``Support`` that the adversary must stay in. Without one, x and a range over all of ℝᵐ.
    """

    kind: ClassVar[str] = "join"
    loss: Any = field(default=LogisticLoss(), kw_only=True)
    support: Support | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.support is None:
            return
        left, right = self.auxiliary, self.labeled
        support = fitted_support(self.support, left.x.shape[1], self.columns)
        if left.x.shape[1] > 1 and self.norm != 1:
            raise InputError("A support needs the 1-norm on x. Pass norm=1 to JoinProblem.")
        if left.a.shape[1] > 1 and left.norm != 1 and left.kappa < np.inf:
            raise InputError("A support needs the 1-norm on a. Pass norm=1 to Auxiliary.")
        check_rows(support, np.hstack([left.x, left.a]), left.mass > 0, "Auxiliary")
        check_rows(support, right.x, right.mass > 0, "Labeled")
        assign(self, support=support)


@dataclass(frozen=True, eq=False, kw_only=True)
class FairProblem(Problem):
    """The join with a group a in {0, 1}, and the loss weighted by

        c(a, y) = 1 − 1[y = +1]·η·(1[a = 1]/p₁ − 1[a = 0]/p₀).

    Parameters
    ----------
    auxiliary, labeled, norm, fit_intercept, l1, l2, constraints
        As for ``JoinProblem``. The loss is logistic, and a is the one column of groups.
    eta
        η. A positive one favours group 0's positives.
    rates
        The joint shares p_a = Pr[group a and y = +1], which are held fixed. By default they are
        those of the formulation's own plan.
    two_sided
        Whether to take the worse of ±η.
    use_group
        Whether the model may use the group. If not, its coefficient is 0.
    """

    kind: ClassVar[str] = "fair"
    eta: float
    rates: tuple[float, float] | None = None
    two_sided: bool = False
    use_group: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        assign(
            self,
            eta=number(self.eta, "eta"),
            two_sided=flag(self.two_sided, "two_sided"),
            use_group=flag(self.use_group, "use_group"),
        )
        self._check_group()
        if self.rates is not None:
            self._check_rates()
        elif abs(self.eta) >= 1:
            raise InputError(
                "eta must lie between -p0 and p1, the shares of all rows that are positive and in "
                f"each group, so within (-1, 1), not {self.eta:g}. dj.feasibility at eta=0 reports "
                "them."
            )

    def with_rates(
        self, formulation: str | Formulation = "exact", monitor: Monitor | None = None
    ) -> Self:
        """The problem with its rates set: as given, or else from the formulation's own plan."""
        if self.rates is not None:
            return self
        return with_same_rows(self, rates=self.plan_rates(as_formulation(formulation), monitor))

    def plan_rates(
        self, formulation: Formulation, monitor: Monitor | None = None
    ) -> tuple[float, float]:
        plan, rows = self.own_plan(formulation, monitor), self.rows
        positive, group = rows.y[plan.j] > 0, rows.a[plan.i, 0]
        p0, p1 = (float(plan.mass[positive & (group == g)].sum()) for g in (0, 1))
        if min(p0, p1) < 1e-12:
            raise InputError(
                f"Group {int(p1 < p0)} has no positives: the plan pairs none of its rows with a "
                "positive label, so its rate is 0. Add data, or pass rates=(p0, p1)."
            )
        return p0, p1

    def _check_group(self) -> None:
        a = self.auxiliary.a
        if a.shape[1] != 1:
            raise InputError(
                f"Auxiliary a must be one column, the group, but has {a.shape[1]}. "
                "Keep only the group in a."
            )
        if not np.isin(a, (0, 1)).all():
            raise InputError(
                f"The group column a must be binary, 0 or 1, but holds "
                f"{a[~np.isin(a, (0, 1))][0]:g}. Recode it, for example as a == value."
            )
        present = np.unique(a[self.auxiliary.mass > 0])
        if len(present) < 2:
            raise InputError(
                f"The group column a holds only group {present[0]:g}, so the other group has no "
                "positives. Add rows of both groups."
            )

    def _check_rates(self) -> None:
        rates = finite_array(self.rates, "rates")
        if rates.shape != (2,) or rates.min() <= 0 or rates.sum() > 1 + 1e-12:
            raise InputError(
                f"rates must be (p0, p1), both positive and summing to at most 1, not "
                f"{rates.tolist()}: each is Pr[group, y = +1], and a group needs some positives."
            )
        p0, p1 = float(rates[0]), float(rates[1])
        low, high = (-min(p0, p1), min(p0, p1)) if self.two_sided else (-p0, p1)
        if not low < self.eta < high:
            raise InputError(
                f"eta must lie strictly between {low:.6g} and {high:.6g} for the rates "
                f"p0 = {p0:.6g} and p1 = {p1:.6g}, not {self.eta:g}. Move it toward 0."
            )
        assign(self, rates=(p0, p1))
