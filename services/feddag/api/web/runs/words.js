// The hub's terms, in a researcher's words.

import { badge, prose } from "../dom.js";

export { counted } from "../report/elements.js";

export const ANALYSES = {
  discover: "Causal graph",
  describe: "Table 1",
  effect: "Effect estimate",
  check: "Diagram check",
};
export const STATUSES = ["queued", "running", "cancelling", "cancelled", "failed", "succeeded"];

/** What a study is doing, and the queries' names for it. */
const PHASES = {
  "Counting patients and agreeing on the columns": [
    "describe",
    "scale",
    "private scale",
    "support",
    "visits",
    "baselines",
  ],
  "Comparing the sites' tables": ["check"],
  "Measuring how the variables vary together": [
    "moments",
    "private moments",
    "complete rows",
    "holdings",
    "trimming",
  ],
  "Looking for columns that are computed from others": ["formulas"],
  "Fitting models of the variables": ["regressions", "entropies", "counts", "table fits"],
  "Checking the models against the data": ["residuals", "modifiers", "collapse-check"],
  "Checking whether the sites agree": ["votes", "site scores"],
  "Training the graph": ["train"],
  "Weighing each edge": ["appraise"],
  "Repeating the search on resampled patients": ["stability"],
  "Compiling Table 1": ["table"],
  "Balancing the groups": ["propensities"],
  "Estimating the effect": ["means", "life table"],
  "Measuring the uncertainty": ["influences"],
};

export const phaseInWords = (phase) =>
  Object.keys(PHASES).find((words) => PHASES[words].includes(phase));

export const nameOf = (run) => run.name?.trim() || `Run ${run.id}`;

export const isGraph = (run) => !(run.strategy in ANALYSES);

export const isActive = (run) => ["queued", "running", "cancelling"].includes(run.status);

export const maySteer = (run, me) =>
  me.role === "admin" || (me.role === "researcher" && me.id === run.owner_id);

export const analysisOf = ({ strategy }) =>
  ANALYSES[strategy] ?? ANALYSES.discover + (strategy === "search" ? "" : ` (${strategy})`);

/** Without word from the hub, only a success is known to have lasted. */
export const statusOf = (run, isCurrent = true) =>
  badge(isCurrent || run.status === "succeeded" ? run.status : "unknown");

/** The hub's messages begin in lower case, as on a terminal. */
export const sentence = (text) =>
  prose(text.replace(/^[a-z]+(?= )/, (word) => word[0].toUpperCase() + word.slice(1)));
