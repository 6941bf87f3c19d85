// JSON that survives a trip through JavaScript. Numbers travel as marked text, so that 64-bit integers
// keep every digit and 1.0 stays a float. Keys that an object would reorder or misread are marked too.

const MARK = `\uE000${Math.random().toString(36).slice(2)}\uE000`;
const STRING = String.raw`"[^"\\]*(?:\\.[^"\\]*)*"`;
const TOKEN = new RegExp(String.raw`(${STRING})(\s*:)?|-?\d[\d.eE+-]*`, "g");
const MARKED = new RegExp(String.raw`(${STRING})(:)?`, "g");

export const NUMBER = String.raw`-?(0|[1-9]\d*)(\.\d+)?([eE][+\-]?\d+)?`;
export const isNumber = (value) => typeof value === "string" && value.startsWith(MARK);
export const number = (digits) => MARK + digits;
export const unmarked = (text) => (isNumber(text) ? text.slice(MARK.length) : text);
export const key = (name) => (/^(\d*|\*|prototype)$|[.[]/.test(name) || name in {} ? MARK + name : name);

/** Gives undefined for text that is not JSON. */
export function parse(text) {
  try {
    JSON.parse(text);
    return JSON.parse(text.replace(TOKEN, (token, string, colon) => {
      if (colon) return JSON.stringify(key(JSON.parse(string))) + colon;
      return string ?? `"${number(token)}"`;
    }));
  } catch {
    return undefined;
  }
}

export function stringify(value) {
  const isValid = new RegExp(`^${NUMBER}$`);
  return JSON.stringify(value, null, 2).replace(MARKED, (token, string, colon) => {
    if (!string.startsWith(`"${MARK}`)) return token;
    const bare = string.slice(MARK.length + 1, -1);
    return !colon && isValid.test(bare) ? bare : `"${bare}"${colon ?? ""}`;
  });
}

export function typeOf(value) {
  if (value === null) return "null";
  if (Array.isArray(value)) return "array";
  return isNumber(value) ? "number" : typeof value;
}

export function countChanges(before, after) {
  if (typeOf(before) !== typeOf(after) || !before || typeof before !== "object") return Number(before !== after);
  const names = new Set([...Object.keys(before), ...Object.keys(after)]);
  return [...names].reduce((count, name) => count + countChanges(before[name], after[name]), 0);
}
