// How far a run has come, and what it is doing.

import { poll } from "../api.js";
import { element } from "../dom.js";
import { chart } from "./chart.js";
import { counted, isActive, maySteer, phaseInWords, sentence } from "./words.js";

const TRAINING = [
  { key: "h", title: "Acyclicity h", log: true },
  { key: "rho", title: "Penalty rho", log: true },
  { key: "loss", title: "Loss" },
];
// A round's edges are not yet weighed or pruned, so beside a result they would contradict it.
const CANDIDATES = { key: "edges", title: "Candidate edges", whole: true };

/** Fetch those of the run's rounds that `rounds` lacks. */
export async function catchUp(rounds, run, signal) {
  while (rounds.length < run.rounds) {
    const { items } = await poll(
      `runs/${run.id}/rounds?limit=1000&cursor=${rounds.length}`,
      signal,
    );
    if (!items.length) return;
    rounds.push(...items);
  }
}

/** Only the FedDAG strategies train, and so have curves. */
export function curves(run, rounds) {
  const trained = rounds.filter((row) => row.h != null);
  const figures = isActive(run) ? [...TRAINING, CANDIDATES] : TRAINING;
  const charts = figures.map((figure) => chart(trained, figure)).filter(Boolean);
  return charts.length > 0 && element("div", { class: "charts" }, charts);
}

function activity(run, rounds, isCurrent) {
  if (!isCurrent) return "Not known: the hub does not answer";
  if (run.status === "queued") return "Waiting for its turn";
  if (run.status === "cancelling") return "Stopping, and releasing the sites";
  if (!run.rounds) return "Asking the sites to take part";
  return phaseInWords(rounds.at(-1)?.phase) ?? "Working with the sites";
}

/** What stands in place of the answer. */
export function standing(run, me, rounds, isCurrent) {
  const done = counted(run.rounds, "round");
  if (isActive(run)) {
    const isLive = isCurrent && run.status === "running";
    return [
      element("h2", {}, "Progress"),
      element("p", { class: "phase", role: "status" }, activity(run, rounds, isCurrent)),
      isLive && element("div", { class: "working" }),
      isLive && run.passing.map((text) => element("p", { class: "note" }, text)),
      element(
        "p",
        { class: "faint" },
        run.rounds > 0 && `${done} with the sites so far. `,
        "You can close this page; the run goes on.",
      ),
    ];
  }
  const resuming = `Resuming asks the same question${run.rounds ? `, and goes on from its ${done}` : " again"}.`;
  return [
    element("h2", {}, run.status === "failed" ? "The run failed" : "The run was cancelled"),
    run.error && element("p", { class: "problem" }, sentence(run.error)),
    element(
      "p",
      { class: "faint" },
      "There is no answer.",
      maySteer(run, me) && ` ${resuming}`,
      me.role !== "viewer" && " To ask another question, copy and change it.",
    ),
  ];
}
