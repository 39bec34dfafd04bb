// An arrangement as SVG, and the key to its marks.

import { FONT, LINE } from "./arrange.js";
import { element, svg } from "./elements.js";

// The marks at the ends `a` and `b` are those of a partial ancestral graph: a ring is a doubt.
export const KINDS = {
  causes: { label: "Causes", sign: "→", ends: [null, "head"] },
  "causes-or-confounded": { label: "Causes, or a hidden cause explains it", sign: "o→", ends: ["ring", "head"] },
  directed: { label: "Directed, with no probability", sign: "→", ends: [null, "head"] },
  open: { label: "Direction open", sign: "o—o", ends: ["ring", "ring"] },
  hidden: { label: "Only a hidden cause", sign: "↔", ends: ["head", "head"] },
  omitted: { label: "Linked, but no edge", sign: "···", ends: ["ring", "ring"] },
  "near-miss": { label: "Near miss", sign: "···", ends: [null, null] },
};
const SHAPES = { rising: "Rising", falling: "Falling", curved: "Curved, or by level", levels: "Curved, or by level" };
const MARK = 8;

export const titleOf = (link) => `${link.a.name} ${KINDS[link.kind].sign} ${link.b.name}`;

function mark(kind, [x, y], inwards) {
  if (kind === "ring") return svg("circle", { cx: x + (inwards * MARK) / 2, cy: y, r: MARK / 2 - 0.7 });
  return kind && svg("path", { class: "x-head", d: `M${x} ${y}l${inwards * MARK} -3.8v7.6Z` });
}

function stroke({ kind, shape, strength }, route, title) {
  const [first, last] = [route[0], route.at(-1)];
  const [start, end] = KINDS[kind].ends;
  const way = Math.sign(last[0] - first[0]);
  const limits = [first[0] + way * (start ? MARK : 0), last[0] - way * (end ? MARK : 0)];
  const points = route.map(([x, y]) => [Math.min(Math.max(x, Math.min(...limits)), Math.max(...limits)), y]);
  const curves = points.slice(1).map(([x, y], at) => {
    const middle = (points[at][0] + x) / 2;
    return `C${middle} ${points[at][1]} ${middle} ${y} ${x} ${y}`;
  });
  const d = `M${points[0].join(" ")}${curves.join("")}`;
  return svg(
    "g",
    { class: "x-link", "data-kind": kind, "data-shape": shape },
    title && [svg("title", {}, title), svg("path", { class: "x-reach", d })],
    svg("path", { class: "x-line", d, "stroke-width": 1 + 2.6 * (strength ?? 0.15) }),
    mark(start, first, way),
    mark(end, last, -way),
  );
}

function node(variable, { x, y, width, height }) {
  const top = y - (LINE * (variable.lines.length - 1)) / 2;
  return svg(
    "g",
    { class: "x-variable" },
    svg("title", {}, [variable.name, variable.label].filter(Boolean).join(": ")),
    svg("rect", { x, y: y - height / 2, width, height, rx: 6 }),
    variable.lines.map((line, row) => svg("text", { x: x + width / 2, y: top + LINE * row }, line)),
  );
}

/** Return the picture, and its part for each variable and link. */
export function drawScene({ width, height, boxes, routes, headings, bands }, choose) {
  const parts = new Map([
    ...[...routes].reverse().map(([link, route]) => [link, stroke(link, route, titleOf(link))]),
    ...[...boxes].map(([variable, box]) => [variable, node(variable, box)]),
  ]);
  const picture = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, "aria-hidden": "true" },
    bands.map((band) => svg("rect", { class: "x-band", ...band, y: 4, height: height - 8, rx: 8 })),
    headings.map(({ x, y, text, anchor = "middle" }) =>
      svg("text", { class: "x-heading", x, y, "text-anchor": anchor }, text),
    ),
    [...parts.values()],
  );
  picture.style.font = FONT;
  function light(item, lit) {
    const links = [...routes.keys()].filter((link) => [link, link.a, link.b].includes(item));
    for (const own of [item, ...links.flatMap((link) => [link, link.a, link.b])]) {
      parts.get(own).classList.toggle("x-lit", lit);
    }
    picture.classList.toggle("x-dimmed", lit && boxes.has(item));
  }
  for (const [item, part] of parts) {
    part.addEventListener("click", () => choose(item));
    part.addEventListener("pointerenter", () => light(item, true));
    part.addEventListener("pointerleave", () => light(item, false));
  }
  return { picture, parts, width, height };
}

/** Only what the view holds is explained. */
export function keyTo(links, hiddenCauses) {
  const entries = new Map();
  for (const [kind, { label }] of Object.entries(KINDS)) {
    const doubt = kind === "causes-or-confounded" && !hiddenCauses;
    if (links.some((link) => link.kind === kind)) entries.set(doubt ? "Causes, if the link is real" : label, { kind });
  }
  for (const [shape, label] of Object.entries(SHAPES)) {
    if (links.some((link) => link.shape === shape)) entries.set(label, { shape });
  }
  const line = (link) => stroke(link, [[1, 6], [33, 6]]);
  const swatch = (shape) => svg("rect", { class: "x-swatch", "data-shape": shape, y: 1, width: 10, height: 10, rx: 2 });
  return [...entries].map(([label, { kind, shape }]) => {
    const size = { width: kind ? 34 : 10, height: 12, "aria-hidden": "true" };
    return element("li", {}, svg("svg", size, kind ? line({ kind }) : swatch(shape)), label);
  });
}
