// One item on the page, with the words or members that set it apart from others marked.
import { button, el, fill } from "./dom.js";
import { clipped, count, rounded } from "./format.js";
import { asText } from "./json.js";

const SHORT_TEXT = 600;
const CONTEXT = 50;
const SHORT_LIST = 12;
const SHORT_SET = 60;
const SPACELESS = "\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}\\p{sc=Thai}\\p{Extended_Pictographic}";
const WORD = new RegExp(`([${SPACELESS}]\\p{M}*|(?:(?![${SPACELESS}])[\\p{L}\\p{M}\\p{N}])+)`, "u");

const folded = (word) => word.normalize("NFKC").toUpperCase().toLowerCase();

/** What an item is compared by when differences are marked. */
export function tokensOf({ text, set }) {
  return new Set(set ?? text?.split(WORD).filter((_, i) => i % 2).map(folded));
}

const isInAll = (others, token) => others.every((tokens) => tokens.has(token));

/** Cuts a text so that the words that differ have odd places, and what lies between them even ones. */
function splitAtDifferences(text, others) {
  if (others.length === 0) return [text];
  const parts = [""];
  text.split(WORD).forEach((part, i) => {
    if (i % 2 && !isInAll(others, folded(part))) parts.push(part, "");
    else parts[parts.length - 1] += part;
  });
  return parts;
}

function withoutMiddle(text) {
  if (text.length < 3 * CONTEXT) return text;
  return `${text.slice(0, CONTEXT).replace(/ \S*$/, "")} … ${text.slice(-CONTEXT).replace(/^\S* /, "")}`;
}

/** About `most` characters. What is shared gives way first, so that a late difference still shows. */
function markedText(text, others, most) {
  const parts = splitAtDifferences(text, others);
  const isExcerpt = text.length > most && parts.length > 1;
  const shown = document.createDocumentFragment();
  for (let i = 0, room = most; i < parts.length && room > 0; i++) {
    const part = (isExcerpt ? withoutMiddle(parts[i]) : parts[i]).slice(0, room);
    shown.append(i % 2 ? el("mark", {}, part) : part);
    room -= part.length;
  }
  return shown;
}

/** Shows `render(most)`, and if that leaves some of `length` out, a button for the whole. */
function expandable(length, most, noun, render) {
  const box = el("p", { class: "content", dir: "auto" });
  const more = button(`… show all ${count(length, noun)}`, () => fill(box, render(length)), "link");
  return fill(box, render(most), length > most && [" ", more]);
}

function contentView({ text, set, vector, sparse }, others) {
  if (text) {
    return expandable(text.length, SHORT_TEXT, "character", (most) => markedText(text, others, most));
  }
  if (set) {
    const chip = (member) => el(isInAll(others, member) ? "span" : "mark", { class: "chip" }, member);
    return expandable(set.length, SHORT_SET, "member", (most) => set.slice(0, most).map(chip));
  }
  const values = vector ?? sparse?.values ?? [];
  const spell = (x, i) => (sparse ? `${sparse.indices[i]}:` : "") + rounded(Number(asText(x)), 4);
  const render = (most) => el("code", {}, values.slice(0, most).map(spell).join(", "));
  return expandable(values.length, SHORT_LIST, "value", render);
}

function metadataView(metadata = {}) {
  const pair = ([key, value]) => el("span", {}, el("b", {}, key), " ", clipped(asText(value), 120));
  return Object.entries(metadata).slice(0, SHORT_LIST).map(pair);
}

export function scoreBadge(score) {
  const exact = asText(score);
  const short = rounded(Number(exact), Math.abs(exact) < 1 ? 3 : 4);
  return el("span", { class: "badge", title: exact }, short === "1" && exact !== "1" ? "≈1" : short);
}

/** `others` are the tokensOf() the items that this one is set against. */
export function itemView(collection, item, badge, others = []) {
  const href = `#/${collection.name}/search?${new URLSearchParams({ id: item.id })}`;
  const about = el("p", { class: "about" }, metadataView({ id: item.id }), metadataView(item.metadata));
  const body = el("div", {}, contentView(item, others), about);
  return el("li", { class: "item" }, badge, body, el("a", { href }, "More like this"));
}
