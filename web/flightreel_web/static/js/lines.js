// Stepping through a step's recorded lines. All of them are in the page, so no move waits for the server.

import { element, icon, on } from "./dom.js";
import { bind } from "./keys.js";
import { Source } from "./lines-source.js";
import { Trace } from "./lines-trace.js";
import { readable, Values } from "./lines-values.js";
import { preference } from "./preferences.js";

const KEYS = { j: "next", k: "back", i: "into", o: "out", "[": "earlierTurn", "]": "laterTurn", e: "error" };
const ARROWS = { ArrowDown: "next", ArrowUp: "back", ArrowRight: "into", ArrowLeft: "out", Home: "first", End: "last" };
const KIND_ICONS = { graph: "workflow", node: "box", model: "sparkles", tool: "wrench", http: "globe", data: "server" };
const MOST_LISTED = 50;

const byId = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en");
const trace = new Trace(JSON.parse(byId("trace").textContent));
const source = new Source(byId("source"), trace);
const values = new Values(trace);

let at = 0;
let loop = null;
let moves = {};
/** The variable whose history is open: its path, its entries, and the first of them that is listed. */
let followed = null;
let settling = null;

const placeOf = (moment) => `${trace.fileAt(moment).path}:${trace.moments[moment].line}`;
const jump = (target, list, ...children) => element("li", {}, element("button", { type: "button", "data-go": target, "data-focus": `${list} ${target}` }, ...children));

/** Each is a moment, the address of another step's lines, or nothing. */
function possibleMoves() {
  const called = trace.moments[at].steps?.map((id) => trace.steps[id]).find((step) => step?.traced);
  return {
    next: trace.next(at),
    back: trace.back(at),
    into: trace.into(at) ?? called?.url,
    out: trace.out(at) ?? document.querySelector("[data-out]")?.dataset.out,
    earlierTurn: trace.inTurn(at, loop?.turns[loop.current - 1]),
    laterTurn: trace.inTurn(at, loop?.turns[loop.current + 1]),
    error: trace.error(at),
    first: 0,
    last: trace.moments.length - 1,
  };
}

function showTools() {
  for (const button of document.querySelectorAll("[data-move]")) button.ariaDisabled = moves[button.dataset.move] === undefined;
  byId("position").value = at + 1;
  byId("place").textContent = `${count(at + 1)} of ${count(trace.moments.length)}`;
  byId("turns").classList.toggle("idle", !loop);
  byId("turn").readOnly = !loop;
  byId("turn").max = loop?.turns.length ?? 1;
  byId("turn").value = loop ? loop.current + 1 : "";
  byId("turn-count").textContent = loop ? `of ${count(loop.turns.length)}${loop.isCut ? " kept" : ""}` : "no loop";
}

function stepLink(step) {
  const state = step.status === "ok" ? (step.origin === "executed" ? null : step.origin) : step.status;
  return element("a", { class: "called", href: step.url }, element("span", { class: `kind ${step.kind}` }, icon(KIND_ICONS[step.kind] ?? "dot")),
    element("span", { class: "truncate" }, readable(step.name)), state && element("span", { class: `badge ${state}` }, state));
}

function showLine() {
  const moment = trace.moments[at];
  const { beside } = trace.callAt(at);
  byId("now-title").replaceChildren(readable(trace.functionAt(at).name), " ", element("span", { class: "muted" }, readable(placeOf(at)), beside && `, in another ${beside}`));
  const parts = [];
  if ("left_out" in moment) parts.push(element("p", { class: "notice warn" }, `${count(moment.left_out)} lines ran here that are past the limit. This is what they changed in all.`));
  if (moment.left_out_inside) parts.push(element("p", { class: "notice warn" }, `${count(moment.left_out_inside)} lines that its calls ran are past the limit.`));
  if ("raised" in moment) {
    const caught = !trace.siblings(at).some((other) => trace.moments[other].escaped);
    const origin = moment.origin !== at && element("button", { type: "button", class: "button small", "data-go": moment.origin, "data-focus": "origin" }, "Where it began");
    parts.push(element("div", { class: "raises" }, element("span", {}, caught ? "Raised, and caught in this function" : "Raised"), origin, values.text(moment.raised)));
  }
  if (trace.changes[at].length) parts.push(element("div", { class: "diff" }, ...trace.changes[at].map((change) => values.change(change))));
  for (const kind of ["yielded", "returned"]) if (kind in moment) parts.push(values.row([`(${kind})`], kind, moment[kind]));
  const called = (moment.steps ?? []).map((id) => trace.steps[id]).filter(Boolean);
  parts.push(...called.slice(0, MOST_LISTED).map(stepLink));
  if (called.length > MOST_LISTED) parts.push(element("p", { class: "muted small" }, `And ${count(called.length - MOST_LISTED)} more calls.`));
  const entered = trace.entered.get(at) ?? [];
  const callee = (first) => jump(first, "callee", icon("arrow-down-to-dot"), element("span", {}, `${readable(trace.functionAt(first).name)}()`));
  if (entered.length) parts.push(element("ol", { class: "jumps" }, ...entered.slice(0, 5).map(callee), entered.length > 5 && element("li", { class: "muted" }, `And ${count(entered.length - 5)} more calls.`)));
  for (const entry of trace.logs.filter((each) => each.moment === at).slice(0, 5)) parts.push(element("pre", { class: "wrote" }, readable(entry.message)));
  byId("now").replaceChildren(...(parts.length ? parts : [element("p", { class: "muted small" }, "This line changed no variable.")]));
}

function showVariables() {
  const changed = trace.changes[at].map(([name, path]) => name + path);
  const { globals } = trace.callAt(at);
  const all = trace.variables(at);
  const rows = (ofModule) => all.filter(([name]) => globals.includes(name) === ofModule).map(([name, value]) => values.row([name], name, value, changed));
  const [own, shared] = [rows(false), rows(true)];
  if (!own.length) own.push(element("p", { class: "muted small" }, "None yet."));
  byId("variables").replaceChildren(...own, ...(shared.length ? [element("h3", {}, "Of the module"), ...shared] : []));
}

function showStack() {
  const rows = [];
  for (let caller = trace.out(at); caller !== undefined && rows.length < MOST_LISTED; caller = trace.out(caller)) {
    rows.push(jump(caller, "stack", element("span", {}, readable(trace.functionAt(caller).name)), element("span", { class: "muted push" }, readable(placeOf(caller)))));
  }
  byId("callers").hidden = !rows.length;
  byId("stack").replaceChildren(...rows);
}

function showHistory(from) {
  byId("history").hidden = !followed;
  if (!followed) return;
  const { path, entries } = followed;
  const current = entries.findLastIndex((entry) => entry.at <= at);
  const isListed = current >= followed.from && current < followed.from + MOST_LISTED;
  followed.from = from ?? (isListed ? followed.from : Math.max(0, current - MOST_LISTED / 2));
  const list = byId("history-list");
  if (followed.drawnFrom !== followed.from) drawHistory(list, path, entries);
  list.querySelector("[aria-current]")?.removeAttribute("aria-current");
  const button = list.querySelectorAll("[data-go]")[current - followed.from];
  if (button) button.ariaCurrent = true;
  const top = from === undefined ? button?.offsetTop : 0;
  if (top < list.scrollTop || top > list.scrollTop + list.clientHeight - 24) list.scrollTop = top - list.clientHeight / 2;
}

function drawHistory(list, path, entries) {
  const key = path.join("");
  followed.drawnFrom = followed.from;
  const changes = entries.filter((entry) => !entry.isStart).length;
  byId("history-title").replaceChildren(readable(key), " ", element("span", { class: "muted" }, `changed ${changes === 1 ? "once" : `${count(changes)} times`} in ${readable(trace.functionAt(followed.at).name)}`));
  const rows = entries.slice(followed.from, followed.from + MOST_LISTED).map((entry) => {
    const parts = entry.isStart ? [] : trace.changes[entry.at].filter(([name, rest]) => (name + rest).startsWith(key) && name === path[0] && name + rest !== key);
    const said = (value) => (value === null ? "is gone" : values.text(value));
    const what = parts.length ? parts.flatMap(([name, rest, , after]) => [`${readable((name + rest).slice(key.length))} ${after === null ? "" : "= "}`, said(after), " "]) : [said(entry.value)];
    return jump(entry.at, `history${entry.isStart ?? ""}`, element("span", { class: "muted when" }, entry.isStart ? "at first" : `line ${trace.moments[entry.at].line}`), element("span", { class: "truncate" }, ...what));
  });
  const more = (start, caption) => element("li", {}, element("button", { type: "button", class: "muted", "data-list-from": start, "data-focus": caption }, caption));
  if (followed.from) rows.unshift(more(Math.max(0, followed.from - MOST_LISTED), "Earlier changes"));
  if (followed.from + MOST_LISTED < entries.length) rows.push(more(followed.from + MOST_LISTED, "Later changes"));
  list.replaceChildren(...rows);
}

/** What is redrawn gets the focus back, so that the keyboard keeps its place. */
function keepingFocus(redraw) {
  const focused = document.activeElement;
  redraw();
  if (focused.isConnected) return;
  const again = [...document.querySelectorAll("[data-focus]")].find((each) => each.dataset.focus === focused.dataset.focus);
  (again ?? byId("source")).focus({ preventScroll: true });
}

function go(target) {
  if (typeof target === "string") location.assign(target);
  if (typeof target !== "number") return;
  at = target;
  loop = trace.loop(at);
  moves = possibleMoves();
  keepingFocus(() => [showTools, showLine, showVariables, showStack, showHistory].forEach((show) => show()));
  source.show(at, values.remark);
  for (const entry of byId("output")?.querySelectorAll("[data-go]") ?? []) entry.classList.toggle("later", Number(entry.dataset.go) > at);
  // Browsers limit how often the address may change, and a screen reader should hear only where one stops.
  clearTimeout(settling);
  settling = setTimeout(() => {
    history.replaceState(null, "", `?at=${at}`);
    byId("spoken").textContent = `${placeOf(at)}: ${trace.sourceAt(at)}. ${values.remark(at)}`;
  }, 200);
}

function follow(path) {
  followed = path && { path, at, entries: trace.history(at, path), from: 0 };
  keepingFocus(showHistory);
  if (path) byId("history-list").querySelector("[aria-current], button")?.focus();
}

function opening() {
  const asked = new URLSearchParams(location.search);
  if (/^\d+$/.test(asked.get("at")) && asked.get("at") < trace.moments.length) return Number(asked.get("at"));
  const calling = trace.moments.findIndex((moment) => moment.steps?.includes(asked.get("from")));
  return calling >= 0 ? calling : trace.raisedAt ?? 0;
}

on("click", "[data-move]", (button) => go(moves[button.dataset.move]));
on("click", "[data-go]", (button) => go(Number(button.dataset.go)));
on("click", "[data-history]", (button) => follow(JSON.parse(button.dataset.history)));
on("click", "[data-list-from]", (button) => keepingFocus(() => showHistory(Number(button.dataset.listFrom))));
on("click", "#close-history", () => {
  follow(null);
  byId("source").focus();
});
// The nearest time that the line ran; on the current line, the next time.
on("click", ".code-line[data-line]", (row, event) => {
  if (String(getSelection())) return;
  const times = trace.executions(row.dataset.file, row.dataset.line);
  const name = event.target.closest(".token-name")?.textContent;
  const turn = loop?.turns[loop.current].find((other) => times.includes(other));
  const nearest = turn ?? times.reduce((best, other) => (Math.abs(other - at) <= Math.abs(best - at) ? other : best));
  go(times.includes(at) && !name ? times.find((other) => other > at) ?? times[0] : nearest);
  if (name && trace.variables(at).some(([each]) => each === name)) follow([name]);
});
byId("position").addEventListener("input", ({ target }) => go(target.valueAsNumber - 1));
byId("turn").addEventListener("change", ({ target }) => go(trace.inTurn(at, loop?.turns[Math.min(target.valueAsNumber, loop.turns.length) - 1]) ?? at));
for (const [key, move] of Object.entries(KEYS)) bind(key, () => go(moves[move]));
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.shiftKey || document.querySelector("dialog:modal, :popover-open")) return;
  if (event.key === "Escape" && followed) return byId("close-history").click();
  const move = event.target.matches("#source, [data-move], body") ? ARROWS[event.key] : event.target.id === "position" && preference("keys") !== "off" && KEYS[event.key];
  if (!move) return;
  event.preventDefault();
  go(moves[move]);
});

byId("output")?.append(...trace.logs.flatMap((entry) => {
  const said = [element("span", { class: "muted when" }, readable(entry.level)), element("span", { class: "truncate" }, readable(entry.message))];
  const row = trace.moments[entry.moment] ? jump(entry.moment, "output", ...said) : element("li", { class: "row" }, ...said);
  return entry.left_out ? [element("li", { class: "muted" }, `${count(entry.left_out)} more are past the limit`), row] : [row];
}));
document.querySelector("[data-move=error]").hidden = !trace.raising.length;
byId("turns").hidden = !trace.functions.some((each) => each.loops.length);
go(opening());
byId("source").focus({ preventScroll: true, focusVisible: false });
