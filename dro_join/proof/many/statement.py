"""What is to be proved: a problem on any number of tables, as plain arrays.

A point is (1, z, y), and a model θ = (θ₀, θ) weighs all but the last of those entries.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arithmetic import Array, rational
from ..cone import ZERO
from ..elementary import exact_norm
from ..losses import LossBounds
from ..reading import insist
from ..statement import Limits, Table


class Block(NamedTuple):
    """Entries of a point that move as one: a column, or several that at most two tables have.

    Table k has the distinct rows ``points[k]``, and pays ``kappa[k]``·‖move‖₂. Any table that fixes
    the block has no entry in ``kappa``, and is its ``home``. The home comes first in both.
    """

    columns: Array
    points: dict[int, Array]
    kappa: dict[int, Fraction]
    home: int

    @property
    def moves(self) -> bool:
        return self.home in self.kappa

    def price(self, alpha: Sequence[Fraction]) -> Fraction:
        """κ·α."""
        return sum((kappa * alpha[k] for k, kappa in self.kappa.items()), ZERO)


def blocks_of(
    tables: Sequence[Table],
    kappas: Sequence[Mapping[str, float]],
    label: str,
    p: float,
    *,
    flips: bool,
) -> list[Block]:
    """The features' blocks in order of first appearance, then the label's.

    ``kappas`` has each table's columns, in order. A label that ``flips`` moves by 2 when it does.
    """
    features = [name for name in dict.fromkeys(n for own in kappas for n in own) if name != label]
    groups: dict[object, dict[str, int]] = {}
    for column, name in enumerate([*features, label], start=1):
        seen_by = tuple(name in own for own in kappas)
        groups.setdefault(name if p == 1 or name == label else seen_by, {})[name] = column
    blocks = []
    for group in groups.values():
        first = next(iter(group))
        kappa = {k: own[first] for k, own in enumerate(kappas) if first in own}
        insist(
            [kappas[k][name] == kappa[k] for k in kappa for name in group],
            "a block's kappas differ",
        )
        insist(len(group) == 1 or len(kappa) <= 2, "a block of the 2-norm is in over two tables")
        insist([*kappa.values()].count(math.inf) <= 1, "two tables fix one column")
        order = sorted(kappa, key=lambda k: -kappa[k])
        points = {k: tables[k].x[:, [[*kappas[k]].index(name) for name in group]] for k in order}
        unit = 2 if flips and first == label else 1
        finite = {k: rational(kappa[k]) / unit for k in order if kappa[k] < math.inf}
        blocks.append(Block(np.array([*group.values()]), points, finite, order[0]))
    return blocks


@dataclass(frozen=True, eq=False)
class ManyTables:
    """``blocks`` hold the features. A class ``label`` is ±1, so its κ is half a flip's."""

    tables: tuple[Table, ...]
    radii: tuple[float, ...]
    blocks: tuple[Block, ...]
    label: Block
    loss: LossBounds
    intercept: bool
    limits: Limits
    l1: float
    l2: float

    @property
    def real_label(self) -> bool:
        return self.loss.real_label

    @cached_property
    def free(self) -> Array:
        """Which entries of θ may be other than 0."""
        return np.append(self.intercept, np.ones(self.label.columns[0] - 1, dtype=bool))

    @property
    def shape(self) -> list[int]:
        return [len(table.x) for table in self.tables]

    @property
    def scored(self) -> tuple[Block, ...]:
        """The blocks that the loss's argument is linear in. A real label's coefficient is −1."""
        return (*self.blocks, self.label) if self.real_label else self.blocks

    def cone(self, theta: Array, *, inside: bool) -> list[tuple[Block, Fraction]]:
        """Each block that moves, with the L‖θ_B‖ that its κ·α must reach.

        That is rounded so that the set of α is ``inside`` the true cone, or else holds it.
        """
        slopes, theta = self.loss.outer if inside else self.loss.inner, np.append(theta, -1.0)
        lipschitz, found = rational(max(-slopes[0], slopes[1])), []
        for block in (block for block in self.scored if block.moves):
            below, above = exact_norm(theta[block.columns], 2)
            found.append((block, lipschitz * (above if inside else below)))
        return found

    def raised(self, theta: Array, given: Sequence[float]) -> tuple[Fraction, ...]:
        """α itself if it is in the cone, and otherwise a point of the cone above it."""
        alpha = [max(rational(entry), ZERO) for entry in given]
        for block, least in self.cone(theta, inside=True):
            short = max(least - block.price(alpha), ZERO) / sum(block.kappa.values())
            for k in block.kappa:
                alpha[k] += short
        return tuple(alpha)
