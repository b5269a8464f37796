// The upper bound of a join or a fair problem, for one side.
"use strict";
const { list, matrix } = require("./file.js");
const { norm, dualOf, step } = require("./functions.js");
const { high, isZero, neg, add, sub, mul, div, max, sum, minus, dot } = require("./interval.js");
const { weight } = require("./join.js");
const { range } = require("./parts.js");
const { columnwise } = require("./plan.js");
const { stop, bestOf, together, euclidean, maximise, minimise } = require("./suprema.js");

// The 1-norm moves each column, or categorical block, alone. Only within a support does a move too.
function columnMoves(join, theta, [alphaA, alphaP]) {
  const { m, m1, kappaA, support: { lower, upper, categorical, isGiven } } = join;
  const moving = isGiven && kappaA < Infinity ? m : m1;
  const plain = range(moving).filter((k) => !categorical.flat().includes(k));
  return (i, j) => {
    const [left, right] = [join.A[i].values, join.P[j].x];
    const stopAt = (k, z) => (k < m1
      ? stop(z, theta[k], right[k], [{ at: left[k], price: alphaA }, { at: right[k], price: alphaP }])
      : stop(z, theta[k], left[k], [{ at: left[k], price: mul(kappaA, alphaA) }]));
    const column = (k) => [left[k], right[k], lower[k], upper[k]].filter(Number.isFinite).map((z) => stopAt(k, z));
    const levels = (block) => block.map((level) => {
      const stops = block.map((k) => stopAt(k, Number(k === level)));
      return [0, 1].map((part) => sum(stops.map((one) => one[part])));
    });
    return together([...plain.map(column), ...categorical.filter((block) => block[0] < moving).map(levels)].map(bestOf));
  };
}

// Any other norm has only the file's splits, and the bound max(0, q . span).
function splitMoves(join, theta, [alphaA, alphaP], stored) {
  const { A, P } = join;
  const splits = list(stored, "splits", A.length, (row) => list(row, "splits", P.length, (two) => matrix(two, "splits", 2, join.m1)));
  const fits = (q, alpha) => norm(q, dualOf(join.p)).hi <= alpha;
  return (i, j) => (s) => {
    const span = minus(A[i].x, P[j].x);
    const q = theta.map((entry) => mul(s, entry));
    if (q.every(isZero)) return neg(mul(Math.min(alphaA, alphaP), norm(span, join.p))).hi;
    const split = splits[i][j][s.hi > 0 ? 1 : 0];
    const isFeasible = fits(split, alphaA) && fits(minus(q, split), alphaP);
    return Math.min(max(dot(q, span), 0).hi, isFeasible ? dot(split, span).hi : Infinity);
  };
}

// For each pair, its move from x_j.
function movesOf(join, theta, alpha, splits) {
  if (join.p === 1 || join.m1 === 1) return columnMoves(join, theta, alpha);
  if (join.p !== 2) return splitMoves(join, theta.slice(0, join.m1), alpha, splits);
  const move = euclidean(theta.slice(0, join.m1), ...alpha);
  return (i, j) => move(minus(join.A[i].x, join.P[j].x));
}

// L_ij of "exact", for a double c. `way` is the derivative of t in the score, and `steepest` the largest |c| b at which G is finite.
function supremum({ loss, metric }, c, t, way, move, steepest, floor) {
  const line = (factor, b) => {
    const s = mul(factor, b);
    return add(mul(s, t), move(mul(s, way))).hi;
  };
  if (c === 0) return line(0, 0);
  if (c > 0 && metric !== "true_positive_rate") return maximise(loss, c, (b) => line(c, b), floor);
  if (steepest === Infinity) return add(mul(c, metric === "true_positive_rate" ? step(t) : loss.f(t)), line(0, 0)).hi;
  const limit = Math.max(div(steepest, Math.abs(c)).lo, 0);
  if (metric !== "true_positive_rate") return minimise((b) => add(mul(c, loss.H(b)), line(c, b)).hi, Math.min(limit, 1), floor);
  const crossed = minimise((b) => add(Math.max(c, 0), line(c, b)).hi, limit, floor);
  return Math.max(add(Math.min(c, 0), line(0, 0)).hi, crossed);
}

// C_ij, as a function of i, j and a floor below which it need not be sharp.
function pairCosts(join, side, place, { theta, intercept }, { alpha, gamma, splits }) {
  const { A, P, m1, loss, fair, kappaA, kappaP } = join;
  const [shared, own] = [theta.slice(0, m1), theta.slice(m1)];
  const centre = fair ? [0] : columnwise(A.map(({ a }) => a), 0.5); // so that an offset in a costs no digits
  const [scoresA, scoresP] = [A, P].map((rows) => rows.map(({ x }) => dot([...theta, intercept], [...x, ...centre, 1])));
  const ownScores = A.map(({ a }) => dot([...own, ...own], [...a, ...centre.map((entry) => -entry)]));
  const moves = place === "exact" && movesOf(join, theta, alpha, splits);
  const steepest = shared.every(isZero) ? Infinity : div(add(...alpha), Math.max(norm(shared, dualOf(join.p)).hi, 1e-30)).lo;
  return (i, j, floor) => {
    const move = moves && moves(i, j);
    const travel = moves || mul(Math.min(...alpha), join.distance(A[i].x, P[j].x));
    const [home, label] = [fair ? A[i].a[0] : 0, P[j].y];
    let most = -Infinity;
    for (const y of loss.real || kappaP === Infinity ? [label] : [label, -label]) {
      for (const group of fair && kappaA < Infinity ? [home, 1 - home] : [home]) {
        const score = add(place === "P" ? scoresA[i] : scoresP[j], fair ? group * own[0] : ownScores[i]);
        const t = loss.real ? sub(y, score) : mul(-y, score);
        const flips = add(y === label ? 0 : mul(alpha[1], kappaP), group === home ? 0 : mul(alpha[0], kappaA));
        const paid = add(flips, y > 0 ? gamma[group] : 0);
        const c = high(weight(side, group, y)); // no loss is negative, so a larger c is safe
        const gained = move
          ? supremum(join, c, t, loss.real ? -1 : -y, move, steepest, Math.max(floor, most) + paid.lo)
          : sub(mul(c, loss.f(t)), travel);
        most = Math.max(most, sub(gained, paid).hi);
      }
    }
    return most;
  };
}

// A bound on the largest sum of pi_ij cost(i, j), by weak duality if the plan is free.
function transportBound({ A, P, plan }, storedBeta, cost) {
  if (plan) return sum(plan.map(({ i, j, mass }) => mul(mass, cost(i, j, -Infinity))));
  const beta = list(storedBeta, "beta", P.length);
  const rowMaximum = (i) => beta.reduce((most, entry, j) => Math.max(most, sub(cost(i, j, most + entry), entry).hi), -Infinity);
  return sum([...P.map(({ mass }, j) => mul(mass, beta[j])), ...A.map(({ mass }, i) => mul(mass, rowMaximum(i)))]);
}

// An upper bound on F. `alpha` must be in the cone, and in the order of `place`.
function sideUpper(join, side, place, model, alpha, stored) {
  const gamma = join.fair ? list(stored.gamma, "gamma", 2) : [0, 0];
  const costs = pairCosts(join, side, place, model, { alpha, gamma, splits: stored.splits });
  const prices = [dot(alpha, join.radii), dot(gamma, join.rates), mul(join.rateError, norm(gamma, 1))];
  return sum([...prices, transportBound(join, stored.beta, costs)]).hi;
}

module.exports = { sideUpper, transportBound };
