// What the form's parts are built from: cards, folds, dialogs, and redrawing that keeps the focus.

import { element, put } from "../dom.js";

const CONTROLS = "button, input, select, textarea, summary, a";
const identity = (node) =>
  node.getAttribute("aria-label") ?? node.labels?.[0]?.textContent ?? node.textContent;

/** The control that a redrawing has put in the place of this one. */
function successor(root, old) {
  const isSame = (node) => identity(node) === identity(old);
  const same = [...root.querySelectorAll(old.tagName)].filter(isSame);
  return same.length === 1 ? same[0] : undefined;
}

/** Replace the children of `node`, with the focus, the caret, folds and scrolling as they were. */
export function redraw(node, children) {
  const all = (selector) => [...node.querySelectorAll(selector)];
  const focused = document.activeElement;
  const position = all(CONTROLS).indexOf(focused);
  const folds = new Map(all("details").map((fold) => [fold.dataset.title, fold]));
  const scrolled = all(".setup-list").map((list) => list.scrollTop);
  put(node, children);
  for (const fold of all("details")) {
    const old = folds.get(fold.dataset.title);
    // It stays as the user left it, unless a file or a copy has just set something in it.
    if (old) fold.open = old.open || (fold.open && !("set" in old.dataset));
  }
  all(".setup-list").forEach((list, at) => (list.scrollTop = scrolled[at] ?? 0));
  if (position < 0) return;
  const controls = all(CONTROLS);
  const next = successor(node, focused) ?? controls[Math.min(position, controls.length - 1)];
  next?.focus({ preventScroll: true });
  if (focused.selectionStart != null && next?.selectionStart != null) {
    if (focused.value.trim() === next.value) next.value = focused.value;
    next.setSelectionRange(focused.selectionStart, focused.selectionEnd);
  }
}

export const card = (title, lead, ...children) =>
  element(
    "section",
    { class: "card", "aria-label": title },
    element("h2", {}, title),
    lead && element("p", { class: "setup-lead" }, lead),
    children,
  );

/** Folded unless something in it is set. */
export const fold = (title, isSet, ...children) =>
  element(
    "details",
    { class: "setup-fold", "data-title": title, "data-set": Boolean(isSet), open: Boolean(isSet) },
    element("summary", {}, title),
    children,
  );

export const row = (...children) => element("div", { class: "row" }, children);

/** A button whose short text needs a longer name for those who cannot see what it stands beside. */
export const press = (text, click, label, attributes = {}) =>
  element(
    "button",
    { type: "button", class: "small", "aria-label": label, click, ...attributes },
    text,
  );

export const iconButton = (icon, label, click, attributes = {}) =>
  press(icon, click, label, { class: "setup-icon", title: label, ...attributes });

/** Show a modal dialog. It resolves, once closed, to whether it was confirmed. */
export function dialog({ title, body, confirm, dismiss = "Cancel" }) {
  const submit = (event) => {
    event.preventDefault();
    node.close("confirmed");
  };
  const node = element(
    "dialog",
    { class: "setup-dialog", "aria-label": title },
    element(
      "form",
      { submit },
      element("h2", {}, title),
      element("div", { class: "setup-body" }, body),
      element(
        "div",
        { class: "setup-buttons" },
        dismiss && element("button", { type: "button", click: () => node.close() }, dismiss),
        confirm && element("button", { class: "primary" }, confirm),
      ),
    ),
  );
  const [main, opener] = [document.querySelector("main"), document.activeElement];
  main.append(node);
  node.showModal();
  return new Promise((resolve) =>
    node.addEventListener("close", () => {
      node.remove();
      if (!opener.isConnected) successor(main, opener)?.focus();
      resolve(node.returnValue === "confirmed");
    }),
  );
}

/** A long list as one stop of the Tab key. The arrows, Home and End move between its rows. */
export function longList(label, rows) {
  const list = element("ul", { class: "setup-list", "aria-label": label, focusin, keydown }, rows);
  const controlsOf = (node) => [...node.querySelectorAll(CONTROLS)];
  function enter(current) {
    for (const control of controlsOf(list)) control.tabIndex = current.contains(control) ? 0 : -1;
  }
  function focusin({ target }) {
    enter(target.closest("li"));
  }
  function keydown(event) {
    const current = event.target.closest("li");
    const at = rows.indexOf(current);
    const steps = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: 10,
      PageUp: -10,
      End: Infinity,
      Home: -Infinity,
    };
    if (!(event.key in steps)) return;
    event.preventDefault();
    const next = rows[Math.max(0, Math.min(rows.length - 1, at + steps[event.key]))];
    controlsOf(next)[controlsOf(current).indexOf(event.target)].focus();
  }
  if (rows.length) enter(rows[0]);
  return list;
}
