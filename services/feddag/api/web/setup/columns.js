// Which columns the run uses, with what the sites hold in each.

import { button, element, link, moment } from "../dom.js";
import { distinct, without } from "./catalogue.js";
import { editColumn } from "./column.js";
import { chipsField, columnName, pickColumn } from "./controls.js";
import { orUnset } from "./draft.js";
import { matching } from "./picker.js";
import { proposals } from "./proposals.js";
import { slot } from "./slots.js";
import { card, longList, press, row } from "./view.js";

const MOST_LEVELS = 5; // that a row names
const MOST_SITES = 3;
const SAID = {
  missing: "missing codes",
  levels: "levels",
  bounds: "bounds",
  event: "event",
  from: "renamed",
  map: "recoded",
  cuts: "classes",
  factor: "converted",
};
const figure = (number) => number.toLocaleString("en", { maximumSignificantDigits: 3 });
const runLink = (id, text) => link(`#/runs/${id}`, text);

/** Where the list comes from, or how to get one. */
function source(form) {
  const { catalogue, draft } = form;
  const { run, found } = catalogue;
  const ask = (text, style) => button(text, () => catalogue.ask(), { class: style });
  const note = (style, ...children) =>
    element("div", { class: `setup-source ${style}`, role: "status" }, children);
  const text = (...children) => element("p", {}, children);
  if (run && !run.finished_at) {
    return note(
      "note",
      text(
        "Reading the columns: ",
        runLink(run.id, `the run is ${run.status}`),
        ". You can go on meanwhile.",
      ),
    );
  }
  if (run) {
    const why = run.error ? ` ${run.error}` : "";
    return note(
      "problem",
      text(
        "The columns were not read: ",
        runLink(run.id, `the run ${run.status === "failed" ? "failed" : "was cancelled"}`),
        ".",
        why,
      ),
      ask("Try again", "small"),
    );
  }
  if (!catalogue.isKnown) {
    const offer =
      "A short run of “describe” asks the sites what they hold, so that you can pick columns. Without it, you type their names.";
    return note("note", text(offer), ask("Read the columns", "primary"));
  }
  const unread = without(draft.get("sites") ?? form.sites.map(({ name }) => name), found.sites);
  return note(
    "faint",
    text(
      "As ",
      runLink(found.run_id, "described"),
      ` on ${moment(found.finished_at)}`,
      unread.length > 0 && `, without ${unread.join(", ")}`,
      !found.as_stored && ", after that run's own choices and recodes",
      ".",
    ),
    ask("Read them again", "small"),
  );
}

function contents({ catalogue }, name) {
  const facts = catalogue.facts(name);
  if (!facts) return catalogue.isDerived(name) ? "derived" : "";
  const { levels, median, q1, q3, missing, sites, left_out: leftOut } = facts;
  const more = levels.length > MOST_LEVELS ? ` and ${levels.length - MOST_LEVELS} more` : "";
  return [
    leftOut && `not described: ${leftOut}`,
    levels.slice(0, MOST_LEVELS).join(", ") + more,
    median !== null &&
      q1 !== null &&
      q3 !== null &&
      `median ${figure(median)} (${figure(q1)} to ${figure(q3)})`,
    missing >= 0.01 && `${Math.round(100 * missing)}% missing`,
    sites.length < catalogue.found.sites.length &&
      (sites.length && sites.length <= MOST_SITES
        ? `only at ${sites.join(", ")}`
        : `at ${sites.length} of ${catalogue.found.sites.length} sites`),
  ]
    .filter(Boolean)
    .join(" · ");
}

/** Change `include` if the draft has one, and else `exclude`. */
function use(form, names, on) {
  const { draft } = form;
  const [included, excluded] = [draft.get("include"), draft.get("exclude") ?? []];
  if (included)
    draft.set(["include"], on ? distinct([...included, ...names]) : without(included, names));
  const left = on
    ? without(excluded, names)
    : included
      ? excluded
      : distinct([...excluded, ...names]);
  form.change(["exclude"], orUnset(left));
}

function useAll(form, on) {
  form.draft.set(["include"], on ? undefined : []);
  form.change(["exclude"], undefined);
}

function columnRow(form, name) {
  const { catalogue, draft } = form;
  const change = ({ target }) => use(form, [name], target.checked);
  const box = element("input", {
    type: "checkbox",
    checked: catalogue.isUsed(name),
    "aria-label": `Use ${name}`,
    change,
  });
  const [label, unit] = ["label", "unit"].map((key) => catalogue.declared(name, key)[0]);
  const said = Object.keys(SAID).filter((key) => catalogue.declared(name, key).length);
  const details = [
    [label, unit && `(${unit})`].filter(Boolean).join(" "),
    catalogue.kind(name),
    contents(form, name),
  ];
  const text = element(
    "span",
    {},
    columnName(form, name),
    said.map((key) => [" ", element("span", { class: "setup-tag" }, SAID[key])]),
    element("small", {}, details.filter(Boolean).join(" · ")),
  );
  return slot(
    draft.scopes.map((scope) => catalogue.place(scope, name)),
    [
      element("label", { class: "setup-option" }, box, text),
      press("Edit", () => editColumn(form, name), `Edit ${name}`),
    ],
    { class: "setup-column" },
    "li",
  );
}

function list(form) {
  const { catalogue, scratch } = form;
  const all = catalogue.columns;
  const shown = matching(all, scratch.search ?? "", (name) => name);
  const isAll = shown.length === all.length;
  function input({ target, isComposing }) {
    scratch.search = target.value;
    if (!isComposing) form.draw();
  }
  const search = {
    "aria-label": "Search the columns",
    placeholder: "Search",
    value: scratch.search,
    autocomplete: "off",
  };
  const bulk = (on) => () => (isAll ? useAll(form, on) : use(form, shown, on));
  return [
    element(
      "div",
      { class: "row setup-tools" },
      element("input", { ...search, input, compositionend: input }),
      press(isAll ? "Use all" : "Use these", bulk(true)),
      press(isAll ? "Use none" : "Leave these out", bulk(false)),
      element(
        "span",
        { class: "faint push" },
        `${all.filter((name) => catalogue.isUsed(name)).length} of ${all.length} used`,
      ),
    ),
    shown.length
      ? longList(
          "Columns",
          shown.map((name) => columnRow(form, name)),
        )
      : element("p", { class: "faint" }, "No column has this in its name."),
  ];
}

export function columnsPart(form) {
  const { catalogue } = form;
  async function declare() {
    const name = await pickColumn(form, "Column to edit");
    if (name !== undefined) editColumn(form, name);
  }
  const typed = element(
    "div",
    { class: "fields" },
    chipsField(form, ["include"], { label: "Use only", help: "All columns, if none is picked." }),
    chipsField(form, ["exclude"], { label: "Leave out" }),
  );
  const body = [
    !catalogue.isKnown && typed,
    catalogue.columns.length > 0 && list(form),
    row(press("Edit a column by name", declare)),
  ];
  return card(
    "Columns",
    null,
    source(form),
    proposals(form),
    slot([["columns"], ...(catalogue.isKnown ? [["include"], ["exclude"]] : [])], body),
  );
}
