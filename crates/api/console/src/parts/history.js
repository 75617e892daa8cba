// Who changed a resource, when and how, the newest first.

import {h} from "../dom.js";
import {code, empty, panel, time} from "./widgets.js";

const MOST = 20;
const LONGEST = 100;
const VERBS = {create: "Created", update: "Changed", delete: "Deleted"};

/** Null if the caller may not see it. @param {import("../api.js").Api} api @param {string} id */
export async function historyPanel(api, id) {
  const answer = await api.getIfAllowed(`baryon/history/${encodeURIComponent(id)}`, {
    limit: String(MOST + 1),
  });
  /** @type {Change[] | undefined} */
  const history = answer?.history;
  if (!history) return null;
  if (!history.length) return panel("History", empty("No change is on record."));

  return panel(
    "History",
    h("ol", "history", history.slice(-MOST).reverse().map(entry)),
    history.length > MOST && h("p", "quiet", code(`baryon history ${id}`), " shows older changes."),
  );
}

/** @param {Change} change */
function entry({action, changed_at, user_id, request_id, changes}) {
  const author = user_id ? code(user_id) : "Baryon";
  const fields = h("ul", {}, changes.flatMap(narrowed).map(difference));
  return h(
    "li",
    {},
    h("p", {}, h("b", {}, VERBS[action]), " by ", author),
    h("p", "quiet", time(new Date(changed_at)), request_id && [" · ", code(request_id)]),
    action === "update" && fields,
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

/** @param {Difference} difference */
function difference({field, before, after}) {
  return h("li", {}, `${field} `, before !== null && [value("del", before), " → "], value("ins", after));
}

/** @param {"del" | "ins"} tag @param {unknown} json */
function value(tag, json) {
  const text = JSON.stringify(json);
  return text.length > LONGEST ? h(tag, {title: text}, `${text.slice(0, LONGEST)}…`) : h(tag, {}, text);
}
