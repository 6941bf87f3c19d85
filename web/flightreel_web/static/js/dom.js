// Small helpers that the other modules share. Text only ever enters the page as text.

const SVG = "http://www.w3.org/2000/svg";
export const UNREACHABLE = "The server is not answering. Try again.";

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null && value !== undefined) node.setAttribute(name, value);
  }
  node.append(...children.filter(Boolean));
  return node;
}

export const element = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) => fill(document.createElementNS(SVG, tag), attributes, children);
export const iconUrl = (name) => `${document.documentElement.dataset.icons}#${name}`;
export const icon = (name) => svg("svg", { class: "icon", "aria-hidden": "true" }, svg("use", { href: iconUrl(name) }));

/** Handles an event on any element that matches, now or later. */
export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const match = event.target.closest?.(selector);
    if (match) handle(match, event);
  });
}

/** Calls `start` once for each element that matches, now or when it is swapped in. */
export function each(selector, start) {
  const started = new WeakSet();
  const scan = () => {
    for (const match of document.querySelectorAll(selector)) {
      if (started.has(match)) continue;
      started.add(match);
      start(match);
    }
  };
  new MutationObserver(scan).observe(document.body, { childList: true, subtree: true });
  scan();
}

/** False for a click that asks for a new tab or window. */
export const isPlainClick = (event) => !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);

export function toast(text, tone = "") {
  document.getElementById("toasts").replaceChildren(element("div", { class: `toast ${tone}` }, text));
}

/** Calls `handle` once typing pauses, and never in the middle of composing a character. */
export function onTyped(input, handle) {
  let timer = null;
  const wait = (event) => {
    clearTimeout(timer);
    if (!event.isComposing) timer = setTimeout(handle, 250);
  };
  input.addEventListener("input", wait);
  input.addEventListener("compositionend", wait);
}

/** False for the error page of a proxy. */
export const isOurs = (response) => response.headers.has("Flightreel-Page");

/** What to tell the person about a response that failed. */
export function failureOf(response, text, wasChange = false) {
  if (isOurs(response)) return new DOMParser().parseFromString(text, "text/html").body.textContent;
  const advice = wasChange ? "Reload to see whether this took effect." : "Try again.";
  return `The request failed with status ${response.status}. ${advice}`;
}

/** Headers that ask for a part of a page, and say where to come back to after a sign-in. */
export const asFragment = () => ({ "HX-Request": "true", "HX-Current-URL": location.href });

/** Makes a fetch function whose every call supersedes the one before. It gives null unless it succeeded. */
export function latestOnly() {
  let controller = null;
  return async (address) => {
    controller?.abort();
    controller = new AbortController();
    try {
      const response = await fetch(address, { headers: asFragment(), signal: controller.signal });
      const text = await response.text();
      if (response.headers.has("HX-Redirect")) location.assign(response.headers.get("HX-Redirect"));
      else if (response.ok) return text;
      else toast(failureOf(response, text), "failed");
    } catch (error) {
      if (error.name !== "AbortError") toast(UNREACHABLE, "failed");
    }
    return null;
  };
}
