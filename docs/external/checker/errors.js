// The two ways in which a check ends without a proof.
"use strict";

// The file contradicts itself, or its evidence does not prove its claim.
class Failed extends Error {}
// This checker cannot tell. That says nothing against the file.
class Unsupported extends Error {}

function demand(holds, otherwise) {
  if (!holds) throw new Failed(otherwise);
}

function supported(holds, otherwise) {
  if (!holds) throw new Unsupported(otherwise);
}

// For evidence that a proof can do without.
function nullIfFailed(read) {
  try {
    return read();
  } catch (error) {
    if (error instanceof Failed) return null;
    throw error;
  }
}

module.exports = { Failed, Unsupported, demand, supported, nullIfFailed };
