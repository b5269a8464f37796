// What every kind of problem has: rows, a loss, a penalty, constraints and a model.
"use strict";
const { demand, supported } = require("./errors.js");
const { extended, finite, nonnegative, positive, flag, list, matrix, object } = require("./file.js");
const { lossOf } = require("./functions.js");
const { dot } = require("./interval.js");
const { wholes, weighed } = require("./whole.js");

const OPTIONAL = ["loss", "l1", "l2", "constraints"];
const range = (count) => Array.from({ length: count }, (_, k) => k);

function compare(p, q) {
  const k = p.findIndex((x, l) => x !== q[l]);
  return k < 0 ? 0 : p[k] < q[k] ? -1 : 1;
}

// The rows of positive weight: {values, weight, mass, given}, where `given` holds a row's places in the file.
function rowsOf(values, storedWeights, merge = true) {
  const weights = list(storedWeights ?? values.map(() => 1), "weights", values.length, nonnegative);
  const kept = range(values.length).filter((k) => weights[k] > 0);
  demand(kept.length > 0, "a table has no row of positive weight");
  if (merge) kept.sort((k, l) => compare(values[k], values[l]));
  const rows = [];
  for (const k of kept) {
    if (merge && rows.length && compare(rows.at(-1).values, values[k]) === 0) rows.at(-1).given.push(k);
    else rows.push({ values: values[k], given: [k] });
  }
  const exact = wholes(rows.map((row) => row.given.map((k) => weights[k]))).values;
  return weighed(rows.map((row, k) => ({ ...row, weight: exact[k] })));
}

function classes(labels) {
  const coded = (other) => labels.every((y) => y === 1 || y === other);
  demand(coded(-1) || coded(0), "class labels must be 1 and -1, or 1 and 0");
  return labels.map((y) => (y === 1 ? 1 : -1));
}

function exponent(value, name) {
  demand(extended(value, name) >= 1, `${name} must be at least 1`);
  return extended(value, name);
}

function readLoss(stored = { name: "logistic" }) {
  const { name } = object(stored, "loss");
  supported(["logistic", "hinge", "absolute", "quantile", "huber"].includes(name), "the loss is unknown");
  const key = { quantile: "level", huber: "threshold" }[name];
  object(stored, "loss", ["name", key]);
  const parameter = key && finite(positive(stored[key], key), key);
  demand(key !== "level" || parameter < 1, "level must be below 1");
  return lossOf(name, parameter);
}

// What a problem asks of its m coefficients.
function readCoefficients(stored, m) {
  let constraints = [];
  if (stored.constraints != null) {
    const { A, lb, ub } = object(stored.constraints, "constraints", ["A", "lb", "ub"]);
    const rows = matrix(A, "constraints.A", null, m);
    const [lower, upper] = [lb, ub].map((ends) => list(ends, "a constraint's limits", rows.length, extended));
    constraints = rows.map((row, k) => ({ row, lb: lower[k], ub: upper[k] }));
    demand(constraints.every((one) => one.lb <= one.ub && one.lb < Infinity && one.ub > -Infinity), "a constraint cannot be met");
  }
  const [l1, l2] = ["l1", "l2"].map((key) => (key in stored ? nonnegative(stored[key], key) : 0));
  return { m, l1, l2, constraints, hasIntercept: flag(stored.fit_intercept, "fit_intercept") };
}

function readModel(problem, stored) {
  object(stored, "model");
  return { theta: list(stored.theta, "theta", problem.m), intercept: finite(stored.intercept, "intercept") };
}

// Files of versions 1 and 2 have none.
const hintsOf = (problem, answer) => (problem.hinted ? object(answer.hints, "hints") : {});

// A bound on the optimum needs a model that the problem allows.
function demandAllowed(problem, { theta, intercept }) {
  demand(problem.hasIntercept || intercept === 0, "the intercept must be 0");
  demand(!problem.blind || theta.at(-1) === 0, "the group's coefficient must be 0");
  for (const { row, lb, ub } of problem.constraints) {
    const value = dot(row, theta);
    demand(value.hi >= lb && value.lo <= ub, "the model breaks a constraint");
    supported(value.lo >= lb && value.hi <= ub, "rounding hides whether the model meets a constraint");
  }
}

module.exports = { OPTIONAL, range, rowsOf, classes, exponent, readLoss, readCoefficients, readModel, hintsOf, demandAllowed };
