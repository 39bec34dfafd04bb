// A dialog in which to pick from a long list, or to type what the list lacks.

import { element, put } from "../dom.js";
import { distinct, isAmong, nameKey, without } from "./catalogue.js";
import { dialog, longList, press } from "./view.js";

/** A typed code or level, as a number if it is one in its usual spelling. */
export const asLabel = (text) =>
  text && String(Number(text)) === text && isFinite(text) ? Number(text) : text;

/** Those that fit, best first. */
export function matching(items, text, nameOf) {
  const wanted = nameKey(text);
  const rank = (item) => {
    const name = nameKey(nameOf(item));
    return name === wanted ? 0 : name.startsWith(wanted) ? 1 : name.includes(wanted) ? 2 : 3;
  };
  return items.filter((item) => rank(item) < 3).sort((a, b) => rank(a) - rank(b));
}

/**
 * The items of a typed or pasted list, or else the whole text.
 *
 * A name or a number may hold a comma, so a bare one divides only `known` items.
 */
function itemsOf(text, known) {
  const isKnown = (item) => isAmong(item, known);
  const unquoted = (item) => (isKnown(item) ? item : item.replace(/^["'“‘](.+)["'”’]$/, "$1"));
  const split = (at) => text.split(at).map((item) => unquoted(item.trim())).filter(Boolean);
  if (/[\t\n]/.test(text.trim())) return split(/[\t\n]/);
  if (isKnown(text)) return [text.trim()];
  return split(/[,;]/).every(isKnown) ? split(/[,;]/) : split(/[,;]\s/);
}

/**
 * Resolves to the picked values, in the order of picking, or to null if cancelled.
 *
 * `options` are `{value, label, note}`. `typed` says where a text that is no option is offered:
 * "last", "first" (for codes, where 9 is not the start of 99) or "never".
 */
export async function pick({ title, options, chosen = [], many = false, typed = "last" }) {
  let picked = many ? [...chosen] : [];
  let shown = [];
  let meant = []; // what Enter would pick
  let isPending = false; // The text names its values in full, and nothing was ticked since.
  let anchor = 0; // where a range begins that Shift ends
  const labelOf = (option) => String(option.label ?? option.value);
  const valuesOf = (some) => some.map(({ value }) => value);
  const wasChosen = new Set(chosen.map(nameKey));
  const rank = ({ value }) => !wasChosen.has(nameKey(value));
  const chosenFirst = options.toSorted((a, b) => rank(a) - rank(b));
  const hint =
    typed === "never"
      ? "Search"
      : options.length
        ? "Search, or type your own"
        : "Type, then press Enter";
  const search = element("input", {
    "aria-label": "Search",
    placeholder: hint,
    autocomplete: "off",
    autocapitalize: "off",
    input: list,
    keydown,
    paste,
  });
  const results = element("div", { class: "setup-results" });
  const tally = element("span", { class: "faint push", role: "status" });

  /** The option that a text names in full, or else the text itself. */
  function optionFor(text) {
    const value = typed === "first" ? asLabel(text) : text;
    const named = options.find((option) => nameKey(labelOf(option)) === nameKey(text));
    return named ?? { value, note: "as typed", isTyped: true };
  }

  const listIn = (text) => itemsOf(text, options.map(labelOf)).map(optionFor);

  function offered(text) {
    const extra = without(distinct([...chosen, ...picked]), valuesOf(options));
    const found = matching([...extra.map((value) => ({ value })), ...chosenFirst], text, labelOf);
    if (!text || typed === "never" || isAmong(text, found.map(labelOf))) return found;
    return typed === "first" ? [optionFor(text), ...found] : [...found, optionFor(text)];
  }

  function mark(values, on) {
    picked = on ? distinct([...picked, ...values]) : without(picked, values);
    if (!many) return search.form.requestSubmit();
    const keys = new Set(picked.map(nameKey));
    results
      .querySelectorAll("input")
      .forEach((box, at) => (box.checked = keys.has(nameKey(shown[at].value))));
    tally.textContent = `${picked.length} picked`;
  }

  function line(option, at) {
    const name = element("span", { class: "setup-name" }, labelOf(option));
    const note = option.note && element("small", {}, option.note);
    if (!many) {
      const click = () => mark([option.value], true);
      return element(
        "li",
        {},
        element("button", { type: "button", class: "setup-option", click }, name, " ", note),
      );
    }
    function click({ shiftKey, target }) {
      const [first, last] = shiftKey ? [Math.min(anchor, at), Math.max(anchor, at)] : [at, at];
      anchor = at;
      isPending = false;
      mark(valuesOf(shown.slice(first, last + 1)), target.checked);
    }
    const box = element("input", { type: "checkbox", click });
    return element("li", {}, element("label", { class: "setup-option" }, box, name, " ", note));
  }

  function list() {
    const text = search.value.trim();
    const [whole, items] = [offered(text), many && text ? listIn(text) : []];
    const isList = items.length > 1 && whole[0].isTyped;
    meant = isList ? items : whole.slice(0, text ? 1 : 0);
    shown = isList ? [...items, ...whole] : whole;
    isPending = meant.some((option) => isList || isAmong(labelOf(option), [text]));
    anchor = 0;
    put(results, shown.length > 0 && longList(title, shown.map(line)));
    if (many) mark([], true);
  }

  function take(taken) {
    mark(valuesOf(taken), true);
    search.value = "";
    list();
  }

  /** Cells from a spreadsheet, which a field of one line would run together. */
  function paste(event) {
    const text = event.clipboardData.getData("text");
    if (!many || !/[\t\n]/.test(text.trim())) return;
    event.preventDefault();
    take(listIn(text));
  }

  function keydown(event) {
    if (event.isComposing) return;
    if (event.key === "ArrowDown") results.querySelector("input, button")?.focus();
    else if (event.key !== "Enter" || (many && !search.value.trim())) return;
    else if (meant.length) take(meant);
    event.preventDefault();
  }

  const markShown = (on) => () => {
    isPending = false;
    mark(valuesOf(shown.filter(({ isTyped }) => !isTyped)), on);
  };
  const bulk = element(
    "div",
    { class: "row" },
    options.length > 2 && [
      press("Pick all shown", markShown(true)),
      press("Drop all shown", markShown(false)),
    ],
    tally,
  );
  list();
  const body = element("div", { class: "setup-picker" }, search, many && bulk, results);
  if (!(await dialog({ title, body, confirm: many && "Done" }))) return null;
  // What was typed in full is meant even without Enter.
  return many && isPending ? distinct([...picked, ...valuesOf(meant)]) : picked;
}
