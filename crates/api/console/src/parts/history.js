// Who changed a resource, when and how, the newest first.

import {nameOf} from "../cloud.js";
import {h} from "../dom.js";
import {code, empty, panel, time} from "./widgets.js";

/** @typedef {import("../cloud.js").Cloud} Cloud */
/** @typedef {(id: string) => string | undefined} Namer */

const MOST = 20;
const LONGEST = 100;
const VERBS = {create: "Created", update: "Changed", delete: "Deleted"};

/** The stored fields that name what no page keeps a list of, with its collection. */
const REFERENCES = {groups: "security-groups", qos_policy: "qos/policies"};
const MOST_REFERENCES = 80;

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

/**
 * @param {import("../api.js").Api} api @param {Cloud} cloud @param {string} id @param {Change[] | null} history
 */
export async function historyPanel(api, cloud, id, history) {
  if (!history) return null;
  const names = await referencedNames(api, history);
  const nameFor = (/** @type {string} */ id) => cloud.nameFor(id) ?? names.get(id);
  const entries = history.slice(-MOST).flatMap((change) => entry(nameFor, change) ?? []);
  return panel(
    "History",
    entries.length ? h("ol", "history", entries.reverse()) : empty("No change is on record."),
    history.length > MOST && h("p", "quiet", code(`baryon history ${id}`), " shows older changes."),
  );
}

/** By id. @param {import("../api.js").Api} api @param {Change[]} history */
async function referencedNames(api, history) {
  const differences = history.filter(({action}) => action === "update").flatMap(({changes}) => changes);
  const lists = Object.entries(REFERENCES).map(([name, collection]) => {
    const values = differences
      .filter(({field}) => field.split(".")[0] === name)
      .flatMap((it) => [it.before, it.after].flat());
    const ids = [...new Set(values)].filter(Boolean).slice(-MOST_REFERENCES);
    const query = [["fields", "id"], ["fields", "name"], ...ids.map((id) => ["id", String(id)])];
    return ids.length ? api.list(collection, query) : [];
  });
  return new Map((await Promise.all(lists)).flat().map((record) => [record.id, nameOf(record)]));
}

/** Null if nothing changed that a person would see. @param {Namer} nameFor @param {Change} change */
function entry(nameFor, {action, changed_at, user_id, user_name, request_id, changes}) {
  const differences = changes.flatMap(narrowed).filter(({field}) => !COUNTERS.test(field));
  if (action === "update" && !differences.length) return null;
  const items = differences.map((it) => difference(nameFor, it));
  return h(
    "li",
    {},
    h(
      "p",
      {},
      h("b", {}, VERBS[action]),
      " by ",
      h("span", {title: user_id}, user_name || user_id || "Baryon"),
    ),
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

/** @param {Namer} nameFor @param {Difference} difference */
function difference(nameFor, {field, before, after}) {
  const value = (/** @type {"del" | "ins"} */ tag, /** @type {unknown} */ json) => {
    const text = inWords(nameFor, json) || "none";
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

/** Empty for what is unset. @param {Namer} nameFor @param {unknown} json @returns {string} */
function inWords(nameFor, json) {
  if (typeof json === "boolean") return json ? "yes" : "no";
  if (typeof json === "string") return nameFor(json) ?? json;
  if (!(json instanceof Object)) return String(json ?? "");
  if (Array.isArray(json)) return json.map((item) => inWords(nameFor, item)).join("; ");
  const members = Object.entries(json).flatMap(([key, value]) => {
    const words = COUNTERS.test(key) ? "" : inWords(nameFor, value);
    return words ? `${spaced(key)} ${words}` : [];
  });
  return members.join(", ");
}
