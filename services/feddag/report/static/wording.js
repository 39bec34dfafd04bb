// What a link says, in words.

const figure = (value) => Number(value.toPrecision(3)).toLocaleString("en", { maximumSignificantDigits: 3 });

/** The chains that give these chances are too short to show that one is 0 or 1. */
export const chance = (share) => (share > 0.99 ? "over 99%" : share < 0.01 ? "under 1%" : `${Math.round(100 * share)}%`);

export function claimOf(link, graph) {
  const [a, b] = [link.a.name, link.b.name];
  if (link.imposed) return `That ${a} acts on ${b} was required by the study. The data did not test it.`;
  const acts = `The chance that ${a} acts on ${b}, directly or not, is ${chance(link.confidence)}.`;
  const doubt = graph.hidden_causes ? "something unrecorded may cause both" : "the link may not be real";
  const linked = link.link > 0.5 ? "are probably linked" : "may be linked";
  return {
    causes: `${a} is probably a cause of ${b}. ${acts}`,
    "causes-or-confounded": `The reverse direction is unlikely. ${a} may be a cause of ${b}, or ${doubt}. ${acts}`,
    directed: `This result points from ${a} to ${b}, but does not say how surely. It did not allow for hidden causes: run the study again.`,
    open: `${a} and ${b} ${linked}, but the data do not settle which acts on which.`,
    hidden: `${a} and ${b} are probably linked only by something unrecorded that causes both.`,
    omitted: `${a} and ${b} are very probably linked, and the graph does not explain it. It may lack an edge here.`,
    "near-miss": `${a} and ${b} may be linked, though the graph that was chosen has no edge between them.`,
  }[link.kind];
}

function stepOf({ name, kind, unit, levels = [] }) {
  if (levels.length === 2) return `Where ${name} is ${levels[1]} and not ${levels[0]}`;
  if (kind === "time-to-event") return `Where ${name} is later by one normal score`;
  if (levels.some((level) => Number.isNaN(Number(level)))) return `Where ${name} is one level higher`;
  return `Where ${name} is higher by 1${unit ? ` ${unit}` : ""}`;
}

function changeOf({ name, kind, unit, levels = [] }, weight) {
  const [size, way] = [Math.abs(weight), weight > 0 ? "higher" : "lower"];
  if (kind === "time-to-event") return `the hazard of ${name} is ${figure(Math.exp(weight))} times as high`;
  if (levels.length === 2) return `the chance that ${name} is ${levels[1]} is ${way} by ${figure(100 * size)} percentage points`;
  const steps = levels.some((level) => Number.isNaN(Number(level))) ? "levels" : unit;
  return `${name} is ${way} by ${figure(size)}${steps ? ` ${steps}` : ""} on average`;
}

/** Words such as "where" claim no cause, since an open edge has a weight too. */
export function sizeOf(link) {
  const { a, b, shape, weight } = link;
  if (weight == null) return null;
  if (!shape) return `Its weight is ${figure(weight)}: a coefficient if the edge is linear, and else a size with no sign.`;
  if (shape === "curved") return `With ${a.name}, ${b.name} both rises and falls, so no one number gives the change.`;
  if (shape === "levels") return "One of the two has levels in no order, so the link has no sign.";
  return `${stepOf(a)}, ${changeOf(b, weight)}, with its other causes held fixed.`;
}

/** The names and values of a link's other figures. */
export function figuresOf(link, graph) {
  const percent = (share) => `${Math.round(100 * share)}%`;
  return [
    link.link != null && !link.imposed && ["Chance of any link", chance(link.link)],
    link.strength != null && ["Strength, from 0 to 1", link.strength.toFixed(2)],
    link.stability != null && ["Resamples that find it", percent(link.stability)],
    link.oriented && link.direction_stability != null && ["Resamples that keep its direction", percent(link.direction_stability)],
    link.sites != null && ["Sites whose rows support it", `${link.sites} of ${graph.sites}`],
  ].filter(Boolean);
}

/** `--set` reads a value as TOML, so a name is quoted for that, and then for a POSIX shell. */
export function effectCommand(exposure, outcome) {
  const setting = (key, name) => {
    const toml = JSON.stringify(name).replace(/[\x7f-\x9f]/g, (sign) => `\\u00${sign.charCodeAt(0).toString(16)}`);
    return `--set '${key}=${toml.replaceAll("'", "\\u0027")}'`;
  };
  const settings = ["--set dag-path=FOLDER", setting("exposure", exposure), setting("outcome", outcome)];
  return ["feddag effect FILES --config SPEC", ...settings].join(" \\\n  ");
}
