// Bar and line plots, as SVG that takes its colours from the style sheet.
import { svg } from "./dom.js";

const [WIDTH, HEIGHT] = [480, 260];
const [LEFT, RIGHT, TOP, BOTTOM] = [64, WIDTH - 24, 20, HEIGHT - 46];

const text = (x, y, anchor, words) => svg("text", { x, y, "text-anchor": anchor }, words);

/** Round ticks that cover a range, and `at`, which maps a value to a place between two others. */
function axis(least, most, from, to, finest = 0) {
  const rough = (most - least || 1) / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(finest, [1, 2, 5, 10].find((n) => n * power >= rough) * power);
  const [first, last] = [Math.floor(least / step), Math.max(1, Math.ceil(most / step))];
  const ticks = Array.from({ length: last - first + 1 }, (_, i) => (first + i) * step);
  return { ticks, at: (value) => from + ((value / step - first) / (last - first)) * (to - from) };
}

/** The same for values that span powers of ten, with ticks at 1, 3, 10, 30 and so on. */
function logAxis(least, most, from, to) {
  const tickAt = (step) => (step % 2 ? 3 : 1) * 10 ** Math.floor(step / 2);
  let [first, last] = [2 * Math.floor(Math.log10(least)), 2 * Math.ceil(Math.log10(most) + 1e-9)];
  if (tickAt(first + 1) <= least) first++;
  if (tickAt(last - 1) > most) last--;
  const ticks = Array.from({ length: last - first + 1 }, (_, i) => tickAt(first + i));
  const share = (value) => Math.log(value / ticks[0]) / Math.log(ticks.at(-1) / ticks[0]);
  return { ticks, at: (value) => from + share(value) * (to - from) };
}

function frame({ title, xTitle, yTitle, yFormat }, y, marks) {
  const rule = (tick) => [
    svg("line", { x1: LEFT, x2: RIGHT, y1: y.at(tick), y2: y.at(tick) }),
    text(LEFT - 8, y.at(tick) + 4, "end", yFormat(tick)),
  ];
  return svg(
    "svg",
    { class: "plot", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title },
    y.ticks.map(rule),
    text((LEFT + RIGHT) / 2, HEIGHT - 6, "middle", xTitle),
    svg("g", { transform: "rotate(-90)" }, text(-(TOP + BOTTOM) / 2, 12, "middle", yTitle)),
    marks,
  );
}

/** `bars` are { label, value, note }, with whole values. */
export function barPlot(bars, words) {
  const y = axis(0, Math.max(...bars.map(({ value }) => value)), BOTTOM, TOP, 1);
  const slot = (RIGHT - LEFT) / bars.length;
  const labelEvery = Math.ceil(bars.length / 9);
  const bar = ({ label, value, note }, i) => {
    const height = value && Math.max(1.5, BOTTOM - y.at(value));
    const box = { x: LEFT + (i + 0.12) * slot, y: BOTTOM - height, width: 0.76 * slot, height };
    return [
      svg("rect", box, svg("title", {}, note)),
      i % labelEvery === 0 && text(LEFT + (i + 0.5) * slot, BOTTOM + 18, "middle", label),
    ];
  };
  return frame(words, y, bars.map(bar));
}

/** `points` are { x, y, note, label }, with x above 0 and y a share. They are joined in order. */
export function sharePlot(points, words) {
  const xs = points.map((point) => point.x);
  const x = logAxis(Math.min(...xs), Math.max(...xs), LEFT, RIGHT);
  const y = axis(Math.min(0.9, ...points.map((point) => point.y)), 1, BOTTOM, TOP);
  const dot = (point) => [
    svg("circle", { cx: x.at(point.x), cy: y.at(point.y), r: 4.5 }, svg("title", {}, point.note)),
    point.label && text(x.at(point.x), y.at(point.y) - 9, "middle", point.label),
  ];
  const line = points.map((point) => [x.at(point.x), y.at(point.y)]);
  return frame(words, y, [
    x.ticks.map((tick) => text(x.at(tick), BOTTOM + 18, "middle", words.xFormat(tick))),
    svg("polyline", { points: line.join(" ") }),
    points.map(dot),
  ]);
}
