// One event stream per visible page. Each event goes on to the body as `live:<name>`, so a template
// refreshes itself with hx-trigger="live:run from:body".
// `live:quiet` comes after ten seconds without a change.

import { asFragment, element } from "./dom.js";

const EVENTS = ["approvals", "runs", "run", "replay", "quiet"];
const RETRY_MS = 3000;

const indicator = document.getElementById("connection");
let stream = null;
let retry = null;

function showState(state, content) {
  indicator.dataset.state = state;
  if (indicator.textContent !== (content.textContent ?? content)) indicator.firstElementChild.replaceChildren(content);
}

// An EventSource does not tell why it failed. The page is not left unasked, since it may hold an edit.
async function showWhyLost(lost) {
  const response = await fetch(indicator.dataset.url, { headers: asFragment() }).catch(() => null);
  response?.body?.cancel();
  if (stream !== lost && stream.readyState === EventSource.OPEN) return;
  const signIn = response?.headers.get("HX-Redirect");
  showState("lost", signIn ? element("a", { href: signIn }, "Signed out: sign in") : "Connection lost");
}

function disconnect() {
  clearTimeout(retry);
  stream?.close();
}

function connect() {
  disconnect();
  // A browser allows six connections to one host, so hidden tabs give theirs up.
  if (document.hidden) return;
  stream = new EventSource(indicator.dataset.url);
  stream.onopen = () => showState("live", "Live");
  stream.onerror = () => {
    showWhyLost(stream);
    disconnect();
    retry = setTimeout(connect, RETRY_MS);
  };
  for (const name of EVENTS) {
    stream.addEventListener(name, ({ data }) => {
      document.body.dispatchEvent(new CustomEvent(`live:${name}`, { detail: data }));
    });
  }
}

if (indicator) {
  document.body.addEventListener("live:approvals", ({ detail }) => {
    const count = document.getElementById("approvals-count");
    Object.assign(count ?? {}, { textContent: detail, hidden: detail === "0" });
  });
  document.addEventListener("visibilitychange", connect);
  addEventListener("pagehide", disconnect);
  // After every module has run, so that none misses the first events.
  addEventListener("pageshow", connect);
}
