// A problem of many tables, and what its evidence proves.
//
// A point lists the features and then the label. A block has its `columns` of that point, and its `holders`:
// for each table that has it, {table, kappa, cells}, where `cells` has the block's values in each distinct row.
"use strict";
const { fit, centreOf } = require("./adversary.js");
const { atomTerm, bestScale, dualBound } = require("./dual.js");
const { demand, supported } = require("./errors.js");
const { nonnegative, positive, below, list, matrix, object } = require("./file.js");
const { norm, penalty } = require("./functions.js");
const { isZero, least, add, sub, mul, div, sum, minus, dot } = require("./interval.js");
const { OPTIONAL, range, rowsOf, classes, readLoss, readCoefficients, readModel, hintsOf } = require("./parts.js");
const { INSIDE, bestOf, together, euclidean, maximise } = require("./suprema.js");

const MOST_TUPLES = 5e6;

function readTable(stored, label, loss) {
  object(stored, "a table", ["columns", "values", "kappa", "radius", "weights"]);
  const names = list(stored.columns, "columns", null, (name) => name);
  demand(names.every((name) => typeof name === "string") && new Set(names).size === names.length, "columns must be distinct names");
  const values = matrix(stored.values, "values", null, names.length);
  const k = names.indexOf(label);
  if (k >= 0 && !loss.real) classes(values.map((row) => row[k])).forEach((y, n) => (values[n][k] = y));
  return { names, rows: rowsOf(values, stored.weights), kappa: list(stored.kappa, "kappa", names.length, positive) };
}

function readBlock(tables, names, columns) {
  const holders = tables.flatMap(({ names: own, rows, kappa }, table) => {
    const places = columns.map((column) => own.indexOf(names[column]));
    if (places[0] < 0) return [];
    demand(places.every((k) => kappa[k] === kappa[places[0]]), "a table gives one block several kappas");
    return [{ table, kappa: kappa[places[0]], cells: rows.map(({ values }) => places.map((k) => values[k])) }];
  });
  const fixers = holders.filter(({ kappa }) => kappa === Infinity);
  demand(holders.length > 0, "no table has the label");
  demand(fixers.length <= 1, "two tables fix one column");
  demand(columns.length === 1 || holders.length <= 2, "more than two tables share a block of several columns");
  return { columns, holders, fixer: fixers[0] };
}

function read(stored) {
  object(stored, "problem", ["kind", "tables", "label", "norm", "fit_intercept", ...OPTIONAL]);
  supported(stored.norm === 1 || stored.norm === 2, "many tables in a norm other than 1 or 2");
  const loss = readLoss(stored.loss);
  const tables = list(stored.tables, "tables", null, (table) => readTable(table, stored.label, loss));
  const features = [...new Set(tables.flatMap((table) => table.names))].filter((name) => name !== stored.label);
  const groups = new Map();
  features.forEach((name, k) => {
    const key = stored.norm === 1 ? k : String(tables.map((table) => table.names.includes(name)));
    groups.set(key, [...(groups.get(key) ?? []), k]);
  });
  const blocks = [...groups.values(), [features.length]].map((columns) => readBlock(tables, [...features, stored.label], columns));
  const label = Object.assign(blocks.at(-1), { isClass: !loss.real });
  return {
    ...readCoefficients(stored, features.length), loss, tables, blocks, label,
    free: blocks.filter((block) => !block.fixer && !block.isClass),
    radii: stored.tables.map((table) => nonnegative(table.radius, "radius")),
  };
}

const partOf = (point, block) => block.columns.map((k) => point[k]);
const steepness = ({ loss }, theta, block) => mul(loss.L, norm(partOf([...theta, -1], block), 2));
// Rounded down, which can only raise an upper bound.
const priceOf = (alpha, { table, kappa }) => Math.max(mul(kappa, alpha[table]).lo, 0);
const distance = (block, p, q) => (block.isClass ? Number(p[0] !== q[0]) : norm(minus(p, q), 2));

function raise(problem, theta, stored) {
  const alpha = list(stored, "alpha", problem.tables.length).map((entry) => Math.max(entry, 0));
  for (const block of problem.free) {
    const lacking = () => sub(steepness(problem, theta, block), sum(block.holders.map((holder) => priceOf(alpha, holder)))).hi;
    while (lacking() > 0) {
      const step = div(lacking(), sum(block.holders.map(({ kappa }) => kappa))).hi;
      block.holders.forEach(({ table }) => (alpha[table] = add(alpha[table], step).hi));
    }
  }
  return alpha;
}

function givenAlphas(problem, { task, model }) {
  return task?.alpha == null ? null : [raise(problem, readModel(problem, model).theta, matrix(task.alpha, "task.alpha", 1)[0])];
}

// For a tuple, the block's origin, which is its fixer's row or else its last holder's, and its move from there.
function blockMoves(block, theta, alpha) {
  const { holders, fixer } = block;
  const own = partOf([...theta, -1], block);
  const paying = holders.filter((holder) => holder !== fixer);
  const prices = paying.map((holder) => priceOf(alpha, holder));
  const plane = own.length > 1 && !fixer && holders.length === 2 && euclidean(own, ...prices);
  return (tuple) => {
    const cell = ({ table, cells }) => cells[tuple[table]];
    const origin = cell(fixer ?? holders.at(-1));
    const priceAt = (z) => dot(prices, paying.map((holder) => distance(block, z, cell(holder))));
    if (block.isClass) return (fixer ? origin : [1, -1]).map((y) => ({ y, paid: priceAt([y]) }));
    if (plane) return { origin, move: plane(minus(cell(holders[0]), origin)) };
    const places = fixer ? [origin] : holders.map(cell);
    return { origin, move: bestOf(places.map((z) => [dot(own, minus(z, origin)), priceAt(z)])) };
  };
}

// The sum over tables of alpha_k r_k + u_k . beta_k, with beta_0 as small as the tuples allow.
function bound(problem, loss, { theta, intercept }, alpha, storedBeta) {
  const { tables, blocks, label } = problem;
  const sizes = tables.map(({ rows }) => rows.length);
  supported(sizes.reduce((count, size) => count * size) <= MOST_TUPLES, `more than ${MOST_TUPLES} tuples of rows`);
  const stored = list(storedBeta ?? [], "beta", sizes.slice(1).reduce((count, size) => count + size, 0));
  const beta = sizes.map((size, k) => (k ? stored.splice(0, size) : Array(size).fill(-Infinity)));
  const moving = blocks.filter((block) => !block.isClass);
  const moves = moving.map((block) => blockMoves(block, theta, alpha));
  const labels = label.isClass ? blockMoves(label, theta, alpha) : () => [{ y: 1, paid: 0 }];
  const coefficients = [...moving.flatMap((block) => partOf([...theta, -1], block)), intercept];
  const visit = (tuple) => {
    if (tuple.length < sizes.length) return range(sizes[tuple.length]).forEach((row) => visit([...tuple, row]));
    const parts = moves.map((of) => of(tuple));
    const score = dot(coefficients, [...parts.flatMap((part) => part.origin), 1]);
    const move = together(parts.map((part) => part.move));
    for (const { y, paid } of labels(tuple)) {
      const owed = sum([paid, ...tuple.map((row, k) => (k ? beta[k][row] : 0))]);
      const phi = (b) => add(mul(mul(b, -y), score), move(mul(b, -y))).hi;
      const best = beta[0][tuple[0]];
      beta[0][tuple[0]] = Math.max(best, sub(maximise(loss, 1, phi, best + owed.lo), owed).hi);
    }
  };
  visit([]);
  return sum([dot(alpha, problem.radii), ...tables.map(({ rows }, k) => dot(rows.map((row) => row.mass), beta[k]))]);
}

function upper(problem, answer) {
  const model = readModel(problem, answer.model);
  const [side] = list(answer.sides, "sides", 1, object);
  const alpha = givenAlphas(problem, answer)?.[0] ?? raise(problem, model.theta, side.alpha).map((entry) => entry * INSIDE);
  return add(bound(problem, problem.loss, model, alpha, side.beta), penalty(problem, model.theta)).hi;
}

function infeasibility(problem, side) {
  const alpha = list(side.alpha, "alpha", problem.tables.length, nonnegative);
  const noLoss = { ends: [0], H: () => 0 };
  return bound(problem, noLoss, { theta: Array(problem.m).fill(0), intercept: 0 }, alpha, side.beta).hi;
}

// The atoms, scaled to fit, and each table's spare radius once it has paid for them and for the remainder.
function adversary({ m, tables, blocks, label, radii, lenient }, stored) {
  const mass = list(stored.mass, "mass", null, nonnegative);
  const [rows, z] = [matrix(stored.rows, "rows", mass.length, tables.length), matrix(stored.z, "z", mass.length, m)];
  const [y, slopes] = [list(stored.y, "y", mass.length), list(stored.slope, "slope", mass.length)];
  demand(!label.isClass || y.every((one) => Math.abs(one) === 1), "an atom's class must be 1 or -1");
  const bins = (n) => rows[n].map((row, k) => `${k} ${below(tables[k].rows.length)(row, "rows")}`);
  const { atoms, lacking } = fit(
    mass.map((w, n) => ({ mass: w, bins: bins(n), point: [...z[n], y[n]], slope: slopes[n] })),
    new Map(tables.flatMap((table, k) => table.rows.map((row, n) => [`${k} ${n}`, row.mass]))));
  const spare = [...radii];
  const charge = (holder, amount) => (spare[holder.table] = sub(spare[holder.table], mul(holder.kappa, amount)));
  for (const block of blocks) {
    for (const holder of block.holders) {
      const moved = atoms.map(({ point }, n) => distance(block, partOf(point, block), holder.cells[rows[n][holder.table]]));
      if (holder === block.fixer) demand(moved.every(isZero), "an atom changes a fixed column");
      else charge(holder, dot(atoms.map((atom) => atom.mass), moved));
    }
  }
  // In each block the remainder sits at the fixer's row, or else at that of the table with the least to spare.
  for (const block of lenient ? [] : blocks) {
    const home = block.fixer ?? block.holders.reduce((best, one) => (spare[one.table].lo < spare[best.table].lo ? one : best));
    const centre = centreOf(home.cells, home.cells.map((_, n) => lacking(`${home.table} ${n}`)));
    const toCentre = ({ table, cells }) => sum(cells.map((cell, n) => mul(lacking(`${table} ${n}`), distance(block, cell, centre))));
    block.holders.filter((holder) => holder !== home).forEach((holder) => charge(holder, add(toCentre(holder), toCentre(home))));
  }
  return { atoms, spare };
}

function lower(problem, answer, goal) {
  const { m, loss, label, free } = problem;
  const hints = hintsOf(problem, answer);
  const [witness] = list(answer.witness, "witness", 1, object);
  const { atoms, spare } = adversary(problem, witness);
  // What each table keeps after moving each free block a distance tau * far; null if one cannot pay.
  const keeps = (far, tau) => {
    const left = spare.map((s) => add(s, 0));
    free.forEach(({ holders }, k) => holders.forEach(({ table, kappa }) => (left[table] = sub(left[table], mul(kappa, mul(tau, far[k]))))));
    return left.every((s) => s.lo >= 0) ? left : null;
  };

  if (answer.task) {
    const { theta, intercept } = readModel(problem, answer.model);
    const score = (point) => dot([...theta, label.isClass ? 0 : -1, intercept], [...point, 1]);
    const losses = atoms.map(({ mass, point }) => mul(mass, loss.f(mul(label.isClass ? -point[m] : -1, score(point)))));
    const mean = sum([...losses, penalty(problem, theta)]);
    const given = givenAlphas(problem, answer);
    if (given) return add(mean, dot(given[0], spare)).lo;
    const far = list(hints.far ?? free.map(() => 0), "far", free.length, nonnegative);
    return bestScale(dot(free.map((block) => steepness(problem, theta, block)), far), (tau) => keeps(far, tau) && mean, null);
  }
  const finish = ({ V, g, scale }) => {
    const far = free.map((block) => div(norm(partOf([...g, 0], block), 2), loss.L));
    const earned = (left) => (free.includes(label) ? mul(loss.L, least(label.holders.map(({ table, kappa }) => div(left[table], kappa).lo))) : 0);
    return bestScale(V, (tau) => keeps(far, tau) && earned(keeps(far, tau)), scale);
  };
  const terms = atoms.map(({ mass, point, slope }) => atomTerm(loss, mass, point.slice(0, m), point[m], slope));
  const fixed = problem.blocks.slice(0, -1).filter((block) => block.fixer).flatMap((block) => block.columns);
  return dualBound(problem, terms, witness, hints, fixed, finish, goal);
}

module.exports = { read, upper, lower, infeasibility, givenAlphas };
