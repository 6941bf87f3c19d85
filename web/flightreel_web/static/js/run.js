// The run page: keeps the waterfall, the graph, the detail pane and the address in step.

import htmx from "../vendor/htmx/htmx.js";
import { isPlainClick, latestOnly, on, onTyped, toast } from "./dom.js";
import { bind } from "./keys.js";
import { Waterfall } from "./waterfall.js";

const list = document.getElementById("steps");
const pane = document.getElementById("pane");
const search = document.getElementById("step-search");
const runUrl = list.dataset.url;
const fetchPane = latestOnly();
const fetchMatches = latestOnly();

const stepUrl = (id) => `${runUrl}/steps/${id}`;
const waterfall = new Waterfall(list, stepUrl);
const loadOutline = () => waterfall.load(JSON.parse(document.getElementById("outline").textContent));
const settled = () => "settled" in document.getElementById("run-header").dataset;
const shownInPane = () => pane.firstElementChild.dataset;

function markNode() {
  const path = JSON.parse(shownInPane().node ?? "[]");
  const nodes = new Map([...document.querySelectorAll(".graph-node")].map((node) => [node.dataset.node, node]));
  while (path.length && !nodes.has(JSON.stringify(path))) path.pop();
  for (const [id, node] of nodes) node.classList.toggle("selected", id === JSON.stringify(path));
  const [frame, chosen] = [document.getElementById("graph"), nodes.get(JSON.stringify(path))];
  if (!chosen) return;
  // Only the frame scrolls: scrollIntoView would move a narrow screen's whole page.
  const [inner, outer] = [chosen.getBoundingClientRect(), frame.getBoundingClientRect()];
  frame.scrollBy(inner.x + inner.width / 2 - outer.x - outer.width / 2, inner.y + inner.height / 2 - outer.y - outer.height / 2);
}

function followPane() {
  const { step, marked } = shownInPane();
  waterfall.mark(marked?.split(" ") ?? []);
  if (step !== waterfall.selected?.id) waterfall.select(step);
  markNode();
}

async function show(address, { push = true, keepScroll = false } = {}) {
  pane.ariaBusy = true;
  const html = await fetchPane(address);
  if (html === null) return;
  if (push && new URL(address, location).href !== location.href) history.pushState(null, "", address);
  const hadFocus = pane.contains(document.activeElement);
  pane.innerHTML = html;
  pane.ariaBusy = false;
  htmx.process(pane);
  if (!keepScroll) pane.scrollTop = 0;
  if (hadFocus) (pane.querySelector(".tabs [aria-current]") ?? pane).focus({ preventScroll: true });
  followPane();
}

function open(step) {
  if (!step) return Promise.resolve();
  const tab = new URLSearchParams(location.search).get("tab");
  waterfall.select(step.id);
  return show(stepUrl(step.id) + (tab ? `?tab=${encodeURIComponent(tab)}` : ""));
}

on("click", ".step, a[data-pane], a.graph-node", async (link, event) => {
  if (!isPlainClick(event)) return;
  event.preventDefault();
  const twisty = event.target.closest("[data-fold]");
  if (link.dataset.step) list.focus({ preventScroll: true });
  if (twisty) return waterfall.fold(twisty.dataset.fold);
  await (link.dataset.step ? open({ id: link.dataset.step }) : show(link.getAttribute("href")));
  // Where the panes are stacked, the answer would otherwise appear out of sight.
  if (pane.offsetLeft === list.offsetLeft) pane.scrollIntoView();
});

addEventListener("popstate", () => show(location.href, { push: false }));

/** A flat graph leaves its spare height to the steps. */
function trimGraph() {
  const frame = document.getElementById("graph");
  const needed = frame.firstElementChild?.height.baseVal.value + 24;
  if (settled() && needed < frame.clientHeight) frame.parentNode.style.setProperty("--graph-height", `${needed}px`);
}

document.addEventListener("graph:drawn", () => {
  trimGraph();
  markNode();
});

function foldOrLeave() {
  const step = waterfall.selected;
  if (step && waterfall.isOpen(step)) waterfall.fold(step.id, true);
  else open(step?.parent);
}

function unfoldOrEnter() {
  const step = waterfall.selected;
  if (!step?.children) return;
  if (waterfall.isOpen(step)) open(waterfall.neighbour(1));
  else waterfall.fold(step.id, false);
}

function openNextError() {
  const step = waterfall.nextError();
  if (step) open(step);
  else toast("No step of this run failed");
}

const move = (offset) => () => open(waterfall.neighbour(offset));
const LIST_KEYS = {
  ArrowDown: move(1),
  ArrowUp: move(-1),
  PageDown: move(15),
  PageUp: move(-15),
  Home: move(-Infinity),
  End: move(Infinity),
  ArrowLeft: foldOrLeave,
  ArrowRight: unfoldOrEnter,
  Enter: () => pane.focus(),
};

list.addEventListener("keydown", (event) => {
  if (!Object.hasOwn(LIST_KEYS, event.key) || !isPlainClick(event)) return;
  event.preventDefault();
  LIST_KEYS[event.key]();
});
bind("j", move(1));
bind("k", move(-1));
bind("e", openNextError);
bind("ArrowLeft", foldOrLeave);
bind("ArrowRight", unfoldOrEnter);
on("click", "#next-error", openNextError);
on("click", "[data-fold-all]", (button) => waterfall.foldAll(button.dataset.foldAll === "true"));

async function find() {
  const text = search.value.trim();
  const answer = text && (await fetchMatches(`${runUrl}/matches?q=${encodeURIComponent(text)}`));
  if (answer === null || text !== search.value.trim()) return;
  const ids = text ? JSON.parse(answer) : null;
  waterfall.only(ids);
  document.getElementById("match-count").textContent = ids ? `${ids.length.toLocaleString("en")} found` : "";
}

onTyped(search, find);
search.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  list.focus();
  open(waterfall.neighbour(waterfall.selected ? 1 : 0));
});

let refreshing = false;
let stale = false;
const notesVersion = () => document.getElementById("run-header").dataset.version.split(".").at(-1);

async function refresh() {
  stale = true;
  if (refreshing) return;
  refreshing = true;
  while (stale) {
    stale = false;
    const notes = notesVersion();
    await htmx.ajax("GET", `${runUrl}/overview`, { target: "#run-header", swap: "outerMorph" });
    // Redrawing a row between press and release would swallow the click.
    while (list.querySelector(".step:active")) await htmx.timeout(50);
    loadOutline();
    const { step, status } = shownInPane();
    if (step && step === waterfall.selected?.id && status !== waterfall.selected.status) {
      await show(stepUrl(step) + location.search, { push: false, keepScroll: true });
    } else if (step && notes !== notesVersion()) {
      await htmx.ajax("GET", stepUrl(step), { target: "#notes", select: "#notes", swap: "outerMorph" });
    }
    await htmx.timeout(400);
  }
  refreshing = false;
}

document.body.addEventListener("live:run", ({ detail }) => {
  if (detail === "absent") toast("This run has been deleted");
  else if (!settled() || detail !== document.getElementById("run-header").dataset.version) refresh();
});
document.body.addEventListener("live:quiet", () => settled() || refresh());
document.body.addEventListener("noted", () => {
  document.getElementById("dialog").close();
  refresh();
});

trimGraph();
loadOutline();
followPane();
