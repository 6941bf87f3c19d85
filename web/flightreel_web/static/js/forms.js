// Guards every control that changes something, on every page: one press acts once, on what the person
// saw, and a failure is said aloud. Templates need no attribute for it.

import htmx from "../vendor/htmx/htmx.js";
import { failureOf, isOurs, on, toast, UNREACHABLE } from "./dom.js";

const FORMS = "form:is([hx-post], [method=post]):not([data-changes-nothing])";
const CONTROLS = `${FORMS} button:not([type=button]), button:is([hx-post], [hx-delete])`;
// Longer than a double click, shorter than it takes to read what has appeared.
const REST_MS = 600;
// No event tells that the person has stopped a page from loading.
const LOADING_MS = 15_000;

const scopeOf = (control) => control.closest(".pause") ?? control.closest("form") ?? control;
const busy = new WeakSet();
const rests = new WeakMap();
// These rest only because they came under the pointer, which says nothing about a key.
const newcomers = new WeakSet();
let byKey = false;
for (const type of ["keydown", "pointerup"]) addEventListener(type, () => (byKey = type === "keydown"), true);

htmx.config.morphIgnore.push("aria-disabled");

function rest(control) {
  clearTimeout(rests.get(control));
  control.ariaDisabled = true;
  rests.set(control, setTimeout(() => (control.ariaDisabled = null), REST_MS));
}

/** Lets a press through, or stops it before htmx and the browser see it. */
function admit(event, control, scope) {
  if (busy.has(scope) || (control?.ariaDisabled === "true" && !(byKey && newcomers.has(control)))) {
    event.preventDefault();
    event.stopImmediatePropagation();
    return false;
  }
  newcomers.delete(control);
  if (control) rest(control);
  return true;
}

document.addEventListener("click", (event) => {
  const control = event.target.closest?.("button:is([hx-post], [hx-delete])");
  if (control) admit(event, control, scopeOf(control));
}, true);

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.matches(FORMS) || !admit(event, event.submitter, scopeOf(form)) || form.matches("[hx-post]")) return;
  busy.add(form);
  setTimeout(() => busy.delete(form), LOADING_MS);
}, true);

// A control that comes under the pointer by itself, as when the card above it goes, was not aimed at.
let pointer = null;
let aimedAt = null;
for (const type of ["pointermove", "pointerdown"]) {
  document.addEventListener(type, (event) => {
    pointer = [event.clientX, event.clientY];
    aimedAt = event.target.closest?.(CONTROLS);
  }, true);
}
const underPointer = () => pointer && document.elementFromPoint(...pointer)?.closest(CONTROLS);

function restNewcomer() {
  const under = underPointer();
  if (under && under !== aimedAt) {
    if (!under.ariaDisabled) newcomers.add(under);
    rest(under);
  }
  aimedAt = under;
}
new MutationObserver(restNewcomer).observe(document.body, { attributes: true, childList: true, subtree: true });
// A menu opens without changing the document.
document.addEventListener("toggle", restNewcomer, true);
// What the person's own choice or scrolling brings there is aimed at, or the next change elsewhere would rest it.
for (const type of ["change", "scroll", "resize"]) addEventListener(type, () => (aimedAt = underPointer()), true);

// Where a form starts a replay or lets a call run, Enter in a field does not send it. Ctrl+Enter does.
on("keydown", "form[data-deliberate] input", (field, event) => {
  if (event.key !== "Enter" || event.ctrlKey || event.metaKey || event.isComposing) return;
  event.preventDefault();
  if (field.dataset.enter) field.form.querySelector(field.dataset.enter).click();
});

const changes = (ctx) => ctx.request.method !== "GET";

document.addEventListener("htmx:before:request", ({ detail: { ctx } }) => {
  if (changes(ctx)) busy.add((ctx.scope = scopeOf(ctx.sourceElement)));
});

// After a redirect the old page stays until the new one has loaded.
document.addEventListener("htmx:finally:request", ({ detail: { ctx } }) => {
  if (ctx.keepIndicators) setTimeout(() => busy.delete(ctx.scope), LOADING_MS);
  else busy.delete(ctx.scope);
});

/** A form of one choice shows what is stored, so it goes back to that. Typed text stays. */
function unsaved({ scope }) {
  if (scope?.matches("form") && !scope.querySelector("input:not([type=hidden]), textarea")) scope.reset();
}

document.addEventListener("htmx:after:request", (event) => {
  const { ctx } = event.detail;
  const { raw, status } = ctx.response;
  // A form that is sent back with its refusal is swapped in like any answer.
  if (status < 400 || ctx.hx.redirect || (isOurs(raw) && ctx.hx.retarget !== "#toasts")) return;
  event.preventDefault();
  toast(failureOf(raw, ctx.text, changes(ctx)), "failed");
  unsaved(ctx);
});

document.addEventListener("htmx:error", ({ detail: { ctx, error } }) => {
  if (!ctx || !(error instanceof TypeError || error === "timeout")) return;
  toast(changes(ctx) ? "The server did not answer. Reload to see whether this took effect." : UNREACHABLE, "failed");
  unsaved(ctx);
});
