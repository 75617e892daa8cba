// Moves the focus across the topology with the arrow keys.

import {all} from "../dom.js";

/** @type {Record<string, number[] | undefined>} */
const DIRECTIONS = {ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1]};

/** How much further something counts for lying off to the side. */
const SIDEWAYS = 3;

/** @param {HTMLElement} board @param {KeyboardEvent} event */
export function moveFocus(board, event) {
  const direction = DIRECTIONS[event.key];
  if (!direction || event.altKey || event.metaKey || !(event.target instanceof Element)) return;
  const here = event.target.getBoundingClientRect();
  let [nearest, least] = [/** @type {HTMLElement | null} */ (null), Infinity];
  for (const link of all(board, "a")) {
    const cost = distance(here, link.getBoundingClientRect(), direction);
    if (cost < least) [nearest, least] = [link, cost];
  }
  if (!nearest) return;
  event.preventDefault();
  nearest.focus();
}

/** Infinite unless `b` lies that way from `a`. @param {DOMRect} a @param {DOMRect} b @param {number[]} direction */
function distance(a, b, [dx, dy]) {
  const gaps = {
    right: b.left - a.right,
    left: a.left - b.right,
    down: b.top - a.bottom,
    up: a.top - b.bottom,
  };
  const ahead = dx ? gaps[dx > 0 ? "right" : "left"] : gaps[dy > 0 ? "down" : "up"];
  const aside = dx ? Math.max(0, gaps.down, gaps.up) : Math.max(0, gaps.right, gaps.left);
  return ahead < -1 ? Infinity : ahead + SIDEWAYS * aside;
}
