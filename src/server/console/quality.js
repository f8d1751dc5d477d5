// How well the index serves this collection: bucket fill, and recall against latency.
import { pathOf, request } from "./api.js";
import { curlBox } from "./curl.js";
import { card, el, empty, facts, field, fill, form, muted, row, runner, submit, table } from "./dom.js";
import { count, duration, percent, whole } from "./format.js";
import { barPlot, sharePlot } from "./plot.js";
import { thresholdField, thresholdInput } from "./search.js";

const TARGETS = [0.5, 0.8, 0.9, 0.95, 0.99, 1];

const compact = (n) => n.toLocaleString("en", { notation: "compact" });

function fillPlot({ histogram }) {
  const classes = histogram.slice(0, Math.max(6, histogram.findLastIndex(Boolean) + 1));
  const bars = classes.map((value, c) => ({
    value,
    label: c === 0 ? "1" : `${compact(2 ** c)}+`,
    note: `${count(value, "bucket")} of ${c === 0 ? "one entry" : `${2 ** c} to ${2 ** (c + 1) - 1} entries`}`,
  }));
  const title = `Bucket fill: ${bars.map(({ note }) => note).join(", ")}`;
  return barPlot(bars, { title, xTitle: "Entries in the bucket", yTitle: "Buckets", yFormat: compact });
}

function fillCard({ name, index, fill: buckets }) {
  const figures = ["buckets", "entries", "largest", "overfull"].map((key) => [key, whole(buckets[key])]);
  const body =
    buckets.buckets > 0
      ? [fillPlot(buckets), facts(figures)]
      : empty("No buckets yet", muted("Few or new items are scanned exactly, which is faster."));
  return card(
    el("h2", {}, "Bucket fill"),
    muted("Similar items share buckets. Even buckets keep the time of a search steady."),
    body,
    facts(Object.entries(index)),
    curlBox({ path: pathOf(name) }),
  );
}

function recallReport(runs) {
  const asked = ({ target }) => (target === 1 ? "exact" : percent(target));
  const points = runs.map((run) => ({
    x: Math.max(0.1, run.latency_us.p50),
    y: run.recall,
    note: `Asked for ${asked(run)}`,
    label: run.target === 1 && asked(run),
  }));
  const cells = (run) => [asked(run), percent(run.recall), duration(run.latency_us.p50), duration(run.latency_us.p99)];
  const isFlat = runs.length === TARGETS.length && runs.every(({ recall }) => recall === 1);
  return [
    sharePlot(points, {
      title: "Recall against latency; the table below has the figures",
      xTitle: "Median time of a search",
      yTitle: "Recall",
      xFormat: duration,
      yFormat: percent,
    }),
    isFlat && muted("Every setting found all the answers to these queries."),
    table(["Asked for", "Found", "Median", "99th percentile"], runs.map(cells)),
  ];
}

function recallCard({ name, metric }, leaving) {
  const number = (value, max) => el("input", { type: "number", min: 1, max, value, required: true, class: "short" });
  const [k, samples] = [number(10, 10000), number(100, 10000)];
  const threshold = thresholdInput();
  const [command, output] = [el("div"), el("div", { class: "stack" })];
  const run = runner(output, leaving);

  const callFor = (recall) => ({
    path: pathOf(name, "recall"),
    query: { k: k.value, ...(threshold.value && { threshold: threshold.value }), samples: samples.value, recall },
  });
  const measure = async (signal) => {
    const runs = [];
    await request(callFor(TARGETS[0]), signal); // Warms the caches, or the first point would be slow.
    for (const call of TARGETS.map(callFor)) {
      fill(command, curlBox(call));
      runs.push({ target: call.query.recall, ...(await request(call, signal)) });
      fill(output, recallReport(runs));
    }
  };
  const controls = row(field("Results", k), thresholdField(metric, threshold), field("Queries", samples), submit("Measure"));
  fill(command, curlBox(callFor(0.95)));
  return card(
    el("h2", {}, "Recall against latency"),
    muted("Searches for this collection's own items, and checks the answers against exact search."),
    form(() => run(measure), controls),
    output,
    command,
  );
}

export function qualityView(collection, app, leaving) {
  return el("div", { class: "columns" }, fillCard(collection), recallCard(collection, leaving));
}
