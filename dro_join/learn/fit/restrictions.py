"""Constraints on the coefficients and limits on the columns, carried over to the encoded tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.optimize import Bounds

from dro_join.arrays import Array
from dro_join.errors import InputError
from dro_join.learn.files.cells import listed
from dro_join.learn.fit.encoding import Feature
from dro_join.learn.fit.samples import Sample
from dro_join.problem.constraints import Constraints, as_constraints
from dro_join.problem.support import Support


def encoded_constraints(
    given: Any, features: Sequence[Feature], columns: Sequence[str], scale: float
) -> Constraints | None:
    """Constraints on ``coef_``, whose terms follow ``columns``, as constraints on θ.

    A term's coefficient is θ_k·scale/(its feature's scale), or 0 if no feature has it.
    """
    if given is None:
        return None
    terms_of = {feature.name: feature.terms for feature in features}
    terms = [term for column in columns for term in terms_of.get(column, [column])]
    given = _named_bounds(given, terms) if isinstance(given, Mapping) else given
    for item in given if isinstance(given, list | tuple) else [given]:
        width = np.shape(item.A)[-1] if hasattr(item, "A") else np.size(getattr(item, "lb", 0))
        if width != len(terms) and (width > 1 or hasattr(item, "A")):
            raise InputError(
                f"The constraints are on {width} coefficients, but the model has {len(terms)}: "
                f"{listed(terms, 20)}. Give one for each, in that order, or a dict by name."
            )
    if (on_terms := as_constraints(given, len(terms))) is None:
        return None
    position = {term: k for k, term in enumerate(terms)}
    used = [(position[term], scale / f.scale) for f in features for term in f.terms]
    matrix = on_terms.A[:, [k for k, _ in used]] * [unit for _, unit in used]
    # A row on one coefficient becomes ±1, so that a double can meet it with equality.
    size = np.abs(matrix).max(axis=1)
    size[size == 0] = 1.0
    rows = Constraints(matrix / size[:, None], on_terms.lb / size, on_terms.ub / size)
    return as_constraints(rows, len(used))


def _named_bounds(given: Mapping[Any, Any], terms: list[str]) -> Any:
    low, high = np.full(len(terms), -np.inf), np.full(len(terms), np.inf)
    for term, limits in given.items():
        if term not in terms:
            raise InputError(
                f"constraints names {term!r}, but the model's terms are {listed(terms, 20)}. "
                "Use one of those."
            )
        try:
            for side, limit in zip((low, high), limits, strict=True):
                if limit is not None:
                    side[terms.index(term)] = limit
        except (TypeError, ValueError):
            raise InputError(
                f"constraints gives {limits!r} for {term!r}. Give (lower, upper), with None for no "
                "limit."
            ) from None
    return Bounds(low, high)


def allowed_slopes(constraints: Constraints | None, theta: Array) -> tuple[float, float]:
    """The range of s ≥ 0 over which s·θ meets the constraints, given that θ does."""
    low, high = 0.0, np.inf
    if constraints is not None:
        for value, lb, ub in zip(
            constraints.A @ theta, constraints.lb, constraints.ub, strict=True
        ):
            if value:  # a limit of 0 holds at every s
                ends = sorted([(lb or -np.inf) / value, (ub or np.inf) / value])
                low, high = max(low, ends[0]), min(high, ends[1])
    return min(float(low), 1.0), max(float(high), 1.0)


def observed_support(features: Sequence[Feature], sample: Sample) -> Support:
    """Each encoded column within its range in the tables, and each category at one of its levels.

    A category with imputed or pooled cells has rows at no level, so its columns get only limits.
    """
    tables = np.vstack([sample.x_a, sample.x_p]), sample.b, sample.a
    columns = [column for table in tables for column in table.T]
    blocks, start = [], 0
    for feature in features:
        block = list(range(start, start := start + len(feature.fill)))
        cells = np.column_stack([columns[k] for k in block])
        if len(block) > 1 and np.isin(cells, (0, 1)).all() and (cells.sum(axis=1) == 1).all():
            blocks.append(block)
    lower, upper = (np.array([end(column) for column in columns]) for end in (np.min, np.max))
    for block in blocks:
        lower[block], upper[block] = 0.0, 1.0
    return Support(lower=lower, upper=upper, categorical=blocks)
