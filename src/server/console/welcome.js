// The first page.
import { pathOf } from "./api.js";
import { curlBox } from "./curl.js";
import { el, muted } from "./dom.js";
import { loadView } from "./load.js";

export function welcomeView(app, leaving) {
  const item = { id: "a", text: "the quick brown fox" };
  return [
    el("h1", {}, app.collections.length > 0 ? "Load a file" : "Welcome to Cistern"),
    muted(
      "Load texts, vectors or sets, then search them and find their near-duplicates. ",
      "A file becomes a new collection; to choose its settings, ",
      el("a", { href: "#new" }, "create the collection first"),
      ".",
    ),
    loadView(null, app, leaving),
    muted("No file at hand? This stores a first item:"),
    curlBox({ path: pathOf("notes", "items"), json: item }),
  ];
}
