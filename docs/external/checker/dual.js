// From atoms' slopes to V and g, for every kind of problem: each model's loss plus penalty is at least V - theta . g.
//
// Atoms and multipliers alike are terms {weight, b, z, lo, hi, gain, freedom}. A term's *pull* is weight * b, its slope b must stay
// in [lo, hi], gain(b) is a lower bound on its part of V, and |weight| freedom(b) is its share in a correction.
// An atom's z is (1, features, a real label).
// A gain is concave, and not negative at 0, so multiplying all slopes by tau in [0, 1] keeps tau V.
"use strict";
const { corrected } = require("./correction.js");
const { finite, below, list } = require("./file.js");
const { between, low, high, isZero, largest, add, sub, mul, div, max, min, abs, square, sum } = require("./interval.js");
const { range } = require("./parts.js");

const SHRINKS = [1, 1 - 1e-14, 1 - 1e-12, 1 - 3e-11]; // these give room to slopes at the ends of their range
const clip = (x, lo, hi) => Math.min(Math.max(x, lo), hi);
const listed = (entries) => entries.map((x) => [x].flat());
const unit = (m, k) => listed(range(m + 1).map((l) => Number(l === k)));

// An atom of this mass. Each of its features is a double, or a list of doubles to be added.
function atomTerm(loss, mass, features, y, b) {
  const [lo, hi] = [high(loss.ends[0]), low(loss.ends[1])];
  return {
    weight: loss.real ? mass : mul(mass, y), z: listed([1, ...features, loss.real ? y : 0]),
    b, lo, hi, gain: (slope) => mul(mass, loss.H(slope)).lo,
    freedom: (slope) => (hi < Infinity ? Math.min(slope - lo, hi - slope) / (hi - lo) : 1),
  };
}

function constraintTerms({ constraints }, witness, hints) {
  const mu = witness.mu == null ? constraints.map(() => 0) : list(witness.mu, "mu", constraints.length);
  const released = list(hints.released ?? [], "released", null, below(mu.length));
  return constraints.map(({ row, lb, ub }, k) => ({
    weight: -1, z: listed([0, ...row]), b: released.includes(k) ? 0 : mu[k],
    lo: lb > -Infinity ? -Infinity : 0, hi: ub < Infinity ? Infinity : 0,
    gain: (b) => (b === 0 ? 0 : -mul(b, b > 0 ? ub : lb).hi),
    freedom: Math.abs,
  }));
}

// The term with a pull that is a double, and whose exact slope, pull / weight, lies between 0 and b.
function withPull(term) {
  const pull = abs(mul(term.weight, term.b)).lo * Math.sign(term.b) * Math.sign(high(term.weight));
  return { ...term, pull: Math.abs(pull) < 1e-100 ? 0 : pull };
}

// How freely each pull may change. The intercept alone is balanced by scaling the pulls of the heavier sign, if their range is finite.
function rooms(terms, entries) {
  if (String(entries) === "0" && terms[0]?.hi < Infinity) {
    const excess = sum(terms.map(({ pull, z }) => pull * z[0][0])).hi;
    return terms.map(({ pull, z }) => (pull * z[0][0] * Math.sign(excess) > 0 ? Math.abs(pull) : 0));
  }
  return terms.map(({ weight, b, freedom }) => Math.fround(abs(weight).lo * freedom(b))); // few digits keep the solve quick
}

// An enclosure of the term's slope at a new pull, or null if that may leave its range.
function slopeAt({ weight, b, lo, hi, pull: old }, pull) {
  if (isZero(pull)) return pull;
  let slope = div(mul(pull, Math.sign(high(weight))), abs(weight));
  if (Math.min(old, 0) <= pull.lo && pull.hi <= Math.max(old, 0)) slope = between(...[slope.lo, slope.hi].map((end) => clip(end, Math.min(b, 0), Math.max(b, 0))));
  return lo <= slope.lo && slope.hi <= hi ? slope : null;
}

// {V, g, slopes} under the hints, or null. Its g has the intercept's entry first, and the rest moved l1 toward 0.
function evaluate({ m, l1, l2, lenient }, given, ridge, { zero, absorbed, target }) {
  const pulled = given.map(withPull);
  const room = rooms(pulled, zero);
  const terms = pulled.map((term, n) => ({ ...term, room: room[n] }));
  const rough = (k) => sum(terms.map(({ pull, z }) => pull * z[k].reduce((total, x) => total + x))).hi;
  // The correction aims at `target`, which gives way like a multiplier; or else at what h and l1 can take. Each aim is one more term.
  const lasso = (k) => clip(rough(k) - ridge[k - 1], -l1 * (1 - 1e-13), l1 * (1 - 1e-13));
  const aims = zero.filter((k) => k > 0).map((k) => ({
    k, z: unit(m, k), pull: -(target?.[k - 1] ?? ridge[k - 1] + lasso(k)), room: Math.fround(Math.abs(target?.[k - 1] ?? 0)),
  }));
  const { pulls, g: missed } = corrected([...terms, ...aims], m + 2, zero);
  const slopes = terms.map((term, n) => slopeAt(term, pulls[n]) ?? (lenient ? term.b : null));
  if (slopes.includes(null)) return null;

  const raw = missed.slice(1, m + 1);
  aims.forEach(({ k }, n) => (raw[k - 1] = sub(raw[k - 1], pulls[terms.length + n])));
  const toward0 = (x) => add(max(sub(x, l1), 0), min(add(x, l1), 0));
  const h = raw.map((x, k) => (absorbed.includes(k + 1) ? toward0(x) : ridge[k]));
  const gains = terms.map(({ gain }, n) => Math.min(gain(low(slopes[n])), gain(high(slopes[n]))));
  const V = sub(sum([...gains, missed[m + 1]]), l2 && div(sum(h.map(square)), mul(2, l2))).lo;
  return { V, slopes, g: [missed[0], ...raw.map((x, k) => (absorbed.includes(k + 1) ? 0 : toward0(sub(x, h[k]))))] };
}

// The better of tau V + bonus(tau) at 0 and at `scale`. `bonus` is null where tau g is more than the spare radii pay for.
// A null scale stands for the largest tau that they do pay for.
function bestScale(V, bonus, scale) {
  let fits = scale ?? (bonus(1) === null ? 0 : 1);
  for (let step = 0.5; scale === null && fits < 1 && step > Number.EPSILON; step /= 2) {
    if (bonus(fits + step) !== null) fits += step;
  }
  return largest([0, fits].map((tau) => (bonus(tau) === null ? -Infinity : add(mul(tau, V), bonus(tau)).lo)));
}

// The ways to follow the hints.
function readHints({ m, l2, rows, hasIntercept }, hints) {
  const [zero, absorbed] = ["zero", "absorbed"].map((key) => list(hints[key] ?? [], key, null, below(m + 1)));
  const [shrink, scale] = ["shrink", "scale"].map((key) => finite(hints[key] ?? 0, key));
  if (scale < 0 || scale > 1) return [];
  const common = { absorbed: l2 > 0 ? absorbed.filter((k) => k > 0) : [], shrink, scale };
  if (!rows) return hasIntercept && !zero.includes(0) ? [] : [{ ...common, zero: [...new Set(zero)] }];
  // One ball has no list: its change is in the intercept, and with a target in every column.
  const target = hints.target == null ? null : list(hints.target, "target", m);
  const entries = range(target ? m + 1 : 1).slice(hasIntercept ? 0 : 1);
  return [{ ...common, target, zero: entries }];
}

// The lower bound that the hints give, stopping at `goal`. `free` lists the columns in which g must be 0, and
// `finish` turns {V, g, slopes, scale} into a bound. A file with no hints gets a few guesses.
function dualBound(problem, atoms, witness, hints, free, finish, goal) {
  const { m, l2, hasIntercept, blind } = problem;
  let best = finish({ V: 0, g: Array(m).fill(0), slopes: atoms.map(() => 0), scale: 0 });
  if (best >= goal) return best;
  const dropped = new Set(list(hints.dropped ?? [], "dropped", null, below(atoms.length)));
  const terms = [...atoms.map((atom, n) => (dropped.has(n) ? { ...atom, lo: 0, hi: 0, freedom: () => 0 } : atom)), ...constraintTerms(problem, witness, hints)];
  const ridge = witness.ridge == null || l2 === 0 ? Array(m).fill(0) : list(witness.ridge, "ridge", m);
  const counts = (k) => (k === 0 ? hasIntercept : !(blind && k === m));
  const needed = [0, ...free.map((k) => k + 1)].filter(counts);
  const guesses = [needed, range(m + 1).filter(counts)].map((zero) => ({ zero, absorbed: [], shrink: 1, scale: null }));
  for (const tried of problem.hinted ? readHints(problem, hints) : guesses) {
    for (const more of SHRINKS) {
      const shrunk = terms.map((term, n) => ({ ...term, b: clip(term.b, term.lo, term.hi) * (n < atoms.length ? tried.shrink : 1) * more }));
      if (shrunk.some(({ b, lo, hi }) => b < lo || b > hi)) break;
      const found = evaluate(problem, shrunk, ridge.map((h) => h * more), tried);
      if (found && needed.every((k) => isZero(found.g[k]))) best = Math.max(best, finish({ ...found, g: found.g.slice(1), scale: tried.scale }));
      if (best >= goal) return best;
    }
  }
  return best;
}

module.exports = { atomTerm, bestScale, dualBound };
