// What the evidence of a join or a fair problem proves.
"use strict";
const { adversary } = require("./adversary.js");
const { demand, supported } = require("./errors.js");
const { nonnegative, list, matrix, object } = require("./file.js");
const { lossOf, penalty } = require("./functions.js");
const { high, largest, add, mul, div, min, sum } = require("./interval.js");
const { cone, raise } = require("./join.js");
const { optimumLower, modelLower } = require("./lower.js");
const { readModel } = require("./parts.js");
const { INSIDE } = require("./suprema.js");
const { sideUpper, transportBound } = require("./upper.js");

const readSides = (join, answer) => list(answer.sides, "sides", join.sides.length, object);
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
    const own = list(readSides(join, answer)[side].alpha, "alpha", 2);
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
    return sideUpper(join, side, place, model, given?.[k] ?? raise(list(stored.alpha, "alpha", 2), limits, place), stored);
  });
  return add(largest(values), penalty(join, model.theta)).hi;
}

function lower(join, answer, goal) {
  supported(join.name === "exact" || answer.branch, "a witness outside a branch");
  const hints = answer.hints ?? {};
  const places = placesOf(join, answer);
  const witness = list(answer.witness, "witness", places.length, object);
  const found = witness.map((stored, side) => adversary(join, places[side], stored, hints.sides?.[side] ?? {}));
  if (!answer.task) return found.every(Boolean) ? optimumLower(join, places, found, witness, hints, goal) : -Infinity;
  const [model, given] = [readModel(join, answer.model), givenAlphas(join, answer)];
  const best = largest(found.map((one, k) => (one ? modelLower(join, join.sides[k], places[k], one, model, given?.[k]) : -Infinity)));
  return best === -Infinity ? best : add(best, penalty(join, model.theta)).lo;
}

// The problem as the hints of these answers widen it.
function widened(join, answers) {
  const most = (key) => largest(answers.map(({ hints }) => nonnegative(hints?.[key] ?? 0, key)));
  const [enlargement, rateError] = [most("enlargement"), most("rate_error")];
  demand(rateError <= Math.min(1e-12, 1e-5 * Math.min(...join.rates.map(high))), "rate_error is too large");
  for (const { hints } of answers.filter((answer) => answer.hints?.enlargement > 0)) {
    const apart = -transportBound(join, hints.potential, (i, j) => -join.distance(join.A[i].x, join.P[j].x).lo).hi;
    demand(apart >= (1 - 1.001e-10) * sum(join.radii).lo, "the radii are enlarged, but the slack is not shown to be 0");
  }
  return { ...join, enlargement, rateError, radii: join.radii.map((r) => add(r, min(enlargement, mul(r, 1e-12)))) };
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
