// A large cloud. Speed is reported, and what is asserted is that the page and its refreshes stay small.

import assert from "node:assert/strict";
import {after, test} from "node:test";
import {PaperAgent} from "./lab/agent.js";
import {card, go, launch, sees, visit} from "./lab/browser.js";
import {CONFIG, spread} from "./lab/sample.js";
import {Server} from "./lab/server.js";

const SETTINGS = `${CONFIG}\n[DEFAULT]\npagination_max_limit = 4000\n[quotas]\nquota_port = -1`;

const [browser, server] = await Promise.all([launch(), Server.create(SETTINGS)]);
after(() => Promise.all([browser.close(), server.remove()]));

async function populate() {
  const hosts = Array.from({length: 20}, (_, i) => `compute-${i + 1}`);
  for (const [i, host] of hosts.entries()) await PaperAgent.register(server, host, `192.0.2.${i + 1}`);
  const outside = await server.network("public", "203.0.113.0/24", {"router:external": true});
  const projects = Array.from({length: 100}, async (_, i) => {
    const owner = {project_id: `project-${i}`};
    const network = await server.network(`net-${i}`, `10.${i}.0.0/24`, owner);
    await server.router(`router-${i}`, [network], {
      external_gateway_info: {network_id: outside.id},
      ...owner,
    });
    return network;
  });
  let ports;
  for (const network of await Promise.all(projects)) {
    ports = await server.guests(network, spread(`${network.name}-vm`, 100, [""]), {device_id: ""});
  }
  // The ports in trouble are on the networks that would be drawn last.
  await server.guests(await server.network("unrouted", "10.200.0.0/24"), {stray: "nowhere"});
  return server.update("port", ports[0], {"binding:host_id": hosts[0]});
}

test("10,000 ports stay usable", async (t) => {
  const troubled = await populate();
  const timed = async (what, work) => {
    const began = performance.now();
    await work();
    t.diagnostic(`${what}: ${Math.round(performance.now() - began)} ms`);
  };

  const page = await visit(t, browser, server);
  await timed("reading and drawing the cloud", () => sees(page.locator(".figures"), "10,001"));
  await sees(card(page, "net-99"), troubled.name);
  await sees(card(page, "unrouted"), "stray");
  assert.ok((await page.locator("*").count()) < 10_000);
  const routers = await page.locator(".card.router").count();
  await page.getByRole("button", {name: "Show more"}).click();
  assert.equal(await page.locator(".card.router").count(), 2 * routers);

  await timed("opening the list of ports", () => go(page, "#/ports"));
  await page.getByRole("button", {name: "Next"}).click();
  await sees(page.locator(".toolbar"), "51–100 of 10,001 ports");
  await timed("searching", async () => {
    await page.getByRole("combobox", {name: "Search"}).fill("net-57-vm-1");
    await sees(page.getByRole("option", {selected: true}).locator("b"), /^net-57-vm-1$/);
  });

  const reads = [];
  page.on("request", (request) => /ports\?.*mac_address/.test(request.url()) && reads.push(request.url()));
  await page.getByLabel("Filter the ports").fill("renamed");
  await server.update("port", troubled, {name: "renamed"});
  await sees(page.getByRole("row"), "renamed");
  assert.deepEqual(
    reads.map((url) => new URL(url).searchParams.getAll("id")),
    [[troubled.id]],
  );
});
