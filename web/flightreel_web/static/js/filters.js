// The filter bar. Its state lives in the URL, and changing it replaces #results.

import htmx from "../vendor/htmx/htmx.js";
import { latestOnly, onTyped } from "./dom.js";
import { isUtc, zone } from "./times.js";

const form = document.getElementById("filters");
const search = form.elements.q;
const moments = [...form.querySelectorAll("[type=datetime-local]")];
const fetchResults = latestOnly();

// A datetime-local input has no zone, so each holds its instant in data-instant.
function showMoments() {
  for (const input of moments.filter(({ dataset }) => dataset.instant)) {
    const date = new Date(input.dataset.instant);
    input.value = new Date(date - (isUtc() ? 0 : date.getTimezoneOffset() * 60_000)).toISOString().slice(0, 19);
  }
  for (const label of form.querySelectorAll("[data-zone]")) label.textContent = zone();
}

function address() {
  const query = new URLSearchParams();
  for (const [name, value] of new FormData(form)) {
    const given = form.elements[name].dataset?.instant ?? value.trim();
    if (given && !(name === "range" && given === "custom")) query.append(name, given);
  }
  return location.pathname + (query.size ? `?${query}`.replaceAll("%3A", ":") : "");
}

// Runs, Failures and Nodes are three views of the same runs.
function carryFilters() {
  const query = new URLSearchParams(location.search);
  query.delete("cursor");
  if (form.elements.status) for (const link of document.querySelectorAll("[data-takes-filters]")) link.search = query;
}

async function apply(remember) {
  const target = address();
  const html = await fetchResults(target);
  if (html === null) return;
  if (target !== location.pathname + location.search) history[remember](null, "", target);
  carryFilters();
  const results = document.getElementById("results");
  results.innerHTML = html;
  htmx.process(results);
}

form.addEventListener("change", ({ target }) => {
  if (moments.includes(target)) {
    target.dataset.instant = target.value && new Date(target.value + (isUtc() ? "Z" : "")).toISOString();
    form.elements.range.value = "custom";
  } else if (target.name === "range" && target.value === "custom") {
    form.querySelector("[popovertarget]").click();
  } else if (target !== search && !target.closest("[popover]")) {
    if (target.name === "range") for (const input of moments) input.value = input.dataset.instant = "";
    apply("pushState");
  }
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  form.querySelector(":popover-open")?.hidePopover();
  apply("pushState");
});

// The first letter is a step that Back undoes; the following ones refine it.
if (search) onTyped(search, () => apply(new URLSearchParams(location.search).has("q") ? "replaceState" : "pushState"));

addEventListener("popstate", () => location.reload());
document.addEventListener("preferences", showMoments);
form.reset();
carryFilters();
showMoments();
