"""The checker's enclosures against fractions and 256-bit balls, at awkward magnitudes."""

import itertools
import math
import operator
from fractions import Fraction

import numpy as np
import pytest
from flint import arb, fmpq, fmpq_mat
from scipy import sparse

import dro_join as dj
from dro_join.problem.support import Support
from dro_join.proof import arithmetic, correction, elementary, geometry
from dro_join.proof.arithmetic import Interval, Unproved
from dro_join.proof.features import Block, Features
from dro_join.proof.losses import LOSS_BOUNDS
from tests.proof import oracle
from tests.proof.documents import join_of

exact = np.vectorize(Fraction, otypes=[object])
SCALES = (1.0, 1e-160, 1e100)  # products of the second underflow


@pytest.fixture(autouse=True)
def _precise():
    with oracle.precise(), np.errstate(all="ignore"):
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def numbers(rng, *shape, digits=3):
    return rng.standard_normal(shape) * 10.0 ** rng.integers(-digits, digits + 1, shape)


def holds(interval, values):
    """Whether the values, as fractions or balls, are certainly inside."""
    ends = np.broadcast_arrays(interval.lo, np.array(values, dtype=object), interval.hi)
    return all(float(lo) <= v <= float(hi) for lo, v, hi in zip(*map(np.ravel, ends), strict=True))


def above(bounds, values, within):
    pairs = zip(np.ravel(bounds).tolist(), values, strict=True)
    return all(
        not bound < v and float(bound - v) <= within * (1 + abs(float(v))) for bound, v in pairs
    )


def solved(matrix, right):
    rows = (
        [[fmpq(*Fraction(v).as_integer_ratio()) for v in row] for row in m]
        for m in (matrix, right[:, None])
    )
    return [
        Fraction(int(v.p), int(v.q))
        for v in fmpq_mat(next(rows)).solve(fmpq_mat(next(rows))).entries()
    ]


@pytest.mark.parametrize("operation", [operator.add, operator.sub, operator.mul, operator.truediv])
@pytest.mark.parametrize("scales", [(1, 1), (1e-170, 1e-170), (1e-250, 1e100), (1e-320, 3e-310)])
def test_operations_hold_their_results_at_every_pair_of_ends(rng, operation, scales):
    ends = [np.sort(rng.uniform(1, 9, (2, 30)) * rng.choice([-s, s], 30), axis=0) for s in scales]
    found = operation(*(Interval(*pair) for pair in ends))
    assert all(holds(found, operation(a, b)) for a, b in itertools.product(*map(exact, ends)))


def test_fractions_roots_and_midpoints_round_outward(rng):
    for value in (Fraction(1, 3), Fraction(-1, 10), Fraction(1, 10**400)):
        assert holds(Interval.of(value), value)
    x = abs(numbers(rng, 50, digits=100))
    root = Interval.of(x).sqrt()
    assert (exact(root.lo) ** 2 <= exact(x)).all()
    assert (exact(root.hi) ** 2 >= exact(x)).all()
    ends = np.sort(numbers(rng, 2, 200), axis=0)
    mid, radius = map(exact, Interval(*ends).centred())
    assert (abs(exact(ends) - mid) <= radius).all()


def test_overflow_and_division_by_zero_prove_nothing():
    for lost in (Interval.of(np.array(1e200)) * 1e200, Interval.of(np.full(3, 1e308)).sum()):
        with pytest.raises(Unproved):
            arithmetic.rational(lost.lo)
    with pytest.raises(Unproved):
        Interval.of(1.0) / Interval(-1.0, 1.0)


@pytest.mark.parametrize("scale", SCALES)
def test_sums_and_products_that_cancel_are_enclosed(rng, scale):
    x = numbers(rng, 40, 6, digits=25) * scale
    x = rng.permutation(np.vstack([x, -x, numbers(rng, 1, 6) * scale * 1e-30]))
    total, groups = Interval.of(x).sum(), rng.integers(3, size=len(x))
    assert holds(total, exact(x).sum(axis=0))
    assert (total.hi - total.lo <= 1e-25 * abs(x).sum(axis=0)).all()
    by_group = [exact(x[groups == k, 0]).sum() for k in range(3)]
    assert holds(Interval.of(x[:, 0]).sum(groups, 3), by_group)
    assert holds(Interval(x - abs(x), x + abs(x)).sum(), exact(x + abs(x)).sum(axis=0))

    a, b = numbers(rng, 20, 8, digits=0) * scale, numbers(rng, 8, digits=0) * scale
    a[:, -1] = -(a[:, :-1] / scale @ b[:-1]) / b[-1] * scale
    truth = exact(a) @ exact(b)
    assert holds(Interval.of(a) @ b, truth)
    assert holds(Interval(a - abs(a), a + abs(a)) @ Interval(-abs(b), abs(b)), 2 * truth)
    assert (exact(arithmetic.sum_above(*(a * b).T)) >= truth).all()
    assert arithmetic.exact_dot(a[0], b) == truth[0]


def test_the_rank_is_the_exact_one():
    u = np.array([0.1, 0.2, 0.7, 0.4])
    base, move = np.column_stack([u, 2 * u, 3 * u, u]), np.zeros((4, 4))
    assert arithmetic.independent(base, move).tolist() == [True, False, True, False]
    move[0, 3] = 1e-300
    assert arithmetic.independent(base, move).tolist() == [True, False, True, True]


def test_logarithms_and_exponentials_are_enclosed(rng):
    x = np.concatenate([abs(numbers(rng, 200, digits=300)), rng.uniform(0.5, 2, 200), [5e-324, 1]])
    assert holds(elementary.log(x), [arb(v).log() for v in x])
    t = -np.concatenate([rng.uniform(0, 50, 200), abs(numbers(rng, 50, digits=4)), [0, 48]])
    assert holds(elementary.exp(Interval.of(t)), [arb(v).exp() for v in t])


@pytest.mark.parametrize("p", [1, 2, math.inf, 3.0, Fraction(1001, 1000), 1e6])
@pytest.mark.parametrize("scale", [*SCALES, 1e-200])
def test_norms_are_enclosed(rng, p, scale):
    left, right = numbers(rng, 2, 15, 7, digits=1) * scale
    power = arb(p.numerator) / p.denominator if isinstance(p, Fraction) else p
    spans = map(oracle.minus, map(oracle.balls, left), map(oracle.balls, right))
    truth = [oracle.norm(span, power) for span in spans]
    assert holds(elementary.norm(left - right, p, roundings=1), truth)
    low, high = (arb(v.numerator) / v.denominator for v in elementary.exact_norm(left[0], p))
    truth = oracle.norm(oracle.balls(left[0]), power)
    assert not low > truth
    assert not truth > high


@pytest.mark.parametrize(
    ("name", "options"),
    [("logistic", {}), ("hinge", {}), ("absolute", {}), ("quantile", {"level": 0.1}),
     ("quantile", {"level": 0.3}), ("huber", {"threshold": 0.7})],
)  # fmt: skip
def test_each_loss_and_its_conjugate_are_bounded_closely(rng, name, options):
    bounds, loss = LOSS_BOUNDS[name](**options), oracle.Loss(name, **options)
    assert bounds.outer[0] <= loss.lo <= bounds.inner[0]
    t = np.concatenate([numbers(rng, 200, digits=5), (np.arange(-40, 40) + 0.5) / 256, [0, 1e100]])
    truth = [loss.f(arb(v)) for v in t]
    assert above(bounds.above(Interval.of(t)), truth, 1e-12)
    assert above(-bounds.below(Interval.of(t)), [-v for v in truth], 1e-12)
    assert above(
        bounds.above(Interval(t, abs(t))),
        [max(v, loss.f(abs(arb(s)))) for v, s in zip(truth, t, strict=True)],
        1e-12,
    )
    b = np.concatenate([rng.uniform(*bounds.inner, 200), bounds.inner, [1e-320, 1e-20]])
    assert above(-bounds.h_below(Interval.of(b)), [-loss.h(arb(v)) for v in b], 1e-13)


@pytest.mark.parametrize("form", ["dense", "offset", "sparse", "tiny"])
def test_products_with_the_features_are_enclosed_whatever_the_offset(rng, form):
    scale = 1e-162 if form == "tiny" else 1.0
    table = rng.standard_normal((37, 4)) * scale + 1e12 * (form == "offset")
    theta, pull = rng.standard_normal(5) * scale, rng.standard_normal(37) * scale
    centre = np.zeros(4) if form == "sparse" else table.mean(axis=0)
    table[:, 3] = centre[3] - (table[:, :3] - centre[:3]) @ (theta[1:4] / theta[4])  # scores cancel
    centred = np.column_stack([np.ones(37), (table - centre) / scale])
    pull -= centred @ np.linalg.lstsq(centred, pull)[0]  # and so do the totals
    block = Block(sparse.csr_array(table) if form == "sparse" else table, None, 1, centre)
    z, rows = Features([block]), exact(table) - exact(centre)
    assert holds(block.scores(theta), rows @ exact(theta[1:]))
    assert holds(
        z.scores(theta, 0.1), exact(table) @ exact(theta[1:]) + Fraction(theta[0]) - Fraction(0.1)
    )
    total = z.total(Interval.of(pull))
    assert holds(total, [exact(pull).sum(), *(exact(pull) @ rows)])
    assert (total.hi - total.lo < 1e-11).all()


@pytest.mark.parametrize(("offset", "far"), [(0, 0), (1e9, 0), (0, 1e6)])
@pytest.mark.parametrize("kind", ["euclidean", "collinear", "manhattan", "support", "given splits"])
def test_a_pairs_gain_is_bounded_inside_the_cone_and_on_its_boundary(rng, kind, offset, far):
    x, theta = rng.standard_normal((9, 3)) + offset, np.array([0, 0.6, -1.1, 0.3, 0.8])
    if kind == "collinear":
        x = np.outer(rng.standard_normal(9), theta[1:4]) + 1e-8 * x
    x[[1, 2, 5]] += far * theta[1:4]  # pairs whose scores cancel about any one centre
    a, x[0] = rng.standard_normal(5), x[-1]
    limits = np.append(x.min(axis=0), -9) - 0.3, np.append(x.max(axis=0), 9) + 0.3
    problem = dj.JoinProblem(
        dj.Auxiliary(x[:5], a, radius=1, kappa=0.3), dj.Labeled(x[5:], [1, -1, 1, -1], radius=1),
        norm=1 if kind in ("manhattan", "support") else 2,
        support=Support(lower=limits[0], upper=limits[1]) if kind == "support" else None,
    )  # fmt: skip
    join, tables = join_of(problem), oracle.Tables(problem)
    i, j = np.array(tables.pairs).T
    for d in (
        geometry.distances(join, i[:, None], j[:, None]),
        geometry.distances(join, np.arange(5)[:, None], np.arange(4)),
    ):
        assert holds(Interval(d.lo.ravel(), d.hi.ravel()), list(tables.d.values()))
    splits = rng.normal(0, 0.5, (5, 4, 2, 3))
    shape = (geometry.AnyNorm if kind == "given splits" else geometry.geometry)(join, theta, splits)
    gain, length = (
        shape.gain(i, j, d.lo.ravel()),
        oracle.dual_norm(oracle.balls(theta[1:4]), problem.norm),
    )
    truths = [tables.gain(oracle.balls(theta), *pair) for pair in tables.pairs]
    within = math.inf if kind == "given splits" or far else 1e-3
    for b, share, (room, short) in itertools.product(
        (0.0, -1.0, 0.37), (0, 0.3, 0.999), [(0, 0), (0, 1e-9), (0.4, 0)]
    ):
        alpha = [np.nextafter(float((length + room) * s), 9) for s in (arb(share), 1 - arb(share))]
        truth = [one(arb(b), *oracle.balls(alpha)) for one in truths]
        rounded_down = (float(one) * (1 - short) for one in alpha)  # as the checker's α/c is
        assert above(gain(b, slice(None), *rounded_down), truth, within)


def test_a_gain_rounds_upward_when_its_inputs_are_exact(rng):
    labeled = dj.Labeled([[3, 4], [5, 12]], [-1, 1], radius=1)
    problem = dj.JoinProblem(dj.Auxiliary([[0, 0]], None, radius=1), labeled)
    shape = geometry.Euclidean(problem.rows.x_a, problem.rows.x_p, np.zeros(2))
    gain = shape.gain(np.array([0, 0]), np.array([0, 1]), np.array([5.0, 13.0]))
    for a in rng.random(20).tolist():
        assert (exact(gain(0.0, slice(None), a, 1.0)) >= -Fraction(a) * exact([5, 13])).all()


def test_the_logistic_loss_stays_above_its_asymptote():
    assert elementary.softplus_above(4096.0) > 4096


@pytest.mark.parametrize("closeness", [1.0, 1e-6, 1e-12])
def test_the_solution_of_a_square_system_is_enclosed(rng, closeness):
    for _ in range(5):
        a, g = rng.standard_normal((4, 4)), rng.standard_normal(4)
        a[:, 3] = a[:, 0] + closeness * a[:, 3]
        assert holds(correction.least_norm(Interval.of(a), Interval.of(g)), solved(a.T, g))
        wide = correction.least_norm(Interval.of(a), Interval(g - 0.1, g + 0.1))
        assert holds(wide, solved(a.T, g + 0.1))


def pulls(table, weight, slope, fixed=None):
    z, rows = Features([Block(table, None, 1, table[0])]), np.zeros((0, table.shape[1] + 1))
    return correction.Pulls(z, Interval.of(weight), slope, (0, 1), rows, np.zeros(0), fixed)


def balanced(given, columns):
    """The slopes with which g is 0 in so many first columns, any of which may be dependent."""
    zero = np.arange(given.rows.shape[1]) < columns
    return correction.balanced(given, zero, zero)[0]


def test_balancing_the_intercept_encloses_the_exact_slopes(rng):
    for _ in range(30):
        weight, slope = np.array([1, -1]) * rng.uniform(0.9, 1, 2), rng.uniform(0.6, 1, 2)
        found = balanced(pulls(np.zeros((2, 1)), weight, slope), 1)
        lighter = abs(exact(weight) * exact(slope)).min()
        assert holds(found, lighter / abs(exact(weight)))


def test_balancing_every_column_encloses_the_exact_slopes_and_skips_a_repeated_column(rng):
    table, weight = rng.standard_normal((3, 2)) + 1e6, np.array([0.3, -0.5, 0.2])
    slope = rng.uniform(0.2, 0.8, 3)
    fixed = -weight * (slope + 1e-7)
    for columns in (table, np.column_stack([table, 2 * table[:, 0]])):
        given = pulls(columns, weight, slope, Interval.of(fixed))
        found = balanced(given, columns.shape[1] + 1)
        assert holds(found, -exact(fixed) / exact(weight))
        assert (found.hi - found.lo < 1e-12).all()


def test_a_nearly_dependent_column_that_separates_the_classes_leaves_no_slope(rng):
    y, u = np.tile([1.0, -1.0], 4), np.repeat(rng.uniform(1, 2, 4), 2)
    table = np.column_stack([u, np.nextafter(u, 9 * y)])
    try:
        found = balanced(pulls(table, y / 8, np.full(8, 0.5)), 3)
    except Unproved:
        found = Interval.of(np.zeros(8))
    assert holds(found, [0] * 8)
