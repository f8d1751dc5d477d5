// Files of one JSON object a line.
import { clipped } from "./format.js";
import { isObject, parseExact, repeatedKey } from "./json.js";
import { fileLines, lineError, take } from "./lines.js";

const SAMPLE_RECORDS = 100;

// What Python writes, though JSON does not allow it: NaN, the infinities, and half a surrogate pair.
const MAY_NEED_MENDING = /NaN|Infinity|\\ud/i;
const STRING_OR_NON_NUMBER = /"[^"\\]*(?:\\[^][^"\\]*)*"|NaN|-?Infinity/g;
const ESCAPE = /\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f][\da-f]{2})|\\[^]/gi;

function mended(text) {
  if (!MAY_NEED_MENDING.test(text)) return text;
  const mendString = (string) => string.replace(ESCAPE, (escape, half) => (half ? "\\ufffd" : escape));
  return text.replace(STRING_OR_NON_NUMBER, (token) => (token[0] === '"' ? mendString(token) : "null"));
}

function parseLine({ number, text }) {
  let value;
  if (text.trimStart().startsWith("[")) {
    throw lineError(number, "this is a JSON array, not an object a line; jq -c '.[]' converts it");
  }
  try {
    value = parseExact(mended(text.trim()));
  } catch (error) {
    throw lineError(number, `this is not one whole JSON object (${error.message})`);
  }
  if (!isObject(value)) throw lineError(number, "this is not a JSON object");
  const repeated = repeatedKey(text);
  if (repeated) throw lineError(number, `${clipped(repeated, 60)} is given twice`);
  return value;
}

async function* recordsOf(lines) {
  for await (const line of lines) {
    if (line.text.trim()) yield { line: line.number, values: new Map(Object.entries(parseLine(line))) };
  }
}

/** A source, as source.js describes it. */
export async function openJsonl(file) {
  const records = (onBytes) => recordsOf(fileLines(file, onBytes));
  const sample = await take(records(), SAMPLE_RECORDS);
  return { columns: [...new Set(sample.flatMap(({ values }) => [...values.keys()]))], records };
}
