// The source of the functions that ran. Rows are made a block at a time, as they come into view.

import { element } from "./dom.js";
import { readable } from "./lines-values.js";

const BLOCK = 100;
const TOKEN = new RegExp([
  /(?<comment>#.*)/,
  /(?<text>(?:\b[rbfutRBFU]{1,2})?(?:"""[^]*?"""|'''[^]*?'''|"(?:[^"\\\n]|\\[^])*"|'(?:[^'\\\n]|\\[^])*'))/,
  /(?<keyword>\b(?:and|as|assert|async|await|break|class|continue|def|del|elif|else|except|finally|for|from|global|if|import|in|is|lambda|nonlocal|not|or|pass|raise|return|try|while|with|yield)\b)/,
  /(?<number>\b(?:\d[\w.]*|True|False|None)\b)/,
  /(?<name>(?<![.\p{L}\p{N}_])[\p{L}_][\p{L}\p{N}_]*)/u,
].map((part) => part.source).join("|"), "gu");

/** For each line, its pieces as [text, kind]. */
function highlighted(lines) {
  const text = lines.join("\n");
  const rows = [[]];
  const add = (piece, kind) => piece.split("\n").forEach((part, at) => (at ? rows.push([[part, kind]]) : rows.at(-1).push([part, kind])));
  let done = 0;
  for (const found of text.matchAll(TOKEN)) {
    add(text.slice(done, found.index));
    add(found[0], ["comment", "text", "keyword", "number", "name"].find((kind) => found.groups[kind]));
    done = found.index + found[0].length;
  }
  add(text.slice(done));
  return rows;
}

export class Source {
  #blocks = new Map();
  #rows = new Map();
  #marked = [];
  #statements = new Map();

  constructor(frame, trace) {
    this.frame = frame;
    this.trace = trace;
    this.observer = new IntersectionObserver((seen) => seen.forEach(({ target, isIntersecting }) => isIntersecting && target.fill()), { root: frame, rootMargin: "600px" });
    // Inner functions come last, since their lines are theirs and not the enclosing statement's.
    for (const { file, statements } of trace.functions.toSorted((a, b) => a.first - b.first)) {
      for (const statement of statements) {
        for (let line = statement[0]; line <= statement[1]; line++) this.#statements.set(`${file}:${line}`, statement);
      }
    }
    frame.append(element("div", {}, ...trace.files.map((file, number) => this.#file(file, number))));
  }

  #file({ path, source }, file) {
    const section = element("div", {}, element("h2", {}, element("span", {}, readable(path))));
    const stretches = [];
    for (const line of Object.keys(source).map(Number)) {
      if (stretches.at(-1)?.at(-1) === line - 1) stretches.at(-1).push(line);
      else stretches.push([line]);
    }
    for (const lines of stretches) {
      const stretch = section.appendChild(element("div", { class: "stretch" }));
      const pieces = lines.length <= 20 * BLOCK ? highlighted(lines.map((line) => source[line])) : null;
      for (let start = 0; start < lines.length; start += BLOCK) {
        const own = lines.slice(start, start + BLOCK);
        const block = stretch.appendChild(element("div"));
        block.style.minHeight = `${own.length * 1.375}rem`;
        block.fill = () => {
          if (block.firstChild) return;
          const rows = pieces?.slice(start) ?? highlighted(own.map((line) => source[line]));
          block.append(...own.map((line, at) => this.#makeRow(file, line, rows[at])));
        };
        for (const line of own) this.#blocks.set(`${file}:${line}`, block);
        this.observer.observe(block);
      }
    }
    return section;
  }

  #makeRow(file, line, pieces) {
    const first = this.#statements.get(`${file}:${line}`)?.[0];
    const times = first ? this.trace.executions(file, first).length : 0;
    const row = element(
      "div",
      { class: `code-line ${times ? "ran" : first ? "not-run" : ""}`, "data-file": file, "data-line": times ? first : null },
      element("span", { class: "gutter" }, element("span", { class: "times" }, times > 1 && first === line && times.toLocaleString("en") + (this.trace.left_out ? "+" : "×")), String(line)),
      first === line && !times && element("span", { class: "sr-only" }, "did not run: "),
      element("code", {}, ...pieces.map(([text, kind]) => (kind ? element("span", { class: `token-${kind}` }, readable(text)) : readable(text)))),
      element("span", { class: "remark" }),
    );
    this.#rows.set(`${file}:${line}`, row);
    return row;
  }

  #rowsOf(at) {
    const { file } = this.trace.functionAt(at);
    const { line } = this.trace.moments[at];
    const rows = [];
    for (let each = line; each <= (this.#statements.get(`${file}:${line}`)?.[1] ?? line); each++) {
      this.#blocks.get(`${file}:${each}`)?.fill();
      rows.push(this.#rows.get(`${file}:${each}`));
    }
    return rows.filter(Boolean);
  }

  #mark(at, kind, remark = "") {
    const rows = this.#rowsOf(at);
    for (const row of rows) row.classList.add(...kind.split(" "));
    if (remark && rows.length) rows[0].lastChild.textContent = readable(remark);
    this.#marked.push(...rows);
    return rows;
  }

  /** Marks a moment, the lines that called it, and what the lines before it did on the way there. */
  show(at, remarkOn) {
    const { trace } = this;
    for (const row of this.#marked.splice(0)) {
      row.classList.remove("current", "calling", "passed", "raised");
      row.lastChild.textContent = "";
    }
    for (let caller = trace.out(at); caller !== undefined; caller = trace.out(caller)) this.#mark(caller, "calling");
    const own = trace.siblings(at);
    let below = trace.moments[at].line;
    // Of a loop that is over, the last turn; of one that is under way, this turn.
    for (let place = trace.placeInCall[at] - 1, shown = 0; place >= 0 && shown < 60; place--) {
      const { line } = trace.moments[own[place]];
      if (line >= below) continue;
      const loop = trace.functionAt(at).loops.find(([first]) => first === line);
      if (loop && trace.moments[own[place + 1]].line > loop[1] && trace.moments[own[place - 1]]?.line > line) continue;
      this.#mark(own[place], "passed", remarkOn(own[place]));
      below = line;
      shown++;
    }
    const [row] = this.#mark(at, "raised" in trace.moments[at] ? "current raised" : "current", remarkOn(at));
    if (!row) return;
    const top = row.getBoundingClientRect().top - this.frame.getBoundingClientRect().top;
    const height = this.frame.clientHeight;
    if (top < Math.min(80, height / 4) || top > height - Math.min(80, height / 4)) this.frame.scrollTop += top - height * 0.4;
  }
}
