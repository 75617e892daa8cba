// Who changed a resource, when and how, the newest first.

import {h} from "../dom.js";
import {code, empty, panel, time} from "./widgets.js";

const MOST = 20;
const VERBS = {create: "Created", update: "Changed", delete: "Deleted"};

/** Null if the caller may not see it. @param {import("../api.js").Api} api @param {string} id */
export async function historyPanel(api, id) {
  const answer = await api.getIfAllowed(`baryon/history/${encodeURIComponent(id)}`, {limit: String(MOST + 1)});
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
  const fields = h("ul", {}, changes.map(difference));
  return h(
    "li",
    {},
    h("p", {}, h("b", {}, VERBS[action]), " by ", author),
    h("p", "quiet", time(new Date(changed_at)), request_id && [" · ", code(request_id)]),
    action === "update" && fields,
  );
}

/** @param {Change["changes"][number]} change */
function difference({field, before, after}) {
  const shown = (/** @type {unknown} */ value) => JSON.stringify(value ?? null);
  return h("li", {}, `${field} `, h("del", {}, shown(before)), " → ", h("ins", {}, shown(after)));
}
