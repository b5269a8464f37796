// From one side's atoms to a distribution with exactly the right marginals and rates.
//
// Each mass is scaled down by its most overfull row, pair or cell. What is then missing, the *remainder*, is charged the most that it can cost.
"use strict";
const { demand } = require("./errors.js");
const { finite, nonnegative, below, list, matrix, object } = require("./file.js");
const { norm } = require("./functions.js");
const { low, high, isZero, least, add, sub, mul, div, max, min, abs, sum, dot } = require("./interval.js");
const { inSupport, share } = require("./join.js");
const { total } = require("./whole.js");

const LIGHTER = 1 - 2e-15; // atoms that spend a whole radius fit within it once they are this much lighter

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
  const [moves, aMoves] = [["move", m1], ["a_move", m - m1]].map(([key, width]) => (stored[key] == null ? null : matrix(stored[key], key, mass.length, width)));
  const marks = moves && join.hinted ? matrix(hints.marks, "marks", mass.length, m1, below(4)) : null;
  const aMarks = aMoves && join.hinted ? matrix(hints.a_marks, "a_marks", mass.length, m - m1, below(4)) : null;
  const planned = join.plan && new Set(join.plan.map(({ i, j }) => `${i} ${j}`));
  finite(stored.weight, "a side's weight");
  const away = (point, row, p) => norm(point.map(([base, step], k) => sum([base, step, -row[k]])), p);
  const charge = (kappa, amount) => {
    demand(kappa < Infinity || isZero(amount), "an atom changes what has an infinite kappa");
    return isZero(amount) ? 0 : mul(kappa, amount);
  };
  return mass.map((w, n) => {
    const [i, j, group, y] = [is[n], js[n], groups[n], ys[n]];
    demand(y === P[j].y || (!loss.real && y === -P[j].y), "an atom's label is not one that it may take");
    demand(!planned || planned.has(`${i} ${j}`), "an atom is on a pair that the plan does not have");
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

// How the remainder completes the rates: the cells that must not be overfull, an atom's cell, and whether the remainder flips groups.
// It is null where the rates must hold with no flips.
function rateRule(join, atoms) {
  const { A, plan, rates, radii, kappaA, kappaP } = join;
  const positives = rates.map((rate, group) => [`+${group}`, rate]);
  const negatives = rates.map((rate, group) => [`-${group}`, sub(share(join, "A", ({ a }) => a[0] === group), rate)]);
  // A group's rows lack what its cells lack only if no atom has changed its group.
  const noneFlips = atoms.every(({ i, group, mass }) => mass === 0 || group === A[i].a[0]);
  const canKeepGroups = noneFlips && negatives.every(([, mass]) => mass.lo >= 0) && !(plan && kappaP === Infinity);
  if (canKeepGroups && (kappaA === Infinity || isZero(radii[0]))) {
    return { cells: [...positives, ...negatives], cellOf: ({ group, y }) => `${y > 0 ? "+" : "-"}${group}` };
  }
  const pooled = ["-", max(sub(1, sum(rates)), 0)];
  return kappaA < Infinity ? { cells: [...positives, pooled], cellOf: ({ group, y }) => (y > 0 ? `+${group}` : "-"), flipsGroups: true } : null;
}

// Whether the rates hold, to within rate_error, however a remainder that flips nothing is coupled.
function meetsRates({ A, P, plan, rates, rateError, lenient }, { atoms, lacking }) {
  const lackOf = (rows, name, test) => sum(rows.map((row, k) => (test(row) ? lacking(name + k) : 0)));
  return rates.every((rate, group) => {
    const most = plan
      ? sum(plan.filter(({ i, j }) => A[i].a[0] === group && P[j].y > 0).map(({ i, j }) => lacking(`${i} ${j}`)))
      : min(lackOf(A, "A", ({ a }) => a[0] === group), lackOf(P, "P", ({ y }) => y > 0));
    const missing = sub(rate, sum(atoms.filter((atom) => atom.y > 0 && atom.group === group).map((atom) => atom.mass)));
    return max(abs(missing), abs(sub(missing, most))).hi <= (lenient ? 1e-9 : Math.min(rateError, div(rate, 1e5).lo));
  });
}

// The columnwise median of some points, each with the mass that it lacks.
function centreOf(points, lacks) {
  const half = sum(lacks).hi / 2;
  return points[0].map((_, k) => {
    const order = points.map((x, n) => [x[k], high(lacks[n])]).sort((p, q) => p[0] - q[0]);
    let passed = 0;
    return (order.find(([, lack]) => (passed += lack) >= half) ?? order.at(-1))[0];
  });
}

// The numbers of the rows (A's and then P's), in sets that lack the same mass in both tables, so that the remainder can stay within each.
// Rows are linked by equal x or by an atom. A connected set that the tables weigh alike is a cluster, and all other rows are one more.
function clusters({ A, P }, atoms) {
  const rows = [...A, ...P];
  const oneAt = new Map(rows.map(({ x }, k) => [String(x), k]));
  const parent = rows.map(({ x }) => oneAt.get(String(x)));
  const root = (k) => {
    while (parent[k] !== k) k = parent[k] = parent[parent[k]];
    return k;
  };
  for (const { i, j, mass } of atoms) if (!isZero(mass)) parent[root(i)] = root(A.length + j);
  const sets = rows.map(() => []);
  rows.forEach((_, k) => sets[root(k)].push(k));
  const [totalA, totalP] = [A, P].map((table) => total(table.map((row) => row.weight)));
  const isEven = (set) => total(set.map((k) => rows[k].weight * (k < A.length ? totalP : -totalA))) === 0n;
  return [...sets.filter(isEven), sets.filter((set) => !isEven(set)).flat()].filter((set) => set.length);
}

// The most that the remainder travels between the two ends of its pairs.
function travel(join, { atoms, lacking }, rule) {
  const { A, P, plan } = join;
  if (plan) return sum(plan.map(({ i, j }) => mul(lacking(`${i} ${j}`), join.distance(A[i].x, P[j].x))));
  const points = [...A, ...P].map((row) => row.x);
  const lacks = [...A.map((_, i) => lacking(`A${i}`)), ...P.map((_, j) => lacking(`P${j}`))];
  const within = (set) => {
    const [own, lacked] = [points, lacks].map((all) => set.map((k) => all[k]));
    const centre = centreOf(own, lacked);
    return dot(lacked, own.map((x) => join.distance(x, centre)));
  };
  const aboutOne = within(points.map((_, k) => k));
  const pairsFreely = !rule || rule.flipsGroups || join.kappaP < Infinity;
  return pairsFreely ? min(aboutOne, sum(clusters(join, atoms).map(within))) : aboutOne;
}

// The distribution under a rule; or null if it misses the rates.
function completed(join, place, read, rule) {
  const { A, P, plan, radii, kappaA, kappaP, lenient } = join;
  const marginals = plan
    ? plan.map(({ i, j, mass }) => [`${i} ${j}`, mass])
    : [...A.map(({ mass }, i) => [`A${i}`, mass]), ...P.map(({ mass }, j) => [`P${j}`, mass])];
  const binsOf = (atom) => [...(plan ? [`${atom.i} ${atom.j}`] : [`A${atom.i}`, `P${atom.j}`]), ...(rule ? [rule.cellOf(atom)] : [])];
  const found = fit(read.map((atom) => ({ ...atom, bins: binsOf(atom) })), new Map([...marginals, ...(rule?.cells ?? [])]));
  const { atoms, remainder } = found;
  if (join.fair && !rule && !meetsRates(join, found)) return null;

  const flips = [rule?.flipsGroups ? kappaA : 0, rule && kappaP < Infinity ? kappaP : 0];
  const spare = radii.map((radius, table) =>
    sub(radius, sum([mul(remainder, flips[table]), ...atoms.map(({ mass, costs }) => mul(mass, costs[table]))])));
  // The remainder sits at x_j, at table A's expense, or at x_i.
  const payer = place === "A" || (place === "exact" && high(radii[0]) >= high(radii[1])) ? 0 : 1;
  if (!lenient) spare[payer] = sub(spare[payer], travel(join, found, rule));
  return { atoms, remainder, spare: spare.map(low) };
}

// sigma: the least of alpha . (s_A, s_P) over the alpha >= 0 that sum to 1, in the order of `place`.
function budget(place, sA, sP) {
  const mean = div(add(sA, sP), 2);
  return min(place === "A" ? mean : sA, place === "P" ? mean : sP).lo;
}

// {atoms, remainder, spare}, where `spare` is (s_A, s_P); or null if the rates cannot be met.
function adversary(join, place, stored, marks, missesRates) {
  const read = readAtoms(join, place, stored, marks);
  const rule = join.fair && !missesRates ? rateRule(join, read) : null;
  const isWithin = (found) => found && budget(place, ...found.spare) >= 0;
  const found = completed(join, place, read, rule);
  if (isWithin(found)) return found;
  const lighter = completed(join, place, read.map((atom) => ({ ...atom, mass: atom.mass * LIGHTER })), rule);
  return isWithin(lighter) ? lighter : found;
}

module.exports = { fit, centreOf, budget, adversary };
