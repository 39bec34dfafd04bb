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
 * Resolves to the picked values, in the order of picking, or to null if cancelled.
 *
 * `options` are `{value, label, note}`. `typed` says where a text that is no option is offered:
 * "last", "first" (for codes, where 9 is not the start of 99) or "never".
 */
export async function pick({ title, options, chosen = [], many = false, typed = "last" }) {
  let picked = many ? [...chosen] : [];
  let shown = [];
  let anchor = 0; // where a range begins that Shift ends
  const labelOf = (option) => String(option.label ?? option.value);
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
  });
  const results = element("div", { class: "setup-results" });
  const tally = element("span", { class: "faint push", role: "status" });

  function offered() {
    const text = search.value.trim();
    const extra = without(
      distinct([...chosen, ...picked]),
      options.map(({ value }) => value),
    );
    const found = matching([...extra.map((value) => ({ value })), ...options], text, labelOf);
    if (!text || typed === "never" || isAmong(text, found.map(labelOf))) return found;
    const own = {
      value: typed === "first" ? asLabel(text) : text,
      note: "as typed",
      isTyped: true,
    };
    return typed === "first" ? [own, ...found] : [...found, own];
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
      mark(
        shown.slice(first, last + 1).map(({ value }) => value),
        target.checked,
      );
    }
    const box = element("input", { type: "checkbox", click });
    return element("li", {}, element("label", { class: "setup-option" }, box, name, " ", note));
  }

  function list() {
    shown = offered();
    anchor = 0;
    put(results, shown.length > 0 && longList(title, shown.map(line)));
    if (many) mark([], true);
  }

  function keydown(event) {
    if (event.isComposing) return;
    if (event.key === "ArrowDown") results.querySelector("input, button")?.focus();
    else if (event.key !== "Enter" || (many && !search.value.trim())) return;
    else if (shown.length && search.value.trim()) {
      mark([shown[0].value], true);
      search.value = "";
      list();
    }
    event.preventDefault();
  }

  const listed = () => shown.filter(({ isTyped }) => !isTyped).map(({ value }) => value);
  const bulk = element(
    "div",
    { class: "row" },
    options.length > 2 && [
      press("Pick all shown", () => mark(listed(), true)),
      press("Drop all shown", () => mark(listed(), false)),
    ],
    tally,
  );
  list();
  const body = element("div", { class: "setup-picker" }, search, many && bulk, results);
  if (!(await dialog({ title, body, confirm: many && "Done" }))) return null;
  // What was typed, and matches nothing, is meant even without Enter.
  return many && shown.length === 1 && shown[0].isTyped ? [...picked, shown[0].value] : picked;
}
