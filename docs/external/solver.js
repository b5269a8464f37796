// An external solver, from ../format.md: the ellipsoid method, for "matched" and sparse problems.
//
//     dro-join validate "node solver.js"
//
// It is short rather than fast, and leaves problems with many columns unsolved.
"use strict";
const fs = require("fs");
const { sum, dual, softplus, sigmoid, dot, norm, huber } = require("./problem.js");
const { read, decode, plan, options, branches } = require("./problem.js");

const MOST_COLUMNS = 12;
const RADIUS = 1e6; // the optimum is sought this near to the origin
const ACCURACY = 1e-10;

// `oracle(z)` gives {value, slope} of the objective, or {slope} of a constraint that z breaks.
function minimise(oracle, free) {
  const n = sum(free.map(Number));
  let z = free.map(() => 0);
  const axes = free.flatMap((is, k) => (is ? [free.map((_, l) => (k === l ? RADIUS : 0))] : []));
  const grow = n / Math.sqrt(n * n - 1);
  let best = { value: Infinity };
  for (let step = 0; step < 200 * n * n && best.value >= 0; step++) {
    const { value, slope } = oracle(z);
    const local = axes.map((axis) => dot(axis, slope));
    const width = norm(local, 2); // the optimum is at least value - width
    if (value < best.value) best = { value, z };
    if (!(width > (value === undefined ? 0 : ACCURACY))) break;
    const move = z.map((_, k) => sum(axes.map((axis, l) => axis[k] * local[l])) / width);
    z = z.map((entry, k) => entry - move[k] / (n + 1));
    axes.forEach((axis, l) => axis.forEach((entry, k) => {
      axis[k] = grow * entry + ((n / (n + 1) - grow) * move[k] * local[l]) / width;
    }));
  }
  return best;
}

function normSlope(vector, p) {
  const size = norm(vector, p);
  const top = vector.findIndex((v) => Math.abs(v) === size);
  const share = (v, k) => (p === Infinity ? +(k === top) : (Math.abs(v) / size) ** (p - 1));
  return vector.map((v, k) => (size ? Math.sign(v) * share(v, k) : 0));
}

// A vector as long as z, from pairs of a starting place and entries.
function placed(z, ...parts) {
  const vector = z.map(() => 0);
  for (const [start, entries] of parts) entries.forEach((entry, k) => (vector[start + k] += entry));
  return vector;
}

// z is theta, the intercept, and (alpha_A, alpha_P, gamma_0, gamma_1) for each side.
function branchOracle(problem, pairs, branch) {
  const { m1, m2, A, P } = problem;
  const budget = [problem.rA, problem.rP, ...problem.rates];
  const sides = [...branch].map((letter, side) => ({
    start: m1 + m2 + 1 + 4 * side,
    smaller: letter === "A" ? 0 : 1,
    reach: Math.max(1, ...problem.positive[side]),
    pairs: pairs.map(({ i, j, d, mass }) => ({
      mass,
      options: options(problem, side, i, j).map(({ a, y, c, use }) => {
        use[letter === "A" ? 0 : 1] += d;
        return { c, use, signed: [...(letter === "A" ? P[j] : A[i]).x, ...a, 1].map((v) => -y * v) };
      }),
    })),
  }));

  function broken(z, { start, smaller, reach }) {
    const [shared, own, q, qA] = [z.slice(0, m1), z.slice(m1, m1 + m2), dual(problem.p), dual(problem.pA)];
    const [low, high] = [start + smaller, start + 1 - smaller];
    if (z[low] < 0) return placed(z, [low, [-1]]);
    if (z[low] > z[high]) return placed(z, [low, [1]], [high, [-1]]);
    if (reach * norm(shared, q) > z[low] + z[high])
      return placed(z, [0, normSlope(shared, q).map((v) => reach * v)], [start, [-1, -1]]);
    if (!problem.fair && norm(own, qA) > problem.kappaA * z[start])
      return placed(z, [m1, normSlope(own, qA)], [start, [-problem.kappaA]]);
    return null;
  }

  function objective(z, { start, pairs }) {
    const prices = z.slice(start, start + 4);
    const slope = placed(z, [start, budget]);
    let value = dot(prices, budget);
    for (const { mass, options } of pairs) {
      let [worst, cost] = [null, -Infinity];
      for (const option of options) {
        const trial = option.c * softplus(dot(option.signed, z)) - dot(option.use, prices);
        if (trial > cost) [worst, cost] = [option, trial];
      }
      const pull = mass * worst.c * sigmoid(dot(worst.signed, z));
      worst.signed.forEach((v, k) => (slope[k] += pull * v));
      worst.use.forEach((v, k) => (slope[start + k] -= mass * v));
      value += mass * cost;
    }
    return { value, slope };
  }

  return (z) => {
    const slope = sides.map((side) => broken(z, side)).find(Boolean);
    if (slope) return { slope };
    return sides.map((side) => objective(z, side)).reduce((p, q) => (p.value >= q.value ? p : q));
  };
}

// z is theta, the intercept, and a bound on the dual norm of theta.
function sparseOracle({ P, m1, p, loss, l1, threshold, rP: radius, kappaP: kappa }) {
  const rows = P.map(({ x, own, mass }) => ({ x: [...x, 1], y: own[0], mass }));
  return (z) => {
    const [theta, size] = [z.slice(0, m1), z[m1 + 1]];
    if (norm(theta, dual(p)) > size) return { slope: [...normSlope(theta, dual(p)), 0, -1] };
    if (loss === "huber" && size < 1 / kappa) return { slope: placed(z, [m1 + 1, [-1]]) };
    const price = loss === "huber" ? radius * threshold : radius;
    let [value, slope] = [0, z.map(() => 0)];
    for (const { x, y, mass } of rows) {
      const s = dot(x, z);
      let [cost, pull] = [(s - y) ** 2, 2 * (s - y)];
      if (loss === "huber") [cost, pull] = [huber(s - y, threshold), Math.max(-threshold, Math.min(s - y, threshold))];
      if (loss === "logistic") {
        const flip = y * s > kappa * size;
        [cost, pull] = [softplus(-y * s) + (flip ? y * s - kappa * size : 0), y * (flip - sigmoid(-y * s))];
        if (flip) slope[m1 + 1] -= mass * kappa;
      }
      value += mass * cost;
      x.forEach((v, k) => (slope[k] += mass * pull * v));
    }
    if (loss === "squared") {
      const root = Math.sqrt(value) + price * size;
      slope = [...slope.slice(0, -1).map((v) => (v * root) / Math.sqrt(value)), 2 * root * price];
      value = root * root;
    } else [value, slope[m1 + 1]] = [value + price * size, slope[m1 + 1] + price];
    theta.forEach((v, k) => (slope[k] += l1 * Math.sign(v)));
    return { value: value + l1 * norm(theta, 1), slope };
  };
}

function solve(file) {
  const [problem, formulation] = [decode(file), file.notes.formulation];
  const { m1, m2, fair } = problem;
  const supported = problem.kind === "sparse" || formulation.name === "matched";
  if (!supported || m1 + m2 > MOST_COLUMNS) return { status: "unsupported" };
  const free = [...Array(m1).fill(true), ...Array(m2).fill(problem.use_group ?? true), problem.fit_intercept];
  const answer = ({ z, value }) => ({ theta: z.slice(0, m1 + m2), intercept: z[m1 + m2], value });
  if (problem.kind === "sparse") return answer(minimise(sparseOracle(problem), [...free, true]));

  const pairs = plan(problem, formulation);
  free.push(...problem.positive.flatMap(() => [true, true, fair, fair]));
  const found = branches(problem).map((name) => minimise(branchOracle(problem, pairs, name), free));
  const best = found.reduce((p, q) => (p.value <= q.value ? p : q));
  if (best.value < 0) return { status: "infeasible" };
  const alpha = problem.positive.map((_, side) => best.z.slice(m1 + m2 + 1 + 4 * side).slice(0, 2));
  return { ...answer(best), alpha };
}

const [problemFile, answerFile] = process.argv.slice(2);
fs.writeFileSync(answerFile, JSON.stringify(solve(read(problemFile))));
