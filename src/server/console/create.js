// The form for a new collection.
import { pathOf, request } from "./api.js";
import { TYPE_CHOICES, TYPES } from "./content.js";
import { curlBox } from "./curl.js";
import { card, el, field, fill, form, muted, options, row, runner, submit } from "./dom.js";

const SHINGLES = [
  ["word:1-2", "Words and word pairs: sentences"],
  ["char:3", "Three characters: names, addresses"],
  ["word:5", "Five words: long documents"],
];

export function nameInput(value) {
  const title = "Up to 64 letters, digits, - and _, starting with a letter or digit";
  return el("input", { value, title, required: true, pattern: "[A-Za-z0-9][A-Za-z0-9_\\-]{0,63}" });
}

export function createView(app, leaving) {
  const name = nameInput();
  const type = el("select", {}, options(TYPE_CHOICES));
  const shingle = el("select", {}, options(SHINGLES));
  const dim = el("input", { type: "number", min: 1, max: 16384, required: true, value: 384 });
  const metric = el("select");
  const [command, output] = [el("div"), el("div")];
  const run = runner(output, leaving);

  const call = () => {
    const json = { type: type.value };
    if (!dim.disabled) json.dim = dim.valueAsNumber;
    if (!metric.disabled) json.metric = metric.value;
    if (!shingle.disabled) json.shingle = shingle.value;
    return { method: "PUT", path: pathOf(name.value || "NAME"), json };
  };
  const create = async (signal) => {
    await request(call(), signal);
    location.hash = `#/${name.value}/load`;
  };
  const fields = row(
    field("Name", name),
    field("Type", type),
    field("Compare by", shingle),
    field("Dimensions", dim),
    field("Metric", metric),
    submit("Create"),
  );
  const offer = (control, wanted) => (control.disabled = control.parentNode.hidden = !wanted);

  type.oninput = () => {
    const { metrics } = TYPES[type.value];
    fill(metric, options(metrics.map((each) => [each, each])));
    offer(shingle, type.value === "text");
    offer(dim, type.value === "dense");
    offer(metric, metrics.length > 1);
  };
  fields.oninput = () => fill(command, curlBox(call()));
  type.oninput();
  fields.oninput();
  return [
    el("h1", {}, "New collection"),
    muted("A collection holds items of one type. It chooses and tunes its own index as it grows."),
    card(form(() => run(create), fields), command),
    output,
  ];
}
