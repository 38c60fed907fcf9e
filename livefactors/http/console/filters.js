// The filters that are set, and the `where` that they make.

import { byId, element, fill } from "./dom.js";
import { catalogueFields } from "./rows.js";

const kinds = new Map(); // of each field met so far: "string", "number" or "boolean"
let filters = [];

export function learnFields(entries) {
  for (const [name, value] of entries.flatMap(catalogueFields)) {
    kinds.set(name, Array.isArray(value) ? "string" : typeof value);
  }
  const options = [...kinds.keys()].sort().map((value) => element("option", { value }));
  fill(byId("known-fields"), options);
}

export function where() {
  const conditions = new Map();
  for (const { field, operator, value } of filters) {
    const before = conditions.get(field) ?? {};
    const takesList = operator === "any" || operator === "not";
    const operand = takesList ? [...(before[operator] ?? []), value] : value;
    conditions.set(field, { ...before, [operator]: operand });
  }
  return conditions.size ? Object.fromEntries(conditions) : undefined;
}

export function watchFilters(onChange) {
  const set = (next) => {
    filters = next;
    const chips = filters.map((filter) => {
      const click = () => {
        set(filters.filter((other) => other !== filter));
        byId("field").focus();
      };
      const attributes = { type: "button", class: "chip set", click };
      const label = { "aria-label": `Remove the filter ${filter.text}` };
      return element("button", { ...attributes, ...label }, `${filter.text} ×`);
    });
    fill(byId("filters"), chips);
    onChange();
  };
  byId("filter").addEventListener("submit", (event) => {
    event.preventDefault();
    const [field, operator, text] = ["field", "operator", "value"].map((id) => byId(id).value);
    const words = [field, byId("operator").selectedOptions[0].text, text];
    const added = { field, operator, value: typed(field, text), text: words.join(" ") };
    byId("value").value = "";
    set([...filters, added]);
  });
}

function typed(field, text) {
  if (kinds.get(field) === "string") return text;
  if (text === "true" || text === "false") return text === "true";
  return Number.isFinite(Number(text)) ? Number(text) : text;
}
