// Puts networks and routers on a grid: external networks, their routers, and the networks behind those.
// It is a tree, in which a network sits behind the first router that has it. Other routers only get a wire.

import {isGuest, isTroubled} from "../ports.js";

/** @typedef {import("../cloud.js").Cloud} Cloud */
/** @typedef {{row: number, rows: number}} Span */
/** @typedef {Span & ({column: "external" | "network", record: Network} | {column: "router", record: Router})} Cell */
/** @typedef {{cells: Cell[], wires: [string, string][], rows: number, leftOut: number}} Layout */

export const OUTSIDE = "outside";

/**
 * @param {Cloud} cloud
 * @param {Set<string> | null} scope The networks and routers to draw, or null for all.
 * @param {number} mostRows
 * @returns {Layout}
 */
export function layOut(cloud, scope, mostRows) {
  const inScope = (/** @type {Named} */ record) => !scope || scope.has(record.id);
  const hasTrouble = (/** @type {Network} */ network) =>
    cloud.portsOn(network.id).filter(isGuest).some(isTroubled);
  const hasTroubleBehind = (/** @type {Router} */ router) =>
    cloud.outages.has(router.id) || cloud.networksBehind(router).some(hasTrouble);
  const [allNetworks, allRouters] = [[...cloud.networks.values()], [...cloud.routers.values()]];
  const [networks, routers] = [allNetworks.filter(inScope), allRouters.filter(inScope)];
  // When not all fits, what needs attention comes first among its siblings, and is drawn even past the last row.
  if (networks.length + routers.length > mostRows) {
    putFirst(networks, hasTrouble);
    putFirst(routers, hasTroubleBehind);
  }
  const troubled = [...routers.filter(({id}) => cloud.outages.has(id)), ...networks.filter(hasTrouble)];
  const urgent = around(
    cloud,
    troubled.slice(0, mostRows).map(({id}) => id),
  );

  /** @type {Map<string, Cell>} */
  const cells = new Map();
  let row = 0;

  /** @param {Omit<Cell, keyof Span>} cell @param {() => void} placeChildren */
  const place = (cell, placeChildren = () => {}) => {
    if ((row >= mostRows && !urgent.has(cell.record.id)) || cells.has(cell.record.id)) return;
    const placed = /** @type {Cell} */ ({...cell, row, rows: 1});
    cells.set(cell.record.id, placed);
    placeChildren();
    row = Math.max(row, placed.row + 1);
    placed.rows = row - placed.row;
  };
  const isInner = (/** @type {Network} */ network) => inScope(network) && !network["router:external"];
  const placeNetwork = (/** @type {Network} */ record) => place({column: "network", record});
  const placeRouter = (/** @type {Router} */ record) =>
    place({column: "router", record}, () =>
      cloud.networksBehind(record).filter(isInner).forEach(placeNetwork),
    );

  for (const record of networks.filter((network) => network["router:external"])) {
    const own = routers.filter((router) => cloud.gatewaysOf(router)[0] === record);
    place({column: "external", record}, () => own.forEach(placeRouter));
  }
  routers.forEach(placeRouter);
  networks.filter(isInner).forEach(placeNetwork);

  const wires = [...cells.values()]
    .flatMap((cell) => wiresOf(cloud, cell))
    .filter((ends) => ends.every((id) => id === OUTSIDE || cells.has(id)));
  return {
    cells: [...cells.values()],
    wires,
    rows: row,
    leftOut: networks.length + routers.length - cells.size,
  };
}

/**
 * These networks and routers, with the routers of those networks and the networks of those routers.
 * @param {Cloud} cloud @param {string[]} ids
 */
export function around(cloud, ids) {
  const [chosen, scope] = [new Set(ids), new Set(ids)];
  for (const router of cloud.routers.values()) {
    const behind = cloud.networksBehind(router);
    if (chosen.has(router.id)) for (const network of behind) scope.add(network.id);
    else if (!behind.some((network) => chosen.has(network.id))) continue;
    for (const {id} of [router, ...cloud.gatewaysOf(router)]) scope.add(id);
  }
  return scope;
}

/** @param {Cloud} cloud @param {Cell} cell @returns {[string, string][]} */
function wiresOf(cloud, cell) {
  const {id} = cell.record;
  if (cell.column !== "router") return cell.column === "external" ? [[OUTSIDE, id]] : [];
  const networks = [...cloud.gatewaysOf(cell.record), ...cloud.networksBehind(cell.record)];
  return networks.map((network) => [id, network.id]);
}

/** @template T @param {T[]} items @param {(item: T) => boolean} isUrgent */
function putFirst(items, isUrgent) {
  const urgent = new Set(items.filter(isUrgent));
  items.sort((a, b) => Number(urgent.has(b)) - Number(urgent.has(a)));
}
