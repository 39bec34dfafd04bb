// Elements are built from nodes, never from markup, so that a name always stays text.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  return put(node, ...children);
}

/** Replace the children of `node`, leaving out those that are absent. */
export function put(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

export const element = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const shape = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const badge = (word) => element("span", { class: `badge ${word}` }, word);

export const moment = (iso) =>
  iso ? new Date(iso).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }) : "";

export const field = (label, input, help) =>
  element("label", { class: "field" }, element("b", {}, label), input, element("small", {}, help));

export function table(headings, rows) {
  const cell = (content, column) => element("td", { "data-heading": headings[column] }, content);
  const heading = (text) => element("th", {}, text || element("span", { class: "unseen" }, "Actions"));
  return element(
    "table",
    { class: "stacked" },
    element("thead", {}, element("tr", {}, headings.map(heading))),
    element("tbody", {}, rows.map((cells) => element("tr", {}, cells.map(cell)))),
  );
}

export function showTrouble(error) {
  const banner = document.getElementById("trouble");
  banner.textContent = error?.message ?? "";
  banner.hidden = !error;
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
      window.scrollTo(0, 0);
    }
    busy = false;
  };
}

export const button = (label, work, attributes = {}) =>
  element("button", { type: "button", click: action(work), ...attributes }, label);
