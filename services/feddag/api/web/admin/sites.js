// The consortium's sites, revoked ones included.

import { call, download } from "../api.js";
import {
  badge,
  button,
  code,
  element,
  heading,
  link,
  moment,
  nothing,
  put,
  table,
  when,
  wrappable,
} from "../dom.js";
import { liveList } from "../live-list.js";

const AWAITED = {
  "partners-changed": "a change among its partners",
  "rows-changed": "a small change to its table",
  "reading-changed": "another reading of its table",
  "max-variants": "more variants of its table",
  "max-definitions": "more definitions of a cohort",
  "epsilon-spent": "the privacy that its runs have spent",
};

function status(site, isCurrent) {
  if (site.revoked_at)
    return [badge("revoked"), element("small", {}, `Since ${moment(site.revoked_at)}`)];
  if (!isCurrent) return badge("unknown");
  return [
    badge(site.online ? "online" : "offline"),
    site.approval_rule && [
      " ",
      badge("waiting", "waits for approval"),
      element(
        "small",
        {},
        `It refused a run on ${moment(site.approval_asked_at)}, over ${AWAITED[site.approval_rule] ?? site.approval_rule}. `,
        [
          "Its operator can run ",
          code("feddag site approve"),
          ". The hub learns of that at the next run.",
        ],
      ),
    ],
    !site.online && !site.last_seen_at && element("small", {}, "Its node has never connected."),
  ];
}

export function showSites({ main, me, signal }) {
  const isAdmin = me.role === "admin";
  async function revoke(site) {
    if (!confirm(`Revoke ${site.name}? Its key can never be used again.`)) return;
    await call(`sites/${site.id}`, { method: "DELETE" });
    await list.refresh();
  }
  const revoker = (site) =>
    button("Revoke", () => revoke(site), {
      class: "small danger",
      "aria-label": `Revoke ${site.name}`,
    });

  function draw(sites, isCurrent) {
    if (!sites.length) return nothing("No site is registered.");
    const cells = (site) => [
      wrappable(site.name),
      status(site, isCurrent),
      when(site.last_seen_at) ?? "never",
      when(site.created_at),
      ...(isAdmin ? [!site.revoked_at && revoker(site)] : []),
    ];
    const headings = ["Site", "Status", "Last seen", "Registered", ...(isAdmin ? [""] : [])];
    return table(
      headings,
      sites.map(cells),
      sites.map((site) => site.id),
    );
  }

  const list = liveList({
    path: "sites",
    filters: () => ({ revoked: true }),
    draw,
    signal,
    turns: ["Previous", "Next"],
  });
  const controls = isAdmin && [
    button("Download the kit", () => download("sites/kit.tar")),
    link("#/sites/new", "Add a site", { class: "button primary" }),
  ];
  put(main, heading("Sites", controls), element("section", { class: "sites" }, list.node));
}
