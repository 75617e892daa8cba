// Who changed a resource, when and how, the newest first.

import {h} from "../dom.js";
import {code, empty, panel, time} from "./widgets.js";

/** @typedef {import("../cloud.js").Cloud} Cloud */

const MOST = 20;
const LONGEST = 100;
const VERBS = {create: "Created", update: "Changed", delete: "Deleted"};

/** Stored fields that say nothing to a person. */
const COUNTERS = /(^|\.)(generation|election_token|secret)$/;

/**
 * The oldest first. Null if the caller may not see it.
 * @param {import("../api.js").Api} api @param {string} id @returns {Promise<Change[] | null>}
 */
export async function readHistory(api, id) {
  const path = `baryon/history/${encodeURIComponent(id)}`;
  return (await api.getIfAllowed(path, {limit: String(MOST + 1)}))?.history ?? null;
}

/** @param {Cloud} cloud @param {string} id @param {Change[] | null} history */
export function historyPanel(cloud, id, history) {
  if (!history) return null;
  const entries = history.slice(-MOST).flatMap((change) => entry(cloud, change) ?? []);
  return panel(
    "History",
    entries.length ? h("ol", "history", entries.reverse()) : empty("No change is on record."),
    history.length > MOST && h("p", "quiet", code(`baryon history ${id}`), " shows older changes."),
  );
}

/** Null if nothing changed that a person would see. @param {Cloud} cloud @param {Change} change */
function entry(cloud, {action, changed_at, user_id, request_id, changes}) {
  const differences = changes.flatMap(narrowed).filter(({field}) => !COUNTERS.test(field));
  if (action === "update" && !differences.length) return null;
  const items = differences.map((it) => difference(cloud, it));
  return h(
    "li",
    {},
    h("p", {}, h("b", {}, VERBS[action]), " by ", user_id ? code(user_id) : "Baryon"),
    h("p", "quiet", time(new Date(changed_at)), request_id && [" · ", code(request_id)]),
    action === "update" && h("ul", {}, items),
  );
}

/** A list that keeps its length differs only somewhere inside. @param {Difference} whole @returns {Difference[]} */
function narrowed({field, before, after}) {
  if (JSON.stringify(before) === JSON.stringify(after)) return [];
  const [old, fresh] = [before, after].map((value) => (value instanceof Object ? Object.entries(value) : []));
  const isAlike =
    old.length > 0 && old.length === fresh.length && old.every(([key], i) => key === fresh[i][0]);
  if (!isAlike) return [{field, before, after}];
  return old.flatMap(([key, value], i) =>
    narrowed({field: `${field}.${key}`, before: value, after: fresh[i][1]}),
  );
}

/** @param {Cloud} cloud @param {Difference} difference */
function difference(cloud, {field, before, after}) {
  const value = (/** @type {"del" | "ins"} */ tag, /** @type {unknown} */ json) => {
    const text = inWords(cloud, json) || "none";
    return text.length > LONGEST ? h(tag, {title: text}, `${text.slice(0, LONGEST)}…`) : h(tag, {}, text);
  };
  return h(
    "li",
    {},
    `${spaced(field)} `,
    before !== null && [value("del", before), " → "],
    value("ins", after),
  );
}

/** @param {string} field */
const spaced = (field) => field.replaceAll(/[._]/g, " ");

/** Empty for what is unset. @param {Cloud} cloud @param {unknown} json @returns {string} */
function inWords(cloud, json) {
  if (typeof json === "boolean") return json ? "yes" : "no";
  if (typeof json === "string") return cloud.nameFor(json) ?? json;
  if (!(json instanceof Object)) return String(json ?? "");
  if (Array.isArray(json)) return json.map((item) => inWords(cloud, item)).join("; ");
  const members = Object.entries(json).flatMap(([key, value]) => {
    const words = COUNTERS.test(key) ? "" : inWords(cloud, value);
    return words ? `${spaced(key)} ${words}` : [];
  });
  return members.join(", ");
}
