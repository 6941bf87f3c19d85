// Keyboard shortcuts. A control with data-key="x" is pressed, or focused, by that key.

import { preference } from "./preferences.js";

const handlers = new Map();

/** Gives a key a meaning on this page, in place of any other. */
export const bind = (key, handle) => handlers.set(key, handle);

function moveToRow(direction, selector = ".row-link") {
  const links = [...document.querySelectorAll(".row-link")];
  if (direction < 0) links.reverse();
  links.slice(links.indexOf(document.activeElement) + 1).find((link) => link.matches(selector))?.focus();
}

bind("j", () => moveToRow(1));
bind("k", () => moveToRow(-1));
bind("e", () => moveToRow(1, ":is(tr, li):has(.status:is(.failed, .recovered, .unfinished)) *"));

function press(key) {
  const control = [...document.querySelectorAll("[data-key]")].find((control) => control.dataset.key === key);
  if (!control) return false;
  if (control.matches("input")) control.select();
  else control.click();
  return true;
}

// A browser empties a search box on Escape, but tells nobody once the box has lost the focus.
function leave(field) {
  if (field.type === "search" && field.value) {
    field.value = "";
    field.dispatchEvent(new Event("input", { bubbles: true }));
  }
  field.blur();
}

document.addEventListener("keydown", (event) => {
  if (event.isComposing || event.defaultPrevented) return;
  const modal = document.querySelector("dialog:modal");
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    const form = event.target.closest("form") ?? modal?.querySelector("form");
    if (!form) return;
    event.preventDefault();
    const sender = event.target.closest("[data-editor]") ? "button:is(.primary, [data-sends-edit])" : "button.primary";
    form.requestSubmit(form.querySelector(`${sender}:not([type=button])`));
    return;
  }
  const typing = event.target.matches("input:not([type=checkbox], [type=radio]), textarea, select") || event.target.isContentEditable;
  if (event.key === "Escape" && typing && !modal) leave(event.target);
  if (typing || modal || event.ctrlKey || event.metaKey || event.altKey || preference("keys") === "off") return;
  if (handlers.has(event.key)) handlers.get(event.key)();
  else if (!press(event.key)) return;
  event.preventDefault();
});
