// Stores a plan's items in batches.
import { pathOf, request } from "./api.js";
import { lineError } from "./lines.js";
import { itemsOf } from "./records.js";

const BATCH_ITEMS = 5000;
const BATCH_LENGTH = 1 << 20;

async function* batchesOf(items) {
  let batch = [];
  let length = 0;
  for await (const { line, item } of items) {
    if (!item) continue;
    batch.push({ line, json: JSON.stringify(item) });
    length += batch.at(-1).json.length;
    if (batch.length < BATCH_ITEMS && length < BATCH_LENGTH) continue;
    yield batch;
    [batch, length] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}

export function storeCall(plan, batch) {
  return { path: pathOf(plan.name, "items"), ndjson: batch.map(({ json }) => json).join("\n") };
}

/** `onStored(n, batch)` hears of each n items that are on disk. A batch that has left is awaited. */
export async function store(plan, survey, onStored, signal) {
  for await (const batch of batchesOf(itemsOf(plan, survey.tallies, undefined, signal))) {
    try {
      onStored((await request(storeCall(plan, batch))).upserted, batch);
    } catch (error) {
      if (!error.line) throw error;
      onStored(error.upserted, batch);
      throw lineError(batch[error.line - 1].line, error.message.replace(/^line \d+:? ?/, ""));
    }
  }
}
