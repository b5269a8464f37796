"""The evidence for many tables."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dro_join.arrays import Array
from dro_join.evidence.witness import Side, Witness

UNPRICED = 1e-6  # a table with a smaller share of α·r does not bind


@dataclass(frozen=True, eq=False)
class Points:
    """Points with the features ``z`` (atoms, columns) and the label ``y`` (atoms,).

    ``rows``, of shape (atoms, tables), has the distinct row of each table that each comes from.
    """

    rows: Array
    z: Array
    y: Array

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, index: Array) -> "Points":
        return Points(self.rows[index], self.z[index], self.y[index])


@dataclass(frozen=True, eq=False)
class PointWitness(Witness):
    """A ``Witness`` whose atoms are ``Points``."""

    atoms: Points  # type: ignore[assignment]

    @classmethod
    def of(
        cls, atoms: Points, mass: Array, slope: Array, ridge: Array, mu: Array
    ) -> "PointWitness":
        return cls(atoms, mass, slope, 1.0, *(one if one.any() else None for one in (ridge, mu)))


@dataclass(frozen=True, eq=False)
class Meeting:
    """A ``plan``, what it has ``spent`` of each radius, and any ``prices`` that show it is best."""

    plan: PointWitness
    spent: Array
    prices: Side | None

    def distance(self, proportions: Sequence[float] | Array) -> float:
        """The least sum of radii, in these proportions, that holds the plan."""
        paying = np.flatnonzero(self.spent)
        with np.errstate(divide="ignore"):
            return float((self.spent[paying] / np.take(proportions, paying)).max(initial=0.0))

    def binding(self, proportions: Sequence[float]) -> Array:
        """Which tables have a price, and so keep that sum from being less."""
        assert self.prices is not None
        alpha, rho = np.array(self.prices.alpha), np.array(proportions)
        share = alpha * np.where(rho > 0, rho, 1.0)
        return np.asarray(share > UNPRICED * share.max())


def farthest(kappa: Array, gain: Array, spare: Array) -> Array:
    """How far to move each block, so as to gain the most with the ``spare`` radii.

    It maximises gain·far subject to far·kappa ≤ spare, for kappa of shape (blocks, tables). By
    duality that is also the least α·spare over the cone kappa·α ≥ gain.
    """
    from scipy.optimize import linprog

    spare, kappa = np.maximum(spare, 0.0), np.reshape(kappa, (len(gain), len(spare)))
    with np.errstate(divide="ignore", invalid="ignore"):  # each block alone sets its unit
        alone = np.where(kappa > 0, spare / kappa, np.inf).min(axis=-1, initial=np.inf)
    if not (len(gain) and (worth := gain * alone).any()):
        return np.zeros(len(gain))
    usage = (alone[:, None] * kappa / np.where(spare > 0, spare, 1.0)).T
    share = np.ones(1)
    if len(gain) > 1:
        share = linprog(-worth / worth.max(), usage, np.ones(len(spare)), bounds=(0, 1)).x.clip(0)
    return np.asarray(alone * share / max((usage @ share).max(), 1.0))
