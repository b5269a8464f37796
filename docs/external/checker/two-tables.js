// What the evidence of a join or a fair problem proves.
"use strict";
const { adversary } = require("./adversary.js");
const { demand, supported, nullIfFailed } = require("./errors.js");
const { nonnegative, list, matrix, object } = require("./file.js");
const { lossOf, penalty } = require("./functions.js");
const { high, largest, add, mul, div, min, sum } = require("./interval.js");
const { cone, raise } = require("./join.js");
const { optimumLower, modelLower } = require("./lower.js");
const { readModel, hintsOf } = require("./parts.js");
const { columnwise } = require("./plan.js");
const { INSIDE } = require("./suprema.js");
const { sideUpper, transportBound } = require("./upper.js");

function readSides(join, answer) {
  const sides = list(answer.sides, "sides", join.sides.length, object);
  return sides.map((side) => ({ ...side, alpha: list(side.alpha, "alpha", 2) }));
}

const orderOf = (alpha) => (alpha[0] <= alpha[1] ? "A" : "P");

// The branches that count: all, or those whose order a given alpha has.
function branchNames(join, task) {
  const alphas = task?.alpha == null ? null : matrix(task.alpha, "task.alpha", join.sides.length, 2);
  const letters = (side) => ["A", "P"].filter((letter) => !alphas || alphas[side][0] === alphas[side][1] || letter === orderOf(alphas[side]));
  return join.sides.reduce((names, _, side) => names.flatMap((name) => letters(side).map((letter) => name + letter)), [""]);
}

function placesOf(join, answer) {
  if (join.name === "exact") return join.sides.map(() => "exact");
  if (answer.branch) return [...answer.branch];
  const alphas = answer.task?.alpha ?? readSides(join, answer).map((side) => side.alpha);
  return matrix(alphas, "alpha", join.sides.length, 2).map(orderOf);
}

// For each side, the alpha at which a given alpha's objective is taken; null if none was given.
function givenAlphas(join, answer) {
  if (answer.task?.alpha == null) return null;
  const { theta } = readModel(join, answer.model);
  return matrix(answer.task.alpha, "task.alpha", join.sides.length, 2).map((given, side) => {
    const limits = cone(join, join.sides[side], theta);
    const place = placesOf(join, answer)[side];
    const raised = raise(given, limits, place);
    if (place !== "exact" || String(raised) === String(given)) return raised;
    const own = readSides(join, answer)[side].alpha;
    const widest = raise(given, limits.map((limit) => mul(limit, 1 + 1e-12)), place);
    return own.every((entry, k) => given[k] <= entry && entry <= widest[k]) ? raise(own, limits, place) : raised;
  });
}

function upper(join, answer) {
  const model = readModel(join, answer.model);
  const [places, given] = [placesOf(join, answer), givenAlphas(join, answer)];
  const values = readSides(join, answer).map((stored, k) => {
    const [side, place] = [join.sides[k], places[k]];
    const limits = cone(join, side, model.theta).map((limit) => mul(limit, INSIDE));
    return sideUpper(join, side, place, model, given?.[k] ?? raise(stored.alpha, limits, place), stored);
  });
  return add(largest(values), penalty(join, model.theta)).hi;
}

function lower(join, answer, goal) {
  supported(join.name === "exact" || answer.branch, "a witness outside a branch");
  const hints = hintsOf(join, answer);
  const places = placesOf(join, answer);
  const witness = list(answer.witness, "witness", places.length, object);
  const marks = join.hinted && join.name === "exact" ? list(hints.sides, "hints.sides", places.length, object) : [];
  const ofSide = (side) => adversary(join, places[side], witness[side], marks[side], hints.rate_error > 0);
  if (!answer.task) {
    const found = places.map((_, side) => ofSide(side));
    return found.every(Boolean) ? optimumLower(join, places, found, witness, hints, goal) : -Infinity;
  }
  const found = places.map((_, side) => (places.length === 1 ? ofSide(side) : nullIfFailed(() => ofSide(side)))); // either side will do
  const [model, given] = [readModel(join, answer.model), givenAlphas(join, answer)];
  const best = largest(found.map((one, k) => (one ? modelLower(join, join.sides[k], places[k], one, model, given?.[k]) : -Infinity)));
  return best === -Infinity ? best : add(best, penalty(join, model.theta)).lo;
}

// The most that a radius may grow, and the most slack at which it may. They decide no bound's truth, so plain doubles do.
function enlargementLimits({ A, P, plan, m1, p, radii, distance }) {
  const total = sum(radii).hi;
  const rows = [...A, ...P];
  const centre = P[0].x.map((_, k) => sum(P.map(({ mass, x }) => mul(mass, x[k]))).hi);
  const size = plan ? total : sum(rows.map(({ mass, x }) => mul(mass, distance(x, centre)))).hi;
  const corners = [0, 1].map((q) => columnwise(rows.map(({ x }) => x), q));
  const extent = plan ? 2 * total : (2 + rows.length) * distance(...corners).hi;
  const steps = m1 + (plan ? 184 : 64) + (m1 > 1 && ![1, 2, Infinity].includes(p) ? 128 : 0);
  const share = 1.01 * (steps + 2) * 2 ** -53;
  return [Math.min(share * size, 1e-12 * total), Math.min(share * extent, 1e-10 * total)];
}

// The problem as the hints of these answers widen it.
function widened(join, answers) {
  const { radii } = join;
  const most = (key) => largest(answers.map((answer) => nonnegative(hintsOf(join, answer)[key] ?? 0, key)));
  const [enlargement, rateError] = [most("enlargement"), most("rate_error")];
  demand(rateError <= (join.fair ? 1e-12 : 0), "rate_error is too large");
  for (const { hints } of answers.filter((answer) => hintsOf(join, answer).enlargement > 0)) {
    const [error, allowed] = enlargementLimits(join);
    demand(hints.enlargement <= 1.001 * error, "the enlargement is more than the rounding error of W");
    const apart = -transportBound(join, hints.potential, (i, j) => -join.distance(join.A[i].x, join.P[j].x).lo).hi;
    demand(sum([...radii, -apart]).lo <= 1.001 * allowed, "the radii are enlarged, but the slack is not shown to be 0");
  }
  return { ...join, enlargement, rateError, radii: radii.map((r) => add(r, min(enlargement, mul(r, 1e-12)))) };
}

// The problem that one end of an audit bounds.
function audited(join, { metric, sign }) {
  const positive = [div(sign, join.divisors[0]), div(-sign, join.divisors[1])];
  return { ...join, metric, l1: 0, l2: 0, sides: [{ negative: 0, positive }] };
}

// An upper bound on the zero model's logistic loss, which no distribution makes negative.
function infeasibility(join, side) {
  const alpha = list(side.alpha, "alpha", 2, nonnegative);
  const P = join.loss.real ? join.P.map((row) => ({ ...row, y: 1 })) : join.P;
  const plain = { ...join, P, loss: lossOf("logistic"), kappaP: join.loss.real ? Infinity : join.kappaP };
  const zero = { theta: Array(join.m).fill(0), intercept: 0 };
  return sideUpper(plain, { negative: 1, positive: [1, 1] }, orderOf(alpha), zero, alpha, side);
}

module.exports = { upper, lower, infeasibility, givenAlphas, branchNames, widened, audited };
