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

/** A key that one object in this valid JSON has twice. JSON.parse() would keep only the last. */
export function repeatedKey(text) {
  const open = [];
  for (const [token, string, colon] of text.matchAll(/("[^"\\]*(?:\\[^][^"\\]*)*")(\s*:)?|[{}]/g)) {
    if (token === "{") open.push(new Set());
    if (token === "}") open.pop();
    if (colon && open.at(-1).size === open.at(-1).add(JSON.parse(string)).size) return string;
  }
}

export function isObject(value) {
  return value instanceof Object && !Array.isArray(value);
}

export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
