// From atoms' slopes to V and g, for every kind of problem: each model's loss plus penalty is at least V - theta . g.
//
// Atoms and multipliers alike are terms (see correction.js). Each also has gain(b), a lower bound on its part of V.
// A gain is concave, and not negative at 0, so multiplying all slopes by tau in [0, 1] keeps tau V.
"use strict";
const { entryOf, corrected } = require("./correction.js");
const { finite, below, list } = require("./file.js");
const { low, high, largest, add, sub, mul, div, max, min, abs, square, sum } = require("./interval.js");
const { range } = require("./parts.js");

const SHRINKS = [1, 1 - 1e-14, 1 - 1e-12, 1 - 3e-11]; // these give room to slopes at the ends of their range
const clip = (x, lo, hi) => Math.min(Math.max(x, lo), hi);
const unit = (m, k) => range(m + 1).map((l) => Number(l === k));

// An atom of this mass at features z, each a double or a list of doubles to be added.
function atomTerm(loss, mass, z, y, b) {
  return {
    weight: loss.real ? mass : mul(mass, y), z: [1, ...z], b, lo: high(loss.ends[0]), hi: low(loss.ends[1]),
    gain: (slope) => mul(mass, add(loss.H(slope), loss.real ? mul(slope, y) : 0)).lo,
  };
}

function multiplierTerms({ m, l2, constraints }, witness, hints) {
  const mu = witness.mu == null ? constraints.map(() => 0) : list(witness.mu, "mu", constraints.length);
  const ridge = witness.ridge == null ? Array(m).fill(0) : list(witness.ridge, "ridge", m);
  const released = list(hints.released ?? [], "released", null, below(mu.length));
  const ofConstraints = constraints.map(({ row, lb, ub }, k) => ({
    weight: -1, z: [0, ...row], b: released.includes(k) ? 0 : mu[k],
    lo: lb > -Infinity ? -Infinity : 0, hi: ub < Infinity ? Infinity : 0,
    gain: (b) => (b === 0 ? 0 : -mul(b, b > 0 ? ub : lb).hi),
  }));
  const ofRidge = (l2 > 0 ? ridge : []).map((h, k) => ({
    weight: -1, z: unit(m, k + 1), b: h, lo: -Infinity, hi: Infinity, absorbs: k + 1,
    gain: (b) => -div(square(b), mul(2, l2)).hi,
  }));
  return [...ofConstraints, ...ofRidge];
}

// Scales the slopes of the heavier sign, so that g_0 is nearly 0.
function balance(terms) {
  const pulls = terms.map(({ weight, b, z }) => high(weight) * b * high(z[0]));
  const [up, down] = [1, -1].map((sign) => sum(pulls.map((pull) => Math.max(sign * pull, 0))).hi);
  const factor = (pull) => Math.min(pull > 0 ? down / up : pull < 0 ? up / down : 1, 1);
  return terms.map((term, n) => ({ ...term, b: term.b * factor(pulls[n]) }));
}

// {V, g, slopes}, with g exactly 0 in the entries `zero`; or null. Its g omits the intercept, and is moved l1 toward 0.
function evaluate({ m, l1, lenient }, given, zero, shrink, absorbed) {
  let terms = given.map((term) => ({ ...term, b: clip(term.b, term.lo, term.hi) * shrink }));
  if (zero.length === 1 && zero[0] === 0) terms = balance(terms);
  const rough = (k) => entryOf(terms, terms.map(({ b }) => b), k).hi;
  const lasso = (k) => clip(rough(k), -l1 * shrink, l1 * shrink);
  for (const term of terms.filter(({ absorbs }) => absorbed.includes(absorbs))) {
    term.b = 0;
    term.b = rough(term.absorbs) - lasso(term.absorbs);
  }
  const ofLasso = zero.filter((k) => k > 0 && l1 > 0).map((k) => ({ weight: -1, z: unit(m, k), b: lasso(k), lo: -l1, hi: l1, gain: () => 0 }));
  terms = [...terms, ...ofLasso];
  const isSmall = (k) => Math.abs(rough(k)) <= 1e-6 * sum(terms.map(({ weight, b, z }) => abs(mul(mul(weight, b), z[k])))).hi + 1e-9;
  const slopes = corrected(terms, zero) ?? (lenient && zero.every(isSmall) ? terms.map(({ b }) => b) : null);
  if (!slopes) return null;
  const V = sum(terms.map(({ gain }, n) => Math.min(gain(low(slopes[n])), gain(high(slopes[n]))))).lo;
  const toward0 = (x) => add(max(sub(x, l1), 0), min(add(x, l1), 0));
  return { V, slopes, g: range(m).map((k) => (zero.includes(k + 1) ? 0 : toward0(entryOf(terms, slopes, k + 1)))) };
}

// The best of tau V + bonus(tau) at a few tau. `bonus` is null where tau g is more than the spare radii pay for.
function bestScale(V, bonus, hinted = 1) {
  let [fits, fails] = [bonus(1) === null ? 0 : 1, 1];
  while (fails - fits > Number.EPSILON) {
    const tau = (fits + fails) / 2;
    if (bonus(tau) === null) fails = tau;
    else fits = tau;
  }
  const value = (tau) => (bonus(tau) === null ? -Infinity : add(mul(tau, V), bonus(tau)).lo);
  return largest([0, clip(hinted, 0, fits), fits].map(value));
}

// The best lower bound found, stopping at `goal`. `free` lists the columns in which g must be 0, and
// `finish` turns {V, g, slopes} into a bound. With an intercept g_0 is 0, so features may be taken about any centre.
function dualBound(problem, atoms, witness, hints, free, finish, goal) {
  const { m, hasIntercept } = problem;
  const centre = atoms.reduce((best, atom) => (abs(atom.weight).hi > abs(best.weight).hi ? atom : best), atoms[0])?.z.map((x) => [x].flat()[0]);
  const dropped = new Set(list(hints.dropped ?? [], "dropped", null, below(atoms.length)));
  const terms = atoms.map((atom, n) => ({
    ...atom,
    ...(dropped.has(n) && { b: 0, lo: 0, hi: 0 }),
    z: atom.z.map((x, k) => sum([x, hasIntercept && k > 0 ? -centre[k] : 0].flat())),
  }));
  terms.push(...multiplierTerms(problem, witness, hints));
  const [zero, absorbed] = ["zero", "absorbed"].map((key) => list(hints[key] ?? [], key, null, below(m + 1)));
  const [shrink, scale] = ["shrink", "scale"].map((key) => clip(finite(hints[key] ?? 1, key), 0, 1));
  const needed = [0, ...free.map((k) => k + 1)];
  const counts = (k) => (k === 0 ? hasIntercept : !(problem.blind && k === m));
  const choices = [[...needed, ...zero, ...absorbed], needed, range(m + 1)].map((some) => range(m + 1).filter((k) => counts(k) && some.includes(k)));
  const shrinks = new Set([shrink, shrink * scale, 1].flatMap((first) => SHRINKS.map((more) => first * more)));
  let best = finish({ V: 0, g: Array(m).fill(0), slopes: terms.map(() => 0) });
  for (const entries of new Map(choices.map((some) => [String(some), some])).values()) {
    for (const factor of shrinks) {
      if (best >= goal) return best;
      const found = evaluate(problem, terms, entries, factor, absorbed);
      if (found) best = Math.max(best, finish(found));
    }
  }
  return best;
}

module.exports = { atomTerm, bestScale, dualBound };
