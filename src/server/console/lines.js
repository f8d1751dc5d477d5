// Streams of bytes as numbered lines, { number, text }, whichever of LF, CRLF and CR ends them.

const LONGEST_LINE = 64 << 20;
const BREAK = /\r\n|\r|\n/;

export const lineError = (number, cause) => new Error(`Line ${number}: ${cause}.`);

export function checkLength(number, text) {
  if (text.length > LONGEST_LINE) throw lineError(number, "this record is over 64 MiB");
}

// Safari cannot iterate over a stream.
async function* chunksOf(stream) {
  const reader = stream.getReader();
  try {
    for (let next; !(next = await reader.read()).done; ) yield next.value;
  } finally {
    reader.cancel().catch(() => {});
  }
}

function decode(decoder, chunk, number) {
  try {
    return decoder.decode(chunk, { stream: Boolean(chunk) });
  } catch {
    // The chunk may begin with the last bytes of a good character.
    const loose = new TextDecoder(decoder.encoding).decode(chunk).replace(/^\uFFFD{1,3}/, "");
    const breaks = loose.split("\uFFFD", 1)[0].split(BREAK).length - 1;
    throw lineError(number + breaks, 'this is not UTF-8; save the file as "CSV UTF-8" or UTF-8');
  }
}

export async function* splitLines(stream, encoding = "utf-8") {
  const decoder = new TextDecoder(encoding, { fatal: true });
  let number = 1;
  let open = "";
  let afterCR = false;
  for await (const chunk of chunksOf(stream)) {
    const text = decode(decoder, chunk, number);
    const parts = text.slice(afterCR && text[0] === "\n" ? 1 : 0).split(BREAK);
    afterCR = text.endsWith("\r");
    parts[0] = open + parts[0];
    open = parts.pop();
    for (const part of parts) yield { number: number++, text: part };
    checkLength(number, open);
  }
  open += decode(decoder, undefined, number);
  if (open) yield { number, text: open };
}

const NOT_TEXT = [
  [/^PK\x03\x04|^\xd0\xcf\x11\xe0/, "a workbook or an archive. Save it as CSV"],
  [/^\x93NUMPY/, "a NumPy array. Load it with `cistern import`"],
  [/^\x1f\x8b/, "gzipped. Unpack it, or load it with `cistern import`"],
  [/^PAR1/, "Parquet. Save it as CSV or JSONL"],
  [/^(?!\xff\xfe|\xfe\xff).*\0/s, "not text, as it holds a NUL byte. Choose a CSV, JSONL or text file"],
];

/** `onBytes` hears how many bytes have been read so far. */
export async function* fileLines(file, onBytes = () => {}) {
  const start = String.fromCharCode(...new Uint8Array(await file.slice(0, 256).arrayBuffer()));
  const refusal = NOT_TEXT.find(([pattern]) => pattern.test(start));
  if (refusal) throw new Error(`This file is ${refusal[1]}.`);

  let read = 0;
  const counter = new TransformStream({
    transform(chunk, controller) {
      onBytes((read += chunk.length));
      controller.enqueue(chunk);
    },
  });
  const encoding = { "\xff\xfe": "utf-16le", "\xfe\xff": "utf-16be" }[start.slice(0, 2)];
  yield* splitLines(file.stream().pipeThrough(counter), encoding);
}

export async function take(iterable, most) {
  const taken = [];
  for await (const element of iterable) {
    if (taken.push(element) === most) break;
  }
  return taken;
}
