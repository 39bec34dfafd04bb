// Making elements. Text goes in as text, so no name is ever read as markup.

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  return refill(node, children);
}

export function refill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return node;
}

export const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const press = (content, onclick, attributes = {}) =>
  html("button", { type: "button", onclick, ...attributes }, content);

/** A variable's name, which may break where its lines in the drawing end. */
export const nameOf = (variable) => variable.lines.map((line, row) => [row > 0 && html("wbr"), line]);

export const counted = (amount, noun, plural = `${noun}s`) =>
  `${amount.toLocaleString("en")} ${amount === 1 ? noun : plural}`;
