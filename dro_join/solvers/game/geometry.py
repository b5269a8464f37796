"""What the exact pair cost needs to know of a norm and a support.

For a loss that rises with t = w·x + c, a pair's supremum is

    S = sup over x of  f(t) − α_A‖x − xᵢ‖ − α_P‖x − xⱼ‖
      = max over slopes b of  H(b) + b·tⱼ + G(b),
    G(b) = sup over x of  b·w·(x − xⱼ) − α_A‖x − xᵢ‖ − α_P‖x − xⱼ‖,

where tⱼ is t at xⱼ. A geometry supplies the convex function G, and the x that attains it.
"""

from abc import ABC, abstractmethod
from typing import Self

from dro_join.arrays import Array
from dro_join.evidence.witness import Atoms
from dro_join.solvers.game.definition import Game, Point


class PairGains(ABC):
    """Pairs that share w and α. ``score`` is tⱼ and ``d`` is ‖xᵢ − xⱼ‖. Slopes are at least 0."""

    score: Array
    d: Array
    alpha_a: float
    alpha_p: float

    @abstractmethod
    def __getitem__(self, index: Array) -> Self:
        """Some of the pairs."""

    @property
    @abstractmethod
    def rise(self) -> Array:
        """w·(xᵢ − xⱼ)."""

    @abstractmethod
    def gain_at(self, b: Array) -> Array:
        """G(b). The last axes of b are the pairs'."""

    def gain_below(self, b: Array) -> Array:
        """A lower bound on G(b), where that is much cheaper."""
        return self.gain_at(b)

    def gain_above(self, b: Array) -> Array:
        """An upper bound on G(b), where that is much cheaper."""
        return self.gain_at(b)

    @abstractmethod
    def maximum_at(self, b: Array) -> tuple[Array, Array, Array]:
        """G(b)'s maximiser: its t, its transport cost, and its *place*.

        A place has a column for each pair, in terms that only ``Geometry.moved`` need know.
        """


class Geometry(ABC):
    """How pairs of rows look from one θ. A pair takes about ``width`` numbers of memory."""

    width = 1

    def __init__(self, game: Game, theta: Array) -> None:
        self.game, self.theta = game, theta

    @abstractmethod
    def pairs(
        self, sign: float, offset: Array, i: Array, j: Array, d: Array, alpha: Array
    ) -> PairGains:
        """The pairs for t = sign·(θ₁·x + offset), with x centred."""

    @abstractmethod
    def moved(self, atoms: Atoms, sign: float, alpha: Array, place: Array) -> Atoms:
        """The atoms at these places, which came from pairs with this sign and α."""

    def curvature(self, side: int, point: Point, atoms: Atoms, mass: Array) -> Array | None:
        """The Hessian in ``point.vector`` that these maximisers miss by staying put.

        None if they only jump between finitely many points.
        """
        return None
