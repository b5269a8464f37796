// From a file's bytes to its claim and the verdict: "verified", "failed" or "unsupported".
"use strict";
const { solutionClaim, auditClaim, infeasibilityClaim } = require("./claims.js");
const { Failed, Unsupported, demand, supported } = require("./errors.js");
const { parse, extended, finite, nonnegative, list, object, digest } = require("./file.js");
const { low, high, add } = require("./interval.js");
const { readJoin } = require("./join.js");
const manyTables = require("./many-tables.js");
const oneBall = require("./one-ball.js");
const { readModel, demandAllowed } = require("./parts.js");
const twoTables = require("./two-tables.js");

const KINDS = new Map([["join", twoTables], ["fair", twoTables], ["sparse", oneBall], ["tables", manyTables]]);
const STATUSES = ["optimal", "inaccurate", "iteration_limit", "time_limit", "interrupted"];
// A claim that is missed by this share may be lost in this checker's rounding: it is unsupported, not failed.
const DOUBT = 1e-9;
const ROUNDING = "needs finer rounding or a finer repair than this checker has";

// The order of keys, a null for an absent key, and true for 1 make no difference.
function canonical(_, value) {
  if (typeof value === "boolean") return Number(value);
  if (value === null || typeof value !== "object" || Array.isArray(value)) return value;
  return Object.fromEntries(Object.keys(value).sort().map((key) => [key, value[key] ?? undefined]));
}

const same = (x, y) => JSON.stringify(x ?? null, canonical) === JSON.stringify(y ?? null, canonical);
const doubt = (bound) => DOUBT * Math.max(1, Math.abs(bound));

function readProblem({ version, problem: stored, formulation, hints }) {
  const kind = KINDS.get(object(stored, "problem").kind);
  supported(kind, "the kind of problem is unknown");
  const { name } = object(formulation, "formulation");
  supported((kind === twoTables ? ["exact", "relaxed", "matched"] : ["exact"]).includes(name), "the formulation is unknown");
  object(formulation, "formulation", name === "matched" ? ["name", "k", "plan"] : ["name"]);
  const hinted = version >= 3;
  return { ...(kind === twoTables ? readJoin(stored, formulation, hinted, hints?.pairs) : kind.read(stored)), kind, name, hinted };
}

const widened = (problem, answers) => problem.kind.widened?.(problem, answers) ?? problem;

// The claimed bounds, which the status must fit.
function stated(answer) {
  const [lower, upper] = ["lower", "upper"].map((key) => extended(object(answer, "an answer")[key], key));
  demand(lower < Infinity && upper > -Infinity && lower <= upper, "the bounds are out of order");
  demand(STATUSES.includes(answer.status), "the status is unknown");
  const isClosed = upper < Infinity && upper - lower <= finite(answer.tol, "tol") * Math.max(1, Math.abs(upper));
  demand(isClosed === (answer.status === "optimal"), `the status ${answer.status} does not fit the bounds and tol`);
  return { lower, upper };
}

// Proves `upper` from the answer's model and sides: in its own branch, or in any of `branches`.
function proveUpper(problem, answer, upper, branches = [answer.branch]) {
  if (upper === Infinity) return;
  if (!answer.task) demandAllowed(problem, readModel(problem, answer.model));
  let proved = Infinity;
  for (const branch of branches) {
    proved = Math.min(proved, problem.kind.upper(problem, { ...answer, branch }));
    if (proved <= upper) return;
  }
  const prices = answer.sides.flatMap((side) => side.alpha).reduce((total, alpha) => total + Math.abs(alpha), 0);
  const rounding = 1e-14 * prices * Math.max(...problem.radii.map(high));
  demand(proved <= upper + doubt(upper) + rounding, `the evidence gives the upper bound ${proved}, not ${upper}`);
  throw new Unsupported(`the upper bound ${ROUNDING}`);
}

// Proves `goal`, or else any finite bound if `goal` is -Number.MAX_VALUE.
function proveLower(problem, answer, goal) {
  if (goal === -Infinity) return;
  demand(answer.witness != null, "there is no witness");
  const proved = problem.kind.lower(problem, answer, goal);
  if (proved >= goal) return;
  // A second, lenient pass proves nothing. It only tells evidence that is wrong from evidence that is too delicate.
  const lenient = { ...problem, lenient: true, radii: problem.radii.map((r) => add(r, 1e-12 * (1 + high(r)))) };
  const hoped = problem.kind.lower(lenient, answer, goal);
  demand(hoped > -Infinity, "the witness is not a distribution that the radii allow");
  supported(problem.hinted || answer.task, "the file has no hints, and the repairs that this checker guesses fall short of its lower bound");
  demand(hoped + doubt(goal) >= goal, `the evidence gives the lower bound ${proved}, not ${goal}`);
  throw new Unsupported(`the lower bound ${ROUNDING}`);
}

const branchesOf = (answer) => Object.entries(object(answer.branches, "branches"));

function proveBranches(problem, whole, widest) {
  const { lower, upper } = stated(whole);
  const branches = new Map(branchesOf(whole));
  const names = twoTables.branchNames(problem, whole.task);
  demand(whole.witness == null, "a witness is outside the branches");
  demand(lower === -Infinity || names.every((name) => branches.has(name)), "a branch is missing");
  for (const [name, branch] of branches) {
    demand(names.includes(name) && branch.branch === name && branchesOf(branch).length === 0, "a branch is misnamed");
    const own = widened(problem, [branch]);
    proveUpper(own, branch, stated(branch).upper);
    proveLower(own, branch, Math.max(stated(branch).lower, lower));
  }
  const isProved = (one) => same([one.model, one.sides], [whole.model, whole.sides]) && stated(one).upper <= upper;
  if (widest.enlargement > 0 || widest.rateError > 0 || ![...branches.values()].some(isProved)) proveUpper(widest, whole, upper, names);
}

// Each of these three reads a document, and gives its claim and a function that proves it or throws.

function solution(stored, problem) {
  const { task, branch } = stored;
  const bounds = stated(stored);
  const branches = branchesOf(stored).map(([, one]) => object(one, "a branch"));
  const [best] = branches.toSorted((p, q) => stated(p).upper - stated(q).upper);
  const document = best && stored.model == null ? { ...stored, model: best.model, sides: best.sides } : stored;
  if (task != null) {
    supported(problem.kind !== oneBall, "a given model in a one-ball problem");
    supported(object(task, "task", ["metric", "sign", "alpha"]).metric === "loss" && finite(task.sign, "sign") === 1, "one end of an audit, alone");
  }
  supported(!problem.fair || problem.sides.every((side) => side.positive.every((c) => low(c) >= 0)), "rounding hides whether eta makes a weight negative");
  demand(!problem.fair || problem.ratesFit, "the rates do not fit the labels");
  demand(problem.name !== "exact" || (branch == null && !branches.length), "an exact answer has no branches");
  demand(branch == null || (!branches.length && twoTables.branchNames(problem, task).includes(branch)), "a branch is misnamed");
  const widest = widened(problem, branches.length ? branches : [document]);
  demand(branches.every((one) => same(one.task, task) && (!task || same(one.model, document.model))), "a branch answers another question");
  const alphas = task?.alpha == null ? null : (branches.length ? branches : [document]).map((one) => problem.kind.givenAlphas(problem, one));
  const prove = () => {
    if (branches.length) return proveBranches(problem, document, widest);
    proveUpper(widest, document, bounds.upper);
    const mustExist = task && !alphas && problem.name === "exact";
    proveLower(widest, document, Math.max(bounds.lower, mustExist ? -Number.MAX_VALUE : -Infinity));
  };
  return { claim: solutionClaim(document, widest, bounds, alphas), prove };
}

function audit(document, problem) {
  demand(problem.fair && problem.ratesFit && problem.name === "exact", "an audit needs an exact fair problem whose rates fit its labels");
  const ends = [object(document.lowest, "lowest"), object(document.highest, "highest")];
  const { metric } = object(ends[0].task, "task");
  supported(metric === "log_probability" || metric === "true_positive_rate", "the metric is unknown");
  ends.forEach(({ task, model, branch }, k) => {
    const isThatEnd = task?.metric === metric && finite(task.sign, "sign") === 2 * k - 1 && task.alpha == null && branch == null;
    demand(isThatEnd && same(model, ends[0].model) && !branchesOf(ends[k]).length, "the two ends do not ask one question");
  });
  const widest = widened(problem, ends);
  const problems = ends.map((end) => twoTables.audited(widest, end.task));
  const limit = metric === "true_positive_rate" ? 1 : Infinity;
  const implied = [Math.max(-stated(ends[0]).upper, -limit), Math.min(stated(ends[1]).upper, limit)];
  const [bottom, top] = ["low", "high"].map((key, k) => (problem.hinted ? extended(document[key], key) : implied[k]));
  demand(nonnegative(document.slack, "slack") <= add(...widest.radii).hi, "the slack does not fit the radii");
  const prove = () => {
    const needed = [-bottom, top].map((bound) => (bound >= limit ? Infinity : bound));
    ends.forEach((end, k) => proveUpper(problems[k], end, Math.min(stated(end).upper, needed[k])));
    ends.forEach((end, k) => proveLower(problems[k], end, stated(end).lower));
    if (ends.some((end) => stated(end).lower > -Infinity)) return;
    const k = ends[0].witness ? 0 : 1;
    proveLower(problems[k], ends[k], -Number.MAX_VALUE);
  };
  return { claim: auditClaim(document, problems[0], bottom, top), prove };
}

function infeasibility(document, problem) {
  supported(problem.kind !== oneBall, "a proof of infeasibility for one ball");
  const side = object(document.side, "side");
  const prove = () => {
    const bound = problem.kind.infeasibility(problem, side);
    demand(bound < DOUBT, `the evidence gives the bound ${bound}, which is not negative`);
    supported(bound < 0, `the proof ${ROUNDING}`);
  };
  return { claim: infeasibilityClaim(document, problem), prove };
}

const TYPES = new Map([["solution", solution], ["audit", audit], ["infeasibility", infeasibility]]);

// A model file holds a solution, or one for each class.
function documentsOf(file) {
  if (file?.format !== "dro_join.table_model") return [file];
  supported([1, 2, 3].includes(file.version), "its format version is unknown");
  const models = list(file.models ?? [file], "models", null, object);
  supported(models.length > 0 && models.every((model) => model.solution), "this model was saved without its rows, so it holds no evidence");
  return models.map(({ solution: stored, theta, intercept }) => {
    demand(same([theta, intercept], [stored.model?.theta, stored.model?.intercept]), "the model is not the one in its solution");
    return stored;
  });
}

// {verdict, claims, reason}. Each claim is {text, digest}, and is proved only if the verdict is "verified".
async function check(bytes) {
  const claims = [];
  try {
    for (const document of documentsOf(await parse(bytes))) {
      supported(document?.format === "dro_join", "it is not a dro_join file");
      supported([1, 2, 3].includes(document.version), "its format version is unknown");
      supported(TYPES.has(document.type), "it is not a solution, an audit or a proof of infeasibility");
      const { claim, prove } = TYPES.get(document.type)(document, readProblem(document));
      claims.push({ text: claim, digest: await digest(document.problem) });
      prove();
    }
    return { verdict: "verified", claims, reason: null };
  } catch (error) {
    const isForeseen = error instanceof Failed || error instanceof Unsupported;
    const reason = isForeseen ? error.message : `this checker could not follow the file (${error})`;
    return { verdict: error instanceof Failed ? "failed" : "unsupported", claims, reason };
  }
}

// The lines that a reader is shown.
function report({ verdict, claims, reason }) {
  const meaning = {
    verified: "Verified: the file's evidence proves this claim.",
    failed: `Failed: ${reason}. The file does not prove its claim.`,
    unsupported: `Unsupported: ${reason}. This says nothing against the file.`,
  };
  const lines = claims.flatMap((claim) => [`Claim: ${claim.text}`, claim.digest && `Problem's digest: ${claim.digest}`]);
  return [meaning[verdict], ...lines.filter(Boolean)];
}

module.exports = { check, report };
