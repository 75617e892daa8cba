// Finds resources by any of the words that a person may have in hand.

import {nameOf, outsideAddressesOf} from "./cloud.js";
import {addressesOf, hostOf, labelOf, trunkRoleOf} from "./ports.js";

/** @typedef {import("./cloud.js").Cloud} Cloud */
/** @typedef {"network" | "router" | "host" | "port"} Kind */
/** @typedef {{kind: Kind, id: string, label: string, detail: string, place: string, words: string, codes: string}} Entry */

/** Ids are random, so some of them hold any short word. They match only from their start, and from this length. */
const SHORTEST_CODE = 4;

/** @type {WeakMap<Cloud, Entry[]>} */
const indexes = new WeakMap();

/**
 * What has every word of the query. Whole words come before parts, so 10.0.0.1 is not lost among 10.0.0.1xx.
 * @param {Cloud} cloud @param {string} query
 */
export function find(cloud, query) {
  const index = indexes.get(cloud) ?? entriesOf(cloud);
  indexes.set(cloud, index);
  const terms = query.toLowerCase().split(/\s+/).filter(Boolean);
  const found = index.filter(({words, codes}) =>
    terms.every(
      (term) => words.includes(term) || (term.length >= SHORTEST_CODE && codes.includes(` ${term}`)),
    ),
  );
  const ranks = Map.groupBy(found, ({words}) => terms.every((term) => words.includes(` ${term} `)));
  return [...(ranks.get(true) ?? []), ...(ranks.get(false) ?? [])];
}

/** @param {Cloud} cloud */
function entriesOf(cloud) {
  const project = (/** @type {Owned} */ {project_id}) => `project ${project_id.slice(0, 12)}`;
  const networks = [...cloud.networks.values()].map((network) => {
    const shown = [...cloud.subnetsOf(network.id).map((it) => it.cidr), ...cloud.scopeNamesOf(network)];
    return {
      ...entry("network", network.id, nameOf(network), shown, [network.project_id]),
      place: project(network),
    };
  });
  const routers = [...cloud.routers.values()].map((router) => {
    const shown = [cloud.flavorOf(router) ?? "", ...outsideAddressesOf(router)];
    return {
      ...entry("router", router.id, nameOf(router), shown, [router.project_id]),
      place: project(router),
    };
  });
  const hosts = [...cloud.hosts.keys()].map((name) => entry("host", name, name, [], []));
  // The port that only holds a floating IP's address would hide the guest behind it.
  const leading = new Set(
    cloud.floatingIps.filter((it) => it.port_id ?? it.port_forwardings?.length).map((it) => it.id),
  );
  const ports = [...cloud.ports.values()]
    .filter((port) => !leading.has(port.device_id))
    .map((port) => {
      const floating = cloud.floatingIpsOf(port.id).map((it) => it.floating_ip_address);
      const forwarded = cloud.forwardingsTo(port.id).map((it) => it.label);
      const shown = [...addressesOf(port), ...floating, ...forwarded, trunkRoleOf(cloud, port), hostOf(port)];
      const more = [
        port.mac_address,
        port.mac_address.slice(9),
        `tap${port.id}`,
        port.device_id,
        port.project_id,
      ];
      const place = [cloud.nameFor(port.network_id), project(port)].filter(Boolean).join(" · ");
      return {...entry("port", port.id, labelOf(port), shown, more), place};
    });
  return [...networks, ...routers, ...hosts, ...ports];
}

/**
 * @param {Kind} kind @param {string} id @param {string} label
 * @param {string[]} shown @param {string[]} unshown @returns {Entry}
 */
function entry(kind, id, label, shown, unshown) {
  const [words, codes] = [
    [label, ...shown],
    [id, ...unshown],
  ].map((all) => ` ${all.join(" ")} `.toLowerCase());
  return {kind, id, label, detail: shown.filter(Boolean).join(" · "), place: "", words, codes};
}
