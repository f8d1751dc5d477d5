// What the items look like: statistics by dimension and the strongest correlations, or else sizes.
import { pathOf, request } from "./api.js";
import { curlBox } from "./curl.js";
import { button, card, el, facts, fill, muted, row, runner, table } from "./dom.js";
import { rounded, whole } from "./format.js";

const MOST_DIMENSIONS_SHOWN = 1024;
const MOST_PAIRS_SHOWN = 10;
const MOST_CORRELATED = 1024; // Dimensions. A larger matrix is too much JSON for a tab.

// A number with many digits may have been kept as its text.
const numberOf = (value) => Number(value?.rawJSON ?? value);
const shown = (value) => rounded(numberOf(value), 5);

function dimensionsView({ mean, stdev, median }) {
  const cells = (_, i) => [i, shown(mean[i]), shown(stdev[i]), shown(median[i])];
  const constant = stdev.filter((each) => each === 0).length;
  return [
    facts([["dimensions", whole(mean.length)], ["constant", whole(constant)]]),
    table(["Dimension", "Mean", "Deviation", "Median"], mean.slice(0, MOST_DIMENSIONS_SHOWN).map(cells)),
    mean.length > MOST_DIMENSIONS_SHOWN && muted(`These are the first ${whole(MOST_DIMENSIONS_SHOWN)}.`),
  ];
}

function strongestPairs({ matrix }) {
  const pairs = matrix.flatMap((values, j) => values.slice(0, j).map((value, i) => [i, j, numberOf(value)]));
  const strongest = pairs.filter(([, , value]) => value).sort((a, b) => Math.abs(b[2]) - Math.abs(a[2]));
  const cells = ([i, j, value]) => [`${i} and ${j}`, rounded(value)];
  if (strongest.length === 0) return muted("No two dimensions vary together.");
  return table(["Dimensions", "Correlation"], strongest.slice(0, MOST_PAIRS_SHOWN).map(cells));
}

function correlationCard({ name, dim }, leaving) {
  const call = { path: pathOf(name, "stats"), query: { matrix: "correlation" } };
  const output = el("div");
  const run = runner(output, leaving);
  const find = () => run(async (signal) => fill(output, strongestPairs(await request(call, signal))));
  const control = dim <= MOST_CORRELATED && row(button("Find the strongest", find, "primary"));
  return card(el("h2", {}, "Correlations"), control, output, curlBox(call));
}

export async function statsView(collection, app, leaving) {
  const call = { path: pathOf(collection.name, "stats") };
  const stats = await request(call, leaving);
  if (collection.type === "dense") {
    const dimensions = card(el("h2", {}, "By dimension"), curlBox(call), dimensionsView(stats));
    return el("div", { class: "columns" }, dimensions, correlationCard(collection, leaving));
  }
  const sizes = Object.entries(stats.size ?? {}).map(([key, value]) => [key, shown(value)]);
  const about = muted("How many distinct shingles, members or indices the items have.");
  return card(el("h2", {}, "Sizes"), about, facts(sizes), curlBox(call));
}
