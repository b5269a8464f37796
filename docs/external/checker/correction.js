// A small change of the pulls that makes some entries of g exactly 0. It is done in whole numbers, with no rounding.
//
// A *term* {pull, room, z} adds pull * z to g, where each entry of z is a list of doubles to be added.
// Its pull changes by room * (z . x), for the x that solves the normal equations.
"use strict";
const { supported } = require("./errors.js");
const { wholes, quotient } = require("./whole.js");
const { range } = require("./parts.js");

const MOST_EQUATIONS = 150;

const inner = (p, q) => p.reduce((total, x, n) => (x && q[n] ? total + x * q[n] : total), 0n);

// Bareiss's elimination, for a positive semidefinite M. It gives x = numerators / denominator.
// A pivot of 0 marks a column that is a combination of earlier ones, whose equation is left out.
function solve(M, right) {
  const rows = M.map((row, k) => [...row, right[k]]);
  const size = rows.length;
  let denominator = 1n;
  rows.forEach((row, k) => {
    if (row[k] === 0n) return;
    for (let l = k + 1; l < size; l++) { // by symmetry, the upper triangle is enough
      for (let n = l; n <= size; n++) rows[l][n] = (rows[l][n] * row[k] - row[l] * row[n]) / denominator;
    }
    denominator = row[k];
  });
  const numerators = Array(size).fill(0n);
  for (const k of range(size).reverse().filter((l) => rows[l][l] !== 0n)) {
    numerators[k] = (rows[k][size] * denominator - inner(numerators, rows[k])) / rows[k][k];
  }
  return { numerators, denominator };
}

// Enclosures of the changed pulls, and of g at exactly those pulls. Nothing rests on `solve` being right.
function corrected(terms, width, entries) {
  supported(entries.length <= MOST_EQUATIONS, `the witness must be corrected in more than ${MOST_EQUATIONS} columns`);
  const columns = range(width).map((k) => wholes(terms.map(({ z }) => z[k] ?? [])));
  const { values: pulls, exponent } = wholes(terms.map(({ pull }) => [pull]));
  const { values: rooms } = wholes(terms.map(({ room }) => [room]));
  const chosen = entries.map((k) => columns[k].values);
  const weighted = chosen.map((column) => column.map((z, n) => z * rooms[n]));
  const M = weighted.map((column, k) => chosen.map((other, l) => (l < k ? 0n : inner(column, other))));
  const { numerators, denominator } = solve(M, chosen.map((column) => -inner(pulls, column)));
  const changed = pulls.map((pull, n) => pull * denominator + inner(numerators, weighted.map((column) => column[n])));
  return {
    pulls: changed.map((pull) => quotient(pull, denominator, exponent)),
    g: columns.map((column) => quotient(inner(changed, column.values), denominator, exponent + column.exponent)),
  };
}

module.exports = { corrected };
