// Opens a file as a source of records, and guesses what in it is to be compared.
//
// A source has `columns`, and `records(onBytes)`, which yields { line, values: Map }. A table also
// has `headerLine`, `hasTitle`, and `rivalLine` if another line may be the header.
import { TYPES } from "./content.js";
import { openTable } from "./csv.js";
import { asText } from "./json.js";
import { openJsonl } from "./jsonl.js";
import { fileLines } from "./lines.js";

export async function openSource(file, headerLine) {
  for await (const { text } of fileLines(file)) {
    if (!text.trim()) continue;
    const isTable = /\.(csv|tsv|tab)$/i.test(file.name);
    const isJson = !isTable && (/json/i.test(file.name.split(".").at(-1)) || /^\s*\{/.test(text));
    return isJson ? openJsonl(file) : openTable(file, headerLine);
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
