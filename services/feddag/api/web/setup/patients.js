// Who is eligible, which codes mean a missing cell, and the columns that formulas make.

import { element, field, prose } from "../dom.js";
import { distinct, isAmong } from "./catalogue.js";
import { USUAL_CODES } from "./column.js";
import { chipsField, pickColumn, scopeOf, select, siteSelect, textInput } from "./controls.js";
import { orUnset } from "./draft.js";
import { slot } from "./slots.js";
import { card, dialog, fold, iconButton, press, redraw, row } from "./view.js";

const ORDERS = [
  [">=", "is at least"],
  [">", "is above"],
  ["<=", "is at most"],
  ["<", "is below"],
];
const CHOICES = [
  ["in", "is one of"],
  ["not in", "is none of"],
];
const EQUALS = [
  ["==", "is"],
  ["!=", "is not"],
];
const GAPS = [
  ["is not missing", "is recorded"],
  ["is missing", "is missing"],
];

/** A name and a constant, as conditions and formulas must write them. */
const spelt = (name) => (/^[\p{L}_][\p{L}\p{N}_.]*$/u.test(name) ? name : `\`${name}\``);
const constant = (text) =>
  /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(text)
    ? text
    : text.includes("'")
      ? `"${text}"`
      : `'${text}'`;

const atSite = (scope) =>
  scope.length > 0 && element("span", { class: "setup-tag" }, `at ${scope[1]}`);

async function addCondition(form) {
  const column = await pickColumn(form, "Column of the condition");
  if (column === undefined) return;
  const levels = form.catalogue.levels(column).map(String);
  // Words have an order only if their levels are declared.
  const hasOrder = levels.every(isFinite) || form.catalogue.declared(column, "levels").length;
  // Only common levels are listed, so a rare one must be typed.
  const tests = levels.length
    ? [...CHOICES, ...(hasOrder ? ORDERS : []), ...EQUALS, ...GAPS]
    : [...ORDERS, ...EQUALS, ...GAPS];
  let [[test]] = tests;
  let site;
  const value = element("input", { required: true, autocomplete: "off", autofocus: true });
  const boxes = levels.map(() => element("input", { type: "checkbox", change: demandOne }));
  function demandOne() {
    boxes[0]?.setCustomValidity(
      boxes.some(({ checked }) => checked) ? "" : "Pick at least one level.",
    );
  }
  const isIn = (group) => group.some(([own]) => own === test);
  const operand = element("div");
  function chooseTest(chosen) {
    test = chosen;
    const ticks = boxes.map((box, at) =>
      element("label", { class: "setup-option" }, box, levels[at]),
    );
    redraw(
      operand,
      isIn(CHOICES)
        ? ticks
        : !isIn(GAPS) && field("Value", value, "A number, a word, or a date such as 2020-03-01."),
    );
  }
  chooseTest(test);
  demandOne();
  const body = [
    field(column, select("Test", tests, test, chooseTest)),
    operand,
    field(
      "Where it applies",
      siteSelect(form, "Where it applies", site, (chosen) => (site = chosen)),
    ),
  ];
  if (!(await dialog({ title: "Eligible patients", body, confirm: "Add" }))) return;
  const ticked = levels.filter((_, at) => boxes[at].checked).map(constant);
  const rest = isIn(CHOICES)
    ? ` [${ticked.join(", ")}]`
    : isIn(GAPS)
      ? ""
      : ` ${constant(value.value.trim())}`;
  const path = [...scopeOf(site), "where"];
  form.change(path, [...(form.draft.get(...path) ?? []), `${spelt(column)} ${test}${rest}`]);
}

async function addFormula(form) {
  let site;
  const typed = {
    required: true,
    pattern: ".*\\S.*",
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
  };
  const name = element("input", { ...typed, input: demandNew });
  const formula = element("input", typed);
  const taken = () => Object.keys(form.draft.get(...scopeOf(site), "derive") ?? {});
  function demandNew() {
    name.setCustomValidity(isAmong(name.value, taken()) ? "A formula has this name already." : "");
  }
  function chooseSite(chosen) {
    site = chosen;
    demandNew();
  }
  async function insert() {
    const column = await pickColumn(form, "Column to insert");
    if (column !== undefined)
      formula.setRangeText(spelt(column), formula.selectionStart, formula.selectionEnd, "end");
    formula.focus();
  }
  const body = [
    field("Name", name),
    field("Formula", formula, prose("Columns, numbers, `+ - * / **`, `log`, `sqrt` and `abs`.")),
    row(press("Insert a column", insert)),
    field("Where it applies", siteSelect(form, "Where it applies", site, chooseSite)),
  ];
  if (!(await dialog({ title: "Derived column", body, confirm: "Add" }))) return;
  const [derived, included] = [name.value.trim(), form.draft.get("include")];
  if (included) form.note(["include"], distinct([...included, derived]));
  form.change([...scopeOf(site), "derive", derived], formula.value.trim());
}

/** A condition or a formula as text that can be changed in place. */
function expression(form, scope, path, label, before, remove) {
  const named = scope.length ? `${label} at ${scope[1]}` : label;
  const input = textInput(form, path, { label: named, parse: String });
  const line = element(
    "div",
    { class: "setup-line setup-code" },
    atSite(scope),
    before,
    input,
    iconButton("×", `Remove: ${named}`, remove),
  );
  return slot([path], line);
}

function conditions(form, scope) {
  const path = [...scope, "where"];
  const remove = (at) => () => form.change(path, orUnset(form.draft.get(...path).toSpliced(at, 1)));
  return (form.draft.get(...path) ?? []).map((_, at) =>
    expression(form, scope, [...path, at], `Condition ${at + 1}`, null, remove(at)),
  );
}

const formulas = (form, scope) =>
  Object.keys(form.draft.get(...scope, "derive") ?? {}).map((name) => {
    const path = [...scope, "derive", name];
    const before = element("span", { class: "setup-name" }, `${name} =`);
    return expression(form, scope, path, `Formula of ${name}`, before, () =>
      form.change(path, undefined),
    );
  });

function siteCodes(form) {
  const { draft, scratch } = form;
  const sites = draft.scopes.slice(1).map(([, site]) => site);
  const shown = new Set([
    ...sites.filter((site) => draft.get("at", site, "missing")),
    scratch.codesAt,
  ]);
  shown.delete(undefined);
  function show(site) {
    scratch.codesAt = site;
    form.draw();
  }
  return fold(
    "Missing codes of one site",
    shown.size,
    field("Site", siteSelect(form, "Site with its own codes", scratch.codesAt, show)),
    [...shown].map((site) =>
      chipsField(form, ["at", site, "missing"], {
        label: `Codes at ${site}`,
        values: () => USUAL_CODES,
      }),
    ),
  );
}

/** The keys under `at` of a site that is not registered, which no other control can remove. */
function strangers(form) {
  const known = form.sites.map(({ name }) => name);
  return form.draft.scopes
    .filter(([, site]) => site !== undefined && !isAmong(site, known))
    .map((scope) =>
      slot(
        [scope],
        row(
          press(`Remove all that is said of the site ${scope[1]}`, () =>
            form.change(scope, undefined),
          ),
        ),
      ),
    );
}

export function patientsPart(form) {
  const { scopes } = form.draft;
  const group = (key, label, help, lines, add) =>
    slot(
      scopes.map((scope) => [...scope, key]),
      [
        element("b", {}, label),
        scopes.map((scope) => lines(form, scope)),
        row(add),
        element("small", {}, help),
      ],
      { class: "field", role: "group", "aria-label": label },
    );
  return card(
    "Patients and values",
    null,
    group(
      "where",
      "Eligibility",
      "A patient counts if all conditions hold. With none, everyone counts.",
      conditions,
      press("Add a condition", () => addCondition(form)),
    ),
    group(
      "derive",
      "Derived columns",
      "Each site computes them, such as a BMI from weight and height.",
      formulas,
      press("Add a derived column", () => addFormula(form)),
    ),
    chipsField(form, ["missing"], {
      label: "Missing codes",
      help: "Values that mean “not recorded” in any column. For one column, edit it above.",
      values: () => USUAL_CODES,
    }),
    siteCodes(form),
    slot([["at"]], strangers(form)),
  );
}
