"""Two files as one table, in their own cells."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dro_join.arrays import Array, norm
from dro_join.learn.files.cells import counted, listed, name_key, tidy, value_key
from dro_join.learn.files.reading import Table
from dro_join.learn.fit.encoding import fit_feature, imputed
from dro_join.learn.fit.matching import Match
from dro_join.learn.fusion.pairs import draw_donors, pair_rows

SIDES = ("labeled", "auxiliary")
OWN_COLUMNS = ("labeled_row", "auxiliary_row", "pair_weight", "pair_distance")


@dataclass(frozen=True, eq=False)
class Fused:
    """The joined table as text, and notices of how it was made."""

    header: list[str]
    rows: list[list[str]]
    notices: list[str]


def fuse_tables(
    tables: tuple[Table, Table],
    match: Match,
    *,
    recipient: str = "labeled",
    nearest: bool = False,
    one_donor: bool = False,
    seed: int = 0,
    large: bool = False,
) -> Fused:
    """Pair the rows of two files by their shared columns, and set their cells side by side.

    Parameters
    ----------
    tables, match
        The labeled and the auxiliary file, and their matched columns.
    recipient : "labeled" or "auxiliary"
        The file whose rows are given donors from the other. The result is in its order.
    nearest, large : bool
        As in ``pair_rows``.
    one_donor : bool
        Draw one donor for each recipient. A recipient that cannot be paired keeps its row.
    seed : int
        For that draw, and for the order of tied rows.

    Returns
    -------
    Fused
        ``OWN_COLUMNS``, then every column of each file.
    """
    shared, (taker, giver) = match.named("shared"), (0, 1) if recipient == SIDES[0] else (1, 0)
    frames, weights, notices = [], [], []
    for table, frame, weight in zip(
        tables,
        (match.labeled, match.auxiliary),
        (match.labeled_weight, match.auxiliary_weight),
        strict=True,
    ):
        frames.append(frame.loc[weight > 0, shared])
        weights.append(weight[weight > 0])
        if unweighted := int((weight == 0).sum()):
            notices.append(f"{table.path}: {counted(unweighted, 'row')} of weight 0 had no pair.")
    both, every = pd.concat(frames), np.concatenate(weights)
    features = [fit_feature(name, both[name], every) for name in shared]
    x = [imputed(features, frame) for frame in frames]

    rng = np.random.default_rng(seed)
    plan = pair_rows(
        (x[taker], x[giver]), (weights[taker], weights[giver]), rng, nearest=nearest, large=large
    )
    plan = draw_donors(plan, rng) if one_donor else plan
    distance = norm(x[taker][plan.i] - x[giver][plan.j], 2.0)
    notices.append(
        f"Paired on {listed(shared, 20)}, at a mean distance of "
        f"{np.average(distance, weights=plan.mass):.3g}, using {len(np.unique(plan.j)):,} of the "
        f"{len(tables[giver]):,} rows of {tables[giver].path}. A pair is two similar rows, not one "
        "person: the files cannot show how their own columns are related, given the shared ones."
    )

    # The frames' indices are positions in the files, and −1 stands for no row.
    pairs = pd.DataFrame(
        {
            SIDES[taker]: frames[taker].index[plan.i],
            SIDES[giver]: frames[giver].index[plan.j],
            "weight": [f"{value:.12g}" for value in plan.mass],
            "distance": [f"{value:.6g}" for value in distance],
        }
    )
    if one_donor:
        pairs = pairs.set_index(recipient).reindex(range(len(tables[taker]))).reset_index()
        pairs = pairs.fillna({SIDES[giver]: -1, "weight": "0", "distance": ""})
    left, right = (
        _texts(table)[pairs[side].to_numpy(dtype=int)]
        for side, table in zip(SIDES, tables, strict=True)
    )
    figures = pairs[["weight", "distance"]].to_numpy(dtype=object)
    rows = np.hstack([left[:, :1], right[:, :1], figures, left[:, 1:], right[:, 1:]])
    return Fused(_header(tables), rows.tolist(), notices)


def _texts(table: Table) -> Array:
    """Each row's number, from 1, and its cells as text; then a blank row."""
    texts = np.full((len(table) + 1, len(table.names) + 1), "", dtype=object)
    texts[:-1, 0] = [str(k + 1) for k in range(len(table))]
    for k, name in enumerate(table.names, 1):
        column = table[name]
        cells = list(column.content)
        if column.is_labelled:  # CSV has no place for value labels, and bare codes would lose them
            cells = [column.value_labels.get(value_key(cell), cell) for cell in cells]
        texts[:-1, k] = [cell if isinstance(cell, str) else tidy(cell) for cell in cells]
    return texts


def _header(tables: tuple[Table, Table]) -> list[str]:
    """The files' own names, after their side's name wherever they would occur twice."""
    uses = Counter(map(name_key, (*OWN_COLUMNS, *tables[0].names, *tables[1].names)))
    header, taken = list(OWN_COLUMNS), set(uses)
    for side, table in zip(SIDES, tables, strict=True):
        for name in table.names:
            written = name
            while uses[name_key(name)] > 1 and name_key(written) in taken:
                written = f"{side}_{written}"
            taken.add(name_key(written))
            header.append(written)
    return header
