// Pointing at a bar puts its figures, and its time in the chosen zone, in the chart's caption.

import { each, element } from "./dom.js";
import { format } from "./times.js";

each("figure.chart", (chart) => {
  const readout = chart.querySelector("[data-readout]");
  const totals = [...readout.childNodes];
  const show = ({ target }) => {
    const { figure, aside, start } = target.closest("a")?.dataset ?? {};
    if (!start) return readout.replaceChildren(...totals);
    const when = format(new Date(start), "auto");
    target.closest("a").ariaLabel = `${figure} ${aside} from ${when}`;
    readout.replaceChildren(element("strong", {}, figure), " ", element("span", { class: "muted small" }, `${aside} from ${when}`));
  };
  for (const type of ["pointerover", "focusin"]) chart.addEventListener(type, show);
  for (const type of ["pointerleave", "focusout"]) chart.addEventListener(type, () => readout.replaceChildren(...totals));
});
