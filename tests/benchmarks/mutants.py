"""The misprints of ``mutation.py``: by file, pairs of the right text and the wrong."""

IN_THE_PROOF = {
    "arithmetic.py": [
        ("return 1.01 * (n + 2) * U", "return 0.25 * (n + 2) * U"),
        (" + wide) * (1 + error)", ") * (1 + error)"),
        ("rest = (error * small + ", "rest = ("),
        ("return Interval.outward(math.fsum", "return Interval(math.fsum"),
    ],
    "elementary.py": [("(1 / 8) / 24 / 512**4 + 4 * SERIES_ERROR", "4 * SERIES_ERROR")],
    "geometry.py": [
        (", q.stray * reach[k]", ""),
        ("abs(q.t) * error[k], ", ""),
        ("radius = gamma(x_p.shape[1] + 3) * d + math.sqrt(TINY)", "radius = 0 * d"),
        (" & (norm((q - q_1).magnitude, dual).hi <= p)", ""),
        ("(norm(q_1, dual).hi <= a) & ", ""),
        ("for end in (min, max)]", "for end in (max,)]"),
    ],
    "screen.py": [
        ("np.maximum(np.append(at_left", "np.minimum(np.append(at_left"),
        ("np.minimum(b, 0.0), np.maximum(b, 0.0)", "np.maximum(b, 0.0), np.minimum(b, 0.0)"),
        ("(centre, zero, centre.any_direction)", "(centre, zero, centre.across)"),
    ],
    "search.py": [
        ("np.append(nodes, right[live])", "np.append(nodes, peak[live])"),
        ("np.append(at_nodes, at_right[live])", "np.append(at_nodes, at_left[live])"),
    ],
    "features.py": [("- centre - self.scores(theta, centre)", "- centre - self.scores(theta)")],
    "cells.py": [
        ("part.hi + 2.5 * U * abs(part.hi)", "part.hi"),
        ("(prices.gamma[group]) if positive", "(prices.gamma[group]) if True"),
    ],
    "upper.py": [
        ("d = distances(self.join, i, j).lo", "d = distances(self.join, i, j).hi"),
        ("distances(self.join, i[part], j).lo", "distances(self.join, i[part], j).hi"),
        ("(abs(cell.c) or 1)).lo", "(abs(cell.c) or 1)).hi"),
        (" or self.alpha[0]):", "):"),
        (" or keeps_group", ""),
        ("more = for_radii + ", "more = "),
        (" + for_rates * rational(leeway.rate_error)", ""),
        ("np.maximum(maxima.bound, maxima.floor, out=maxima.bound)", "pass"),
        ("return within and not theta[~join.free].any()", "return within"),
    ],
    "cone.py": [
        ("(above if inside else below)", "(below if inside else above)"),
        ("rising = -slopes[0] if join.real_label else slopes[1]", "rising = slopes[1]"),
        ("least_p = rational(max(-slopes[0], slopes[1]))", "least_p = rational(slopes[1])"),
        ("low <= alpha <= high", "low <= alpha"),
    ],
    "evidence.py": [
        ("count > 0 and (mass >= 0).all()", "count > 0"),
        ("abs(y) == 1 if join.labels_flip else y == join.y[j]", "abs(y) == 1"),
        ("if join.fairness and not join.groups_flip:", "if False:"),
        ('(x is not None) == (placement == "exact")', "True"),
        ("a is None or (x is not None and join.a_moves)", "True"),
    ],
    "adversary.py": [
        (" + norm(apart, p) * (2 * U)", ""),
        ("spent[payer] += way", "pass"),
        (" + Interval(0.0, Interval.joined(most).hi)", ""),
        ("classes = [in_group, positive]", "classes = [~in_group, positive]"),
        ("classes = [in_group, positive]", "classes = [in_group, ~positive]"),
        ("& positive[join.pairs[1]]", "& ~positive[join.pairs[1]]"),
        ("if not (dictated or join.plan) and", "if not join.plan and"),
        ("if not (dictated or join.plan) and", "if not dictated and"),
        ("exact_sums(signed, cluster, count)[cluster] == 0", "True"),
        ("norm(rows - rows[centre[cluster]],", "norm(0 * rows,"),
        ("require(not (dictated and join.plan)", "require(True"),
        ("group_flips) + flipping)", "group_flips))"),
        ("join.y[j]) + flipping)", "join.y[j]))"),
        ("scaled_to_fit(atoms.mass, marginals + rates)", "scaled_to_fit(atoms.mass, marginals)"),
        ("require(move[:, block - first] == 0", "require(True"),
        ("require(base[:, block - first].sum(axis=1) == 1", "require(True"),
        (".astype(float)).sum().hi", ".astype(float)).sum().lo"),
        ("require(inside,", "require(True,"),
        ("require(keys[pair] == own", "require(True"),
        ("require(join.labels_flip or p0 + p1 == join.positives", "require(True"),
        ("require(min(wanted) >= 0", "require(True"),
    ],
    "correction.py": [
        (" + norm(t, 2) * rho)", ")"),
        ("require(rho < 1,", "require(True,"),
        ("require(pulls.within_limits(slope),", "require(True,"),
    ],
    "lower.py": [
        ("value -= Interval.of((Interval.of(mu) * limit).hi.max(axis=0)).sum()", "pass"),
        ("excess(self.g, 1.0, join.l1).magnitude, witness.ridge)", "0.0, witness.ridge)"),
        ("excess(self.g, 1.0, join.l1).magnitude, witness.ridge)", "self.g.magnitude, 0.0)"),
        ("middle(y) if join.intercept else 0.0", "middle(y)"),
        ("require(has_cone | ~g.nonzero,", "require(True,"),
        ("require(zero[0] or not join.intercept,", "require(True,"),
        ("require(0 <= scale <= 1)", "pass"),
        ("if least < 0:", "if False:"),
        ("require([min(side.along_rays(more)) >= 0 for side in sides],", "require(True,"),
        ("require(min(side.along_rays(more)) >= 0,", "require(True,"),
        ("require(found.missed <= leeway.misses(join),", "require(True,"),
        ("paid = g_2 * rational(join.kappas[0]) if", "paid = g_2 if"),
    ],
    "many/statement.py": [
        ("(above if inside else below)", "(below if inside else above)"),
        ("unit = 2 if flips", "unit = 1 if flips"),
        ("[max(rational(entry), ZERO) for", "[rational(entry) for"),
        ("return (*self.blocks, self.label) if self.real_label else", "return self.blocks or"),
        ("outer if inside else self.loss.inner", "inner if inside else self.loss.outer"),
        ("rational(max(-slopes[0], slopes[1]))", "rational(slopes[1])"),
        ("key=lambda k: -kappa[k]", "key=lambda k: kappa[k]"),
        ("name if p == 1 or name == label else seen_by", "name if name == label else seen_by"),
        ("name if p == 1 or name == label else seen_by", "name"),
        ("np.append(self.intercept, np.ones", "np.append(True, np.ones"),
    ],
    "many/upper.py": [
        ("cost -= error * (cost + steepest * abs(rise)) + TINY * max(steepest, 1.0)", "pass"),
        ("else [-1.0, 1.0]", "else [1.0]"),
        ("-min(a, p) * d[k]", "-max(a, p) * d[k]"),
        ("exact_dot(self.theta, centre)", "self.theta @ centre"),
        ("Euclidean(other, home, own)", "Euclidean(other, home, -own)"),
        ("prices[other], prices[home]", "prices[home], prices[other]"),
        ("elif len(block.points) > 1:", "elif len(block.points) > 2:"),
        ("np.maximum(q * s.lo[k], q * s.hi[k])", "np.minimum(q * s.lo[k], q * s.hi[k])"),
        ("rational(covered.sum().hi)", "rational(covered.sum().lo)"),
        ("min(start + BLOCK, tuples)", "min(start + BLOCK - 1, tuples)"),
        ("- point, 2, roundings=1).lo", "- point, 2, roundings=1).hi"),
        ("[home][j], 2, roundings=1).lo", "[home][j], 2, roundings=1).hi"),
        ("else chosen[k]", "else np.arange(len(chosen))[k]"),
    ],
    "many/lower.py": [
        ("        _charge_remainder(spare, block, missing)", "        pass"),
        ("insist(fixed,", "insist(True,"),
        ("require(block.moves or size == 0,", "require(True,"),
        ("room[k] -= kappa * size", "room[k] -= size"),
        ("return min(room[k] / kappa", "return max(room[k] / kappa"),
        ("require(far >= 0,", "require(True,"),
        ('require(min(room) >= 0, "the spare', 'require(True, "the spare'),
        ("mass = scaled_to_fit(given, marginals)", "mass = scaled_to_fit(given, marginals[:2])"),
        ("(way(k) + way(host))", "way(k)"),
        ("(way(k) + way(host))", "way(host)"),
        (" if block.moves else block.home", " if block.kappa else block.home"),
        ("[rows[k]], 2, roundings=1).hi", "[rows[k]], 2, roundings=1).lo"),
        ("centred=problem.intercept", "centred=True"),
        (".hi) / lipschitz", ".hi)"),
        ("norm(g.magnitude[block.columns], 2)", "norm(g.magnitude[block.columns], np.inf)"),
        ("if label.moves else ZERO", "if label.kappa else ZERO"),
        ("price * left for", "price * max(left, ZERO) for"),
        ("theta, inside=False)", "theta, inside=True)"),
        ("room[k] -= kappa * distance", "room[k] -= distance"),
    ],
    "one_ball.py": [
        (" - rational(scale) * self.spent", ""),
        ("middle(ball.y) if ball.intercept else 0.0", "middle(ball.y)"),
    ],
    "leeway.py": [
        ("min(rational(self.enlargement), GROWTH * rational(r))", "rational(self.enlargement)"),
        ("insist(0 < enlargement <= rounding_error(join),", "insist(True,"),
        ("np.minimum(self.rate_error, RATE_SHARE * np.array(rates))", "self.rate_error"),
        ("insist(has_no_room(join, potential),", "insist(True,"),
        (" + (join.labeled.mass * beta).sum()", ""),
    ],
    "neighbours.py": [
        ("insist(listed_within,", "insist(True,"),
        ("insist(apart.hi > reach.lo[row],", "insist(True,"),
    ],
    "question.py": [
        ("self.task is not None or allows(self.problem, theta)", "True"),
        ("require(min(atoms.spare) >= 0,", "require(True,"),
        ("require(given >= 0)", "pass"),
    ],
    "verdict.py": [
        ("lower = min(proofs[name].lower", "lower = max(proofs[name].lower"),
        ("upper - lower <= tol", "lower - upper <= tol"),
        ("if not own or _same_point(document, parts[n])", "if True"),
        ("if not (holds or bound >= limit):", "if False:"),
    ],
}  # fmt: skip

IN_STATING = {
    "arrays.py": [("            return float(value)\n", "            return float(int(value))\n")],
    "problem/inputs.py": [
        ('"weights": checked_weights(table.weights, name, rows),', '"weights": None,')
    ],
    "problem/support.py": [
        ("lower[block], upper[block] = 0.0, 1.0", "lower[block], upper[block] = 0.0, 2.0"),
        ("np.resize(support.upper, width)", "np.resize(support.upper.flat[0], width)"),
    ],
    "problem/constraints.py": [("np.resize(ub, len(matrix))", "np.resize(ub, len(matrix))[::-1]")],
    "problem/documents.py": [
        ("if key in used or key not in VERSION_2", "if key not in VERSION_2"),
        ("table.kappa[name] for name in table.data", "table.kappa[n] for n in sorted(table.data)"),
        ('"weights": table.weights', '"weights": None'),
    ],
    "problem/many/table.py": [("dict.fromkeys(names, 1.0)", "dict.fromkeys(names, 2.0)")],
    "storage/problems.py": [("v in body.items()})", 'v in body.items() if name != "weights"})')],
    "problem/separation.py": [
        ('"infeasibility", problem,', '"infeasibility", problem.with_radii(0, 0),')
    ],
    "api/documents.py": [
        ('"solution", solution.problem,', '"solution", solution.problem.with_radii(9, 9),')
    ],
    "api/given_model.py": [("np.append(short.theta, 0.0)", "np.append(0.0, short.theta)")],
}

MUTANTS = [
    (folder + name, *pair)
    for folder, files in (("proof/", IN_THE_PROOF), ("", IN_STATING))
    for name, pairs in files.items()
    for pair in pairs
]
