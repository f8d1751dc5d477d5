// Choosing a file, and seeing how it will be read.
import { guessType, TYPE_CHOICES } from "./content.js";
import { nameInput } from "./create.js";
import { ONE_COLUMN } from "./csv.js";
import { button, card, el, field, fill, form, muted, options, problem, row, runner, submit, table } from "./dom.js";
import { bytes, clipped } from "./format.js";
import { asText } from "./json.js";
import { take } from "./lines.js";
import { load } from "./progress.js";
import { guessColumn, guessIdColumn, openSource, PLAIN_LINES } from "./source.js";

const PREVIEW_ROWS = 5;
const PREVIEW_COLUMNS = 12;
const DELIMITERS = [
  [",", "Comma"],
  [";", "Semicolon"],
  ["\t", "Tab"],
  ["|", "Bar"],
  [ONE_COLUMN, "None: one column"],
  [PLAIN_LINES, "None: lines, without a header"],
];
const QUOTINGS = [
  ["", "ask me if in doubt"],
  ["csv", "enclose cells"],
  ["none", "are text"],
];

function dropZone(onFile) {
  const input = el("input", { type: "file", class: "unseen" });
  const zone = el(
    "label",
    { class: "drop" },
    input,
    el("strong", {}, "Drop a CSV, JSONL or text file here"),
    el("span", { class: "muted" }, "or click to choose one. You see a preview before it loads."),
  );
  input.onchange = () => {
    if (input.files.length > 0) onFile([...input.files]);
    input.value = ""; // Or the same file, once mended, could not be chosen again.
  };
  zone.ondragover = () => zone.classList.add("over");
  zone.ondragleave = () => zone.classList.remove("over");
  zone.ondrop = (event) => {
    zone.classList.remove("over");
    onFile([...event.dataTransfer.files]);
  };
  return zone;
}

function unusedName(stem, { collections }) {
  const base = stem.replace(/[^\w-]+/g, "-").replace(/^[-_]+|-+$/g, "").slice(0, 60) || "items";
  let name = base;
  for (let n = 2; collections.some((each) => each.name === name); n++) name = `${base}-${n}`;
  return name;
}

function previewTable({ columns }, sample) {
  const shown = columns.slice(0, PREVIEW_COLUMNS);
  const cell = (value) => clipped(asText(value ?? ""), 70);
  const cells = ({ line, values }) => [line, ...shown.map((column) => cell(values.get(column)))];
  return table(["Line", ...shown], sample.map(cells));
}

/** The controls that settle a plan, and a function that reads it from them. */
function planControls(file, source, sample, collection, app) {
  const choices = source.columns.map((name) => [name, name]);
  const guess = guessColumn(source.columns, sample, collection?.type);
  const idGuess = guessIdColumn(source.columns);
  const column = el("select", {}, options(choices, guess));
  const id = el("select", {}, options([["", "Make ids for me"], ...choices], idGuess));
  const type = el("select", {}, options(TYPE_CHOICES));
  const name = nameInput(collection?.name ?? unusedName(file.name.replace(/\.[^.]*$/, ""), app));

  column.onchange = () => {
    type.value = collection?.type ?? guessType(column.value, sample[0].values.get(column.value));
  };
  column.onchange();
  const fields = [field("Compare", column), field("Ids", id)];
  if (!collection) fields.push(field("Type", type), field("Collection", name));
  const read = () => ({
    source,
    name: name.value,
    spareName: unusedName(`${name.value.slice(0, 50)}-import`, app),
    type: type.value,
    column: column.value,
    idColumn: id.value,
  });
  return { fields, read };
}

function planForm(file, source, settings, sample, collection, app) {
  const { fields, read } = planControls(file, source, sample, collection, app);
  const output = el("div", { class: "stack" });
  const controls = el("fieldset", { class: "row" }, fields, submit("Load"));
  const start = async () => {
    controls.disabled = true;
    await load(file, { ...read(), settings }, output, app);
    controls.disabled = false;
  };
  const hint = muted("Other columns become metadata. An item replaces a stored one with the same id.");
  return [previewTable(source, sample), form(start, controls, hint), output];
}

function headerControl(source, reopen) {
  const input = el("input", { type: "number", min: 1, value: source.headerLine, class: "short" });
  input.onchange = () => input.valueAsNumber >= 1 && reopen(Math.floor(input.valueAsNumber));
  const note = source.hasTitle && " What is above it is passed over as a title.";
  const { rivalLine } = source;
  const doubt = rivalLine && [
    " That may be a title. ",
    button(`Take line ${rivalLine} as the header`, () => reopen(rivalLine), "link"),
  ];
  return muted(el("label", {}, "The header is on line ", input), note, doubt);
}

/** The controls that override how a table or a list is read. `reopen` gets the new settings. */
function readingControls(source, settings, reopen) {
  const choice = (label, choices, chosen, change) =>
    field(label, el("select", { onchange: ({ target }) => change(target.value) }, options(choices, chosen)));
  const { delimiter } = source;
  const delimiters = new Map(DELIMITERS).has(delimiter) ? DELIMITERS : [[delimiter, delimiter], ...DELIMITERS];
  const split = choice("Delimiter", delimiters, delimiter, (value) =>
    reopen({ ...(value !== PLAIN_LINES && settings), delimiter: value }),
  );
  if (!source.headerLine) return row(split);
  return [
    row(split, choice("Quotes", QUOTINGS, settings.quoting, (quoting) => reopen({ ...settings, quoting }))),
    headerControl(source, (headerLine) => reopen({ ...settings, headerLine })),
  ];
}

/**
 * Loads into `collection`, or without one into a new collection that is named after the file.
 * `offer(choose)` gives what stands in the preview's place until a file is chosen.
 */
export function fileLoader(collection, app, leaving, offer) {
  const output = el("div", { class: "stack" });
  const run = runner(output, leaving);

  const open = async (file, settings, signal) => {
    const source = await openSource(file, settings);
    const reopen = (changed) => run((again) => open(file, changed, again));
    const body = await take(source.records(), PREVIEW_ROWS)
      .then((sample) => {
        if (sample.length === 0) throw new Error("This file has a header, but no rows under it.");
        return planForm(file, source, settings, sample, collection, app);
      })
      .catch(problem);
    signal.throwIfAborted();
    const title = el("h2", {}, file.name, " ", el("small", {}, bytes(file.size)));
    const controls = () => [...output.querySelectorAll("select, input")];
    const changed = controls().indexOf(document.activeElement);
    fill(output, card(title, source.delimiter && readingControls(source, settings, reopen), body));
    const next = output.querySelector(settings.headerLine || source.rivalLine ? "input" : "button");
    ((Object.keys(settings).length > 0 && controls()[changed]) || next)?.focus();
  };
  const choose = (files) =>
    run(async (signal) => {
      if (files.length !== 1) throw new Error("Drop one file at a time.");
      await open(files[0], {}, signal);
    });
  return [dropZone(choose), fill(output, offer?.(choose))];
}

export const loadView = (collection, app, leaving) => fileLoader(collection, app, leaving);
