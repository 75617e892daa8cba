// A port's security groups, with each rule in words.

import {nameOf} from "../cloud.js";
import {code, empty, panel, table} from "./widgets.js";

/** @param {WholePort} port @param {SecurityGroup[]} groups */
export function groupsPanel(port, groups) {
  const title = "Security groups";
  if (!port.port_security_enabled) return panel(title, empty("Port security is off: nothing is filtered."));
  const rows = groups.flatMap((group) =>
    group.security_group_rules
      .toSorted((a, b) => b.direction.localeCompare(a.direction) || a.ethertype.localeCompare(b.ethertype))
      .map((rule) => [
        nameOf(group),
        rule.direction === "ingress" ? "In" : "Out",
        traffic(rule),
        peer(rule, groups),
      ]),
  );
  if (!rows.length) return panel(title, empty("No rule that you can see allows anything."));
  return panel(title, table(["Group", "Way", "Allows", "Peer"], rows));
}

/** @param {SecurityRule} rule */
function traffic({ethertype, protocol, port_range_min: low, port_range_max: high}) {
  if (!protocol) return `All ${ethertype}`;
  const name = `${ethertype} ${protocol.toUpperCase()}`;
  if (low === null) return name;
  if (/icmp|^(1|58)$/.test(protocol)) return `${name} type ${low}${high === null ? "" : `, code ${high}`}`;
  return `${name} ${low}${high === low ? "" : `–${high}`}`;
}

/** @param {SecurityRule} rule @param {SecurityGroup[]} groups */
function peer({remote_ip_prefix, remote_group_id: id, remote_address_group_id}, groups) {
  if (id) return `Group ${nameOf(groups.find((group) => group.id === id) ?? {id, name: ""})}`;
  if (remote_address_group_id) return `Address group ${remote_address_group_id.slice(0, 8)}`;
  return code(remote_ip_prefix) ?? "Anyone";
}
