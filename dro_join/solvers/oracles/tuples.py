"""The oracle over tuples: one row of each table."""

import math

import numpy as np

from dro_join.arrays import Array
from dro_join.monitor import Monitor
from dro_join.problem.rows import Block
from dro_join.problem.transport.blocks import map_blocks
from dro_join.solvers.oracles import tuple_kernels as kernels
from dro_join.solvers.oracles.interface import Candidates, Oracle
from dro_join.solvers.oracles.pairs import BLOCK, PARTS, THREADED_PAIRS, pieces_of
from dro_join.solvers.oracles.shapes import leaders
from dro_join.solvers.presolve.cuts import Cuts
from dro_join.solvers.presolve.game import Game, Point

PER_ROW = 3  # options that a row keeps


class TupleOracle(Oracle):
    """A real label is one more column, of coefficient −1. ``paid`` is (options, members)."""

    def __init__(self, game: Game, side: int, point: Point) -> None:
        super().__init__(game, side, point)
        self.alpha, self.theta = point.prices[side], np.append(point.theta[:-1], -1.0)
        pieces = pieces_of(game.loss, tuple(game.sides[side].c.tolist()))
        self.y = 2.0 * (np.arange(len(pieces.shape)) // game.pieces) - 1
        self.orientation = pieces.orientation
        direction = pieces.orientation * game.loss.sign(self.y)
        self.pieces = np.column_stack([pieces.shape, pieces.steepest, direction])

        labels = {k: table.y[:, None] for k, table in enumerate(game.tables) if table.y is not None}
        kappa = np.array([table.y_cost for table in game.tables])
        self.label = Block(np.array([game.moving]), 1.0, labels, kappa)
        blocks = list(zip(game.blocks, game.frame.centred, strict=True))
        self.paid = np.zeros((len(self.y), len(game.mass)))
        self.paid[:, self._members(0)] -= pieces.constant[:, None]
        if game.loss.real_label:
            blocks.append((self.label, {k: y - game.frame.y_centre for k, y in labels.items()}))
        else:
            for k, y in labels.items():
                flip = self.alpha[k] * kappa[k] if kappa[k] < math.inf else math.inf
                self.paid[:, self._members(k)] += np.where(self.y[:, None] != y.T, flip, 0.0)
        blocks.sort(key=lambda one: one[0].p)
        self.shared = [block for block, _ in blocks if len(block.points) > 1]
        self.parts = self._parts(blocks)

    def _members(self, k: int) -> slice:
        return slice(*self.game.offsets[k : k + 2])

    def _parts(self, blocks: list[tuple[Block, dict[int, Array]]]) -> kernels.Parts:
        game, width = self.game, sum(len(block.columns) for block in self.shared)
        own, values = np.zeros(len(game.mass)), np.zeros((width, len(game.mass)))
        theta, prices = np.empty(width), np.full((width, len(game.tables)), -1.0)
        own[self._members(0)] = self.point.theta[-1]
        planes, lengths, first = [], [], 0
        for block, points in blocks:
            coefficients, end = self.theta[block.columns], first + len(block.columns)
            length, seen = math.hypot(*coefficients), list(points)
            if len(seen) == 1 or block.p == 2:
                own[self._members(block.home)] += points[block.home] @ coefficients
            if len(seen) == 1:
                continue
            for k, x in points.items():
                values[first:end, self._members(k)] = x.T
            # A table that fixes the block has a price that no gain can meet.
            fixes = block.kappa == math.inf
            price = np.where(fixes, 0.0, block.kappa) * self.alpha
            price[fixes] = 2 * (price.sum() + game.loss.lipschitz * length) or 1.0
            theta[first:end], prices[first:end, seen] = coefficients, price[seen]
            if block.p == 2:
                planes.append([first, end, sum(seen) - block.home, block.home])
                lengths.append(length)
            first = end
        listed = np.array(planes, dtype=np.int64).reshape(-1, 4)
        return kernels.Parts(own, values, theta, prices, listed, np.array(lengths, dtype=float))

    def separate(
        self, potentials: Array, margin: float, monitor: Monitor
    ) -> tuple[Array, Candidates]:
        game, paid = self.game, self.paid + potentials
        parts = PARTS if game.tuples >= THREADED_PAIRS else 1

        def work(part: slice) -> Array:
            lists = leaders(len(game.mass), PER_ROW, margin)
            for start in range(part.start * BLOCK, game.tuples, parts * BLOCK):
                monitor.check()
                stop = min(start + BLOCK, game.tuples)
                kernels.sweep(lists, self.parts, game.offsets, start, stop, self.pieces, paid)
            return lists

        lists = np.hstack(list(map_blocks(work, parts, 1, 1)))
        best = np.argsort(-lists[:, :, :1], axis=1, kind="stable")[:, :PER_ROW]
        lists = np.take_along_axis(lists, best, axis=1)
        excess, number, option, hint = lists[lists[:, :, 1] >= 0].T
        number, option = number.astype(np.int64), option.astype(np.int64)
        once = np.unique(number * len(paid) + option, return_index=True)[1]
        rows = np.column_stack(np.unravel_index(number, np.diff(game.offsets)))
        return lists[self._members(0), 0, 0], Candidates(rows, option, excess, hint)[once]

    def maximisers(self, rows: Array, option: Array, hint: Array) -> Cuts:
        game, label = self.game, self.label
        members, pieces = rows + game.offsets[:-1], self.pieces[option]
        found = kernels.locate(self.parts, np.ascontiguousarray(members), pieces, np.array(hint))
        move, first = np.zeros((len(rows), game.moving)), 0
        y = (
            label.points[label.home][rows[:, label.home], 0]
            if game.loss.real_label
            else self.y[option]
        )
        for block in self.shared:
            points = np.zeros((len(game.tables), len(rows), len(block.columns)))
            for k, x in block.points.items():
                points[k] = x[rows[:, k]]
            if block.p == 2:
                span = points[sum(block.points) - block.home] - points[block.home]
                theta = self.theta[block.columns]
                axis, (share, x) = (
                    theta / (math.hypot(*theta) or 1.0),
                    found[:, first : first + 2].T,
                )
                shift = pieces[:, 2] * x - share * (span @ axis)
                move[:, block.columns] = share[:, None] * span + shift[:, None] * axis
                first += 2
                continue
            chosen = found[:, first : first + len(block.columns)].astype(np.int64)
            at = np.take_along_axis(points, chosen[None], axis=0)[0]
            if block is label:
                y = at[:, 0]
            else:
                move[:, block.columns] = at - points[block.home]
            first += len(block.columns)
        return Cuts.of(game, self.side, rows, option, y, move)

    def hints(self, option: Array, t: Array) -> Array:
        return np.asarray(self.orientation[option] * t)
