// What a diagnosis found, the worst first, each with what to do.

import {h} from "../dom.js";
import {icon} from "./icons.js";
import {code, empty, link} from "./widgets.js";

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
  return h("li", level, mark, h("b", {}, subject), h("div", {}, h("p", {}, text), adviceOf(advice)));
}

/** Advice is written for a terminal: it is a command, or has commands in backticks. @param {string | null} advice */
export function adviceOf(advice) {
  if (!advice) return null;
  const [, port] = /^baryon doctor port (\S+)$/.exec(advice) ?? [];
  if (port) return h("p", "advice", link("port", {id: port, name: "See the port's diagnosis"}));
  if (/^(openstack|baryon) .*[^.]$/.test(advice)) return h("p", "advice", code(advice));
  return h(
    "p",
    "advice",
    advice.split(/`([^`]+)`/).map((part, i) => (i % 2 ? code(part) : part)),
  );
}
