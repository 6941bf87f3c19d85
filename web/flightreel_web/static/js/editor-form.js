// The editor's form view, on react-jsonschema-form. Each field is given the one type that its value has
// now, so the library never fills in a default or drops a key. The runner is what validates.

import { createContext, createElement as h, Form, getDefaultRegistry, render, useContext, useState } from "../vendor/rjsf/rjsf.js";
import { iconUrl } from "./dom.js";
import { isNumber, key, NUMBER, number, parse, typeOf, unmarked } from "./editor-json.js";
import { blank, caption, choices, className, literal, tagOf } from "./editor-schema.js";

const { SchemaField } = getDefaultRegistry().fields;
const Editing = createContext();
const Item = createContext();
const NO_VALIDATOR = { isValid: () => true, validateFormData: () => ({ errors: [], errorSchema: {} }), rawValidation: () => ({}) };
const LOSSY = ["masked", "opaque", "cut", "cycle"];
let forms = 0;

const icon = (name) => h("svg", { class: "icon", "aria-hidden": true }, h("use", { href: iconUrl(name) }));
const button = (text, onClick) => h("button", { type: "button", class: "button quiet small", onClick }, icon("plus"), text);
const labelOf = (name) => (name === "$value" ? "value" : unmarked(String(name)));

/** The schema that the library sees. A member's own is kept under `own`, for its Field to choose from. */
function concrete(option, value) {
  if (option.enum) return { type: "string", enum: option.enum.map(literal), default: value };
  if (option.type === "array") return { type: "array", items: { own: option.items, positions: option.prefixItems } };
  if (option.type !== "object") return { type: isNumber(value) ? "string" : option.type };
  const declared = new Map(Object.entries(option.properties ?? {}));
  const names = Object.keys(value).filter((name) => name !== "$type" || !tagOf(value));
  const member = (name) => [name, { own: declared.get(unmarked(name)) ?? option.additionalProperties }];
  return { type: "object", properties: Object.fromEntries(names.map(member)), required: option.required?.map(key) };
}

function peek(value) {
  if (Array.isArray(value)) return `${value.length} item${value.length === 1 ? "" : "s"}`;
  const text = Object.entries(value).find(([name, item]) => name !== "$type" && item && typeof item === "string");
  const count = Object.keys(value).length;
  return tagOf(value) && text ? unmarked(text[1]).slice(0, 200) : `${count} field${count === 1 ? "" : "s"}`;
}

function Additions({ option, value, set, root }) {
  const [name, setName] = useState(null);
  if (option.type === "array") {
    return !option.prefixItems && h("div", { class: "row" }, button("Add item", () => set([...value, blank(option.items, root)])));
  }
  const add = (added, schema) => set({ ...value, [key(added)]: value[key(added)] ?? blank(schema, root) });
  const absent = Object.entries(option.properties ?? {}).filter(([own]) => !Object.hasOwn(value, key(own)));
  const naming = h("input", {
    "aria-label": "Name of the new field",
    placeholder: "Name, then Enter",
    ref: (input) => input?.focus(),
    onInput: (event) => setName(event.target.value),
    onKeyDown(event) {
      if (event.key !== "Enter" || event.isComposing) return;
      event.preventDefault();
      setName(null);
      if (name) add(name, option.additionalProperties);
    },
  });
  return h(
    "div",
    { class: "row" },
    absent.map(([own, schema]) => button(own, () => add(own, schema))),
    !option.properties && (name === null ? button("Add field", () => setName("")) : naming),
  );
}

function Field(props) {
  const { root, problem } = useContext(Editing);
  const { formData: value, fieldPathId: { path, $id: id } } = props;
  const removeItem = useContext(Item);
  const schema = props.schema.positions?.[path.at(-1)] ?? props.schema.own;
  const { options, chosen } = choices(schema, root, value);
  const holdsProblem = Boolean(problem) && path.every((part, depth) => part === problem.path[depth]);
  const refused = holdsProblem && path.length === problem.path.length;
  const [open, setOpen] = useState(() => holdsProblem || (path.length < 3 && JSON.stringify(value).length < 250) || (path.length < 2 && value?.length < 12));

  const set = (next) => props.onChange(next, path);
  const label = path.length ? labelOf(path.at(-1)) : "value";
  const tag = tagOf(value);
  // A date, a Decimal or a long integer is text under a tag, and needs only one line.
  const boxed = tag && typeOf(value.$value) === "string" && !LOSSY.includes(tag) && !chosen.properties?.$value?.enum;
  const nested = !boxed && !chosen.enum && ["object", "array"].includes(chosen.type);
  const remove = typeof path.at(-1) === "number" ? removeItem : !props.required && props.onRemoveProperty;
  const uiSchema = { "ui:label": false, "ui:enumNames": chosen.enum?.map(String), "ui:options": { refused } };
  const control = boxed
    ? h(TextWidget, { id, value: value.$value, options: { refused }, onChange: ($value) => set({ ...value, $value }) })
    : h(SchemaField, { ...props, schema: concrete(chosen, value), uiSchema, required: false });
  const pick = (event) => {
    setOpen(true);
    set(blank(options[event.target.selectedIndex], root));
  };
  const tools = h(
    "div",
    { class: "entry-tools" },
    options.length > 1 && h("select", { "aria-label": `Type of ${label}`, onChange: pick }, options.map((option) => h("option", { selected: option === chosen }, caption(option)))),
    remove && h("button", { type: "button", class: "button quiet small square", "aria-label": `Remove ${label}`, onClick: remove }, icon("x")),
  );
  const notes = [
    schema?.description && h("small", { class: "muted" }, schema.description),
    refused && h("small", { class: "form-error", ref: (shown) => shown?.scrollIntoView({ block: "nearest" }) }, problem.message),
  ];
  if (!nested) {
    const shown = chosen.type === "null" ? h("span", { class: "muted" }, "null") : control;
    return h("div", { class: "entry" }, h("label", { for: id }, label), h("div", { class: "entry-value" }, shown, notes), tools);
  }
  const members = h("div", { class: "members" }, notes, control, h(Additions, { option: chosen, value, set, root }));
  if (!path.length) return members;
  const toggle = h(
    "button",
    { type: "button", class: "entry-toggle", "aria-expanded": open, onClick: () => setOpen(!open) },
    icon(open ? "chevron-down" : "chevron-right"),
    h("b", null, label),
    tag && (options.length === 1 || tag !== chosen.properties?.$type?.const) && h("span", { class: `badge ${LOSSY.includes(tag) ? "warn" : ""}` }, className(tag)),
    !open && h("span", { class: "muted truncate" }, peek(value)),
  );
  return h("div", null, h("div", { class: "entry nested" }, toggle, tools), open && members);
}

function TextWidget({ id, value, onChange, options }) {
  const shared = { id, value: unmarked(value), spellcheck: false, "aria-invalid": options.refused };
  if (!isNumber(value)) return h("textarea", { ...shared, rows: 1, onInput: (event) => onChange(event.target.value) });
  return h("input", { ...shared, class: "number", required: true, pattern: NUMBER, title: "A number", onInput: (event) => onChange(number(event.target.value)) });
}

const THEME = {
  fields: { SchemaField: Field },
  widgets: { TextWidget },
  templates: {
    FieldTemplate: ({ children }) => children,
    ObjectFieldTemplate: ({ properties }) => properties.map(({ content }) => content),
    ArrayFieldTemplate: ({ items }) => items,
    ArrayFieldItemTemplate: ({ children, buttonsProps }) => h(Item.Provider, { value: buttonsProps.onRemoveItem }, children),
  },
};

export function mount(host, editor) {
  const root = editor.schema;
  const problem = editor.problem && { ...editor.problem, path: editor.problem.at.map((part) => (typeOf(part) === "string" ? key(part) : part)) };
  const fixed = { ...THEME, schema: { own: root }, validator: NO_VALIDATOR, tagName: "div", idPrefix: `form${++forms}`, idSeparator: "/" };
  const draw = (formData, shown) => {
    const onChange = (change) => {
      editor.changed(change.formData);
      draw(change.formData, null);
    };
    render(h(Editing.Provider, { value: { root, problem: shown } }, h(Form, { ...fixed, formData, onChange }, h("span"))), host);
  };
  draw(parse(editor.text), problem);
  host.querySelector("[aria-invalid=true]")?.focus();
  return { close: () => render(null, host) };
}
