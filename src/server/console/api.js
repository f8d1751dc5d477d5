// Requests to the daemon. A call is plain data, { method, path, query, json, ndjson }, so that the
// request and the curl line that is shown for it come from one description.
import { parseExact } from "./json.js";
import { askForKey, currentKey } from "./key.js";
import { splitLines, take } from "./lines.js";

/** Relative to this file, so that the console also works under a proxy's path. */
export const ROOT = new URL("..", import.meta.url);

export const pathOf = (...parts) => ["v1/collections", ...parts.map(encodeURIComponent)].join("/");

export function spell({ method, path, query = {}, json, ndjson }) {
  const url = new URL(path, ROOT);
  const body = ndjson ?? JSON.stringify(json);
  url.search = new URLSearchParams(query);
  return {
    url: url.href,
    method: method ?? (body ? "POST" : "GET"),
    headers: ndjson ? { "Content-Type": "application/x-ndjson" } : {},
    body,
  };
}

/** An Error with the reply's `status`, and the `line` and `upserted` of an upload. */
async function failure(response) {
  const reply = await response.json().catch(() => ({}));
  const message = reply.error?.message ?? `The daemon answered with status ${response.status}.`;
  const details = { status: response.status, line: reply.error?.line, upserted: reply.upserted };
  return Object.assign(new Error(message), details);
}

async function send(call, signal) {
  const { url, method, headers, body } = spell(call);
  const key = currentKey();
  if (key) headers.Authorization = `Bearer ${key}`;

  const response = await fetch(url, { method, headers, body, signal }).catch((cause) => {
    throw new Error(`The daemon at ${ROOT.host} does not answer. Is it running?`, { cause });
  });
  if (response.ok) return response;
  const retry =
    response.status === 401 && (key !== currentKey() || (await askForKey({ refused: !!key })));
  if (retry) return send(call, signal);
  throw await failure(response);
}

export async function request(call, signal) {
  return parseExact(await (await send(call, signal)).text());
}

/** Yields each line of an NDJSON reply. Leaving the loop ends the request. */
export async function* stream(call, signal) {
  const response = await send(call, signal);
  try {
    for await (const { text } of splitLines(response.body)) yield parseExact(text);
  } catch (cause) {
    throw new Error("The daemon's reply was cut off. Its log says why.", { cause });
  }
}

export function firstItems(name, most, signal) {
  return take(stream({ path: pathOf(name, "items") }, signal), most);
}
