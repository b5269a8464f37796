"""The audit of two tables, for ``dj.disparity`` and for ``dro-join audit``."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dro_join.arrays import Array
from dro_join.errors import InputError
from dro_join.learn.disparity.gaps import Disparity, disparities
from dro_join.learn.files.cells import listed, value_key
from dro_join.learn.files.columns import Column, Table
from dro_join.learn.files.kinds import typed
from dro_join.learn.files.labels import Classes, find_classes
from dro_join.learn.fit.matching import match_shared
from dro_join.learn.fit.roles import Roles
from dro_join.learn.fit.suspects import check_classes

_YES, _NO = {"1", "true", "yes", "y"}, {"0", "-1", "false", "no", "n"}


@dataclass(frozen=True)
class Rule:
    """A model that reads ``columns``. ``decide`` gives 0/1 for each row of table 0 or 1."""

    columns: Sequence[str]
    decide: Callable[[int], Array]

    def decisions(self, tables: Sequence[Table], notices: list[str]) -> list[Array | None]:
        """Those of the labeled and of the auxiliary table, or None.

        The labeled rows are used only if they must be: a model may have learnt them by heart.
        """
        lacking = [[name for name in self.columns if name not in table] for table in tables]
        if lacking[1] and not lacking[0]:
            notices.append(
                "Only the labeled table has the model's columns. If the model was fitted on those "
                "rows, they flatter it, and other labeled rows give a truer audit."
            )
            return [self.decide(0), None]
        if lacking[1]:
            notices.append(
                "Neither table has all of the model's columns. It is audited as it decides without "
                f"{listed(lacking[1])}; with those values, its gaps can be different."
            )
        return [None, self.decide(1)]


def audit_tables(
    tables: tuple[Table, Table],
    roles: Roles,
    decision: str | Rule,
    selected: str | None,
    metrics: Sequence[str],
    level: float,
) -> tuple[dict[str, Disparity], list[str]]:
    """The gaps in a column of decisions whose value ``selected`` counts, or in a model's.

    The second result holds the notices from reading the tables, which may quote their cells.
    """
    assert roles.label is not None
    assert roles.group is not None
    labeled, auxiliary = tables
    named = [roles.label, roles.group, *([decision] if isinstance(decision, str) else [])]
    if len(set(map(labeled.options.key, named))) < len(named):
        raise InputError("The label, the group and the decision must be three different columns.")
    label = find_classes(labeled[roles.label], roles.positive)
    if doubts := check_classes(labeled[roles.label], label.positive):
        raise InputError("\n".join(doubts))
    match = match_shared(*tables, replace(roles, label=None, group=None), aside=named)
    notices = list(match.notices)
    if len(label.words) + label.rest > 2 or roles.positive is None:
        notices.append(
            f"In {label.name!r}, {listed(label.positive)} is positive, and the rest negative."
        )
    caveats: list[str] = []
    if isinstance(decision, str):
        decisions = _column(tables, decision, selected, label)
    else:
        decisions = decision.decisions(tables, caveats)
    groups = _groups(auxiliary[roles.group], roles, notices)
    values = {"label": label.read(labeled[roles.label])}, {"group": groups}
    weights, rows = (match.labeled_weight, match.auxiliary_weight), []
    for k, frame in enumerate((match.labeled, match.auxiliary)):
        own = pd.DataFrame(values[k] | ({} if decisions[k] is None else {"decision": decisions[k]}))
        rows.append(own.loc[frame.index].assign(weight=weights[k], person=match.people[k]))
    return disparities(match, rows, metrics, level, caveats), notices


def _groups(column: Column, roles: Roles, notices: list[str]) -> Array:
    """Each row's group, or None. With ``group_value`` there are two."""
    if roles.group_value is None:
        return typed([column], "category", notices)[1][0]
    groups = find_classes(column, roles.group_value, "--group-value")
    codes = np.nan_to_num(groups.read(column), nan=2).astype(int)
    return np.asarray(np.array([*groups.shown, None], dtype=object)[codes])


def _column(
    tables: Sequence[Table], name: str, selected: str | None, label: Classes
) -> list[Array | None]:
    """Each table's decisions as 0, 1 or NaN; or None if it has none."""
    columns = [table[name] if name in table and table[name].values else None for table in tables]
    if not any(columns):
        names = dict.fromkeys(own for table in tables for own in table.names)
        raise InputError(
            f"Neither table has decisions in {name!r}. Name another column: {listed(names, 20)}."
        )
    keys = {key for column in columns if column for key in column.keys}
    chosen: set[str] | None
    if selected is not None:
        chosen = {value_key(selected)} & keys or set(map(value_key, selected.split(",")))
    else:
        # A decision may be a yes or a no, or else a predicted label. They must not disagree.
        classes = [set(map(value_key, values)) for values in label.values[::-1]]
        readings = [keys & yes for yes, no in ((_YES, _NO), classes) if keys <= yes | no]
        chosen = readings[0] if readings and readings[0] == readings[-1] else None
    if chosen is None or not chosen <= keys:
        raise InputError(
            f"The decision {name!r} has the values {listed(sorted(keys))}. Say which of them means "
            "selected, with --selected."
        )

    def read(column: Column) -> Array:
        return np.asarray(np.array([*(key in chosen for key in column.keys), np.nan])[column.codes])

    return [None if column is None else read(column) for column in columns]
