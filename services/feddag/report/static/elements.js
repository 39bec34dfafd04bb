// Making elements, for the explorer and the hub's pages. They are built from nodes, never from
// markup, so that a name always stays text.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  return put(node, ...children);
}

/** Replace the children of `node`, leaving out those that are absent. */
export function put(node, ...children) {
  node.replaceChildren(
    ...children.flat(Infinity).filter((child) => child != null && child !== false),
  );
  return node;
}

export const element = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const press = (content, click, attributes = {}) =>
  element("button", { type: "button", click, ...attributes }, content);

const withBreaks = (parts) => parts.map((part, index) => [index > 0 && element("wbr"), part]);

/** Lets each long name in `text` wrap after an underscore or a colon, and so not within a word. */
export const wrappable = (text) =>
  text.split(/(\S{19,})/).map((part, at) => (at % 2 ? withBreaks(part.split(/(?<=[_:])/)) : part));

/** A variable's name, which may break where its lines in the drawing end. */
export const nameOf = (variable) => withBreaks(variable.lines);

export const counted = (amount, noun, plural = `${noun}s`) =>
  `${amount.toLocaleString("en")} ${amount === 1 ? noun : plural}`;
