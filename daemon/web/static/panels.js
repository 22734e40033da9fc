import { empty, html, redraw, table } from "./dom.js";
import { badge, clock, evidence, number, span, toneOf } from "./words.js";

const unfolded = new Map();

function panel(id, remark, facts, draw) {
  document.querySelector(`#${id} h2 span`).textContent = remark;
  redraw(document.querySelector(`#${id} .scroll`), facts, draw);
}

function drawStep(step, incident) {
  const state = step.state ?? step.outcome;
  const remarks = [step.subject !== incident.subject && step.subject, step.action, step.confidence, step.reason];
  return html(
    "li",
    { class: toneOf(state) },
    clock(step.time),
    html(
      "div",
      {},
      html("div", {}, badge(state), html("span", { class: "quiet" }, remarks.filter(Boolean).join(" · "))),
      html("p", {}, step.message),
      (step.evidence ?? []).map(evidence),
    ),
  );
}

function drawIncident(incident, index, actions) {
  const last = incident.timeline.findLast((step) => step.subject === incident.subject) ?? incident.timeline.at(-1);
  const steps = [...incident.timeline, ...actions.filter((action) => action.incident === incident.id)];
  steps.sort((one, other) => one.time.localeCompare(other.time));
  const open = unfolded.get(incident.id) ?? index === 0;
  const lasted = span((new Date(last.time) - new Date(incident.since)) / 1000);
  const onclick = ({ currentTarget }) => unfolded.set(incident.id, !currentTarget.parentNode.open);
  return html(
    "details",
    { open },
    html(
      "summary",
      { onclick },
      html("b", {}, incident.subject),
      badge(last.state),
      html("span", { class: "quiet" }, incident.open ? "open since " : `lasted ${lasted} from `, clock(incident.since)),
    ),
    html("ol", {}, steps.reverse().map((step) => drawStep(step, incident))),
    html("p", { class: "quiet id" }, `incident ${incident.id}`),
  );
}

export function drawIncidents({ incidents, total }, { actions }) {
  for (const id of unfolded.keys()) if (!incidents.some((one) => one.id === id)) unfolded.delete(id);
  const open = incidents.filter((incident) => incident.open).length;
  const remark = total > incidents.length ? `${incidents.length} of ${number(total)}` : `${open} open`;
  panel("incidents", remark, [incidents, actions], () =>
    incidents.length
      ? incidents.map((incident, index) => drawIncident(incident, index, actions))
      : empty("No incident since this replica started."),
  );
}

export function drawActions({ enabled, dryRun, paused, actions }) {
  const remark = enabled.length ? enabled.join(", ") + (dryRun ? " · dry run" : "") : "none enabled";
  const rows = actions.map((one) => [
    clock(one.time),
    badge(one.outcome),
    html("div", {}, html("b", {}, `${one.action} · ${one.subject}`), html("p", {}, one.message)),
  ]);
  panel("actions", remark, [actions, paused], () => [
    paused && html("p", { class: "notice warn" }, html("b", {}, "Paused: "), paused),
    rows.length ? table(["Time", "Outcome", "What"], rows) : empty("Nothing done or refused."),
  ]);
}

function drawSink(sink) {
  const state = sink.lastError ? "failing" : sink.backlogAgeSeconds > 2 ? "behind" : "up to date";
  const lost = [sink.setAside && `${number(sink.setAside)} set aside`, sink.dropped && `${number(sink.dropped)} dropped`];
  const trouble = [sink.lastError, ...lost].filter(Boolean).join(" · ");
  return [
    html("b", { title: sink.kind }, sink.name),
    html("div", {}, badge(state), trouble && html("p", {}, trouble)),
    number(sink.backlog),
    sink.backlog ? span(sink.backlogAgeSeconds) : "–",
    number(sink.delivered),
  ];
}

export function drawSinks({ replica, sinks }, { identity, leading }) {
  const remark = replica !== identity ? `from the leader, ${replica}` : leading ? "" : "of this standby only";
  panel("sinks", remark, sinks, () =>
    sinks.length
      ? table(["Sink", "State", "Backlog", "Oldest", "Delivered"], sinks.map(drawSink))
      : empty("No sink is configured."),
  );
}
