// An administrator's calls to a server.

import assert from "node:assert/strict";

export class Client {
  url;
  /** What the test's own calls carry. */
  headers = {};

  /** Gives what is inside the answer's envelope. */
  async call(method, path, body) {
    const options = {method, headers: this.headers, body: JSON.stringify(body)};
    const response = await fetch(`${this.url}/v2.0/${path}`, options);
    const text = await response.text();
    assert.ok(response.ok, `${method} ${path}: ${text}`);
    return text && Object.values(JSON.parse(text))[0];
  }

  create(kind, attributes) {
    return this.call("POST", `${kind}s`, {[kind]: attributes});
  }

  update(kind, {id}, attributes) {
    return this.call("PUT", `${kind}s/${id}`, {[kind]: attributes});
  }

  async network(name, cidr, attributes = {}) {
    const network = await this.create("network", {name, ...attributes});
    const {id: network_id, project_id} = network;
    return {...network, subnet: await this.create("subnet", {network_id, project_id, cidr, ip_version: 4})};
  }

  async router(name, networks, attributes = {}) {
    const router = await this.create("router", {name, ...attributes});
    for (const {subnet} of networks) {
      await this.call("PUT", `routers/${router.id}/add_router_interface`, {subnet_id: subnet.id});
    }
    return router;
  }

  /** Makes many ports in one request. */
  guests(network, hostsByName, attributes = {}) {
    const ports = Object.entries(hostsByName).map(([name, host]) => ({
      name,
      network_id: network.id,
      project_id: network.project_id,
      device_owner: "compute:nova",
      device_id: crypto.randomUUID(),
      "binding:host_id": host,
      ...attributes,
    }));
    return this.call("POST", "ports", {ports});
  }
}
