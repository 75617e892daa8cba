// Ports, the worst first, with a filter and a page at a time.

import {button, h, show} from "../dom.js";
import {find} from "../find.js";
import {STATES, addressesOf, hostOf, labelOf, statesOf, worstFirst} from "../ports.js";
import {code, count, empty, hostLink, lines, link, portBadge, table} from "./widgets.js";

/** @typedef {import("../cloud.js").Cloud} Cloud */

const PAGE = 50;

export class PortTable {
  /** @type {Cloud | null} */
  #cloud = null;
  #choose;
  #first = 0;
  #filter = h("input", {type: "search", placeholder: "Filter", "aria-label": "Filter the ports"});
  #state = h(
    "select",
    {"aria-label": "State"},
    new Option("Any state", ""),
    Object.entries(STATES).map(([state, name]) => new Option(name, state)),
  );
  #summary = h("span", {class: "quiet", role: "status"});
  #previous = button({}, () => this.#turnTo(this.#first - PAGE), "Previous");
  #next = button({}, () => this.#turnTo(this.#first + PAGE), "Next");
  #rows = h("div");
  element = h(
    "section",
    {class: "panel", "aria-label": "Ports"},
    h("div", "toolbar", this.#filter, this.#state, this.#summary, this.#previous, this.#next),
    this.#rows,
  );

  /** @param {(cloud: Cloud) => Port[]} choose */
  constructor(choose) {
    this.#choose = choose;
    // The filter belongs to this entry of the browser's history, so that Back finds it again.
    const query = new URLSearchParams(location.hash.split("?")[1]);
    const state = query.get("state") ?? "";
    this.#state.value = Object.hasOwn(STATES, state) ? state : "";
    this.#filter.value = query.get("filter") ?? "";
    this.element.addEventListener("input", () => {
      const chosen = Object.entries({state: this.#state.value, filter: this.#filter.value});
      const kept = new URLSearchParams(chosen.filter(([, value]) => value));
      history.replaceState(null, "", `${location.hash.split("?")[0]}?${kept}`);
      this.#turnTo(0);
    });
  }

  /** @param {Cloud} cloud */
  update(cloud) {
    if (cloud === this.#cloud) return;
    this.#cloud = cloud;
    this.#turnTo(this.#first);
  }

  /** @param {number} first */
  #turnTo(first) {
    const cloud = this.#cloud;
    if (!cloud) return;
    const ports = worstFirst(this.#matches(cloud));
    this.#first = Math.max(0, Math.min(first, (Math.ceil(ports.length / PAGE) - 1) * PAGE));
    const page = ports.slice(this.#first, this.#first + PAGE);
    const isPaged = ports.length > PAGE;
    const range = isPaged ? `${this.#first + 1}–${this.#first + page.length} of ` : "";
    show(this.#summary, range + count(ports.length, "port"));
    this.#previous.hidden = this.#next.hidden = !isPaged;
    // A button that is really disabled would drop the focus.
    this.#previous.ariaDisabled = String(this.#first === 0);
    this.#next.ariaDisabled = String(this.#first + PAGE >= ports.length);
    show(this.#rows, page.length ? portRows(cloud, page) : empty("No port matches."));
  }

  /** @param {Cloud} cloud */
  #matches(cloud) {
    const [state, query] = [this.#state.value, this.#filter.value.trim()];
    const found = query && new Set(find(cloud, query).map((entry) => entry.id));
    return this.#choose(cloud).filter(
      (port) => (!state || statesOf(port).some((it) => it === state)) && (!found || found.has(port.id)),
    );
  }
}

/** @param {Cloud} cloud @param {Port[]} ports */
function portRows(cloud, ports) {
  const hasHosts = cloud.hosts.size > 0;
  const rows = ports.map((port) => [
    link("port", {id: port.id, name: labelOf(port)}),
    portBadge(port),
    lines(addressesOf(port).map(code)),
    code(port.mac_address),
    link("network", cloud.networks.get(port.network_id)),
    port.device_owner,
    ...(hasHosts ? [hostLink(hostOf(port))] : []),
  ]);
  return table(
    ["Port", "State", "Addresses", "MAC", "Network", "Owner", ...(hasHosts ? ["Host"] : [])],
    rows,
  );
}
