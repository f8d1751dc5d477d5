// JSON in which numbers that a double cannot hold, such as 64-bit ids, keep their digits.

const MAY_NOT_FIT = /(?<![.\d])\d{16}|\d[eE]\+?\d{3}/;

/** A number that JSON.stringify() writes as `source` spells it. */
export function exactNumber(source) {
  if (!MAY_NOT_FIT.test(source)) return Number(source);
  if (!JSON.rawJSON) throw new Error(`this browser is too old to keep the number ${source} exact`);
  return JSON.rawJSON(source);
}

export function parseExact(text) {
  if (!MAY_NOT_FIT.test(text)) return JSON.parse(text);
  return JSON.parse(text, (key, value, context) =>
    typeof value === "number" ? exactNumber(context?.source ?? String(value)) : value,
  );
}

export function isObject(value) {
  return value instanceof Object && !Array.isArray(value);
}

export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
