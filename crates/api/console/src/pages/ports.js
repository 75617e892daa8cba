// Every guest's port. Those of routers and of DHCP are on their network's page.

import {h} from "../dom.js";
import {PortTable} from "../parts/port-table.js";

/** @returns {import("./index.js").Page} */
export function portsPage() {
  const ports = new PortTable((cloud) => cloud.guests);
  const element = h("div", "page", h("h1", {}, "Ports"), ports.element);
  return {title: "Ports", element, update: (cloud) => ports.update(cloud)};
}
