// Where a trace's steps fall on the topology.

import {OUTSIDE} from "./layout.js";

/** @typedef {import("../cloud.js").Cloud} Cloud */
/** @typedef {{node: string, card: string, number: number, stops: boolean}} Visit A port's card is its network's. */

/** @param {Cloud} cloud @param {Step[]} steps @returns {Visit[]} */
export function visitsOf(cloud, steps) {
  const places = steps.map((step) => placeOf(cloud, step));
  return steps.flatMap(({kind, stops}, i) => {
    const [earlier, later] = [places.slice(0, i).findLast(Boolean), places.slice(i).find(Boolean)];
    // A group filters at a port, and a floating IP is translated in a router. Neither has a card.
    const owner = {security_group: cloud.ports, floatingip: cloud.routers}[String(kind)];
    const place = places[i] ?? [earlier, later].find((it) => it && owner?.has(it.node)) ?? earlier ?? later;
    return place ? {...place, number: i + 1, stops} : [];
  });
}

/** @param {Cloud} cloud @param {Step} step */
function placeOf(cloud, {kind, id}) {
  const whole = (/** @type {string} */ node) => ({node, card: node});
  if (kind === "outside") return whole(OUTSIDE);
  if (!id) return null;
  const port = cloud.ports.get(id);
  if (!port) return cloud.networks.has(id) || cloud.routers.has(id) ? whole(id) : null;
  return cloud.routers.has(port.device_id) ? whole(port.device_id) : {node: id, card: port.network_id};
}

/**
 * The wires that the packet crosses, each in its direction. A trace may pass a network without a step for it.
 * @param {Visit[]} visits @param {string[][]} wires
 */
export function crossings(visits, wires) {
  const neighbours = (/** @type {string} */ id) =>
    wires.filter((ends) => ends.includes(id)).map(([a, b]) => (a === id ? b : a));
  return visits.slice(1).flatMap(({card: to}, i) => {
    const from = visits[i].card;
    if (from === to) return [];
    if (neighbours(from).includes(to)) return [[from, to]];
    const between = neighbours(from).find((id) => neighbours(to).includes(id));
    return between
      ? [
          [from, between],
          [between, to],
        ]
      : [];
  });
}
