// Every guest's port. Those of routers and of DHCP are on their network's page.

import {h} from "../dom.js";
import {PortTable} from "../parts/port-table.js";

/** @param {import("./index.js").Address} address @returns {import("./index.js").Page} */
export function portsPage({query}) {
  const ports = new PortTable((cloud) => cloud.guests, query.get("state") ?? "");
  const element = h("div", "page", h("h1", {}, "Ports"), ports.element);
  return {title: "Ports", element, update: (cloud) => ports.update(cloud)};
}
