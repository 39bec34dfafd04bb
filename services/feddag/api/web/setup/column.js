// The dialog for one column: what it is, and how all sites or one are to read it.

import { element } from "../dom.js";
import { without } from "./catalogue.js";
import {
  asNumber,
  chips,
  chipsField,
  columnField,
  labelled,
  numberField,
  scopeOf,
  select,
  siteSelect,
  textField,
  textInput,
} from "./controls.js";
import { orUnset } from "./draft.js";
import { asLabel, pick } from "./picker.js";
import { slot } from "./slots.js";
import { dialog, fold, iconButton, press, row } from "./view.js";

export const USUAL_CODES = [-99, -9, -1, 0, 9, 99, 999, 9999];
const KINDS = {
  continuous: "Continuous: a measurement",
  binary: "Binary: two levels",
  categorical: "Categorical: levels with no order",
  ordinal: "Ordinal: levels in order",
  count: "Count",
  "time-to-event": "Time to an event",
};
const DISCRETE = ["binary", "categorical", "ordinal"];

function bounds(form, path) {
  const ends = ["Lowest", "Highest"].map((label, at) =>
    element("input", {
      class: "setup-value",
      "aria-label": label,
      placeholder: label,
      value: form.draft.get(...path, at),
      input,
    }),
  );
  function input() {
    const texts = ends.map(({ value }) => value.trim());
    form.note(path, texts.some(Boolean) ? texts.map(asNumber) : undefined);
  }
  const help = "The values that are possible. Differential privacy needs them.";
  return labelled(
    path,
    { label: "Bounds", help },
    element("div", { class: "setup-line" }, ends[0], "to", ends[1]),
  );
}

/** What holds at all sites. */
function facts(form, name, path) {
  const { catalogue, draft } = form;
  const has = (key) => draft.get(...path, key) !== undefined;
  const [found, kind] = [catalogue.facts(name)?.kind, catalogue.kind(name)];
  function setKind(chosen) {
    if (chosen !== "time-to-event") draft.set([...path, "event"], undefined);
    form.change([...path, "kind"], chosen);
  }
  const kinds = [
    [undefined, found ? `From the data: ${found}` : "From the data"],
    ...Object.entries(KINDS),
  ];
  return [
    element(
      "div",
      { class: "setup-pair" },
      textField(form, [...path, "label"], { label: "Label", placeholder: name }),
      textField(form, [...path, "unit"], { label: "Unit" }),
    ),
    labelled(
      [...path, "kind"],
      { label: "Kind" },
      select("Kind", kinds, draft.get(...path, "kind"), setKind),
    ),
    (kind === "time-to-event" || has("event")) &&
      columnField(form, [...path, "event"], {
        label: "Event",
        help: "The column whose last level means that the event was seen.",
      }),
    (!kind || DISCRETE.includes(kind) || has("levels")) &&
      chipsField(form, [...path, "levels"], {
        label: "Levels",
        help: "Optional. Lowest first: an effect is measured against the first, and an outcome's event is the last.",
        values: () => catalogue.levels(name),
        ordered: true,
      }),
    (!DISCRETE.includes(kind) || has("bounds")) && bounds(form, [...path, "bounds"]),
  ];
}

function newValues(form, stored, path) {
  const olds = Object.keys(form.draft.get(...path) ?? {});
  async function add() {
    const options = without([...stored, "(blank)"], olds).map((value) => ({ value }));
    const picked = await pick({ title: "Values to recode", options, many: true, typed: "first" });
    for (const old of without(picked ?? [], olds))
      form.change([...path, String(old)], asLabel(String(old)));
  }
  const line = (old) =>
    element(
      "li",
      { class: "setup-line" },
      element("span", { class: "setup-name" }, old),
      "→",
      textInput(form, [...path, old], { label: `New value for ${old}`, parse: asLabel }),
      iconButton("×", `Keep ${old} as it is`, () => form.change([...path, old], undefined)),
    );
  return labelled(path, { label: "New values", help: "Other values stay as they are." }, [
    olds.length > 0 && element("ul", { class: "setup-edges" }, olds.map(line)),
    row(press("Recode values", add)),
  ]);
}

/** What may differ from site to site. */
function recodes(form, name, path) {
  const { catalogue, draft } = form;
  const stored = catalogue.facts(draft.get(...path, "from") ?? name)?.levels ?? [];
  const cutsAt = [...path, "cuts"];
  const onChange = (cuts) =>
    form.change(
      cutsAt,
      orUnset(
        cuts
          .map(String)
          .map(asNumber)
          .sort((a, b) => a - b),
      ),
    );
  const quartiles = () =>
    ["q1", "median", "q3"].map((key) => catalogue.facts(name)?.[key]).filter((x) => x != null);
  const cuts = { label: "Cut into classes at", help: "A class includes its upper cut." };
  const values = () => [...new Set(quartiles().map((x) => Number(x.toPrecision(2))))];
  return [
    chipsField(form, [...path, "missing"], {
      label: "Codes for “not recorded”",
      values: () => [...stored, ...without(USUAL_CODES, stored)],
    }),
    fold(
      "Recode, convert or rename",
      ["map", "factor", "cuts", "from"].some((key) => catalogue.declared(name, key).length),
      newValues(form, stored, [...path, "map"]),
      numberField(form, [...path, "factor"], {
        label: "Multiply by",
        help: "For another unit: 0.4536 turns pounds into kilograms.",
      }),
      labelled(
        cutsAt,
        cuts,
        chips(form, draft.get(...cutsAt) ?? [], { ...cuts, onChange, values }),
      ),
      columnField(form, [...path, "from"], {
        label: "Name in the file",
        help: "If the column is stored under another name.",
      }),
    ),
  ];
}

export async function editColumn(form, name) {
  const { catalogue, draft } = form;
  let site;
  const placeAt = (own) => catalogue.place(scopeOf(own), name);
  const places = () => draft.scopes.map((scope) => catalogue.place(scope, name));
  // A fact that is said of one site holds for all, so it is edited where it stands.
  const hasFacts = (place) =>
    ["kind", "levels", "bounds", "event", "label", "unit"].some(
      (key) => draft.get(...place, key) !== undefined,
    );
  function chooseSite(chosen) {
    site = chosen;
    form.draw();
  }
  function clear() {
    for (const place of places()) form.change(place, undefined);
  }
  const marked = (own) => (draft.get(...placeAt(own)) ? `${own} (has its own)` : own);
  const body = element("div");
  form.views.set(body, () => [
    slot(places(), facts(form, name, [placeAt(site), ...places()].find(hasFacts) ?? placeAt())),
    element("h3", {}, "How the sites read it"),
    element(
      "div",
      { class: "field" },
      siteSelect(form, "Where these apply", site, chooseSite, marked),
      element(
        "small",
        {},
        "A site's own codes add to those for all sites, and its recodes replace them.",
      ),
    ),
    recodes(form, name, placeAt(site)),
    row(press("Clear all that is said of this column", clear)),
  ]);
  form.draw();
  const closed = dialog({ title: `Column ${name}`, body, confirm: "Done", dismiss: null });
  form.review.draw();
  await closed;
  form.views.delete(body);
  form.draw();
}
