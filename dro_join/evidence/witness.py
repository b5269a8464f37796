"""What a solver hands to the checker: prices for the upper bound, a witness for the lower."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dro_join.arrays import Array, assign, finite_array
from dro_join.errors import InputError

METRICS = ("log_probability", "true_positive_rate")


@dataclass(frozen=True, eq=False)
class Side:
    """One side's upper-bound evidence: (α_A, α_P), (γ₀, γ₁), and β′ unless the plan is fixed.

    Many tables have an α for each, and ``beta`` holds those of all but the first, end to end.

    "exact" under a norm other than 1 or 2 also has ``splits``, of shape (n_A, n_P, 2, m₁): each
    pair's q₁ for the line of the loss that falls with the score, then for the one that rises.
    """

    alpha: tuple[float, ...]
    gamma: tuple[float, float] = (0.0, 0.0)
    beta: Array | None = None
    splits: Array | None = None


@dataclass(frozen=True)
class Task:
    """A question about a given model: its objective, or one ``sign`` of an audit's ``metric``.

    With ``alpha``, one pair for each side, α is given too.
    """

    metric: str = "loss"
    sign: int = 1
    alpha: tuple[tuple[float, ...], ...] | None = None


@dataclass(frozen=True, eq=False)
class Atoms:
    """Points (x, a, y), each reached from auxiliary row ``i`` and labeled row ``j``.

    x = xⱼ + ``move``, of shape (atoms, m₁); in a branch x is the branch's end and ``move`` is None.
    In a join ``group`` is 0 and a is aᵢ, plus ``a_move`` if a can move within a support. In a fair
    problem a is ``group``.
    """

    i: Array
    j: Array
    group: Array
    y: Array
    move: Array | None = None
    a_move: Array | None = None

    @property
    def rows(self) -> tuple[Array, Array]:
        """Each atom's row in each table, in the order of α and of the radii."""
        return self.i, self.j

    @classmethod
    def in_cells(cls, i: Array, j: Array, cell: Array) -> "Atoms":
        return cls(i, j, cell >> 1, 2.0 * (cell & 1) - 1)

    def __len__(self) -> int:
        return len(self.i)

    def __getitem__(self, index: Array | slice) -> "Atoms":
        return Atoms(**{name: getattr(self, name)[index] for name in self._present})

    def __add__(self, other: "Atoms") -> "Atoms":
        return Atoms.joined([self, other])

    @staticmethod
    def joined(parts: Sequence["Atoms"]) -> "Atoms":
        names = parts[0]._present
        return Atoms(**{n: np.concatenate([getattr(part, n) for part in parts]) for n in names})

    @property
    def _present(self) -> list[str]:
        return [name for name, value in vars(self).items() if value is not None]

    @property
    def moves(self) -> Array | None:
        """``move``, then any ``a_move``, side by side."""
        if self.move is None or self.a_move is None:
            return self.move
        return np.hstack([self.move, self.a_move])

    @property
    def cell(self) -> Array:
        """The option taken, as 2·group + 1[y = +1]."""
        return np.asarray(2 * self.group + (self.y > 0))


@dataclass(frozen=True, eq=False)
class Witness:
    """One side's lower-bound evidence: atoms, masses w, slopes b, and the side's weight λ.

    The first side also has the multipliers that all share: ``ridge``, the part of g that λ₂ pays
    for, and ``mu``, one for each constraint on θ, positive at its upper limit. None stands for 0.
    """

    atoms: Atoms
    mass: Array
    slope: Array
    weight: float = 1.0
    ridge: Array | None = None
    mu: Array | None = None

    @property
    def shared(self) -> dict[str, Any]:
        """``ridge`` and ``mu`` by name, where there are any."""
        both = {"ridge": self.ridge, "mu": self.mu}
        return {name: value for name, value in both.items() if value is not None}

    def __getitem__(self, index: Array) -> "Witness":
        return replace(
            self, atoms=self.atoms[index], mass=self.mass[index], slope=self.slope[index]
        )


@dataclass(frozen=True, eq=False)
class Hints:
    """The ``entries`` of an answer's hints, as docs/format.md lists them.

    They serve only the very objects in ``found_for``: a problem, a formulation, a task and a
    witness. An answer in which one has been replaced gets new hints.
    """

    entries: dict[str, Any]
    found_for: tuple[Any, ...]

    def serve(self, *objects: Any) -> bool:
        return all(own is other for own, other in zip(self.found_for, objects, strict=True))


@dataclass(frozen=True, eq=False)
class SparseWitness:
    """A point of the dual problem, with one entry for each row of positive weight.

    ``slopes`` is b for the logistic loss and u otherwise. ``flips`` is φ, the share of each row
    whose label the adversary flips; it is zero for regression.
    """

    slopes: Array
    flips: Array

    def __post_init__(self) -> None:
        slopes = finite_array(self.slopes, "The witness's slopes")
        flips = finite_array(self.flips, "The witness's flips")
        if slopes.ndim != 1 or flips.shape != slopes.shape:
            raise InputError(
                f"The witness's slopes and flips must be vectors of one length, not of shapes "
                f"{slopes.shape} and {flips.shape}. Solve the problem again."
            )
        assign(self, slopes=slopes, flips=flips)
