// A causal graph that can be explored, for a run's page and for report.html.
//
// The report joins these modules into one script, so no two may declare the same name, and each
// import stands on one line.

import { around, inLayers } from "./arrange.js";
import { counted, element, nameOf, press, put, wrappable } from "./elements.js";
import { byName, linkPanel, variablePanel } from "./panel.js";
import { drawScene, keyTo } from "./scene.js";
import { admitted, isEdge, pathsThrough, strongest } from "./views.js";
import { READABLE, viewport } from "./viewport.js";

const OPENINGS = [30, 25, 20, 15, 12]; // links: a large graph opens with the most that fit
const MOST_MATCHES = 12;
const NARROW = 560;

/** A copy in which links and variables hold each other, in place of numbers. */
function resolved(given) {
  const variables = given.variables.map((variable, index) => {
    return { ...variable, index, stage: given.stages[variable.stage], poor: given.poor_fit.includes(index) };
  });
  return { ...given, variables, links: given.links.map((link) => ({ ...link, a: variables[link.a], b: variables[link.b] })) };
}

const searchKey = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase().replace(/[\s_]+/g, " ");

function slider(label, range, onInput) {
  const [input, value] = [element("input", { type: "range", ...range, input: onInput }), element("b")];
  const node = element("label", { class: "x-slider" }, element("span", {}, label, " ", value), input);
  const say = (text) => {
    value.textContent = text;
    input.setAttribute("aria-valuetext", text);
  };
  return { node, input, say };
}

function checkbox(label, change) {
  const input = element("input", { type: "checkbox", change });
  return { input, node: element("label", { class: "x-check" }, input, label) };
}

function summaryOf(graph, shown, focus, cut) {
  const [edges, all] = [shown, graph.links].map((links) => links.filter(isEdge).length);
  const others = (kind, ...nouns) => {
    const amount = shown.filter((link) => link.kind === kind).length;
    return amount ? `, and ${counted(amount, ...nouns)}` : "";
  };
  const some = `${edges.toLocaleString("en")} of `;
  return [
    `${focus ? `Around ${focus.name}: ` : ""}${edges < all ? some : ""}${counted(all, "edge")}`,
    cut ? `: ${graph.selection}` : "",
    others("hidden", "pair with only a hidden cause", "pairs with only a hidden cause"),
    others("omitted", "link with no edge", "links with no edge"),
    others("near-miss", "near miss", "near misses"),
    ".",
  ].join("");
}

/**
 * Fill `container` with the `graph` of `GET /v1/runs/{id}/graph?format=explorer`.
 * Without `onEffect(exposure, outcome)`, asking for an effect shows the command that estimates it.
 */
export function explore(container, given, { onEffect } = {}) {
  const graph = resolved(given);
  const context = { graph, onEffect, choose };
  const found = graph.links.filter((link) => link.kind !== "near-miss").length;
  let [focus, chosen, scene, matches, width] = [null, null, null, [], 0];

  const search = element("input", { type: "search", input: find, keydown: takeFirst, autocomplete: "off" });
  const least = slider("Chance of a link:", { min: 0, max: 100, step: 5, value: 0 }, draw);
  const most = slider("Links drawn:", { min: 1, max: found, value: found }, draw);
  const [nearMisses, indirect] = [checkbox("Near misses", draw), checkbox("Indirect causes and effects", draw)];
  const back = press("← All variables", () => choose(null));
  const [hits, status] = [element("div", { class: "x-chips", "aria-live": "polite" }), element("p", { role: "status" })];
  const canvas = element("div", { class: "x-canvas", tabindex: 0, role: "group" });
  canvas.setAttribute("aria-label", "The graph. Plus and minus zoom, 0 shows it whole, and the arrow keys move it.");
  const [panel, key] = [element("div", { class: "x-panel", role: "group", "aria-label": "Details" }), element("ul", { class: "x-key" })];
  const view = viewport(canvas);
  const chips = (variables) => variables.map((variable) => press(nameOf(variable), () => choose(variable)));
  const linked = new Set(graph.links.filter(isEdge).flatMap((link) => [link.a, link.b]));
  const listing = (title, test) => {
    const variables = graph.variables.filter(test).sort(byName);
    const summary = element("summary", {}, `${title} (${variables.length})`);
    return variables.length > 0 && element("details", {}, summary, element("div", { class: "x-chips" }, chips(variables)));
  };
  const root = element(
    "div",
    { class: "explorer", keydown: (event) => event.key === "Escape" && event.target !== search && close() },
    element(
      "div",
      { class: "x-tools" },
      element("label", { class: "x-search" }, element("span", {}, "Find a variable"), search),
      graph.weighed && least.node,
      graph.large && most.node,
      graph.links.length > found && nearMisses.node,
      indirect.node,
    ),
    hits,
    element(
      "div",
      { class: "x-status" },
      back,
      status,
      element(
        "div",
        { class: "x-zoom" },
        press("−", view.out, { "aria-label": "Zoom out" }),
        press("+", view.in, { "aria-label": "Zoom in" }),
        press("Fit", view.fit, { title: "Show the drawing whole" }),
      ),
    ),
    element("div", { class: "x-stage" }, canvas, panel),
    key,
    element("p", { class: "x-note" }, "Choose a variable for its causes and effects, or a line for its evidence. ",
      graph.weighed && "Thicker lines are stronger. ", "To zoom, pinch, or hold Ctrl and scroll."),
    listing("Variables with edges", (variable) => linked.has(variable)),
    listing("No edge found", (variable) => !linked.has(variable) && variable.examined !== false),
    listing("Not examined", (variable) => variable.examined === false),
  );

  const allowed = () => admitted(graph.links, { least: least.input.value / 100, nearMisses: nearMisses.input.checked });

  function arrange() {
    if (!focus) return inLayers(strongest(allowed(), +most.input.value), graph.stages);
    if (indirect.input.checked) return inLayers(pathsThrough(focus, allowed()), graph.stages, [focus]);
    return around(focus, allowed(), canvas.clientWidth < NARROW);
  }

  function draw() {
    [back.hidden, indirect.node.hidden, most.node.hidden] = [!focus, !focus, Boolean(focus)];
    if (chosen?.a && !allowed().includes(chosen)) chosen = focus;
    describe();
    const arrangement = arrange();
    const shown = [...arrangement.routes.keys()];
    const cut = !focus && shown.filter(isEdge).length < allowed().filter(isEdge).length;
    least.say(+least.input.value ? `${least.input.value}% or more` : "any");
    most.say(+most.input.value < found ? `at most ${most.input.value}` : "all");
    put(status, wrappable(summaryOf(graph, shown, focus, cut)));
    put(key, keyTo(shown, graph.hidden_causes));
    const blank = { ...arrangement, width: 240, height: 60, headings: [{ x: 120, y: 30, text: "No link to draw" }] };
    scene = drawScene(arrangement.boxes.size ? arrangement : blank, choose);
    view.show(scene);
    highlight();
  }

  function describe() {
    panel.hidden = !chosen;
    if (!chosen) return;
    const content = chosen.a ? linkPanel(chosen, context) : variablePanel(chosen, allowed(), context);
    put(panel, press("×", close, { class: "x-close", "aria-label": "Close the details" }), content);
  }

  function highlight() {
    for (const [item, part] of scene.parts) {
      part.classList.toggle("x-chosen", item === chosen || item === focus);
      part.classList.toggle("x-match", matches.includes(item));
    }
    const part = scene.parts.get(matches[0]) ?? scene.parts.get(chosen);
    if (part) view.reveal(part);
  }

  /** Choose a link, a variable, or with null the whole graph. */
  function choose(item) {
    chosen = item;
    if (item?.a) {
      describe();
      highlight();
    } else {
      [focus, search.value] = [item, ""];
      find();
      draw();
    }
    // What was pressed may be gone. On a phone the evidence lies below the drawing.
    (item ? panel.querySelector("h3") : canvas).focus({ preventScroll: true });
    (item?.a ? panel : status).scrollIntoView({ block: "nearest" });
  }

  function close() {
    if (chosen) choose(chosen === focus ? null : focus);
  }

  function find() {
    const wanted = searchKey(search.value).trim();
    const rank = (variable) => (searchKey(variable.name) === wanted ? 0 : searchKey(variable.name).startsWith(wanted) ? 1 : 2);
    matches = graph.variables
      .filter(({ name, label = "" }) => wanted && searchKey(`${name} ${label}`).includes(wanted))
      .sort((one, other) => rank(one) - rank(other) || byName(one, other));
    const more = matches.length - MOST_MATCHES;
    put(hits, chips(matches.slice(0, MOST_MATCHES)), more > 0 && `and ${more} more`, wanted && !matches.length && "No variable has that name.");
    highlight();
  }

  function takeFirst(event) {
    if (event.key === "Enter" && !event.isComposing && matches.length) choose(matches[0]);
  }

  // The opening view depends on the width, which a container has only once it is on the page.
  function fitWidth() {
    if (!root.clientWidth || root.clientWidth === width) return;
    const fits = (amount) => inLayers(strongest(allowed(), amount), graph.stages).width * READABLE < root.clientWidth;
    if (!width && graph.large) most.input.value = OPENINGS.find(fits) ?? OPENINGS.at(-1);
    width = root.clientWidth;
    draw();
  }
  put(container, root);
  fitWidth();
  new ResizeObserver(() => requestAnimationFrame(fitWidth)).observe(root);
}
