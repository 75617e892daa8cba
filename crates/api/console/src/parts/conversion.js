// What has moved from Linux bridges to OVN, and what is next.

import {adviceOf} from "./findings.js";
import {panel, table} from "./widgets.js";

/** @param {Conversion} conversion */
export function conversionPanel({is_on, hosts, ports, networks, routers, next}) {
  if (!is_on) return null;
  const ovn = hosts.filter((host) => host.backend === "ovn").length;
  const tallies = {
    Hosts: {linuxbridge: hosts.length - ovn, both: 0, ovn},
    Ports: ports,
    Networks: networks,
    Routers: routers,
  };
  const rows = Object.entries(tallies).map(([name, it]) => [
    name,
    ...[it.linuxbridge, it.both, it.ovn].map(String),
  ]);
  return panel(
    "From Linux bridges to OVN",
    table(["What", "Linux bridge", "Both", "OVN"], rows),
    adviceOf(next),
  );
}
