// What `describe` found amiss between the sites, each with the keys that would mend it.

import { element, prose } from "../dom.js";
import { distinct } from "./catalogue.js";
import { fold, press } from "./view.js";

/** Each value in nested tables, with its path. */
const leaves = (table, path = []) =>
  Object.entries(table).flatMap(([name, value]) =>
    typeof value === "object" && !Array.isArray(value)
      ? leaves(value, [...path, name])
      : [[[...path, name], value]],
  );

function proposal(form, { finding, lines, keys }) {
  const { draft } = form;
  // Missing codes add to those that are there.
  const changes = () =>
    leaves(keys).map(([path, value]) => [
      path,
      path.at(-1) === "missing" && Array.isArray(value)
        ? distinct([...(draft.get(...path) ?? []), ...value])
        : value,
    ]);
  const isApplied = changes().every(
    ([path, value]) => JSON.stringify(draft.get(...path)) === JSON.stringify(value),
  );
  function apply() {
    for (const [path, value] of changes()) form.note(path, value);
    form.draw();
  }
  const text = isApplied ? "Applied" : "Apply the remedy";
  return element(
    "li",
    {},
    element(
      "span",
      {},
      prose(finding),
      lines.map((line) => element("small", {}, element("code", {}, line))),
    ),
    lines.length > 0 &&
      press(
        text,
        apply,
        `${text}: ${finding}`,
        isApplied && { "aria-disabled": "true", class: "small quiet" },
      ),
  );
}

export function proposals(form) {
  const all = form.catalogue.found.proposals;
  return (
    all.length > 0 &&
    fold(
      `Differences between the sites (${all.length})`,
      false,
      element(
        "small",
        {},
        "Ask the site before you apply a remedy: its patients may truly differ.",
      ),
      element(
        "ul",
        { class: "setup-findings" },
        all.map((each) => proposal(form, each)),
      ),
    )
  );
}
