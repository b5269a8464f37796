"""What an oracle is: at a point, it finds the objective and the most violated atoms."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from dro_join.arrays import Array
from dro_join.monitor import Monitor
from dro_join.solvers.presolve.cuts import Columns, Cuts
from dro_join.solvers.presolve.game import Game, Point


@dataclass(frozen=True, eq=False)
class Candidates(Columns):
    """Options of tuples of rows, each with the ``excess`` of its best atom over the potentials.

    ``hint`` is what ``Oracle.maximisers`` needs to find that atom again.
    """

    rows: Array
    option: Array
    excess: Array
    hint: Array


@dataclass(frozen=True, eq=False)
class Response:
    """How maximisers move with z = (θ, α), at fixed slopes b of the loss.

    With w = ∂t/∂x and J = c·b·δw − Σₖ δαₖ·(the gradient of the distance to row k), a maximiser
    moves by M·J, for a positive semidefinite M. The atoms at the positions ``index`` move. For them

        J·M·J = Σ over terms of weight·(row·δz)²  +  scale·δθᵀ·shared·δθ,
        w·M·J = pull·δz,    and    w·M·w = give.

    ``weights`` has the shape (terms, atoms) and ``rows`` (terms, atoms, z). In these δz holds only
    the tables' α, after the first ``Game.moving`` entries of θ if the model is a variable.
    """

    index: Array
    weights: Array
    rows: Array
    pull: Array
    give: Array
    scale: Array
    shared: Array


class Oracle(ABC):
    """One side of a game, at one point."""

    def __init__(self, game: Game, side: int, point: Point) -> None:
        self.game, self.side, self.point = game, side, point

    @abstractmethod
    def separate(
        self, potentials: Array, margin: float, monitor: Monitor
    ) -> tuple[Array, Candidates]:
        """The largest excess in each class of the first marginal, but at least −``margin``; and
        the few options of each class of each marginal whose excess is largest and above that."""

    @abstractmethod
    def maximisers(self, rows: Array, option: Array, hint: Array) -> Cuts:
        """The best atoms of these options."""

    @property
    def smooth(self) -> bool:
        """Whether maximisers move smoothly with the point."""
        return False

    def hints(self, option: Array, t: Array) -> Array:
        """Hints for the maximisers of these options at which the loss has about the argument t."""
        return t

    def response(self, cuts: Cuts, slope: Array, index: Array) -> Response:
        """How the maximisers at these positions move, if the oracle is ``smooth``."""
        raise NotImplementedError
