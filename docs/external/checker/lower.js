// The lower bounds of a join or a fair problem: on the optimum, and at a given model.
// `found` has an adversary for each side, and `places` says "A", "P" or "exact" for each.
"use strict";
const { budget } = require("./adversary.js");
const { atomTerm, bestScale, dualBound } = require("./dual.js");
const { demand } = require("./errors.js");
const { nonnegative } = require("./file.js");
const { norm, step } = require("./functions.js");
const { low, high, isZero, largest, least, add, sub, mul, div, max, min, sum, dot } = require("./interval.js");
const { weight, heaviest, growth, cone } = require("./join.js");
const { range } = require("./parts.js");

function optimumLower(join, places, found, witness, hints, goal) {
  const { m, m1, loss, kappaA, kappaP } = join;
  const shares = witness.length === 1 ? [1] : witness.map((part) => nonnegative(part.weight, "a side's weight"));
  demand(shares.some((share) => share > 0), "no side has weight");
  const lambda = shares.map((share) => max(div(share, sum(shares)), 0));
  const atoms = found.flatMap((one, side) => one.atoms.map(({ mass, group, y, point, slope }) =>
    atomTerm(loss, mul(mul(lambda[side], mass), weight(join.sides[side], group, y)), point, y, slope)));
  const isFree = (k) => isZero(growth(join, k, 1)) || (k >= m1 && (join.fair || kappaA === Infinity));

  const finish = ({ V, g, scale }) => {
    const pull = g.map((x, k) => (isFree(k) ? 0 : Math.max(div(high(x), growth(join, k, 1)).hi, div(-low(x), growth(join, k, -1)).hi)));
    const [shared, own] = [norm(pull.slice(0, m1), join.p), norm(pull.slice(m1), join.pA)];
    const bonus = (tau) => {
      const need = mul(tau, shared).hi;
      const left = found.map(({ spare }) => [sub(spare[0], isZero(own) ? 0 : mul(kappaA, mul(tau, own))), spare[1]]);
      const sigma = places.map((place, side) => budget(place, ...left[side]));
      const room = sum(sigma.map((value, side) => mul(mul(lambda[side], heaviest(join.sides[side])), value)));
      if (least(sigma) < 0 || Math.max(room.lo, 0) < need) return null;
      if (!loss.real || kappaP === Infinity) return 0;
      const [alone, both] = [sub(left[0][1], need), sub(add(...left[0]), mul(2, need))];
      const z = { exact: alone, A: min(alone, both), P: both }[places[0]];
      return div(mul(loss.L, z), kappaP);
    };
    return bestScale(V, bonus, scale);
  };
  return dualBound(join, atoms, witness[0], hints, range(m).filter(isFree), finish, goal);
}

// Points of the cone that include all its corners, in the order of `place`.
function corners([leastA, leastP, leastSum], place) {
  if (place === "exact") return ["A", "P"].flatMap((order) => corners([leastA, leastP, leastSum], order));
  if (place === "P") return corners([leastP, leastA, leastSum], "A").map((corner) => corner.reverse());
  const half = div(leastSum, 2);
  const smaller = [leastA, max(leastA, min(sub(leastSum, leastP), half)), max(leastA, max(leastP, half))];
  return smaller.map((alphaA) => [alphaA, max(max(leastP, alphaA), sub(leastSum, alphaA))]);
}

// One side's lower bound at a model, without the penalty. `alpha` is null unless it was given.
function modelLower(join, side, place, { atoms, remainder, spare }, { theta, intercept }, alpha) {
  if (!alpha && budget(place, ...spare) < 0) return -Infinity;
  const f = join.metric === "true_positive_rate" ? step : join.loss.f;
  const lossAt = (point, y) => {
    const score = dot([...theta.flatMap((entry) => [entry, entry]), intercept], [...point.flat(), 1]);
    return f(join.loss.real ? sub(y, score) : mul(-y, score));
  };
  const terms = atoms.map(({ mass, group, y, point }) => mul(mul(mass, weight(side, group, y)), lossAt(point, y)));
  // Only in an audit can the remainder lose less than 0.
  side.positive.forEach((c, group) => {
    if (low(c) >= 0) return;
    const worst = largest([...join.A, ...join.P].map(({ x }) => lossAt([...x, group].map((base) => [base, 0]), 1).hi));
    terms.push(mul(mul(remainder, low(c)), worst));
  });
  const cheapest = least((alpha ? [alpha] : corners(cone(join, side, theta), place)).map((corner) => dot(corner, spare).lo));
  return sum([...terms, cheapest]).lo;
}

module.exports = { optimumLower, modelLower };
