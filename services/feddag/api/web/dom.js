// The parts of which the pages are made.

import { element, put, wrappable } from "./report/elements.js";

export { element, put, wrappable };

export const badge = (kind, text = kind) => element("span", { class: `badge ${kind}` }, text);

export const link = (href, text, attributes = {}) => element("a", { href, ...attributes }, text);

export const code = (text) => element("code", {}, wrappable(text));

// A quoted name, which may hold a backtick, or else code between backticks. As in rendering.py.
const MARKED =
  /(?<![^\s(])(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`((?:"(?:\\.|[^"\\])*"|[^`"])+)`)/g;

/** The hub's messages mark keys and commands with `backticks`. */
export function prose(text) {
  const parts = [];
  let end = 0;
  for (const { 0: whole, 1: marked, index } of text.matchAll(MARKED)) {
    if (!marked) continue;
    parts.push(...wrappable(text.slice(end, index)), code(marked));
    end = index + whole.length;
  }
  return [...parts, ...wrappable(text.slice(end))];
}

export const nothing = (...children) => element("p", { class: "nothing" }, children);

export const section = (title, ...children) =>
  element("section", {}, element("h2", {}, title), children);

export const bullets = (texts, attributes = {}) =>
  element(
    "ul",
    attributes,
    texts.map((text) => element("li", {}, typeof text === "string" ? wrappable(text) : text)),
  );

/** `choices` are texts by value. */
export const select = (choices, chosen, attributes = {}) =>
  element(
    "select",
    attributes,
    Object.entries(choices).map(([value, text]) =>
      element("option", { value, selected: value === chosen }, text),
    ),
  );

/** Terms and their values, without those that have none. */
export function facts(values) {
  const fact = ([term, value]) =>
    value != null &&
    element("div", { "data-key": term }, element("dt", {}, term), element("dd", {}, value));
  return element("dl", { class: "facts" }, Object.entries(values).map(fact));
}

/** A page's heading, which is also its tab's, and what stands to the right of it. */
export function heading(title, ...controls) {
  document.title = `${title} · FedDAG`;
  const right = element("div", { class: "row push" }, controls);
  return element("div", { class: "row heading" }, element("h1", {}, wrappable(title)), right);
}

export const moment = (iso) =>
  iso ? new Date(iso).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }) : "";

/** A moment in a table, which is not broken over lines. */
export const when = (iso) => iso && element("time", { datetime: iso }, moment(iso));

export const field = (label, input, help) =>
  element("label", { class: "field" }, element("b", {}, label), input, element("small", {}, help));

/** In place of a page that cannot be shown. */
export const showDeadEnd = (main, title, text) =>
  put(
    main,
    heading(title),
    element("section", {}, nothing(`${text} `, link("#/runs", "Go to the runs"))),
  );

/** With `keys`, `patch` knows each row wherever it moves. */
export function table(headings, rows, keys = []) {
  const cell = (content, column) => element("td", { "data-heading": headings[column] }, content);
  const head = (text) => element("th", {}, text || element("span", { class: "unseen" }, "Actions"));
  return element(
    "table",
    { class: "stacked" },
    element("thead", {}, element("tr", {}, headings.map(head))),
    element(
      "tbody",
      {},
      rows.map((cells, index) => element("tr", { "data-key": keys[index] }, cells.map(cell))),
    ),
  );
}

function announce(id, text) {
  const banner = document.getElementById(id);
  const wanted = element("p", {}, prose(text ?? ""));
  if (banner.textContent !== wanted.textContent) put(banner, [...wanted.childNodes]);
  banner.hidden = !text;
}

export const showOutage = (text) => announce("outage", text);

/** An outage has a banner of its own, which ends with it. */
export function showTrouble(error) {
  const text = error?.isOutage ? null : error?.message;
  announce("trouble", text);
  if (text) window.scrollTo(0, 0);
}

/** An event handler that shows its failure, and cannot be set off twice at once. */
export function action(work) {
  let busy = false;
  return async (event) => {
    event.preventDefault();
    if (busy) return;
    busy = true;
    showTrouble(null);
    try {
      await work();
    } catch (error) {
      showTrouble(error);
    }
    busy = false;
  };
}

export const button = (label, work, attributes = {}) =>
  element("button", { type: "button", click: action(work), ...attributes }, label);
