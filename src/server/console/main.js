// Shows the view that the address names: #new, #device, #/COLLECTION/TAB?id=ID, or else the first.
// A view is a function that gives nodes. Its `leaving` signal aborts when another takes its place.
import { pathOf, request } from "./api.js";
import { collectionView, summaryOf } from "./collection.js";
import { createView } from "./create.js";
import { deviceView, fetchInfo } from "./device.js";
import { button, el, empty, fill, problem, row } from "./dom.js";
import { whole } from "./format.js";
import { welcomeView } from "./welcome.js";

const REFRESH_MS = 2000;
const PAGES = new Map([["new", createView], ["device", deviceView]]);

const main = document.querySelector("main");
const app = { collections: [], refresh };
let visit, timer, isConnected;

function currentPlace() {
  const [path, query] = location.hash.slice(1).split("?");
  const [page, name, tab] = path.split("/");
  const view = name ? collectionView : (PAGES.get(page) ?? welcomeView);
  return { view, name, tab, parameters: new URLSearchParams(query) };
}

function showCollections() {
  const list = document.getElementById("collections");
  const focused = list.contains(document.activeElement) && document.activeElement.hash;
  const entry = ({ name, count, status }) => {
    const size = el("small", {}, count === undefined ? status : whole(count));
    const current = name === currentPlace().name && "true";
    return el("li", {}, el("a", { href: `#/${name}`, "aria-current": current }, el("span", {}, name), size));
  };
  fill(list, app.collections.map(entry));
  [...list.querySelectorAll("a")].find((link) => link.hash === focused)?.focus();
}

/** Updates the side bar and the heading, and goes on doing so while the index is optimizing. */
async function refresh() {
  isConnected = false;
  app.collections = (await request({ path: pathOf() })).collections;
  isConnected = true;
  showCollections();

  const shown = app.collections.find(({ name }) => name === currentPlace().name);
  const summary = document.getElementById("summary");
  if (shown && summary) summary.textContent = summaryOf(shown);
  clearTimeout(timer);
  if (shown?.status === "optimizing") timer = setTimeout(() => refresh().catch(() => {}), REFRESH_MS);
}

function failureView(error) {
  if (error.status !== 401) return [problem(error), row(button("Try again", show))];
  return empty("A key is needed", button("Enter the key", show, "primary"));
}

async function show() {
  visit?.abort();
  const { signal } = (visit = new AbortController());
  const place = currentPlace();
  let content;
  try {
    await Promise.all([refresh(), fetchInfo(signal)]);
    content = await place.view(app, signal, place);
  } catch (error) {
    content = failureView(error);
  }
  if (signal.aborted) return;
  document.title = place.name ? `${place.name} · Cistern` : "Cistern";
  fill(main, content);
}

// The link that was followed is gone, so the keyboard goes on from the new view's first control.
addEventListener("hashchange", async () => {
  await show();
  scrollTo(0, 0);
  (main.querySelector("input") ?? main.querySelector("[aria-current]") ?? main).focus();
});

// A command may have been run in a shell meanwhile.
addEventListener("focus", () => isConnected && refresh().catch(() => {}));

// Otherwise a file that misses the drop zone would replace the page.
addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
addEventListener("drop", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());

document.getElementById("skip").addEventListener("click", () => main.focus());
show();
