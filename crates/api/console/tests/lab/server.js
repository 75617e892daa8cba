// A real `baryon serve` on loopback.

import assert from "node:assert/strict";
import {spawn} from "node:child_process";
import {once} from "node:events";
import {mkdtempSync, readFileSync, rmSync, writeFileSync} from "node:fs";
import {createServer} from "node:net";
import {tmpdir} from "node:os";
import {join} from "node:path";
import {setTimeout as sleep} from "node:timers/promises";
import {Client} from "./client.js";

export class Server extends Client {
  #process;
  directory = mkdtempSync(join(tmpdir(), "baryon-console-"));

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

  async remove() {
    await this.stop();
    rmSync(this.directory, {recursive: true});
  }
}

async function freePort() {
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const {port} = listener.address();
  await once(listener.close(), "close");
  return port;
}
