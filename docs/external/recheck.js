// A second checker of stored bounds, written from ../format.md with no library. See ../recheck.md.
//
//     node recheck.js [--json] FILE...
//
// It exits with 1 if any file failed; else with 2 if any is unsupported; else with 0.
"use strict";
const fs = require("fs");
const { check, report } = require("./checker/verdict.js");

async function checkPath(path) {
  try {
    return await check(fs.readFileSync(path));
  } catch (error) {
    return { verdict: "unsupported", claims: [], reason: `it cannot be opened (${error.code})` };
  }
}

async function main(words) {
  const paths = words.filter((word) => word !== "--json");
  if (paths.length === 0 || paths.includes("--help")) {
    console.error("usage: node recheck.js [--json] FILE...");
    return 2;
  }
  const verdicts = new Set();
  for (const path of paths) {
    const result = await checkPath(path);
    verdicts.add(result.verdict);
    // Control characters in a file's name or text must not steer the terminal.
    const lines = [path, ...report(result)].map((line) => line.replace(/\p{C}/gu, "?"));
    console.log(words.includes("--json") ? JSON.stringify({ path, ...result }) : lines.join("\n  "));
  }
  return verdicts.has("failed") ? 1 : verdicts.has("unsupported") ? 2 : 0;
}

main(process.argv.slice(2)).then((code) => (process.exitCode = code));
