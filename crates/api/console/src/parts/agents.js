// Agents, the dead ones first.

import {badge, empty, hostLink, table, time} from "./widgets.js";

/** @param {Agent[]} agents */
export function agentTable(agents) {
  if (!agents.length) return empty("No agent has registered.");
  const order = (/** @type {Agent} */ agent) => `${Number(agent.alive)} ${agent.host} ${agent.agent_type}`;
  const rows = agents
    .toSorted((a, b) => order(a).localeCompare(order(b), undefined, {numeric: true}))
    .map((agent) => [
      hostLink(agent.host),
      agent.agent_type,
      health(agent),
      agent.release,
      time(new Date(`${agent.heartbeat_timestamp.replace(" ", "T")}Z`)),
    ]);
  return table(["Host", "Agent", "State", "Release", "Last heard"], rows);
}

/** @param {Agent} agent */
function health({alive, admin_state_up}) {
  if (!alive) return badge("failed", "Dead");
  return admin_state_up ? badge("active", "Alive") : badge("idle", "Disabled");
}
