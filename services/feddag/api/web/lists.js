// The lists of runs and of sites.

import { call, read, readSites, repeat } from "./api.js";
import { badge, button, element, moment, put, table } from "./dom.js";

const REFRESH_MILLISECONDS = 2000;

/** Keep a list fresh. It is redrawn only when it changes, which spares the user's selection. */
function showList({ main, signal }, title, load, draw) {
  const list = element("section");
  put(main, element("h1", {}, title), list);
  let drawn;
  async function refresh() {
    const found = await load();
    if (drawn !== (drawn = JSON.stringify(found))) put(list, draw(found, refresh));
  }
  return repeat(refresh, REFRESH_MILLISECONDS, signal);
}

export function showRuns(page) {
  const cursors = [];
  const load = () => {
    const cursor = cursors.length ? `&cursor=${cursors.at(-1)}` : "";
    return read(`runs?limit=50${cursor}`, { signal: page.signal });
  };
  const cells = (run) => [
    element("a", { href: `#/runs/${run.id}` }, run.name?.trim() || run.id),
    badge(run.status),
    run.strategy,
    run.rounds,
    run.edges,
    run.owner,
    moment(run.created_at),
  ];
  const headings = ["Run", "Status", "Strategy", "Rounds", "Edges", "Owner", "Submitted"];
  return showList(page, "Runs", load, ({ items, next }, refresh) => [
    items.length ? table(headings, items.map(cells)) : "No run yet.",
    element(
      "div",
      { class: "row" },
      cursors.length > 0 && button("Newer", () => cursors.pop() && refresh()),
      next && button("Older", () => cursors.push(next) && refresh()),
    ),
  ]);
}

export function showSites(page) {
  return showList(page, "Sites", () => readSites(page.signal), (sites, refresh) => {
    async function revoke(site) {
      if (!confirm(`Revoke ${site.name}? Its key can never be used again.`)) return;
      await call(`sites/${site.id}`, { method: "DELETE" });
      await refresh();
    }
    const cells = (site) => [
      site.name,
      badge(site.online ? "online" : "offline"),
      moment(site.last_seen_at) || "never",
      moment(site.created_at),
      page.me.role === "admin" && button("Revoke", () => revoke(site)),
    ];
    const headings = ["Site", "Status", "Last seen", "Registered", ""];
    return sites.length ? table(headings, sites.map(cells)) : "No site is registered.";
  });
}
