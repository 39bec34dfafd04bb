// Where mistakes show: each beside the control whose key comes closest to its own.

import { element, prose, put } from "../dom.js";

let made = 0;

/** Wrap the controls of these places in the spec. */
export function slot(places, children, attributes = {}, tag = "div") {
  const message = element("div", { class: "setup-mistake", id: `mistake-${++made}`, hidden: true });
  return element(tag, { "data-places": JSON.stringify(places), ...attributes }, children, message);
}

/** Beside its field, a message need not name the key. */
export const shortened = ({ key, message }) =>
  message
    .replace(/^key '.*?'(, item \d+)*: /, "")
    .replace(`key '${key}' `, (words, at) => (at ? words : "this "))
    .replace(/^[a-z]/, (first) => first.toUpperCase());

export function slotOf(root, { path }) {
  let best = { depth: 0 };
  for (const node of root.querySelectorAll("[data-places]")) {
    for (const place of JSON.parse(node.dataset.places)) {
      const fits = place.length > best.depth && place.every((part, at) => part === path[at]);
      if (fits) best = { node, depth: place.length };
    }
  }
  return best.node;
}

export function showMistakes(root, mistakes) {
  const bySlot = Map.groupBy(mistakes, (mistake) => slotOf(root, mistake));
  for (const node of root.querySelectorAll("[data-places]")) {
    const own = bySlot.get(node) ?? [];
    const message = node.lastElementChild;
    if (!own.length && message.hidden) continue;
    put(
      message,
      own.map((mistake) => element("p", {}, prose(shortened(mistake)))),
    );
    message.hidden = !own.length;
    for (const control of node.querySelectorAll("input, select, textarea, button")) {
      if (control.closest("[data-places]") !== node) continue;
      if (control.matches(".setup-value")) control.ariaInvalid = String(own.length > 0);
      control.setAttribute("aria-describedby", message.id);
    }
  }
}

/** Unfold a slot, and put the focus in it. */
export function goTo(node) {
  const fold = node.closest("details");
  if (fold) fold.open = true;
  node.scrollIntoView({ block: "center" });
  (node.querySelector("input, select, textarea, button") ?? node).focus({ preventScroll: true });
}
