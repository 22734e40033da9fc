import { html, redraw } from "./dom.js";
import { drawGraph } from "./graph.js";
import { drawNodes } from "./nodes.js";
import { drawActions, drawIncidents, drawSinks } from "./panels.js";
import { count, signOf, toneOf, worstFirst } from "./words.js";

const EVERY = 1000;
const PATIENCE = 5000;
const ROUTES = ["status", "graph", "incidents?limit=50", "actions", "sinks", "replicas"];

const main = document.querySelector("main");
const answers = new Map();
let heardAt = null;

async function read(route) {
  const known = answers.get(route);
  const response = await fetch(`v1/${route}`, {
    cache: "no-store",
    headers: known ? { "If-None-Match": known.tag } : {},
    signal: AbortSignal.timeout(PATIENCE),
  });
  if (response.status === 304) return known.document;
  const document = await response.json();
  if (!response.ok) throw Object.assign(new Error(document.error), { status: response.status });
  answers.set(route, { tag: response.headers.get("ETag"), document });
  return document;
}

function announce(state, title, explanation, stale = false) {
  const headline = document.querySelector("#headline");
  headline.className = toneOf(state);
  main.classList.toggle("stale", stale);
  document.title = `${signOf(state)} ${title} · zonewatch`;
  redraw(headline, [state, title, explanation], () => [
    html("i", { "aria-hidden": "true" }, signOf(state)),
    html("div", {}, html("strong", {}, title), html("p", {}, explanation)),
  ]);
}

function announceStatus({ blind, cluster, zones, links, nodes }) {
  if (blind) {
    const consequence = "It gives no verdict and takes no action. What is below may be out of date.";
    return announce("blind", "Blind: zonewatch cannot observe the cluster", consequence, true);
  }
  const troubled = (list, noun) =>
    list
      .filter((one) => one.state !== "healthy")
      .map((one) => ({ ...one, noun }))
      .sort((one, other) => worstFirst(one.state, other.state));
  const wide = [...troubled([{ ...cluster, name: "" }], "The cluster"), ...troubled(zones, "Zone "), ...troubled(links, "Link ")];
  const [first, ...others] = wide.length ? wide : troubled(nodes, "Node ");
  if (!first) {
    return announce("healthy", "All is well", `${count(nodes.length, "node")} in ${count(zones.length, "zone")}.`);
  }
  const verb = first.state === "maintenance" ? "is in" : "is";
  const alike = others.filter((one) => one.noun === first.noun).length;
  const more = alike ? `, with ${count(alike, `more ${first.noun.trim().toLowerCase()}`)} not healthy` : "";
  const title = `${first.noun}${first.name} ${verb} ${first.state}${more}`;
  return announce(first.state, title, `${first.message} (${first.confidence})`);
}

function announceFailure(error) {
  if (error.status === 401 || error.status === 403) {
    const command = "kubectl -n zonewatch port-forward deploy/zonewatch 8081";
    const advice = `Run “${command}” and open http://localhost:8081.`;
    return announce("refused", "This port needs a Kubernetes token", `${error.message}. ${advice}`, true);
  }
  if (error.status) return announce("suspect", "Not ready", `${error.message}.`, true);
  const age = heardAt ? ` What is below is from ${heardAt.toLocaleTimeString("en-GB")}.` : "";
  return announce("failed", "Disconnected from zonewatch", `Trying again.${age}`, true);
}

function draw([status, graph, incidents, actions, sinks, replicas]) {
  const role = replicas.leading ? "leader" : "standby";
  document.querySelector("#cluster").textContent = replicas.cluster;
  document.querySelector("#replica").textContent =
    `${replicas.identity} (${role}) · updated ${heardAt.toLocaleTimeString("en-GB")}`;
  main.hidden = false;
  announceStatus(status);
  drawGraph(graph);
  drawIncidents(incidents, actions);
  drawNodes(status.nodes);
  drawActions(actions);
  drawSinks(sinks, replicas);
}

async function refresh() {
  const documents = await Promise.all(ROUTES.map(read)).catch(announceFailure);
  setTimeout(refresh, EVERY);
  if (!documents) return;
  heardAt = new Date();
  draw(documents);
}

refresh();
