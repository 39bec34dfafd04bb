// Two runs side by side: their answers, their edges, and what was asked.

import { read } from "../api.js";
import {
  badge,
  bullets,
  button,
  code,
  element,
  heading,
  link,
  moment,
  nothing,
  prose,
  put,
  section,
  select,
  showDeadEnd,
  table,
  wrappable,
} from "../dom.js";
import { patch } from "../patch.js";
import { isEdge } from "../report/views.js";
import { chance } from "../report/wording.js";
import { compareEdges, compareSpecs } from "./differences.js";
import { answerText } from "./results.js";
import { readQuestion, readSpec } from "./spec.js";
import { analysisOf, counted, nameOf, sentence, statusOf } from "./words.js";

const LETTERS = ["A", "B"];
const ROWS_AT_ONCE = 50;
/** The gravest first: each with its words and its badge's colour. */
const VERDICTS = {
  reversed: ["Reversed", "failed"],
  sign: ["Opposite sign", "failed"],
  first: ["Only in A", "waiting"],
  second: ["Only in B", "waiting"],
  certainty: ["Other certainty", "running"],
  apart: ["Not in both studies", "unknown"],
  same: ["Same", "succeeded"],
};
const CLAIMS = {
  causes: ({ a, b }) => `${a} acts on ${b}`,
  "causes-or-confounded": ({ a, b }) => `${a} may act on ${b}`,
  directed: ({ a, b }) => `${a} points to ${b}`,
  open: () => "Linked, either way",
  hidden: () => "No edge: a hidden cause",
  omitted: () => "No edge, though linked",
  "near-miss": () => "No edge: a near miss",
};

async function load(id, signal) {
  const path = `runs/${encodeURIComponent(id)}`;
  const run = await read(path, { signal });
  const [question, spec, found, graph] = await Promise.all([
    readQuestion(run.id, signal),
    readSpec(run.id, signal),
    run.status === "succeeded" ? read(`${path}/answer`, { signal }) : null,
    run.edges == null ? null : read(`${path}/graph?format=explorer`, { signal }),
  ]);
  return { run, question, spec, found, graph };
}

function card({ run, found }, side) {
  const warnings = found?.warnings ?? [];
  return element(
    "section",
    { class: "card" },
    element(
      "h2",
      {},
      element("span", { class: "letter" }, LETTERS[side]),
      " ",
      link(`#/runs/${run.id}`, nameOf(run)),
    ),
    element(
      "p",
      { class: "row faint" },
      statusOf(run),
      `${analysisOf(run)}, ${moment(run.created_at)}`,
    ),
    found ? answerText(found.answer) : element("p", {}, sentence(run.error ?? "it has no answer.")),
    warnings.length > 0 &&
      element(
        "details",
        {},
        element("summary", {}, counted(warnings.length, "warning")),
        bullets(warnings.map(prose)),
      ),
  );
}

function claim(found, lacking) {
  if (lacking.length)
    return element("span", { class: "faint" }, `Did not examine ${lacking.join(" or ")}`);
  const linked = found?.link != null && `${chance(found.link)} chance of a link`;
  const figures = [isEdge(found) && found.shape, found?.imposed ? "required" : linked]
    .filter(Boolean)
    .join(", ");
  const words = found ? CLAIMS[found.kind](found) : "No edge";
  return [
    element("div", { class: !isEdge(found) && "faint" }, wrappable(words)),
    figures && element("small", {}, figures),
  ];
}

function edges(first, second) {
  const groups = Map.groupBy(compareEdges(first, second), (row) => row.verdict);
  const present = Object.keys(VERDICTS).filter((verdict) => groups.has(verdict));
  const rows = present.flatMap((verdict) => groups.get(verdict));
  if (!rows.length) return nothing("Neither run found an edge.");
  const tally = present.map((verdict) => [
    verdict,
    `${VERDICTS[verdict][0]}: ${groups.get(verdict).length}`,
  ]);
  const kind = select({ "": "All pairs", ...Object.fromEntries(tally) }, "", {
    "aria-label": "Show",
  });
  const search = element("input", {
    type: "search",
    placeholder: "Find a variable",
    "aria-label": "Find a variable",
  });
  const place = element("div");
  let most;

  function draw(shown) {
    most = shown;
    const text = search.value.trim().toLowerCase();
    const matches = rows.filter(
      ({ a, b, verdict }) =>
        [verdict, ""].includes(kind.value) && [a, b].some((n) => n.toLowerCase().includes(text)),
    );
    const cells = ({ a, b, links, lacking, verdict }) => [
      wrappable(`${a} and ${b}`),
      badge(VERDICTS[verdict][1], VERDICTS[verdict][0]),
      ...links.map((found, side) => claim(found, lacking[side])),
    ];
    patch(
      place,
      matches.length
        ? table(["Pair", "Difference", "In A", "In B"], matches.slice(0, most).map(cells))
        : nothing("No pair matches."),
      matches.length > most &&
        element(
          "p",
          {},
          button("Show more", () => draw(most + ROWS_AT_ONCE)),
        ),
    );
  }

  draw(ROWS_AT_ONCE);
  const agreeing = groups.get("same")?.length ?? 0;
  const comparable = counted(rows.length - (groups.get("apart")?.length ?? 0), "pair");
  return [
    element(
      "p",
      { class: "lead" },
      `The runs agree on ${agreeing} of the ${comparable} that both examined and either joined.`,
    ),
    element(
      "p",
      { class: "row tally" },
      tally.map(([verdict, text]) => badge(VERDICTS[verdict][1], text)),
    ),
    element("div", { class: "row filters", input: () => draw(ROWS_AT_ONCE) }, search, kind),
    place,
  ];
}

function questions(sides) {
  const own = sides.map(({ question }, side) =>
    question.filter((text) => !sides[1 - side].question.includes(text)),
  );
  const keys = compareSpecs(...sides.map(({ spec }) => spec));
  const shared = sides[0].question.filter((text) => !own[0].includes(text));
  const column = (texts, side) =>
    element(
      "div",
      {},
      element("h3", {}, `Only in ${LETTERS[side]}`),
      texts.length ? bullets(texts) : element("p", { class: "faint" }, "Nothing."),
    );
  const value = (text) =>
    text == null ? element("span", { class: "faint" }, "not set") : code(text);
  return [
    !keys.length &&
      element(
        "p",
        {},
        "Both asked the same. The sites' tables, or the noise on their totals, may differ.",
      ),
    own.flat().length > 0 && element("div", { class: "halves" }, own.map(column)),
    shared.length > 0 && [element("h3", {}, "In both"), bullets(shared)],
    keys.length > 0 && [
      element("h3", {}, "Keys that differ"),
      table(
        ["Key", "In A", "In B"],
        keys.map(([key, ...values]) => [key, ...values.map(value)]),
      ),
    ],
  ];
}

export async function showComparison({ main, signal, query }) {
  const ids = [query.get("a"), query.get("b")];
  const refuse = (text) => showDeadEnd(main, "Compare runs", text);
  if (!ids.every((id) => /^[0-9a-f]+$/.test(id ?? "")) || ids[0] === ids[1])
    return refuse("A comparison needs two runs.");
  const sides = await Promise.all(ids.map((id) => load(id, signal))).catch((error) => {
    if (error.status !== 404) throw error;
  });
  if (!sides) return refuse("One of these runs was deleted, or the address is wrong.");
  const graphs = sides.map(({ graph }) => graph);
  const swapped = `#/compare?${new URLSearchParams({ a: ids[1], b: ids[0] })}`;
  return put(
    main,
    heading("Compare runs", link(swapped, "Swap A and B", { class: "button" })),
    element("div", { class: "halves" }, sides.map(card)),
    graphs.every(Boolean) && section("Edge by edge", edges(...graphs)),
    section("What was asked", questions(sides)),
  );
}
