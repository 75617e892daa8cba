// Reads the cloud again and again. Ports are many, so only those that changed are read whole.

import {Cloud} from "./cloud.js";

const fields = (/** @type {string} */ names) => names.split(/\s+/).map((name) => ["fields", name]);

const VERSION = fields("id revision_number status");
const PORT = fields(`id revision_number status name project_id network_id admin_state_up mac_address fixed_ips
  device_id device_owner binding:host_id binding:vif_type binding:profile`);

/** More ids than this would make too long a URL for some proxies. */
const MOST_BY_ID = 80;

export class Feed {
  /** @type {Cloud | null} The same object for as long as nothing changes. */
  cloud = null;
  /** @type {Port[]} */
  #ports = [];
  #fingerprint = "";
  /** @type {boolean | undefined} */
  #mayDiagnose;
  /** @type {string[] | undefined} */
  #extensions;
  #api;

  /** @param {import("./api.js").Api} api */
  constructor(api) {
    this.#api = api;
  }

  async refresh() {
    const api = this.#api;
    this.#mayDiagnose ??= Boolean(await api.getIfAllowed("baryon/drivers"));
    const extensions = (this.#extensions ??= (await api.list("extensions")).map((it) => it.alias));
    const [ports, networks, subnets, routers, floatingIps, flavors, agents, trunks, scopes, outages] =
      await Promise.all([
        this.#readPorts(),
        api.list("networks"),
        api.list("subnets", fields("id name network_id cidr gateway_ip enable_dhcp")),
        api.list("routers"),
        api.list(
          "floatingips",
          fields("id floating_ip_address floating_network_id port_id port_forwardings"),
        ),
        api.list("flavors", fields("id name")),
        api.list("agents", fields("id host alive")),
        extensions.includes("trunk") ? api.list("trunks", fields("id name port_id sub_ports")) : [],
        extensions.includes("address-scope") ? api.list("address-scopes", fields("id name")) : [],
        api.get("baryon/outages").then((body) => body.outages),
      ]);
    const rest = {networks, subnets, routers, floatingIps, flavors, agents, trunks, scopes, outages};
    const fingerprint = JSON.stringify(rest);
    if (!this.cloud || ports !== this.#ports || fingerprint !== this.#fingerprint) {
      this.cloud = new Cloud({ports, ...rest}, this.#mayDiagnose);
    }
    [this.#ports, this.#fingerprint] = [ports, fingerprint];
    return this.cloud;
  }

  /** @returns {Promise<Port[]>} */
  async #readPorts() {
    if (!this.cloud) return this.#api.list("ports", PORT);
    const known = new Map(this.cloud.ports);
    const versions = await this.#api.list("ports", VERSION);
    const stale = versions.filter(({id, revision_number, status}) => {
      const port = known.get(id);
      return port?.revision_number !== revision_number || port?.status !== status;
    });
    if (!stale.length && versions.length === known.size) return this.#ports;
    if (stale.length > MOST_BY_ID) return this.#api.list("ports", PORT);
    if (stale.length) {
      const fresh = await this.#api.list("ports", [...PORT, ...stale.map(({id}) => ["id", id])]);
      for (const port of fresh) known.set(port.id, port);
    }
    return versions.flatMap(({id}) => known.get(id) ?? []);
  }
}
