// Rechecks stored solutions and proofs of infeasibility from ../format.md, with no library.
//
//     node recheck.js FILE...
//
// Every condition is allowed an error of 1e-9, so this is a second opinion, not dj.verify's proof.
"use strict";
const { number, sum, minus, largest, dual, softplus, sigmoid, dot, norm, huber } = require("./problem.js");
const { read, decode, distance, plan, options, branches } = require("./problem.js");

const SLOP = 1e-9;
const entropy = (b) => (b <= 0 || b >= 1 ? 0 : -b * Math.log(b) - (1 - b) * Math.log(1 - b));
const within = (values, low, high) => values.every((value) => value >= low && value <= high);

function demand(holds, what) {
  if (!holds) throw new Error(what);
}

// An upper bound on the maximum over b of H(b) + b t + d g(b w), sharp wherever it is above `floor`.
function supremum(t, w, span, [alphaA, alphaP], floor) {
  const [d, size] = [norm(span, 2), norm(w, 2)];
  const cos = d && size ? Math.max(-1, Math.min(1, dot(w, span) / (d * size))) : 1;
  const line = (b) => {
    const q = b * size;
    if (q * q + 2 * q * alphaA * cos + alphaA ** 2 <= alphaP ** 2) return b * t - d * alphaA;
    if (q * q - 2 * q * alphaP * cos + alphaP ** 2 <= alphaA ** 2) return b * t + d * (q * cos - alphaP);
    const h = (alphaA ** 2 - alphaP ** 2 + q * q) / (2 * q);
    return b * t + d * (h * cos - Math.sqrt(Math.max(alphaA ** 2 - h * h, 0) * (1 - cos * cos)));
  };
  let best = floor;
  const intervals = [[0, 1]];
  for (const [left, right] of intervals) {
    const rate = (line(right) - line(left)) / (right - left);
    const peak = Math.max(left, Math.min(sigmoid(rate), right));
    best = Math.max(best, entropy(peak) + line(peak));
    const [bound, middle] = [entropy(peak) + line(left) + rate * (peak - left), (left + right) / 2];
    if (bound > best + 1e-11 && right - left > 1e-13) intervals.push([left, middle], [middle, right]);
  }
  return best + 1e-11;
}

// `places` holds "A", "P" or "exact" for each side.
function upperBound(problem, pairs, places, { theta, intercept }, sides) {
  const { A, P, m1 } = problem;
  const [shared, own] = [theta.slice(0, m1), theta.slice(m1)];
  demand((problem.fit_intercept || !intercept) && ((problem.use_group ?? true) || !own[0]), "a coefficient is not 0");
  return largest(places.map((place, side) => {
    const { alpha, gamma, beta } = sides[side];
    const prices = [...alpha, ...gamma];
    const need = Math.max(1, ...problem.positive[side]) * norm(shared, dual(problem.p));
    const ownNeed = problem.fair ? 0 : norm(own, dual(problem.pA)) / problem.kappaA;
    const ordered = place === "exact" || alpha[place === "A" ? 1 : 0] === Math.max(...alpha);
    demand(ordered && alpha[1] >= 0 && ownNeed <= alpha[0] + SLOP && need <= sum(alpha) + SLOP, "alpha is outside the cone");
    const cost = (i, j, floor) => options(problem, side, i, j).reduce((most, { a, y, c, use }) => {
      const t = -y * (dot(shared, (place === "P" ? A[i] : P[j]).x) + dot(own, a) + intercept);
      const paid = dot(use, prices);
      if (place !== "exact") return Math.max(most, c * softplus(t) - Math.min(...alpha) * distance(problem, i, j) - paid);
      const [w, span] = [shared.map((v) => -y * v), minus(A[i].x, P[j].x)];
      const value = c * supremum(t, w, span, alpha.map((v) => v / c), (most + paid) / c - 1e-11) - paid;
      return Math.max(most, value);
    }, floor);
    const budget = dot(prices, [problem.rA, problem.rP, ...problem.rates]);
    if (pairs) return budget + sum(pairs.map(({ i, j, mass }) => mass * cost(i, j, -Infinity)));
    const row = (i) => P.reduce((most, _, j) => cost(i, j, most + beta[j]) - beta[j], -Infinity);
    return budget + sum(P.map(({ mass }, j) => mass * beta[j])) + sum(A.map(({ mass }, i) => mass * row(i)));
  }));
}

function lowerBound(problem, pairs, places, witness) {
  const { A, P, m1, m2, p, fair } = problem;
  const g = Array(m1 + m2 + 1).fill(0);
  let value = 0;
  const weights = witness.map((part) => part.weight);
  demand(within(weights, 0, 1) && Math.abs(sum(weights) - 1) <= SLOP, "the sides' weights do not sum to 1");
  const spare = places.map((place, side) => {
    const part = witness[side];
    demand(within(part.mass, 0, Infinity) && within(part.slope, 0, 1), "a mass or a slope is out of range");
    const owed = new Map();
    const owe = (key, mass) => owed.set(key, (owed.get(key) ?? 0) + mass);
    if (pairs) pairs.forEach(({ i, j, mass }) => owe(`${i} ${j}`, mass));
    else [A, P].forEach((rows, table) => rows.forEach(({ mass }, k) => owe(`${table} ${k}`, mass)));
    const left = [problem.rA, problem.rP, ...problem.rates];
    part.mass.forEach((w, k) => {
      const [i, j, b] = [part.i[k], part.j[k], part.slope[k]];
      const { a, y, c, use } = options(problem, side, i, j).find((o) => o.y === part.y[k] && o.group === part.group[k]);
      const x = place === "exact" ? P[j].x.map((v, l) => v + part.move[k][l]) : (place === "A" ? P[j] : A[i]).x;
      const moved = [norm(minus(x, A[i].x), p), norm(minus(x, P[j].x), p), 0, 0];
      use.forEach((amount, l) => (left[l] -= w * (amount + moved[l])));
      for (const key of pairs ? [`${i} ${j}`] : [`0 ${i}`, `1 ${j}`]) owe(key, -w);
      [...x, ...a, 1].forEach((v, l) => (g[l] += part.weight * w * c * b * y * v));
      value += part.weight * w * c * entropy(b);
    });
    demand(sum([...owed.values(), left[2], left[3]].map(Math.abs)) <= SLOP, "the masses or the rates are off");
    return left;
  });
  const g2 = norm(g.slice(m1, -1), problem.pA);
  const bounded = !fair && problem.kappaA < Infinity;
  const room = places.map((place, side) => {
    const [sA, sP] = [spare[side][0] - (bounded ? problem.kappaA * g2 : 0), spare[side][1]];
    const sigma = Math.min(place === "A" ? (sA + sP) / 2 : sA, place === "P" ? (sA + sP) / 2 : sP);
    demand(sigma >= -SLOP, "a radius is overspent");
    return weights[side] * Math.max(1, ...problem.positive[side]) * sigma;
  });
  demand(norm(g.slice(0, m1), p) <= sum(room) + SLOP, "g1 is too long");
  demand(!problem.fit_intercept || Math.abs(g.at(-1)) <= SLOP, "g0 is not 0");
  demand(bounded || !(problem.use_group ?? true) || g2 <= SLOP, "g2 is not 0");
  return value;
}

function sparseBounds(problem, { model, sides, witness: { slopes, flips } }) {
  const { P, p, loss, l1, threshold: delta, rP: radius, kappaP: kappa } = problem;
  const mean = (term) => sum(P.map(({ x, own, mass }, j) => mass * term(j, own[0], x)));
  const score = (x) => dot(x, model.theta) + model.intercept;
  const [size, penalty] = [norm(model.theta, dual(p)), l1 * norm(model.theta, 1)];
  const z = P.map(({ own }, j) => (loss === "logistic" ? own[0] * (slopes[j] - flips[j]) : slopes[j]));
  const N = norm(model.theta.map((_, k) => Math.max(Math.abs(mean((j, y, x) => z[j] * x[k])) - l1, 0)), p);
  demand(problem.fit_intercept ? Math.abs(mean((j) => z[j])) <= SLOP : !model.intercept, "g0 or the intercept is not 0");
  if (loss === "squared") {
    demand(radius > 0 || N <= SLOP, "g is too long");
    const reach = Math.max(Math.sqrt(mean((j) => z[j] ** 2)), radius ? N / radius : 0);
    const root = Math.sqrt(mean((j, y, x) => (y - score(x)) ** 2)) + radius * size;
    return [mean((j, y) => z[j] * y) - reach ** 2 / 4, root ** 2 + penalty];
  }
  const alpha = sides[0].alpha[1];
  if (loss === "huber") {
    demand(alpha + SLOP >= delta * Math.max(size, 1 / kappa), "alpha is outside the cone");
    demand(within(z, -delta, delta) && N <= radius * delta + SLOP, "the slopes are too large");
    const lower = mean((j, y) => z[j] * y - z[j] ** 2 / 2) + (radius * delta - N) / kappa;
    return [lower, radius * alpha + mean((j, y, x) => huber(y - score(x), delta)) + penalty];
  }
  const flipped = mean((j) => flips[j]);
  demand(alpha + SLOP >= size, "alpha is outside the cone");
  demand(within([...slopes, ...flips], 0, 1) && N + (flipped && kappa * flipped) <= radius + SLOP, "the radius is overspent");
  const cost = (m) => softplus(-m) + (kappa < Infinity ? Math.max(m - kappa * alpha, 0) : 0);
  return [mean((j) => entropy(slopes[j])), radius * alpha + mean((j, y, x) => cost(y * score(x))) + penalty];
}

function recheck(file) {
  const problem = decode(file.problem);
  const pairs = file.formulation.name === "matched" ? plan(problem, file.formulation) : null;
  if (file.type === "infeasibility") {
    const zero = { theta: Array(problem.m1 + problem.m2).fill(0), intercept: 0 };
    const place = file.side.alpha[0] <= file.side.alpha[1] ? "A" : "P";
    const bound = upperBound({ ...problem, positive: [[1, 1]] }, pairs, [place], zero, [file.side]);
    demand(bound < 0, "the objective is not negative");
    return `infeasible, objective ${bound}`;
  }
  demand(file.type === "solution" && !file.task && !file.branch, "only whole solutions are read");
  const both = (part, places) => [
    lowerBound(problem, pairs, places, part.witness),
    upperBound(problem, pairs, places, part.model, part.sides),
  ];
  let found;
  if (problem.kind === "sparse") found = [sparseBounds(problem, file)];
  else if (file.formulation.name === "exact") found = [both(file, problem.positive.map(() => "exact"))];
  else found = branches(problem).map((name) => both(file.branches[name], [...name]));
  const answer = (part) => JSON.stringify([part.model, part.sides, part.upper]);
  const parts = Object.values(file.branches);
  demand(!parts.length || parts.some((part) => answer(part) === answer(file)), "the model is no branch's");
  const [lower, upper] = [0, 1].map((end) => Math.min(...found.map((bounds) => bounds[end])));
  demand(number(file.lower) <= lower + SLOP && upper <= number(file.upper) + SLOP, `it proves only ${lower} ${upper}`);
  return `${lower} ${upper}`;
}

for (const path of process.argv.slice(2)) {
  try {
    console.log(`ok ${path} ${recheck(read(path))}`);
  } catch (error) {
    console.log(`FAILED ${path}: ${error.message}`);
    process.exitCode = 1;
  }
}
