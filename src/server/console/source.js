// Opens a file as a source of records, and guesses what in it is to be compared.
//
// A source has `columns`, and `records(onBytes)`, which yields { line, values: Map }. Unless it is
// JSONL it has a `delimiter`. A table also has `headerLine`, `hasTitle`, and `rivalLine` if another
// line may be the header; its records have `doubtfulLines`, where quotes may have joined rows.
import { TYPES } from "./content.js";
import { openTable } from "./csv.js";
import { asText } from "./json.js";
import { openJsonl } from "./jsonl.js";
import { fileLines } from "./lines.js";

export const PLAIN_LINES = "lines"; // In a delimiter's place: no header, cells or quotes.

function openLines(file) {
  async function* records(onBytes) {
    for await (const { number, text } of fileLines(file, onBytes)) {
      yield { line: number, values: new Map([["text", text]]) };
    }
  }
  return { columns: ["text"], delimiter: PLAIN_LINES, records };
}

/** `settings` may override the guesses: { delimiter, headerLine, quoting: "csv" or "none" }. */
export async function openSource(file, settings = {}) {
  if (settings.delimiter === PLAIN_LINES) return openLines(file);
  for await (const { text } of fileLines(file)) {
    if (!text.trim()) continue;
    const isTable = Object.keys(settings).length > 0 || /\.(csv|tsv|tab)$/i.test(file.name);
    const isJson = !isTable && (/json/i.test(file.name.split(".").at(-1)) || /^\s*\{/.test(text));
    if (isJson) return openJsonl(file);
    const table = await openTable(file, settings);
    return isTable || table.isEvident ? table : openLines(file);
  }
  throw new Error("This file is empty.");
}

/** The column that is named for the content, else the one with the most in it. */
export function guessColumn(columns, sample, type) {
  const fields = (type ? [TYPES[type]] : Object.values(TYPES)).map((each) => each.field);
  const size = (column) =>
    sample.reduce((sum, { values }) => sum + asText(values.get(column) ?? "").length, 0);
  const others = columns.filter((column) => !/^(id|metadata)$/i.test(column));
  const named = columns.find((column) => fields.includes(column.toLowerCase()));
  return named ?? others.sort((a, b) => size(b) - size(a))[0];
}

export const guessIdColumn = (columns) => columns.find((name) => name.toLowerCase() === "id");
