// What the daemon runs on.
import { request } from "./api.js";
import { curlBox } from "./curl.js";
import { card, el, facts, muted, table } from "./dom.js";
import { bytes, count } from "./format.js";

const CALL = { path: "v1/info" };

function deviceName({ device, instructions, threads }) {
  return device?.name ?? `CPU, ${instructions}, ${count(threads, "thread")}`;
}

/** Also names the device in the side bar. */
export async function fetchInfo(signal) {
  const info = await request(CALL, signal);
  document.getElementById("device").textContent = `Device: ${info.device?.name ?? "CPU"}`;
  return info;
}

function devicesTable({ device: used, devices }) {
  if (devices.length === 0) return muted("None was found, so all work runs on the CPU.");
  const cells = ({ name, platform, gpu, compute_units, memory_bytes }) => [
    name,
    platform,
    gpu ? "GPU" : "CPU",
    compute_units,
    bytes(memory_bytes),
    name === used?.name ? "yes" : "no",
  ];
  return table(["Name", "Platform", "Kind", "Compute units", "Memory", "In use"], devices.map(cells));
}

export async function deviceView(app, leaving) {
  const info = await fetchInfo(leaving);
  const figures = facts([
    ["in use", deviceName(info)],
    ["memory", `${bytes(info.used_memory)} of ${bytes(info.max_memory)}`],
    ["version", info.version],
  ]);
  const advice = muted("Choose one with ", el("code", {}, "cistern serve --device"), ". Scores are the same on all.");
  return [
    el("h1", {}, "Device"),
    card(figures, curlBox(CALL)),
    card(el("h2", {}, "OpenCL devices"), devicesTable(info), advice),
  ];
}
