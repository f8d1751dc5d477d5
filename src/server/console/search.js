// Searching by content, or for more like a stored item.
import { firstItems, pathOf, request } from "./api.js";
import { contentOf, TYPES } from "./content.js";
import { curlBox } from "./curl.js";
import { card, el, empty, field, fill, form, muted, options, row, runner, submit } from "./dom.js";
import { clipped, count, duration } from "./format.js";
import { itemView, scoreBadge } from "./item.js";
import { parseExact } from "./json.js";

const MEASURES = [["", "Jaccard"], ["containment", "Containment"]];
const LOW_SCORE = 0.2;
const PATHS = { tables: "the hash tables", postings: "the postings", scan: "an exact scan" };

export const thresholdInput = () => el("input", { type: "number", step: "any", placeholder: "any", class: "short" });
const thresholdName = (metric) => (metric === "euclidean" ? "Within" : "At least");
export const thresholdField = (metric, input) => field(thresholdName(metric), input);

function parseFilter(text) {
  try {
    return text.trim() ? parseExact(text) : undefined;
  } catch {
    throw new Error('The filter must be JSON, such as {"lang": "en", "year": {"$gte": 2020}}.');
  }
}

const hasMeasures = ({ type }) => type === "text" || type === "set";

function measuresOf(collection) {
  if (collection.forest) return [["", collection.metric], ["forest", "forest"]];
  return hasMeasures(collection) ? MEASURES : [];
}

function containmentHint(collection, query, best) {
  if (!hasMeasures(collection) || query.id || query.measure || best.score >= LOW_SCORE) return null;
  return muted("Jaccard favours items as short as the query. To find those that hold it, score by containment.");
}

function resultsView(collection, query, { matches, explain }, milliseconds) {
  if (matches.length === 0) {
    return empty("Nothing matches", muted("Try another query, or loosen the threshold or filter."));
  }
  const order = collection.metric === "euclidean" && !query.measure ? "nearest" : "best";
  const how = `by ${PATHS[explain.path]} on ${explain.device === "cpu" ? "the CPU" : "OpenCL"}`;
  const found = `${count(matches.length, "result")}, ${order} first, ${how}.`;
  const rows = matches.map((match) => itemView(collection, match, scoreBadge(match.score)));
  return [
    el("p", { class: "muted", role: "status" }, `${found} Round trip ${duration(milliseconds * 1e3)}.`),
    containmentHint(collection, query, matches[0]),
    el("ol", { class: "card items" }, rows),
  ];
}

async function startersView(collection, signal) {
  const items = await firstItems(collection.name, 5, signal);
  const rows = items.map((item) => itemView(collection, item));
  return [muted("Or start from one of the first items:"), el("ol", { class: "card items" }, rows)];
}

/** The fields for one query, by content or by id. */
export function queryControls(collection, id, heading) {
  const { label, example } = TYPES[collection.type];
  const kinds = [
    ["content", label],
    ["id", "Item id"],
  ];
  const by = el("select", {}, options(kinds, id === null ? "content" : "id"));
  const query = el("input", { value: id, required: true, class: "wide", autocomplete: "off" });

  by.onchange = () => (query.placeholder = by.value === "id" ? "the id of a stored item" : example);
  by.onchange();
  return {
    fields: [field(heading, by), field("Query", query)],
    read: () => (by.value === "id" ? { id: query.value } : contentOf(collection.type, query.value)),
  };
}

function searchControls(collection, id) {
  const query = queryControls(collection, id, "Search by");
  const k = el("input", { type: "number", min: 1, max: 1000, value: 10, required: true, class: "short" });
  const threshold = thresholdInput();
  const filter = el("input", { placeholder: '{"lang": "en"}', class: "wide" });
  const measure = el("select", {}, options(measuresOf(collection)));
  const bar = thresholdField(collection.metric, threshold);

  measure.onchange = () => (bar.firstChild.textContent = thresholdName(measure.value || collection.metric));
  const fields = [
    row(query.fields, submit("Search")),
    row(
      measure.length > 0 && field("Score by", measure),
      field("Results", k),
      bar,
      field("Metadata filter", filter),
    ),
  ];
  const read = () => ({
    ...query.read(),
    k: k.valueAsNumber,
    threshold: threshold.value ? threshold.valueAsNumber : undefined,
    measure: measure.value || undefined,
    filter: parseFilter(filter.value),
    include: ["metadata", "content"],
    explain: true,
  });
  return { fields, read };
}

async function subjectView(collection, id, signal) {
  const item = await request({ path: pathOf(collection.name, "items", id) }, signal);
  const badge = el("span", { class: "badge plain" }, "like");
  return el("ol", { class: "card items", "aria-label": clipped(id, 80) }, itemView(collection, item, badge));
}

export function searchView(collection, app, leaving, parameters) {
  const { fields, read } = searchControls(collection, parameters.get("id"));
  const [command, output] = [el("div"), el("div", { class: "stack" })];
  const run = runner(output, leaving);

  const search = async (signal) => {
    const call = { path: pathOf(collection.name, "search"), json: read() };
    fill(command, curlBox(call));
    const began = performance.now();
    const result = await request(call, signal);
    const results = resultsView(collection, call.json, result, performance.now() - began);
    // A browser cannot put the ids "." and ".." in a path.
    const subject = call.json.id && (await subjectView(collection, call.json.id, signal).catch(() => null));
    signal.throwIfAborted();
    fill(output, subject, results);
  };
  if (parameters.has("id")) run(search);
  else run(async (signal) => fill(output, await startersView(collection, signal)));
  return [card(form(() => run(search), fields), command), output];
}
