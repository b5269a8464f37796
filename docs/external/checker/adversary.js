// From one side's atoms to a distribution with exactly the right marginals and rates.
//
// The masses are scaled down until nothing is overfull. What is then missing, the *remainder*, is charged the most that it can cost.
"use strict";
const { demand } = require("./errors.js");
const { nonnegative, below, list, matrix, object } = require("./file.js");
const { norm } = require("./functions.js");
const { low, isZero, least, add, sub, mul, div, max, abs, sum } = require("./interval.js");
const { inSupport, share } = require("./join.js");
const { columnwise } = require("./plan.js");

// Each atom has a `mass`, and `bins`, the keys of `capacities` that it fills. Gives the scaled atoms, and what each bin lacks.
function fit(atoms, capacities) {
  const contents = new Map([...capacities.keys()].map((key) => [key, []]));
  for (const { mass, bins } of atoms.filter((atom) => atom.mass > 0)) {
    demand(bins.every((key) => contents.has(key)), "an atom is on a pair that is not matched");
    bins.forEach((key) => contents.get(key).push(mass));
  }
  const used = new Map([...contents].map(([key, masses]) => [key, sum(masses)]));
  const ratios = [...used].filter(([, mass]) => mass.hi > 0).map(([key, mass]) => div(capacities.get(key), mass.hi).lo);
  const factor = Math.max(least([1, ...ratios]), 0);
  const scaled = atoms.map((atom) => ({ ...atom, mass: mul(factor, atom.mass) }));
  return {
    atoms: scaled,
    remainder: max(sub(1, mul(factor, sum(atoms.map((atom) => atom.mass)))), 0),
    lacking: (key) => max(sub(capacities.get(key), mul(factor, used.get(key))), 0),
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

// The cells that must not be overfull if the remainder is to complete the rates by flips, and an atom's cell. Null if it cannot.
function rateCells(join) {
  const { rates, kappaA, kappaP } = join;
  const positives = rates.map((rate, group) => [`+${group}`, rate]);
  if (kappaA < Infinity) {
    return { cells: [...positives, ["-", max(sub(1, sum(rates)), 0)]], cellOf: ({ group, y }) => (y > 0 ? `+${group}` : "-") };
  }
  const negatives = rates.map((rate, group) => [`-${group}`, sub(share(join, "A", ({ a }) => a[0] === group), rate)]);
  if ((join.plan && kappaP === Infinity) || negatives.some(([, mass]) => mass.lo < 0)) return null;
  return { cells: [...positives, ...negatives], cellOf: ({ group, y }) => `${y > 0 ? "+" : "-"}${group}` };
}

// {atoms, remainder, spare}, where `spare` is (s_A, s_P); or null if the rates cannot be met.
function adversary(join, place, stored, hints) {
  const { A, P, plan, lenient } = join;
  const read = readAtoms(join, place, stored, hints);
  const marginals = plan
    ? plan.map(({ i, j, mass }) => [`${i} ${j}`, mass])
    : [...A.map(({ mass }, i) => [`A${i}`, mass]), ...P.map(({ mass }, j) => [`P${j}`, mass])];
  const fitted = (rule) => fit(
    read.map((atom) => ({ ...atom, bins: [...(plan ? [`${atom.i} ${atom.j}`] : [`A${atom.i}`, `P${atom.j}`]), ...(rule ? [rule.cellOf(atom)] : [])] })),
    new Map([...marginals, ...(rule?.cells ?? [])]));
  let found = fitted(null);
  const meets = (rate, group) => {
    const missing = sub(rate, sum(found.atoms.filter((atom) => atom.y > 0 && atom.group === group).map((atom) => atom.mass)));
    return max(abs(missing), abs(sub(missing, found.remainder))).hi <= (lenient ? 1e-9 : join.rateError);
  };
  const mustFlip = join.fair && !join.rates.every(meets);
  if (mustFlip && !rateCells(join)) return null;
  if (mustFlip) found = fitted(rateCells(join));

  const { atoms, remainder, lacking } = found;
  const spare = [join.kappaA, join.kappaP].map((kappa, table) => {
    const flips = mustFlip && kappa < Infinity ? mul(remainder, kappa) : 0;
    return sub(join.radii[table], sum([flips, ...atoms.map(({ mass, costs }) => mul(mass, costs[table]))]));
  });
  const centre = columnwise([...A, ...P].map((row) => row.x), 0.5);
  const toCentre = (rows, name) => rows.map(({ x }, k) => mul(lacking(name + k), join.distance(x, centre)));
  const travel = sum(plan
    ? plan.map(({ i, j }) => mul(lacking(`${i} ${j}`), join.distance(A[i].x, P[j].x)))
    : [...toCentre(A, "A"), ...toCentre(P, "P")]);
  // The remainder sits at x_j, at table A's expense, or at x_i.
  const payer = place === "A" || (place === "exact" && spare[0].lo >= spare[1].lo) ? 0 : 1;
  if (!(lenient && remainder.hi < 1e-9)) spare[payer] = sub(spare[payer], travel);
  return { atoms, remainder, spare: spare.map(low) };
}

module.exports = { fit, adversary };
