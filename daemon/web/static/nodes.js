import { empty, html, redraw, table } from "./dom.js";
import { badge, clock, count, number, signOf, toneOf, worstFirst } from "./words.js";

const MOST_NAMED = 36;
const MOST_ROOMY = 600;
const MOST_LISTED = 20;

const [legend, search, zones, matches] = [".legend", "input", ".zones", ".matches"].map((selector) =>
  document.querySelector(`#nodes ${selector}`),
);
let nodes = [];
let cells = new Map();
let onlyState = null;
let picked = null;

function groupBy(key) {
  const groups = new Map();
  for (const node of nodes) {
    if (!groups.has(key(node))) groups.set(key(node), []);
    groups.get(key(node)).push(node);
  }
  return [...groups];
}

function drawCells() {
  cells = new Map(nodes.map((node) => [node.name, html("span", { "data-node": node.name })]));
  const byZone = groupBy((node) => node.zone ?? "").sort(([one], [other]) => one.localeCompare(other));
  return byZone.map(([zone, members]) =>
    html(
      "div",
      {},
      html("h3", {}, zone || "No zone label", html("span", { class: "quiet" }, count(members.length, "node"))),
      html("div", { class: "cells" }, members.map((node) => cells.get(node.name))),
    ),
  );
}

function drawLegend(counts) {
  return counts.map(([state, amount]) => {
    const onclick = () => {
      [onlyState, picked] = [onlyState === state ? null : state, null];
      draw();
      legend.querySelector(`[name="${state}"]`).focus();
    };
    const attributes = { name: state, "aria-pressed": String(state === onlyState), onclick };
    return html("button", attributes, badge(state), number(amount));
  });
}

function drawMatches(listed, total) {
  if (!total) return empty("No node matches.");
  const rows = listed.map((node) => [
    html("b", {}, node.name),
    node.zone ?? "–",
    badge(node.state),
    node.since ? clock(node.since) : "–",
    node.message,
  ]);
  const rest = total - listed.length;
  return [
    table(["Node", "Zone", "State", "Since", "Why"], rows),
    rest && html("p", { class: "quiet" }, `And ${number(rest)} more. Narrow the search to see them.`),
  ];
}

function draw() {
  const byState = groupBy((node) => node.state).sort(([one], [other]) => worstFirst(one, other));
  const counts = byState.map(([state, members]) => [state, members.length]);
  if (!counts.some(([state]) => state === onlyState)) onlyState = null;
  redraw(legend, [counts, onlyState], () => drawLegend(counts));

  const size = nodes.length <= MOST_NAMED ? "named" : nodes.length <= MOST_ROOMY ? "roomy" : "dense";
  zones.className = `zones ${size}`;
  redraw(zones, nodes.map((node) => [node.name, node.zone]), drawCells);
  const text = search.value.trim().toLowerCase();
  const wanted = (node) => node.name.includes(text) && (!onlyState || node.state === onlyState);
  for (const node of nodes) {
    const cell = cells.get(node.name);
    const marks = [toneOf(node.state), node.state, !wanted(node) && "faded", node.name === picked && "picked"];
    const look = marks.filter(Boolean).join(" ");
    if (cell.className === look) continue;
    cell.className = look;
    cell.title = `${node.name}: ${node.state}`;
    const sign = node.state === "healthy" ? "" : signOf(node.state);
    cell.textContent = size === "named" ? `${signOf(node.state)} ${node.name}` : sign;
  }

  const asked = Boolean(picked || text || onlyState);
  const found = nodes.filter(picked ? (node) => node.name === picked : wanted);
  const listed = asked ? found.slice(0, MOST_LISTED) : [];
  redraw(matches, [asked, listed, found.length], () => asked && drawMatches(listed, found.length));
}

search.oninput = () => {
  picked = null;
  draw();
};
zones.onclick = ({ target }) => {
  picked = target.dataset.node === picked ? null : target.dataset.node;
  draw();
};

export function drawNodes(latest) {
  if (latest === nodes) return;
  nodes = latest;
  draw();
}
