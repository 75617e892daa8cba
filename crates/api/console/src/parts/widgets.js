// The small pieces that every page is made of.

import {nameOf} from "../cloud.js";
import {h} from "../dom.js";
import {STATES, isGuest, statesOf} from "../ports.js";
import {icon} from "./icons.js";

/** @typedef {import("../dom.js").Child} Child */
/** @typedef {import("../dom.js").Children} Children */
/** @typedef {import("../find.js").Kind} Kind */
/** @typedef {import("../ports.js").State} State */

export const brand = () => h("span", "brand", h("img", {src: "logo.svg", alt: ""}), "Baryon");

/** @param {Kind} kind @param {string} id */
export const addressOf = (kind, id) => `#/${kind}/${encodeURIComponent(id)}`;

/** @param {Kind} kind @param {Named | undefined} record */
export const link = (kind, record) => record && h("a", {href: addressOf(kind, record.id)}, nameOf(record));

/** @param {string} name */
export const hostLink = (name) => name && link("host", {id: name, name});

/** @param {number} number @param {string} noun */
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** Each state has a shape as well as a colour. @param {State} state */
export const dot = (state) => h("i", `dot ${state}`);

/** @param {State} state @param {string} text */
export const badge = (state, text = STATES[state]) => h("span", `badge ${state}`, dot(state), text);

/** @param {Port} port */
export function portBadge(port) {
  return statesOf(port).map((state) => {
    if (state === "migrating") return badge(state);
    if (!port.admin_state_up) return badge("idle", "Disabled");
    // A router's or a floating IP's port is in use, though it may be bound nowhere.
    return state === "idle" && !isGuest(port) ? badge(state, port.status) : badge(state);
  });
}

/** @param {string | null | undefined} text */
export const code = (text) => text && h("code", {}, text);

/** @param {Child[]} items */
export const lines = (items) => items.map((item) => h("div", {}, item));

/** @param {string} text */
export const empty = (text) => h("p", "empty", text);

/** @param {string} text */
export const notice = (text) => h("p", {class: "notice", role: "alert"}, icon("error"), text);

/** @param {string} label @param {HTMLElement} control */
export const field = (label, control) => h("label", "field", h("span", {}, label), control);

/** @param {string} title @param {Children} children */
export const panel = (title, ...children) => h("section", "panel", h("h2", {}, title), ...children);

/** @param {Kind} kind @param {string} name @param {Children} children */
export function heading(kind, name, ...children) {
  const title = h("div", {}, h("p", "kind", kind), h("h1", {}, name));
  return h("header", "heading", h("span", `emblem ${kind}`, icon(kind)), title, ...children);
}

/** Those without a value are left out. @param {Record<string, Child | Child[]>} values */
export function facts(values) {
  const known = Object.entries(values).filter(([, value]) => [value].flat().some(Boolean));
  return h("dl", "facts", ...known.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));
}

/** @param {string[]} columns @param {(Child | Child[])[][]} rows */
export function table(columns, rows) {
  const head = h("tr", {}, ...columns.map((name) => h("th", {scope: "col"}, name)));
  const body = rows.map((cells) => h("tr", {}, ...cells.map((cell) => h("td", {}, cell))));
  return h("div", "table", h("table", {}, h("thead", {}, head), h("tbody", {}, body)));
}

/** In the reader's time zone. @param {Date} date */
export function time(date) {
  const text = date.toLocaleString(undefined, {dateStyle: "medium", timeStyle: "medium"});
  return h("time", {datetime: date.toISOString()}, text);
}

/** The API does not say which. @param {Kind} kind */
export const missing = (kind) => empty(`This ${kind} does not exist, or you may not see it.`);
