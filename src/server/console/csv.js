// Tables as spreadsheets save them: finds the delimiter and the header, and reads the rows.
import { checkLength, fileLines, lineError, take } from "./lines.js";

const DELIMITERS = ["\t", ";", "|", ","]; // A tie goes to the one that is rarer in prose.
const SAMPLE_LINES = 200;
const TITLE_ROWS = 10;
const KNOWN_NAME = /^\s*(id|text|vector|sparse|set)\s*$/i;

const isFilled = (cell) => cell.trim() !== "";

/** Adds a line to a row. `row.quoted` holds the text so far of a cell whose quote is still open. */
function extend(row, text, delimiter) {
  for (let at = 0; at <= text.length; ) {
    if (row.quoted === null && text[at] === " " && text[at + 1] === '"') at++;
    if (row.quoted === null && text[at] === '"') [row.quoted, at] = ["", at + 1];
    if (row.quoted !== null) {
      let close = text.indexOf('"', at);
      while (close >= 0 && text[close + 1] === '"') close = text.indexOf('"', close + 2);
      row.quoted += (close < 0 ? `${text.slice(at)}\n` : text.slice(at, close)).replaceAll('""', '"');
      if (close < 0) return checkLength(row.line, row.quoted);
      at = close + 1;
    }
    const next = text.indexOf(delimiter, at);
    const rest = text.slice(at, next < 0 ? text.length : next);
    if (row.quoted !== null && isFilled(rest)) {
      throw lineError(row.line, 'text follows a closing quote; inside quotes, write a quote as ""');
    }
    row.cells.push(row.quoted ?? rest);
    row.quoted = null;
    at += rest.length + 1;
  }
}

/** Yields { line, cells } for each row from line `from` that is not empty. */
async function* rowsOf(lines, delimiter, from) {
  let row = null;
  for await (const { number, text } of lines) {
    if (number < from) continue;
    row ??= { line: number, cells: [], quoted: null };
    extend(row, text, delimiter);
    if (row.quoted !== null) continue;
    if (row.cells.some(isFilled)) yield row;
    row = null;
  }
  if (row) throw lineError(row.line, "a quote opens here and never closes");
}

/** The commonest of the numbers, the larger on a tie, and how often it occurs. */
function commonest(numbers) {
  const tally = [...new Set(numbers)].map((n) => [n, numbers.filter((m) => m === n).length]);
  return tally.sort((a, b) => b[1] - a[1] || b[0] - a[0])[0] ?? [0, 0];
}

async function tryDelimiter(lines, delimiter, from) {
  const rows = [];
  let fault;
  try {
    for await (const row of rowsOf(lines, delimiter, from)) rows.push(row);
  } catch (error) {
    fault = error; // Perhaps only of this delimiter, or of where the sample ends.
  }
  const [width, agreeing] = commonest(rows.map((row) => row.cells.length));
  const fit = width > 1 ? agreeing : Number(delimiter === ",") / 2;
  return { delimiter, rows, fault, fit };
}

/** A title fills fewer cells than the rows do, or has its commas followed by spaces as they do not. */
function findHeader(rows) {
  const reach = (row) => row.cells.findLastIndex(isFilled) + 1;
  const isProse = (row) => row.cells.length > 1 && row.cells[1].startsWith(" ");
  const isNamed = (row) => row.cells.some((cell) => KNOWN_NAME.test(cell));
  const [usual] = commonest(rows.map(reach));
  const spaced = rows.filter(isProse).length > rows.length / 2;
  const top = rows.slice(0, TITLE_ROWS);
  if (usual === 1) return top.slice(0, 3).find(isNamed) ?? rows[0];
  const fits = (row) => reach(row) >= usual && (spaced || !isProse(row));
  return top.find((row) => isNamed(row) || fits(row)) ?? rows[0];
}

function columnNames({ line, cells }) {
  const names = cells.map((cell, i) => cell.trim() || `column ${i + 1}`);
  const seen = new Set();
  const repeated = names.find((name) => seen.size === seen.add(name).size);
  if (repeated) throw lineError(line, `two columns are named "${repeated}"`);
  return names;
}

/** One column has no shape to tell a title by, so a row under an early gap is only suggested. */
function rivalHeader(rows) {
  return rows.slice(0, TITLE_ROWS).find((row, i) => i > 0 && row.line > rows[i - 1].line + 1);
}

async function* recordsOf(rows, columns) {
  const { value: header } = await rows.next();
  const isSpaced = columns.length > 1 && header.cells.slice(1).every((cell) => cell.startsWith(" "));
  const unspaced = (cell) => (isSpaced ? cell.trimStart() : cell);
  for await (const { line, cells } of rows) {
    if (cells.slice(columns.length).some(isFilled)) {
      const sizes = `there are ${cells.length} cells, but the header has ${columns.length}`;
      throw lineError(line, `${sizes}; a cell that holds the delimiter needs quotes`);
    }
    const entries = columns.slice(0, cells.length).map((name, i) => [name, unspaced(cells[i])]);
    yield { line, values: new Map(entries) };
  }
}

/** A source, as source.js describes it. `headerLine` overrides the search for the header. */
export async function openTable(file, headerLine) {
  const lines = await take(fileLines(file), (headerLine ?? 0) + SAMPLE_LINES);
  const stated = /^sep=(.)$/.exec(lines[0].text)?.[1];
  const from = headerLine ?? (stated ? 2 : 1);
  const trials = (stated ? [stated] : DELIMITERS).map((each) => tryDelimiter(lines, each, from));
  const { delimiter, rows, fault } = (await Promise.all(trials)).sort((a, b) => b.fit - a.fit)[0];
  if (rows.length === 0) throw fault ?? lineError(from, "there are no rows from here on");

  const header = headerLine ? rows[0] : findHeader(rows);
  const columns = columnNames(header);
  const isSure = headerLine || columns.length > 1 || KNOWN_NAME.test(columns[0]);
  return {
    columns,
    headerLine: header.line,
    hasTitle: header !== rows[0],
    rivalLine: isSure ? undefined : rivalHeader(rows)?.line,
    records: (onBytes) => recordsOf(rowsOf(fileLines(file, onBytes), delimiter, header.line), columns),
  };
}
