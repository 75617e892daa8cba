// One router: who runs it and where, and its routes.

import {nameOf} from "../cloud.js";
import {historyPanel} from "../parts/history.js";
import {badge, code, empty, facts, heading, hostLink, lines, link, panel, table} from "../parts/widgets.js";
import {routerTrouble} from "../topology/cards.js";
import {resourcePage} from "./resource.js";

/** @param {import("./index.js").Address} address */
export function routerPage({api, id}) {
  return resourcePage({
    kind: "router",
    node: id,
    find: (cloud) => cloud.routers.get(id),
    ports: (cloud) => cloud.portsOfDevice(id),
    centre: () => [id],
    async describe(cloud, router) {
      const [diagnosed, history] = await Promise.all([
        cloud.mayDiagnose && api.getIfAllowed(`baryon/routers/${router.id}/diagnosis`),
        cloud.mayDiagnose && historyPanel(api, id),
      ]);
      return {
        head: heading("router", nameOf(router), routerTrouble(router) ?? badge("active")),
        panels: [
          panel("Details", details(cloud, router, diagnosed?.diagnosis)),
          panel("Routes", routeTable(router)),
        ],
        foot: history,
      };
    },
  });
}

/** @param {import("../cloud.js").Cloud} cloud @param {Router} router @param {RouterDiagnosis} [diagnosis] */
function details(cloud, router, diagnosis) {
  const gateway = router.external_gateway_info;
  const standby = diagnosis?.candidates.filter((host) => host !== diagnosis.active) ?? [];
  return facts({
    Failure: router.status_reason,
    Flavor: cloud.flavorOf(router) ?? "None",
    Provider: diagnosis?.provider,
    "Active on": hostLink(diagnosis?.active ?? ""),
    "Standby on": lines(standby.map(hostLink)),
    Gateway: link("network", cloud.gatewayOf(router)),
    "Outside addresses": lines(gateway?.external_fixed_ips.map((fixed) => code(fixed.ip_address)) ?? []),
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
