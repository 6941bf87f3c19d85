// What every page does. Most of it is asked for with data attributes in the templates.

import "../vendor/htmx/htmx.js";
import { each, element, isPlainClick, on, toast } from "./dom.js";
import "./forms.js";
import "./keys.js";
import "./live.js";
import "./times.js";

const toasts = document.getElementById("toasts");
const dialog = document.getElementById("dialog");

async function copy(text) {
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(text);
  } else {
    // Browsers withhold the clipboard API from pages served over plain HTTP.
    const holder = element("textarea", { class: "sr-only" }, text);
    toasts.append(holder);
    holder.select();
    document.execCommand("copy");
  }
  toast("Copied");
}

on("click", "[data-copy]", (button) => copy(button.dataset.copy));
on("click", "[data-copy-link]", (button) => copy(new URL(button.dataset.copyLink, location).href));
on("click", "[data-open]", (button) => document.querySelector(button.dataset.open).showModal());
// As an entry in the history, it would be a step back that leads nowhere.
on("click", ".skip-link", (link, event) => {
  event.preventDefault();
  document.getElementById("main").focus();
});
on("click", "[data-close]", (button) => button.closest("dialog").close());

on("click", "tr:has(.row-link)", (row, event) => {
  if (event.target.closest("a, button, input, label, summary") || String(getSelection())) return;
  const link = row.querySelector(".row-link");
  if (isPlainClick(event)) link.click();
  else open(link.href);
});

// The JSON stays text from end to end: parsing it here would round large integers.
async function rawOf(viewer) {
  const raw = viewer.querySelector(".raw");
  const source = viewer.querySelector("[data-raw]").dataset.raw;
  if (source && !raw.textContent) {
    const address = new URL(source, location);
    address.searchParams.set("view", "json");
    const response = await fetch(address);
    if (!response.ok) {
      toast("This value could not be loaded. Its run may have been deleted.", "failed");
      return null;
    }
    raw.textContent = await response.text();
  }
  return raw;
}

on("click", "[data-raw]", async (button) => {
  const viewer = button.closest(".value");
  const raw = await rawOf(viewer);
  if (!raw) return;
  raw.hidden = !raw.hidden;
  viewer.querySelector(".tree").hidden = !raw.hidden;
  button.ariaPressed = !raw.hidden;
});

on("click", "[data-copy-raw]", async (button) => {
  const raw = await rawOf(button.closest(".value"));
  if (raw) copy(raw.textContent);
});

each("#dialog > *", () => dialog.open || dialog.showModal());
dialog.addEventListener("close", () => dialog.open || dialog.replaceChildren());

// A modal dialog covers the page, so messages move inside it while it is open.
each(".toast", (message) => {
  const host = document.querySelector("dialog:modal") ?? document.body;
  if (toasts.parentNode !== host) host.append(toasts);
  setTimeout(() => message.remove(), message.matches(".failed") ? 8000 : 2000);
});
new MutationObserver(() => toasts.isConnected || document.body.append(toasts)).observe(dialog, { childList: true });

each("[data-graph]", async (frame) => (await import("./graph.js")).show(frame));
