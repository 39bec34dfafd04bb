// The list of runs: searching, filtering, and choosing two to compare.

import {
  button,
  element,
  heading,
  link,
  nothing,
  put,
  select,
  table,
  when,
  wrappable,
} from "../dom.js";
import { liveList } from "../live-list.js";
import { patch } from "../patch.js";
import { ANALYSES, STATUSES, analysisOf, nameOf, statusOf } from "./words.js";

const TYPING_MILLISECONDS = 200;
const HEADINGS = ["Run", "Status", "Analysis", "Edges", "Owner", "Submitted", "Compare"];

function filterControls(query) {
  const menu = (name, label, choices) =>
    select(choices, query.get(name), { name, "aria-label": label });
  return [
    element("input", {
      type: "search",
      name: "search",
      value: query.get("search")?.slice(0, 200),
      maxlength: 200,
      placeholder: "Search by name, owner or id",
      "aria-label": "Search",
    }),
    menu("status", "Status", {
      "": "Any status",
      ...Object.fromEntries(STATUSES.map((word) => [word, word])),
    }),
    menu("analysis", "Analysis", { "": "Any analysis", ...ANALYSES }),
    menu("mine", "Owner", { "": "Anyone's", true: "Only mine" }),
  ];
}

export function showRuns({ main, me, signal, query }) {
  const controls = filterControls(query);
  const filters = () =>
    Object.fromEntries(controls.filter((c) => c.value.trim()).map((c) => [c.name, c.value]));
  const tray = element("div", { class: "tray", role: "status" });
  let chosen = query.getAll("compare").slice(0, 2);
  let typing;

  /** The address holds the view, so that Back and a bookmark return to it. */
  function remember() {
    const view = new URLSearchParams([
      ...Object.entries(filters()),
      ...chosen.map((id) => ["compare", id]),
    ]);
    history.replaceState(null, "", view.size ? `#/runs?${view}` : "#/runs");
  }

  function filtered() {
    remember();
    clearTimeout(typing);
    typing = setTimeout(list.restart, TYPING_MILLISECONDS);
  }

  function choose(ids) {
    chosen = ids.slice(-2);
    const [a, b] = chosen;
    patch(
      tray,
      a && [
        element("span", {}, b ? "Two chosen." : "Choose another run to compare with."),
        b &&
          link(`#/compare?${new URLSearchParams({ a, b })}`, "Compare", {
            class: "button primary",
          }),
        button("Clear", () => choose([]), { class: "quiet" }),
      ],
    );
    remember();
    list.redraw();
  }

  function draw(runs, isCurrent) {
    const cells = (run) => [
      link(`#/runs/${run.id}`, wrappable(nameOf(run))),
      statusOf(run, isCurrent),
      analysisOf(run),
      run.edges,
      run.owner,
      when(run.created_at),
      element("input", {
        type: "checkbox",
        checked: chosen.includes(run.id),
        "aria-label": `Compare ${nameOf(run)}`,
        change: ({ target }) =>
          choose(target.checked ? [...chosen, run.id] : chosen.filter((id) => id !== run.id)),
      }),
    ];
    if (runs.length)
      return table(
        HEADINGS,
        runs.map(cells),
        runs.map((run) => run.id),
      );
    if (Object.keys(filters()).length) return nothing("No run matches.");
    return nothing(
      "There is no run yet. ",
      me.role !== "viewer" && link("#/new", "Start the first"),
    );
  }

  const list = liveList({ path: "runs", filters, draw, signal });
  put(
    main,
    heading(
      "Runs",
      me.role !== "viewer" && link("#/new", "Start a run", { class: "button primary" }),
    ),
    element(
      "section",
      { class: "runs" },
      element("div", { class: "row filters", role: "search", input: filtered }, controls),
      list.node,
    ),
    tray,
  );
  if (chosen.length) choose(chosen);
}
