// The parts of ../format.md that solver.js needs: rows, the plan and the pair cost.
"use strict";
const fs = require("fs");

const number = (value) => (value === "inf" ? Infinity : value === "-inf" ? -Infinity : value);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const minus = (p, q) => p.map((value, k) => value - q[k]);
const dual = (p) => (p === 1 ? Infinity : p === Infinity ? 1 : p / (p - 1));
const softplus = (t) => Math.max(t, 0) + Math.log1p(Math.exp(-Math.abs(t)));
const sigmoid = (t) => 1 / (1 + Math.exp(-t));

function dot(p, q) {
  let total = 0;
  for (let k = 0; k < p.length; k++) total += p[k] * q[k];
  return total;
}

function norm(vector, p) {
  if (p === Infinity) return Math.max(0, ...vector.map(Math.abs));
  return p === 2 ? Math.sqrt(dot(vector, vector)) : sum(vector.map((v) => Math.abs(v) ** p)) ** (1 / p);
}

function read(path) {
  const file = JSON.parse(fs.readFileSync(path, "utf8"));
  if (file.format !== "dro_join" || ![1, 3].includes(file.version)) throw new Error(`${path}: not format version 1 or 3`);
  const problem = file.problem ?? file;
  if (problem.kind !== "sparse" && ["loss", "l1", "l2", "constraints", "support"].some((key) => key in problem)) {
    throw new Error(`${path}: its problem has keys of format version 2`);
  }
  return file;
}

// The rows of positive weight. `own` is a or [y]; `given` holds the row's places in the file.
function rowsOf(table, own) {
  const weights = table.weights ?? table.x.map(() => 1);
  const total = sum(weights);
  const rows = table.x.map((x, k) => ({ x, own: own[k], mass: weights[k] / total, given: [k] }));
  return rows.filter((row) => row.mass > 0);
}

function distinct(rows) {
  const order = (p, q) => minus([...p.x, ...p.own], [...q.x, ...q.own]).find((gap) => gap !== 0) ?? 0;
  const merged = [];
  for (const row of rows.sort(order)) {
    const last = merged.at(-1);
    if (last && order(last, row) === 0) {
      last.mass += row.mass;
      last.given.push(...row.given);
    } else merged.push(row);
  }
  return merged;
}

// The problem with its infinities, signs and rows decoded.
function decode(stored) {
  const { labeled, auxiliary } = stored;
  const real = stored.kind === "sparse" && stored.loss !== "logistic";
  const P = rowsOf(labeled, labeled.y.map((y) => [real ? y : y > 0 ? 1 : -1]));
  const problem = { ...stored, P, p: number(stored.norm), m1: labeled.x[0].length, m2: 0 };
  Object.assign(problem, { rP: labeled.radius, kappaP: number(labeled.kappa) });
  if (stored.kind === "sparse") return problem;
  const fair = stored.kind === "fair";
  const [p0, p1] = fair ? stored.rates : [0, 0];
  const etas = !fair ? [0] : stored.two_sided ? [stored.eta, -stored.eta] : [stored.eta];
  return Object.assign(problem, {
    A: distinct(rowsOf(auxiliary, auxiliary.a)), P: distinct(P), m2: auxiliary.a[0].length,
    rA: auxiliary.radius, kappaA: number(auxiliary.kappa), pA: number(auxiliary.norm),
    fair, rates: [p0, p1],
    // For each side, the weight c of a positive label in group 0 and in group 1.
    positive: etas.map((eta) => (fair ? [1 + eta / p0, 1 - eta / p1] : [1, 1])),
  });
}

const distance = (problem, i, j) => norm(minus(problem.A[i].x, problem.P[j].x), problem.p);

// The size of the data, less what far outliers add to it.
function scale({ A, P, p }) {
  const columns = (xs) => xs[0].map((_, k) => xs.map((x) => x[k]));
  const quantile = (values, q) => Float64Array.from(values).sort()[Math.floor(q * (values.length - 1))];
  const tables = [A, P].map((rows) => [...new Map(rows.map(({ x }) => [String(x), x])).values()]);
  const usual = tables.map((xs) => {
    const median = columns(xs).map((c) => quantile(c, 0.5));
    return quantile(xs.map((x) => norm(minus(x, median), p)).filter((d) => d > 0), 0.25) ?? Infinity;
  });
  const ranges = columns(tables.flat()).map((c) => quantile(c, 1) - quantile(c, 0));
  return Math.min(norm(ranges, p), ...usual.map((d) => 1000 * d));
}

// The plan of "matched", as a list of {i, j, d, mass}.
function plan(problem, formulation) {
  const { A, P } = problem;
  const pairs = [];
  if (formulation.plan) {
    const { row, column, value } = formulation.plan;
    const find = (rows, given) => rows.findIndex((one) => one.given.includes(given));
    value.forEach((mass, k) => mass && pairs.push({ i: find(A, row[k]), j: find(P, column[k]), mass }));
  } else {
    const d = A.map((_, i) => P.map((_, j) => distance(problem, i, j)));
    const tie = 1e-9 * scale(problem);
    const reach = (distances, others) => {
      const all = Float64Array.from(distances.flatMap((value, k) => others[k].given.map(() => value)));
      return all.sort()[Math.min(formulation.k, all.length) - 1] + tie;
    };
    const reachA = d.map((row) => reach(row, P));
    const reachP = P.map((_, j) => reach(d.map((row) => row[j]), A));
    A.forEach((left, i) => P.forEach((right, j) => {
      if (d[i][j] <= Math.max(reachA[i], reachP[j])) pairs.push({ i, j, mass: left.mass * right.mass });
    }));
  }
  const total = sum(pairs.map((pair) => pair.mass));
  return pairs.map(({ i, j, mass }) => ({ i, j, d: distance(problem, i, j), mass: mass / total }));
}

// Each (a, y) that a pair may take, with its weight c and its use of (r_A, r_P, p_0, p_1).
function options(problem, side, i, j) {
  const [own, label] = [problem.A[i].own, problem.P[j].own[0]];
  const labels = problem.kappaP === Infinity ? [label] : [-1, 1];
  return (problem.fair ? [[0], [1]] : [own]).flatMap((a) => labels.map((y) => {
    const group = problem.fair ? a[0] : 0;
    const rates = [0, 1].map((g) => +(problem.fair && y > 0 && group === g));
    const flips = [problem.fair && group !== own[0] ? problem.kappaA : 0, y !== label ? problem.kappaP : 0];
    return { a, y, group, c: y > 0 ? problem.positive[side][group] : 1, use: [...flips, ...rates] };
  }));
}

const branches = (problem) => (problem.positive.length === 1 ? ["A", "P"] : ["AA", "AP", "PA", "PP"]);
const huber = (r, delta) => (Math.abs(r) <= delta ? (r * r) / 2 : delta * (Math.abs(r) - delta / 2));

module.exports = {
  sum, dual, softplus, sigmoid, dot, norm, huber,
  read, decode, plan, options, branches,
};
