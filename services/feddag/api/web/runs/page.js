// One run. It opens with the answer, or with why there is none, and follows the run for good.

import { call, poll, repeat } from "../api.js";
import {
  bullets,
  button,
  element,
  facts,
  heading,
  link,
  moment,
  put,
  section,
  showDeadEnd,
  wrappable,
} from "../dom.js";
import { patch } from "../patch.js";
import { downloads } from "./downloads.js";
import { catchUp, curves, standing } from "./progress.js";
import { orExcuse, showResults } from "./results.js";
import { readQuestion, readSpec } from "./spec.js";
import { warningsSection } from "./warnings.js";
import { analysisOf, isActive, maySteer, nameOf, statusOf } from "./words.js";

const [ACTIVE_MILLISECONDS, SETTLED_MILLISECONDS] = [700, 2000];

function controls(run, me, refresh) {
  const may = (...statuses) => statuses.includes(run.status) && maySteer(run, me);
  const steer = (verb) => () => call(`runs/${run.id}/${verb}`, { method: "POST" }).then(refresh);
  async function remove() {
    if (!confirm("Delete this run and its results? This cannot be undone.")) return;
    await call(`runs/${run.id}`, { method: "DELETE" });
    location.hash = "#/runs";
  }
  const copy = { class: run.status === "failed" ? "button primary" : "button", "data-key": "copy" };
  return [
    me.role !== "viewer" && link(`#/new?from=${run.id}`, "Copy and change", copy),
    link(`#/runs?compare=${run.id}`, "Compare", { class: "button" }),
    may("queued", "running") && button("Cancel", steer("cancel")),
    may("failed", "cancelled") && button("Resume", steer("resume")),
    may("failed", "cancelled", "succeeded") && button("Delete", remove, { class: "danger" }),
  ];
}

const record = (run) =>
  facts({
    Id: run.id,
    Started: moment(run.started_at) || null,
    Finished: moment(run.finished_at) || null,
    Rounds: run.rounds,
    Attempts: run.attempt > 1 ? run.attempt : null,
    Edges: run.edges,
    "Stop reason": run.stop_reason,
    "SHD to the true graph": run.metrics?.shd,
    "Class SHD": run.metrics?.class_shd,
    F1: run.metrics?.f1.toFixed(2),
  });

async function loadQuestion(id, signal) {
  const [question, spec] = await Promise.all([readQuestion(id, signal), readSpec(id, signal)]);
  const keys = element("pre", {}, wrappable(JSON.stringify(spec, null, 2)));
  return section(
    "What was asked",
    bullets(question, { class: "question" }),
    element("details", {}, element("summary", {}, "Every key of the spec"), keys),
  );
}

export async function showRun({ main, me, signal, run: id }) {
  const order = ["top", "state", "answer", "graph", "question", "report", "files", "course"];
  const places = Object.fromEntries(order.map((name) => [name, element("div")]));
  const rounds = [];
  let [run, latest, loaded] = [null, 0, null];

  function draw(isCurrent) {
    if (!run || signal.aborted) return;
    const hasAnswer = run.status === "succeeded";
    const about = `${analysisOf(run)}, asked by ${run.owner} on ${moment(run.created_at)}`;
    patch(
      places.top,
      heading(nameOf(run), controls(run, me, refresh)),
      element(
        "p",
        { class: "row faint about" },
        statusOf(run, isCurrent),
        element("span", {}, about),
      ),
    );
    patch(
      places.state,
      !hasAnswer &&
        element("section", {}, standing(run, me, rounds, isCurrent), curves(run, rounds)),
      !hasAnswer && warningsSection(run.notices, run, me),
    );
    patch(places.files, downloads(run));
    patch(places.course, section("How it ran", record(run), hasAnswer && curves(run, rounds)));
  }

  async function refresh() {
    const asked = ++latest;
    const found = await poll(`runs/${id}`, signal);
    if (asked !== latest) return;
    run = found;
    draw(true);
  }

  /** A success fills in what the spec left to the data, and nothing follows it. */
  async function loadParts() {
    const stage = run.status === "succeeded" ? "answered" : "asked";
    if (stage === loaded) return;
    if (stage === "answered") await showResults(places, run, me, signal);
    put(places.question, await orExcuse("What was asked", loadQuestion(id, signal)));
    loaded = stage;
  }

  async function follow() {
    try {
      await refresh();
      await loadParts();
      await catchUp(rounds, run, signal);
      draw(true);
      return false;
    } catch (error) {
      if (error.status === 404) {
        if (run) showDeadEnd(main, "This run was deleted", "Its results are gone from the hub.");
        else showDeadEnd(main, "No such run", "It was deleted, or the address is wrong.");
        return true;
      }
      draw(false);
      throw error;
    }
  }

  put(main, Object.values(places));
  main.classList.add("run");
  await repeat(follow, signal, () =>
    run && isActive(run) ? ACTIVE_MILLISECONDS : SETTLED_MILLISECONDS,
  );
}
