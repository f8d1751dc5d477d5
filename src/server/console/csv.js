// Tables as spreadsheets save them: finds the delimiter and the header, and reads the rows.
import { checkLength, fileLines, lineError, take } from "./lines.js";

export const ONE_COLUMN = "\n"; // A delimiter that no line holds.
const DELIMITERS = ["\t", ";", "|", ",", ONE_COLUMN]; // A tie goes to the one that is rarer in prose.
const SAMPLE_LINES = 200;
const TITLE_ROWS = 10;
const KNOWN_NAME = /^\s*(id|text|vector|sparse|set)\s*$/i;

const isFilled = (cell) => cell.trim() !== "";
const isNamed = (row) => row.cells.some((cell) => KNOWN_NAME.test(cell));
const isProse = (row) => row.cells.length > 1 && row.cells[1].startsWith(" ");
const lastLine = (row) => row.line + row.texts.length - 1;
const followsGap = (rows, i) => i > 0 && rows[i]?.line > lastLine(rows[i - 1]) + 1;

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

/** Yields { line, texts, cells } for each row from line `from` that is not empty. */
async function* rowsOf(lines, { delimiter, quoting }, from) {
  let row = null;
  for await (const { number, text } of lines) {
    if (number < from) continue;
    row ??= { line: number, texts: [], cells: [], quoted: null };
    row.texts.push(text);
    if (quoting === "none") row.cells = text.split(delimiter);
    else extend(row, text, delimiter);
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

/**
 * To take a record for the header would lose the rows above it. So a later row needs a known name,
 * or must look like no record, and lie under a gap or under titles of one cell.
 */
function findHeader(rows) {
  const reach = (row) => row.cells.findLastIndex(isFilled) + 1;
  const [usual] = commonest(rows.map(reach));
  if (usual <= 1) return rows.slice(0, 3).find(isNamed) ?? rows[0];

  const spaced = rows.filter(isProse).length > rows.length / 2;
  const fits = (row) => isNamed(row) || (reach(row) >= usual && (spaced || !isProse(row)));
  const at = Math.max(rows.slice(0, TITLE_ROWS).findIndex(fits), 0);
  const hasNumber = rows[at].cells.some((cell) => Number.isFinite(parseFloat(cell)));
  const isSetApart = followsGap(rows, at) && !followsGap(rows, at + 1);
  const isTitled = !hasNumber && rows.slice(0, at).every((row) => reach(row) === 1);
  return isNamed(rows[at]) || (!isProse(rows[at]) && (isSetApart || isTitled)) ? rows[at] : rows[0];
}

/** Rows that agree speak for a delimiter that splits the header, and a known name on top outweighs them. */
function fitOf(rows, header, delimiter) {
  if (delimiter === ONE_COLUMN) return 0.5;
  if (!(header?.cells.length > 1)) return 0;
  const [width, agreeing] = commonest(rows.map((row) => row.cells.length));
  return (width > 1 ? agreeing : Number(!isProse(header))) + (isNamed(rows[0]) ? SAMPLE_LINES : 0);
}

async function tryDelimiter(lines, from, settings) {
  const rows = [];
  try {
    for await (const row of rowsOf(lines, settings, from)) rows.push(row);
  } catch {
    // Perhaps a fault only of this delimiter, or of where the sample ends. Reading meets a real one.
  }
  const header = settings.headerLine ? rows[0] : findHeader(rows);
  return { delimiter: settings.delimiter, rows, header, fit: fitOf(rows, header, settings.delimiter) };
}

const columnNames = (cells) => cells.map((cell, i) => cell.trim() || `column ${i + 1}`);

function checkNames(line, names) {
  const seen = new Set();
  const repeated = names.find((name) => seen.size === seen.add(name).size);
  if (repeated) throw lineError(line, `two columns are named "${repeated}"`);
}

/** Whether two thirds of a row's lines are as wide as an earlier row. Only prose spaces its commas. */
function hidesRows(row, delimiter, widths, isSpaced) {
  const isCut = (part, i) => i === 0 || isSpaced || delimiter === "\t" || part[0] !== " ";
  const lines = row.texts.filter(isFilled);
  const alike = lines.filter((text) => widths.has(text.split(delimiter).filter(isCut).length)).length;
  return alike > 1 && 3 * alike >= 2 * lines.length;
}

/**
 * Two stray quotes make the rows between them one well-formed cell. That is an error, except where
 * it would refuse most sound files: with one column, and once a row has needed its quotes.
 */
function quoteWatch(delimiter, width, isSpaced) {
  const widths = new Set([width]);
  let isTrusted = width === 1;
  return (row) => {
    const holdsDelimiter = row.cells.some((cell) => cell.includes(delimiter));
    const isDoubtful = holdsDelimiter && hidesRows(row, delimiter, widths, isSpaced);
    if (isDoubtful && !isTrusted) {
      const span = `a quote opens here and closes on line ${lastLine(row)}, around what look like rows`;
      throw lineError(row.line, `${span}; under Quotes, choose "are text" or "enclose cells"`);
    }
    if (row.cells.length > 1) widths.add(row.cells.length);
    isTrusted ||= holdsDelimiter || row.texts.length > 1;
    return isDoubtful ? row.texts.length : 0;
  };
}

async function* recordsOf(lines, { delimiter, quoting }, from) {
  const rows = rowsOf(lines, { delimiter, quoting }, from);
  const { value: header } = await rows.next();
  if (!header) throw lineError(from, "there are no rows from here on");
  const columns = columnNames(header.cells);
  const isSpaced = columns.length > 1 && header.cells.slice(1).every((cell) => cell.startsWith(" "));
  const unspaced = (cell) => (isSpaced ? cell.trimStart() : cell);
  const doubt = quoting ? () => 0 : quoteWatch(delimiter, columns.length, isSpaced);
  doubt(header);
  checkNames(header.line, columns);
  for await (const row of rows) {
    const { line, cells } = row;
    const doubtfulLines = doubt(row);
    if (cells.slice(columns.length).some(isFilled)) {
      const sizes = `there are ${cells.length} cells, but the header has ${columns.length}`;
      throw lineError(line, `${sizes}; a cell that holds the delimiter needs quotes`);
    }
    const entries = columns.slice(0, cells.length).map((name, i) => [name, unspaced(cells[i])]);
    yield { line, values: new Map(entries), doubtfulLines };
  }
}

/** Prose can list "text" between commas, so most of all the rows must split as the header does. */
function isEvident(rows, header) {
  const isAlike = (row) => row.line >= header.line && row.cells.length === header.cells.length;
  return header?.cells.length > 1 && isNamed(header) && 3 * rows.filter(isAlike).length >= 2 * rows.length;
}

/** A source, as source.js describes it. `isEvident` says that the content alone shows a table. */
export async function openTable(file, settings) {
  const { headerLine, quoting } = settings;
  const lines = await take(fileLines(file), (headerLine ?? 0) + SAMPLE_LINES);
  const stated = /^sep=(.)$/.exec(lines[0].text)?.[1];
  const from = headerLine ?? (stated ? 2 : 1);
  const known = settings.delimiter ?? stated;
  const attempt = (delimiter) => tryDelimiter(lines, from, { ...settings, delimiter });
  const trials = await Promise.all((known ? [known] : DELIMITERS).map(attempt));
  const { delimiter, rows, header } = trials.sort((a, b) => b.fit - a.fit)[0];

  // One column has no shape to tell a title by, so a row under an early gap is only suggested.
  const isSure = headerLine || !header || header.cells.length > 1 || isNamed(header);
  const rival = rows.slice(0, TITLE_ROWS).find((_, i) => followsGap(rows, i));
  const start = header?.line ?? from;
  return {
    columns: columnNames(header?.cells ?? []),
    delimiter,
    headerLine: start,
    hasTitle: header !== rows[0],
    rivalLine: isSure ? undefined : rival?.line,
    isEvident: Boolean(stated) || isEvident(rows, header),
    records: (onBytes) => recordsOf(fileLines(file, onBytes), { delimiter, quoting }, start),
  };
}
