// A document's claim, in words. Numbers are written so as to be read back exactly.
"use strict";

const interval = (lower, upper) => `[${[lower, upper].map((x) => String(x).replace("Infinity", "inf")).join(", ")}]`;

function problemText({ problem: stored, formulation }, problem) {
  const { fair, loss, l1, l2, constraints, hasIntercept, blind } = problem;
  const twoTables = `the ${formulation.name} ${fair ? `${stored.two_sided ? "two-sided " : ""}fair problem` : "join"}`;
  const name = { sparse: "the one-ball problem", tables: `the join of ${stored.tables?.length} tables` }[stored.kind] ?? twoTables;
  const features = [
    `the ${loss.name} loss`,
    fair && `eta = ${stored.eta}`,
    problem.plan && (formulation.plan ? "the given plan" : `each row's ${formulation.k} nearest`),
    l1 > 0 && `the penalty l1 = ${l1}`,
    l2 > 0 && `the penalty l2 = ${l2}`,
    constraints.length > 0 && "its constraints",
    stored.support && "its support",
    !hasIntercept && "no intercept",
    blind && "no coefficient for the group",
  ];
  return `${name} (${features.filter(Boolean).join(", ")})`;
}

// The radii and rates, and each way in which the problem proved differs from the problem stored.
function terms({ problem: stored }, { fair, kappaP, rates, ratesFit, enlargement, rateError }) {
  const tables = stored.tables ?? [stored.auxiliary, stored.labeled].filter(Boolean);
  const isAdjusted = fair && ratesFit && (rates[1].lo !== stored.rates[1] || rates[1].hi !== stored.rates[1]);
  return [
    `${tables.length > 1 ? "The radii are" : "The radius is"} ${tables.map((table) => table.radius).join(", ")}`,
    enlargement > 0 && `, each enlarged by ${enlargement}, or by 1e-12 of itself if that is less`,
    fair && `. The rates are p0 = ${stored.rates[0]} and p1 = ${stored.rates[1]}`,
    isAdjusted && `, with p1 moved by at most 1e-12 so that they sum to ${kappaP === Infinity ? "the positives' share" : "at most 1"}`,
    rateError > 0 && `, and each may be missed by ${rateError}, or by 1e-5 of itself if that is less`,
    ".",
  ].filter(Boolean).join("");
}

// `alphas` has, for each branch, the given alpha once raised; or is null.
function solutionClaim(document, problem, { lower, upper }, alphas) {
  const where = `${document.branch ? `branch ${document.branch} of ` : ""}${problemText(document, problem)}`;
  const text = (sides) => sides.map((alpha) => `(${alpha.join(", ")})`).join(" and ");
  let subject = `The optimum of ${where}`;
  if (document.task) subject = `The given model's objective, at its best alpha, in ${where}`;
  if (alphas) {
    const used = [...new Set(alphas.map(text))].join(" or, by branch, ");
    const raised = used === text(document.task.alpha) ? "" : `, raised into the cone as ${used}`;
    subject = `The given model's objective, at alpha = ${text(document.task.alpha)}${raised}, in ${where}`;
  }
  return `${subject} lies in ${interval(lower, upper)}. ${terms(document, problem)}`;
}

function auditClaim(document, problem, low, high) {
  const metric = problem.metric === "log_probability" ? "mean log-probability among positives" : "true-positive rate";
  return `Some distribution lies within both radii, and for each the gap in the given model's ${metric}, `
    + `group 1 minus group 0, lies in ${interval(low, high)}. ${terms(document, problem)}`;
}

function infeasibilityClaim(document, problem) {
  const withRates = problem.fair && !(document.side.gamma?.[0] === 0 && document.side.gamma[1] === 0);
  const claim = problem.plan
    ? `The objective of ${problemText(document, problem)} is unbounded below.`
    : `No distribution ${withRates ? "with the rates " : ""}lies within ${problem.tables ? "every radius" : "both radii"}.`;
  return `${claim} ${terms(document, problem)}`;
}

module.exports = { solutionClaim, auditClaim, infeasibilityClaim };
