"""Two tables in the paper's pattern, which the oracles for pairs solve faster."""

from dataclasses import dataclass, replace

import numpy as np

from dro_join.arrays import Array, assign, frozen
from dro_join.evidence.points import Points, PointWitness
from dro_join.evidence.witness import Side, Task
from dro_join.monitor import Monitor
from dro_join.problem.formulations import Exact
from dro_join.problem.inputs import Auxiliary, Labeled
from dro_join.problem.many.balls import feasible_plan
from dro_join.problem.many.problem import MultiJoinProblem
from dro_join.problem.model import Model
from dro_join.problem.problems import JoinProblem
from dro_join.problem.rates import Flow
from dro_join.solvers.interface import Evidence
from dro_join.solvers.many.presolve import points_of
from dro_join.solvers.presolve.cuts import Cuts
from dro_join.solvers.presolve.game import Game
from dro_join.solvers.presolve.two_tables import presolve
from dro_join.solvers.record import GameRecord


@dataclass(frozen=True, eq=False)
class PaperPattern:
    """A ``problem`` as a ``join``, which has these of its ``tables`` and ``columns``, in order."""

    problem: MultiJoinProblem
    join: JoinProblem
    tables: list[int]
    columns: Array

    @classmethod
    def of(cls, problem: MultiJoinProblem) -> "PaperPattern | None":
        """If one table has (x, a) and the other (x, y), and moving x costs both 1."""
        rows, label = problem.rows, problem.rows.label
        if len(rows.shape) != 2 or len(label.points) != 1:
            return None
        order = left, right = [1 - label.home, label.home]
        x, *a = blocks = sorted(rows.blocks, key=lambda block: -len(block.points))
        one_class = not problem.loss.real_label and not np.ptp(label.points[right])
        if (x.kappa != 1).any() or [[*one.points] for one in a] not in ([], [[left]]) or one_class:
            return None
        columns, limits = np.concatenate([block.columns for block in blocks]), problem.constraints
        join = JoinProblem(
            Auxiliary(
                x.points[left],
                a[0].points[left] if a else None,
                radius=problem.tables[left].radius,
                kappa=a[0].kappa[left] if a else 1.0,
                weights=rows.merged[left].mass,
                norm=problem.norm,
            ),
            Labeled(
                x.points[right],
                label.points[right],
                radius=problem.tables[right].radius,
                kappa=label.kappa[right],
                weights=rows.merged[right].mass,
            ),
            norm=problem.norm,
            fit_intercept=problem.fit_intercept,
            loss=problem.loss,
            l1=problem.l1,
            l2=problem.l2,
            constraints=limits and replace(limits, A=limits.A[:, columns]),
        )
        assign(join, rows=rows.known.get("pairs") or rows.known.setdefault("pairs", join.rows))
        return cls(problem, join, order, columns)

    def model(self, model: Model) -> Model:
        """The problem's model as the join's."""
        return Model(model.theta[self.columns], model.intercept)

    def alpha(self, alpha: tuple[float, ...]) -> tuple[float, ...]:
        """The problem's α as the join's, or the reverse."""
        return tuple(float(alpha[k]) for k in self.tables)

    def points(self, game: Game, cuts: Cuts) -> Points:
        """The join's atoms as the problem's."""
        own, merged = points_of(game, cuts), self.join.rows.merged
        rows = [np.argsort(merged[k].index)[own.rows[:, k]] for k in self.tables]
        return Points(np.column_stack(rows), own.z[:, np.argsort(self.columns)], own.y)

    def side(self, alpha: tuple[float, ...], potentials: Array) -> Side:
        """The join's α and both of its potentials, as the problem's evidence."""
        last = self.tables[1]
        beta = np.split(potentials, [self.join.rows.n_a])[last][self.join.rows.merged[last].index]
        return Side(self.alpha(alpha), beta=frozen(beta))


class PairRecord(GameRecord):
    """The join's record, which answers in the problem's terms."""

    def __init__(
        self, pattern: PaperPattern, model: Model | None, task: Task | None, monitor: Monitor
    ) -> None:
        join, self.pattern, alpha = pattern.join, pattern, task and task.alpha

        def flow() -> Flow:
            plan = join.rows.closest(monitor)[0]
            if not alpha and join.rows.mean_distance(plan) > sum(join.radii):
                feasible_plan(pattern.problem, monitor)  # which names the tables at odds
            return Flow.unflipped(join, plan)

        own = Task(alpha=(pattern.alpha(alpha[0]),)) if alpha else None
        branch = presolve(join, Exact(), model and pattern.model(model), own)[""]
        game = replace(branch.game, grain=pattern.problem.rows.grain)
        super().__init__(replace(branch, game=game), flow, "exact", None, monitor)

    def answer(self) -> tuple[Model, Array]:
        (model, alpha), pattern = super().answer(), self.pattern
        theta = model.theta[np.argsort(pattern.columns)]
        return Model(theta, model.intercept), alpha[:, pattern.tables]

    def evidence(self) -> Evidence:
        best, pattern, witness = self.best, self.pattern, None
        if self.dual is not None:
            own = self.dual.sides[0][np.flatnonzero(self.dual.sides[0].mass > 0)]
            ridge, mu = self.dual.ridge[np.argsort(pattern.columns)], self.dual.mu
            witness = (
                PointWitness.of(
                    pattern.points(self.game, own.cuts), own.mass, own.slope, ridge, mu
                ),
            )
        side = pattern.side(tuple(best.point.prices[0]), best.potentials[0])
        return Evidence(self.answer()[0], (side,), witness)
