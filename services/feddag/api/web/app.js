// Chooses the page from the address's fragment.

import { showAccess } from "./admin/access.js";
import { showAddSite } from "./admin/add-site.js";
import { showAudit } from "./admin/audit.js";
import { showSites } from "./admin/sites.js";
import { poll, repeat } from "./api.js";
import { button, element, link, put, showDeadEnd, showTrouble } from "./dom.js";
import { showForm } from "./form.js";
import { showComparison } from "./runs/compare.js";
import { showRuns } from "./runs/list.js";
import { showRun } from "./runs/page.js";
import { session } from "./session.js";
import { showSignIn } from "./sign-in.js";

const PAGES = [
  { path: /^(?:#\/?(?:runs)?)?$/, show: showRuns, menu: "#/runs" },
  { path: /^#\/runs\/([0-9a-f]+)$/, show: showRun, menu: "#/runs" },
  { path: /^#\/compare$/, show: showComparison, menu: "#/runs" },
  { path: /^#\/new$/, show: showForm, menu: "#/new" },
  { path: /^#\/sites$/, show: showSites, menu: "#/sites" },
  { path: /^#\/sites\/new$/, show: forAdmins(showAddSite), menu: "#/sites" },
  { path: /^#\/access$/, show: forAdmins(showAccess), menu: "#/access" },
  { path: /^#\/audit$/, show: forAdmins(showAudit), menu: "#/audit" },
  { path: /^/, show: ({ main }) => showDeadEnd(main, "No such page", "Check the address.") },
];

const [nav, account] = ["nav", "#account"].map((selector) => document.querySelector(selector));
let leaving = new AbortController();

function forAdmins(show) {
  return (page) =>
    page.me.role === "admin"
      ? show(page)
      : showDeadEnd(page.main, "For administrators", `Your token has the role ${page.me.role}.`);
}

function showMenu(me, current) {
  const item = (href, text) => link(href, text, { "aria-current": href === current && "page" });
  const signOut = () => {
    session.end();
    navigate();
  };
  put(
    nav,
    item("#/runs", "Runs"),
    me.role !== "viewer" && item("#/new", "New run"),
    item("#/sites", "Sites"),
    me.role === "admin" && [item("#/access", "Access"), item("#/audit", "Audit log")],
    item("docs", "API"),
  );
  put(
    account,
    element("span", { class: "faint" }, me.name === me.role ? me.name : `${me.name} (${me.role})`),
    button("Sign out", signOut, { class: "small" }),
  );
}

/** `event.detail` says why the user was signed out. */
function navigate(event) {
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  // A new element, so that a page that was left cannot draw over its successor.
  const main = element("main", { tabindex: -1 });
  document.querySelector("main").replaceWith(main);
  document.title = "FedDAG";
  showTrouble(event?.detail && new Error(event.detail));
  if (!session.token()) {
    [nav, account].forEach((part) => put(part));
    return showSignIn(main, navigate);
  }
  if (event) main.focus({ preventScroll: true });
  const [, path, search] = location.hash.match(/^([^?]*)(.*)$/s);
  const page = PAGES.find((candidate) => candidate.path.test(path));
  async function open() {
    const me = await poll("me", signal);
    showMenu(me, page.menu);
    await page.show({
      main,
      me,
      signal,
      run: path.match(page.path)[1],
      query: new URLSearchParams(search),
    });
    return true;
  }
  repeat(open, signal);
}

window.addEventListener("hashchange", navigate);
session.onChange(navigate);
navigate();
