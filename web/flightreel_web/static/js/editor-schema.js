// What a JSON Schema offers for one value: the types that it may take, and a blank of each.

import { key, number, parse, typeOf } from "./editor-json.js";

const CAPTIONS = { string: "text", number: "number", integer: "integer", boolean: "yes or no", object: "object", array: "list", null: "null" };
const ANYTHING = ["string", "number", "boolean", "object", "array", "null"].map((type) => ({ type }));
const DEEPEST_BLANK = 8;

export const literal = (value) => parse(JSON.stringify(value));
export const tagOf = (value) => (typeOf(value) === "object" && typeof value.$type === "string" ? value.$type : undefined);
export const className = (tag) => tag.split(":").at(-1);
export const caption = (option) => option.title ?? (option.enum ? "choice" : CAPTIONS[option.type]);

function declared(schema, root) {
  const own = schema?.$ref ? root.$defs?.[schema.$ref.split("/").at(-1)] : schema;
  const union = own?.anyOf ?? own?.oneOf;
  if (union) return union.flatMap((option) => declared(option, root));
  return own?.enum || Object.hasOwn(CAPTIONS, own?.type) ? [own] : ANYTHING;
}

function fits(option, value) {
  if (option.enum) return option.enum.some((choice) => literal(choice) === value);
  if (option.type === "integer" && tagOf(value) === "int") return true;
  if (typeOf(value) !== (option.type === "integer" ? "number" : option.type)) return false;
  return !option.properties || option.properties.$type?.const === tagOf(value);
}

/** A value that fits none of the declared types, such as a masked one, adds its own. */
export function choices(schema, root, value) {
  const options = declared(schema, root);
  const fitting = options.find((option) => fits(option, value));
  if (fitting) return { options, chosen: fitting };
  const chosen = { type: typeOf(value), title: tagOf(value) && className(tagOf(value)) };
  return { options: [chosen, ...options], chosen };
}

export function blank(schema, root, depth = 0) {
  if (schema?.default !== undefined) return literal(schema.default);
  const [option] = declared(schema, root);
  if (option.enum) return literal(option.enum[0]);
  if (depth > DEEPEST_BLANK) return null;
  if (option.type === "array") return (option.prefixItems ?? []).map((item) => blank(item, root, depth + 1));
  if (option.type === "object") {
    return Object.fromEntries((option.required ?? []).map((name) => [key(name), blank(option.properties?.[name], root, depth + 1)]));
  }
  return { string: "", boolean: false, null: null, number: number(0), integer: number(0) }[option.type];
}
