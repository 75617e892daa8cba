// What the pages of a network, a router and a host share: their own part, their surroundings, and their ports.

import {h, show} from "../dom.js";
import {PortTable} from "../parts/port-table.js";
import {empty, missing} from "../parts/widgets.js";
import {around} from "../topology/layout.js";
import {TopologyMap} from "../topology/map.js";

/** @typedef {import("../cloud.js").Cloud} Cloud */
/** @typedef {import("../dom.js").Child} Child */

/**
 * @template T
 * @param {object} resource
 * @param {import("../find.js").Kind} resource.kind
 * @param {string} resource.node Its card in the topology.
 * @param {(cloud: Cloud) => T | undefined} resource.find
 * @param {() => Promise<unknown>} resource.exists Asks the server, since it may be newer than the last refresh.
 * @param {(cloud: Cloud) => Port[]} resource.ports
 * @param {(cloud: Cloud) => string[]} resource.centre The networks and routers that its topology is drawn around.
 * @param {(cloud: Cloud, record: T) => Promise<{head: Child, panels: Child[], foot?: Child}>} resource.describe
 * @returns {import("./index.js").Page}
 */
export function resourcePage({kind, node, find, exists, ports, centre, describe}) {
  const [top, bottom] = [h("div", "stack"), h("div", "stack")];
  const [map, table] = [new TopologyMap(), new PortTable(ports)];
  const rest = h("div", {class: "stack", hidden: true}, map.element, table.element, bottom);
  /** @type {Cloud | null} */
  let drawn = null;
  return {
    title: kind[0].toUpperCase() + kind.slice(1),
    element: h("div", "page", top, rest),
    async update(cloud) {
      const record = find(cloud);
      const parts = record && (await describe(cloud, record));
      rest.hidden = !parts;
      if (!parts) return show(top, (await exists()) ? empty("Loading…") : missing(kind));
      show(top, parts.head, h("div", "columns even level", parts.panels));
      show(bottom, parts.foot);
      table.update(cloud);
      if (cloud === drawn) return;
      drawn = cloud;

      map.draw({cloud, scope: around(cloud, centre(cloud)), marked: [node], withHosts: true});
    },
  };
}
