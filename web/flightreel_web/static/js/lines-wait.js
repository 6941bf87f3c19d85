// Moves on when the replay has ended or asks something, and leaves no entry for Back to bounce off.

import { asFragment } from "./dom.js";

async function look() {
  const response = await fetch(location.href, { headers: asFragment() }).catch(() => null);
  const onward = response?.headers.get("HX-Redirect");
  if (onward) location.replace(onward);
}

for (const name of ["replay", "approvals", "quiet"]) document.body.addEventListener(`live:${name}`, look);
