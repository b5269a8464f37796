// A sparse problem, and what its evidence proves.
"use strict";
const { atomTerm, bestScale, dualBound } = require("./dual.js");
const { demand, supported } = require("./errors.js");
const { finite, nonnegative, positive, list, matrix, object, entries } = require("./file.js");
const { norm, dualOf, lossOf, penalty } = require("./functions.js");
const { isZero, largest, neg, add, sub, mul, div, max, sqrt, square, sum, dot } = require("./interval.js");
const { rowsOf, classes, exponent, readCoefficients, readModel, hintsOf } = require("./parts.js");

const MOST_CELLS = 4e6;
// The squared loss's dual has a term for all slopes together, so its H is left at 0.
const SQUARED = { name: "squared", real: true, ends: [-Infinity, Infinity], H: () => 0 };

function dense(stored) {
  if (Array.isArray(stored)) return matrix(stored, "labeled.x");
  const [rows, columns] = list(object(stored, "labeled.x").shape, "labeled.x.shape", 2, nonnegative);
  supported(Math.max(rows, 1) * Math.max(columns, 1) <= MOST_CELLS, `a sparse matrix of more than ${MOST_CELLS} cells`);
  const x = Array.from({ length: rows }, () => Array(columns).fill(null));
  for (const [row, column, value] of entries(stored, "labeled.x", [rows, columns])) {
    demand(x[row][column] === null, "labeled.x repeats an entry");
    x[row][column] = value;
  }
  return x.map((row) => row.map((value) => value ?? 0));
}

function read(stored) {
  object(stored, "problem", ["kind", "labeled", "norm", "fit_intercept", "l1", "loss", "threshold"]);
  const labeled = object(stored.labeled, "labeled", ["x", "y", "radius", "kappa", "weights"]);
  supported(["logistic", "huber", "squared"].includes(stored.loss), "the loss is unknown");
  const delta = stored.loss === "huber" ? finite(positive(stored.threshold, "threshold"), "threshold") : undefined;
  const loss = stored.loss === "squared" ? SQUARED : lossOf(stored.loss, delta);
  nonnegative(stored.l1, "l1");
  const x = dense(labeled.x);
  const y = (loss.real ? Array.from : classes)(list(labeled.y, "labeled.y", x.length));
  const rows = rowsOf(x, labeled.weights, false).map(({ values, mass, given }) => ({ x: values, y: y[given[0]], mass }));
  return {
    ...readCoefficients(stored, x[0].length), loss, rows,
    p: exponent(stored.norm, "norm"), radii: [nonnegative(labeled.radius, "radius")], kappa: positive(labeled.kappa, "kappa"),
  };
}

function upper(problem, answer) {
  const { rows, loss, kappa, radii: [radius] } = problem;
  const { theta, intercept } = readModel(problem, answer.model);
  const size = norm(theta, dualOf(problem.p));
  const mean = (cost) => sum(rows.map(({ x, y, mass }) => {
    const t = loss.real ? neg(dot([...theta, intercept, -1], [...x, 1, y])) : mul(-y, dot([...theta, intercept], [...x, 1]));
    return mul(mass, cost(t));
  }));
  list(answer.sides, "sides", null, object);
  if (loss === SQUARED) return add(square(add(sqrt(mean(square)), mul(radius, size))), penalty(problem, theta)).hi;
  const [, stored] = list(list(answer.sides, "sides", 1, object)[0].alpha, "alpha", 2);
  const alpha = Math.max(stored, mul(loss.L, max(size, loss.real && kappa < Infinity ? div(1, kappa) : 0)).hi);
  const flip = (t) => (loss.real || kappa === Infinity ? 0 : max(sub(neg(t), mul(kappa, alpha)), 0));
  return sum([mul(radius, alpha), mean((t) => add(loss.f(t), flip(t))), penalty(problem, theta)]).hi;
}

function lower(problem, answer, goal) {
  const { rows, loss, kappa, radii: [radius] } = problem;
  const hints = hintsOf(problem, answer);
  const [slopes, flips] = ["slopes", "flips"].map((key) => list(object(answer.witness, "witness")[key], key, rows.length));
  const atoms = rows.map(({ x, y, mass }, j) => atomTerm(loss, mass, x, y, slopes[j]));
  const canFlip = !loss.real && kappa < Infinity;
  if (canFlip) atoms.push(...rows.map(({ x, y, mass }, j) => ({ ...atomTerm(loss, mass, x, -y, flips[j]), gain: () => 0 })));
  const mean = (values) => dot(rows.map((row) => row.mass), values);

  const finish = ({ V, g, slopes: b, scale }) => {
    const N = norm(g, problem.p);
    if (loss === SQUARED) {
      if (isZero(radius) && !isZero(N)) return 0;
      const quadratic = div(max(mean(b.map(square)), isZero(N) ? 0 : square(div(N, radius))), 4).hi;
      const peak = Math.min(Math.max(V / (2 * quadratic) || 0, 0), 1);
      return largest((scale === null ? [peak, 1] : [scale]).map((tau) => sub(mul(tau, V), mul(square(tau), quadratic)).lo));
    }
    const spent = add(N, canFlip ? mul(kappa, mean(b.slice(rows.length))) : 0);
    const bonus = (tau) => {
      const left = sub(mul(radius, loss.L), mul(tau, spent)).lo;
      if (left < 0) return null;
      return loss.real && kappa < Infinity ? div(left, kappa) : 0;
    };
    return bestScale(V, bonus, scale);
  };
  return Math.max(dualBound(problem, atoms, {}, hints, [], finish, goal), 0);
}

module.exports = { read, upper, lower };
