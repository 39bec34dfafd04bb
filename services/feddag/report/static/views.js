// Which variables and links a view holds.

export const isEdge = (link) => Boolean(link) && !["hidden", "omitted", "near-miss"].includes(link.kind);
export const otherEnd = (link, variable) => (link.a === variable ? link.b : link.a);
const endsOf = (links) => new Set(links.flatMap((link) => [link.a, link.b]));

// A title, the side of the variable, and the kinds of link. Only a settled link has a side.
const GROUPS = [
  ["Causes", "b", ["causes"]],
  ["Possible causes", "b", ["causes-or-confounded", "directed"]],
  ["Effects", "a", ["causes"]],
  ["Possible effects", "a", ["causes-or-confounded", "directed"]],
  ["Linked, direction open", null, ["open"]],
  ["Only a hidden cause", null, ["hidden"]],
  ["Linked, but no edge", null, ["omitted"]],
  ["Near misses", null, ["near-miss"]],
];

/** A variable's links, by what they say of it. */
export function groupsAround(variable, links) {
  const own = links.filter((link) => link.a === variable || link.b === variable);
  return GROUPS.map(([title, end, kinds]) => ({
    title,
    end,
    links: own.filter((link) => kinds.includes(link.kind) && (!end || link[end] === variable)),
  })).filter((group) => group.links.length);
}

/** The links that pass the threshold. A result of release 0.2.0 has no `link`, and keeps all. */
export const admitted = (links, { least, nearMisses }) =>
  links.filter((link) => (link.link ?? 1) >= least && (nearMisses || link.kind !== "near-miss"));

/** The `most` strongest links, with the near misses among their variables. */
export function strongest(links, most) {
  const found = links.filter((link) => link.kind !== "near-miss");
  if (most >= found.length) return links;
  const kept = found.slice(0, most);
  const ends = endsOf(kept);
  const near = (link) => link.kind === "near-miss" && ends.has(link.a) && ends.has(link.b);
  return [...kept, ...links.filter(near)];
}

/** A variable's own links, and the paths of settled links that lead to it or away from it. */
export function pathsThrough(variable, links) {
  const kept = new Set(groupsAround(variable, links).flatMap((group) => group.links));
  for (const [from, to] of ["ab", "ba"]) {
    const reached = new Set([variable]);
    for (const here of reached) {
      for (const link of links.filter((each) => each.oriented && each[from] === here)) {
        kept.add(link);
        reached.add(link[to]);
      }
    }
  }
  return links.filter((link) => kept.has(link));
}

export const variablesIn = (links) => [...endsOf(links)].sort((a, b) => a.index - b.index);
