// The cloud that with-demo.js has started: its server, and a shell on each of its machines.

import {execFileSync} from "node:child_process";
import {setTimeout as sleep} from "node:timers/promises";
import {Client} from "./client.js";

const story = process.env.DEMO;

class Machine {
  /** The line after the hint is a command that enters it. */
  constructor(name, hint) {
    const [, options, pid] = story.match(`# ${hint}.*\\n.*?(--target=(\\d+) .*?pid_for_children)`);
    Object.assign(this, {name, pid, options: options.split(" ")});
  }

  sh(script) {
    return execFileSync("nsenter", [...this.options, "sh", "-ec", script], {encoding: "utf8"}).trim();
  }

  /** To its own server or agent: the machine sees no other's processes. */
  signal(name) {
    this.sh(`kill -${name} $(busybox pidof baryon)`);
  }
}

export const controller = new Machine("controller", "Use the API");
export const hosts = ["host1", "host2"].map((name) => new Machine(name, `See ${name}`));
export const [alice, bob] = ["alice", "bob"].map((name) => new Machine(name, `Enter ${name}`));
export const isOvn = process.env.BACKEND === "ovn";

export const server = Object.assign(new Client(), {url: story.match(/OS_ENDPOINT=(http:[^ ]+)/)[1]});

export async function named(collection, name) {
  return (await server.call("GET", `${collection}?name=${name}`))[0];
}

/** The same server, with more config. */
export async function restartServer(config) {
  const isUp = async () => (await fetch(`${server.url}/healthcheck`).catch(() => null))?.ok;
  controller.signal("KILL");
  while (await isUp()) await sleep(50);
  controller.sh(`cd /run/lab/controller; cat >>server.conf <<END\n\n${config}\nEND
    ${process.env.BARYON} serve --config-file server.conf >>server.log 2>&1 &`);
  while (!(await isUp())) await sleep(50);
}

const tapOf = (port) => `tap${port.id.slice(0, 11)}`;

/** Gives the guest a link on the host, as a hypervisor does. */
export function plug(guest, link, host, port) {
  const tap = tapOf(port);
  execFileSync("nsenter", [
    ...[`--target=${host.pid}`, "-n", "ip", "link", "add", tap, "up", "type", "veth"],
    ...["peer", "name", link, "address", port.mac_address, "netns", guest.pid],
  ]);
  if (isOvn)
    host.sh(`ovs-vsctl add-port br-int ${tap} -- set interface ${tap} external_ids:iface-id=${port.id}`);
}

export function unplug(host, port) {
  if (isOvn) host.sh(`ovs-vsctl del-port ${tapOf(port)}`);
  host.sh(`ip link delete ${tapOf(port)}`);
}
