// Turns a source's records into items, by a plan: { source, type, column, idColumn }.
//
// The file is streamed twice. check() goes first and learns which columns are numbers, so that a
// malformed file stores nothing.
import { contentOf } from "./content.js";
import { clipped } from "./format.js";
import { asText, exactNumber, isObject } from "./json.js";
import { lineError } from "./lines.js";

const NUMBER = /^-?(0|[1-9]\d{0,17})(\.\d+)?([eE][-+]?\d{1,2})?$/;
const LIKE_A_NUMBER = /^[-+]?[\p{Nd}\p{Sc}%.,\s]+$/u;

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

/** A number, unless `tallies` has met other text in that column. Counts the cell there. */
function cellValue(name, cell, tallies) {
  if (!tallies.has(name)) tallies.set(name, { name, filled: 0, likeNumbers: 0, firstText: null });
  const tally = tallies.get(name);
  tally.filled++;
  if (LIKE_A_NUMBER.test(cell)) tally.likeNumbers++;
  if (!NUMBER.test(cell.trim())) tally.firstText ??= cell;
  return tally.firstText ? cell : exactNumber(cell.trim());
}

/** The members of "metadata" count as the record's own. One whose name is taken stays inside. */
function lifted(entries) {
  const own = new Map(entries);
  const nested = own.get("metadata");
  if (!isObject(nested)) return entries;
  if (own.size === 1) return Object.entries(nested);
  const staying = Object.entries(nested).filter(([name]) => own.has(name));
  const rising = Object.entries(nested).filter(([name]) => !own.has(name));
  if (staying.length > 0) own.set("metadata", Object.fromEntries(staying));
  else own.delete("metadata");
  return [...own, ...rising];
}

function metadataOf({ source, column, idColumn }, values, tallies) {
  const entries = [...values].flatMap(([name, value]) => {
    if (name === column || name === idColumn) return [];
    if (!source.headerLine) return [[name, value]];
    return isBlank(value) ? [] : [[name, cellValue(name, value, tallies)]];
  });
  const members = lifted(entries);
  return members.length > 0 ? Object.fromEntries(members) : undefined;
}

/** Null for a blank record. */
function itemOf(plan, values, row, tallies) {
  const { type, column, idColumn } = plan;
  if (!values.has(column)) throw new Error(`this record has no "${column}"`);
  if (isBlank(values.get(column))) return null;
  if (idColumn && isBlank(values.get(idColumn))) throw new Error(`"${idColumn}" is empty`);

  const item = contentOf(type, values.get(column));
  item.metadata = metadataOf(plan, values, tallies);
  const id = idColumn ? asText(values.get(idColumn)) : `${row}-${fingerprint(JSON.stringify(item))}`;
  return { id, ...item };
}

export async function* itemsOf(plan, tallies, onBytes, signal) {
  let row = 0;
  for await (const { line, values, doubtfulLines } of plan.source.records(onBytes)) {
    signal.throwIfAborted();
    try {
      yield { line, doubtfulLines, item: itemOf(plan, values, ++row, tallies) };
    } catch (error) {
      throw lineError(line, error.message);
    }
  }
}

/**
 * Gives { total, blank, tallies, nearlyNumbers, doubt }. `nearlyNumbers` are columns that will be
 * text, and `doubt` is the { line, lines } of the longest row that stray quotes may have joined.
 */
export async function check(plan, onBytes, signal) {
  const survey = { total: 0, blank: 0, tallies: new Map(), doubt: { lines: 0 } };
  const lineOfId = new Map();
  for await (const { line, item, doubtfulLines } of itemsOf(plan, survey.tallies, onBytes, signal)) {
    if (doubtfulLines > survey.doubt.lines) survey.doubt = { line, lines: doubtfulLines };
    survey[item ? "total" : "blank"]++;
    if (!item || !plan.idColumn) continue;
    if (lineOfId.has(item.id)) {
      throw lineError(line, `the id "${clipped(item.id, 60)}" is also on line ${lineOfId.get(item.id)}`);
    }
    lineOfId.set(item.id, line);
  }
  if (survey.total === 0) throw new Error(`No record has anything in "${plan.column}".`);
  const isNearlyNumbers = (tally) => tally.firstText && 2 * tally.likeNumbers > tally.filled;
  return { ...survey, nearlyNumbers: [...survey.tallies.values()].filter(isNearlyNumbers) };
}
