// A collection's page: its heading, its tabs, and deleting it.
import { pathOf, request } from "./api.js";
import { curlBox } from "./curl.js";
import { button, el, empty, problem, row, runner } from "./dom.js";
import { duplicatesView } from "./duplicates.js";
import { bytes, count } from "./format.js";
import { labelsView } from "./labels.js";
import { loadView } from "./load.js";
import { qualityView } from "./quality.js";
import { searchView } from "./search.js";
import { statsView } from "./stats.js";

const TABS = [
  { path: "search", label: "Search", view: searchView, needsItems: true },
  { path: "duplicates", label: "Duplicates", view: duplicatesView, needsItems: true },
  { path: "labels", label: "Labels", view: labelsView, needsItems: true },
  { path: "stats", label: "Statistics", view: statsView, needsItems: true },
  { path: "index", label: "Index", view: qualityView, needsItems: true },
  { path: "load", label: "Load a file", view: loadView },
];

export function summaryOf({ count: n, type, dim, shingle, metric, memory_bytes, status }) {
  if (n === undefined) return status;
  const kind = dim ? `${dim} dimensions` : type;
  const state = status === "optimizing" && "optimizing the index…";
  return [count(n, "item"), kind, shingle, metric, bytes(memory_bytes), state].filter(Boolean).join(" · ");
}

function confirmDelete({ name }, leaving) {
  const call = { method: "DELETE", path: pathOf(name) };
  const output = el("div");
  const drop = async (signal) => {
    await request(call, signal);
    location.hash = "";
  };
  const dialog = el(
    "dialog",
    { "aria-label": `Delete ${name}`, onclose: () => dialog.remove() },
    el("h2", {}, `Delete ${name}?`),
    el("p", {}, "All its items are deleted from disk. This cannot be undone."),
    curlBox(call),
    output,
    row(
      el("button", { autofocus: true, onclick: () => dialog.close() }, "Cancel"),
      button("Delete for good", () => runner(output, leaving)(drop), "danger"),
    ),
  );
  document.querySelector("main").append(dialog);
  dialog.showModal();
}

function heading(collection, leaving) {
  const summary = el("p", { id: "summary", class: "muted" }, summaryOf(collection));
  const title = el("div", {}, el("h1", {}, collection.name), summary);
  return el("header", {}, title, button("Delete…", () => confirmDelete(collection, leaving)));
}

export async function collectionView(app, leaving, { name, tab: path, parameters }) {
  const collection = app.collections.find((each) => each.name === name);
  if (!collection) {
    return empty(`There is no collection "${name}"`, el("a", { href: "#new" }, "Create a collection"));
  }
  if (collection.message) return [heading(collection, leaving), problem(collection)];
  const tab = TABS.find((each) => each.path === path) ?? TABS[0];
  const link = (each) =>
    el("a", { href: `#/${name}/${each.path}`, "aria-current": each === tab && "page" }, each.label);
  const body =
    tab.needsItems && collection.count === 0
      ? empty("This collection is empty", el("a", { href: `#/${name}/load` }, "Load a CSV or JSONL file"))
      : await tab.view(collection, app, leaving, parameters);
  const tabs = el("nav", { class: "tabs", "aria-label": "Views" }, TABS.map(link));
  return [heading(collection, leaving), tabs, body];
}
