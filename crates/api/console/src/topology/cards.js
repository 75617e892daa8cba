// The boxes of the topology. Whatever a wire or a trace can lead to has its id in `data-node`.

import {nameOf, outsideAddressesOf} from "../cloud.js";
import {h} from "../dom.js";
import {icon} from "../parts/icons.js";
import {addressOf, badge, count, dot} from "../parts/widgets.js";
import {
  STATES,
  addressesOf,
  hostOf,
  isGuest,
  labelOf,
  stateOf,
  statesOf,
  trunkRoleOf,
  worstFirst,
} from "../ports.js";
import {OUTSIDE} from "./layout.js";

/** @typedef {import("../cloud.js").Cloud} Cloud */
/** @typedef {import("../dom.js").Child} Child */

/** A network with more ports names only those that matter, and the others are dots. */
const MOST_NAMED = 6;
const MOST_DOTS = 75;

/** @param {string} name */
export const hostNode = (name) => `host ${name}`;

export function outsideCard() {
  return h("div", {class: "outside", "data-node": OUTSIDE}, icon("outside"), h("span", {}, "Outside"));
}

/** @param {Cloud} cloud @param {Network} network @param {Set<string>} marked Ports that must be named. */
export function networkCard(cloud, network, marked) {
  const ranges = cloud.subnetsOf(network.id).map((subnet) => subnet.cidr);
  const ports = cloud.portsOn(network.id).filter((port) => isGuest(port) || marked.has(port.id));
  const detail = [segmentOf(network), network.shared && "shared", !network.admin_state_up && "disabled"];
  const element = card("network", network.id, nameOf(network), ranges.join(", "), [
    h("span", "tag", detail.filter(Boolean).join(" · ")),
  ]);
  const scopes = cloud.scopeNamesOf(network).map((name) => h("span", "tag flavor", `scope ${name}`));
  if (scopes.length) element.append(h("div", "ports", scopes));
  if (ports.length) element.append(portsOf(cloud, worstFirst(ports), marked));
  return element;
}

/** @param {Cloud} cloud @param {Router} router */
export function routerCard(cloud, router) {
  const addresses = outsideAddressesOf(router).join(", ");
  const flavor = cloud.flavorOf(router);
  const element = card("router", router.id, nameOf(router), addresses || "no gateway", []);
  const tags = [flavor && h("span", "tag flavor", `flavor ${flavor}`), routerTrouble(cloud, router)];
  if (tags.some(Boolean)) element.append(h("div", "ports", tags));
  return element;
}

/** @param {import("../cloud.js").Host} host */
export function hostCard(host) {
  const detail = count(host.ports.filter(isGuest).length, "port") + (host.agents.length ? "" : ", no agent");
  const element = card("host", host.name, host.name, detail, []);
  const trouble = hostTrouble(host);
  if (trouble) element.append(h("div", "ports", trouble));
  element.dataset.node = hostNode(host.name);
  return element;
}

/** @param {Cloud} cloud @param {Router} router */
export function routerTrouble(cloud, router) {
  if (router.status !== "ACTIVE") return badge("failed", "Error");
  if (cloud.outages.has(router.id)) return badge("failed", "Down");
  return router.admin_state_up ? null : badge("idle", "Disabled");
}

/** @param {import("../cloud.js").Host} host */
export function hostTrouble({agents}) {
  return agents.some((agent) => !agent.alive) ? badge("failed", "Dead") : null;
}

/** Such as "vlan 100". Empty if the caller may not know. @param {Network} network */
export function segmentOf(network) {
  return [network["provider:network_type"], network["provider:segmentation_id"]].filter(Boolean).join(" ");
}

/**
 * @param {import("../find.js").Kind} kind @param {string} id
 * @param {string} name @param {string} detail @param {Child[]} aside
 */
function card(kind, id, name, detail, aside) {
  const words = h("span", "words", h("b", {title: name}, name), h("small", {title: detail}, detail));
  const head = h("a", {href: addressOf(kind, id)}, h("span", `emblem ${kind}`, icon(kind)), words, aside);
  return h("div", {class: `card ${kind}`, "data-node": id}, head);
}

/** @param {Cloud} cloud @param {Port[]} ports The worst first. @param {Set<string>} marked */
function portsOf(cloud, ports, marked) {
  const isNotable = (/** @type {Port} */ port) =>
    !["active", "idle"].includes(stateOf(port)) || cloud.trunks.get(port.id)?.port_id === port.id;
  const notable = ports.filter(isNotable).slice(0, MOST_NAMED / 2);
  const isNamed = (/** @type {Port} */ port) =>
    ports.length <= MOST_NAMED || marked.has(port.id) || notable.includes(port);
  const chipText = (/** @type {Port} */ port) =>
    h("span", {}, [labelOf(port), trunkRoleOf(cloud, port)].filter(Boolean).join(" · "));
  const others = ports.filter((port) => !isNamed(port));
  const hidden = others.length - MOST_DOTS;
  const dots = others.slice(0, MOST_DOTS).map((port) => portLink(cloud, port, "speck"));
  return h(
    "div",
    "ports",
    ports.filter(isNamed).map((port) => portLink(cloud, port, "chip", chipText(port))),
    dots.length > 0 &&
      h("div", "specks", dots, hidden > 0 && h("small", {}, `+${hidden.toLocaleString("en")}`)),
  );
}

/**
 * The arrow keys reach it, and Tab passes it by.
 * @param {Cloud} cloud @param {Port} port @param {string} look @param {Child} text
 */
function portLink(cloud, port, look, text = null) {
  const [state, host] = [stateOf(port), hostOf(port)];
  const words = new Set([
    labelOf(port),
    ...statesOf(port).map((it) => STATES[it]),
    ...addressesOf(port),
    host,
    trunkRoleOf(cloud, port),
  ]);
  const attributes = {
    class: `${look} ${state}`,
    href: addressOf("port", port.id),
    title: [...words].filter(Boolean).join(" · "),
    tabindex: -1,
    "data-node": port.id,
    "data-host": host && hostNode(host),
  };
  return h(
    "a",
    attributes,
    (text ? statesOf(port) : [state]).map((it) => dot(it)),
    text,
  );
}
