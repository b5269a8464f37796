"""From two tables to pairs of their rows, with an account of how alike the pairs are."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dro_join.arrays import Array
from dro_join.display import shortened
from dro_join.errors import InputError
from dro_join.learn.files.cells import counted, listed
from dro_join.learn.files.columns import Table
from dro_join.learn.fit.encoding import Feature, check_encoded_size, fit_feature, imputed
from dro_join.learn.fit.identifiers import is_identifier, is_named_weight
from dro_join.learn.fit.matching import match_shared
from dro_join.learn.fit.roles import Roles
from dro_join.learn.fusion.donors import is_category, is_filled, shifted, unasked
from dro_join.learn.fusion.pairs import Rows, draw_donors, pair_rows
from dro_join.problem.transport.blocks import pair_distances

SIDES = ("labeled", "auxiliary")


@dataclass(frozen=True, kw_only=True)
class Fusion:
    """How to pair. Each field is the flag of ``dro-join fuse`` that has its name."""

    recipient: str
    pairing: str | None
    within: Sequence[str]
    donate: Sequence[str]
    one_donor: bool
    seed: int
    large: bool


@dataclass(frozen=True, eq=False)
class Deck:
    """A file's rows that can be paired. The index of ``shared`` is their positions in the file."""

    table: Table
    shared: pd.DataFrame
    weight: Array

    def without(self, rows: Array, why: str, notices: list[str]) -> "Deck":
        if rows.all():
            raise InputError(f"Nothing can be paired: every row of {self.table.path} has {why}.")
        if rows.any():
            notices.append(
                f"{self.table.path}: {counted(rows.sum(), 'row')} with {why} had no pair."
            )
        return Deck(self.table, self.shared[~rows], self.weight[~rows])


def pair_tables(
    tables: tuple[Table, Table], roles: Roles, how: Fusion
) -> tuple[pd.DataFrame, list[str]]:
    """The pairs in the recipients' order, and notices of how they were made.

    A pair has a position in each of ``SIDES``, a weight and a distance. With one donor, every
    recipient has a line, and the position −1 stands for no donor.
    """
    spelled = [[table[name].name for table in tables] for name in how.within]  # both must have it
    within = list(dict.fromkeys(name for _, name in spelled))
    shared = roles.shared and [*roles.shared, *within]
    match = match_shared(
        *tables, replace(roles, shared=shared, categorical=[*roles.categorical, *within])
    )
    match.check_codes()
    names, notices = match.named("shared"), list(match.notices)
    if unusable := [name for name in within if name not in names]:
        raise InputError(f"--within {unusable[0]} is not paired on. List it in --shared.")
    decks = [
        Deck(table, frame[names], weight).without(weight == 0, "weight 0", notices)
        for table, frame, weight in (
            (tables[0], match.labeled, match.labeled_weight),
            (tables[1], match.auxiliary, match.auxiliary_weight),
        )
    ]
    order = 1 if how.recipient == SIDES[0] else -1
    (takers, givers), sides = decks[::order], SIDES[::order]

    unwanted = [*names, *roles.ignore, roles.labeled_weight, roles.auxiliary_weight]
    gifts = _gifts(givers.table, how.donate, [name for name in unwanted if name])
    if gifts:
        filled = np.array(list(gifts.values()))[:, givers.shared.index]
        some = np.asarray(filled.any(axis=0))
        gives = (
            np.asarray(filled.all(axis=0)) if how.donate else some | unasked(givers.shared, some)
        )
        givers = givers.without(~gives, f"nothing to give in {listed(gifts)}", notices)
    if within:
        own, theirs = (pd.MultiIndex.from_frame(deck.shared[within]) for deck in (takers, givers))
        alone = ~own.isin(theirs) | takers.shared[within].isna().any(axis=1).to_numpy()
        takers = takers.without(alone, f"no donor of the same {listed(within)}", notices)

    pairs = _pairs(takers, givers, within, how, notices)
    notices += _account(takers, givers, pairs, gifts)
    pairs[sides[0]], pairs[sides[1]] = takers.shared.index[pairs.i], givers.shared.index[pairs.j]
    if how.one_donor:
        pairs = pairs.set_index(sides[0]).reindex(range(len(takers.table))).reset_index()
    return pairs.fillna({sides[1]: -1, "weight": 0.0}), notices


def _gifts(table: Table, donate: Sequence[str], unwanted: Sequence[str]) -> dict[str, Array]:
    """The columns that donors give, each with whether every row of the file has a value there."""
    columns = [table[name] for name in donate]
    skipped = set(map(table.options.key, unwanted))
    columns = columns or [
        column
        for key, column in table.columns.items()
        if key not in skipped and column.missing_share < 1
        if not (column.is_dates or is_named_weight(column.name) or is_identifier([column]))
    ]
    return {column.name: is_filled(column) for column in columns}


def _pairs(
    takers: Deck, givers: Deck, within: list[str], how: Fusion, notices: list[str]
) -> pd.DataFrame:
    """Rows i and j of the two decks, with their weight and distance, one class at a time."""
    frames, weights = (takers.shared, givers.shared), (takers.weight, givers.weight)
    both = pd.concat(frames, ignore_index=True)
    names = [name for name in both if name not in within] or within[:1]
    features = [fit_feature(name, both[name], np.concatenate(weights)) for name in names]
    check_encoded_size(len(both), features, large=how.large)
    transport = how.pairing != "nearest"
    if how.pairing is None and (differing := shifted(features, frames, weights)):
        transport = False
        notices.append(
            f"Shift detected: the files differ in {listed(differing)}, so each recipient takes its "
            "nearest donors. To use every donor all the same, give --pairing transport."
        )
    rng, found = np.random.default_rng(how.seed), []
    for members in both.groupby(within or np.zeros(len(both))).indices.values():
        i, j = (
            members[members < len(frames[0])],
            members[members >= len(frames[0])] - len(frames[0]),
        )
        if len(i):
            left, right = _rows(takers, i, features), _rows(givers, j, features)
            plan = pair_rows(left, right, rng, transport=transport, large=how.large)
            plan = draw_donors(plan, rng) if how.one_donor else plan
            distance = pair_distances(left.x, right.x, left.site[plan.i], right.site[plan.j], 2.0)
            found.append((i[plan.i], j[plan.j], plan.mass, distance))
    columns = map(np.concatenate, zip(*found, strict=True))
    pairs = pd.DataFrame(dict(zip(("i", "j", "weight", "distance"), columns, strict=True)))
    return pairs.sort_values(["i", "j"], ignore_index=True)


def _rows(deck: Deck, rows: Array, features: list[Feature]) -> Rows:
    """Those rows of the deck, each distinct one encoded once."""
    frame = deck.shared.iloc[rows]
    site = frame.groupby(list(frame), dropna=False).ngroup().to_numpy()
    first = np.unique(site, return_index=True)[1]
    return Rows(imputed(features, frame.iloc[first]), site, deck.weight[rows])


def _account(takers: Deck, givers: Deck, pairs: pd.DataFrame, gifts: dict[str, Array]) -> list[str]:
    """Notices of how the rows of a pair differ, and of the blanks that donors gave."""
    weight, differences = pairs.weight.to_numpy(), []
    for name in takers.shared:
        own, theirs = (
            takers.shared[name].to_numpy()[pairs.i],
            givers.shared[name].to_numpy()[pairs.j],
        )
        if not (known := pd.notna(own) & pd.notna(theirs)).any():
            continue
        own, theirs = own[known], theirs[known]
        if is_category(pd.concat([takers.shared[name], givers.shared[name]])):
            share = np.average(own != theirs, weights=weight[known])
            differences.append(f"{name!r} differs in {(own != theirs).sum():,} ({share:.0%})")
        else:
            mean = np.average(np.abs(own - theirs), weights=weight[known])
            differences.append(f"{name!r} differs by {float(f'{mean:.3g}'):,g} on average")
    notices = [
        f"Paired on {listed(takers.shared, 20)}, at a mean distance of "
        f"{np.average(pairs.distance, weights=weight):.3g}, using {pairs.j.nunique():,} of the "
        f"{len(givers.table):,} rows of {givers.table.path}. A pair is two similar rows, not one "
        "person: the files cannot show how their own columns are related, given the shared ones.",
        f"Of {counted(len(pairs), 'pair')}, {'; '.join(differences)}. To keep a category the same, "
        "name it in --within.",
    ]
    blanks = {name: (~filled[givers.shared.index[pairs.j]]).sum() for name, filled in gifts.items()}
    if gaps := [f"{name!r} {count:,}" for name, count in blanks.items() if count]:
        notices.append(
            f"Some donors gave a blank: {shortened(gaps)}. To use only donors that have certain "
            "columns, name those in --donate."
        )
    return notices
