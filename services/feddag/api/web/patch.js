// Redrawing in place. What has not changed stays, with its focus, its selection and a click under way.

import { element } from "./dom.js";

/** A node that stays keeps its listeners. So a button is another as soon as anything in it differs. */
const identity = (node) =>
  `${node.nodeName} ${node.nodeName === "BUTTON" ? node.outerHTML : node.dataset?.key}`;

function update(node, wanted) {
  if (node.nodeType === Node.TEXT_NODE) {
    if (node.data !== wanted.data) node.data = wanted.data;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!wanted.hasAttribute(name) && name !== "tabindex") node.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  if (node.type === "checkbox") node.checked = wanted.checked;
  updateChildren(node, wanted);
}

function updateChildren(parent, wanted) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const pairs = [...wanted.childNodes].map((child) => [spare.get(identity(child))?.shift(), child]);
  for (const gone of [...spare.values()].flat()) gone.remove();
  pairs.forEach(([kept, child], index) => {
    if (kept) update(kept, child);
    const [node, place] = [kept ?? child, parent.childNodes[index] ?? null];
    if (node !== place) parent.insertBefore(node, place);
  });
}

/** Like `put`. Siblings are told apart by `data-key`, or else by their order. */
export function patch(parent, ...children) {
  const focused = [];
  for (let node = document.activeElement; parent.contains(node); node = node.parentNode)
    focused.push(node);
  updateChildren(parent, element("div", {}, children));
  // If the focused control has gone, the keyboard goes on from where it stood.
  const nearest = focused.find((node) => node.isConnected);
  if (nearest && nearest !== document.activeElement) {
    if (nearest.tabIndex < 0) nearest.tabIndex = -1;
    nearest.focus({ preventScroll: true });
  }
}
