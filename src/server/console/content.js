// The four types of item, and their content as people type it or a cell holds it.
import { clipped } from "./format.js";
import { asText, parseExact } from "./json.js";

const wordsOf = (text) => text.split(/[\s,]+/).filter(Boolean);

/** In "1,5 2,5" the commas are decimal ones, so only one kind of separator may stand alone. */
function numberWords(text) {
  if (!text.includes(",") || /[^\s,]\s+[^\s,]/.test(text)) return text.match(/\S+/g) ?? [];
  const words = text.split(",").map((word) => word.trim());
  if (words.includes("")) throw new Error("a number is missing beside a comma");
  return words;
}

function toNumber(word = "") {
  if (word === "" || !Number.isFinite(Number(word))) {
    throw new Error(`"${clipped(word, 40)}" is not a number such as 1.5`);
  }
  return Number(word);
}

function parseVector(text) {
  if (/^[A-Za-z0-9+/]{16,}={0,2}$/.test(text)) return text; // Base64.
  return numberWords(text.replace(/^\[|\]$/g, "")).map(toNumber);
}

function parseSparse(text) {
  if (text.startsWith("{")) return parseExact(text);
  const pairs = numberWords(text).map((word) => word.split(":"));
  if (pairs.some((pair) => pair.length !== 2)) throw new Error("write it as 9:1.5 4:2");
  return {
    indices: pairs.map(([index]) => toNumber(index)),
    values: pairs.map(([, value]) => toNumber(value)),
  };
}

const parseSet = (text) => (text.startsWith("[") ? parseExact(text) : wordsOf(text));

export const TYPES = {
  text: { label: "Text", field: "text", metrics: ["jaccard"], example: "the quick brown fox" },
  dense: {
    label: "Vector",
    field: "vector",
    metrics: ["cosine", "dot", "euclidean"],
    example: "0.1, 0.9, 0.3",
    parse: parseVector,
  },
  sparse: {
    label: "Sparse vector",
    field: "sparse",
    metrics: ["cosine", "jaccard"],
    example: "9:1.5 4:2",
    parse: parseSparse,
  },
  set: { label: "Set", field: "set", metrics: ["jaccard"], example: "red, green, 7", parse: parseSet },
};

export const TYPE_CHOICES = Object.entries(TYPES).map(([type, { label }]) => [type, label]);

/** The item's content field, such as { vector: [1, 2] }, from a string or its JSON form. */
export function contentOf(type, value) {
  const { field, parse } = TYPES[type];
  if (!parse) return { text: typeof value === "object" && !value.rawJSON ? value : asText(value) };
  return { [field]: typeof value === "string" ? parse(value.trim()) : value };
}

/** The type that a column's name, or else one of its values, suggests. */
export function guessType(column, value) {
  const named = Object.keys(TYPES).find((type) => TYPES[type].field === column.toLowerCase());
  if (named) return named;
  if (Array.isArray(value)) return typeof value[0] === "number" ? "dense" : "set";
  if (typeof value === "string") return /^\[[-+\d.,e\s]+\]$/i.test(value) ? "dense" : "text";
  return value?.indices ? "sparse" : "text";
}
