// The editor's text view. It lives in a shadow root, where CodeMirror adopts its style sheets instead
// of adding the <style> element that the Content-Security-Policy forbids.

import * as cm from "../vendor/codemirror/codemirror.js";
import { element } from "./dom.js";

const theme = cm.EditorView.theme({
  "&": { maxHeight: "var(--editor-height)", fontSize: "var(--text-s)" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "1.25rem" },
  ".cm-content": { padding: "8px 0", caretColor: "var(--text)" },
  ".cm-gutters": { border: "none", background: "var(--background)", color: "var(--muted)" },
  ".cm-foldPlaceholder": { border: "none", background: "var(--surface)", color: "var(--muted)" },
  "&.cm-focused .cm-matchingBracket": { background: "var(--selected)" },
  ".refused": { textDecoration: "underline wavy var(--failed)", textUnderlineOffset: "3px" },
  ".reason": { padding: "2px 8px", borderLeft: "2px solid var(--failed)", color: "var(--failed)", fontFamily: "var(--sans)", whiteSpace: "normal" },
});

const colours = cm.HighlightStyle.define([
  { tag: cm.tags.propertyName, color: "var(--tool)" },
  { tag: [cm.tags.number, cm.tags.bool, cm.tags.null], color: "var(--accent)" },
  { tag: cm.tags.punctuation, color: "var(--muted)" },
]);

class Reason extends cm.WidgetType {
  constructor(message) {
    super();
    this.message = message;
  }

  toDOM() {
    return element("div", { class: "reason" }, this.message);
  }
}

function valueAt(text, keys) {
  let node = cm.jsonLanguage.parser.parse(text).topNode.firstChild;
  for (const key of keys) {
    const items = [];
    for (let child = node.firstChild; child; child = child.nextSibling) {
      if (/^\w/.test(child.name)) items.push(child);
    }
    const named = (item) => JSON.parse(text.slice(item.from, item.firstChild.to)) === key;
    node = (node.name === "Array" ? items[key] : items.findLast(named)?.lastChild) ?? node;
  }
  return node;
}

function place(doc, { line, column, at }) {
  if (!line) return valueAt(doc.toString(), at);
  const { from, to, text } = doc.line(Math.min(line, doc.lines));
  return { from: from + [...text].slice(0, column - 1).join("").length, to };
}

/** Marks the place until the next change. */
function marking({ from, to }, message) {
  return cm.StateField.define({
    create({ doc }) {
      const end = doc.lineAt(from).to;
      const marks = [cm.Decoration.widget({ widget: new Reason(message), block: true, side: 1 }).range(end)];
      if (from < Math.min(to, end)) marks.push(cm.Decoration.mark({ class: "refused" }).range(from, Math.min(to, end)));
      return cm.Decoration.set(marks, true);
    },
    update: (marks, change) => (change.docChanged ? cm.Decoration.none : marks),
    provide: (field) => cm.EditorView.decorations.from(field),
  });
}

// Left to replace a selection itself, Chromium adds an inline style, which the policy reports.
const replacing = cm.EditorView.domEventHandlers({
  beforeinput({ inputType, data }, view) {
    if (inputType !== "insertText" || !data || view.state.selection.main.empty) return false;
    view.dispatch(view.state.replaceSelection(data), { userEvent: "input.type", scrollIntoView: true });
    return true;
  },
});

export function mount(host, editor) {
  const root = host.attachShadow({ mode: "open" });
  const view = new cm.EditorView({
    root,
    parent: root,
    doc: editor.text,
    extensions: [
      theme,
      cm.json(),
      cm.syntaxHighlighting(colours),
      cm.lineNumbers(),
      cm.foldGutter(),
      cm.bracketMatching(),
      cm.indentOnInput(),
      cm.history(),
      replacing,
      cm.keymap.of([...cm.defaultKeymap.filter(({ key }) => key !== "Mod-Enter"), ...cm.historyKeymap]),
      cm.EditorView.lineWrapping,
      cm.EditorView.contentAttributes.of({ "aria-label": `${editor.field.ariaLabel} as JSON`, tabindex: "0" }),
      cm.EditorView.updateListener.of(({ docChanged, state }) => docChanged && editor.typed(state.doc.toString())),
    ],
  });
  // The page cannot see into the shadow root, and would take typing for its one-key shortcuts.
  host.addEventListener("keydown", (event) => event.ctrlKey || event.metaKey || event.stopPropagation());
  if (editor.problem) {
    const where = place(view.state.doc, editor.problem);
    const effects = cm.StateEffect.appendConfig.of(marking(where, editor.problem.message));
    view.dispatch({ effects, selection: { anchor: where.from }, scrollIntoView: true });
    view.focus();
  }
  return { close: () => view.destroy() };
}
