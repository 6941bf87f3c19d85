// A JSON value that can be edited as text or in a form. The text, kept in the textarea that is
// submitted, is the truth: the form is one view of it.

import { each, element, on } from "./dom.js";
import { countChanges, parse, stringify } from "./editor-json.js";
import { blank } from "./editor-schema.js";

const LONGEST_FOR_FORM = 300_000;
const VIEW_KEY = "flightreel_editor";

class Editor {
  constructor(root) {
    this.root = root;
    this.field = root.querySelector("textarea");
    this.pane = root.querySelector(".editor-pane");
    this.note = root.querySelector(".editor-note");
    this.schema = JSON.parse(root.dataset.schema ?? "{}");
    this.original = root.dataset.original ?? this.field.value;
    this.problem = null;
  }

  get text() {
    return this.field.value;
  }

  async start() {
    this.field.value ||= this.root.dataset.schema ? stringify(blank(this.schema, this.schema)) : "{}";
    const value = parse(this.text);
    const suitsForm = value && typeof value === "object";
    await this.show(suitsForm ? (localStorage.getItem(VIEW_KEY) ?? "form") : "json");
    this.describe();
    return this;
  }

  /** Why the form cannot show the text, if it cannot. */
  get obstacle() {
    if (this.text.length > LONGEST_FOR_FORM) return "This value is too large for the form.";
    return parse(this.text) === undefined ? "The form opens once this is valid JSON." : null;
  }

  async show(wanted) {
    const name = wanted === "form" && !this.obstacle ? "form" : "json";
    const { mount } = await import(name === "form" ? "./editor-form.js" : "./editor-text.js");
    this.view?.close();
    const host = element("div", { class: `editor-${name}` });
    this.pane.replaceChildren(host);
    this.view = mount(host, this);
    this.root.dataset.view = name;
    for (const button of this.root.querySelectorAll("[data-show]")) button.ariaPressed = button.dataset.show === name;
  }

  /** For the views: the person has changed the text. */
  typed(text) {
    this.field.value = text;
    this.problem = null;
    this.describe();
  }

  /** For the form: a new value. One that is the original again gets the original's text back. */
  changed(value) {
    this.typed(countChanges(parse(this.original), value) ? stringify(value) : this.original);
  }

  async load(text) {
    this.typed(text);
    await this.show(this.root.dataset.view);
  }

  /** `problem` has a `message`, and either the keys that lead `at` a value or a `line` and `column`. */
  async refuse(problem) {
    this.problem = problem;
    await this.show(problem.line ? "json" : this.root.dataset.view);
  }

  describe() {
    const edited = this.text !== this.original;
    this.root.querySelector("[data-reset]").hidden = !edited || !this.original;
    this.note.textContent = "";
    if (!edited || this.text.length > LONGEST_FOR_FORM) return;
    const value = parse(this.text);
    const count = value === undefined || !this.original ? 0 : countChanges(parse(this.original), value);
    if (value === undefined) this.note.textContent = "Not valid JSON";
    else if (count) this.note.textContent = `${count} field${count > 1 ? "s" : ""} edited`;
  }
}

const editors = new WeakMap();

/** The editor of a [data-editor] element, once it is ready. */
export function editorOf(root) {
  if (!editors.has(root)) editors.set(root, new Editor(root).start());
  return editors.get(root);
}

// An editor that stays hidden is never built.
const watcher = new IntersectionObserver((entries) => entries.forEach((entry) => entry.isIntersecting && editorOf(entry.target)));
each("[data-editor]", (root) => watcher.observe(root));

on("click", "[data-editor] [data-show]", async (button) => {
  const editor = await editorOf(button.closest("[data-editor]"));
  localStorage.setItem(VIEW_KEY, button.dataset.show);
  if (button.dataset.show === "form" && editor.obstacle) editor.note.textContent = editor.obstacle;
  else await editor.show(button.dataset.show);
});

on("click", "[data-editor] [data-reset]", async (button) => {
  const editor = await editorOf(button.closest("[data-editor]"));
  await editor.load(editor.original);
  editor.root.querySelector("[aria-pressed=true]").focus();
});

// A refusal that names a field is also shown at that field.
each("[data-problem]", async (notice) => {
  const problem = JSON.parse(notice.dataset.problem);
  const field = notice.closest("form").querySelectorAll(`[name="${problem.field}"]`)[problem.index];
  const root = field?.closest("[data-editor]");
  const folded = field?.closest("details");
  if (folded) folded.open = true;
  if (root) await (await editorOf(root)).refuse(problem);
  else if (field) {
    field.ariaInvalid = true;
    field.addEventListener("input", () => (field.ariaInvalid = null), { once: true });
    field.focus();
  }
});
