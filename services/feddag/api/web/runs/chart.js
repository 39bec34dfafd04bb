// One figure of a run, by round.

import { element, svg } from "../report/elements.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [320, 170, 56, 16, 10, 34];
const MOST_POINTS = 600;

/** About four round numbers that span `low` to `high`, at least `finest` apart. */
function ticks(low, high, finest) {
  const rough = Math.max((high - low || Math.abs(high) || 1) / 4, finest);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => size >= rough);
  const first = Math.floor(low / step);
  const length = Math.max(Math.ceil(high / step) - first, 1) + 1;
  return Array.from({ length }, (_, index) => (first + index) * step);
}

function short(value) {
  const size = Math.abs(value);
  if (size && (size < 1e-3 || size >= 1e7)) return Number(value.toPrecision(4)).toExponential();
  return String(Number(value.toPrecision(6)));
}

/** Null unless two rounds have the figure. A log axis gets a foot of its own for a zero. */
export function chart(rounds, { key, title, log: mayLog = false, whole = false }) {
  const all = rounds.filter((row) => row[key] != null);
  if (all.length < 2) return null;
  const stride = Math.ceil(all.length / MOST_POINTS);
  const known = all.filter((_, index) => index % stride === 0 || index === all.length - 1);
  const log = mayLog && known.some((row) => row[key] > 0);
  const heights = known.map((row) => (log ? Math.log10(Math.max(row[key], 0)) : row[key]));
  const finite = heights.filter(Number.isFinite);
  const extreme = (pick) => finite.reduce((a, b) => pick(a, b), finite[0] ?? 0);
  const across = ticks(known[0].round, known.at(-1).round, 1);
  const up = ticks(extreme(Math.min), extreme(Math.max), log || whole ? 1 : 0);
  const zero = finite.length < heights.length && 2 * up[0] - up[1];
  if (zero !== false) up.unshift(zero);
  const written = (mark) => (mark === zero ? "0" : log ? `1e${mark}` : short(mark));
  const share = (value, marks) => Math.max(value - marks[0], 0) / (marks.at(-1) - marks[0]);
  const x = (round) => LEFT + share(round, across) * (WIDTH - LEFT - RIGHT);
  const y = (height) => HEIGHT - BOTTOM - share(height, up) * (HEIGHT - TOP - BOTTOM);
  const points = known.map((row, index) => [x(row.round), y(heights[index])]);
  const label = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, text);
  return element(
    "figure",
    { "data-figure": key, "data-key": key },
    element("figcaption", {}, element("b", {}, title), ` ${short(known.at(-1)[key])}`),
    svg(
      "svg",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `${title} by round` },
      up.map((mark) => [
        svg("line", { x1: LEFT, x2: WIDTH - RIGHT, y1: y(mark), y2: y(mark) }),
        label(LEFT - 6, y(mark) + 4, "end", written(mark)),
      ]),
      across.map((mark) => label(x(mark), HEIGHT - BOTTOM + 15, "middle", mark)),
      label((LEFT + WIDTH - RIGHT) / 2, HEIGHT - 3, "middle", "round"),
      svg("polyline", { points: points.join(" ") }),
    ),
  );
}
