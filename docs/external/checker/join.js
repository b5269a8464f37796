// A join or a fair problem, read and checked, with its cone.
"use strict";
const { demand, supported } = require("./errors.js");
const { extended, finite, nonnegative, positive, flag, below, list, matrix, object } = require("./file.js");
const { norm, dualOf } = require("./functions.js");
const { between, high, add, sub, mul, div, max, min, abs, minus } = require("./interval.js");
const { OPTIONAL, rowsOf, classes, exponent, readLoss, readCoefficients } = require("./parts.js");
const { readPlan } = require("./plan.js");
const { total, quotient } = require("./whole.js");

const KEYS = ["kind", "labeled", "auxiliary", "norm", "fit_intercept"];
const FAIR_KEYS = [...KEYS, "eta", "two_sided", "rates", "use_group", "l1", "l2", "constraints"];

// Whether the values of the first columns, as doubles or intervals, surely lie in the support.
function inSupport({ lower, upper, categorical }, values) {
  const point = values.map((x) => add(x, 0));
  const count = (block, level) => block.filter((k) => point[k].lo === level && point[k].hi === level).length;
  const isOneHot = (block) => block[0] >= point.length || (count(block, 1) === 1 && count(block, 0) === block.length - 1);
  return point.every((x, k) => lower[k] <= x.lo && x.hi <= upper[k]) && categorical.every(isOneHot);
}

function readSupport(join, stored) {
  const { m, m1, A, P } = join;
  if (stored == null) return { lower: Array(m).fill(-Infinity), upper: Array(m).fill(Infinity), categorical: [] };
  object(stored, "support", ["lower", "upper", "categorical"]);
  demand(join.name === "exact" && join.p === 1 && (join.pA === 1 || m - m1 <= 1), "a support needs exact and 1-norms");
  const [lower, upper] = [stored.lower, stored.upper].map((ends) => list(ends, "a support's limits", m, extended));
  const categorical = list(stored.categorical, "categorical", null, (block, name) => list(block, name, null, below(m)));
  demand(new Set(categorical.flat()).size === categorical.flat().length, "categorical blocks overlap");
  demand(categorical.flat().every((k) => lower[k] === 0 && upper[k] === 1), "a categorical column's limits must be 0 and 1");
  supported(categorical.every((block) => block.every((k) => k < m1 === block[0] < m1)), "a categorical block spans x and a");
  const support = { lower, upper, categorical, isGiven: true };
  demand([...A.map((row) => row.values), ...P.map((row) => row.x)].every((row) => inSupport(support, row)), "a row is outside the support");
  return support;
}

// The mass, under the plan if there is one, of the rows of table "A" or "P" that pass `test`.
function share(join, table, test) {
  const rows = join.plan?.map((pair) => ({ ...join[table][table === "A" ? pair.i : pair.j], weight: pair.weight })) ?? join[table];
  return quotient(...[rows.filter(test), rows].map((some) => total(some.map((row) => row.weight))));
}

// The rates, and for each side the weight c of a negative label and of a positive one in each group.
function readFairness(join, stored) {
  demand(join.m === join.m1 + 1 && join.A.every(({ a }) => a[0] === 0 || a[0] === 1), "a must be one column of 0 and 1");
  const [p0, p1] = list(stored.rates, "rates", 2);
  demand(p0 > 0 && p1 > 0, "rates must be positive");
  const meant = join.kappaP === Infinity ? sub(share(join, "P", (row) => row.y > 0), p0) : min(p1, sub(1, p0));
  const ratesFit = abs(sub(meant, p1)).hi <= 1e-12 && meant.lo > 0;
  const rates = [p0, ratesFit ? meant : p1];
  const divisors = [p0, between(min(p1, rates[1]).lo, max(p1, rates[1]).hi)]; // c may use p_1 as stated or as read
  const eta = finite(stored.eta, "eta");
  const sides = (flag(stored.two_sided, "two_sided") ? [eta, -eta] : [eta]).map((signed) => ({
    negative: 1,
    positive: [add(1, div(signed, p0)), sub(1, div(signed, divisors[1]))],
  }));
  const weights = sides.flatMap((side) => side.positive);
  demand(weights.every((c) => c.hi > 0), "eta must keep every weight positive");
  return { fair: true, rates, divisors, ratesFit, sides, blind: !flag(stored.use_group, "use_group") };
}

function readJoin(stored, formulation, hinted, listedPairs) {
  object(stored, "problem", stored.kind === "fair" ? FAIR_KEYS : [...KEYS, ...OPTIONAL, "support"]);
  const labeled = object(stored.labeled, "labeled", ["x", "y", "radius", "kappa", "weights"]);
  const auxiliary = object(stored.auxiliary, "auxiliary", ["x", "a", "radius", "kappa", "weights", "norm"]);
  const loss = readLoss(stored.loss);
  const xP = matrix(labeled.x, "labeled.x");
  const m1 = xP[0]?.length;
  const xA = matrix(auxiliary.x, "auxiliary.x", null, m1);
  const a = matrix(auxiliary.a, "auxiliary.a", xA.length);
  const y = (loss.real ? Array.from : classes)(list(labeled.y, "labeled.y", xP.length));
  const A = rowsOf(xA.map((x, k) => [...x, ...a[k]]), auxiliary.weights);
  const P = rowsOf(xP.map((x, k) => [...x, y[k]]), labeled.weights);
  const p = exponent(stored.norm, "norm");
  const join = {
    ...readCoefficients(stored, m1 + a[0].length),
    name: formulation.name, hinted, loss, m1, p, shape: [xA.length, xP.length],
    pA: exponent(auxiliary.norm, "auxiliary.norm"),
    A: A.map((row) => ({ ...row, x: row.values.slice(0, m1), a: row.values.slice(m1) })),
    P: P.map((row) => ({ ...row, x: row.values.slice(0, m1), y: row.values[m1] })),
    radii: [nonnegative(auxiliary.radius, "auxiliary.radius"), nonnegative(labeled.radius, "labeled.radius")],
    kappaA: positive(auxiliary.kappa, "auxiliary.kappa"),
    kappaP: positive(labeled.kappa, "labeled.kappa"),
    distance: (x, other) => norm(minus(x, other), p),
    rates: [0, 0], rateError: 0, sides: [{ negative: 1, positive: [1, 1] }],
  };
  demand(loss.real || new Set(join.P.map((row) => row.y)).size === 2, "both classes must have weight");
  join.support = readSupport(join, stored.support);
  join.plan = join.name === "matched" ? readPlan(join, formulation, listedPairs) : null;
  return stored.kind === "fair" ? { ...join, ...readFairness(join, stored) } : join;
}

const weight = (side, group, y) => (y > 0 ? side.positive[group] : side.negative);
const heaviest = (side) => side.positive.reduce(max, side.negative);

// The loss's fastest growth along column k, in a direction with no limit, for each unit of a theta_k of this sign.
function growth({ support, loss }, k, sign) {
  if (support.categorical.some((block) => block.includes(k))) return 0;
  const open = [support.lower[k] === -Infinity && -1, support.upper[k] === Infinity && 1].filter(Boolean);
  return open.map((way) => (loss.real ? abs(loss.ends[way * sign > 0 ? 0 : 1]) : loss.L)).reduce(max, 0);
}

// The least alpha_A, alpha_P and alpha_A + alpha_P of the cone.
function cone(join, side, theta) {
  if (join.metric === "true_positive_rate") return [0, 0, 0];
  const { m1, loss, kappaA, kappaP } = join;
  const slopes = theta.map((entry, k) => mul(growth(join, k, Math.sign(entry)), entry));
  return [
    join.fair || kappaA === Infinity ? 0 : div(norm(slopes.slice(m1), dualOf(join.pA)), kappaA),
    loss.real && kappaP < Infinity ? div(loss.L, kappaP) : 0,
    mul(heaviest(side), norm(slopes.slice(0, m1), dualOf(join.p))),
  ];
}

// Doubles that are surely in the cone, and in the order of `place`, which is "A", "P" or "exact".
function raise(alpha, [leastA, leastP, leastSum], place) {
  let [alphaA, alphaP] = [Math.max(alpha[0], high(leastA)), Math.max(alpha[1], high(leastP))];
  if (place === "A") alphaP = Math.max(alphaA, alphaP);
  if (place === "P") alphaA = Math.max(alphaA, alphaP);
  const half = div(max(sub(leastSum, add(alphaA, alphaP)), 0), 2).hi;
  return [add(alphaA, half).hi, add(alphaP, half).hi];
}

module.exports = { readJoin, inSupport, share, weight, heaviest, growth, cone, raise };
