// The keys that few need, with controls made from the API's schema, so that none is out of reach.

import { element, prose } from "../dom.js";
import { columnField, edges, labelled, numberField, selectField, textField } from "./controls.js";
import { slot } from "./slots.js";
import { card, fold, press } from "./view.js";

/** These have controls in the other parts. */
const ELSEWHERE = [
  ...["analysis", "name", "exposure", "outcome", "by", "sites"],
  ...["include", "exclude", "columns", "missing", "where", "derive", "at"],
  ...[
    "tiers",
    "required",
    "forbidden",
    "no-causes",
    "randomised",
    "hidden-causes",
    "dag",
    "adjust",
  ],
];
const GROUPS = {
  Method: ["strategy", "mechanisms", "form", "equal-variance", "stability", "seed", "true-edges"],
  Training: [],
  "Several rows for each patient": [
    "subject-column",
    "time-column",
    "lags",
    "time-step",
    "baselines",
  ],
  Privacy: ["exact", "epsilon", "delta", "secure-aggregation"],
  "Waiting for sites": ["min-sites", "site-timeout", "round-timeout"],
  Others: [],
};
const MOST_SHOWN = 300; // characters of a value that the form cannot take

function groupOf(key, schema) {
  const listed = Object.keys(GROUPS).find((title) => GROUPS[title].includes(key));
  return listed ?? (schema["x-strategies"].includes("search") ? "Others" : "Training");
}

function control(form, key, schema) {
  const words = { label: key, help: schema.description };
  const [{ type, enum: choices }] = form.schema.branches(schema);
  const preset = schema.default ?? null;
  if (key === "true-edges") return labelled([key], words, edges(form, key, "true edge"));
  if (key.endsWith("-column")) return columnField(form, [key], words);
  if (choices || type === "boolean") {
    const others = (choices ?? [true, false]).filter((choice) => choice !== preset);
    const usual = preset === "default" ? preset : `${preset} (default)`;
    const unset = [undefined, preset === null ? "as the preset has it" : usual];
    return selectField(form, [key], words, [
      unset,
      ...others.map((choice) => [choice, String(choice)]),
    ]);
  }
  return (type === "string" ? textField : numberField)(form, [key], {
    ...words,
    placeholder: preset,
  });
}

export function optionsPart(form) {
  const { draft } = form;
  const keys = [...form.schema.keys].filter(([key]) => !ELSEWHERE.includes(key) && draft.uses(key));
  const groups = Map.groupBy(keys, ([key, schema]) => groupOf(key, schema));
  const folded = (title, own) =>
    fold(
      title,
      own.some(([key]) => draft.get(key) !== undefined),
      element(
        "div",
        { class: "fields" },
        own.map(([key, schema]) => control(form, key, schema)),
      ),
    );
  const idle = Object.keys(draft.keys).filter((key) => !draft.uses(key));
  return card(
    "More options",
    "The defaults suit most studies.",
    Object.keys(GROUPS).map((title) => groups.has(title) && folded(title, groups.get(title))),
    idle.length > 0 &&
      element(
        "p",
        { class: "faint" },
        prose(`Kept for another analysis or strategy, and not sent: \`${idle.join("`, `")}\`.`),
      ),
  );
}

/** Keys of a file that are unknown, that name a path, or whose value has the wrong shape. */
export function strayPart(form) {
  const { draft } = form;
  const strays = Object.keys(draft.keys).filter((key) => draft.get(key) === undefined);
  const line = (key) => {
    const text = `${key} = ${JSON.stringify(draft.keys[key])}`;
    const code = element(
      "code",
      {},
      text.length > MOST_SHOWN ? `${text.slice(0, MOST_SHOWN)}…` : text,
    );
    const remove = press("Remove", () => form.change([key], undefined), `Remove ${key}`);
    return slot([[key]], element("div", { class: "setup-line setup-stray" }, code, remove));
  };
  return (
    strays.length > 0 &&
    card(
      "Keys that the form cannot take",
      "Remove them, or mend the file and load it again.",
      strays.map(line),
    )
  );
}
