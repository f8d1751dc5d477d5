// Turns a file's records into items, and stores them. The file is streamed twice: first to check
// it and to learn which columns are numbers, so that a malformed file stores nothing.
//
// A source has `columns`, and `records(onBytes)`, which yields { line, values: Map }. A table also
// has `headerLine`. A plan is { source, name, type, column, idColumn }.
import { pathOf, request } from "./api.js";
import { contentOf } from "./content.js";
import { openTable } from "./csv.js";
import { clipped } from "./format.js";
import { asText, exactNumber, isObject } from "./json.js";
import { openJsonl } from "./jsonl.js";
import { fileLines, lineError } from "./lines.js";

const BATCH_ITEMS = 5000;
const BATCH_LENGTH = 1 << 20;
const NUMBER = /^-?(0|[1-9]\d{0,17})(\.\d+)?([eE][-+]?\d{1,2})?$/;

export async function openSource(file, headerLine) {
  for await (const { text } of fileLines(file)) {
    if (!text.trim()) continue;
    const isTable = /\.(csv|tsv|tab)$/i.test(file.name);
    const isJson = !isTable && (/json/i.test(file.name.split(".").at(-1)) || /^\s*\{/.test(text));
    return isJson ? openJsonl(file) : openTable(file, headerLine);
  }
  throw new Error("This file is empty.");
}

function isBlank(value) {
  return value === undefined || value === null || (value.trim?.() ?? value).length === 0;
}

/** Two 32-bit multiplicative hashes. With the row's number they tell records apart. */
function fingerprint(text) {
  let [a, b] = [1, 2];
  for (let i = 0; i < text.length; i++) {
    a = Math.imul(a ^ (a >>> 15) ^ text.charCodeAt(i), 0x9e3779b1);
    b = Math.imul(b ^ (b >>> 13) ^ text.charCodeAt(i), 0x85ebca6b);
  }
  return [a, b].map((half) => (half >>> 0).toString(16).padStart(8, "0")).join("");
}

function metadataOf({ source, column, idColumn }, values, textColumns) {
  const entries = [...values].flatMap(([name, value]) => {
    if (name === column || name === idColumn) return [];
    if (name === "metadata" && isObject(value)) return Object.entries(value);
    if (!source.headerLine) return [[name, value]];
    if (isBlank(value)) return [];
    if (!NUMBER.test(value.trim())) textColumns.add(name);
    return [[name, textColumns.has(name) ? value : exactNumber(value.trim())]];
  });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** Null for a blank record. Adds to `textColumns` those in which it meets something but numbers. */
function itemOf(plan, values, row, textColumns) {
  const { type, column, idColumn } = plan;
  if (!values.has(column)) throw new Error(`there is no "${column}"`);
  if (isBlank(values.get(column))) return null;
  if (idColumn && isBlank(values.get(idColumn))) throw new Error(`"${idColumn}" is empty`);

  const item = contentOf(type, values.get(column));
  item.metadata = metadataOf(plan, values, textColumns);
  const id = idColumn ? asText(values.get(idColumn)) : `${row}-${fingerprint(JSON.stringify(item))}`;
  return { id, ...item };
}

async function* itemsOf(plan, textColumns, onBytes, signal) {
  let row = 0;
  for await (const { line, values } of plan.source.records(onBytes)) {
    signal.throwIfAborted();
    try {
      yield { line, item: itemOf(plan, values, ++row, textColumns) };
    } catch (error) {
      throw lineError(line, error.message);
    }
  }
}

/** Gives { total, blank, textColumns }. */
export async function check(plan, onBytes, signal) {
  const survey = { total: 0, blank: 0, textColumns: new Set() };
  const lineOfId = new Map();
  for await (const { line, item } of itemsOf(plan, survey.textColumns, onBytes, signal)) {
    survey[item ? "total" : "blank"]++;
    if (!item || !plan.idColumn) continue;
    if (lineOfId.has(item.id)) {
      throw lineError(line, `the id "${clipped(item.id, 60)}" is also on line ${lineOfId.get(item.id)}`);
    }
    lineOfId.set(item.id, line);
  }
  if (survey.total === 0) throw new Error(`No record has anything in "${plan.column}".`);
  return survey;
}

async function* batchesOf(items) {
  let batch = [];
  let length = 0;
  for await (const { line, item } of items) {
    if (!item) continue;
    batch.push({ line, json: JSON.stringify(item) });
    length += batch.at(-1).json.length;
    if (batch.length < BATCH_ITEMS && length < BATCH_LENGTH) continue;
    yield batch;
    [batch, length] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}

export function storeCall(plan, batch) {
  return { path: pathOf(plan.name, "items"), ndjson: batch.map(({ json }) => json).join("\n") };
}

/** `onStored(n, batch)` hears of each n items that are on disk. A batch that has left is awaited. */
export async function store(plan, survey, onStored, signal) {
  for await (const batch of batchesOf(itemsOf(plan, survey.textColumns, undefined, signal))) {
    try {
      onStored((await request(storeCall(plan, batch))).upserted, batch);
    } catch (error) {
      if (!error.line) throw error;
      onStored(error.upserted, batch);
      throw lineError(batch[error.line - 1].line, error.message.replace(/^line \d+:? ?/, ""));
    }
  }
}
