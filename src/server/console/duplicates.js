// Groups of near-duplicates, at a threshold that a slider sets.
import { firstItems, pathOf, request, stream } from "./api.js";
import { curlBox } from "./curl.js";
import { button, card, el, empty, field, fill, muted, problem, row, runner } from "./dom.js";
import { count, rounded } from "./format.js";
import { itemView, scoreBadge, tokensOf } from "./item.js";

const PAGE_GROUPS = 10;
const PAGE_DUPLICATES = 5;
const SETTLE_MS = 150; // A held arrow key would otherwise start a search at every step.

/** Distances and dot products have no fixed range, so it is taken from some items' neighbours. */
async function sliderRange({ name, metric }, signal) {
  if (metric === "jaccard") return { min: 0.1, max: 1, step: 0.01, value: 0.8 };
  if (metric === "cosine") return { min: 0.5, max: 1, step: 0.005, value: 0.95 };

  const queries = (await firstItems(name, 20, signal)).map(({ id }) => ({ id }));
  const json = { queries, k: 1, include: [] };
  const { results } = await request({ path: pathOf(name, "search"), json }, signal);
  const scores = results.flatMap(({ matches }) => matches.map(({ score }) => Number(JSON.stringify(score))));
  const top = Number(rounded(Math.max(0, ...scores) || 1, 2));
  const part = (share) => Number(rounded(top * share));
  return { min: 0, max: part(2), step: part(0.01), value: metric === "dot" ? top : part(0.25) };
}

async function fetchItem(collection, id, signal) {
  try {
    return await request({ path: pathOf(collection.name, "items", id) }, signal);
  } catch (error) {
    if (error.status !== 404) throw error;
    return { id }; // Deleted meanwhile, or "." or "..", which a browser cannot put in a path.
  }
}

/** A button that `show(page)`s the next `size` of a list that may still grow. */
function pager(list, size, noun, show) {
  let shown = 0;
  const more = button("", () => next().catch((error) => more.after(problem(error))), "more");
  const update = () => {
    more.hidden = shown >= list.length;
    more.textContent = `Show more: ${count(list.length - shown, noun)} left`;
  };
  const next = async () => {
    const page = list.slice(shown, shown + size);
    shown += page.length;
    update();
    await show(page);
  };
  return { more, next, update };
}

async function groupView(collection, { keep, duplicates }, signal) {
  const keeper = await fetchItem(collection, keep, signal);
  const keeperTokens = [tokensOf(keeper)];
  const shownTokens = [];
  const list = el("ol", { class: "items" }, el("li"));
  const { more, next } = pager(duplicates, PAGE_DUPLICATES, "duplicate", async (page) => {
    const items = await Promise.all(page.map(({ id }) => fetchItem(collection, id, signal)));
    const badge = el("span", { class: "badge plain" }, "keep");
    shownTokens.push(...items.map(tokensOf));
    list.firstChild.replaceWith(itemView(collection, keeper, badge, shownTokens));
    list.append(...items.map((item, i) => itemView(collection, item, scoreBadge(page[i].score), keeperTokens)));
  });
  await next();
  return el("section", { class: "card group" }, list, more);
}

function nothingFound({ metric }) {
  const advice = `${metric === "euclidean" ? "Raise" : "Lower"} it to find looser matches.`;
  return empty("No duplicates at this threshold", muted(advice));
}

/** The first page is shown as soon as it has come, while the rest are counted. */
async function showGroups(collection, call, output, signal) {
  const groups = [];
  const summary = el("p", { class: "muted", role: "status" });
  const list = el("div", { class: "stack" });
  const { more, next, update } = pager(groups, PAGE_GROUPS, "group", async (page) => {
    list.append(...(await Promise.all(page.map((group) => groupView(collection, group, signal)))));
  });
  const showFirstPage = async () => {
    await next();
    signal.throwIfAborted();
    fill(output, summary, list, more);
  };
  let duplicates = 0;

  for await (const group of stream(call, signal)) {
    duplicates += group.duplicates.length;
    if (groups.push(group) === PAGE_GROUPS) await showFirstPage();
    summary.textContent = `${count(groups.length, "group")} so far…`;
  }
  if (groups.length === 0) return fill(output, nothingFound(collection));
  if (groups.length < PAGE_GROUPS) await showFirstPage();
  const marked = { text: " Words that differ are marked.", set: " Members that differ are marked." };
  fill(summary, `${count(duplicates, "duplicate")} in ${count(groups.length, "group")}.`, marked[collection.type]);
  update();
}

export async function duplicatesView(collection, app, leaving) {
  const range = await sliderRange(collection, leaving);
  const value = collection.threshold ?? range.value;
  const slider = el("input", { type: "range", ...range, value, class: "wide" });
  const exact = el("input", { type: "number", step: "any", value, class: "short" });
  const [command, output] = [el("div"), el("div", { class: "stack" }, muted("Looking…"))];
  const run = runner(output, leaving);
  let timer;

  const find = () => {
    const call = { path: pathOf(collection.name, "duplicates"), query: { threshold: exact.value } };
    slider.value = exact.value;
    fill(command, curlBox(call));
    run((signal) => showGroups(collection, call, output, signal));
  };
  slider.oninput = () => (exact.value = slider.value);
  slider.onchange = exact.onchange = () => {
    clearTimeout(timer);
    timer = setTimeout(find, SETTLE_MS);
  };
  find();
  const meaning = collection.metric === "euclidean" ? "distance at most" : "score at least";
  return [card(row(field(`Threshold: ${meaning}`, slider), field("Value", exact)), command), output];
}
