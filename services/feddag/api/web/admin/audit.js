// Who did what.

import { element, heading, link, nothing, put, select, table } from "../dom.js";
import { liveList } from "../live-list.js";

const ACTIONS = {
  "run.submit": "Submitted a run",
  "run.cancel": "Cancelled a run",
  "run.resume": "Resumed a run",
  "run.delete": "Deleted a run",
  "site.register": "Registered a site",
  "site.revoke": "Revoked a site",
  "token.create": "Gave access",
  "token.revoke": "Withdrew access",
};

function cells({ created_at: at, actor, action, subject }) {
  const isOpen = action.startsWith("run.") && action !== "run.delete";
  return [
    new Date(at).toLocaleString([], { dateStyle: "medium", timeStyle: "long" }),
    actor,
    ACTIONS[action] ?? action,
    isOpen ? link(`#/runs/${subject}`, subject) : subject,
  ];
}

function draw(entries) {
  const keys = entries.map((entry) => JSON.stringify(entry));
  return entries.length
    ? table(["When", "Who", "What", "Subject"], entries.map(cells), keys)
    : nothing("Nothing is recorded.");
}

export function showAudit({ main, signal }) {
  const choices = { "": "Everything", run: "Runs", site: "Sites", token: "Access" };
  const about = select(choices, "", { "aria-label": "Show", change: () => list.restart() });
  const list = liveList({ path: "audit", filters: () => ({ about: about.value }), draw, signal });
  const legend = element(
    "p",
    { class: "faint" },
    "Newest first. “(operator)” is whoever works on the hub's own machine, without a token.",
  );
  put(main, heading("Audit log", about), element("section", {}, legend, list.node));
}
