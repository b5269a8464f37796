"""Reading a document's problem. Whatever the proof assumes of a problem is checked here."""

import inspect
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from .arithmetic import Array
from .losses import LOSS_BOUNDS, HuberBounds, LogisticBounds, LossBounds
from .many.statement import ManyTables, blocks_of
from .one_ball import OneBall
from .reading import (
    Body,
    array,
    entry,
    flag,
    indices,
    insist,
    items,
    number,
    only,
    optional,
    triplets,
    word,
)
from .statement import Domain, FixedPlan, Groups, Join, Limits, Table

COMMON = {"kind", "labeled", "norm", "fit_intercept", "l1"}
KEYS = {
    "join": COMMON | {"auxiliary", "l2", "constraints", "loss", "support"},
    "fair": COMMON | {"auxiliary", "l2", "constraints", "eta", "rates", "two_sided", "use_group"},
    "sparse": COMMON | {"loss", "threshold"},
    "tables": COMMON - {"labeled"} | {"tables", "label", "l2", "constraints", "loss"},
}
TABLE_KEYS = {"x", "radius", "kappa", "weights"}
DENSE_ENTRIES = 10**6  # a sparse x this small is made dense, so that it can be centred


def read_problem(document: Body) -> Join | OneBall | ManyTables:
    """The problem, with the plan of its formulation. Listed neighbours are not yet checked."""
    problem, formulation = entry(document, "problem"), entry(document, "formulation")
    kind = word(problem, "kind", KEYS)
    name = word(formulation, "name", ("exact", "relaxed", "matched"))
    only(problem, KEYS[kind])
    only(formulation, ("name", "k", "plan") if name == "matched" else ("name",))
    if name != "exact":
        insist(kind != "sparse", "a one-ball problem has the one formulation 'exact'")
        insist(kind != "tables", "a join of many tables has the one formulation 'exact'")
        insist(optional(problem, "support") is None, f"'{name}' is not defined on a support")
    if kind == "tables":
        return _many_tables(problem)
    return _one_ball(problem) if kind == "sparse" else _join(document)


def _join(document: Body) -> Join:
    problem = document["problem"]
    left, right = entry(problem, "auxiliary"), entry(problem, "labeled")
    only(left, TABLE_KEYS | {"a", "norm"})
    only(right, TABLE_KEYS | {"y"})
    x_a = array(left, "x", None, None)
    insist(x_a.size > 0, "the auxiliary table is empty")
    a, x_p = array(left, "a", len(x_a), None), array(right, "x", None, x_a.shape[1])
    loss, weights = _loss(problem), _weights(right, len(x_p))
    y = array(right, "y", len(x_p)) if loss.real_label else _signs(right, weights)
    tables = Table.merged(x_a, a, _weights(left, len(x_a))), Table.merged(x_p, y[:, None], weights)
    m1, m2 = x_a.shape[1], a.shape[1]
    p, p_a = _norm(problem), _norm(left)
    matched = document["formulation"]["name"] == "matched"
    join = Join(
        auxiliary=tables[0],
        labeled=tables[1],
        radii=(_size(left, "radius"), _size(right, "radius")),
        kappas=(_kappa(left), _kappa(right)),
        norms=(p if m1 > 1 else 2.0, p_a if m2 > 1 else 2.0),  # in one column all norms agree
        loss=loss,
        intercept=flag(problem, "fit_intercept"),
        domain=_domain(optional(problem, "support"), m1 + m2),
        limits=_limits(optional(problem, "constraints"), m1 + m2),
        plan=_plan(document, *tables) if matched else None,
        fairness=_groups(problem, a) if problem["kind"] == "fair" else None,
        l1=_size(problem, "l1") if "l1" in problem else 0.0,
        l2=_size(problem, "l2") if "l2" in problem else 0.0,
    )
    if join.domain.limited:
        _check_domain(join)
    return join


def _one_ball(problem: Body) -> OneBall:
    table = entry(problem, "labeled")
    only(table, TABLE_KEYS | {"y"})
    name = word(problem, "loss", ("logistic", "huber", "squared"))
    y = array(table, "y", None)
    x, weights = _dense_or_sparse(table, len(y)), _weights(table, len(y))
    radius, kappa, threshold = _size(table, "radius"), _kappa(table), number(problem, "threshold")
    insist(name != "squared" or radius == 0 or kappa == math.inf, "the squared loss keeps y fixed")
    loss: LossBounds | None = None
    if name == "logistic":
        loss, y = LogisticBounds(), _signs(table, weights)
    elif name == "huber":
        loss = HuberBounds(threshold)
    if not weights.all():
        x, y, weights = x[weights > 0], y[weights > 0], weights[weights > 0]
    l1, intercept = _size(problem, "l1"), flag(problem, "fit_intercept")
    return OneBall(x, y, weights, radius, kappa, _norm(problem), loss, l1, intercept)


def _many_tables(problem: Body) -> ManyTables:
    label, loss, p = entry(problem, "label"), _loss(problem), _norm(problem)
    insist(p in (1, 2), "'norm' is neither 1 nor 2")
    bodies, tables, kappas = items(problem, "tables"), [], []
    for body in bodies:
        only(body, ("columns", "values", "radius", "kappa", "weights"))
        names = items(body, "columns")
        insist([isinstance(name, str) for name in (label, *names)], "a column's name is not text")
        insist(0 < len(set(names)) == len(names), "a table has no column, or a name twice")
        x, kappa = (
            array(body, "values", None, len(names)),
            array(body, "kappa", len(names), infinite=True),
        )
        insist(kappa > 0, "'kappa' is not positive")
        if label in names and not loss.real_label:
            x, column = x.copy(), names.index(label)
            x[:, column] = _as_signs(x[:, column])
        tables.append(Table.merged(x, x[:, :0], _weights(body, len(x))))
        kappas.append(dict(zip(names, kappa.tolist(), strict=True)))
    insist(any(label in own for own in kappas), "no table has the label")
    *blocks, labels = blocks_of(tables, kappas, label, p, flips=not loss.real_label)
    insist(len(blocks) > 0, "no table has a feature")
    insist(math.prod(len(table.x) for table in tables) < 2**53, "there are too many tuples")
    return ManyTables(
        tables=tuple(tables),
        radii=tuple(_size(body, "radius") for body in bodies),
        blocks=tuple(blocks),
        label=labels,
        loss=loss,
        intercept=flag(problem, "fit_intercept"),
        limits=_limits(optional(problem, "constraints"), labels.columns[0] - 1),
        l1=_size(problem, "l1") if "l1" in problem else 0.0,
        l2=_size(problem, "l2") if "l2" in problem else 0.0,
    )


def _dense_or_sparse(table: Body, rows: int) -> Any:
    if not isinstance(entry(table, "x"), Mapping):
        return array(table, "x", rows, None)
    shape, row, column, value = triplets(table["x"])
    insist(shape[0] == rows, "'x' and 'y' differ in length")
    x = sparse.csr_array((value, (row, column)), shape)
    insist(x.nnz == len(value), "'x' has a repeated entry, whose sum would be rounded")
    return x.toarray() if shape[0] * shape[1] <= DENSE_ENTRIES else x


def _size(body: Body, key: str) -> float:
    value = number(body, key)
    insist(value >= 0, f"{key!r} is negative")
    return value


def _kappa(table: Body) -> float:
    kappa = number(table, "kappa", infinite=True)
    insist(kappa > 0, "'kappa' is not positive")
    return kappa


def _norm(body: Body) -> float:
    p = number(body, "norm", infinite=True)
    insist(p >= 1, "'norm' is below 1")
    return p


def _weights(table: Body, rows: int) -> Array:
    weights = np.ones(rows) if table.get("weights") is None else array(table, "weights", rows)
    insist(weights >= 0, "a weight is negative")
    insist(weights.any(), "a table has no weight")
    return weights


def _signs(table: Body, weights: Array) -> Array:
    """The labels as ±1. The cone of Lemma 5 needs both among the rows."""
    y = _as_signs(array(table, "y", len(weights)))
    insist(
        [((y == sign) & (weights > 0)).any() for sign in (-1, 1)], "the labels hold one class only"
    )
    return y


def _as_signs(y: Array) -> Array:
    signs: Array = 2.0 * (y == 1) - 1
    insist((y == signs).all() or (y == (signs > 0)).all(), "the labels are neither ±1 nor 0 and 1")
    return signs


def _loss(problem: Body) -> LossBounds:
    if "loss" not in problem:
        return LogisticBounds()
    body = problem["loss"]
    make = LOSS_BOUNDS[word(body, "name", LOSS_BOUNDS)]
    parameters = list(inspect.signature(make).parameters)
    only(body, ["name", *parameters])
    return make(*(number(body, name) for name in parameters))


def _limits(body: Body | None, width: int) -> Limits:
    if body is None:
        return Limits(np.zeros((0, width)), np.zeros(0), np.zeros(0))
    only(body, ("A", "lb", "ub"))
    matrix = array(body, "A", None, width)
    lower, upper = (array(body, key, len(matrix), infinite=True) for key in ("lb", "ub"))
    insist(lower <= upper, "a constraint's limits are out of order")
    return Limits(matrix, lower, upper)


def _domain(body: Body | None, width: int) -> Domain:
    if body is None:
        return Domain(np.full(width, -np.inf), np.full(width, np.inf), (), limited=False)
    only(body, ("lower", "upper", "categorical"))
    lower, upper = (array(body, key, width, infinite=True) for key in ("lower", "upper"))
    blocks = [indices({"block": one}, "block", width, None) for one in items(body, "categorical")]
    return Domain(lower, upper, tuple(blocks), limited=True)


def _check_domain(join: Join) -> None:
    """Both norms are 1, each block lies within x or a, and every row is in the domain."""
    lower, upper, blocks, _ = join.domain
    m1, m2 = join.auxiliary.x.shape[1], join.auxiliary.own.shape[1]
    insist(m1 == 1 or join.norms[0] == 1, "a support needs the 1-norm on x")
    insist(m2 <= 1 or join.norms[1] == 1 or not join.a_moves, "a support needs the 1-norm on a")
    columns = [k for block in blocks for k in block.tolist()]
    insist(len(set(columns)) == len(columns), "a column is in two categorical blocks")
    insist((lower[columns] == 0) & (upper[columns] == 1), "a block's limits are not 0 and 1")
    for block in blocks:
        insist(len(block) > 1, "a categorical block has fewer than two columns")
        insist((block < m1) == (block[0] < m1), "a categorical block lies in both x and a")
    for rows in (np.hstack([join.auxiliary.x, join.auxiliary.own]), join.labeled.x):
        width = rows.shape[1]
        insist((lower[:width] <= rows) & (rows <= upper[:width]), "a row is outside the support")
        for levels in (rows[:, block] for block in blocks if block[0] < width):
            one_hot = np.isin(levels, (0, 1)).all(axis=1) & (levels.sum(axis=1) == 1)
            insist(one_hot, "a row's categorical block is not one 1 among 0s")


def _groups(problem: Body, a: Array) -> Groups:
    insist(a.shape[1] == 1 and np.isin(a, (0, 1)).all(), "'a' is not one column of 0s and 1s")
    p0, p1 = array(problem, "rates", 2).tolist()
    insist(p0 > 0 and p1 > 0, "a rate is not positive")
    eta = number(problem, "eta")
    factors = (eta, -eta) if flag(problem, "two_sided") else (eta,)
    insist([-p0 < factor < p1 for factor in factors], "'eta' makes a weight negative")
    return Groups((p0, p1), 1, factors, flag(problem, "use_group"))


def _plan(document: Body, left: Table, right: Table) -> FixedPlan:
    formulation = document["formulation"]
    if optional(formulation, "plan") is not None:
        shape, row, column, value = triplets(formulation["plan"])
        insist(shape == (len(left.index), len(right.index)), "the plan does not fit the tables")
        insist((value >= 0).all() and value.any(), "the plan is negative or empty")
        i, j = left.index[row[value > 0]], right.index[column[value > 0]]
        insist((i >= 0) & (j >= 0), "the plan uses a row of weight 0")
        return FixedPlan(i, j, values=value[value > 0])
    k = int(indices(formulation, "k", 2**53))
    pairs = entry(entry(document, "hints"), "pairs")
    i = indices(pairs, "i", len(left.x), None)
    j = indices(pairs, "j", len(right.x), len(i))
    insist(k > 0 and len(i) > 0, "no pairs are matched")
    insist(np.diff(i * len(right.x) + j) > 0, "the matched pairs are repeated or out of order")
    return FixedPlan(i, j, k=k)
