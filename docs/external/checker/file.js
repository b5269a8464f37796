// From a file's bytes to its JSON, checked values, and its problem's digest.
"use strict";
const { Unsupported, demand, supported } = require("./errors.js");

async function parse(bytes) {
  let text, document, keys = -1; // the reviver also sees the root
  try {
    let stream = new Blob([bytes]).stream();
    if (bytes[0] === 0x1f && bytes[1] === 0x8b) stream = stream.pipeThrough(new DecompressionStream("gzip"));
    text = new TextDecoder("utf-8", { fatal: true }).decode(await new Response(stream).arrayBuffer());
    document = JSON.parse(text, function count(_, value) {
      if (!Array.isArray(this)) keys++;
      return value;
    });
  } catch {
    throw new Unsupported("it cannot be read as JSON in UTF-8, plain or gzipped");
  }
  const colons = text.replace(/\\./g, "").replace(/"[^"]*"|[^:"]+/g, "");
  demand(colons.length === keys, "a key is repeated, so readers may differ on what the file says");
  return document;
}

// A double or an infinity.
function extended(value, name) {
  if (value === "inf" || value === "-inf") return value === "inf" ? Infinity : -Infinity;
  return finite(value, name);
}

// true and false count as 1 and 0.
function finite(value, name) {
  demand(Number.isFinite(value) || typeof value === "boolean", `${name} must be a finite number`);
  return Number(value);
}

function nonnegative(value, name) {
  demand(finite(value, name) >= 0, `${name} must not be negative`);
  return Number(value);
}

function positive(value, name) {
  demand(extended(value, name) > 0, `${name} must be positive`);
  return extended(value, name);
}

function flag(value, name) {
  demand(typeof value === "boolean", `${name} must be true or false`);
  return value;
}

const below = (count) => (value, name) => {
  demand(Number.isInteger(finite(value, name)) && value >= 0 && value < count, `${name} must hold whole numbers from 0 to ${count - 1}`);
  return Number(value);
};

// A null `length` allows any.
function list(value, name, length = null, entry = finite) {
  demand(Array.isArray(value), `${name} must be a list`);
  demand(length === null || value.length === length, `${name} must have ${length} entries, not ${value.length}`);
  return value.map((one) => entry(one, name));
}

const matrix = (value, name, rows = null, columns = value?.[0]?.length, entry = finite) =>
  list(value, name, rows, (row) => list(row, name, columns, entry));

// An object. A key outside `known` might change the problem, so it is never passed over.
function object(value, name, known = null) {
  demand(value !== null && typeof value === "object" && !Array.isArray(value), `${name} must be an object`);
  const unknown = known && Object.keys(value).find((key) => !known.includes(key));
  supported(typeof unknown !== "string", `${name} has the unknown key ${JSON.stringify(unknown)}`);
  return value;
}

// A sparse matrix's entries, as [row, column, value].
function entries(stored, name, [rows, columns]) {
  object(stored, name, ["shape", "row", "column", "value"]);
  demand(String(list(stored.shape, `${name}.shape`)) === String([rows, columns]), `${name} has the wrong shape`);
  const values = list(stored.value, `${name}.value`);
  const row = list(stored.row, `${name}.row`, values.length, below(rows));
  const column = list(stored.column, `${name}.column`, values.length, below(columns));
  return values.map((value, k) => [row[k], column[k], value]);
}

// Null where the platform has no SHA-256, as on a page served without TLS.
async function digest(problem) {
  if (!globalThis.crypto?.subtle) return null;
  const pieces = [];
  const walk = (value, path) => {
    if (value === null) return;
    if (path === "/support/categorical") value.forEach((block) => walk(block, `${path}/`));
    else if (/^\/tables(\/\d+\/columns)?$/.test(path) || (typeof value === "object" && !Array.isArray(value))) {
      Object.keys(value).sort().forEach((key) => walk(value[key], `${path}/${key}`));
    } else if (typeof value === "string" && !/^-?inf$/.test(value)) pieces.push(`${path}=${value};`);
    else {
      const numbers = [value].flat(2).map((x) => (typeof x === "string" ? extended(x) : Number(x)) + 0);
      const view = new DataView(new ArrayBuffer(8 * numbers.length));
      numbers.forEach((x, k) => view.setFloat64(8 * k, x, true));
      pieces.push(`${path}:${numbers.length};`, view);
    }
  };
  walk(problem, "");
  const hash = await crypto.subtle.digest("SHA-256", await new Blob(pieces).arrayBuffer());
  return Array.from(new Uint8Array(hash), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

module.exports = { parse, extended, finite, nonnegative, positive, flag, below, list, matrix, object, entries, digest };
