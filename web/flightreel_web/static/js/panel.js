// The replay panel and the cards of pauses.

import htmx from "../vendor/htmx/htmx.js";
import { each, latestOnly, on, toast } from "./dom.js";
import { editorOf } from "./editor.js";

// A page that refreshes itself must not fold what the reader has opened.
htmx.config.morphIgnore.push("open");

const rulesChanged = (panel) => panel.dispatchEvent(new Event("rules"));
const nameOf = (rule) => rule.querySelector("[name=rule_name]").value;
const pausesOf = (panel) => [...panel.querySelectorAll(".rule:has(select)")];

each(".rule", (rule) => {
  const name = rule.querySelector("[name=rule_name]");
  if (!name.value) name.focus();
  rulesChanged(rule.closest("form"));
});

on("click", "[data-remove-rule]", (button) => {
  const panel = button.closest("form");
  button.closest(".rule").remove();
  rulesChanged(panel);
});

on("change", ".panel .affects", (field) => rulesChanged(field.closest("form")));

on("graph:node", "#panel-graph", (frame, { detail }) => {
  const panel = frame.closest("form");
  const name = detail.path.at(-1);
  const existing = pausesOf(panel).filter((rule) => nameOf(rule) === name);
  existing.forEach((rule) => rule.remove());
  if (existing.length) return rulesChanged(panel);
  const address = new URL(panel.dataset.ruleUrl, location);
  address.searchParams.set("rule", "before");
  address.searchParams.set("name", name);
  htmx.ajax("GET", address.href, { target: "#rules", swap: "beforeend" });
});

each("form.panel", (panel) => {
  const frame = panel.querySelector("#panel-graph");
  panel.addEventListener("rules", () => {
    if (!frame) return;
    const picture = JSON.parse(frame.dataset.graph);
    for (const node of picture.nodes) {
      const own = pausesOf(panel).filter((rule) => nameOf(rule) === node.path.at(-1));
      node.flags = own.map((rule) => rule.querySelector("select").value.split(":")[0]);
    }
    frame.dataset.graph = JSON.stringify(picture);
  });
  // The picture is laid out for the room that it has, and has none while it is folded.
  frame?.closest("details").addEventListener("toggle", () => rulesChanged(panel));
});

// One stray Escape must not throw an edit away. The browser lets a second one through.
document.getElementById("dialog").addEventListener("cancel", (event) => {
  if (!event.cancelable || !event.target.querySelector("[data-reset]:not([hidden])")) return;
  event.preventDefault();
  toast("Press Escape again to discard your edit.");
});

// The panel stays open until the runner has started. Closing it meanwhile cancels what was sent, which
// goes by an id that is chosen here because the answer that would name it has not come.
let starting = null;
on("htmx:config:request", "form.panel", (panel, { target, detail: { ctx } }) => {
  if (target !== panel) return;
  const id = [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
  ctx.request.body.set("id", id);
  starting = { ctx, cancelUrl: `${panel.dataset.cancelUrl}/${id}` };
});
document.addEventListener("htmx:finally:request", ({ detail: { ctx } }) => {
  if (ctx === starting?.ctx && !ctx.keepIndicators && ctx.response?.status < 500) starting = null;
});
document.getElementById("dialog").addEventListener("close", () => {
  if (starting) htmx.ajax("POST", starting.cancelUrl, { swap: "none" });
  starting = null;
});

const fetchInput = latestOnly();
on("change", "#input-source", async (select) => {
  const text = select.value && (await fetchInput(select.value));
  if (!text) return;
  const editor = await editorOf(select.form.querySelector("[data-editor]"));
  await editor.load(text);
  select.form.elements.input_name.value = select.selectedOptions[0].dataset.name ?? "";
});

on("click", "[data-reveal]", (button) => {
  const opening = button.ariaPressed !== "true";
  for (const other of button.closest(".pause").querySelectorAll("[data-reveal]")) {
    other.ariaPressed = opening && other === button;
    document.getElementById(other.dataset.reveal).hidden = other.ariaPressed !== "true";
  }
  if (opening) document.getElementById(button.dataset.reveal).scrollIntoView({ block: "nearest" });
});
