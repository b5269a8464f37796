"""``MultiJoinProblem``."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from dro_join.arrays import assign, finite_array, flag, number
from dro_join.display import html_table, shortened
from dro_join.errors import InfeasibleError, InputError
from dro_join.monitor import Monitor
from dro_join.problem.constraints import as_constraints
from dro_join.problem.formulations import Exact, Formulation, as_formulation
from dro_join.problem.losses import as_loss
from dro_join.problem.many.blocks import BlockedRows
from dro_join.problem.many.table import Table
from dro_join.problem.problems import pair_limit, with_same_rows

MAX_TUPLES = 2e8
MAX_TABLES = 30  # a tuple is numbered as a cell of an array, whose axes NumPy limits
ROUNDED_UP = 1e-12  # the least slack, as a share of the least sum: what a proof needs to spare


@dataclass(frozen=True, eq=False)
class MultiJoinProblem:
    """Minimise the largest expected loss over distributions within every table's radius.

    Columns are matched by name. A *block* is the columns that the same tables have, and moving a
    row costs Σ over its table's blocks of ‖kappa·move‖, plus the label's own kappa for a flip.

    Parameters
    ----------
    tables
        A list of ``Table``, each linked to the others by some column.
    label
        The name of the label's column, which at least one table has.
    norm
        1; or 2, if no block of several columns is in more than two tables or has unequal kappas.
    loss, l1, l2, constraints, fit_intercept
        As in ``JoinProblem``. θ has a coefficient for each of ``features``.
    """

    kind: ClassVar[str] = "tables"
    support: ClassVar[None] = None
    tables: tuple[Table, ...]
    _: KW_ONLY
    label: str
    norm: float = 1
    loss: Any = "logistic"
    l1: float = 0.0
    l2: float = 0.0
    constraints: Any = None
    fit_intercept: bool = True

    def __post_init__(self) -> None:
        listed = isinstance(self.tables, Iterable) and not isinstance(self.tables, Mapping)
        assign(self, tables=tuple(self.tables) if listed else (), label=str(self.label))
        if not (self.tables and all(isinstance(table, Table) for table in self.tables)):
            raise InputError("MultiJoinProblem takes a list of dj.Table(data, radius=...).")
        if isinstance(self.norm, bool) or self.norm not in (1, 2):
            raise InputError(
                f"norm of a MultiJoinProblem must be 1 or 2, not {self.norm!r}. A JoinProblem of "
                "two tables takes any."
            )
        assign(self, loss=as_loss(self.loss), norm=float(self.norm))
        self._check_label()
        self._check_linked()
        assign(
            self,
            l1=number(self.l1, "l1", low=0),
            l2=number(self.l2, "l2", low=0),
            constraints=as_constraints(self.constraints, self.columns),
            fit_intercept=flag(self.fit_intercept, "fit_intercept"),
        )
        _ = self.rows  # which checks the norm and the kappas

    @cached_property
    def features(self) -> list[str]:
        """θ's columns, in order of first appearance."""
        names = dict.fromkeys(name for table in self.tables for name in table.data)
        return [name for name in names if name != self.label]

    @property
    def columns(self) -> int:
        """The length of θ."""
        return len(self.features)

    @cached_property
    def rows(self) -> BlockedRows:
        """The tables as distinct, sorted rows of positive weight, which evidence refers to."""
        names = [*self.features, self.label]
        return BlockedRows(self.tables, names, self.norm, self.loss.real_label)

    @property
    def radii(self) -> tuple[float, ...]:
        """Each table's radius."""
        radii = [table.radius for table in self.tables]
        if None in radii:
            raise InputError(
                f"The radius of table {radii.index(None)} is not set. Give every table one, or "
                "call problem.with_slack(0.1) (--slack 0.1 in a shell) to choose radii that work."
            )
        return tuple(radius or 0.0 for radius in radii)

    @property
    def proportions(self) -> tuple[float, ...]:
        """The radii as shares of their sum; equal, unless all are set and one is positive."""
        radii = np.array([table.radius for table in self.tables], dtype=float)
        radii = radii if radii.sum() > 0 else np.ones(len(radii))
        return tuple((radii / radii.sum()).tolist())

    def check_request(self, formulation: str | Formulation, limit: float | None = None) -> None:
        """Refuse another formulation than "exact", and more tables or tuples than the limits."""
        if not isinstance(as_formulation(formulation), Exact):
            raise InputError(
                f"A MultiJoinProblem has the one formulation 'exact', not '{formulation}'. The "
                "others need a JoinProblem."
            )
        if len(self.tables) > MAX_TABLES:
            raise InputError(
                f"There are {len(self.tables)} tables, past the limit of {MAX_TABLES}. Stack "
                "tables that have the same columns."
            )
        limit = pair_limit(limit, MAX_TUPLES)
        if (tuples := math.prod(self.rows.shape)) > min(limit, 2**53):
            raise InputError(
                f"The tables' {' x '.join(map(str, self.rows.shape))} distinct rows make "
                f"{tuples:,} tuples, past the limit of {limit:,.0f}. Use a sample of the rows, "
                "stack tables that have the same columns, or raise max_pairs."
            )

    def with_slack(
        self,
        slack: float,
        *,
        formulation: str | Formulation = "exact",
        max_pairs: float | None = None,
    ) -> Self:
        """The problem with radii that sum to ``slack`` more than they must, in their proportions.

        Parameters
        ----------
        slack
            At least 0, which is rounded up to 10⁻¹² of that sum.
        formulation, max_pairs
            As in ``feasibility``.

        Returns
        -------
        MultiJoinProblem
        """
        slack = number(slack, "slack", low=0)
        self.check_request(formulation, max_pairs)
        distance = self.meeting().distance(self.proportions)
        if distance == math.inf:
            raise InfeasibleError(
                "No radii in these proportions will do: what is fixed, by a radius of 0 or an "
                "infinite kappa, disagrees. Give every table a radius.",
                distance,
            )
        total = distance + max(slack, ROUNDED_UP * distance)
        return self.with_radii(*(total * share for share in self.proportions))

    def meeting(self, monitor: Monitor | None = None) -> Any:
        """The ``Meeting`` of the balls as they grow in their proportions. It takes a solve."""
        from dro_join.solvers.many.meeting import meeting

        key = " ".join(f"{share:.12e}" for share in self.proportions)
        if key not in self.rows.known:
            self.rows.known[key] = meeting(self, monitor or Monitor())
        return self.rows.known[key]

    def with_radii(self, *radii: float) -> Self:
        """The problem with these radii, one for each table."""
        if finite_array(radii, "radii").shape != (len(self.tables),):
            raise InputError(f"Give {len(self.tables)} radii, one for each table, not {radii}.")
        tables = [replace(table, radius=r) for table, r in zip(self.tables, radii, strict=True)]
        return with_same_rows(self, tables=tuple(tables))

    def _repr_html_(self) -> str:
        rows: dict[str, object] = {f"table {k}": table for k, table in enumerate(self.tables)}
        rows["features"] = shortened(self.features)
        rows |= {one.name: getattr(self, one.name) for one in fields(self)[1:]}
        rows["constraints"] = self.constraints and f"{len(self.constraints.A)} linear"
        return html_table("MultiJoinProblem", {k: v for k, v in rows.items() if v is not None})

    def _check_label(self) -> None:
        labeled = {k: table for k, table in enumerate(self.tables) if self.label in table.data}
        if not labeled:
            raise InputError(
                f"No table has the label {self.label!r}. Add a table that has it, or pass as label "
                f"one of {shortened(self.features)}."
            )
        if not self.features:
            raise InputError(f"The tables have no column but the label {self.label!r}. Add some.")
        if self.loss.real_label:
            return
        classes, fixed = [], []
        for k, table in labeled.items():
            y = table.data[self.label]
            if not (np.isin(y, (-1, 1)).all() or np.isin(y, (0, 1)).all()):
                raise InputError(
                    f"The label {self.label!r} must hold -1 and 1, or 0 and 1, but in table {k} "
                    f"holds {shortened([f'{one:g}' for one in np.unique(y)])}. Recode it, for "
                    "example as y == positive; or pass a loss for real labels, such as 'absolute'."
                )
            classes.append((y if table.weights is None else y[table.weights > 0]) > 0)
            fixed += classes[-1:] * (table.kappa[self.label] == math.inf)
        if len(np.unique(np.concatenate(fixed or classes))) < 2:
            raise InputError(
                f"The label {self.label!r} has only one class among the rows of positive weight"
                f"{' of the table that fixes it' * bool(fixed)}. Add rows of the other class."
            )

    def _check_linked(self) -> None:
        linked = set(self.tables[0].data)
        for _ in self.tables:
            linked.update(*(table.data for table in self.tables if linked & set(table.data)))
        apart = [k for k, table in enumerate(self.tables) if not linked & set(table.data)]
        if apart:
            rest = [k for k in range(len(self.tables)) if k not in apart]
            few = min(apart, rest, key=len)
            names = dict.fromkeys(name for k in few for name in self.tables[k].data)
            subject = f"Table {few[0]} shares" if len(few) == 1 else f"Tables {few} share"
            raise InputError(
                f"{subject} no column with the others, so nothing joins them: they have none of "
                f"{shortened(list(names))}. Columns are matched by name; check the spelling."
            )
