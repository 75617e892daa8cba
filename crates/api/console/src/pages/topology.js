// The front page: the cloud in figures, and its topology.

import {h, show} from "../dom.js";
import {find} from "../find.js";
import {adviceOf} from "../parts/findings.js";
import {badge, count, dot, panel} from "../parts/widgets.js";
import {STATES, statesOf} from "../ports.js";
import {around} from "../topology/layout.js";
import {TopologyMap} from "../topology/map.js";

/** @typedef {import("../cloud.js").Cloud} Cloud */

/** @returns {import("./index.js").Page} */
export function topologyPage() {
  const filter = h("input", {type: "search", placeholder: "Filter", "aria-label": "Filter the topology"});
  const [summary, advice, map] = [h("div", "summary"), h("div", "stack"), new TopologyMap()];
  /** @type {Cloud | null} */
  let shown = null;

  const draw = (/** @type {Cloud} */ cloud) => {
    shown = cloud;
    show(summary, figures(cloud), legend(cloud));
    show(advice, nextStep(cloud));
    map.draw({cloud, withHosts: true, ...narrowed(cloud, filter.value.trim())});
  };
  filter.addEventListener("input", () => shown && draw(shown));
  return {
    title: "Topology",
    element: h(
      "div",
      "page",
      h("h1", "unseen", "Topology"),
      advice,
      h("div", "overview", summary, filter),
      map.element,
    ),
    update: (cloud) => (cloud === shown ? undefined : draw(cloud)),
  };
}

/** For a cloud that is still empty. @param {Cloud} cloud */
function nextStep({mayDiagnose, hosts, networks}) {
  if (networks.size) return null;
  const steps = [
    mayDiagnose && !hosts.size && "Start `baryon agent` on each host, or with OVN `ovn-controller`.",
    "Make a network with `openstack network create private`.",
    "Give it addresses with `openstack subnet create --network private --subnet-range 10.0.0.0/24 private`.",
  ];
  const items = steps.map((step) => step && h("li", {}, adviceOf(step)));
  return panel("Next steps", h("ol", {}, items));
}

/** @param {Cloud} cloud @param {string} query */
function narrowed(cloud, query) {
  if (!query) return {scope: null};
  const found = find(cloud, query).map((entry) => entry.id);
  const ids = found.map((id) => cloud.ports.get(id)?.network_id ?? id);
  return {scope: around(cloud, ids), marked: found.length <= 20 ? found : []};
}

/** @param {Cloud} cloud */
function figures({networks, routers, guests, hosts}) {
  const sizes = {Networks: networks.size, Routers: routers.size, "Guests' ports": guests.length};
  const all = Object.entries(hosts.size ? {...sizes, Hosts: hosts.size} : sizes);
  const figure = (/** @type {[string, number]} */ [name, size]) =>
    h("div", {}, h("dt", {}, name), h("dd", {}, size.toLocaleString("en")));
  return h("dl", "figures", all.map(figure));
}

/** @param {Cloud} cloud */
function legend({guests, outages}) {
  const groups = Map.groupBy(guests.flatMap(statesOf), (state) => state);
  const states = /** @type {import("../ports.js").State[]} */ (Object.keys(STATES));
  const links = states.map((state) => {
    const size = groups.get(state)?.length.toLocaleString("en");
    const attributes = {class: `badge ${state}`, href: `#/ports?state=${state}`};
    return size && h("a", attributes, dot(state), `${size} ${STATES[state].toLowerCase()}`);
  });
  const routers = outages.size > 0 && badge("failed", `${count(outages.size, "router")} down`);
  return h("div", "legend", routers, links);
}
