// One host: its agents, and what they say of it.

import {agentTable} from "../parts/agents.js";
import {code, facts, heading, panel} from "../parts/widgets.js";
import {hostNode, hostTrouble} from "../topology/cards.js";
import {resourcePage} from "./resource.js";

/** @param {import("./index.js").Address} address */
export function hostPage({api, id}) {
  const ports = (/** @type {import("../cloud.js").Cloud} */ cloud) => cloud.hosts.get(id)?.ports ?? [];
  return resourcePage({
    kind: "host",
    node: hostNode(id),
    find: (cloud) => cloud.hosts.get(id),
    exists: async () => (await api.list("agents", [["host", id]])).length,
    ports,
    centre: (cloud) => ports(cloud).map((port) => port.network_id),
    async describe(_, host) {
      /** @type {Agent[]} */
      const agents = await api.list("agents", [["host", id]]);
      return {
        head: heading("host", id, hostTrouble(host)),
        panels: [
          panel("Agents", agentTable(agents)),
          agents.length > 0 && panel("Settings", settings(agents)),
        ],
      };
    },
  });
}

/** @param {Agent[]} agents */
function settings(agents) {
  const entries = agents.flatMap((agent) => Object.entries(agent.configurations));
  const written = (/** @type {unknown} */ value) =>
    typeof value === "string" ? value : JSON.stringify(value);
  return facts(Object.fromEntries(entries.map(([key, value]) => [key, code(written(value))])));
}
