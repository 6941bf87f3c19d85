// The server sends UTC. This shows every <time> in the chosen zone, or relative to now.

import { each } from "./dom.js";
import { preference } from "./preferences.js";

const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const DAY = { month: "short", day: "numeric" };
const SECONDS = { ...CLOCK, second: "2-digit" };
const STYLES = {
  clock: SECONDS,
  auto: { ...DAY, ...SECONDS },
  dated: { year: "numeric", ...DAY, ...CLOCK },
  axis: { ...DAY, ...CLOCK },
  day: { year: "numeric", ...DAY },
  year: { year: "numeric" },
  exact: { year: "numeric", ...DAY, ...SECONDS, fractionalSecondDigits: 3, timeZoneName: "short" },
};
const UNITS = [["year", 31536000], ["month", 2592000], ["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];

const formats = new Map();
const localZone = new Intl.DateTimeFormat().resolvedOptions().timeZone;

export const isUtc = () => preference("time") === "utc";
export const zone = () => (isUtc() ? "UTC" : localZone);

export function format(date, style) {
  const key = `${zone()} ${style}`;
  if (!formats.has(key)) formats.set(key, new Intl.DateTimeFormat("en", { ...STYLES[style], timeZone: zone() }));
  return formats.get(key).format(date);
}

function relative(date) {
  const seconds = (date - Date.now()) / 1000;
  const [unit, length] = UNITS.find(([, length]) => Math.abs(seconds) >= length) ?? [];
  if (!unit) return "just now";
  if (!formats.has("relative")) formats.set("relative", new Intl.RelativeTimeFormat("en", { style: "short" }));
  return formats.get("relative").format(Math.trunc(seconds / length), unit);
}

function shortest(date) {
  if (preference("time") === "relative") return relative(date);
  const now = new Date();
  if (format(date, "day") === format(now, "day")) return format(date, "clock");
  return format(date, format(date, "year") === format(now, "year") ? "auto" : "dated");
}

function show(time) {
  const date = new Date(time.dateTime);
  const { style } = time.dataset;
  time.textContent = style === "auto" ? shortest(date) : format(date, style);
  time.title = format(date, "exact");
}

function showAll() {
  document.getElementById("zone-name").textContent = zone();
  document.querySelectorAll("time[data-style]").forEach(show);
}

document.getElementById("zone-name").textContent = zone();
each("time[data-style]", show);
document.addEventListener("preferences", showAll);
document.addEventListener("htmx:after:swap", showAll);
setInterval(showAll, 15_000);
