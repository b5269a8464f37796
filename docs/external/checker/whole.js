// From doubles to whole numbers, exactly, and back to intervals.
"use strict";
const { between, least, mul } = require("./interval.js");

const bytes = new DataView(new ArrayBuffer(8));

// [m, e], where x, a finite double other than 0, is m 2^e, and m is odd.
function split(x) {
  bytes.setFloat64(0, x);
  const biased = (bytes.getUint16(0) & 0x7fff) >> 4;
  let m = ((bytes.getUint32(0) & 0xfffff) + (biased ? 0x100000 : 0)) * 0x100000000 + bytes.getUint32(4);
  let e = Math.max(biased, 1) - 1075;
  for (; m % 2 === 0; e++) m /= 2;
  return [BigInt(x < 0 ? -m : m), e];
}

// The sum of each list of finite doubles, as values[n] 2^exponent.
function wholes(lists) {
  const parts = lists.map((doubles) => doubles.filter((x) => x !== 0).map(split));
  const exponent = Math.min(least(parts.flat().map(([, e]) => e)), 0);
  return { exponent, values: parts.map((own) => total(own.map(([m, e]) => m << BigInt(e - exponent)))) };
}

const total = (values) => values.reduce((all, value) => all + value, 0n);

// Each item with its `mass`: its share of their weights, which are whole numbers.
function weighed(items) {
  const all = total(items.map(({ weight }) => weight));
  return items.map((item) => ({ ...item, mass: quotient(item.weight, all) }));
}

// Encloses 2^exponent numerator / denominator, for a positive denominator.
function quotient(numerator, denominator, exponent = 0) {
  if (numerator === 0n) return between(0, 0);
  const size = numerator < 0n ? -numerator : numerator;
  const divided = (bits) => (bits >= 0 ? [size << BigInt(bits), denominator] : [size, denominator << BigInt(-bits)]);
  const floorAt = (bits) => divided(bits).reduce((top, bottom) => top / bottom);
  let shift = 53 - size.toString(2).length + denominator.toString(2).length;
  if (floorAt(shift) >= 1n << 53n) shift--; // so that the quotient has 53 bits
  const [top, bottom] = divided(shift);
  const floor = Number(top / bottom);
  let result = mul(numerator < 0n ? -1 : 1, between(floor, top % bottom === 0n ? floor : floor + 1));
  for (let left = exponent - shift; left !== 0;) {
    const step = Math.min(Math.abs(left), 1000);
    const power = Number(1n << BigInt(step));
    result = mul(result, left > 0 ? power : 1 / power);
    left -= Math.sign(left) * step;
  }
  return result;
}

module.exports = { wholes, total, weighed, quotient };
