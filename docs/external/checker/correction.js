// A small change of the slopes that makes some entries of g exactly 0.
//
// A *term* {weight, b, z, lo, hi} adds weight * b * z to g, and its slope b must stay in [lo, hi].
"use strict";
const { between, low, high, isZero, largest, neg, add, sub, mul, div, abs, sum, dot } = require("./interval.js");
const { range } = require("./parts.js");

const MOST_PRODUCTS = 5e7;

const entryOf = (terms, slopes, k) => sum(terms.map(({ weight, z }, n) => mul(mul(weight, slopes[n]), z[k])));

// Gauss-Jordan sweeps, in plain doubles. They give the columns kept, and a rough inverse of M on those.
// `follows(k, kept, coefficients)` says whether column k is exactly that combination of the kept ones.
function sweep(M, follows) {
  const S = M.map((row) => row.map(high));
  const kept = [];
  for (const k of range(S.length)) {
    const pivot = S[k][k];
    if (pivot <= 1e-10 * M[k][k].hi && follows(k, kept, kept.map((l) => Math.round(S[l][k] * 1024) / 1024))) continue;
    if (!(pivot > 1e-200)) return null;
    const column = S.map((row) => row[k]);
    S.forEach((row, l) => row.forEach((_, n) => (row[n] -= (column[l] * column[n]) / pivot)));
    column.forEach((entry, l) => (S[l][k] = S[k][l] = entry / pivot));
    S[k][k] = -1 / pivot;
    kept.push(k);
  }
  return { kept, inverse: kept.map((k) => kept.map((l) => -S[k][l])) };
}

// Encloses the solution of M x = right, or gives null. For any R, x = R right + (I - R M) x, which must contract.
function solve(M, R, right) {
  const units = M.map((row, k) => 1 / Math.sqrt(row[k].hi));
  const C = R.map((row, k) => M.map((_, l) => abs(sub(Number(k === l), dot(row, M.map((other) => other[l]))))));
  const contraction = largest([0, ...C.map((row, k) => div(dot(row, units), units[k]).hi)]);
  if (!(contraction < 0.99)) return null;
  const first = R.map((row) => dot(row, right));
  const size = div(largest([0, ...first.map((x, k) => div(abs(x), units[k]).hi)]), sub(1, contraction));
  return first.map((x, k) => add(x, mul(mul(between(-contraction, contraction), size), units[k])));
}

// Intervals that hold slopes at which g is 0 in `entries`, or null. Each slope moves in proportion to its room.
function corrected(terms, entries) {
  const slopes = terms.map(({ b }) => b);
  const g = entries.map((k) => entryOf(terms, slopes, k));
  if (g.every(isZero)) return slopes;
  if (terms.length * entries.length ** 2 > MOST_PRODUCTS) return null;
  const room = terms.map(({ weight, b, lo, hi }) => Math.sign(high(weight)) * Math.min(b - lo, hi - b, Math.max(Math.abs(b), 1)));
  const columns = entries.map((k) => terms.map(({ z }) => z[k]));
  const M = columns.map((column) => {
    const weighted = column.map((z, n) => mul(mul(terms[n].weight, room[n]), z));
    return columns.map((other) => dot(weighted, other));
  });
  const follows = (k, kept, coefficients) => terms.every(({ weight, b }, n) =>
    isZero(weight) || (b === 0 && room[n] === 0) || isZero(sub(columns[k][n], dot(coefficients, kept.map((l) => columns[l][n])))));
  const swept = sweep(M, follows);
  if (!swept?.inverse.flat().every(Number.isFinite)) return null;
  const { kept, inverse } = swept;
  const x = solve(kept.map((k) => kept.map((l) => M[k][l])), inverse, kept.map((k) => neg(g[k])));
  const moved = x && slopes.map((b, n) => add(b, mul(room[n], dot(x, kept.map((k) => columns[k][n])))));
  return moved?.every((b, n) => terms[n].lo <= low(b) && high(b) <= terms[n].hi) ? moved : null;
}

module.exports = { entryOf, corrected };
