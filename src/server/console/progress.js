// Watching a file load, and what to do next.
import { ROOT } from "./api.js";
import { commandBox, curlBox, quoted } from "./curl.js";
import { button, el, fill, muted, problem, row } from "./dom.js";
import { clipped, count, whole } from "./format.js";
import { check } from "./records.js";
import { PLAIN_LINES } from "./source.js";
import { store, storeCall } from "./upload.js";

/** The command line makes other ids, so without a column of them it gets a collection of its own. */
function importCommand(file, { source, settings, name, spareName, type, column, idColumn }) {
  const path = file.name.replace(/^-/, "./-");
  const skips = settings.headerLine > 1;
  const words = ["cistern", "import", idColumn ? name : spareName, skips ? "-" : path, "--type", type];
  if (source.delimiter === PLAIN_LINES) words.push("--format", "lines");
  else words.push("--field", column);
  if (idColumn) words.push("--id-field", idColumn);
  if (settings.quoting) words.push("--quoting", settings.quoting);
  const command = [...words, "--url", ROOT.href.slice(0, -1)].map(quoted).join(" ");
  return skips ? `tail -n +${settings.headerLine} ${quoted(path)} | ${command}` : command;
}

function commands(file, plan, batch) {
  const apart = !plan.idColumn && ", into a new collection because it makes other ids";
  return [
    muted("The first item with curl, and the whole file from a shell", apart, ":"),
    curlBox(storeCall(plan, batch.slice(0, 1))),
    commandBox(importCommand(file, plan)),
  ];
}

function success(plan, { total, blank, nearlyNumbers, doubt }) {
  const skipped = blank > 0 && ` Skipped ${count(blank, "blank record")}.`;
  const link = (tab, label, style) => el("a", { class: style, href: `#/${plan.name}/${tab}` }, label);
  const keptAsText = ({ name, firstText }) =>
    muted(`The column "${name}" is stored as text, because "${clipped(firstText, 40)}" is not a plain number.`);
  const joined = ({ line, lines }) =>
    muted(`Lines ${line} to ${line + lines - 1} are one row, as their quotes say. If not, the quotes are text.`);
  return [
    el("p", { class: "notice good", role: "status" }, `Loaded ${count(total, "item")}.`, skipped),
    nearlyNumbers.map(keptAsText),
    doubt.lines > 0 && joined(doubt),
    row(link("search", "Search them", "button primary"), link("duplicates", "Find duplicates", "button")),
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
export async function load(file, plan, output, app) {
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
