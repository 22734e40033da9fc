// Text from the cluster only ever becomes a text node or an attribute's value, never markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const drawn = new WeakMap();

// Leaves the element alone while its facts are the same, so that a selection and the focus last.
export function redraw(element, facts, draw) {
  const key = JSON.stringify(facts);
  if (drawn.get(element) === key) return;
  drawn.set(element, key);
  element.replaceChildren(...[draw()].flat().filter(Boolean));
}

export function table(headings, rows) {
  return html(
    "table",
    {},
    html("thead", {}, html("tr", {}, headings.map((text) => html("th", {}, text)))),
    html("tbody", {}, rows.map((row) => html("tr", {}, row.map((cell) => html("td", {}, cell))))),
  );
}

export const empty = (text) => html("p", { class: "empty" }, text);
