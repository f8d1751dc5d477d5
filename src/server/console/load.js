// Choosing a file, seeing how it will be read, and watching it load.
import { ROOT } from "./api.js";
import { guessType, TYPE_CHOICES, TYPES } from "./content.js";
import { nameInput } from "./create.js";
import { commandBox, curlBox, quoted } from "./curl.js";
import { button, card, el, field, fill, form, muted, options } from "./dom.js";
import { problem, row, runner, submit, table } from "./dom.js";
import { bytes, clipped, count, whole } from "./format.js";
import { check, openSource, store, storeCall } from "./import.js";
import { asText } from "./json.js";
import { take } from "./lines.js";

const PREVIEW_ROWS = 5;
const PREVIEW_COLUMNS = 12;

function dropZone(onFile) {
  const input = el("input", { type: "file", class: "unseen" });
  const zone = el(
    "label",
    { class: "drop" },
    input,
    el("strong", {}, "Drop a CSV or JSONL file here"),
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

/** The column that is named for the content, else the one with the most in it. */
function guessColumn(columns, sample, type) {
  const fields = (type ? [TYPES[type]] : Object.values(TYPES)).map((each) => each.field);
  const size = (column) =>
    sample.reduce((sum, { values }) => sum + asText(values.get(column) ?? "").length, 0);
  const others = columns.filter((column) => !/^(id|metadata)$/i.test(column));
  const named = columns.find((column) => fields.includes(column.toLowerCase()));
  return named ?? others.sort((a, b) => size(b) - size(a))[0];
}

function unusedName(file, { collections }) {
  const stem = file.name.replace(/\.[^.]*$/, "").replace(/[^\w-]+/g, "-");
  const base = stem.replace(/^[-_]+|-+$/g, "").slice(0, 60) || "items";
  let name = base;
  for (let n = 2; collections.some((each) => each.name === name); n++) name = `${base}-${n}`;
  return name;
}

function importCommand(file, { name, type, column, idColumn }) {
  const path = file.name.replace(/^-/, "./-");
  const words = ["cistern", "import", name, path, "--type", type, "--field", column];
  if (idColumn) words.push("--id-field", idColumn);
  return [...words, "--url", ROOT.href.slice(0, -1)].map(quoted).join(" ");
}

function commands(file, plan, batch) {
  return [
    muted("The first item with curl, and the whole file from a shell:"),
    curlBox(storeCall(plan, batch.slice(0, 1))),
    commandBox(importCommand(file, plan)),
  ];
}

function success(plan, { total, blank }) {
  const skipped = blank > 0 && ` Skipped ${count(blank, "blank record")}.`;
  const link = (tab, label) => el("a", { class: "button", href: `#/${plan.name}/${tab}` }, label);
  return [
    el("p", { class: "notice good", role: "status" }, `Loaded ${count(total, "item")}.`, skipped),
    row(link("search", "Search them"), link("duplicates", "Find duplicates")),
  ];
}

function failure(error, stored, stopped) {
  const kept =
    stored > 0
      ? `Stored ${count(stored, "item")} before that; loading the file again is safe.`
      : "Nothing was stored.";
  return problem({ message: `${stopped ? "Stopped." : error.message.replace(/\.?$/, ".")} ${kept}` });
}

/** A load goes on when the view is left, and asks before the tab is closed. */
async function load(file, plan, output, app) {
  const stop = new AbortController();
  const bar = el("progress", { max: 1, "aria-label": "Progress" });
  const words = muted();
  const outcome = el("div", { class: "stack" }, bar, row(words, button("Stop", () => stop.abort())));
  const shell = el("div", { class: "stack" });
  const show = (share, text) => ([bar.value, words.textContent] = [share, text]);
  const keepTab = (event) => event.preventDefault();
  let stored = 0;

  fill(output, outcome, shell);
  addEventListener("beforeunload", keepTab);
  try {
    const survey = await check(plan, (n) => show(n / file.size, "Checking the file…"), stop.signal);
    const onStored = (n, batch) => {
      if (stored === 0) fill(shell, commands(file, plan, batch));
      stored += n;
      show(stored / survey.total, `Stored ${whole(stored)} of ${count(survey.total, "item")}…`);
    };
    await store(plan, survey, onStored, stop.signal);
    fill(outcome, success(plan, survey)).querySelector("a").focus();
  } catch (error) {
    fill(outcome, failure(error, stored, stop.signal.aborted));
    if (!outcome.isConnected) document.querySelector("main").prepend(outcome);
  }
  removeEventListener("beforeunload", keepTab);
  app.refresh().catch(() => {}); // If the daemon is gone, the load has said so.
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
  const idGuess = source.columns.find((name) => name.toLowerCase() === "id");
  const column = el("select", {}, options(choices, guess));
  const id = el("select", {}, options([["", "Make ids for me"], ...choices], idGuess));
  const type = el("select", {}, options(TYPE_CHOICES));
  const name = nameInput(collection?.name ?? unusedName(file, app));

  column.onchange = () => {
    type.value = collection?.type ?? guessType(column.value, sample[0].values.get(column.value));
  };
  column.onchange();
  const fields = [field("Compare", column), field("Ids", id)];
  if (!collection) fields.push(field("Type", type), field("Collection", name));
  const read = () => ({
    source,
    name: name.value,
    type: type.value,
    column: column.value,
    idColumn: id.value,
  });
  return { fields, read };
}

function planForm(file, source, sample, collection, app) {
  const { fields, read } = planControls(file, source, sample, collection, app);
  const output = el("div", { class: "stack" });
  const controls = el("fieldset", { class: "row" }, fields, submit("Load"));
  const start = async () => {
    controls.disabled = true;
    await load(file, read(), output, app);
    controls.disabled = false;
  };
  const hint = muted("Other columns become metadata. An item replaces a stored one with the same id.");
  return [previewTable(source, sample), form(start, controls, hint), output];
}

function headerControl(source, reopen) {
  const input = el("input", { type: "number", min: 1, value: source.headerLine, class: "short" });
  input.onchange = () => input.valueAsNumber >= 1 && reopen(Math.floor(input.valueAsNumber));
  const note = source.hasTitle && " What is above it is passed over as a title.";
  return el("p", { class: "muted" }, el("label", {}, "The header is on line ", input), note);
}

/** Loads into `collection`, or without one into a new collection that is named after the file. */
export function loadView(collection, app, leaving) {
  const output = el("div");
  const run = runner(output, leaving);

  const open = async (file, headerLine, signal) => {
    const source = await openSource(file, headerLine);
    const reopen = (line) => run((again) => open(file, line, again));
    const body = await take(source.records(), PREVIEW_ROWS)
      .then((sample) => {
        if (sample.length === 0) throw new Error("This file has a header, but no rows under it.");
        return planForm(file, source, sample, collection, app);
      })
      .catch(problem);
    signal.throwIfAborted();
    const title = el("h2", {}, file.name, " ", el("small", {}, bytes(file.size)));
    fill(output, card(title, source.headerLine && headerControl(source, reopen), body));
    output.querySelector(headerLine ? "input" : "button")?.focus();
  };
  const choose = (files) =>
    run(async (signal) => {
      if (files.length !== 1) throw new Error("Drop one file at a time.");
      await open(files[0], undefined, signal);
    });
  return [dropZone(choose), output];
}
