// Learning from labels: training a forest, and classifying a query.
import { firstItems, pathOf, request } from "./api.js";
import { curlBox } from "./curl.js";
import { card, el, empty, facts, field, fill, form, muted, row, runner, submit, table } from "./dom.js";
import { percent, whole } from "./format.js";
import { asText } from "./json.js";
import { queryControls } from "./search.js";

const MOST_LABELS_SHOWN = 10;

/** The metadata fields of the first items, those with the fewest values but more than one first. */
async function likelyFields({ name }, signal) {
  const values = new Map();
  for (const { metadata = {} } of await firstItems(name, 50, signal)) {
    for (const [key, value] of Object.entries(metadata)) {
      values.set(key, (values.get(key) ?? new Set()).add(asText(value)));
    }
  }
  const variety = (key) => (values.get(key).size > 1 ? values.get(key).size : Number.MAX_VALUE);
  return [...values.keys()].sort((a, b) => variety(a) - variety(b));
}

function forestView({ label, accuracy, held_out, ...sizes }) {
  const figures = ["items", "skipped", "classes", "trees", "leaves"].map((key) => [key, whole(sizes[key])]);
  const words = `The forest for "${label}" is right on ${percent(accuracy)} of ${whole(held_out)} held-out items.`;
  return [el("p", { class: "notice good" }, words), facts(figures)];
}

/** A card whose form makes the request `read()` describes, and shows its reply through `view`. */
function actionCard({ title, about, fields, read, view, shown }, leaving) {
  const [command, output] = [el("div"), el("div", { class: "stack" }, shown)];
  const run = runner(output, leaving);
  const act = async (signal) => {
    const call = read();
    fill(command, curlBox(call));
    fill(output, view(await request(call, signal)));
  };
  return card(el("h2", {}, title), muted(about), form(() => run(act), fields), output, command);
}

function trainCard({ name, forest }, label, leaving) {
  const number = (value) => el("input", { type: "number", min: 1, max: 256, value, required: true, class: "short" });
  const [trees, depth] = [number(forest?.trees ?? 100), number(forest?.depth ?? 64)];
  const json = () => ({ label: label.value, trees: trees.valueAsNumber, depth: depth.valueAsNumber });
  const action = {
    title: "Train a forest",
    about: "It classifies, and lets a search score by kind. It replaces any earlier forest.",
    fields: row(field("Trees", trees), field("Depth", depth), submit("Train")),
    read: () => ({ path: pathOf(name, "train"), json: json() }),
    view: forestView,
    shown: forest && forestView(forest),
  };
  return actionCard(action, leaving);
}

function verdictView({ label, probabilities, by }) {
  if (label === null) return empty("No similar item has a label");
  const likeliest = Object.entries(probabilities).sort(([, a], [, b]) => b - a);
  const rows = likeliest.slice(0, MOST_LABELS_SHOWN).map(([each, share]) => [each, percent(share)]);
  return [
    el("p", { role: "status" }, el("b", {}, asText(label)), `, by the ${by}.`),
    table(["Label", "Probability"], rows),
  ];
}

function classifyCard(collection, label, leaving) {
  const query = queryControls(collection, null, "Classify by");
  const action = {
    title: "Classify",
    about: "By the forest if it was trained on this field, else by the ten nearest items with a label.",
    fields: row(query.fields, submit("Classify")),
    read: () => ({ path: pathOf(collection.name, "classify"), json: { ...query.read(), label: label.value } }),
    view: verdictView,
  };
  return actionCard(action, leaving);
}

export async function labelsView(collection, app, leaving) {
  const fields = await likelyFields(collection, leaving);
  const label = el("input", { value: collection.forest?.label ?? fields[0], list: "fields", autocomplete: "off" });
  const choices = el("datalist", { id: "fields" }, fields.map((value) => el("option", { value })));
  const training = collection.type === "dense" && trainCard(collection, label, leaving);
  return [
    card(row(field("Metadata field with the labels", label)), choices),
    el("div", { class: "columns" }, training, classifyCard(collection, label, leaving)),
  ];
}
