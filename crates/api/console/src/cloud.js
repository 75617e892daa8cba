// What the caller may see of the cloud at one moment, in order and indexed.

import {hostOf, isGuest} from "./ports.js";

/** @typedef {{name: string, agents: Pick<Agent, "host" | "alive">[], ports: Port[]}} Host */

const collator = new Intl.Collator(undefined, {numeric: true});

/** @param {Named} record */
export const nameOf = (record) => record.name || record.id.slice(0, 8);

/** @param {Router} router */
const gatewayInfosOf = ({external_gateways, external_gateway_info: only}) =>
  external_gateways ?? (only ? [only] : []);

/** @param {Router} router */
export const outsideAddressesOf = (router) =>
  gatewayInfosOf(router).flatMap((gateway) => gateway.external_fixed_ips.map((fixed) => fixed.ip_address));

export class Cloud {
  /**
   * @param {{networks: Network[], subnets: Subnet[], routers: Router[], ports: Port[], floatingIps: FloatingIp[],
   *   flavors: Named[], agents: Host["agents"], trunks: Trunk[], scopes: Named[], outages: Outage[]}} lists
   * @param {boolean} mayDiagnose Whether the policy opens Baryon's own routes for operators to the caller.
   */
  constructor(lists, mayDiagnose) {
    this.mayDiagnose = mayDiagnose;
    this.networks = byId(lists.networks);
    this.routers = byId(lists.routers);
    this.agentsOn = grouped(lists.agents, (agent) => agent.host);
    this.ports = byId(lists.ports.map((port) => this.judged(port)));
    this.subnets = byId(lists.subnets);
    this.flavors = byId(lists.flavors);
    this.scopes = byId(lists.scopes);
    this.floatingIps = lists.floatingIps;
    this.outages = new Map(lists.outages.map((outage) => [outage.router_id, outage]));
    /** By the ids of their parents and subports. */
    this.trunks = new Map(
      lists.trunks.flatMap((trunk) => [trunk, ...trunk.sub_ports].map((it) => [it.port_id, trunk])),
    );

    const ports = [...this.ports.values()];
    this.guests = ports.filter(isGuest);
    this.subnetsOf = grouped(lists.subnets, (subnet) => subnet.network_id);
    this.portsOn = grouped(ports, (port) => port.network_id);
    this.portsOfDevice = grouped(ports, (port) => port.device_id);
    this.floatingIpsOf = grouped(lists.floatingIps, (floating) => floating.port_id ?? "");
    const forwardings = lists.floatingIps.flatMap(({floating_ip_address, port_forwardings = []}) =>
      port_forwardings.map((it) => ({
        port: it.internal_port_id,
        label: `${it.protocol} ${floating_ip_address}:${it.external_port ?? it.external_port_range}`,
      })),
    );
    this.forwardingsTo = grouped(forwardings, (it) => it.port);

    const boundTo = grouped(ports, hostOf);
    const names = new Set([...lists.agents.map((agent) => agent.host), ...ports.map(hostOf)]);
    names.delete("");
    /** @type {Map<string, Host>} */
    this.hosts = new Map();
    for (const name of [...names].sort(collator.compare)) {
      this.hosts.set(name, {name, agents: this.agentsOn(name), ports: boundTo(name)});
    }
  }

  /** @param {string} host */
  isDead(host) {
    const agents = this.agentsOn(host);
    return agents.length > 0 && !agents.some((agent) => agent.alive);
  }

  /** With what its host tells about it. @template {Port} T @param {T} port @returns {T} */
  judged(port) {
    return {...port, isStranded: this.isDead(hostOf(port))};
  }

  /** The networks behind a router. @param {Router} router */
  networksBehind(router) {
    const ports = this.portsOfDevice(router.id).filter((port) => port.device_owner.includes("interface"));
    const ids = [...new Set(ports.map((port) => port.network_id))];
    return ids.flatMap((id) => this.networks.get(id) ?? []).sort(byName);
  }

  /** Its external networks, the main one first. @param {Router} router */
  gatewaysOf(router) {
    const ids = new Set(gatewayInfosOf(router).map((gateway) => gateway.network_id));
    return [...ids].flatMap((id) => this.networks.get(id) ?? []);
  }

  /** @param {Network} network */
  scopeNamesOf({ipv4_address_scope, ipv6_address_scope}) {
    const ids = [ipv4_address_scope, ipv6_address_scope].flatMap((id) => id ?? []);
    return ids.map((id) => nameOf(this.scopes.get(id) ?? {id, name: ""}));
  }

  /** What a person calls the record with this id, if it is known. @param {string} id */
  nameFor(id) {
    const record = [this.networks, this.routers, this.ports, this.subnets, this.flavors, this.scopes]
      .map((records) => records.get(id))
      .find(Boolean);
    return record && nameOf(record);
  }

  /** @param {Router} router */
  flavorOf(router) {
    return router.flavor_id && nameOf(this.flavors.get(router.flavor_id) ?? {id: router.flavor_id, name: ""});
  }
}

/** Those without a name come last. @param {Named} a @param {Named} b */
function byName(a, b) {
  return Number(!a.name) - Number(!b.name) || collator.compare(a.name, b.name);
}

/** @template {Named} T @param {T[]} records */
function byId(records) {
  return new Map([...records].sort(byName).map((record) => [record.id, record]));
}

/** @template T @param {T[]} items @param {(item: T) => string} keyOf @returns {(key: string) => T[]} */
function grouped(items, keyOf) {
  const groups = Map.groupBy(items, keyOf);
  return (key) => groups.get(key) ?? [];
}
