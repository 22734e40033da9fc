import { html } from "./dom.js";

// Each state has a sign and a word besides its colour. The worst come first.
const LOOKS = {
  partitioned: ["bad", "✕"],
  unreachable: ["bad", "?"],
  blind: ["bad", "∅"],
  degraded: ["warn", "!"],
  held: ["warn", "‖"],
  suspect: ["warn", "~"],
  recovering: ["calm", "↻"],
  maintenance: ["calm", "M"],
  healthy: ["good", "✓"],
  recovered: ["good", "✓"],
  released: ["good", "✓"],
  removed: ["none", "–"],
  applied: ["calm", "+"],
  lifted: ["good", "✓"],
  refused: ["warn", "!"],
  failed: ["bad", "✕"],
  failing: ["bad", "✕"],
  behind: ["warn", "~"],
  "up to date": ["good", "✓"],
};
const ORDER = Object.keys(LOOKS);

export const toneOf = (state) => LOOKS[state]?.[0] ?? "none";
export const signOf = (state) => LOOKS[state]?.[1] ?? "·";
export const worstFirst = (one, other) => ORDER.indexOf(one) - ORDER.indexOf(other);

export const badge = (state) =>
  html(
    "span",
    { class: `badge ${toneOf(state)}` },
    html("i", { "aria-hidden": "true" }, signOf(state)),
    state,
  );

export const number = (value) => value.toLocaleString("en");
export const count = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;

export function span(seconds) {
  const whole = Math.max(0, Math.round(seconds));
  if (whole < 90) return `${whole} s`;
  if (whole < 5400) return `${Math.round(whole / 60)} min`;
  return whole < 172800 ? `${Math.round(whole / 3600)} h` : `${Math.round(whole / 86400)} days`;
}

export function clock(stamp) {
  const moment = new Date(stamp);
  const today = moment.toDateString() === new Date().toDateString();
  const day = today ? "" : `${moment.toLocaleDateString("en", { month: "short", day: "numeric" })} `;
  return html("time", { datetime: stamp, title: stamp }, day + moment.toLocaleTimeString("en-GB"));
}

const spaced = (key) => key.replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);

function plain(value, between = ", ") {
  if (value === null || typeof value !== "object") return String(value);
  if (Array.isArray(value)) return value.map((item) => plain(item)).join(between);
  return Object.entries(value).map(([key, inner]) => `${spaced(key)} ${plain(inner)}`).join(between);
}

export function evidence({ source, from, to, ...facts }) {
  const { [source]: own, ...others } = facts;
  const said = [(from || to) && `${from ?? ""} → ${to ?? ""}`, own !== undefined && plain(own), plain(others, " · ")];
  return html("span", { class: "evidence" }, html("b", {}, source), ` ${said.filter(Boolean).join(" · ")}`);
}
