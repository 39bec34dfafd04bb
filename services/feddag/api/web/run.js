// One run: its state, live curves, graph, report and downloads.

import { call, follow, read } from "./api.js";
import { chart } from "./chart.js";
import { badge, button, element, moment, put } from "./dom.js";

const FIGURES = [
  { key: "h", title: "Acyclicity h", log: true },
  { key: "rho", title: "Penalty rho", log: true },
  { key: "loss", title: "Loss" },
  { key: "score", title: "Score" },
  { key: "edges", title: "Edges", whole: true },
];
const GRAPH_FORMATS = ["svg", "dot", "graphml", "dagitty", "tetrad"];

async function download(path) {
  const response = await call(path);
  const [, name] = response.headers.get("Content-Disposition").match(/filename="(.*)"/);
  const href = URL.createObjectURL(await response.blob());
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function heading(run, me) {
  const path = `runs/${run.id}`;
  const may = (...statuses) =>
    statuses.includes(run.status) &&
    (me.role === "admin" || (me.role === "researcher" && me.id === run.owner_id));
  async function resume() {
    await call(`${path}/resume`, { method: "POST" });
    window.dispatchEvent(new Event("hashchange"));
  }
  async function remove() {
    if (!confirm("Delete this run and its results?")) return;
    await call(path, { method: "DELETE" });
    location.hash = "#/runs";
  }
  return [
    element("h1", {}, run.name?.trim() || `Run ${run.id}`),
    badge(run.status),
    element("span", { class: "push" }),
    may("queued", "running") && button("Cancel", () => call(`${path}/cancel`, { method: "POST" })),
    may("failed", "cancelled") && button("Resume", resume),
    may("failed", "cancelled", "succeeded") && button("Delete", remove),
  ];
}

function facts(run) {
  const known = {
    Strategy: run.strategy,
    Owner: run.owner,
    Submitted: moment(run.created_at),
    Finished: moment(run.finished_at) || null,
    Rounds: run.rounds,
    Edges: run.edges,
    "Stop reason": run.stop_reason,
    SHD: run.metrics?.shd,
    F1: run.metrics?.f1.toFixed(2),
  };
  const fact = ([term, value]) =>
    value != null && element("div", {}, element("dt", {}, term), element("dd", {}, value));
  return [
    run.error && element("p", { class: "problem" }, run.error),
    element("dl", {}, Object.entries(known).map(fact)),
    run.notices.length > 0 && element("ul", {}, run.notices.map((text) => element("li", {}, text))),
  ];
}

async function results(run, signal) {
  const path = `runs/${run.id}`;
  const section = (title, ...children) => element("section", {}, element("h2", {}, title), children);
  const succeeded = run.status === "succeeded";
  const hasGraph = succeeded && run.files.includes("W_final.npy");
  const row = (...children) => element("p", { class: "row" }, children);
  const save = (name, rest) => button(name, () => download(`${path}/${rest}`));
  const downloads = section(
    "Downloads",
    row(run.files.map((name) => save(name, name))),
    hasGraph && row("The graph as", GRAPH_FORMATS.map((f) => save(f, `graph?format=${f}`))),
  );
  if (!succeeded) return run.files.length > 0 && downloads;
  const text = async (name) => (await call(`${path}/${name}`, { signal })).text();
  const [svg, report] = await Promise.all([hasGraph && text("graph?format=svg"), text("report.html")]);
  // As an image and in a sandbox, neither can run a script or reach the token.
  const src = `data:image/svg+xml;charset=utf-8,${encodeURIComponent(svg)}`;
  return [
    hasGraph && section("Graph", element("img", { class: "graph", src, alt: "The learned graph" })),
    downloads,
    section("Report", element("iframe", { sandbox: "", srcdoc: report, title: "Report" })),
  ];
}

export async function showRun({ main, me, signal, run: id }) {
  const top = element("div", { class: "row" });
  const [summary, outcome, spec] = [element("section"), element("div"), element("pre")];
  const curves = element("section", { class: "charts" });
  const keys = element("section", {}, element("details", {}, element("summary", {}, "Spec"), spec));
  const rounds = new Map();
  let drawn;

  async function refresh() {
    const run = await read(`runs/${id}`, { signal });
    put(summary, facts(run));
    // The buttons are not redrawn with each round, or a click could miss them.
    if (drawn === run.status) return;
    put(top, heading(run, me));
    put(spec, JSON.stringify(run.spec, null, 2));
    put(main, top, summary, curves, outcome, keys);
    put(outcome, await results(run, signal));
    drawn = run.status;
  }

  async function onEvents(events) {
    if (!events.length) return;
    for (const { kind, data } of events) if (kind === "round") rounds.set(data.round, data);
    put(curves, FIGURES.map((figure) => chart([...rounds.values()], figure)));
    await refresh();
  }

  await follow(id, onEvents, signal);
}
