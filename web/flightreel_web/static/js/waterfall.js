// The run's steps. Only the rows near the viewport exist in the page, however many there are.

import { unzlibSync } from "../vendor/fflate/fflate.js";
import { element, icon } from "./dom.js";

const KIND_ICONS = { graph: "workflow", node: "box", model: "sparkles", tool: "wrench", http: "globe", data: "server", other: "dot" };
const STATUS_ICONS = { failed: "circle-x", running: "loader-circle", paused: "circle-pause", cancelled: "circle-slash", unfinished: "circle-dashed" };
const DEEPEST_INDENT = 8;
const SPARE_ROWS = 12;

function duration(ms) {
  if (ms < 9.95) return `${ms.toFixed(1)} ms`;
  if (ms < 999.5) return `${ms.toFixed(0)} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 3_600_000 ? `${(ms / 60_000).toFixed(1)} min` : `${(ms / 3_600_000).toFixed(1)} h`;
}

function bytesOf(base64) {
  const text = atob(base64);
  return new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
}

/** A row for each step, with times in ms from the run's start. */
function unpacked(ids, columns) {
  const numbers = new DataView(bytesOf(ids).buffer);
  const [names, depths, looks, delays, lengths] = JSON.parse(new TextDecoder().decode(unzlibSync(bytesOf(columns))));
  let start = 0;
  return names.map((name, index) => {
    const id = numbers.getBigUint64(8 * index).toString(16).padStart(16, "0");
    start += delays[index];
    return [id, name, depths[index], looks[index], start / 1000, lengths[index] === null ? null : lengths[index] / 1000];
  });
}

export class Waterfall {
  #steps = [];
  #byId = new Map();
  #shown = [];
  #folded = new Set();
  #gathered = new Set();
  #matches = null;
  #marked = new Set();
  #drawn = new Map();
  #length = 1;
  selected = null;

  /** `list` is the scrolling element, and `href` gives a step's URL. */
  constructor(list, href) {
    this.list = list;
    this.href = href;
    this.canvas = list.appendChild(element("div", { class: "steps-canvas", role: "none" }));
    this.rowHeight = 2 * parseFloat(getComputedStyle(document.documentElement).fontSize);
    list.addEventListener("scroll", () => this.#draw());
    new ResizeObserver(() => this.#draw()).observe(list);
  }

  /** Takes what views/outline.py sends. Folds, selection and scroll position stay. */
  load({ ids, columns, looks, noted }) {
    const above = [];
    const hasNote = new Set(noted);
    this.#steps = unpacked(ids, columns).map(([id, name, depth, look, start, length]) => {
      const parent = above[depth - 1];
      if (parent) parent.children += 1;
      if (looks[look].gathers && !this.#gathered.has(id)) {
        this.#gathered.add(id);
        this.#folded.add(id);
      }
      above[depth] = { ...looks[look], id, name, depth, start, length, parent, children: 0, descendants: 0, noted: hasNote.has(id) };
      return above[depth];
    });
    for (const step of this.#steps.toReversed()) {
      if (!step.parent) continue;
      step.parent.descendants += step.descendants + 1;
      step.parent.hidesFailure ||= step.hidesFailure || step.status === "failed";
    }
    this.#byId = new Map(this.#steps.map((step) => [step.id, step]));
    this.#length = this.#steps.reduce((end, step) => Math.max(end, step.start + (step.length ?? 0)), 0.001);
    this.selected = this.#byId.get(this.selected?.id) ?? null;
    this.#arrange();
  }

  select(id) {
    this.selected = this.#byId.get(id) ?? null;
    for (let step = this.selected?.parent; step; step = step.parent) this.#folded.delete(step.id);
    this.#arrange();
    this.#scrollTo(this.#shown.indexOf(this.selected));
  }

  /** Shows only these steps; null shows all. */
  only(ids) {
    this.#matches = ids && new Set(ids);
    this.#arrange();
    this.list.scrollTop = 0;
    this.#scrollTo(this.#shown.indexOf(this.selected));
  }

  mark(ids) {
    if (!ids.length && !this.#marked.size) return;
    this.#marked = new Set(ids);
    this.#arrange();
  }

  isOpen = (step) => step.children > 0 && !this.#folded.has(step.id);

  fold(id, folded = !this.#folded.has(id)) {
    if (folded) this.#folded.add(id);
    else this.#folded.delete(id);
    this.#arrange();
  }

  foldAll(folded) {
    this.#folded = new Set(folded ? this.#steps.filter((step) => step.depth > 0).map((step) => step.id) : []);
    this.#arrange();
  }

  neighbour(offset) {
    let from = this.selected;
    while (from && !this.#shown.includes(from)) from = from.parent;
    return this.#shown[Math.max(0, Math.min(this.#shown.length - 1, this.#shown.indexOf(from) + offset))];
  }

  /** The next failed step that did not just pass on a failure from inside it. */
  nextError() {
    const from = this.#steps.indexOf(this.selected) + 1;
    const isCause = (step) => step.status === "failed" && !step.hidesFailure;
    return this.#steps.slice(from).find(isCause) ?? this.#steps.find(isCause);
  }

  #arrange() {
    this.#shown = [];
    for (let index = 0; index < this.#steps.length; index += 1) {
      const step = this.#steps[index];
      if (!this.#matches || this.#matches.has(step.id)) this.#shown.push(step);
      if (!this.#matches && this.#folded.has(step.id)) index += step.descendants;
    }
    this.canvas.style.height = `${this.#shown.length * this.rowHeight}px`;
    this.#drawn.clear();
    this.canvas.replaceChildren();
    this.#draw();
  }

  #scrollTo(position) {
    if (position < 0) return;
    const { scrollTop, clientHeight } = this.list;
    const top = position * this.rowHeight;
    const distance = Math.max(scrollTop - top, top + this.rowHeight - scrollTop - clientHeight);
    if (distance > 2 * this.rowHeight) this.list.scrollTop = top - clientHeight / 2;
    else if (distance > 0) this.list.scrollTop += top < scrollTop ? -distance : distance;
    this.#draw();
  }

  #draw() {
    const first = Math.max(0, Math.floor(this.list.scrollTop / this.rowHeight) - SPARE_ROWS);
    const end = Math.min(this.#shown.length, first + Math.ceil(this.list.clientHeight / this.rowHeight) + 2 * SPARE_ROWS);
    const wanted = new Map();
    for (let position = first; position < end; position += 1) {
      wanted.set(position, this.#drawn.get(position) ?? this.#row(this.#shown[position], position));
    }
    for (const [position, row] of this.#drawn) if (!wanted.has(position)) row.remove();
    // Rows that stay are not touched, so a click that is under way still lands.
    const kept = Math.min(...this.#drawn.keys());
    const added = [...wanted].filter(([position]) => !this.#drawn.has(position));
    this.canvas.prepend(...added.filter(([position]) => position < kept).map(([, row]) => row));
    this.canvas.append(...added.filter(([position]) => position > kept).map(([, row]) => row));
    this.#drawn = wanted;
    this.list.ariaActiveDescendantElement = this.canvas.querySelector('[aria-selected="true"]');
  }

  #row(step, position) {
    const foldable = step.children > 0 && !this.#matches;
    const folded = foldable && !this.isOpen(step);
    const length = step.length ?? this.#length - step.start;
    const bar = element("span", { class: "bar" });
    bar.style.left = `min(${(100 * step.start) / this.#length}%, 100% - 2px)`;
    bar.style.width = `${(100 * length) / this.#length}%`;
    const row = element(
      "a",
      {
        class: `step ${step.kind} ${step.status} ${this.#marked.has(step.id) ? "marked" : ""}`,
        href: this.href(step.id),
        role: "treeitem",
        tabindex: -1,
        "data-step": step.id,
        "aria-level": step.depth + 1,
        "aria-selected": step === this.selected,
        "aria-expanded": foldable ? !folded : null,
      },
      element(
        "span",
        { class: "step-label" },
        element("span", { class: "twisty", "data-fold": foldable ? step.id : null }, foldable && icon("chevron-down")),
        element("span", { class: `kind ${step.kind}`, title: step.kind }, icon(KIND_ICONS[step.kind])),
        element("span", { class: "step-name truncate", title: step.name }, step.name),
        step.status !== "ok" && element("span", { class: `status ${step.status}` }, icon(STATUS_ICONS[step.status]), step.status),
        ...step.labels.map((label) => element("span", { class: `badge ${label.includes(" ") ? "warn" : label}` }, label)),
        folded && element("span", { class: `badge ${step.hidesFailure ? "failed" : ""}` }, `+${step.descendants.toLocaleString("en")}${step.gathers ? " more" : ""}`),
        step.depth > DEEPEST_INDENT && element("span", { class: "muted small nowrap" }, `level ${step.depth + 1}`),
        this.#marked.has(step.id) && element("span", { class: "badge accent" }, "changed it"),
        step.noted && element("span", { class: "kind", title: "Has a note" }, icon("message-square")),
      ),
      element("span", { class: "step-time" }, step.length === null ? "–" : duration(step.length)),
      element("span", { class: "track" }, bar),
    );
    row.style.top = `${position * this.rowHeight}px`;
    row.style.setProperty("--depth", this.#matches ? 0 : Math.min(step.depth - Boolean(step.parent?.gathers), DEEPEST_INDENT));
    return row;
  }
}
