// What differs between two graphs, and between two specs.

import { isEdge } from "../report/views.js";

const keyOf = (names) => JSON.stringify(names.toSorted());

/** A graph's links by their pair, and the variables of which it can say anything. */
function index({ variables, links }) {
  const named = links.map((link) => ({
    ...link,
    a: variables[link.a].name,
    b: variables[link.b].name,
  }));
  return {
    links: new Map(named.map((link) => [keyOf([link.a, link.b]), link])),
    examined: new Set(
      variables.filter((variable) => variable.examined !== false).map(({ name }) => name),
    ),
  };
}

function verdict([first, second], isComparable) {
  if (!isComparable) return "apart";
  if (!isEdge(second)) return "first";
  if (!isEdge(first)) return "second";
  const areDirected = first.kind !== "open" && second.kind !== "open";
  if (areDirected && first.a !== second.a) return "reversed";
  if (["rising", "falling"].every((shape) => [first.shape, second.shape].includes(shape)))
    return "sign";
  // Release 0.2.0's "directed" does not say how surely.
  const isVague = areDirected && [first.kind, second.kind].includes("directed");
  return first.kind === second.kind || isVague ? "same" : "certainty";
}

/** One row for each pair that has an edge in either graph. Graphs are as the explorer takes them. */
export function compareEdges(...graphs) {
  const sides = graphs.map(index);
  const edges = sides.flatMap(({ links }) => [...links].filter(([, link]) => isEdge(link)));
  return [...new Map(edges)].map(([key, { a, b }]) => {
    const links = sides.map((side) => side.links.get(key));
    const lacking = sides.map(({ examined }) => [a, b].filter((name) => !examined.has(name)));
    return { a, b, links, lacking, verdict: verdict(links, lacking.flat().length === 0) };
  });
}

/** A spec's values by their dotted keys. */
function flatten(value, path = []) {
  if (value == null) return [];
  const isTable = Object.getPrototypeOf(value) === Object.prototype;
  if (isTable)
    return Object.entries(value).flatMap(([key, inner]) => flatten(inner, [...path, key]));
  return [[path.join("."), typeof value === "string" ? value : JSON.stringify(value)]];
}

/** `[key, first, second]` for each key that differs, the name apart. */
export function compareSpecs(...specs) {
  const [first, second] = specs.map((spec) => new Map(flatten(spec)));
  return [...new Set([...first.keys(), ...second.keys()])]
    .sort()
    .map((key) => [key, first.get(key), second.get(key)])
    .filter(([key, one, other]) => key !== "name" && one !== other);
}
