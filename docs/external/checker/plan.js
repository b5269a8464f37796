// The plan of "matched": a list of {i, j, weight, mass} on the distinct rows.
"use strict";
const { demand, supported } = require("./errors.js");
const { finite, below, list, object, entries } = require("./file.js");
const { least } = require("./interval.js");
const { wholes, weighed } = require("./whole.js");

const ROUNDING = 1e-13; // a distance within this share of a reach may be listed or not

const quantile = (values, q) => Float64Array.from(values).sort()[Math.floor(q * (values.length - 1))];
const columnwise = (points, q) => points[0].map((_, k) => quantile(points.map((x) => x[k]), q));

function scale({ A, P, distance }) {
  const tables = [A, P].map((rows) => [...new Map(rows.map(({ x }) => [String(x), x])).values()]);
  const usual = tables.map((points) => {
    const median = columnwise(points, 0.5);
    return quantile(points.map((x) => distance(x, median).hi).filter((d) => d > 0), 0.25) ?? Infinity;
  });
  const extent = distance(columnwise(tables.flat(), 1), columnwise(tables.flat(), 0)).hi;
  return Math.min(extent, 1000 * usual[0], 1000 * usual[1]);
}

function nearest(join, k, stored) {
  const { A, P } = join;
  demand(Number.isInteger(k) && k >= 1, "k must be a whole number, at least 1");
  const d = A.map((left) => P.map((right) => join.distance(left.x, right.x).hi));
  const tie = 1e-9 * scale(join);
  const reach = (distances, others) => {
    const all = Float64Array.from(distances.flatMap((value, l) => others[l].given.map(() => value))).sort();
    return all[Math.min(k, all.length) - 1] + tie;
  };
  const reachA = d.map((row) => reach(row, P));
  const reachP = P.map((_, j) => reach(d.map((row) => row[j]), A));
  let listed = null;
  if (join.hinted) {
    const i = list(object(stored, "hints.pairs").i, "pairs.i", null, below(A.length));
    const places = list(stored.j, "pairs.j", i.length, below(P.length)).map((j, l) => i[l] * P.length + j);
    demand(places.every((place, l) => l === 0 || places[l - 1] < place), "the listed pairs are repeated or out of order");
    listed = new Set(places);
  }
  const pairs = [];
  A.forEach((left, i) => P.forEach((right, j) => {
    const limit = Math.max(reachA[i], reachP[j]);
    const isNear = d[i][j] <= limit;
    const isClear = Math.abs(d[i][j] - limit) >= ROUNDING * limit;
    supported(listed || isClear, "only rounding decides whether a pair is matched, and the file does not list its pairs");
    const isMatched = listed ? listed.has(i * P.length + j) : isNear;
    demand(isMatched === isNear || !isClear, "the listed pairs are not the nearest");
    if (isMatched) pairs.push({ i, j, weight: left.weight * right.weight });
  }));
  // Rounding may decide which rows are nearest, but not how many are within a row's own reach.
  const [partnersA, partnersP] = [A, P].map((rows) => rows.map(() => 0));
  for (const { i, j } of pairs) {
    if (d[i][j] <= reachA[i] * (1 + ROUNDING)) partnersA[i] += P[j].given.length;
    if (d[i][j] <= reachP[j] * (1 + ROUNDING)) partnersP[j] += A[i].given.length;
  }
  const enough = (partners, others) => least(partners) >= Math.min(k, others.flatMap((row) => row.given).length);
  demand(enough(partnersA, P) && enough(partnersP, A), "a row has too few listed pairs");
  return pairs;
}

function given({ A, P, shape }, stored) {
  const [inA, inP] = [A, P].map((rows) => new Map(rows.flatMap((row, k) => row.given.map((place) => [place, k]))));
  const pairs = new Map();
  for (const [row, column, mass] of entries(stored, "plan", shape)) {
    demand(mass >= 0, "the plan must not be negative");
    if (mass === 0) continue;
    const [i, j] = [inA.get(row), inP.get(column)];
    demand(i !== undefined && j !== undefined, "the plan uses a row of weight 0");
    pairs.set(`${i} ${j}`, { i, j, masses: [mass, ...(pairs.get(`${i} ${j}`)?.masses ?? [])] });
  }
  const exact = wholes([...pairs.values()].map(({ masses }) => masses)).values;
  return [...pairs.values()].map(({ i, j }, k) => ({ i, j, weight: exact[k] }));
}

function readPlan(join, formulation, listed) {
  const pairs = formulation.plan == null ? nearest(join, finite(formulation.k, "k"), listed) : given(join, formulation.plan);
  demand(pairs.length > 0, "the plan is empty");
  return weighed(pairs);
}

module.exports = { readPlan, columnwise };
