// What a diagnosis found, the worst first, each with what to do.

import {h} from "../dom.js";
import {icon} from "./icons.js";
import {empty} from "./widgets.js";

const LEVELS = ["error", "warning", "ok"];

/** @param {Finding[]} findings */
export function findingList(findings) {
  if (!findings.length) return empty("Nothing was found.");
  const sorted = findings.toSorted((a, b) => LEVELS.indexOf(a.level) - LEVELS.indexOf(b.level));
  return h("ul", "findings", sorted.map(item));
}

/** @param {Finding} finding */
function item({level, subject, text, advice}) {
  const mark = h("span", {role: "img", "aria-label": level}, icon(level));
  const words = h("div", {}, h("b", {}, subject), h("p", {}, text), advice && h("p", "advice", advice));
  return h("li", level, mark, words);
}
