// Controls that each stand for one place in the spec.

import { element, prose } from "../dom.js";
import { distinct } from "./catalogue.js";
import { orUnset } from "./draft.js";
import { pick } from "./picker.js";
import { slot } from "./slots.js";
import { iconButton, press, row } from "./view.js";

const MOST_STOPS = 6; // of the Tab key among chips; a longer list is changed in its picker
const MOST_CHIPS = 24; // beyond these, a list shows the rest in its picker

/** What is no number, or too large for JavaScript, goes to the server as typed. */
export function asNumber(text) {
  const number = Number(text);
  const isExact =
    Number.isFinite(number) && (!/^[-+]?\d+$/.test(text) || Number.isSafeInteger(number));
  return text && isExact ? number : text;
}

/** A control under its label, with its help and its mistakes. */
export const labelled = (path, { label, help }, control) =>
  slot([path], [element("b", {}, label), control, help && element("small", {}, prose(help))], {
    class: "field",
    role: "group",
    "aria-label": label,
  });

export function textInput(form, path, { label, parse = orUnset, tag = "input", ...attributes }) {
  const input = ({ target }) => form.note(path, parse(target.value.trim()));
  const plain = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  const node = element(tag, {
    class: "setup-value",
    "aria-label": label,
    input,
    ...plain,
    ...attributes,
  });
  node.value = form.draft.get(...path) ?? "";
  return node;
}

export const textField = (form, path, { help, ...options }) =>
  labelled(path, { label: options.label, help }, textInput(form, path, options));

export const numberField = (form, path, options) =>
  textField(form, path, { ...options, parse: (text) => (text ? asNumber(text) : undefined) });

/** `choices` are `[value, text]`. A value that is none of them is shown as it is. */
export function select(label, choices, current, onChange) {
  const all = choices.some(([value]) => value === current)
    ? choices
    : [...choices, [current, String(current)]];
  const change = ({ target }) => onChange(all[target.selectedIndex][0]);
  const options = all.map(([value, text]) =>
    element("option", { selected: value === current }, text),
  );
  return element("select", { class: "setup-value", "aria-label": label, change }, options);
}

export const selectField = (form, path, options, choices) =>
  labelled(
    path,
    options,
    select(options.label, choices, form.draft.get(...path), (value) => form.change(path, value)),
  );

/** For all sites, or one. The values are where their keys stand in the spec. */
export function siteSelect(form, label, site, onChange, textOf = (name) => name) {
  const names = distinct([
    ...Object.keys(form.draft.get("at") ?? {}),
    ...form.sites.map(({ name }) => name),
  ]);
  return select(
    label,
    [[undefined, "All sites"], ...names.map((name) => [name, textOf(name)])],
    site,
    onChange,
  );
}

export const scopeOf = (site) => (site === undefined ? [] : ["at", site]);

export function columnName(form, name) {
  const isUnknown = form.catalogue.isUnknown(name);
  return element(
    "span",
    { class: isUnknown ? "setup-name setup-unknown" : "setup-name" },
    name === "*" ? "All other columns" : String(name),
    isUnknown && element("small", {}, " (no site has it)"),
  );
}

export const pickColumn = async (form, title) =>
  (await pick({ title, options: form.catalogue.options }))?.[0];

export function columnButton(form, label, name, onPick) {
  async function click() {
    const picked = await pickColumn(form, label);
    if (picked !== undefined) onPick(picked);
  }
  const text =
    name === undefined
      ? element("span", { class: "faint" }, "Pick a column")
      : columnName(form, name);
  return press(text, click, `${label}: ${name ?? "pick a column"}`, { class: "setup-choice" });
}

export function columnField(form, path, options) {
  const name = form.draft.get(...path);
  const control = element(
    "div",
    { class: "setup-line" },
    columnButton(form, options.label, name, (picked) => form.change(path, picked)),
    name !== undefined &&
      iconButton("×", `Clear: ${options.label}`, () => form.change(path, undefined)),
  );
  return labelled(path, options, control);
}

/**
 * A list as chips, with a picker. They are columns, unless `values` gives what else to offer.
 * In an `ordered` one, each chip can move forward.
 */
export function chips(form, list, { label, onChange, values, options, ordered }) {
  async function choose() {
    const offered = options?.() ?? values?.().map((value) => ({ value })) ?? form.catalogue.options;
    const picked = await pick({
      title: label,
      options: offered,
      chosen: list,
      many: true,
      typed: values ? "first" : "last",
    });
    if (picked) onChange(picked);
  }
  const chip = (item, at) =>
    element(
      "span",
      { class: "setup-chip" },
      ordered &&
        at > 0 &&
        iconButton("‹", `Move ${item} earlier`, () =>
          onChange(list.toSpliced(at - 1, 2, item, list[at - 1])),
        ),
      values ? element("span", { class: "setup-name" }, String(item)) : columnName(form, item),
      iconButton("×", `Remove ${item} from: ${label}`, () => onChange(list.toSpliced(at, 1)), {
        tabindex: list.length > MOST_STOPS && -1,
      }),
    );
  const shown = ordered ? list : list.slice(0, MOST_CHIPS);
  const text = list.length > shown.length ? `${list.length - shown.length} more…` : "Pick…";
  return element(
    "div",
    { class: "setup-chips" },
    shown.map(chip),
    press(text, choose, `${text} ${label}`),
  );
}

export function chipsField(form, path, options) {
  const onChange = (list) => form.change(path, orUnset(list));
  return labelled(
    path,
    options,
    chips(form, form.draft.get(...path) ?? [], { onChange, ...options }),
  );
}

/** The [cause, effect] pairs of a key. `noun` names one of them. */
export function edges(form, key, noun, ...buttons) {
  const pairs = form.draft.get(key) ?? [];
  async function add() {
    const cause = await pickColumn(form, `Cause of the ${noun}`);
    if (cause === undefined) return;
    const options = form.catalogue.options.filter(({ value }) => value !== cause);
    const effects = await pick({ title: `From ${cause} to`, options, many: true });
    const fresh = (effects ?? []).filter(
      (effect) => !pairs.some(([a, b]) => a === cause && b === effect),
    );
    if (fresh.length) form.change([key], [...pairs, ...fresh.map((effect) => [cause, effect])]);
  }
  const end = (role, at, side) =>
    columnButton(form, `${role} of ${noun} ${at + 1}`, pairs[at][side], (name) =>
      form.change([key, at, side], name),
    );
  const line = (_, at) =>
    element(
      "li",
      { class: "setup-line" },
      end("Cause", at, 0),
      "→",
      end("Effect", at, 1),
      iconButton("×", `Remove ${noun} ${at + 1}`, () =>
        form.change([key], orUnset(pairs.toSpliced(at, 1))),
      ),
    );
  return [
    pairs.length > 0 && element("ul", { class: "setup-edges" }, pairs.map(line)),
    row(press(`Add a ${noun}`, add), buttons),
  ];
}
