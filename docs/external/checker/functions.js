// Enclosures of exp, log, norms and losses. Math.exp and Math.log promise no accuracy, so they decide nothing here.
"use strict";
const { between, neg, add, sub, mul, div, max, min, abs, sqrt, square, sum } = require("./interval.js");

const LOG_2 = between(0.6931471805599453, 0.6931471805599454);
// Each series below has positive terms that fall fast. Its roundings and its tail come to under 8 units of 2^-53.
const SERIES_ERROR = between(1 - 8 * Number.EPSILON, 1 + 8 * Number.EPSILON);
const POWERS = [1];
while (POWERS.length < 1024) POWERS.push(2 * POWERS.at(-1));
const twoTo = (k) => (k >= 0 ? POWERS[k] : 1 / POWERS[-k]);

// e^r, for r in about [0, log 2].
function expSeries(r) {
  let total = 1;
  for (let k = 19; k >= 1; k--) total = 1 + (total * r) / k;
  return mul(total, SERIES_ERROR);
}

function expAt(x) {
  if (x < -700) return between(0, 1e-300);
  const k = Math.floor(x / Math.LN2);
  const r = sub(x, mul(k, LOG_2));
  const start = expSeries(r.lo); // the slope of e^r is below 3
  return mul(between(start.lo, add(start, mul(3, sub(r.hi, r.lo))).hi), twoTo(k) ?? Infinity);
}

// log(1 + u) = 2 atanh(z), with z = u / (2 + u), for u in about [-1/2, 1].
function log1p(u) {
  const { lo: z, hi } = div(u, add(2, u));
  let total = 0;
  for (let k = 39; k >= 1; k -= 2) total = 1 / k + total * (z * z);
  const start = mul(mul(2 * z, total), SERIES_ERROR); // the slope of 2 atanh(z) is below 3
  return between(start.lo, add(start, mul(3, sub(hi, z))).hi);
}

// For x >= 1e-300.
function logAt(x) {
  const k = Math.round(Math.log2(x));
  const u = sub(div(x, twoTo(k)), 1);
  return add(mul(k, LOG_2), log1p(abs(u).hi <= 0.5 ? u : NaN));
}

const exp = (x) => (x.lo === x.hi ? expAt(x.lo) : between(expAt(x.lo).lo, expAt(x.hi).hi));
const softplus = (t) => add(max(t, 0), log1p(exp(neg(abs(t)))));
const step = (t) => between(Number(t.lo >= 0), Number(t.hi >= 0));

// x^p, for x >= 0 and p > 0.
function power(x, p) {
  const at = (end) => exp(mul(p, logAt(Math.max(end, 1e-300))));
  return between(x.lo < 1e-300 ? 0 : at(x.lo).lo, x.hi === 0 ? 0 : at(x.hi).hi);
}

// p is 1, 2, Infinity, or any other double or interval above 1.
function norm(vector, p) {
  const sizes = vector.map(abs);
  if (p === 1) return sum(sizes);
  const top = sizes.reduce(max, between(0, 0));
  if (p === Infinity || top.hi === 0 || sizes.length === 1) return top;
  if (p === 2 && top.hi > 1e-100 && top.hi < 1e100) return sqrt(sum(sizes.map(square)));
  const shares = sizes.map((size) => power(max(div(size, top.hi), 0), p));
  return mul(top.hi, power(max(sum(shares), 0), div(1, p)));
}

const dualOf = (p) => (p === 1 ? Infinity : p === Infinity ? 1 : p === 2 ? 2 : div(p, sub(p, 1)));

// A lower bound on -x log x, for x in [0, 1].
const surprise = (x) => (x < 1e-300 ? 0 : Math.max(neg(mul(x, logAt(x))).lo, 0));

// A loss is f(t) = max of b t + H(b) over b in `ends`. `H` is a lower bound at a double.
// Where H is no line, `rough` has f, H and the t at which f has the slope b, in plain doubles, to steer a search.
function lossOf(name, parameter) {
  const twoLines = (ends) => ({ ends, f: (t) => max(mul(ends[0], t), mul(ends[1], t)), H: () => 0 });
  const entropy = (b) => add(surprise(b), Math.min(surprise(sub(1, b).lo), surprise(sub(1, b).hi))).lo;
  const huber = (t) => {
    const b = min(abs(t), parameter);
    return mul(b, sub(abs(t), div(b, 2)));
  };
  const roughLogistic = {
    f: (t) => Math.max(t, 0) + Math.log1p(Math.exp(-Math.abs(t))),
    H: (b) => -b * Math.log(b) - (1 - b) * Math.log1p(-b) || 0,
    t: (b) => Math.log(b) - Math.log1p(-b),
  };
  const huberH = (b) => -div(square(b), 2).hi;
  const make = {
    logistic: () => ({ ends: [0, 1], f: softplus, H: entropy, rough: roughLogistic }),
    hinge: () => ({ ends: [0, 1], f: (t) => max(add(t, 1), 0), H: (b) => b }),
    absolute: () => twoLines([-1, 1]),
    quantile: () => twoLines([sub(parameter, 1), parameter]),
    huber: () => ({ ends: [-parameter, parameter], f: huber, H: huberH, rough: { f: (t) => huber(t).hi, H: huberH, t: (b) => b } }),
  };
  const loss = make[name]();
  return {
    ...loss,
    name: parameter === undefined ? name : `${name}(${parameter})`,
    real: name !== "logistic" && name !== "hinge",
    L: max(neg(loss.ends[0]), loss.ends[1]),
  };
}

// The penalty l1 |theta|_1 + l2 |theta|_2^2 / 2.
const penalty = ({ l1, l2 }, theta) => add(mul(l1, norm(theta, 1)), l2 && mul(l2, div(sum(theta.map(square)), 2)));

module.exports = { exp, step, norm, dualOf, lossOf, penalty };
