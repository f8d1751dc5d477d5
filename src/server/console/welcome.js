// The first page.
import { pathOf } from "./api.js";
import { curlBox } from "./curl.js";
import { button, el, muted } from "./dom.js";
import { fileLoader } from "./load.js";
import { sampleFile } from "./sample.js";

function firstSteps(choose) {
  const item = { id: "a", text: "the quick brown fox" };
  const sample = button("Try a small sample", () => choose([sampleFile()]), "link");
  return [
    muted("No file at hand? ", sample, ", or store a first item from a shell:"),
    curlBox({ path: pathOf("notes", "items"), json: item }),
  ];
}

export function welcomeView(app, leaving) {
  return [
    el("h1", {}, app.collections.length > 0 ? "Load a file" : "Welcome to Cistern"),
    muted(
      "Load texts, vectors or sets, then search them and find their near-duplicates. ",
      "A file becomes a new collection; to choose its settings, ",
      el("a", { href: "#new" }, "create the collection first"),
      ".",
    ),
    fileLoader(null, app, leaving, firstSteps),
  ];
}
