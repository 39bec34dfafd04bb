// The form for a new run, built from the OpenAPI schema of the run spec.

import { read, readSites } from "./api.js";
import { action, badge, element, field, put } from "./dom.js";

const PROMINENT = ["name", "analysis", "strategy"];
const EXAMPLES = {
  tiers: '[["age", "sex"], ["lactate"], ["died"]]',
  forbidden: '[["died", "age"]]',
  required: '[["age", "died"]]',
  exclude: '["ward"]',
  columns: '{"stage": {"kind": "ordinal", "levels": ["I", "II", "III"]}}',
  "true-edges": '[["X0", "X1"]]',
};

/** An input for one key. `json()` is its value as JSON text, or nothing if left alone. */
function control(key, schema) {
  const kinds = (schema.anyOf ?? [schema]).filter((kind) => kind.type !== "null");
  const choicesOf = (kind) => kind.enum ?? (kind.type === "boolean" ? [false, true] : null);
  const preset = schema.default ?? "";
  const isText = kinds.some((kind) => kind.type === "string");
  let input;
  if (kinds.every(choicesOf)) {
    const choices = [...new Set([preset, ...kinds.flatMap(choicesOf)])];
    const option = (choice) =>
      element("option", { value: choice === preset ? "" : String(choice) }, String(choice));
    input = element("select", { name: key }, choices.map(option));
  } else {
    const placeholder = EXAMPLES[key] ?? (typeof preset === "object" ? "JSON" : String(preset));
    input = element("input", { name: key, placeholder, autocomplete: "off" });
  }
  function json() {
    const text = input.value.trim();
    if (!text) return null;
    if (isText && kinds.length === 1) return JSON.stringify(text);
    try {
      JSON.parse(text);
      return text; // as typed, since JavaScript would round a large seed
    } catch {
      if (isText) return JSON.stringify(text);
      throw new Error(`key '${key}': ${text} is neither a number nor JSON`);
    }
  }
  return { key, schema, input, json, node: field(key, input, schema.description) };
}

const randomKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export async function showForm({ main, signal }) {
  const document = await (await fetch("openapi.json", { signal })).json();
  const { sites: _, ...keys } = document.components.schemas.RunSpec.properties;
  const controls = Object.entries(keys).map(([key, schema]) => control(key, schema));
  function chosen(name) {
    const { input, schema } = controls.find(({ key }) => key === name);
    return input.value || schema.default;
  }
  const sites = (await readSites(signal)).map((site) => ({
    ...site,
    box: element("input", { type: "checkbox", checked: true }),
  }));
  let idempotencyKey;

  function changed() {
    idempotencyKey = randomKey();
    for (const { node, schema } of controls) {
      const used = schema["x-analyses"].includes(chosen("analysis"));
      node.hidden = !(used && schema["x-strategies"].includes(chosen("strategy")));
    }
  }

  async function submit() {
    const given = controls.filter(({ node }) => !node.hidden).map((c) => [c.key, c.json()]);
    const asked = sites.filter(({ box }) => box.checked).map(({ name }) => name);
    if (!asked.length) throw new Error("Choose at least one site.");
    if (asked.length < sites.length) given.push(["sites", JSON.stringify(asked)]);
    const body = `{${given.filter(([, json]) => json).map(([key, json]) => `"${key}": ${json}`)}}`;
    const headers = { "Idempotency-Key": idempotencyKey };
    location.hash = `#/runs/${(await read("runs", { method: "POST", body, headers })).id}`;
  }

  const fields = (prominent) =>
    element(
      "div",
      { class: "fields" },
      controls.filter(({ key }) => PROMINENT.includes(key) === prominent).map(({ node }) => node),
    );
  const choice = ({ box, name, online }) =>
    element("label", {}, box, ` ${name} `, !online && badge("offline"));
  changed();
  put(
    main,
    element("h1", {}, "New run"),
    element(
      "form",
      { submit: action(submit), input: changed },
      fields(true),
      element("fieldset", { class: "row" }, element("legend", {}, "Sites"), sites.map(choice)),
      element("details", {}, element("summary", {}, "Knowledge and other keys"), fields(false)),
      element("button", { class: "primary" }, "Start the run"),
    ),
  );
}
