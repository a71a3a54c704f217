// Numbers, times and sizes in words.

/** @type {(n: number) => string} */
export const count = (n) => n.toLocaleString("en");

/** @type {(n: number, noun: string) => string} */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} n */
export function ordinal(n) {
  const suffix = { one: "st", two: "nd", few: "rd" }[/** @type {"one"} */ (new Intl.PluralRules("en", { type: "ordinal" }).select(n))];
  return count(n) + (suffix ?? "th");
}

/** @type {[string, number][]} */
const UNITS = [
  ["d", 86400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
];

/** @param {number} ms */
export function duration(ms) {
  if (ms < 999.5) return `${Math.max(0, Math.round(ms))}ms`;
  if (ms < 9950) return `${(ms / 1000).toFixed(1)}s`;
  let seconds = Math.round(ms / 1000);
  const parts = UNITS.map(([unit, size]) => {
    const whole = Math.floor(seconds / size);
    seconds %= size;
    return whole ? whole + unit : "";
  });
  const first = parts.findIndex(Boolean);
  return parts
    .slice(first, first + 2)
    .join(" ")
    .trim();
}

/** @type {(ms: number) => string} for what goes on, which would only flicker in parts of a second */
const whole = (ms) => (ms < 10000 ? `${Math.max(0, Math.floor(ms / 1000))}s` : duration(ms));

/** @type {(from: string | undefined, to?: string) => string} how long something has taken so far */
export const elapsed = (from, to) => (!from ? "" : to ? duration(Date.parse(to) - Date.parse(from)) : whole(Date.now() - Date.parse(from)));

/** @param {string} time */
export function relative(time) {
  const ahead = Date.parse(time) - Date.now();
  if (Math.abs(ahead) < 1000) return "now";
  return ahead > 0 ? `in ${whole(ahead)}` : `${whole(-ahead).split(" ")[0]} ago`;
}

const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

/** @type {(time: string) => string} */
export const absolute = (time) => DATE.format(new Date(time));

/** @param {number} n */
export function bytes(n) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(n, 1)) / 10));
  return `${Number((n / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @type {(text: string) => string} */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
