// A run's warnings. Their remedies name keys of the spec, which the form sets by picking.

import { bullets, element, link, prose } from "../dom.js";
import { counted } from "./words.js";

/** The form's parts, and the keys that warnings name in each. */
export const FORM_PARTS = {
  Columns: "include exclude columns at missing map cuts levels kind factor from".split(" "),
  "Patients and values": ["where", "derive"],
  "Order in time": ["tiers"],
  "What is known": ["no-causes", "randomised"],
};

function formPart(parts) {
  const partOf = (key) => Object.keys(FORM_PARTS).find((part) => FORM_PARTS[part].includes(key));
  return parts
    .filter((part) => part instanceof Element)
    .map((code) => partOf(code.textContent.split(/[. ]/)[0]))
    .find(Boolean);
}

function warning(text, run, me) {
  const parts = prose(text);
  const part = me.role !== "viewer" && formPart(parts);
  const copy = link(`#/new?from=${run.id}`, "Copy the run");
  return [parts, part && element("small", {}, copy, `, and pick this under “${part}”.`)];
}

export const warningsSection = (texts, run, me) =>
  texts.length > 0 &&
  element(
    "section",
    { class: "warnings" },
    element("h2", {}, counted(texts.length, "warning")),
    bullets(texts.map((text) => warning(text, run, me))),
  );
