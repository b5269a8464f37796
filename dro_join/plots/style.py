"""Okabe and Ito's colours, each paired with a marker and a dash so that none depends on hue."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from dro_join.errors import InputError, require

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, RED, GREEN, PURPLE, ORANGE, SKY = (
    "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9",
)  # fmt: skip
BLACK, GREY = "#000000", "#767676"
_COLOURS = (BLUE, RED, GREEN, PURPLE, BLACK, ORANGE, SKY)
_STRONG = 5  # the colours after these resemble earlier ones
_MARKERS, _DASHES = "osD^vP", ("-", "--", "-.", ":")
_SOLVER_SERIES: dict[str, int] = {}  # of each solver that has been drawn
T = TypeVar("T")


def series(k: int) -> dict[str, Any]:
    """The look of the k-th line."""
    return {
        "color": _COLOURS[k % len(_COLOURS)],
        "marker": _MARKERS[k % len(_MARKERS)],
        "linestyle": _DASHES[k % len(_DASHES)],
        "markersize": 4,
    }


def solver_looks(names: Iterable[Any], ax: Axes) -> dict[Any, dict[str, Any]]:
    """The look of each solver that is to join the axes. A name keeps its look in every figure.

    A new name gets a colour that the figure lacks, and if it can, one that no other name has. The
    search starts at the name's checksum, so separate programs mostly agree as well.
    """
    keys, n = {name: str(name) for name in names}, len(_COLOURS)
    for key in sorted(set(keys.values()) - _SOLVER_SERIES.keys()):
        present = [_SOLVER_SERIES[one] % n for one in keys.values() if one in _SOLVER_SERIES]
        present += [k for k in range(n) for line in ax.lines if line.get_color() == _COLOURS[k]]
        ever, first = [k % n for k in _SOLVER_SERIES.values()], zlib.crc32(key.encode())
        order = [*((first + k) % _STRONG for k in range(_STRONG)), *range(_STRONG, n)]
        colour = min(order, key=lambda k: (present.count(k), ever.count(k)))
        _SOLVER_SERIES[key] = colour + n * ever.count(colour)  # with another marker and dash
    return {name: series(_SOLVER_SERIES[key]) for name, key in keys.items()}


def literal(label: Any) -> str:
    """Matplotlib leaves out of the legend a label that begins with an underscore."""
    return f" {label}" if str(label).startswith("_") else str(label)


def axes(ax: Axes | None, height: float = 4.2) -> Axes:
    """The given axes, or those of a new figure."""
    pyplot = require("matplotlib.pyplot", "plots")
    if ax is None:
        ax = pyplot.subplots(figsize=(7, height), layout="constrained")[1]
    found: Axes = expect(ax, pyplot.Axes, "ax", "one Matplotlib Axes or None")
    found.spines[["top", "right"]].set_visible(False)
    return found


def legend_below(ax: Axes) -> None:
    """A legend that covers no data, a fixed distance under the axis label."""
    offset = require("matplotlib.transforms", "plots").offset_copy
    under = offset(ax.transAxes, ax.get_figure(), y=-34, units="points")
    wide = ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi > 4.5
    ax.legend(
        loc="upper center", bbox_to_anchor=(0.5, 0), bbox_transform=under, ncols=2 + wide,
        frameon=False, fontsize="small", columnspacing=1.2, labelspacing=0.7,
    )  # fmt: skip


def expect(value: Any, kind: type[T], name: str, example: str) -> T:
    if not isinstance(value, kind):
        raise InputError(f"{name} must be {example}, not {type(value).__name__}.")
    return value


def some(values: Any, kind: type[T], name: str) -> list[T]:
    """A non-empty list of ``kind``."""
    found = list(values) if hasattr(values, "__iter__") else [values]
    if not found:
        raise InputError(f"{name} is empty, so there is nothing to draw.")
    return [expect(value, kind, f"each of {name}", f"a {kind.__name__}") for value in found]


def named(values: Mapping[str, T], name: str) -> Mapping[str, T]:
    if not isinstance(values, Mapping) or not values:
        raise InputError(f"{name} must be a dictionary from names to what is drawn, and not empty.")
    return values
