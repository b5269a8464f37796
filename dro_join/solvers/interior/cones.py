"""A product of second-order cones, with Nesterov–Todd scaling. A half-line is one of size 1."""

import numpy as np

from dro_join.arrays import Array


class Cones:
    """Vectors list the cones' entries one after another, each cone's head first."""

    def __init__(self, sizes: list[int]) -> None:
        self.count = len(sizes)
        self.owner = np.repeat(np.arange(self.count), sizes)
        self.heads = np.flatnonzero(np.diff(self.owner, prepend=-1))
        self.head = self.heads[self.owner]
        self.e = np.zeros(len(self.owner))
        self.e[self.heads] = 1.0
        self.sign, self.tail = 2 * self.e - 1, 1 - self.e

    def sum(self, x: Array) -> Array:
        """The sum over each cone, repeated over its entries."""
        return np.add.reduceat(x, self.heads)[self.owner] if self.count else x

    def det(self, x: Array) -> Array:
        """x₀² − ‖x₁‖² of each cone, repeated over its entries."""
        head, tail = x[self.head], np.sqrt(self.sum(x * x * self.tail))
        return np.asarray((head - tail) * (head + tail))

    def product(self, x: Array, y: Array) -> Array:
        """The Jordan product (x·y, x₀y₁ + y₀x₁)."""
        return np.where(self.e, self.sum(x * y), x[self.head] * y + y[self.head] * x)

    def inverse(self, x: Array) -> Array:
        return np.asarray(self.sign * x / self.det(x))


class Scaling:
    """W with W·y = W⁻¹·s = ``point``, for interior s and y."""

    def __init__(self, cones: Cones, s: Array, y: Array) -> None:
        self.cones = cones
        root_s, root_y = np.sqrt(cones.det(s)), np.sqrt(cones.det(y))
        unit_s, unit_y = s / root_s, y / root_y
        w = (unit_s + cones.sign * unit_y) / np.sqrt(2 + 2 * cones.sum(unit_s * unit_y))
        self._v = (cones.sign * (w + cones.e) / np.sqrt(2 * w[cones.head] + 2))[:, None]
        self._ratio = np.sqrt(root_y / root_s)[:, None]
        self.point = self.inverse(s[:, None])[:, 0]
        self._det = root_s * root_y
        self._root = np.sqrt(self._det)
        self._unit = self.point / self._root

    def inverse(self, matrix: Array) -> Array:
        """W⁻¹·matrix."""
        reflected = 2 * self._v * self.cones.sum(self._v * matrix)
        return np.asarray(self._ratio * (reflected - self.cones.sign[:, None] * matrix))

    def divide(self, r: Array) -> Array:
        """The x with point∘x = r."""
        cones, point = self.cones, self.point
        first = cones.sum(cones.sign * point * r) / self._det
        return np.asarray(np.where(cones.e, first, (r - first * point) / point[cones.head]))

    def inverse_step(self, steps: Array) -> float:
        """1/t for the longest t that keeps point + t·step in the cones, for each column."""
        cones, unit = self.cones, self._unit[:, None]
        first = cones.sum(cones.sign[:, None] * unit * steps)
        rest = steps - (first + steps[cones.head]) / (unit[cones.head] + 1) * unit
        length = np.sqrt(cones.sum(rest**2 * cones.tail[:, None]))
        return float(((length - first) / self._root[:, None]).max(initial=0.0))
