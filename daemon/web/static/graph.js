import { html, redraw, svg } from "./dom.js";
import { count, evidence, signOf, toneOf } from "./words.js";

const CENTRE = { x: 320, y: 220 };
const MARKS = { down: "✕", unverified: "?", unknown: "…" };
const WORDS = { up: "passes", down: "is cut", unverified: "never worked", unknown: "is not known" };

const picture = document.querySelector("#graph svg");
const detail = document.querySelector("#graph .detail");
let chosen = null;
let shown = null;

const keyOf = (edge) => `${edge.source} → ${edge.target}`;

function place(vertices) {
  const zones = vertices.filter((vertex) => vertex.kind === "zone");
  const radius = Math.max(10, Math.min(32, 260 / Math.max(zones.length, 1)));
  // A triangle's middle lies below its centre.
  const centre = { x: CENTRE.x, y: CENTRE.y + (zones.length === 3 ? 38 : 0) };
  const tall = zones.length === 3 ? 180 : 142;
  const first = zones.length <= 2 ? Math.PI : -Math.PI / 2;
  const places = new Map(vertices.map((vertex) => [vertex.name, { ...centre, radius: 38 }]));
  zones.forEach((zone, index) => {
    const angle = first + (2 * Math.PI * index) / zones.length;
    const [x, y] = [centre.x + 240 * Math.cos(angle), centre.y + tall * Math.sin(angle)];
    places.set(zone.name, { x, y, radius, above: y < centre.y - 1 });
  });
  return { places, centre };
}

function towards(from, to, distance) {
  const share = distance / Math.hypot(to.x - from.x, to.y - from.y);
  return { x: from.x + (to.x - from.x) * share, y: from.y + (to.y - from.y) * share };
}

function drawEdge(edge, { places, centre }) {
  const [from, to] = [places.get(edge.source), places.get(edge.target)];
  const middle = { x: (from.x + to.x) / 2, y: (from.y + to.y) / 2 };
  const length = Math.hypot(to.x - from.x, to.y - from.y);
  // The two directions between zones bend apart, and around the control plane if it is between.
  const direct = Math.hypot(to.x - centre.x, to.y - centre.y) < 1;
  const bend = direct ? 0 : Math.hypot(middle.x - centre.x, middle.y - centre.y) < 60 ? 170 : 30;
  const control = {
    x: middle.x - ((to.y - from.y) / length) * bend,
    y: middle.y + ((to.x - from.x) / length) * bend,
  };
  const [start, end] = [towards(from, control, from.radius + 4), towards(to, control, to.radius + 6)];
  const at = (axis, t) => (1 - t) ** 2 * start[axis] + 2 * t * (1 - t) * control[axis] + t * t * end[axis];
  const [x, y] = ["x", "y"].map((axis) => at(axis, direct ? 0.45 : 0.4));
  const d = `M${start.x},${start.y} Q${control.x},${control.y} ${end.x},${end.y}`;
  const label = `${keyOf(edge)} ${WORDS[edge.status]}`;
  const choose = () => {
    chosen = keyOf(edge);
    drawDetail();
  };
  const attributes = { class: `edge ${edge.status}`, role: "img", tabindex: 0, "aria-label": label };
  return svg(
    "g",
    { ...attributes, onfocus: choose, onpointerenter: choose },
    svg("path", { d, class: "reach" }),
    svg("path", { d, class: "line", "marker-end": `url(#arrow-${edge.status})` }),
    MARKS[edge.status] && [svg("circle", { cx: x, cy: y, r: 9 }), svg("text", { x, y }, MARKS[edge.status])],
  );
}

function drawVertex(vertex, { places }) {
  const { x, y, radius, above } = places.get(vertex.name);
  const text = (down, kind, words) => svg("text", { x, y: y + down, class: kind }, words);
  const circle = svg("circle", { cx: x, cy: y, r: radius });
  if (vertex.kind !== "zone") {
    return svg("g", { class: "vertex none" }, circle, text(-8, "", "control"), text(8, "", "plane"));
  }
  const line = above ? -radius - 32 : radius + 16;
  const name = vertex.name.length > 20 ? `…${vertex.name.slice(-19)}` : vertex.name;
  const facts = `${vertex.state} · ${count(vertex.nodes, "node")}`;
  return svg(
    "g",
    { class: `vertex ${toneOf(vertex.state)}`, "data-zone": vertex.name },
    svg("title", {}, `${vertex.name}: ${facts}`),
    circle,
    text(0, radius > 20 ? "sign" : "", signOf(vertex.state)),
    text(line + (above && radius <= 20 ? 18 : 0), "name", name),
    radius > 20 && text(line + 18, "facts", facts),
  );
}

const arrow = (status) =>
  svg(
    "marker",
    {
      id: `arrow-${status}`,
      class: `edge ${status}`,
      viewBox: "0 0 10 10",
      refX: 8,
      refY: 5,
      markerWidth: 11,
      markerHeight: 11,
      markerUnits: "userSpaceOnUse",
      orient: "auto",
    },
    svg("path", { d: "M0,0 L10,5 L0,10 z" }),
  );

function drawDetail() {
  const edge = shown.edges.find((one) => keyOf(one) === chosen);
  const probed = shown.edges.some((one) => one.evidence.some(({ source }) => source === "probes"));
  redraw(detail, [edge, probed], () =>
    edge
      ? [html("b", {}, `${keyOf(edge)} ${WORDS[edge.status]}. `), ...edge.evidence.map(evidence)]
      : "Solid: passes. ✕ cut, ? never worked, … not known. Point at an arrow for its evidence." +
        (probed ? "" : " Links between zones need agents."),
  );
}

export function drawGraph(graph) {
  shown = graph;
  const facts = [graph.vertices, graph.edges.map((edge) => [keyOf(edge), edge.status])];
  redraw(picture, facts, () => {
    const layout = place(graph.vertices);
    const troubleOnTop = graph.edges.toSorted((one, other) => (other.status === "up") - (one.status === "up"));
    picture.classList.toggle("crowded", graph.edges.length > 12);
    return [
      svg("defs", {}, Object.keys(WORDS).map(arrow)),
      ...troubleOnTop.map((edge) => drawEdge(edge, layout)),
      ...graph.vertices.map((vertex) => drawVertex(vertex, layout)),
    ];
  });
  drawDetail();
}
