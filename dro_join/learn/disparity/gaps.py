"""Each group's rate less that of the rest, from typed columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dro_join.arrays import Array, number
from dro_join.errors import InputError
from dro_join.learn.disparity.bounds import Event, Pooled
from dro_join.learn.files.cells import counted
from dro_join.learn.fit.encoding import check_encoded_size, fit_feature, imputed

# The label of the people among whom each rate is taken.
METRICS = {"true_positive_rate": 1, "false_positive_rate": 0, "selection_rate": None}
MOST_GROUPS = 50
UNKNOWN = 2  # as a label


@dataclass(frozen=True)
class Gap:
    """One group's rate less that of everyone else."""

    low: float  # the confidence interval
    high: float
    bounds: tuple[float, float]  # the estimated ends, without sampling error
    rows: int  # of the group, in the auxiliary table


@dataclass(frozen=True, eq=False)
class Disparity(Mapping[Any, Gap]):
    """The result of ``disparity``: for each group, its ``low``, ``high``, ``bounds`` and ``rows``.

    Attributes
    ----------
    metric, level
        As they were asked for.
    unmatched : float
        The share of the auxiliary table that has too few labeled rows like it.
    notices : tuple of str
        What was left out or assumed.
    """

    gaps: dict[Any, Gap]
    metric: str
    level: float
    unmatched: float
    notices: tuple[str, ...]

    def __getitem__(self, group: Any) -> Gap:
        return self.gaps[group]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.gaps)

    def __len__(self) -> int:
        return len(self.gaps)

    def to_frame(self) -> pd.DataFrame:
        """One row for each group."""
        return pd.DataFrame(
            [(gap.rows, gap.low, gap.high, *gap.bounds) for gap in self.values()],
            pd.Index(list(self), name="group"),
            ["rows", "low", "high", "bound_low", "bound_high"],
        )

    def __repr__(self) -> str:
        title = f"{self.metric}, each group less the rest, with {100 * self.level:g}% confidence"
        return "\n".join([title, self.to_frame().round(3).to_string(), *self.notices])


@dataclass(frozen=True, eq=False)
class Side:
    """One table. ``value`` is its 0/1 label or its group; it and ``decision`` may be missing."""

    shared: pd.DataFrame
    value: Array
    weight: Array
    person: Array  # as ``folds.people`` numbers them
    decision: Array | None  # 0 or 1; None if this table does not show it

    def usable(self, name: str, needed: str | None, notices: list[str]) -> "Side":
        """The rows that have a weight, their decision and, if it is ``needed``, their value."""
        keep = self.weight > 0
        for what, cells in (("decision", self.decision), (needed, self.value)):
            if what and cells is not None and (lost := keep & pd.isna(cells)).any():
                notices.append(f"Left out {counted(lost.sum(), name + ' row')} with no {what}.")
                keep = keep & ~lost
                if not keep.any():
                    raise InputError(f"No usable {name} row has a {what}. Fill that column in.")
        decision = None if self.decision is None else self.decision[keep]
        return Side(
            self.shared[keep], self.value[keep], self.weight[keep], self.person[keep], decision
        )


def disparities(
    labeled: Side,
    auxiliary: Side,
    metrics: Sequence[str],
    level: float,
    notices: list[str],
    *,
    large: bool,
) -> dict[str, Disparity]:
    """A result for each of ``METRICS`` named. One table or both must show the decision."""
    if not 0.5 <= number(level, "The level") <= 0.999:
        raise InputError(f"The level must be from 0.5 to 0.999, such as 0.95, not {level!r}.")
    in_labeled, in_auxiliary = labeled.decision is not None, auxiliary.decision is not None
    # Outcomes are often known only for those who were selected. Where the labeled table alone
    # shows the decision, leaving the others out would hide them, so their label stays unknown.
    labeled = labeled.usable("labeled", "label" if in_auxiliary else None, notices)
    auxiliary = auxiliary.usable("auxiliary", "group", notices)
    if unknown := np.isnan(labeled.value).sum():
        notices.append(f"The bounds allow for either label in {counted(unknown, 'row')} with none.")
        labeled = replace(labeled, value=np.nan_to_num(labeled.value, nan=UNKNOWN))
    codes, groups = pd.factorize(auxiliary.value, sort=True)
    if not 2 <= len(groups) <= MOST_GROUPS:
        raise InputError(
            f"The group column has {counted(len(groups), 'value')}, and an audit takes from 2 to "
            f"{MOST_GROUPS}. Name another column, or merge its values into groups."
        )

    sides = labeled, auxiliary
    frame = pd.concat([side.shared for side in sides], ignore_index=True)
    weight = np.concatenate([side.weight / side.weight.mean() for side in sides])
    features = [fit_feature(name, frame[name], weight) for name in frame]
    check_encoded_size(len(frame), features, large=large)
    x = imputed(features, frame)
    decision = np.concatenate(
        [np.zeros(len(side.weight)) if side.decision is None else side.decision for side in sides]
    ).astype(int)
    # A decision that both tables show is one more shared column. Otherwise it splits each cell of
    # its own table in two.
    both = in_labeled and in_auxiliary
    x = np.column_stack([x, 3 * decision]) if both else x
    cell = 2 * np.append(labeled.value, codes).astype(int) + (0 if both else decision)
    person = np.append(-1 - labeled.person, auxiliary.person)
    rows = Pooled(x, person < 0, cell, weight, person)

    def events(
        label: int | None, members: Array, hit: bool, upper: bool
    ) -> tuple[Event, Event | None, Array]:
        on = decision == hit if both else np.ones(len(x), bool)
        e = rows.event(False, 2 * members + (hit and not in_labeled))
        if label is None and in_auxiliary:
            return e, None, on
        labels = [0, 1, UNKNOWN] if label is None else [label, UNKNOWN] if upper else [label]
        return e, rows.event(True, 2 * np.array(labels) + (hit and not in_auxiliary)), on

    unmatched = float(rows.u @ ~rows.covered)
    if unmatched >= 0.005:
        notices.append(
            f"{unmatched:.0%} of the auxiliary table has too few labeled rows like it. The bounds "
            "allow for any labels there, which widens them."
        )
    found, every = {}, np.arange(len(groups))
    for metric in metrics:
        gaps, of_metric = {}, partial(events, METRICS[metric])
        for k, group in enumerate(groups.tolist()):
            own, rest = every[every == k], every[every != k]
            most, high = rows.largest_gap(of_metric, own, rest, level)
            least, low = (0 - end for end in rows.largest_gap(of_metric, rest, own, level))
            least, most = sorted([least, most])  # noise can cross the ends of a narrow range
            gaps[group] = Gap(
                min(low, least), max(high, most), (least, most), int((codes == k).sum())
            )
        found[metric] = Disparity(gaps, metric, level, unmatched, tuple(notices))
    return found
