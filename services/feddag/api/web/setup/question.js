// The analysis, its exposure and outcome, and the sites to ask.

import { badge, element, showTrouble } from "../dom.js";
import { columnField, labelled, textField } from "./controls.js";
import { slot } from "./slots.js";
import { card } from "./view.js";

const ANALYSES = [
  ["discover", "Discover a graph", "What causes what, and how sure is each edge?"],
  ["describe", "Describe the patients", "Table 1, and where the sites differ."],
  ["effect", "Estimate an effect", "How much does one column change another?"],
  ["check", "Check a diagram", "Do the data agree with your own diagram?"],
];

function analyses(form) {
  const option = ([name, title, help]) => {
    const checked = (form.draft.get("analysis") ?? "discover") === name;
    const change = () => form.change(["analysis"], name);
    const radio = element("input", { type: "radio", name: "analysis", checked, change });
    return element(
      "label",
      {},
      radio,
      element("span", {}, element("b", {}, title), element("small", {}, help)),
    );
  };
  const group = { class: "setup-analyses", role: "radiogroup", "aria-label": "Analysis" };
  return slot([["analysis"]], element("div", group, ANALYSES.map(option)));
}

function sites(form) {
  const all = form.sites.map(({ name }) => name);
  const asked = form.draft.get("sites") ?? all;
  function toggle(name, on) {
    const next = on ? [...asked, name] : asked.filter((other) => other !== name);
    const isAll = next.length === all.length && all.every((site) => next.includes(site));
    form.change(["sites"], isAll ? undefined : next);
    form.catalogue.refresh().then(
      () => form.draw(),
      (error) => form.signal.aborted || showTrouble(error),
    );
  }
  const box = ({ name, online }) => {
    const change = ({ target }) => toggle(name, target.checked);
    const input = element("input", { type: "checkbox", checked: asked.includes(name), change });
    const state =
      online === undefined ? badge("failed", "not registered") : !online && badge("offline");
    return element(
      "label",
      {},
      input,
      element("span", { class: "setup-name" }, String(name)),
      state,
    );
  };
  const unknown = asked.filter((name) => !all.includes(name)).map((name) => ({ name }));
  const help = all.length
    ? ""
    : "No site is registered yet. An administrator adds them under Sites.";
  const boxes = element("div", { class: "setup-sites" }, [...form.sites, ...unknown].map(box));
  return labelled(["sites"], { label: "Sites", help }, boxes);
}

export function questionPart(form) {
  const { draft } = form;
  const optional =
    draft.choice("analysis") === "check"
      ? " Optional: with both, the check lists what to adjust for."
      : "";
  const column = (key, label, help) => draft.uses(key) && columnField(form, [key], { label, help });
  return card(
    "Question",
    null,
    analyses(form),
    element(
      "div",
      { class: "fields" },
      column("exposure", "Exposure", "The treatment or risk factor."),
      column("outcome", "Outcome", `What it may act on.${optional}`),
      textField(form, ["name"], {
        label: "Name of the run",
        help: "Optional. It labels the run and its downloads.",
      }),
      column("by", "Groups", "Optional. Results are also given for each level of this column."),
    ),
    sites(form),
  );
}
