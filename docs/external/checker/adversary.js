// From one side's atoms to a distribution with exactly the right marginals and rates.
//
// Each mass is scaled down by its most overfull row, pair or cell. What is then missing, the *remainder*, is charged the most that it can cost.
"use strict";
const { demand } = require("./errors.js");
const { nonnegative, below, list, matrix, object } = require("./file.js");
const { norm } = require("./functions.js");
const { low, isZero, exactly, least, add, sub, mul, div, max, min, abs, sum } = require("./interval.js");
const { inSupport, share } = require("./join.js");
const { columnwise } = require("./plan.js");

// Each atom has a `mass`, and `bins`, the keys of `capacities` that it fills. Any other bin holds nothing.
// Gives the scaled atoms, and what each bin lacks.
function fit(atoms, capacities) {
  const contents = (some) => {
    const masses = new Map([...capacities.keys()].map((key) => [key, []]));
    for (const { mass, bins } of some) bins.forEach((key) => masses.get(key)?.push(mass));
    return new Map([...masses].map(([key, inside]) => [key, sum(inside)]));
  };
  const given = contents(atoms);
  const allowed = (key) => (given.get(key)?.hi > 0 ? Math.max(div(min(capacities.get(key), given.get(key).hi), given.get(key).hi).lo, 0) : 0);
  const scaled = atoms.map((atom) => ({ ...atom, mass: max(mul(least(atom.bins.map(allowed)), atom.mass), 0) }));
  const used = contents(scaled);
  return {
    atoms: scaled,
    remainder: max(sub(1, sum(scaled.map((atom) => atom.mass))), 0),
    lacking: (key) => max(sub(capacities.get(key), used.get(key)), 0),
  };
}

// A coordinate is [base, step], and lies at their exact sum. A file with no marks gets those that rounding suggests.
function coordinate({ lower, upper }, k, from, step, auxiliary, mark) {
  const places = [from, auxiliary, lower[k], upper[k]];
  const isAt = (place) => step !== 0 && (from + step === place || step === place - from);
  const chosen = mark ?? Math.max(places.findIndex((place, n) => n > 0 && isAt(place)), 0);
  demand(Number.isFinite(places[chosen]), "an atom is marked at a limit that does not exist");
  return [places[chosen], chosen ? 0 : step];
}

// Each atom has its row `i`, `group`, `y`, `mass`, `slope`, `point` (coordinates of x and a), and `costs` to the two radii.
function readAtoms(join, place, stored, hints) {
  const { A, P, m, m1, fair, loss, kappaA, kappaP, support } = join;
  const mass = list(object(stored, "witness").mass, "mass", null, nonnegative);
  const column = (key, entry) => list(stored[key], `witness.${key}`, mass.length, entry);
  const [is, js, groups] = [column("i", below(A.length)), column("j", below(P.length)), column("group", below(fair ? 2 : 1))];
  const [ys, slopes] = [column("y"), column("slope")];
  demand((place === "exact") === (stored.move != null), "atoms have a move in exact, and only there");
  demand(stored.a_move == null || (place === "exact" && !fair), "atoms have an a_move only in an exact join");
  const rows = (value, name, width, entry) => (value == null ? null : matrix(value, name, mass.length, width, entry));
  const [moves, marks] = [rows(stored.move, "move", m1), rows(hints.marks, "marks", m1, below(4))];
  const [aMoves, aMarks] = [rows(stored.a_move, "a_move", m - m1), rows(hints.a_marks, "a_marks", m - m1, below(4))];
  const away = (point, row, p) => norm(point.map(([base, step], k) => sum([base, step, -row[k]])), p);
  const charge = (kappa, amount) => {
    demand(kappa < Infinity || isZero(amount), "an atom changes what has an infinite kappa");
    return isZero(amount) ? 0 : mul(kappa, amount);
  };
  return mass.map((w, n) => {
    const [i, j, group, y] = [is[n], js[n], groups[n], ys[n]];
    demand(y === P[j].y || (!loss.real && y === -P[j].y), "an atom's label is not one that it may take");
    const x = P[j].x.map((from, k) =>
      (moves ? coordinate(support, k, from, moves[n][k], A[i].x[k], marks?.[n][k]) : [place === "A" ? from : A[i].x[k], 0]));
    const a = A[i].a.map((from, k) =>
      (aMoves ? coordinate(support, m1 + k, from, aMoves[n][k], from, aMarks?.[n][k]) : [fair ? group : from, 0]));
    const point = [...x, ...a];
    demand(!support.isGiven || inSupport(support, point.map(sum)), "an atom is outside the support");
    const costs = [
      add(away(x, A[i].x, join.p), charge(kappaA, away(a, A[i].a, join.pA))),
      add(away(x, P[j].x, join.p), charge(kappaP, Number(y !== P[j].y))),
    ];
    return { i, j, group, y, mass: w, slope: slopes[n], point, costs };
  });
}

// The ways to complete the rates. Each has the cells that must not be overfull, an atom's cell, and whether the remainder flips groups.
function rateRules(join) {
  const { rates, kappaA, kappaP } = join;
  const positives = rates.map((rate, group) => [`+${group}`, rate]);
  const negatives = rates.map((rate, group) => [`-${group}`, sub(share(join, "A", ({ a }) => a[0] === group), rate)]);
  const pooled = ["-", max(sub(1, sum(rates)), 0)];
  const canKeepGroups = negatives.every(([, mass]) => mass.lo >= 0) && !(join.plan && kappaP === Infinity);
  return [
    kappaA < Infinity && { cells: [...positives, pooled], cellOf: ({ group, y }) => (y > 0 ? `+${group}` : "-"), flipsGroups: true },
    canKeepGroups && { cells: [...positives, ...negatives], cellOf: ({ group, y }) => `${y > 0 ? "+" : "-"}${group}` },
  ].filter(Boolean);
}

// Whether the atoms pair only equal x, and the tables weigh each x alike. The remainder then need not travel.
function staysPut({ A, P }, atoms) {
  if (!atoms.every(({ i, j, mass }) => isZero(mass) || String(A[i].x) === String(P[j].x))) return false;
  const total = (rows) => rows.flatMap((row) => row.weights).reduce((whole, weight) => whole + exactly(weight), 0n);
  const [totalA, totalP] = [total(A), total(P)];
  const weightAt = (rows, place) => total(rows.filter(({ x }) => String(x) === place));
  return [...new Set(A.map(({ x }) => String(x)))].every((place) => weightAt(A, place) * totalP === weightAt(P, place) * totalA);
}

// The most that the remainder travels between the two ends of its pairs.
function travel(join, { atoms, lacking }, rule) {
  const { A, P, plan } = join;
  if (plan) return sum(plan.map(({ i, j }) => mul(lacking(`${i} ${j}`), join.distance(A[i].x, P[j].x))));
  const pairsFreely = !rule || rule.flipsGroups || join.kappaP < Infinity;
  if (pairsFreely && staysPut(join, atoms)) return 0;
  const centre = columnwise([...A, ...P].map((row) => row.x), 0.5);
  const toCentre = (rows, name) => rows.map(({ x }, k) => mul(lacking(name + k), join.distance(x, centre)));
  return sum([...toCentre(A, "A"), ...toCentre(P, "P")]);
}

// The distribution under one rule, or under none if the rates hold without flips; null if they then do not.
function completed(join, place, read, rule) {
  const { A, P, plan, kappaA, kappaP, lenient } = join;
  const marginals = plan
    ? plan.map(({ i, j, mass }) => [`${i} ${j}`, mass])
    : [...A.map(({ mass }, i) => [`A${i}`, mass]), ...P.map(({ mass }, j) => [`P${j}`, mass])];
  const binsOf = (atom) => [...(plan ? [`${atom.i} ${atom.j}`] : [`A${atom.i}`, `P${atom.j}`]), ...(rule ? [rule.cellOf(atom)] : [])];
  const found = fit(read.map((atom) => ({ ...atom, bins: binsOf(atom) })), new Map([...marginals, ...(rule?.cells ?? [])]));
  const { atoms, remainder } = found;
  const meets = (rate, group) => {
    const missing = sub(rate, sum(atoms.filter((atom) => atom.y > 0 && atom.group === group).map((atom) => atom.mass)));
    return max(abs(missing), abs(sub(missing, remainder))).hi <= (lenient ? 1e-9 : join.rateError);
  };
  if (join.fair && !rule && !join.rates.every(meets)) return null;

  const flips = [rule?.flipsGroups ? kappaA : 0, rule && kappaP < Infinity ? kappaP : 0];
  const spare = join.radii.map((radius, table) =>
    sub(radius, sum([mul(remainder, flips[table]), ...atoms.map(({ mass, costs }) => mul(mass, costs[table]))])));
  // The remainder sits at x_j, at table A's expense, or at x_i.
  const payer = place === "A" || (place === "exact" && spare[0].lo >= spare[1].lo) ? 0 : 1;
  if (!lenient) spare[payer] = sub(spare[payer], travel(join, found, rule));
  return { atoms, remainder, spare: spare.map(low) };
}

// sigma: the least of alpha . (s_A, s_P) over the alpha >= 0 that sum to 1, in the order of `place`.
function budget(place, sA, sP) {
  const mean = div(add(sA, sP), 2);
  return min(place === "A" ? mean : sA, place === "P" ? mean : sP).lo;
}

// {atoms, remainder, spare}, where `spare` is (s_A, s_P); or undefined if the rates cannot be met.
function adversary(join, place, stored, hints) {
  const read = readAtoms(join, place, stored, hints);
  const ways = [null, ...(join.fair ? rateRules(join) : [])].map((rule) => completed(join, place, read, rule)).filter(Boolean);
  // Any would do. The choice is one within the radii, with the least remainder, and then with the most to spare.
  const sigma = ({ spare }) => budget(place, ...spare);
  const lost = ({ remainder }) => Math.round(1e12 * remainder.hi);
  return ways.sort((p, q) => (sigma(q) >= 0) - (sigma(p) >= 0) || lost(p) - lost(q) || sigma(q) - sigma(p))[0];
}

module.exports = { fit, budget, adversary };
