// What a port's attributes mean to a person.

/** The worst first. */
export const STATES = {
  failed: "Binding failed",
  down: "Down",
  stranded: "On a dead host",
  migrating: "Migrating",
  active: "Active",
  idle: "Not in use",
};

/** @typedef {keyof STATES} State */

/** @param {Port} port @returns {State} */
export function stateOf(port) {
  if (port["binding:vif_type"] === "binding_failed") return "failed";
  if (port.status === "ACTIVE" && port.isStranded) return "stranded";
  if (port.status === "ACTIVE") return isMigrating(port) ? "migrating" : "active";
  // A member sees no host, but does see that a server has the port.
  const isWanted = hostOf(port) || (isGuest(port) && port.device_id);
  return port.admin_state_up && isWanted ? "down" : "idle";
}

/** @param {Port} port */
const isMigrating = (port) => Boolean(port["binding:profile"]?.migrating_to);

/** A migration hides no trouble. @param {Port} port @returns {State[]} */
export const statesOf = (port) => [
  ...new Set([stateOf(port), isMigrating(port) ? "migrating" : stateOf(port)]),
];

/** @param {Port} port */
export const isTroubled = (port) => ["failed", "down", "stranded"].includes(stateOf(port));

/** Whether it is a user's, and no part of a router or of DHCP. @param {Port} port */
export const isGuest = (port) => !port.device_owner.startsWith("network:");

/** @param {Port} port */
export const hostOf = (port) => port["binding:host_id"] ?? "";

/** @param {Port} port */
export const addressesOf = (port) => port.fixed_ips.map((fixed) => fixed.ip_address);

/** @param {Port} port */
export const labelOf = (port) => port.name || addressesOf(port)[0] || port.id.slice(0, 8);

/** @param {Port[]} ports */
export function worstFirst(ports) {
  const groups = Map.groupBy(ports, (port) => String(stateOf(port)));
  return Object.keys(STATES).flatMap((state) => groups.get(state) ?? []);
}

/** Empty if it is in no trunk. @param {import("./cloud.js").Cloud} cloud @param {Port} port */
export function trunkRoleOf(cloud, {id}) {
  const trunk = cloud.trunks.get(id);
  const subport = trunk?.sub_ports.find((it) => it.port_id === id);
  if (!trunk) return "";
  return [subport && `VLAN ${subport.segmentation_id} of`, "trunk", trunk.name].filter(Boolean).join(" ");
}
