// Values, variables and changes as elements.

import { element, icon } from "./dom.js";

const MASK = "[flightreel:masked]";
const LONG = 120;

/** Marks that would reorder or hide text are spelled out. */
export const readable = (text) => text.replace(/[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`);

export class Values {
  /** The paths that a person has unfolded. They stay so from line to line. */
  opened = new Set();

  constructor(trace) {
    this.trace = trace;
  }

  text(value) {
    const text = this.trace.previews[value];
    const kind = /^b?['"]/.test(text) ? "text" : /^(-?\d|(True|False|None)$)/.test(text) ? "number" : text[0] === "<" ? "comment" : "plain";
    const parts = readable(text).split(MASK).flatMap((part) => [part, element("span", { class: "badge warn" }, "masked")]);
    return element("span", { class: `shown token-${kind}` }, ...parts.slice(0, -1));
  }

  /** What a line did, in a few words, to stand beside it. */
  remark = (at) => {
    const { previews, moments, changes } = this.trace;
    const moment = moments[at];
    if ("left_out" in moment) return `${moment.left_out.toLocaleString("en")} lines left out`;
    const said = changes[at].slice(0, 4).map(([name, path, , after]) => (after === null ? `${name}${path} is gone` : `${name}${path} = ${previews[after]}`));
    if ("yielded" in moment) said.push(`yields ${previews[moment.yielded]}`);
    if ("returned" in moment && (previews[moment.returned] !== "None" || /^return\b/.test(this.trace.sourceAt(at)))) said.push(`returns ${previews[moment.returned]}`);
    const text = ("raised" in moment ? previews[moment.raised] : said.join(", ")).replaceAll(MASK, "[masked]");
    const characters = [...text];
    return characters.length > LONG ? `${characters.slice(0, LONG).join("")}…` : text;
  };

  change([name, path, before, after]) {
    const side = (value, kind, sign) => value !== null && element("div", { class: `line ${kind}` }, element("span", { class: "sign" }, sign), this.text(value));
    return element("div", { class: "change" }, element("div", { class: "change-path" }, readable(name + path)), side(before, "removed", "−"), side(after, "added", "+"));
  }

  /** `path` is a variable's name and the parts after it. Without `changed`, it has no history to offer. */
  row(path, caption, value, changed) {
    const key = path.join("");
    const container = this.trace.values[value];
    const unfolds = container ? container.items.length > 0 : this.trace.previews[value].length > 40;
    const isChanged = changed?.some((each) => each === key || each.startsWith(`${key}[`) || each.startsWith(`${key}.`));
    const name = changed
      ? element("button", { type: "button", class: "name", "data-history": JSON.stringify(path), "data-focus": `history ${key}`, title: `Every line that changed ${key}` }, readable(caption))
      : element("span", { class: "name" }, readable(caption));
    const toggle = element(unfolds ? "button" : "span", unfolds ? { type: "button", class: "unfold", "aria-label": `Unfold ${key}`, "data-focus": `unfold ${key}` } : { class: "unfold" }, unfolds && icon("chevron-right"));
    const head = element("div", { class: `variable${isChanged ? " changed" : ""}` }, toggle, name, this.text(value), isChanged && element("span", { class: "badge accent" }, "changed"));
    const whole = element("div", {}, head);
    const draw = () => {
      const open = this.opened.has(key);
      toggle.ariaExpanded = open;
      head.classList.toggle("whole", open && !container);
      whole.querySelector(":scope > .members")?.remove();
      if (open && container) whole.append(this.#members(path, value, changed));
    };
    if (unfolds) {
      toggle.onclick = head.children[2].onclick = () => {
        if (String(getSelection())) return;
        if (!this.opened.delete(key)) this.opened.add(key);
        draw();
      };
      draw();
    }
    return whole;
  }

  #members(path, value, changed) {
    const { size, items, last = 0 } = this.trace.values[value];
    const rows = this.trace.members(value).map(([part, caption, item]) => this.row([...path, part], caption, item, changed));
    if (size > items.length) rows.splice(items.length - last, 0, element("p", { class: "muted" }, `${(size - items.length).toLocaleString("en")} more are past the limit`));
    return element("div", { class: "members" }, ...rows);
  }
}
