// One network, with its subnets.

import {nameOf} from "../cloud.js";
import {historyPanel, readHistory} from "../parts/history.js";
import {badge, code, empty, facts, heading, panel, table} from "../parts/widgets.js";
import {segmentOf} from "../topology/cards.js";
import {resourcePage} from "./resource.js";

/** @param {import("./index.js").Address} address */
export function networkPage({api, id}) {
  return resourcePage({
    kind: "network",
    node: id,
    find: (cloud) => cloud.networks.get(id),
    exists: () => api.getIfAllowed(`networks/${encodeURIComponent(id)}`),
    ports: (cloud) => cloud.portsOn(id),
    centre: () => [id],
    describe: async (cloud, network) => ({
      head: heading("network", nameOf(network), !network.admin_state_up && badge("idle", "Disabled")),
      panels: [panel("Details", details(cloud, network)), panel("Subnets", subnetTable(cloud.subnetsOf(id)))],
      foot: cloud.mayDiagnose && (await historyPanel(api, cloud, id, await readHistory(api, id))),
    }),
  });
}

/** @param {import("../cloud.js").Cloud} cloud @param {Network} network */
function details(cloud, network) {
  return facts({
    Segment: segmentOf(network),
    "Physical network": network["provider:physical_network"],
    "Address scopes": cloud.scopeNamesOf(network).join(", "),
    MTU: String(network.mtu),
    External: network["router:external"] && "Yes",
    Shared: network.shared && "Yes",
    Project: code(network.project_id),
    Id: code(network.id),
  });
}

/** @param {Subnet[]} subnets */
function subnetTable(subnets) {
  const rows = subnets.map((it) => [
    nameOf(it),
    code(it.cidr),
    code(it.gateway_ip),
    it.enable_dhcp ? "On" : "Off",
  ]);
  return rows.length
    ? table(["Subnet", "Range", "Gateway", "DHCP"], rows)
    : empty("It has none that you can see.");
}
