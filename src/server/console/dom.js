// Builds the page. A string always becomes a text node: nothing here, or elsewhere, parses markup.

const isShown = (child) => Boolean(child) || child === 0;

/** Replaces the children. Nested lists are flattened, and what is null or false is left out. */
export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(isShown));
  return node;
}

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name.replace(/^on/, ""), value);
    else if (isShown(value)) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, children);
}

export function el(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function button(label, onclick, style) {
  return el("button", { type: "button", class: style, onclick }, label);
}

export const submit = (label) => el("button", { class: "primary" }, label);
export const row = (...children) => el("div", { class: "row" }, children);
export const muted = (...children) => el("p", { class: "muted" }, children);
export const card = (...children) => el("section", { class: "card" }, children);

export function form(action, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    action();
  };
  return el("form", { onsubmit }, children);
}

export function field(label, control, hint) {
  const parts = [el("span", {}, label), control, hint && el("small", {}, hint)];
  return el("label", { class: "field" }, parts);
}

/** `choices` are [value, label] pairs. */
export function options(choices, chosen) {
  return choices.map(([value, label]) => {
    const option = el("option", { selected: value === chosen }, label);
    option.value = value;
    return option;
  });
}

export function table(headings, rows) {
  const head = el("tr", {}, headings.map((heading) => el("th", { scope: "col" }, heading)));
  const body = rows.map((cells) => el("tr", {}, cells.map((cell) => el("td", {}, cell))));
  const grid = el("table", {}, el("thead", {}, head), el("tbody", {}, body));
  return el("div", { class: "scroll" }, grid);
}

/** `pairs` are [term, value]. */
export function facts(pairs) {
  const fact = ([term, value]) => el("div", {}, el("dt", {}, term), el("dd", {}, value));
  return el("dl", { class: "facts" }, pairs.map(fact));
}

export function empty(title, ...advice) {
  return el("div", { class: "empty" }, el("h2", {}, title), advice);
}

export function problem(error) {
  return el("p", { class: "notice error", role: "alert" }, error.message);
}

/**
 * Gives a function that runs `work(signal)` and shows in `output` why it failed, if it does. Each
 * run cancels the one before, and so does `leaving`, the signal that the view is gone.
 */
export function runner(output, leaving) {
  let latest;
  return async (work) => {
    latest?.abort();
    const run = (latest = new AbortController());
    const signal = AbortSignal.any([run.signal, leaving]);
    output.ariaBusy = "true";
    try {
      await work(signal);
    } catch (error) {
      if (!signal.aborted) fill(output, problem(error));
    }
    if (run === latest) output.ariaBusy = "false";
  };
}
