// A small cloud with something of everything: two projects, a flavor, a migration and two faults.

import {PaperAgent} from "./agent.js";

export const CONFIG = `
[DEFAULT]
agent_down_time = 3600
[service_providers]
service_provider = L3_ROUTER_NAT:linux:linux:default
service_provider = L3_ROUTER_NAT:5g:example.routers.5g
`;

export async function populate(server, project_id = "shop") {
  const agents = [];
  for (const n of [1, 2, 3, 4])
    agents.push(await PaperAgent.register(server, `compute-${n}`, `192.0.2.${n}`));
  const flat = {"provider:network_type": "flat", "provider:physical_network": "physnet1"};
  const outside = await server.network("public", "203.0.113.0/24", {"router:external": true, ...flat});
  const gateway = {external_gateway_info: {network_id: outside.id}};

  const shop = {project_id};
  const web = await server.network("web", "10.0.1.0/24", shop);
  const app = await server.network("app", "10.0.2.0/24", shop);
  const data = await server.network("data", "10.0.3.0/24", shop);
  const edge = await server.router("shop-edge", [web, app, data], {...shop, ...gateway});
  const group = await server.create("security_group", {name: "https", ...shop});
  const https = {direction: "ingress", protocol: "tcp", port_range_min: 443, port_range_max: 443};
  await server.create("security_group_rule", {security_group_id: group.id, ...https, ...shop});

  const profile = await server.create("service_profile", {driver: "example.routers.5g"});
  const flavor = await server.create("flavor", {name: "5g", service_type: "L3_ROUTER_NAT"});
  await server.call("POST", `flavors/${flavor.id}/service_profiles`, {service_profile: {id: profile.id}});
  const mobile = {project_id: "mobile"};
  const radio = await server.network("radio", "10.8.0.0/22", mobile);
  await server.router("mobile-core", [radio], {flavor_id: flavor.id, ...mobile, ...gateway});

  const guarded = {security_groups: [group.id]};
  const made = [
    await server.guests(web, {"web-1": "compute-1", "web-2": "compute-2", "web-3": "compute-1"}, guarded),
    await server.guests(app, spread("app", 18, ["compute-1", "compute-2", "compute-3"]), guarded),
    await server.guests(data, {"db-1": "compute-3", "db-2": "compute-2", backup: "compute-9"}, guarded),
    await server.guests(radio, spread("cell", 44, ["compute-3", "compute-4"])),
  ];
  const ports = Object.fromEntries(made.flat().map((port) => [port.name, port]));
  const floating = {floating_network_id: outside.id, port_id: ports["web-1"].id, ...shop};
  const {floating_ip_address: floatingIp} = await server.create("floatingip", floating);
  await server.call("POST", `ports/${ports["web-2"].id}/bindings`, {binding: {host: "compute-1"}});
  await server.update("port", ports["web-2"], {"binding:profile": {migrating_to: "compute-1"}});
  for (const agent of agents) await agent.report({[ports["app-7"].id]: "its tap is missing"});
  return {agents, ports, web, app, data, edge, radio, floatingIp};
}

/** Names for guests, each with one of the hosts in turn. */
export function spread(prefix, size, hosts) {
  return Object.fromEntries(
    Array.from({length: size}, (_, i) => [`${prefix}-${i + 1}`, hosts[i % hosts.length]]),
  );
}
