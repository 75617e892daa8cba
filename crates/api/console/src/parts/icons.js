// Line drawings, on a grid of 24.

import {svg} from "../dom.js";

const RING = "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0";

const PATHS = {
  outside: `${RING}M3 12h18M12 3c-5 5-5 13 0 18c5-5 5-13 0-18`,
  network: "M9 3h6v5H9zM3 16h6v5H3zM15 16h6v5h-6zM12 8v4M6 16v-4h12v4",
  router: "M4 8h15M15 4l4 4-4 4M20 16H5M9 12l-4 4 4 4",
  port: "M4 6h16v9h-4v4H8v-4H4zM9 6v4M15 6v4M12 6v4",
  host: "M4 4h16v7H4zM4 13h16v7H4zM8 7.5h.01M8 16.5h.01",
  security_group: "M12 3l8 3v6c0 4-3 7.5-8 9c-5-1.5-8-5-8-9V6z",
  floatingip: "M12 21c-4-4-7-7-7-11a7 7 0 0 1 14 0c0 4-3 7-7 11zM12 10h.01",
  search: "M4 11a7 7 0 1 0 14 0a7 7 0 1 0-14 0M16 16l5 5",
  theme: `${RING}M12 3v18M12 9l5-4M12 14l8-6M12 19l9-7`,
  leave: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
  ok: `${RING}M8 12.5l3 3 5-6`,
  warning: "M12 4l9.5 16h-19zM12 10v4M12 17h.01",
  error: `${RING}M9 9l6 6M15 9l-6 6`,
  pending: RING,
};

/** @typedef {keyof PATHS} Icon */

/** @param {Icon} name */
export function icon(name) {
  const attributes = {class: `icon icon-${name}`, viewBox: "0 0 24 24", "aria-hidden": "true"};
  return svg("svg", attributes, svg("path", {d: PATHS[name]}));
}
