// The panel beside the drawing: a variable's links, or the evidence for one.

import { element, nameOf, press, put, wrappable } from "./elements.js";
import { groupsAround, otherEnd } from "./views.js";
import { KINDS } from "./scene.js";
import { chance, claimOf, effectCommand, figuresOf, sizeOf } from "./wording.js";

const note = (...text) => element("p", { class: "x-note" }, text);
const mayActOn = (exposure, outcome) =>
  exposure !== outcome && outcome.examined !== false && !(outcome.stage.tier && outcome.stage.tier < exposure.stage.tier);

/** Controls that start an estimate. Where no page can, they show the command that would. */
function effects({ graph, onEffect }, controls) {
  if (graph.no_effects.length) return note(`No effect can be estimated in a study with ${graph.no_effects.join(" and ")}.`);
  const command = element("div", { "aria-live": "polite" });
  const show = (exposure, outcome) =>
    put(
      command,
      element("pre", {}, effectCommand(exposure, outcome)),
      note("Put in the sites' tables for FILES, the study's spec for SPEC and this result's folder for FOLDER."),
    );
  const start = (exposure, outcome) => (onEffect ?? show)(exposure.name, outcome.name);
  return [element("div", { class: "x-actions" }, controls(start)), command];
}

function chances({ a, b, chances: shares, imposed }) {
  if (!shares || imposed) return null;
  const labels = [`${a.name} acts on ${b.name}`, `${b.name} acts on ${a.name}`, "Only a hidden cause of both", "No link"];
  const rows = labels.map((label, at) => {
    const bar = element("span");
    bar.style.width = `${100 * shares[at]}%`;
    return element("li", {}, element("span", {}, wrappable(label)), element("b", {}, chance(shares[at])), element("div", { class: "x-bar" }, bar));
  });
  return [element("h4", {}, "Chance of each direct explanation"), element("ul", { class: "x-chances" }, rows)];
}

export function linkPanel(link, context) {
  const { graph, choose } = context;
  const { a, b } = link;
  const end = (variable) => press(nameOf(variable), () => choose(variable), { class: "x-plain" });
  const ways = [[a, b], !link.oriented && [b, a]].filter((way) => way && mayActOn(...way));
  const size = sizeOf(link);
  return [
    element("h3", { tabindex: -1 }, end(a), ` ${KINDS[link.kind].sign} `, end(b)),
    element("p", {}, wrappable(claimOf(link, graph))),
    size && element("p", {}, wrappable(size)),
    element("dl", {}, figuresOf(link, graph).map(([term, value]) => [element("dt", {}, term), element("dd", {}, value)])),
    chances(link),
    a.poor && b.poor && !link.imposed &&
      note("The graph fits poorly around both, so these chances rest mostly on what was known beforehand."),
    effects(context, (start) =>
      ways.map(([from, to]) => press(["Estimate the effect of ", nameOf(from), " on ", nameOf(to)], () => start(from, to))),
    ),
  ];
}

export function variablePanel(variable, links, context) {
  const { graph, choose } = context;
  const groups = groupsAround(variable, links);
  const entry = (link) => {
    const sure = link.link != null && element("small", {}, link.imposed ? "required" : `link ${chance(link.link)}`);
    return element("li", {}, press([element("span", {}, nameOf(otherEnd(link, variable))), " ", sure], () => choose(link)));
  };
  const outcomes = graph.variables.filter((other) => mayActOn(variable, other)).sort(byName);
  const outcome = element("select", {}, outcomes.map((other) => element("option", {}, other.name)));
  outcome.selectedIndex = Math.max(outcomes.findIndex(({ name }) => graph.outcomes.includes(name)), 0);
  const examined = variable.examined !== false;
  return [
    element("h3", { tabindex: -1 }, nameOf(variable)),
    note([variable.label, variable.unit, variable.kind, variable.stage.label].filter(Boolean).join(" · ")),
    variable.inputs && element("p", {}, wrappable(`It is computed from ${variable.inputs.join(", ")}.`)),
    !examined && element("p", {}, "It was not examined, so it may have edges: none was looked for."),
    examined && !groups.length && element("p", {}, "It has no link in this view. That is no proof of no effect."),
    groups.map((group) => [element("h4", {}, group.title), element("ul", { class: "x-links" }, group.links.map(entry))]),
    examined && outcomes.length > 0 &&
      effects(context, (start) => [
        element("label", {}, "Its effect on", outcome),
        press("Estimate", () => start(variable, outcomes[outcome.selectedIndex])),
      ]),
  ];
}

export const byName = (one, other) => one.name.localeCompare(other.name, "en", { numeric: true });
