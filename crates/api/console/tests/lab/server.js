// A real `baryon serve` on loopback, and an administrator's calls to it.

import assert from "node:assert/strict";
import {spawn} from "node:child_process";
import {once} from "node:events";
import {mkdtempSync, readFileSync, rmSync, writeFileSync} from "node:fs";
import {createServer} from "node:net";
import {tmpdir} from "node:os";
import {join} from "node:path";
import {setTimeout as sleep} from "node:timers/promises";

export class Server {
  #process;
  directory = mkdtempSync(join(tmpdir(), "baryon-console-"));
  /** What the test's own calls carry. */
  headers = {};

  /** Uses `noauth` unless the config says otherwise. */
  static async create(config = "", prefix = "") {
    const [server, port] = [new Server(), await freePort()];
    server.url = `http://127.0.0.1:${port}${prefix}`;
    const basics = `[baryon]\npath_prefix = ${prefix}\n[DEFAULT]\nbind_port = ${port}\nauth_strategy = noauth`;
    writeFileSync(server.path("server.conf"), `${basics}\nstate_path = ${server.directory}\n${config}\n`);
    await server.start();
    return server;
  }

  path(name) {
    return join(this.directory, name);
  }

  read(name) {
    return readFileSync(this.path(name), "utf8").trim();
  }

  async start() {
    const words = ["serve", "--config-file", this.path("server.conf")];
    this.#process = spawn(process.env.BARYON, words, {stdio: ["ignore", "ignore", "pipe"]});
    let log = "";
    this.#process.stderr.on("data", (text) => (log += text));
    while (!(await fetch(`${this.url}/healthcheck`).catch(() => null))?.ok) {
      assert.equal(this.#process.exitCode, null, log);
      await sleep(50);
    }
  }

  async stop() {
    if (this.#process.kill("SIGKILL")) await once(this.#process, "exit");
  }

  /** Leaves its connections open and unanswered, until the returned function is called. */
  pause() {
    this.#process.kill("SIGSTOP");
    return () => this.#process.kill("SIGCONT");
  }

  async remove() {
    await this.stop();
    rmSync(this.directory, {recursive: true});
  }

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

async function freePort() {
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const {port} = listener.address();
  await once(listener.close(), "close");
  return port;
}
