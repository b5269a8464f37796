// Interval arithmetic, rounded outward. Each function takes doubles or intervals, and encloses its exact result.
// It trusts only IEEE 754's +, -, *, / and square root. An exact result stays exact, so a 0 stays 0.
"use strict";
const { supported } = require("./errors.js");

class Interval {
  constructor(lo, hi) {
    supported(-Infinity < lo && lo <= hi && hi < Infinity, "a number leaves the range of doubles");
    this.lo = lo;
    this.hi = hi;
  }
}
const between = (lo, hi) => new Interval(lo, hi);
const low = (x) => (typeof x === "number" ? x : x.lo);
const high = (x) => (typeof x === "number" ? x : x.hi);
const isZero = (x) => low(x) === 0 && high(x) === 0;
const largest = (doubles) => doubles.reduce((most, x) => Math.max(most, x), -Infinity);
const least = (doubles) => doubles.reduce((most, x) => Math.min(most, x), Infinity);

// At least the next double (Rump, Zimmermann, Boldo and Melquiond, BIT 49, 2009).
const STEP = (Number.EPSILON / 2) * (1 + Number.EPSILON);
const above = (x) => x + (Math.abs(x) * STEP + Number.MIN_VALUE);

// a + b - fl(a + b), exactly (Knuth).
function sumError(a, b) {
  const rounded = a + b;
  const part = rounded - a;
  return a - (rounded - part) + (b - part);
}

// The upper 26 bits of a double (Veltkamp).
const head = (x) => 134217729 * x - (134217729 * x - x);

// a * b - fl(a * b), exactly (Dekker); NaN near overflow or underflow.
function productError(a, b) {
  if (a === 0 || b === 0) return 0;
  const rounded = a * b;
  if (!(Math.abs(rounded) > 1e-280 && Math.abs(rounded) < 1e280)) return NaN;
  const a1 = head(a), a2 = a - a1, b1 = head(b), b2 = b - b1;
  return a1 * b1 - rounded + a1 * b2 + a2 * b1 + a2 * b2;
}

const addUp = (a, b) => (sumError(a, b) <= 0 ? a + b : above(a + b));
const mulUp = (a, b) => (productError(a, b) <= 0 ? a * b : above(a * b));
const isProduct = (product, a, b) => a * b === product && productError(a, b) === 0;
const divUp = (a, b) => (isProduct(a, a / b, b) ? a / b : above(a / b));

// The rounding errors are summed apart, so a long sum is as sharp as a short one.
function sumUp(doubles) {
  let total = 0, errors = 0;
  for (const x of doubles) {
    errors = addUp(errors, sumError(total, x));
    total += x;
  }
  return addUp(total, errors);
}

const neg = (x) => between(-high(x), -low(x));
const add = (x, y) => between(-addUp(-low(x), -low(y)), addUp(high(x), high(y)));
const sub = (x, y) => between(-addUp(-low(x), high(y)), addUp(high(x), -low(y)));
const max = (x, y) => between(Math.max(low(x), low(y)), Math.max(high(x), high(y)));
const min = (x, y) => between(Math.min(low(x), low(y)), Math.min(high(x), high(y)));
const abs = (x) => between(Math.max(low(x), -high(x), 0), Math.max(-low(x), high(x)));
const sum = (terms) => between(-sumUp(terms.map((x) => -low(x))), sumUp(terms.map(high)));

function mul(x, y) {
  const a = low(x), b = high(x), c = low(y), d = high(y);
  if (a >= 0) return between(-mulUp(-c, c >= 0 ? a : b), mulUp(d, d >= 0 ? b : a));
  if (b <= 0) return between(-mulUp(-d, d >= 0 ? a : b), mulUp(c, c >= 0 ? b : a));
  return between(-Math.max(mulUp(-a, d), mulUp(-b, c)), Math.max(mulUp(a, c), mulUp(b, d)));
}

// For y > 0.
function div(x, y) {
  const a = low(x), b = high(x), c = low(y), d = high(y);
  supported(c > 0, "a divisor is too near 0");
  return between(-divUp(-a, a >= 0 ? d : c), divUp(b, b >= 0 ? c : d));
}

// For an x whose exact value is not negative.
function sqrt(x) {
  const square = max(x, 0);
  const a = Math.sqrt(square.lo), b = Math.sqrt(square.hi);
  return between(isProduct(square.lo, a, a) ? a : -above(-a), isProduct(square.hi, b, b) ? b : above(b));
}

const square = (x) => max(mul(abs(x), abs(x)), 0);
const minus = (p, q) => p.map((x, k) => sub(x, q[k]));

// Products of doubles enter with their errors, so cancellation costs no digits.
function dot(p, q) {
  const terms = [];
  p.forEach((x, k) => {
    const error = typeof x === "number" && typeof q[k] === "number" ? productError(x, q[k]) : NaN;
    if (Number.isNaN(error)) terms.push(mul(x, q[k]));
    else terms.push(x * q[k], error);
  });
  return sum(terms);
}

module.exports = {
  between, low, high, isZero, largest, least,
  neg, add, sub, mul, div, max, min, abs, sqrt, square, sum, minus, dot,
};
