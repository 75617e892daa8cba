// An agent that only speaks the protocol. The console needs its reports, and no packets.

import assert from "node:assert/strict";
import {createInterface} from "node:readline";
import {Readable} from "node:stream";

export class PaperAgent {
  static async register(server, host, ip) {
    const {token} = await server.call("POST", "baryon/credentials", {
      credential: {name: host, role: "agent"},
    });
    const linux_bridge = {interface_mappings: {physnet1: "eth1"}, bridge_mappings: {}, local_ip: ip};
    const hello = {versions: [1], host, linux_bridge, routing: {election_ip: ip}};
    const agent = Object.assign(new PaperAgent(), {server, token, hello});
    await agent.#plan();
    return agent;
  }

  /** Reports its routers as active and its ports as wired, except those that it has a complaint about, by id. */
  async report(complaints = {}) {
    const plan = await this.#plan();
    const ports = plan.filter((item) => item.kind === "port");
    const routers = plan.filter((item) => item.kind === "router").map(({id}) => ({id, state: "active"}));
    const reports = ports.map(({id, generation}) => {
      const reason = complaints[id];
      return reason ? {id, generation, state: "down", reason} : {id, generation, state: "wired"};
    });
    await this.#post("report", {ports: reports, routers});
  }

  async #plan() {
    const stream = Readable.fromWeb((await this.#post("watch", this.hello)).body);
    const items = [];
    for await (const line of createInterface(stream)) {
      const message = JSON.parse(line);
      if (message.type === "synced") break;
      items.push(...(message.put ?? []));
    }
    stream.on("error", () => {}).destroy();
    return items;
  }

  async #post(call, body) {
    const options = {
      method: "POST",
      headers: {authorization: `Bearer ${this.token}`},
      body: JSON.stringify(body),
    };
    const response = await fetch(`${this.server.url}/baryon/agent/${call}`, options);
    if (!response.ok) assert.fail(await response.text());
    return response;
  }
}
