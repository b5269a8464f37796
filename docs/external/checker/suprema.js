// Upper bounds on what an adversary gains by moving one point.
//
// A *move* is a function of a factor s. It bounds G(s theta) = sup over z of s theta . (z - origin) - the price of z,
// where each anchor {at, price} charges price * |z - at|. The caller's cone must keep G finite.
"use strict";
const { supported } = require("./errors.js");
const { norm } = require("./functions.js");
const { largest, neg, add, sub, mul, div, max, min, abs, sqrt, sum, dot } = require("./interval.js");

const ACCURACY = 2e-11;
const MOST_PIECES = 4000;
// On the cone's boundary G has a square root's slope. An alpha that is free to choose steps this far inside.
const INSIDE = 1 + 16 * Number.EPSILON;

// One column's z, as [theta (z - origin), its price].
const stop = (z, theta, origin, anchors) => [
  mul(theta, sub(z, origin)),
  sum(anchors.map(({ at, price }) => mul(price, abs(sub(z, at))))),
];

// The move that takes the best of some stops.
const bestOf = (stops) => (s) => largest(stops.map(([gain, price]) => sub(mul(s, gain), price).hi));
const together = (moves) => (s) => sum(moves.map((move) => move(s))).hi;

// For the 2-norm, with span = x_i - x_j and the origin at x_j. The split q_1 has a part t along q, and across it the most that fits both balls.
function euclidean(theta, alphaA, alphaP) {
  const top = largest(theta.map(Math.abs));
  if (!(top > 0)) return (span) => bestOf([[0, mul(Math.min(alphaA, alphaP), norm(span, 2))]]);
  const size = norm(theta, 2);
  const scaled = theta.map((entry) => div(entry, top));
  const length = norm(scaled, 2);
  const unit = scaled.map((entry) => div(entry, length));
  const halfChord = (radius, offset) => sqrt(mul(sub(radius, offset), add(radius, offset)));
  return (span) => {
    const forward = dot(unit, span);
    const across = norm(span.map((entry, k) => sub(entry, mul(forward, unit[k]))), 2);
    const d = Math.hypot(forward.hi, across.hi);
    return (s) => {
      supported(s.lo >= 0 || s.hi <= 0, "a slope is too near 0");
      const q = mul(abs(s), size);
      const along = s.lo >= 0 ? forward : neg(forward);
      // Any guess gives a true bound, once it is clipped to both balls.
      const cosine = d ? along.hi / d : 0;
      const meeting = ((alphaA - alphaP) * (alphaA + alphaP) + q.hi * q.hi) / (2 * q.hi) || 0;
      const guess = meeting <= -alphaA * cosine ? -alphaA * cosine : Math.min(meeting, q.hi - alphaP * cosine);
      const t = min(max(guess, max(-alphaA, sub(q, alphaP))), min(alphaA, add(q, alphaP)));
      return sub(mul(t, along), mul(min(halfChord(alphaA, t), halfChord(alphaP, sub(q, t))), across)).hi;
    };
  };
}

// An upper bound on the maximum over b of c H(b) + phi(b), for c > 0. `phi` bounds a convex function from above.
// The bound is sharp only if it is above `floor`.
function maximise(loss, c, phi, floor) {
  const { rough } = loss;
  if (!rough) return largest(loss.ends.map((b) => add(mul(c, loss.H(b)), phi(b)).hi));
  let [best, bound] = [floor, -Infinity];
  const pointAt = (b) => {
    const value = phi(b);
    best = Math.max(best, c * rough.H(b) + value);
    return { b, value };
  };
  const pieces = [loss.ends.map(pointAt)];
  for (const [left, right] of pieces) {
    // For any s, H(b) <= f(s) - b s; and a convex function is largest at an end. The best s is the chord's slope, clipped.
    const chord = (right.value - left.value) / (right.b - left.b) / c;
    const s = Math.min(Math.max(chord, rough.t(left.b)), rough.t(right.b));
    const estimate = c * rough.f(s) + Math.max(left.value - c * left.b * s, right.value - c * right.b * s);
    const mayBeHigher = estimate > best + ACCURACY + Number.EPSILON * Math.abs(best);
    if (mayBeHigher && right.b - left.b > 1e-13 * loss.L.hi && pieces.length < MOST_PIECES) {
      const middle = pointAt((left.b + right.b) / 2);
      pieces.push([left, middle], [middle, right]);
    } else {
      const at = ({ b, value }) => sub(value, mul(mul(c, b), s));
      bound = Math.max(bound, add(mul(c, loss.f(s)), max(at(left), at(right))).hi);
    }
  }
  return bound;
}

// A small value of a convex function on [0, limit], by golden sections. It stops once it is below `floor`.
function minimise(value, limit, floor) {
  const golden = (3 - Math.sqrt(5)) / 2;
  let [near, far, best] = [0, limit, golden * limit];
  let found = value(best);
  for (let step = 0; step < 250 && found > floor && Math.abs(far - near) > 1e-15 * best; step++) {
    const b = Math.min(Math.max(best + golden * (far - best), 0), limit);
    const tried = value(b);
    if (tried < found) [near, best, found] = [best, b, tried];
    else [near, far] = [b, near];
  }
  return Math.min(found, value(0), value(limit));
}

module.exports = { INSIDE, stop, bestOf, together, euclidean, maximise, minimise };
