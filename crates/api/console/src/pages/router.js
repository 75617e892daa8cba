// One router: who runs it and where, and its routes.

import {nameOf, outsideAddressesOf} from "../cloud.js";
import {h} from "../dom.js";
import {findingList} from "../parts/findings.js";
import {historyPanel, readHistory} from "../parts/history.js";
import {badge, code, empty, facts, heading, hostLink, lines, link, panel, table} from "../parts/widgets.js";
import {hostTrouble, routerTrouble} from "../topology/cards.js";
import {resourcePage} from "./resource.js";

/** @param {import("./index.js").Address} address */
export function routerPage({api, id}) {
  return resourcePage({
    kind: "router",
    node: id,
    find: (cloud) => cloud.routers.get(id),
    exists: () => api.getIfAllowed(`routers/${encodeURIComponent(id)}`),
    ports: (cloud) => cloud.portsOfDevice(id),
    centre: () => [id],
    async describe(cloud, router) {
      const [diagnosed, history] = await Promise.all([
        cloud.mayDiagnose && api.getIfAllowed(`baryon/routers/${router.id}/diagnosis`),
        cloud.mayDiagnose && readHistory(api, id),
      ]);
      const outage = cloud.outages.get(id);
      return {
        head: heading("router", nameOf(router), routerTrouble(cloud, router) ?? badge("active")),
        panels: [
          outage &&
            panel(
              "Why it is down",
              outage.finding
                ? findingList([outage.finding])
                : empty("Nothing runs it. An administrator can see why."),
            ),
          panel("Details", details(cloud, router, diagnosed?.diagnosis)),
          panel("Routes", routeTable(router)),
        ],
        foot: history && (await historyPanel(api, cloud, id, history)),
      };
    },
  });
}

/** @param {import("../cloud.js").Cloud} cloud @param {Router} router @param {RouterDiagnosis} [diagnosis] */
function details(cloud, router, diagnosis) {
  const gateway = router.external_gateway_info;
  const standby = diagnosis?.candidates.filter((host) => host !== diagnosis.active) ?? [];
  const marked = (/** @type {string} */ name) => {
    const host = cloud.hosts.get(name);
    return h("span", {}, hostLink(name), " ", host && hostTrouble(host));
  };
  return facts({
    Failure: router.status_reason,
    Flavor: cloud.flavorOf(router) ?? "None",
    Provider: diagnosis?.provider,
    "Active on": diagnosis?.active && marked(diagnosis.active),
    "Standby on": lines(standby.map(marked)),
    "Gateway chassis": lines((diagnosis?.chassis ?? []).map(marked)),
    Gateway: lines(cloud.gatewaysOf(router).map((network) => link("network", network))),
    "Outside addresses": lines(outsideAddressesOf(router).map(code)),
    SNAT: gateway && (gateway.enable_snat ? "On" : "Off"),
    Project: code(router.project_id),
    Id: code(router.id),
  });
}

/** @param {Router} router */
function routeTable({routes}) {
  const rows = routes.map((route) => [code(route.destination), code(route.nexthop)]);
  return rows.length ? table(["Destination", "Next hop"], rows) : empty("It has no extra routes.");
}
