// Numbers as people read them.

export const whole = (n) => n.toLocaleString("en");
export const count = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;
export const rounded = (x, digits = 3) => String(Number(x.toPrecision(digits)));
export const percent = (share) => `${rounded(share * 100)}%`;
export const duration = (us) => (us < 1000 ? `${rounded(us)} µs` : `${rounded(us / 1000)} ms`);

export function bytes(n) {
  const power = Math.min(4, Math.floor(Math.log2(n || 1) / 10));
  return `${rounded(n / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export const clipped = (text, most) => (text.length > most ? `${text.slice(0, most)}…` : text);
