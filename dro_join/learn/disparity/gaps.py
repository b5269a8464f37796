"""Each group's rate less that of the rest, from typed columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dro_join.arrays import Array, number
from dro_join.errors import InputError
from dro_join.learn.disparity.bounds import Event, Pooled
from dro_join.learn.files.cells import counted
from dro_join.learn.fit.encoding import check_encoded_size, fit_feature, imputed
from dro_join.learn.fit.matching import Match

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


def _usable(rows: pd.DataFrame, name: str, needed: list[str], notices: list[str]) -> pd.DataFrame:
    """The rows that have a weight, any decision that their table shows, and the ``needed``."""
    rows = rows[rows.weight > 0]
    for what in rows.columns.intersection(["decision", *needed]):
        if (lost := rows[what].isna()).all():
            raise InputError(f"No usable {name} row has a {what}. Fill that column in.")
        if lost.any():
            notices.append(f"Left out {counted(lost.sum(), name + ' row')} with no {what}.")
        rows = rows[~lost]
    return rows


def disparities(
    match: Match,
    rows: Sequence[pd.DataFrame],
    metrics: Sequence[str],
    level: float,
    notices: list[str],
) -> dict[str, Disparity]:
    """A result for each of ``METRICS`` named.

    ``rows`` has a frame for each matched table, with its index: the ``weight``, the ``person``, and
    the 0/1 ``label`` or the ``group``. One or both have the 0/1 ``decision``.
    """
    if not 0.5 <= number(level, "The level") <= 0.999:
        raise InputError(f"The level must be from 0.5 to 0.999, such as 0.95, not {level!r}.")
    in_labeled, in_auxiliary = ("decision" in each for each in rows)
    # Outcomes are often known only for those who were selected. Where the labeled table alone
    # shows the decision, leaving the others out would hide them, so their label stays unknown.
    labeled = _usable(rows[0], "labeled", ["label"] if in_auxiliary else [], notices)
    auxiliary = _usable(rows[1], "auxiliary", ["group"], notices)
    if unknown := labeled.label.isna().sum():
        notices.append(f"The bounds allow for either label in {counted(unknown, 'row')} with none.")
    codes, groups = pd.factorize(auxiliary.group, sort=True)
    if not 2 <= len(groups) <= MOST_GROUPS:
        raise InputError(
            f"The group column has {counted(len(groups), 'value')}, and an audit takes from 2 to "
            f"{MOST_GROUPS}. Name another column, or merge its values into groups."
        )

    frame = pd.concat([match.labeled.loc[labeled.index], match.auxiliary.loc[auxiliary.index]])
    weight = np.concatenate([side.weight / side.weight.mean() for side in (labeled, auxiliary)])
    features = [fit_feature(name, frame[name], weight) for name in match.named("shared")]
    check_encoded_size(len(frame), features, large=match.options.large)
    x, decision = imputed(features, frame), pd.concat([labeled, auxiliary]).decision
    decision = decision.fillna(0).to_numpy(dtype=int)
    # A decision that both tables show is one more shared column. Otherwise it splits each cell of
    # its own table in two.
    both = in_labeled and in_auxiliary
    x = np.column_stack([x, 3 * decision]) if both else x
    cell = 2 * np.append(labeled.label.fillna(UNKNOWN), codes).astype(int) + (
        0 if both else decision
    )
    person = np.append(-1 - labeled.person, auxiliary.person)
    pooled = Pooled(x, person < 0, cell, weight, person)

    def events(
        label: int | None, members: Array, hit: bool, upper: bool
    ) -> tuple[Event, Event | None, Array]:
        on = decision == hit if both else np.ones(len(x), bool)
        e = pooled.event(False, 2 * members + (hit and not in_labeled))
        if label is None and in_auxiliary:
            return e, None, on
        labels = [0, 1, UNKNOWN] if label is None else [label, UNKNOWN] if upper else [label]
        return e, pooled.event(True, 2 * np.array(labels) + (hit and not in_auxiliary)), on

    unmatched = float(pooled.u @ ~pooled.covered)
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
            most, high = pooled.largest_gap(of_metric, own, rest, level)
            least, low = (0 - end for end in pooled.largest_gap(of_metric, rest, own, level))
            least, most = sorted([least, most])  # noise can cross the ends of a narrow range
            gaps[group] = Gap(
                min(low, least), max(high, most), (least, most), int((codes == k).sum())
            )
        found[metric] = Disparity(gaps, metric, level, unmatched, tuple(notices))
    return found
