// How far a port's migration has come, from its second binding until the first has gone.

import {h} from "../dom.js";
import {hostOf, isGuest} from "../ports.js";
import {icon} from "./icons.js";
import {hostLink, panel, time} from "./widgets.js";

/** @param {Port} port @param {PortDiagnosis} diagnosis @param {Change[]} history */
export function migrationPanel(port, {migration, bindings}, history) {
  // A router's port is bound on its standbys too.
  if (!isGuest(port)) return null;
  const here = hostOf(port);
  const other = bindings.find(({host}) => host !== here)?.host;
  const ends = migration ?? (other && {from: here, to: other});
  if (!ends) return lastMigration(here, history);
  const stages = {
    "Destination bound": true,
    "Destination wired": bindings.some(({host, wired}) => host === ends.to && wired),
    "Migration started": Boolean(migration),
    "Destination activated": here === ends.to,
    "Source released": false,
  };
  const items = Object.entries(stages).map(([name, isDone]) => {
    const mark = h("span", {role: "img", "aria-label": isDone ? "done" : "to come"});
    mark.append(icon(isDone ? "ok" : "pending"));
    return h("li", {class: isDone && "done"}, mark, name);
  });
  // Two bindings alone do not tell which of them came first.
  const course = migration
    ? route(ends.from, ends.to)
    : ["Bound on ", hostLink(here), " and ", hostLink(ends.to)];
  return panel("Live migration", h("p", {}, course), h("ol", "stages", items));
}

/** @param {string} here @param {Change[]} history */
function lastMigration(here, history) {
  const ended = (/** @type {Change} */ {changes}, /** @type {string} */ end) =>
    changes.find(({field, after}) => field === `migration.${end}` && after === null)?.before;
  const last = history.findLast((change) => ended(change, "to"));
  if (!last) return null;
  const [from, to] = ["from", "to"].map((end) => String(ended(last, end)));
  const later = history.slice(history.indexOf(last) + 1).flatMap(({changes}) => changes);
  const then = later.find(({field}) => field === "binding.host")?.before ?? here;
  const outcome = then === to ? "Completed" : "Ended elsewhere";
  const said = then === from ? "Rolled back" : outcome;
  return panel("Last migration", h("p", {}, route(from, to), `. ${said} `, time(new Date(last.changed_at))));
}

/** @param {string} from @param {string} to */
const route = (from, to) => ["From ", hostLink(from), " to ", hostLink(to)];
