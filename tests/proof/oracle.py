"""The objectives of docs/format.md in 256-bit balls. It imports nothing of the package.

Comparing two balls is true only if it is certain, so rounding here cannot accuse a true bound.
"""

import heapq
import itertools
import math

from flint import arb, ctx

BITS = 256
ACCURACY = 1e-11  # of a search over slopes; the bracket that it returns holds at any accuracy
ZERO, ONE = arb(0), arb(1)


def precise():
    return ctx.workprec(BITS)


def balls(values):
    return [arb(float(value)) for value in values]


def dot(left, right):
    return sum((a * b for a, b in zip(left, right, strict=True)), ZERO)


def minus(left, right):
    return [a - b for a, b in zip(left, right, strict=True)]


def root(value):
    return value.sqrt() if value > 0 else ZERO


def norm(vector, p):
    sizes = [abs(value) for value in vector if abs(value) > 0]
    if p == math.inf or len(sizes) < 2:
        return max(sizes, default=ZERO)
    if p == 2:
        return root(dot(sizes, sizes))
    largest = max(sizes)
    return largest * sum((size / largest) ** p for size in sizes) ** (ONE / p)


def dual_norm(vector, p):
    return norm(vector, math.inf if p == 1 else 1 if p == math.inf else arb(p) / (arb(p) - 1))


class Loss:
    """f(t) = max over b in [lo, hi] of b·t + H(b)."""

    def __init__(self, name, level=0.5, threshold=1.0):
        self.name, self.real = name, name not in ("logistic", "hinge")
        self.lo, self.hi = {
            "absolute": (-ONE, ONE),
            "quantile": (arb(level) - 1, arb(level)),
            "huber": (-arb(threshold), arb(threshold)),
        }.get(name, (ZERO, ONE))
        self.lipschitz = max(-self.lo, self.hi)

    def f(self, t):
        if self.name == "logistic":
            return max(t, ZERO) + (-min(abs(t), arb(10**6))).exp().log1p()
        if self.name == "huber":
            return t * t / 2 if abs(t) < self.hi else self.hi * (abs(t) - self.hi / 2)
        return max(ZERO, 1 + t) if self.name == "hinge" else max(self.lo * t, self.hi * t)

    def h(self, b):
        if self.name == "logistic":
            return -sum((p * p.log() for p in (b, 1 - b) if p > 0), ZERO)
        return {"hinge": b, "huber": -b * b / 2}.get(self.name, ZERO)

    def peak(self, t, left, right):
        """Where b·t + H(b) is largest on an interval."""
        if self.name == "logistic":
            t = 1 / (1 + (-max(min(t, arb(10**6)), arb(-(10**6)))).exp())
        elif self.name != "huber":
            return right if t + (self.name == "hinge") > 0 else left
        return min(max(t.mid(), left), right)


def one_ball_objective(problem, model):
    """The worst loss in one ball, plus the penalty."""
    table, theta = problem.labeled, balls(model.theta)
    x = table.x.toarray() if hasattr(table.x, "toarray") else table.x
    scores = [dot(balls(row), theta) + model.intercept for row in x]
    v = balls([1] * len(x) if table.weights is None else table.weights)
    v, size, kappa = [w / sum(v) for w in v], dual_norm(theta, problem.norm), arb(table.kappa)
    penalty, radius, residuals = (
        problem.l1 * norm(theta, 1),
        table.radius,
        minus(balls(table.y), scores),
    )
    if problem.loss == "squared":
        return (root(dot(v, [r * r for r in residuals])) + radius * size) ** 2 + penalty
    loss, moves = Loss(problem.loss, threshold=problem.threshold), table.kappa < math.inf
    if problem.loss == "huber":
        alpha = loss.hi * max(size, 1 / kappa if moves else ZERO)
        return dot(v, map(loss.f, residuals)) + radius * alpha + penalty
    margins = [s if y > 0 else -s for s, y in zip(scores, table.y, strict=True)]
    price = radius * size
    if moves:  # piecewise linear in α, so least at a kink
        alphas = [max(size, m / kappa) for m in [ZERO, *margins]]
        price = min(
            radius * a + dot(v, [max(m - kappa * a, ZERO) for m in margins]) for a in alphas
        )
    return dot(v, [loss.f(-m) for m in margins]) + price + penalty


def _distinct(x, own, weights):
    """The sorted distinct rows of positive weight, their shares, and each given row's place."""
    rows = [(tuple(one), tuple(two)) for one, two in zip(x.tolist(), own, strict=True)]
    weights, totals = [1.0] * len(rows) if weights is None else weights.tolist(), {}
    for row, weight in zip(rows, weights, strict=True):
        if weight > 0:
            totals[row] = totals.get(row, ZERO) + weight
    kept, total = sorted(totals), sum(totals.values())
    places = [kept.index(row) if row in totals else -1 for row in rows]
    return [r[0] for r in kept], [r[1] for r in kept], [totals[r] / total for r in kept], places


class Tables:
    """A problem on two tables. A model is (θ₀, θ₁, θ₂), and a placement "exact", "A" or "P".

    ``plan`` is None for the worst plan, the pairs (i, j) of neighbours, or a given sparse matrix.
    """

    def __init__(self, problem, plan=None, metric="loss", sign=1):
        left, right, self.problem, self.metric = problem.auxiliary, problem.labeled, problem, metric
        self.loss, self.fair = Loss(problem.loss.name, **vars(problem.loss)), problem.kind == "fair"
        y = [[y if self.loss.real else 1.0 if y > 0 else -1.0] for y in right.y.tolist()]
        self.x_a, self.a, self.u, place_a = _distinct(left.x, left.a.tolist(), left.weights)
        self.x_p, y, self.v, place_p = _distinct(right.x, y, right.weights)
        self.y, self.m1 = [label for (label,) in y], left.x.shape[1]
        self.radii, self.kappas = (left.radius, right.radius), (left.kappa, right.kappa)
        self.flips = not self.loss.real and right.kappa < math.inf
        self.a_moves = not self.fair and left.kappa < math.inf
        width, support = self.m1 + left.a.shape[1], problem.support
        self.lower = support.lower.tolist() if support else [-math.inf] * width
        self.upper = support.upper.tolist() if support else [math.inf] * width
        self.blocks = [list(block) for block in support.categorical] if support else []

        self.plan = None
        if hasattr(plan, "row"):
            self.plan = {}
            for i, j, value in zip(plan.row, plan.col, plan.data.tolist(), strict=True):
                if value > 0:
                    pair = place_a[i], place_p[j]
                    self.plan[pair] = self.plan.get(pair, ZERO) + value
        elif plan is not None:
            self.plan = {(i, j): self.u[i] * self.v[j] for i, j in plan}
        if self.plan:
            total = sum(self.plan.values())
            self.plan = {pair: mass / total for pair, mass in self.plan.items()}
        self.pairs = self.plan or list(itertools.product(range(len(self.u)), range(len(self.v))))
        self.spans = {(i, j): minus(balls(self.x_a[i]), balls(self.x_p[j])) for i, j in self.pairs}
        self.d = {pair: norm(span, problem.norm) for pair, span in self.spans.items()}

        self.base, self.factors, self.rates = 1, [0.0], [ONE, ONE]
        if self.fair:
            p0, p1 = balls(problem.rates)
            masses = [(j, m) for (_, j), m in self.plan.items()] if self.plan else enumerate(self.v)
            positives = sum((mass for j, mass in masses if self.y[j] > 0), ZERO)
            needed = (min(p0 + p1, ONE) if self.flips else positives) - p0
            self.rates = [p0, needed if needed > 0 and abs(needed - p1) < 1e-12 else p1]
            self.factors = [problem.eta, -problem.eta][: 1 + problem.two_sided]
        if metric != "loss":
            self.base, self.factors = 0, [sign]

    def c(self, side, group, y):
        contrast = -1 / self.rates[1] if group else 1 / self.rates[0]
        return self.base + self.factors[side] * (y > 0) * contrast

    def f(self, t):
        return arb(int(not t < 0)) if self.metric == "true_positive_rate" else self.loss.f(t)

    def argument(self, theta, x, a, y):
        score = dot(theta, [ONE, *x, *a])
        return y - score if self.loss.real else -y * score

    def penalty(self, theta):
        l1, l2, theta = self.problem.l1, self.problem.l2, theta[1:]
        return (l1 * norm(theta, 1) + l2 * dot(theta, theta) / 2) * (self.metric == "loss")

    def allows(self, theta):
        problem, limits = self.problem, self.problem.constraints
        rows = zip(limits.A, limits.lb.tolist(), limits.ub.tolist(), strict=True) if limits else ()
        values = [(dot(balls(row), theta[1:]), lb, ub) for row, lb, ub in rows]
        return (
            (problem.fit_intercept or theta[0] == 0)
            and (not self.fair or problem.use_group or theta[-1] == 0)
            and not any(value < lb or value > ub for value, lb, ub in values)
        )

    def raised(self, theta, side, placement, alpha):
        """α, raised into the cone and the branch's ordering."""
        loss, (a, p), total = self.loss, (max(one, ZERO) for one in balls(alpha)), ZERO
        if self.metric != "true_positive_rate":
            up, down = (-loss.lo, loss.hi) if loss.real else (loss.hi, loss.hi)
            gains = [
                max(way * k * rate * math.isinf(end) for way, end in ((1, high), (-1, low))
                    for rate in (up, -down))
                for k, low, high in zip(theta[1:], self.lower, self.upper, strict=True)
            ]  # fmt: skip
            heaviest = max(self.c(side, group, y) for group in (0, 1) for y in (-1, 1))
            total = heaviest * dual_norm(gains[: self.m1], self.problem.norm)
            if self.a_moves:
                a = max(
                    a, dual_norm(gains[self.m1 :], self.problem.auxiliary.norm) / self.kappas[0]
                )
            if loss.real and self.kappas[1] < math.inf:
                p = max(p, loss.lipschitz / self.kappas[1])
        a, p = {"exact": (a, p), "A": (a, max(a, p)), "P": (max(a, p), p)}[placement]
        short = max(total - a - p, ZERO)
        return a + short / 2, p + short / 2

    def at_prices(self, theta, side, placement, alpha, gamma, beta):
        """A bracket on α·r + γ·p + v·β′ + Σ uᵢ·maxⱼ (Cᵢⱼ − β′ⱼ), or with Σ π·C for a fixed plan."""
        gamma, rows = balls(gamma) if self.fair else [ZERO, ZERO], {}
        beta = [ZERO] * len(self.v) if self.plan else balls(beta)
        for i, j in self.pairs:
            gain = self.gain(theta, i, j) if placement == "exact" else None
            x = self.x_a[i] if placement == "P" else self.x_p[j]
            for group, y in itertools.product(
                (0, 1) if self.fair else (0,), (-1, 1) if self.flips else (self.y[j],)
            ):
                paid = beta[j] + gamma[group] * (y > 0)
                paid += alpha[1] * self.kappas[1] if y != self.y[j] else 0
                paid += alpha[0] * self.kappas[0] if self.fair and group != self.a[i][0] else 0
                t = self.argument(theta, x, [group] if self.fair else self.a[i], y)
                option = self.c(side, group, y), t, -1 if self.loss.real else -y, paid, gain, i, j
                rows.setdefault((i, j) if self.plan else i, []).append(option)
        low = high = dot(alpha, self.radii) + dot(gamma, self.rates) + dot(beta, self.v)
        for key, options in rows.items():
            mass, (least, most) = (self.plan or self.u)[key], self._dearest(theta, alpha, options)
            low, high = low + mass * least, high + mass * most
        return low, high

    def _dearest(self, theta, alpha, options):
        """A bracket on the largest net cost, by bisecting the slopes of the most promising."""
        loss, low, high, queue, order = self.loss, None, [], [], itertools.count()

        def push(c, phi, paid, left, right, at_left, at_right):
            chord = (at_right - at_left) / (right - left)
            b = loss.peak(chord, left, right)
            bound = c * (loss.h(b) + at_left + chord * (b - left)) - paid
            entry = bound, b, c, phi, paid, left, right, at_left, at_right
            heapq.heappush(queue, (-bound.mid(), next(order), entry))

        ends = [
            c * self.f(t) - min(alpha) * self.d[i, j] - paid for c, t, _, paid, _, i, j in options
        ]
        if options[0][4] is None:
            return max(ends), max(ends)
        low = max(
            c * self.f(t) - alpha[0] * self.d[i, j] - paid for c, t, _, paid, _, i, j in options
        )
        slope = dual_norm(theta[1 : 1 + self.m1], self.problem.norm)
        for (c, t, way, paid, gain, i, j), end in zip(options, ends, strict=True):
            if not abs(c) > 0 or (self.metric != "loss" and not slope > 0):
                low = max(low, end)
                continue
            a, p = (one / abs(c) for one in alpha)

            def phi(b, t=t, way=way, gain=gain, a=a, p=p):
                return b * t + gain(way * b, a, p)

            free = -min(alpha) * self.d[i, j] - paid
            if self.metric == "true_positive_rate":
                high.append(min(c, ZERO) + free)
                if max(c, ZERO) + free > low:
                    least = _least(lambda b, c=c: phi(b if c > 0 else -b), (a + p) / slope)
                    high.append(max(c, ZERO) + abs(c) * least - paid)
            elif c > 0:
                push(c, phi, paid, loss.lo, loss.hi, phi(loss.lo), phi(loss.hi))
            elif free > low:
                limit = min(ONE, (a + p) / slope) if slope > 0 else ONE
                high.append(-c * _least(lambda b: phi(-b) - loss.h(b), limit) - paid)
        known = self.problem.norm in (1, 2) or self.m1 == 1  # else G is only bounded from above
        for _ in range(300):
            if not queue or not queue[0][2][0] > low + ACCURACY:
                break
            bound, b, c, phi, paid, left, right, at_left, at_right = heapq.heappop(queue)[2]
            at_b, inside = phi(b), left < b < right
            low = max(low, c * (loss.h(b) + at_b) - paid) if known else low
            if inside and known:
                push(c, phi, paid, left, b, at_left, at_b)
                push(c, phi, paid, b, right, at_b, at_right)
            else:
                high.append(bound)
        return low, max([low, *high, *(entry[2][0] for entry in queue[:1])])

    def gain(self, theta, i, j):
        """G(b, α_A, α_P) = sup over x of b·θ₁·(x − xⱼ) − α_A‖x − xᵢ‖ − α_P‖x − xⱼ‖, and over a."""
        if self.problem.support or (self.problem.norm == 1 and self.m1 > 1):
            return self._gain_by_column(theta, i, j)
        theta_1, d = theta[1 : 1 + self.m1], self.d[i, j]
        length, rise = dual_norm(theta_1, self.problem.norm), dot(theta_1, self.spans[i, j])

        def gain(b, a, p):
            n, along = abs(b) * length, b * rise
            if not (n > 0 and d > 0):
                return -min(a, p) * d
            if self.problem.norm != 2 and self.m1 > 1:  # q₁ is the best multiple of b·θ₁
                return min(along * min(a / n, ONE), along * max(1 - p / n, ZERO))
            if not n * n + 2 * a * along / d + a * a > p * p:
                return -a * d
            if not n * n - 2 * p * along / d + p * p > a * a:
                return along - p * d
            h = (a * a - p * p + n * n) / (2 * n)
            return h * along / n - root(a * a - h * h) * root(d * d - (along / n) ** 2)

        return gain

    def _gain_by_column(self, theta, i, j):
        at_i, at_j, parts = [*self.x_a[i], *self.a[i]], [*self.x_p[j], *self.a[i]], []
        single = [[k] for k in range(len(at_i)) if not any(k in block for block in self.blocks)]
        for block in (b for b in self.blocks + single if b[0] < self.m1 or self.a_moves):
            k, shared = block[0], block[0] < self.m1
            points = [
                [v] for v in (at_i[k], at_j[k], self.lower[k], self.upper[k]) if abs(v) < math.inf
            ]
            if len(block) > 1:
                points = [[float(k == level) for k in block] for level in block]
            parts.append([])
            for point in map(balls, points):
                to_i, to_j = (minus(point, [end[k] for k in block]) for end in (at_i, at_j))
                costs = norm(to_i, 1) * (1 if shared else self.kappas[0]), norm(to_j, 1) * shared
                parts[-1].append((dot([theta[1 + k] for k in block], to_j), *costs))
        return lambda b, a, p: sum(max(b * r - a * s - p * t for r, s, t in part) for part in parts)

    def at_distribution(self, theta, side, placement, atoms, masses, rate_error=0.0):
        """(mean of c·loss, what it spends of each radius), for the atoms made a distribution.

        Their masses are scaled down to fit, and the product of what is missing is added.
        With a ``rate_error`` that flips nothing; missing a rate by more then spends without limit.
        """
        classes = [*self.rates, 1 - sum(self.rates)] if self.fair else [ZERO, ZERO, ONE]
        found = zip(
            atoms.i.tolist(), atoms.j.tolist(), atoms.group.tolist(), atoms.y.tolist(), strict=True
        )
        found = [(*atom, *self._point(placement, atoms, k)) for k, atom in enumerate(found)]
        kinds = [group if self.fair and y > 0 else 2 for _, _, group, y, _, _ in found]
        # With no radius to flip a group, each group has its negatives. Labels alone then meet the
        # rates; or, if they are fixed too, the choice of which rows pair up.
        by_group = self.fair and not (self.radii[0] or self.plan or rate_error)
        if by_group:
            ones = sum((u for u, a in zip(self.u, self.a, strict=True) if a[0]), ZERO)
            classes[2:] = 1 - ones - self.rates[0], ones - self.rates[1]
            kinds = [group if y > 0 else 2 + group for _, _, group, y, _, _ in found]
        families = [([atom[:2] for atom in found], self.plan)] if self.plan else [
            ([atom[k] for atom in found], dict(enumerate(w)))
            for k, w in enumerate((self.u, self.v))
        ]  # fmt: skip
        families += [] if rate_error else [(kinds, dict(enumerate(classes)))]

        def totals(members, wanted):
            return {
                key: sum((w for w, m in zip(mass, members, strict=True) if m == key), ZERO)
                for key in wanted
            }

        mass = balls(masses)
        for members, wanted in families:
            have = totals(members, wanted)
            mass = [
                w * wanted[m] / have[m] if have[m] > wanted[m] else w
                for w, m in zip(mass, members, strict=True)
            ]
        missing = [{k: w[k] - have for k, have in totals(m, w).items()} for m, w in families]
        rest, by_class = 1 - sum(mass), missing[-1]
        for i, j in self.pairs if rest > 0 else ():
            share = missing[0][i, j] if self.plan else missing[0][i] * missing[1][j] / rest
            fixed = self.fair and not self.flips
            if rate_error:
                by_class = {int(self.a[i][0]) if self.y[j] > 0 else 2: ONE}
            options = [
                k
                for k in by_class
                if by_class[k] > 0
                and not (fixed and (k < 2) != (self.y[j] > 0))
                and not (by_group and k % 2 != self.a[i][0])
            ]
            at_i = placement == "P" or (placement == "exact" and self.radii[1] > self.radii[0])
            if by_group and fixed and options:
                (k,) = options
                of_group, of_label = (by_class[k] + by_class[k ^ bit] for bit in (2, 1))
                share *= rest * by_class[k] / (of_group * of_label)
            for k in options if share > 0 else ():
                cell = (k, 1) if k < 2 else (int(self.a[i][0]), -1) if self.fair else (0, self.y[j])
                found.append(
                    (i, j, *cell, balls(self.x_a[i] if at_i else self.x_p[j]), balls(self.a[i]))
                )
                mass.append(share * by_class[k] / sum(by_class[k] for k in options))

        value, spent = ZERO, [ZERO, ZERO]
        for group, rate in enumerate(self.rates if rate_error else ()):
            own = (w for w, atom in zip(mass, found, strict=True) if atom[2:4] == (group, 1))
            if abs(sum(own, ZERO) - rate) > rate_error:
                spent = [arb(1e300)] * 2
        for w, (i, j, group, y, x, a) in zip(mass, found, strict=True):
            a = [arb(group)] if self.fair else a
            value += w * self.c(side, group, y) * self.f(self.argument(theta, x, a, y))
            moved = norm(minus(a, self.a[i]), self.problem.auxiliary.norm)
            spent[0] += w * norm(minus(x, self.x_a[i]), self.problem.norm)
            spent[0] += w * moved * self.kappas[0] if moved > 0 else 0
            spent[1] += w * norm(minus(x, self.x_p[j]), self.problem.norm)
            spent[1] += w * self.kappas[1] if y != self.y[j] else 0
        return value, spent

    def _point(self, placement, atoms, k):
        """An atom's x and a. A move that rounds to xᵢ or to a limit means that point."""
        i, j, a_move = atoms.i[k], atoms.j[k], getattr(atoms, "a_move", None)
        if placement != "exact":
            return balls(self.x_a[i] if placement == "P" else self.x_p[j]), balls(self.a[i])
        moves = [
            *atoms.move[k].tolist(),
            *([0.0] * len(self.a[i]) if a_move is None else a_move[k].tolist()),
        ]
        ends = [*self.x_p[j], *self.a[i]], [*self.x_a[i], *self.a[i]]
        limits = self.lower, self.upper
        point = [
            arb(other) if move == other - start else arb(low) if move <= low - start
            else arb(high) if move >= high - start else arb(start) + move
            for move, start, other, low, high in zip(moves, *ends, *limits, strict=True)
        ]  # fmt: skip
        return point[: self.m1], point[self.m1 :]


def _least(convex, limit, steps=36):
    """A value near a convex function's least on [0, limit], by golden section."""
    ratio, left, right = (3 - math.sqrt(5)) / 2, ZERO, limit
    b = (left + ratio * (right - left)).mid()
    value = convex(b)
    for _ in range(steps):
        trial = (b + ratio * (right - b)).mid()
        if (new := convex(trial)) < value:
            left, b, value = b, trial, new
        else:
            left, right = trial, left
    return min(value, convex(ZERO), convex(limit))
