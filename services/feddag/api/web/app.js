// Chooses the page from the address's fragment.

import { read, session } from "./api.js";
import { action, button, element, field, put, showTrouble } from "./dom.js";
import { showForm } from "./form.js";
import { showRuns, showSites } from "./lists.js";
import { showRun } from "./run.js";

const nav = document.querySelector("nav");
let leaving = new AbortController();

function showSignIn(main) {
  const input = element("input", { type: "password", required: true, autocomplete: "off" });
  async function signIn() {
    const token = input.value.trim();
    await read("me", { token });
    session.begin(token);
    await navigate();
  }
  put(nav);
  put(
    main,
    element(
      "form",
      { class: "narrow", submit: action(signIn) },
      element("h1", {}, "Sign in"),
      field("Token", input, "From your hub's administrator, or as printed by feddag up."),
      element("button", { class: "primary" }, "Sign in"),
    ),
  );
  input.focus();
}

function showMenu(me) {
  const link = (href, text) => element("a", { href }, text);
  put(
    nav,
    link("#/runs", "Runs"),
    me.role !== "viewer" && link("#/new", "New run"),
    link("#/sites", "Sites"),
    link("docs", "API"),
    element("span", { class: "faint push" }, `${me.name} (${me.role})`),
    button("Sign out", () => {
      session.end();
      return navigate();
    }),
  );
}

async function navigate() {
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  // A new element, so that a page that was left cannot draw over its successor.
  const main = element("main");
  document.querySelector("main").replaceWith(main);
  showTrouble(null);
  if (!session.token()) return showSignIn(main);
  try {
    const me = await read("me", { signal });
    showMenu(me);
    const [, path, search] = location.hash.match(/^([^?]*)(.*)$/s);
    const [, run] = path.match(/^#\/runs\/([0-9a-f]+)$/) ?? [];
    const show = run ? showRun : ({ "#/new": showForm, "#/sites": showSites }[path] ?? showRuns);
    await show({ main, me, signal, run, query: new URLSearchParams(search) });
  } catch (error) {
    if (!signal.aborted) showTrouble(error);
  }
}

window.addEventListener("hashchange", navigate);
navigate();
