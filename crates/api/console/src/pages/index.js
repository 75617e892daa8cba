// Which page an address names. Addresses are fragments, such as #/port/ID, so the server has one page to serve.

import {h, show} from "../dom.js";
import {messageOf} from "../api.js";
import {empty, notice} from "../parts/widgets.js";
import {healthPage} from "./health.js";
import {hostPage} from "./host.js";
import {networkPage} from "./network.js";
import {portPage} from "./port.js";
import {portsPage} from "./ports.js";
import {routerPage} from "./router.js";
import {topologyPage} from "./topology.js";
import {tracePage} from "./trace.js";

/** @typedef {import("../cloud.js").Cloud} Cloud */
/** @typedef {{api: import("../api.js").Api, id: string, query: URLSearchParams}} Address */
/**
 * @typedef {object} Page
 * @property {string} title
 * @property {HTMLElement} element
 * @property {(cloud: Cloud) => void | Promise<void>} update Called once the page is shown, and at every refresh.
 */

/** A page that takes longer to get its first answer says so. */
const BLANK_MS = 1000;

/** @type {Map<string, (address: Address) => Page>} */
const PAGES = new Map([
  ["", topologyPage],
  ["topology", topologyPage],
  ["ports", portsPage],
  ["trace", tracePage],
  ["health", healthPage],
  ["port", portPage],
  ["network", networkPage],
  ["router", routerPage],
  ["host", hostPage],
]);

/** A page that fails says so, and is tried again. @param {string} fragment @param {Address["api"]} api @returns {Page} */
export function openPage(fragment, api) {
  const [, name = "", id = "", query] = /^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/.exec(fragment) ?? [];
  const page = (PAGES.get(name) ?? missingPage)({api, id: decoded(id), query: new URLSearchParams(query)});
  const trouble = h("div", "trouble");
  page.element.prepend(trouble);
  const waiting = setTimeout(() => show(trouble, empty("Waiting for the server…")), BLANK_MS);
  return {
    ...page,
    async update(cloud) {
      try {
        await page.update(cloud);
        show(trouble);
      } catch (error) {
        show(trouble, notice(messageOf(error)));
      }
      clearTimeout(waiting);
    },
  };
}

/** @returns {Page} */
function missingPage() {
  return {title: "Not found", element: h("div", "page", empty("There is no such page.")), update() {}};
}

/** @param {string} text */
function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
