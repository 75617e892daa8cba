// One port: what it is, where it is bound, what is wrong with it, and what has happened to it.

import {h, show} from "../dom.js";
import {bindingsPanel} from "../parts/bindings.js";
import {findingList} from "../parts/findings.js";
import {groupsPanel} from "../parts/groups.js";
import {historyPanel, readHistory} from "../parts/history.js";
import {migrationPanel} from "../parts/migration.js";
import {code, facts, heading, hostLink, lines, link, missing, panel, portBadge} from "../parts/widgets.js";
import {addressesOf, hostOf, isGuest, labelOf, trunkRoleOf} from "../ports.js";

/** @typedef {import("../api.js").Api} Api */
/** @typedef {import("../cloud.js").Cloud} Cloud */

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

/** @param {import("./index.js").Address} address @returns {import("./index.js").Page} */
export function portPage({api, id}) {
  const content = h("div", "stack");
  return {
    title: "Port",
    element: h("div", "page", content),
    update: async (cloud) => show(content, await describe(api, cloud, id)),
  };
}

/** @param {Api} api @param {Cloud} cloud @param {string} id */
async function describe(api, cloud, id) {
  const path = `ports/${encodeURIComponent(id)}`;
  /** @type {[{port?: WholePort} | null, Change[] | null]} */
  const [answer, changes] = await Promise.all([
    api.getIfAllowed(path),
    cloud.mayDiagnose && UUID.test(id) ? readHistory(api, id) : null,
  ]);
  const history = await historyPanel(api, cloud, id, changes);
  const port = answer?.port && cloud.judged(answer.port);
  if (!port) return [missing("port"), history];

  const groupIds = port.security_groups.map((group) => ["id", group]);
  const [groups, diagnosed, bound] = await Promise.all([
    groupIds.length ? api.list("security-groups", groupIds) : [],
    cloud.mayDiagnose && api.getIfAllowed(`baryon/${path}/diagnosis`),
    // Only a guest's port has the bindings API.
    cloud.mayDiagnose && isGuest(port) && api.get(`${path}/bindings`).catch(() => null),
  ]);
  /** @type {PortDiagnosis | undefined} */
  const diagnosis = diagnosed?.diagnosis;
  const state = diagnosis && [
    migrationPanel(port, diagnosis, changes ?? []),
    panel("Diagnosis", findingList(diagnosis.findings)),
    bindingsPanel(cloud, port, diagnosis, bound?.bindings ?? []),
  ];
  const trace = (/** @type {string} */ end) =>
    h("a", {class: "button", href: `#/trace?${end}=${port.id}`}, `Trace ${end} here`);
  return [
    heading(
      "port",
      labelOf(port),
      portBadge(port),
      isGuest(port) && h("div", "actions", trace("from"), trace("to")),
    ),
    h(
      "div",
      "columns",
      h("div", "stack", state, groupsPanel(port, groups)),
      h("div", "stack", panel("Details", details(cloud, port)), history),
    ),
  ];
}

/** @param {Cloud} cloud @param {WholePort} port */
function details(cloud, port) {
  return facts({
    Network: link("network", cloud.networks.get(port.network_id)) ?? code(port.network_id),
    Addresses: lines(addressesOf(port).map(code)),
    "Floating IPs": lines(cloud.floatingIpsOf(port.id).map((it) => code(it.floating_ip_address))),
    "Port forwardings": lines(cloud.forwardingsTo(port.id).map((it) => code(it.label))),
    Trunk: trunkRoleOf(cloud, port),
    MAC: code(port.mac_address),
    Status: port.status,
    Host: hostLink(hostOf(port)),
    vNIC: port["binding:vnic_type"],
    Owner: port.device_owner,
    Device: link("router", cloud.routers.get(port.device_id)) ?? code(port.device_id),
    Project: code(port.project_id),
    Id: code(port.id),
  });
}
